/*
 * The chunks' summaries say which sequence numbers of which thread each one holds. From those, each
 * thread gets a range of wanted numbers, and the chunks that the ranges touch are decoded. If one
 * of them is damaged, a further round asks for older records in place of those. Further rounds
 * also reach back behind runs of allocator calls, which are only counted.
 */
#include "common/analysis/report_threads.h"

#include <string.h>

#include "common/analysis/fold.h"
#include "common/analysis/symbols.h"
#include "common/util/base.h"

#define REACH_GROWTH 8
#define REACH_MAX (1u << 17)
/* Then whole runs are wanted, or a damaged one that claims billions of records would take hours. */
#define FINE_ROUNDS 32

/* The search for one thread's records. */
struct search {
	size_t thread;         /* in report.threads */
	uint64_t from, until;  /* this round wants from <= seq < until */
	size_t expected;       /* how many records the thread has if they all come */
	size_t reach;          /* how many it should have */
	size_t taken, notable; /* how many have come, and how many of those are not routine */
	uint64_t last_run;     /* the seq that its last run starts at */
};

/* A run, and where it is. */
struct piece {
	struct search *search;
	uint64_t seq, end;
	off_t offset;
};

struct gatherer {
	struct report *report;
	struct map searches; /* by thread instance */
	struct piece *pieces;
	size_t piece_count, piece_capacity;
	size_t rounds;
};

static void gatherer_free(struct gatherer *gatherer)
{
	MAP_FOREACH(slot, &gatherer->searches)
		free(slot->value);
	map_free(&gatherer->searches);
	free(gatherer->pieces);
}

static struct report_thread *thread_of(const struct gatherer *gatherer, const struct search *search)
{
	return &gatherer->report->threads[search->thread];
}

static int rename_thread(struct report_thread *thread, const char *name)
{
	free(thread->name);
	thread->name = strdup(name);
	return thread->name ? 0 : -ENOMEM;
}

static int add_thread(struct gatherer *gatherer, uint64_t instance, uint32_t tid, uint64_t limit)
{
	struct report *report = gatherer->report;
	struct search *search;

	if (ARRAY_RESERVE(report->threads, report->thread_capacity, report->thread_count + 1) < 0)
		return -ENOMEM;
	report->threads[report->thread_count++].tid = tid;
	if (!instance || map_get(&gatherer->searches, instance))
		return 0;
	search = malloc(sizeof(*search));
	if (!search || map_put(&gatherer->searches, instance, search) < 0) {
		free(search);
		return -ENOMEM;
	}
	*search = (struct search){ .thread = report->thread_count - 1,
				   .from = limit,
				   .reach = REPORT_RECORDS };
	return 0;
}

static int take_spans(struct report *report, struct report_thread *thread,
		      const struct known_process *process, Pb__LooseRecord *const *spans,
		      size_t count)
{
	int error = ARRAY_RESERVE(thread->spans, thread->span_capacity, thread->span_count + count);

	for (size_t i = 0; error == 0 && process && i < count; i++) {
		error = entry_init_loose(&thread->spans[thread->span_count], process, spans[i]);
		if (error == 0)
			error = report_hold(report, thread->spans[thread->span_count++].name);
	}
	return error;
}

static int take_waits(const struct report *report, struct report_thread *thread,
		      const struct known_process *process, const Pb__Thread *live)
{
	int64_t time = report->snapshot.time ? report->snapshot.time : INT64_MAX;

	if (live->n_locks && !(thread->locks = calloc(live->n_locks, sizeof(*thread->locks))))
		return -ENOMEM;
	for (size_t i = 0; i < live->n_locks; i++) {
		const Pb__HeldLock *lock = live->locks[i];

		thread->locks[thread->lock_count++] = (struct report_lock){
			lock->address, place_of_caller(report->stored, process, lock->place, time),
			lock->shared
		};
	}
	return live->blocked ? entry_init_blocked(&thread->blocked, report->stored, process,
						  live->blocked)
			     : 0;
}

static int add_live_thread(struct gatherer *gatherer, const struct known_process *process,
			   const Pb__Thread *live)
{
	struct report_thread *thread;
	int error = add_thread(gatherer, live->thread, live->tid, live->seq);

	if (error < 0)
		return error;
	thread = &gatherer->report->threads[gatherer->report->thread_count - 1];
	thread->faulted = live->faulted;
	thread->depth = live->depth;
	thread->stack = live->stack;
	thread->frame_count = live->n_stack;
	thread->stack_is_partial = live->stack_is_partial;
	error = rename_thread(thread, live->name);
	if (error == 0 && process)
		error = take_waits(gatherer->report, thread, process, live);
	if (error == 0)
		error = report_hold(gatherer->report, thread->blocked.name);
	return error < 0
		       ? error
		       : take_spans(gatherer->report, thread, process, live->spans, live->n_spans);
}

/* Notes that the snapshot accounts for these records of the thread; returns where they end. */
static uint64_t account(struct gatherer *gatherer, struct search *search, uint64_t seq,
			uint64_t count)
{
	struct report_thread *thread = thread_of(gatherer, search);
	uint64_t end;

	if (seq >= search->from)
		return seq;
	end = seq + MIN(count, search->from - seq);
	thread->end_seq = MAX(thread->end_seq, end);
	return end;
}

static int index_run(struct gatherer *gatherer, const Pb__Run *run, off_t offset)
{
	bool salvaged = gatherer->report->salvaged;
	struct search *search;

	if (salvaged && run->thread && !map_get(&gatherer->searches, run->thread) &&
	    add_thread(gatherer, run->thread, run->tid, UINT64_MAX) < 0)
		return -ENOMEM;
	search = map_get(&gatherer->searches, run->thread);
	if (!search)
		return 0;
	if (ARRAY_RESERVE(gatherer->pieces, gatherer->piece_capacity, gatherer->piece_count + 1) <
	    0)
		return -ENOMEM;
	gatherer->pieces[gatherer->piece_count++] =
		(struct piece){ search, run->seq, account(gatherer, search, run->seq, run->records),
				offset };
	if (!salvaged || run->seq < search->last_run)
		return 0;
	search->last_run = run->seq;
	return rename_thread(thread_of(gatherer, search), run->name);
}

static void add_coverage(Pb__Coverage *coverage, const Pb__Chunk *summary)
{
	if (!coverage->from || summary->first_ts < coverage->from)
		coverage->from = summary->first_ts;
	coverage->records += summary->records;
	for (size_t i = 0; i < summary->n_losses; i++)
		coverage->lost += summary->losses[i]->records;
}

static int index_chunk(struct gatherer *gatherer, const struct stored_chunk *chunk)
{
	const Pb__Chunk *summary = chunk->summary;
	/* The report speaks for the whole file, so it must know of damage that it would not meet.
	 */
	int error = reader_check_chunk(gatherer->report->reader);

	for (size_t i = 0; error == 0 && i < summary->n_runs; i++)
		error = index_run(gatherer, summary->runs[i], chunk->offset);
	for (size_t i = 0; i < summary->n_losses; i++) {
		const Pb__Loss *loss = summary->losses[i];
		struct search *search = map_get(&gatherer->searches, loss->thread);

		if (search && loss->thread)
			account(gatherer, search, loss->seq, loss->records);
	}
	if (gatherer->report->salvaged)
		add_coverage(&gatherer->report->coverage, summary);
	return error;
}

/* With the stored spans gone, the thread's last run gives them: those at its start, then changes.
 */
static int replay_spans(struct report *report, struct report_thread *thread,
			const struct known_process *process, const struct record *record)
{
	const Pb__Run *run = record->run;
	int error = record->seq == run->seq
			    ? take_spans(report, thread, process, run->spans, run->n_spans)
			    : 0;

	thread->depth = record->depth;
	while (thread->span_count && thread->spans[thread->span_count - 1].depth >= record->depth) {
		report_release(report, thread->spans[--thread->span_count].name);
		entry_free(&thread->spans[thread->span_count]);
	}
	if (error < 0 || record->is_end || record->shape->kind != SITE_SPAN)
		return error;
	if (ARRAY_RESERVE(thread->spans, thread->span_capacity, thread->span_count + 1) < 0 ||
	    entry_init(&thread->spans[thread->span_count], NULL, process, record) < 0)
		return -ENOMEM;
	thread->depth++;
	return report_hold(report, thread->spans[thread->span_count++].name);
}

static int keep_record(struct gatherer *gatherer, struct search *search,
		       const struct known_process *process, const struct record *record)
{
	struct report_thread *thread = thread_of(gatherer, search);
	bool routine = record_is_routine(process, record);

	search->taken++;
	search->notable += !routine;
	if (routine && thread->record_count > REPORT_RECORDS &&
	    fold_extend(&thread->records[thread->record_count - 1], record->seq, 1, record->ts))
		return 0;
	if (ARRAY_RESERVE(thread->records, thread->record_capacity, thread->record_count + 1) < 0 ||
	    entry_init(&thread->records[thread->record_count], gatherer->report->stored, process,
		       record) < 0)
		return -ENOMEM;
	return report_hold(gatherer->report, thread->records[thread->record_count++].name);
}

static int take_record(struct gatherer *gatherer, const struct known_process *process,
		       const struct record *record)
{
	struct search *search = map_get(&gatherer->searches, record->run->thread);
	struct report_thread *thread = search ? thread_of(gatherer, search) : NULL;
	int error;

	if (!search || record->seq >= search->until)
		return 0;
	if (gatherer->report->salvaged && search->until == UINT64_MAX &&
	    record->run->seq == search->last_run &&
	    (error = replay_spans(gatherer->report, thread, process, record)) < 0)
		return error;
	return record->seq < search->from ? 0 : keep_record(gatherer, search, process, record);
}

static int decode_chunk(struct gatherer *gatherer, off_t offset)
{
	struct reader *reader = gatherer->report->reader;
	struct stored_chunk chunk;
	struct record record;
	int result = reader_chunk_at(reader, offset, &chunk);

	while (result >= 0 && (result = reader_next_record(reader, &record)) > 0)
		result = take_record(gatherer, chunk.process, &record);
	return result;
}

/* Extends the wanted range of the piece's thread back into it, if the thread needs more. */
static bool want_piece(const struct piece *piece, bool whole)
{
	struct search *search = piece->search;
	uint64_t end = MIN(piece->end, search->from), count;

	if (end <= piece->seq || search->expected >= search->reach)
		return false;
	count = MIN(end - piece->seq, whole ? UINT64_MAX : search->reach - search->expected);
	search->from = end - count;
	search->expected += count;
	return true;
}

/* Returns 1 if it decoded anything, and 0 once no thread can get more. */
static int run_round(struct gatherer *gatherer)
{
	CLEANUP(map_free) struct map offsets = { 0 };
	bool whole = gatherer->rounds++ >= FINE_ROUNDS;

	MAP_FOREACH(slot, &gatherer->searches) {
		struct search *search = slot->value;

		search->until = search->from;
		search->expected = search->taken;
		if (search->taken >= search->reach && search->notable < REPORT_RECORDS / 2 &&
		    search->reach < REACH_MAX)
			search->reach *= REACH_GROWTH;
	}
	for (size_t i = 0; i < gatherer->piece_count; i++) {
		struct piece *piece = &gatherer->pieces[i];

		if (want_piece(piece, whole) &&
		    map_put(&offsets, (uint64_t)piece->offset, piece) < 0)
			return -ENOMEM;
	}
	MAP_FOREACH(slot, &offsets) {
		int error = decode_chunk(gatherer, (off_t)slot->key);

		if (error < 0)
			return error;
	}
	return offsets.count > 0;
}

static int newest_piece_first(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	return (a->seq < b->seq) - (a->seq > b->seq);
}

static int oldest_entry_first(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return (a->seq > b->seq) - (a->seq < b->seq);
}

static int find_records(struct gatherer *gatherer)
{
	struct report *report = gatherer->report;
	int result;

	if (!gatherer->piece_count)
		return 0;
	qsort(gatherer->pieces, gatherer->piece_count, sizeof(struct piece), newest_piece_first);
	do
		result = run_round(gatherer);
	while (result > 0);
	for (size_t i = 0; i < report->thread_count; i++) {
		struct report_thread *thread = &report->threads[i];

		if (thread->record_count)
			qsort(thread->records, thread->record_count, sizeof(struct entry),
			      oldest_entry_first);
		if (fold_records(thread) < 0)
			return -ENOMEM;
	}
	return result;
}

int report_gather_threads(struct report *report, const struct known_process *process,
			  struct call_chunks *calls)
{
	CLEANUP(gatherer_free) struct gatherer gatherer = { .report = report };
	const Pb__Report *stored = reader_report(report->reader);
	struct stored_chunk chunk;
	int result = 0;

	for (size_t i = 0; result == 0 && stored && i < stored->n_threads; i++)
		result = add_live_thread(&gatherer, process, stored->threads[i]);
	while (result == 0 && (result = reader_next_chunk(report->reader, &chunk)) > 0) {
		result = index_chunk(&gatherer, &chunk);
		if (result == 0)
			result = call_chunks_consider(calls, &chunk);
	}
	return result < 0 ? result : find_records(&gatherer);
}
