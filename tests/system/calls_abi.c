/* Tracing changes no value in a program, and leaves it its own hooks. */
#include "common/util/os.h"
#include "tests/system/api.h"

#define FOLDER SOURCE_DIR "/tests/programs/nesting/"
#define SHIM ("LD_PRELOAD=" LIB_DIR "/libflightrec-preload.so")
#define CLOCKSOURCE "/sys/devices/system/clocksource/clocksource0/current_clocksource"
#define ROUNDS 10000

static void check_records(void)
{
	assert_int(count_of("variadic"), ROUNDS);
	assert_int(sql_int("SELECT count(*) FROM events WHERE name = 'close' AND a0 = -7"), ROUNDS);
	assert_int(sql_int("SELECT count(*) FROM spans WHERE dur IS NULL"), 0);
	assert_int(sql_int("SELECT count(*) FROM losses"), 0);
}

static void check_values(const char *program, const char *setting)
{
	record_with(.argv = LIST(program), .env = LIST(SHIM, "FLIGHTREC_CALLS=1", setting));
	check_records();
}

TEST(calls_abi, hooks_keep_values_and_errno)
{
	check_values(PROGRAM("registers"), NULL);
}

TEST(calls_abi, hooks_keep_values_without_rseq)
{
	check_values(PROGRAM("registers"), "GLIBC_TUNABLES=glibc.pthread.rseq=0");
}

TEST(calls_abi, a_child_starts_although_errno_is_traced)
{
	record_with(.argv = LIST(PROGRAM("own_errno")), .env = LIST(SHIM, "FLIGHTREC_CALLS=1"));
	assert_int(count_of("in_child"), 1);
}

TEST(calls_abi, a_host_without_a_cycle_counter_does_not_ask_the_programs_clock)
{
	const char *script =
		"mount --bind /dev/null " CLOCKSOURCE " && FLIGHTREC_CALLS=1 exec \"$@\"";
	int64_t began = clock_ns(CLOCK_REALTIME);

	if (run("unshare", "--mount", "true")->code != 0)
		cr_skip_test("needs a mount namespace");
	record("unshare", "--mount", "sh", "-c", script, "sh", "env", SHIM, PROGRAM("registers"));
	check_records();
	assert_int(count_of("clock_gettime"), 0);
	cr_assert_gt(sql_int("SELECT min(ts) FROM events"), began);
	cr_assert_lt(sql_int("SELECT max(ts) FROM events"), clock_ns(CLOCK_REALTIME));
	cr_assert_gt(sql_int("SELECT count(DISTINCT ts) FROM events"), ROUNDS);
}

#ifdef __x86_64__

static const char *build_with_sleds(void)
{
	const char *program = sandbox_path("registers");

	run_ok("clang", "-O2", "-DXRAY", "-fno-builtin", "-fxray-instrument",
	       "-fxray-instruction-threshold=1", (FOLDER "registers.c"), "-o", program);
	return program;
}

TEST(calls_abi, sleds_keep_every_register)
{
	check_values(build_with_sleds(), NULL);
	assert_int(count_of("empty"), __builtin_cpu_supports("avx") ? ROUNDS : 0);
}

TEST(calls_abi, sleds_keep_every_register_without_rseq)
{
	check_values(build_with_sleds(), "GLIBC_TUNABLES=glibc.pthread.rseq=0");
}

#endif

#if !SANITIZED

static void check_own_hooks(const char *hooks)
{
	const char *program = sandbox_path("nesting");

	run_ok("g++", "-finstrument-functions", ("-I" SOURCE_DIR "/include"),
	       (FOLDER "nesting.cpp"), "-o", program, (LIB_DIR "/libflightrec.a"),
	       "-Wl,--no-as-needed", hooks);
	assert_text(
		record_with(.argv = LIST(program, "tails"), .env = LIST(SHIM, "FLIGHTREC_CALLS=1")),
		"4 4\n");
}

TEST(calls_abi, a_programs_own_hooks_win)
{
	const char *object = sandbox_path("hooks.o");

	run_ok("gcc", "-c", (FOLDER "profiler.c"), "-o", object);
	check_own_hooks(object);
	assert_int(count_of("leaf"), 0);
}

TEST(calls_abi, a_librarys_hooks_are_still_called)
{
	check_own_hooks(PROGRAM("own_hooks.so"));
	assert_int(count_of("leaf"), 2);
}

#endif
