/* The link as a process: its start, its privileges, its end, and strangers at its port. */
#include "tests/system/link.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define FLOOD 1500

static const char *link_field(const char *name)
{
	const char *text =
		file_read(textf("/proc/%d/status", (int)json_int(link_state(), "pid")), NULL);
	const char *start = strstr(text, textf("\n%s:", name)) + strlen(name) + 3;

	return textf("%.*s", (int)strcspn(start, "\n"), start);
}

static bool answers_reader(const char *identity, const char *address)
{
	Pb__StatusRequest wish = PB__STATUS_REQUEST__INIT;
	struct session *session = session_as(identity, address);

	return session &&
	       ASK(session, status, STATUS, &wish)[0]->what_case == PB__REPLY__WHAT_STATUS;
}

static bool is_closed(int fd)
{
	char bytes[256];
	ssize_t count = recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT);

	return count == 0 || (count < 0 && errno != EAGAIN);
}

TEST(link, there_is_none_by_default)
{
	daemon_start(NULL);
	cr_assert_null(link_state());
}

TEST(link, the_node_is_named_by_its_identity_unless_it_has_a_name)
{
	struct process *daemon = node_start(NULL);

	cr_assert_str_eq(json_text(cli_json("status"), "0/node"), "web-3");
	assert_contains(cli_ok("status")->out, link_address());
	process_signal(daemon, SIGHUP);
	WAIT_UNTIL(strstr(file_read(daemon->err_path, NULL), "reloaded the configuration\n"));
	daemon_stop(daemon);
	node_start("node.name=other");
	cr_assert_str_eq(json_text(cli_json("status"), "0/node"), "other");
}

TEST(link, it_listens_on_both_families)
{
	const char *reader = identity_for("reader", "ann");

	daemon_start(textf("remote.identity=%s", identity_for("node", "web-3")),
		     "remote.listen=127.0.0.1:0, [::1]:0");
	cr_assert(answers_reader(reader, link_address()));
	cr_assert(answers_reader(reader, json_text(link_state(), "listening/1")));
}

TEST(link, a_check_names_each_mistake)
{
	const char *good = identity_for("node", "web-3"), *here = "127.0.0.1:0";
	const char *const cases[][4] = {
		{ "--lossless", "--listen", here, "--identity" },
		{ "--identity=absent.pem", "--listen", here, "absent.pem" },
		{ textf("--identity=%s", identity_expired("node", "a")), "--listen", here,
		  "expired" },
		{ textf("--identity=%s", good), "--listen", "127.0.0.1:99999", "not an address" },
		{ textf("--identity=%s", good), "--upstream", ":1", "lacks a host" },
		{ textf("--identity=%s", good), "--collector", "--lossless", "--listen" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_contains(process_expect(spawn(FLIGHTRECD, "--check", cases[i][0],
						     cases[i][1], cases[i][2]),
					       2)
					->err,
				cases[i][3]);
	run_ok(FLIGHTRECD, "--check", "--identity", good, "--listen", here);
	cr_assert_neq(access(sandbox_store(), F_OK), 0);
}

TEST(link, the_recorder_does_not_start_without_it)
{
	struct process *second;

	node_start(NULL);
	second = spawn(FLIGHTRECD, "--socket=second", "--identity", identity_for("node", "b"),
		       "--listen", link_address());
	assert_contains(process_expect(second, 1)->err, "Address already in use");
	cr_assert_neq(access("second", F_OK), 0);
}

TEST(link, it_is_restarted_on_its_port_and_dies_with_the_recorder)
{
	struct process *daemon = node_start(NULL);
	const char *address = link_address();
	json_object *state;
	int fd;

	kill((pid_t)json_int(link_state(), "pid"), SIGKILL);
	WAIT_UNTIL(json_int(state = link_state(), "restarts") == 1 && json_at(state, "pid"));
	cr_assert(answers_reader(identity_for("reader", "ann"), address));
	fd = connect_to(address);
	process_kill(daemon, SIGKILL);
	WAIT_UNTIL(is_closed(fd) && orphan_count() == 0);
}

TEST(link, it_has_no_capabilities)
{
	node_start(NULL);
	cr_assert_str_eq(link_field("CapPrm"), "0000000000000000");
	cr_assert_str_eq(link_field("CapAmb"), "0000000000000000");
	cr_assert_str_eq(link_field("NoNewPrivs"), "1");
}

static void assert_revocation(const char *group, mode_t mode)
{
	const char *list = sandbox_path("revoked"), *ann = identity_for("reader", "ann"), *address;
	const char *print = identity_fingerprint(ann);
	struct process *daemon;
	struct session *open;

	file_write(list, "", 0);
	assert_int(chmod(list, mode) | chmod(sandbox_path(""), 0755), 0);
	daemon = node_start(textf("remote.revoked=%s", list), textf("access.group=%s", group));
	open = session_as(ann, address = link_address());
	cr_assert_not_null(open);
	file_write(list, print, strlen(print));
	process_signal(daemon, SIGHUP);
	WAIT_UNTIL(session_pump(open) < 0);
	WAIT_UNTIL(json_int(link_state(), "restarts") == (*group != '\0') &&
		   json_at(link_state(), "pid"));
	cr_assert_not(answers_reader(ann, address));
	cr_assert(answers_reader(identity_for("reader", "bob"), address));
}

TEST(link, a_reload_sends_a_revoked_reader_away)
{
	assert_revocation("", 0644);
}

TEST(link, under_root_it_becomes_another_user_and_can_still_reload)
{
	require_root();
	assert_revocation("4242", 0600);
	cr_assert_neq(strtol(link_field("Uid"), NULL, 10), 0);
	cr_assert_str_eq(link_field("Gid"), "4242\t4242\t4242\t4242");
}

TEST(link, a_flood_is_bounded_and_locks_nobody_out)
{
	static const char *const openings[] = { "", "\x16\x03\x01", "GET / HTTP/1.0\r\n\r\n" };
	struct process *daemon = node_start(NULL);
	const char *address = link_address(), *reader = identity_for("reader", "ann");
	size_t lines = 0;
	struct rlimit files;
	int fds[2 * FLOOD];

	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		const char *opening = openings[i % ARRAY_SIZE(openings)];

		send(fds[i] = connect_to(address), opening, strlen(opening), MSG_NOSIGNAL);
	}
	cr_assert(answers_reader(reader, address));
#ifndef __SANITIZE_ADDRESS__
	cr_assert_lt(strtol(link_field("VmHWM"), NULL, 10), 64 << 10);
#endif
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		WAIT_UNTIL(is_closed(fds[i]));
	WAIT_UNTIL(json_int(link_state(), "refused") == ARRAY_SIZE(fds));
	daemon_stop(daemon);
	for (const char *at = daemon->err; (at = strchr(at, '\n')); at++)
		lines++;
	cr_assert_lt(lines, 200);
	assert_contains(daemon->err, "more connections");
}
