#include "daemon/collector/committer.h"

#include "common/util/base.h"
#include "common/util/os.h"
#include "daemon/collector/parts.h"

#define GATHER_NS (5 * NS_PER_MS)
#define ROUND_FILES_MAX 256 /* each sync takes a descriptor */

struct committer {
	struct collector *collector; /* NULL once it only waits for its syncs to be freed */
	struct loop_source *timer;
	TAILQ_HEAD(, upload) waiting, syncing;
	unsigned pending; /* syncs */
	int error;
	void (*then)(struct committer *committer); /* when none is pending; NULL between rounds */
};

static void on_synced(void *user, int result)
{
	struct committer *committer = user;

	if (result < 0)
		committer->error = result;
	if (--committer->pending)
		return;
	if (committer->collector)
		committer->then(committer);
	else
		free(committer);
}

/* A step counts as a sync of its own until it has started all the others. */
static void begin_step(struct committer *committer, void (*then)(struct committer *))
{
	committer->then = then;
	committer->pending = 1;
}

static void start_sync(struct committer *committer, int fd)
{
	int r = loop_sync(committer->collector->loop, fd, on_synced, committer);

	if (r < 0)
		committer->error = r;
	else
		committer->pending++;
}

/* After a failed sync the kernel may have dropped the pages, and a second would not say so. */
static void roll_back(struct upload *upload)
{
	if (upload->import->sealed)
		upload->collector->names_are_synced = false;
	else
		import_cut(upload->import, MAX(upload->durable, upload->found));
	upload_account(upload);
}

static void advance(struct upload *upload)
{
	upload->durable = upload->syncing_to;
	upload->is_named = true;
	upload->is_done = upload->syncing_all;
	if (upload->is_done && upload->import->folder == STORE_SNAPSHOTS)
		upload->collector->received_snapshots++;
}

static void end_round(struct committer *committer)
{
	struct upload_watcher *watcher;
	struct upload *upload;

	if (!TAILQ_EMPTY(&committer->syncing))
		collector_note_store(committer->collector, committer->error);
	while ((upload = TAILQ_FIRST(&committer->syncing))) {
		TAILQ_REMOVE(&committer->syncing, upload, syncing);
		upload->is_syncing = false;
		if (committer->error)
			roll_back(upload);
		else if (upload->syncing_to <= upload->import->whole)
			advance(upload);
		LIST_FOREACH(watcher, &upload->watchers, link)
			watcher->notify(watcher, committer->error);
	}
	committer->then = NULL;
	if (!TAILQ_EMPTY(&committer->waiting))
		loop_timer_arm(committer->timer, 0);
}

static void sync_names(struct committer *committer)
{
	bool has_new_name[STORE_FOLDER_COUNT] = { false };
	struct upload *upload;

	begin_step(committer, end_round);
	TAILQ_FOREACH(upload, &committer->syncing, syncing) {
		enum store_folder folder = upload->import->folder;

		if (upload->syncing_all && !committer->error) {
			committer->error = import_seal(upload->import);
			upload_account(upload);
		}
		has_new_name[folder] |=
			!upload->is_named || (upload->syncing_all && folder == STORE_SNAPSHOTS);
	}
	for (int folder = 0; folder < STORE_FOLDER_COUNT; folder++)
		if (has_new_name[folder])
			start_sync(committer, committer->collector->store->folders[folder]);
	on_synced(committer, 0);
}

static void start_round(void *user)
{
	struct committer *committer = user;
	struct upload *upload;

	committer->error = 0;
	begin_step(committer, sync_names);
	while (committer->pending <= ROUND_FILES_MAX &&
	       (upload = TAILQ_FIRST(&committer->waiting))) {
		TAILQ_REMOVE(&committer->waiting, upload, waiting);
		upload->is_waiting = false;
		if (upload_is_settled(upload))
			continue;
		upload->is_syncing = true;
		upload->syncing_to = upload->import->whole;
		upload->syncing_all = upload->import->complete;
		TAILQ_INSERT_HEAD(&committer->syncing, upload, syncing);
		start_sync(committer, upload->import->fd);
	}
	on_synced(committer, 0);
}

int committer_new(struct collector *collector, struct committer **out)
{
	AUTO_FREE struct committer *committer = calloc(1, sizeof(*committer));
	int r = committer ? loop_timer(collector->loop, start_round, committer, &committer->timer)
			  : -ENOMEM;

	if (r < 0)
		return r;
	committer->collector = collector;
	TAILQ_INIT(&committer->waiting);
	TAILQ_INIT(&committer->syncing);
	*out = TAKE(committer);
	return 0;
}

void committer_free(struct committer *committer)
{
	if (!committer)
		return;
	loop_source_free(committer->timer);
	committer->collector = NULL;
	if (!committer->pending)
		free(committer);
}

void committer_add(struct committer *committer, struct upload *upload)
{
	if (upload->is_waiting || upload_is_settled(upload))
		return;
	if (TAILQ_EMPTY(&committer->waiting) && !committer->then)
		loop_timer_arm(committer->timer, GATHER_NS);
	upload->is_waiting = true;
	TAILQ_INSERT_TAIL(&committer->waiting, upload, waiting);
}
