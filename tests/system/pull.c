/* flightrec pull, from a real recorder. */
#include <fcntl.h>
#include <sys/stat.h>

#include "tests/support/peer.h"
#include "tests/system/far.h"

static size_t count_of(json_object *files, const char *kind)
{
	size_t count = 0;

	for (size_t i = 0; i < json_length(files, ""); i++)
		count += strcmp(json_text(files, textf("%zu/kind", i)), kind) == 0;
	return count;
}

TEST(pull, fetches_what_is_lacking_with_its_symbols)
{
	const char *host = far_start(), *copy = sandbox_path("short-lived");
	struct process *first;

	run_ok("cp", PROGRAM("narrator"), copy);
	run_with(.argv = LIST(FLIGHTREC, "run", "--", copy, "count", "5"),
		 .env = LIST(textf("LD_LIBRARY_PATH=%s", LIB_DIR)));
	unlink(copy);
	first = cli_ok("pull", host, LAPTOP);
	assert_contains(first->out, json_text(cli_json("show"), "id"));
	cr_assert_str_empty(first->err);
	cr_assert_str_eq(cli_ok("show", "--json", LAPTOP)->out, cli_ok("show", "--json")->out);
	assert_contains(cli_ok("query", "SELECT function, file FROM events", "latest", LAPTOP)->out,
			"narrator.c");
	assert_contains(cli_ok("pull", host, LAPTOP)->out, "Pulled 0 snapshots (0 B); 1 was here");
	narrate("count", "1");
	assert_int(json_length(cli_json("pull", host, LAPTOP), ""), 1);
	assert_same_files("snapshots");
}

TEST(pull, many_files_on_two_hosts_are_stored_once)
{
	const char *host = far_start();
	json_object *files;

	for (int i = 0; i < 10; i++)
		narrate("count", "1");
	files = cli_json("pull", host, textf("localhost%s", strchr(host, ':')), "--windows",
			 LAPTOP);
	assert_int(count_of(files, "snapshot"), snapshot_count());
	cr_assert_geq(count_of(files, "window"), 10);
	assert_same_files("snapshots");
	cli_ok("verify", LAPTOP);
}

TEST(pull, filters)
{
	const char *host = far_start(), *id;

	narrate("count", "1");
	narrate("count", "2");
	id = json_text(cli_json("list"), "0/id");
	assert_int(json_length(cli_json("pull", host, "--windows", "--until", "-1h", LAPTOP), ""),
		   0);
	assert_int(json_length(cli_json("pull", host, "--windows", "--since", "+1h", LAPTOP), ""),
		   0);
	assert_int(json_length(cli_json("pull", host, "--windows", "--exe", "narr", LAPTOP), ""),
		   0);
	assert_contains(process_expect(cli("pull", host, "--id", textf("%s0", id), LAPTOP), 1)->err,
			"found no snapshot");
	cr_assert_str_eq(
		json_text(cli_json("pull", host, "--id", textf("%.12s", id), LAPTOP), "0/id"), id);
	assert_int(laptop_snapshots(), 1);
	cli_ok("pull", host, "--exe", "*/bin/narr*", LAPTOP);
	assert_int(laptop_snapshots(), 2);
	cli_ok("pull", host, "--windows", "--exe", "narrator", "--since", "-1h", "--until", "now",
	       LAPTOP);
	assert_same_files("windows");
}

TEST(pull, a_window_that_has_grown_is_fetched_from_where_it_was)
{
	const char *host = far_start();
	struct process *program = spawn(PROGRAM("narrator"), "obey");
	json_object *before, *after;

	process_send(program, "1000\n");
	WAIT_UNTIL(sql_int("SELECT count(*) FROM events WHERE name = 'count'") == 1000);
	before = cli_json("pull", host, "--windows", LAPTOP);
	process_send(program, "7\n");
	WAIT_UNTIL(sql_int("SELECT count(*) FROM events WHERE name = 'count'") == 1007);
	after = cli_json("pull", host, "--windows", LAPTOP);
	assert_int(json_int(after, "0/fetched"),
		   json_int(after, "0/size") - json_int(before, "0/size"));
	assert_same_files("windows");
}

/* Passes one connection on until so many bytes have come back, and returns both its sockets. */
static void relay(struct port port, const char *host, size_t limit, int sockets[2])
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + WAIT_SECONDS * NS_PER_S;
	struct address address;
	char bytes[16384];

	assert_int(address_parse(host, &address), 0);
	sockets[0] = port_accept(port);
	sockets[1] = peer_connect(&address, deadline);
	assert_int(fcntl(sockets[1], F_SETFL, 0), 0);
	while (limit > 0) {
		struct pollfd fds[] = { { sockets[0], POLLIN, 0 }, { sockets[1], POLLIN, 0 } };
		int from;
		ssize_t count;

		assert_int(poll_until(fds, 2, deadline), 0);
		from = !fds[0].revents;
		count = read(sockets[from], bytes,
			     from ? MIN(limit, sizeof(bytes)) : sizeof(bytes));
		if (count <= 0 || send(sockets[!from], bytes, (size_t)count, MSG_NOSIGNAL) < 0)
			return;
		limit -= from ? (size_t)count : 0;
	}
}

/* A close could reset the connection, and take back what has been passed on. */
static void relay_and_cut(struct port port, const char *host, size_t limit)
{
	int sockets[2];

	relay(port, host, limit, sockets);
	shutdown(sockets[0], SHUT_WR);
	close(sockets[1]);
}

static size_t make_large_snapshot(void)
{
	struct stat status;

	run(FLIGHTREC, "run", "--lossless", "--set", "recorder.without=bpf", "--set",
	    "snapshot.history=1h", "--", PROGRAM("narrator"), "count", "4000000");
	assert_int(stat(store_file("snapshots/*.frs"), &status), 0);
	cr_assert_gt(status.st_size, 600000);
	return (size_t)status.st_size;
}

TEST(pull, a_cut_publishes_nothing_and_the_next_pull_goes_on)
{
	size_t size = make_large_snapshot();
	const char *host = far_start();
	struct port proxy = port_listen();
	struct process *cut = spawn(FLIGHTREC, "pull", proxy.address, LAPTOP);
	json_object *rest;

	relay_and_cut(proxy, host, size * 3 / 4);
	relay_and_cut(proxy, host, 0);
	assert_contains(process_expect(cut, 1)->err, proxy.address);
	assert_int(laptop_snapshots(), 0);
	rest = cli_json("pull", host, LAPTOP);
	assert_int(json_int(rest, "0/size"), size);
	cr_assert_lt(json_int(rest, "0/fetched"), (int64_t)size * 3 / 4);
	assert_same_files("snapshots");
}

TEST(pull, connects_again_after_a_cut)
{
	size_t size = make_large_snapshot();
	const char *host = far_start();
	struct port proxy = port_listen();
	struct process *pull = spawn(FLIGHTREC, "pull", proxy.address, LAPTOP);

	relay_and_cut(proxy, host, size * 3 / 4);
	relay_and_cut(proxy, host, size * 3 / 4);
	process_expect(pull, 0);
	assert_same_files("snapshots");
}

TEST(pull, a_host_that_stalls_midway_does_not_keep_the_file_from_another)
{
	size_t size = make_large_snapshot();
	const char *host = far_start();
	struct port stalling = port_listen(), late = port_listen();
	struct process *pull =
		spawn(FLIGHTREC, "pull", stalling.address, late.address, "--timeout", "5s", LAPTOP);
	int sockets[2];

	relay(stalling, host, size * 3 / 4, sockets);
	relay_and_cut(late, host, SIZE_MAX);
	relay_and_cut(late, host, SIZE_MAX);
	assert_contains(process_expect(pull, 1)->err, textf("%s: no answer", stalling.address));
	assert_same_files("snapshots");
}

TEST(pull, only_a_terminal_gets_a_bar)
{
	const char *host = far_start();
	struct process *pull;

	narrate("count", "1");
	pull = run_with(.argv = LIST("script", "-qec",
				     textf("%s pull %s --dir %s", FLIGHTREC, host,
					   sandbox_path("laptop")),
				     "/dev/null"),
			.env = LIST("TERM=xterm", "SHELL=/bin/sh"));
	assert_contains(process_expect(pull, 0)->out, "% [#");
	assert_contains(pull->out, textf("\r\033[K%s", json_text(cli_json("show"), "id")));
}
