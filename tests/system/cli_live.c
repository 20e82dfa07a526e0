/* --live: a process's records up to its last, with a recorder and without. */
#include "tests/support/test.h"

static struct process *start(void)
{
	struct process *program = spawn(PROGRAM("debugged"), "wait");

	process_await_output(program, "ready");
	return program;
}

static struct process *tail(const struct process *program)
{
	return cli("tail", "--live", "--pid", textf("%d", program->pid), "-n", "all", "--json");
}

static void assert_has_all(const struct process *program)
{
	json_object *lines = json_parse(process_expect(tail(program), 0)->out);

	assert_int(json_length(lines, ""), 5008);
	assert_int(json_int(lines, "0/pid"), program->pid);
	cr_assert_str_eq(json_text(lines, "0/message"), "i=0");
	cr_assert_str_eq(json_text(lines, "5007/kind"), "end");
}

TEST(cli_live, a_recorder_stores_the_last_records_at_once)
{
	daemon_start("store.flush=60s");
	assert_has_all(start());
	assert_int(snapshot_count(), 0);
}

TEST(cli_live, a_later_recorder_still_gets_every_record)
{
	struct process *program = start(), *daemon;

	process_stop(program);
	assert_has_all(program);
	assert_has_all(program);
	daemon = daemon_start(NULL);
	process_signal(program, SIGCONT);
	/* It offers its segment again at most ten times a second. */
	usleep(100000);
	process_expect(program, 0);
	daemon_stop(daemon);
	assert_int(sql_int("SELECT count(*) FROM events"), 10008);
	assert_int(sql_int("SELECT count(*) FROM losses"), 0);
}

TEST(cli_live, a_running_process_needs_a_recorder)
{
	assert_contains(process_expect(tail(start()), 1)->err, "stop all its threads first");
}

TEST(cli_live, records_that_a_recorder_has_taken_are_pointed_out)
{
	struct process *daemon = daemon_start(NULL), *program = start();

	assert_has_all(program);
	daemon_stop(daemon);
	process_stop(program);
	assert_contains(process_expect(tail(program), 0)->err, "a recorder has taken records");
}

TEST(cli_live, an_ignored_sigchld_does_no_harm)
{
	struct process *program = start();

	process_stop(program);
	process_expect(spawn("env", "--ignore-signal=CHLD", FLIGHTREC, "tail", "--live", "--pid",
			     textf("%d", program->pid)),
		       0);
}

TEST(cli_live, another_users_process_is_closed)
{
	const char *pid;

	require_root();
	daemon_start(NULL);
	pid = textf("%d", start()->pid);
	assert_contains(
		process_expect(spawn_with(.argv = LIST(FLIGHTREC, "tail", "--live", "--pid", pid),
					  .unprivileged = true),
			       1)
			->err,
		"it is not yours");
}

TEST(cli_live, needs_one_local_process)
{
	assert_contains(process_expect(cli("tail", "--live"), 2)->err, "needs --pid");
	assert_contains(
		process_expect(cli("history", "x", "latest", "--live", "--pid", "1"), 2)->err,
		"takes no SNAPSHOT");
}
