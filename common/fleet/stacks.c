#include "common/fleet/stacks.h"

#include <string.h>

#include "common/fleet/members.h"
#include "common/fleet/stack_fold.h"
#include "common/fleet/stack_shape.h"
#include "common/fleet/stack_tree.h"

/* The later they are folded, the better it is known which are rare. */
#define CLASSES_HELD ((size_t)4 * STACK_CLASSES_MAX)
#define NOTES_MAX 16
#define OTHER_NOTES "Stacks are not whole for other reasons."

struct class
{
	struct arena arena;
	uint64_t key;
	Pb__StackClass shape;
	struct members members;
};

struct note {
	char text[STACK_TEXT_MAX + 1];
	struct members members;
};

struct state {
	struct map classes;
	struct note notes[NOTES_MAX + 1];
	size_t note_count;
	uint64_t unreadable;
	bool by_line;
};

static void class_free(struct class *class)
{
	members_free(&class->members);
	arena_free(&class->arena);
	free(class);
}

DEFINE_CLEANUP(struct class *, class_free)

static void classes_free(struct map *classes)
{
	MAP_FOREACH(entry, classes)
		class_free(entry->value);
	map_free(classes);
}

static Pb__Frame *copy_frame(const Pb__Frame *frame, struct arena *arena)
{
	Pb__Frame *copy = arena_allocate(arena, sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = *frame;
	copy->base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pb__frame__descriptor);
	copy->module = arena_printf(arena, "%s", frame->module);
	copy->function = arena_printf(arena, "%s", frame->function);
	copy->file = arena_printf(arena, "%s", frame->file);
	return copy->module && copy->function && copy->file ? copy : NULL;
}

static int add_new_class(struct state *state, uint64_t key, const Pb__StackClass *message)
{
	CLEANUP(class_freep) struct class *class = calloc(1, sizeof(*class));
	int r;

	if (!class)
		return -ENOMEM;
	class->key = key;
	pb__stack_class__init(&class->shape);
	class->shape.partial = message->partial || message->from_slots;
	class->shape.from_slots = message->from_slots;
	class->shape.folded = message->folded;
	for (size_t i = 0; i < message->n_frames; i++)
		if (ARENA_APPEND(&class->arena, &class->shape, frames,
				 copy_frame(message->frames[i], &class->arena)) < 0)
			return -ENOMEM;
	if ((r = members_merge(&class->members, message->members)) < 0 ||
	    (r = map_put(&state->classes, key, class)) < 0)
		return r;
	class = NULL;
	return 0;
}

static int add_class(struct state *state, const Pb__StackClass *message)
{
	uint64_t key = stack_class_key(message, SIZE_MAX, state->by_line);
	struct class *class = map_get(&state->classes, key);

	if (!class)
		return add_new_class(state, key, message);
	if (class->shape.n_frames != message->n_frames)
		return -EBADMSG;
	for (size_t i = 0; i < message->n_frames; i++)
		if (stack_frame_reconcile(class->shape.frames[i], message->frames[i],
					  state->by_line, &class->arena) < 0)
			return -ENOMEM;
	return members_merge(&class->members, message->members);
}

static int compare_classes(const void *left, const void *right)
{
	const struct class *a = *(struct class *const *)left, *b = *(struct class *const *)right;

	if (a->members.count != b->members.count)
		return a->members.count > b->members.count ? -1 : 1;
	return (a->key > b->key) - (a->key < b->key);
}

static int describe_classes(struct map *classes, struct arena *arena, Pb__Stacks *stacks)
{
	AUTO_FREE struct class **sorted = calloc(classes->count + 1, sizeof(struct class *));
	size_t count = 0;

	if (!sorted)
		return -ENOMEM;
	MAP_FOREACH(entry, classes)
		sorted[count++] = entry->value;
	qsort(sorted, count, sizeof(struct class *), compare_classes);
	for (size_t i = 0; i < count; i++) {
		Pb__StackClass *shape = &sorted[i]->shape;

		if (!(shape->members = members_describe(&sorted[i]->members, arena)) ||
		    ARENA_APPEND(arena, stacks, classes, shape) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int fold(struct state *state, size_t most)
{
	CLEANUP(classes_free) struct map old = state->classes;
	CLEANUP(arena_free) struct arena arena = { 0 };
	Pb__Stacks stacks = PB__STACKS__INIT;
	int r;

	state->classes = (struct map){ 0 };
	stacks.by_line = state->by_line;
	if ((r = describe_classes(&old, &arena, &stacks)) == 0)
		r = stacks_fold(&stacks, most);
	for (size_t i = 0; r == 0 && i < stacks.n_classes; i++)
		r = add_class(state, stacks.classes[i]);
	return r;
}

static int fold_to_fit(struct state *state)
{
	for (size_t most = STACK_CLASSES_MAX; most >= STACK_CLASSES_MIN; most /= 2) {
		CLEANUP(arena_free) struct arena arena = { 0 };
		Pb__Stacks stacks = PB__STACKS__INIT;
		int r = state->classes.count > most ? fold(state, most) : 0;

		if (r < 0 || (r = describe_classes(&state->classes, &arena, &stacks)) < 0)
			return r;
		if (pb__stacks__get_packed_size(&stacks) <= STACK_BYTES_MAX)
			break;
	}
	return 0;
}

static struct note *note_for(struct state *state, const char *text)
{
	struct note *note = state->notes;

	while (note < state->notes + state->note_count &&
	       strncmp(note->text, text, STACK_TEXT_MAX) != 0)
		note++;
	if (note < state->notes + state->note_count)
		return note;
	if (state->note_count >= NOTES_MAX) {
		note = &state->notes[NOTES_MAX];
		text = OTHER_NOTES;
	}
	memcpy(note->text, text, MIN(strlen(text), STACK_TEXT_MAX));
	state->note_count = (size_t)(note - state->notes) + 1;
	return note;
}

static bool is_short(const char *text)
{
	return strlen(text) <= STACK_TEXT_MAX;
}

static bool is_sound(const Pb__StackClass *class)
{
	for (size_t i = 0; i < class->n_frames; i++)
		if (!is_short(class->frames[i]->function) || !is_short(class->frames[i]->file) ||
		    !is_short(class->frames[i]->module))
			return false;
	return class->n_frames <= STACK_DEPTH_MAX && class->members && class->members->count;
}

static int add(void *user, const Pb__FleetAnswer *answer)
{
	const Pb__Stacks *stacks = answer->stacks;
	struct state *state = user;
	int r = 0;

	state->unreadable += stacks ? stacks->unreadable : 0;
	if (!stacks || !stacks->n_classes)
		return 0;
	if (state->classes.count && !stacks->by_line != !state->by_line)
		return -EBADMSG;
	for (size_t i = 0; i < stacks->n_classes; i++)
		if (!is_sound(stacks->classes[i]))
			return -EBADMSG;
	state->by_line = stacks->by_line;
	for (size_t i = 0; r == 0 && i < stacks->n_classes; i++)
		if ((r = add_class(state, stacks->classes[i])) == 0 &&
		    state->classes.count > CLASSES_HELD)
			r = fold(state, STACK_CLASSES_MAX);
	for (size_t i = 0; r == 0 && i < stacks->n_notes; i++)
		r = members_merge(&note_for(state, stacks->notes[i]->text)->members,
				  stacks->notes[i]->members);
	return r;
}

static int describe_note(struct note *note, struct arena *arena, Pb__Stacks *stacks)
{
	Pb__StackNote *message = arena_message(arena, &pb__stack_note__descriptor);

	if (!message || !(message->members = members_describe(&note->members, arena)))
		return -ENOMEM;
	message->text = note->text;
	return ARENA_APPEND(arena, stacks, notes, message);
}

static int finish(void *user, struct arena *arena, Pb__FleetAnswer *answer)
{
	Pb__Stacks *stacks = answer->stacks = arena_message(arena, &pb__stacks__descriptor);
	struct state *state = user;
	int r = stacks ? 0 : -ENOMEM;

	if (r < 0 || (r = fold_to_fit(state)) < 0)
		return r;
	stacks->by_line = state->by_line;
	stacks->unreadable = state->unreadable;
	r = describe_classes(&state->classes, arena, stacks);
	for (size_t i = 0; r == 0 && i < state->note_count; i++)
		if (state->notes[i].members.count)
			r = describe_note(&state->notes[i], arena, stacks);
	return r;
}

static void free_state(void *user)
{
	struct state *state = user;

	classes_free(&state->classes);
	for (size_t i = 0; i < state->note_count; i++)
		members_free(&state->notes[i].members);
}

int stacks_list_nodes(const Pb__Stacks *stacks, struct node_set *nodes)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < stacks->n_classes; i++)
		r = node_set_merge(nodes, stacks->classes[i]->members->nodes);
	return r;
}

const struct question question_stacks = {
	.kind = PB__FLEET_REQUEST__QUESTION_STACKS,
	.state_size = sizeof(struct state),
	.add = add,
	.finish = finish,
	.free = free_state,
};
