/*
 * The open spans of one thread, as far as their beginnings are known, so depths can be missing.
 * It copies what it keeps: a span outlives the file that it began in.
 */
#pragma once

#include "common/query/statement.h"
#include "common/store/reader.h"
#include "common/util/budget.h"

struct open_span {
	uint32_t depth;
	uint64_t tick; /* with the depth, tells it from any other span of its thread */
	int64_t ts;
	struct buffer name, message;
	struct buffer args; /* for each, a struct record_value and the bytes of its string */
};

/* What a run or a report says of a thread, just before one of its records. */
struct span_listing {
	uint64_t seq; /* of that record */
	uint32_t depth;
	Pb__LooseRecord *const *spans;
	size_t count;
};

/* Zero it, and set the budget. Adding a span fails with -E2BIG once that is spent. */
struct open_spans {
	struct open_span *spans; /* outermost first; those past count keep their memory */
	size_t count, capacity;
	uint64_t seq;          /* the stack is that before this record */
	struct budget *budget; /* shared by the stacks of one reading */
	uint64_t held;         /* its share of that */
	bool with_messages;
	const struct statement *statement; /* whose arg() values to keep; can be NULL */
};

void open_spans_free(struct open_spans *stack);

/* It points into the span. One that the span lacks is a null string. */
struct record_value open_span_arg(const struct open_span *span, size_t index);

/* Moves on to the listing. After a gap, only the spans that it proves to be still open stay. */
int open_spans_resume(struct open_spans *stack, const struct known_process *process,
		      const struct span_listing *listing);
int open_spans_begin(struct open_spans *stack, const struct known_process *process,
		     const struct record *record);
/* The span that an end record closes, valid until the next change; NULL if it is not known. */
const struct open_span *open_spans_end(struct open_spans *stack, const struct record *record);
