/* How a subject's clients end: by an exec, or with their process. */
#include <signal.h>
#include <sys/wait.h>

#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"
#include "daemon/recorder/drain/output.h"
#include "daemon/recorder/faults/last_words.h"
#include "daemon/recorder/procfs/procfs.h"
#include "daemon/recorder/rules/rule_summary.h"
#include "daemon/recorder/snapshot/pending.h"
#include "daemon/recorder/subject.h"
#include "daemon/recorder/successor.h"

static void empty_client(struct subject *subject, struct client *client)
{
	uint32_t refused = peek(&client->view.control->requests_refused);

	subject_serve_requests(subject, client, true);
	client_drain(client, DRAIN_FINAL);
	subject_serve_alarms(subject, client);
	rule_summary_settle(client, INT64_MAX);
	if (refused)
		log_message("%s[%u] asked for %u snapshots too fast, and did not get those",
			    client->info.exe, client->info.pid, refused);
}

static void end_by_exec(struct subject *subject, size_t index, int64_t time)
{
	struct client *client = subject->clients[index];
	Pb__Ending ending = PB__ENDING__INIT;

	ending.how = PB__ENDING__HOW__HOW_EXECED;
	ending.time = time;
	empty_client(subject, client);
	if (client->is_behind || output_ending(client, &ending) < 0)
		output_give_up(client);
	subject_remove_client(subject, index);
	keeper_touch(subject);
}

/* A client that we may not look for stays while there is room: it may still be recording. */
int subject_add_client(struct subject *subject, struct client *client)
{
	for (size_t i = 0; i < subject->client_count;) {
		int mapped = client_is_mapped(subject->clients[i]);

		if (mapped == 0 || mapped == -ESRCH ||
		    (mapped < 0 && subject->client_count == SUBJECT_CLIENTS_MAX))
			end_by_exec(subject, i, client->info.started);
		else
			i++;
	}
	if (subject->client_count == SUBJECT_CLIENTS_MAX)
		return -EMLINK;
	subject->clients[subject->client_count++] = client;
	subject->resting_signs = 0;
	return 0;
}

bool subject_announces_exec(const struct subject *subject)
{
	for (size_t i = 0; i < subject->client_count; i++)
		if (peek(&subject->clients[i]->view.control->goodbye) == GOODBYE_EXEC)
			return true;
	return false;
}

/* Comparing executables first spares most processes the reading of their maps. */
void subject_notice_exec(struct subject *subject)
{
	char exe[PATH_MAX];

	if (procfs_exe(subject->watch.peer.pid, exe) < 0)
		return;
	for (size_t i = subject->client_count; i-- > 0;) {
		const struct client *client = subject->clients[i];

		if (strcmp(exe, client->info.exe) == 0 || client_is_mapped(client) != 0 ||
		    watch_has_ended(&subject->watch))
			continue;
		subject->started = clock_ns(CLOCK_REALTIME);
		end_by_exec(subject, i, subject->started);
		subject_rename(subject, exe);
		subject_check_secrecy(subject);
	}
}

static Pb__Trigger trigger_of_signal(int signal)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS };

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		if (signal == faults[i])
			return PB__TRIGGER__TRIGGER_CRASH;
	return signal == SIGKILL ? PB__TRIGGER__TRIGGER_KILLED : PB__TRIGGER__TRIGGER_TERMINATED;
}

/* Failing the kernel's word, the client's: the fault that it saw, or its goodbye. */
static void describe_ending(const struct watch *watch, const struct client *client,
			    Pb__Ending *ending)
{
	const struct segment_control *control = client ? client->view.control : NULL;
	unsigned signal =
		watch->has_status
			? (WIFSIGNALED(watch->status) ? (unsigned)WTERMSIG(watch->status) : 0)
		: client ? last_words_signal(client)
			 : 0;

	ending->time = watch->ended;
	ending->trigger = PB__TRIGGER__TRIGGER_UNKNOWN;
	if (signal) {
		ending->how = PB__ENDING__HOW__HOW_SIGNALLED;
		ending->status = signal;
		ending->trigger = trigger_of_signal((int)signal);
	} else if (watch->has_status || (control && observe(&control->goodbye) == GOODBYE_EXIT)) {
		ending->how = PB__ENDING__HOW__HOW_EXITED;
		ending->status = watch->has_status ? (uint32_t)WEXITSTATUS(watch->status)
						   : peek(&control->goodbye_status) & 0xff;
		ending->trigger =
			ending->status ? PB__TRIGGER__TRIGGER_EXIT : PB__TRIGGER__TRIGGER_NONE;
	}
}

/* Completes the capture of the death, and with it the ending. */
static void explain_ending(struct subject *subject, const struct client *client, Pb__Ending *ending)
{
	struct capture *death = &subject->death;

	if (ending->how != PB__ENDING__HOW__HOW_SIGNALLED)
		return;
	if (client && last_words_signal(client) == ending->status)
		last_words_read(client, death);
	if (ending->trigger == PB__TRIGGER__TRIGGER_KILLED &&
	    (death->out_of_memory ||
	     (!death->sender && oom_count_explains_death(&subject->oom_count))))
		ending->trigger = PB__TRIGGER__TRIGGER_OOM;
	if (death->time > 0 && death->time < ending->time)
		ending->time = death->time;
}

/* What ended was a program that offered no segment, and that was gone before we looked. */
static void catch_up_with_exec(struct subject *subject)
{
	struct client *newest = subject_newest_client(subject);

	if (!newest || !client_has_successor(newest))
		return;
	client_drain(newest, DRAIN_NOW);
	if (!subject->has_last_exe) {
		free(subject->exe);
		subject->exe = client_name_successor(newest);
	}
	subject->started = subject->watch.ended;
	while (subject->client_count)
		end_by_exec(subject, 0, subject->started);
}

/* An earlier recorder may have taken the snapshot, and been killed before it could say so. */
static int store_snapshot(struct subject *subject)
{
	struct farewell *farewell = &subject->farewell;
	struct occasion occasion = { .trigger = farewell->ending.trigger,
				     .time = farewell->ending.time,
				     .ending = &farewell->ending,
				     .capture = &subject->death,
				     .id = subject->keeping.key };

	snapshot_format_id(occasion.id, farewell->snapshot);
	if (subject->keeping.is_inherited &&
	    pending_was_made(subject->workshop->shelf.store, farewell->snapshot))
		return 0;
	return subject_snapshot(subject, &occasion, farewell->snapshot);
}

static int finish_draining(struct client *client)
{
	if (client->is_behind)
		client_drain(client, DRAIN_FINAL);
	return client->is_behind ? -ENOMEM : 0;
}

int subject_store_ending(struct subject *subject)
{
	struct farewell *farewell = &subject->farewell;
	int error;

	for (size_t i = 0; i < subject->client_count; i++)
		if ((error = finish_draining(subject->clients[i])) < 0)
			return error;
	if (farewell->owes_snapshot && (error = store_snapshot(subject)) < 0)
		return error;
	farewell->owes_snapshot = false;
	farewell->ending.snapshot = farewell->snapshot;
	for (size_t i = 0; i < subject->client_count; i++)
		if ((error = output_ending(subject->clients[i], &farewell->ending)) < 0)
			return error;
	farewell->is_due = false;
	return 0;
}

Pb__Trigger subject_conclude(struct subject *subject)
{
	Pb__Ending ending = PB__ENDING__INIT;

	catch_up_with_exec(subject);
	for (size_t i = 0; i < subject->client_count; i++)
		empty_client(subject, subject->clients[i]);
	describe_ending(&subject->watch, subject_newest_client(subject), &ending);
	explain_ending(subject, subject_newest_client(subject), &ending);
	subject->farewell =
		(struct farewell){ .ending = ending, .is_due = true, .owes_snapshot = true };
	subject_store_ending(subject);
	return ending.trigger;
}
