/* What only eBPF sees: programs without a client, their descendants, and who killed them. */
#include "tests/system/cases.h"
#include "tests/system/cli.h"

#define BARE PROGRAM("bare_static")

/* Two tests of one body: with the memory map at the death, and without. */
#define HOOKED(name)                                \
	static void hooks_##name(enum setup setup); \
	TEST(hooks, name)                           \
	{                                           \
		require_root();                     \
		hooks_##name(SETUP_HOOKS);          \
	}                                           \
	TEST(hooks, name##_on_an_old_kernel)        \
	{                                           \
		require_root();                     \
		hooks_##name(SETUP_OLD_KERNEL);     \
	}                                           \
	static void hooks_##name(enum setup setup)

static pid_t await_ready(struct process *process)
{
	return (pid_t)strtol(process_await_output(process, "ready"), NULL, 10);
}

static void assert_first_fault(json_object *report)
{
	cr_assert_str_eq(json_text(report, "fault_address"), "0x8");
	cr_assert_str_eq(json_text(report, "threads/0/stack/0/function"), "touch");
	assert_faulted_in(report, "touch main");
}

HOOKED(a_static_program_gets_all_its_stacks)
{
	json_object *report = case_crash(setup, "null-dereference", LIST(BARE, "crash"));

	assert_first_fault(report);
	assert_summary(report, "write");
	cr_assert_null(json_at(report, "killed_by"));
	assert_stack(json_at(report, "threads/1"), "park");
}

HOOKED(each_descendant_that_dies_gets_one_snapshot)
{
	const char *script = "for i in 1 2 3 4 5; do \"$0\" crash & \"$1\" crash & done; wait";
	json_object *list;

	process_expect(case_start(setup, LIST("sh", "-c", script, BARE, PROGRAM("bare"))), 0);
	list = cli_json("list");
	assert_int(json_length(list, ""), 10);
	for (int i = 0; i < 10; i++) {
		cr_assert_str_eq(json_text(list, textf("%d/signature", i)),
				 "1:null-dereference:touch<main");
		assert_contains(json_text(list, textf("%d/exe", i)), PROGRAM("bare"));
	}
}

HOOKED(a_handler_that_raises_again_keeps_the_fault)
{
	assert_first_fault(case_crash(setup, "null-dereference", LIST(BARE, "reraise")));
}

HOOKED(a_handler_that_aborts_keeps_the_fault)
{
	json_object *report = case_crash(setup, "null-dereference", LIST(BARE, "abort"));

	cr_assert_str_eq(json_text(report, "signal"), "SIGABRT");
	assert_first_fault(report);
}

HOOKED(faults_that_it_got_over_are_no_cause)
{
	json_object *report;

	process_expect(case_start(setup, LIST(BARE, "recover")), 0);
	assert_int(snapshot_count(), 0);
	report = case_crash(setup, NULL, LIST(BARE, "recover_abort"));
	cr_assert_null(json_at(report, "fault_address"));
	assert_faulted_in(report, "abort_over_old_frames");
}

HOOKED(an_exec_by_another_thread_is_followed)
{
	assert_first_fault(case_crash(setup, "null-dereference", LIST(BARE, "exec")));
}

HOOKED(a_signal_that_pid_1_outlived_does_not_hide_its_fault)
{
	const char *script = "\"$0\" outlive; true";

	assert_first_fault(case_crash(setup, "null-dereference",
				      LIST("unshare", "--pid", "sh", "-c", script, BARE)));
}

HOOKED(the_program_has_its_whole_path_however_it_was_started)
{
	json_object *report;

	run_ok("cp", BARE, sandbox_path("copy"));
	report = case_crash(setup, "null-dereference", LIST("sh", "-c", "exec ./copy crash"));
	cr_assert_str_eq(json_text(report, "exe"), sandbox_path("copy"));
}

HOOKED(the_user_is_the_one_at_the_death)
{
	process_wait(case_start(setup, LIST(BARE, "drop")));
	assert_int(sql_int("SELECT uid FROM snapshots"), NOBODY);
}

HOOKED(a_static_daemon_is_announced_and_counted_once)
{
	const char *script = "\"$0\" wait >fifo 2>&1 & read pid word <fifo; echo $pid";
	const char *pid;
	struct process *run;

	run_ok("mkfifo", sandbox_path("fifo"));
	run = case_start(setup, LIST("sh", "-c", script, BARE));
	pid = textf("%ld", strtol(process_await_output(run, "\n"), NULL, 10));
	assert_contains(process_wait(run)->err, "will be in 'flightrec list'");
	cli_ok("snapshot", "--dir", sandbox_store(), pid);
	cli_ok("snapshot", "--dir", sandbox_store(), pid);
	assert_lacks(cli_ok("show")->out, "2nd time");
	run_ok("sh", "-c", "kill -9 $0", pid);
	WAIT_UNTIL(snapshot_count() == 3);
	assert_lacks(cli_ok("show")->out, "2nd time");
	assert_lacks(cli_ok("run", "sh", "-c", "true & wait")->err, "flightrec list");
}

HOOKED(a_file_on_overlayfs_is_named)
{
	const char *script =
		"mkdir low up work top && cp \"$0\" low/ && "
		"mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none top && "
		"exec \"$1\" run --set \"$2\" top/bare_static crash";
	json_object *report;

	run("unshare", "--mount", "sh", "-c", script, BARE, FLIGHTREC,
	    setup == SETUP_HOOKS ? "recorder.without=" : "recorder.without=vma_iter");
	report = case_report("crash", "null-dereference");
	cr_assert_str_eq(json_text(report, "exe"), sandbox_path("top/bare_static"));
	assert_first_fault(report);
}

TEST(hooks, the_status_is_that_of_the_exit_and_not_of_its_threads)
{
	require_root();
	cli_ok("run", "--set", "snapshot.triggers=exit,killed", "sh", "-c", "\"$0\" exit; true",
	       BARE);
	assert_int(json_int(case_report("exit", NULL), "exit_code"), 7);
}

TEST(hooks, the_sender_is_not_the_handler_that_raises_again)
{
	struct process *run;

	require_root();
	run = spawn(FLIGHTREC, "run", "--set", "snapshot.triggers=terminated", BARE, "wait");
	kill(await_ready(run), SIGTERM);
	assert_int(process_wait(run)->signal, SIGTERM);
	assert_int(json_int(case_report("terminated", NULL), "killed_by/pid"), getpid());
}

TEST(hooks, a_recorder_in_a_namespace_uses_its_own_numbers)
{
	json_object *report;

	require_root();
	run("unshare", "--pid", "--fork", "--mount-proc", FLIGHTREC, "run", "sh", "-c",
	    "\"$0\" wait | { read pid word; echo $pid >pid; "
	    "read own rest </proc/self/stat; echo $own >killer; kill -9 $pid; }",
	    BARE);
	report = case_report("killed", NULL);
	assert_int(json_int(report, "pid"), strtol(file_read(sandbox_path("pid"), NULL), NULL, 10));
	assert_int(json_int(report, "killed_by/pid"),
		   strtol(file_read(sandbox_path("killer"), NULL), NULL, 10));
	cr_assert_str_eq(json_text(report, "killed_by/comm"), "sh");
}

static void check_attached(const char *setting)
{
	struct process *daemon, *watched, *other;
	json_object *report;

	require_root();
	daemon = daemon_start(setting);
	watched = spawn(PROGRAM("bare"), "wait");
	other = spawn(PROGRAM("bare"), "wait");
	await_ready(other);
	cli_ok("attach", textf("%d", await_ready(watched)));
	process_kill(other, SIGKILL);
	process_kill(watched, SIGKILL);
	daemon_stop(daemon);
	report = case_report("killed", NULL);
	assert_int(json_int(report, "pid"), watched->pid);
	assert_int(json_int(report, "killed_by/pid"), getpid());
	assert_stack(json_at(report, "threads/1"), "park");
	assert_one_screen(cli_ok("show")->out);
}

TEST(hooks, an_attached_process_is_seen_and_no_other)
{
	check_attached("recorder.without=peerpidfd,pidfd_info");
}

TEST(hooks, an_attached_process_is_seen_on_an_old_kernel)
{
	check_attached("recorder.without=peerpidfd,pidfd_info,vma_iter");
}

TEST(hooks, stacks_that_find_no_room_are_owned_up_to)
{
	struct process *daemon, *crowd;
	json_object *report;

	require_root();
	daemon = daemon_start(NULL);
	crowd = spawn(BARE, "wait", "4000");
	cli_ok("attach", textf("%d", await_ready(crowd)));
	process_stop(daemon);
	process_kill(crowd, SIGKILL);
	process_signal(daemon, SIGCONT);
	report = case_report("killed", NULL);
	assert_int(json_int(report, "killed_by/pid"), getpid());
	cr_assert_gt(json_length(report, "threads"), 1000);
	assert_contains(cli_ok("show")->out, "Some stacks are missing");
}

static bool is_on(json_object *status, const char *feature)
{
	return json_object_get_boolean(
		json_at(json_find(status, "0/features", "name", feature), "on"));
}

TEST(hooks, status_says_whether_they_are_on)
{
	const char *const settings[] = { "recorder.without=", "recorder.without=vma_iter",
					 "recorder.without=bpf" };

	require_root();
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		struct process *daemon = daemon_start(settings[i]);
		json_object *status = cli_json("status");

		assert_int(is_on(status, "bpf"), i < 2);
		assert_int(is_on(status, "vma_iter"), i < 1);
		daemon_stop(daemon);
	}
}
