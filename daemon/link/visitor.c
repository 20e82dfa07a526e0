#include "daemon/link/visitor.h"

#include <string.h>

#include "common/remote/address.h"
#include "common/remote/responder.h"
#include "common/util/log.h"
#include "daemon/collector/sender.h"

#define VISITORS_MAX 4096

struct visitor {
	struct link *link;
	struct session *session;
	struct driver *driver;
	struct responder *responder;
	struct sender *sender; /* NULL on a node */
	struct loop_source *answers;
	char address[ADDRESS_TEXT_MAX];
	bool was_refused; /* which the log says once */
	LIST_ENTRY(visitor) entry;
};

static struct tls_connection *tls_of(const struct visitor *visitor)
{
	return transport_tls(session_transport(visitor->session));
}

static void visitor_free(struct visitor *visitor)
{
	LIST_REMOVE(visitor, entry);
	visitor->link->visitor_count--;
	loop_source_free(visitor->answers);
	sender_free(visitor->sender);
	responder_free(visitor->responder);
	driver_free(visitor->driver);
	free(visitor);
}

static bool is_for_collector(const Pb__Request *request)
{
	return request->what_case == PB__REQUEST__WHAT_OFFER ||
	       request->what_case == PB__REQUEST__WHAT_RELAY ||
	       request->what_case == PB__REQUEST__WHAT_LEAVE;
}

static bool refuses(struct visitor *visitor, struct stream *stream, const Pb__Request *request)
{
	CLEANUP(buffer_free) struct buffer problem = { 0 };
	unsigned right = is_for_collector(request) ? MAY_SEND : MAY_READ;

	if (principal_check(tls_peer(tls_of(visitor)), right, &problem) == 0)
		return false;
	if (!visitor->was_refused)
		log_message("refused %s: %s", visitor->address, buffer_string(&problem));
	visitor->was_refused = true;
	responder_dismiss(stream, request, buffer_string(&problem));
	return true;
}

static bool on_request(void *user, struct stream *stream, const Pb__Request *request)
{
	struct visitor *visitor = user;

	if (refuses(visitor, stream, request))
		return true;
	if (!is_for_collector(request))
		return false;
	if (visitor->sender)
		sender_take(visitor->sender, stream, request);
	else
		responder_dismiss(stream, request, "it was not started with --collector");
	return true;
}

static void on_turn(void *user, int error)
{
	struct visitor *visitor = user;

	if (error < 0) {
		visitor_free(visitor);
		return;
	}
	responder_turn(visitor->responder);
	if (visitor->sender)
		sender_turn(visitor->sender);
}

static void wake(void *user)
{
	struct visitor *visitor = user;

	driver_wake(visitor->driver);
}

static void on_answers(void *visitor, uint32_t events)
{
	(void)events;
	wake(visitor);
}

static int visitor_open(struct visitor *visitor)
{
	struct link *link = visitor->link;
	int r = responder_new(visitor->session, &link->answerer, on_request, visitor,
			      &visitor->responder);

	if (r == 0)
		r = loop_watch(link->loop, responder_fd(visitor->responder), POLLIN, on_answers,
			       visitor, &visitor->answers);
	if (r == 0 && link->collector)
		r = sender_new(link->collector, visitor->session, tls_peer(tls_of(visitor)), wake,
			       visitor, &visitor->sender);
	return r;
}

/* The rules can have changed, and a certificate expired, since the handshake. */
static bool is_still_good(struct session *session)
{
	struct tls_connection *tls = transport_tls(session_transport(session));

	if (tls_recheck(tls) == 0)
		return true;
	session_goodbye(session, tls_problem(tls));
	return false;
}

bool visitor_add(struct link *link, struct session *session, struct driver *driver,
		 const char *address)
{
	struct visitor *visitor;
	int r;

	driver_wake(driver);
	if (!is_still_good(session))
		return false;
	if (link->visitor_count >= VISITORS_MAX || !(visitor = malloc(sizeof(*visitor)))) {
		session_goodbye(session, "there are too many connections");
		return false;
	}
	*visitor = (struct visitor){ .link = link, .session = session };
	strncpy(visitor->address, address, sizeof(visitor->address) - 1);
	LIST_INSERT_HEAD(&link->visitors, visitor, entry);
	link->visitor_count++;
	if ((r = visitor_open(visitor)) < 0) {
		visitor_free(visitor);
		session_goodbye(session, strerror(-r));
		return false;
	}
	driver_redirect(visitor->driver = driver, on_turn, visitor);
	return true;
}

void visitor_recheck_all(struct link *link)
{
	for (struct visitor *next, *it = LIST_FIRST(&link->visitors); it; it = next) {
		next = LIST_NEXT(it, entry);
		if (is_still_good(it->session))
			continue;
		log_message("sent %s away: %s", it->address, tls_problem(tls_of(it)));
		visitor_free(it);
	}
}

void visitor_remove_all(struct link *link)
{
	for (struct visitor *next, *it = LIST_FIRST(&link->visitors); it; it = next) {
		next = LIST_NEXT(it, entry);
		session_goodbye(it->session, "it is stopping");
		visitor_free(it);
	}
}
