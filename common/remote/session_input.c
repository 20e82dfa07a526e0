/* What a session receives. A header is judged before any of its body is read or given memory. */
#include <stdio.h>
#include <string.h>

#include "common/remote/session_private.h"
#include "common/util/os.h"
#include "common/util/text.h"
#include "proto/file/unpack.h"

/* Of one turn. A read counts for at least READ_COST, so that tiny frames end a turn too. */
#define TURN_BYTES ((size_t)256 << 10)
#define READ_COST ((size_t)512)

static int breach(struct session *session, const char *what)
{
	return session_refuse(session, -EPROTO, what);
}

static struct stream *find_stream(const struct session *session)
{
	struct stream *stream;

	TAILQ_FOREACH(stream, &session->streams, link)
		if (stream->number == session->header.stream)
			return stream;
	return NULL;
}

static int refuse_version(struct session *session, const Pb__Hello *hello)
{
	char what[160];

	snprintf(what, sizeof(what),
		 "a Hello for protocol versions %u to %u, but flightrec %s speaks only %u; "
		 "upgrade the older end",
		 hello->lowest_version, hello->highest_version, FLIGHTREC_VERSION, SESSION_VERSION);
	return session_refuse(session, -EPROTONOSUPPORT, what);
}

static int take_hello(struct session *session)
{
	Pb__Hello *hello = message_unpack_or_null(&pb__hello__descriptor, session->body.data,
						  session->body.size);

	if (!hello)
		return breach(session, "a malformed Hello");
	if (hello->lowest_version > SESSION_VERSION || hello->highest_version < SESSION_VERSION) {
		refuse_version(session, hello);
		pb__hello__free_unpacked(hello, NULL);
		return session->failure;
	}
	session->peer = hello;
	return 0;
}

static int take_goodbye(struct session *session)
{
	CLEANUP(buffer_free) struct buffer reason = { 0 };

	if (!session->body.size)
		return session_fail(session, -ESHUTDOWN, "it said goodbye");
	text_escape(&reason, (const char *)session->body.data, session->body.size);
	return session_fail(session, -ESHUTDOWN, "it hung up: %s", buffer_string(&reason));
}

/* The quickest round trip measures best, until another shows that a clock has moved. */
static int take_pong(struct session *session)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC), trip, offset;
	struct packet_pong pong;

	memcpy(&pong, session->body.data, sizeof(pong));
	if (pong.token < session->started || pong.token > now)
		return breach(session, "a pong for no ping");
	if (session->pongs_wanted && --session->pongs_wanted)
		session->ping_due = session->unflushed = true;
	/* Times that no clock shows would overflow below. */
	if (pong.time < 0 || pong.time > INT64_MAX / 4 * 3)
		return 0;
	trip = MAX(now - pong.token, 1);
	offset = pong.time - (clock_ns(CLOCK_REALTIME) - trip / 2);
	if (!session->round_trip || trip <= session->round_trip ||
	    llabs(offset - session->clock_offset) > (trip + session->round_trip) / 2) {
		session->clock_offset = offset;
		session->round_trip = trip;
	}
	return 0;
}

static int take_open(struct session *session)
{
	uint32_t number = session->header.stream;

	if (stream_number_is_ours(session, number) || number <= session->last_peer_number)
		return breach(session, "a stream with the wrong number");
	if (session->peer_streams >= session->options.streams)
		return breach(session, "too many streams");
	session->last_peer_number = number;
	return stream_new(session, number) ? 0 : -ENOMEM;
}

static int take_for_stream(struct session *session, struct stream *stream)
{
	uint32_t credit;

	switch (session->header.type) {
	case PACKET_CREDIT:
		memcpy(&credit, session->body.data, sizeof(credit));
		stream->may_send += credit;
		if (stream->may_send > UINT32_MAX)
			return breach(session, "too much credit");
		break;
	case PACKET_END:
		stream->peer_ended = true;
		break;
	case PACKET_CLOSE:
		stream_take_close(stream, (const char *)session->body.data, session->body.size);
		break;
	default:
		break;
	}
	return 0;
}

static int take_packet(struct session *session)
{
	struct stream *stream;

	switch (session->header.type) {
	case PACKET_HELLO:
		return take_hello(session);
	case PACKET_GOODBYE:
		return take_goodbye(session);
	case PACKET_PING:
		memcpy(&session->pong_token, session->body.data, sizeof(session->pong_token));
		session->pong_due = true;
		return 0;
	case PACKET_PONG:
		return take_pong(session);
	case PACKET_OPEN:
		return take_open(session);
	default:
		stream = find_stream(session);
		return stream ? take_for_stream(session, stream) : 0;
	}
}

/* Frames for a stream that we have closed and forgotten were on their way, and are dropped. */
static const char *check_for_stream(const struct session *session)
{
	const struct packet_header *header = &session->header;
	const struct stream *stream = find_stream(session);

	if (!stream)
		return stream_number_is_ours(session, header->stream) ||
				       header->stream > session->last_peer_number
			       ? "a frame for a stream that is not open"
			       : NULL;
	if (stream->peer_closed || (stream->peer_ended && header->type == PACKET_DATA))
		return "a frame after the end of its stream";
	if (header->type == PACKET_DATA && header->length > stream->may_receive - stream->grant)
		return "more data than it had credit for";
	return NULL;
}

static const char *check_header(const struct session *session)
{
	const char *fault = packet_check(&session->header);
	uint32_t type = session->header.type;

	if (fault || type == PACKET_GOODBYE)
		return fault;
	if (type == PACKET_HELLO)
		return session->peer ? "a second Hello" : NULL;
	if (!session->peer)
		return "a frame before its Hello";
	return type > PACKET_OPEN ? check_for_stream(session) : NULL;
}

static ssize_t read_magic(struct session *session)
{
	char bytes[PACKET_MAGIC_SIZE];
	ssize_t n = transport_read(session->transport, bytes, sizeof(bytes) - session->magic_read);

	if (n <= 0)
		return n;
	if (memcmp(bytes, &PACKET_MAGIC[session->magic_read], (size_t)n) != 0)
		return breach(session, "something that is not flightrec's protocol");
	session->magic_read += (size_t)n;
	return n;
}

static ssize_t read_header(struct session *session)
{
	ssize_t n =
		transport_read(session->transport, (char *)&session->header + session->header_read,
			       sizeof(session->header) - session->header_read);
	const char *fault;

	if (n <= 0)
		return n;
	session->header_read += (size_t)n;
	fault = session->header_read == sizeof(session->header) ? check_header(session) : NULL;
	return fault ? breach(session, fault) : n;
}

static ssize_t read_data(struct session *session, size_t size)
{
	struct stream *stream = find_stream(session);
	bool wanted = stream && !stream->released;
	uint8_t unwanted[4096];
	uint8_t *room = wanted ? stream_reserve_input(stream, size) : unwanted;
	ssize_t n;

	if (!room)
		return -ENOMEM;
	n = transport_read(session->transport, room, wanted ? size : MIN(size, sizeof(unwanted)));
	if (n <= 0 || !stream)
		return n;
	stream->may_receive -= (size_t)n;
	if (wanted)
		stream->in.bytes.size += (size_t)n;
	else if (!stream->close_sent)
		stream_top_up(stream);
	return n;
}

static ssize_t read_control(struct session *session, size_t size)
{
	uint8_t *room = buffer_reserve(&session->body, size);
	ssize_t n = room ? transport_read(session->transport, room, size) : -ENOMEM;

	if (n > 0)
		session->body.size += (size_t)n;
	return n;
}

static ssize_t read_body(struct session *session)
{
	size_t left = session->header.length - session->body_read;
	ssize_t n = session->header.type == PACKET_DATA ? read_data(session, left)
							: read_control(session, left);

	if (n > 0)
		session->body_read += (size_t)n;
	return n;
}

/* One read, and what follows from it. Returns as transport_read(). */
static ssize_t read_some(struct session *session)
{
	ssize_t n;
	int r;

	if (session->magic_read < PACKET_MAGIC_SIZE)
		return read_magic(session);
	n = session->header_read < sizeof(session->header) ? read_header(session)
							   : read_body(session);
	if (n <= 0 || session->header_read < sizeof(session->header) ||
	    session->body_read < session->header.length)
		return n;
	r = take_packet(session);
	session->header_read = session->body_read = 0;
	buffer_clear(&session->body);
	return r < 0 ? r : n;
}

void session_read(struct session *session)
{
	size_t spent = 0;
	ssize_t n = 0;

	while (spent < TURN_BYTES && (n = read_some(session)) > 0)
		spent += MAX((size_t)n, READ_COST);
	if (spent) {
		session->heard = clock_ns(CLOCK_MONOTONIC);
		session->asked = 0;
	}
	if (n > 0)
		session->again = true;
	else if (n != -EAGAIN)
		session_fail_transport(session, n ? (int)n : -ECONNRESET);
	else if (session->write_error)
		session_fail_transport(session, session->write_error);
}
