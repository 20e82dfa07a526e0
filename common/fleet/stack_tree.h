/*
 * Classes of stacks as a prefix tree, outermost frames at the root, and which of them stand out.
 * A class is as odd as the most lopsided fork on its way: by how many times more threads took
 * another branch there. So one stuck thread beats the many rare stacks of a busy crowd.
 */
#pragma once

#include "common/util/arena.h"
#include "proto/wire/stacks.pb-c.h"

enum branch_kind {
	BRANCH_ROOT,
	BRANCH_PARTIAL, /* these two are below the root, and above stacks that are not whole */
	BRANCH_SLOTS,
	BRANCH_FRAME,
	BRANCH_END, /* a leaf: its class's threads go no deeper, or are folded */
};

struct branch {
	enum branch_kind kind;
	size_t index;                      /* in the tree's branches */
	struct branch *parent, **children; /* the largest first */
	size_t n_children;
	uint64_t threads;
	const char *program;   /* that of its largest class */
	Pb__Frame frame;       /* of a BRANCH_FRAME: what all below it agree on */
	Pb__StackClass *class; /* of a BRANCH_END */
	/* At the most lopsided fork down to here: */
	const struct branch *taken, *crowd; /* NULL if it was always with the most */
	double oddness;
};

struct stack_tree {
	struct arena arena;
	struct branch **branches; /* each after its parent; the first is the root */
	struct branch **ends;     /* one for each class, the oddest first */
	size_t n_branches, n_ends;
	bool by_line;
};

/*
 * The classes are distinct, valid and the largest first, and outlive the tree, which starts zeroed.
 * At the root, where the threads of each process part by their jobs, a crowd counts as no more than
 * `processes`.
 */
int stack_tree_build(struct stack_tree *tree, const Pb__Stacks *stacks, uint64_t processes);
void stack_tree_free(struct stack_tree *tree);
/* True if it is odd enough to point out. */
bool branch_is_odd(const struct branch *branch);
