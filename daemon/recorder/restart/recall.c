#include "daemon/recorder/restart/recall.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/util/base.h"

void recall_free(struct recall *recall)
{
	MAP_FOREACH(entry, &recall->processes) {
		struct recalled *process = entry->value;

		free(process->chunks);
		free(process->blobs);
		free(process);
	}
	map_free(&recall->processes);
	map_free(&recall->consumers);
	path_list_free(&recall->windows);
	*recall = (struct recall){ 0 };
}

/* A client chooses its id, so that alone must not lead to the chunks of another user. */
static uint64_t key_of(uint64_t consumer, ProtobufCBinaryData id)
{
	return hash_bytes(consumer, id.data, id.len);
}

static struct recalled *find_or_add(struct recall *recall, uint64_t key)
{
	struct recalled *process = map_get(&recall->processes, key);

	if (process || !(process = calloc(1, sizeof(*process))) ||
	    map_put(&recall->processes, key, process) == 0)
		return process;
	free(process);
	return NULL;
}

static int note_endings(struct recall *recall, uint64_t consumer, const struct reader *reader)
{
	MAP_FOREACH(entry, reader_processes(reader)) {
		const Pb__Process *info = ((const struct known_process *)entry->value)->info;
		struct recalled *process;

		if (!info->ending)
			continue;
		if (!(process = find_or_add(recall, key_of(consumer, info->id))))
			return -ENOMEM;
		process->is_untraced = info->ending->how == PB__ENDING__HOW__HOW_UNTRACED;
		process->is_restricted |= info->restricted;
		process->has_ended |= !process->is_untraced;
	}
	return 0;
}

struct window_pass {
	struct recall *recall;
	uint64_t consumer;
	const char *path;
};

static int note_blob(void *user, struct reader *reader, const struct stored_blob *blob)
{
	const struct window_pass *pass = user;
	struct recalled *process =
		find_or_add(pass->recall, key_of(pass->consumer, blob->info->process));

	(void)reader;
	if (!process ||
	    ARRAY_RESERVE(process->blobs, process->blob_capacity, process->blob_count + 1) < 0)
		return -ENOMEM;
	process->blobs[process->blob_count++] = (struct recalled_chunk){ pass->path, blob->offset };
	return 0;
}

static int read_window(struct recall *recall, uint64_t consumer, const char *path)
{
	CLEANUP(reader_freep) struct reader *reader = NULL;
	struct window_pass pass = { recall, consumer, path };
	struct stored_chunk chunk;
	int r = reader_open(path, NULL, NULL, &reader);

	if (r < 0)
		return r == -ENOMEM ? r : 0;
	reader_watch_blobs(reader, note_blob, &pass);
	while ((r = reader_next_chunk(reader, &chunk)) > 0) {
		struct recalled *process =
			find_or_add(recall, key_of(consumer, chunk.summary->process));

		if (!process ||
		    ARRAY_RESERVE(process->chunks, process->capacity, process->count + 1) < 0)
			return -ENOMEM;
		process->chunks[process->count++] = (struct recalled_chunk){ path, chunk.offset };
		process->last_ts = MAX(process->last_ts, chunk.summary->last_ts);
		process->is_untraced = false;
		process->is_restricted |= chunk.process->info->restricted;
	}
	return r == -ENOMEM ? r : note_endings(recall, consumer, reader);
}

static int read_consumer(struct recall *recall, const struct store *store, uint64_t consumer)
{
	struct path_list *windows = &recall->windows;
	int error = recall->consumers.count ? 0 : store_list(store->path, STORE_WINDOWS, windows);
	char ending[32];

	snprintf(ending, sizeof(ending), "-%016" PRIx64 WINDOW_SUFFIX, consumer);
	for (size_t i = 0; error == 0 && i < windows->count; i++)
		if (strstr(basename(windows->paths[i]), ending))
			error = read_window(recall, consumer, windows->paths[i]);
	return error < 0 ? error : map_put(&recall->consumers, consumer, recall);
}

int recall_find(struct recall *recall, const struct store *store, const Pb__Process *process,
		const struct recalled **found)
{
	static const struct recalled nothing;
	uint64_t consumer = store_consumer(process->node, process->uid, process->exe);
	int error =
		map_get(&recall->consumers, consumer) ? 0 : read_consumer(recall, store, consumer);

	if (error < 0) {
		recall_free(recall);
		return error;
	}
	if (!(*found = map_get(&recall->processes, key_of(consumer, process->id))))
		*found = &nothing;
	return 0;
}
