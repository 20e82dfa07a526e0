/*
 * The table allocations: a row for each address, with the latest block that had it. A snapshot has
 * its own selection. Windows are replayed, and a process's rows come as soon as its last chunk has
 * passed, so that only the tables of processes that ran together are in memory together.
 */
#include "common/analysis/symbols.h"
#include "common/query/census.h"
#include "common/query/relation.h"
#include "common/query/replay.h"
#include "common/util/names.h"

/* The columns of the two acts are in the same order, and end as in enum place_part. */
enum {
	NODE,
	PROCESS,
	PID,
	SNAPSHOT,
	ADDRESS,
	SIZE,
	ORIGIN,
	LIVE,
	TS,
	TID,
	CALLER,
	FUNCTION,
	FILE_NAME,
	LINE,
	MODULE,
	FREED_TS,
	FREED_TID,
	FREED_CALLER,
	FREED_FUNCTION,
	FREED_FILE,
	FREED_LINE,
	FREED_MODULE
};

static const struct relation_column columns[] = {
	[NODE] = { "node", "TEXT", FILTER_NONE },
	[PROCESS] = { "process", "TEXT", FILTER_NONE },
	[PID] = { "pid", "INTEGER", FILTER_NONE },
	[SNAPSHOT] = { "snapshot", "TEXT", FILTER_NONE },
	[ADDRESS] = { "address", ADDRESS_TYPE, FILTER_NONE },
	[SIZE] = { "size", "INTEGER", FILTER_NONE },
	[ORIGIN] = { "origin", "TEXT", FILTER_NONE },
	[LIVE] = { "live", "INTEGER", FILTER_NONE },
	[TS] = { "ts", "INTEGER", FILTER_NONE },
	[TID] = { "tid", "INTEGER", FILTER_NONE },
	[CALLER] = { "caller", ADDRESS_TYPE, FILTER_NONE },
	[FUNCTION] = { "function", "TEXT", FILTER_NONE },
	[FILE_NAME] = { "file", "TEXT", FILTER_NONE },
	[LINE] = { "line", "INTEGER", FILTER_NONE },
	[MODULE] = { "module", "TEXT", FILTER_NONE },
	[FREED_TS] = { "freed_ts", "INTEGER", FILTER_NONE },
	[FREED_TID] = { "freed_tid", "INTEGER", FILTER_NONE },
	[FREED_CALLER] = { "freed_caller", ADDRESS_TYPE, FILTER_NONE },
	[FREED_FUNCTION] = { "freed_function", "TEXT", FILTER_NONE },
	[FREED_FILE] = { "freed_file", "TEXT", FILTER_NONE },
	[FREED_LINE] = { "freed_line", "INTEGER", FILTER_NONE },
	[FREED_MODULE] = { "freed_module", "TEXT", FILTER_NONE },
};

struct pending {
	struct replay replay;
	uint64_t chunks;
};

struct blocks {
	struct cursor cursor;
	struct map pending;    /* by the address of the census's process */
	size_t unfinished;     /* of those */
	struct pending *ready; /* one of them; its table is freed after its last row */
	size_t next;           /* in its table, or in the snapshot's selection */

	/* The current row. */
	const struct known_process *process;
	Pb__Allocation block;
	Pb__HeapAct allocated, freed;
};

static bool is_selection(const Pb__Heap *heap)
{
	uint64_t live = 0;

	for (size_t i = 0; i < heap->n_allocations; i++)
		live += !heap->allocations[i]->freed &&
			heap->allocations[i]->origin == PB__ALLOCATION__ORIGIN__ORIGIN_MALLOC;
	return live < heap->live_blocks;
}

static int next_of_snapshot(struct blocks *blocks)
{
	struct scan *scan = &blocks->cursor.scan;
	const Pb__Heap *heap = reader_heap(scan->reader);

	blocks->process = reader_snapshot_process(scan->reader);
	if (!heap || blocks->next == heap->n_allocations)
		return 0;
	if (blocks->next == 0 && is_selection(heap))
		scan->dataset->caveat = "the snapshot keeps only a selection of the allocations; "
					"'flightrec show --full' has the totals by call site";
	else if (blocks->next == 0 && heap->partial)
		scan->dataset->caveat = "some live allocations are not known";
	blocks->block = *heap->allocations[blocks->next++];
	return 1;
}

static bool next_of_ready(struct blocks *blocks)
{
	const struct allocations *table = &blocks->ready->replay.table;

	while (blocks->next < table->capacity) {
		const struct allocation *entry = &table->entries[blocks->next++];

		blocks->block = (Pb__Allocation){
			.address = entry->address,
			.size = entry->size,
			.origin = entry->origin,
			.allocated = replay_tell_act(&entry->allocated, &blocks->allocated),
			.freed = replay_tell_act(allocation_freed(entry), &blocks->freed),
		};
		if (blocks->block.allocated || blocks->block.freed)
			return true;
	}
	return false;
}

static void make_ready(struct blocks *blocks, struct pending *pending)
{
	blocks->unfinished--;
	blocks->ready = pending;
	blocks->process = blocks->cursor.scan.chunk.process;
	blocks->next = 0;
	allocations_purge(&blocks->ready->replay.table);
	if (blocks->ready->replay.was_switched)
		blocks->cursor.scan.dataset->caveat =
			"some allocations are not known: sites that allocate or free were switched off";
	else if (blocks->ready->replay.table.partial && blocks->ready->replay.table.count)
		blocks->cursor.scan.dataset->caveat =
			"some allocations are not known: records were lost, dropped or trimmed, or they were too many";
}

/* Takes the current chunk, unless it was written after the census. */
static int take_chunk(struct blocks *blocks)
{
	struct scan *scan = &blocks->cursor.scan;
	const struct census_process *process =
		census_find(scan->dataset->census, scan->chunk.process->id);
	uint64_t key = (uintptr_t)process;
	struct pending *pending = map_get(&blocks->pending, key);
	int r;

	if (!process || (pending ? pending->chunks : 0) == process->chunks)
		return 0;
	if (!pending) {
		pending = calloc(1, sizeof(*pending));
		if (!pending || map_put(&blocks->pending, key, pending) < 0) {
			free(pending);
			return -ENOMEM;
		}
		blocks->unfinished++;
	}
	r = replay_chunk(&pending->replay, scan->reader, &scan->chunk);
	if (r == 0 && ++pending->chunks == process->chunks)
		make_ready(blocks, pending);
	return r;
}

static int next_of_windows(struct blocks *blocks)
{
	struct scan *scan = &blocks->cursor.scan;
	int r = census_take(scan->dataset);

	while (r == 0 && !(blocks->ready && next_of_ready(blocks))) {
		if (blocks->ready)
			replay_free(&TAKE(blocks->ready)->replay);
		r = scan_next_chunk(scan);
		if (r == 0 && blocks->unfinished)
			scan->dataset->caveat =
				"some allocations are not known: a window was trimmed during the query";
		if (r <= 0)
			return r;
		r = take_chunk(blocks);
	}
	return r < 0 ? r : 1;
}

static int next_block(struct blocks *blocks)
{
	struct scan *scan = &blocks->cursor.scan;
	int r = scan->next_file ? 1 : scan_next_file(scan);

	if (r <= 0)
		return r;
	return reader_snapshot(scan->reader) ? next_of_snapshot(blocks) : next_of_windows(blocks);
}

static int allocations_next(struct cursor *cursor)
{
	struct blocks *blocks = (struct blocks *)cursor;
	const Pb__Allocation *block = &blocks->block;
	int r;

	do {
		cursor->row_id++;
		r = next_block(blocks);
	} while (r > 0 && !range_meets(cursor->filter.ts,
				       block->allocated ? block->allocated->ts : INT64_MIN,
				       block->freed ? block->freed->ts : INT64_MAX));
	return r;
}

static void act_column(const struct blocks *blocks, const Pb__HeapAct *act, sqlite3_context *result,
		       int column)
{
	struct place place;

	if (column == TS) {
		sqlite3_result_int64(result, act->ts);
	} else if (column == TID || column == CALLER) {
		result_known_integer(result, column == TID ? act->tid : act->caller);
	} else {
		place = place_of_act(reader_report(blocks->cursor.scan.reader), blocks->process,
				     act);
		result_place(result, &place, (enum place_part)(column - FUNCTION));
	}
}

static void allocations_column(struct cursor *cursor, sqlite3_context *result, int column)
{
	const struct blocks *blocks = (struct blocks *)cursor;
	const Pb__Snapshot *snapshot = reader_snapshot(cursor->scan.reader);
	const Pb__Allocation *block = &blocks->block;

	if (column == NODE)
		result_known_text(result, blocks->process->info->node);
	else if (column == PROCESS)
		result_text(result, blocks->process->id);
	else if (column == PID)
		sqlite3_result_int64(result, blocks->process->info->pid);
	else if (column == SNAPSHOT && snapshot)
		result_text(result, snapshot->id);
	else if (column == ADDRESS)
		sqlite3_result_int64(result, (int64_t)block->address);
	else if (column == SIZE && (block->allocated || block->size))
		sqlite3_result_int64(result, (int64_t)block->size);
	else if (column == ORIGIN)
		result_text(result, origin_name(block->origin));
	else if (column == LIVE)
		sqlite3_result_int(result, !block->freed);
	else if (column >= FREED_TS && block->freed)
		act_column(blocks, block->freed, result, column - FREED_TS + TS);
	else if (column >= TS && column < FREED_TS && block->allocated)
		act_column(blocks, block->allocated, result, column);
}

static void allocations_release(struct cursor *cursor)
{
	struct blocks *blocks = (struct blocks *)cursor;

	MAP_FOREACH(slot, &blocks->pending) {
		replay_free(&((struct pending *)slot->value)->replay);
		free(slot->value);
	}
	map_free(&blocks->pending);
}

const struct relation relation_allocations = {
	.name = "allocations",
	.columns = columns,
	.column_count = ARRAY_SIZE(columns),
	.cursor_size = sizeof(struct blocks),
	.next = allocations_next,
	.column = allocations_column,
	.release = allocations_release,
};
