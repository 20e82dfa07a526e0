#include "cli/run/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/path.h"

struct pair {
	int ends[2]; /* ours, and the recorder's */
};

static void pair_close(struct pair *pair)
{
	close_descriptor(&pair->ends[0]);
	close_descriptor(&pair->ends[1]);
}

static _Noreturn void become_recorder(const char *path, char *const *argv, int owner, int log)
{
	sigset_t none;

	dup2(owner, STDIN_FILENO);
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (chdir("/") == 0)
		execv(path, argv);
	log_errno(last_error(), "cannot run %s", path);
	_exit(EXIT_FAILURE);
}

static int fork_twice(const char *path, char *const *argv, int owner, int log)
{
	pid_t child = fork();

	if (child == 0) {
		setsid();
		if (fork() == 0)
			become_recorder(path, argv, owner, log);
		_exit(0);
	}
	if (child < 0)
		return last_error();
	waitpid(child, NULL, 0);
	return 0;
}

int launch_recorder(char *const *argv, int *owner, int *log)
{
	CLEANUP(pair_close) struct pair sockets = { { -1, -1 } };
	CLEANUP(pair_close) struct pair lines = { { -1, -1 } };
	AUTO_FREE char *path = path_beside_program("flightrecd");
	int r;

	/* The pipe does not block either, so that a stopped run cannot stall its recorder. */
	if (!path || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.ends) < 0 ||
	    pipe2(lines.ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return last_error();
	r = fork_twice(path, argv, sockets.ends[1], lines.ends[1]);
	if (r < 0)
		return r;
	*owner = take_fd(&sockets.ends[0]);
	*log = take_fd(&lines.ends[0]);
	return 0;
}
