/* flightrec blame: lock waits, by who waited and by who made them wait. */
#include "common/profile/blame.h"
#include "cli/commands/survey.h"
#include "cli/render/json.h"
#include "cli/render/table.h"
#include "common/util/base.h"
#include "common/util/format.h"
#include "common/util/log.h"

static const struct table_column columns[] = {
	{ "WAITS", true },  { "WAITED", true }, { "%", true },
	{ "BLAMED", true }, { "%", true },      { "FUNCTION", false },
};

static void print_json(const struct blame *blame)
{
	struct json_stream stream = { .out = stdout };

	for (size_t i = 0; i < blame->n_accounts; i++) {
		const struct blame_account *account = blame->accounts[i];
		const struct function_name *name = account->function;
		json_object *row = json_new_object();

		json_set(row, "function", name && name->is_known ? json_of_text(name->text) : NULL);
		json_set(row, "waited_ns", json_of_uint(account->waited));
		json_set(row, "blamed_ns", json_of_uint(account->blamed));
		if (name && !name->is_known)
			json_set(row, "place", json_of_text(name->text));
		json_stream_add(&stream, row);
	}
	json_stream_end(&stream);
}

static void add_share(struct table *table, uint64_t time, uint64_t total)
{
	table_add(table, "%s", time ? format_duration((int64_t)time).text : "-");
	if (time)
		table_add(table, "%.1f", 100.0 * (double)time / (double)total);
	else
		table_add(table, "-");
}

static void add_row(struct table *table, const struct blame_account *account,
		    const struct blame_account *total, const char *name)
{
	table_add(table, "%s", account->waits ? format_count(account->waits).text : "-");
	add_share(table, account->waited, total->waited);
	add_share(table, account->blamed, total->blamed);
	table_add(table, "%s", name);
}

static int print_text(struct invocation *invocation, const struct blame *blame)
{
	CLEANUP(table_free)
	struct table table = { .columns = columns, .column_count = ARRAY_SIZE(columns) };
	struct blame_account total = { 0 };

	for (size_t i = 0; i < blame->n_accounts; i++) {
		total.waits += blame->accounts[i]->waits;
		total.waited += blame->accounts[i]->waited;
		total.blamed += blame->accounts[i]->blamed;
	}
	for (size_t i = 0; i < blame->n_accounts; i++) {
		const struct function_name *name = blame->accounts[i]->function;

		add_row(&table, blame->accounts[i], &total, name ? name->text : "(holder unknown)");
	}
	add_row(&table, &total, &total, "(total)");
	invocation_page(invocation);
	return table_print(&table, invocation->palette, stdout);
}

static int read_file(void *blame, struct reader *reader)
{
	return blame_read(blame, reader);
}

static int run(struct invocation *invocation)
{
	CLEANUP(blame_free)
	struct blame blame = { .since = invocation->since, .until = invocation->until };
	CLEANUP(path_list_free) struct path_list files = { 0 };
	int error;

	if (source_records(invocation, invocation_argument(invocation, 0), &files) < 0 ||
	    survey_read(invocation, &files, read_file, &blame) < 0)
		return EXIT_FAILURE;
	survey_tell_gaps(blame.lost, blame.dropped, &blame.names);
	error = blame_finish(&blame);
	if (error == 0 && invocation->json)
		print_json(&blame);
	else if (error == 0 && blame.n_accounts)
		error = print_text(invocation, &blame);
	else if (error == 0)
		log_message("no waits for locks %s", invocation_has_times(invocation)
							     ? "are from that time"
							     : "were recorded");
	if (error < 0)
		log_errno(error, "cannot add up the waits");
	return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_blame = {
	.name = "blame",
	.arguments = "[SNAPSHOT]",
	.summary = "Show who waited for locks, and whose code made them wait",
	.details =
		"Reads a snapshot, or else the store. WAITED is by the function that waited. BLAMED is the\n"
		"same time by the function that took the lock, followed through holders that waited too.\n",
	.common = TAKES_DIR | TAKES_SOCKET | TAKES_HOSTS | TAKES_TIMES | TAKES_JSON | TAKES_PAGER,
	.max_arguments = 1,
	.run = run,
};
