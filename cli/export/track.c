#include "cli/export/track.h"

#include <malloc.h>
#include <string.h>

#include "cli/export/counters.h"
#include "common/analysis/entry.h"
#include "common/analysis/message.h"
#include "common/util/base.h"
#include "common/util/names.h"

#define WAITED_VALUE 3 /* see ROLE_LOCK_WAIT */

void trace_check(struct trace *trace, int result)
{
	if (result < 0 && !trace->error)
		trace->error = result;
}

static int64_t shown_time(const struct track_group *group, int64_t ts)
{
	return group->ahead ? MAX(clock_align(ts, group->ahead), 0) : ts;
}

static void tell(struct track_group *group, struct track *track, struct trace_event event)
{
	struct trace *trace = group->trace;

	event.ts = shown_time(group, event.ts);
	event.budget = &trace->budget;
	event.process = &group->process;
	event.thread = track ? &track->thread : NULL;
	if (!trace->error)
		trace_check(trace, trace->listener(trace->user, &event));
}

static void emit(struct track_group *group, struct track *track, struct trace_event event)
{
	struct clocks *clocks = group->trace->request->clocks;

	if (!group->is_announced && clocks)
		clocks_need(clocks, group->node);
	if (!group->is_announced)
		tell(group, NULL,
		     (struct trace_event){ .type = TRACE_PROCESS, .name = group->process.title });
	group->is_announced = true;
	if (track && !track->is_announced) {
		tell(group, track,
		     (struct trace_event){ .type = TRACE_THREAD, .name = track->thread.name });
		track->is_announced = true;
	}
	tell(group, track, event);
}

void track_group_emit(struct track_group *group, struct track *track, struct trace_event event)
{
	const struct export_request *request = group->trace->request;

	if (request->context && !group->tracks_in_context &&
	    (event.ts < group->entered || event.ts > group->left))
		return;
	if (event.ts >= request->since && event.ts <= request->until)
		emit(group, track, event);
}

static size_t bytes_of(const struct trace_slice *slice)
{
	if (!slice->name)
		return 0;
	return sizeof(*slice) + malloc_usable_size(slice->name) + slice->message.capacity;
}

void track_free(struct track *track)
{
	for (size_t i = 0; i < track->capacity; i++) {
		budget_refund(&track->group->trace->budget, bytes_of(&track->thread.slices[i]));
		free(track->thread.slices[i].name);
		buffer_free(&track->thread.slices[i].message);
	}
	free(track->thread.slices);
	open_spans_free(&track->open);
}

void track_rename(struct track *track, const char *name)
{
	if (!*name || strcmp(track->thread.name, name) == 0)
		return;
	snprintf(track->thread.name, sizeof(track->thread.name), "%s", name);
	track->is_announced = false;
}

/* Gives a beginning or an end, moved into the cut, and to no earlier than the one before. */
static void emit_edge(struct track *track, struct trace_event *event)
{
	const struct export_request *request = track->group->trace->request;
	int64_t since = request->context ? MAX(request->since, track->entered) : request->since;

	if (event->ts < since || event->ts > request->until)
		event->edge = "cut";
	event->ts = MIN(MAX(event->ts, MAX(since, track->edge)), request->until);
	event->elapsed = (uint64_t)event->ts - (uint64_t)track->edge;
	track->edge = event->ts;
	emit(track->group, track, *event);
}

static void push(struct track *track, const char *category, const char *name,
		 const struct buffer *message, int64_t ts)
{
	struct trace_thread *thread = &track->thread;
	struct trace *trace = track->group->trace;
	struct trace_slice *slice;
	struct trace_event begin = {
		.type = TRACE_BEGIN,
		.ts = ts,
		.category = category,
		.name = name,
		.message = (const char *)message->data,
		.message_size = message->size,
	};

	trace_check(trace, ARRAY_RESERVE(thread->slices, track->capacity, thread->depth + 1));
	if (trace->error)
		return;
	emit_edge(track, &begin);
	slice = &thread->slices[thread->depth];
	budget_refund(&trace->budget, bytes_of(slice));
	slice->ts = shown_time(track->group, begin.ts);
	slice->category = category;
	slice->edge = begin.edge;
	buffer_clear(&slice->message);
	buffer_append(&slice->message, message->data, message->size);
	slice->path = hash_bytes(thread->depth ? slice[-1].path : 0, name, strlen(name) + 1);
	free(slice->name);
	slice->name = strdup(name);
	trace_check(trace, slice->name ? buffer_status(&slice->message) : -ENOMEM);
	trace_check(trace, budget_spend(&trace->budget, bytes_of(slice)));
	thread->depth++;
}

static void pop_to(struct track *track, size_t depth, int64_t ts, const char *edge)
{
	for (; track->thread.depth > depth; track->thread.depth--)
		emit_edge(track,
			  &(struct trace_event){ .type = TRACE_END, .ts = ts, .edge = edge });
}

static bool is_past_cut(const struct track *track)
{
	return track->now > track->group->trace->request->until;
}

static bool is_out_of_context(const struct track *track)
{
	return track->group->trace->request->context && !track->is_in_context;
}

void track_reach(struct track *track, int64_t ts)
{
	struct trace *trace = track->group->trace;

	if (is_out_of_context(track) || is_past_cut(track) ||
	    MAX(ts, track->now) < trace->request->since)
		return;
	while (!trace->error && track->thread.depth < track->open.count) {
		struct open_span *span = &track->open.spans[track->thread.depth];

		if (span->ts > trace->request->until)
			break;
		push(track, "span", buffer_string(&span->name), &span->message, span->ts);
	}
}

/* Tells a span from any other of its thread. */
static uint64_t identity_of(const struct open_span *span)
{
	return hash_bytes(span->depth, &span->tick, sizeof(span->tick));
}

void track_resume(struct track *track, const struct known_process *process,
		  const struct span_listing *listing)
{
	size_t depth = MIN(track->thread.depth, track->open.count), kept = 0;
	AUTO_FREE uint64_t *shown = calloc(depth + 1, sizeof(*shown));

	trace_check(track->group->trace, shown ? 0 : -ENOMEM);
	if (!shown || listing->seq < track->open.seq)
		return;
	for (size_t i = 0; i < depth; i++)
		shown[i] = identity_of(&track->open.spans[i]);
	track->open.with_messages = true;
	trace_check(track->group->trace, open_spans_resume(&track->open, process, listing));
	while (kept < MIN(depth, track->open.count) &&
	       shown[kept] == identity_of(&track->open.spans[kept]))
		kept++;
	pop_to(track, kept, track->now, "lost");
}

static const struct buffer *describe(struct trace *trace, const Pb__Site *site,
				     const struct record *record)
{
	struct buffer *text = &trace->text;
	struct record_value result;
	char name[ERRNO_NAME_SIZE];

	buffer_clear(text);
	record_message(text, site, record);
	if (record_result(record, &result)) {
		buffer_puts(text, text->size ? " = " : "= ");
		record_value_print(text, &result);
	}
	if (record->error && record->shape->kind == SITE_CALL)
		buffer_printf(text, " %s", errno_name(record->error, name));
	trace_check(trace, buffer_status(text));
	return text;
}

/* A wait for a lock is recorded when it is over, with its length. */
static bool wait_start(const Pb__Site *site, const struct record *record, int64_t *start)
{
	struct record_value waited;

	return site && site->role >= ROLE_LOCK_WAIT && site->role <= ROLE_LOCK_WAIT_TIMED &&
	       record_value(record, WAITED_VALUE, &waited) &&
	       !__builtin_sub_overflow(record->ts, waited.word, start);
}

static void play_point(struct track *track, const Pb__Site *site, const struct record *record)
{
	struct trace *trace = track->group->trace;
	int64_t start = record->ts;
	bool is_wait = wait_start(site, record, &start);
	size_t depth = track->thread.depth;
	const struct buffer *text;

	if (record->ts < trace->request->since || start > trace->request->until)
		return;
	text = describe(trace, site, record);
	if (is_wait) {
		push(track, "wait", site->name, text, start);
		pop_to(track, depth, record->ts, NULL);
		return;
	}
	emit(track->group, track,
	     (struct trace_event){ .type = TRACE_MARK,
				   .ts = record->ts,
				   .category = record_kind_name(record),
				   .name = site_name(site),
				   .message = (const char *)text->data,
				   .message_size = text->size });
}

static void enter_context(struct track *track, const Pb__Site *site, const struct record *record)
{
	struct track_group *group = track->group;

	if (!track->is_in_context) {
		int64_t start;

		track->entered = wait_start(site, record, &start) ? start : record->ts;
		track->is_in_context = true;
		group->tracks_in_context++;
	}
	group->entered = group->entered ? MIN(group->entered, track->entered) : track->entered;
	group->left = MAX(group->left, record->ts);
}

/* A span often ends just after its context, and is then shown whole. */
static void leave_context(struct track *track, const struct record *record)
{
	if (!track->is_in_context)
		return;
	if (record->is_end) {
		open_spans_end(&track->open, record);
		pop_to(track, track->open.count, record->ts, NULL);
	}
	pop_to(track, 0, track->now, "cut");
	track->is_in_context = false;
	track->group->tracks_in_context--;
}

void track_play(struct track *track, const struct known_process *process,
		const struct record *record)
{
	const Pb__Site *site = map_get(&process->sites, record->site);
	uint64_t context = track->group->trace->request->context;

	if (record->seq < track->open.seq || is_past_cut(track))
		return;
	if (context && record->context == context)
		enter_context(track, site, record);
	else
		leave_context(track, record);
	track_reach(track, record->ts);
	track->open.seq = record->seq + 1;
	if (record->is_end) {
		open_spans_end(&track->open, record);
		pop_to(track, track->open.count, record->ts, NULL);
	} else if (record->shape->kind == SITE_SPAN) {
		trace_check(track->group->trace, open_spans_begin(&track->open, process, record));
		pop_to(track, track->open.count - 1, track->now, "lost");
		track_reach(track, record->ts);
	} else if (!is_out_of_context(track)) {
		play_point(track, site, record);
	}
	if (!is_out_of_context(track))
		counters_emit(track->group, site, record);
	track->now = MAX(track->now, record->ts);
	if (is_past_cut(track))
		pop_to(track, 0, track->now, NULL);
}

void track_block(struct track *track, const struct known_process *process,
		 const Pb__LooseRecord *call, int64_t until)
{
	CLEANUP(entry_free) struct entry entry = { 0 };
	struct trace *trace = track->group->trace;

	if (is_out_of_context(track) || is_past_cut(track) || until < trace->request->since ||
	    call->ts > trace->request->until)
		return;
	track_reach(track, until);
	trace_check(trace, entry_init_blocked(&entry, NULL, process, call));
	buffer_clear(&trace->text);
	buffer_append(&trace->text, entry.message, entry.message_size);
	trace_check(trace, buffer_status(&trace->text));
	push(track, "wait", entry.name, &trace->text, call->ts);
}

void track_end(struct track *track, int64_t ts)
{
	bool is_whole = track->written <= track->open.seq;

	ts = is_whole ? MAX(ts, track->now) : track->now;
	track_reach(track, ts);
	pop_to(track, 0, ts, is_whole ? "open" : "lost");
}
