#include "daemon/recorder/subject.h"

#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"
#include "daemon/recorder/procfs/secrecy.h"
#include "daemon/recorder/rules/rulebook.h"

/* A thread's name is looked up after 1, 2, 4... flushes, and then at every so many. */
#define NAME_INTERVAL 64
#define NAMES_A_FLUSH 512
/* Most processes are gone sooner, and cost no look at their modules. */
#define MODULE_INTERVAL_NS (100 * NS_PER_MS)
#define BLIND_MODULE_INTERVAL_NS NS_PER_S /* without a client to tell of changes */

void subject_free(struct subject *subject)
{
	if (!subject)
		return;
	keeper_release(subject);
	for (size_t i = 0; i < subject->client_count; i++)
		client_free(subject->clients[i]);
	charge_refund(&subject->charge);
	oom_count_release(&subject->oom_count, &subject->workshop->oom_counters);
	capture_free(&subject->death);
	buffer_free(&subject->last_map);
	holdings_free(&subject->modules);
	heartbeat_stop(&subject->heartbeat);
	watch_stop(&subject->watch);
	free(subject->exe);
	free(subject);
}

/* Leaves the snapshot's id in id, or "" if there is none. */
static int take_snapshot(struct subject *subject, struct client *client, const Pb__Process *process,
			 const struct occasion *occasion, char id[SNAPSHOT_ID_SIZE])
{
	struct snapshot snapshot = { 0 };
	int error;

	id[0] = 0;
	if (occasion->trigger == PB__TRIGGER__TRIGGER_NONE ||
	    !(subject->workshop->settings->snapshot_triggers >> occasion->trigger & 1))
		return 0;
	if (!occasion->ending)
		holdings_look(&subject->modules, &subject->publisher->held_files, &subject->watch);
	if (client && occasion->capture->is_restricted)
		client_restrict(client);
	if (client)
		client_check_secrecy(client);
	error = snapshot_compose(client, process, occasion, &snapshot);
	if (error == 0)
		error = publisher_submit(subject->publisher, &snapshot, occasion->capture,
					 &subject->modules);
	if (error == 0)
		memcpy(id, snapshot.id, SNAPSHOT_ID_SIZE);
	else if (!occasion->ending) /* which is tried again */
		log_errno(error, "cannot store a snapshot of %s[%u]", process->exe, process->pid);
	buffer_free(&snapshot.file);
	return error;
}

static bool read_request(const struct client *client, struct segment_request *copy)
{
	const struct segment_view *view = &client->view;
	const struct segment_request *request;

	if (observe(&view->control->requests) == client->requests_done)
		return false;
	request = segment_at(view, REGION_REQUESTS,
			     client->requests_done % view->regions[REGION_REQUESTS].count);
	if (observe(&request->number) != client->requests_done + 1)
		return false;
	memcpy(copy, request, sizeof(*copy));
	copy->reason[sizeof(copy->reason) - 1] = 0;
	return true;
}

/* One at a time unless all is set, so that a process that asks without end delays no other. */
void subject_serve_requests(struct subject *subject, struct client *client, bool all)
{
	uint64_t most = all ? client->view.regions[REGION_REQUESTS].count : 1;
	static const struct capture nothing;
	struct segment_request request;
	char id[SNAPSHOT_ID_SIZE];

	while (most-- > 0 && read_request(client, &request)) {
		struct occasion occasion = { .trigger = PB__TRIGGER__TRIGGER_MANUAL,
					     .request = &request,
					     .reason = request.reason,
					     .capture = &nothing };

		if (quota_allows_snapshot(&subject->workshop->quota, client->info.uid)) {
			client_drain(client, DRAIN_NOW);
			occasion.time = MIN(timebase_time(&client->timebase, request.tick),
					    timebase_now(&client->timebase));
			take_snapshot(subject, client, &client->info, &occasion, id);
		}
		publish(&client->view.control->requests_done, ++client->requests_done);
	}
}

/* As with a request, the process is not stopped, so there are no stacks. */
void subject_serve_alarms(struct subject *subject, struct client *client)
{
	struct rulebook *book = subject->workshop->rulebook;
	static const struct capture nothing;

	for (size_t i = 0; book && i < book->count; i++) {
		struct rule_alarm *alarm = &client->rules.alarms[i];
		Pb__RuleStatus *status = &book->rules[i].status;
		struct occasion occasion = { .trigger = PB__TRIGGER__TRIGGER_RULE,
					     .reason = status->name,
					     .tid = alarm->tid,
					     .capture = &nothing };
		char id[SNAPSHOT_ID_SIZE] = "";

		if (!alarm->is_due)
			continue;
		if (quota_allows_snapshot(&subject->workshop->quota, client->info.uid)) {
			client_drain(client, DRAIN_NOW);
			occasion.time = timebase_now(&client->timebase);
			take_snapshot(subject, client, &client->info, &occasion, id);
		}
		alarm->is_due = false;
		status->snapshots += id[0] != 0;
		status->suppressed += id[0] == 0;
	}
}

void subject_serve(struct subject *subject, enum drain_mode mode)
{
	for (size_t i = 0; i < subject->client_count; i++) {
		struct client *client = subject->clients[i];

		subject_serve_requests(subject, client, mode != DRAIN_BACKLOG);
		if (mode != DRAIN_BACKLOG || segment_has_backlog(&client->view))
			client_drain(client, mode);
		subject_serve_alarms(subject, client);
	}
}

bool subject_has_backlog(const struct subject *subject)
{
	struct segment_request request;

	for (size_t i = 0; i < subject->client_count; i++)
		if (segment_has_backlog(&subject->clients[i]->view) ||
		    read_request(subject->clients[i], &request))
			return true;
	return false;
}

static void refresh_names(struct client *client)
{
	unsigned left = NAMES_A_FLUSH;

	for (uint32_t i = 0; i < client->lane_count && left > 0; i++) {
		struct lane *lane = client->lanes[i];
		uint32_t flushes = ++lane->flushes;
		struct thread_identity who;

		if (((flushes & (flushes - 1)) == 0 || flushes % NAME_INTERVAL == 0) &&
		    lane_read_slot(&client->view, i, &who) == THREAD_LIVE &&
		    who.thread == lane->who.thread) {
			lane_look_up_name(lane, (pid_t)client->info.pid);
			left--;
		}
	}
}

void subject_refresh_names(struct subject *subject)
{
	for (size_t i = 0; i < subject->client_count; i++)
		if (!subject->has_ended && client_shares_namespace(subject->clients[i]))
			refresh_names(subject->clients[i]);
}

struct client *subject_newest_client(const struct subject *subject)
{
	return subject->client_count ? subject->clients[subject->client_count - 1] : NULL;
}

void subject_remove_client(struct subject *subject, size_t index)
{
	client_free(subject->clients[index]);
	for (subject->client_count--; index < subject->client_count; index++)
		subject->clients[index] = subject->clients[index + 1];
	subject->resting_signs = 0;
}

int subject_rename(struct subject *subject, const char *exe)
{
	char *copy = strdup(exe);

	if (!copy)
		return -ENOMEM;
	free(subject->exe);
	subject->exe = copy;
	return 0;
}

bool subject_has_segment(const struct subject *subject, ino_t inode)
{
	for (size_t i = 0; i < subject->client_count; i++)
		if (subject->clients[i]->view.inode == inode)
			return true;
	return false;
}

/* Changes with each dlopen, dlclose and exec that the recorder can know of. */
static uint64_t module_version(const struct subject *subject)
{
	uint64_t version = (uint64_t)subject->started;

	for (size_t i = 0; i < subject->client_count; i++) {
		const struct segment_view *view = &subject->clients[i]->view;

		version += ((uint64_t)view->inode << 32) + peek(&view->control->module_changes);
	}
	return version;
}

bool subject_modules_are_held(const struct subject *subject)
{
	return subject->modules.version == module_version(subject);
}

void subject_hold_modules(struct subject *subject)
{
	struct holdings *modules = &subject->modules;
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t version = module_version(subject);

	if (!modules->looked)
		modules->looked = now;
	if (now - modules->looked < MODULE_INTERVAL_NS ||
	    (version == modules->version &&
	     (subject->client_count || now - modules->looked < BLIND_MODULE_INTERVAL_NS)))
		return;
	modules->looked = now;
	modules->version = version;
	subject_remember_map(subject);
	holdings_look(modules, &subject->publisher->held_files, &subject->watch);
}

void subject_follow_cgroup(struct subject *subject)
{
	/* A dead process shows the wrong cgroup, or its number another process's. */
	if (!watch_has_ended(&subject->watch))
		oom_count_follow(&subject->oom_count, &subject->workshop->oom_counters,
				 subject->watch.peer.pid);
}

/* A process that has no client, and the room that its message points into. */
struct bare {
	Pb__Process info;
	uint64_t instance[2];
	struct cgroup cgroup;
};

static const Pb__Process *describe_bare(struct subject *subject, const struct occasion *occasion,
					struct bare *bare)
{
	Pb__Process *info = &bare->info;

	if (!subject->instance)
		subject->instance = random_u64();
	bare->instance[0] = subject->instance;
	bare->instance[1] = hash_bytes(subject->instance, subject->exe, strlen(subject->exe));
	workshop_describe(subject->workshop, &subject->watch.peer, info);
	info->id = (ProtobufCBinaryData){ sizeof(bare->instance), (uint8_t *)bare->instance };
	cgroup_find(&bare->cgroup, &subject->watch.peer);
	cgroup_describe(&bare->cgroup, info);
	info->exe = subject->exe;
	info->started = subject->started;
	info->restricted = subject->is_restricted || occasion->capture->is_restricted;
	return info;
}

int subject_snapshot(struct subject *subject, const struct occasion *occasion,
		     char id[SNAPSHOT_ID_SIZE])
{
	struct client *newest = subject_newest_client(subject);
	struct bare bare;

	id[0] = 0;
	if (newest)
		return take_snapshot(subject, newest, &newest->info, occasion, id);
	if (!subject->exe)
		return 0;
	return take_snapshot(subject, NULL, describe_bare(subject, occasion, &bare), occasion, id);
}

int subject_sketch(struct subject *subject, const struct occasion *occasion, struct buffer *file)
{
	struct client *newest = subject_newest_client(subject);
	struct bare bare;

	if (!newest && !subject->exe)
		return -ENOEXEC;
	holdings_look(&subject->modules, &subject->publisher->held_files, &subject->watch);
	return snapshot_sketch(newest,
			       newest ? &newest->info : describe_bare(subject, occasion, &bare),
			       occasion, file);
}
