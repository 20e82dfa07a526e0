/*
 * The work is straight-line code. Whenever it waits, for the server or for the next round, it runs
 * the loop, which follows the store, writes the ledger and reports to the collector.
 */
#include "daemon/clickhouse/shipper.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"
#include "daemon/clickhouse/load.h"
#include "daemon/link/ship_ledger.h"
#include "daemon/link/ship_watch.h"
#include "daemon/service/ward.h"
#include "proto/wire/clickhouse.pb-c.h"

#define REPORT_NS (200 * NS_PER_MS)
#define RETRY_MIN_NS (100 * NS_PER_MS)
#define RETRY_MAX_NS (10 * NS_PER_S)
#define STATE(name) PB__CLICK_HOUSE_STATUS__STATE__##name

struct shipper {
	const struct shipper_options *options;
	struct loop *loop;
	int signals;
	struct loop_source *signal_source, *report_timer, *alarm;
	bool is_stopping;

	struct ship_backlog backlog;
	bool needs_scan;
	struct ship_ledger *ledger;
	struct ship_watch *watch;
	struct load load;

	Pb__ClickHouseStatus status;
	struct buffer error, reported;
	int64_t retry;
};

static void stop(struct shipper *shipper)
{
	shipper->is_stopping = true;
	loop_stop(shipper->loop);
}

static void on_signal(void *user, uint32_t events)
{
	(void)events;
	stop(user);
}

static void on_alarm(void *user)
{
	struct shipper *shipper = user;

	loop_stop(shipper->loop);
}

/* False once it is time to end. */
static bool rest(struct shipper *shipper, int64_t duration)
{
	loop_timer_arm(shipper->alarm, duration);
	if (!shipper->is_stopping && loop_run(shipper->loop) < 0)
		stop(shipper);
	return !shipper->is_stopping;
}

static bool on_wait(void *user)
{
	return rest(user, 0);
}

static void report(void *user)
{
	struct shipper *shipper = user;
	Pb__ClickHouseStatus *status = &shipper->status;

	status->error = (char *)buffer_string(&shipper->error);
	status->acknowledged = shipper->load.acknowledged;
	status->sent_rows = shipper->load.sent_rows;
	status->aged_out_files = shipper->backlog.aged_out_files;
	status->aged_out_bytes = shipper->backlog.aged_out_bytes;
	status->damages = shipper->backlog.rejected_files;
	ship_backlog_measure(&shipper->backlog, &status->backlog_files, &status->backlog_bytes);
	ship_ledger_update(shipper->ledger);
	loop_timer_arm(shipper->report_timer, REPORT_NS);
	if (ward_report(&status->base, &shipper->reported) == -EPIPE)
		stop(shipper);
}

static void on_change(void *user, enum store_folder folder, const char *name, bool has_come)
{
	struct shipper *shipper = user;

	if (!name || ship_backlog_notice(&shipper->backlog, folder, name, has_come) < 0)
		shipper->needs_scan = true;
}

static int scan(struct shipper *shipper)
{
	int r = ship_backlog_scan(&shipper->backlog);

	shipper->needs_scan = r < 0;
	if (r < 0)
		buffer_printf(&shipper->load.problem, "cannot list %s: %s", shipper->options->store,
			      strerror(-r));
	return r;
}

/* A batch of snapshots, then one of events; 1 if more may wait. */
static int make_round(struct shipper *shipper)
{
	struct load *load = &shipper->load;
	uint64_t sent = load->sent_rows;
	int snapshots, windows, r;

	buffer_clear(&load->problem);
	ship_backlog_retry(&shipper->backlog);
	if (shipper->needs_scan && (r = scan(shipper)) < 0)
		return r;
	if ((snapshots = load_ship(load, STORE_SNAPSHOTS)) < 0)
		return snapshots;
	if ((windows = load_ship(load, STORE_WINDOWS)) < 0)
		return windows;
	/* A bad password should show before the first crash does. */
	if (load->sent_rows == sent && shipper->status.state != STATE(WORKING) &&
	    (r = load_probe(load)) < 0)
		return r;
	return snapshots || windows;
}

/* The log has the start and the end of a failure, and status its latest words. */
static void note_outcome(struct shipper *shipper, int result)
{
	const char *url = shipper->options->server.url;
	struct buffer *problem = &shipper->load.problem;
	bool was_failing = shipper->status.state == STATE(FAILING);

	if (result >= 0 && !problem->size) {
		if (was_failing)
			log_message("shipping to %s again", url);
		shipper->status.state = STATE(WORKING);
		return;
	}
	buffer_clear(&shipper->error);
	buffer_puts(&shipper->error, problem->size ? buffer_string(problem) : strerror(-result));
	shipper->status.error_time = clock_ns(CLOCK_REALTIME);
	shipper->status.state = STATE(FAILING);
	if (!was_failing)
		log_message("cannot ship to %s, and will keep trying: %s", url,
			    buffer_string(&shipper->error));
}

static int64_t pause_after(struct shipper *shipper, int result)
{
	shipper->retry = result < 0 ? MIN(MAX(2 * shipper->retry, RETRY_MIN_NS), RETRY_MAX_NS) : 0;
	return result == 0 ? shipper->options->interval : shipper->retry;
}

/* It ends with the collector, whose successor needs the ledger. Its memory has the password. */
static int open_process(struct shipper *shipper)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGPIPE, SIG_IGN);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    (shipper->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
		return last_error();
	return 0;
}

static int open_loop(struct shipper *shipper)
{
	int r = loop_new(false, &shipper->loop);

	if (r < 0 || (r = loop_timer(shipper->loop, report, shipper, &shipper->report_timer)) < 0 ||
	    (r = loop_timer(shipper->loop, on_alarm, shipper, &shipper->alarm)) < 0)
		return r;
	return loop_watch(shipper->loop, shipper->signals, POLLIN, on_signal, shipper,
			  &shipper->signal_source);
}

static int shipper_open(struct shipper *shipper)
{
	const struct shipper_options *options = shipper->options;
	struct house_options server = options->server;
	int r;

	server.on_wait = on_wait;
	server.user = shipper;
	ship_backlog_init(&shipper->backlog, options->store, options->events);
	shipper->load.backlog = &shipper->backlog;
	shipper->status.url = (char *)server.url;
	shipper->status.pid = (uint32_t)getpid();
	shipper->status.state = STATE(STARTING);
	if ((r = open_process(shipper)) < 0 || (r = open_loop(shipper)) < 0 ||
	    (r = ship_ledger_open(shipper->loop, &shipper->backlog, server.url, &shipper->ledger)) <
		    0 ||
	    (r = ship_watch_new(shipper->loop, options->store, on_change, shipper,
				&shipper->watch)) < 0 ||
	    (r = scan(shipper)) < 0)
		return r;
	report(shipper);
	return house_new(&server, &shipper->load.house);
}

static void shipper_close(struct shipper *shipper)
{
	if (shipper->watch)
		ship_watch_drain(shipper->watch);
	ship_watch_free(shipper->watch);
	ship_ledger_close(shipper->ledger);
	house_free(shipper->load.house);
	load_free(&shipper->load);
	ship_backlog_free(&shipper->backlog);
	loop_source_free(shipper->signal_source);
	loop_source_free(shipper->report_timer);
	loop_source_free(shipper->alarm);
	loop_free(shipper->loop);
	close_descriptor(&shipper->signals);
	buffer_free(&shipper->error);
	buffer_free(&shipper->reported);
}

int shipper_serve(const struct shipper_options *options)
{
	CLEANUP(shipper_close)
	struct shipper shipper = { .options = options,
				   .signals = -1,
				   .status = PB__CLICK_HOUSE_STATUS__INIT };
	int r = shipper_open(&shipper);

	if (r < 0)
		return log_errno(r, "cannot start");
	for (int64_t pause = 0; rest(&shipper, pause); pause = pause_after(&shipper, r))
		if ((r = make_round(&shipper)) != -ECANCELED)
			note_outcome(&shipper, r);
	return 0;
}
