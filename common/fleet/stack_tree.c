#include "common/fleet/stack_tree.h"

#include <string.h>

#include "common/fleet/stack_shape.h"
#include "common/util/base.h"

#define ODDNESS_MIN 4
#define ODDNESS_MIN_ALONE 2
#define STRANGER_DISCOUNT 8 /* that another program is elsewhere says little */

static struct branch *add_branch(struct stack_tree *tree, struct branch *parent,
				 enum branch_kind kind)
{
	struct branch *branch = arena_allocate(&tree->arena, sizeof(*branch));

	if (ARENA_APPEND(&tree->arena, tree, branches, branch) < 0 ||
	    (parent && ARENA_APPEND(&tree->arena, parent, children, branch) < 0))
		return NULL;
	*branch = (struct branch){ .kind = kind, .index = tree->n_branches - 1, .parent = parent };
	return branch;
}

/* frame is NULL unless the kind is BRANCH_FRAME. */
static struct branch *descend(struct stack_tree *tree, struct map *known, struct branch *parent,
			      uint64_t key, enum branch_kind kind, const Pb__Frame *frame)
{
	struct branch *branch = map_get(known, key);

	if (branch && branch->parent == parent && branch->kind == kind) {
		if (frame &&
		    stack_frame_reconcile(&branch->frame, frame, tree->by_line, &tree->arena) < 0)
			return NULL;
		return branch;
	}
	if (!(branch = add_branch(tree, parent, kind)) || map_put(known, key, branch) < 0)
		return NULL;
	if (frame)
		branch->frame = *frame;
	return branch;
}

static int add_class(struct stack_tree *tree, struct map *known, Pb__StackClass *class)
{
	const Pb__Members *members = class->members;
	struct branch *at = tree->branches[0];
	uint64_t key = stack_root_key(class);

	if (class->partial || class->from_slots)
		at = descend(tree, known, at, key,
			     class->from_slots ? BRANCH_SLOTS : BRANCH_PARTIAL, NULL);
	for (size_t i = class->n_frames; at && i-- > 0;) {
		key = stack_path_key(key, class->frames[i], tree->by_line);
		at = descend(tree, known, at, key, BRANCH_FRAME, class->frames[i]);
	}
	if (!at || !(at = add_branch(tree, at, BRANCH_END)))
		return -ENOMEM;
	at->class = class;
	for (struct branch *each = at; each; each = each->parent) {
		each->threads += members->count;
		if (!each->program)
			each->program =
				members->n_examples ? basename(members->examples[0]->exe) : "";
	}
	return ARENA_APPEND(&tree->arena, tree, ends, at);
}

static int compare_sizes(const void *left, const void *right)
{
	const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;

	if (a->threads != b->threads)
		return a->threads > b->threads ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

static int compare_oddness(const void *left, const void *right)
{
	const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;
	int order = (a->oddness < b->oddness) - (a->oddness > b->oddness);

	return order ? order : compare_sizes(right, left);
}

/* Neither what is folded nor what is unknown makes a crowd: its threads may be anywhere. */
static bool is_a_place(const struct branch *branch)
{
	if (branch->kind == BRANCH_END)
		return !branch->class->folded;
	return branch->kind == BRANCH_FRAME;
}

/* True if no smaller crowd can make it odder. */
static bool weigh_against(struct branch *branch, const struct branch *crowd, uint64_t most)
{
	bool is_kin = strcmp(branch->program, crowd->program) == 0;
	double oddness = (double)MIN(crowd->threads, most) / (double)branch->threads /
			 (is_kin ? 1 : STRANGER_DISCOUNT);

	if (oddness > 1 && oddness > branch->oddness) {
		branch->oddness = oddness;
		branch->taken = branch;
		branch->crowd = crowd;
	}
	return is_kin || crowd->threads == branch->threads;
}

static void weigh_fork(struct branch *fork, uint64_t processes)
{
	uint64_t most = fork->parent ? UINT64_MAX : processes;

	qsort(fork->children, fork->n_children, sizeof(struct branch *), compare_sizes);
	for (size_t i = 0; i < fork->n_children; i++) {
		struct branch *child = fork->children[i];

		child->oddness = fork->oddness;
		child->taken = fork->taken;
		child->crowd = fork->crowd;
		for (size_t j = 0; j < i; j++)
			if (is_a_place(fork->children[j]) &&
			    weigh_against(child, fork->children[j], most))
				break;
	}
}

int stack_tree_build(struct stack_tree *tree, const Pb__Stacks *stacks, uint64_t processes)
{
	CLEANUP(map_free) struct map known = { 0 };

	tree->by_line = stacks->by_line;
	if (!add_branch(tree, NULL, BRANCH_ROOT))
		return -ENOMEM;
	for (size_t i = 0; i < stacks->n_classes; i++)
		if (add_class(tree, &known, stacks->classes[i]) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < tree->n_branches; i++)
		if (tree->branches[i]->n_children)
			weigh_fork(tree->branches[i], processes);
	if (tree->n_ends)
		qsort(tree->ends, tree->n_ends, sizeof(struct branch *), compare_oddness);
	return 0;
}

void stack_tree_free(struct stack_tree *tree)
{
	arena_free(&tree->arena);
}

bool branch_is_odd(const struct branch *branch)
{
	return branch->taken && !(branch->class && branch->class->folded) &&
	       branch->oddness >= (branch->taken->threads == 1 ? ODDNESS_MIN_ALONE : ODDNESS_MIN);
}
