#include "cli/commands/live.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "cli/commands/reach.h"
#include "cli/commands/recorders.h"
#include "common/net/socket_origin.h"
#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"
#include "common/util/path.h"

#define ANSWER_NS (10 * NS_PER_S)

int live_check_options(const struct invocation *invocation, const char *snapshot)
{
	if (!invocation_option(invocation, "live"))
		return 0;
	if (!invocation_option(invocation, "pid"))
		return invocation_misused(invocation, "--live needs --pid");
	if (snapshot || invocation->hosts || invocation_option(invocation, "follow"))
		return invocation_misused(
			invocation,
			"--live reads a local process once, so it takes no SNAPSHOT, host or -f");
	return 0;
}

/* Returns 1 if that recorder has the process, 0 if not, or an error that it logs. */
static int ask_recorder(const struct recorders *recorders, const char *socket, int pidfd,
			struct path_list *list)
{
	CLEANUP(channel_close) struct channel channel = CHANNEL_INIT(-1);
	CLEANUP(reply_freep) Pb__Reply *reply = NULL;
	Pb__FlushRequest flush = PB__FLUSH_REQUEST__INIT;
	Pb__Request request = PB__REQUEST__INIT;
	struct origin *origin;
	int r;

	request.what_case = PB__REQUEST__WHAT_FLUSH;
	request.flush = &flush;
	r = recorder_call(&channel, socket, &request, pidfd, ANSWER_NS, &reply);
	if (r < 0)
		return recorders_may_lack(recorders, r) ? 0 : reach_complain(r, socket);
	if (reply->not_watched)
		return 0;
	if (*reply->error) {
		log_message("the recorder on %s cannot store the last records: %s", socket,
			    reply->error);
		return -EREMOTEIO;
	}
	if ((r = socket_origin_mount(socket, &origin)) == 0)
		r = store_list(origin->name, STORE_WINDOWS, list);
	return r < 0 ? reach_complain(r, socket) : 1;
}

static int run_peek(const char *pid, const char *store)
{
	AUTO_FREE char *path = path_beside_program("flightrecd");
	const char *argv[] = { "flightrecd", "--peek", pid, "--dir", store, NULL };
	pid_t child;
	int status, error;

	/* If our caller ignores it, no child has a status. */
	signal(SIGCHLD, SIG_DFL);
	error = path ? posix_spawn(&child, path, NULL, NULL, (char **)argv, environ) : ENOMEM;
	if (error || waitpid(child, &status, 0) < 0)
		return log_errno(error ? -error : last_error(), "cannot run flightrecd");
	if (WIFSIGNALED(status))
		log_message("flightrecd died of signal %d", WTERMSIG(status));
	return status ? -ENODATA : 0;
}

/* The descriptors stay open until we exit, so the files need no names, however we end. */
static int hold_windows(const char *store, struct path_list *list)
{
	CLEANUP(path_list_free) struct path_list windows = { 0 };
	int error = store_list(store, STORE_WINDOWS, &windows);

	for (size_t i = 0; error == 0 && i < windows.count; i++) {
		int fd = open(windows.paths[i], O_RDONLY | O_CLOEXEC);
		char path[32];

		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		error = fd < 0 ? last_error() : path_list_add(list, path);
	}
	return error < 0 ? log_errno(error, "cannot read %s", store) : 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static int peek_at(const char *pid, struct path_list *list)
{
	const char *named = getenv("TMPDIR"), *folder = named && *named ? named : "/tmp";
	AUTO_FREE char *store = path_append(folder, "/flightrec-live-XXXXXX");
	int error;

	if (!store || !mkdtemp(store))
		return log_errno(last_error(), "cannot make a folder in %s", folder);
	if ((error = run_peek(pid, store)) == 0)
		error = hold_windows(store, list);
	nftw(store, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	return error;
}

int live_list(struct invocation *invocation, struct path_list *list)
{
	CLEANUP(recorders_free) struct recorders recorders = { 0 };
	const char *pid = invocation_option(invocation, "pid");
	AUTO_CLOSE int pidfd = -1;
	int r;

	if (open_process_argument(invocation, pid, &pidfd))
		return -ESRCH;
	r = recorders_find_all(invocation, &recorders);
	for (size_t i = 0; r == 0 && i < recorders.sockets.count; i++)
		r = ask_recorder(&recorders, recorders.sockets.paths[i], pidfd, list);
	return r ? MIN(r, 0) : peek_at(pid, list);
}
