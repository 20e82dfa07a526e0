#include "daemon/recorder/snapshot/resolver_run.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/util/arena.h"
#include "common/util/base.h"
#include "common/util/names.h"
#include "common/util/os.h"
#include "common/util/path.h"
#include "daemon/recorder/reaper.h"

#define PATIENCE_S 10
#define DYING_TIME_NS NS_PER_S
#define CACHE_SIZE_MAX (4 << 20)
#define CACHE_SHARE 256 /* of store.max_size */
#define CACHE_SIZE_MIN (64 << 10)

struct command {
	struct arena arena;
	char **words, **environment;
	size_t n_words, n_environment;
	posix_spawn_file_actions_t actions;
	int error;
};

static void command_free(struct command *command)
{
	posix_spawn_file_actions_destroy(&command->actions);
	arena_free(&command->arena);
}

static void add_word(struct command *command, char *word)
{
	if (!word || ARENA_APPEND(&command->arena, command, words, word) < 0)
		command->error = -ENOMEM;
}

/* Duplicating a descriptor onto itself lets it survive the exec. */
static void add_descriptor(struct command *command, const char *flag, int fd)
{
	if (fd < 0)
		return;
	add_word(command, arena_printf(&command->arena, "%s%d", flag, fd));
	if (posix_spawn_file_actions_adddup2(&command->actions, fd, fd) != 0)
		command->error = -ENOMEM;
}

static void add_program(struct command *command)
{
	AUTO_FREE char *path = path_beside_program(BIN_TO_RESOLVER);

	if (path)
		add_word(command, arena_printf(&command->arena, "%s", path));
	else
		command->error = last_error();
}

/* Not DEBUGINFOD_URLS: only the setting makes the resolver use the network. */
static void add_environment(struct command *command)
{
	static const char *const kept[] = { "HOME=", "XDG_CACHE_HOME=", "LD_LIBRARY_PATH=",
					    "ASAN_OPTIONS=", "UBSAN_OPTIONS=" };

	for (char **entry = environ; *entry; entry++)
		for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
			if (strncmp(*entry, kept[i], strlen(kept[i])) == 0 &&
			    ARENA_APPEND(&command->arena, command, environment, *entry) < 0)
				command->error = -ENOMEM;
}

static void add_task(struct command *command, const struct resolver_task *task, int cache)
{
	const struct settings *settings = task->settings;
	struct arena *arena = &command->arena;

	add_word(command, arena_printf(arena, "--user=%u", (unsigned)task->user));
	add_word(command, arena_printf(arena, "--debug-folders=%s", settings->symbols_folders));
	add_word(command, arena_printf(arena, "--debuginfod=%s", settings->symbols_debuginfod));
	if (settings->snapshot_keep_stack)
		add_word(command, arena_printf(arena, "--keep-stack"));
	if (task->by_line)
		add_word(command, arena_printf(arena, "--by-line"));
	add_descriptor(command, task->is_batch ? "--sittings=" : "--snapshot=", task->snapshot);
	add_descriptor(command, "--capture=", task->capture);
	add_descriptor(command, "--output=", task->output);
	add_descriptor(command, "--cache=", cache);
	for (size_t i = 0; i < task->modules->count; i++)
		add_descriptor(command, "", task->modules->files[i]->fd);
}

/* A file for each user, so that none can plant names in another's reports. */
static int open_cache(const struct resolver_task *task)
{
	off_t size = (off_t)MIN(task->settings->store_max_size / CACHE_SHARE, CACHE_SIZE_MAX);
	AUTO_CLOSE int fd = -1;
	char path[PATH_MAX];

	if (size < CACHE_SIZE_MIN)
		return -1;
	snprintf(path, sizeof(path), "%s/symbols", task->store->path);
	mkdir(path, 0700);
	snprintf(path, sizeof(path), "%s/symbols/%u", task->store->path, (unsigned)task->user);
	fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	return fd < 0 || ftruncate(fd, size) < 0 ? -1 : take_fd(&fd);
}

/* A copy of a list, with a NULL after it. */
static char **terminate(struct arena *arena, char **list, size_t count)
{
	char **copy = arena_allocate(arena, (count + 1) * sizeof(*list));

	return copy && count ? memcpy(copy, list, count * sizeof(*list)) : copy;
}

static int spawn(const struct resolver_task *task, pid_t *pid)
{
	CLEANUP(command_free) struct command command = { 0 };
	AUTO_CLOSE int cache = open_cache(task);
	char **words, **environment;

	posix_spawn_file_actions_init(&command.actions);
	add_program(&command);
	add_task(&command, task, cache);
	add_environment(&command);
	if (command.error < 0)
		return command.error;
	words = terminate(&command.arena, command.words, command.n_words);
	environment = terminate(&command.arena, command.environment, command.n_environment);
	if (!words || !environment ||
	    posix_spawn_file_actions_addopen(&command.actions, STDIN_FILENO, "/dev/null", O_RDONLY,
					     0) != 0)
		return -ENOMEM;
	return -posix_spawn(pid, words[0], &command.actions, NULL, words, environment);
}

void resolver_run_stop(struct resolver_run *run)
{
	loop_source_free(TAKE(run->source));
	loop_source_free(TAKE(run->timer));
	if (!run->pid)
		return;
	reaper_dispose(run->pid);
	close_descriptor(&run->pidfd);
	run->pid = 0;
}

static void end(struct resolver_run *run, const siginfo_t *how)
{
	char failure[64] = "", name[SIGNAL_NAME_SIZE];

	if (run->is_late)
		snprintf(failure, sizeof(failure), "took more than %lld s",
			 (long long)run->seconds);
	else if (how->si_code != CLD_EXITED)
		snprintf(failure, sizeof(failure), "was ended by %s",
			 signal_name((unsigned)how->si_status, name));
	else if (how->si_status != 0)
		snprintf(failure, sizeof(failure), "failed with status %d", how->si_status);
	resolver_run_stop(run);
	run->on_end(run->user, *failure ? failure : NULL);
}

static void on_exit_seen(void *user, uint32_t events)
{
	struct resolver_run *run = user;
	siginfo_t how = { 0 };

	(void)events;
	if (waitid(P_PID, (id_t)run->pid, &how, WEXITED | WNOHANG | WNOWAIT) < 0 || how.si_pid)
		end(run, &how);
}

/* One that is stuck in the kernel, as on a dead file server, is not waited for. */
static void on_timeout(void *user)
{
	struct resolver_run *run = user;

	if (run->is_late) {
		end(run, &(siginfo_t){ 0 });
		return;
	}
	run->is_late = true;
	kill(run->pid, SIGKILL);
	loop_timer_arm(run->timer, DYING_TIME_NS);
}

int resolver_run_start(struct resolver_run *run, struct loop *loop,
		       const struct resolver_task *task)
{
	pid_t pid = 0;
	int error = spawn(task, &pid);

	if (error < 0)
		return error;
	run->pid = pid;
	run->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	error = run->pidfd < 0
			? last_error()
			: loop_watch(loop, run->pidfd, POLLIN, on_exit_seen, run, &run->source);
	if (error < 0 || (error = loop_timer(loop, on_timeout, run, &run->timer)) < 0) {
		resolver_run_stop(run);
		return error;
	}
	run->seconds = MAX(task->patience / NS_PER_S, PATIENCE_S);
	loop_timer_arm(run->timer, run->seconds * NS_PER_S);
	return 0;
}
