/*
 * Decides when each process is served. Backlogs come first: processes that have ended wait in a
 * queue and are concluded one a turn, so that many deaths at once cost a busy writer nothing.
 */
#include "common/util/base.h"
#include "common/util/os.h"
#include "daemon/recorder/drain/quiet.h"
#include "daemon/recorder/reaper.h"
#include "daemon/recorder/recorder_parts.h"
#include "daemon/recorder/rules/rule_summary.h"

/* Catches rings that were lost, and clients that cannot reach the doorbell. */
#define LOOK_INTERVAL_NS (100 * NS_PER_MS)
/* Each look reads a page of every segment, so past this many there are half as many looks. */
#define CROWD 500
/* Asking /proc about a process costs as much as a hundred looks, so the quiet ones take turns. */
#define VISITS_A_FLUSH 32

static int64_t look_interval(const struct recorder *recorder)
{
	return recorder->by_pid.count > CROWD ? 2 * LOOK_INTERVAL_NS : LOOK_INTERVAL_NS;
}

/* Returns true if it still has a backlog. */
static bool look_at(struct recorder *recorder, struct subject *subject)
{
	uint64_t signs = quiet_signs(subject);

	subject_serve(subject, DRAIN_BACKLOG);
	subject_hold_modules(subject);
	heartbeat_check(&recorder->live, subject, look_interval(recorder));
	quiet_note_look(subject, signs);
	return subject_has_backlog(subject);
}

void recorder_ring(struct recorder *recorder)
{
	struct subject *subject;
	bool more = false;

	TAILQ_FOREACH(subject, &recorder->living, link)
		if (!quiet_subject_rests(subject) && look_at(recorder, subject))
			more = true;
	if (!TAILQ_EMPTY(&recorder->living))
		loop_timer_arm(recorder->look_timer, more ? 0 : look_interval(recorder));
}

static void on_look(void *user)
{
	struct recorder *recorder = user;

	witness_catch_up(&recorder->witness);
	recorder_ring(recorder);
}

static bool has_news(const struct subject *subject)
{
	for (size_t i = 0; i < subject->client_count; i++)
		if (quiet_client_has_news(subject->clients[i]))
			return true;
	return false;
}

static void flush_subject(struct subject *subject, bool has_turn)
{
	bool is_active = has_news(subject);

	if (is_active)
		subject_serve(subject, DRAIN_ALL);
	/* The hooks tell of an exec, unless their ring is full. */
	if (has_turn || (is_active && !subject->mark) || subject_announces_exec(subject))
		subject_notice_exec(subject);
	if (has_turn || is_active)
		subject_refresh_names(subject);
	for (size_t i = 0; !is_active && !subject->has_shed_pages && i < subject->client_count; i++)
		quiet_client_shed_pages(subject->clients[i]);
	subject->has_shed_pages = !is_active;
}

/* All that was recorded before that time has been drained. */
static void tend_rules(struct recorder *recorder, int64_t drained)
{
	struct subject *subject;

	TAILQ_FOREACH(subject, &recorder->living, link)
		for (size_t i = 0; i < subject->client_count; i++) {
			subject_serve_alarms(subject, subject->clients[i]);
			rule_summary_settle(subject->clients[i], drained);
		}
}

static void on_flush(void *user)
{
	struct recorder *recorder = user;
	uint64_t turns = MAX((recorder->by_pid.count + VISITS_A_FLUSH - 1) / VISITS_A_FLUSH, 1);
	uint64_t place = recorder->flushes++;
	int64_t began = clock_ns(CLOCK_REALTIME);
	struct subject *subject;

	loop_timer_arm(recorder->flush_timer, recorder->options.settings->store_flush);
	witness_catch_up(&recorder->witness);
	witness_tend(&recorder->witness);
	reaper_tend();
	shelf_recover(&recorder->workshop.shelf);
	TAILQ_FOREACH(subject, &recorder->living, link)
		flush_subject(subject, place++ % turns == 0);
	if (recorder->workshop.rulebook)
		tend_rules(recorder, began);
	recorder_enforce_limits(recorder);
	oom_counters_age(&recorder->workshop.oom_counters);
	limbo_retry(&recorder->limbo);
	shelf_tend(&recorder->workshop.shelf);
	keeper_tend(recorder);
	recall_free(&recorder->workshop.recall);
}

static void store_all(struct recorder *recorder)
{
	struct subject *subject, *next;

	witness_catch_up(&recorder->witness);
	shelf_recover(&recorder->workshop.shelf);
	limbo_retry(&recorder->limbo);
	for (subject = TAILQ_FIRST(&recorder->living); subject; subject = next) {
		next = TAILQ_NEXT(subject, link);
		watch_hurry(&subject->watch);
		if (!subject->has_ended)
			subject_serve(subject, DRAIN_ALL);
	}
	loop_timer_arm(recorder->ending_timer, 0);
}

static void wake_waiters(struct recorder *recorder)
{
	if (recorder->waiter_count == 0 || recorder->publisher.under_way ||
	    !TAILQ_EMPTY(&recorder->ended))
		return;
	/* What has failed is left to the next flush, and a recorder that stops has none. */
	if (recorder->owes_second_try) {
		recorder->owes_second_try = false;
		recorder->options.take_offers(recorder->options.user);
		store_all(recorder);
		return;
	}
	if (recorder->workshop.shelf.untrimmed)
		shelf_trim(&recorder->workshop.shelf);
	/* A waiter can add another, which the timer that it arms will wake. */
	for (size_t left = recorder->waiter_count; left > 0; left--) {
		loop_handler *done = recorder->waiters[0].done;
		void *user = recorder->waiters[0].user;

		memmove(recorder->waiters, recorder->waiters + 1,
			--recorder->waiter_count * sizeof(*recorder->waiters));
		done(user);
	}
}

static void on_ending_turn(void *user)
{
	struct recorder *recorder = user;
	struct subject *subject = TAILQ_FIRST(&recorder->ended);

	if (!subject) {
		wake_waiters(recorder);
		return;
	}
	if (publisher_is_full(&recorder->publisher))
		return;
	recorder->options.take_offers(recorder->options.user);
	witness_catch_up(&recorder->witness);
	live_conclude(&recorder->live, subject);
	recorder->unknown_endings += subject_conclude(subject) == PB__TRIGGER__TRIGGER_UNKNOWN;
	roster_forget(recorder, subject);
	loop_timer_arm(recorder->ending_timer, 0);
}

int recorder_settle(struct recorder *recorder, loop_handler *done, void *user)
{
	if (recorder->waiter_count == WAITERS_MAX)
		return -EBUSY;
	recorder->waiters[recorder->waiter_count].done = done;
	recorder->waiters[recorder->waiter_count++].user = user;
	recorder->owes_second_try = true;
	store_all(recorder);
	return 0;
}

int schedule_start(struct recorder *recorder)
{
	struct loop *loop = recorder->options.loop;
	int error;

	if ((error = loop_timer(loop, on_look, recorder, &recorder->look_timer)) < 0 ||
	    (error = loop_timer(loop, on_flush, recorder, &recorder->flush_timer)) < 0 ||
	    (error = loop_timer(loop, on_ending_turn, recorder, &recorder->ending_timer)) < 0)
		return error;
	loop_timer_arm(recorder->flush_timer, recorder->options.settings->store_flush);
	return 0;
}

void schedule_stop(struct recorder *recorder)
{
	loop_source_free(recorder->look_timer);
	loop_source_free(recorder->flush_timer);
	loop_source_free(recorder->ending_timer);
}
