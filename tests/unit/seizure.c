/* The capture of a live process, without a recorder around it. */
#include "daemon/recorder/faults/seizure.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/support/test.h"

#define THREADS 1000
#define STACK_SIZE ((size_t)256 << 10)

static void *doze(void *unused)
{
	pause();
	return unused;
}

/* Each stack has the next right above it, so a read of it finds no end. */
static _Noreturn void be_crowd(int ready)
{
	char *stacks = mmap(NULL, (THREADS + 1) * STACK_SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	pthread_attr_t attributes;
	pthread_t thread;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	pthread_attr_init(&attributes);
	for (size_t i = 0; i < THREADS; i++)
		if (stacks == MAP_FAILED ||
		    pthread_attr_setstack(&attributes, stacks + i * STACK_SIZE, STACK_SIZE) != 0 ||
		    pthread_create(&thread, &attributes, doze, NULL) != 0)
			_exit(1);
	if (write(ready, "", 1) == 1)
		pause();
	_exit(1);
}

TEST(seizure, the_stacks_of_a_crowd_are_bounded_and_each_thread_has_some)
{
	CLEANUP(capture_free) struct capture capture = { 0 };
	AUTO_CLOSE int process = -1;
	size_t total = 0;
	int ready[2];
	pid_t crowd;
	char byte;

	assert_int(pipe(ready), 0);
	if ((crowd = fork()) == 0)
		be_crowd(ready[1]);
	cr_assert_gt(crowd, 0);
	close(ready[1]);
	assert_int(read(ready[0], &byte, 1), 1);
	process = open(textf("/proc/%d", crowd), O_RDONLY | O_DIRECTORY);
	assert_int(seizure_capture(process, geteuid(), &capture), 0);
	alarm(0);
	kill(crowd, SIGKILL);
	assert_int(waitpid(crowd, NULL, 0), crowd);

	assert_int(capture.n_threads, THREADS + 1);
	for (size_t i = 0; i < capture.n_threads; i++) {
		cr_assert_gt(capture.threads[i]->stack.len, 0);
		total += capture.threads[i]->stack.len;
	}
	cr_assert_gt(total, 64 << 20);
	cr_assert_lt(total, 70 << 20);
}
