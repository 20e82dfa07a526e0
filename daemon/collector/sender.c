#include "daemon/collector/sender.h"

#include <string.h>

#include "common/remote/responder.h"
#include "common/util/os.h"
#include "daemon/collector/parts.h"
#include "daemon/collector/relay.h"
#include "daemon/collector/transfer.h"

struct sender {
	struct transfer_source source;
	struct session *session;
	struct line line;
	struct node *node; /* NULL for a peer that has come only to read */
	bool said_goodbye;
	LIST_HEAD(, transfer) transfers;
};

static int enrol(struct sender *sender)
{
	struct collector *collector = sender->source.collector;
	struct node *node;
	int r;

	if (sender->node)
		return 0;
	r = node_get(collector, sender->source.peer.name, &node);
	if (r < 0)
		return r;
	sender->line.node = sender->node = node;
	node->relays = role_may(sender->source.peer.role, MAY_RELAY);
	node_connect(collector, node);
	session_refine_clock(sender->session);
	return 0;
}

int sender_new(struct collector *collector, struct session *session, const struct principal *peer,
	       loop_handler *wake, void *user, struct sender **out)
{
	struct sender *sender = malloc(sizeof(*sender));

	if (!sender)
		return -ENOMEM;
	*sender = (struct sender){
		.source = { .collector = collector, .peer = *peer, .wake = wake, .user = user },
		.session = session,
	};
	sender->line = (struct line){
		.session = session,
		.peer = &sender->source.peer,
		.answers = role_may(peer->role, MAY_SEND) &&
			   session_has_feature(session, LINE_FEATURE),
		.wake = wake,
		.user = user,
	};
	LIST_INSERT_HEAD(&collector->lines, &sender->line, link);
	/* If this fails, its first offer is told why. */
	if (peer->role == ROLE_NODE || sender->line.answers)
		enrol(sender);
	*out = sender;
	return 0;
}

void sender_free(struct sender *sender)
{
	if (!sender)
		return;
	for (struct transfer *next, *transfer = LIST_FIRST(&sender->transfers); transfer;
	     transfer = next) {
		next = LIST_NEXT(transfer, link);
		transfer_free(transfer);
	}
	if (sender->node)
		node_disconnect(sender->source.collector, sender->node, sender->said_goodbye);
	line_close(&sender->line);
	LIST_REMOVE(&sender->line, link);
	free(sender);
}

static int admit(struct sender *sender, struct buffer *problem)
{
	int r = principal_check(&sender->source.peer, MAY_SEND | MAY_RELAY, problem);

	if (r == 0 && (r = enrol(sender)) < 0)
		buffer_puts(
			problem,
			r == -EUSERS
				? "the collector has as many nodes as collector.max_nodes allows"
				: strerror(-r));
	return r;
}

void sender_take(struct sender *sender, struct stream *stream, const Pb__Request *request)
{
	CLEANUP(buffer_free) struct buffer problem = { 0 };
	struct transfer *transfer;

	if (admit(sender, &problem) < 0) {
		responder_dismiss(stream, request,
				  buffer_status(&problem) < 0 ? strerror(ENOMEM)
							      : buffer_string(&problem));
		return;
	}
	if (request->what_case == PB__REQUEST__WHAT_LEAVE) {
		sender->said_goodbye = true;
		responder_dismiss(stream, request, "");
		return;
	}
	if (request->what_case == PB__REQUEST__WHAT_RELAY) {
		responder_dismiss(
			stream, request,
			relay_take(sender->source.collector, &sender->source.peer, request->relay));
		return;
	}
	transfer = transfer_new(&sender->source, stream, request);
	if (transfer && transfer_turn(transfer))
		LIST_INSERT_HEAD(&sender->transfers, transfer, link);
	else
		transfer_free(transfer);
}

static void observe(struct sender *sender)
{
	struct collector *collector = sender->source.collector;
	int64_t offset, round_trip;

	if (node_hear(collector, sender->node, session_heard(sender->session)) &&
	    session_clock_offset(sender->session, &offset, &round_trip))
		node_set_offset(collector, sender->node, offset, round_trip);
}

void sender_turn(struct sender *sender)
{
	if (sender->node)
		observe(sender);
	line_turn(&sender->line);
	for (struct transfer *next, *transfer = LIST_FIRST(&sender->transfers); transfer;
	     transfer = next) {
		next = LIST_NEXT(transfer, link);
		if (transfer_turn(transfer))
			continue;
		LIST_REMOVE(transfer, link);
		transfer_free(transfer);
	}
}
