#include "common/findings/inquiry.h"

#include <string.h>

#include "common/findings/scene.h"
#include "common/util/base.h"
#include "common/util/names.h"

#define SIGNATURE_VERSION "1"
#define SIGNATURE_FRAMES 3
#define SIGNATURE_NAME_MAX 100

/* A fault has one cause. The more specific rules come first. */
static bool (*const fault_rules[])(struct scene *scene) = {
	find_stack_overflow,    find_double_free, find_null_dereference, find_stray_access,
	find_truncated_mapping, find_arithmetic,  find_assertion,        find_uncaught_exception,
};

static int find_faulting_thread(struct scene *scene)
{
	const Pb__Capture *capture = scene->inquiry->capture;

	for (size_t i = 0; i < scene->report->n_threads; i++)
		if (scene->report->threads[i]->tid == scene->fault->tid)
			scene->thread = scene->report->threads[i];
	for (size_t i = 0; i < capture->n_threads; i++)
		if (capture->threads[i]->tid == scene->fault->tid)
			scene->state = capture->threads[i];
	if (!scene->thread || !scene->thread->thread)
		return 0;
	return last_acts_read(scene->inquiry->reader, scene->thread, scene->arena, &scene->acts);
}

static void put_name(struct buffer *out, const char *name)
{
	buffer_append(out, name, strnlen(name, SIGNATURE_NAME_MAX));
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* In the order of their names: which thread or frame of a cycle comes first is chance. */
static void put_culprits(struct buffer *out, struct scene *scene)
{
	qsort(scene->culprits, scene->n_culprits, sizeof(char *), compare_names);
	for (size_t i = 0, taken = 0; i < scene->n_culprits && taken < SIGNATURE_FRAMES; i++) {
		if (i > 0 && strcmp(scene->culprits[i], scene->culprits[i - 1]) == 0)
			continue;
		buffer_puts(out, taken++ ? "," : "");
		put_name(out, scene->culprits[i]);
	}
}

/* Not those of the runtime, whose names depend on the node's debug packages. False if none is left.
 */
static bool put_top_frames(struct buffer *out, const Pb__Thread *thread, size_t first)
{
	size_t taken = 0;

	for (size_t i = first; thread && i < thread->n_stack && taken < SIGNATURE_FRAMES; i++) {
		if (thread->stack[i]->system || !*thread->stack[i]->module)
			continue;
		buffer_puts(out, taken++ ? "<" : "");
		put_name(out, frame_name(thread->stack[i]));
	}
	return taken > 0;
}

static const Pb__Thread *thread_in_question(const struct scene *scene)
{
	/* Where a thread happened to be when it was killed says nothing of the reason. */
	if (scene->snapshot->ending && scene->snapshot->trigger != PB__TRIGGER__TRIGGER_CRASH)
		return NULL;
	for (size_t i = 0; i < scene->report->n_threads; i++)
		if (scene->report->threads[i]->faulted &&
		    scene->snapshot->trigger != PB__TRIGGER__TRIGGER_MANUAL)
			return scene->report->threads[i];
	return NULL;
}

static char *sign(struct scene *scene)
{
	const Pb__Snapshot *snapshot = scene->snapshot;
	CLEANUP(buffer_free) struct buffer text = { 0 };
	const char *kind = trigger_name(snapshot->trigger);
	char signal[SIGNAL_NAME_SIZE];

	if (scene->report->n_findings)
		kind = scene->report->findings[0]->kind;
	else if (snapshot->trigger == PB__TRIGGER__TRIGGER_CRASH && snapshot->ending)
		kind = signal_name(snapshot->ending->status, signal);
	buffer_printf(&text, SIGNATURE_VERSION ":%s:", kind ? kind : "none");
	if (scene->n_culprits)
		put_culprits(&text, scene);
	else if (!put_top_frames(&text, thread_in_question(scene), scene->handler_frames))
		buffer_puts(&text, basename(snapshot->exe));
	return scene_text(scene, "%s", buffer_string(&text));
}

int inquiry_conclude(const struct inquiry *inquiry, char **signature)
{
	static const Pb__Heap no_heap = PB__HEAP__INIT;
	const Pb__Heap *heap = reader_heap(inquiry->reader);
	struct scene scene = {
		.inquiry = inquiry,
		.arena = inquiry->arena,
		.snapshot = reader_snapshot(inquiry->reader),
		.process = reader_snapshot_process(inquiry->reader),
		.report = inquiry->report,
		.heap = heap ? heap : &no_heap,
		.fault = inquiry->report->fault,
	};

	if (!scene.snapshot)
		return -EBADMSG;
	if (scene.fault && (scene.error = find_faulting_thread(&scene)) == 0)
		for (size_t i = 0; i < ARRAY_SIZE(fault_rules) && !fault_rules[i](&scene); i++)
			;
	find_out_of_memory(&scene);
	find_deadlocks(&scene);
	*signature = sign(&scene);
	return scene.error;
}

char *inquiry_bare_signature(struct arena *arena, const Pb__Snapshot *snapshot)
{
	Pb__Report empty = PB__REPORT__INIT;
	struct scene scene = { .arena = arena, .snapshot = snapshot, .report = &empty };
	char *signature = sign(&scene);

	return scene.error < 0 ? NULL : signature;
}
