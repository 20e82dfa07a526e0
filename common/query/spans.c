/*
 * The table spans. Each thread's records are played on a stack: an end gives a row, and so does
 * whatever is left after the last file, unless records that could have ended it are missing.
 */
#include <string.h>

#include "common/query/open_spans.h"
#include "common/query/relation.h"

enum {
	TS,
	DUR,
	NODE,
	PROCESS,
	PID,
	TID,
	DEPTH,
	NAME,
	MESSAGE,
	THREAD,
	FIRST_ARG
};

static const struct relation_column columns[] = {
	[TS] = { "ts", "INTEGER", FILTER_TS },
	[DUR] = { "dur", "INTEGER", FILTER_NONE },
	[NODE] = { "node", "TEXT", FILTER_NONE },
	[PROCESS] = { "process", "TEXT", FILTER_PROCESS },
	[PID] = { "pid", "INTEGER", FILTER_PID },
	[TID] = { "tid", "INTEGER", FILTER_NONE },
	[DEPTH] = { "depth", "INTEGER", FILTER_NONE },
	[NAME] = { "name", "TEXT", FILTER_NONE },
	[MESSAGE] = { "message", "TEXT", FILTER_NONE },
	[THREAD] = { "thread", "INTEGER", FILTER_NONE },
};

struct thread {
	struct open_spans stack;
	uint64_t written; /* how many records it is known to have made, read or not */
	uint64_t key, instance;
	uint32_t pid, tid;
	char process[sizeof((struct known_process){ 0 }.id)];
	char node[];
};

struct spans {
	struct cursor cursor;
	struct map threads;
	struct budget budget;  /* for their stacks */
	const Pb__Run *run;    /* being played */
	struct thread *thread; /* of that run, and of the row */

	bool played_all;
	struct map_entry *leftover; /* the thread whose open spans are being given */
	size_t next_open;

	const struct open_span *span; /* the row */
	int64_t end;
};

static void thread_free(struct thread *thread)
{
	open_spans_free(&thread->stack);
	free(thread);
}

static uint64_t key_of(const struct known_process *process, uint64_t instance)
{
	return hash_bytes(0, process->id, sizeof(process->id)) + instance;
}

static struct thread *find_thread(struct spans *spans, const struct known_process *process,
				  uint64_t instance, uint32_t tid)
{
	uint64_t key = key_of(process, instance);
	struct thread *thread = map_get(&spans->threads, key);
	size_t node_size = strlen(process->info->node) + 1;

	if (thread)
		return thread;
	thread = malloc(sizeof(*thread) + node_size);
	if (!thread || map_put(&spans->threads, key, thread) < 0) {
		free(thread);
		return NULL;
	}
	*thread = (struct thread){
		.stack.budget = &spans->budget,
		.stack.with_messages = spans->cursor.used & (1U << MESSAGE),
		.stack.statement = spans->cursor.scan.dataset->statement,
		.key = key,
		.instance = instance,
		.pid = process->info->pid,
		.tid = tid,
	};
	memcpy(thread->process, process->id, sizeof(thread->process));
	memcpy(thread->node, process->info->node, node_size);
	return thread;
}

/*
 * A thread without open spans is forgotten, so memory does not grow with the store. A snapshot's
 * report is yet to be compared with each of its threads.
 */
static void leave_run(struct spans *spans)
{
	struct thread *thread = TAKE(spans->thread);

	spans->run = NULL;
	if (thread && thread->stack.count == 0 && !reader_report(spans->cursor.scan.reader))
		thread_free(map_remove(&spans->threads, thread->key));
}

static int enter_run(struct spans *spans, const Pb__Run *run)
{
	const struct known_process *process = spans->cursor.scan.chunk.process;
	const struct span_listing listing = { run->seq, run->depth, run->spans, run->n_spans };

	leave_run(spans);
	spans->thread = find_thread(spans, process, run->thread, run->tid);
	if (!spans->thread)
		return -ENOMEM;
	spans->run = run;
	if (run->seq < spans->thread->stack.seq)
		return 0;
	return open_spans_resume(&spans->thread->stack, process, &listing);
}

/* 1 if the record ends a span. */
static int play(struct spans *spans, const struct record *record)
{
	int r = spans->thread && record->run == spans->run ? 0 : enter_run(spans, record->run);
	struct open_spans *stack;

	if (r < 0 || record->seq < spans->thread->stack.seq)
		return r;
	stack = &spans->thread->stack;
	stack->seq = record->seq + 1;
	if (record->is_end) {
		spans->span = open_spans_end(stack, record);
		spans->end = record->ts;
		return spans->span != NULL;
	}
	if (record->shape->kind != SITE_SPAN)
		return 0;
	return open_spans_begin(stack, spans->cursor.scan.chunk.process, record);
}

static void note_written(struct spans *spans, uint64_t instance, uint64_t count)
{
	struct thread *thread =
		map_get(&spans->threads, key_of(spans->cursor.scan.chunk.process, instance));

	if (thread)
		thread->written = MAX(thread->written, count);
}

/* The summary tells of records that were lost, and of those that damage kept from us. */
static void leave_chunk(struct spans *spans)
{
	const Pb__Chunk *summary = spans->cursor.scan.chunk.summary;

	leave_run(spans);
	for (size_t i = 0; i < summary->n_runs; i++)
		note_written(spans, summary->runs[i]->thread, run_end_seq(summary->runs[i]));
	for (size_t i = 0; i < summary->n_losses; i++)
		note_written(spans, summary->losses[i]->thread,
			     summary->losses[i]->seq + summary->losses[i]->records);
}

/* Where records go on past the report, their runs have listed the same spans already. */
static int play_reported(struct spans *spans, const struct known_process *process,
			 const Pb__Thread *reported)
{
	const struct span_listing listing = { reported->seq, reported->depth, reported->spans,
					      reported->n_spans };
	struct thread *thread = find_thread(spans, process, reported->thread, reported->tid);

	if (!thread)
		return -ENOMEM;
	if (reported->seq < thread->stack.seq)
		return 0;
	return open_spans_resume(&thread->stack, process, &listing);
}

static int play_report(struct spans *spans, const struct reader *reader)
{
	const Pb__Report *report = reader ? reader_report(reader) : NULL;
	const struct known_process *process = report ? reader_snapshot_process(reader) : NULL;
	int r = 0;

	for (size_t i = 0; process && r == 0 && i < report->n_threads; i++)
		r = play_reported(spans, process, report->threads[i]);
	return r;
}

static int next_chunk(struct spans *spans)
{
	struct scan *scan = &spans->cursor.scan;
	int r;

	if (scan->reader)
		leave_chunk(spans);
	while ((r = scan_next_chunk_of_file(scan)) == 0) {
		r = play_report(spans, scan->reader);
		if (r < 0 || (r = scan_next_file(scan)) <= 0)
			break;
	}
	return r;
}

/* A listing's time for a span can differ a little from that of its record, which the stack has. */
static bool holds_any(const struct spans *spans, const Pb__Run *run, struct range begins)
{
	const struct thread *thread =
		map_get(&spans->threads, key_of(spans->cursor.scan.chunk.process, run->thread));

	for (size_t i = 0; thread && i < thread->stack.count; i++)
		if (range_has(begins, thread->stack.spans[i].ts))
			return true;
	return false;
}

/* Whether a span that the filter wants can begin, end or be open in the current chunk. */
static bool wants_chunk(const struct spans *spans)
{
	const struct filter *filter = &spans->cursor.filter;
	const struct range begins = { filter->ts_asked.low, filter->ts.high };
	const Pb__Chunk *summary = spans->cursor.scan.chunk.summary;

	if (!spans->cursor.scan.dataset->takes_shortcuts)
		return true;
	if (!filter_wants_process(filter, &spans->cursor.scan.chunk))
		return false;
	for (size_t i = 0; i < summary->n_runs; i++) {
		const Pb__Run *run = summary->runs[i];

		if (run->n_spans < run->depth || holds_any(spans, run, begins))
			return true;
		for (size_t k = 0; k < run->n_spans; k++)
			if (range_has(begins, run->spans[k]->ts))
				return true;
	}
	return range_meets(begins, summary->first_ts, summary->last_ts);
}

static int next_wanted_chunk(struct spans *spans)
{
	int r;

	while ((r = next_chunk(spans)) > 0 && !wants_chunk(spans))
		;
	return r;
}

static int next_closed(struct spans *spans)
{
	struct scan *scan = &spans->cursor.scan;
	struct record record;
	int r = 0;

	do {
		while (scan->reader && (r = reader_next_record(scan->reader, &record)) > 0)
			if ((r = play(spans, &record)) != 0)
				return r;
	} while (r == 0 && (r = next_wanted_chunk(spans)) > 0);
	return r;
}

static int next_open(struct spans *spans)
{
	for (; spans->leftover; spans->leftover = map_next(&spans->threads, spans->leftover)) {
		struct thread *thread = spans->leftover->value;

		if (thread->written <= thread->stack.seq &&
		    spans->next_open < thread->stack.count) {
			spans->thread = thread;
			spans->span = &thread->stack.spans[spans->next_open++];
			spans->end = INT64_MAX;
			return 1;
		}
		spans->next_open = 0;
	}
	return 0;
}

static int next_span(struct spans *spans)
{
	if (!spans->played_all) {
		int r = next_closed(spans);

		if (r != 0)
			return r;
		spans->played_all = true;
		spans->leftover = map_next(&spans->threads, NULL);
	}
	return next_open(spans);
}

static int spans_next(struct cursor *cursor)
{
	struct spans *spans = (struct spans *)cursor;
	int r;

	while ((r = next_span(spans)) > 0) {
		cursor->row_id++;
		/* The wall clock can have been set back meanwhile. */
		spans->end = MAX(spans->end, spans->span->ts);
		if (range_meets(cursor->filter.ts, spans->span->ts, spans->end))
			break;
	}
	return r;
}

static void spans_column(struct cursor *cursor, sqlite3_context *result, int column)
{
	const struct spans *spans = (struct spans *)cursor;
	const struct thread *thread = spans->thread;
	const struct open_span *span = spans->span;
	struct record_value value;

	switch (column) {
	case TS:
		sqlite3_result_int64(result, span->ts);
		break;
	case DUR:
		if (!spans->played_all)
			sqlite3_result_int64(result,
					     (int64_t)((uint64_t)spans->end - (uint64_t)span->ts));
		break;
	case NODE:
		result_known_text(result, thread->node);
		break;
	case PROCESS:
		result_text(result, thread->process);
		break;
	case PID:
		sqlite3_result_int64(result, thread->pid);
		break;
	case TID:
		sqlite3_result_int64(result, thread->tid);
		break;
	case DEPTH:
		sqlite3_result_int64(result, span->depth);
		break;
	case NAME:
		result_buffer(result, &span->name);
		break;
	case MESSAGE:
		result_buffer(result, &span->message);
		break;
	case THREAD:
		sqlite3_result_int64(result, (int64_t)thread->instance);
		break;
	default:
		value = open_span_arg(span, (size_t)(column - FIRST_ARG));
		result_value(result, &value);
	}
}

static void spans_release(struct cursor *cursor)
{
	struct spans *spans = (struct spans *)cursor;

	MAP_FOREACH(entry, &spans->threads)
		thread_free(entry->value);
	map_free(&spans->threads);
}

const struct relation relation_spans = {
	.name = "spans",
	.columns = columns,
	.column_count = ARRAY_SIZE(columns),
	.cursor_size = sizeof(struct spans),
	.has_args = true,
	.next = spans_next,
	.column = spans_column,
	.release = spans_release,
};
