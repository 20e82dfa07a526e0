#include "daemon/collector/upload.h"

#include <string.h>
#include <sys/resource.h>

#include "common/util/base.h"
#include "common/util/os.h"
#include "daemon/collector/committer.h"
#include "daemon/collector/parts.h"
#include "daemon/collector/retention.h"
#include "daemon/collector/trimmed.h"

#define LINGER_NS (60 * NS_PER_S)

static void upload_free(struct upload *upload)
{
	struct holding *holding;

	if (!upload)
		return;
	if ((holding = upload->holding)) {
		holding->upload = NULL;
		if (!upload->import->visible && !upload->import->started)
			holding_free(upload->collector, holding);
	}
	map_remove(&upload->collector->uploads, upload->key);
	import_free(upload->import);
	free(upload);
}

DEFINE_CLEANUP(struct upload *, upload_free)

static const char *name_on_disk(const struct import *import)
{
	return import->visible ? import->name : import->part;
}

void upload_account(struct upload *upload)
{
	struct collector *collector = upload->collector;
	struct holding *holding = upload->holding;

	/* Should this fail, the next scan finds the file. */
	holding_rename(collector, holding, name_on_disk(upload->import));
	holding->is_finished = upload->import->sealed;
	if (holding->size == (uint64_t)upload->import->size)
		return;
	holding_resize(collector, holding, (uint64_t)upload->import->size);
	if (retention_is_due(collector, holding->node))
		collector_trim_soon(collector);
}

static int find_holding(struct upload *upload, const struct file_owner *owner, struct node *node)
{
	struct holding *holding;
	int r = holding_get(upload->collector, node, upload->import->folder,
			    name_on_disk(upload->import), owner->consumer, &holding);

	if (r < 0 || holding->upload)
		return r < 0 ? r : -EWOULDBLOCK;
	holding->upload = upload;
	upload->holding = holding;
	return 0;
}

static int upload_open(struct collector *collector, const struct file_owner *owner,
		       enum store_folder folder, const char *name, struct upload *upload)
{
	struct node *node;
	int r = node_get(collector, owner->node, &node);

	if (r == 0)
		r = import_open(collector->store, folder, name, owner->node, &upload->import);
	if (r == 0 && upload->import->sealed)
		r = collector_sync_names(collector);
	if (r == 0)
		r = find_holding(upload, owner, node);
	if (r != 0)
		return r;
	upload->found = upload->import->started ? upload->import->whole : 0;
	if (upload->import->sealed) {
		upload->durable = upload->found;
		upload->is_named = upload->is_done = true;
	}
	upload_account(upload);
	return map_put(&collector->uploads, upload->key, upload);
}

/* A window that has gained only its FRAME_END since has nothing new to say. */
static bool was_trimmed(const struct collector *collector, const char *node,
			enum store_folder folder, const char *name, uint64_t size)
{
	const struct holding *holding =
		map_get(&collector->holdings, collector_key(collector, name));
	uint64_t had;

	if (holding && strcmp(holding->node->name, node) == 0)
		return false;
	had = trimmed_size(collector->store, node, name);
	return had && (folder == STORE_SNAPSHOTS || size <= had + sizeof(struct frame_header));
}

int upload_join(struct collector *collector, const struct file_owner *owner,
		enum store_folder folder, const char *name, uint64_t size,
		struct upload_watcher *watcher, struct upload **out)
{
	uint64_t key = hash_bytes(collector_key(collector, owner->node), name, strlen(name));
	CLEANUP(upload_freep) struct upload *upload = map_get(&collector->uploads, key);
	int r;

	if (!upload && was_trimmed(collector, owner->node, folder, name, size)) {
		*out = NULL;
		return 0;
	}
	if (!upload) {
		if (!(upload = malloc(sizeof(*upload))))
			return -ENOMEM;
		*upload = (struct upload){ .collector = collector, .key = key };
		if ((r = upload_open(collector, owner, folder, name, upload)) < 0)
			return r;
	}
	LIST_INSERT_HEAD(&upload->watchers, watcher, link);
	committer_add(collector->committer, upload);
	*out = TAKE(upload);
	return 0;
}

static bool is_idle(const struct upload *upload)
{
	return LIST_EMPTY(&upload->watchers) && !upload->is_waiting && !upload->is_syncing;
}

/* Half of the descriptors are left for connections and syncs. */
static bool may_linger(const struct upload *upload)
{
	struct rlimit limit;

	return !upload->is_done && upload->import->folder == STORE_WINDOWS &&
	       getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	       upload->collector->uploads.count < limit.rlim_cur / 2;
}

void upload_leave(struct upload *upload, struct upload_watcher *watcher)
{
	struct import *import = upload->import;

	LIST_REMOVE(watcher, link);
	if (!LIST_EMPTY(&upload->watchers))
		return;
	if (import->size > import->whole) {
		import_cut(import, import->whole);
		upload_account(upload);
	}
	upload->idle_since = clock_ns(CLOCK_MONOTONIC);
	if (is_idle(upload) && !may_linger(upload))
		upload_free(upload);
}

int upload_write(struct upload *upload, uint64_t offset, const uint8_t *data, uint64_t size)
{
	struct collector *collector = upload->collector;
	struct import *import = upload->import;
	uint64_t known = (uint64_t)import->size - offset;
	int r;

	if (offset > (uint64_t)import->size)
		return -ESTALE;
	if (size <= known || import->complete)
		return 0;
	if (node_bytes(upload->holding->node) > retention_ceiling(collector))
		return -EOVERFLOW;
	size -= known;
	import->problem = NULL;
	r = data ? import_append(import, data + known, size) : import_append_damage(import, size);
	if (r == 0)
		collector->received_bytes += size;
	upload_account(upload);
	committer_add(collector->committer, upload);
	return r;
}

void upload_end(struct upload *upload, uint64_t offset)
{
	struct import *import = upload->import;

	/* A window without its end stays open to more: a relay cannot know that its node has none.
	 */
	if (import->folder == STORE_SNAPSHOTS && import->started &&
	    offset == (uint64_t)import->whole && import->size == import->whole)
		import->complete = true;
	committer_add(upload->collector->committer, upload);
}

bool upload_is_settled(const struct upload *upload)
{
	const struct import *import = upload->import;

	return !import->started ||
	       (upload->durable == import->whole && upload->is_done == import->complete);
}

static bool is_spent(const struct upload *upload, int64_t now)
{
	const struct collector *collector = upload->collector;
	const struct node *node = upload->holding->node;

	return is_idle(upload) &&
	       (now - upload->idle_since > MIN(LINGER_NS, collector->settings->store_max_age) ||
		(!node->connections && node->state != PB__NODE__STATE__STATE_RELAYED) ||
		node_bytes(node) > retention_ceiling(collector) || !may_linger(upload));
}

void uploads_review(struct collector *collector)
{
	TAILQ_HEAD(, upload) spent = TAILQ_HEAD_INITIALIZER(spent);
	int64_t now = clock_ns(CLOCK_MONOTONIC);

	MAP_FOREACH(entry, &collector->uploads) {
		struct upload *upload = entry->value;

		if (is_spent(upload, now))
			TAILQ_INSERT_HEAD(&spent, upload, waiting);
	}
	for (struct upload *next, *upload = TAILQ_FIRST(&spent); upload; upload = next) {
		next = TAILQ_NEXT(upload, waiting);
		upload_free(upload);
	}
}

void uploads_free(struct collector *collector)
{
	struct map uploads = collector->uploads;

	collector->uploads = (struct map){ 0 };
	MAP_FOREACH(entry, &uploads)
		upload_free(entry->value);
	map_free(&uploads);
}
