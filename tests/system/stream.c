#include "tests/system/stream.h"

#include <fcntl.h>
#include <glob.h>

#include "common/util/os.h"
#include "tests/support/certs.h"

static struct station *new_hub(void)
{
	return station_listener("hub", "collector", NULL);
}

static bool has_mark(const struct station *station, const char *text)
{
	return station_count(station, textf("events WHERE name = 'mark' AND message = '%s'", text));
}

static const char *only_window(const struct station *station)
{
	const char *path;
	glob_t found;

	assert_int(glob(textf("%s/windows/*.frw", station->store), 0, NULL, &found), 0);
	assert_int(found.gl_pathc, 1);
	path = textf("%s", found.gl_pathv[0]);
	globfree(&found);
	return path;
}

TEST(stream, an_open_window_is_followed_and_a_crash_arrives)
{
	struct station *hub = station_start(new_hub());
	struct station *node = station_start(station_node(hub->address));
	struct process *actor = spawn(ACTOR, "mark=one", "wait", "mark=two", "wait", "raise=6");

	WAIT_UNTIL(has_mark(hub, "one"));
	process_send(actor, "\n");
	WAIT_UNTIL(has_mark(hub, "two"));
	process_wait(actor);
	WAIT_UNTIL(station_snapshots(hub) == 1);
	assert_contains(cli_ok("show", "--dir", hub->store)->out, "on web-3 crashed");
	await_equal(node, hub);
}

TEST(stream, a_snapshot_and_new_records_overtake_a_backlog)
{
	struct station *hub = new_hub(), *node = station_start(station_node(hub->address));

	record_noise(500000);
	daemon_stop(node->process);
	station_configure(node, "[remote]\nbandwidth = 32K\n");
	station_start(hub);
	station_start(node);
	WAIT_UNTIL(upstream_int("sent_bytes") > 0);
	run_ok(ACTOR, "mark=new", "snapshot=urgent");
	WAIT_UNTIL(station_snapshots(hub) == 1 && has_mark(hub, "new"));
	cr_assert_gt(upstream_int("backlog_bytes"), 1 << 20);
}

TEST(stream, the_cap_is_never_exceeded)
{
	struct station *hub = station_start(new_hub()), *node = station_node(hub->address);
	int64_t start = clock_ns(CLOCK_MONOTONIC), sent;

	station_configure(node, "[remote]\nbandwidth = 100K\n");
	station_start(node);
	record_noise(200000);
	WAIT_UNTIL((sent = upstream_int("sent_bytes")) > 150000);
	cr_assert_leq(sent, (clock_ns(CLOCK_MONOTONIC) - start) * 102400 / NS_PER_S + 10240);
}

TEST(stream, windows_can_be_left_out_until_a_reload)
{
	struct station *hub = station_start(new_hub()), *node = station_node(hub->address);

	station_configure(node, "[remote]\nsend_windows = no\n");
	station_start(node);
	record_noise(100);
	run(ACTOR, "mark=last", "raise=6");
	WAIT_UNTIL(station_snapshots(hub) == 1 && upstream_int("backlog_files") == 0);
	assert_int(station_bytes(hub), 0);
	station_configure(node, "");
	await_equal(node, hub);
}

TEST(stream, an_absent_upstream_does_not_hold_up_another)
{
	struct station *late = station_listener("late", "collector", NULL);
	struct station *hub = station_start(new_hub());
	struct station *node =
		station_start(station_node(textf("%s,%s", late->address, hub->address)));

	record_noise(1000);
	await_equal(node, hub);
	await_upstream_error("refused");
	WAIT_UNTIL(upstream_int("backlog_bytes") > 0);
	await_equal(node, station_start(late));
}

TEST(stream, a_collector_relays_and_two_ways_store_once)
{
	struct station *root = station_start(station_listener("root", "collector", NULL));
	struct station *hub = new_hub(), *node = station_node(hub->address);

	hub->upstreams = root->address;
	station_start(hub);
	station_start(node);
	run(ACTOR, "count=1000", "raise=6");
	WAIT_UNTIL(station_snapshots(root) == 1);
	await_equal(node, root);
	daemon_stop(node->process);
	node->upstreams = textf("%s,%s", hub->address, root->address);
	station_start(node);
	record_noise(50000);
	WAIT_UNTIL(upstream_int("backlog_files") + json_int(upstream_status(1), "backlog_files") ==
		   0);
	await_equal(node, root);
	assert_int(station_snapshots(root), 1);
}

TEST(stream, an_upstream_that_is_no_collector_gets_nothing)
{
	struct station *other = station_start(station_listener("web-4", "node", NULL));

	station_start(station_node(other->address));
	record_noise(100);
	await_upstream_error("role");
	assert_int(upstream_int("sent_bytes"), 0);
}

/* A reload makes the same check as the link does each minute, for what has expired. */
TEST(stream, an_upstream_that_no_longer_passes_is_left)
{
	struct station *hub = station_start(new_hub());
	struct station *node = station_start(station_node(hub->address));

	record_noise(100);
	await_equal(node, hub);
	station_configure(node,
			  textf("[remote]\nrevoked = %s\n", identity_fingerprint(hub->identity)));
	await_upstream_error("is revoked");
}

TEST(stream, what_was_delivered_is_not_sent_again)
{
	struct station *hub = station_start(new_hub());
	struct station *node = station_start(station_node(hub->address));

	record_noise(50000);
	daemon_stop(node->process);
	await_equal(node, hub);
	assert_int(unlink(only_window(hub)), 0);
	station_start(node);
	run_ok(ACTOR, "mark=again");
	WAIT_UNTIL(has_mark(hub, "again") && upstream_int("backlog_files") == 0);
	assert_int(station_count(hub, "events WHERE name = 'noise'"), 0);
}

TEST(stream, a_damaged_ledger_costs_no_record)
{
	struct station *hub = station_start(new_hub());
	struct station *node = station_start(station_node(hub->address));

	record_noise(50000);
	daemon_stop(node->process);
	run_ok("sh", "-c", "truncate -s 70 \"$0\"/upstreams/*.fru", node->store);
	station_start(node);
	WAIT_UNTIL(upstream_int("backlog_files") == 0);
	assert_contains(file_read(node->process->err_path, NULL), "will offer every file");
	assert_int(upstream_int("sent_bytes"), 0);
	await_equal(node, hub);
}

TEST(stream, what_ages_out_unsent_stays_counted)
{
	struct station *hub = new_hub(), *node = station_start(station_node(hub->address));
	size_t bytes;

	record_noise(1000);
	daemon_stop(node->process);
	bytes = station_bytes(node);
	station_configure(node, "[store]\nmax_age = 1s\n");
	run_ok("touch", "-d", "1 hour ago", only_window(node));
	for (int i = 0; i < 2; i++) {
		station_start(node);
		WAIT_UNTIL(upstream_int("aged_out_files") == 1);
		assert_int(upstream_int("aged_out_bytes"), bytes);
		assert_int(upstream_int("backlog_files"), 0);
		assert_contains(cli_ok("status")->out, "1 file aged out unsent");
		assert_contains(cli_ok("status", "--format", "prometheus")->out,
				textf("upstream=\"%s\"} 1\n", hub->address));
		daemon_stop(node->process);
	}
}

TEST(stream, what_comes_and_goes_while_the_link_is_held_up_is_counted)
{
	struct station *hub = station_start(new_hub());
	struct station *node = station_start(station_node(hub->address));
	pid_t link = (pid_t)json_int(cli_json("status"), "0/link/pid");

	WAIT_UNTIL(strstr(file_read(node->process->err_path, NULL), ": connected"));
	assert_int(kill(link, SIGSTOP), 0);
	run_ok(ACTOR, "mark=kept", "snapshot=brief");
	WAIT_UNTIL(station_snapshots(node) == 1);
	run_ok("sh", "-c", "rm \"$0\"/snapshots/*.frs", node->store);
	assert_int(kill(link, SIGCONT), 0);
	await_equal(node, hub);
	WAIT_UNTIL(upstream_int("aged_out_files") > 0);
	assert_int(upstream_int("aged_out_files"), 1);
}

TEST(stream, records_beyond_damage_still_arrive)
{
	struct station *hub = new_hub(), *node = station_start(station_node(hub->address));
	AUTO_CLOSE int fd = -1;
	const char *sql = "SELECT count(*) AS n FROM events";

	record_noise(50000);
	run_ok(ACTOR, "mark=beyond");
	daemon_stop(node->process);
	fd = open(only_window(node), O_WRONLY | O_CLOEXEC);
	assert_int(write_at(fd, "rot", 3, (off_t)station_bytes(node) / 2), 0);
	station_start(hub);
	station_start(node);
	WAIT_UNTIL(upstream_int("backlog_files") == 0);
	assert_int(upstream_int("rejected_files"), 0);
	assert_int(station_bytes(hub), station_bytes(node));
	cr_assert_str_eq(cli("query", "--dir", hub->store, sql)->out, cli("query", sql)->out);
	assert_contains(cli("tail", "--dir", hub->store)->out, "beyond");
}

static const char *first_node_state(const struct station *hub)
{
	return json_text(cli_json("status", "--dir", hub->store, "--socket", hub->socket),
			 "0/nodes/0/state");
}

TEST(stream, a_clean_stop_sends_the_last_records_and_says_so)
{
	struct station *hub = station_start(new_hub());
	struct station *node = station_start(station_node(hub->address));
	struct process *actor = spawn(ACTOR, "mark=last", "say=ready", "wait");

	process_await_output(actor, "ready");
	await_mark("last");
	daemon_stop(node->process);
	await_equal(node, hub);
	WAIT_UNTIL(strcmp(first_node_state(hub), "left") == 0);
}
