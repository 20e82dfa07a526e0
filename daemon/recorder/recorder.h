/* The recorder: drains the segments that it is given, and sees how their processes end. */
#pragma once

#include <sys/types.h>

#include "common/config/settings.h"
#include "common/store/store.h"
#include "daemon/loop/loop.h"
#include "proto/wire/control.pb-c.h"

struct recorder;

/* A process, as the kernel names it. */
struct peer {
	pid_t pid; /* 0 if it is outside our namespace */
	uid_t uid;
	int pidfd; /* -1 if it was gone before one could be had */
};

/* Called once for each snapshot, when it is durable and can be shown. */
typedef void snapshot_handler(void *user, pid_t pid, const char *path);

/* Called when a snapshot that was asked for can be shown. path is NULL if it was not stored. */
typedef void taken_handler(void *user, pid_t pid, const char *id, const char *path);

struct snapshot_wish {
	uid_t viewer;
	taken_handler *on_taken;
	void *user;
};

struct recorder_options {
	struct loop *loop; /* these three outlive the recorder */
	const struct settings *settings;
	struct store *store;
	uint64_t id;      /* as in the doorbell */
	const char *post; /* the socket, at which a successor will serve too; "" if none will */
	bool is_lossless; /* its clients wait for it */
	snapshot_handler *on_snapshot;
	/* Must adopt the offers that wait: a process that has ended may have sent one more. */
	loop_handler *take_offers;
	void *user;
};

int recorder_new(const struct recorder_options *options, struct recorder **created);
/* Closes the windows. Call recorder_settle() first. */
void recorder_free(struct recorder *recorder);
/* The settings have changed: a shorter interval or a smaller store holds from now. */
void recorder_note_settings(struct recorder *recorder);

/* Takes an offered segment. Closes memfd and the pidfd in any case; logs and counts a refusal. */
void recorder_adopt(struct recorder *recorder, int memfd, const struct peer *peer);
/* Watches a process that may never offer a segment. Takes the pidfd. exe is what it will run. */
int recorder_watch(struct recorder *recorder, const struct peer *peer, const char *exe);
/* Takes CPU samples of a process that is about to exec, and of its descendants. Only once. */
int recorder_sample(struct recorder *recorder, pid_t pid, unsigned hz);
/* The parent of a process that has ended, and is not yet reaped, tells its wait status. */
void recorder_tell_status(struct recorder *recorder, pid_t pid, int status);

/* Where its users' connections are charged. */
struct quota *recorder_quota(struct recorder *recorder);
/* Where its live processes wait to be traced. */
struct live *recorder_live(struct recorder *recorder);

/* For FEATURE_BPF and FEATURE_VMA_ITER. */
bool recorder_has_feature(const struct recorder *recorder, enum feature feature);
bool recorder_is_watching(const struct recorder *recorder, const struct peer *peer);
/*
 * Snapshots a live process or, for NULL, all that the viewer may look into. Returns how often
 * on_taken will be called; -ENOENT if the process is not watched, -EPERM if it is not the viewer's,
 * -ENOMSG if the trigger is off, -EUSERS past limits.snapshots.
 */
int recorder_snapshot(struct recorder *recorder, const struct peer *peer,
		      const struct snapshot_wish *wish);
/* Puts all that a live process has recorded in windows; -ENOENT if we have no segment of it. */
int recorder_flush(struct recorder *recorder, const struct peer *peer);
/* The wishes with this user get no more calls. */
void recorder_withdraw(struct recorder *recorder, const void *user);

/* The doorbell rang: drains backlogs and takes requests for snapshots. */
void recorder_ring(struct recorder *recorder);
/* Calls done once all that was published or has ended so far is on disk, with its snapshots. */
int recorder_settle(struct recorder *recorder, loop_handler *done, void *user);
/* True if it has no process and no unfinished snapshot. */
bool recorder_is_idle(const struct recorder *recorder);

/*
 * Fills the totals and, of the processes, those that viewer may see (root: all). They point into
 * the recorder until the loop turns; free(status->processes) releases the rest.
 */
int recorder_status(struct recorder *recorder, uid_t viewer, Pb__Status *status);
