#include "common/query/replay.h"

#include "common/util/base.h"

/* An order is a time with room below it for the acts that one thread does in one nanosecond. */
#define ORDERS_PER_NS 4

struct progress {
	uint64_t next_seq, last_order;
	bool is_past;      /* it has a record after replay.until: later losses do not matter */
	uint64_t past_seq; /* the records from this one on are known to be that late */
};

void replay_free(struct replay *replay)
{
	MAP_FOREACH(slot, &replay->threads)
		free(slot->value);
	map_free(&replay->threads);
	allocations_free(&replay->table);
}

static uint64_t order_of(int64_t ts)
{
	return (uint64_t)ts * ORDERS_PER_NS;
}

static bool is_late(const struct replay *replay, int64_t ts)
{
	return replay->until && ts > replay->until;
}

static bool is_harmless(const struct replay *replay, const Pb__Loss *loss)
{
	const struct progress *progress = map_get(&replay->threads, loss->thread);

	return loss->thread && progress && progress->is_past && loss->seq >= progress->past_seq;
}

static int enter_run(struct replay *replay, const Pb__Run *run)
{
	struct progress *progress = map_get(&replay->threads, run->thread);

	if (!progress) {
		progress = calloc(1, sizeof(*progress));
		if (!progress || map_put(&replay->threads, run->thread, progress) < 0) {
			free(progress);
			return -ENOMEM;
		}
	}
	if (run->seq != progress->next_seq && !progress->is_past)
		allocations_restart(&replay->table, order_of(run->first_ts) - 1);
	progress->next_seq = run_end_seq(run);
	if (!progress->is_past &&
	    is_late(replay, run_time_of(run, run->first_tick + run->tick_span))) {
		progress->is_past = true;
		progress->past_seq = progress->next_seq;
	}
	return 0;
}

/* A chunk does not say since when a site was off, but an earlier one can say that none was yet. */
static void note_switches(struct replay *replay, const Pb__Chunk *summary)
{
	if (!summary->heap_switched) {
		replay->precedes_switches |= summary->n_runs && is_late(replay, summary->last_ts);
	} else if (!replay->precedes_switches) {
		allocations_restart(&replay->table, order_of(summary->heap_switched));
		replay->was_switched = true;
	}
}

static const Pb__Site *heap_site(const struct known_process *process, uint32_t id,
				 const struct site_shape *shape)
{
	const Pb__Site *site = map_get(&process->sites, id);

	return site && allocations_care_for(shape, site->role) ? site : NULL;
}

static bool touches_heap(const struct stored_chunk *chunk)
{
	for (size_t i = 0; i < chunk->summary->n_sites; i++) {
		const Pb__ChunkSite *site = chunk->summary->sites[i];
		struct site_shape shape;

		if (site->shape && shape_from_message(site->shape, &shape) == 0 &&
		    heap_site(chunk->process, site->id, &shape))
			return true;
	}
	return false;
}

static void apply(struct replay *replay, const Pb__Site *site, const struct record *record)
{
	struct progress *progress = map_get(&replay->threads, record->run->thread);

	/* mremap takes two steps. */
	progress->last_order = MAX(order_of(record->ts), progress->last_order + 2);
	allocations_apply(&replay->table, record->shape, site->role, record->words, record->error,
			  progress->last_order, record->run->tid, record->site);
}

int replay_chunk(struct replay *replay, struct reader *reader, const struct stored_chunk *chunk)
{
	const Pb__Chunk *summary = chunk->summary;
	struct record record;
	uint32_t decoded = 0;
	int r = 0;

	for (size_t i = 0; r == 0 && i < summary->n_runs; i++)
		r = enter_run(replay, summary->runs[i]);
	for (size_t i = 0; i < summary->n_losses; i++)
		if (!is_harmless(replay, summary->losses[i]))
			allocations_restart(&replay->table, order_of(summary->losses[i]->ts));
	for (size_t i = 0; i < summary->n_drops; i++)
		allocations_restart(&replay->table, order_of(summary->drops[i]->ts));
	note_switches(replay, summary);
	if (r < 0 || is_late(replay, summary->first_ts) || !touches_heap(chunk))
		return r;
	for (; (r = reader_next_record(reader, &record)) > 0; decoded++) {
		const Pb__Site *site =
			record.is_end ? NULL : heap_site(chunk->process, record.site, record.shape);

		if (site && !is_late(replay, record.ts))
			apply(replay, site, &record);
	}
	if (decoded < summary->records)
		allocations_restart(&replay->table, order_of(summary->last_ts));
	return r;
}

Pb__HeapAct *replay_tell_act(const struct act *act, Pb__HeapAct *message)
{
	if (!act || !act->order)
		return NULL;
	pb__heap_act__init(message);
	message->ts = (int64_t)(act->order / ORDERS_PER_NS);
	message->tid = act->tid;
	message->site = act->site;
	message->caller = act->caller;
	return message;
}
