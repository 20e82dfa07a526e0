/*
 * The time sheet of a thread: plays its spans on a stack, and charges its time and samples to
 * rows.
 *
 * Time is charged only as far as records prove it. A span whose end is not known counts until it
 * was last known to be open; time in which records are missing is nobody's self time, and its
 * samples are in no span. A span that is within one of the same row adds nothing to the total.
 */
#pragma once

#include "common/profile/rows.h"
#include "common/query/open_spans.h"

/* What the sheets of a profile share. */
struct sheet_setting {
	int64_t since, until;
	bool as_tree;
	struct rows rows;
	struct namebook names;
	struct budget budget; /* for their stacks */
};

struct named_sample {
	int64_t ts;
	uint64_t period;
	const struct function_name *function;
};

/* Set the first two fields and the stack's budget, and zero the rest. */
struct sheet {
	struct sheet_setting *setting;
	struct row *root;

	struct open_spans stack;
	struct sheet_frame *frames; /* in step with the stack */
	size_t frame_count, frame_capacity;
	struct map open_rows; /* those that have a frame */
	int64_t now;          /* all before this is charged */

	struct named_sample *samples; /* by time; the sheet does not own them */
	size_t sample_count;
};

void sheet_free(struct sheet *sheet);

/* Moves on to what a run or a report lists, at that time. */
int sheet_resume(struct sheet *sheet, const struct known_process *process,
		 const struct span_listing *listing, int64_t ts);
int sheet_play(struct sheet *sheet, const struct known_process *process,
	       const struct record *record);
/* Its open spans are known to have lasted until ts. Charges them, and all samples that are left. */
int sheet_finish(struct sheet *sheet, int64_t ts);
/* Charges a sample to the spans that are open now, if any. */
int sheet_add_sample(struct sheet *sheet, const struct named_sample *sample);
