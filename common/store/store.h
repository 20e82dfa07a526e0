/*
 * A store is a folder that any number of writers share:
 *
 *     windows/OPENED-RANDOM-CONSUMER.frw   16, 8 and 16 hexadecimal digits: they sort by age
 *     snapshots/ID.frs                     published once, by rename
 *     pending/ID.frs                       not yet published; nothing lists or sends these
 *     tallies/UID-SERIES.frt               how many snapshots a series has had
 *     nodes/nodes.frn                      what a collector knows of its nodes
 *     recorders/                           links to the sockets of running recorders
 *
 * A consumer is a node, a user and an executable. A writer holds flock(LOCK_EX) on each window and
 * pending snapshot that it has open, from before the file has its name.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/util/base.h"
#include "common/util/map.h"

#define SYSTEM_STORE "/var/lib/flightrec"
/* A viewer is the uid whose processes someone may see, or one of these. */
#define VIEWER_ALL 0
#define VIEWER_NONE ((uid_t)-1)

#define SNAPSHOT_ID_SIZE 17 /* with the terminator */
#define WINDOW_SUFFIX ".frw"
#define WINDOW_DRAFT_PREFIX ".draft-" /* before the name of a window that is being made */
#define IMPORT_PART_PREFIX ".part-"   /* before that of a file that is coming from elsewhere */
#define SNAPSHOT_SUFFIX ".frs"
#define TALLY_SUFFIX ".frt"
#define NODES_SUFFIX ".frn"

enum store_folder {
	STORE_WINDOWS,
	STORE_SNAPSHOTS,
	STORE_PENDING,
	STORE_RECORDERS,
	STORE_TALLIES,
	STORE_NODES,
	STORE_FOLDER_COUNT,
};

struct store {
	char *path; /* absolute */
	int folders[STORE_FOLDER_COUNT];
	struct map digests; /* see digest.h */
};

/* For writers: makes what is missing, closed to others. */
int store_create(const char *path, struct store **store);
/* For readers: opens only the folders of windows and snapshots, and makes nothing. */
int store_open(const char *path, struct store **store);
void store_free(struct store *store);
DEFINE_CLEANUP(struct store *, store_free)
/*
 * 0 if the file is gone, by whoever's hand; -EWOULDBLOCK if a writer has it, or if it is a snapshot
 * that someone keeps from going with a shared lock.
 */
int store_remove(const struct store *store, enum store_folder folder, const char *name);

/* The user's own store: FLIGHTREC_DIR, else under XDG_STATE_HOME, else under HOME. */
int store_default_path(char **path);
const char *store_folder_name(enum store_folder folder);
/* False for drafts, and for whatever else does not belong in the folder. */
bool store_name_is_listed(enum store_folder folder, const char *name);
uint64_t store_consumer(const char *node, uint32_t uid, const char *exe);

struct path_list {
	char **paths;
	size_t count, capacity;
};

void path_list_free(struct path_list *list);
int path_list_add(struct path_list *list, const char *path);
/*
 * Adds the paths of a folder's windows, snapshots or links, sorted by name. A store without that
 * folder has none; a store that is missing gives -ENOENT.
 */
int store_list(const char *path, enum store_folder folder, struct path_list *list);
/* Of a file that was listed; for one of an origin, as it was then. */
off_t store_file_size(const char *path);
