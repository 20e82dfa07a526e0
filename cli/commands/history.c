/* flightrec history: the values of one name, from a snapshot or from the store's windows. */
#include <inttypes.h>
#include <string.h>

#include "cli/commands/live.h"
#include "cli/commands/selection.h"
#include "cli/commands/source.h"
#include "cli/render/value.h"
#include "common/analysis/value_history.h"
#include "common/analysis/value_name.h"
#include "common/util/base.h"
#include "common/util/format.h"
#include "common/util/log.h"
#include "common/util/names.h"

#define NAME_COLUMNS 24
#define ALIGNED_COLUMNS 40 /* a wider cell does not widen those below it */
#define SUGGESTIONS_MAX 10

enum column {
	COLUMN_TASK,
	COLUMN_VALUE,
	COLUMN_ADDRESS,
	COLUMN_COUNT
};

struct printer {
	struct invocation *invocation;
	bool names_processes;
	size_t values;
	uint64_t lost, lost_in_all; /* records; the first since the last value */
	uint64_t dropped;           /* by rules */
	struct json_stream stream;
	struct buffer text;
	struct label date;         /* of the line before */
	size_t ends[COLUMN_COUNT]; /* the furthest so far */
};

DEFINE_CLEANUP(struct value_history *, value_history_free)

static void printer_free(struct printer *printer)
{
	buffer_free(&printer->text);
}

static void print_json(struct printer *printer, const struct timeline_line *line, bool is_kept)
{
	json_object *object = json_value(&line->value, line->tid, line->thread_name);

	json_set(object, "pid", json_of_int(line->pid));
	json_set(object, "process", json_of_text(line->process));
	json_set(object, "kept", json_of_flag(is_kept));
	json_set(object, "lost_before", json_of_uint(printer->lost));
	json_stream_add(&printer->stream, object);
}

static void end_column(struct printer *printer, enum column column)
{
	size_t width = terminal_width(buffer_string(&printer->text));
	size_t start = column ? printer->ends[column - 1] : 0, *end = &printer->ends[column];

	if (!column || width <= start + ALIGNED_COLUMNS)
		*end = MAX(*end, width);
	buffer_printf(&printer->text, "%*s", (int)(MAX(*end, width) - width) + 2, "");
}

static void put_change(struct printer *printer, const struct value *value, bool is_kept)
{
	const struct palette *palette = printer->invocation->palette;
	struct buffer *text = &printer->text;

	buffer_puts(text, palette->name);
	put_text(text, value->name, SIZE_MAX);
	buffer_printf(text, "%s = ", palette->reset);
	put_value(text, value);
	end_column(printer, COLUMN_VALUE);
	buffer_puts(text, palette->faint);
	if (value->address) {
		buffer_printf(text, "at 0x%" PRIx64, value->address);
		end_column(printer, COLUMN_ADDRESS);
	}
	put_place(text, &value->place);
	buffer_puts(text, value->is_in_libc ? " (in libc)" : "");
	buffer_puts(text, palette->reset);
	if (is_kept)
		buffer_printf(text, "  %s(kept from before the snapshot's records)%s",
			      palette->warning, palette->reset);
}

static int print_text(struct printer *printer, const struct timeline_line *line, bool is_kept)
{
	const struct palette *palette = printer->invocation->palette;
	struct buffer *text = &printer->text;

	print_date_if_new(&printer->date, line->entry.ts, palette, stdout);
	buffer_clear(text);
	buffer_printf(text, "%s%s%s ", palette->faint, format_clock(line->entry.ts, 6).text,
		      palette->reset);
	if (printer->names_processes) {
		put_task(text, basename(line->exe), line->pid, NAME_COLUMNS);
		buffer_puts(text, " ");
	}
	if (line->tid)
		put_task(text, line->thread_name, line->tid, NAME_COLUMNS);
	end_column(printer, COLUMN_TASK);
	if (line->lost)
		buffer_printf(text, "%s(%s record%s lost: %s; values may be missing)%s",
			      palette->warning, format_count(line->lost).text, plural(line->lost),
			      loss_cause_name(line->cause), palette->reset);
	else
		put_change(printer, &line->value, is_kept);
	puts(buffer_string(text));
	return buffer_status(text);
}

static int print_line(void *user, const struct timeline_line *line, bool is_kept)
{
	struct printer *printer = user;
	int error = 0;

	if (line->cause == PB__LOSS__CAUSE__CAUSE_DROPPED) {
		printer->dropped += line->lost;
		return 0;
	}
	if (!printer->invocation->json)
		error = print_text(printer, line, is_kept);
	else if (!line->lost)
		print_json(printer, line, is_kept);
	printer->values += !line->lost;
	printer->lost = line->lost ? printer->lost + line->lost : 0;
	printer->lost_in_all += line->lost;
	return ferror(stdout) ? -EPIPE : error;
}

/* Lists the names that are near to wanted, or all if that is NULL, and returns how many are. */
static size_t list_names(struct buffer *out, const struct history_survey *survey,
			 const char *wanted)
{
	size_t count = 0;

	for (size_t i = 0; i < survey->name_count; i++)
		if ((!wanted || value_name_is_near(wanted, survey->names[i]->text)) &&
		    count++ < SUGGESTIONS_MAX)
			buffer_printf(out, "%s'%s'", count > 1 ? ", " : "", survey->names[i]->text);
	if (count > SUGGESTIONS_MAX)
		buffer_printf(out, " and %zu more", count - SUGGESTIONS_MAX);
	return count;
}

static void explain_nothing(const struct history_survey *survey, const char *wanted)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };

	if (survey->matching_names)
		log_message("no value of '%s' is from that time or address", wanted);
	else if (list_names(&names, survey, wanted))
		log_message("no value is called '%s'; did you mean %s?", wanted,
			    buffer_string(&names));
	else if (list_names(&names, survey, NULL))
		log_message("no value is called '%s'; the records have %s", wanted,
			    buffer_string(&names));
	else
		log_message(
			"no values are recorded; FREC_VALUE, FREC_SET and 'flightrec run --watch' record them");
}

static int print_history(struct invocation *invocation, const struct history_options *options,
			 const struct path_list *files)
{
	CLEANUP(value_history_freep) struct value_history *history = NULL;
	CLEANUP(printer_free)
	struct printer printer = { .invocation = invocation, .stream = { .out = stdout } };
	int error = value_history_new(options, &history);

	for (size_t i = 0; error == 0 && i < files->count; i++)
		error = value_history_scan(history, files->paths[i]);
	if (error == 0 && invocation_argument(invocation, 1))
		error = value_history_add_kept(history, files->paths[0]);
	if (error < 0)
		return error;
	printer.names_processes = value_history_survey(history)->matching_processes > 1;
	if (!invocation->json && value_history_survey(history)->matching_names)
		invocation_page(invocation);
	if ((error = value_history_play(history, print_line, &printer)) < 0)
		return error;
	if (invocation->json)
		json_stream_end(&printer.stream);
	if (invocation->json && printer.lost_in_all)
		log_message("%s record%s lost; values may be missing",
			    format_count(printer.lost_in_all).text, plural(printer.lost_in_all));
	if (printer.dropped)
		log_message("rules dropped %s record%s; values may be missing",
			    format_count(printer.dropped).text, plural(printer.dropped));
	if (!printer.values)
		explain_nothing(value_history_survey(history), options->name);
	return 0;
}

static int history(struct invocation *invocation)
{
	CLEANUP(path_list_free) struct path_list files = { 0 };
	struct history_options options = {
		.name = invocation_argument(invocation, 0),
		.since = invocation->since,
		.until = invocation->until,
		.on_damage = source_damaged,
		.user = invocation,
	};
	int error;

	if (!*options.name)
		return invocation_misused(invocation, "NAME is empty");
	if (live_check_options(invocation, invocation_argument(invocation, 1)) ||
	    selection_take_pid(invocation, &options.pid) ||
	    selection_take_address(invocation, &options.address))
		return EXIT_USAGE;
	if (source_records(invocation, invocation_argument(invocation, 1), &files) < 0)
		return EXIT_FAILURE;
	error = print_history(invocation, &options, &files);
	if (error < 0 && !ferror(stdout))
		log_message("cannot read the records: %s", reader_strerror(error));
	return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_history = {
	.name = "history",
	.arguments = "NAME [SNAPSHOT]",
	.summary = "List the values of a variable, from a snapshot or else from the store",
	.details =
		"NAME is the text of a FREC_VALUE or a FREC_SET, or a watched variable. A member's name\n"
		"stands for it in every struct: 'state' finds conn->state and conns[i].state.\n",
	.common = TAKES_DIR | TAKES_SOCKET | TAKES_HOSTS | TAKES_TIMES | TAKES_JSON | TAKES_PAGER,
	.options =
		(const struct command_option[]){
			{ "pid", 0, "PID", "only this process" },
			LIVE_OPTION,
			{ "address", 0, "ADDRESS", "only the object at this address" },
			{ 0 },
		},
	.min_arguments = 1,
	.max_arguments = 2,
	.run = history,
};
