#include "common/profile/blame.h"

#include <string.h>

#include "common/analysis/message.h"
#include "common/util/base.h"

#define BATCH_WAITS (1 << 18)

/* The values of a wait's record. */
enum {
	LOCK,
	HOLDER,
	TAKEN_AT,
	WAITED,
	WAIT_VALUES
};

/* Whose records are being read. */
struct origin {
	const Pb__Report *report;
	const struct known_process *process;
};

static void forget_processes(struct blame *blame)
{
	MAP_FOREACH(entry, &blame->processes) {
		contention_free(entry->value);
		free(entry->value);
	}
	map_free(&blame->processes);
	blame->unsettled = 0;
}

void blame_free(struct blame *blame)
{
	forget_processes(blame);
	map_free(&blame->by_function);
	namebook_free(&blame->names);
}

static int settle(struct blame *blame)
{
	MAP_FOREACH(entry, &blame->processes)
		if (contention_settle(entry->value) < 0)
			return -ENOMEM;
	forget_processes(blame);
	return 0;
}

static struct blame_account *account_at(struct blame *blame, struct origin origin, uint64_t address,
					int64_t ts)
{
	const struct function_name *function = NULL;
	struct blame_account *account;

	if (address && !(function = namebook_caller(&blame->names, origin.report, origin.process,
						    address, ts)))
		return NULL;
	if ((account = map_get(&blame->by_function, (uintptr_t)function)))
		return account;
	account = arena_allocate(&blame->names.arena, sizeof(*account));
	if (!account || map_put(&blame->by_function, (uintptr_t)function, account) < 0)
		return NULL;
	account->function = function;
	return account;
}

static struct contention *contention_of(struct blame *blame, const struct known_process *process)
{
	uint64_t key = hash_bytes(0, process->id, sizeof(process->id));
	struct contention *contention = map_get(&blame->processes, key);

	if (contention)
		return contention;
	contention = calloc(1, sizeof(*contention));
	if (contention && map_put(&blame->processes, key, contention) == 0)
		return contention;
	free(contention);
	return NULL;
}

static bool is_wait_site(const struct known_process *process, uint32_t id)
{
	const Pb__Site *site = map_get(&process->sites, id);

	return site && (site->role == ROLE_LOCK_WAIT || site->role == ROLE_LOCK_WAIT_SHARED ||
			site->role == ROLE_LOCK_WAIT_TIMED);
}

/* Its values, or NULL unless it is a wait for a lock. */
static const uint64_t *wait_values(const struct known_process *process, const struct record *record)
{
	unsigned first = site_shape_first_value(record->shape);

	if (record->is_end || record->shape->words < first + WAIT_VALUES || record->ts < 0 ||
	    !is_wait_site(process, record->site))
		return NULL;
	return record->words + first;
}

/* wait has its thread, its times and its outcome. */
static int add_wait(struct blame *blame, struct origin origin, const struct record *record,
		    struct lock_wait wait)
{
	const uint64_t *values = wait_values(origin.process, record);
	struct contention *contention = contention_of(blame, origin.process);
	uint64_t caller = 0;

	record_caller(record, &caller);
	wait.lock = values[LOCK];
	wait.holder_tid = (uint32_t)values[HOLDER];
	wait.from = MAX(wait.start, blame->since);
	wait.to = MIN(wait.end, blame->until);
	wait.waiter = account_at(blame, origin, caller, record->ts);
	wait.holder = account_at(blame, origin, values[TAKEN_AT], record->ts);
	if (!contention || !wait.waiter || !wait.holder)
		return -ENOMEM;
	blame->unsettled++;
	return contention_add(contention, &wait);
}

static int add_record(struct blame *blame, struct origin origin, const struct record *record)
{
	const uint64_t *values = wait_values(origin.process, record);
	struct lock_wait wait = {
		.tid = record->run->tid,
		.end = record->ts,
		.took_lock = record->error == 0 || record->error == EOWNERDEAD,
	};

	if (!values)
		return 0;
	wait.start = wait.end - (int64_t)MIN(values[WAITED], (uint64_t)wait.end);
	return wait.start > blame->until ? 0 : add_wait(blame, origin, record, wait);
}

static int read_chunk(struct blame *blame, struct reader *reader, const struct stored_chunk *chunk)
{
	struct origin origin = { reader_report(reader), chunk->process };
	const Pb__Chunk *summary = chunk->summary;
	struct record record;
	bool has_waits = false;
	int r = 0;

	/* A later chunk counts even past until: a wait is recorded when it ends. */
	if (summary->last_ts < blame->since)
		return 0;
	for (size_t i = 0; summary->first_ts <= blame->until && i < summary->n_losses; i++)
		blame->lost += summary->losses[i]->records;
	for (size_t i = 0; summary->first_ts <= blame->until && i < summary->n_drops; i++)
		blame->dropped += summary->drops[i]->records;
	for (size_t i = 0; i < summary->n_sites; i++)
		has_waits |= is_wait_site(chunk->process, summary->sites[i]->id);
	while (has_waits && r == 0 && (r = reader_next_record(reader, &record)) > 0)
		r = add_record(blame, origin, &record);
	return r == 0 && blame->unsettled >= BATCH_WAITS ? settle(blame) : r;
}

/* The records of a process that went on can reach past its snapshot, to the end of the wait. */
static bool has_ended(const struct contention *contention, uint32_t tid, int64_t start)
{
	for (size_t i = 0; contention && i < contention->count; i++)
		if (contention->waits[i].tid == tid && contention->waits[i].end > start)
			return true;
	return false;
}

static int add_blocked(struct blame *blame, struct origin origin, const Pb__Thread *thread,
		       int64_t now)
{
	struct lock_wait wait = { .tid = thread->tid, .end = now };
	struct site_shape shape;
	struct record record;

	if (!thread->blocked ||
	    known_process_decode(origin.process, thread->blocked, &shape, &record) < 0 ||
	    !wait_values(origin.process, &record) || record.ts > now ||
	    has_ended(contention_of(blame, origin.process), thread->tid, record.ts))
		return 0;
	wait.start = record.ts;
	return add_wait(blame, origin, &record, wait);
}

int blame_read(struct blame *blame, struct reader *reader)
{
	struct origin origin = { reader_report(reader), reader_snapshot_process(reader) };
	struct stored_chunk chunk;
	int r = 0;

	while (r == 0 && (r = reader_next_chunk(reader, &chunk)) > 0)
		r = read_chunk(blame, reader, &chunk);
	if (!origin.report || !origin.process)
		return r;
	for (size_t i = 0; r == 0 && i < origin.report->n_threads; i++)
		r = add_blocked(blame, origin, origin.report->threads[i],
				reader_snapshot(reader)->time);
	return r;
}

static int compare_accounts(const void *left, const void *right)
{
	const struct blame_account *a = *(struct blame_account *const *)left,
				   *b = *(struct blame_account *const *)right;

	if (a->blamed != b->blamed)
		return a->blamed > b->blamed ? -1 : 1;
	if (a->waited != b->waited)
		return a->waited > b->waited ? -1 : 1;
	return strcmp(a->function ? a->function->text : "", b->function ? b->function->text : "");
}

int blame_finish(struct blame *blame)
{
	if (settle(blame) < 0)
		return -ENOMEM;
	MAP_FOREACH(entry, &blame->by_function) {
		const struct blame_account *account = entry->value;

		if ((account->waits || account->blamed) &&
		    ARENA_APPEND(&blame->names.arena, blame, accounts, account) < 0)
			return -ENOMEM;
	}
	if (blame->n_accounts)
		qsort(blame->accounts, blame->n_accounts, sizeof(struct blame_account *),
		      compare_accounts);
	return 0;
}
