#include "common/profile/rows.h"

#include <string.h>

#include "common/util/base.h"

#define ROWS_MAX 50000

void rows_free(struct rows *rows)
{
	map_free(&rows->by_key);
	arena_free(&rows->arena);
}

static uint64_t key_of(const struct row *parent, enum row_kind kind, uint64_t id)
{
	const uint64_t parts[] = { (uintptr_t)parent, kind, id };

	return hash_bytes(0, parts, sizeof(parts));
}

struct row *rows_child(struct rows *rows, struct row *parent, enum row_kind kind,
		       const struct function_name *name, uint64_t id)
{
	uint64_t key = key_of(parent, kind, kind == ROW_THREAD ? id : (uintptr_t)name);
	bool is_rest = rows->by_key.count >= ROWS_MAX || parent->depth >= ROW_DEPTH_MAX;
	struct row *row = map_get(&rows->by_key, key);

	if (row)
		return row;
	if (kind == ROW_SPAN && parent->kind == ROW_SPAN && parent->is_rest)
		return parent;
	if (is_rest) {
		rows->overflowed = true;
		name = NULL;
		key = key_of(parent, kind, 0);
		if ((row = map_get(&rows->by_key, key)))
			return row;
	}
	row = arena_allocate(&rows->arena, sizeof(*row));
	if (!row || map_put(&rows->by_key, key, row) < 0 ||
	    ARENA_APPEND(&rows->arena, parent, children, row) < 0)
		return NULL;
	*row = (struct row){
		.kind = kind,
		.is_rest = is_rest,
		.name = name,
		.parent = parent,
		.depth = parent->depth + 1,
	};
	return row;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->total != b->total)
		return a->total > b->total ? -1 : 1;
	if (a->cpu != b->cpu)
		return a->cpu > b->cpu ? -1 : 1;
	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return strcmp(a->name ? a->name->text : "", b->name ? b->name->text : "");
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than ROW_DEPTH_MAX */
static void sort_children(struct row *row)
{
	size_t kept = 0;

	for (size_t i = 0; i < row->n_children; i++) {
		struct row *child = row->children[i];

		sort_children(child);
		if (child->count || child->samples || child->n_children)
			row->children[kept++] = child;
	}
	row->n_children = kept;
	if (kept)
		qsort(row->children, kept, sizeof(struct row *), compare_rows);
}

void rows_sort(struct rows *rows)
{
	sort_children(&rows->root);
}
