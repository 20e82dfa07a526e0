#include "common/profile/profile.h"

#include <string.h>

#include "common/analysis/samples.h"
#include "common/util/base.h"
#include "proto/file/chunk_edit.h"

#define STOCKED_MAX (1 << 21)

/* The samples of a thread, until its sheet takes them. */
struct stock {
	struct row *root;
	struct named_sample *samples;
	size_t count, capacity, taken;
	bool is_sorted;
};

struct thread {
	struct sheet sheet;
	struct stock *stock; /* or NULL */
	uint64_t key;
	uint64_t written; /* how many records it is known to have made, read or not */
};

static uint64_t key_of(const struct known_process *process, uint64_t number)
{
	return hash_bytes(0, process->id, sizeof(process->id)) + number;
}

static void thread_free(struct thread *thread)
{
	sheet_free(&thread->sheet);
	free(thread);
}

void profile_free(struct profile *profile)
{
	MAP_FOREACH(entry, &profile->threads)
		thread_free(entry->value);
	MAP_FOREACH(entry, &profile->stocks)
		free(((struct stock *)entry->value)->samples);
	map_free(&profile->threads);
	map_free(&profile->stocks);
	cut_free(&profile->cut);
	rows_free(&profile->setting.rows);
	namebook_free(&profile->setting.names);
}

/* The row that a thread's rows go under. */
static struct row *root_of(struct profile *profile, const struct known_process *process,
			   uint32_t tid, const char *name)
{
	struct rows *rows = &profile->setting.rows;
	struct row *row;

	if (!profile->by_thread)
		return &rows->root;
	row = rows_child(rows, &rows->root, ROW_THREAD, NULL, key_of(process, tid));
	if (!row || row->is_rest)
		return row;
	row->pid = process->info->pid;
	row->tid = tid;
	if (*name && !(row->name = namebook_intern(&profile->setting.names, name, true)))
		return NULL;
	return row;
}

static struct stock *stock_of(struct profile *profile, const struct known_process *process,
			      uint32_t tid)
{
	struct stock *stock = map_get(&profile->stocks, key_of(process, tid));

	if (stock)
		return stock;
	stock = arena_allocate(&profile->setting.rows.arena, sizeof(*stock));
	if (!stock || !(stock->root = root_of(profile, process, tid, "")) ||
	    map_put(&profile->stocks, key_of(process, tid), stock) < 0)
		return NULL;
	return stock;
}

/* Samples in code without names go by their module: a row for each address would hide their sum. */
static const struct function_name *name_of(struct namebook *names, const Pb__Report *report,
					   const struct known_process *process,
					   const struct sample *sample)
{
	const Pb__Module *module = module_at(process, sample->address, sample->ts);
	const struct function_name *name;

	if (!module)
		return namebook_intern(names, "(no module)", false);
	name = namebook_caller(names, report, process, sample_as_caller(sample), sample->ts);
	return !name || name->is_known ? name
				       : namebook_intern(names, basename(module->path), false);
}

static int add_sample(struct profile *profile, const Pb__Report *report,
		      const struct stored_chunk *chunk, const struct sample *sample)
{
	struct stock *stock = stock_of(profile, chunk->process, sample->tid);
	struct named_sample named = {
		.ts = sample->ts,
		.period = chunk->summary->samples->period,
		.function = name_of(&profile->setting.names, report, chunk->process, sample),
	};

	if (!stock || !named.function)
		return -ENOMEM;
	if (profile->stocked == STOCKED_MAX) {
		profile->spanless_samples++;
		return sheet_add_sample(
			&(struct sheet){ .setting = &profile->setting, .root = stock->root },
			&named);
	}
	if (ARRAY_RESERVE(stock->samples, stock->capacity, stock->count + 1) < 0)
		return -ENOMEM;
	stock->samples[stock->count++] = named;
	profile->stocked++;
	return 0;
}

static bool is_in_time(const struct profile *profile, int64_t first, int64_t last)
{
	return last >= profile->setting.since && first <= profile->setting.until;
}

int profile_read_samples(struct profile *profile, struct reader *reader)
{
	struct stored_chunk chunk;
	struct sample sample;
	int r = 0;

	while (r == 0 && (r = reader_next_chunk(reader, &chunk)) > 0) {
		const Pb__Chunk *summary = chunk.summary;

		r = 0;
		if (!summary->samples || !is_in_time(profile, summary->first_ts, summary->last_ts))
			continue;
		profile->lost_samples += summary->samples->lost;
		for (size_t i = 0; r == 0 && sample_get(summary, i, &sample); i++)
			if (is_in_time(profile, sample.ts, sample.ts))
				r = add_sample(profile, reader_report(reader), &chunk, &sample);
	}
	return r;
}

static int compare_samples(const void *left, const void *right)
{
	const struct named_sample *a = left, *b = right;

	return (a->ts > b->ts) - (a->ts < b->ts);
}

/* Threads can follow one another under one tid, so a sheet has the samples only while it plays. */
static void lend_samples(struct stock *stock, struct sheet *sheet)
{
	if (!stock || stock->count == 0)
		return;
	if (!stock->is_sorted)
		qsort(stock->samples, stock->count, sizeof(*stock->samples), compare_samples);
	stock->is_sorted = true;
	sheet->samples = stock->samples + stock->taken;
	sheet->sample_count = stock->count - stock->taken;
}

static void return_samples(struct stock *stock, struct sheet *sheet)
{
	if (stock)
		stock->taken = stock->count - sheet->sample_count;
	sheet->sample_count = 0;
}

static struct thread *enter(struct profile *profile, const struct known_process *process,
			    uint64_t instance, uint32_t tid, const char *name)
{
	uint64_t key = key_of(process, instance);
	struct thread *thread = map_get(&profile->threads, key);
	struct row *root = root_of(profile, process, tid, name);

	if (!root)
		return NULL;
	if (!thread) {
		thread = malloc(sizeof(*thread));
		if (!thread || map_put(&profile->threads, key, thread) < 0) {
			free(thread);
			return NULL;
		}
		*thread = (struct thread){
			.sheet = { .setting = &profile->setting,
				   .root = root,
				   .stack.budget = &profile->setting.budget,
				   .now = INT64_MIN },
			.stock = map_get(&profile->stocks, key_of(process, tid)),
			.key = key,
		};
	}
	lend_samples(thread->stock, &thread->sheet);
	return thread;
}

/* A thread without open spans is forgotten, so memory does not grow with the store. */
static void leave(struct profile *profile, struct thread *thread, bool may_forget)
{
	if (!thread)
		return;
	return_samples(thread->stock, &thread->sheet);
	if (may_forget && thread->sheet.stack.count == 0)
		thread_free(map_remove(&profile->threads, thread->key));
}

static void note_written(struct profile *profile, const struct known_process *process,
			 uint64_t instance, uint64_t count)
{
	struct thread *thread = map_get(&profile->threads, key_of(process, instance));

	if (thread)
		thread->written = MAX(thread->written, count);
}

/* Records that a rule dropped leave no gap: they neither end nor begin a span that stays. */
static void skip_dropped(struct thread *thread, const Pb__Chunk *summary, uint64_t instance)
{
	if (thread)
		thread->sheet.stack.seq =
			chunk_skip_dropped(summary, instance, thread->sheet.stack.seq);
}

/* The summary tells of records that were lost, and of those that damage kept from us. */
static void note_summary(struct profile *profile, const struct stored_chunk *chunk)
{
	const Pb__Chunk *summary = chunk->summary;

	for (size_t i = 0; i < summary->n_runs; i++)
		note_written(profile, chunk->process, summary->runs[i]->thread,
			     run_end_seq(summary->runs[i]));
	for (size_t i = 0; i < summary->n_drops; i++) {
		const Pb__Loss *drop = summary->drops[i];

		skip_dropped(map_get(&profile->threads, key_of(chunk->process, drop->thread)),
			     summary, drop->thread);
		if (is_in_time(profile, summary->first_ts, summary->last_ts))
			profile->dropped_records += drop->records;
	}
	for (size_t i = 0; i < summary->n_losses; i++) {
		const Pb__Loss *loss = summary->losses[i];

		note_written(profile, chunk->process, loss->thread, loss->seq + loss->records);
		if (is_in_time(profile, summary->first_ts, summary->last_ts))
			profile->lost_records += loss->records;
	}
}

static int play_chunk(struct profile *profile, struct reader *reader,
		      const struct stored_chunk *chunk)
{
	const struct known_process *process = chunk->process;
	bool may_forget = !reader_report(reader);
	struct thread *thread = NULL;
	const Pb__Run *run = NULL;
	struct record record;
	int r = 0;

	while (r == 0 && (r = reader_next_record(reader, &record)) > 0) {
		r = 0;
		if (record.run != run) {
			run = record.run;
			leave(profile, thread, may_forget);
			if (!(thread = enter(profile, process, run->thread, run->tid, run->name)))
				return -ENOMEM;
			skip_dropped(thread, chunk->summary, run->thread);
			r = sheet_resume(&thread->sheet, process,
					 &(struct span_listing){ run->seq, run->depth, run->spans,
								 run->n_spans },
					 record.ts);
		}
		if (r == 0 && thread)
			r = sheet_play(&thread->sheet, process, &record);
	}
	leave(profile, thread, may_forget);
	return r;
}

/* Its spans lasted until ts, unless a record that could have ended them is missing. */
static int finish_thread(struct thread *thread, int64_t ts)
{
	struct sheet *sheet = &thread->sheet;
	int r;

	lend_samples(thread->stock, sheet);
	r = sheet_finish(sheet, thread->written > sheet->stack.seq ? sheet->now : ts);
	return_samples(thread->stock, sheet);
	return r;
}

static int play_reported(struct profile *profile, const struct known_process *process,
			 const Pb__Thread *reported, int64_t ts)
{
	const struct span_listing listing = { reported->seq, reported->depth, reported->spans,
					      reported->n_spans };
	struct thread *thread =
		enter(profile, process, reported->thread, reported->tid, reported->name);
	int r;

	if (!thread)
		return -ENOMEM;
	r = sheet_resume(&thread->sheet, process, &listing, ts);
	return_samples(thread->stock, &thread->sheet);
	return r < 0 ? r : finish_thread(thread, ts);
}

int profile_read_spans(struct profile *profile, struct reader *reader)
{
	const struct known_process *process = reader_snapshot_process(reader);
	const Pb__Report *report = reader_report(reader);
	struct stored_chunk chunk;
	int r = 0;

	while (r == 0 && (r = reader_next_chunk(reader, &chunk)) > 0) {
		r = cut_needs(&profile->cut, &chunk) ? play_chunk(profile, reader, &chunk) : 0;
		note_summary(profile, &chunk);
	}
	for (size_t i = 0; r == 0 && process && report && i < report->n_threads; i++)
		if (report->threads[i]->thread)
			r = play_reported(profile, process, report->threads[i],
					  reader_snapshot(reader)->time);
	return r;
}

/* A later sample proves that the thread was still there, and so were its spans. */
static int64_t last_seen(struct thread *thread)
{
	const struct stock *stock = thread->stock;

	return stock && stock->count ? stock->samples[stock->count - 1].ts : thread->sheet.now;
}

int profile_finish(struct profile *profile)
{
	MAP_FOREACH(entry, &profile->threads)
		if (finish_thread(entry->value, last_seen(entry->value)) < 0)
			return -ENOMEM;
	MAP_FOREACH(entry, &profile->stocks) {
		struct stock *stock = entry->value;
		struct sheet sheet = { .setting = &profile->setting, .root = stock->root };

		lend_samples(stock, &sheet);
		if (sheet_finish(&sheet, INT64_MIN) < 0)
			return -ENOMEM;
	}
	rows_sort(&profile->setting.rows);
	return 0;
}
