/* The blocking client over TLS, against a thread that answers as many bytes as a request's id. */
#include "common/remote/dial.h"

#include <pthread.h>
#include <sys/socket.h>

#include "common/net/client.h"
#include "common/util/os.h"
#include "tests/support/certs.h"
#include "tests/support/test.h"

#define PIECE 50000
#define UNANSWERED UINT64_MAX

static uint8_t pattern[PIECE];

struct ends {
	struct tls *client_tls, *server_tls;
	struct session *client, *server;
	pthread_t thread;
};

/* Returns whether the answer is complete. */
static bool answer(struct stream *stream, uint64_t *left)
{
	Pb__Piece piece = PB__PIECE__INIT;
	Pb__Reply reply = PB__REPLY__INIT;

	if (*left == UNANSWERED)
		return stream_is_abandoned(stream);
	reply.what_case = PB__REPLY__WHAT_PIECE;
	reply.piece = &piece;
	for (; *left && stream_has_room(stream); *left -= piece.data.len) {
		piece.data = (ProtobufCBinaryData){ MIN(*left, PIECE), pattern };
		stream_send(stream, &reply.base);
	}
	return !*left;
}

static void *serve(void *session)
{
	Pb__Request *request = NULL;
	struct stream *stream = NULL;

	while (dial_turn(session, DIAL_FOREVER) == 0) {
		if (!stream && !(stream = session_accept(session)))
			continue;
		if (!request && stream_receive(stream, &pb__request__descriptor, &request) != 1)
			continue;
		if (!answer(stream, &request->id))
			continue;
		pb__request__free_unpacked(TAKE(request), NULL);
		stream_close(TAKE(stream));
	}
	return NULL;
}

static struct tls *tls_from(const char *identity)
{
	CLEANUP(buffer_free) struct buffer problem = { 0 };
	struct tls *tls;

	assert_int(tls_new(&tls, &(struct tls_options){ .identity = identity }, &problem), 0);
	return tls;
}

static struct ends ends_open(const char *reader)
{
	struct ends ends = { .client_tls = tls_from(reader),
			     .server_tls = tls_from(identity_for("node", "web-3")) };
	struct transport *near, *far;
	int fds[2];

	random_fill(pattern, sizeof(pattern));
	assert_int(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
	assert_int(transport_connect(ends.client_tls, fds[0], "localhost", MAY_SERVE, &near), 0);
	assert_int(transport_accept(ends.server_tls, fds[1], MAY_READ, &far), 0);
	assert_int(session_new(near, &(struct session_options){ .dialed = true }, &ends.client), 0);
	assert_int(session_new(far, &(struct session_options){ .streams = 1 }, &ends.server), 0);
	assert_int(pthread_create(&ends.thread, NULL, serve, ends.server), 0);
	return ends;
}

static void ends_close(struct ends *ends)
{
	session_free(ends->client);
	pthread_join(ends->thread, NULL);
	session_free(ends->server);
	tls_free(ends->client_tls);
	tls_free(ends->server_tls);
}

static int call(struct ends *ends, uint64_t size, int64_t deadline)
{
	CLEANUP(stream_closep) struct stream *stream = NULL;
	CLEANUP(reply_freep) Pb__Reply *reply = NULL;
	Pb__Request request = PB__REQUEST__INIT;
	int r;

	request.id = size;
	assert_int(dial_request(ends->client, &request, DIAL_FOREVER, &stream), 0);
	r = dial_next(ends->client, stream, deadline, &reply);
	return r <= 0 ? r : (int)reply->piece->data.len;
}

TEST(dial, a_long_answer_arrives_whole)
{
	CLEANUP(ends_close) struct ends ends = ends_open(identity_for("reader", "ann"));
	CLEANUP(stream_closep) struct stream *stream = NULL;
	Pb__Request request = PB__REQUEST__INIT;
	Pb__Reply *reply;
	size_t total = 0;
	int r;

	request.id = 64 << 20;
	assert_int(dial_request(ends.client, &request, DIAL_FOREVER, &stream), 0);
	while ((r = dial_next(ends.client, stream, DIAL_FOREVER, &reply)) == 1) {
		assert_int(memcmp(reply->piece->data.data, pattern, reply->piece->data.len), 0);
		total += reply->piece->data.len;
		reply_free(reply);
	}
	assert_int(r, 0);
	assert_int(total, request.id);
}

TEST(dial, a_call_that_fails_leaves_the_session_usable)
{
	CLEANUP(ends_close) struct ends ends = ends_open(identity_for("reader", "ann"));

	assert_int(call(&ends, 0, DIAL_FOREVER), 0);
	assert_int(call(&ends, UNANSWERED, clock_ns(CLOCK_MONOTONIC) + 50 * NS_PER_MS), -ETIMEDOUT);
	for (int size = 1; size < 100; size++)
		assert_int(call(&ends, (uint64_t)size, DIAL_FOREVER), size);
}

TEST(dial, a_refused_certificate_is_explained)
{
	CLEANUP(ends_close) struct ends ends = ends_open(identity_expired("reader", "ann"));

	assert_int(dial_greet(ends.client, DIAL_FOREVER), -EACCES);
	assert_contains(session_error(ends.client), "expired");
}
