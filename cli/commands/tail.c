/* flightrec tail: records as lines, from a snapshot or from the store's windows. */
#include <poll.h>
#include <string.h>

#include "cli/commands/live.h"
#include "cli/commands/selection.h"
#include "cli/commands/source.h"
#include "cli/render/words.h"
#include "common/analysis/timeline.h"
#include "common/util/base.h"
#include "common/util/format.h"
#include "common/util/log.h"
#include "common/util/names.h"

#define DEFAULT_LINES 50
#define FOLLOW_INTERVAL_MS 200
#define NAME_COLUMNS 24

struct printer {
	struct invocation *invocation;
	bool follows;
	size_t lines;
	struct json_stream stream;
	struct buffer text;
	struct label date;   /* of the line before */
	size_t task_columns; /* the widest so far */
};

static void printer_free(struct printer *printer)
{
	buffer_free(&printer->text);
}

static json_object *line_to_json(const struct timeline_line *line)
{
	const struct entry *entry = &line->entry;
	json_object *object = json_new_object();

	json_set(object, "ts", json_of_int(entry->ts));
	json_set(object, "process", json_of_text(line->process));
	json_set(object, "pid", json_of_int(line->pid));
	json_set(object, "tid", line->tid ? json_of_int(line->tid) : NULL);
	json_set(object, "thread", json_of_known_text(line->thread_name));
	json_set(object, "seq", line->tid ? json_of_uint(entry->seq) : NULL);
	json_set(object, "kind", json_of_text(entry->kind));
	if (line->ending) {
		json_set(object, "ending", json_of_text(ending_name(line->ending)));
		return object;
	}
	if (line->lost) {
		json_set(object, "records", json_of_uint(line->lost));
		json_set(object, "cause", json_of_text(loss_cause_name(line->cause)));
		return object;
	}
	json_set(object, "context", json_of_uint(entry->context));
	json_set(object, "depth", json_of_int(entry->depth));
	json_set(object, "name", json_of_text(entry->name));
	json_set(object, "message", json_of_bytes(entry->message, entry->message_size));
	json_set_outcome(object, entry);
	return object;
}

/* The time, the process and the thread, as wide as the widest before them. */
static void put_origin(struct printer *printer, const struct timeline_line *line)
{
	const struct palette *palette = printer->invocation->palette;
	struct buffer *text = &printer->text;
	size_t width;

	buffer_printf(text, "%s%s%s ", palette->faint, format_clock(line->entry.ts, 6).text,
		      palette->reset);
	put_task(text, basename(line->exe), line->pid, NAME_COLUMNS);
	if (line->tid) {
		buffer_puts(text, " ");
		put_task(text, line->thread_name, line->tid, NAME_COLUMNS);
	}
	width = terminal_width(buffer_string(text));
	printer->task_columns = MAX(printer->task_columns, width);
	buffer_printf(text, "%*s", (int)(printer->task_columns - width) + 2, "");
}

static int print_text(struct printer *printer, const struct timeline_line *line)
{
	const struct palette *palette = printer->invocation->palette;
	struct buffer *text = &printer->text;

	print_date_if_new(&printer->date, line->entry.ts, palette, stdout);
	buffer_clear(text);
	put_origin(printer, line);
	if (line->ending)
		buffer_printf(text, "%s(%s)%s", palette->warning,
			      line->ending == PB__ENDING__HOW__HOW_MACHINE
				      ? "ended with the machine"
				      : "the recorder lost track of it here",
			      palette->reset);
	else if (line->lost)
		buffer_printf(text, "%s(%s record%s lost: %s)%s", palette->warning,
			      format_count(line->lost).text, plural(line->lost),
			      loss_cause_name(line->cause), palette->reset);
	else
		put_nested_entry(text, &line->entry, 0, palette);
	put_outcome(text, &line->entry, SIZE_MAX, palette);
	puts(buffer_string(text));
	return buffer_status(text);
}

static int print_line(void *user, const struct timeline_line *line)
{
	struct printer *printer = user;
	int error = 0;

	printer->lines++;
	if (!printer->invocation->json)
		error = print_text(printer, line);
	else if (printer->follows)
		json_print_line(line_to_json(line), stdout);
	else
		json_stream_add(&printer->stream, line_to_json(line));
	return ferror(stdout) ? -EPIPE : error;
}

static int print_new_lines(struct printer *printer, struct timeline *timeline, size_t last)
{
	CLEANUP(path_list_free) struct path_list files = { 0 };
	struct invocation *invocation = printer->invocation;
	int error = source_records(invocation, invocation_argument(invocation, 0), &files);

	if (error < 0)
		return error;
	if (!printer->follows && !invocation->json && last > DEFAULT_LINES)
		invocation_page(invocation);
	for (size_t i = 0; error == 0 && i < files.count; i++)
		error = timeline_scan(timeline, files.paths[i]);
	if (error == 0)
		error = timeline_play(timeline, last, print_line, printer);
	if (error < 0 && !ferror(stdout))
		log_message("cannot read the records: %s", reader_strerror(error));
	return error;
}

/* Watches stdout meanwhile, so that `tail -f | head` ends even if nothing more is recorded. */
static bool pause_for_more(void)
{
	struct pollfd output = { .fd = STDOUT_FILENO };

	return fflush(stdout) == 0 && poll(&output, 1, FOLLOW_INTERVAL_MS) <= 0;
}

static int take_options(const struct invocation *invocation, size_t *last, uint32_t *pid)
{
	/* As in journalctl: whoever says where to start wants all from there. */
	*last = invocation->since > INT64_MIN ? SIZE_MAX : DEFAULT_LINES;
	if (selection_take_lines(invocation, last) || selection_take_pid(invocation, pid))
		return EXIT_USAGE;
	if (invocation_option(invocation, "follow") && invocation->argument_count)
		return invocation_misused(invocation,
					  "-f follows the store, so it takes no SNAPSHOT");
	return 0;
}

static int tail(struct invocation *invocation)
{
	CLEANUP(timeline_freep) struct timeline *timeline = NULL;
	CLEANUP(printer_free)
	struct printer printer = {
		.invocation = invocation,
		.follows = invocation_option(invocation, "follow") != NULL,
		.stream = { .out = stdout },
	};
	struct timeline_options options = {
		.since = invocation->since,
		.until = invocation->until,
		.on_damage = source_damaged,
		.user = invocation,
	};
	size_t last = 0;
	int error;

	if (live_check_options(invocation, invocation_argument(invocation, 0)) ||
	    take_options(invocation, &last, &options.pid))
		return EXIT_USAGE;
	error = timeline_new(&options, &timeline);
	error = error < 0 ? log_errno(error, "cannot read the records")
			  : print_new_lines(&printer, timeline, last);
	while (error == 0 && printer.follows && pause_for_more())
		error = print_new_lines(&printer, timeline, SIZE_MAX);
	if (error < 0)
		return EXIT_FAILURE;
	if (invocation->json && !printer.follows)
		json_stream_end(&printer.stream);
	else if (printer.lines == 0 && last > 0)
		log_message("no records");
	return EXIT_SUCCESS;
}

const struct command command_tail = {
	.name = "tail",
	.arguments = "[SNAPSHOT]",
	.summary = "Print the last records of a snapshot, or else of the store, in order of time",
	.details =
		"A line has the time, the process, the thread and the record. '>' begins a span and\n"
		"'<' ends it.\n",
	.common = TAKES_DIR | TAKES_SOCKET | TAKES_HOSTS | TAKES_TIMES | TAKES_JSON | TAKES_PAGER,
	.options =
		(const struct command_option[]){
			{ "lines", 'n', "N",
			  "the last N lines, or 'all' (default: 50; all with --since)" },
			{ "follow", 'f', NULL, "go on printing records as they are stored" },
			{ "pid", 0, "PID", "only this process" },
			LIVE_OPTION,
			{ 0 },
		},
	.max_arguments = 1,
	.run = tail,
};
