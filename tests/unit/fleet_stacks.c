/* Merging stacks into classes, folding too many of them, and finding the odd one. */
#include "cli/render/stacks.h"
#include "common/fleet/stack_fold.h"
#include "common/fleet/stack_shape.h"
#include "common/fleet/stacks.h"
#include "tests/support/test.h"

static const struct palette plain = { "", "", "", "", "", "" };
static struct arena arena;

static void release_sum(void *sum)
{
	fleet_sum_free(sum);
}

static struct fleet_sum *new_sum(void)
{
	Pb__FleetRequest request = PB__FLEET_REQUEST__INIT;
	struct fleet_sum *sum;

	request.question_case = PB__FLEET_REQUEST__QUESTION_STACKS;
	assert_int(fleet_sum_new(&request, &sum), 0);
	return sandbox_own(sum, release_sum);
}

/* Outermost first. A name with a leading '_' is libc's, and '?' is one that is not known. */
static Pb__Thread *thread_in(const char *names)
{
	Pb__Thread *thread = arena_message(&arena, &pb__thread__descriptor);
	char *rest = textf("%s", names);

	for (char *space; rest;) {
		Pb__Frame *frame = arena_message(&arena, &pb__frame__descriptor);
		char *name = (space = strrchr(rest, ' ')) ? space + 1 : TAKE(rest);

		if (space)
			*space = 0;
		frame->system = *name == '_';
		frame->function = strchr(name, '?') ? name + strlen(name) : name + frame->system;
		frame->module = textf(frame->system ? "/lib/libc.so.6" : "/bin/server");
		frame->offset = 0x100 + thread->n_stack;
		frame->address = 0x5000 + frame->offset;
		ARENA_APPEND(&arena, thread, stack, frame);
	}
	return thread;
}

static void add_thread(struct fleet_sum *sum, const char *node, Pb__Thread *thread)
{
	static const Pb__StacksQuestion question = PB__STACKS_QUESTION__INIT;
	static const struct known_process process;
	Pb__Snapshot snapshot = PB__SNAPSHOT__INIT;
	Pb__Report report = PB__REPORT__INIT;

	snapshot.node = (char *)node;
	snapshot.exe = (char *)"server";
	snapshot.pid = thread->tid = 7;
	report.threads = &thread;
	report.n_threads = 1;
	assert_int(stacks_add_report(sum, &question, &snapshot, &process, &report), 0);
}

static void add(struct fleet_sum *sum, size_t times, const char *names)
{
	Pb__Thread *thread = thread_in(names);

	for (size_t i = 1; i <= times; i++)
		add_thread(sum, textf("web-%zu", i), thread);
}

static Pb__FleetAnswer *finish(struct fleet_sum *sum)
{
	Pb__FleetAnswer *answer;

	assert_int(fleet_sum_finish(sum, &answer), 0);
	return answer;
}

static const char *names_of(const Pb__StackClass *class)
{
	const char *names = "";

	for (size_t i = 0; i < class->n_frames; i++)
		names = textf("%s%s%s", class->frames[i]->function, i ? " " : "", names);
	return names;
}

static Pb__StackClass *only_class(struct fleet_sum *sum)
{
	Pb__Stacks *stacks = finish(sum)->stacks;

	assert_int(stacks->n_classes, 1);
	return stacks->classes[0];
}

static const char *text_of(const Pb__FleetAnswer *answer, bool whole)
{
	CLEANUP(screen_free) struct screen screen = screen_new(&plain, whole);
	CLEANUP(stack_tree_free) struct stack_tree tree = { 0 };

	assert_int(stack_tree_build(&tree, answer->stacks, answer->processes), 0);
	stacks_put(&screen, &(struct stacks_view){ .answer = answer, .tree = &tree });
	return textf("%s", buffer_string(&screen.text));
}

TEST(stack_classes, builds_and_libcs_merge_and_keep_what_they_agree_on)
{
	Pb__Thread *one = thread_in("_start_main main serve _sleep _nanosleep _clock_nanosleep");
	Pb__Thread *other = thread_in("_? main serve _sleep _?");
	struct fleet_sum *sum = new_sum();
	Pb__StackClass *class;

	one->stack[3]->file = textf("/build/1/serve.c");
	other->stack[2]->file = textf("/build/2/serve.c");
	one->stack[3]->line = 10;
	other->stack[2]->line = 12;
	add_thread(sum, "a", one);
	add_thread(sum, "b", other);
	class = only_class(sum);
	cr_assert_str_eq(names_of(class), "main serve sleep");
	cr_assert_str_eq(class->frames[1]->file, "serve.c");
	cr_assert_str_eq(class->frames[1]->module, "/bin/server");
	assert_int(class->frames[1]->line + class->frames[1]->offset + class->frames[1]->address,
		   0);
}

TEST(stack_classes, recursion_of_any_depth_is_one_class)
{
	Pb__Thread *deep = thread_in("main parse expr leaf");
	struct fleet_sum *sum = new_sum();
	Pb__StackClass *class;

	deep->stack[1]->cycle = 2;
	deep->stack[1]->rounds = 900;
	add_thread(sum, "a", deep);
	add(sum, 1, "main parse expr leaf");
	add(sum, 1, "main parse expr parse expr leaf");
	class = only_class(sum);
	cr_assert_str_eq(names_of(class), "main parse expr leaf");
	assert_int(class->frames[1]->cycle, 2);
	assert_int(class->frames[1]->rounds, 900);
}

TEST(stack_classes, nameless_callers_differ_by_offset_but_running_code_does_not)
{
	Pb__Thread *moved_on = thread_in("? ?"), *elsewhere = thread_in("? ?");
	struct fleet_sum *sum = new_sum();
	Pb__Stacks *stacks;

	moved_on->stack[0]->offset += 4;
	elsewhere->stack[1]->offset += 4;
	add(sum, 1, "? ?");
	add_thread(sum, "a", moved_on);
	add_thread(sum, "a", elsewhere);
	stacks = finish(sum)->stacks;
	assert_int(stacks->n_classes, 2);
	assert_int(stacks->classes[0]->members->count, 2);
}

static Pb__FleetAnswer *in_library(const char *one, const char *other)
{
	struct fleet_sum *sum = new_sum();

	for (int i = 0; i < 2; i++) {
		Pb__Thread *thread = thread_in("main ? ?");

		thread->stack[0]->module = thread->stack[1]->module = textf("%s", i ? other : one);
		add_thread(sum, "a", thread);
	}
	return finish(sum);
}

TEST(stack_classes, nameless_frames_in_two_versions_of_a_library_keep_their_place)
{
	Pb__FleetAnswer *mixed = in_library("/lib/libz.so.1.2", "/lib/libz.so.1.3");
	struct fleet_sum *sum = new_sum();
	Pb__StackClass *class;

	assert_contains(text_of(mixed, false), "main > libz+0x101 > libz");
	assert_int(fleet_sum_add(sum, mixed), 0);
	assert_int(fleet_sum_add(sum, in_library("/lib/libz.so.1.3", "/lib/libz.so.1.3")), 0);
	class = only_class(sum);
	assert_int(class->members->count, 4);
	cr_assert_str_eq(class->frames[1]->module, "libz");
	assert_int(class->frames[1]->offset, 0x101);
}

static Pb__FleetAnswer *at_line(const char *file)
{
	struct fleet_sum *sum = new_sum();
	Pb__FleetAnswer *answer;

	add(sum, 1, "main");
	answer = finish(sum);
	answer->stacks->by_line = true;
	answer->stacks->classes[0]->frames[0]->file = textf("%s", file);
	answer->stacks->classes[0]->frames[0]->line = 7;
	return answer;
}

TEST(stack_classes, a_line_of_a_renamed_file_is_one_class_however_it_is_merged)
{
	struct fleet_sum *below = new_sum(), *above = new_sum();

	assert_int(fleet_sum_add(below, at_line("old.c")), 0);
	assert_int(fleet_sum_add(below, at_line("new.c")), 0);
	assert_int(fleet_sum_add(above, finish(below)), 0);
	assert_int(fleet_sum_add(above, at_line("new.c")), 0);
	assert_int(only_class(above)->frames[0]->line, 7);
}

TEST(stack_classes, a_deep_stack_keeps_its_inner_frames_and_long_names_are_cut)
{
	struct fleet_sum *sum = new_sum();
	const char *names = textf("%0999d", 1);
	Pb__StackClass *class;

	for (int i = 0; i < 2 * STACK_DEPTH_MAX; i++)
		names = textf("f%d %s", i, names);
	add(sum, 1, names);
	class = only_class(sum);
	assert_int(class->n_frames, STACK_DEPTH_MAX);
	assert_int(strlen(class->frames[0]->function), STACK_TEXT_MAX);
	cr_assert(class->partial);
}

static Pb__FleetAnswer *busy_crowd(int from, int to, bool has_odd_one)
{
	struct fleet_sum *sum = new_sum();

	if (has_odd_one)
		add_thread(sum, "db-9", thread_in("main loop a b c stuck _read"));
	for (int i = from; i < to; i++)
		add(sum, 1, textf("main loop a b c work step%d leaf%d", i % 50, i));
	return finish(sum);
}

TEST(stack_classes, folding_keeps_every_count_and_the_one_that_is_stuck)
{
	struct fleet_sum *sum = new_sum();
	Pb__FleetAnswer *answer;
	uint64_t threads = 0, folded = 0, lines = 0;
	const char *text;

	for (int i = 0; i < 4; i++)
		assert_int(fleet_sum_add(sum, busy_crowd(3000 * i, 3000 * (i + 1), i == 1)), 0);
	answer = finish(sum);
	cr_assert_leq(answer->stacks->n_classes, STACK_CLASSES_MAX);
	for (size_t i = 0; i < answer->stacks->n_classes; i++) {
		const Pb__StackClass *class = answer->stacks->classes[i];

		threads += class->members->count;
		folded += class->folded;
		if (class->folded)
			assert_contains(names_of(class), "work step");
	}
	assert_int(threads, 12001);
	assert_int(folded, 50);
	text = text_of(answer, false);
	assert_contains(text, "The odd one out\n  db-9 ");
	assert_contains(text, "12,000    work");
	assert_contains(text, "* 1    stuck > read");
	assert_contains(text, "more branches");
	assert_contains(text, "\n(various): ");
	for (const char *at = text, *end; (end = strchr(at, '\n')); at = end + 1, lines++)
		cr_assert_leq(end - at, SCREEN_COLUMNS);
	cr_assert_leq(lines, SCREEN_LINES);
	assert_contains(text_of(answer, true), "step49");
}

TEST(stack_classes, deep_stacks_with_long_names_are_folded_to_fit_an_answer)
{
	struct fleet_sum *sum = new_sum();
	const char *callers = "main";
	Pb__FleetAnswer *answer;

	for (int i = 0; i < STACK_DEPTH_MAX - 2; i++)
		callers = textf("%s %0250d", callers, i);
	for (int i = 0; i < 300; i++)
		add(sum, 1, textf("%s leaf%d", callers, i));
	add(sum, 1, "main stuck");
	answer = finish(sum);
	cr_assert_leq(pb__stacks__get_packed_size(answer->stacks), STACK_BYTES_MAX);
	assert_contains(text_of(answer, false), "301 threads");
	assert_contains(text_of(answer, false), "in main > stuck\n");
}

TEST(stack_classes, a_main_thread_beside_its_pool_is_not_odd)
{
	struct fleet_sum *sum = new_sum();
	Pb__FleetAnswer *answer;

	add(sum, 1, "main _join");
	add(sum, 64, "work _wait");
	answer = finish(sum);
	answer->processes = 1;
	cr_assert_null(strstr(text_of(answer, false), "odd"));
	answer->processes = 64;
	assert_contains(text_of(answer, false), "while 64 threads are in work > wait");
}

TEST(stack_classes, another_program_is_less_odd_than_a_stuck_peer)
{
	struct fleet_sum *sum = new_sum();
	Pb__FleetAnswer *answer;

	add(sum, 12, "main poll");
	add(sum, 3, "main serve");
	add(sum, 1, "main stuck");
	answer = finish(sum);
	answer->stacks->classes[0]->members->examples[0]->exe[0] = 'x';
	assert_contains(text_of(answer, false), "The odd one out\n  web-1 server[7]");
	assert_contains(text_of(answer, false), "while 3 threads are in serve");
}

TEST(stack_classes, names_are_escaped)
{
	struct fleet_sum *sum = new_sum();
	Pb__FleetAnswer *answer;

	add(sum, 9, "main \033[1m");
	add_thread(sum, "\033[2J", thread_in("main \033[3m"));
	answer = finish(sum);
	for (int whole = 0; whole < 2; whole++) {
		assert_contains(text_of(answer, whole), "\\x1b[2J");
		cr_assert_null(strchr(text_of(answer, whole), '\033'));
	}
}

TEST(stack_classes, senseless_answers_are_refused)
{
	for (int flaw = 0; flaw < 5; flaw++) {
		struct fleet_sum *sum = new_sum();
		Pb__FleetAnswer *answer = busy_crowd(0, 1, false);
		Pb__StackClass *class = answer->stacks->classes[0];
		Pb__Frame *frames[STACK_DEPTH_MAX + 1];

		assert_int(fleet_sum_add(sum, answer), 0);
		for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
			frames[i] = class->frames[0];
		if (flaw == 0)
			class->members = NULL;
		if (flaw == 1)
			class->members->count = 0;
		if (flaw == 2)
			class->frames[0]->file = textf("%0999d", 0);
		if (flaw == 3) {
			class->frames = frames;
			class->n_frames = ARRAY_SIZE(frames);
		}
		answer->stacks->by_line = flaw == 4;
		assert_int(fleet_sum_add(sum, answer), -EBADMSG);
	}
}
