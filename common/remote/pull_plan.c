/* Chooses among a host's files. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "common/remote/pull.h"
#include "common/store/catalog.h"
#include "common/util/os.h"
#include "proto/file/unpack.h"

/* Records wait for a flush, so some are older than their window, and than its first chunk. */
#define DRAIN_NS (60 * NS_PER_S)
#define FILES_MAX (1 << 20)

void pull_free(struct pull *pull)
{
	for (size_t i = 0; i < pull->count; i++) {
		free(pull->files[i].node);
		free(pull->files[i].exe);
	}
	free(pull->files);
}

static bool wants_exe(const struct path_list *globs, const char *exe)
{
	for (size_t i = 0; i < globs->count; i++) {
		const char *glob = globs->paths[i], *text = strchr(glob, '/') ? exe : basename(exe);

		if (strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0)
			return true;
	}
	return globs->count == 0;
}

static bool wants_id(const struct path_list *ids, const char *name)
{
	for (size_t i = 0; i < ids->count; i++)
		if (strncmp(name, ids->paths[i], strlen(ids->paths[i])) == 0)
			return true;
	return ids->count == 0;
}

static void refuse(const struct pull *pull, const Pb__ListedFile *listed, const char *why)
{
	pull->observer->failed(pull->observer->user, pull->host, listed->name, why);
}

/* Once in the store, a file passes for its node's own word. Through ssh, the user vouches. */
static bool check_sender(const struct pull *pull, const Pb__ListedFile *listed, const char *node)
{
	CLEANUP(buffer_free) struct buffer problem = { 0 };

	if (pull->host->is_ssh || principal_check_sender(&pull->host->peer, node, &problem) == 0)
		return true;
	buffer_puts(&problem, "; read it in place with --host, or pull it through ssh://");
	refuse(pull, listed, buffer_string(&problem));
	return false;
}

static int add_file(struct pull *pull, const Pb__ListedFile *listed, struct pull_file file)
{
	AUTO_FREE char *node = strdup(file.node);
	AUTO_FREE char *exe = strdup(file.exe);

	if (!check_sender(pull, listed, file.node))
		return 0;
	if (pull->count == FILES_MAX)
		return -E2BIG;
	if (!node || !exe || ARRAY_RESERVE(pull->files, pull->capacity, pull->count + 1) < 0)
		return -ENOMEM;
	snprintf(file.name, sizeof(file.name), "%s", listed->name);
	file.node = TAKE(node);
	file.exe = TAKE(exe);
	file.size = (off_t)listed->size;
	pull->files[pull->count++] = file;
	pull->observer->advanced(pull->observer->user, 0, file.size);
	return 0;
}

static int consider_snapshot(struct pull *pull, const Pb__ListedFile *listed)
{
	CLEANUP(snapshot_summary_freep)
	Pb__Snapshot *summary = message_unpack_or_null(&pb__snapshot__descriptor,
						       listed->summary.data, listed->summary.len);
	const struct pull_filter *filter = pull->filter;

	if (!wants_id(&filter->ids, listed->name))
		return 0;
	if (!summary || !snapshot_is_valid(summary)) {
		refuse(pull, listed,
		       "its summary is damaged there; 'flightrec show --host' reads the rest");
		return 0;
	}
	if (summary->time < filter->since || summary->time > filter->until ||
	    !wants_exe(&filter->exes, summary->exe))
		return 0;
	return add_file(pull, listed,
			(struct pull_file){ .folder = STORE_SNAPSHOTS,
					    .node = summary->node,
					    .exe = summary->exe,
					    .time = summary->time });
}

/* A recorder that was away fills new windows with old records. In doubt, the answer is no. */
static bool starts_after(const struct pull *pull, const char *name, int64_t opened, int64_t time)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	CLEANUP(reader_freep) struct reader *reader = NULL;
	struct stored_chunk first;
	int r;

	if (time > INT64_MAX - DRAIN_NS || opened <= time + DRAIN_NS)
		return false;
	buffer_printf(&path, "%s/%s/%s", pull->host->remote.origin.name,
		      store_folder_name(STORE_WINDOWS), name);
	if (reader_open(buffer_string(&path), NULL, NULL, &reader) < 0 ||
	    (r = reader_next_chunk(reader, &first)) < 0)
		return false;
	return r == 0 || first.summary->first_ts > time + DRAIN_NS;
}

static void window_freep(Pb__Window **window)
{
	if (*window)
		pb__window__free_unpacked(*window, NULL);
}

static int consider_window(struct pull *pull, const Pb__ListedFile *listed)
{
	CLEANUP(window_freep)
	Pb__Window *window = message_unpack_or_null(&pb__window__descriptor, listed->window.data,
						    listed->window.len);
	const struct pull_filter *filter = pull->filter;

	/* File times lag the clock, by up to a second. */
	if (listed->modified && listed->modified < filter->since &&
	    (uint64_t)filter->since - (uint64_t)listed->modified > NS_PER_S)
		return 0;
	if (!window || !listed->window.len) {
		refuse(pull, listed,
		       "its first frame is damaged there; 'flightrec tail --host' reads the rest");
		return 0;
	}
	if (!wants_exe(&filter->exes, window->exe) ||
	    starts_after(pull, listed->name, window->opened, filter->until))
		return 0;
	return add_file(pull, listed,
			(struct pull_file){ .folder = STORE_WINDOWS,
					    .node = window->node,
					    .exe = window->exe,
					    .time = window->opened });
}

static int consider(struct pull *pull, enum store_folder folder, const Pb__ListedFile *listed)
{
	char own[IMPORT_NAME_SIZE];

	if (listed->size > INT64_MAX / FILES_MAX)
		return -EPROTO;
	if (import_name(folder, listed->name, own) == 0)
		return folder == STORE_WINDOWS ? consider_window(pull, listed)
					       : consider_snapshot(pull, listed);
	if (folder == STORE_WINDOWS || wants_id(&pull->filter->ids, listed->name))
		refuse(pull, listed, "no recorder gives a file such a name, so it is not fetched");
	return 0;
}

static int consider_page(struct origin *origin, enum store_folder folder, const Pb__Listing *page,
			 void *pull)
{
	int r = 0;

	(void)origin;
	for (size_t i = 0; r == 0 && i < page->n_files; i++)
		r = consider(pull, folder, page->files[i]);
	return r;
}

/* If the node is about to go, its last fault matters most. */
static int compare_files(const void *left, const void *right)
{
	const struct pull_file *a = left, *b = right;

	if (a->folder != b->folder)
		return a->folder == STORE_SNAPSHOTS ? -1 : 1;
	return (a->time < b->time) - (a->time > b->time);
}

int pull_plan(struct pull *pull)
{
	struct origin *origin = &pull->host->remote.origin;
	int r = remote_each_page(origin, STORE_SNAPSHOTS, consider_page, pull);

	if (r == 0 && pull->filter->windows)
		r = remote_each_page(origin, STORE_WINDOWS, consider_page, pull);
	if (r < 0)
		return r == -EHOSTDOWN ? r : host_fail(pull->host, r, NULL);
	if (pull->count)
		qsort(pull->files, pull->count, sizeof(*pull->files), compare_files);
	return 0;
}
