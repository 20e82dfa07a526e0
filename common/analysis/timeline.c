/*
 * Chunks are decoded in the order of their first keys, into a heap. A line leaves the heap once no
 * chunk that is still to come can hold an earlier one.
 */
#include "common/analysis/timeline.h"

#include <malloc.h>
#include <string.h>

#include "common/analysis/timeline_index.h"
#include "common/util/base.h"
#include "common/util/budget.h"
#include "common/util/heap.h"

struct timeline {
	struct timeline_index index;
};

struct queued {
	int64_t key;
	uint64_t thread;
	struct timeline_line line;
	char text[]; /* of the line's names */
};

struct play {
	const struct timeline_options *options;
	struct heap queue;
	struct budget budget; /* for its lines */
	size_t last;          /* as asked for */
	int64_t cutoff;       /* the lines asked for are known to have at least this key */
};

int timeline_new(const struct timeline_options *options, struct timeline **timeline)
{
	struct timeline *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->index.options = *options;
	*timeline = made;
	return 0;
}

void timeline_free(struct timeline *timeline)
{
	if (timeline)
		timeline_index_free(&timeline->index);
	free(timeline);
}

int timeline_scan(struct timeline *timeline, const char *path)
{
	return timeline_index_scan(&timeline->index, path);
}

static bool queued_before(const void *left, const void *right)
{
	const struct queued *a = left, *b = right;

	if (a->key != b->key)
		return a->key < b->key;
	return a->thread != b->thread ? a->thread < b->thread
				      : a->line.entry.seq < b->line.entry.seq;
}

static void queued_free(struct queued *queued)
{
	entry_free(&queued->line.entry);
	value_free(&queued->line.value);
	free(queued);
}

DEFINE_CLEANUP(struct queued *, queued_free)

static struct queued *queued_of(const char *id, const char *exe, const char *thread_name)
{
	struct queued *queued =
		calloc(1, sizeof(*queued) + strlen(id) + strlen(exe) + strlen(thread_name) + 3);
	char *text;

	if (!queued)
		return NULL;
	queued->line.process = text = queued->text;
	queued->line.exe = text = stpcpy(text, id) + 1;
	queued->line.thread_name = text = stpcpy(text, exe) + 1;
	stpcpy(text, thread_name);
	return queued;
}

static struct queued *queued_new(const struct stored_chunk *chunk, int64_t key, uint64_t thread,
				 const char *thread_name)
{
	struct queued *queued =
		queued_of(chunk->process->id, chunk->process->info->exe, thread_name);

	if (!queued)
		return NULL;
	queued->key = key;
	queued->thread = timeline_thread_key(chunk->summary, thread);
	queued->line.pid = chunk->summary->pid;
	return queued;
}

static void play_free(struct play *play)
{
	for (size_t i = 0; i < play->queue.count; i++)
		queued_free(play->queue.items[i]);
	heap_free(&play->queue);
}

static bool is_wanted(const struct play *play, int64_t ts, int64_t key)
{
	return key >= play->cutoff && ts >= play->options->since && ts <= play->options->until;
}

static size_t queued_size(struct queued *queued)
{
	return malloc_usable_size(queued) + malloc_usable_size(queued->line.entry.name) +
	       malloc_usable_size(queued->line.value.name);
}

static void drop_first(struct play *play)
{
	struct queued *first = heap_pop(&play->queue);

	budget_refund(&play->budget, queued_size(first));
	queued_free(first);
}

/* Takes the line. When only the last ones are asked for, the queue holds no more than those. */
static int enqueue(struct play *play, struct queued *queued)
{
	int error;

	if (heap_push(&play->queue, queued) < 0) {
		queued_free(queued);
		return -ENOMEM;
	}
	error = budget_spend(&play->budget, queued_size(queued));
	if (play->queue.count > play->last)
		drop_first(play);
	if (play->queue.count == play->last)
		play->cutoff = ((struct queued *)heap_peek(&play->queue))->key;
	return error;
}

static int add_record(struct play *play, const Pb__Report *names, const struct stored_chunk *chunk,
		      const struct record *record, int64_t key)
{
	CLEANUP(queued_freep) struct queued *queued = NULL;
	const struct timeline_options *options = play->options;
	struct timeline_line *line;

	if (!is_wanted(play, record->ts, key) ||
	    !timeline_wants_site(options, chunk->process, record->site))
		return 0;
	queued = queued_new(chunk, key, record->run->thread, record->run->name);
	if (!queued)
		return -ENOMEM;
	line = &queued->line;
	line->entry = (struct entry){ .ts = record->ts, .seq = record->seq };
	if ((options->wants_value
		     ? value_init(&line->value, options->book, names, chunk->process, record)
		     : entry_init(&line->entry, names, chunk->process, record)) < 0)
		return -ENOMEM;
	line->tid = record->run->tid;
	return enqueue(play, TAKE(queued));
}

/* A loss's time is only a bound, so the runs of its thread on either side decide its place. */
static int add_loss(struct play *play, const struct stored_chunk *chunk, const int64_t *floors,
		    const Pb__Loss *loss)
{
	int64_t after = INT64_MIN, before = loss->ts, key;
	const char *name = "";
	struct queued *queued;

	for (size_t i = 0; loss->thread && i < chunk->summary->n_runs; i++) {
		const Pb__Run *run = chunk->summary->runs[i];

		if (run->thread != loss->thread)
			continue;
		name = run->name;
		if (run->seq > loss->seq)
			before = MIN(before, floors[i]);
		else
			after = MAX(after, MAX(floors[i], timeline_run_end(run)));
	}
	key = MAX(after, before);
	if (!loss->records || !is_wanted(play, before, key))
		return 0;
	queued = queued_new(chunk, key, loss->thread, name);
	if (!queued)
		return -ENOMEM;
	queued->line.entry = (struct entry){ .ts = before, .seq = loss->seq, .kind = "loss" };
	queued->line.tid = loss->tid;
	queued->line.lost = loss->records;
	queued->line.cause = loss->cause;
	return enqueue(play, queued);
}

static int add_ending(struct play *play, const struct indexed_ending *ending)
{
	struct queued *queued;

	if (!is_wanted(play, ending->ts, ending->ts))
		return 0;
	if (!(queued = queued_of(ending->process, ending->exe, "")))
		return -ENOMEM;
	queued->key = ending->ts;
	queued->thread = UINT64_MAX; /* after any record of the same time */
	queued->line.entry = (struct entry){ .ts = ending->ts, .kind = "ending" };
	queued->line.pid = ending->pid;
	queued->line.ending = ending->how;
	return enqueue(play, queued);
}

static int add_chunk(struct play *play, const struct indexed_chunk *chunk)
{
	struct stored_chunk stored;
	struct record record;
	int64_t key = INT64_MIN;
	size_t run = 0;
	int result = chunk->last_key < play->cutoff ? 0 : timeline_index_enter(chunk, &stored);

	if (result <= 0)
		return result;
	for (size_t i = 0; result >= 0 && i < stored.summary->n_losses; i++)
		result = add_loss(play, &stored, chunk->floors, stored.summary->losses[i]);
	for (size_t i = 0; result >= 0 && play->options->wants_value && i < stored.summary->n_drops;
	     i++)
		result = add_loss(play, &stored, chunk->floors, stored.summary->drops[i]);
	while (result >= 0 && (result = reader_next_record(chunk->file->reader, &record)) > 0) {
		for (; stored.summary->runs[run] != record.run; run++)
			key = INT64_MIN;
		key = MAX(key, MAX(record.ts, chunk->floors[run]));
		result =
			add_record(play, reader_report(chunk->file->reader), &stored, &record, key);
	}
	return result;
}

static int give_lines(struct play *play, const struct indexed_chunk *next,
		      timeline_listener *listener, void *user)
{
	struct queued *first;
	int result = 0;

	while (result >= 0 && (first = heap_peek(&play->queue)) &&
	       (!next || first->key < next->first_key)) {
		result = listener(user, &first->line);
		drop_first(play);
	}
	return result;
}

static int earliest_start_first(const void *left, const void *right)
{
	const struct indexed_chunk *a = left, *b = right;

	return (a->first_key > b->first_key) - (a->first_key < b->first_key);
}

static int latest_end_first(const void *left, const void *right)
{
	const struct indexed_chunk *a = left, *b = right;

	return (a->last_key < b->last_key) - (a->last_key > b->last_key);
}

int timeline_play(struct timeline *timeline, size_t last, timeline_listener *listener, void *user)
{
	struct timeline_index *index = &timeline->index;
	CLEANUP(play_free)
	struct play play = {
		.options = &index->options,
		.queue = { .before = queued_before },
		.last = last,
		.cutoff = INT64_MIN,
	};
	bool streams = last == SIZE_MAX;
	int result = 0;

	for (; index->endings_played < index->ending_count; index->endings_played++)
		if (result >= 0 && last > 0)
			result = add_ending(&play, &index->endings[index->endings_played]);
	/* For the last lines, go backwards: the cutoff soon rules out all the remaining chunks. */
	if (index->chunk_count)
		qsort(index->chunks, index->chunk_count, sizeof(*index->chunks),
		      streams ? earliest_start_first : latest_end_first);
	for (size_t i = 0; i < index->chunk_count; i++) {
		if (result >= 0 && streams)
			result = give_lines(&play, &index->chunks[i], listener, user);
		if (result >= 0 && last > 0)
			result = add_chunk(&play, &index->chunks[i]);
		timeline_index_release(&index->chunks[i]);
	}
	index->chunk_count = 0;
	return result < 0 ? result : give_lines(&play, NULL, listener, user);
}
