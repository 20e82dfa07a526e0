/* Leaves traced functions in every way there is. The argument names one. */
#include <alloca.h>
#include <dlfcn.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <flightrec/flightrec.h>

#define TRACED extern "C" __attribute__((noinline))
#ifdef __clang__
#define UNTRACED __attribute__((no_instrument_function, xray_never_instrument, noinline))
#else
#define UNTRACED __attribute__((no_instrument_function, noinline))
#endif

static volatile int work;
static sigjmp_buf target;
static void (*volatile action)();

TRACED void leaf()
{
	work = 1;
}
TRACED void inner()
{
	action();
	work = 2;
}
TRACED void outer()
{
	inner();
	work = 3;
}
/*
 * Its stack pointer is below those of the calls that were abandoned before it. Only on x86-64 does
 * the place of its return address then show that they are over.
 */
TRACED void roomy()
{
#ifdef __x86_64__
	volatile char room[200];
	room[work & 7] = 0;
	work = room[work & 7];
#else
	work = 0;
#endif
}

UNTRACED static void jump()
{
	siglongjmp(target, 1);
}
UNTRACED static void fling()
{
	throw 1;
}
UNTRACED static void nothing()
{
}

TRACED void tail()
{
	work = 4;
	leaf();
}
TRACED void tails()
{
	tail();
	leaf();
	work = 5;
}

TRACED void jumps()
{
	action = jump;
	for (volatile int i = 0; i < 2; i = i + 1)
		if (!sigsetjmp(target, 1))
			outer();
	roomy();
	work = 6;
}

TRACED void throws()
{
	action = fling;
	try {
		outer();
	} catch (int) {
		roomy();
	}
	work = 7;
}

TRACED void grows()
{
	void *volatile room = alloca(100 + (size_t)work);

	leaf();
	work = room != nullptr;
}

TRACED void allocas()
{
	grows();
	roomy();
	work = 8;
}

UNTRACED static void leave()
{
	pthread_exit(nullptr);
}
UNTRACED static void cancel()
{
	pthread_cancel(pthread_self());
	pthread_testcancel();
}
UNTRACED static void *run_outer(void *)
{
	outer();
	return nullptr;
}

UNTRACED static void in_thread(void *(*start)(void *), void *argument, size_t stack)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack);
	pthread_create(&thread, &attributes, start, argument);
	pthread_join(thread, nullptr);
}

UNTRACED static void exits()
{
	action = leave;
	in_thread(run_outer, nullptr, 1 << 20);
}
UNTRACED static void cancels()
{
	action = cancel;
	in_thread(run_outer, nullptr, 1 << 20);
}

static volatile bool handler_jumps;
TRACED void handler(int)
{
	leaf();
	if (handler_jumps)
		jump();
	work = 9;
}
UNTRACED static void interrupt()
{
	raise(SIGUSR1);
	leaf();
	work = 10;
}

UNTRACED static void handle(int signal)
{
	struct sigaction how = {};

	how.sa_handler = handler;
	how.sa_flags = SA_ONSTACK | SA_RESTART;
	sigaction(signal, &how, nullptr);
}

#define ALTERNATE_SIZE 65536

TRACED void signalled()
{
	action = interrupt;
	outer();
	handler_jumps = true;
	if (!sigsetjmp(target, 1))
		outer();
	roomy();
	work = 11;
}

UNTRACED static void signal_on(void *memory)
{
	stack_t stack = { memory, 0, ALTERNATE_SIZE }, none = { nullptr, SS_DISABLE, 0 };

	sigaltstack(memory ? &stack : &none, nullptr);
	handle(SIGUSR1);
	signalled();
	sigaltstack(&none, nullptr);
}

UNTRACED static void same_stack()
{
	signal_on(nullptr);
}
UNTRACED static void lower_stack()
{
	static char memory[ALTERNATE_SIZE];
	signal_on(memory);
}
UNTRACED static void higher_stack()
{
	char memory[ALTERNATE_SIZE];
	signal_on(memory);
}

TRACED void storm()
{
	struct itimerval often = { { 0, 50 }, { 0, 50 } }, never = {};

	handle(SIGALRM);
	action = nothing;
	setitimer(ITIMER_REAL, &often, nullptr);
	for (int i = 0; i < 100000; i++)
		outer();
	setitimer(ITIMER_REAL, &never, nullptr);
	work = 12;
}

/* The handler jumps out of whatever it interrupts, the writer included. */
TRACED void hail()
{
	static const struct itimerval soon = { {}, { 0, 20 } };
	static volatile int left = 500;

	handle(SIGALRM);
	handler_jumps = true;
	action = nothing;
	sigsetjmp(target, 1);
	if ((left = left - 1) > 0) {
		leaf(); /* ends the abandoned calls, or the next handler could nest in them */
		setitimer(ITIMER_REAL, &soon, nullptr);
		for (int i = 0; i < 500; i++)
			outer();
		for (;;)
			pause();
	}
	roomy();
	work = 24;
}

static ucontext_t contexts[2];
UNTRACED static void swap()
{
	static int now;
	now ^= 1;
	swapcontext(&contexts[!now], &contexts[now]);
}
TRACED void coroutine()
{
	while (action)
		outer();
}

TRACED void swaps()
{
	static char stack[1 << 18];

	action = swap;
	getcontext(&contexts[1]);
	contexts[1].uc_stack = { stack, 0, sizeof(stack) };
	makecontext(&contexts[1], coroutine, 0);
	for (int i = 0; i < 1000; i++)
		outer();
	work = 13;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
TRACED void descend(int levels)
{
	levels > 1 ? descend(levels - 1) : action();
	work = 14;
}

UNTRACED static void *run_deep(void *levels)
{
	if (!sigsetjmp(target, 0))
		descend((int)(intptr_t)levels);
	leaf();
	return nullptr;
}

UNTRACED static void deep()
{
	action = nothing;
	in_thread(run_deep, (void *)120000, 64 << 20);
}
UNTRACED static void deep_jump()
{
	action = jump;
	in_thread(run_deep, (void *)120000, 64 << 20);
}
TRACED void doomed()
{
	FREC_SCOPE("last");
	abort();
}
UNTRACED static void deep_crash()
{
	action = doomed;
	descend(1000);
}

UNTRACED static void split()
{
	if (fork() > 0) {
		wait(nullptr);
		_exit(0);
	}
}
TRACED void forks()
{
	action = split;
	outer();
	leaf();
	work = 15;
}

TRACED void opens()
{
	FREC_BEGIN("span");
	work = 16;
}
TRACED void closes()
{
	FREC_END();
	leaf();
	work = 17;
}
TRACED void outlives()
{
	opens();
	leaf();
	closes();
	FREC_END();
	leaf();
	work = 18;
}
TRACED void scoped()
{
	FREC_SCOPE("scope");
	FREC_EVENT("event", "%f", 1.5);
	leaf();
}
TRACED void next()
{
	FREC_END();
	FREC_BEGIN("span");
	work = 19;
}
TRACED void relays()
{
	for (int i = 0; i < 1000; i++)
		next();
	FREC_END();
	work = 20;
}

UNTRACED static void stop()
{
	frec_trace_calls(0);
	FREC_EVENT("off");
	leaf();
}
UNTRACED static void start()
{
	frec_trace_calls(1);
	leaf();
	work = 21;
}
UNTRACED static void *run_stop(void *)
{
	frec_trace_calls(0);
	return nullptr;
}
UNTRACED static void be_stopped()
{
	in_thread(run_stop, nullptr, 1 << 20);
	FREC_EVENT("off");
}

UNTRACED static void switches()
{
	action = stop;
	outer();
	action = start;
	outer();
	action = be_stopped;
	outer();
}

UNTRACED static void ask()
{
	printf("asking %d\n", work);
	fflush(stdout);
	work = getc(stdin);
}
TRACED void gated()
{
	action = ask;
	outer();
	work = 22;
	outer();
	leaf();
	work = 23;
}

/* The trampolines and the hooks lie together, within so many bytes of the first hook. */
#define REACH 2048

static int breakpoint = -1;
static volatile int probes, hits;

TRACED void probe()
{
	probes = probes + 1;
}
UNTRACED static void on_breakpoint(int)
{
	close(breakpoint);
	breakpoint = -1;
	hits = hits + 1;
	leaf();
}
UNTRACED static bool break_at(uintptr_t address)
{
	struct perf_event_attr event = {};

	event.type = PERF_TYPE_BREAKPOINT;
	event.size = sizeof(event);
	event.bp_type = HW_BREAKPOINT_X;
	event.bp_addr = address;
	event.bp_len = sizeof(long);
	event.sample_period = event.exclude_kernel = event.sigtrap = event.remove_on_exec = 1;
	breakpoint = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
	return breakpoint >= 0;
}
/* Interrupts a call at each instruction in turn. */
UNTRACED static void probe_each_instruction()
{
	uintptr_t hook = (uintptr_t)dlsym(RTLD_DEFAULT, "__cyg_profile_func_enter");

	for (uintptr_t at = hook - REACH; at < hook + REACH && break_at(at); at++) {
		probe();
		close(breakpoint);
	}
}
TRACED void sink(int depth)
{
	if (depth > 0)
		sink(depth - 1);
	else
		probe_each_instruction();
	work = 4;
}
/* Far down, the thread's slot has no room for a call, which then takes another path. */
UNTRACED static void pierced()
{
	signal(SIGTRAP, on_breakpoint);
	leaf();
	sink(0);
	sink(200);
	printf("%d %d\n", probes, hits);
}

UNTRACED static void alarm_when_released(int)
{
	close(breakpoint);
	raise(SIGALRM);
}
UNTRACED static void jump_from_handler(int)
{
	siglongjmp(target, 1);
}
template <int N> __attribute__((noinline)) void fresh()
{
	work = N;
}
UNTRACED static void call_below(size_t gap, void (*function)())
{
	volatile char *room = (char *)alloca(gap);

	room[0] = 0;
	function();
	work = room[0];
}
/*
 * A function's first call is named with signals held, so the alarm comes within that slow path.
 * The next first call is made at another distance each time from what the abandoned one has left.
 */
template <int N> UNTRACED static void jump_and_call()
{
	if (!sigsetjmp(target, 1) && break_at((uintptr_t)dlsym(RTLD_DEFAULT, "strnlen")))
		fresh<N + 100>();
	call_below(N * 256, fresh<N>);
	jump_and_call<N - 1>();
}
template <> UNTRACED void jump_and_call<0>()
{
}
UNTRACED static void jumps_from_slow_path()
{
	signal(SIGTRAP, alarm_when_released);
	signal(SIGALRM, jump_from_handler);
	leaf();
	jump_and_call<16>();
	printf("%d\n", breakpoint);
}

#define CASE(name)          \
	{                   \
#name, name \
	}

UNTRACED int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)();
	} cases[] = { CASE(tails),
		      CASE(jumps),
		      CASE(throws),
		      CASE(allocas),
		      CASE(exits),
		      CASE(cancels),
		      CASE(same_stack),
		      CASE(lower_stack),
		      CASE(higher_stack),
		      CASE(storm),
		      CASE(hail),
		      CASE(swaps),
		      CASE(deep),
		      CASE(deep_jump),
		      CASE(deep_crash),
		      CASE(forks),
		      CASE(outlives),
		      CASE(scoped),
		      CASE(relays),
		      CASE(switches),
		      CASE(gated),
		      CASE(pierced),
		      CASE(jumps_from_slow_path) };

	for (const auto &each : cases)
		if (argc > 1 && strcmp(argv[1], each.name) == 0) {
			each.run();
			return 0;
		}
	return 2;
}
