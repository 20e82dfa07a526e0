/*
 * Children that are given up. One can be stuck in the kernel, as on a dead file server, so the loop
 * never waits for it.
 */
#pragma once

#include <sys/types.h>

/* Reaps a child that has ended; else kills it, and leaves it to reaper_tend(). */
void reaper_dispose(pid_t child);
/* Once a flush interval. */
void reaper_tend(void);
