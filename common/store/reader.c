/*
 * Frames come from a frame_file. Chunks go to the caller, one at a time, and all else to the
 * catalog. A chunk's body is read, checked and expanded only when its first record is asked for.
 */
#include "common/store/reader.h"

#include <stdio.h>
#include <string.h>

#include "common/store/catalog.h"
#include "common/store/frames.h"
#include "common/util/base.h"
#include "common/util/budget.h"
#include "proto/file/blob.h"
#include "proto/file/chunk_decoder.h"
#include "proto/file/unpack.h"

enum body_state {
	BODY_DONE, /* or there is no current chunk */
	BODY_UNREAD,
	BODY_DECODING,
};

struct reader {
	struct frame_file file;
	struct catalog catalog;
	struct chunk_decoder *decoder;
	struct frame frame; /* of the current chunk */
	Pb__Chunk *summary;
	enum body_state body;
	off_t first_chunk; /* of a snapshot */
	struct map blamed; /* offsets of chunks with a damaged body, which a caller may return to */
	struct reader_effort effort;
	blob_handler *on_blob;
	void *blob_user;
};

static const struct frame_content {
	const ProtobufCMessageDescriptor *descriptor;
	const char *name;
	bool opens_snapshot; /* callers rely on it not to appear or change once the file is open */
} contents[] = {
	[FRAME_WINDOW] = { &pb__window__descriptor, "the description of the window", false },
	[FRAME_PROCESS] = { &pb__process__descriptor, "the description of a process", false },
	[FRAME_TABLES] = { &pb__tables__descriptor, "a table of sites and modules", false },
	[FRAME_CHUNK] = { &pb__chunk__descriptor, "the summary of a chunk", false },
	[FRAME_SNAPSHOT] = { &pb__snapshot__descriptor, "the summary of the snapshot", true },
	[FRAME_REPORT] = { &pb__report__descriptor, "the report", true },
	[FRAME_HEAP] = { &pb__heap__descriptor, "the table of allocations", true },
};

/* Tells of an error that is the file's fault, and returns 0; returns any other as it is. */
static int forgive(struct reader *reader, const struct frame *frame, int error)
{
	char why[128];

	if (error != -EBADMSG && error != -EFBIG)
		return error;
	snprintf(why, sizeof(why), "%s %s", contents[frame->header.type].name,
		 error == -EFBIG ? "is more than a file can hold"
				 : "fails its checksum or is not valid");
	frame_file_blame(&reader->file, frame, why);
	return 0;
}

static int learn(struct reader *reader, const struct frame *frame, bool in_preamble)
{
	unsigned type = frame->header.type;
	ProtobufCMessage *message;
	int r;

	if (type >= ARRAY_SIZE(contents) || !contents[type].descriptor)
		return 0;
	if (contents[type].opens_snapshot && !in_preamble)
		return forgive(reader, frame, -EBADMSG);
	r = frame_file_message(&reader->file, frame, contents[type].descriptor, &message);
	if (r == 0)
		r = catalog_add(&reader->catalog, message);
	return forgive(reader, frame, r);
}

static int visit_blob(struct reader *reader, const struct frame *frame, blob_handler *on_blob,
		      void *user)
{
	struct stored_blob blob = { .offset = frame->offset, .size = frame_size(&frame->header) };
	ProtobufCMessage *message;
	int r = frame_file_message(&reader->file, frame, &pb__blob__descriptor, &message);

	if (r == -EBADMSG || r == -EFBIG) {
		frame_file_blame(&reader->file, frame, "the description of a blob is not valid");
		return 0;
	}
	if (r < 0)
		return r;
	blob.info = (Pb__Blob *)message;
	r = on_blob(user, reader, &blob);
	protobuf_c_message_free_unpacked(message, NULL);
	return r;
}

void reader_watch_blobs(struct reader *reader, blob_handler *on_blob, void *user)
{
	reader->on_blob = on_blob;
	reader->blob_user = user;
}

int reader_visit_blob(struct reader *reader, off_t offset, blob_handler *on_blob, void *user)
{
	struct frame frame;
	int r = frame_file_at(&reader->file, offset, &frame);

	if (r < 0)
		return r;
	return frame.header.type == FRAME_BLOB ? visit_blob(reader, &frame, on_blob, user)
					       : -EBADMSG;
}

int reader_blob_bytes(struct reader *reader, const struct stored_blob *blob, struct buffer *out)
{
	const uint8_t *body;
	struct frame frame;
	int r = frame_file_at(&reader->file, blob->offset, &frame);

	if (r < 0)
		return r;
	if ((r = frame_file_body(&reader->file, &frame, &body)) == 0)
		r = blob_body_expand(blob->info, body, frame.header.body_size, out);
	if (r != -EBADMSG)
		return r < 0 ? r : 1;
	frame_file_blame(&reader->file, &frame, "a blob fails its checksum or is not valid");
	return 0;
}

/* 1 with the frame of the next chunk, having learnt from those before it; or 0. */
static int find_chunk(struct reader *reader, struct frame *frame)
{
	int r;

	while ((r = frame_file_next(&reader->file, frame)) > 0) {
		if (frame->header.type == FRAME_CHUNK)
			return 1;
		if (frame->header.type == FRAME_BLOB && reader->on_blob)
			r = visit_blob(reader, frame, reader->on_blob, reader->blob_user);
		else
			r = learn(reader, frame, false);
		if (r < 0)
			return r;
	}
	return r;
}

static int read_preamble(struct reader *reader)
{
	struct frame frame;
	int r;

	while ((r = frame_file_next(&reader->file, &frame)) > 0 &&
	       frame.header.type != FRAME_CHUNK && frame.header.type != FRAME_BLOB)
		if ((r = learn(reader, &frame, true)) < 0)
			return r;
	if (r > 0)
		reader->file.next = frame.offset;
	reader->first_chunk = reader->file.next;
	return MIN(r, 0);
}

int reader_open(const char *path, damage_handler *on_damage, void *user, struct reader **reader)
{
	CLEANUP(reader_freep) struct reader *opened = calloc(1, sizeof(*opened));
	int r;

	if (!opened)
		return -ENOMEM;
	r = frame_file_open(&opened->file, path, on_damage, user);
	if (r == 0 && opened->file.kind == FILE_SNAPSHOT)
		r = read_preamble(opened);
	if (r < 0)
		return r;
	*reader = TAKE(opened);
	return 0;
}

int reader_open_descriptor(int fd, struct reader **reader)
{
	CLEANUP(reader_freep) struct reader *opened = calloc(1, sizeof(*opened));
	int r = opened ? frame_file_open_descriptor(&opened->file, fd) : -ENOMEM;

	if (r == 0 && opened->file.kind == FILE_SNAPSHOT)
		r = read_preamble(opened);
	if (r == 0)
		*reader = TAKE(opened);
	return r;
}

static void drop_chunk(struct reader *reader)
{
	if (reader->summary)
		pb__chunk__free_unpacked(TAKE(reader->summary), NULL);
	reader->body = BODY_DONE;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	drop_chunk(reader);
	chunk_decoder_free(reader->decoder);
	catalog_free(&reader->catalog);
	frame_file_close(&reader->file);
	map_free(&reader->blamed);
	free(reader);
}

const char *reader_strerror(int error)
{
	switch (error) {
	case -ENOMSG:
		return "not a flightrec window or snapshot";
	case -EPROTONOSUPPORT:
		return "written in a newer format; upgrade flightrec to read it";
	case -EBADMSG:
		return "the file is damaged or truncated";
	case -E2BIG:
		return "that " BUDGET_EXCEEDED "; choose fewer records with --since and --until";
	case -EOVERFLOW:
		return "the report " BUDGET_EXCEEDED "; 'flightrec tail' reads the records";
	default:
		return strerror(-error);
	}
}

enum file_kind reader_kind(const struct reader *reader)
{
	return reader->file.kind;
}

const Pb__Snapshot *reader_snapshot(const struct reader *reader)
{
	return reader->catalog.snapshot;
}

const struct known_process *reader_snapshot_process(const struct reader *reader)
{
	return reader->catalog.subject;
}

const Pb__Report *reader_report(const struct reader *reader)
{
	return reader->catalog.report;
}

const struct map *reader_processes(const struct reader *reader)
{
	return &reader->catalog.processes;
}

bool reader_is_finished(const struct reader *reader)
{
	return reader->file.finished;
}

static int enter_chunk(struct reader *reader, const struct frame *frame, struct stored_chunk *chunk)
{
	const struct known_process *process;
	ProtobufCMessage *message;
	int r;

	drop_chunk(reader);
	r = frame_file_message(&reader->file, frame, &pb__chunk__descriptor, &message);
	if (r < 0)
		return r;
	reader->summary = (Pb__Chunk *)message;
	r = catalog_process_of(&reader->catalog, reader->summary, &process);
	if (r < 0)
		return r;
	reader->frame = *frame;
	reader->body = BODY_UNREAD;
	reader->effort.summaries++;
	*chunk = (struct stored_chunk){ process, reader->summary, frame->offset,
					frame_size(&frame->header) };
	return 1;
}

int reader_next_chunk(struct reader *reader, struct stored_chunk *chunk)
{
	struct frame frame;
	int r;

	drop_chunk(reader);
	while ((r = find_chunk(reader, &frame)) > 0) {
		r = forgive(reader, &frame, enter_chunk(reader, &frame, chunk));
		if (r != 0)
			break;
	}
	return r;
}

int reader_chunk_at(struct reader *reader, off_t offset, struct stored_chunk *chunk)
{
	struct frame frame;
	int r = frame_file_at(&reader->file, offset, &frame);

	if (r < 0)
		return r;
	return frame.header.type == FRAME_CHUNK ? enter_chunk(reader, &frame, chunk) : -EBADMSG;
}

/* Gives up the current chunk. Damage is told, and is then just the end of its records. */
static int abandon_body(struct reader *reader, int error, const char *why)
{
	uint64_t key = (uint64_t)reader->frame.offset;

	reader->body = BODY_DONE;
	if (error != -EBADMSG)
		return error;
	if (!map_get(&reader->blamed, key))
		frame_file_blame(&reader->file, &reader->frame, why);
	return map_put(&reader->blamed, key, reader);
}

int reader_check_chunk(struct reader *reader)
{
	const uint8_t *body;
	int r = reader->body == BODY_UNREAD ? frame_file_body(&reader->file, &reader->frame, &body)
					    : 0;

	return r < 0 ? abandon_body(reader, r, "a chunk fails its checksum") : 0;
}

int reader_vouch_for_chunk(struct reader *reader)
{
	int r;

	if (reader->body != BODY_UNREAD || !chunk_summary_adds_up(reader->summary))
		return 0;
	reader->effort.read++;
	r = reader_check_chunk(reader);
	return r < 0 ? r : reader->body == BODY_UNREAD;
}

struct reader_effort reader_effort(const struct reader *reader)
{
	return reader->effort;
}

static int expand_body(struct reader *reader)
{
	const uint8_t *body = NULL;
	int r = reader->decoder ? 0 : chunk_decoder_new(&reader->decoder);

	if (r == 0)
		r = frame_file_body(&reader->file, &reader->frame, &body);
	if (r < 0)
		return abandon_body(reader, r, "a chunk fails its checksum");
	r = chunk_decoder_start(reader->decoder, reader->summary, body,
				reader->frame.header.body_size);
	if (r < 0)
		return abandon_body(reader, r, "a chunk does not agree with its summary");
	reader->body = BODY_DECODING;
	reader->effort.read++;
	reader->effort.decoded++;
	return 0;
}

int reader_next_record(struct reader *reader, struct record *record)
{
	int r = reader->body == BODY_UNREAD ? expand_body(reader) : 0;

	if (reader->body != BODY_DECODING)
		return r;
	r = chunk_decoder_next(reader->decoder, record);
	return r > 0 ? r : abandon_body(reader, r, "the records of a chunk are not valid");
}

static int read_summary_frame(const char *path, ProtobufCMessage **message)
{
	CLEANUP(frame_file_close) struct frame_file file;
	struct frame frame;
	int r = frame_file_open(&file, path, NULL, NULL);

	if (r < 0)
		return r;
	if (file.kind != FILE_SNAPSHOT)
		return -ENOMSG;
	r = frame_file_at(&file, file.next, &frame);
	if (r < 0)
		return r;
	if (frame.header.type != FRAME_SNAPSHOT)
		return -EBADMSG;
	return frame_file_message(&file, &frame, &pb__snapshot__descriptor, message);
}

int snapshot_read_summary(const char *path, Pb__Snapshot **snapshot)
{
	const struct listed_file *listed = origin_recall(path);
	ProtobufCMessage *message = NULL;
	int r;

	if (listed && listed->summary_size)
		message = message_unpack_or_null(&pb__snapshot__descriptor, listed->summary,
						 listed->summary_size);
	if (!message && (r = read_summary_frame(path, &message)) < 0)
		return r;
	if (!snapshot_is_valid((Pb__Snapshot *)message)) {
		protobuf_c_message_free_unpacked(message, NULL);
		return -EBADMSG;
	}
	*snapshot = (Pb__Snapshot *)message;
	return 0;
}

const Pb__Heap *reader_heap(const struct reader *reader)
{
	return reader->catalog.heap;
}

void reader_rewind(struct reader *reader)
{
	reader->file.next = reader->first_chunk;
	reader->file.finished = false;
}
