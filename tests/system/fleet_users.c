/* On the system recorder's socket, groups and values tell users only of their own processes. */
#include "tests/support/shim.h"
#include "tests/system/users.h"

/*
 * Under a sanitizer the shim catches no fault, so a crash that comes before the hooks know of its
 * process has no stack, and a signature of its own.
 */
static int64_t faults_of(struct user user)
{
	json_object *groups = json_as(user, "groups");
	int64_t faults = 0;

	for (size_t i = 0; i < json_length(groups, ""); i++)
		faults += json_int(groups, textf("%zu/count", i));
	return faults;
}

TEST(fleet_users, each_counts_their_own_faults)
{
	require_root();
	daemon_start("snapshot.keep=1");
	for (int i = 0; i < 4; i++)
		process_wait(start_steps(alice, "crash"));
	process_wait(start_steps(bob, "crash"));
	WAIT_UNTIL(faults_of(root) == 5);
	assert_int(faults_of(alice), 4);
	assert_int(faults_of(bob), 1);
}

static void start_gauge(struct user user, const char *line)
{
	struct process *gauge =
		start_as(user, LIST(textf("LD_LIBRARY_PATH=%s", public_path(LIB_DIR)),
				    public_path(PROGRAM("gauge"))));

	process_send(gauge, line);
	process_await_output(gauge, line);
}

TEST(fleet_users, each_sees_their_own_values)
{
	require_root();
	daemon_start(NULL);
	start_gauge(alice, "i 1\n");
	assert_lacks(ok_as(bob, "values", "levle")->err, "gauge");
	start_gauge(bob, "i 2\n");
	assert_int(json_int(json_as(alice, "values", "level"), "max/value"), 1);
	assert_int(json_int(json_as(bob, "values", "level"), "min/value"), 2);
	assert_int(json_int(cli_json("values", "level"), "count"), 2);
}
