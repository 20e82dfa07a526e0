#include "daemon/link/ship_backlog.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/util/base.h"
#include "common/util/os.h"
#include "proto/file/frame.h"

#define GROWING_NS (10 * NS_PER_S) /* after its last write, a window counts as old */

void ship_backlog_init(struct ship_backlog *backlog, const char *store, bool windows)
{
	*backlog = (struct ship_backlog){ .store = store, .windows = windows };
	for (size_t i = 0; i < SHIP_QUEUE_COUNT; i++)
		TAILQ_INIT(&backlog->queues[i]);
}

static void file_free(struct ship_file *file)
{
	free(file->name);
	free(file);
}

void ship_backlog_free(struct ship_backlog *backlog)
{
	MAP_FOREACH(entry, &backlog->files)
		file_free(entry->value);
	map_free(&backlog->files);
}

struct ship_file *ship_backlog_enter(struct ship_backlog *backlog, uint64_t key,
				     enum store_folder folder)
{
	struct ship_file *file = map_get(&backlog->files, key);

	if (file)
		return file;
	file = calloc(1, sizeof(*file));
	if (!file || map_put(&backlog->files, key, file) < 0) {
		free(file);
		return NULL;
	}
	file->key = key;
	file->folder = folder;
	return file;
}

char *ship_backlog_path(const struct ship_backlog *backlog, const struct ship_file *file)
{
	const char *folder = store_folder_name(file->folder);
	char *path;

	return asprintf(&path, "%s/%s/%s", backlog->store, folder, file->name) < 0 ? NULL : path;
}

static bool is_wanted(const struct ship_backlog *backlog, enum store_folder folder)
{
	return folder == STORE_SNAPSHOTS || backlog->windows;
}

static bool is_due(const struct ship_backlog *backlog, const struct ship_file *file)
{
	return is_wanted(backlog, file->folder) && !file->complete && file->settled < file->size;
}

static uint64_t unsent_bytes(const struct ship_file *file)
{
	return file->size - MIN(file->held, file->size);
}

static bool is_growing(const struct ship_file *file)
{
	return clock_ns(CLOCK_REALTIME) - file->modified < GROWING_NS;
}

static void dequeue(struct ship_file *file)
{
	if (file->queue)
		TAILQ_REMOVE(file->queue, file, link);
	file->queue = NULL;
}

static void enqueue(struct ship_backlog *backlog, struct ship_file *file, enum ship_queue queue)
{
	dequeue(file);
	file->queue = &backlog->queues[queue];
	if (queue == SHIP_GROWING || queue == SHIP_FAILED)
		TAILQ_INSERT_TAIL(file->queue, file, link);
	else
		TAILQ_INSERT_HEAD(file->queue, file, link);
}

static enum ship_queue queue_for(const struct ship_file *file, bool growing)
{
	if (file->folder == STORE_SNAPSHOTS)
		return SHIP_SNAPSHOTS;
	return growing ? SHIP_GROWING : SHIP_OLD;
}

/* A file that was gone before it could be measured counts; one that lacks only its end does not. */
static bool is_loss(const struct ship_backlog *backlog, const struct ship_file *file)
{
	if (file->size == 0)
		return is_wanted(backlog, file->folder) && !file->complete;
	return is_due(backlog, file) && (file->folder == STORE_SNAPSHOTS ||
					 unsent_bytes(file) > sizeof(struct frame_header));
}

static void forget(struct ship_backlog *backlog, struct ship_file *file)
{
	file->gone = true;
	if (file->in_transfer)
		return; /* its receipt may be on the way */
	if (is_loss(backlog, file)) {
		backlog->aged_out_files++;
		backlog->aged_out_bytes += unsent_bytes(file);
	}
	backlog->changed = true;
	dequeue(file);
	file_free(map_remove(&backlog->files, file->key));
}

/* 1 if the file has a new size, 0 if not, or -errno. */
static int measure(struct ship_backlog *backlog, struct ship_file *file)
{
	AUTO_FREE char *path = ship_backlog_path(backlog, file);
	struct stat status;

	if (!path)
		return -ENOMEM;
	if (stat(path, &status) < 0)
		return last_error();
	file->seen = true;
	file->gone = false;
	file->modified = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
	if (file->size == (uint64_t)status.st_size)
		return 0;
	file->size = (uint64_t)status.st_size;
	backlog->changed = true;
	return 1;
}

static uint64_t key_of(const char *name)
{
	return hash_bytes(0, name, strlen(name));
}

int ship_backlog_notice(struct ship_backlog *backlog, enum store_folder folder, const char *name,
			bool has_come)
{
	struct ship_file *file = map_get(&backlog->files, key_of(name));
	bool known = file;
	int r;

	if (!known && !is_wanted(backlog, folder))
		return 0;
	file = ship_backlog_enter(backlog, key_of(name), folder);
	if (!file || (!file->name && !(file->name = strdup(name))))
		return -ENOMEM;
	r = measure(backlog, file);
	if (r == -ENOENT) {
		/* Events come in numbers: those after the first must not count the file again. */
		file->complete |= !known && !has_come;
		forget(backlog, file);
		return 0;
	}
	file->seen = true;
	if (r < 0 || file->in_transfer || !is_due(backlog, file))
		return MIN(r, 0);
	if (!file->queue || (r == 1 && file->queue == &backlog->queues[SHIP_OLD]))
		enqueue(backlog, file, queue_for(file, is_growing(file)));
	return 0;
}

static int scan_folder(struct ship_backlog *backlog, enum store_folder folder)
{
	CLEANUP(path_list_free) struct path_list list = { 0 };
	int r = store_list(backlog->store, folder, &list);

	for (size_t i = 0; r == 0 && i < list.count; i++)
		r = ship_backlog_notice(backlog, folder, strrchr(list.paths[i], '/') + 1, false);
	return r;
}

static int compare_age(const void *left, const void *right)
{
	const struct ship_file *a = *(void *const *)left, *b = *(void *const *)right;

	return (a->modified > b->modified) - (a->modified < b->modified);
}

static int sweep_and_sort(struct ship_backlog *backlog)
{
	AUTO_FREE void **files = calloc(backlog->files.count + 1, sizeof(*files));
	size_t count = 0;

	if (!files)
		return -ENOMEM;
	MAP_FOREACH(entry, &backlog->files)
		files[count++] = entry->value;
	qsort(files, count, sizeof(*files), compare_age);
	for (size_t i = 0; i < count; i++) {
		struct ship_file *file = files[i];

		if (!file->seen)
			forget(backlog, file);
		else if (!is_due(backlog, file))
			dequeue(file);
		else if (file->queue)
			enqueue(backlog, file, queue_for(file, false));
	}
	return 0;
}

int ship_backlog_scan(struct ship_backlog *backlog)
{
	int r;

	MAP_FOREACH(entry, &backlog->files)
		((struct ship_file *)entry->value)->seen = false;
	r = scan_folder(backlog, STORE_SNAPSHOTS);
	if (r == 0)
		r = scan_folder(backlog, STORE_WINDOWS);
	return r < 0 ? r : sweep_and_sort(backlog);
}

struct ship_file *ship_backlog_take(struct ship_backlog *backlog, enum ship_queue queue)
{
	struct ship_file *file;

	while ((file = TAILQ_FIRST(&backlog->queues[queue])) && queue == SHIP_GROWING &&
	       !is_growing(file))
		enqueue(backlog, file, SHIP_OLD);
	if (file) {
		dequeue(file);
		file->in_transfer = true;
	}
	return file;
}

void ship_backlog_give_back(struct ship_backlog *backlog, struct ship_file *file, bool failed)
{
	file->in_transfer = false;
	backlog->changed |= !failed;
	if (file->gone)
		forget(backlog, file);
	else if (is_due(backlog, file))
		enqueue(backlog, file, failed ? SHIP_FAILED : queue_for(file, is_growing(file)));
}

void ship_backlog_retry(struct ship_backlog *backlog)
{
	struct ship_file *file;

	/* To the far end, so that files that always fail cannot keep the others from their turn. */
	while ((file = TAILQ_FIRST(&backlog->queues[SHIP_FAILED]))) {
		dequeue(file);
		file->queue = &backlog->queues[queue_for(file, is_growing(file))];
		TAILQ_INSERT_TAIL(file->queue, file, link);
	}
}

void ship_backlog_measure(const struct ship_backlog *backlog, uint64_t *files, uint64_t *bytes)
{
	*files = *bytes = 0;
	MAP_FOREACH(entry, &backlog->files) {
		if (is_due(backlog, entry->value)) {
			++*files;
			*bytes += unsent_bytes(entry->value);
		}
	}
}
