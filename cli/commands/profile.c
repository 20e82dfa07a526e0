/* flightrec profile: where the time went, by span and by the function that CPU samples fell in. */
#include "common/profile/profile.h"
#include "cli/commands/survey.h"
#include "cli/render/json.h"
#include "cli/render/table.h"
#include "common/util/base.h"
#include "common/util/format.h"
#include "common/util/log.h"

static const struct {
	const char *key;
	unsigned percent;
} percentiles[] = { { "p50_ns", 50 }, { "p90_ns", 90 }, { "p99_ns", 99 }, { "max_ns", 100 } };

#define SPAN_COLUMNS 7
#define SAMPLE_COLUMNS 2

static const struct table_column all_columns[] = {
	{ "COUNT", true }, { "TOTAL", true }, { "SELF", true }, { "P50", true },
	{ "P90", true },   { "P99", true },   { "MAX", true },  { "SAMPLES", true },
	{ "CPU", true },   { "NAME", false },
};

struct printer {
	bool has_spans, has_samples, has_unfinished;
	struct json_stream stream;
	struct table table;
};

typedef void row_visitor(struct printer *printer, const struct row *row);

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than ROW_DEPTH_MAX */
static void visit(struct printer *printer, const struct row *parent, row_visitor *visitor)
{
	for (size_t i = 0; i < parent->n_children; i++) {
		visitor(printer, parent->children[i]);
		visit(printer, parent->children[i], visitor);
	}
}

static void inspect(struct printer *printer, const struct row *row)
{
	printer->has_spans |= row->kind == ROW_SPAN;
	printer->has_samples |= row->samples > 0;
	printer->has_unfinished |= row->unfinished > 0;
}

static json_object *name_to_json(const struct row *row)
{
	return row->name && row->name->is_known ? json_of_text(row->name->text) : NULL;
}

static void set_position(json_object *object, const struct row *row)
{
	const struct row *above[ROW_DEPTH_MAX + 2], *thread = NULL;
	json_object *within = json_set(object, "within", json_new_array());
	size_t count = 0;

	for (row = row->parent; row->parent; row = row->parent)
		if (row->kind == ROW_THREAD)
			thread = row;
		else
			above[count++] = row;
	while (count-- > 0)
		json_push(within, name_to_json(above[count]));
	json_set(object, "pid", thread && thread->tid ? json_of_int(thread->pid) : NULL);
	json_set(object, "tid", thread && thread->tid ? json_of_int(thread->tid) : NULL);
	json_set(object, "thread", thread ? name_to_json(thread) : NULL);
}

static void add_json(struct printer *printer, const struct row *row)
{
	bool is_span = row->kind == ROW_SPAN;
	json_object *object;

	if (row->kind == ROW_THREAD)
		return;
	object = json_new_object();
	json_set(object, "kind", json_of_text(is_span ? "span" : "function"));
	json_set(object, "name", name_to_json(row));
	if (row->name && !row->name->is_known)
		json_set(object, "place", json_of_text(row->name->text));
	set_position(object, row);
	json_set(object, "count", is_span ? json_of_uint(row->count) : NULL);
	json_set(object, "unfinished", is_span ? json_of_uint(row->unfinished) : NULL);
	json_set(object, "total_ns", is_span ? json_of_uint(row->total) : NULL);
	json_set(object, "self_ns", is_span ? json_of_uint(row->self) : NULL);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		json_set(object, percentiles[i].key,
			 row->durations.count ? json_of_uint(durations_percentile(
							&row->durations, percentiles[i].percent))
					      : NULL);
	json_set(object, "samples", json_of_uint(row->samples));
	json_set(object, "cpu_ns", json_of_uint(row->cpu));
	json_stream_add(&printer->stream, object);
}

static void add_blanks(struct table *table, size_t count, const char *blank)
{
	while (count-- > 0)
		table_add(table, "%s", blank);
}

static void add_span_cells(struct table *table, const struct row *row)
{
	table_add(table, "%s", format_count(row->count).text);
	table_add(table, "%s%s", row->unfinished ? ">" : "",
		  format_duration((int64_t)row->total).text);
	table_add(table, "%s", format_duration((int64_t)row->self).text);
	if (!row->durations.count)
		add_blanks(table, ARRAY_SIZE(percentiles), "-");
	for (size_t i = 0; row->durations.count && i < ARRAY_SIZE(percentiles); i++) {
		uint64_t duration = durations_percentile(&row->durations, percentiles[i].percent);

		table_add(table, "%s", format_duration((int64_t)duration).text);
	}
}

static void add_name(struct table *table, const struct row *row)
{
	const char *name = row->name ? row->name->text : "(others)";

	if (row->kind == ROW_THREAD && row->tid)
		table_add(table, "thread %s[%u] of process %u", row->name ? name : "", row->tid,
			  row->pid);
	else
		table_add(table, "%*s%s%s", 2 * ((int)row->depth - 1), "", name,
			  row->kind == ROW_FUNCTION && row->name && row->name->is_known ? "()"
											: "");
}

static void add_text(struct printer *printer, const struct row *row)
{
	struct table *table = &printer->table;

	if (row->kind == ROW_SPAN)
		add_span_cells(table, row);
	else if (printer->has_spans)
		add_blanks(table, SPAN_COLUMNS, "");
	if (row->samples) {
		table_add(table, "%s", format_count(row->samples).text);
		table_add(table, "%s", format_duration((int64_t)row->cpu).text);
	} else if (printer->has_samples) {
		add_blanks(table, SAMPLE_COLUMNS, row->kind == ROW_SPAN ? "-" : "");
	}
	add_name(table, row);
}

static int print_text(struct invocation *invocation, const struct row *root)
{
	struct table_column columns[ARRAY_SIZE(all_columns)];
	struct printer printer = { .table.columns = columns };
	int error;

	visit(&printer, root, inspect);
	for (size_t i = 0; i < ARRAY_SIZE(all_columns); i++)
		if (i < SPAN_COLUMNS ? printer.has_spans
				     : printer.has_samples || i == SPAN_COLUMNS + SAMPLE_COLUMNS)
			columns[printer.table.column_count++] = all_columns[i];
	visit(&printer, root, add_text);
	invocation_page(invocation);
	error = table_print(&printer.table, invocation->palette, stdout);
	if (printer.has_unfinished)
		puts("\n> has spans that are still open, or whose end was lost; percentiles leave them out");
	table_free(&printer.table);
	return error;
}

static int print(struct invocation *invocation, const struct row *root)
{
	struct printer printer = { .stream.out = stdout };

	if (invocation->json) {
		visit(&printer, root, add_json);
		json_stream_end(&printer.stream);
	} else if (root->n_children) {
		return print_text(invocation, root);
	} else if (invocation_has_times(invocation)) {
		log_message("no spans or samples are from that time");
	} else {
		log_message("no spans or samples were recorded; try 'flightrec run --sample 1000'");
	}
	return 0;
}

static void tell_gaps(const struct profile *profile)
{
	survey_tell_gaps(profile->lost_records, profile->dropped_records, &profile->setting.names);
	if (profile->lost_samples)
		log_message("%s more sample%s taken, but lost",
			    format_count(profile->lost_samples).text,
			    profile->lost_samples == 1 ? " was" : "s were");
	if (profile->spanless_samples)
		log_message("%s samples are shown outside their spans; take less time with --since",
			    format_count(profile->spanless_samples).text);
	if (profile->setting.rows.overflowed)
		log_message(
			"there are too many rows, or too deep ones; the rest are added up as others");
}

static int read_samples(void *profile, struct reader *reader)
{
	return profile_read_samples(profile, reader);
}

static int read_spans(void *profile, struct reader *reader)
{
	return profile_read_spans(profile, reader);
}

static int survey_cut(struct cut *cut, const struct path_list *files)
{
	for (size_t i = 0; i < files->count; i++)
		if (cut_survey(cut, files->paths[i]) < 0)
			return log_errno(-ENOMEM, "cannot read %s", files->paths[i]);
	return 0;
}

static int run(struct invocation *invocation)
{
	CLEANUP(profile_free)
	struct profile profile = {
		.setting = { .since = invocation->since,
			     .until = invocation->until,
			     .as_tree = invocation_option(invocation, "tree") != NULL },
		.cut = { .since = invocation->since, .until = invocation->until },
		.by_thread = invocation_option(invocation, "by-thread") != NULL,
	};
	CLEANUP(path_list_free) struct path_list files = { 0 };
	int error;

	if (source_records(invocation, invocation_argument(invocation, 0), &files) < 0 ||
	    survey_cut(&profile.cut, &files) < 0 ||
	    survey_read_quietly(&files, read_samples, &profile) < 0 ||
	    survey_read(invocation, &files, read_spans, &profile) < 0)
		return EXIT_FAILURE;
	error = profile_finish(&profile);
	tell_gaps(&profile);
	if (error < 0 || (error = print(invocation, &profile.setting.rows.root)) < 0)
		log_errno(error, "cannot add up the profile");
	return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_profile = {
	.name = "profile",
	.arguments = "[SNAPSHOT]",
	.summary = "Show where the time went, by span and by function",
	.details =
		"Reads a snapshot, or else the store. TOTAL includes the spans within, and SELF does not.\n"
		"Functions come from the samples of 'flightrec run --sample'.\n",
	.common = TAKES_DIR | TAKES_SOCKET | TAKES_HOSTS | TAKES_TIMES | TAKES_JSON | TAKES_PAGER,
	.options =
		(const struct command_option[]){
			{ "tree", 0, NULL, "put each row under the span that it was in" },
			{ "by-thread", 0, NULL, "add up each thread by itself" },
			{ 0 },
		},
	.max_arguments = 1,
	.run = run,
};
