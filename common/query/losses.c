/* The table losses. They are in the chunks' summaries, so no record is decoded. */
#include "common/query/relation.h"
#include "common/util/names.h"

enum {
	TS,
	NODE,
	PROCESS,
	PID,
	TID,
	RECORDS,
	CAUSE,
	THREAD,
	SEQ
};

static const struct relation_column columns[] = {
	[TS] = { "ts", "INTEGER", FILTER_NONE },
	[NODE] = { "node", "TEXT", FILTER_NONE },
	[PROCESS] = { "process", "TEXT", FILTER_NONE },
	[PID] = { "pid", "INTEGER", FILTER_NONE },
	[TID] = { "tid", "INTEGER", FILTER_NONE },
	[RECORDS] = { "records", "INTEGER", FILTER_NONE },
	[CAUSE] = { "cause", "TEXT", FILTER_NONE },
	[THREAD] = { "thread", "INTEGER", FILTER_NONE },
	[SEQ] = { "seq", "INTEGER", FILTER_NONE },
};

struct losses {
	struct cursor cursor;
	const Pb__Loss *loss;
	size_t next; /* in the current chunk */
};

/* NULL past the last. */
static const Pb__Loss *loss_at(const Pb__Chunk *summary, size_t at)
{
	if (at < summary->n_losses)
		return summary->losses[at];
	at -= summary->n_losses;
	if (at < summary->n_drops)
		return summary->drops[at];
	at -= summary->n_drops;
	return at < summary->n_blob_losses ? summary->blob_losses[at] : NULL;
}

static int losses_next(struct cursor *cursor)
{
	struct losses *losses = (struct losses *)cursor;
	int r;

	do {
		const Pb__Chunk *summary = cursor->scan.chunk.summary;

		while (summary && (losses->loss = loss_at(summary, losses->next))) {
			losses->next++;
			cursor->row_id++;
			if (range_has(cursor->filter.ts, losses->loss->ts))
				return 1;
		}
		losses->next = 0;
	} while ((r = scan_next_chunk(&cursor->scan)) > 0);
	return r;
}

static void losses_column(struct cursor *cursor, sqlite3_context *result, int column)
{
	const Pb__Loss *loss = ((struct losses *)cursor)->loss;

	switch (column) {
	case TS:
		sqlite3_result_int64(result, loss->ts);
		break;
	case NODE:
	case PROCESS:
	case PID:
		result_process(result, &cursor->scan.chunk, (enum process_part)(column - NODE));
		break;
	case TID:
		result_known_integer(result, loss->tid);
		break;
	case RECORDS:
		sqlite3_result_int64(result, (int64_t)loss->records);
		break;
	case CAUSE:
		result_text(result, loss_cause_name(loss->cause));
		break;
	case THREAD:
		result_known_integer(result, loss->thread);
		break;
	default:
		if (loss->thread)
			sqlite3_result_int64(result, (int64_t)loss->seq);
	}
}

const struct relation relation_losses = {
	.name = "losses",
	.columns = columns,
	.column_count = ARRAY_SIZE(columns),
	.cursor_size = sizeof(struct losses),
	.next = losses_next,
	.column = losses_column,
};
