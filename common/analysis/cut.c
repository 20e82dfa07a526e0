#include "common/analysis/cut.h"

#include "common/util/base.h"

/* A thread's latest run. Only the next one tells whether it can be passed over. */
struct latest_run {
	uint64_t seq;
	bool is_before;   /* it ends before since */
	bool passes_end;  /* it ends after until */
	bool is_after;    /* so did the run before it */
	bool lists_all;   /* the spans that are open at its start */
	size_t old_spans; /* how many of those began by until */
};

void cut_free(struct cut *cut)
{
	MAP_FOREACH(entry, &cut->threads)
		free(entry->value);
	map_free(&cut->threads);
	map_free(&cut->needed);
}

static uint64_t thread_key(const struct known_process *process, const Pb__Run *run)
{
	return hash_bytes(run->thread ? run->thread : ~(uint64_t)run->tid, process->id,
			  sizeof(process->id));
}

static uint64_t run_key(uint64_t thread, uint64_t seq)
{
	return hash_bytes(thread, &seq, sizeof(seq));
}

static struct latest_run describe(const struct cut *cut, const Pb__Run *run, bool is_after)
{
	int64_t last_ts = (int64_t)((uint64_t)run->first_ts + run->ts_span);
	struct latest_run described = {
		.seq = run->seq,
		.passes_end = last_ts > cut->until,
		.is_before = last_ts < cut->since,
		.is_after = is_after && last_ts > cut->until,
		.lists_all = run->n_spans == run->depth,
	};

	for (size_t i = 0; i < run->n_spans; i++)
		described.old_spans += run->spans[i]->ts <= cut->until;
	return described;
}

static bool is_needless(const struct latest_run *run, const struct latest_run *next)
{
	if (!next->lists_all)
		return false;
	if (run->is_before)
		return next->is_before;
	return run->is_after && next->is_after && run->lists_all &&
	       run->old_spans == next->old_spans;
}

static int survey_run(struct cut *cut, const struct known_process *process, const Pb__Run *run)
{
	uint64_t key = thread_key(process, run);
	struct latest_run *latest = map_get(&cut->threads, key);
	struct latest_run next = describe(cut, run, latest && latest->passes_end);

	if (!latest) {
		latest = malloc(sizeof(*latest));
		if (!latest || map_put(&cut->threads, key, latest) < 0) {
			free(latest);
			return -ENOMEM;
		}
	} else if (run->seq <= latest->seq) {
		return 0;
	} else if ((latest->is_before || latest->passes_end) && !is_needless(latest, &next) &&
		   map_put(&cut->needed, run_key(key, latest->seq), cut) < 0) {
		return -ENOMEM;
	}
	*latest = next;
	return 0;
}

int cut_survey(struct cut *cut, const char *path)
{
	CLEANUP(reader_freep) struct reader *reader = NULL;
	struct stored_chunk chunk;

	if ((cut->since == INT64_MIN && cut->until == INT64_MAX) ||
	    reader_open(path, NULL, NULL, &reader) < 0)
		return 0;
	while (reader_next_chunk(reader, &chunk) > 0)
		for (size_t i = 0; i < chunk.summary->n_runs; i++)
			if (survey_run(cut, chunk.process, chunk.summary->runs[i]) < 0)
				return -ENOMEM;
	return 0;
}

bool cut_needs(const struct cut *cut, const struct stored_chunk *chunk)
{
	const Pb__Chunk *summary = chunk->summary;

	if (summary->last_ts >= cut->since && summary->first_ts <= cut->until)
		return true;
	for (size_t i = 0; i < summary->n_runs; i++) {
		const Pb__Run *run = summary->runs[i];
		uint64_t key = thread_key(chunk->process, run);
		const struct latest_run *latest = map_get(&cut->threads, key);

		if (!latest || run->seq >= latest->seq ||
		    map_get(&cut->needed, run_key(key, run->seq)))
			return true;
	}
	return false;
}
