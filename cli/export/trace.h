/*
 * Records as trace viewers want them: slices, marks and counters, on the tracks of threads and
 * processes. A track's slices nest, all of them end, and their times never go back, whatever was
 * lost or cut. Events are not in order across tracks. No text here is escaped.
 */
#pragma once

#include "cli/export/export.h"
#include "common/util/budget.h"

#define THREAD_NAME_MAX 63 /* Linux keeps 15 bytes */

struct trace_process {
	uint32_t pid; /* unique in the trace, so not always the real one */
	char *program;
	char *title; /* with the node, and the real pid if that differs */
};

struct trace_slice {
	int64_t ts; /* these are as in its TRACE_BEGIN */
	const char *category, *edge;
	char *name;
	struct buffer message;
	uint64_t path; /* a hash of its name and those of the slices around it */
};

struct trace_thread {
	uint32_t tid;
	char name[THREAD_NAME_MAX + 1]; /* empty if unknown */
	struct trace_slice *slices;     /* those open just before the event, outermost first */
	size_t depth;
};

enum trace_type {
	TRACE_PROCESS, /* these two come before a track's first use, and can come again */
	TRACE_THREAD,
	TRACE_BEGIN,
	TRACE_END,
	TRACE_MARK,
	TRACE_COUNTER,
};

struct trace_event {
	enum trace_type type;
	int64_t ts;
	const struct budget *budget; /* what the play holds now */
	const struct trace_process *process;
	const struct trace_thread *thread; /* NULL if it is about the whole process */
	const char *category, *name;       /* for a TRACE_END, see the innermost slice */
	const char *message;               /* can hold zero bytes */
	size_t message_size;
	const char *edge; /* why a slice did not really begin or end here; or NULL */
	uint64_t elapsed; /* since the thread's last TRACE_BEGIN or TRACE_END, in these two */

	bool is_real; /* a counter's value is in real, and finite; else in integer */
	int64_t integer;
	double real;
};

/* A result below 0 stops the play, and is its result. */
typedef int trace_listener(void *user, const struct trace_event *event);

int trace_play(const struct export_request *request, trace_listener *listener, void *user);
/* A whole second that is no later than the trace's events, from the chunks' summaries. */
int64_t trace_origin(const struct export_request *request);
