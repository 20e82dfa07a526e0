/* However a traced function is left, its span ends at the right depth. */
#include "tests/system/api.h"

#define SOURCE (SOURCE_DIR "/tests/programs/nesting/nesting.cpp")
#define SHIM ("LD_PRELOAD=" LIB_DIR "/libflightrec-preload.so")
#define TRACED "FLIGHTREC_CALLS=1", "FLIGHTREC_BUFFER=64M"

#define UNWOUND "outer inner /inner /outer "
#define SIGNALLED                                                                     \
	"signalled outer inner handler leaf /leaf /handler leaf /leaf /inner /outer " \
	"outer inner handler leaf /leaf /handler /inner /outer roomy /roomy /signalled"

static const struct {
	const char *name, *story;
} stories[] = {
	{ "jumps", "jumps " UNWOUND UNWOUND "roomy /roomy /jumps" },
	{ "throws", "throws " UNWOUND "roomy /roomy /throws" },
	{ "allocas", "allocas grows leaf /leaf /grows roomy /roomy /allocas" },
	{ "exits", "outer inner /inner /outer" },
	{ "cancels", "outer inner /inner /outer" },
	{ "same_stack", SIGNALLED },
	{ "lower_stack", SIGNALLED },
	{ "higher_stack", SIGNALLED },
	{ "forks", "forks outer inner leaf /leaf" },
	{ "scoped", "scoped scope event leaf /leaf /scope /scoped" },
	{ "outlives", "outlives opens span leaf /leaf closes /closes /span /opens "
		      "closes leaf /leaf /closes leaf /leaf /outlives" },
	{ "switches", UNWOUND "off leaf /leaf " UNWOUND "off" },
};

static const char *program;

static void empty_store(void)
{
	run_ok("find", sandbox_store(), "-path", "*/windows/*", "-type", "f", "-delete");
}

static void trace(const char *name, const char *setting)
{
	record_with(.argv = LIST(program, name), .env = LIST(TRACED, setting));
	assert_int(sql_int("SELECT count(*) FROM losses"), 0);
}

static const char *own_story(void)
{
	return sql_text("SELECT group_concat(word, ' ') FROM (SELECT iif(kind = 'end', '/', '') || "
			"name AS word FROM events WHERE kind != 'call' ORDER BY ts, seq)");
}

static void check_stories(const char *setting)
{
	for (size_t i = 0; i < ARRAY_SIZE(stories); i++) {
		trace(stories[i].name, setting);
		assert_text(own_story(), stories[i].story);
		empty_store();
	}
}

static void assert_all_closed(int deepest)
{
	assert_int(sql_int("SELECT count(*) FROM spans WHERE dur IS NULL"), 0);
	cr_assert_leq(sql_int("SELECT max(depth) FROM spans"), deepest);
}

static void check_long_runs(void)
{
	trace("storm", NULL);
	assert_all_closed(4);
	assert_int(sql_int("SELECT count(*) FROM spans WHERE name = 'inner' AND depth = 2"),
		   100000);
	empty_store();
	trace("hail", NULL);
	assert_all_closed(4);
	assert_int(sql_int("SELECT depth FROM spans WHERE name = 'roomy'"), 1);
	empty_store();
	trace("swaps", NULL);
	assert_all_closed(5);
	empty_store();
	trace("relays", NULL);
	assert_all_closed(3);
	assert_int(count_of("span"), 1000);
	empty_store();
}

static void check_recursion(const char *name)
{
	trace(name, NULL);
	assert_int(count_of("descend"), 120000);
	assert_int(sql_int("SELECT count(*) FROM events WHERE kind = 'end'"), 120001);
	assert_int(sql_int("SELECT depth FROM spans WHERE name = 'leaf'"), 0);
	empty_store();
}

static void check_gates(void)
{
	struct process *daemon = daemon_start(NULL);
	struct process *gated = spawn_with(.argv = LIST(program, "gated"), .env = LIST(TRACED));
	const char *pid = textf("%d", gated->pid);

	process_await_output(gated, "asking 0");
	WAIT_UNTIL(cli("sites", pid, "--disable", "outer")->code == 0);
	process_send(gated, "x");
	process_await_output(gated, "asking 22");
	cli_ok("sites", pid, "--enable", "outer");
	process_expect(gated, 0);
	daemon_stop(daemon);
	assert_text(own_story(), "gated " UNWOUND "inner /inner leaf /leaf /gated");
	empty_store();
}

static void check_all(const char *tails)
{
	trace("tails", NULL);
	assert_text(own_story(), textf("tails tail %s leaf /leaf /tails", tails));
	empty_store();
	check_stories(NULL);
	check_gates();
	check_long_runs();
	check_recursion("deep");
	check_recursion("deep_jump");
}

TEST(calls_depth, hooks_keep_the_depth)
{
	program = PROGRAM("nesting");
	check_all("leaf /leaf /tail");
}

TEST(calls_depth, hooks_keep_the_depth_without_rseq)
{
	program = PROGRAM("nesting");
	check_stories("GLIBC_TUNABLES=glibc.pthread.rseq=0");
}

TEST(calls_depth, nothing_is_traced_unasked)
{
	record(PROGRAM("nesting"), "scoped");
	assert_text(story(), "scope event /scope");
}

/* These build programs of their own, which a sanitized library cannot be part of. */
#if !SANITIZED

static void build(const char *compiler, const char *library, const char *const *flags)
{
	program = sandbox_path("nesting");
	run_ok(compiler, ("-I" SOURCE_DIR "/include"), SOURCE, "-o", program, library,
	       ("-Wl,-rpath," LIB_DIR), flags[0], flags[1], flags[2]);
}

#define SHARED (LIB_DIR "/libflightrec.so")
#define XRAY LIST("-O2", "-fxray-instrument", "-fxray-instruction-threshold=1")

TEST(calls_depth, clangs_hooks_keep_the_depth)
{
	build("clang++", SHARED, LIST("-O2", "-finstrument-functions"));
	check_all("leaf /leaf /tail");
}

TEST(calls_depth, a_static_copy_passes_its_hooks_to_the_shim)
{
	build("g++", LIB_DIR "/libflightrec.a", LIST("-O0", "-finstrument-functions"));
	check_stories(SHIM);
}

TEST(calls_depth, a_crash_far_down_names_its_innermost_spans)
{
	const char *report =
		run(FLIGHTREC, "run", "--calls", "--", PROGRAM("nesting"), "deep_crash")->err;

	assert_contains(report, "1000: > doomed");
	assert_contains(report, "faulted, in last");
}

#ifdef __x86_64__

static void check_interruptions(void)
{
	char *rest = (char *)record_with(.argv = LIST(program, "pierced"), .env = LIST(TRACED));
	long probes = strtol(rest, &rest, 10), hits = strtol(rest, NULL, 10);

	if (probes == 0)
		cr_skip_test("needs hardware breakpoints");
	cr_assert_gt(hits, 100);
	assert_int(count_of("probe"), probes);
	assert_int(count_of("leaf"), hits + 1);
	assert_int(sql_int("SELECT count(*) FROM losses"), 0);
	assert_all_closed(203);
}

TEST(calls_depth, a_signal_at_any_instruction_of_a_hook_loses_nothing)
{
	program = PROGRAM("nesting");
	check_interruptions();
}

static void check_jumps_from_slow_path(void)
{
	if (*record_with(.argv = LIST(program, "jumps_from_slow_path"), .env = LIST(TRACED)) == '-')
		cr_skip_test("needs hardware breakpoints");
	assert_int(sql_int("SELECT count(*) FROM spans WHERE name LIKE 'fresh%%'"), 16);
	assert_all_closed(0);
}

TEST(calls_depth, a_jump_out_of_a_hook_does_not_hide_the_next_call)
{
	program = PROGRAM("nesting");
	check_jumps_from_slow_path();
}

TEST(calls_depth, a_jump_out_of_a_trampoline_does_not_hide_the_next_call)
{
	build("clang++", SHARED, XRAY);
	check_jumps_from_slow_path();
}

TEST(calls_depth, a_signal_at_any_instruction_of_a_trampoline_loses_nothing)
{
	build("clang++", SHARED, XRAY);
	check_interruptions();
}

TEST(calls_depth, sleds_keep_the_depth)
{
	build("clang++", SHARED, XRAY);
	check_all("/tail leaf /leaf");
}

TEST(calls_depth, sleds_keep_the_depth_without_rseq)
{
	build("clang++", SHARED, XRAY);
	check_stories("GLIBC_TUNABLES=glibc.pthread.rseq=0");
}

TEST(calls_depth, the_shim_ends_unwound_calls_at_the_catch)
{
	build("clang++", SHARED, XRAY);
	trace("throws", SHIM);
	assert_contains(story(), "/inner /outer catch");
}

#endif
#endif
