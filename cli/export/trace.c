/*
 * Plays files in their order, each record on the track of its thread. After each file it lets go
 * of the processes that have ended and of the threads with no open span, so that memory does not
 * grow with the store.
 */
#include "cli/export/trace.h"

#include <inttypes.h>
#include <string.h>

#include "cli/export/track.h"
#include "common/analysis/cut.h"
#include "common/util/base.h"
#include "common/util/names.h"
#include "common/util/os.h"
#include "proto/file/chunk_edit.h"

#define FIRST_SPARE_PID (1U << 22) /* Linux gives out none from here on */

struct process {
	struct track_group group;
	struct map tracks; /* by thread instance */
	int64_t end;       /* the latest time that it is known to have lived */
};

struct play {
	struct trace trace;
	struct cut cut;
	struct map processes;
	uint8_t *taken_pids; /* a bit for each */
	uint32_t spare_pids; /* how many were given out */
};

static void process_end(struct process *process)
{
	MAP_FOREACH(entry, &process->tracks) {
		track_end(entry->value, process->end);
		track_free(entry->value);
		free(entry->value);
	}
	map_free(&process->tracks);
	free(process->group.process.program);
	free(process->group.process.title);
	free(process->group.node);
	free(process);
}

/* Viewers know a process by its pid alone, which an exec, a reuse or another node can repeat. */
static uint32_t take_pid(struct play *play, uint32_t pid)
{
	if (pid == 0 || pid >= FIRST_SPARE_PID || play->taken_pids[pid / 8] & 1U << pid % 8)
		return FIRST_SPARE_PID + play->spare_pids++;
	play->taken_pids[pid / 8] |= (uint8_t)(1U << pid % 8);
	return pid;
}

static const struct clock_offset *offset_of(const struct export_request *request,
					    const Pb__Process *info)
{
	static const struct clock_offset none;

	return request->clocks ? clocks_find(request->clocks, info->node) : &none;
}

static int describe_process(struct track_group *group, const Pb__Process *info)
{
	const struct clock_offset *offset = offset_of(group->trace->request, info);
	struct trace_process *process = &group->process;
	CLEANUP(buffer_free) struct buffer title = { 0 };
	const char *program = *info->exe ? basename(info->exe) : "?";

	buffer_puts(&title, program);
	if (process->pid != info->pid)
		buffer_printf(&title, "[%u]", info->pid);
	if (*info->node)
		buffer_printf(&title, " on %s", info->node);
	if (offset)
		group->ahead = offset->ahead;
	else
		buffer_puts(&title, " (clock offset unknown)");
	group->node = strdup(info->node);
	process->program = strdup(program);
	process->title = strdup(buffer_string(&title));
	return group->node && process->program && process->title ? buffer_status(&title) : -ENOMEM;
}

static uint64_t key_of(const struct known_process *known)
{
	return hash_bytes(0, known->id, sizeof(known->id));
}

/* These two return NULL once there is an error. */
static struct process *find_process(struct play *play, const struct known_process *known)
{
	struct process *process = map_get(&play->processes, key_of(known));

	if (!process) {
		process = calloc(1, sizeof(*process));
		if (!process || map_put(&play->processes, key_of(known), process) < 0) {
			free(process);
			trace_check(&play->trace, -ENOMEM);
			return NULL;
		}
		process->group.trace = &play->trace;
		process->group.process.pid = take_pid(play, known->info->pid);
		trace_check(&play->trace, describe_process(&process->group, known->info));
	}
	return play->trace.error ? NULL : process;
}

static struct track *find_track(struct process *process, uint64_t instance, uint32_t tid)
{
	uint64_t key = instance ? instance : ~(uint64_t)tid;
	struct track *track = map_get(&process->tracks, key);

	if (!track) {
		track = malloc(sizeof(*track));
		if (!track || map_put(&process->tracks, key, track) < 0) {
			free(track);
			trace_check(process->group.trace, -ENOMEM);
			return NULL;
		}
		*track = (struct track){ .group = &process->group,
					 .thread.tid = tid,
					 .open.budget = &process->group.trace->budget };
	}
	return process->group.trace->error ? NULL : track;
}

/* Its message is what was put in new_text(). */
static void mark(struct process *process, struct track *track, int64_t ts, const char *category,
		 const char *name)
{
	struct trace *trace = process->group.trace;

	trace_check(trace, buffer_status(&trace->text));
	track_group_emit(&process->group, track,
			 (struct trace_event){ .type = TRACE_MARK,
					       .ts = ts,
					       .category = category,
					       .name = name,
					       .message = (const char *)trace->text.data,
					       .message_size = trace->text.size });
}

static struct buffer *new_text(struct process *process)
{
	buffer_clear(&process->group.trace->text);
	return &process->group.trace->text;
}

static void play_loss(struct process *process, const Pb__Loss *loss)
{
	struct track *track = loss->thread ? find_track(process, loss->thread, loss->tid) : NULL;

	if (!loss->records)
		return;
	if (track)
		track->written = MAX(track->written, loss->seq + loss->records);
	buffer_printf(new_text(process), "records=%" PRIu64 " cause=%s", loss->records,
		      loss_cause_name(loss->cause));
	mark(process, track, loss->ts, "loss", "records lost");
}

static void play_drop(struct process *process, const Pb__Chunk *summary, const Pb__Loss *drop)
{
	struct track *track = find_track(process, drop->thread, drop->tid);

	if (!track)
		return;
	track->open.seq = chunk_skip_dropped(summary, drop->thread, track->open.seq);
	buffer_printf(new_text(process), "records=%" PRIu64, drop->records);
	mark(process, track, drop->ts, "drop", "records dropped");
}

static void play_records(struct process *process, struct reader *reader,
			 const struct stored_chunk *chunk)
{
	const struct known_process *known = chunk->process;
	const Pb__Run *run = NULL;
	struct track *track = NULL;
	struct record record;
	int result = 0;

	while (!process->group.trace->error && (result = reader_next_record(reader, &record)) > 0) {
		if (!track || record.run != run) {
			run = record.run;
			if (!(track = find_track(process, run->thread, run->tid)))
				return;
			track_rename(track, run->name);
			track->open.seq =
				chunk_skip_dropped(chunk->summary, run->thread, track->open.seq);
			track_resume(track, known,
				     &(struct span_listing){ run->seq, run->depth, run->spans,
							     run->n_spans });
		}
		track_play(track, known, &record);
	}
	trace_check(process->group.trace, result);
}

/* A thread that is in the context leaves it by a record, which any chunk can have. */
static bool touches_context(const struct process *process, const Pb__Chunk *summary)
{
	uint64_t context = process->group.trace->request->context;

	return !context || process->group.tracks_in_context ||
	       summary->contexts & chunk_context_bit(context);
}

static void play_chunk(struct play *play, struct reader *reader, const struct stored_chunk *chunk)
{
	struct process *process = find_process(play, chunk->process);
	const Pb__Chunk *summary = chunk->summary;

	if (!process)
		return;
	process->end = MAX(process->end, summary->last_ts);
	if (touches_context(process, summary) && cut_needs(&play->cut, chunk))
		play_records(process, reader, chunk);
	/* The summary also counts the records that damage kept from us. */
	for (size_t i = 0; i < summary->n_runs; i++) {
		const Pb__Run *run = summary->runs[i];
		struct track *track = find_track(process, run->thread, run->tid);

		if (track)
			track->written = MAX(track->written, run_end_seq(run));
	}
	for (size_t i = 0; i < summary->n_losses; i++)
		play_loss(process, summary->losses[i]);
	for (size_t i = 0; i < summary->n_drops; i++)
		play_drop(process, summary, summary->drops[i]);
}

static void describe_ending(struct buffer *text, const Pb__Ending *ending)
{
	char name[SIGNAL_NAME_SIZE];

	if (ending->how == PB__ENDING__HOW__HOW_SIGNALLED)
		buffer_puts(text, signal_name(ending->status, name));
	else if (ending->how == PB__ENDING__HOW__HOW_EXITED)
		buffer_printf(text, "status=%u", ending->status);
	else
		buffer_puts(text, ending_name(ending->how));
}

/* Where records go on past the report, its spans and its call are out of date. */
static struct track *play_reported(struct process *process, const struct known_process *known,
				   const Pb__Thread *thread)
{
	struct track *track = find_track(process, thread->thread, thread->tid);

	if (!track || thread->seq < track->open.seq)
		return track;
	track_rename(track, thread->name);
	track_resume(track, known,
		     &(struct span_listing){ thread->seq, thread->depth, thread->spans,
					     thread->n_spans });
	track_reach(track, process->end);
	if (thread->blocked)
		track_block(track, known, thread->blocked, process->end);
	return track;
}

static void play_snapshot(struct play *play, const struct reader *reader)
{
	const struct known_process *known = reader_snapshot_process(reader);
	const Pb__Snapshot *snapshot = reader_snapshot(reader);
	const Pb__Report *report = reader_report(reader);
	const char *trigger = trigger_name(snapshot->trigger);
	struct process *process = find_process(play, known);
	struct track *faulted = NULL;
	struct buffer *text;

	if (!process)
		return;
	process->end = MAX(process->end, snapshot->time);
	for (size_t i = 0; report && i < report->n_threads; i++) {
		struct track *track = play_reported(process, known, report->threads[i]);

		if (report->threads[i]->faulted)
			faulted = track;
	}
	text = new_text(process);
	if (snapshot->ending)
		describe_ending(text, snapshot->ending);
	else
		buffer_puts(text, snapshot->reason);
	if (report && report->n_findings)
		buffer_printf(text, "%s%s", text->size ? ": " : "", report->findings[0]->summary);
	mark(process, faulted, snapshot->time, "fault", trigger ? trigger : "unknown");
}

static void forget_idle_tracks(struct process *process)
{
	struct map busy = { 0 };

	MAP_FOREACH(entry, &process->tracks) {
		struct track *track = entry->value;
		bool is_busy = track->open.count || track->is_in_context;
		int result = is_busy ? map_put(&busy, entry->key, track) : 1;

		trace_check(process->group.trace, result);
		if (!is_busy || result < 0) {
			track_free(track);
			free(track);
		}
	}
	map_free(&process->tracks);
	process->tracks = busy;
}

static void leave_process(struct play *play, const struct known_process *known)
{
	const Pb__Ending *ending = known->info->ending;
	struct process *process = find_process(play, known);
	const char *trigger = ending ? trigger_name(ending->trigger) : NULL;

	if (!process)
		return;
	if (ending) {
		process->end = MAX(process->end, ending->time);
		describe_ending(new_text(process), ending);
		mark(process, NULL, ending->time, trigger ? "fault" : "ending",
		     trigger ? trigger : "ended");
	}
	if (ending && ending->how != PB__ENDING__HOW__HOW_UNTRACED)
		process_end(map_remove(&play->processes, key_of(known)));
	else
		forget_idle_tracks(process);
}

static void play_file(struct play *play, const char *path)
{
	const struct export_request *request = play->trace.request;
	CLEANUP(reader_freep) struct reader *reader = NULL;
	int result = reader_open(path, request->on_damage, request->user, &reader);
	struct stored_chunk chunk;

	while (result >= 0 && !play->trace.error &&
	       (result = reader_next_chunk(reader, &chunk)) > 0)
		play_chunk(play, reader, &chunk);
	/* A file that is gone was trimmed since it was listed. */
	if (result < 0 && result != -ENOENT)
		request->on_damage(request->user, path, reader_strerror(result));
	if (!reader)
		return;
	if (reader_snapshot_process(reader))
		play_snapshot(play, reader);
	else
		MAP_FOREACH(entry, reader_processes(reader))
			leave_process(play, entry->value);
}

int trace_play(const struct export_request *request, trace_listener *listener, void *user)
{
	AUTO_FREE uint8_t *taken_pids = calloc(FIRST_SPARE_PID / 8, 1);
	struct play play = {
		.trace = { .request = request, .listener = listener, .user = user },
		.cut = { .since = request->since, .until = request->until },
		.taken_pids = taken_pids,
	};

	if (!taken_pids)
		return -ENOMEM;
	for (size_t i = 0; !play.trace.error && i < request->files->count; i++)
		trace_check(&play.trace, cut_survey(&play.cut, request->files->paths[i]));
	for (size_t i = 0; !play.trace.error && i < request->files->count; i++)
		play_file(&play, request->files->paths[i]);
	MAP_FOREACH(entry, &play.processes)
		process_end(entry->value);
	map_free(&play.processes);
	cut_free(&play.cut);
	buffer_free(&play.trace.text);
	return play.trace.error;
}

/* Lowers *earliest to a time of that process, as it would be shown. */
static void note_time(const struct export_request *request, const struct known_process *known,
		      int64_t ts, int64_t *earliest)
{
	const struct clock_offset *offset = offset_of(request, known->info);

	ts = clock_align(MAX(ts, request->since), offset ? offset->ahead : 0);
	*earliest = MIN(*earliest, ts);
}

static void note_times(const struct export_request *request, const char *path, int64_t *earliest)
{
	CLEANUP(reader_freep) struct reader *reader = NULL;
	struct stored_chunk chunk;

	if (reader_open(path, NULL, NULL, &reader) < 0)
		return;
	while (reader_next_chunk(reader, &chunk) > 0) {
		const Pb__Chunk *summary = chunk.summary;

		note_time(request, chunk.process, summary->first_ts, earliest);
		for (size_t i = 0; i < summary->n_runs; i++)
			if (summary->runs[i]->n_spans)
				note_time(request, chunk.process, summary->runs[i]->spans[0]->ts,
					  earliest);
	}
	MAP_FOREACH(entry, reader_processes(reader)) {
		const struct known_process *known = entry->value;

		if (known->info->started)
			note_time(request, known, known->info->started, earliest);
	}
}

int64_t trace_origin(const struct export_request *request)
{
	int64_t earliest = INT64_MAX;

	for (size_t i = 0; i < request->files->count; i++)
		note_times(request, request->files->paths[i], &earliest);
	return earliest == INT64_MAX ? 0 : MAX(earliest, 0) / NS_PER_S * NS_PER_S;
}
