/* flightrec export, compared with what SQL says of the same records. */
#include <inttypes.h>
#include <math.h>
#include <pty.h>
#include <sys/stat.h>

#include "tests/system/cli.h"

#define SCENE PROGRAM("export_scene")
#define ODD_NAME "a;b\n\"c\"\\xff 12"
#define chrome(...) checked(cli_ok("export", "--format", "chrome", __VA_ARGS__)->out)

static void record_scene(void)
{
	assert_int(cli("run", "--", SCENE)->signal, SIGSEGV);
}

static bool has(json_object *event, const char *key, const char *value)
{
	return strcmp(json_text(event, key), value) == 0;
}

static double number(json_object *event, const char *path)
{
	return json_object_get_double(json_at(event, path));
}

static int64_t time_of(json_object *trace, json_object *event)
{
	return strtoll(json_text(trace, "otherData/origin_ns"), NULL, 10) +
	       llround(number(event, "ts") * 1000);
}

static int64_t end_of(json_object *trace, json_object *slice)
{
	return time_of(trace, slice) + llround(number(slice, "dur") * 1000);
}

/* NULL past the last. */
static json_object *event_at(json_object *trace, size_t index)
{
	return json_object_array_get_idx(json_at(trace, "traceEvents"), index);
}

/* In doubles, as viewers do it: a slice that starts within another also ends within it. */
static void check_nesting(json_object *trace, json_object *outer)
{
	double start = number(outer, "ts"), end = start + number(outer, "dur");
	json_object *inner;

	cr_assert_geq(end, start);
	for (size_t i = 0; (inner = event_at(trace, i)); i++)
		if (has(inner, "ph", "X") && json_int(inner, "tid") == json_int(outer, "tid") &&
		    number(inner, "ts") > start && number(inner, "ts") < end)
			cr_assert_leq(number(inner, "ts") + number(inner, "dur"), end);
}

static json_object *checked(const char *text)
{
	json_object *trace = json_parse(text), *event;

	for (size_t i = 0; (event = event_at(trace, i)); i++)
		if (has(event, "ph", "X") && !has(event, "name", "tick"))
			check_nesting(trace, event);
	return trace;
}

/* The nth such event, from 0; or NULL. */
static json_object *nth(json_object *trace, const char *phase, const char *name, size_t n)
{
	json_object *event;

	for (size_t i = 0; (event = event_at(trace, i)); i++)
		if (has(event, "ph", phase) && has(event, "name", name) && n-- == 0)
			break;
	return event;
}

static json_object *first(json_object *trace, const char *phase, const char *name)
{
	json_object *event = nth(trace, phase, name, 0);

	cr_assert_not_null(event, "no %s of %s", phase, name);
	return event;
}

static const char *moment(int64_t ts)
{
	return textf("@%" PRId64 ".%09" PRId64, ts / 1000000000, ts % 1000000000);
}

static int64_t weight_of(const char *folded, const char *stack)
{
	const char *line = textf("\nexport_scene;%s ", stack), *all = textf("\n%s", folded);

	assert_contains(all, line);
	return strtoll(strstr(all, line) + strlen(line), NULL, 10);
}

TEST(export, open_spans_end_at_the_marked_fault)
{
	json_object *trace, *fault;

	/* Behind a sanitizer the shim saves no fault, so only the hooks tell the thread. */
	if (SANITIZED)
		require_root();
	record_scene();
	trace = chrome("latest");
	fault = first(trace, "I", "crash");
	assert_contains(json_text(fault, "args/message"), "SIGSEGV");
	cr_assert(has(fault, "cat", "fault") && has(fault, "s", "t"));
	assert_int(time_of(trace, fault), snapshot_int("latest", "SELECT ts FROM snapshots"));
	assert_int(end_of(trace, first(trace, "X", "request")), time_of(trace, fault));
	cr_assert(has(first(trace, "X", "request"), "args/end", "open"));
	cr_assert(has(first(trace, "X", "request"), "args/message", "id=88"));
	assert_int(time_of(trace, first(trace, "X", "step")),
		   sql_int("SELECT min(ts) FROM spans WHERE name = 'step'"));
	cr_assert(has(first(trace, "M", "thread_name"), "args/name", "main"));
	assert_int(json_object_get_string_len(json_at(first(trace, "X", ODD_NAME), "args/message")),
		   sizeof("text=x\n\"\\xfe</y>"));

	trace = chrome("-o", "-");
	cr_assert(has(first(trace, "I", "crash"), "args/message", "SIGSEGV"));
	assert_int(end_of(trace, first(trace, "X", "serve")),
		   sql_int("SELECT ended FROM processes"));
}

TEST(export, amounts_are_counters)
{
	json_object *trace;

	record_scene();
	trace = chrome("latest");
	assert_int(json_int(first(trace, "C", "queue.depth"), "args/value"), -1);
	assert_int(json_int(nth(trace, "C", "queue.depth", 2), "args/value"), 1);
	assert_int(json_int(first(trace, "C", "queue.a3"), "args/value"), 7);
	cr_assert_eq(number(first(trace, "C", "queue.load"), "args/value"), 0.5);
	cr_assert_gt(number(first(trace, "C", "extremes.big"), "args/value"), 1.8e19);
	cr_assert_null(nth(trace, "C", "queue.at", 0));
	cr_assert_null(nth(trace, "C", "extremes.nan", 0));
}

TEST(export, folded_stacks_weigh_self_time)
{
	const char *folded;
	int64_t waited;

	record_scene();
	folded = cli_ok("export", "latest", "--format", "folded")->out;
	waited = sql_int("SELECT a3 FROM events WHERE name = 'pthread_mutex_lock'");
	assert_int(weight_of(folded, "main;serve;step"),
		   sql_int("SELECT sum(dur) FROM spans WHERE name = 'step'"));
	assert_int(weight_of(folded, "worker;job") +
			   weight_of(folded, "worker;job;pthread_mutex_lock"),
		   sql_int("SELECT dur FROM spans WHERE name = 'job' AND dur"));
	cr_assert_leq(weight_of(folded, "worker;job;pthread_mutex_lock"), waited);
	cr_assert_gt(weight_of(folded, "stuck;job;pthread_mutex_lock"), 0);
	cr_assert_gt(weight_of(folded, "main;serve;a\\x3bb\\n\"c\"\\xff\\x2012"), 0);
	assert_int(line_count(folded), 8);
}

TEST(export, spans_that_cross_the_cut_are_clipped)
{
	json_object *trace;
	int64_t ts;

	record_scene();
	ts = sql_int("SELECT ts FROM events WHERE name = 'queue' AND a0 = 0");
	trace = chrome("latest", "--since", moment(ts), "--until", moment(ts));
	assert_int(time_of(trace, first(trace, "X", "serve")), ts);
	assert_int(end_of(trace, first(trace, "X", "step")), ts);
	cr_assert(has(first(trace, "X", "step"), "args/begin", "cut"));
	cr_assert(has(first(trace, "X", "serve"), "args/end", "cut"));
	assert_int(json_int(first(trace, "C", "queue.depth"), "args/value"), 0);
	cr_assert(!nth(trace, "X", "step", 1) && !nth(trace, "I", "queue", 1));
	cr_assert(!nth(trace, "I", "crash", 0) && !nth(trace, "X", "job", 0));

	/* No record is within this cut, but spans are. */
	ts = sql_int("SELECT ts FROM spans WHERE name = 'request'");
	assert_contains(cli_ok("export", "--format", "folded", "--since", moment(ts + 1), "--until",
			       moment(ts + 4))
				->out,
			"export_scene;main;serve;request 3\n");
	assert_int(
		json_length(chrome("--since", moment(ts + INT64_C(1000000000000))), "traceEvents"),
		0);
	assert_int(json_length(chrome("--until", "-1h"), "traceEvents"), 0);
}

TEST(export, a_loss_is_marked_and_ends_the_spans_that_it_hides)
{
	struct process *daemon = daemon_start("store.flush=50ms");
	struct process *program =
		spawn_with(.argv = LIST(SCENE, "flood"), .env = LIST("FLIGHTREC_BUFFER=512K"));
	json_object *trace;

	process_await_output(program, "ready");
	WAIT_UNTIL(store_count("windows/*") && sql_int("SELECT count(*) FROM events") == 2);
	process_stop(daemon);
	process_wait(program);
	process_signal(daemon, SIGCONT);
	daemon_stop(daemon);
	trace = chrome("-o", "-");
	assert_contains(json_text(first(trace, "I", "records lost"), "args/message"),
			"cause=overwritten");
	cr_assert(has(first(trace, "X", "early"), "args/end", "lost"));
	cr_assert(has(first(trace, "X", "serve"), "args/end", "open"));
}

TEST(export, an_exec_gets_a_track_of_its_own)
{
	json_object *trace;

	assert_int(cli("run", "--", "sh", "-c", "exec \"$0\"", SCENE)->signal, SIGSEGV);
	trace = chrome("-o", "-");
	cr_assert_neq(json_int(first(trace, "M", "process_name"), "pid"),
		      json_int(nth(trace, "M", "process_name", 1), "pid"));
	assert_contains(json_text(nth(trace, "M", "process_name", 1), "args/name"),
			textf("[%" PRId64 "] on ", sql_int("SELECT max(pid) FROM processes")));
}

TEST(export, a_failed_write_leaves_the_old_file)
{
	const char *path = sandbox_path("out/trace");

	record_scene();
	cr_assert_eq(mkdir(sandbox_path("out"), 0700), 0);
	file_write(path, "old", 3);
	for (const char *const *format = LIST("chrome", "perfetto"); *format; format++) {
		struct process *limited = spawn("prlimit", "--fsize=500", FLIGHTREC, "export",
						"--format", *format, "-o", path);

		assert_contains(process_expect(limited, 1)->err, "File too large");
		assert_int(folder_size(sandbox_path("out")), 3);
	}
	assert_contains(
		process_expect(cli("export", "--format", "folded", "-o", "/dev/full"), 1)->err,
		"No space left");
	process_expect(cli("export", SCENE, "--format", "chrome", "-o", path), 1);
	cr_assert_str_eq(file_read(path, NULL), "old");
	cli_ok("export", "--format", "chrome", "-o", path);
	first(checked(file_read(path, NULL)), "X", "serve");
}

TEST(export, a_page_without_a_snapshot_names_the_next_step)
{
	cli_ok("run", PROGRAM("profiled"), "spans");
	assert_contains(process_expect(cli("export", "--format", "html"), 1)->err,
			"flightrec snapshot PID");
}

TEST(export, mistakes_are_refused)
{
	const char *snapshot;
	int outer, inner;

	record_scene();
	snapshot = store_file("snapshots/*");
	assert_contains(process_expect(cli("export"), 2)->err, "perfetto, chrome, folded");
	assert_contains(process_expect(cli("export", "--format", "svg"), 2)->err, "'svg'");
	process_expect(cli("export", "latest", "--format", "chrome", "-o", snapshot), 2);
	cli_ok("verify");
	cr_assert_eq(openpty(&outer, &inner, NULL, NULL, NULL), 0);
	assert_contains(
		process_expect(cli("export", "--format", "perfetto", "-o", ttyname(inner)), 2)->err,
		"not for a terminal");
}
