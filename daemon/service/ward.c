#include "daemon/service/ward.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/net/client.h"
#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/names.h"
#include "common/util/os.h"
#include "proto/file/unpack.h"

#define PAUSE_MIN_NS (50 * NS_PER_MS)
#define PAUSE_MAX_NS (10 * NS_PER_S)
#define STATUS_SIZE_MAX (64 << 10)

static void forget_status(struct ward *ward)
{
	if (ward->status)
		protobuf_c_message_free_unpacked(TAKE(ward->status), NULL);
}

static void on_status(void *user, uint32_t events)
{
	struct ward *ward = user;
	uint8_t bytes[STATUS_SIZE_MAX];
	ssize_t size = recv(ward->socket, bytes, sizeof(bytes), MSG_DONTWAIT);
	ProtobufCMessage *status =
		size > 0 ? message_unpack_or_null(ward->options.status_type, bytes, (size_t)size)
			 : NULL;

	(void)events;
	if (status) {
		forget_status(ward);
		ward->status = status;
	} else if (size >= 0 || errno != EAGAIN) {
		loop_source_free(TAKE(ward->status_source));
	}
}

int ward_await_status(struct ward *ward, int64_t patience)
{
	struct pollfd news = { .fd = ward->socket, .events = POLLIN };
	int r = poll_until(&news, 1, ward->started + patience);

	if (r < 0)
		return r;
	on_status(ward, POLLIN);
	return 0;
}

int ward_bury(struct ward *ward, int64_t patience)
{
	struct pollfd end = { .fd = ward->pidfd, .events = POLLIN };
	int status = 0;

	loop_source_free(TAKE(ward->status_source));
	loop_source_free(TAKE(ward->exit_source));
	if (ward->pid) {
		if (poll_until(&end, 1, clock_ns(CLOCK_MONOTONIC) + patience) < 0)
			kill(ward->pid, SIGKILL);
		waitpid(ward->pid, &status, 0);
	}
	close_descriptor(&ward->socket);
	close_descriptor(&ward->pidfd);
	forget_status(ward);
	ward->pid = 0;
	return status;
}

static void restart_later(struct ward *ward)
{
	if (clock_ns(CLOCK_MONOTONIC) - ward->started > PAUSE_MAX_NS)
		ward->pause = 0;
	ward->pause = MIN(MAX(2 * ward->pause, PAUSE_MIN_NS), PAUSE_MAX_NS);
	loop_timer_arm(ward->timer, ward->pause);
}

/* It ends with success when it needs a fresh start, as to read its files again. */
static void on_exit_seen(void *user, uint32_t events)
{
	struct ward *ward = user;
	int status = ward_bury(ward, 0);
	char name[SIGNAL_NAME_SIZE];

	(void)events;
	if (WIFSIGNALED(status))
		log_message("%s was ended by %s; starting it again", ward->options.name,
			    signal_name((unsigned)WTERMSIG(status), name));
	else if (status != 0)
		log_message("%s failed with status %d; starting it again", ward->options.name,
			    WEXITSTATUS(status));
	else
		ward->pause = 0;
	restart_later(ward);
}

/* Of our descriptors it gets only stdout and stderr: systemd's are not close-on-exec. */
static int spawn(struct ward *ward, char **words)
{
	posix_spawn_file_actions_t actions;
	int pair[2], error;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return last_error();
	ward->socket = pair[0];
	posix_spawn_file_actions_init(&actions);
	error = posix_spawn_file_actions_adddup2(&actions, pair[1], STDIN_FILENO);
	if (!error)
		error = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	if (!error)
		error = posix_spawn(&ward->pid, words[0], &actions, NULL, words, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(pair[1]);
	return -error;
}

int ward_start(struct ward *ward)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	struct loop *loop = ward->options.loop;
	char **words = ward->options.make_words(ward->options.user, &arena);
	int r;

	ward->started = clock_ns(CLOCK_MONOTONIC);
	if (!words)
		return log_errno(-ENOMEM, "cannot run %s", ward->options.name);
	r = spawn(ward, words);
	if (r == 0 && (ward->pidfd = (int)syscall(SYS_pidfd_open, ward->pid, 0)) < 0)
		r = last_error();
	if (r == 0)
		r = loop_watch(loop, ward->socket, POLLIN, on_status, ward, &ward->status_source);
	if (r == 0)
		r = loop_watch(loop, ward->pidfd, POLLIN, on_exit_seen, ward, &ward->exit_source);
	if (r == 0)
		return 0;
	ward_bury(ward, 0);
	return log_errno(r, "cannot run %s, %s", ward->options.name, words[0]);
}

static void on_pause_over(void *user)
{
	struct ward *ward = user;

	if (ward->options.is_wanted && !ward->options.is_wanted(ward->options.user))
		return;
	ward->restarts++;
	if (ward_start(ward) < 0)
		restart_later(ward);
}

void ward_start_soon(struct ward *ward)
{
	loop_timer_arm(ward->timer, 0);
}

int ward_open(struct ward *ward, const struct ward_options *options)
{
	*ward = (struct ward){ .options = *options, .socket = -1, .pidfd = -1 };
	return loop_timer(options->loop, on_pause_over, ward, &ward->timer);
}

void ward_close(struct ward *ward, int64_t patience)
{
	if (ward->pid)
		kill(ward->pid, SIGTERM);
	ward_bury(ward, patience);
	loop_source_free(TAKE(ward->timer));
}

int ward_report(const ProtobufCMessage *status, struct buffer *sent)
{
	size_t size = protobuf_c_message_get_packed_size(status);
	AUTO_FREE uint8_t *bytes = malloc(size + 1);

	if (!bytes)
		return -ENOMEM;
	protobuf_c_message_pack(status, bytes);
	if (size == sent->size && memcmp(bytes, sent->data, size) == 0)
		return 0;
	buffer_clear(sent);
	if (send(STDIN_FILENO, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return errno == ECONNRESET ? -EPIPE : last_error();
	buffer_append(sent, bytes, size);
	return 0;
}
