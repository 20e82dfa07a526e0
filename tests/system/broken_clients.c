/* A client that harms its segment or the socket costs only itself. */
#include <netinet/in.h>
#include <sys/socket.h>

#include "common/net/unix.h"
#include "proto/shm/meeting.h"
#include "tests/system/actor.h"

#define VANDAL PROGRAM("vandal")
#define RECORDS_A_STEP 20000

static struct process *vandalize(const char *act)
{
	struct process *vandal = spawn(VANDAL, act, textf("%d", (int)random_below(INT32_MAX)));

	process_await_output(vandal, "done");
	return vandal;
}

static struct process *start_bystander(void)
{
	const char *step = textf("count=%d", RECORDS_A_STEP);
	struct process *good = spawn(ACTOR, step, "say=ready", "wait", step);

	process_await_output(good, "ready");
	return good;
}

static void expect_no_harm(struct process *daemon, struct process *good)
{
	process_expect(good, 0);
	cli_ok("status");
	daemon_stop(daemon);
	cli_ok("verify");
	assert_int(
		sql_int("SELECT count(DISTINCT a0) FROM events WHERE name = 'count' AND pid = %d",
			good->pid),
		2 * RECORDS_A_STEP);
	assert_int(sql_int("SELECT count(*) FROM losses WHERE pid = %d", good->pid), 0);
	cr_assert_geq(lost_records(), 0);
}

/* Each vandal is snapshotted alive and dead, since a snapshot reads more than a drain does. */
static void expect_to_outlast(const char *act, int vandals)
{
	struct process *daemon = daemon_start("store.flush=5ms");
	struct process *good = start_bystander();

	for (int i = 0; i < vandals; i++) {
		struct process *vandal = vandalize(act);

		cli_ok("snapshot", textf("%d", vandal->pid));
		process_kill(vandal, SIGKILL);
	}
	expect_no_harm(daemon, good);
	cli_ok("show", "latest");
}

TEST(broken_clients, one_scribbles_once)
{
	expect_to_outlast("scribble", 8);
}

TEST(broken_clients, one_scribbles_without_end)
{
	expect_to_outlast("keep-scribbling", 3);
}

TEST(broken_clients, one_punches_holes)
{
	expect_to_outlast("keep-punching", 2);
}

TEST(broken_clients, one_names_a_thread_in_two_lanes)
{
	expect_to_outlast("impersonate", 1);
	assert_int(sql_int("SELECT count(*) FROM events WHERE name = 'outer' AND seq = 0"), 2);
}

TEST(broken_clients, one_offers_damaged_directories)
{
	expect_to_outlast("directories", 1);
}

TEST(broken_clients, some_send_garbage_or_nothing)
{
	struct process *daemon = daemon_start(NULL);

	vandalize("garbage");
	vandalize("stutter");
	vandalize("nothing");
	expect_no_harm(daemon, start_bystander());
}

TEST(broken_clients, wrong_descriptors_are_refused_and_logged_once)
{
	struct process *daemon = daemon_start(NULL);
	struct process *good = start_bystander();

	vandalize("descriptors");
	assert_int(json_int(cli_json("status"), "0/refused"), 9);
	process_await_output(vandalize("parents"), "offered");
	assert_int(json_int(cli_json("status"), "0/refused"), 10);
	expect_no_harm(daemon, good);
	assert_contains(daemon->err, "refused the segment");
	cr_assert_null(strstr(strstr(daemon->err, "refused the segment") + 1, "refused the"));
}

TEST(broken_clients, false_marks_fill_no_holes_and_false_counts_are_no_losses)
{
	struct process *daemon = daemon_start("store.flush=5ms");
	struct process *vandal = vandalize("boast");
	json_object *status;

	cli_ok("snapshot", textf("%d", vandal->pid));
	status = cli_json("status");
	cr_assert_lt(json_int(status, "0/processes/0/resident_bytes"), 2 << 20);
	assert_int(json_int(status, "0/lost"), 0);
	expect_no_harm(daemon, start_bystander());
}

/* Its last close() waits an hour for the listener, which never accepts, to read what was sent. */
static int open_lingering_socket(int listener)
{
	static const char filler[65536];
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_in address;
	socklen_t size = sizeof(address);

	assert_int(getsockname(listener, (struct sockaddr *)&address, &size), 0);
	assert_int(connect(fd, (struct sockaddr *)&address, size), 0);
	while (send(fd, filler, sizeof(filler), MSG_DONTWAIT) > 0)
		;
	assert_int(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 3600 },
			      sizeof(struct linger)),
		   0);
	return fd;
}

TEST(broken_clients, a_descriptor_that_is_slow_to_close_is_not_waited_for)
{
	static const uint16_t types[] = { WIRE_OFFER, WIRE_REQUEST, WIRE_REPLY };
	struct sockaddr_in loopback = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct process *daemon = daemon_start(NULL);

	assert_int(bind(listener, (struct sockaddr *)&loopback, sizeof(loopback)), 0);
	assert_int(listen(listener, 8), 0);
	process_stop(daemon);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct wire_header header = { 0, types[i], WIRE_VERSION };
		AUTO_CLOSE int fd = unix_connect(sandbox_socket());
		AUTO_CLOSE int lingering = open_lingering_socket(listener);

		assert_int(unix_send(fd, &header, sizeof(header), lingering), sizeof(header));
	}
	process_signal(daemon, SIGCONT);
	expect_no_harm(daemon, start_bystander());
}
