#include "common/store/trim.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/store/window.h"
#include "common/util/os.h"
#include "proto/file/frame.h"
#include "proto/file/snapshot.pb-c.h"
#include "proto/shm/segment.h"
#include "tests/support/test.h"

#define UNIT UINT64_C(1000) /* the size of each file */
#define HOUR (3600 * NS_PER_S)

static void release_store(void *store)
{
	store_free(store);
}

static struct store *open_store(void)
{
	struct store *store;

	assert_int(store_create(sandbox_store(), &store), 0);
	return sandbox_own(store, release_store);
}

static const char *add_window(struct store *store, uint32_t uid, int64_t opened)
{
	Pb__Window info = PB__WINDOW__INIT;
	struct window *window;
	const char *path;

	info.uid = uid;
	info.opened = opened;
	assert_int(window_create(store, &info, &window), 0);
	path = textf("%s/windows/%s", store->path, window->name);
	window_close(window);
	assert_int(truncate(path, UNIT), 0);
	return path;
}

static const char *add_snapshot(struct store *store, const char *folder, uint32_t uid, int64_t time)
{
	char *id = textf("%016lx", random_next());
	const char *path = textf("%s/%s/%s.frs", store->path, folder, id);
	uint8_t process[PROCESS_ID_SIZE] = { 0 };
	CLEANUP(buffer_free) struct buffer content = { 0 };
	Pb__Snapshot snapshot = PB__SNAPSHOT__INIT;
	struct file_header header;

	snapshot.id = id;
	snapshot.process = (ProtobufCBinaryData){ sizeof(process), process };
	snapshot.uid = uid;
	snapshot.time = time;
	file_header_init(&header, FILE_SNAPSHOT);
	buffer_append(&content, &header, sizeof(header));
	assert_int(frame_append(&content, FRAME_SNAPSHOT, &snapshot.base, NULL, 0), 0);
	file_write(path, content.data, content.size);
	assert_int(truncate(path, UNIT), 0);
	return path;
}

static const char *aged(const char *path)
{
	const struct timespec then = { .tv_sec = time(NULL) - 7200 };

	assert_int(utimensat(AT_FDCWD, path, (struct timespec[]){ then, then }, 0), 0);
	return path;
}

static int lock(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	assert_int(flock(fd, LOCK_EX), 0);
	return fd;
}

/* Trims to a number of files, and draws those at paths: 'x' if it is left, '.' if not. */
static const char *trim_to(struct store *store, uint64_t files, const char *const *paths)
{
	const char *picture = "";

	assert_int(store_trim(store, files * UNIT, HOUR), 0);
	for (; *paths; paths++)
		picture = textf("%s%c", picture, access(*paths, F_OK) == 0 ? 'x' : '.');
	return picture;
}

TEST(trim, age_takes_only_closed_windows)
{
	struct store *store = open_store();
	const char *const *paths =
		LIST(aged(add_window(store, 1, 1)), aged(add_window(store, 1, 2)),
		     add_window(store, 1, 3), aged(add_snapshot(store, "snapshots", 1, 1)),
		     add_snapshot(store, "snapshots", 1, 2));
	AUTO_CLOSE int held = lock(paths[1]);

	cr_assert_str_eq(trim_to(store, 100, paths), ".xxxx");
}

TEST(trim, the_largest_consumer_loses_its_oldest)
{
	struct store *store = open_store();
	const char *const *paths =
		LIST(add_window(store, 1, 1), add_window(store, 1, 2), add_window(store, 2, 3),
		     add_window(store, 2, 4), add_window(store, 2, 5), add_window(store, 2, 6));

	cr_assert_str_eq(trim_to(store, 6, paths), "xxxxxx");
	cr_assert_str_eq(trim_to(store, 4, paths), "xx..xx");
	cr_assert_str_eq(trim_to(store, 2, paths), ".x...x");
}

TEST(trim, a_locked_window_stays_and_counts_against_its_consumer)
{
	struct store *store = open_store();
	const char *const *paths =
		LIST(add_window(store, 1, 1), add_window(store, 2, 2), add_window(store, 2, 3));
	AUTO_CLOSE int held = lock(paths[1]);

	cr_assert_str_eq(trim_to(store, 2, paths), "xx.");
	cr_assert_str_eq(trim_to(store, 0, paths), ".x.");
}

TEST(trim, snapshots_outlast_windows_within_their_half)
{
	struct store *store = open_store();
	const char *const *paths =
		LIST(add_snapshot(store, "snapshots", 1, 1), add_snapshot(store, "snapshots", 2, 2),
		     add_snapshot(store, "snapshots", 2, 3), add_window(store, 1, 4),
		     add_window(store, 1, 5), add_window(store, 1, 6), add_window(store, 1, 7));

	cr_assert_str_eq(trim_to(store, 6, paths), "xxx.xxx");
	cr_assert_str_eq(trim_to(store, 5, paths), "x.x.xxx");
}

TEST(trim, the_newest_snapshot_and_pending_ones_always_stay)
{
	struct store *store = open_store();
	const char *const *paths =
		LIST(add_snapshot(store, "pending", 1, 1), add_snapshot(store, "snapshots", 2, 9),
		     add_snapshot(store, "snapshots", 2, 2), add_snapshot(store, "snapshots", 1, 3),
		     add_window(store, 1, 10));

	cr_assert_str_eq(trim_to(store, 0, paths), "xx...");
}

TEST(trim, abandoned_drafts_go_but_foreign_files_stay)
{
	struct store *store = open_store();
	const char *fresh = textf("%s/windows/" WINDOW_DRAFT_PREFIX "1.frw", store->path);
	const char *abandoned = textf("%s/windows/" WINDOW_DRAFT_PREFIX "2.frw", store->path);
	const char *foreign = textf("%s/windows/notes.txt", store->path);

	file_write(fresh, "x", 1);
	file_write(abandoned, "x", 1);
	file_write(foreign, "x", 1);
	aged(foreign);
	cr_assert_str_eq(trim_to(store, 0, LIST(aged(abandoned))), ".");
	cr_assert(access(fresh, F_OK) == 0 && access(foreign, F_OK) == 0);
}

TEST(trim, a_writer_that_is_stuck_in_its_trim_stalls_no_other)
{
	struct store *store = open_store();
	AUTO_CLOSE int held = lock(textf("%s/windows", store->path));

	cr_assert_str_eq(trim_to(store, 0, LIST(add_window(store, 1, 1))), ".");
}

/* Returns NULL unless something failed, or an open window was removed. */
static void *write_and_trim(void *store)
{
	Pb__Window info = PB__WINDOW__INIT;

	for (info.opened = 0; info.opened < 300; info.opened++) {
		struct window *window;
		struct stat status;
		bool is_well;

		if (window_create(store, &info, &window) < 0)
			return store;
		is_well = store_trim(store, 0, 0) == 0 && fstat(window->fd, &status) == 0 &&
			  status.st_nlink == 1;
		window_close(window);
		if (!is_well)
			return store;
	}
	return NULL;
}

TEST(trim, writers_that_share_a_store_keep_their_open_windows)
{
	pthread_t threads[3];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		assert_int(pthread_create(&threads[i], NULL, write_and_trim, open_store()), 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		void *failed;

		pthread_join(threads[i], &failed);
		cr_expect_null(failed);
	}
}
