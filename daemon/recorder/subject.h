/*
 * A process that the recorder watches. It has one client as a rule: none before its first offer or
 * if it is static, and several if it holds copies of the library that do not know of each other.
 * An exec ends its clients, and the new program brings its own.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/recorder/drain/drain.h"
#include "daemon/recorder/faults/death.h"
#include "daemon/recorder/faults/heartbeat.h"
#include "daemon/recorder/faults/oom_count.h"
#include "daemon/recorder/faults/watch.h"
#include "daemon/recorder/restart/keeper.h"
#include "daemon/recorder/snapshot/publisher.h"

#define SUBJECT_CLIENTS_MAX 8

/* How it ended, from its conclusion until that is stored. */
struct farewell {
	Pb__Ending ending;
	char snapshot[SNAPSHOT_ID_SIZE];
	bool is_due, owes_snapshot;
	uint64_t weight; /* in the limbo */
};

struct subject {
	TAILQ_ENTRY(subject) link;
	uint64_t resting_signs; /* see quiet.h; 0 calls for a look */
	size_t client_count;
	struct client *clients[SUBJECT_CLIENTS_MAX]; /* oldest first */
	bool has_shed_pages;                         /* since it last had news */
	struct recorder *recorder;
	struct workshop *workshop;
	struct publisher *publisher;
	struct watch watch;
	char *exe;         /* for when it has no client; or NULL */
	uint64_t instance; /* likewise; 0 until a snapshot needs it */
	int64_t started;
	struct charge charge;
	struct oom_count oom_count;
	struct holdings modules;
	struct heartbeat heartbeat;
	uint64_t mark;          /* by which the hooks know it; or 0 */
	struct buffer last_map; /* its /proc/PID/maps, if its death will tell of no modules */
	bool needs_map;         /* the hooks will bring stacks, but no map */
	struct capture death;   /* fills as it dies */
	bool has_last_exe;      /* the hooks have named the program that died */
	bool is_restricted; /* for when it has no client: as the program was when last looked at */
	bool has_ended;
	struct keeping keeping;
	struct farewell farewell;
};

void subject_free(struct subject *subject);

bool subject_has_segment(const struct subject *subject, ino_t inode);
/* NULL if it has none. */
struct client *subject_newest_client(const struct subject *subject);
/* Takes the client, on success. */
int subject_add_client(struct subject *subject, struct client *client);
/* Frees the client. */
void subject_remove_client(struct subject *subject, size_t index);
/* Sets exe, which on failure stays as it was. */
int subject_rename(struct subject *subject, const char *exe);
/* Takes the snapshots that were asked for, and drains: for DRAIN_BACKLOG, only a large backlog. */
void subject_serve(struct subject *subject, enum drain_mode mode);
void subject_serve_requests(struct subject *subject, struct client *client, bool all);
/* Takes the snapshots that rules have called for. */
void subject_serve_alarms(struct subject *subject, struct client *client);
bool subject_has_backlog(const struct subject *subject);
/* Called at intervals; it asks the kernel less often as a thread grows older. */
void subject_refresh_names(struct subject *subject);
/* Ends the clients that an exec has replaced by a program which offers no segment. */
void subject_notice_exec(struct subject *subject);
/* True if a client has said that it calls exec. */
bool subject_announces_exec(const struct subject *subject);
/* The hooks have seen it fork or exec. */
void subject_note_start(struct subject *subject, bool execed);
/* Updates is_restricted, and returns it. */
bool subject_check_secrecy(struct subject *subject);
void subject_remember_map(struct subject *subject);
/* Takes the capture. */
void subject_take_death(struct subject *subject, struct death *death);
/* Opens its modules, if it has lived long enough and they may have changed. */
void subject_hold_modules(struct subject *subject);
bool subject_modules_are_held(const struct subject *subject);
/* Looks where the process is, to be able to tell an OOM kill. */
void subject_follow_cgroup(struct subject *subject);
/* Takes a snapshot of its newest client, or of the bare process. Leaves its id in id, or "". */
int subject_snapshot(struct subject *subject, const struct occasion *occasion,
		     char id[SNAPSHOT_ID_SIZE]);
/* As snapshot_sketch(), and opens its modules. -ENOEXEC if its program is not known. */
int subject_sketch(struct subject *subject, const struct occasion *occasion, struct buffer *file);
/* Stores the last records, the ending and, if that calls for one, a snapshot. */
Pb__Trigger subject_conclude(struct subject *subject);
/* Tries again what that could not store. */
int subject_store_ending(struct subject *subject);
