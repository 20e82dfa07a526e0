/* Spends its time in known ways. The first argument says which. */
#include <flightrec/flightrec.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned sink;

static void await_waiter(pthread_mutex_t *mutex)
{
	while (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 2)
		usleep(1000);
}

FRAME static void *wait_in_middle(void *unused)
{
	pthread_mutex_lock(&second);
	pthread_mutex_lock(&first);
	pthread_mutex_unlock(&first);
	pthread_mutex_unlock(&second);
	return unused;
}

FRAME static void *wait_at_end(void *unused)
{
	pthread_mutex_lock(&second);
	pthread_mutex_unlock(&second);
	return unused;
}

FRAME static void hold_at_root(int aborts)
{
	pthread_t middle, end;

	pthread_mutex_lock(&first);
	pthread_create(&middle, NULL, wait_in_middle, NULL);
	await_waiter(&first);
	pthread_create(&end, NULL, wait_at_end, NULL);
	await_waiter(&second);
	usleep(100000);
	if (aborts)
		abort();
	pthread_mutex_unlock(&first);
	pthread_join(middle, NULL);
	pthread_join(end, NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void descend(int levels)
{
	FREC_SCOPE("descend");
	if (levels > 1)
		descend(levels - 1);
	FREC_BEGIN("leaf");
	FREC_END();
}

static void *serve(void *name)
{
	pthread_setname_np(pthread_self(), name);
	for (int i = 0; i < 100; i++) {
		FREC_SCOPE("request");
		descend(3);
	}
	return NULL;
}

static void in_two_threads(void *(*work)(void *name))
{
	pthread_t other;

	pthread_create(&other, NULL, work, (char *)"other");
	pthread_join(other, NULL);
	work((char *)"main");
}

/* Deeper than a profile's tree can be. */
static void *nest(void *name)
{
	pthread_setname_np(pthread_self(), name);
	for (int i = 0; i < 100; i++) {
		FREC_BEGIN("ping");
		FREC_BEGIN("pong");
	}
	for (int i = 0; i < 200; i++)
		FREC_END();
	return NULL;
}

static long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define BURNER(name, step)                                      \
	FRAME static void name(long ms)                         \
	{                                                       \
		for (long end = cpu_ms() + ms; cpu_ms() < end;) \
			for (int i = 0; i < 200000; i++)        \
				sink += (step);                 \
	}

BURNER(burn_inside, 1)
BURNER(burn_outside, 2)

static void *burn_in_span(void *unused)
{
	FREC_SCOPE("hot");
	burn_inside(100);
	return unused;
}

/* Fails if a sleep is interrupted. */
static void burn(void)
{
	pthread_t other;

	pthread_create(&other, NULL, burn_in_span, NULL);
	if (usleep(50000) < 0)
		exit(1);
	burn_outside(100);
	pthread_join(other, NULL);
}

static void await_go(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

/* On one CPU, for longer than its ring of samples lasts at the highest rate. */
static void overflow(void)
{
	cpu_set_t one;

	FREC_EVENT("start");
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	await_go();
	burn_outside(1500);
	puts("done");
}

static void flood(void)
{
	FREC_SCOPE("whole");
	await_go();
	for (int i = 0; i < 100000; i++) {
		FREC_SCOPE("step");
	}
}

static void *idle(void *barrier)
{
	FREC_SCOPE("idle");
	pthread_barrier_wait(barrier);
	pause();
	return NULL;
}

/* Each round waits for a line, so that the test can have it stored in chunks of its own. */
static void rounds(void)
{
	static pthread_barrier_t barrier;
	pthread_t other;

	FREC_SCOPE("whole");
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&other, NULL, idle, &barrier);
	pthread_barrier_wait(&barrier);
	for (int i = 0; getchar() != EOF; i++) {
		FREC_EVENT("noise");
		if (i == 1)
			FREC_BEGIN("long");
		if (i == 6)
			FREC_END();
		if (i != 7)
			FREC_EVENT("round", "%d", i);
		FREC_EVENT("noise");
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	int aborts = argc > 2;

	if (strcmp(mode, "chain") == 0)
		hold_at_root(aborts);
	else if (strcmp(mode, "spans") == 0)
		in_two_threads(serve);
	else if (strcmp(mode, "deep") == 0)
		in_two_threads(nest);
	else if (strcmp(mode, "burn") == 0)
		burn();
	else if (strcmp(mode, "flood") == 0)
		flood();
	else if (strcmp(mode, "overflow") == 0)
		overflow();
	else if (strcmp(mode, "rounds") == 0)
		rounds();
	if (aborts) {
		FREC_BEGIN("doomed");
		usleep(20000);
		abort();
	}
	return 0;
}
