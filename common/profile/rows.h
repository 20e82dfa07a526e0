/* The rows of a profile, which form a tree. There is a limit to their number, and to its height. */
#pragma once

#include "common/analysis/namebook.h"
#include "common/profile/durations.h"

#define ROW_DEPTH_MAX 128

enum row_kind {
	ROW_THREAD,
	ROW_SPAN,
	ROW_FUNCTION, /* that samples fell in */
};

struct row {
	enum row_kind kind;
	bool is_rest; /* it stands for all of its parent's that are past the limits */
	const struct function_name *name; /* NULL then, and for a nameless thread */
	struct row *parent;
	struct row **children; /* after rows_sort(), the most costly first */
	size_t n_children;
	unsigned depth;    /* 0 for the root */
	uint32_t pid, tid; /* of a thread */

	uint64_t count, unfinished; /* spans, and those of them whose end is not known */
	uint64_t total, self;
	struct durations durations; /* of the finished ones */
	uint64_t samples, cpu;      /* with those of the spans within */
};

/* A zeroed one has only its root. */
struct rows {
	struct arena arena;
	struct row root;
	struct map by_key;
	bool overflowed;
};

void rows_free(struct rows *rows);
/* Finds or adds a child; NULL without memory. id tells apart threads of the same name. */
struct row *rows_child(struct rows *rows, struct row *parent, enum row_kind kind,
		       const struct function_name *name, uint64_t id);
/* Also drops the rows in which nothing was counted. */
void rows_sort(struct rows *rows);
