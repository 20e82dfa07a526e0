#include "common/analysis/report.h"

#include <malloc.h>
#include <signal.h>
#include <string.h>

#include "common/analysis/report_failures.h"
#include "common/analysis/report_threads.h"
#include "common/analysis/report_values.h"
#include "common/analysis/symbols.h"
#include "common/util/base.h"

int report_hold(struct report *report, char *texts)
{
	return budget_spend(&report->budget, sizeof(struct entry) + malloc_usable_size(texts));
}

void report_release(struct report *report, char *texts)
{
	budget_refund(&report->budget, sizeof(struct entry) + malloc_usable_size(texts));
}

static void count_damage(void *user, const char *path, const char *what)
{
	struct report *report = user;

	report->damages++;
	if (report->on_damage)
		report->on_damage(report->user, path, what);
}

/* Without a summary, any frame that is left can name the process: a snapshot has only one. */
static const struct known_process *find_process(struct reader *reader)
{
	const struct known_process *subject = reader_snapshot_process(reader);
	struct map_entry *any = map_next(reader_processes(reader), NULL);

	return subject ? subject : any ? any->value : NULL;
}

static void salvage_summary(Pb__Snapshot *snapshot, const Pb__Process *process)
{
	snapshot->node = process->node;
	snapshot->pid = process->pid;
	snapshot->uid = process->uid;
	snapshot->exe = process->exe;
	snapshot->unit = process->unit;
	snapshot->container = process->container;
	snapshot->ending = process->ending;
	if (process->ending) {
		snapshot->time = process->ending->time;
		snapshot->trigger = process->ending->trigger;
	}
}

static int64_t last_active(const struct report_thread *thread)
{
	return thread->record_count ? thread->records[thread->record_count - 1].ts : INT64_MIN;
}

static int compare_threads(const void *left, const void *right)
{
	const struct report_thread *a = left, *b = right;

	if (a->faulted != b->faulted)
		return a->faulted ? -1 : 1;
	if (last_active(a) != last_active(b))
		return last_active(a) > last_active(b) ? -1 : 1;
	return (a->tid > b->tid) - (a->tid < b->tid);
}

static int fill(struct report *report)
{
	static const Pb__Report no_report = PB__REPORT__INIT;
	static const Pb__Heap no_heap = PB__HEAP__INIT;
	CLEANUP(call_chunks_free) struct call_chunks calls = { 0 };
	const Pb__Heap *heap = reader_heap(report->reader);
	const Pb__Snapshot *summary = reader_snapshot(report->reader);
	const Pb__Report *stored = reader_report(report->reader);
	int error;

	report->snapshot = summary ? *summary : (Pb__Snapshot)PB__SNAPSHOT__INIT;
	report->coverage =
		stored && stored->coverage ? *stored->coverage : (Pb__Coverage)PB__COVERAGE__INIT;
	report->salvaged = !stored;
	report->stored = stored ? stored : &no_report;
	report->heap = heap ? heap : &no_heap;
	error = report_gather_threads(report, find_process(report->reader), &calls);
	if (error < 0)
		return error;
	report->process = find_process(report->reader);
	if (!report->process)
		return -EBADMSG;
	if (!summary)
		salvage_summary(&report->snapshot, report->process->info);
	if (report->thread_count)
		qsort(report->threads, report->thread_count, sizeof(*report->threads),
		      compare_threads);
	if (!report->snapshot.time && report->thread_count && report->threads->record_count)
		report->snapshot.time = last_active(report->threads);
	return report_gather_failures(report, &calls);
}

int report_load(const char *path, damage_handler *on_damage, void *user, struct report **report)
{
	CLEANUP(report_freep) struct report *loaded = calloc(1, sizeof(*loaded));
	int error;

	if (!loaded)
		return -ENOMEM;
	loaded->on_damage = on_damage;
	loaded->user = user;
	error = reader_open(path, count_damage, loaded, &loaded->reader);
	if (error < 0)
		return error;
	error = reader_kind(loaded->reader) == FILE_SNAPSHOT ? fill(loaded) : -EMEDIUMTYPE;
	if (error < 0 || (error = report_load_values(loaded)) < 0)
		return error == -E2BIG ? -EOVERFLOW : error;
	*report = TAKE(loaded);
	return 0;
}

static void free_entries(struct entry *entries, size_t count)
{
	for (size_t i = 0; i < count; i++)
		entry_free(&entries[i]);
	free(entries);
}

void report_free(struct report *report)
{
	if (!report)
		return;
	for (size_t i = 0; i < report->thread_count; i++) {
		struct report_thread *thread = &report->threads[i];

		free_entries(thread->spans, thread->span_count);
		free_entries(thread->records, thread->record_count);
		entry_free(&thread->blocked);
		free(thread->lines);
		free(thread->locks);
		free(thread->name);
	}
	for (size_t i = 0; i < report->failure_count; i++) {
		entry_free(&report->failures[i].call);
		free(report->failures[i].thread);
	}
	for (size_t i = 0; i < report->value_count; i++)
		value_free(&report->values[i].value);
	free(report->values);
	free(report->threads);
	reader_free(report->reader);
	free(report);
}

int64_t report_offset(const struct report *report, int64_t ts)
{
	int64_t offset;

	if (__builtin_sub_overflow(ts, report->snapshot.time, &offset))
		return ts < 0 ? -INT64_MAX : INT64_MAX;
	return MAX(offset, -INT64_MAX);
}

int64_t report_covered(const struct report *report)
{
	int64_t offset = report->coverage.from ? report_offset(report, report->coverage.from) : 0;

	return MAX(-offset, 0);
}

static bool was_aborted(const struct report *report)
{
	const Pb__Ending *ending = report->snapshot.ending;

	return ending && ending->how == PB__ENDING__HOW__HOW_SIGNALLED && ending->status == SIGABRT;
}

const Pb__Sender *report_sender(const struct report *report)
{
	const Pb__Sender *sender = report->stored->killed_by;

	return sender && sender->itself && was_aborted(report) ? NULL : sender;
}

const char *report_abort_message(const struct report *report)
{
	const struct report_thread *thread = report->threads;

	if (!was_aborted(report) || !report->thread_count || !thread->faulted)
		return NULL;
	for (size_t i = thread->record_count; i-- > 0;) {
		const struct entry *record = &thread->records[i];
		const char *label_end = strchr(record->message, '=');

		if (record->site_role == ROLE_ABORT_MESSAGE && label_end)
			return label_end + 1;
	}
	return NULL;
}

struct place report_holder_place(const struct report *report, const Pb__HeapHolder *holder)
{
	return holder->latest ? place_of_act(report->stored, report->process, holder->latest)
			      : (struct place){ 0 };
}
