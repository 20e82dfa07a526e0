#include "common/remote/responder.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/queue.h>

#define EVENTS_MAX 32
#define TOO_LARGE "its answer is too large to send; ask for less, or ask it directly"

struct exchange {
	struct stream *stream;
	struct answer *answer; /* NULL until the request has come */
	TAILQ_ENTRY(exchange) link;
};

struct responder {
	struct session *session;
	struct answerer *answerer;
	request_handler *handler;
	void *user;
	int epoll;
	TAILQ_HEAD(, exchange) exchanges;
};

int responder_new(struct session *session, struct answerer *answerer, request_handler *handler,
		  void *user, struct responder **out)
{
	AUTO_CLOSE int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct responder *responder = epoll < 0 ? NULL : malloc(sizeof(*responder));

	if (!responder)
		return last_error();
	*responder = (struct responder){ .session = session,
					 .answerer = answerer,
					 .handler = handler,
					 .user = user,
					 .epoll = take_fd(&epoll) };
	TAILQ_INIT(&responder->exchanges);
	*out = responder;
	return 0;
}

static void exchange_end(struct responder *responder, struct exchange *exchange, int error)
{
	if (exchange->stream && error < 0)
		stream_reset(exchange->stream, error == -EMSGSIZE ? TOO_LARGE : strerror(-error));
	else if (exchange->stream)
		stream_close(exchange->stream);
	answer_free(exchange->answer);
	TAILQ_REMOVE(&responder->exchanges, exchange, link);
	free(exchange);
}

void responder_free(struct responder *responder)
{
	if (!responder)
		return;
	for (struct exchange *next, *it = TAILQ_FIRST(&responder->exchanges); it; it = next) {
		next = TAILQ_NEXT(it, link);
		exchange_end(responder, it, -ECANCELED);
	}
	close(responder->epoll);
	free(responder);
}

void responder_dismiss(struct stream *stream, const Pb__Request *request, const char *why)
{
	Pb__Reply reply = PB__REPLY__INIT;

	reply.id = request->id;
	reply.error = (char *)why;
	stream_send(stream, &reply.base);
	stream_close(stream);
}

static int take_request(struct responder *responder, struct exchange *exchange)
{
	Pb__Request *request = NULL;
	int r = stream_receive(exchange->stream, &pb__request__descriptor, &request);

	if (r <= 0)
		return r;
	r = 0;
	if (responder->handler && responder->handler(responder->user, exchange->stream, request))
		exchange->stream = NULL;
	else
		r = answer_new(responder->answerer, request, &exchange->answer);
	pb__request__free_unpacked(request, NULL);
	return r;
}

/* Just once, so that replies for which the stream has no room wake nobody. */
static int await_answer(const struct responder *responder, const struct answer *answer)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT };

	if (epoll_ctl(responder->epoll, EPOLL_CTL_MOD, answer_fd(answer), &event) < 0 &&
	    epoll_ctl(responder->epoll, EPOLL_CTL_ADD, answer_fd(answer), &event) < 0)
		return last_error();
	return -EAGAIN;
}

/* -EAGAIN until it is over. */
static int exchange_advance(struct responder *responder, struct exchange *exchange)
{
	int r = exchange->answer ? 0 : take_request(responder, exchange);
	const Pb__Reply *reply;

	if (!exchange->answer || stream_is_abandoned(exchange->stream))
		return r;
	while (stream_has_room(exchange->stream)) {
		if ((r = answer_next(exchange->answer, &reply)) <= 0)
			return r == -EAGAIN ? await_answer(responder, exchange->answer) : r;
		if ((r = stream_send(exchange->stream, &reply->base)) < 0)
			return r;
	}
	return -EAGAIN;
}

static void accept_streams(struct responder *responder)
{
	for (struct stream *stream; (stream = session_accept(responder->session));) {
		struct exchange *exchange = calloc(1, sizeof(*exchange));

		if (!exchange) {
			stream_reset(stream, strerror(ENOMEM));
			continue;
		}
		exchange->stream = stream;
		TAILQ_INSERT_TAIL(&responder->exchanges, exchange, link);
	}
}

void responder_turn(struct responder *responder)
{
	struct epoll_event events[EVENTS_MAX];

	if (!TAILQ_EMPTY(&responder->exchanges))
		epoll_wait(responder->epoll, events, EVENTS_MAX, 0);
	accept_streams(responder);
	for (struct exchange *next, *it = TAILQ_FIRST(&responder->exchanges); it; it = next) {
		int r = exchange_advance(responder, it);

		next = TAILQ_NEXT(it, link);
		if (r != -EAGAIN)
			exchange_end(responder, it, r);
	}
}

int responder_fd(const struct responder *responder)
{
	return responder->epoll;
}
