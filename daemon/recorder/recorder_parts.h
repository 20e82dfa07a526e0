/* The recorder's inside, for the files of this folder and those below it. */
#pragma once

#include "daemon/recorder/faults/witness.h"
#include "daemon/recorder/recorder.h"
#include "daemon/recorder/snapshot/limbo.h"
#include "daemon/recorder/subject.h"

#define WAITERS_MAX 4

TAILQ_HEAD(subject_list, subject);

struct recorder {
	struct workshop workshop;
	struct recorder_options options;
	struct publisher publisher;
	struct live live;
	struct witness witness;
	struct keeper keeper;
	struct limbo limbo;
	struct subject_list living, ended;
	struct map by_pid; /* the latest subject of each number */
	struct loop_source *look_timer, *flush_timer, *ending_timer;
	struct {
		loop_handler *done;
		void *user;
	} waiters[WAITERS_MAX];
	size_t waiter_count;
	bool owes_second_try; /* before they are woken */
	uint64_t flushes;
	uint64_t snapshots, unknown_endings, refused;
};

/* Frees the subject, or leaves it to the limbo if its ending is not stored. */
void roster_forget(struct recorder *recorder, struct subject *subject);
/* The witness's handlers; user is the recorder. */
void roster_on_start(void *user, const struct peer *peer, bool execed);
void roster_on_death(void *user, struct death *death);

/* Once a flush interval. */
void recorder_enforce_limits(struct recorder *recorder);

int schedule_start(struct recorder *recorder);
void schedule_stop(struct recorder *recorder);
