#include "daemon/service/errand.h"

#include <fcntl.h>
#include <string.h>

#include "common/util/base.h"
#include "daemon/recorder/procfs/procfs.h"
#include "daemon/recorder/procfs/task.h"

const char *errand_explain(int error)
{
	switch (-error) {
	case EPERM:
		return "it is not yours, or has changed its uid or is not dumpable; try as root";
	case ENOMSG:
		return "the recorder's snapshot.triggers leaves out 'manual'";
	case EUSERS:
		return "you have reached one of the recorder's limits; see `flightrec status`";
	case ENOEXEC:
		return "the recorder cannot see its executable";
	case EDEADLK:
		return "it is the recorder itself";
	default:
		return strerror(-error);
	}
}

/* -ENOENT stands for a process that is not this recorder's business. */
static void reply_result(struct errand *errand, uint64_t id, int error)
{
	Pb__Reply reply = PB__REPLY__INIT;

	reply.id = id;
	reply.not_watched = error == -ENOENT;
	if (error < 0)
		reply.error = (char *)errand_explain(error);
	connection_reply(errand->connection, &reply);
}

static void on_taken(void *user, pid_t pid, const char *id, const char *path)
{
	struct errand *errand = user;
	Pb__Taken taken = PB__TAKEN__INIT;
	Pb__Reply reply = PB__REPLY__INIT;

	taken.pid = (uint32_t)pid;
	taken.node = errand->service->options->settings.node_name;
	if (path) {
		taken.id = (char *)id;
		taken.path = (char *)path;
	}
	reply.id = errand->id;
	reply.what_case = PB__REPLY__WHAT_TAKEN;
	reply.taken = &taken;
	connection_extend_life(errand->connection);
	connection_reply(errand->connection, &reply);
	if (--errand->awaited == 0)
		reply_result(errand, errand->id, 0);
}

/* One that is outside our pid namespace is not our business. */
static int identify(int pidfd, struct peer *peer, struct task *task)
{
	AUTO_CLOSE int process = pidfd < 0 ? -EBADF : task_open_process(pidfd, &peer->pid);

	if (process < 0)
		return process == -ESRCH ? -ENOENT : process;
	if (task_read_process(process, task) < 0 || task->process != peer->pid)
		return -ESRCH;
	peer->uid = task->uid;
	peer->pidfd = pidfd;
	return 0;
}

static int identify_own(const struct errand *errand, int pidfd, struct peer *peer)
{
	struct task task;
	int r = identify(pidfd, peer, &task);

	if (r < 0)
		return r;
	return task_is_open_to(&task, errand->viewer) ? 0 : -EPERM;
}

static int order_snapshots(struct errand *errand, bool all, int pidfd)
{
	struct snapshot_wish wish = { errand->viewer, on_taken, errand };
	struct peer peer;
	struct task task;
	int r = all ? 0 : identify(pidfd, &peer, &task);

	if (r < 0)
		return r;
	lobby_take_waiting(errand->service->lobby);
	return recorder_snapshot(errand->service->recorder, all ? NULL : &peer, &wish);
}

void errand_snapshot(struct errand *errand, uint64_t id, bool all, int pidfd)
{
	int r = errand->awaited ? -EBUSY : order_snapshots(errand, all, pidfd);

	if (r <= 0) {
		reply_result(errand, id, r);
		return;
	}
	errand->id = id;
	errand->awaited = (size_t)r;
}

static int attach(struct errand *errand, int pidfd)
{
	struct service *service = errand->service;
	char exe[PATH_MAX];
	struct peer peer;
	int r = identify_own(errand, pidfd, &peer);

	if (r < 0)
		return r;
	if (recorder_is_watching(service->recorder, &peer))
		return 0;
	/* The recorder of a run ends with its command. */
	if (service->owner || service->stopping)
		return -ENOENT;
	if (peer.pid == getpid())
		return -EDEADLK;
	if (procfs_exe(peer.pid, exe) < 0)
		return -ENOEXEC;
	peer.pidfd = fcntl(pidfd, F_DUPFD_CLOEXEC, 0);
	return peer.pidfd < 0 ? last_error() : recorder_watch(service->recorder, &peer, exe);
}

void errand_attach(struct errand *errand, uint64_t id, int pidfd)
{
	reply_result(errand, id, attach(errand, pidfd));
}

static int flush(struct errand *errand, int pidfd)
{
	struct peer peer;
	int r = identify_own(errand, pidfd, &peer);

	if (r < 0)
		return r;
	lobby_take_waiting(errand->service->lobby);
	return recorder_flush(errand->service->recorder, &peer);
}

void errand_flush(struct errand *errand, uint64_t id, int pidfd)
{
	reply_result(errand, id, flush(errand, pidfd));
}

void errand_cancel(struct errand *errand)
{
	if (errand->awaited)
		recorder_withdraw(errand->service->recorder, errand);
}
