/* The table samples. A row with no tid counts samples that were lost. */
#include "common/analysis/samples.h"
#include "common/analysis/symbols.h"
#include "common/query/relation.h"

enum {
	TS,
	NODE,
	PROCESS,
	PID,
	TID,
	CPU,
	LOST,
	ADDRESS,
	MODULE,
	FUNCTION,
	FILE_NAME,
	LINE
};

static const struct relation_column columns[] = {
	[TS] = { "ts", "INTEGER", FILTER_NONE },
	[NODE] = { "node", "TEXT", FILTER_NONE },
	[PROCESS] = { "process", "TEXT", FILTER_NONE },
	[PID] = { "pid", "INTEGER", FILTER_NONE },
	[TID] = { "tid", "INTEGER", FILTER_NONE },
	[CPU] = { "cpu", "INTEGER", FILTER_NONE },
	[LOST] = { "lost", "INTEGER", FILTER_NONE },
	[ADDRESS] = { "address", ADDRESS_TYPE, FILTER_NONE },
	[MODULE] = { "module", "TEXT", FILTER_NONE },
	[FUNCTION] = { "function", "TEXT", FILTER_NONE },
	[FILE_NAME] = { "file", "TEXT", FILTER_NONE },
	[LINE] = { "line", "INTEGER", FILTER_NONE },
};

struct samples {
	struct cursor cursor;
	struct sample sample; /* only its time, in a row of lost ones */
	size_t next;          /* in the current chunk */
	bool gave_lost;
};

static bool next_of_chunk(struct samples *samples, const Pb__Chunk *summary)
{
	if (sample_get(summary, samples->next++, &samples->sample))
		return true;
	if (samples->gave_lost || !summary->samples || !summary->samples->lost)
		return false;
	samples->sample = (struct sample){ .ts = summary->last_ts };
	return samples->gave_lost = true;
}

static int samples_next(struct cursor *cursor)
{
	struct samples *samples = (struct samples *)cursor;
	int r;

	do {
		const Pb__Chunk *summary = cursor->scan.chunk.summary;

		while (summary && next_of_chunk(samples, summary)) {
			cursor->row_id++;
			if (range_has(cursor->filter.ts, samples->sample.ts))
				return 1;
		}
		samples->next = 0;
		samples->gave_lost = false;
	} while ((r = scan_next_chunk(&cursor->scan)) > 0);
	return r;
}

static void samples_column(struct cursor *cursor, sqlite3_context *result, int column)
{
	const struct samples *samples = (struct samples *)cursor;
	const struct stored_chunk *chunk = &cursor->scan.chunk;
	const struct sample *sample = &samples->sample;
	struct place place;

	switch (column) {
	case TS:
		sqlite3_result_int64(result, sample->ts);
		break;
	case NODE:
	case PROCESS:
	case PID:
		result_process(result, chunk, (enum process_part)(column - NODE));
		break;
	case TID:
		result_known_integer(result, sample->tid);
		break;
	case CPU:
		result_known_integer(result,
				     samples->gave_lost ? 0 : chunk->summary->samples->period);
		break;
	case LOST:
		sqlite3_result_int64(
			result, samples->gave_lost ? (int64_t)chunk->summary->samples->lost : 0);
		break;
	case ADDRESS:
		result_known_integer(result, sample->address);
		break;
	case MODULE:
		place = place_at(chunk->process, sample->address, sample->ts);
		result_place(result, &place, PLACE_MODULE);
		break;
	default:
		place = place_of_caller(reader_report(cursor->scan.reader), chunk->process,
					sample_as_caller(sample), sample->ts);
		result_place(result, &place, (enum place_part)(column - FUNCTION));
	}
}

const struct relation relation_samples = {
	.name = "samples",
	.columns = columns,
	.column_count = ARRAY_SIZE(columns),
	.cursor_size = sizeof(struct samples),
	.next = samples_next,
	.column = samples_column,
};
