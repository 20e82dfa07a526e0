/*
 * System calls, made directly. libc's wrappers would set errno, act on a pending cancellation, and
 * pass through whatever interposes on them, our own shim included. Each returns -errno.
 */
#pragma once

#include <errno.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* MAP_STACK keeps huge pages out, on the kernels that would align a large mapping for them. */
#define SPARSE_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK)
/* Sorts a zeroed table after the small variables, so that a start touches few pages for those. */
#define LARGE_TABLE __attribute__((section(".bss.large")))
/* The same for one whose first entries a start does use: they share the last of those pages. */
#define EARLY_TABLE __attribute__((section(".bss.early")))

/* If it is set, a call that it does not allow is not made, and fails with -EPERM. */
extern bool (*sys_gate)(const struct seccomp_data *call);
/* How many calls may have passed the gate and not yet returned. Too high after some forks. */
extern uint32_t sys_under_way;

/* A call of ours as a seccomp filter would see it. */
struct seccomp_data sys_describe(long number, long a, long b, long c, long d, long e, long f);
/* Makes the call without asking the gate. */
long sys_enter(const struct seccomp_data *call) __attribute__((visibility("hidden")));
long sys_call(long number, long a, long b, long c, long d, long e, long f);

#define sys(name, ...) SYS_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(number, a, b, c, d, e, f, ...) \
	sys_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* The kernel's id of the calling thread, even if the gate refuses to ask for it. */
uint32_t sys_tid(void);
/* That of any thread, without a system call; 0 once it has ended. */
uint32_t sys_tid_of(pthread_t thread);

/* mmap() at offset 0; NULL on failure. */
void *sys_map(void *address, size_t size, int protection, int flags, int fd);
/* Zeroed private memory that costs nothing until it is touched; NULL on failure. */
void *sys_allocate(size_t size);
/* The soft limit of a resource. */
uint64_t sys_limit(int resource);

struct signal_hold {
	uint64_t mask;
	bool held;
};

/* Holds back all signals but faults, which the kernel would turn into a kill. */
void signals_hold(struct signal_hold *hold);
void signals_release(const struct signal_hold *hold);

/* True if the 8 bytes at an address that is a multiple of 8 can be read without a fault. */
bool sys_can_read(uintptr_t address);
