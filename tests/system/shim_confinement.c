/* Programs that restrict themselves, or are restricted: seccomp, namespaces, locks and limits. */
#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/shim.h"
#include "tests/support/test.h"

#define CONFINED PROGRAM("confined")
#define MIB (1L << 20)
#define WORK 5000

#define compare(scene, ...) \
	compare_with((struct spawn_options){ .argv = LIST(CONFINED, scene), __VA_ARGS__ })

static const char *compare_with(struct spawn_options options)
{
	struct process *daemon = daemon_start(NULL);
	struct process *recorded = process_expect(compare_with_shim_with(options), 0);

	daemon_stop(daemon);
	return recorded->out;
}

/* How many processes have all of their work on record. */
static int64_t workers(void)
{
	return sql_int("SELECT count(*) FROM (SELECT 1 FROM events WHERE name = 'malloc' AND "
		       "a0 = 777 GROUP BY process HAVING count(*) >= %d)",
		       WORK);
}

TEST(shim_confinement, strict_mode_ends_recording)
{
	assert_contains(compare("strict"), "done");
	assert_int(sql_int("SELECT count(*) FROM events WHERE name = 'seccomp'"), 1);
	assert_int(workers(), 0);
}

TEST(shim_confinement, recording_goes_on_under_an_allow_list)
{
	assert_contains(compare("allow-list"), "done\nstatus 0\ndone");
	assert_int(workers(), 1);
}

TEST(shim_confinement, an_allow_list_is_kept_without_a_recorder)
{
	process_expect(compare_with_shim(CONFINED, "allow-list"), 0);
}

TEST(shim_confinement, a_filter_against_sockets_is_kept_across_fork_and_exec)
{
	compare("no-sockets");
	assert_int(workers(), 1);
}

TEST(shim_confinement, the_filter_of_a_vfork_child_is_not_its_parents)
{
	compare("vfork");
	assert_int(workers(), 1);
}

TEST(shim_confinement, a_lenient_filter_costs_no_records)
{
	compare("lenient");
	assert_int(workers(), 3);
}

TEST(shim_confinement, a_filter_that_finds_no_room_is_still_kept)
{
	compare("many-filters");
	assert_int(workers(), 1);
}

TEST(shim_confinement, a_filter_against_signal_returns_leaves_the_exit_signal)
{
	assert_contains(compare("no-signal-return"), "-1 -1 -1 -1 -1 status");
	assert_int(workers(), 1);
}

TEST(shim_confinement, a_user_namespace_can_be_entered)
{
	compare("unshare");
	assert_int(workers(), 2);
}

TEST(shim_confinement, a_child_is_followed_into_a_jail)
{
	require_root();
	compare_with((struct spawn_options){ .argv = LIST(CONFINED, "jail", sandbox_path("")) });
	assert_int(workers(), 1);
}

static void limit(int resource, rlim_t value)
{
	if (setrlimit(resource, &(struct rlimit){ value, value }) < 0)
		_exit(125);
}

static void lock_little(void)
{
	limit(RLIMIT_MEMLOCK, 8 * MIB);
}

static void require_lockable_memory(void)
{
	struct rlimit now;

	if (geteuid() != 0 && (getrlimit(RLIMIT_MEMLOCK, &now) < 0 || now.rlim_max < 8 * MIB))
		cr_skip_test("RLIMIT_MEMLOCK is under 8 MiB");
}

TEST(shim_confinement, mlockall_leaves_the_segment_sparse)
{
	require_root();
	assert_contains(compare("lock"), "resident 1 1, locked 1, small 1");
	assert_int(workers(), 3);
}

TEST(shim_confinement, mlockall_succeeds_under_a_small_limit)
{
	require_lockable_memory();
	assert_contains(compare("lock", .prepare = lock_little, .unprivileged = true),
			"resident 1 1, locked 1, small 1");
	assert_int(workers(), 3);
}

TEST(shim_confinement, mlockall_leaves_our_signal_stacks_out)
{
	require_lockable_memory();
	assert_contains(compare("lock-threads", .prepare = lock_little, .unprivileged = true),
			"small 1");
}

TEST(shim_confinement, mlockall_still_fails_where_it_would_have)
{
	cr_assert_str_eq(compare("lock-too-much", .unprivileged = true), textf("%d\n", ENOMEM));
}

TEST(shim_confinement, a_program_gets_the_address_space_that_it_allows_itself)
{
	assert_contains(compare("little-space", .unprivileged = true), "67108864 67108864: 1 0");
	/* The new program's pool is small enough to wrap. */
	cr_assert_geq(workers(), 2);
	assert_int(sql_int("SELECT count(DISTINCT process) FROM events WHERE a0 = 777"), 3);
}

TEST(shim_confinement, limits_locks_and_execs_are_seen_in_syscall)
{
	require_lockable_memory();
	assert_contains(compare("raw-calls"), "small 1");
	assert_int(sql_int("SELECT count(*) FROM events WHERE name = 'exec'"), 2);
}

static void little_space(void)
{
	limit(RLIMIT_AS, 64 * MIB);
}

TEST(shim_confinement, little_address_space_from_the_start)
{
	assert_contains(compare("show-space", .prepare = little_space), ": 1 0");
	cr_assert_gt(sql_int("SELECT count(*) FROM events WHERE a0 = 777"), 0);
}

static void few_descriptors(void)
{
	limit(RLIMIT_NOFILE, 8);
}

TEST(shim_confinement, few_descriptors_from_the_start)
{
	compare("use-descriptors", .prepare = few_descriptors);
	assert_int(workers(), 2);
}

TEST(shim_confinement, few_descriptors_by_the_programs_choice)
{
	compare("few-descriptors");
	assert_int(workers(), 2);
}

static void small_files(void)
{
	limit(RLIMIT_FSIZE, 4096);
}

TEST(shim_confinement, small_files_from_the_start)
{
	assert_contains(compare("finish", .prepare = small_files), "done");
}

TEST(shim_confinement, small_files_by_the_programs_choice)
{
	compare("small-files");
	assert_int(workers(), 1);
}

TEST(shim_confinement, the_doorbells_lock_is_tried_again_while_the_recorder_has_it)
{
	struct process *daemon = daemon_start(NULL);
	const char *calls = run_ok("flock", "--close", textf("%s.bell", sandbox_socket()), "strace",
				   "-e", "flock", "-E", shim_preload(), "true")
				    ->err;

	daemon_stop(daemon);
	assert_contains(calls, "EAGAIN");
	assert_contains(strstr(calls, "EAGAIN"), "flock(");
}

TEST(shim_confinement, pointers_are_probed_by_no_invalid_call_for_valgrind_to_report)
{
	const char *failed =
		run("strace", "-Z", "-E", shim_preload(), "env", sandbox_path("absent"))->err;

	assert_contains(failed, "execve(");
	cr_assert_null(strstr(failed, "EINVAL"), "%s", failed);
}

TEST(shim_confinement, the_clock_is_read_without_a_system_call)
{
	if (strstr(run_ok("strace", "date")->err, "clock_gettime("))
		cr_skip_test("needs a clock that the vDSO can read");
	cr_assert_null(
		strstr(run_ok("strace", "-E", shim_preload(), "date")->err, "clock_gettime("));
}

/* What a command prints, sorted. */
static const char *names(const char *command)
{
	return run_ok("sh", "-c", textf("cd \"$0\" && (%s) | sort -u", command), SOURCE_DIR)->out;
}

TEST(shim_confinement, the_manual_and_the_gate_know_all_our_system_calls)
{
	const char *made = names("echo clock_gettime; cat libclient/*/*.c | "
				 "grep -oE '\\bsys\\([a-z_0-9]+' | cut -c5-");

	assert_contains(made, "memfd_create");
	cr_assert_str_eq(names("sed -n '/^    clock_gettime /,/^$/p' docs/shim.md | xargs -n1"),
			 made);
	cr_assert_str_eq(
		names("echo mlock2; echo mremap; echo munlock; grep -oE '\\{ SYS_[a-z_0-9]+' "
		      "libclient/preload/filter.c | cut -c7-"),
		made);
}
