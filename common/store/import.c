/*
 * The start of a frame waits in the file and not in memory, so an open import costs the same
 * whatever its peer sends. A sealed window is made read-only, which spares the next open from
 * checking it: any other may have holes where the power failed.
 */
#include "common/store/import.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/store/import_check.h"
#include "common/store/reader.h"
#include "common/util/base.h"
#include "common/util/os.h"

#define WRITE_BITS ((mode_t)0222)
/* No frame starts with it, and no loss of power leaves it. */
#define DAMAGE_FILL 0xff
#define DAMAGE_MAX ((uint64_t)FRAME_MESSAGE_MAX + FRAME_BODY_MAX)
#define FILL_STEP 16384

/* In the pattern, # stands for a hexadecimal digit. */
static bool matches(const char *name, const char *pattern)
{
	for (; *pattern; name++, pattern++)
		if (!*name ||
		    (*pattern == '#' ? !strchr("0123456789abcdef", *name) : *name != *pattern))
			return false;
	return !*name;
}

int import_name(enum store_folder folder, const char *name, char own[IMPORT_NAME_SIZE])
{
	if (folder == STORE_WINDOWS &&
	    matches(name, "################-########-################" WINDOW_SUFFIX))
		snprintf(own, IMPORT_NAME_SIZE, "%.42s" WINDOW_SUFFIX, name);
	else if (folder == STORE_SNAPSHOTS &&
		 (matches(name, "################" SNAPSHOT_SUFFIX) ||
		  matches(name, "################-################" SNAPSHOT_SUFFIX)))
		snprintf(own, IMPORT_NAME_SIZE, "%.16s" SNAPSHOT_SUFFIX, name);
	else
		return -EINVAL;
	return 0;
}

static int folder_of(const struct import *import)
{
	return import->store->folders[import->folder];
}

static int open_file(const struct import *import, const char *name, int flags)
{
	int fd = openat(folder_of(import), name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0640);

	return fd < 0 ? last_error() : fd;
}

static int read_back(const struct import *import, size_t size, struct buffer *out)
{
	ssize_t count;

	buffer_clear(out);
	if (!buffer_reserve(out, size + 1))
		return -ENOMEM;
	count = read_at(import->fd, out->data, size, import->whole);
	if (count < 0)
		return (int)count;
	out->size = (size_t)count;
	return out->size == size ? 0 : -ENODATA;
}

static void skip_fill(struct import *import)
{
	uint8_t bytes[FILL_STEP];
	ssize_t count, at;

	do {
		count = read_at(import->fd, bytes, sizeof(bytes), import->whole);
		for (at = 0; at < count && bytes[at] == DAMAGE_FILL; at++)
			import->whole++;
	} while (at == FILL_STEP);
}

static int check_stored_unit(struct import *import, off_t end, struct buffer *unit)
{
	int r = read_back(import, import_header_size(import), unit);

	if (import->started && unit->size && unit->data[0] == DAMAGE_FILL) {
		skip_fill(import);
		return 0;
	}
	if (r == 0)
		r = import_check_header(import, unit->data);
	if (r == 0 && (off_t)import->awaited > end - import->whole)
		r = -ENODATA;
	if (r == 0)
		r = read_back(import, import->awaited, unit);
	return r < 0 ? r : import_check_unit(import, unit->data);
}

/* Finds how much of the file is good. The rest stays until something comes to replace it. */
static int recover(struct import *import, bool only_start)
{
	CLEANUP(buffer_free) struct buffer unit = { 0 };
	struct stat status;
	int r = fstat(import->fd, &status) < 0 ? last_error() : 0;

	if (r < 0)
		return r;
	import->whole = 0;
	import->started = import->complete = false;
	while (r == 0 && !import->complete && !(only_start && import->started))
		r = check_stored_unit(import, status.st_size, &unit);
	import->awaited = 0;
	import->size = import->whole;
	import->has_tail = status.st_size > import->whole;
	return r == -EBADMSG || r == -ENODATA ? 0 : r;
}

/* -EPERM if it is another node's, or too damaged to tell. */
static int open_sealed(struct import *import)
{
	struct stat status;
	int r;

	close_descriptor(&import->fd);
	import->fd = open_file(import, import->name, O_RDONLY);
	if (import->fd < 0)
		return import->fd;
	r = fstat(import->fd, &status) < 0 ? last_error() : recover(import, true);
	if (r < 0 || !import->started)
		return r < 0 ? r : -EPERM;
	import->size = import->whole = status.st_size;
	import->complete = import->visible = import->sealed = true;
	return 0;
}

static int open_growing(struct import *import, const char *name, int flags)
{
	struct stat status;

	close_descriptor(&import->fd);
	import->fd = open_file(import, name, O_RDWR | flags);
	if (import->fd < 0)
		return import->fd;
	if (flock(import->fd, LOCK_EX | LOCK_NB) < 0)
		return last_error();
	/* Whoever had the lock may have published or removed it. */
	if (fstatat(folder_of(import), name, &status, 0) < 0)
		return -EWOULDBLOCK;
	return recover(import, false);
}

static int reveal_window(struct import *import)
{
	if (import->folder != STORE_WINDOWS || import->visible || !import->started)
		return 0;
	if (renameat(folder_of(import), import->part, folder_of(import), import->name) < 0)
		return last_error();
	import->visible = true;
	return 0;
}

static int open_window(struct import *import)
{
	struct stat status;
	int r;

	snprintf(import->part, sizeof(import->part), IMPORT_PART_PREFIX "%s", import->name);
	import->visible = fstatat(folder_of(import), import->name, &status, 0) == 0;
	if (import->visible && !(status.st_mode & WRITE_BITS))
		return open_sealed(import);
	if (import->visible)
		return open_growing(import, import->name, 0);
	r = errno == ENOENT ? open_growing(import, import->part, O_CREAT) : last_error();
	return r < 0 ? r : reveal_window(import);
}

/* A snapshot's part is always named after its node too. */
static void take_long_name(struct import *import)
{
	memcpy(import->name, import->part + strlen(IMPORT_PART_PREFIX), sizeof(import->name));
}

static int open_snapshot(struct import *import)
{
	char plain[IMPORT_NAME_SIZE];
	int r;

	memcpy(plain, import->name, sizeof(plain));
	snprintf(import->part, sizeof(import->part),
		 IMPORT_PART_PREFIX "%.16s-%016" PRIx64 SNAPSHOT_SUFFIX, plain,
		 hash_bytes(0, import->node, strlen(import->node)));
	take_long_name(import);
	r = open_sealed(import);
	if (r != -ENOENT)
		return r;
	memcpy(import->name, plain, sizeof(plain));
	r = open_sealed(import);
	return r == -ENOENT || r == -EPERM ? open_growing(import, import->part, O_CREAT) : r;
}

int import_open(struct store *store, enum store_folder folder, const char *name, const char *node,
		struct import **import)
{
	CLEANUP(import_freep) struct import *made = calloc(1, sizeof(*made));
	int r;

	if (!made)
		return -ENOMEM;
	*made = (struct import){ .store = store, .folder = folder, .fd = -1 };
	if (import_name(folder, name, made->name) < 0 ||
	    (node ? !*node || strlen(node) >= sizeof(made->node) : folder != STORE_WINDOWS))
		return -EINVAL;
	if (node)
		memcpy(made->node, node, strlen(node));
	r = folder == STORE_WINDOWS ? open_window(made) : open_snapshot(made);
	if (r < 0) {
		close_descriptor(&made->fd);
		return r;
	}
	*import = TAKE(made);
	return 0;
}

void import_free(struct import *import)
{
	if (!import)
		return;
	if (import->fd >= 0 && !import->visible && !import->started)
		unlinkat(folder_of(import), import->part, 0);
	/* A child between fork and exec shares the lock, as does a sync that is under way. */
	if (import->fd >= 0)
		flock(import->fd, LOCK_UN);
	close_descriptor(&import->fd);
	free(import);
}

/* Points to the first size bytes of the unit, of which those before import->size are in the file.
 */
static int gather(const struct import *import, const uint8_t *data, size_t size,
		  struct buffer *joined, const uint8_t **unit)
{
	size_t stored;
	int r;

	if (import->whole >= import->size) {
		*unit = data + (import->whole - import->size);
		return 0;
	}
	stored = MIN((size_t)(import->size - import->whole), size);
	r = read_back(import, stored, joined);
	if (r < 0)
		return r == -ENODATA ? -EIO : r;
	buffer_append(joined, data, size - stored);
	*unit = joined->data;
	return buffer_status(joined);
}

/* Moves import->whole past every unit that ends within the piece. */
static int check_piece(struct import *import, const uint8_t *data, size_t size)
{
	CLEANUP(buffer_free) struct buffer joined = { 0 };
	off_t end = import->size + (off_t)size;
	int r = 0;

	while (r == 0 && import->whole < end) {
		size_t needed = import->awaited ? import->awaited : import_header_size(import);
		const uint8_t *unit;

		if (import->complete) {
			import->problem = "it goes on after its end";
			return -EBADMSG;
		}
		if ((off_t)needed > end - import->whole)
			break;
		r = gather(import, data, needed, &joined, &unit);
		if (r == 0)
			r = import->awaited ? import_check_unit(import, unit)
					    : import_check_header(import, unit);
	}
	return r;
}

int import_cut(struct import *import, off_t offset)
{
	int r = ftruncate(import->fd, offset) < 0 ? last_error() : 0;

	import->complete &= offset == import->whole;
	import->started &= offset > (off_t)sizeof(struct file_header);
	import->size = import->whole = offset;
	import->awaited = 0;
	import->has_tail = r < 0;
	return r;
}

int import_append(struct import *import, const void *data, size_t size)
{
	off_t start = import->size, whole = import->whole, end;
	int verdict, r;

	if (import->has_tail && !import->complete && (r = import_cut(import, whole)) < 0)
		return r;
	verdict = check_piece(import, data, size);
	end = verdict < 0 ? import->whole : start + (off_t)size;
	r = end > start ? write_at(import->fd, data, (size_t)(end - start), start) : 0;
	if (r < 0) {
		import_cut(import, whole);
		return r;
	}
	import->size = end;
	if (verdict < 0 && !import->complete)
		import_cut(import, end);
	r = reveal_window(import);
	return r < 0 ? r : verdict;
}

int import_append_damage(struct import *import, uint64_t size)
{
	uint8_t fill[FILL_STEP];
	int r;

	if (!import->started || import->complete || import->size != import->whole ||
	    size > DAMAGE_MAX) {
		import->problem = "its damage is too large, or not between frames";
		return -EBADMSG;
	}
	memset(fill, DAMAGE_FILL, sizeof(fill));
	r = import_cut(import, import->whole);
	for (uint64_t at = 0; r == 0 && at < size; at += sizeof(fill))
		r = write_at(import->fd, fill, MIN(size - at, sizeof(fill)),
			     import->whole + (off_t)at);
	if (r < 0)
		import_cut(import, import->whole);
	else
		import->size = import->whole += (off_t)size;
	return r;
}

const char *import_strerror(const struct import *import, int error)
{
	if ((error == -EBADMSG || error == -EPERM) && import->problem)
		return import->problem;
	return error == -EPROTONOSUPPORT ? reader_strerror(error) : strerror(-error);
}

static int rename_part(const struct import *import)
{
	int dir = folder_of(import);

	if (renameat2(dir, import->part, dir, import->name, RENAME_NOREPLACE) == 0)
		return 0;
	/* NFS lacks the flag. */
	if (errno != EINVAL || linkat(dir, import->part, dir, import->name, 0) < 0)
		return last_error();
	unlinkat(dir, import->part, 0);
	return 0;
}

static int publish_snapshot(struct import *import)
{
	int r = rename_part(import);

	if (r != -EEXIST)
		return r;
	take_long_name(import);
	return rename_part(import);
}

int import_seal(struct import *import)
{
	struct stat status;
	int r;

	if (import->sealed)
		return 0;
	r = import->folder == STORE_SNAPSHOTS ? publish_snapshot(import) : reveal_window(import);
	if (r < 0)
		return r;
	if (import->folder == STORE_WINDOWS && fstat(import->fd, &status) == 0)
		fchmod(import->fd, status.st_mode & ALLPERMS & ~WRITE_BITS);
	import->visible = import->sealed = true;
	flock(import->fd, LOCK_UN);
	return 0;
}

int import_commit(struct import *import)
{
	int r;

	if (import->sealed)
		return 0;
	if (fdatasync(import->fd) < 0)
		return last_error();
	r = import->complete ? import_seal(import) : 0;
	if (r == 0 && import->visible && fsync(folder_of(import)) < 0)
		r = last_error();
	return r;
}
