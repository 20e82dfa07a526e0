#include "daemon/collector/inventory.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/util/base.h"
#include "common/util/os.h"
#include "daemon/collector/parts.h"
#include "proto/file/snapshot.pb-c.h"

#define HEAD_SIZE_MAX ((size_t)64 << 10)
#define HEAD_SIZE_USUAL ((size_t)4 << 10)
/* Stands for the node of files that are too damaged to tell theirs. No certificate can have it. */
#define UNKNOWN_NODE "?"

static int set_owner(struct file_owner *owner, const char *node, uint32_t uid, const char *exe)
{
	if (!*node || strlen(node) >= sizeof(owner->node))
		return -EBADMSG;
	memcpy(owner->node, node, strlen(node) + 1);
	owner->consumer = store_consumer(node, uid, exe);
	return 0;
}

int file_owner_parse(struct file_owner *owner, enum store_folder folder, const uint8_t *head,
		     size_t size)
{
	bool is_window = folder == STORE_WINDOWS;
	ProtobufCMessage *message;
	struct file_header start;
	struct frame_header header;
	int r;

	if (size < sizeof(start))
		return -EBADMSG;
	memcpy(&start, head, sizeof(start));
	if ((r = file_header_check(&start)) < 0)
		return r == -EPROTONOSUPPORT ? r : -EBADMSG;
	if (size < start.header_size + sizeof(header))
		return -EBADMSG;
	memcpy(&header, head + start.header_size, sizeof(header));
	if (frame_header_check(&header) < 0 || frame_size(&header) > size - start.header_size ||
	    header.type != (is_window ? FRAME_WINDOW : FRAME_SNAPSHOT))
		return -EBADMSG;
	r = frame_unpack(&header, head + start.header_size + sizeof(header),
			 is_window ? &pb__window__descriptor : &pb__snapshot__descriptor, &message);
	if (r < 0)
		return r;
	if (is_window) {
		const Pb__Window *window = (Pb__Window *)message;

		r = set_owner(owner, window->node, window->uid, window->exe);
	} else {
		const Pb__Snapshot *snapshot = (Pb__Snapshot *)message;

		r = set_owner(owner, snapshot->node, snapshot->uid, snapshot->exe);
	}
	protobuf_c_message_free_unpacked(message, NULL);
	return r;
}

static struct share *share_get(struct node *node, uint64_t key)
{
	struct share *share = map_get(&node->shares, key);

	if (!share) {
		share = calloc(1, sizeof(*share));
		if (!share || map_put(&node->shares, key, share) < 0) {
			free(share);
			return NULL;
		}
		share->key = key;
	}
	share->files++;
	return share;
}

int holding_get(struct collector *collector, struct node *node, enum store_folder folder,
		const char *name, uint64_t consumer, struct holding **out)
{
	uint64_t key = collector_key(collector, name);
	AUTO_FREE struct holding *holding = map_get(&collector->holdings, key);

	if (!holding) {
		holding = calloc(1, sizeof(*holding));
		if (!holding || map_put(&collector->holdings, key, holding) < 0)
			return -ENOMEM;
		if (!(holding->share = share_get(node, consumer + folder))) {
			map_remove(&collector->holdings, key);
			return -ENOMEM;
		}
		holding->node = node;
		holding->folder = folder;
		holding->written = clock_ns(CLOCK_REALTIME);
		snprintf(holding->name, sizeof(holding->name), "%s", name);
		TAILQ_INSERT_TAIL(&node->files[folder], holding, link);
	}
	*out = TAKE(holding);
	return 0;
}

void holding_resize(struct collector *collector, struct holding *holding, uint64_t size)
{
	struct node *node = holding->node;
	uint64_t growth = size - holding->size; /* wraps, if it shrinks */

	holding->size = size;
	holding->share->bytes += growth;
	node->bytes[holding->folder] += growth;
	collector->bytes += growth;
	holding->written = clock_ns(CLOCK_REALTIME);
	TAILQ_REMOVE(&node->files[holding->folder], holding, link);
	TAILQ_INSERT_TAIL(&node->files[holding->folder], holding, link);
}

int holding_rename(struct collector *collector, struct holding *holding, const char *name)
{
	uint64_t key = collector_key(collector, name);
	struct holding *former = map_get(&collector->holdings, key);

	if (former == holding)
		return 0;
	/* That of a file which someone removed since the last scan. */
	if (former && former->upload)
		return -EEXIST;
	if (former)
		holding_free(collector, former);
	if (map_put(&collector->holdings, key, holding) < 0)
		return -ENOMEM;
	map_remove(&collector->holdings, collector_key(collector, holding->name));
	snprintf(holding->name, sizeof(holding->name), "%s", name);
	return 0;
}

void holding_free(struct collector *collector, struct holding *holding)
{
	holding_resize(collector, holding, 0);
	TAILQ_REMOVE(&holding->node->files[holding->folder], holding, link);
	if (--holding->share->files == 0)
		free(map_remove(&holding->node->shares, holding->share->key));
	map_remove(&collector->holdings, collector_key(collector, holding->name));
	free(holding);
}

static int read_owner(int fd, enum store_folder folder, size_t size, struct file_owner *owner)
{
	AUTO_FREE uint8_t *head = malloc(size);
	ssize_t count = head ? read_at(fd, head, size, 0) : -ENOMEM;

	return count < 0 ? (int)count : file_owner_parse(owner, folder, head, (size_t)count);
}

/* Passes over a file that cannot be read, or has no node to go to. */
static int add_file(struct collector *collector, enum store_folder folder, const char *name)
{
	AUTO_CLOSE int fd = openat(collector->store->folders[folder], name,
				   O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct file_owner owner = { .node = UNKNOWN_NODE };
	struct holding *holding;
	struct stat status;
	struct node *node;
	int r;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	if (read_owner(fd, folder, HEAD_SIZE_USUAL, &owner) < 0)
		read_owner(fd, folder, HEAD_SIZE_MAX, &owner);
	r = node_get(collector, owner.node, &node);
	if (r == 0)
		r = holding_get(collector, node, folder, name, owner.consumer, &holding);
	if (r != 0)
		return r == -EUSERS ? 0 : r;
	holding_resize(collector, holding, (uint64_t)status.st_size);
	holding->written = MIN(MAX(status.st_mtim.tv_sec, 0), INT64_MAX / NS_PER_S - 1) * NS_PER_S +
			   status.st_mtim.tv_nsec;
	holding->is_finished = folder == STORE_WINDOWS ? !(status.st_mode & S_IWUSR) : *name != '.';
	holding->is_listed = true;
	return 0;
}

static bool belongs(enum store_folder folder, const char *name)
{
	size_t prefix = strlen(IMPORT_PART_PREFIX);

	if (strncmp(name, IMPORT_PART_PREFIX, prefix) == 0)
		name += prefix;
	return store_name_is_listed(folder, name) && strlen(name) < IMPORT_NAME_SIZE;
}

static int scan_folder(struct collector *collector, enum store_folder folder)
{
	AUTO_CLOSE int fd =
		openat(collector->store->folders[folder], ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(closedirp) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	int r = 0;

	if (!dir)
		return last_error();
	take_fd(&fd);
	for (errno = 0; r == 0 && (entry = readdir(dir)); errno = 0) {
		struct holding *holding =
			map_get(&collector->holdings, collector_key(collector, entry->d_name));

		if (holding)
			holding->is_listed = true;
		else if (belongs(folder, entry->d_name))
			r = add_file(collector, folder, entry->d_name);
	}
	return r < 0 ? r : -errno;
}

static int compare_writes(const void *left, const void *right)
{
	const struct holding *a = *(struct holding *const *)left,
			     *b = *(struct holding *const *)right;

	if (a->written != b->written)
		return a->written < b->written ? -1 : 1;
	return strcmp(a->name, b->name);
}

/* Drops the holdings that the scan did not meet, and puts the rest in order. */
static int settle(struct collector *collector)
{
	AUTO_FREE struct holding **all =
		calloc(collector->holdings.count + 1, sizeof(struct holding *));
	size_t count = 0;

	if (!all)
		return -ENOMEM;
	MAP_FOREACH(entry, &collector->holdings)
		all[count++] = entry->value;
	qsort(all, count, sizeof(struct holding *), compare_writes);
	for (size_t i = 0; i < count; i++) {
		struct holding *holding = all[i];

		TAILQ_REMOVE(&holding->node->files[holding->folder], holding, link);
		TAILQ_INSERT_TAIL(&holding->node->files[holding->folder], holding, link);
		if (!holding->is_listed && !holding->upload)
			holding_free(collector, holding);
		else
			holding->is_listed = false;
	}
	return 0;
}

int inventory_scan(struct collector *collector)
{
	int r = scan_folder(collector, STORE_WINDOWS);

	if (r == 0)
		r = scan_folder(collector, STORE_SNAPSHOTS);
	collector->scanned = clock_ns(CLOCK_MONOTONIC);
	return r < 0 ? r : settle(collector);
}

static void free_holdings(struct collector *collector, struct holding_list *list)
{
	for (struct holding *next, *holding = TAILQ_FIRST(list); holding; holding = next) {
		next = TAILQ_NEXT(holding, link);
		holding_free(collector, holding);
	}
}

void inventory_free(struct collector *collector)
{
	MAP_FOREACH(entry, &collector->nodes) {
		struct node *node = entry->value;

		free_holdings(collector, &node->files[STORE_WINDOWS]);
		free_holdings(collector, &node->files[STORE_SNAPSHOTS]);
	}
	map_free(&collector->holdings);
}
