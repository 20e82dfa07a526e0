#include "daemon/link/ship_upstream.h"

#include <stdio.h>
#include <string.h>

#include "common/remote/connector.h"
#include "common/util/log.h"
#include "common/util/os.h"
#include "daemon/link/driver.h"
#include "daemon/link/ship_hatch.h"
#include "daemon/link/ship_ledger.h"
#include "daemon/link/ship_nodes.h"
#include "daemon/link/ship_sender.h"

#define CONNECT_NS (10 * NS_PER_S)
#define STEADY_NS (10 * NS_PER_S) /* a connection that lasts as long resets the back-off */
#define RESCAN_NS NS_PER_S

struct departure {
	int64_t enough, latest;
	loop_handler *handler; /* NULL unless it is under way */
	void *user;
	struct stream *stream;
};

struct ship_upstream {
	struct link *link;
	struct address address;
	char name[ADDRESS_TEXT_MAX];
	struct ship_backlog backlog;
	struct ship_ledger *ledger;
	struct ship_sender sender;
	struct ship_nodes nodes;
	struct loop_source *timer; /* for a turn, if there is a session; else to connect */
	struct loop_source *rescan;
	bool scan_failed;
	int connector;
	struct loop_source *connecting;
	struct driver *driver;
	struct session *session; /* the driver's */
	struct ship_hatch hatch;
	int64_t greeted; /* when the session became ready; 0 until then */
	unsigned failures;
	char error[512]; /* why there is no connection */
	struct departure departure;
};

static void disconnect(struct ship_upstream *upstream)
{
	ship_sender_stop(&upstream->sender);
	ship_nodes_stop(&upstream->nodes);
	if (upstream->departure.stream)
		stream_close(TAKE(upstream->departure.stream));
	ship_hatch_close(&upstream->hatch);
	driver_free(TAKE(upstream->driver));
	upstream->session = NULL;
	upstream->greeted = 0;
	loop_source_free(TAKE(upstream->connecting));
	close_descriptor(&upstream->connector);
}

static void fail(struct ship_upstream *upstream, const char *why)
{
	bool leaving = upstream->departure.handler;

	if (!leaving && strncmp(upstream->error, why, sizeof(upstream->error) - 1) != 0)
		log_message("upstream %s: %s; will try again", upstream->name, why);
	snprintf(upstream->error, sizeof(upstream->error), "%s", why);
	if (upstream->greeted && clock_ns(CLOCK_MONOTONIC) - upstream->greeted >= STEADY_NS)
		upstream->failures = 0;
	disconnect(upstream);
	ship_ledger_update(upstream->ledger);
	loop_timer_arm(upstream->timer, leaving ? 0 : ship_backoff(&upstream->failures));
}

static void scan(void *user)
{
	struct ship_upstream *upstream = user;
	int r = ship_backlog_scan(&upstream->backlog);

	if (r < 0 && !upstream->scan_failed)
		log_errno(r, "cannot see what to send to %s", upstream->name);
	upstream->scan_failed = r < 0;
	if (r < 0)
		loop_timer_arm(upstream->rescan, RESCAN_NS);
	ship_ledger_update(upstream->ledger);
	if (upstream->driver)
		driver_wake(upstream->driver);
}

static void say_leaving(struct ship_upstream *upstream)
{
	Pb__LeaveRequest leave = PB__LEAVE_REQUEST__INIT;
	Pb__Request request = PB__REQUEST__INIT;

	request.what_case = PB__REQUEST__WHAT_LEAVE;
	request.leave = &leave;
	ship_sender_stop(&upstream->sender);
	/* Without a free stream, the next turn tries again. */
	if (session_open(upstream->session, &upstream->departure.stream) == 0)
		stream_send(upstream->departure.stream, &request.base);
}

/* These two return when the next turn is due. */
static int64_t depart(struct ship_upstream *upstream, int64_t now)
{
	struct departure *departure = &upstream->departure;
	const uint8_t *reply;
	size_t size;

	if (!departure->stream && now < departure->enough) {
		int64_t next = ship_sender_turn(&upstream->sender, upstream->session);

		if (!ship_sender_is_idle(&upstream->sender))
			return MIN(next, departure->enough);
	}
	if (!departure->stream)
		say_leaving(upstream);
	else if (stream_receive_bytes(departure->stream, &reply, &size) != -EAGAIN)
		departure->latest = now;
	return departure->latest;
}

static int64_t converse(struct ship_upstream *upstream, int64_t now)
{
	int64_t next, due;

	if (!upstream->greeted) {
		upstream->greeted = now;
		*upstream->error = '\0';
		log_message("upstream %s: connected", upstream->name);
		scan(upstream); /* puts the newest first */
	}
	/* The recorder has stopped by then, and the goodbye tells why no answer comes. */
	if (upstream->departure.handler) {
		ship_hatch_pause(&upstream->hatch);
		return depart(upstream, now);
	}
	ship_hatch_turn(&upstream->hatch);
	next = ship_nodes_turn(&upstream->nodes, upstream->link->collector, upstream->session,
			       upstream->name);
	due = ship_sender_turn(&upstream->sender, upstream->session);
	return MIN(next, due);
}

static void on_turn(void *user, int error)
{
	struct ship_upstream *upstream = user;
	int64_t now = clock_ns(CLOCK_MONOTONIC), next;

	if (error < 0) {
		fail(upstream, session_error(upstream->session));
		return;
	}
	if (!session_is_ready(upstream->session))
		return;
	next = converse(upstream, now);
	if (next < INT64_MAX)
		loop_timer_arm(upstream->timer, MAX(next - now, 0));
	ship_ledger_update(upstream->ledger);
}

static int begin_session(struct ship_upstream *upstream, int socket)
{
	struct link *link = upstream->link;
	struct session_options options = { .dialed = true,
					   .node = link->settings->node_name,
					   .features = link_features,
					   .message_max = LINK_MESSAGE_MAX };
	struct transport *transport;
	struct session *session;
	int r = transport_connect(link->tls, socket, upstream->address.host, MAY_COLLECT,
				  &transport);

	if (r == 0)
		r = session_new(transport, &options, &session);
	if (r == 0)
		r = driver_new(link->loop, session, on_turn, upstream, &upstream->driver);
	if (r == 0)
		r = ship_hatch_open(&upstream->hatch, link, session, upstream->driver);
	if (r == 0)
		upstream->session = session;
	return r;
}

static void on_connector(void *user, uint32_t events)
{
	struct ship_upstream *upstream = user;
	int r = connector_finish(upstream->connector);

	(void)events;
	if (r == -EAGAIN)
		return;
	disconnect(upstream);
	if (r >= 0)
		r = begin_session(upstream, r);
	if (r < 0)
		fail(upstream, connector_explain(r));
}

static void start_connecting(struct ship_upstream *upstream)
{
	int r = connector_start(&upstream->address, clock_ns(CLOCK_MONOTONIC) + CONNECT_NS);

	if (r >= 0) {
		upstream->connector = r;
		r = loop_watch(upstream->link->loop, r, POLLIN, on_connector, upstream,
			       &upstream->connecting);
	}
	if (r < 0)
		fail(upstream, connector_explain(r));
}

static void on_departure_timer(struct ship_upstream *upstream)
{
	struct departure *departure = &upstream->departure;
	int64_t left = departure->latest - clock_ns(CLOCK_MONOTONIC);

	if (left > 0 && (upstream->driver || upstream->connecting)) {
		loop_timer_arm(upstream->timer, left);
		if (upstream->driver)
			driver_wake(upstream->driver);
		return;
	}
	if (upstream->session)
		session_goodbye(upstream->session, NULL);
	disconnect(upstream);
	TAKE(departure->handler)(departure->user);
}

static void on_timer(void *user)
{
	struct ship_upstream *upstream = user;

	if (upstream->departure.handler)
		on_departure_timer(upstream);
	else if (upstream->driver)
		driver_wake(upstream->driver);
	else if (!upstream->connecting && !upstream->departure.latest)
		start_connecting(upstream);
}

int ship_upstream_new(struct link *link, const struct address *address, struct ship_upstream **out)
{
	struct ship_upstream *upstream = calloc(1, sizeof(*upstream));
	int r;

	if (!upstream)
		return -ENOMEM;
	upstream->link = link;
	upstream->address = *address;
	upstream->connector = -1;
	upstream->sender.backlog = &upstream->backlog;
	upstream->sender.address = address_format(address, upstream->name);
	upstream->sender.cap.rate = link->settings->remote_bandwidth;
	ship_backlog_init(&upstream->backlog, link->store->path,
			  link->settings->remote_send_windows);
	r = loop_timer(link->loop, on_timer, upstream, &upstream->timer);
	if (r == 0)
		r = loop_timer(link->loop, scan, upstream, &upstream->rescan);
	if (r == 0)
		r = ship_ledger_open(link->loop, &upstream->backlog, upstream->name,
				     &upstream->ledger);
	if (r < 0) {
		ship_upstream_free(upstream);
		return r;
	}
	loop_timer_arm(upstream->timer, 0);
	*out = upstream;
	return 0;
}

void ship_upstream_free(struct ship_upstream *upstream)
{
	if (!upstream)
		return;
	disconnect(upstream);
	ship_ledger_close(upstream->ledger);
	ship_backlog_free(&upstream->backlog);
	loop_source_free(upstream->timer);
	loop_source_free(upstream->rescan);
	free(upstream);
}

const char *ship_upstream_name(const struct ship_upstream *upstream)
{
	return upstream->name;
}

void ship_upstream_notice(struct ship_upstream *upstream, enum store_folder folder,
			  const char *name, bool has_come)
{
	if (!name)
		scan(upstream);
	else if (ship_backlog_notice(&upstream->backlog, folder, name, has_come) < 0)
		loop_timer_arm(upstream->rescan, RESCAN_NS);
	ship_ledger_update(upstream->ledger);
	if (upstream->driver)
		driver_wake(upstream->driver);
}

void ship_upstream_recheck(struct ship_upstream *upstream)
{
	struct tls_connection *tls =
		upstream->session ? transport_tls(session_transport(upstream->session)) : NULL;

	if (!tls || tls_recheck(tls) == 0)
		return;
	session_goodbye(upstream->session, tls_problem(tls));
	fail(upstream, tls_problem(tls));
}

void ship_upstream_reload(struct ship_upstream *upstream)
{
	const struct settings *settings = upstream->link->settings;

	upstream->sender.cap = (struct ship_cap){ .rate = settings->remote_bandwidth };
	upstream->backlog.windows = settings->remote_send_windows;
	if (!upstream->driver) {
		upstream->failures = 0;
		loop_timer_arm(upstream->timer, 0);
	}
	scan(upstream);
}

void ship_upstream_leave(struct ship_upstream *upstream, int64_t enough, int64_t latest,
			 loop_handler *handler, void *user)
{
	upstream->departure = (struct departure){ enough, latest, handler, user, NULL };
	loop_timer_arm(upstream->timer, 0);
	/* The collector may be back, and the back-off has no time left to find that out. */
	if (!upstream->driver && !upstream->connecting)
		start_connecting(upstream);
}

Pb__UpstreamStatus *ship_upstream_describe(const struct ship_upstream *upstream,
					   struct arena *arena)
{
	Pb__UpstreamStatus *status = arena_message(arena, &pb__upstream_status__descriptor);

	if (!status)
		return NULL;
	status->address = arena_printf(arena, "%s", upstream->name);
	status->connected = upstream->greeted != 0;
	status->error = arena_printf(arena, "%s",
				     status->connected ? upstream->sender.error : upstream->error);
	ship_backlog_measure(&upstream->backlog, &status->backlog_files, &status->backlog_bytes);
	status->sent_bytes = upstream->sender.sent_bytes;
	status->acknowledged = upstream->sender.acknowledged;
	status->aged_out_files = upstream->backlog.aged_out_files;
	status->aged_out_bytes = upstream->backlog.aged_out_bytes;
	status->rejected_files = upstream->backlog.rejected_files;
	return status->address && status->error ? status : NULL;
}
