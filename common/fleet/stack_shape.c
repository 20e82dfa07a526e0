/*
 * A run of the runtime's frames becomes the one that the program called, since the rest changes
 * with the libc and its debug files. Recursion becomes one round, however many there were.
 */
#include "common/fleet/stack_shape.h"

#include <string.h>

#include "common/util/base.h"

#define CYCLE_MAX 32
#define UNROLLED_MAX 65536

struct step {
	const Pb__Frame *frame;
	uint64_t key;
	uint32_t cycle, rounds;
};

/* Outermost first. */
struct path {
	struct step *steps;
	size_t count, capacity;
	bool failed;
};

static void path_free(struct path *path)
{
	free(path->steps);
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
	size_t size = strnlen(text, STACK_TEXT_MAX);

	return hash_bytes(seed + size, text, size);
}

/* Of a file's name: "libssl" is what the versions of libssl.so.3 have in common. */
static size_t stem_length(const char *name)
{
	return strcspn(name, ".");
}

/* Frames with one key are the same place. */
static uint64_t frame_key(const Pb__Frame *frame, bool by_line)
{
	const char *module = basename(frame->module);

	if (*frame->function && by_line && !frame->system)
		return hash_text(frame->line, frame->function);
	if (*frame->function)
		return hash_text(0, frame->function);
	return hash_bytes(hash_bytes(0, &frame->offset, sizeof(frame->offset)), module,
			  stem_length(module));
}

uint64_t stack_root_key(const Pb__StackClass *class)
{
	return class->from_slots ? 2 : class->partial != 0;
}

uint64_t stack_path_key(uint64_t callers, const Pb__Frame *frame, bool by_line)
{
	const uint64_t keys[] = { callers, frame_key(frame, by_line) };

	return hash_bytes(0, keys, sizeof(keys));
}

uint64_t stack_class_key(const Pb__StackClass *class, size_t depth, bool by_line)
{
	uint64_t key = stack_root_key(class);

	for (size_t i = 1; i <= MIN(depth, class->n_frames); i++)
		key = stack_path_key(key, class->frames[class->n_frames - i], by_line);
	return class->folded || class->n_frames > depth ? ~key : key;
}

static void reconcile_path(char **path, const char *other)
{
	if (strcmp(*path, other) != 0)
		*path = strcmp(basename(*path), basename(other)) == 0 ? basename(*path)
								      : *path + strlen(*path);
}

static int reconcile_module(Pb__Frame *frame, const char *other, struct arena *arena)
{
	char *name = basename(frame->module);
	size_t stem = stem_length(name);

	if (*frame->function || strcmp(name, basename(other)) == 0)
		reconcile_path(&frame->module, other);
	else if (!name[stem] || (name = arena_printf(arena, "%.*s", (int)stem, name)))
		frame->module = name;
	return name ? 0 : -ENOMEM;
}

int stack_frame_reconcile(Pb__Frame *frame, const Pb__Frame *other, bool by_line,
			  struct arena *arena)
{
	if (reconcile_module(frame, other->module, arena) < 0)
		return -ENOMEM;
	reconcile_path(&frame->file, other->file);
	if (frame->line != other->line || (!*frame->file && !by_line))
		frame->line = 0;
	if (frame->offset != other->offset || (!*frame->module && *frame->function))
		frame->offset = 0;
	frame->inlined = frame->inlined && other->inlined;
	frame->system = frame->system && other->system;
	if (other->rounds > frame->rounds ||
	    (other->rounds == frame->rounds && other->cycle > frame->cycle)) {
		frame->rounds = other->rounds;
		frame->cycle = other->cycle;
	}
	return 0;
}

static void push(struct path *path, const Pb__Frame *frame)
{
	if (!frame || ARRAY_RESERVE(path->steps, path->capacity, path->count + 1) < 0)
		path->failed = true;
	else
		path->steps[path->count++] = (struct step){ .frame = frame };
}

/* The resolver folds by address, and only from three rounds on, so that is undone first. */
static void push_unrolled(struct path *path, Pb__Frame *const *frames, size_t count)
{
	while (count--) {
		size_t cycle = MIN(frames[count]->cycle, path->count + 1);

		push(path, frames[count]);
		for (uint32_t round = 1; cycle && round < frames[count]->rounds &&
					 path->count < UNROLLED_MAX && !path->failed;
		     round++)
			for (size_t i = 0; i < cycle && !path->failed; i++)
				push(path, path->steps[path->count - cycle].frame);
	}
}

/* In a stripped program, _start is known only by what it calls. */
static bool starts_thread(const struct path *path, size_t index)
{
	const Pb__Frame *frame = path->steps[index].frame;

	return frame->system || strcmp(frame->function, "_start") == 0 ||
	       (index == 0 && path->count > 1 &&
		strcmp(path->steps[1].frame->function, "__libc_start_main") == 0);
}

/* What started the thread goes too. A stack that is all the runtime's stays as it is. */
static void shorten_runs(struct path *path)
{
	size_t first = 0, kept = 0;

	while (first < path->count && starts_thread(path, first))
		first++;
	if (first == path->count)
		return;
	for (size_t i = first; i < path->count; i++) {
		struct step *last = kept ? &path->steps[kept - 1] : NULL;

		if (!last || !last->frame->system || !path->steps[i].frame->system)
			path->steps[kept++] = path->steps[i];
		else if (!*last->frame->function)
			*last = path->steps[i];
	}
	path->count = kept;
}

/*
 * An offset stands in for a missing name only where it is steady: not within the runtime, and not
 * at the instruction that happens to run.
 */
static Pb__Frame bare_frame(const struct path *path, size_t index)
{
	Pb__Frame frame = *path->steps[index].frame;

	frame.address = 0;
	if (!*frame.function && (frame.system || index + 1 == path->count))
		frame.offset = 0;
	return frame;
}

/* The length of the shortest cycle that the steps end with twice; or 0. */
static size_t find_cycle(const struct step *steps, size_t count)
{
	for (size_t cycle = 1; cycle <= CYCLE_MAX && 2 * cycle <= count; cycle++) {
		size_t same = 0;

		while (same < cycle &&
		       steps[count - 1 - same].key == steps[count - 1 - same - cycle].key)
			same++;
		if (same == cycle)
			return cycle;
	}
	return 0;
}

/* The inner round takes the place of the outer, since its lines say where the thread is. */
static void fold_round(struct step *outer, size_t cycle)
{
	struct step *head = &outer[cycle - 1];

	for (size_t i = 0; i < cycle; i++)
		outer[i].frame = outer[i + cycle].frame;
	if (head->cycle > cycle)
		return;
	head->rounds = head->cycle == cycle ? head->rounds + 1 : 2;
	head->cycle = (uint32_t)cycle;
}

static void fold_recursion(struct path *path, bool by_line)
{
	size_t kept = 0;

	for (size_t i = 0; i < path->count; i++) {
		Pb__Frame frame = bare_frame(path, i);
		size_t cycle;

		path->steps[i].key = frame_key(&frame, by_line);
		path->steps[kept++] = path->steps[i];
		if ((cycle = find_cycle(path->steps, kept))) {
			kept -= cycle;
			fold_round(&path->steps[kept - cycle], cycle);
		}
	}
	path->count = kept;
}

static const Pb__Site *site_of(const struct known_process *process, const Pb__LooseRecord *loose)
{
	return loose ? map_get(&process->sites, loose_record_site(loose)) : NULL;
}

static void push_site(struct path *path, const Pb__Site *site, bool is_call, struct arena *arena)
{
	Pb__Frame *frame;

	if (!site)
		return;
	if ((frame = arena_message(arena, &pb__frame__descriptor))) {
		frame->function = site->name;
		frame->system = is_call;
	}
	if (frame && !is_call) {
		frame->file = site->file;
		frame->line = site->line;
	}
	push(path, frame);
}

/* Without registers, the resolver gives a thread only the caller of its blocked call. */
static bool was_unwound(const Pb__Thread *thread)
{
	return thread->n_stack &&
	       (!thread->stack_is_partial || !thread->blocked ||
		thread->stack[0]->address != thread->stack[thread->n_stack - 1]->address);
}

static void push_slot(struct path *path, const struct known_process *process,
		      const Pb__Thread *thread, struct arena *arena)
{
	for (size_t i = 0; i < thread->n_spans; i++)
		push_site(path, site_of(process, thread->spans[i]), false, arena);
	push_unrolled(path, thread->stack, thread->n_stack);
	push_site(path, site_of(process, thread->blocked), true, arena);
}

static bool clip(char **text, bool keeps_end, struct arena *arena)
{
	size_t size = strlen(*text);

	if (size > STACK_TEXT_MAX)
		*text = keeps_end ? *text + size - STACK_TEXT_MAX
				  : arena_printf(arena, "%.*s", STACK_TEXT_MAX, *text);
	return *text != NULL;
}

static Pb__Frame *describe_step(const struct path *path, size_t index, struct arena *arena)
{
	Pb__Frame *frame = arena_allocate(arena, sizeof(*frame));

	if (!frame)
		return NULL;
	*frame = bare_frame(path, index);
	frame->cycle = path->steps[index].cycle;
	frame->rounds = path->steps[index].rounds;
	return clip(&frame->function, false, arena) && clip(&frame->file, true, arena) &&
			       clip(&frame->module, true, arena)
		       ? frame
		       : NULL;
}

Pb__StackClass *stack_shape(const struct known_process *process, const Pb__Thread *thread,
			    bool by_line, struct arena *arena)
{
	Pb__StackClass *class = arena_message(arena, &pb__stack_class__descriptor);
	CLEANUP(path_free) struct path path = { 0 };

	if (!class)
		return NULL;
	class->from_slots = !was_unwound(thread);
	if (class->from_slots)
		push_slot(&path, process, thread, arena);
	else
		push_unrolled(&path, thread->stack, thread->n_stack);
	if (path.failed)
		return NULL;
	shorten_runs(&path);
	fold_recursion(&path, by_line);
	class->partial =
		class->from_slots || thread->stack_is_partial || path.count > STACK_DEPTH_MAX;
	for (size_t i = path.count; i-- > 0 && class->n_frames < STACK_DEPTH_MAX;)
		if (ARENA_APPEND(arena, class, frames, describe_step(&path, i, arena)) < 0)
			return NULL;
	return class;
}
