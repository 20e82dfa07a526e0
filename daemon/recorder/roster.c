/* The recorder's table of subjects: how a process enters it, and how it leaves. */
#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"
#include "daemon/recorder/drain/switchboard.h"
#include "daemon/recorder/quota/quota_client.h"
#include "daemon/recorder/recorder_parts.h"
#include "daemon/recorder/restart/resume.h"

DEFINE_CLEANUP(struct subject *, subject_free)

void roster_forget(struct recorder *recorder, struct subject *subject)
{
	uint64_t pid = (uint64_t)subject->watch.peer.pid;

	TAILQ_REMOVE(subject->has_ended ? &recorder->ended : &recorder->living, subject, link);
	if (map_get(&recorder->by_pid, pid) == subject)
		map_remove(&recorder->by_pid, pid);
	if (subject->farewell.is_due)
		limbo_add(&recorder->limbo, subject);
	else
		subject_free(subject);
}

static void on_subject_end(void *user)
{
	struct subject *subject = user;
	struct recorder *recorder = subject->recorder;

	TAILQ_REMOVE(&recorder->living, subject, link);
	TAILQ_INSERT_TAIL(&recorder->ended, subject, link);
	subject->has_ended = true;
	loop_timer_arm(recorder->ending_timer, 0);
}

/* Takes the pidfd. */
static int find_subject(struct recorder *recorder, const struct peer *peer, struct subject **found)
{
	struct subject *known = map_get(&recorder->by_pid, (uint64_t)peer->pid);
	CLEANUP(subject_freep) struct subject *subject = NULL;
	AUTO_CLOSE int pidfd = peer->pidfd;
	int error;

	if (known && watch_is_of(&known->watch, peer)) {
		*found = known;
		return 0;
	}
	if (!(subject = malloc(sizeof(*subject))))
		return -ENOMEM;
	*subject = (struct subject){
		.recorder = recorder,
		.workshop = &recorder->workshop,
		.publisher = &recorder->publisher,
		.started = clock_ns(CLOCK_REALTIME),
		.keeping.key = random_u64(),
		.watch = { .peer = { peer->pid, peer->uid, take_fd(&pidfd) },
			   .use_pidfd_info = !(recorder->options.settings->recorder_without &
					       FEATURE_PIDFD_INFO),
			   .on_end = on_subject_end,
			   .user = subject },
	};
	if ((error = quota_charge(&recorder->workshop.quota, peer->uid, RESOURCE_PROCESSES, 1,
				  &subject->charge)) < 0 ||
	    (error = watch_start(&subject->watch, recorder->options.loop)) < 0 ||
	    (peer->pid && (error = map_put(&recorder->by_pid, (uint64_t)peer->pid, subject)) < 0))
		return error;
	subject->mark = witness_follow(&recorder->witness, &subject->watch.peer);
	subject->needs_map = subject->mark && !recorder_has_feature(recorder, FEATURE_VMA_ITER);
	TAILQ_INSERT_TAIL(&recorder->living, subject, link);
	loop_timer_arm(recorder->look_timer, 0);
	*found = TAKE(subject);
	return 0;
}

/* Takes the pidfd and, on success, the client. */
static int admit(struct recorder *recorder, const struct peer *peer, struct client *client)
{
	struct segment_control *control = client->view.control;
	struct subject *subject;
	int error = find_subject(recorder, peer, &subject);

	if (error == 0 && subject_has_segment(subject, client->view.inode))
		return -EEXIST;
	/* Also if that recorder was this one, which has let go of the segment since. */
	if (error == 0 && peek(&control->recorder))
		error = client_resume(client);
	if (error < 0 || (error = subject_add_client(subject, client)) < 0)
		return error;
	switchboard_configure(client);
	subject_follow_cgroup(subject);
	keeper_touch(subject);
	poke(&control->recorder, recorder->options.id);
	loop_timer_arm(recorder->look_timer, 0);
	return 0;
}

void recorder_adopt(struct recorder *recorder, int memfd, const struct peer *peer)
{
	const char *problem = NULL;
	struct client *client = NULL;
	int error = client_new(&recorder->workshop, memfd, peer, &client, &problem);

	if (error == 0)
		error = client_enrol(client, &problem);
	if (error == 0)
		error = admit(recorder, peer, client);
	else if (peer->pidfd >= 0)
		close(peer->pidfd);
	if (error == -EUSERS)
		client_decline(client);
	if (error < 0)
		client_free(client);
	if (error < 0 && error != -EEXIST && error != -EUSERS && recorder->refused++ == 0)
		log_message("refused the segment of process %d: %s (status counts any more)",
			    (int)peer->pid, problem ? problem : strerror(-error));
}

int recorder_watch(struct recorder *recorder, const struct peer *peer, const char *exe)
{
	struct subject *subject;
	int error = find_subject(recorder, peer, &subject);

	if (error < 0)
		return error;
	subject_follow_cgroup(subject);
	subject_remember_map(subject);
	keeper_touch(subject);
	return subject_rename(subject, exe);
}

void roster_on_start(void *user, const struct peer *peer, bool execed)
{
	struct recorder *recorder = user;
	struct subject *subject;

	if (find_subject(recorder, peer, &subject) < 0)
		return;
	subject_note_start(subject, execed);
	keeper_touch(subject);
}

static struct subject *find_dying(struct recorder *recorder, const struct death *death)
{
	struct subject *subject = map_get(&recorder->by_pid, (uint64_t)death->pid);

	if (subject && (!subject->mark || subject->mark == death->mark))
		return subject;
	/* Its number can be another's by now. */
	TAILQ_FOREACH(subject, &recorder->ended, link)
		if (subject->mark == death->mark)
			return subject;
	return NULL;
}

/* A descendant can be gone before we hear of it, and even so have offered a segment. */
void roster_on_death(void *user, struct death *death)
{
	struct recorder *recorder = user;
	struct peer gone = { .pid = death->pid, .uid = death->uid, .pidfd = -1 };
	struct subject *subject = find_dying(recorder, death);

	if (!subject) {
		recorder->options.take_offers(recorder->options.user);
		subject = find_dying(recorder, death);
	}
	if (subject || (death->status && find_subject(recorder, &gone, &subject) == 0))
		subject_take_death(subject, death);
}

bool recorder_is_watching(const struct recorder *recorder, const struct peer *peer)
{
	const struct subject *subject = map_get(&recorder->by_pid, (uint64_t)peer->pid);

	return subject && !subject->has_ended && watch_is_of(&subject->watch, peer);
}

void recorder_tell_status(struct recorder *recorder, pid_t pid, int status)
{
	struct subject *subject = map_get(&recorder->by_pid, (uint64_t)pid);

	if (subject)
		watch_tell_status(&subject->watch, status);
}
