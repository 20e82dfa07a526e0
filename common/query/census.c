#include "common/query/census.h"

#include <string.h>

#include "common/analysis/message.h"
#include "common/util/text.h"

DEFINE_CLEANUP(struct census *, census_free)

void census_free(struct census *census)
{
	if (!census)
		return;
	map_free(&census->process_keys);
	map_free(&census->thread_keys);
	arena_free(&census->arena);
	free(census);
}

static uint64_t process_key(const char *id)
{
	return hash_bytes(0, id, strlen(id));
}

const struct census_process *census_find(const struct census *census, const char *id)
{
	return map_get(&census->process_keys, process_key(id));
}

/* Most files repeat what the last one said, so only a change takes memory. */
static bool update_text(struct census *census, const char **kept, const char *text)
{
	if (!*kept || strcmp(*kept, text) != 0)
		*kept = arena_printf(&census->arena, "%s", text);
	return *kept != NULL;
}

static bool describe(struct census *census, struct census_process *process,
		     const struct known_process *known)
{
	const Pb__Process *info = known->info;
	const char *snapshot = process->ending.snapshot;
	char parent[sizeof(known->id)] = "";

	if (process->is_described && !info->ending)
		return true;
	text_hex(parent, info->parent.data, info->parent.len);
	process->is_described = info->started || *info->exe;
	process->pid = info->pid;
	process->own_pid = info->own_pid;
	process->uid = info->uid;
	process->started = info->started;
	if (info->ending) {
		process->ending = *info->ending;
		/* The ending within a snapshot was written before that had an id. */
		if (*info->ending->snapshot &&
		    !update_text(census, &snapshot, info->ending->snapshot))
			return false;
		process->ending.snapshot = (char *)snapshot;
	}
	return update_text(census, &process->id, known->id) &&
	       update_text(census, &process->parent, parent) &&
	       update_text(census, &process->node, info->node) &&
	       update_text(census, &process->exe, info->exe) &&
	       update_text(census, &process->cgroup, info->cgroup) &&
	       update_text(census, &process->unit, info->unit) &&
	       update_text(census, &process->container, info->container);
}

/* These two return NULL if there is no memory. */
static struct census_process *meet_process(struct census *census, const struct known_process *known)
{
	uint64_t key = process_key(known->id);
	struct census_process *process = map_get(&census->process_keys, key);

	if (!process) {
		process = arena_allocate(&census->arena, sizeof(*process));
		if (ARENA_APPEND(&census->arena, census, processes, process) < 0 ||
		    map_put(&census->process_keys, key, process) < 0)
			return NULL;
	}
	return describe(census, process, known) ? process : NULL;
}

static struct census_thread *meet_thread(struct census *census,
					 const struct census_process *process, uint64_t instance,
					 uint32_t tid)
{
	const uint64_t who[] = { instance, instance ? 0 : tid };
	uint64_t key = hash_bytes(process_key(process->id), who, sizeof(who));
	struct census_thread *thread = map_get(&census->thread_keys, key);

	if (thread)
		return thread;
	thread = arena_allocate(&census->arena, sizeof(*thread));
	if (ARENA_APPEND(&census->arena, census, threads, thread) < 0 ||
	    map_put(&census->thread_keys, key, thread) < 0)
		return NULL;
	*thread = (struct census_thread){
		.process = process, .instance = instance, .tid = tid, .name = ""
	};
	return thread;
}

static int count_run(struct census *census, const struct census_process *process,
		     const Pb__Run *run)
{
	struct census_thread *thread = meet_thread(census, process, run->thread, run->tid);
	int64_t last_ts = run_time_of(run, run->first_tick + run->tick_span);

	if (!thread ||
	    (last_ts >= thread->last_ts && !update_text(census, &thread->name, run->name)))
		return -ENOMEM;
	thread->first_ts = thread->records ? MIN(thread->first_ts, run->first_ts) : run->first_ts;
	thread->last_ts = MAX(thread->last_ts, last_ts);
	thread->records += run->records;
	return 0;
}

static int count_chunk(struct census *census, const struct stored_chunk *chunk)
{
	struct census_process *process = meet_process(census, chunk->process);
	const Pb__Chunk *summary = chunk->summary;
	int r = 0;

	if (!process)
		return -ENOMEM;
	process->chunks++;
	process->records += summary->records;
	for (size_t i = 0; i < summary->n_losses; i++)
		process->lost += summary->losses[i]->records;
	for (size_t i = 0; r == 0 && i < summary->n_runs; i++)
		r = count_run(census, process, summary->runs[i]);
	return r;
}

static int count_file(struct census *census, struct scan *scan)
{
	int r = 0;

	while (r == 0 && (r = scan_next_chunk_of_file(scan)) > 0)
		r = count_chunk(census, &scan->chunk);
	if (r < 0)
		return r;
	/* How a process ended is written after its last chunk. */
	MAP_FOREACH(slot, reader_processes(scan->reader))
		if (!meet_process(census, slot->value))
			return -ENOMEM;
	return 0;
}

static int note_live_thread(struct census *census, const struct census_process *process,
			    const struct reader *reader, const Pb__Thread *live)
{
	struct census_thread *thread = meet_thread(census, process, live->thread, live->tid);
	const struct map *sites = &reader_snapshot_process(reader)->sites;
	const Pb__Snapshot *snapshot = reader_snapshot(reader);

	if (!thread)
		return -ENOMEM;
	if (snapshot->time < thread->snapshot_ts)
		return 0;
	thread->snapshot_ts = snapshot->time;
	thread->faulted = live->faulted;
	thread->blocked_in = NULL;
	if (live->blocked &&
	    !update_text(census, &thread->blocked_in,
			 site_name(map_get(sites, loose_record_site(live->blocked)))))
		return -ENOMEM;
	if (*live->name && !update_text(census, &thread->name, live->name))
		return -ENOMEM;
	return update_text(census, &thread->snapshot, snapshot->id) ? 0 : -ENOMEM;
}

static int note_snapshot(struct census *census, const struct reader *reader)
{
	struct census_process *process = meet_process(census, reader_snapshot_process(reader));
	const Pb__Snapshot *snapshot = reader_snapshot(reader);
	const Pb__Report *report = reader_report(reader);
	int r = process ? 0 : -ENOMEM;

	if (r == 0 && snapshot->ending) {
		process->ending = *snapshot->ending;
		process->ending.snapshot = arena_printf(&census->arena, "%s", snapshot->id);
		r = process->ending.snapshot ? 0 : -ENOMEM;
	}
	for (size_t i = 0; r == 0 && report && i < report->n_threads; i++)
		r = note_live_thread(census, process, reader, report->threads[i]);
	return r;
}

int census_take(struct dataset *dataset)
{
	CLEANUP(scan_free) struct scan records = { .dataset = dataset };
	CLEANUP(scan_free) struct scan snapshots = { .dataset = dataset };
	CLEANUP(census_freep) struct census *census = NULL;
	int r = 0;

	if (dataset->census)
		return 0;
	if (!(census = calloc(1, sizeof(*census))))
		return -ENOMEM;
	while (r == 0 && (r = scan_next_file(&records)) > 0)
		r = count_file(census, &records);
	while (r == 0 && (r = scan_next_snapshot(&snapshots)) > 0)
		r = note_snapshot(census, snapshots.reader);
	if (r == 0)
		dataset->census = TAKE(census);
	return r;
}
