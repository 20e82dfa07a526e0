#include "common/store/clocks.h"

#include <string.h>

#include "common/store/nodes.h"

#define NAMES_SHOWN 5

struct node_clock {
	bool is_known;
	struct clock_offset offset;
	char name[];
};

void clocks_free(struct clocks *clocks)
{
	MAP_FOREACH(entry, &clocks->nodes)
		free(entry->value);
	map_free(&clocks->nodes);
	buffer_free(&clocks->missed_names);
	buffer_free(&clocks->caveat);
}

/* The key that a name has, or is to have: names with the same hash take the following keys. */
static uint64_t key_of(const struct clocks *clocks, const char *node)
{
	uint64_t key = hash_bytes(0, node, strlen(node));
	const struct node_clock *taken;

	while ((taken = map_get(&clocks->nodes, key)) && strcmp(taken->name, node) != 0)
		key++;
	return key;
}

static struct node_clock *insert(struct clocks *clocks, uint64_t key, const char *node)
{
	size_t size = strlen(node) + 1;
	AUTO_FREE struct node_clock *clock = calloc(1, sizeof(*clock) + size);

	if (!clock || map_put(&clocks->nodes, key, clock) < 0)
		return NULL;
	memcpy(clock->name, node, size);
	return TAKE(clock);
}

int clocks_add(struct clocks *clocks, const char *node, struct clock_offset offset)
{
	uint64_t key = key_of(clocks, node);
	struct node_clock *clock = map_get(&clocks->nodes, key);

	if (!clock && !(clock = insert(clocks, key, node)))
		return -ENOMEM;
	if (!clock->is_known || offset.error < clock->offset.error)
		clock->offset = offset;
	clock->is_known = true;
	return 0;
}

int clocks_add_collector(struct clocks *clocks, const char *path, struct clock_offset offset)
{
	CLEANUP(nodes_message_freep) Pb__Nodes *all = NULL;
	int r = nodes_read(path, &all);

	for (size_t i = 0; r == 0 && i < all->n_nodes; i++) {
		const Pb__Node *node = all->nodes[i];
		struct clock_offset sum;

		if (node->has_offset && node_times_are_sane(node) &&
		    !__builtin_add_overflow(node->offset, offset.ahead, &sum.ahead) &&
		    !__builtin_add_overflow(node_offset_error(node), offset.error, &sum.error))
			r = clocks_add(clocks, node->name, sum);
	}
	return r;
}

/* NULL if the file does not say. Damage is for those who read its records to tell of. */
static const char *node_of(struct reader *reader)
{
	const struct known_process *process = reader_snapshot_process(reader);
	struct stored_chunk chunk;

	if (!process && reader_next_chunk(reader, &chunk) > 0)
		process = chunk.process;
	return process && *process->info->node ? process->info->node : NULL;
}

static int add_sole_node(struct clocks *clocks, const struct path_list *files)
{
	AUTO_FREE char *sole = NULL;

	for (size_t i = 0; i < files->count; i++) {
		CLEANUP(reader_freep) struct reader *reader = NULL;
		const char *node = NULL;

		if (reader_open(files->paths[i], NULL, NULL, &reader) == 0)
			node = node_of(reader);
		if (node && sole && strcmp(node, sole) != 0)
			return 0;
		if (node && !sole && !(sole = strdup(node)))
			return -ENOMEM;
	}
	return sole ? clocks_add(clocks, sole, (struct clock_offset){ 0 }) : 0;
}

int clocks_add_store(struct clocks *clocks, const struct path_list *nodes,
		     const struct path_list *files, damage_handler *on_damage, void *user)
{
	int r;

	if (!nodes || !nodes->count)
		return add_sole_node(clocks, files);
	r = clocks_add_collector(clocks, nodes->paths[0], (struct clock_offset){ 0 });
	if (r < 0 && r != -ENOMEM && on_damage)
		on_damage(user, nodes->paths[0], reader_strerror(r));
	return r == -ENOMEM ? r : 0;
}

const struct clock_offset *clocks_find(const struct clocks *clocks, const char *node)
{
	const struct node_clock *clock = map_get(&clocks->nodes, key_of(clocks, node));

	return clock && clock->is_known ? &clock->offset : NULL;
}

const struct clock_offset *clocks_need(struct clocks *clocks, const char *node)
{
	uint64_t key = key_of(clocks, node);
	const struct node_clock *clock = map_get(&clocks->nodes, key);

	if (clock)
		return clock->is_known ? &clock->offset : NULL;
	/* Without memory to remember it, the worst is that it is counted again. */
	insert(clocks, key, node);
	if (clocks->missed++ < NAMES_SHOWN)
		buffer_printf(&clocks->missed_names, "%s%.253s", clocks->missed > 1 ? ", " : "",
			      *node ? node : "?");
	return NULL;
}

const char *clocks_caveat(struct clocks *clocks, const char *consequence)
{
	struct buffer *text = &clocks->caveat;

	if (!clocks->missed)
		return NULL;
	buffer_clear(text);
	buffer_printf(text, "the clock offset of %s", buffer_string(&clocks->missed_names));
	if (clocks->missed > NAMES_SHOWN)
		buffer_printf(text, " and %zu more", clocks->missed - NAMES_SHOWN);
	buffer_printf(text, " is unknown, so %s", consequence);
	return buffer_string(text);
}
