/* flightrec show: the report of one snapshot. */
#include "cli/commands/show.h"

#include <string.h>

#include "cli/commands/hosts.h"
#include "cli/commands/reach.h"
#include "cli/commands/source.h"
#include "cli/render/report.h"
#include "common/store/series.h"
#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/moment.h"

#define SHORT_ID 8
#define HINT_PATH_MAX 60 /* what a line has room for */

/* The store that the file is in, under the name that its id gives it; or NULL. */
static char *store_of(const char *path, const char *id)
{
	AUTO_FREE char *real = origin_of(path) ? strdup(path) : realpath(path, NULL);
	char ending[64];
	size_t size = (size_t)snprintf(ending, sizeof(ending), "/%s/%s" SNAPSHOT_SUFFIX,
				       store_folder_name(STORE_SNAPSHOTS), id);

	if (!real || strlen(real) <= size || strcmp(real + strlen(real) - size, ending) != 0)
		return NULL;
	real[strlen(real) - size] = '\0';
	return TAKE(real);
}

/* The path, if it fits the line and can be pasted into a shell as it is. */
static const char *path_or(const char *path, const char *placeholder)
{
	bool plain = !strpbrk(path, " \t\n!\"#$&'()*;<>?[\\]^`{|}~");

	return plain && strlen(path) <= HINT_PATH_MAX ? path : placeholder;
}

static void name_snapshot(struct buffer *out, const char *path, const char *store, const char *id)
{
	if (!store)
		buffer_puts(out, path_or(path, "FILE"));
	else if (host_of(store))
		buffer_printf(out, "--host %s %.*s", path_or(host_of(store)->label, "HOST"),
			      SHORT_ID, id);
	else if (reach_includes(store))
		buffer_printf(out, "%.*s", SHORT_ID, id);
	else if (reach_socket_of(store))
		buffer_printf(out, "--socket %s %.*s", path_or(reach_socket_of(store), "PATH"),
			      SHORT_ID, id);
	else
		buffer_printf(out, "--dir %s %.*s", path_or(store, "STORE"), SHORT_ID, id);
}

static int print_text(const struct report *report, const char *path, bool full, FILE *out)
{
	CLEANUP(buffer_free) struct buffer more = { 0 };
	AUTO_FREE char *store = store_of(path, report->snapshot.id);
	struct report_setting setting = {
		.occurrence = series_occurrence(&report->snapshot,
						moment_midnight(report->snapshot.time, 0)),
		.full = full,
	};
	int error;

	name_snapshot(&more, path, store, report->snapshot.id);
	setting.more = buffer_string(&more);
	error = report_print(report, &setting, out);
	return error < 0 ? log_errno(error, "cannot show %s", path) : 0;
}

static int load(struct invocation *invocation, const char *path, struct report **report)
{
	int error = report_load(path, source_damaged, invocation, report);

	if (error == -EMEDIUMTYPE)
		log_message("%s is a window, not a snapshot; 'flightrec tail' reads it", path);
	else if (error < 0 && !hosts_blame(invocation, host_of(path)))
		log_message("%s: %s", path, reader_strerror(error));
	return error;
}

int show_snapshot(const char *path, FILE *out)
{
	CLEANUP(report_freep) struct report *report = NULL;
	struct invocation invocation = { 0 };
	int error = load(&invocation, path, &report);

	if (error == 0)
		error = print_text(report, path, false, out);
	return error == 0 && invocation.damages ? -EBADMSG : error;
}

static int show(struct invocation *invocation)
{
	CLEANUP(report_freep) struct report *report = NULL;
	AUTO_FREE char *path = NULL;
	bool full = invocation_option(invocation, "full") != NULL;

	if (source_snapshot(invocation, invocation_argument(invocation, 0), &path) < 0 ||
	    load(invocation, path, &report) < 0)
		return EXIT_FAILURE;
	if (invocation->json) {
		json_print(report_to_json(report), stdout);
		return EXIT_SUCCESS;
	}
	if (full)
		invocation_page(invocation);
	return print_text(report, path, full, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_show = {
	.name = "show",
	.arguments = "[SNAPSHOT]",
	.summary = "Print a snapshot's report: what happened, and what each thread was doing",
	.details = "SNAPSHOT is an id, the start of one, a file, or 'latest' (the default).\n",
	.common = TAKES_DIR | TAKES_SOCKET | TAKES_HOSTS | TAKES_TIMES | TAKES_JSON | TAKES_PAGER,
	.options =
		(const struct command_option[]){
			{ "full", 0, NULL, "every thread and span, uncut, in place of one screen" },
			{ 0 },
		},
	.max_arguments = 1,
	.run = show,
};
