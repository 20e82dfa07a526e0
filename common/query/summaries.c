/* The table summaries: the rows that rules have stored, by position and, as JSON, by name. */
#include <math.h>
#include <string.h>

#include "common/query/relation.h"

enum {
	TS,
	DUR,
	NODE,
	PROCESS,
	PID,
	RULE,
	DATA,
	A0
};

static const struct relation_column columns[] = {
	[TS] = { "ts", "INTEGER", FILTER_NONE },   [DUR] = { "dur", "INTEGER", FILTER_NONE },
	[NODE] = { "node", "TEXT", FILTER_NONE },  [PROCESS] = { "process", "TEXT", FILTER_NONE },
	[PID] = { "pid", "INTEGER", FILTER_NONE }, [RULE] = { "rule", "TEXT", FILTER_NONE },
	[DATA] = { "data", "TEXT", FILTER_NONE },  [A0] = { "a0", "", FILTER_NONE },
	[A0 + 1] = { "a1", "", FILTER_NONE },      [A0 + 2] = { "a2", "", FILTER_NONE },
	[A0 + 3] = { "a3", "", FILTER_NONE },      [A0 + 4] = { "a4", "", FILTER_NONE },
	[A0 + 5] = { "a5", "", FILTER_NONE },      [A0 + 6] = { "a6", "", FILTER_NONE },
	[A0 + 7] = { "a7", "", FILTER_NONE },
};

struct summaries {
	struct cursor cursor;
	const Pb__Summary *summary; /* of the current chunk; NULL if it has none that is wanted */
	Pb__SummaryCell **row;
	size_t next_cell;
};

static bool is_wanted(const struct cursor *cursor, const Pb__Summary *summary)
{
	return summary && summary->n_columns &&
	       range_meets(cursor->filter.ts, summary->ts,
			   (int64_t)((uint64_t)summary->ts + (uint64_t)summary->dur - 1));
}

static int summaries_next(struct cursor *cursor)
{
	struct summaries *summaries = (struct summaries *)cursor;
	const Pb__Summary *summary = summaries->summary;

	while (!summary || summaries->next_cell + summary->n_columns > summary->n_cells) {
		int r = scan_next_chunk(&cursor->scan);

		if (r <= 0)
			return r;
		summary = cursor->scan.chunk.summary->summary;
		summaries->summary = summary = is_wanted(cursor, summary) ? summary : NULL;
		summaries->next_cell = 0;
	}
	summaries->row = summary->cells + summaries->next_cell;
	summaries->next_cell += summary->n_columns;
	cursor->row_id++;
	return 1;
}

static void put_string(struct buffer *out, const uint8_t *text, size_t size)
{
	buffer_puts(out, "\"");
	for (size_t i = 0; i < size; i++)
		if (text[i] < ' ')
			buffer_printf(out, "\\u%04x", text[i]);
		else
			buffer_printf(out, "%s%c", strchr("\"\\", text[i]) ? "\\" : "", text[i]);
	buffer_puts(out, "\"");
}

static void put_cell(struct buffer *out, const Pb__SummaryCell *cell)
{
	char real[32];

	if (cell->value_case == PB__SUMMARY_CELL__VALUE_INTEGER)
		buffer_printf(out, "%lld", (long long)cell->integer);
	else if (cell->value_case == PB__SUMMARY_CELL__VALUE_REAL && isfinite(cell->real))
		buffer_puts(out, sqlite3_snprintf(sizeof(real), real, "%!.15g", cell->real));
	else if (cell->value_case == PB__SUMMARY_CELL__VALUE_TEXT)
		put_string(out, cell->text.data, cell->text.len);
	else
		buffer_puts(out, "null");
}

static void result_data(sqlite3_context *result, const struct summaries *summaries)
{
	CLEANUP(buffer_free) struct buffer data = { 0 };

	for (size_t i = 0; i < summaries->summary->n_columns; i++) {
		const char *name = summaries->summary->columns[i];

		buffer_puts(&data, i ? "," : "{");
		put_string(&data, (const uint8_t *)name, strlen(name));
		buffer_puts(&data, ":");
		put_cell(&data, summaries->row[i]);
	}
	buffer_puts(&data, "}");
	result_buffer(result, &data);
}

static void result_cell(sqlite3_context *result, const Pb__SummaryCell *cell)
{
	if (cell->value_case == PB__SUMMARY_CELL__VALUE_INTEGER)
		sqlite3_result_int64(result, cell->integer);
	else if (cell->value_case == PB__SUMMARY_CELL__VALUE_REAL)
		sqlite3_result_double(result, cell->real);
	else if (cell->value_case == PB__SUMMARY_CELL__VALUE_TEXT)
		sqlite3_result_text(result, cell->text.len ? (const char *)cell->text.data : "",
				    (int)cell->text.len, SQLITE_TRANSIENT);
}

static void summaries_column(struct cursor *cursor, sqlite3_context *result, int column)
{
	const struct summaries *summaries = (struct summaries *)cursor;
	const Pb__Summary *summary = summaries->summary;

	if (column == TS || column == DUR)
		sqlite3_result_int64(result, column == TS ? summary->ts : summary->dur);
	else if (column >= NODE && column <= PID)
		result_process(result, &cursor->scan.chunk, (enum process_part)(column - NODE));
	else if (column == RULE)
		result_text(result, summary->rule);
	else if (column == DATA)
		result_data(result, summaries);
	else if ((size_t)(column - A0) < summary->n_columns)
		result_cell(result, summaries->row[column - A0]);
}

const struct relation relation_summaries = {
	.name = "summaries",
	.columns = columns,
	.column_count = ARRAY_SIZE(columns),
	.cursor_size = sizeof(struct summaries),
	.next = summaries_next,
	.column = summaries_column,
};
