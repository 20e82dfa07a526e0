#include "daemon/recorder/drain/shelf.h"

#include <sys/statvfs.h>

#include "common/store/trim.h"
#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"
#include "daemon/recorder/quota/quota_disk.h"

#define WINDOW_SIZE_MAX (UINT64_C(64) << 20)
#define STREAMED_WINDOW_SIZE_MAX (UINT64_C(4) << 20)
#define WINDOW_IDLE_NS (60 * NS_PER_S)
#define TRIM_INTERVAL_NS (60 * NS_PER_S)
#define WINDOWS_OPEN_MAX 256
#define SHARES_MAX 16
#define RESERVE_SNAPSHOTS 3 /* of the largest size; one takes two while it is resolved */

struct window_sync {
	LIST_ENTRY(window_sync) link;
	struct shelf *shelf; /* NULL if that was freed meanwhile */
	uint64_t consumer, serial;
};

/* A store that filled its disk alone would never be trimmed, and never be written again. */
static uint64_t store_limit(const struct shelf *shelf)
{
	return MIN(shelf->settings->store_max_size, shelf->disk_size / 4 * 3);
}

/*
 * The store is trimmed each time it may have grown by this much, to twice this much below its
 * limit.
 */
static uint64_t store_step(const struct shelf *shelf)
{
	return store_limit(shelf) / 16;
}

/* Our share of that: no recorder sees what the others write. */
static uint64_t trim_step(const struct shelf *shelf)
{
	return MIN(store_step(shelf), quota_disk_step(shelf->settings)) / MAX(shelf->recorders, 1);
}

uint64_t shelf_frame_limit(const struct shelf *shelf)
{
	return MIN(store_step(shelf), quota_disk_step(shelf->settings));
}

static void count_recorders(struct shelf *shelf)
{
	CLEANUP(path_list_free) struct path_list links = { 0 };

	store_list(shelf->store->path, STORE_RECORDERS, &links);
	shelf->recorders = MIN(links.count, SHARES_MAX);
}

/* The kernel may have dropped tables that later frames would need, so the window takes no more. */
static void note_unsynced(struct shelf *shelf, const struct window_sync *sync, int error)
{
	struct open_window *window = map_get(&shelf->windows, sync->consumer);

	if (!shelf->is_sync_failing)
		log_errno(error, "cannot sync the store %s; its latest records may be lost",
			  shelf->store->path);
	shelf->is_sync_failing = true;
	shelf->last_doubted = shelf->serial;
	if (window && window->serial == sync->serial)
		shelf_close(shelf, window);
}

static void on_window_synced(void *user, int result)
{
	AUTO_FREE struct window_sync *sync = user;
	struct shelf *shelf = sync->shelf;

	if (!shelf)
		return;
	LIST_REMOVE(sync, link);
	if (result < 0) {
		note_unsynced(shelf, sync, result);
	} else if (shelf->is_sync_failing && sync->serial > shelf->last_doubted) {
		log_message("the store %s can be synced again", shelf->store->path);
		shelf->is_sync_failing = false;
	}
}

static void sync_window(struct shelf *shelf, struct open_window *window)
{
	struct window_sync *sync = window->unsynced ? malloc(sizeof(*sync)) : NULL;

	if (!sync)
		return;
	*sync = (struct window_sync){ .shelf = shelf,
				      .consumer = window->consumer,
				      .serial = window->serial };
	if (loop_sync(shelf->loop, window->file->fd, on_window_synced, sync) < 0) {
		free(sync);
		return;
	}
	LIST_INSERT_HEAD(&shelf->syncs, sync, link);
	window->unsynced = false;
}

static void sync_names(struct shelf *shelf)
{
	if (shelf->has_new_names &&
	    loop_sync(shelf->loop, shelf->store->folders[STORE_WINDOWS], NULL, NULL) == 0)
		shelf->has_new_names = false;
}

static void finish_window(struct shelf *shelf, struct open_window *window)
{
	sync_window(shelf, window);
	window_close(window->file);
	free(window);
}

void shelf_close(struct shelf *shelf, struct open_window *window)
{
	map_remove(&shelf->windows, window->consumer);
	finish_window(shelf, window);
}

static void close_all(struct shelf *shelf)
{
	MAP_FOREACH(entry, &shelf->windows)
		finish_window(shelf, entry->value);
	map_free(&shelf->windows);
}

void shelf_free(struct shelf *shelf)
{
	struct window_sync *sync;

	close_all(shelf);
	sync_names(shelf);
	LIST_FOREACH(sync, &shelf->syncs, link)
		sync->shelf = NULL;
	reserve_free(&shelf->reserve);
}

int shelf_note_failure(struct shelf *shelf, int error)
{
	if (!shelf->is_lamented)
		log_errno(error, "cannot write to the store %s; records stay in memory",
			  shelf->store->path);
	shelf->is_lamented = true;
	return shelf->error = error;
}

static void measure_disk(struct shelf *shelf)
{
	struct statvfs disk;

	shelf->disk_size =
		fstatvfs(shelf->store->folders[STORE_WINDOWS], &disk) == 0 && disk.f_blocks
			? disk.f_blocks * disk.f_frsize
			: UINT64_MAX;
}

static int fill_reserve(struct shelf *shelf)
{
	uint64_t largest =
		MIN(shelf->settings->snapshot_max_size, shelf->settings->store_max_size / 4);
	uint64_t size = MIN(MAX(RESERVE_SNAPSHOTS * largest, 1u << 20), shelf->disk_size / 8);

	return reserve_fill(&shelf->reserve, shelf->store->folders[STORE_WINDOWS],
			    shelf->keeps_reserve ? (off_t)size : 0);
}

void shelf_init(struct shelf *shelf, bool keeps_reserve)
{
	int error;

	shelf->reserve.fd = -1;
	shelf->keeps_reserve = keeps_reserve;
	measure_disk(shelf);
	if (keeps_reserve && (error = fill_reserve(shelf)) < 0)
		shelf_note_failure(shelf, error);
}

void shelf_recover(struct shelf *shelf)
{
	if (shelf->error < 0 && fill_reserve(shelf) == 0)
		shelf->error = 0;
}

void shelf_make_room(struct shelf *shelf, uint64_t bytes)
{
	int error = reserve_lend(&shelf->reserve, (off_t)bytes);

	if (error < 0)
		shelf_note_failure(shelf, error);
}

static int open_window(struct shelf *shelf, const Pb__Process *process, uint64_t consumer,
		       struct open_window **opened)
{
	AUTO_FREE struct open_window *window = calloc(1, sizeof(*window));
	Pb__Window info = PB__WINDOW__INIT;
	int error;

	if (!window)
		return -ENOMEM;
	count_recorders(shelf);
	/* Readers take a thread's order from the names, so those must rise whatever the clock does.
	 */
	shelf->last_opened = MAX(clock_ns(CLOCK_REALTIME), shelf->last_opened + 1);
	info.node = process->node;
	info.uid = process->uid;
	info.restricted = process->restricted;
	info.exe = process->exe;
	info.boot_id = process->boot_id;
	info.writer = shelf->writer;
	info.opened = shelf->last_opened;
	if ((error = window_create(shelf->store, &info, &window->file)) < 0)
		return shelf_note_failure(shelf, error);
	if ((error = map_put(&shelf->windows, consumer, window)) < 0) {
		window_close(window->file);
		return error;
	}
	shelf->has_new_names = true;
	window->consumer = consumer;
	window->serial = ++shelf->serial;
	window->opened = window->last_write = clock_ns(CLOCK_MONOTONIC);
	shelf->untrimmed += (uint64_t)window->file->size;
	*opened = TAKE(window);
	return 0;
}

/* Restricted processes have windows of their own. */
static uint64_t key_of(const Pb__Process *process)
{
	return store_consumer(process->node, process->uid, process->exe) + process->restricted;
}

void shelf_renew(struct shelf *shelf, const Pb__Process *process)
{
	struct open_window *found = map_get(&shelf->windows, key_of(process));

	if (found)
		shelf_close(shelf, found);
}

/* A window travels in order, so its size is what the newest records may have to wait behind. */
static uint64_t window_limit(const struct shelf *shelf)
{
	bool streamed = *shelf->settings->remote_upstream && shelf->settings->remote_send_windows;
	uint64_t most = streamed ? STREAMED_WINDOW_SIZE_MAX : WINDOW_SIZE_MAX;

	return MIN(trim_step(shelf), most);
}

int shelf_window(struct shelf *shelf, const Pb__Process *process, struct open_window **window)
{
	uint64_t consumer = key_of(process);
	struct open_window *found = map_get(&shelf->windows, consumer);

	if (shelf->error < 0)
		return shelf->error;
	if (found && (uint64_t)found->file->size < window_limit(shelf)) {
		*window = found;
		return 0;
	}
	if (found)
		shelf_close(shelf, found);
	if (shelf->windows.count >= WINDOWS_OPEN_MAX)
		shelf_close(shelf, map_next(&shelf->windows, NULL)->value);
	return open_window(shelf, process, consumer, window);
}

int shelf_append(struct shelf *shelf, struct open_window *window, const void *frames, size_t size)
{
	int error = window_append(window->file, frames, size);

	if (error < 0) {
		shelf_close(shelf, window);
		return shelf_note_failure(shelf, error);
	}
	window->last_write = clock_ns(CLOCK_MONOTONIC);
	window->unsynced = true;
	return 0;
}

void shelf_trim(struct shelf *shelf)
{
	uint64_t target = store_limit(shelf) - 2 * store_step(shelf), open_bytes = 0;
	int error;

	/* Open windows cannot be trimmed, so they must not be much of the store. */
	MAP_FOREACH(entry, &shelf->windows)
		open_bytes += (uint64_t)((struct open_window *)entry->value)->file->size;
	if (open_bytes > 4 * trim_step(shelf))
		close_all(shelf);
	count_recorders(shelf);
	measure_disk(shelf);
	shelf->untrimmed = 0;
	shelf->last_trim = clock_ns(CLOCK_MONOTONIC);
	quota_trim_disk(shelf->quota, shelf->store);
	error = store_trim(shelf->store, target, shelf->settings->store_max_age);
	if (error < 0 && shelf->error == 0)
		log_errno(error, "cannot trim the store %s", shelf->store->path);
}

void shelf_account(struct shelf *shelf, uint64_t bytes)
{
	shelf->untrimmed += bytes;
	if (shelf->untrimmed >= trim_step(shelf))
		shelf_trim(shelf);
}

static struct open_window *find_stale(struct shelf *shelf, int64_t now)
{
	MAP_FOREACH(entry, &shelf->windows) {
		struct open_window *window = entry->value;

		if (now - window->opened > shelf->settings->store_max_age / 8 ||
		    now - window->last_write > WINDOW_IDLE_NS)
			return window;
	}
	return NULL;
}

void shelf_tend(struct shelf *shelf)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	struct open_window *window;

	if (shelf->is_lamented && shelf->error == 0) {
		log_message("the store %s can be written again", shelf->store->path);
		shelf->is_lamented = false;
	}
	MAP_FOREACH(entry, &shelf->windows)
		sync_window(shelf, entry->value);
	sync_names(shelf);
	while ((window = find_stale(shelf, now)))
		shelf_close(shelf, window);
	if (now - shelf->last_trim >= MIN(shelf->settings->store_max_age / 8, TRIM_INTERVAL_NS))
		shelf_trim(shelf);
}
