#include "libclient/writer/sys.h"

#include <linux/audit.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "libclient/writer/thread.h"

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

bool (*sys_gate)(const struct seccomp_data *call);
uint32_t sys_under_way;

/* sys_enter() is in assembly, as a filter can ask for the address after the instruction. */
extern const char sys_return[] __attribute__((visibility("hidden")));

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#define ENTER                                                                            \
	"mov (%rdi), %eax; mov 24(%rdi), %rsi; mov 32(%rdi), %rdx; mov 40(%rdi), %r10\n" \
	"mov 48(%rdi), %r8; mov 56(%rdi), %r9; mov 16(%rdi), %rdi; syscall\n"
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#define ENTER                                                        \
	"ldr w8, [x0]; ldp x4, x5, [x0, 48]; ldp x2, x3, [x0, 32]\n" \
	"ldp x0, x1, [x0, 16]; svc 0\n"
#endif

__asm__(".pushsection .text\n"
	".balign 16\n"
	".globl sys_enter, sys_return\n"
	".hidden sys_enter, sys_return\n"
	".type sys_enter, %function\n"
	"sys_enter: .cfi_startproc\n" ENTER "sys_return: ret\n"
	".cfi_endproc\n"
	".size sys_enter, . - sys_enter\n"
	".popsection");

struct seccomp_data sys_describe(long number, long a, long b, long c, long d, long e, long f)
{
	return (struct seccomp_data){
		(int)number, ARCHITECTURE, (uintptr_t)sys_return, { a, b, c, d, e, f }
	};
}

static bool is_allowed(const struct seccomp_data *call)
{
	bool (*gate)(const struct seccomp_data *) = __atomic_load_n(&sys_gate, __ATOMIC_SEQ_CST);

	return !gate || gate(call);
}

/* Ordered before the look at the gate: whoever shuts it then sees us, or we see it shut. */
static void count_under_way(int change)
{
	__atomic_fetch_add(&sys_under_way, change, __ATOMIC_SEQ_CST);
}

long sys_call(long number, long a, long b, long c, long d, long e, long f)
{
	struct seccomp_data call = sys_describe(number, a, b, c, d, e, f);
	long result;

	count_under_way(1);
	result = is_allowed(&call) ? sys_enter(&call) : -EPERM;
	count_under_way(-1);
	return result;
}

uint32_t sys_tid_of(pthread_t thread)
{
	clockid_t clock;

	/* The id is part of that of the thread's CPU clock. */
	return thread && pthread_getcpuclockid(thread, &clock) == 0 ? (uint32_t) ~(clock >> 3) : 0;
}

uint32_t sys_tid(void)
{
	long tid = sys(gettid);

	return tid > 0 ? (uint32_t)tid : sys_tid_of(pthread_self());
}

void *sys_map(void *address, size_t size, int protection, int flags, int fd)
{
	long result = sys(mmap, address, size, protection, flags, fd, 0);

	return result < 0 ? NULL : (void *)result;
}

void *sys_allocate(size_t size)
{
	return sys_map(NULL, size, PROT_READ | PROT_WRITE, SPARSE_FLAGS, -1);
}

uint64_t sys_limit(int resource)
{
	struct rlimit limit = { 0 };

	sys(prlimit64, 0, resource, NULL, &limit);
	return limit.rlim_cur;
}

static struct seccomp_data describe_release(const struct signal_hold *hold)
{
	return sys_describe(SYS_rt_sigprocmask, SIG_SETMASK, (long)&hold->mask, 0,
			    sizeof(hold->mask), 0, 0);
}

/* Signals must never stay held, so the release passes the gate now, and is under way from here. */
void signals_hold(struct signal_hold *hold)
{
	uint64_t most = ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
			  SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS));
	struct seccomp_data release = describe_release(hold);

	count_under_way(1);
	hold->held = is_allowed(&release) &&
		     sys(rt_sigprocmask, SIG_BLOCK, &most, &hold->mask, sizeof(most)) == 0;
	self.holds++;
}

void signals_release(const struct signal_hold *hold)
{
	struct seccomp_data release = describe_release(hold);

	self.holds--;
	if (hold->held)
		sys_enter(&release);
	count_under_way(-1);
}

/* The kernel compares the word, and then moves no waiters. A valid call, so valgrind is silent. */
bool sys_can_read(uintptr_t address)
{
	long result = sys(futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, 0);

	return result == 0 || result == -EAGAIN;
}
