/*
 * The kernel's clocks, past libc. A program can have its own clock_gettime(), which may tell
 * another time than the recorder's, or be traced and so come back into the write that asked.
 */
#pragma once

#include <time.h>

/* Where there is no vDSO, as under valgrind, it makes the system call. */
void vdso_clock_gettime(clockid_t clock, struct timespec *now);
