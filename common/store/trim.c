/*
 * A trim costs one stat a file. Only when something must go are the files sorted by consumer, and
 * only when a snapshot must go are snapshots opened to learn theirs, each once.
 */
#include "common/store/trim.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/store/digest.h"
#include "common/store/window.h"
#include "common/util/base.h"
#include "common/util/os.h"

#define DRAFT_AGE_MAX (60 * NS_PER_S)
#define PART_AGE_MAX (NS_PER_S * 3600 * 24)
/* One that is wanted again is made anew from what snapshots its series still has. */
#define TALLY_AGE_MAX (NS_PER_S * 3600 * 24 * 30)
#define TURN_WAIT_MS 100

struct stored_file {
	char *name;
	uint64_t size, consumer;
	int64_t time; /* what makes it older or newer than another */
	bool goes_late;
};

struct consumer {
	uint64_t bytes;
	size_t next, end; /* its files that have not been tried, oldest first */
};

/* The files of one folder. */
struct shelf {
	struct store *store;
	enum store_folder folder;
	uint64_t bytes;
	struct stored_file *files;
	size_t count, capacity;
	struct consumer *consumers; /* NULL until a file must go */
	size_t consumer_count;
	int error; /* of a file that should have gone and could not */
};

static void shelf_free(struct shelf *shelf)
{
	for (size_t i = 0; i < shelf->count; i++)
		free(shelf->files[i].name);
	free(shelf->files);
	free(shelf->consumers);
}

/* True if the file is gone, by whoever's hand. */
static bool shelf_remove(struct shelf *shelf, const char *name)
{
	int error = store_remove(shelf->store, shelf->folder, name);

	if (error < 0 && error != -EWOULDBLOCK)
		shelf->error = error;
	return error == 0;
}

static int shelf_add(struct shelf *shelf, const char *name, uint64_t size, int64_t written)
{
	struct stored_file file = { .size = size, .time = written };

	if (ARRAY_RESERVE(shelf->files, shelf->capacity, shelf->count + 1) < 0)
		return -ENOMEM;
	file.name = strdup(name);
	if (!file.name)
		return -ENOMEM;
	shelf->files[shelf->count++] = file;
	shelf->bytes += size;
	return 0;
}

/* Notes a file, unless it has expired and can be removed at once. */
static int shelf_consider(struct shelf *shelf, const char *name, int64_t now, int64_t max_age)
{
	bool is_part = strncmp(name, IMPORT_PART_PREFIX, strlen(IMPORT_PART_PREFIX)) == 0;
	bool is_draft =
		is_part || strncmp(name, WINDOW_DRAFT_PREFIX, strlen(WINDOW_DRAFT_PREFIX)) == 0;
	struct stat status;
	int64_t written;

	if (!is_draft && !store_name_is_listed(shelf->folder, name))
		return 0;
	if (fstatat(shelf->store->folders[shelf->folder], name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : last_error();
	if (!S_ISREG(status.st_mode))
		return 0;
	written = MIN(MAX(status.st_mtim.tv_sec, 0), INT64_MAX / NS_PER_S - 1) * NS_PER_S +
		  status.st_mtim.tv_nsec;
	if (is_draft)
		max_age = is_part ? PART_AGE_MAX : DRAFT_AGE_MAX;
	if (now - written > max_age && shelf_remove(shelf, name))
		return 0;
	return is_draft ? 0 : shelf_add(shelf, name, (uint64_t)status.st_size, written);
}

/* A description of its own, with its own place in the listing and its own lock. */
static int reopen_folder(const struct store *store, enum store_folder folder)
{
	return openat(store->folders[folder], ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int shelf_scan(struct shelf *shelf, int64_t max_age)
{
	AUTO_CLOSE int fd = reopen_folder(shelf->store, shelf->folder);
	CLEANUP(closedirp) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	int64_t now = clock_ns(CLOCK_REALTIME);
	int result = 0;

	if (!dir)
		return last_error();
	take_fd(&fd);
	while (result == 0) {
		const struct dirent *entry;

		errno = 0;
		entry = readdir(dir);
		if (!entry)
			return -errno;
		result = shelf_consider(shelf, entry->d_name, now, max_age);
	}
	return result;
}

/* Files that do not tell their consumer count as one. */
static void identify_window(struct stored_file *file)
{
	char *end;
	uint64_t opened = strtoull(file->name, &end, 16);

	if (*end != '-')
		return;
	file->time = (int64_t)opened;
	file->consumer = window_consumer(file->name);
}

static void identify_snapshot(const struct store *store, struct stored_file *file)
{
	const struct digest *digest = digests_find(store, file->name);

	if (!digest)
		return;
	file->consumer = digest->consumer;
	file->time = digest->time;
	file->goes_late = digest->ordinal == 1;
}

static int compare_ages(const struct stored_file *a, const struct stored_file *b)
{
	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return strcmp(a->name, b->name);
}

static int compare_files(const void *first, const void *second)
{
	const struct stored_file *a = first, *b = second;

	if (a->consumer != b->consumer)
		return a->consumer < b->consumer ? -1 : 1;
	return compare_ages(a, b);
}

static int compare_turns(const void *first, const void *second)
{
	const struct stored_file *a = first, *b = second;

	return a->goes_late != b->goes_late ? a->goes_late - b->goes_late : compare_ages(a, b);
}

/* The newest of all is the last of its consumer. */
static void spare_newest(struct shelf *shelf)
{
	struct consumer *newest = shelf->consumers;

	for (size_t i = 1; i < shelf->consumer_count; i++) {
		struct consumer *consumer = &shelf->consumers[i];

		if (compare_ages(&shelf->files[consumer->end - 1], &shelf->files[newest->end - 1]) >
		    0)
			newest = consumer;
	}
	newest->end--;
}

static void group_by_consumer(struct shelf *shelf)
{
	struct stored_file *files = shelf->files;

	qsort(shelf->files, shelf->count, sizeof(*files), compare_files);
	for (size_t first = 0, end = 0; first < shelf->count; first = end) {
		uint64_t bytes = 0;

		while (end < shelf->count && files[end].consumer == files[first].consumer)
			bytes += files[end++].size;
		/* The first of a series goes after the others, but for the consumer's newest. */
		qsort(files + first, end - first - 1, sizeof(*files), compare_turns);
		shelf->consumers[shelf->consumer_count++] = (struct consumer){ bytes, first, end };
	}
}

static void shelf_find_consumers(struct shelf *shelf)
{
	int error = shelf->folder == STORE_SNAPSHOTS ? digests_refresh(shelf->store) : 0;

	if (error < 0 || !(shelf->consumers = calloc(shelf->count, sizeof(*shelf->consumers)))) {
		shelf->error = error < 0 ? error : -ENOMEM;
		return;
	}
	for (size_t i = 0; i < shelf->count; i++) {
		if (shelf->folder == STORE_WINDOWS)
			identify_window(&shelf->files[i]);
		else
			identify_snapshot(shelf->store, &shelf->files[i]);
	}
	group_by_consumer(shelf);
	if (shelf->folder == STORE_SNAPSHOTS)
		spare_newest(shelf);
}

/* Of those with a file left to try; between equals, the one whose file is older. */
static struct consumer *shelf_largest_consumer(const struct shelf *shelf)
{
	struct consumer *largest = NULL;

	for (size_t i = 0; i < shelf->consumer_count; i++) {
		struct consumer *consumer = &shelf->consumers[i];

		if (consumer->next == consumer->end ||
		    (largest && consumer->bytes < largest->bytes))
			continue;
		if (!largest || consumer->bytes > largest->bytes ||
		    shelf->files[consumer->next].time < shelf->files[largest->next].time)
			largest = consumer;
	}
	return largest;
}

/* Removes one file; false if none can go. */
static bool shelf_evict(struct shelf *shelf)
{
	struct consumer *consumer;

	if (!shelf->consumers && shelf->count)
		shelf_find_consumers(shelf);
	while (shelf->consumers && (consumer = shelf_largest_consumer(shelf))) {
		const struct stored_file *file = &shelf->files[consumer->next++];

		if (!shelf_remove(shelf, file->name))
			continue;
		consumer->bytes -= file->size;
		shelf->bytes -= file->size;
		return true;
	}
	return false;
}

static void evict(struct shelf *windows, struct shelf *snapshots, uint64_t pending,
		  uint64_t max_size)
{
	while (windows->bytes + snapshots->bytes + pending > max_size) {
		if (snapshots->bytes + pending > max_size / 2 && shelf_evict(snapshots))
			continue;
		if (!shelf_evict(windows) && !shelf_evict(snapshots))
			return;
	}
}

/*
 * A writer that is stopped in its trim must not stall the others, so the wait is bounded. Going on
 * without the lock wastes work but little else: two trims choose the same files.
 */
static void wait_for_turn(int lock)
{
	static const struct timespec pause = { .tv_nsec = NS_PER_MS };

	for (int waited = 0; waited < TURN_WAIT_MS; waited++) {
		if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			return;
		nanosleep(&pause, NULL);
	}
}

int store_trim(struct store *store, uint64_t max_size, int64_t max_age)
{
	CLEANUP(shelf_free) struct shelf windows = { .store = store, .folder = STORE_WINDOWS };
	CLEANUP(shelf_free) struct shelf snapshots = { .store = store, .folder = STORE_SNAPSHOTS };
	CLEANUP(shelf_free) struct shelf pending = { .store = store, .folder = STORE_PENDING };
	CLEANUP(shelf_free) struct shelf tallies = { .store = store, .folder = STORE_TALLIES };
	AUTO_CLOSE int lock = reopen_folder(store, STORE_WINDOWS);
	int result;

	if (lock < 0)
		return last_error();
	wait_for_turn(lock);
	/* In this order a snapshot that is published meanwhile can be missed, but not counted
	 * twice. */
	result = shelf_scan(&snapshots, INT64_MAX);
	if (result == 0)
		result = shelf_scan(&pending, INT64_MAX);
	if (result == 0)
		result = shelf_scan(&tallies, TALLY_AGE_MAX);
	if (result == 0)
		result = shelf_scan(&windows, max_age);
	if (result < 0)
		return result;
	evict(&windows, &snapshots, pending.bytes, max_size);
	return windows.error ? windows.error : snapshots.error;
}
