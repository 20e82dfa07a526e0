#include "common/store/tally.h"

#include <fcntl.h>
#include <sys/file.h>

#include "common/store/trim.h"
#include "proto/file/frame.h"
#include "proto/shm/segment.h"
#include "tests/support/test.h"

#define HOUR (3600 * NS_PER_S)
#define MIDNIGHT (HOUR * 24 * 20000)

static struct store *store;
static struct arena arena;

static void release(void *unused)
{
	(void)unused;
	store_free(store);
	arena_free(&arena);
}

static void open_store(void)
{
	assert_int(store_create(sandbox_store(), &store), 0);
	sandbox_own(store, release);
}

static const char *path_of(int id)
{
	return textf("%s/snapshots/%016x.frs", store->path, id);
}

static bool is_kept(int id)
{
	return access(path_of(id), F_OK) == 0;
}

static Pb__Snapshot publish(int id, int process, uint32_t uid, int64_t time)
{
	CLEANUP(buffer_free) struct buffer file = { 0 };
	Pb__Snapshot summary = PB__SNAPSHOT__INIT;
	struct file_header header;

	summary.id = textf("%016x", id);
	summary.process.len = PROCESS_ID_SIZE;
	summary.process.data = (uint8_t *)textf("%016x", process);
	summary.uid = uid;
	summary.time = time;
	assert_int(close(tally_count(store, &summary, &arena)), 0);
	file_header_init(&header, FILE_SNAPSHOT);
	buffer_append(&file, &header, sizeof(header));
	assert_int(frame_append(&file, FRAME_SNAPSHOT, &summary.base, NULL, 0), 0);
	file_write(path_of(id), file.data, file.size);
	assert_int(truncate(path_of(id), 1000), 0);
	return summary;
}

static void publish_range(int first, int last)
{
	for (int id = first; id <= last; id++)
		assert_int(publish(id, id, 0, MIDNIGHT + id).ordinal, id);
}

TEST(tally, counts_a_snapshot_once_and_each_user_apart)
{
	open_store();
	publish_range(1, 3);
	publish_range(2, 4);
	assert_int(publish(5, 5, 1000, MIDNIGHT).ordinal, 1);
}

TEST(tally, the_day_can_start_at_any_zones_midnight)
{
	Pb__Snapshot last;

	open_store();
	publish(1, 1, 0, MIDNIGHT - 40 * HOUR);
	publish(2, 2, 0, MIDNIGHT - 1);
	publish(3, 3, 0, MIDNIGHT);
	publish(4, 3, 0, MIDNIGHT + HOUR);
	publish(5, 4, 0, MIDNIGHT + HOUR);
	last = publish(6, 4, 0, MIDNIGHT + 6 * HOUR);
	assert_int(last.ordinal, 6);
	assert_int(series_occurrence(&last, MIDNIGHT), 2);
	assert_int(series_occurrence(&last, MIDNIGHT - 23 * HOUR / 4), 3);
	assert_int(series_occurrence(&last, MIDNIGHT + HOUR / 4), 1);
}

TEST(tally, a_damaged_one_is_made_anew_from_the_snapshots)
{
	Pb__Snapshot last;

	open_store();
	publish_range(1, 9);
	assert_int(tally_prune(store, path_of(9), 1), 0);
	run_ok("sh", "-c", "truncate -s 70 \"$0\"/tallies/*", store->path);
	last = publish(10, 10, 0, MIDNIGHT + HOUR);
	assert_int(last.ordinal, 10);
	assert_int(series_occurrence(&last, MIDNIGHT), 10);
	assert_int(tally_prune(store, path_of(10), 1), 0);
	cr_assert(is_kept(1) && is_kept(10));
	assert_int(snapshot_count(), 2);
}

TEST(tally, a_locked_snapshot_stays_until_it_is_let_go)
{
	int lock;

	open_store();
	publish_range(1, 5);
	lock = open(path_of(2), O_RDONLY | O_CLOEXEC);
	assert_int(flock(lock, LOCK_SH), 0);
	assert_int(tally_prune(store, path_of(5), 1), 0);
	cr_assert(is_kept(2) && !is_kept(3));
	close(lock);
	assert_int(tally_prune(store, path_of(2), 1), 0);
	assert_int(snapshot_count(), 2);
}

/* Were they read again, the blanked files would be of no series, and the first would go. */
TEST(tally, a_trim_spares_the_first_longest_and_reads_each_snapshot_once)
{
	static const char blank[1000];

	open_store();
	publish_range(1, 5);
	assert_int(store_trim(store, 4000, HOUR), 0);
	cr_assert(is_kept(1) && !is_kept(2));
	for (int id = 1; id <= 5; id++)
		if (is_kept(id))
			file_write(path_of(id), blank, sizeof(blank));
	assert_int(store_trim(store, 2000, HOUR), 0);
	cr_assert(is_kept(1) && is_kept(5));
	assert_int(snapshot_count(), 2);
}
