#include "daemon/collector/collector.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>

#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"
#include "daemon/collector/committer.h"
#include "daemon/collector/desk.h"
#include "daemon/collector/parts.h"
#include "daemon/collector/register_file.h"
#include "daemon/collector/retention.h"
#include "daemon/collector/shipper_run.h"

#define TICK_NS (250 * NS_PER_MS)
#define TRIM_DELAY_NS (20 * NS_PER_MS)
#define SCAN_NS (60 * NS_PER_S)
#define LOCK_TRIES 100

DEFINE_CLEANUP(struct collector *, collector_free)

uint64_t collector_key(const struct collector *collector, const char *name)
{
	return hash_bytes(collector->seed, name, strlen(name));
}

void collector_note_store(struct collector *collector, int result)
{
	/* A sync of what came before the disk filled does not show that there is room. */
	if (result < 0)
		collector->failed_at = collector->received_bytes;
	else if (collector->received_bytes == collector->failed_at)
		return;
	if (result < 0 && result != collector->store_error)
		log_errno(result, "nodes must keep their files: cannot write to %s",
			  collector->store->path);
	else if (result == 0 && collector->store_error)
		log_message("writing to %s again", collector->store->path);
	collector->store_error = result;
}

void collector_trim_soon(struct collector *collector)
{
	if (!collector->trim_is_due)
		loop_timer_arm(collector->trim, TRIM_DELAY_NS);
	collector->trim_is_due = true;
}

static void on_trim(void *user)
{
	struct collector *collector = user;

	uploads_review(collector);
	collector->trim_is_due = retention_enforce(collector);
	if (collector->trim_is_due)
		loop_timer_arm(collector->trim, 0);
}

static void on_tick(void *user)
{
	struct collector *collector = user;
	int r;

	if (clock_ns(CLOCK_MONOTONIC) - collector->scanned > SCAN_NS &&
	    (r = inventory_scan(collector)) < 0)
		log_errno(r, "cannot list %s", collector->store->path);
	on_trim(collector);
	nodes_review(collector);
	shipper_run_review(collector->shipper);
	loop_timer_arm(collector->tick, TICK_NS);
}

/* The syncs of a collector that was killed can hold its lock for a moment. */
static int lock_store(const struct store *store)
{
	static const struct timespec pause = { .tv_nsec = 20 * NS_PER_MS };

	for (int tries = 0; flock(store->folders[STORE_NODES], LOCK_EX | LOCK_NB) < 0; tries++) {
		if (errno != EWOULDBLOCK)
			return log_errno(last_error(), "cannot lock %s", store->path);
		if (tries == LOCK_TRIES) {
			log_message("another collector is using %s", store->path);
			return -EBUSY;
		}
		nanosleep(&pause, NULL);
	}
	return 0;
}

int collector_sync_names(struct collector *collector)
{
	const struct store *store = collector->store;
	AUTO_CLOSE int top = -1;

	if (collector->names_are_synced)
		return 0;
	top = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (top < 0 || fsync(top) < 0 || fsync(store->folders[STORE_WINDOWS]) < 0 ||
	    fsync(store->folders[STORE_SNAPSHOTS]) < 0)
		return last_error();
	collector->names_are_synced = true;
	return 0;
}

/* Each node takes a descriptor for its connection, and one for each window that it is writing. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int start_parts(struct collector *collector)
{
	int r = collector_sync_names(collector);

	if (r == 0)
		r = nodes_load(collector);
	if (r == 0)
		r = inventory_scan(collector);
	if (r == 0)
		r = committer_new(collector, &collector->committer);
	if (r == 0)
		r = register_file_new(collector, &collector->register_file);
	if (r == 0)
		r = shipper_run_new(collector, &collector->shipper);
	if (r == 0)
		r = loop_timer(collector->loop, on_trim, collector, &collector->trim);
	if (r == 0)
		r = loop_timer(collector->loop, on_tick, collector, &collector->tick);
	if (r < 0)
		return log_errno(r, "cannot take over %s", collector->store->path);
	loop_timer_arm(collector->tick, 0);
	return 0;
}

int collector_new(const struct collector_options *options, struct collector **out)
{
	CLEANUP(collector_freep) struct collector *collector = malloc(sizeof(*collector));
	int r;

	if (!collector)
		return log_errno(-ENOMEM, "cannot start");
	*collector = (struct collector){
		.options = *options,
		.loop = options->loop,
		.settings = options->settings,
		.store = options->store,
		.started = clock_ns(CLOCK_REALTIME),
		.seed = random_u64(),
	};
	raise_file_limit();
	if ((r = desk_new(collector, &collector->desk)) < 0 ||
	    (r = lock_store(collector->store)) < 0 || (r = start_parts(collector)) < 0 ||
	    (r = desk_open(collector->desk)) < 0)
		return r;
	*out = TAKE(collector);
	return 0;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	shipper_run_free(collector->shipper);
	register_file_free(collector->register_file);
	desk_free(collector->desk);
	loop_source_free(collector->tick);
	loop_source_free(collector->trim);
	committer_free(collector->committer);
	uploads_free(collector);
	inventory_free(collector);
	nodes_free(collector);
	free(collector);
}

static bool describe_nodes(struct collector *collector, Pb__Status *status, struct arena *arena)
{
	const Pb__Nodes *nodes = nodes_describe(collector, arena);

	if (!nodes)
		return false;
	status->nodes = nodes->nodes;
	status->n_nodes = nodes->n_nodes;
	return true;
}

Pb__Status *collector_status(struct collector *collector, uid_t viewer, struct arena *arena)
{
	Pb__Status *status = arena_message(arena, &pb__status__descriptor);

	if (!status || (viewer == VIEWER_ALL && !describe_nodes(collector, status, arena)))
		return NULL;
	status->collector = true;
	status->link = collector->options.describe_link(collector->options.user, arena);
	if (viewer == VIEWER_ALL)
		status->clickhouse = shipper_run_status(collector->shipper);
	status->pid = (uint32_t)getpid();
	status->version = (char *)FLIGHTREC_VERSION;
	status->node = (char *)collector->settings->node_name;
	status->store = collector->store->path;
	status->store_error =
		collector->store_error ? strerror(-collector->store_error) : (char *)"";
	status->started = collector->started;
	status->stored_bytes = collector->received_bytes;
	status->snapshots = collector->received_snapshots;
	status->cpu_ns = (uint64_t)clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	status->resident_bytes = private_bytes();
	status->disk_bytes = collector->bytes;
	status->disk_limit = collector->settings->store_max_size;
	return status;
}
