/* A collector's store, limits and socket, fed by real nodes. */
#include "tests/support/refuse.h"
#include "tests/system/stream.h"

static struct station *hub_start(const char *settings)
{
	struct station *hub = station_listener("hub", "collector", NULL);

	station_configure(hub, textf("[collector]\nsilence = 200ms\n%s", settings));
	return station_start(hub);
}

static json_object *hub_status(const struct station *hub)
{
	return json_at(cli_json("status", "--dir", hub->store, "--socket", hub->socket), "0");
}

static bool has_state(const struct station *hub, const char *state)
{
	return station_count(hub, textf("nodes WHERE name = 'web-3' AND state = '%s'", state)) == 1;
}

static void stop(struct station *station)
{
	process_expect(process_kill(station->process, SIGTERM), 0);
}

TEST(collector, its_socket_reads_as_a_recorders_but_not_to_others)
{
	struct station *hub = hub_start(""), *node = station_start(station_node(hub->address));
	struct process *outsider;

	require_root();
	/* On the node it is the outsider's own program; on the collector that uid means nothing. */
	run_with(.argv = LIST(ACTOR, "count=7"), .unprivileged = true);
	WAIT_UNTIL(station_count(hub, "events WHERE name = 'count'") == 7);
	assert_int(json_int(cli_json("query", "--socket", hub->socket,
				     "SELECT count(*) AS n FROM events WHERE name = 'count'"),
			    "0/n"),
		   7);
	WAIT_UNTIL(station_count(hub, "nodes WHERE abs(offset) <= offset_error + 1e6") == 1);
	cr_assert_str_eq(
		json_text(cli_json("query", "--socket", hub->socket, "SELECT * FROM nodes"),
			  "0/state"),
		"live");
	cr_assert_str_eq(json_text(hub_status(hub), "nodes/0/name"), node->name);
	assert_contains(cli_ok("status", "--socket", hub->socket)->out, "web-3  live");

	outsider =
		run_with(.argv = LIST(
				 FLIGHTREC, "query", "--json", "--socket", hub->socket,
				 "SELECT (SELECT count(*) FROM events) + count(*) AS n FROM nodes"),
			 .unprivileged = true);
	assert_int(json_int(json_parse(process_expect(outsider, 0)->out), "0/n"), 0);
}

TEST(collector, a_silent_nodes_windows_outlast_the_limits_and_a_restart)
{
	static const char tight[] = "[store]\nmax_age = 1s\n[collector]\nnode_size = 64K\n";
	struct station *hub = hub_start(""), *node = station_start(station_node(hub->address));

	record_noise(20000);
	await_equal(node, hub);
	station_signal(node, SIGKILL);
	WAIT_UNTIL(has_state(hub, "silent"));
	station_signal(hub, SIGKILL);
	assert_contains(hub->process->err, "node web-3 has fallen silent");

	run_ok("find", hub->store, "-name", "*.frw", "-exec", "touch", "-d", "-1 hour", "{}", "+");
	station_configure(hub, tight);
	station_start(hub);
	WAIT_UNTIL(json_int(hub_status(hub), "nodes/0/held_bytes") > 64 << 10);
	cr_assert_str_eq(json_text(hub_status(hub), "nodes/0/state"), "silent");
	await_equal(node, hub);

	station_configure(hub, textf("%shold_time = 1s\n", tight));
	WAIT_UNTIL(station_bytes(hub) == 0);
}

TEST(collector, what_was_trimmed_is_not_taken_again)
{
	struct station *hub = hub_start("node_size = 64K\n");
	struct station *node = station_start(station_node(hub->address));
	int64_t received;

	record_noise(20000);
	stop(node);
	WAIT_UNTIL(has_state(hub, "left") && station_bytes(hub) <= 64 << 10);
	received = json_int(hub_status(hub), "stored_bytes");
	cr_assert_gt(received, 64 << 10);
	station_signal(hub, SIGKILL);

	/* Without its ledger the node offers all that it has. */
	run_ok("rm", "-r", textf("%s/upstreams", node->store));
	station_start(hub);
	station_start(node);
	WAIT_UNTIL(json_at(upstream_status(0), "acknowledged") &&
		   upstream_int("backlog_files") == 0);
	assert_int(json_int(hub_status(hub), "stored_bytes"), 0);
}

TEST(collector, a_node_cannot_send_under_another_name)
{
	struct station *hub = hub_start(""), *node = station_node(hub->address);

	station_configure(node, "[node]\nname = db-1\n");
	station_start(node);
	record_noise(10);
	WAIT_UNTIL(upstream_int("rejected_files") == 1);
	assert_contains(json_text(upstream_status(0), "error"), "db-1");
	assert_int(station_bytes(hub), 0);
	stop(hub);
	assert_contains(hub->process->err, "db-1");
}

static void forbid_writing(void)
{
	refuse_call(SYS_pwrite64, EPERM);
}

static void forbid_publishing(void)
{
	refuse_call(SYS_renameat2, EPERM);
}

static void restart_with(struct station *station, void (*prepare)(void))
{
	stop(station);
	station->prepare = prepare;
	station_start(station);
}

TEST(collector, a_forbidden_write_is_no_fault_of_the_file)
{
	struct station *hub = hub_start(""), *node = station_node(hub->address);

	restart_with(hub, forbid_writing);
	station_start(node);
	record_noise(10);
	await_upstream_error("the collector cannot write its store");
	restart_with(hub, forbid_publishing);
	await_equal(node, hub);
	run_ok(ACTOR, "snapshot=kept");
	await_upstream_error("the collector cannot write its store");
	restart_with(hub, NULL);
	WAIT_UNTIL(station_snapshots(hub) == 1);
	await_equal(node, hub);
	assert_int(upstream_int("rejected_files"), 0);
}

TEST(collector, takes_what_a_node_recorded_before_it_had_an_upstream)
{
	struct station *hub = hub_start(""), *node = station_start(station_node(NULL));

	record_noise(10);
	cr_assert_null(json_at(cli_json("status"), "0/link"));
	assert_int(station_count(node, "events WHERE name = 'noise' AND node = 'web-3'"), 10);
	daemon_stop(node->process);
	node->upstreams = hub->address;
	await_equal(station_start(node), hub);
}

TEST(collector, a_store_takes_one_at_a_time)
{
	struct station *hub = hub_start(""), *other = station_listener("other", "collector", NULL);

	assert_contains(
		process_expect(spawn(FLIGHTRECD, "--collector", "--config", other->config, "--dir",
				     hub->store, "--socket", other->socket, "--identity",
				     other->identity, "--listen", other->address),
			       1)
			->err,
		"another collector is using");
}

TEST(collector, two_connections_of_one_node_store_once)
{
	struct station *hub = hub_start(""), *node = station_node(NULL), twin;

	station_configure(node, "[node]\nname = web-3\n");
	station_start(node);
	record_noise(200000);
	stop(node);
	node->upstreams = hub->address;
	twin = *node;
	twin.store = sandbox_path("twin");
	twin.socket = sandbox_path("twin.socket");
	run_ok("cp", "-a", node->store, twin.store);
	process_stop(hub->process);
	station_start(node);
	station_start(&twin);
	process_signal(hub->process, SIGCONT);
	await_equal(node, hub);
	stop(&twin);
	stop(node);
	assert_int(json_int(hub_status(hub), "stored_bytes"), station_bytes(node));
}
