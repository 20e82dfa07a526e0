#include "common/fleet/shots.h"

#include <string.h>

#include "common/util/base.h"

#define ID_DIGITS 16
#define NODE_SIZE_MAX 255
#define COUNT_MAX (UINT64_C(1) << 48)

struct shots {
	Pb__Shot **all;
	size_t count, capacity;
	uint64_t unlisted;
};

static int compare(const void *left, const void *right)
{
	const Pb__Shot *a = *(Pb__Shot *const *)left, *b = *(Pb__Shot *const *)right;
	int order = (*a->id != '\0') - (*b->id != '\0');

	if (order == 0)
		order = strverscmp(a->node, b->node);
	if (order == 0)
		order = (a->pid > b->pid) - (a->pid < b->pid);
	return order ? order : strcmp(a->id, b->id);
}

/* A failure that finds no room is still told by its node's absence in part. */
static void cut(struct shots *shots)
{
	if (shots->count)
		qsort(shots->all, shots->count, sizeof(Pb__Shot *), compare);
	while (shots->count > SHOTS_MAX) {
		Pb__Shot *last = shots->all[--shots->count];

		shots->unlisted += *last->id != '\0';
		pb__shot__free_unpacked(last, NULL);
	}
}

static bool is_sound(const Pb__ShotsAnswer *part)
{
	for (size_t i = 0; i < part->n_shots; i++) {
		const Pb__Shot *shot = part->shots[i];
		size_t digits = strspn(shot->id, "0123456789abcdef");

		if (shot->id[digits] || (digits && digits != ID_DIGITS) ||
		    strlen(shot->node) > NODE_SIZE_MAX)
			return false;
	}
	return part->n_shots <= SHOTS_MAX && part->unlisted <= COUNT_MAX;
}

/* Field by field: what a later version adds has no bound that we know of. */
static Pb__Shot *copy_shot(const Pb__Shot *shot)
{
	uint8_t packed[NODE_SIZE_MAX + ID_DIGITS + 32];
	Pb__Shot known = PB__SHOT__INIT;

	known.node = shot->node;
	known.pid = shot->pid;
	known.id = shot->id;
	return pb__shot__unpack(NULL, pb__shot__pack(&known, packed), packed);
}

static int add(void *state, const Pb__FleetAnswer *answer)
{
	const Pb__ShotsAnswer *part = answer->shots;
	struct shots *shots = state;

	if (!part)
		return 0;
	if (!is_sound(part))
		return -EBADMSG;
	if (shots->count > 2 * (size_t)SHOTS_MAX)
		cut(shots);
	if (array_reserve(&shots->all, &shots->capacity, shots->count + part->n_shots,
			  sizeof(Pb__Shot *)) < 0)
		return -ENOMEM;
	shots->unlisted += part->unlisted;
	for (size_t i = 0; i < part->n_shots; i++) {
		if (!(shots->all[shots->count] = copy_shot(part->shots[i])))
			return -ENOMEM;
		shots->count++;
	}
	return 0;
}

static int finish(void *state, struct arena *arena, Pb__FleetAnswer *answer)
{
	struct shots *shots = state;

	if (!(answer->shots = arena_message(arena, &pb__shots_answer__descriptor)))
		return -ENOMEM;
	cut(shots);
	answer->shots->shots = shots->all;
	answer->shots->n_shots = shots->count;
	/* Else one peer's absurd count would get the whole sum refused further up. */
	answer->shots->unlisted = MIN(shots->unlisted, COUNT_MAX);
	return 0;
}

static void release(void *state)
{
	struct shots *shots = state;

	for (size_t i = 0; i < shots->count; i++)
		pb__shot__free_unpacked(shots->all[i], NULL);
	free(shots->all);
}

const struct question question_shots = {
	.kind = PB__FLEET_REQUEST__QUESTION_SHOTS,
	.state_size = sizeof(struct shots),
	.add = add,
	.finish = finish,
	.free = release,
};
