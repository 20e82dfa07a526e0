/*
 * What one upstream has of each file of the store, and what it should get next. A file with more to
 * send is in one queue or in transfer; one that has been sent stays known until it leaves the
 * store, so it is not offered again, whatever the collector does with it.
 */
#pragma once

#include <sys/queue.h>

#include "common/store/store.h"

/* The most urgent first. */
enum ship_queue {
	SHIP_SNAPSHOTS, /* newest first */
	SHIP_GROWING,   /* windows that were just written to, taking turns */
	SHIP_OLD,       /* other windows, newest first */
	SHIP_FAILED,    /* waiting for ship_backlog_retry() */
	SHIP_QUEUE_COUNT,
};

struct ship_file {
	uint64_t key;
	enum store_folder folder;
	char *name;       /* NULL while only the ledger knows of it */
	uint64_t size;    /* when last looked at */
	uint64_t held;    /* by the collector, durably */
	uint64_t settled; /* while it has this size, nothing more can be sent */
	int64_t modified;
	bool complete, in_transfer, gone, seen;
	struct ship_files *queue;
	TAILQ_ENTRY(ship_file) link;
};

TAILQ_HEAD(ship_files, ship_file);

struct ship_backlog {
	const char *store;
	bool windows; /* are sent too */
	struct map files;
	struct ship_files queues[SHIP_QUEUE_COUNT];
	uint64_t aged_out_files, aged_out_bytes, rejected_files;
	bool changed; /* since the ledger was written */
};

void ship_backlog_init(struct ship_backlog *backlog, const char *store, bool windows);
void ship_backlog_free(struct ship_backlog *backlog);
/* The file with this key, which is added if it is new; NULL without memory. */
struct ship_file *ship_backlog_enter(struct ship_backlog *backlog, uint64_t key,
				     enum store_folder folder);

/* Looks at a file that came, grew or went, as a ship_watch_handler is told. */
int ship_backlog_notice(struct ship_backlog *backlog, enum store_folder folder, const char *name,
			bool has_come);
/* Looks at every file, and sorts the queues by age. */
int ship_backlog_scan(struct ship_backlog *backlog);

/* The next file of a queue, or NULL. It is in transfer until it is given back. */
struct ship_file *ship_backlog_take(struct ship_backlog *backlog, enum ship_queue queue);
void ship_backlog_give_back(struct ship_backlog *backlog, struct ship_file *file, bool failed);
void ship_backlog_retry(struct ship_backlog *backlog);

void ship_backlog_measure(const struct ship_backlog *backlog, uint64_t *files, uint64_t *bytes);
/* The caller frees it; NULL without memory. */
char *ship_backlog_path(const struct ship_backlog *backlog, const struct ship_file *file);
