#include "daemon/recorder/drain/ledger.h"

#include "common/util/base.h"

#define THREADS_MAX 4096

void ledger_free(struct ledger *ledger)
{
	allocations_free(&ledger->table);
	free(ledger->threads);
}

void ledger_restart(struct ledger *ledger, uint64_t tick)
{
	allocations_restart(&ledger->table, tick);
}

void ledger_forget(struct ledger *ledger, uint64_t tick)
{
	uint64_t since = MAX(ledger->table.since, tick);

	ledger_free(ledger);
	*ledger = (struct ledger){ 0 };
	ledger_restart(ledger, since);
}

static void remember_thread(struct ledger *ledger, const struct lane *lane)
{
	size_t at = lane->who.thread % THREADS_MAX;

	if (ARRAY_RESERVE(ledger->threads, ledger->thread_capacity, at + 1) == 0)
		ledger->threads[at] = lane->who;
}

void ledger_follow(struct ledger *ledger, struct lane *lane, struct walk walk,
		   struct tables *tables)
{
	const struct record_header *record;

	while ((record = walk_next(&walk, tables))) {
		const struct known_site *site = tables_site(tables, record->site);

		if (record->type != RECORD_PLAIN || !site || !site->touches_heap)
			continue;
		/* Two records can have the same tick; mremap takes two steps. */
		lane->last_order = MAX(record->tick, lane->last_order + 2);
		allocations_apply(&ledger->table, &site->shape, site->message.role,
				  (const uint64_t *)(record + 1), record->error, lane->last_order,
				  lane->who.tid, record->site);
	}
	remember_thread(ledger, lane);
}
