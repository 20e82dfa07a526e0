/* flightrec export: a snapshot or the store's windows, in a format for another viewer. */
#include "cli/export/export.h"

#include <signal.h>
#include <string.h>

#include "cli/commands/hosts.h"
#include "cli/commands/selection.h"
#include "cli/commands/source.h"
#include "cli/commands/timeline.h"
#include "cli/export/html.h"
#include "cli/export/output.h"
#include "common/analysis/timeline.h"
#include "common/util/base.h"
#include "common/util/log.h"

struct format {
	const char *name;
	export_writer *write;
	bool is_binary;
	bool needs_snapshot; /* and takes the latest, if none is named */
};

static const struct format formats[] = {
	{ "perfetto", export_perfetto, .is_binary = true },
	{ "chrome", export_chrome, .is_binary = false },
	{ "folded", export_folded, .is_binary = false },
	{ "html", export_html, .needs_snapshot = true },
	{ 0 },
};

static const struct format *find_format(const char *name)
{
	for (const struct format *format = formats; name && format->name; format++)
		if (strcmp(format->name, name) == 0)
			return format;
	return NULL;
}

static int refuse_format(const struct invocation *invocation, const char *name)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };

	for (const struct format *format = formats; format->name; format++)
		buffer_printf(&names, "%s%s", names.size ? ", " : "", format->name);
	if (!name)
		return invocation_misused(invocation, "give --format, with one of: %s",
					  buffer_string(&names));
	return invocation_misused(invocation, "'%s' is not a format; these are: %s", name,
				  buffer_string(&names));
}

/* One file that was named has to be readable, where one of many is only damage. */
static int check_readable(struct invocation *invocation, const struct format *format,
			  const char *path)
{
	struct reader *reader = NULL;
	int error = reader_open(path, NULL, NULL, &reader);

	if (error < 0 && !hosts_blame(invocation, host_of(path)))
		log_message("%s: %s", path, reader_strerror(error));
	if (error == 0 && format->needs_snapshot && reader_kind(reader) != FILE_SNAPSHOT) {
		log_message("%s is a window, and --format %s takes a snapshot", path, format->name);
		error = -EMEDIUMTYPE;
	}
	reader_free(reader);
	return error;
}

static int write_file(struct invocation *invocation, const struct format *format,
		      struct export_request *request, const char *path)
{
	CLEANUP(output_free) struct output output = { 0 };
	const char *name = path ? path : "the output";
	int error;

	/* So that a limit on the size of files is an error like any other. */
	signal(SIGXFSZ, SIG_IGN);
	if ((error = output_open(&output, path)) < 0) {
		log_errno(error, "cannot write %s", name);
		return EXIT_FAILURE;
	}
	if (format->is_binary && isatty(output.fd))
		return invocation_misused(invocation,
					  "%s is binary, and not for a terminal; give -o FILE",
					  format->name);
	request->out = output.stream;
	error = format->write(request);
	if (error < 0 && !output.error)
		log_message("cannot export the records: %s", reader_strerror(error));
	else if ((error = output_commit(&output)) < 0)
		log_errno(error, "cannot write %s", name);
	return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int write_aligned(struct invocation *invocation, const struct format *format,
			 struct export_request request, const char *path)
{
	CLEANUP(clocks_free) struct clocks clocks = { 0 };
	const char *caveat;
	int status;

	if (timeline_find_clocks(invocation, request.files, &clocks) < 0)
		return EXIT_FAILURE;
	request.clocks = &clocks;
	status = write_file(invocation, format, &request, path);
	if ((caveat = clocks_caveat(&clocks, "times are not corrected there")))
		log_message("%s", caveat);
	return status;
}

static int run_export(struct invocation *invocation)
{
	CLEANUP(path_list_free) struct path_list files = { 0 };
	const char *snapshot = invocation_argument(invocation, 0);
	const char *name = invocation_option(invocation, "format");
	const char *path = invocation_option(invocation, "output");
	const struct format *format = find_format(name);
	bool aligns =
		invocation_option(invocation, "align") || invocation_option(invocation, "context");
	struct export_request request = {
		.files = &files,
		.since = invocation->since,
		.until = invocation->until,
		.on_damage = source_damaged,
		.user = invocation,
	};
	int error;

	if (!format)
		return refuse_format(invocation, name);
	if (selection_take_context(invocation, &request.context))
		return EXIT_USAGE;
	if (aligns && format->needs_snapshot)
		return invocation_misused(
			invocation,
			"--format %s shows one whole snapshot, so it takes no --context or --align",
			format->name);
	if (!snapshot && format->needs_snapshot)
		snapshot = "latest";
	if (path && strcmp(path, "-") == 0)
		path = NULL;
	error = source_records(invocation, snapshot, &files);
	if (error == -ENOENT && format->needs_snapshot && !invocation_argument(invocation, 0))
		log_message("--format %s shows a snapshot: take one with 'flightrec snapshot PID', "
			    "or export the store's records with --format perfetto",
			    format->name);
	if (error < 0 || (snapshot && check_readable(invocation, format, files.paths[0]) < 0))
		return EXIT_FAILURE;
	if (output_is_among(path, &files))
		return invocation_misused(invocation, "%s is being exported; give -o another file",
					  path);
	return aligns ? write_aligned(invocation, format, request, path)
		      : write_file(invocation, format, &request, path);
}

const struct command command_export = {
	.name = "export",
	.arguments = "[SNAPSHOT]",
	.summary = "Write a snapshot, or else the store, in a format for another viewer",
	.details =
		"FORMAT is one of:\n"
		"  perfetto  Perfetto's protobuf: threads, spans, records and counters\n"
		"  chrome    the same as Trace Event JSON, for Chrome's DevTools\n"
		"  folded    stacks of spans with their self time, for flame graphs\n"
		"  html      one page with the report, a timeline and the records of a snapshot\n",
	.common = TAKES_DIR | TAKES_SOCKET | TAKES_HOSTS | TAKES_TIMES,
	.options =
		(const struct command_option[]){
			{ "align", 0, NULL, "put all nodes on one clock" },
			{ "context", 0, "ID",
			  "only what threads did in that context; implies --align" },
			{ "format", 0, "FORMAT", "what to write" },
			{ "output", 'o', "FILE", "where to write it (default: standard output)" },
			{ 0 },
		},
	.max_arguments = 1,
	.run = run_export,
};
