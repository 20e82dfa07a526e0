/* The folders of a store, and its windows. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/store/window.h"
#include "proto/file/frame.h"
#include "tests/support/test.h"

#define STORE CLEANUP(store_freep) struct store *

static struct store *new_store(void)
{
	struct store *store;

	assert_int(store_create(sandbox_store(), &store), 0);
	return store;
}

static struct window *new_window(struct store *store, int64_t opened)
{
	Pb__Window info = PB__WINDOW__INIT;
	struct window *window;

	info.opened = opened;
	assert_int(window_create(store, &info, &window), 0);
	return window;
}

static const char *path_of(const struct store *store, const struct window *window)
{
	return textf("%s/windows/%s", store->path, window->name);
}

static struct stat status_of(const char *path)
{
	struct stat status;

	assert_int(stat(path, &status), 0);
	return status;
}

static bool is_locked(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

TEST(store, is_closed_to_others_whatever_the_umask)
{
	STORE store = NULL;
	struct window *window;

	umask(0);
	store = new_store();
	window = new_window(store, 1);
	assert_int(status_of(store->path).st_mode & 0777, 0700);
	assert_int(status_of(textf("%s/windows", store->path)).st_mode & 0777, 0750);
	assert_int(status_of(textf("%s/pending", store->path)).st_mode & 0777, 0700);
	assert_int(status_of(path_of(store, window)).st_mode & 0777, 0640);
	window_close(window);
}

TEST(store, cannot_be_a_file)
{
	struct store *store;

	file_write(sandbox_path("file"), "x", 1);
	assert_int(store_create(sandbox_path("file"), &store), -ENOTDIR);
}

static const char *default_path(void)
{
	char *path;

	return store_default_path(&path) < 0 ? "none" : sandbox_own(path, free);
}

TEST(store, the_default_follows_the_environment)
{
	setenv("FLIGHTREC_DIR", "chosen", 1);
	setenv("XDG_STATE_HOME", "/state", 1);
	setenv("HOME", "/home/a", 1);
	cr_assert_str_eq(default_path(), "chosen");
	unsetenv("FLIGHTREC_DIR");
	cr_assert_str_eq(default_path(), "/state/flightrec");
	setenv("XDG_STATE_HOME", "relative", 1);
	cr_assert_str_eq(default_path(), "/home/a/.local/state/flightrec");
	unsetenv("HOME");
	cr_assert_str_eq(default_path(), "none");
}

TEST(store, lists_windows_by_age_and_nothing_else)
{
	CLEANUP(path_list_free) struct path_list list = { 0 };
	STORE store = new_store();
	const char *paths[5];

	for (size_t i = 0; i < 5; i++) {
		struct window *window = new_window(store, INT64_C(1) << (i * 3 % 5 * 10));

		paths[i * 3 % 5] = path_of(store, window);
		window_close(window);
	}
	file_write(textf("%s/windows/notes.txt", store->path), "x", 1);
	file_write(textf("%s/windows/" WINDOW_DRAFT_PREFIX "1.frw", store->path), "x", 1);
	assert_int(store_list(store->path, STORE_WINDOWS, &list), 0);
	assert_int(store_list(sandbox_path("."), STORE_WINDOWS, &list), 0);
	assert_int(store_list(sandbox_path("missing"), STORE_WINDOWS, &list), -ENOENT);
	assert_int(list.count, 5);
	for (size_t i = 0; i < 5; i++)
		cr_assert_str_eq(list.paths[i], paths[i]);
}

TEST(window, is_locked_from_its_first_frame_to_its_last)
{
	STORE store = new_store();
	struct window *window = new_window(store, 1);
	const char *path = path_of(store, window);
	const char *content = file_read(path, NULL);
	off_t size = window->size;
	struct frame_header frame;

	cr_assert(is_locked(path));
	assert_int(file_header_check((const struct file_header *)content), 0);
	memcpy(&frame, content + sizeof(struct file_header), sizeof(frame));
	assert_int(frame.type, FRAME_WINDOW);
	window_close(window);
	cr_assert_not(is_locked(path));
	assert_int(status_of(path).st_size, size + sizeof(frame));
	memcpy(&frame, file_read(path, NULL) + size, sizeof(frame));
	assert_int(frame.type, FRAME_END);
}

/* Returns the limit that there was. */
static rlim_t limit_file_size(rlim_t size)
{
	struct rlimit limit;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size, limit.rlim_max });
	return limit.rlim_cur;
}

TEST(window, a_failed_append_leaves_the_file_as_it_was)
{
	static const char frames[1000];
	STORE store = new_store();
	struct window *window = new_window(store, 1);
	off_t size = window->size;
	rlim_t limit = limit_file_size(500);
	int result = window_append(window, frames, sizeof(frames));

	limit_file_size(limit);
	assert_int(result, -EFBIG);
	assert_int(status_of(path_of(store, window)).st_size, size);
	assert_int(window_append(window, frames, sizeof(frames)), 0);
	assert_int(status_of(path_of(store, window)).st_size, size + sizeof(frames));
	window_close(window);
}

TEST(window, a_failed_append_takes_back_no_whole_frame)
{
	static const char body[1000];
	CLEANUP(buffer_free) struct buffer frames = { 0 };
	Pb__Process process = PB__PROCESS__INIT;
	STORE store = new_store();
	struct window *window = new_window(store, 1);
	rlim_t limit;
	off_t whole;
	int result;

	assert_int(frame_append(&frames, FRAME_PROCESS, &process.base, NULL, 0), 0);
	whole = window->size + (off_t)frames.size;
	assert_int(frame_append(&frames, FRAME_CHUNK, NULL, body, sizeof(body)), 0);
	limit = limit_file_size((rlim_t)whole + 500);
	result = window_append(window, frames.data, frames.size);
	limit_file_size(limit);
	assert_int(result, -EFBIG);
	assert_int(window->size, whole);
	assert_int(status_of(path_of(store, window)).st_size, whole);
	window_close(window);
}

TEST(window, a_failed_creation_leaves_nothing)
{
	Pb__Window info = PB__WINDOW__INIT;
	STORE store = new_store();
	rlim_t limit = limit_file_size(10);
	struct window *window;
	int result = window_create(store, &info, &window);

	limit_file_size(limit);
	assert_int(result, -EFBIG);
	assert_int(rmdir(textf("%s/windows", store->path)), 0);
}
