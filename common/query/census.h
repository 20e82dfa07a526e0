/*
 * The processes and threads of a query's files, each once although many files name it. It is taken
 * once, when a table first needs it, from the chunks' summaries and the snapshots' lists of
 * threads.
 */
#pragma once

#include "common/query/scan.h"
#include "common/util/arena.h"

struct census_process {
	const char *id, *parent, *node, *exe, *cgroup, *unit, *container; /* "" if unknown */
	uint32_t pid, own_pid, uid;
	bool is_described; /* else damage left only the id and the pid */
	int64_t started;
	Pb__Ending ending; /* its time is 0 if it is not known to have ended */
	uint64_t records, lost, chunks;
};

struct census_thread {
	const struct census_process *process;
	uint64_t instance; /* 0 if it never recorded */
	uint32_t tid;
	const char *name;
	int64_t first_ts, last_ts; /* of its records */
	uint64_t records;

	/* As the latest snapshot that has it says. */
	const char *snapshot, *blocked_in; /* each NULL if there is none */
	int64_t snapshot_ts;
	bool faulted;
};

struct census {
	struct census_process **processes; /* as the files first name them */
	struct census_thread **threads;
	size_t n_processes, n_threads;
	struct map process_keys, thread_keys;
	struct arena arena;
};

/* Gives the dataset its census, unless it has one. */
int census_take(struct dataset *dataset);
void census_free(struct census *census);
/* NULL for a process that has appeared since. */
const struct census_process *census_find(const struct census *census, const char *id);
