/*
 * A file that is coming in. Every transfer of it, on whichever connection, writes through the same
 * upload, which takes only the bytes that it lacks. It stays open for a while after the last, since
 * a growing window is offered again and again, and opening one means checking all of it.
 */
#pragma once

#include "daemon/collector/inventory.h"
#include "daemon/loop/loop.h"

/* Told when more is durable or, with a -errno, that it could not be made so. */
struct upload_watcher {
	void (*notify)(struct upload_watcher *watcher, int result);
	LIST_ENTRY(upload_watcher) link;
};

struct upload {
	struct collector *collector;
	uint64_t key;
	struct import *import;
	struct holding *holding;
	LIST_HEAD(, upload_watcher) watchers;
	int64_t idle_since; /* on CLOCK_MONOTONIC */

	off_t durable; /* the frames that may be acknowledged */
	off_t found;   /* those that were there at the opening, and may have been before */
	bool is_named; /* its name is durable */
	bool is_done;  /* all of it is, so it takes no more */

	/* The committer's: */
	bool is_waiting, is_syncing;
	off_t syncing_to;
	bool syncing_all;
	TAILQ_ENTRY(upload) waiting, syncing;
};

/* name is as import_name() gives it. 0 with NULL if the file was trimmed at no less than size. */
int upload_join(struct collector *collector, const struct file_owner *owner,
		enum store_folder folder, const char *name, uint64_t size,
		struct upload_watcher *watcher, struct upload **out);
void upload_leave(struct upload *upload, struct upload_watcher *watcher);

/*
 * data is NULL for bytes that are damaged at the sender. -ESTALE if bytes before offset are
 * missing, -EOVERFLOW while the node is far past its limit, or as import_append(). A
 * -EBADMSG or -EPERM is about these bytes only if import->problem is then set.
 */
int upload_write(struct upload *upload, uint64_t offset, const uint8_t *data, uint64_t size);
/* Nothing follows offset. */
void upload_end(struct upload *upload, uint64_t offset);
/* Whether all its whole frames are durable. */
bool upload_is_settled(const struct upload *upload);
/* Brings its holding up to date. */
void upload_account(struct upload *upload);

/* Closes those that are no longer of use. */
void uploads_review(struct collector *collector);
void uploads_free(struct collector *collector);
