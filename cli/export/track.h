/*
 * One thread's part of a trace. It follows the thread's spans from its first record, but shows them
 * only within the cut, so what is shown can lag behind what is open. A context is a cut too: it
 * lasts from the thread's first record in it to its last.
 */
#pragma once

#include "cli/export/trace.h"
#include "common/query/open_spans.h"

/* What all tracks share. The first error sticks, and silences the listener. */
struct trace {
	const struct export_request *request;
	trace_listener *listener;
	void *user;
	int error;
	struct buffer text;   /* for one event */
	struct budget budget; /* for their open spans and slices */
};

struct track_group {
	struct trace *trace;
	struct trace_process process;
	char *node;
	int64_t ahead; /* its clock; only what a listener sees is corrected for that */
	size_t tracks_in_context;
	int64_t entered, left; /* the first and the last time that one was; 0 before that */
	bool is_announced;
};

/* Zero it, and set group, thread.tid and open.budget. */
struct track {
	struct track_group *group;
	struct trace_thread thread;
	size_t capacity; /* of thread.slices */
	bool is_announced;
	bool is_in_context; /* the request's, by its last record */
	int64_t entered;    /* when that came to be */
	struct open_spans open;
	uint64_t written; /* how many records it is known to have made, read or not */
	int64_t now;      /* the latest time of its records */
	int64_t edge;     /* of the last beginning or end that was shown */
};

/* Notes an error, if the result is one. */
void trace_check(struct trace *trace, int result);
/* Gives a mark or a counter, if it is within the cut and the context. track is NULL for the whole
 * process. */
void track_group_emit(struct track_group *group, struct track *track, struct trace_event event);

void track_free(struct track *track);
void track_rename(struct track *track, const char *name);
/* These two ignore what the track has passed already. */
void track_resume(struct track *track, const struct known_process *process,
		  const struct span_listing *listing);
void track_play(struct track *track, const struct known_process *process,
		const struct record *record);
/* Opens a slice for the call that the thread never returned from. Only track_end() may follow. */
void track_block(struct track *track, const struct known_process *process,
		 const Pb__LooseRecord *call, int64_t until);
/* Shows the slices that are open at that time. */
void track_reach(struct track *track, int64_t ts);
/* Ends what is open at that time; or at the last record, if later ones are missing. */
void track_end(struct track *track, int64_t ts);
