#include "libclient/preload/filter.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "libclient/calls/function.h"
#include "libclient/preload/bpf.h"
#include "libclient/preload/call.h"
#include "libclient/writer/disposition.h"
#include "libclient/writer/process.h"
#include "libclient/writer/sys.h"
#include "libclient/writer/thread.h"
#include "libclient/writer/trap.h"
#include "libclient/writer/watch.h"

#define FILTERS_MAX 32
#define STEPS_MAX (2 * BPF_MAXINSNS)
#define PATIENCE_NS 200000000
/* Stands for an address, a size or a descriptor. */
#define ANY 1000

/* Our system calls, with typical arguments; without those that only serve mlockall(). */
static const struct own_call {
	int number, arguments[4];
} own_calls[] = {
	{ SYS_clock_gettime, { CLOCK_MONOTONIC, ANY } },
	{ SYS_close, { ANY } },
	{ SYS_connect, { ANY, ANY, ANY } },
	{ SYS_fcntl, { ANY, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL } },
	{ SYS_fcntl, { ANY, F_DUPFD_CLOEXEC, ANY } },
	{ SYS_flock, { ANY, LOCK_SH | LOCK_NB } },
	{ SYS_fstat, { ANY, ANY } },
	{ SYS_ftruncate, { ANY, ANY } },
	{ SYS_futex, { ANY, FUTEX_CMP_REQUEUE_PRIVATE } },
	{ SYS_futex, { ANY, FUTEX_WAIT, ANY, ANY } },
	{ SYS_futex, { ANY, FUTEX_WAKE, 1 } },
	{ SYS_getcwd, { ANY, ANY } },
	{ SYS_getpeername, { ANY, ANY, ANY } },
	{ SYS_getpid, { 0 } },
	{ SYS_getrandom, { ANY, PROCESS_ID_SIZE, GRND_INSECURE } },
	{ SYS_getsockname, { ANY, ANY, ANY } },
	{ SYS_gettid, { 0 } },
	{ SYS_madvise, { ANY, ANY, MADV_DONTDUMP } },
	{ SYS_madvise, { ANY, ANY, MADV_DONTNEED } },
	{ SYS_madvise, { ANY, ANY, MADV_WIPEONFORK } },
	{ SYS_memfd_create, { ANY, MFD_CLOEXEC | MFD_ALLOW_SEALING } },
	{ SYS_mmap, { 0, ANY, PROT_READ | PROT_WRITE, SPARSE_FLAGS } },
	{ SYS_mmap, { 0, ANY, PROT_READ | PROT_WRITE, MAP_SHARED } },
	{ SYS_mmap, { ANY, ANY, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED } },
	{ SYS_mprotect, { ANY, ANY, PROT_NONE } },
	{ SYS_mprotect, { ANY, ANY, PROT_READ | PROT_WRITE } },
	{ SYS_munmap, { ANY, ANY } },
	{ SYS_nanosleep, { ANY } },
	{ SYS_openat, { AT_FDCWD, ANY, O_RDONLY | O_CLOEXEC } },
	{ SYS_openat, { AT_FDCWD, ANY, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY } },
	{ SYS_prctl, { PR_GET_DUMPABLE } },
	{ SYS_prctl, { PR_GET_NAME, ANY } },
	{ SYS_prlimit64, { 0, RLIMIT_NOFILE, 0, ANY } },
	{ SYS_pwrite64, { ANY, ANY, ANY, ANY } },
	{ SYS_read, { ANY, ANY, ANY } },
	{ SYS_readlinkat, { AT_FDCWD, ANY, ANY, ANY } },
	{ SYS_rt_sigaction, { SIGSEGV, ANY, ANY, 8 } },
	{ SYS_rt_sigprocmask, { SIG_BLOCK, ANY, ANY, 8 } },
	{ SYS_rt_sigprocmask, { SIG_SETMASK, ANY, 0, 8 } },
	{ SYS_rt_tgsigqueueinfo, { ANY, ANY, SIGSEGV, ANY } },
	{ SYS_sendmsg, { ANY, ANY, MSG_DONTWAIT | MSG_NOSIGNAL } },
	{ SYS_sigaltstack, { 0, ANY } },
	{ SYS_socket, { AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK } },
};

/* What a start adds to those if it traces calls. */
static const struct own_call tracing_calls[] = {
	{ SYS_membarrier, { ANY } },
	{ SYS_mmap, { 0, ANY, PROT_READ, MAP_PRIVATE } },
	{ SYS_mmap, { ANY, ANY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS } },
	{ SYS_mprotect, { ANY, ANY, PROT_READ | PROT_EXEC } },
	{ SYS_mprotect, { ANY, ANY, PROT_READ | PROT_WRITE | PROT_EXEC } },
};

/* And if it sets watches. */
static const struct own_call watch_calls[] = {
	{ SYS_clone, { ANY } },           { SYS_exit_group, { ANY } },
	{ SYS_getdents64, { ANY } },      { SYS_ioctl, { ANY } },
	{ SYS_lseek, { ANY } },           { SYS_newfstatat, { ANY } },
	{ SYS_perf_event_open, { ANY } }, { SYS_process_vm_readv, { ANY } },
	{ SYS_rt_sigqueueinfo, { ANY } }, { SYS_rt_sigtimedwait, { ANY } },
	{ SYS_tgkill, { ANY } },          { SYS_uname, { ANY } },
	{ SYS_wait4, { ANY } },
};

static struct sock_filter steps[STEPS_MAX] LARGE_TABLE;
/* An entry counts once it has its pointer. */
static struct sock_fprog copies[FILTERS_MAX] LARGE_TABLE;
static uint32_t steps_used, copy_count;
static uint32_t shut; /* how many reasons there are to refuse everything */
static bool start_is_fatal;

/* What a child that shares our memory has installed. It is not the parent's, so it is not copied.
 */
static _Thread_local struct {
	bool installing, filtered, start_is_fatal;
} child __attribute__((tls_model("initial-exec")));

static bool copies_allow(const struct seccomp_data *call)
{
	for (uint32_t i = peek(&copy_count); i-- > 0;) {
		const struct sock_filter *code = observe(&copies[i].filter);

		if (code && (bpf_run(code, call) & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_ALLOW)
			return false;
	}
	return true;
}

static bool copies_allow_with(long number, long argument)
{
	struct seccomp_data call = sys_describe(number, argument, ANY, 0, 0, 0, 0);

	return copies_allow(&call);
}

static bool gate(const struct seccomp_data *call)
{
	bool opens =
		call->nr == SYS_openat || call->nr == SYS_socket || call->nr == SYS_memfd_create;

	if (__atomic_load_n(&shut, __ATOMIC_SEQ_CST) || child.filtered)
		return false;
	/* A descriptor that we could not close again would be missed by the program. */
	return copies_allow(call) && (!opens || copies_allow_with(SYS_close, ANY));
}

/* A call that merely fails does no harm: the writer copes with that. */
static bool is_harmless(uint32_t verdict)
{
	uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;

	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
	       (action == SECCOMP_RET_ERRNO && (verdict & SECCOMP_RET_DATA));
}

static bool kills_any(const struct sock_filter *code, const struct own_call *calls, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const int *with = calls[i].arguments;
		struct seccomp_data call =
			sys_describe(calls[i].number, with[0], with[1], with[2], with[3], 0, 0);

		if (!is_harmless(bpf_run(code, &call)))
			return true;
	}
	return false;
}

static bool kills_own_call(const struct sock_filter *code)
{
	return kills_any(code, own_calls, sizeof(own_calls) / sizeof(*own_calls)) ||
	       (peek(&calls_on) &&
		kills_any(code, tracing_calls, sizeof(tracing_calls) / sizeof(*tracing_calls))) ||
	       (secure_getenv(WATCH_VARIABLE) &&
		kills_any(code, watch_calls, sizeof(watch_calls) / sizeof(*watch_calls)));
}

/* Many threads may each install the same filter. */
static bool has_copy(const struct sock_fprog *filter)
{
	for (uint32_t i = peek(&copy_count); i-- > 0;)
		if (observe(&copies[i].filter) && copies[i].len == filter->len &&
		    memcmp(copies[i].filter, filter->filter, filter->len * sizeof(*steps)) == 0)
			return true;
	return false;
}

static bool add_copy(const struct sock_fprog *filter)
{
	uint32_t first = peek(&steps_used), index;

	do {
		if (filter->len > STEPS_MAX - first)
			return false;
	} while (!transition(&steps_used, &first, first + filter->len));
	if (!take_number(&copy_count, FILTERS_MAX, &index))
		return false;
	memcpy(steps + first, filter->filter, filter->len * sizeof(*steps));
	copies[index].len = filter->len;
	publish(&copies[index].filter, steps + first);
	return true;
}

static void shut_gate(void)
{
	bool (*none)(const struct seccomp_data *) = NULL;

	__atomic_compare_exchange_n(&sys_gate, &none, gate, false, __ATOMIC_SEQ_CST,
				    __ATOMIC_SEQ_CST);
	__atomic_fetch_add(&shut, 1, __ATOMIC_SEQ_CST);
}

static void reopen_gate(void)
{
	__atomic_fetch_sub(&shut, 1, __ATOMIC_SEQ_CST);
}

/* Bounded, as the count can include a thread that a fork left behind. */
static void await_calls_under_way(void)
{
	uint64_t deadline = monotonic_now() + PATIENCE_NS;

	while (__atomic_load_n(&sys_under_way, __ATOMIC_SEQ_CST) && monotonic_now() < deadline)
		continue;
}

/* The kernel has not seen this filter yet, so it may be anything. */
static bool forbids_signal_return(const struct sock_fprog *filter)
{
	struct seccomp_data call = sys_describe(SYS_rt_sigreturn, 0, 0, 0, 0, 0, 0);
	uint32_t action;

	if (!is_readable(filter, sizeof(*filter)) ||
	    !is_readable(filter->filter, filter->len * sizeof(*steps)) || !bpf_is_sound(filter))
		return false;
	action = bpf_run(filter->filter, &call) & SECCOMP_RET_ACTION_FULL;
	return action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG;
}

void filter_begin(const struct sock_fprog *wanted, bool for_all_threads)
{
	/* A stand-in has to return. Later it may be too late: the filter can forbid sigaction. */
	if ((dispositions_are_adopted() || trap_is_taken()) && forbids_signal_return(wanted)) {
		watches_stop();
		dispositions_stop();
	}
	/* This may be the last chance to get a segment. */
	thread_ensure();
	child.installing = self.muted && mapping.header && sys(getpid) != mapping.header->pid;
	shut_gate();
	if (for_all_threads)
		await_calls_under_way();
}

static void adopt(const struct sock_fprog *filter)
{
	bool copied = has_copy(filter) || add_copy(filter);

	if (!copied)
		shut_gate();
	if (kills_own_call(filter->filter))
		poke(&start_is_fatal, true);
	/* On the cycle counter the vDSO answers by itself; else it may fall back on the kernel. */
	if (mapping.clock != SEGMENT_CLOCK_COUNTER &&
	    !(copied && copies_allow_with(SYS_clock_gettime, CLOCK_MONOTONIC)))
		poke(&mapping.coarse_clock, true);
}

void filter_end(const struct sock_fprog *installed)
{
	if (installed && child.installing) {
		child.filtered = true;
		child.start_is_fatal |= kills_own_call(installed->filter);
	} else if (installed) {
		adopt(installed);
	}
	reopen_gate();
}

struct thread *silence_begin(void)
{
	shut_gate();
	return thread_mute();
}

void silence_end(struct thread *thread, bool succeeded)
{
	if (!succeeded) {
		reopen_gate();
		thread_unmute(thread);
	} else if (!thread) {
		child.filtered = child.start_is_fatal = true;
		reopen_gate();
	} else {
		poke(&start_is_fatal, true);
		poke(&mapping.coarse_clock, true);
		if (process_phase() == PROCESS_RECORDING)
			publish(&process->phase, PROCESS_UNRECORDED);
	}
}

bool filters_forbid_start(void)
{
	return peek(&start_is_fatal) || child.start_is_fatal;
}

void filters_forget_child(void)
{
	child.filtered = child.start_is_fatal = false;
}
