#include "daemon/recorder/snapshot/pending.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/findings/inquiry.h"
#include "common/store/amend.h"
#include "common/util/base.h"
#include "common/util/os.h"

#define CAPTURE_SUFFIX ".capture"
#define RESOLVER_ROOM (64 << 10) /* for what it adds to its copy of the snapshot */
/* An empty draft may be about to be locked, unless it is this old. */
#define EMPTY_DRAFT_AGE_S 60

struct name {
	char text[SNAPSHOT_ID_SIZE + sizeof(FINISHED_SUFFIX)];
};

static struct name name_of(const struct pending *pending, const char *suffix)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "%s%s", pending->id, suffix);
	return name;
}

static int open_part(const struct pending *pending, const char *suffix, int flags, mode_t mode)
{
	return openat(pending->store->folders[STORE_PENDING], name_of(pending, suffix).text,
		      flags | O_CLOEXEC, mode);
}

static void remove_part(const struct pending *pending, const char *suffix)
{
	unlinkat(pending->store->folders[STORE_PENDING], name_of(pending, suffix).text, 0);
}

void pending_close(struct pending *pending)
{
	close_descriptor(&pending->finished);
	close_descriptor(&pending->lock);
}

static void remove_companions(const struct pending *pending)
{
	remove_part(pending, CAPTURE_SUFFIX);
	remove_part(pending, NUMBERED_SUFFIX);
	remove_part(pending, FINISHED_SUFFIX);
}

/* The snapshot goes last: a restart finds the others by it. */
void pending_remove(const struct pending *pending)
{
	remove_companions(pending);
	remove_part(pending, SNAPSHOT_SUFFIX);
}

bool pending_was_made(const struct store *store, const char *id)
{
	struct pending pending = { .store = store };
	struct name name;

	memcpy(pending.id, id, sizeof(pending.id));
	name = name_of(&pending, SNAPSHOT_SUFFIX);
	/* In the order in which it moves. */
	return faccessat(store->folders[STORE_PENDING], name.text, F_OK, 0) == 0 ||
	       faccessat(store->folders[STORE_SNAPSHOTS], name.text, F_OK, 0) == 0;
}

int pending_read_summary(const struct store *store, const char *id, Pb__Snapshot **summary)
{
	static const enum store_folder way[] = { STORE_PENDING, STORE_SNAPSHOTS };
	char path[PATH_MAX + NAME_MAX];
	int error = -ENOENT;

	for (size_t i = 0; error == -ENOENT && i < ARRAY_SIZE(way); i++) {
		snprintf(path, sizeof(path), "%s/%s/%s" SNAPSHOT_SUFFIX, store->path,
			 store_folder_name(way[i]), id);
		error = snapshot_read_summary(path, summary);
	}
	return error;
}

static bool is_abandoned(int draft)
{
	struct stat status;

	return fstat(draft, &status) == 0 &&
	       (status.st_size > 0 || time(NULL) - status.st_mtime > EMPTY_DRAFT_AGE_S) &&
	       flock(draft, LOCK_EX | LOCK_NB) == 0;
}

/* It looks in the order in which a draft moves. */
static void sweep_one(const struct pending *pending)
{
	AUTO_CLOSE int draft = open_part(pending, FINISHED_SUFFIX, O_RDONLY | O_NONBLOCK, 0);

	if ((draft < 0 ? errno == ENOENT : is_abandoned(draft)) &&
	    faccessat(pending->store->folders[STORE_PENDING],
		      name_of(pending, SNAPSHOT_SUFFIX).text, F_OK, 0) < 0 &&
	    errno == ENOENT)
		remove_companions(pending);
}

static int is_companion(const struct dirent *entry)
{
	const char *suffix = strchr(entry->d_name, '.');

	return suffix == entry->d_name + SNAPSHOT_ID_SIZE - 1 &&
	       strcmp(suffix, SNAPSHOT_SUFFIX) != 0;
}

void pending_sweep(const struct store *store)
{
	struct pending pending = { .store = store };
	struct dirent **entries;
	int count = scandirat(store->folders[STORE_PENDING], ".", &entries, is_companion, NULL);

	if (count < 0)
		return;
	for (int i = 0; i < count; i++) {
		memcpy(pending.id, entries[i]->d_name, SNAPSHOT_ID_SIZE - 1);
		sweep_one(&pending);
		free(entries[i]);
	}
	free(entries);
}

/* The snapshot is worth having without it, and the resolver notes that it is missing. */
static void store_capture(const struct pending *pending, struct loop *loop,
			  const Pb__Capture *message, size_t size)
{
	AUTO_CLOSE int fd = open_part(pending, CAPTURE_SUFFIX, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	AUTO_FREE uint8_t *packed = malloc(size);

	if (fd < 0 || !packed || write_at(fd, packed, pb__capture__pack(message, packed), 0) < 0)
		remove_part(pending, CAPTURE_SUFFIX);
	else if (message->n_threads)
		loop_sync(loop, fd, NULL, NULL);
}

/* It gets its name last, so that a kill leaves either all of it, or nothing that counts. */
static int store_parts(struct pending *pending, struct loop *loop, const struct buffer *file,
		       const Pb__Capture *capture, size_t capture_size)
{
	int folder = pending->store->folders[STORE_PENDING], error;

	pending->lock = open_part(pending, FINISHED_SUFFIX, O_RDWR | O_CREAT | O_TRUNC, 0640);
	if (pending->lock < 0)
		return last_error();
	flock(pending->lock, LOCK_EX);
	if ((error = write_at(pending->lock, file->data, file->size, 0)) < 0)
		return error;
	store_capture(pending, loop, capture, capture_size);
	if (renameat(folder, name_of(pending, FINISHED_SUFFIX).text, folder,
		     name_of(pending, SNAPSHOT_SUFFIX).text) < 0)
		return last_error();
	loop_sync(loop, pending->lock, NULL, NULL);
	loop_sync(loop, folder, NULL, NULL);
	return 0;
}

int pending_create(struct pending *pending, struct shelf *shelf, const struct snapshot *snapshot,
		   const struct capture *capture)
{
	Pb__Capture message;
	size_t capture_size;
	int error;

	memcpy(pending->id, snapshot->id, sizeof(pending->id));
	pending->pid = snapshot->pid;
	pending->uid = snapshot->uid;
	pending->consumer = snapshot->consumer;
	pending->time = snapshot->time;
	pending->finished = -1;
	capture_describe(capture, &message);
	capture_size = pb__capture__get_packed_size(&message);
	shelf_make_room(shelf, 2 * snapshot->file.size + capture_size + RESOLVER_ROOM);
	error = store_parts(pending, shelf->loop, &snapshot->file, &message, capture_size);
	if (error < 0) {
		pending_remove(pending);
		shelf_note_failure(shelf, error);
	}
	return error;
}

/* One that was cut short is published too, for what it has. An empty one may not be locked yet. */
int pending_adopt(struct pending *pending, const char *path)
{
	const char *name = basename(path);
	Pb__Snapshot *summary;
	int error;

	pending->finished = -1;
	if ((pending->lock = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return last_error();
	if (strlen(name) != SNAPSHOT_ID_SIZE - 1 + strlen(SNAPSHOT_SUFFIX))
		return -EINVAL;
	if (lseek(pending->lock, 0, SEEK_END) <= 0 || flock(pending->lock, LOCK_EX | LOCK_NB) < 0)
		return -EBUSY;
	if ((error = snapshot_read_summary(path, &summary)) < 0)
		return error;
	snprintf(pending->id, sizeof(pending->id), "%.*s", SNAPSHOT_ID_SIZE - 1, name);
	pending->pid = (pid_t)summary->pid;
	pending->uid = summary->uid;
	pending->consumer = store_consumer(summary->node, summary->uid, summary->exe);
	pending->time = summary->time;
	pb__snapshot__free_unpacked(summary, NULL);
	if (faccessat(pending->store->folders[STORE_SNAPSHOTS], name, F_OK, 0) < 0)
		return 0;
	pending_remove(pending);
	return -EEXIST;
}

/* Not the descriptor that has the lock, which a resolver would keep past the recorder's death. */
int pending_open_snapshot(const struct pending *pending)
{
	return open_part(pending, SNAPSHOT_SUFFIX, O_RDONLY, 0);
}

int pending_open_capture(const struct pending *pending)
{
	return open_part(pending, CAPTURE_SUFFIX, O_RDONLY, 0);
}

/* A new file, since an earlier resolver may still be writing to the old one. */
int pending_begin_finished(struct pending *pending)
{
	close_descriptor(&pending->finished);
	remove_part(pending, FINISHED_SUFFIX);
	pending->finished = open_part(pending, FINISHED_SUFFIX, O_RDWR | O_CREAT | O_EXCL, 0640);
	return pending->finished < 0 ? last_error() : 0;
}

static int write_unresolved(const struct pending *pending, const struct reader *reader,
			    const char *failure)
{
	const Pb__Report *original = reader_report(reader);
	CLEANUP(arena_free) struct arena arena = { 0 };
	Pb__Snapshot summary = *reader_snapshot(reader);
	Pb__Report report = *original;
	char *note = arena_printf(
		&arena, "There are no stacks, names or findings: the resolver %s.", failure);

	summary.signature = inquiry_bare_signature(&arena, &summary);
	report.notes = arena_allocate(&arena, (original->n_notes + 1) * sizeof(char *));
	if (!note || !summary.signature || !report.notes)
		return -ENOMEM;
	for (size_t i = 0; i < original->n_notes; i++)
		report.notes[i] = original->notes[i];
	report.notes[report.n_notes++] = note;
	return snapshot_amend(pending->lock, pending->finished, &summary, &report, NULL);
}

void pending_finish_unresolved(struct pending *pending, const char *failure)
{
	CLEANUP(reader_freep) struct reader *reader = NULL;

	if (pending_begin_finished(pending) < 0 ||
	    reader_open_descriptor(pending->lock, &reader) < 0 || !reader_snapshot(reader) ||
	    !reader_report(reader) || write_unresolved(pending, reader, failure) < 0)
		close_descriptor(&pending->finished);
}

int pending_result(const struct pending *pending)
{
	return pending->finished >= 0 ? pending->finished : pending->lock;
}

int pending_publish(const struct pending *pending)
{
	struct name from =
		name_of(pending, pending->finished >= 0 ? FINISHED_SUFFIX : SNAPSHOT_SUFFIX);
	struct name to = name_of(pending, SNAPSHOT_SUFFIX);
	const int *folders = pending->store->folders;

	return renameat(folders[STORE_PENDING], from.text, folders[STORE_SNAPSHOTS], to.text) < 0
		       ? last_error()
		       : 0;
}
