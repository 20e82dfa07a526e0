/*
 * An order is a viewer's uid on a socket, with the process's folder. The result is a memfd with the
 * notes, each terminated, an empty one, and then a packed Capture. A byte on the socket says that
 * it is ready and the child awaits another order; in any other case the child exits with an errno.
 */
#include "daemon/recorder/faults/tracer.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/net/unix.h"
#include "common/util/base.h"
#include "common/util/os.h"
#include "daemon/recorder/faults/seizure.h"
#include "daemon/recorder/procfs/task.h"
#include "daemon/recorder/reaper.h"

struct tracer {
	pid_t pid; /* 0 once it is reaped */
	int pidfd, line, result;
	int error;
	struct loop_source *exit_source, *line_source; /* NULL unless it is at work */
	loop_handler *on_end;
	void *user;
};

DEFINE_CLEANUP(struct tracer *, tracer_free)

static int write_result(const struct capture *capture, int fd)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	Pb__Capture message;

	for (size_t i = 0; i < capture->n_notes; i++)
		buffer_append(&out, capture->notes[i], strlen(capture->notes[i]) + 1);
	buffer_append(&out, "", 1);
	capture_describe(capture, &message);
	if (!buffer_reserve(&out, pb__capture__get_packed_size(&message)))
		return -ENOMEM;
	out.size += pb__capture__pack(&message, out.data + out.size);
	return ftruncate(fd, 0) < 0 ? last_error() : write_at(fd, out.data, out.size, 0);
}

/* The recorder's locks and sockets must not live on in its child. */
static void keep_only(int one, int other)
{
	unsigned low = (unsigned)MIN(one, other), high = (unsigned)MAX(one, other);

	close_range(STDERR_FILENO + 1, low - 1, 0);
	close_range(low + 1, high - 1, 0);
	close_range(high + 1, ~0U, 0);
}

static int serve_order(int line, int result)
{
	CLEANUP(capture_free) struct capture capture = { 0 };
	AUTO_CLOSE int process = -1;
	uid_t viewer;
	int error;

	alarm(0);
	while (poll(&(struct pollfd){ .fd = line, .events = POLLIN }, 1, -1) < 0)
		if (errno != EINTR)
			return last_error();
	if (unix_receive(line, &viewer, sizeof(viewer), 0, &process) != sizeof(viewer))
		return -ECANCELED;
	error = seizure_capture(process, viewer, &capture);
	return error < 0 ? error : write_result(&capture, result);
}

/* It has no children, so whatever it could wait for is a thread that it has not let go of. */
static bool traces_nothing(void)
{
	siginfo_t info;

	return waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) < 0 &&
	       errno == ECHILD;
}

static _Noreturn void trace(pid_t recorder, int line, int result)
{
	sigset_t none;
	int error;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != recorder)
		_exit(ECANCELED);
	keep_only(line, result);
	signal(SIGALRM, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	do
		error = serve_order(line, result);
	while (error == 0 && traces_nothing() && unix_send(line, "", 1, -1) == 1);
	_exit(-error);
}

static void finish(struct tracer *tracer)
{
	loop_source_free(TAKE(tracer->exit_source));
	loop_source_free(TAKE(tracer->line_source));
	tracer->on_end(tracer->user);
}

static void on_exited(void *user, uint32_t events)
{
	struct tracer *tracer = user;
	int status;

	(void)events;
	if (waitpid(tracer->pid, &status, 0) < 0)
		tracer->error = last_error();
	else if (WIFEXITED(status))
		tracer->error = -WEXITSTATUS(status);
	else
		tracer->error = WTERMSIG(status) == SIGALRM ? -ETIMEDOUT : -ECANCELED;
	tracer->pid = 0;
	finish(tracer);
}

static void on_line(void *user, uint32_t events)
{
	struct tracer *tracer = user;
	char byte;
	ssize_t size = recv(tracer->line, &byte, 1, MSG_DONTWAIT);

	(void)events;
	if (size == 1)
		finish(tracer);
	else if (size == 0 || errno != EAGAIN)
		loop_source_free(TAKE(tracer->line_source));
}

/* NULL on failure, with errno. */
static struct tracer *tracer_new(void)
{
	CLEANUP(tracer_freep) struct tracer *tracer = malloc(sizeof(*tracer));
	AUTO_CLOSE int far_end = -1;
	pid_t recorder = getpid();
	int pair[2];

	if (!tracer)
		return NULL;
	*tracer = (struct tracer){ .pidfd = -1, .line = -1, .result = -1 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return NULL;
	tracer->line = pair[0];
	far_end = pair[1];
	if ((tracer->result = memfd_create("capture", MFD_CLOEXEC)) < 0 ||
	    (tracer->pid = fork()) < 0)
		return NULL;
	if (tracer->pid == 0)
		trace(recorder, far_end, tracer->result);
	if ((tracer->pidfd = pidfd_open(tracer->pid, 0)) < 0)
		return NULL;
	return TAKE(tracer);
}

static int send_order(const struct tracer *tracer, int process, uid_t viewer)
{
	ssize_t sent = unix_send(tracer->line, &viewer, sizeof(viewer), process);

	return sent < 0 ? (int)sent : 0;
}

int tracer_start(struct loop *loop, const struct peer *target, uid_t viewer, loop_handler *on_end,
		 void *user, struct tracer **started)
{
	CLEANUP(tracer_freep) struct tracer *tracer = TAKE(*started);
	pid_t pid;
	AUTO_CLOSE int process = task_open_process(target->pidfd, &pid);
	int error;

	if (process < 0)
		return process;
	if (!tracer || send_order(tracer, process, viewer) < 0) {
		tracer_free(TAKE(tracer));
		if (!(tracer = tracer_new()))
			return last_error();
		if ((error = send_order(tracer, process, viewer)) < 0)
			return error;
	}
	tracer->on_end = on_end;
	tracer->user = user;
	if ((error = loop_watch(loop, tracer->pidfd, POLLIN, on_exited, tracer,
				&tracer->exit_source)) < 0 ||
	    (error = loop_watch(loop, tracer->line, POLLIN, on_line, tracer,
				&tracer->line_source)) < 0)
		return error;
	*started = TAKE(tracer);
	return 0;
}

bool tracer_is_idle(const struct tracer *tracer)
{
	return tracer && tracer->pid > 0 && !tracer->exit_source;
}

/* Our own child packed it, and message_unpack() would refuse that of a very large process. */
static int unpack_capture(const char *data, size_t size, struct capture *capture)
{
	Pb__Capture *message = pb__capture__unpack(NULL, size, (const uint8_t *)data);
	int error = 0;

	if (!message)
		return -EBADMSG;
	for (size_t i = 0; error == 0 && i < message->n_threads; i++)
		error = capture_add_thread(capture, message->threads[i]);
	for (size_t i = 0; error == 0 && i < message->n_mappings; i++)
		error = capture_add_mapping(capture, message->mappings[i]);
	capture->mappings_are_current = error == 0 && message->mappings_are_current;
	pb__capture__free_unpacked(message, NULL);
	return error;
}

int tracer_read(const struct tracer *tracer, struct capture *capture)
{
	struct stat status;
	char *data, *at;
	int error = tracer->error;

	if (error < 0)
		return error;
	if (fstat(tracer->result, &status) < 0 ||
	    (data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, tracer->result, 0)) ==
		    MAP_FAILED)
		return last_error();
	for (at = data; error == 0 && *at; at += strlen(at) + 1)
		error = capture_note(capture, at);
	if (error == 0)
		error = unpack_capture(at + 1, (size_t)(data + status.st_size - (at + 1)), capture);
	munmap(data, (size_t)status.st_size);
	return error;
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	if (tracer->pid > 0 && tracer->exit_source) {
		reaper_dispose(tracer->pid);
	} else if (tracer->pid > 0) {
		kill(tracer->pid, SIGKILL);
		waitpid(tracer->pid, NULL, 0);
	}
	loop_source_free(tracer->exit_source);
	loop_source_free(tracer->line_source);
	close_descriptor(&tracer->pidfd);
	close_descriptor(&tracer->line);
	close_descriptor(&tracer->result);
	free(tracer);
}
