/* What is published, and that it is, whatever becomes of the resolver or the recorder. */
#include <sys/stat.h>

#include "common/store/frames.h"
#include "proto/wire/fleet.pb-c.h"
#include "tests/system/resolver.h"

#define CANARY "canary-on-the-stack"

static const char *published_path(void)
{
	return textf("%s/snapshots/%s.frs", sandbox_store(), json_text(cli_json("show"), "id"));
}

/* Frames are compressed, so a search of the file's bytes would prove little. */
static bool published_has_canary(void)
{
	CLEANUP(frame_file_close) struct frame_file file;
	struct frame frame;
	bool found = false;

	assert_int(frame_file_open(&file, published_path(), NULL, NULL), 0);
	while (frame_file_next(&file, &frame) > 0) {
		ProtobufCMessage *message;
		const Pb__Capture *capture;

		if (frame.header.type != FRAME_CAPTURE)
			continue;
		assert_int(frame_file_message(&file, &frame, &pb__capture__descriptor, &message),
			   0);
		capture = (Pb__Capture *)message;
		found = memmem(capture->threads[0]->stack.data, capture->threads[0]->stack.len,
			       CANARY, strlen(CANARY));
		protobuf_c_message_free_unpacked(message, NULL);
	}
	return found;
}

TEST(resolver, stack_bytes_are_published_only_under_keep_stack)
{
	crash(PROGRAM("tumbler"), "secret");
	cr_assert_not(published_has_canary());
	assert_int(run("grep", "-r", CANARY, sandbox_store())->code, 1);
	crash("--set", "snapshot.keep_stack=yes", PROGRAM("tumbler"), "secret");
	cr_assert(published_has_canary());
	cli_ok("verify");
}

/* A recorder in a prefix of its own, whose resolver is this script, or missing if that is NULL. */
static struct process *start_with_resolver(const char *script)
{
	const char *recorder = sandbox_path("prefix/bin/flightrecd");
	const char *resolver = sandbox_path("prefix/libexec/flightrec/flightrec-resolver");
	struct process *daemon;

	run_ok("install", "-D", FLIGHTRECD, recorder);
	if (script) {
		script = textf("#!/bin/sh\n%s\n", script);
		file_write(sandbox_path("script"), script, strlen(script));
		run_ok("install", "-D", sandbox_path("script"), resolver);
	}
	daemon = spawn(recorder, "--set", "snapshot.keep=100");
	WAIT_UNTIL(access(sandbox_socket(), F_OK) == 0);
	return daemon;
}

static void check_unresolved(const char *script, const char *note)
{
	struct process *daemon = start_with_resolver(script);

	crash_alone(PROGRAM("tumbler"));
	WAIT_UNTIL(snapshot_count() == 1);
	daemon_stop(daemon);
	assert_contains(cli_ok("show", "--json")->out, note);
	cr_assert_str_eq(json_text(cli_json("show"), "signature"), "1:SIGSEGV:tumbler");
	cr_assert_not(published_has_canary());
	assert_int(store_count("pending/*"), 0);
	cli_ok("verify");
}

TEST(resolver, a_missing_one_costs_only_the_stacks)
{
	check_unresolved(NULL, "the resolver could not be started (No such file");
}

TEST(resolver, a_killed_one_costs_only_the_stacks)
{
	check_unresolved("kill -KILL $$", "the resolver was ended by SIGKILL");
}

TEST(resolver, one_that_hangs_costs_only_the_stacks)
{
	check_unresolved("exec sleep 600", "the resolver took more than 10 s");
}

static void attach_lingerer(void)
{
	struct process *lingerer = spawn(PROGRAM("lingerer"));

	process_await_output(lingerer, "ready");
	cli_ok("attach", textf("%d", lingerer->pid));
}

TEST(resolver, one_whose_asker_has_left_leaves_no_zombie)
{
	const char *told = sandbox_path("pid"), *folder;
	struct process *asker;

	file_write(told, "", 0);
	start_with_resolver(textf("echo $$ >%s; exec sleep 600", told));
	attach_lingerer();
	asker = spawn(FLIGHTREC, "stacks", "--timeout", "1min");
	WAIT_UNTIL(strchr(file_read(told, NULL), '\n'));
	folder = textf("/proc/%ld", strtol(file_read(told, NULL), NULL, 10));
	process_kill(asker, SIGKILL);
	WAIT_UNTIL(access(folder, F_OK) < 0);
}

TEST(resolver, an_answer_that_swells_in_memory_is_refused)
{
	static Pb__StackNote *notes[500000];
	static uint8_t packed[sizeof(notes)];
	Pb__FleetAnswer answer = PB__FLEET_ANSWER__INIT;
	Pb__StackNote empty = PB__STACK_NOTE__INIT;
	Pb__Stacks stacks = PB__STACKS__INIT;

	while (stacks.n_notes < ARRAY_SIZE(notes))
		notes[stacks.n_notes++] = &empty;
	stacks.notes = notes;
	answer.stacks = &stacks;
	file_write(sandbox_path("answer"), packed, pb__fleet_answer__pack(&answer, packed));
	start_with_resolver(textf("for word; do case $word in --output=*) "
				  "cat %s >/dev/fd/${word#*=};; esac; done",
				  sandbox_path("answer")));
	attach_lingerer();
	assert_contains(cli("stacks", "--json")->out, "the resolver gave no answer");
}

/* Kills the recorder while a snapshot waits for its resolver. */
static void leave_pending(void)
{
	const char *gate = sandbox_path("gate");
	struct process *daemon;

	assert_int(mkfifo(gate, 0600), 0);
	daemon = start_with_resolver(textf("read -r _ <%s", gate));
	crash_alone(PROGRAM("tumbler"));
	run_ok("sh", "-c", "exec 3>\"$0\" && kill -KILL \"$1\"", gate, textf("%d", daemon->pid));
	process_wait(daemon);
	assert_int(snapshot_count(), 0);
}

TEST(resolver, a_restart_resolves_what_was_pending)
{
	leave_pending();
	daemon_stop(daemon_start(NULL));
	assert_int(snapshot_count(), 1);
	assert_int(store_count("pending/*"), 0);
	cr_assert_str_eq(own_stack(), PLAIN_STACK);
}

TEST(resolver, a_restart_does_not_publish_a_snapshot_again)
{
	const char *pending = textf("%s/pending", sandbox_store());
	struct stat before, after;

	leave_pending();
	run_ok("cp", "-a", pending, sandbox_path("kept"));
	daemon_stop(daemon_start(NULL));
	assert_int(stat(published_path(), &before), 0);
	run_ok("cp", "-aT", sandbox_path("kept"), pending);
	daemon_stop(daemon_start(NULL));
	assert_int(stat(published_path(), &after), 0);
	assert_int(after.st_ino, before.st_ino);
	assert_int(store_count("pending/*"), 0);
}

TEST(resolver, many_deaths_at_once_are_all_resolved)
{
	struct process *daemon = daemon_start("snapshot.keep=12");

	process_stop(daemon);
	for (int i = 0; i < 12; i++)
		crash_alone(PROGRAM("tumbler"));
	process_signal(daemon, SIGCONT);
	WAIT_UNTIL(snapshot_count() == 12);
	daemon_stop(daemon);
	for (size_t i = 0; i < 12; i++)
		cr_assert_str_eq(json_text(cli_json("list"), textf("%zu/finding", i)),
				 "null-dereference");
}

TEST(resolver, one_users_flood_does_not_hold_up_anothers_crash)
{
	const char *gate = sandbox_path("gate"), *rest;
	struct process *daemon, *flooder, *victim;
	int later = 0;

	require_root();
	daemon = start_with_resolver(
		textf("until [ -e %s ]; do /bin/sleep 0.01; done; exit 1", gate));
	flooder = spawn(PROGRAM("vandal"), "ask");
	process_await_output(flooder, "done");
	victim = run_with(.argv = LIST(PROGRAM("actor"), "count=1", "raise=9"),
			  .unprivileged = true);
	assert_int(victim->signal, SIGKILL);
	WAIT_UNTIL(store_count("pending/*.frs") + snapshot_count() >= 21);
	file_write(gate, "", 0);
	WAIT_UNTIL(snapshot_count() == 21);
	daemon_stop(daemon);
	rest = strstr(daemon->err, textf("snapshot of process %d:", victim->pid));
	while (rest && (rest = strstr(rest + 1, "snapshot of process")))
		later++;
	cr_assert_geq(later, 5, "%s", daemon->err);
}
