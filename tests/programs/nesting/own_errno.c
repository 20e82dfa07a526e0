/* Keeps errno through a traced function of its own, which a child of fork calls first. */
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's */
int *__errno_location(void)
{
	static __thread int error;

	return &error;
}

__attribute__((noinline)) static int in_child(void)
{
	return *(volatile int *)&errno != EDOM;
}

int main(void)
{
	int status;
	pid_t child;

	errno = EDOM;
	if ((child = _Fork()) == 0)
		_exit(in_child());
	return waitpid(child, &status, 0) != child || status != 0;
}
