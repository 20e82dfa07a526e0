#include "daemon/recorder/faults/live.h"

#include <stdio.h>

#include "common/util/base.h"
#include "common/util/os.h"
#include "daemon/recorder/faults/tracer.h"
#include "daemon/recorder/faults/waits.h"
#include "daemon/recorder/procfs/secrecy.h"
#include "daemon/recorder/procfs/task.h"
#include "daemon/recorder/subject.h"

#define SPARE_TIME_NS (250 * NS_PER_MS)

struct live_job {
	TAILQ_ENTRY(live_job) link;
	struct live *live;
	struct live_order order;
	bool is_glance;
	glance_handler *on_seen;
	pid_t pid;
	struct subject *subject; /* NULL once the snapshot is with the publisher */
	struct tracer *tracer;
	int64_t time;        /* 0 until its turn */
	bool was_restricted; /* when its turn came */
	struct sightings sightings;
	char id[SNAPSHOT_ID_SIZE];
};

static void job_free(struct live_job *job)
{
	TAILQ_REMOVE(&job->live->jobs, job, link);
	tracer_free(job->tracer);
	sightings_free(&job->sightings);
	free(job);
}

static void answer(struct live_job *job, const char *path)
{
	if (job->order.on_taken)
		job->order.on_taken(job->order.user, job->pid, job->id, path);
	job_free(job);
}

/* The slots are read before the stop, which makes some calls return. */
static void fix_moment(struct live_job *job)
{
	const struct client *newest = subject_newest_client(job->subject);

	job->time = clock_ns(CLOCK_REALTIME);
	if (newest)
		sightings_take(&job->sightings, newest);
}

static void note_failure(struct capture *capture, int error)
{
	char note[128];

	snprintf(note, sizeof(note), "Stacks are missing, as the process %s%s.",
		 error == -ESRCH ? "has ended" : "could not be traced: ",
		 error == -ESRCH ? "" : strerror(-error));
	capture_note(capture, note);
}

/* The snapshot is that of the newest client, which can be of another uid than the first. */
static bool is_restricted(struct subject *subject)
{
	struct client *newest = subject_newest_client(subject);

	if (!newest)
		return subject_check_secrecy(subject);
	client_check_secrecy(newest);
	return newest->info.restricted;
}

static void free_spares(void *user)
{
	struct live *live = user;

	while (live->spare_count)
		tracer_free(live->spares[--live->spare_count]);
}

static void release_tracer(struct live_job *job)
{
	struct live *live = job->live;

	if (job->is_glance && tracer_is_idle(job->tracer) && live->spare_count < TRACERS_MAX) {
		live->spares[live->spare_count++] = TAKE(job->tracer);
		loop_timer_arm(live->spare_timer, SPARE_TIME_NS);
	}
	tracer_free(TAKE(job->tracer));
}

/* error is why there is nothing to read from the tracer, or 0. */
static void submit(struct live_job *job, int error)
{
	CLEANUP(capture_free) struct capture capture = { 0 };
	struct subject *subject = TAKE(job->subject);
	struct occasion occasion = { .trigger = job->order.trigger,
				     .time = job->time,
				     .tid = job->order.tid,
				     .capture = &capture,
				     .sightings = &job->sightings };

	if (error < 0 || (error = tracer_read(job->tracer, &capture)) < 0)
		note_failure(&capture, error);
	release_tracer(job);
	capture.is_restricted = job->was_restricted || is_restricted(subject);
	for (size_t i = 0; i < subject->client_count; i++)
		client_drain(subject->clients[i], DRAIN_NOW);
	if (!job->is_glance)
		subject_snapshot(subject, &occasion, job->id);
	else if (job->on_seen)
		job->on_seen(job->order.user, subject, error == -ESRCH ? NULL : &occasion);
	sightings_free(&job->sightings);
	loop_timer_arm(job->live->timer, 0);
	if (!job->id[0])
		answer(job, NULL);
}

static void on_traced(void *job)
{
	submit(job, 0);
}

static void start(struct live_job *job)
{
	int error;

	subject_notice_exec(job->subject);
	fix_moment(job);
	job->was_restricted = is_restricted(job->subject);
	if (job->live->spare_count)
		job->tracer = job->live->spares[--job->live->spare_count];
	error = tracer_start(job->live->loop, &job->subject->watch.peer, job->order.viewer,
			     on_traced, job, &job->tracer);
	if (error < 0)
		submit(job, error);
}

static struct live_job *find_next(const struct live *live)
{
	const struct subject *traced[TRACERS_MAX];
	struct live_job *job;
	size_t count = 0;

	TAILQ_FOREACH(job, &live->jobs, link)
		if (job->tracer && count < TRACERS_MAX)
			traced[count++] = job->subject;
	TAILQ_FOREACH(job, &live->jobs, link) {
		bool is_ready = job->subject && count < TRACERS_MAX;

		for (size_t i = 0; i < count; i++)
			is_ready = is_ready && traced[i] != job->subject;
		if (is_ready)
			return job;
	}
	return NULL;
}

static void on_turn(void *user)
{
	struct live *live = user;
	struct live_job *job = find_next(live);

	if (!job)
		return;
	loop_timer_arm(live->timer, 0);
	start(job);
}

int live_init(struct live *live, struct loop *loop)
{
	int error;

	live->loop = loop;
	TAILQ_INIT(&live->jobs);
	error = loop_timer(loop, on_turn, live, &live->timer);
	return error < 0 ? error : loop_timer(loop, free_spares, live, &live->spare_timer);
}

void live_close(struct live *live)
{
	for (struct live_job *next, *job = TAILQ_FIRST(&live->jobs); job; job = next) {
		next = TAILQ_NEXT(job, link);
		job_free(job);
	}
	free_spares(live);
	loop_source_free(TAKE(live->timer));
	loop_source_free(TAKE(live->spare_timer));
}

static int enqueue(struct live *live, struct subject *subject, const struct live_order *order,
		   glance_handler *on_seen)
{
	struct live_job *job = malloc(sizeof(*job));

	if (!job)
		return -ENOMEM;
	*job = (struct live_job){ .live = live,
				  .order = *order,
				  .is_glance = on_seen != NULL,
				  .on_seen = on_seen,
				  .pid = subject->watch.peer.pid,
				  .subject = subject };
	TAILQ_INSERT_TAIL(&live->jobs, job, link);
	loop_timer_arm(live->timer, 0);
	return 0;
}

int live_order(struct live *live, struct subject *subject, const struct live_order *order)
{
	if (!(subject->workshop->settings->snapshot_triggers >> order->trigger & 1))
		return -ENOMSG;
	return enqueue(live, subject, order, NULL);
}

int live_check_viewer(const struct subject *subject, uid_t viewer)
{
	struct client *newest = subject_newest_client(subject);
	pid_t pid;
	AUTO_CLOSE int process = task_open_process(subject->watch.peer.pidfd, &pid);
	struct task task;

	if (process < 0 || task_read_process(process, &task) < 0)
		return -ESRCH;
	if (!task_is_open_to(&task, viewer))
		return -EPERM;
	if (newest)
		return client_is_open_to(newest, viewer) ? 0 : -EPERM;
	return viewer == VIEWER_ALL || viewer == subject->watch.peer.uid ? 0 : -EPERM;
}

int live_ask(struct live *live, struct subject *subject, const struct snapshot_wish *wish)
{
	struct live_order order = { .trigger = PB__TRIGGER__TRIGGER_MANUAL,
				    .viewer = wish->viewer,
				    .on_taken = wish->on_taken,
				    .user = wish->user };
	int error = live_check_viewer(subject, wish->viewer);

	return error < 0 ? error : live_order(live, subject, &order);
}

int live_glance(struct live *live, struct subject *subject, uid_t viewer, glance_handler *on_seen,
		void *user)
{
	struct live_order order = { .trigger = PB__TRIGGER__TRIGGER_MANUAL,
				    .viewer = viewer,
				    .user = user };
	int error = live_check_viewer(subject, viewer);

	return error < 0 ? error : enqueue(live, subject, &order, on_seen);
}

size_t live_count_waiting(const struct live *live, const struct subject *subject)
{
	const struct live_job *job;
	size_t count = 0;

	TAILQ_FOREACH(job, &live->jobs, link)
		count += job->subject == subject && !job->time && !job->is_glance;
	return count;
}

void live_withdraw(struct live *live, const void *user)
{
	for (struct live_job *next, *job = TAILQ_FIRST(&live->jobs); job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (job->order.user != user)
			continue;
		job->order.on_taken = NULL;
		job->on_seen = NULL;
		if (!job->time)
			job_free(job);
	}
}

void live_conclude(struct live *live, struct subject *subject)
{
	for (struct live_job *next, *job = TAILQ_FIRST(&live->jobs); job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (job->subject != subject)
			continue;
		if (!job->time)
			fix_moment(job);
		submit(job, -ESRCH);
	}
}

void live_note_published(struct live *live, pid_t pid, const char *path)
{
	struct live_job *job;

	TAILQ_FOREACH(job, &live->jobs, link)
		if (job->id[0] &&
		    (path ? strstr(basename(path), job->id) != NULL : job->pid == pid)) {
			answer(job, path);
			return;
		}
}
