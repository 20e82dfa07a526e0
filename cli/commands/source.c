#include "cli/commands/source.h"

#include <string.h>
#include <sys/stat.h>

#include "cli/commands/hosts.h"
#include "cli/commands/live.h"
#include "cli/commands/reach.h"
#include "cli/commands/repeats.h"
#include "common/analysis/roster.h"
#include "common/store/origin.h"
#include "common/util/base.h"
#include "common/util/log.h"

int source_store(const struct invocation *invocation, char **path)
{
	int error;

	if (invocation->dir) {
		*path = strdup(invocation->dir);
		return *path ? 0 : log_errno(-ENOMEM, "cannot choose a store");
	}
	error = store_default_path(path);
	if (error < 0)
		log_message("cannot choose a store: give --dir, or set FLIGHTREC_DIR or HOME");
	return error;
}

int source_list_folder(const struct invocation *invocation, enum store_folder folder,
		       struct path_list *list)
{
	AUTO_FREE char *store = NULL;
	int error = source_store(invocation, &store);

	if (error < 0)
		return error;
	error = store_list(store, folder, list);
	if (error == -ENOENT && !invocation->dir)
		return 0;
	return error < 0 ? log_errno(error, "cannot read the store %s", store) : 0;
}

int source_list(struct invocation *invocation, enum store_folder folder, struct path_list *list)
{
	size_t first = list->count;
	int error = invocation->hosts ? hosts_list(invocation, folder, list)
				      : reach_list(invocation, folder, list);

	if (error == 0 && !invocation->hosts && (invocation->dir || !invocation->socket))
		error = source_list_folder(invocation, folder, list);
	if (error == 0 && invocation->hosts && folder == STORE_SNAPSHOTS)
		return repeats_drop_by_node(list, first);
	origin_drop_repeats(list, first);
	return error;
}

static int copy_path(const char *found, char **path)
{
	*path = strdup(found);
	return *path ? 0 : log_errno(-ENOMEM, "cannot open %s", found);
}

static int find_latest(struct invocation *invocation, const struct path_list *files, bool in_times,
		       char **path)
{
	CLEANUP(roster_free) struct roster roster = { 0 };
	AUTO_FREE char *store = NULL;
	/* A file without a summary might have been the latest, so the user has to hear of it. */
	int error = roster_load(&roster, files, source_damaged, invocation);

	if (error < 0)
		return log_errno(error, "cannot list the snapshots");
	for (size_t i = roster.count; i-- > 0;) {
		int64_t time = roster.entries[i].summary->time;

		if (!in_times || (time >= invocation->since && time <= invocation->until))
			return copy_path(roster.entries[i].path, path);
	}
	if (roster.count)
		log_message("no snapshot is from that time; 'flightrec list' shows them all");
	else if (files->count)
		log_message("no snapshot is whole; name one by its id to see what is left of it");
	else if (invocation->hosts)
		log_message("found no snapshots on %s", invocation->hosts->count == 1
								? invocation->hosts->all[0]->label
								: "those hosts");
	else if (invocation->socket)
		log_message("the recorder on %s has no snapshots for you", invocation->socket);
	else if (source_store(invocation, &store) == 0)
		log_message("no snapshots in %s; a crash under 'flightrec run' makes one", store);
	return -ENOENT;
}

static int find_prefix(const struct path_list *files, const char *prefix, char **path)
{
	const char *found[2] = { 0 };
	size_t count = 0;

	for (size_t i = 0; *prefix && i < files->count; i++)
		if (strncmp(basename(files->paths[i]), prefix, strlen(prefix)) == 0)
			found[count++ > 0] = files->paths[i];
	if (count == 1)
		return copy_path(found[0], path);
	if (count == 0) {
		log_message("no snapshot or file is called '%s'; try 'flightrec list'", prefix);
		return -ENOENT;
	}
	if (strncmp(basename(found[0]), basename(found[1]), 16) == 0)
		log_message("%zu snapshots have that id; give a path, such as %s or %s", count,
			    found[0], found[1]);
	else
		log_message(
			"%zu snapshots start with '%s', such as %.16s and %.16s; give more of the id",
			count, prefix, basename(found[0]), basename(found[1]));
	return -ENOTUNIQ;
}

/* A stray file named "latest", or like an id, does not hide the snapshot: that one is "./latest".
 */
static bool names_file(const char *name)
{
	struct stat status;

	if (strchr(name, '/'))
		return true;
	if (strcmp(name, "latest") == 0 || !name[strspn(name, "0123456789abcdef")])
		return false;
	return stat(name, &status) == 0;
}

static int find_snapshot(struct invocation *invocation, const char *name, bool in_times,
			 char **path)
{
	CLEANUP(path_list_free) struct path_list files = { 0 };
	int error;

	if (name && names_file(name)) {
		if ((error = hosts_mount_for(invocation, name)) < 0)
			return error;
		if ((error = reach_mount_for(name)) < 0)
			return log_errno(error, "cannot read %s", name);
		if (!origin_of(name) && access(name, R_OK) < 0)
			return log_errno(last_error(), "cannot read %s", name);
		return copy_path(name, path);
	}
	error = source_list(invocation, STORE_SNAPSHOTS, &files);
	if (error < 0)
		return error;
	if (!name || strcmp(name, "latest") == 0)
		return find_latest(invocation, &files, in_times, path);
	return find_prefix(&files, name, path);
}

int source_snapshot(struct invocation *invocation, const char *name, char **path)
{
	return find_snapshot(invocation, name, true, path);
}

int source_records(struct invocation *invocation, const char *name, struct path_list *list)
{
	AUTO_FREE char *path = NULL;
	int error;

	if (invocation_option(invocation, "live"))
		return live_list(invocation, list);
	if (!name)
		return source_list(invocation, STORE_WINDOWS, list);
	error = find_snapshot(invocation, name, false, &path);
	if (error < 0)
		return error;
	error = path_list_add(list, path);
	return error < 0 ? log_errno(error, "cannot open %s", path) : 0;
}

void source_damaged(void *invocation, const char *path, const char *what)
{
	if (hosts_blame(invocation, host_of(path)))
		return;
	((struct invocation *)invocation)->damages++;
	log_message("%s: %s", path, what);
}

struct reader *source_open(struct invocation *invocation, const char *path)
{
	struct reader *reader = NULL;
	int error = reader_open(path, source_damaged, invocation, &reader);

	if (error < 0 && error != -ENOENT)
		source_damaged(invocation, path, reader_strerror(error));
	return error < 0 ? NULL : reader;
}
