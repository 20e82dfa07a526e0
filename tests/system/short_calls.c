/* calls.min_duration, and how a report shows traced calls. */
#include "tests/support/test.h"

#define ALL_RECORDS "name IN ('main', 'noting', 'quick', 'slow', 'descend', 'fail')"
#define FINISHED_CALLS (2 * 50000 + 2 + 5)
#define OPEN_CALLS 50

#define run_traced(...) cli("run", "--calls", "--lossless", __VA_ARGS__)

static int64_t dropped(void)
{
	return sql_int("SELECT coalesce(sum(records), 0) FROM losses WHERE cause = 'dropped'");
}

static void assert_all_are_counted(void)
{
	assert_int(snapshot_int("latest", "SELECT count(*) FROM events WHERE " ALL_RECORDS),
		   2 * FINISHED_CALLS + OPEN_CALLS);
	assert_int(sql_int("SELECT count(*) FROM events") + dropped(),
		   snapshot_int("latest", "SELECT count(*) FROM events"));
	assert_int(json_int(cli_json("verify"), "lost"), 0);
}

TEST(short_calls, all_stay_by_default)
{
	assert_int(run_traced("--", PROGRAM("hurrier"))->signal, SIGSEGV);
	assert_int(dropped(), 0);
	assert_all_are_counted();
}

TEST(short_calls, stay_out_of_the_windows_but_not_of_the_snapshot)
{
	assert_int(run_traced("--set", "calls.min_duration=100000us", "--", PROGRAM("hurrier"))
			   ->signal,
		   SIGSEGV);
	assert_all_are_counted();
	/* Those stay that were open at the end of a chunk. */
	cr_assert_lt(sql_int("SELECT count(*) FROM spans WHERE name IN ('quick', 'noting')"), 200);
	assert_int(sql_int("SELECT count(*) FROM spans WHERE name = 'slow' AND dur > 1e8"), 1);
	assert_int(sql_int("SELECT count(*) FROM spans WHERE name = 'brief span' AND depth = 1"),
		   1);
	assert_int(sql_int("SELECT depth FROM spans WHERE name = 'fail'"), OPEN_CALLS);
	assert_int(sql_int("SELECT sum(a0) FROM events WHERE name = 'note'"), 100 * 499 * 500 / 2);
	assert_contains(cli_ok("profile")->err, "calls.min_duration dropped");
}

TEST(short_calls, what_a_rule_drops_too_counts_once)
{
	run_traced("--set", "calls.min_duration=100000000ns", "--set", "rule.r.drop=name = 'quick'",
		   "--", PROGRAM("hurrier"));
	assert_all_are_counted();
	cr_assert_lt(sql_int("SELECT count(*) FROM spans WHERE name = 'noting'"), 200);
}

TEST(short_calls, a_report_leaves_open_calls_to_the_stack)
{
	const char *report;

	/* Behind a sanitizer the shim saves no fault, so only the hooks tell the thread. */
	if (SANITIZED)
		require_root();
	run_traced("--", PROGRAM("hurrier"));
	report = cli_ok("show")->out;
	assert_contains(report, "faulted, in request id=7\n");
	assert_contains(report, "quick  (5 calls, ");
	assert_contains(cli_ok("show", "--full")->out, "in 51 spans\n");
}

TEST(short_calls, a_report_without_a_stack_lists_them)
{
	const char *report;

	run_traced("--set", "recorder.without=bpf", "--", PROGRAM("hurrier"), "kill");
	report = cli_ok("show")->out;
	assert_contains(report, "in 51 spans\n");
	assert_contains(report, "  request id=7\n");
	assert_contains(report, "  descend  48 times over\n");
	assert_contains(report, "  fail\n");
}
