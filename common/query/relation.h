/*
 * A table is a list of columns and a cursor that steps through its rows. This file is all of
 * SQLite's virtual table interface that the tables need to know.
 */
#pragma once

#include "common/analysis/message.h"
#include "common/analysis/place.h"
#include "common/query/filter.h"
#include "common/query/scan.h"

/* "INT" in the name gives it the affinity of an integer. */
#define ADDRESS_TYPE "ADDRESS INTEGER"

#define RELATION_PARAMETERS_MAX 3

struct relation_column {
	const char *name, *type;
	enum filter_key key;
};

/* The first member of each table's own cursor, the rest of which is zero at the start of a scan. */
struct cursor {
	sqlite3_vtab_cursor base;
	const struct relation *relation;
	struct scan scan;
	struct filter filter;
	unsigned used; /* a bit for each column that the statement can ask for */
	bool by_name;  /* the rows must come in the order of their FILTER_NAME column */
	sqlite3_value *parameters[RELATION_PARAMETERS_MAX];
	int64_t row_id;
	bool at_end;
};

struct relation {
	const char *name;
	const struct relation_column *columns;
	size_t column_count;
	size_t cursor_size;
	/* A table that is called like a function has its parameters as its last columns. */
	size_t parameter_count;
	/* After its columns come those for the statement's arg(), in their order. */
	bool has_args;
	/* Whether it is worth while to give the rows by name. Can be NULL. */
	bool (*can_group)(struct dataset *dataset, unsigned used, const char *plan);
	/* 1 with a row, 0 at the end, or -errno. */
	int (*next)(struct cursor *cursor);
	/* Sets the result, or leaves it NULL. */
	void (*column)(struct cursor *cursor, sqlite3_context *result, int column);
	/* Frees what the table's part of the cursor holds. Can be NULL. */
	void (*release)(struct cursor *cursor);
};

extern const struct relation relation_events, relation_spans, relation_losses, relation_samples,
	relation_processes, relation_threads, relation_allocations, relation_snapshots,
	relation_frames, relation_nodes, relation_allocation_at, relation_summaries;

int relation_register(const struct relation *relation, sqlite3 *db, struct dataset *dataset);

/* Each copies the text: SQLite can hold a value for longer than a scan holds its file. */
void result_text(sqlite3_context *result, const char *text);
void result_buffer(sqlite3_context *result, const struct buffer *text);
void result_value(sqlite3_context *result, const struct record_value *value);
/* Each leaves NULL for "" or 0, which is how files say "unknown" and "none". */
void result_known_text(sqlite3_context *result, const char *text);
void result_known_integer(sqlite3_context *result, uint64_t value);
/* Each leaves NULL unless the process ended in that way. The ending can be NULL. */
void result_signal(sqlite3_context *result, const Pb__Ending *ending);
void result_exit_code(sqlite3_context *result, const Pb__Ending *ending);

enum process_part {
	PROCESS_NODE,
	PROCESS_ID,
	PROCESS_PID,
};

void result_process(sqlite3_context *result, const struct stored_chunk *chunk,
		    enum process_part part);

enum place_part {
	PLACE_FUNCTION,
	PLACE_FILE,
	PLACE_LINE,
	PLACE_MODULE,
};

void result_place(sqlite3_context *result, const struct place *place, enum place_part part);
