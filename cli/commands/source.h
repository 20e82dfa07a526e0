/*
 * Where a verb's files come from: the store that the user meant, and the snapshot that they named.
 * Each function that fails has said why, and returns -errno.
 */
#pragma once

#include "cli/commands/command.h"
#include "common/store/reader.h"
#include "common/store/store.h"

/* --dir, else FLIGHTREC_DIR, else the user's own. It need not exist. */
int source_store(const struct invocation *invocation, char **path);
/* Adds the files of one of its folders. A missing store is empty, unless --dir named it. */
int source_list_folder(const struct invocation *invocation, enum store_folder folder,
		       struct path_list *list);
/* The same together with what reach_list() adds, or else the hosts' files: each once, by name. */
int source_list(struct invocation *invocation, enum store_folder folder, struct path_list *list);
/*
 * The path for SNAPSHOT: a file, an id, the start of only one id, or "latest", for which NULL also
 * stands. The latest is that between --since and --until.
 */
int source_snapshot(struct invocation *invocation, const char *name, char **path);
/*
 * The one file for SNAPSHOT or, if name is NULL, the store's windows, or those of --live. Here
 * --since and --until are for the records, and do not change which snapshot is the latest.
 */
int source_records(struct invocation *invocation, const char *name, struct path_list *list);

/* A damage_handler, whose user is the invocation: prints the damage and counts it there. */
void source_damaged(void *invocation, const char *path, const char *what);
/*
 * Opens one of many files, with that handler. Returns NULL for a file that cannot be read, which
 * counts as damage, and for one that was trimmed since it was listed, which does not.
 */
struct reader *source_open(struct invocation *invocation, const char *path);
