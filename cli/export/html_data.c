#include "cli/export/html_data.h"

#include <inttypes.h>
#include <string.h>

#include "cli/export/html_memory.h"
#include "cli/render/words.h"
#include "common/analysis/timeline.h"
#include "common/util/base.h"
#include "common/util/names.h"
#include "common/util/text.h"

struct writer {
	const struct export_request *request;
	const struct report *report;
	FILE *out;
	struct buffer text; /* the string being made, escaped as for a terminal */
	int error;

	/* From a pass over all of the snapshot: */
	struct memory_curve memory;
	uint64_t records; /* between since and until */
	int64_t unbroken_since;
	bool is_damaged;

	int64_t first_ts; /* of the lines written */
	size_t lines;
	struct map thread_names; /* by tid */
};

static const struct palette no_colour = { "", "", "", "", "", "" };

static void writer_free(struct writer *writer)
{
	MAP_FOREACH(slot, &writer->thread_names)
		free(slot->value);
	map_free(&writer->thread_names);
	memory_curve_free(&writer->memory);
	buffer_free(&writer->text);
}

static void note_damage(void *user, const char *path, const char *what)
{
	struct writer *writer = user;

	writer->is_damaged = true;
	writer->request->on_damage(writer->request->user, path, what);
}

static int survey_chunk(struct writer *writer, struct reader *reader,
			const struct stored_chunk *chunk)
{
	const struct export_request *request = writer->request;
	struct record record;
	int r;

	for (size_t i = 0; i < chunk->summary->n_losses; i++)
		writer->unbroken_since = MAX(writer->unbroken_since, chunk->summary->losses[i]->ts);
	while ((r = reader_next_record(reader, &record)) > 0) {
		writer->records += record.ts >= request->since && record.ts <= request->until;
		if ((r = memory_curve_add(&writer->memory, chunk->process, &record)) < 0)
			break;
	}
	return r;
}

/* Only this pass reads every chunk, so it alone tells of damage. */
static int survey(struct writer *writer)
{
	CLEANUP(reader_freep) struct reader *reader = NULL;
	const struct report *report = writer->report;
	struct stored_chunk chunk;
	int r = reader_open(writer->request->files->paths[0], note_damage, writer, &reader);

	writer->unbroken_since = MAX(report->coverage.from, report->heap->since);
	while (r == 0 && (r = reader_next_chunk(reader, &chunk)) > 0)
		r = survey_chunk(writer, reader, &chunk);
	/* There is no telling which frees the damage took. */
	if (r < 0 || writer->is_damaged)
		return r;
	return memory_curve_play(&writer->memory, writer->unbroken_since, report->heap);
}

/* Writes what is in writer->text as a string, and empties it. */
static void flush_string(struct writer *writer)
{
	putc('"', writer->out);
	for (const char *at = buffer_string(&writer->text); *at; at++) {
		if (*at == '"' || *at == '\\')
			fprintf(writer->out, "\\%c", *at);
		else if (*at == '<' || (uint8_t)*at < ' ')
			fprintf(writer->out, "\\u%04x", *at);
		else
			putc(*at, writer->out);
	}
	putc('"', writer->out);
	writer->error = MIN(writer->error, buffer_status(&writer->text));
	buffer_clear(&writer->text);
}

static void write_text(struct writer *writer, const char *before, const char *text)
{
	fputs(before, writer->out);
	put_text(&writer->text, text ? text : "", SIZE_MAX);
	flush_string(writer);
}

/* A string, since a JavaScript number has only 53 bits. */
static void write_offset(struct writer *writer, const char *before, int64_t ts)
{
	fprintf(writer->out, "%s\"%" PRId64 "\"", before, report_offset(writer->report, ts));
}

static void write_entry(struct writer *writer, uint32_t tid, const struct entry *entry)
{
	write_offset(writer, "[", entry->ts);
	fprintf(writer->out, ",%" PRIu32 ",%" PRIu64 ",%" PRIu32, tid, entry->seq, entry->depth);
	write_text(writer, ",", entry->kind);
	write_text(writer, ",", entry->name);
	putc(',', writer->out);
	text_escape(&writer->text, entry->message, entry->message_size);
	put_outcome(&writer->text, entry, SIZE_MAX, &no_colour);
	flush_string(writer);
	fputs(entry->error ? ",1]" : "]", writer->out);
}

static int name_thread(struct writer *writer, uint32_t tid, const char *name)
{
	char *known = map_get(&writer->thread_names, tid), *copy;

	if (!tid || !name || !*name || (known && strcmp(known, name) == 0))
		return 0;
	copy = strdup(name);
	if (!copy || map_put(&writer->thread_names, tid, copy) < 0) {
		free(copy);
		return -ENOMEM;
	}
	free(known);
	return 0;
}

static int write_line(void *user, const struct timeline_line *line)
{
	struct writer *writer = user;
	struct entry entry = line->entry;
	char message[128];

	if (line->ending)
		return 0;
	if (line->lost) {
		snprintf(message, sizeof(message), "%" PRIu64 " lost: %s", line->lost,
			 loss_cause_name(line->cause));
		entry = (struct entry){ .ts = entry.ts,
					.seq = entry.seq,
					.kind = "loss",
					.message = message,
					.message_size = strlen(message) };
	}
	writer->first_ts = MIN(writer->first_ts, entry.ts);
	fputs(writer->lines++ ? ",\n" : "\n", writer->out);
	write_entry(writer, line->tid, &entry);
	return name_thread(writer, line->tid, line->thread_name);
}

static int write_lines(struct writer *writer)
{
	CLEANUP(timeline_freep) struct timeline *timeline = NULL;
	const struct timeline_options options = { .since = writer->request->since,
						  .until = writer->request->until };
	int error = timeline_new(&options, &timeline);

	fputs(",\n\"lines\":[", writer->out);
	if (error == 0)
		error = timeline_scan(timeline, writer->request->files->paths[0]);
	if (error == 0)
		error = timeline_play(timeline, HTML_RECORDS_MAX, write_line, writer);
	putc(']', writer->out);
	return error;
}

static void write_thread(struct writer *writer, const struct report_thread *thread)
{
	fprintf(writer->out, "{\"tid\":%" PRIu32 ",\"faulted\":%s,\"open\":[", thread->tid,
		thread->faulted ? "true" : "false");
	for (size_t i = 0; i < thread->span_count; i++) {
		fputs(i ? "," : "", writer->out);
		write_entry(writer, thread->tid, &thread->spans[i]);
	}
	fputs("],\"blocked\":", writer->out);
	if (thread->blocked.name)
		write_entry(writer, thread->tid, &thread->blocked);
	else
		fputs("null", writer->out);
	putc('}', writer->out);
}

static int write_threads(struct writer *writer)
{
	const struct report *report = writer->report;
	size_t count = 0;
	int error = 0;

	fputs(",\n\"threads\":[", writer->out);
	for (size_t i = 0; error == 0 && i < report->thread_count; i++) {
		fputs(i ? ",\n" : "\n", writer->out);
		write_thread(writer, &report->threads[i]);
		error = name_thread(writer, report->threads[i].tid, report->threads[i].name);
	}
	fputs("],\n\"names\":{", writer->out);
	MAP_FOREACH(slot, &writer->thread_names) {
		fprintf(writer->out, "%s\"%" PRIu64 "\"", count++ ? "," : "", slot->key);
		write_text(writer, ":", slot->value);
	}
	putc('}', writer->out);
	return error;
}

static void write_step(struct writer *writer, const struct memory_step *step, size_t index)
{
	write_offset(writer, index ? ",[" : "[", step->ts);
	fprintf(writer->out, ",%" PRIu64 "]", step->live);
}

/* The steps among the lines, after the one that gives the level at which those start. */
static void write_pool(struct writer *writer, const char *key, enum memory_pool pool)
{
	const struct memory_step *earlier = NULL;
	size_t count = 0;

	fprintf(writer->out, ",\n\"%s\":[", key);
	for (size_t i = 0; i < writer->memory.count && !writer->is_damaged; i++) {
		const struct memory_step *step = &writer->memory.steps[i];

		if (step->pool != pool || step->ts > writer->request->until)
			continue;
		if (step->ts < writer->first_ts) {
			earlier = step;
			continue;
		}
		if (earlier)
			write_step(writer, TAKE(earlier), count++);
		write_step(writer, step, count++);
	}
	if (earlier)
		write_step(writer, earlier, count);
	putc(']', writer->out);
}

static void write_evidence(struct writer *writer)
{
	const Pb__Report *stored = writer->report->stored;
	size_t count = 0;

	fputs(",\n\"evidence\":[", writer->out);
	for (size_t i = 0; stored->n_findings && i < stored->findings[0]->n_evidence; i++) {
		const Pb__Evidence *evidence = stored->findings[0]->evidence[i];

		if (!evidence->ts)
			continue;
		write_offset(writer, count++ ? ",[" : "[", evidence->ts);
		fprintf(writer->out, ",%" PRIu32, evidence->tid);
		write_text(writer, ",", evidence->what);
		putc(']', writer->out);
	}
	putc(']', writer->out);
}

static void write_head(struct writer *writer)
{
	const Pb__Snapshot *snapshot = &writer->report->snapshot;

	fprintf(writer->out,
		"{\"time\":\"%" PRId64 "\",\"records\":%" PRIu64
		",\"damaged\":%s,\"lowerBound\":%s",
		snapshot->time, writer->records, writer->is_damaged ? "true" : "false",
		writer->memory.is_lower_bound ? "true" : "false");
	write_offset(writer, ",\"end\":", MIN(writer->request->until, snapshot->time));
	write_offset(writer, ",\"unbrokenSince\":", writer->unbroken_since);
	write_text(writer, ",\"trigger\":", trigger_name(snapshot->trigger));
}

int html_write_data(const struct export_request *request, const struct report *report)
{
	CLEANUP(writer_free)
	struct writer writer = {
		.request = request, .report = report, .out = request->out, .first_ts = INT64_MAX
	};
	int error = survey(&writer);

	if (error < 0)
		return error;
	write_head(&writer);
	if ((error = write_lines(&writer)) < 0 || (error = write_threads(&writer)) < 0)
		return error;
	write_evidence(&writer);
	write_pool(&writer, "malloc", POOL_MALLOC);
	write_pool(&writer, "arena", POOL_ARENA);
	putc('}', request->out);
	return writer.error;
}
