/*
 * The streams of a chunk; chunk_summary.c has the rest. An entry is checked before any of it is
 * written, and room for a whole batch is reserved at once, so the loop tests no bounds of its
 * output.
 */
#include "proto/file/chunk_encoder.h"

#define ZSTD_STATIC_LINKING_ONLY /* for the number of one parameter, which may be refused */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "proto/file/chunk_decoder.h"
#include "proto/file/chunk_summary.h"
#include "proto/file/frame.h"
#include "proto/file/varint.h"

#define FULL_RECORDS (32u << 10)
#define FULL_BYTES (1u << 20)
#define FULL_RUNS 1024
#define HEADER_WORDS (sizeof(struct record_header) / sizeof(uint64_t))
/* What tells an end from its begin. */
#define TAG_END ((uint64_t)(RECORD_END ^ RECORD_PLAIN) << 16)

struct chunk_encoder {
	struct chunk_summary summary;
	struct buffer values, times, body;
	ZSTD_CCtx *values_zstd, *times_zstd;

	Pb__Run *run; /* the open one, or NULL */
	uint64_t tick, context;
	uint32_t depth;
	size_t context_offset;    /* where in values the context was set */
	uint32_t context_records; /* how many records the run had then */
	uint32_t span_indexes[CHUNK_DEPTHS];
};

/* What changes with each record. */
struct cursor {
	uint8_t *values, *times;
	uint64_t tick;
	uint32_t records, depth, span_changes;
	uint32_t *span_indexes;
};

/*
 * Tick deltas are noise from a small alphabet. Matches in it are short, slow to find and dearer
 * than the bytes that they replace, so zstd is told to stride over the stream and only entropy-code
 * it.
 */
static void tune_for_times(ZSTD_CCtx *zstd)
{
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, ZSTD_HASHLOG_MIN);
	if (!ZSTD_isError(
		    ZSTD_CCtx_setParameter(zstd, ZSTD_c_literalCompressionMode, ZSTD_ps_enable)))
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_targetLength, ZSTD_TARGETLENGTH_MAX);
}

int chunk_encoder_new(struct chunk_encoder **encoder)
{
	struct chunk_encoder *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->values_zstd = ZSTD_createCCtx();
	made->times_zstd = ZSTD_createCCtx();
	if (!made->values_zstd || !made->times_zstd) {
		chunk_encoder_free(made);
		return -ENOMEM;
	}
	ZSTD_CCtx_setParameter(made->values_zstd, ZSTD_c_compressionLevel, 1);
	tune_for_times(made->times_zstd);
	*encoder = made;
	return 0;
}

void chunk_encoder_free(struct chunk_encoder *encoder)
{
	if (!encoder)
		return;
	chunk_summary_free(&encoder->summary);
	buffer_free(&encoder->values);
	buffer_free(&encoder->times);
	buffer_free(&encoder->body);
	ZSTD_freeCCtx(encoder->values_zstd);
	ZSTD_freeCCtx(encoder->times_zstd);
	free(encoder);
}

void chunk_encoder_start(struct chunk_encoder *encoder, const uint8_t *process, uint32_t pid,
			 chunk_shape_lookup *lookup, void *user)
{
	chunk_summary_start(&encoder->summary, process, pid, lookup, user);
	buffer_clear(&encoder->values);
	buffer_clear(&encoder->times);
	memset(encoder->span_indexes, 0, sizeof(encoder->span_indexes));
	encoder->run = NULL;
}

int chunk_encoder_begin_run(struct chunk_encoder *encoder, const Pb__Run *run)
{
	assert(!encoder->run);
	encoder->tick = 0;
	encoder->depth = run->depth;
	encoder->context = run->context;
	encoder->context_offset = encoder->values.size;
	encoder->context_records = 0;
	return chunk_summary_begin_run(&encoder->summary, run, &encoder->run);
}

/* A context that no record used is taken back: a decoder would give it to the next run. */
static void leave_context(struct chunk_encoder *encoder)
{
	if (encoder->run->records == encoder->context_records)
		encoder->values.size = encoder->context_offset;
	else
		encoder->summary.message.contexts |= chunk_context_bit(encoder->context);
}

static void enter_context(struct chunk_encoder *encoder, uint64_t context)
{
	struct buffer *values = &encoder->values;

	leave_context(encoder);
	encoder->context = context;
	encoder->context_offset = values->size;
	encoder->context_records = encoder->run->records;
	values->data[values->size++] = CHUNK_OP_CONTEXT;
	values->size = (size_t)(varint_put(values->data + values->size, context) - values->data);
}

static inline uint8_t *put_op(uint8_t *out, uint32_t index, enum chunk_op op)
{
	return varint_put(out, (uint64_t)index << CHUNK_OP_BITS | op);
}

static inline uint8_t *put_words(uint8_t *out, struct summary_site *site, const uint64_t *words)
{
	unsigned count = site->shape.words;
	const uint8_t *strings = (const uint8_t *)(words + count);

	for (unsigned i = 0; i < count; i++) {
		uint64_t word = words[i];

		if (site->shape.types[i] == VALUE_STRING) {
			out = mempcpy(varint_put(out, word), strings, word >> STRING_FLAG_BITS);
			strings += word >> STRING_FLAG_BITS;
		} else {
			out = varint_put(out, word_history_encode(&site->words[i], word));
		}
	}
	return out;
}

static inline bool put_plain(struct cursor *cursor, struct summary_site *site,
			     const struct record_header *header)
{
	const uint64_t *words = (const uint64_t *)(header + 1);
	size_t least = sizeof(*header) + site->shape.words * sizeof(*words);

	if (header->site == 0 || header->size < least ||
	    header->size != (site->has_strings ? shape_record_size(&site->shape, words) : least))
		return false;
	if (header->error)
		cursor->values = varint_put(put_op(cursor->values, site->index, CHUNK_OP_FAILED),
					    header->error);
	else
		cursor->values = put_op(cursor->values, site->index, CHUNK_OP_PLAIN);
	cursor->values = put_words(cursor->values, site, words);
	if (site->shape.kind == SITE_SPAN) {
		cursor->span_indexes[cursor->depth++ % CHUNK_DEPTHS] = site->index;
		cursor->span_changes++;
	}
	return true;
}

static inline bool put_end(struct cursor *cursor, const struct summary_site *site,
			   const struct record_header *header)
{
	uint32_t *expected = &cursor->span_indexes[(cursor->depth - 1) % CHUNK_DEPTHS];

	if (header->size != sizeof(*header) || site->shape.kind != SITE_SPAN || cursor->depth == 0)
		return false;
	cursor->values = put_op(cursor->values, site->index ^ *expected, CHUNK_OP_END);
	*expected = site->index;
	cursor->depth--;
	cursor->span_changes++;
	return true;
}

static inline bool put_record(struct cursor *cursor, struct summary_site *site,
			      const struct record_header *header)
{
	if (header->type == RECORD_PLAIN
		    ? !put_plain(cursor, site, header)
		    : header->type != RECORD_END || !put_end(cursor, site, header))
		return false;
	cursor->times = varint_put(cursor->times, header->tick - cursor->tick);
	cursor->tick = header->tick;
	cursor->records++;
	site->message.records++;
	return true;
}

/* All of a header but its tick. */
static inline uint64_t tag_of(const uint64_t *entry)
{
	uint64_t tag;

	memcpy(&tag, entry + 1, sizeof(tag));
	return tag;
}

/*
 * The hot loop: a streak of records that are valid because their tag is their site's plain_tag. Its
 * state is in locals, since a store to a stream could alias anything else.
 */
static inline __attribute__((always_inline)) const uint64_t *
put_streak_of(unsigned count, struct cursor *cursor, struct summary_site *site,
	      const uint64_t *entry, const uint64_t *end)
{
	const uint64_t tag = site->plain_tag, op = (uint64_t)site->index << CHUNK_OP_BITS;
	uint8_t *values = cursor->values, *times = cursor->times;
	uint64_t tick = cursor->tick;
	uint32_t records = 0;

	end -= HEADER_WORDS + count;
	do {
		values = varint_put(values, op | CHUNK_OP_PLAIN);
#pragma GCC unroll 3
		for (unsigned i = 0; i < count; i++)
			values = varint_put(values, word_history_encode(&site->words[i],
									entry[HEADER_WORDS + i]));
		times = varint_put(times, entry[0] - tick);
		tick = entry[0];
		records++;
		entry += HEADER_WORDS + count;
	} while (entry <= end && tag_of(entry) == tag);
	cursor->values = values;
	cursor->times = times;
	cursor->tick = tick;
	cursor->records += records;
	site->message.records += records;
	return entry;
}

/* The commonest counts of words get a loop each. */
static __attribute__((noinline)) const void *
put_streak(struct cursor *cursor, struct summary_site *site, const void *at, const void *end)
{
	if (site->shape.words == 2)
		return put_streak_of(2, cursor, site, at, end);
	if (site->shape.words == 3)
		return put_streak_of(3, cursor, site, at, end);
	return put_streak_of(site->shape.words, cursor, site, at, end);
}

/*
 * The hot loop of traced calls: begins and ends of spans without words. Which of the two comes next
 * is hard to predict, so nothing branches on it.
 */
static __attribute__((noinline)) const void *put_edges(struct cursor *shared,
						       const struct chunk_summary *summary,
						       const uint64_t *entry, const uint64_t *end)
{
	const struct chunk_summary sites = { .by_id = summary->by_id,
					     .id_count = summary->id_count };
	struct cursor cursor = *shared;

	for (end -= HEADER_WORDS; entry <= end; entry += HEADER_WORDS) {
		uint64_t tag = tag_of(entry);
		struct summary_site *site = chunk_summary_site(&sites, (uint32_t)(tag >> 32));
		uint32_t is_end = !!(tag & TAG_END), *expected, index;

		if (!site || !site->begin_tag || site->begin_tag != (tag & ~TAG_END) ||
		    cursor.depth < is_end)
			break;
		expected = &cursor.span_indexes[(cursor.depth - is_end) % CHUNK_DEPTHS];
		index = site->index ^ (*expected & -is_end);
		*expected = site->index;
		site->message.records++;
		cursor.depth += 1 - 2 * is_end;
		cursor.values =
			varint_put_unsteady(cursor.values, (uint64_t)index << CHUNK_OP_BITS |
								   (uint64_t)is_end * CHUNK_OP_END);
		cursor.times = varint_put_unsteady(cursor.times, entry[0] - cursor.tick);
		cursor.tick = entry[0];
		cursor.records++;
	}
	cursor.span_changes += cursor.records - shared->records;
	*shared = cursor;
	return entry;
}

/* The header of the entry at the start of the bytes, if they hold all of it. */
static inline const struct record_header *whole_entry(const uint8_t *at, const uint8_t *end)
{
	const struct record_header *header = (const struct record_header *)at;
	size_t left = (size_t)(end - at);

	return left >= sizeof(*header) && header->size <= left ? header : NULL;
}

/* Takes valid records of sites that the chunk has, and returns where they stop. */
static const uint8_t *put_records(struct chunk_encoder *encoder, const uint8_t *at,
				  const uint8_t *end, struct chunk_progress *progress)
{
	struct cursor cursor = {
		.values = encoder->values.data + encoder->values.size,
		.times = encoder->times.data + encoder->times.size,
		.tick = encoder->tick,
		.depth = encoder->depth,
		.span_indexes = encoder->span_indexes,
	};
	const struct record_header *header;

	while ((header = whole_entry(at, end))) {
		struct summary_site *site = chunk_summary_site(&encoder->summary, header->site);

		if (site && site->plain_tag && site->plain_tag == tag_of((const uint64_t *)at))
			at = put_streak(&cursor, site, at, end);
		else if (!site || !put_record(&cursor, site, header))
			break;
		else if (site->begin_tag)
			at = put_edges(&cursor, &encoder->summary, (const void *)(header + 1),
				       (const void *)end);
		else
			at += header->size;
	}
	encoder->values.size = (size_t)(cursor.values - encoder->values.data);
	encoder->times.size = (size_t)(cursor.times - encoder->times.data);
	encoder->tick = cursor.tick;
	encoder->depth = cursor.depth;
	encoder->run->records += cursor.records;
	progress->records += cursor.records;
	progress->span_changes += cursor.span_changes;
	return at;
}

/* Takes a context, or a record and as many after it as need no more care. Returns their size. */
static ssize_t put_entries(struct chunk_encoder *encoder, const uint8_t *at, const uint8_t *end,
			   struct chunk_progress *progress)
{
	const struct record_header *header = whole_entry(at, end);
	struct summary_site *site;
	ssize_t taken;
	int result;

	if (!header)
		return -EBADMSG;
	if (header->type == RECORD_CONTEXT && header->size == sizeof(*header) + sizeof(uint64_t)) {
		enter_context(encoder, *(const uint64_t *)(header + 1));
		return header->size;
	}
	result = chunk_summary_use_site(&encoder->summary, header->site, &site);
	if (result < 0)
		return result;
	if (encoder->run->records == 0)
		encoder->run->first_tick = encoder->tick = header->tick;
	taken = put_records(encoder, at, end, progress) - at;
	return taken ? taken : -EBADMSG;
}

static uint32_t count_records(const struct chunk_encoder *encoder)
{
	return encoder->summary.message.records + (encoder->run ? encoder->run->records : 0);
}

/* In a stream, no part of an entry grows by more than a word does. */
static int reserve_for(struct buffer *stream, size_t entries_size)
{
	size_t most = entries_size / sizeof(uint64_t) * VARINT_SIZE_MAX;

	if (stream->size + most > CHUNK_STREAM_MAX)
		return -EMSGSIZE;
	return buffer_reserve(stream, most) ? 0 : -ENOMEM;
}

int chunk_encoder_add(struct chunk_encoder *encoder, const void *entries, size_t size,
		      struct chunk_progress *progress)
{
	const uint8_t *bytes = entries;
	int result = reserve_for(&encoder->values, size);

	assert(encoder->run);
	if (count_records(encoder) + size / sizeof(struct record_header) > CHUNK_RECORDS_MAX)
		result = -EMSGSIZE;
	if (result == 0)
		result = reserve_for(&encoder->times, size);
	*progress = (struct chunk_progress){ 0 };
	while (result == 0 && progress->bytes < size) {
		ssize_t taken =
			put_entries(encoder, bytes + progress->bytes, bytes + size, progress);

		if (taken < 0)
			result = (int)taken;
		else
			progress->bytes += (size_t)taken;
	}
	progress->depth = encoder->depth;
	progress->context = encoder->context;
	progress->first_tick = encoder->run->first_tick;
	progress->last_tick = encoder->tick;
	return result;
}

void chunk_encoder_end_run(struct chunk_encoder *encoder, int64_t first_ts, int64_t last_ts)
{
	uint64_t ticks;

	assert(encoder->run);
	leave_context(encoder);
	ticks = encoder->tick - encoder->run->first_tick;
	encoder->run->tick_span = (int64_t)ticks > 0 ? ticks : 0;
	chunk_summary_end_run(&encoder->summary, first_ts, last_ts);
	encoder->run = NULL;
}

int chunk_encoder_add_loss(struct chunk_encoder *encoder, const Pb__Loss *loss)
{
	return chunk_summary_add_loss(&encoder->summary, loss);
}

void chunk_encoder_set_samples(struct chunk_encoder *encoder, Pb__Samples *samples,
			       int64_t first_ts, int64_t last_ts)
{
	encoder->summary.message.samples = samples;
	encoder->summary.message.first_ts = first_ts;
	encoder->summary.message.last_ts = last_ts;
}

bool chunk_encoder_is_empty(const struct chunk_encoder *encoder)
{
	return count_records(encoder) == 0 && encoder->summary.message.n_losses == 0;
}

void chunk_encoder_set_heap_switched(struct chunk_encoder *encoder, int64_t ts)
{
	Pb__Chunk *chunk = &encoder->summary.message;

	if (chunk_encoder_is_empty(encoder))
		chunk->first_ts = chunk->last_ts = ts;
	chunk->heap_switched = ts;
}

bool chunk_encoder_is_full(const struct chunk_encoder *encoder)
{
	const Pb__Chunk *chunk = &encoder->summary.message;

	return count_records(encoder) >= FULL_RECORDS ||
	       encoder->values.size + encoder->times.size >= FULL_BYTES ||
	       chunk->n_runs + chunk->n_losses >= FULL_RUNS;
}

static int compress_stream(ZSTD_CCtx *zstd, const struct buffer *stream, struct buffer *body)
{
	size_t most = ZSTD_compressBound(stream->size), size;
	uint8_t *room = buffer_reserve(body, most);

	if (!room)
		return -ENOMEM;
	size = ZSTD_compress2(zstd, room, most, stream->data, stream->size);
	if (ZSTD_isError(size))
		return -ENOMEM;
	body->size += size;
	return 0;
}

int chunk_encoder_finish(struct chunk_encoder *encoder, struct buffer *out,
			 const Pb__Chunk **summary)
{
	Pb__Chunk *chunk = &encoder->summary.message;
	struct buffer *body = &encoder->body;
	int result;

	assert(!encoder->run);
	buffer_clear(body);
	if (compress_stream(encoder->values_zstd, &encoder->values, body) < 0)
		return -ENOMEM;
	chunk->values_stored = (uint32_t)body->size;
	if (compress_stream(encoder->times_zstd, &encoder->times, body) < 0)
		return -ENOMEM;
	chunk->values_size = (uint32_t)encoder->values.size;
	chunk->times_size = (uint32_t)encoder->times.size;
	chunk_summary_finish(&encoder->summary);
	result = frame_append(out, FRAME_CHUNK, &chunk->base, body->data, body->size);
	if (result == 0 && summary)
		*summary = chunk;
	return result;
}
