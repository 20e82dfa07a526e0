/* More ways to die, by name: further forms of each finding, and look-alikes that must get none. */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define BIG (1 << 20)

char *volatile block;
volatile int sink, zero;
static sigjmp_buf resume;

FRAME void touch(volatile char *place)
{
	*place = 1;
	sink++;
}

FRAME void make_block(void)
{
	block = malloc(BIG);
}

FRAME void drop_block(void)
{
	free(block);
	sink++;
}

FRAME void churn(long rounds)
{
	while (rounds-- > 0) {
		void *volatile small = malloc(32);

		free(small);
	}
}

FRAME void divide(void)
{
	sink = 100 / zero;
}

FRAME void call_null(void)
{
	((void (*)(void))(uintptr_t)zero)();
	sink++;
}

FRAME void read_truncated(void)
{
	char path[4096];
	int fd;

	snprintf(path, sizeof(path), "%s/mapped-XXXXXX",
		 getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
	if ((fd = mkstemp(path)) < 0 || ftruncate(fd, 16384) < 0)
		exit(2);
	block = mmap(NULL, 16384, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ftruncate(fd, 100) < 0 || unlink(path) < 0)
		exit(2);
	touch(block + 8192);
}

FRAME int pong(int depth);

FRAME int ping(int depth)
{
	return zero ? 0 : pong(depth + 1) * 3 + sink;
}

FRAME int pong(int depth)
{
	return zero ? 0 : ping(depth + 1) * 5 + sink;
}

FRAME void recurse_mutually(void)
{
	sink = ping(0);
}

FRAME void huge_frame(void)
{
	volatile char buffer[(32 << 20) + zero];

	buffer[0] = 1;
	sink = buffer[0];
}

FRAME void use_moved(void)
{
	char *volatile old;

	make_block();
	old = block;
	block = realloc(block, 64 * BIG);
	touch(old + 5000);
	sink++;
}

FRAME void use_unmapped(void)
{
	block = mmap(NULL, BIG, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	munmap(block, BIG);
	touch(block + 100000);
}

/* The allocation is long gone from the windows, which the test keeps short. */
FRAME void use_old(void)
{
	make_block();
	churn(200000);
	drop_block();
	touch(block + 4096);
}

/* The test's pool is too small for what comes between, and its recorder is stopped meanwhile. */
FRAME void use_across_loss(void)
{
	make_block();
	drop_block();
	puts("ready");
	fflush(stdout);
	sink = getchar();
	churn(200000);
	touch(block + BIG / 2);
}

FRAME void use_reused(void)
{
	char *volatile old;

	make_block();
	old = block;
	drop_block();
	make_block();
	if (block != old || mprotect((void *)((uintptr_t)block & ~4095UL), BIG, PROT_NONE) < 0)
		exit(2);
	touch(old + 8192);
}

FRAME void free_big_twice(void)
{
	make_block();
	drop_block();
	free(block);
	sink++;
}

FRAME void free_invalid(void)
{
	block = malloc(64);
	free(block + 8 + zero);
	sink++;
}

FRAME void write_wild(void)
{
	make_block();
	drop_block();
	touch((char *)0x123456789000);
	sink++;
}

FRAME void write_noncanonical(void)
{
	touch((char *)0xdeadbeefdeadbeef);
}

FRAME void send_segv(void)
{
	kill(getpid(), SIGSEGV);
	sink++;
}

static void recover(int signal)
{
	siglongjmp(resume, signal);
}

FRAME void abort_after_recovery(void)
{
	signal(SIGSEGV, recover);
	if (!sigsetjmp(resume, 1))
		touch((char *)(uintptr_t)zero);
	abort();
}

static pthread_mutex_t locks[3];
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t all_hold;
static int timed;

FRAME void *take_two(void *argument)
{
	long own = (long)argument;
	struct timespec far = { .tv_sec = INT32_MAX };

	if (own == 2)
		pthread_rwlock_rdlock(&table);
	else
		pthread_mutex_lock(&locks[own]);
	pthread_barrier_wait(&all_hold);
	if (own == 1)
		pthread_rwlock_wrlock(&table);
	else if (timed && own == 0)
		pthread_mutex_timedlock(&locks[1], &far);
	else
		pthread_mutex_lock(&locks[(own + 1) % 3]);
	return argument;
}

FRAME void cycle_of_three(void)
{
	pthread_t thread;

	pthread_barrier_init(&all_hold, NULL, 3);
	for (long i = 0; i < 3; i++)
		pthread_create(&thread, NULL, take_two, (void *)i);
	pause();
}

FRAME void cycle_with_deadline(void)
{
	timed = 1;
	cycle_of_three();
}

FRAME void lock_twice(void)
{
	pthread_mutex_lock(&locks[0]);
	sink = pthread_mutex_lock(&locks[0]);
}

FRAME void *take_over(void *unused)
{
	pthread_mutex_unlock(&locks[0]);
	pthread_mutex_lock(&locks[0]);
	pthread_barrier_wait(&all_hold);
	pause();
	return unused;
}

FRAME void hand_lock_over(void)
{
	pthread_t thread;

	pthread_barrier_init(&all_hold, NULL, 2);
	pthread_mutex_lock(&locks[0]);
	pthread_create(&thread, NULL, take_over, NULL);
	pthread_barrier_wait(&all_hold);
	sink = pthread_mutex_lock(&locks[0]);
}

static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;

FRAME void *announce(void *unused)
{
	pthread_mutex_lock(&locks[1]);
	pthread_cond_signal(&ready);
	pthread_mutex_lock(&locks[0]);
	return unused;
}

FRAME void wait_holding_another(void)
{
	pthread_t thread;

	pthread_mutex_lock(&locks[0]);
	pthread_mutex_lock(&locks[1]);
	pthread_create(&thread, NULL, announce, NULL);
	sink = pthread_cond_wait(&ready, &locks[1]);
}

struct vast {
	char rows[BIG];
	int count;
};

FRAME void read_far_field(void)
{
	sink = ((struct vast *)block)->count;
}

FRAME void write_low_wild(void)
{
	*(volatile int *)0x123450 = 1;
}

FRAME __attribute__((no_stack_protector)) void return_to_zero(void)
{
	char buffer[16];

	block = buffer;
	memset(block, 0, 256 + zero);
	sink++;
}

FRAME void write_read_only(void)
{
	char *pages = mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	block = mmap(pages, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		     -1, 0);
	touch(mmap(pages + 4096, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	sink++;
}

FRAME void fill(int *values)
{
	for (volatile long i = 0; !zero; i++)
		values[i] = 1;
}

/* The first blocks may fill gaps; later ones come each right below the last. */
FRAME void make_neighbours(void)
{
	char *volatile gap, *volatile above;

	do {
		gap = malloc(BIG);
		above = malloc(BIG);
		make_block();
	} while ((uintptr_t)gap - (uintptr_t)above > BIG + 4096 ||
		 (uintptr_t)above - (uintptr_t)block > BIG + 4096);
	free(gap);
	sink++;
}

FRAME void overrun_through_another(void)
{
	make_neighbours();
	fill((int *)block);
	sink++;
}

FRAME void overrun_without_a_trace(void)
{
	make_neighbours();
	for (;;)
		*block++ = 1;
}

FRAME void *wait_in_crowd(void *unused)
{
	pthread_barrier_wait(&all_hold);
	pause();
	return unused;
}

FRAME void crash_in_crowd(void)
{
	pthread_t thread;

	pthread_barrier_init(&all_hold, NULL, 500);
	for (int i = 1; i < 500; i++)
		if (pthread_create(&thread, NULL, wait_in_crowd, NULL))
			exit(2);
	pthread_barrier_wait(&all_hold);
	touch((char *)(uintptr_t)zero);
}

/* Neighbours differ, so that each page is a line of the map. */
FRAME void abort_among_mappings(void)
{
	for (int i = 0; i < 8000; i++)
		if (mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			 0) == MAP_FAILED)
			exit(2);
	abort();
}

#define MISHAP(name)        \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*happen)(void);
	} mishaps[] = {
		MISHAP(divide),
		MISHAP(call_null),
		MISHAP(read_truncated),
		MISHAP(recurse_mutually),
		MISHAP(huge_frame),
		MISHAP(use_moved),
		MISHAP(use_unmapped),
		MISHAP(use_old),
		MISHAP(use_across_loss),
		MISHAP(use_reused),
		MISHAP(free_big_twice),
		MISHAP(free_invalid),
		MISHAP(write_wild),
		MISHAP(write_noncanonical),
		MISHAP(send_segv),
		MISHAP(abort_after_recovery),
		MISHAP(cycle_of_three),
		MISHAP(cycle_with_deadline),
		MISHAP(lock_twice),
		MISHAP(crash_in_crowd),
		MISHAP(abort_among_mappings),
		MISHAP(hand_lock_over),
		MISHAP(wait_holding_another),
		MISHAP(read_far_field),
		MISHAP(write_low_wild),
		MISHAP(return_to_zero),
		MISHAP(write_read_only),
		MISHAP(overrun_through_another),
		MISHAP(overrun_without_a_trace),
	};

	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	for (size_t i = 0; argc > 1 && i < sizeof(mishaps) / sizeof(*mishaps); i++)
		if (strcmp(argv[1], mishaps[i].name) == 0)
			mishaps[i].happen();
	return 2;
}
