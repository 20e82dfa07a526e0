/*
 * Reads one window or snapshot, chunk by chunk, in bounded memory. It goes on around damage and
 * tells of each piece; a window that only lacks its end, as after a kill, is not damaged.
 */
#pragma once

#include "common/util/base.h"
#include "common/util/map.h"
#include "proto/file/chunk.h"
#include "proto/file/frame.h"
#include "proto/file/snapshot.pb-c.h"

struct reader;

/* What the file has said of a process so far. It lives as long as the reader. */
struct known_process {
	char id[33];             /* in hexadecimal */
	const Pb__Process *info; /* never NULL: just id and pid, if its frame was damaged */
	struct map sites;        /* id to Pb__Site */
	struct map modules;      /* id to Pb__Module */
};

struct stored_chunk {
	const struct known_process *process;
	const Pb__Chunk *summary;
	off_t offset; /* of its frame */
	size_t size;  /* of that frame */
};

struct stored_blob {
	const Pb__Blob *info;
	off_t offset; /* of its frame */
	size_t size;  /* of that frame */
};

/* The blob holds until it returns. An error ends reader_next_chunk(). */
typedef int blob_handler(void *user, struct reader *reader, const struct stored_blob *blob);

/* what is a phrase such as "bytes 4096 to 8191 are damaged: a chunk fails its checksum". */
typedef void damage_handler(void *user, const char *path, const char *what);

/*
 * -ENOMSG if it is not one of our files, -EPROTONOSUPPORT if it is of a newer format. A snapshot's
 * frames before its first chunk are read at once. on_damage can be NULL.
 */
int reader_open(const char *path, damage_handler *on_damage, void *user, struct reader **reader);
/* The same for a file that is open, and stays the caller's. It tells nobody of damage. */
int reader_open_descriptor(int fd, struct reader **reader);
void reader_free(struct reader *reader);
DEFINE_CLEANUP(struct reader *, reader_free)
/* Words for an error of this file's functions. */
const char *reader_strerror(int error);

enum file_kind reader_kind(const struct reader *reader);
/* Each is NULL in a window, or if its frame is damaged. */
const Pb__Snapshot *reader_snapshot(const struct reader *reader);
const Pb__Report *reader_report(const struct reader *reader);
/* Also NULL if no allocation was recorded. */
const Pb__Heap *reader_heap(const struct reader *reader);
/* The process that a snapshot is of; NULL when reader_snapshot() is. */
const struct known_process *reader_snapshot_process(const struct reader *reader);
/* Of struct known_process, by an opaque key. */
const struct map *reader_processes(const struct reader *reader);

/*
 * 1 with the next chunk, without reading its body; or 0 at the end. A window that has grown since
 * gives more. The chunk holds until the next call of this or of reader_chunk_at().
 */
int reader_next_chunk(struct reader *reader, struct stored_chunk *chunk);
/* Goes back to a snapshot's first chunk. */
void reader_rewind(struct reader *reader);
/* 1 with a chunk that reader_next_chunk() gave, without moving that function's place. */
int reader_chunk_at(struct reader *reader, off_t offset, struct stored_chunk *chunk);
/* 1 with the next record of the current chunk; 0 at its end, or at damage. */
int reader_next_record(struct reader *reader, struct record *record);
/* Tells of damage to the current chunk's body, by its checksum alone: much cheaper than decoding.
 */
int reader_check_chunk(struct reader *reader);
/* As that, but 1 if the body is intact and the summary adds up, so that its counts can be used. */
int reader_vouch_for_chunk(struct reader *reader);

/* Has reader_next_chunk() tell of the blobs that it passes, without reading their bytes. */
void reader_watch_blobs(struct reader *reader, blob_handler *on_blob, void *user);
/* Tells a handler of one such blob again. -EBADMSG if there is none. */
int reader_visit_blob(struct reader *reader, off_t offset, blob_handler *on_blob, void *user);
/* For a handler: 1 with the blob's bytes in place of the content of out; 0 at damage. */
int reader_blob_bytes(struct reader *reader, const struct stored_blob *blob, struct buffer *out);

/* Of how many chunks it has read the summary, read the body, and decoded that. */
struct reader_effort {
	uint64_t summaries, read, decoded;
};

struct reader_effort reader_effort(const struct reader *reader);
/* True once FRAME_END was read. */
bool reader_is_finished(const struct reader *reader);

/* Reads nothing but a snapshot's FRAME_SNAPSHOT. Free it with pb__snapshot__free_unpacked(). */
int snapshot_read_summary(const char *path, Pb__Snapshot **snapshot);

static inline void snapshot_summary_freep(Pb__Snapshot **snapshot)
{
	if (*snapshot)
		pb__snapshot__free_unpacked(*snapshot, NULL);
}

/* Decodes a loose record of the process; -EBADMSG if its site is unknown or does not fit. */
int known_process_decode(const struct known_process *process, const Pb__LooseRecord *loose,
			 struct site_shape *shape, struct record *record);
