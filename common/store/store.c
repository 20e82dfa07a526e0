#include "common/store/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/store/digest.h"
#include "common/store/origin.h"
#include "common/util/base.h"
#include "common/util/map.h"
#include "common/util/os.h"

static const struct {
	const char *name, *suffix;
} folders[STORE_FOLDER_COUNT] = {
	[STORE_WINDOWS] = { "windows", WINDOW_SUFFIX },
	[STORE_SNAPSHOTS] = { "snapshots", SNAPSHOT_SUFFIX },
	[STORE_PENDING] = { "pending", SNAPSHOT_SUFFIX },
	[STORE_RECORDERS] = { "recorders", "" },
	[STORE_TALLIES] = { "tallies", TALLY_SUFFIX },
	[STORE_NODES] = { "nodes", NODES_SUFFIX },
};

static int open_folders(struct store *store, bool makes)
{
	AUTO_CLOSE int top = open(store->path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (top < 0)
		return last_error();
	for (int i = 0; i < (makes ? STORE_FOLDER_COUNT : STORE_SNAPSHOTS + 1); i++) {
		if (makes && mkdirat(top, folders[i].name, i == STORE_PENDING ? 0700 : 0750) < 0 &&
		    errno != EEXIST)
			return last_error();
		store->folders[i] =
			openat(top, folders[i].name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (store->folders[i] < 0)
			return last_error();
	}
	return 0;
}

static int open_store(const char *path, bool makes, struct store **store)
{
	CLEANUP(store_freep) struct store *made = calloc(1, sizeof(*made));
	int result;

	if (!made)
		return -ENOMEM;
	for (int i = 0; i < STORE_FOLDER_COUNT; i++)
		made->folders[i] = -1;
	result = makes ? make_folders(path, 0700) : 0;
	if (result < 0)
		return result;
	made->path = realpath(path, NULL);
	result = made->path ? open_folders(made, makes) : last_error();
	if (result == 0)
		*store = TAKE(made);
	return result;
}

int store_create(const char *path, struct store **store)
{
	return open_store(path, true, store);
}

int store_open(const char *path, struct store **store)
{
	return open_store(path, false, store);
}

void store_free(struct store *store)
{
	if (!store)
		return;
	for (int i = 0; i < STORE_FOLDER_COUNT; i++)
		close_descriptor(&store->folders[i]);
	digests_free(&store->digests);
	free(store->path);
	free(store);
}

int store_remove(const struct store *store, enum store_folder folder, const char *name)
{
	int dir = store->folders[folder], lock = folder == STORE_SNAPSHOTS ? LOCK_EX : LOCK_SH;
	AUTO_CLOSE int fd = openat(dir, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd >= 0 && flock(fd, lock | LOCK_NB) == 0 && unlinkat(dir, name, 0) == 0)
		return 0;
	return errno == ENOENT ? 0 : last_error();
}

static int join(char **path, const char *start, const char *rest)
{
	char *joined;

	if (asprintf(&joined, "%s%s", start, rest) < 0)
		return -ENOMEM;
	*path = joined;
	return 0;
}

int store_default_path(char **path)
{
	const char *chosen = getenv("FLIGHTREC_DIR");
	const char *state = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (chosen && *chosen)
		return join(path, chosen, "");
	/* The XDG specification has relative paths ignored. */
	if (state && *state == '/')
		return join(path, state, "/flightrec");
	return home && *home ? join(path, home, "/.local/state/flightrec") : -ENOENT;
}

const char *store_folder_name(enum store_folder folder)
{
	return folders[folder].name;
}

bool store_name_is_listed(enum store_folder folder, const char *name)
{
	size_t length = strlen(name), suffix = strlen(folders[folder].suffix);

	return *name != '.' && !strchr(name, '/') && length > suffix &&
	       strcmp(name + length - suffix, folders[folder].suffix) == 0;
}

uint64_t store_consumer(const char *node, uint32_t uid, const char *exe)
{
	uint64_t hash = hash_bytes(0, node, strlen(node) + 1);

	return hash_bytes(hash_bytes(hash, &uid, sizeof(uid)), exe, strlen(exe));
}

void path_list_free(struct path_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->paths[i]);
	free(list->paths);
	*list = (struct path_list){ 0 };
}

static int add_joined(struct path_list *list, const char *start, const char *rest)
{
	if (ARRAY_RESERVE(list->paths, list->capacity, list->count + 1) < 0 ||
	    join(&list->paths[list->count], start, rest) < 0)
		return -ENOMEM;
	list->count++;
	return 0;
}

int path_list_add(struct path_list *list, const char *path)
{
	return add_joined(list, path, "");
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int add_entries(const char *prefix, enum store_folder folder, struct path_list *list)
{
	CLEANUP(closedirp) DIR *dir = opendir(prefix);

	if (!dir)
		return last_error();
	for (;;) {
		const struct dirent *entry;

		errno = 0;
		entry = readdir(dir);
		if (!entry)
			return -errno;
		if (store_name_is_listed(folder, entry->d_name) &&
		    add_joined(list, prefix, entry->d_name) < 0)
			return -ENOMEM;
	}
}

static int list_local(const char *path, enum store_folder folder, struct path_list *list)
{
	AUTO_FREE char *prefix = NULL;
	int result;

	if (asprintf(&prefix, "%s/%s/", path, folders[folder].name) < 0) {
		prefix = NULL;
		return -ENOMEM;
	}
	result = add_entries(prefix, folder, list);
	if (result == -ENOENT)
		return access(path, F_OK) < 0 ? last_error() : 0;
	return result;
}

int store_list(const char *path, enum store_folder folder, struct path_list *list)
{
	struct origin *origin = origin_of(path);
	size_t first = list->count;
	int result = origin ? origin_list(origin, folder, list) : list_local(path, folder, list);

	if (list->count > first)
		qsort(list->paths + first, list->count - first, sizeof(char *), compare_paths);
	return result;
}

off_t store_file_size(const char *path)
{
	const struct listed_file *listed = origin_recall(path);
	struct stat status;

	if (listed)
		return listed->size;
	return stat(path, &status) < 0 ? last_error() : status.st_size;
}
