/* flightrec profile, of spans. */
#include "tests/support/test.h"

#define PROFILED PROGRAM("profiled")

static int64_t cell(json_object *rows, const char *name, const char *key)
{
	return json_int(json_find(rows, "", "name", name), key);
}

static int64_t sum_of_spans(const char *condition)
{
	return sql_int("SELECT sum(dur) FROM spans WHERE %s", condition);
}

TEST(profile, agrees_with_the_spans_and_counts_recursion_once)
{
	json_object *rows;

	cli_ok("run", PROFILED, "spans");
	rows = cli_json("profile");
	assert_int(json_length(rows, ""), 3);
	assert_int(cell(rows, "descend", "count"), 600);
	assert_int(cell(rows, "descend", "total_ns"), sum_of_spans("depth = 1"));
	assert_int(cell(rows, "descend", "self_ns"),
		   sum_of_spans("depth = 1") - sum_of_spans("name = 'leaf'"));
	assert_int(cell(rows, "request", "self_ns"),
		   sum_of_spans("depth = 0") - sum_of_spans("depth = 1"));
	for (const char *const *rank = LIST("50", "90", "99"); *rank; rank++) {
		int64_t exact = sql_int("SELECT dur FROM spans WHERE name = 'descend' "
					"ORDER BY dur LIMIT 1 OFFSET 6 * %s - 1",
					*rank);

		cr_assert_leq(llabs(cell(rows, "descend", textf("p%s_ns", *rank)) - exact),
			      exact / 100);
	}
	assert_int(cell(rows, "request", "max_ns"), sql_int("SELECT max(dur) FROM spans"));
	assert_int(json_length(cli_json("profile", "--until", "-1h"), ""), 0);
	assert_contains(cli_ok("profile", "--until", "-1h")->err, "from that time");
	assert_contains(cli_ok("blame", "--until", "-1h")->err, "from that time");
}

TEST(profile, makes_a_tree_for_each_thread)
{
	json_object *rows;

	cli_ok("run", PROFILED, "spans");
	rows = cli_json("profile", "--tree", "--by-thread");
	assert_int(json_length(rows, ""), 6);
	assert_int(json_int(json_find(rows, "", "thread", "other"), "count"), 100);
	assert_int(json_length(rows, "2/within"), 2);
	cr_assert_str_eq(json_text(rows, "2/within/1"), "descend");
	assert_int(json_int(rows, "2/total_ns"),
		   sum_of_spans(textf("name = 'leaf' AND tid = %d", (int)json_int(rows, "2/tid"))));
	assert_contains(cli_ok("profile", "--tree")->out, "      leaf\n");
}

TEST(profile, a_tree_that_is_too_deep_costs_no_thread_its_name)
{
	struct process *profile;

	for (int i = 0; i < 2; i++)
		cli_ok("run", PROFILED, "deep");
	profile = cli_ok("profile", "--tree", "--by-thread");
	assert_contains(profile->err, "too deep");
	for (const char *const *name = LIST("thread main[", "thread other["); *name; name++) {
		const char *first = strstr(profile->out, *name);

		cr_assert(first && strstr(first + 1, *name), "%s", profile->out);
	}
}

TEST(profile, an_open_span_lasts_until_the_snapshot_and_has_no_percentiles)
{
	json_object *doomed;

	cli("run", PROFILED, "spans", "abort");
	doomed = json_find(cli_json("profile", "latest"), "", "name", "doomed");
	assert_int(json_int(doomed, "count"), 1);
	assert_int(json_int(doomed, "unfinished"), 1);
	cr_assert_geq(json_int(doomed, "total_ns"), 19000000);
	cr_assert_null(json_at(doomed, "p50_ns"));
	assert_contains(cli_ok("profile", "latest")->out, "still open");
}

TEST(profile, time_in_lost_records_is_no_self_time)
{
	struct process *daemon = daemon_start("store.flush=50ms");
	struct process *program =
		spawn_with(.argv = LIST(PROFILED, "flood"), .env = LIST("FLIGHTREC_BUFFER=1M"));
	json_object *rows;

	process_await_output(program, "ready");
	WAIT_UNTIL(sql_int("SELECT count(*) FROM events") > 0);
	process_stop(daemon);
	process_expect(program, 0);
	process_signal(daemon, SIGCONT);
	daemon_stop(daemon);
	assert_contains(cli_ok("profile")->err, "records were lost");
	rows = cli_json("profile");
	assert_int(cell(rows, "whole", "total_ns"), sum_of_spans("name = 'whole'"));
	cr_assert_lt(cell(rows, "step", "count"), 100000);
	cr_assert_lt(cell(rows, "whole", "self_ns") + cell(rows, "step", "total_ns"),
		     cell(rows, "whole", "total_ns"));
}

TEST(profile, says_what_a_rule_has_dropped)
{
	json_object *rows;

	cli_ok("run", "--set", "rule.leaves.drop=name = 'leaf'", PROFILED, "spans");
	rows = cli_json("profile");
	assert_int(cell(rows, "descend", "count"), 600);
	assert_int(cell(rows, "descend", "total_ns"), sum_of_spans("depth = 1"));
	assert_contains(cli_ok("profile")->err, "rules or calls.min_duration dropped ");
	assert_contains(cli_ok("blame")->err, "rules or calls.min_duration dropped ");
}
