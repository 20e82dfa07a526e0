/*
 * A stream's credit covers what has arrived and what may yet, so it bounds the memory. It starts
 * small and grows as messages are taken, as far as the session's window allows.
 *
 * Each end sends one CLOSE, its last frame. The opener counts a stream against the peer's limit
 * until it has the peer's, so the two never disagree on whether another may be opened.
 */
#include <string.h>

#include "common/remote/session_private.h"
#include "common/util/text.h"
#include "proto/file/unpack.h"

#define PREFIX sizeof(uint32_t)
#define ROOM ((size_t)128 << 10)

/* Moves what is left only when that costs no more than what was taken. */
static uint8_t *queue_reserve(struct byte_queue *queue, size_t size)
{
	size_t left = queue_size(queue);

	if (queue->taken && queue->taken >= left) {
		memmove(queue->bytes.data, queue_head(queue), left);
		queue->bytes.size = left;
		queue->taken = 0;
	}
	return buffer_reserve(&queue->bytes, size);
}

bool stream_number_is_ours(const struct session *session, uint32_t number)
{
	return (number % 2 == 1) == session->options.dialed;
}

static unsigned *count_of(const struct stream *stream)
{
	struct session *session = stream->session;

	return stream_number_is_ours(session, stream->number) ? &session->own_streams
							      : &session->peer_streams;
}

struct stream *stream_new(struct session *session, uint32_t number)
{
	struct stream *stream = malloc(sizeof(*stream));

	if (!stream)
		return NULL;
	*stream = (struct stream){ .session = session,
				   .number = number,
				   .may_send = STREAM_CREDIT,
				   .may_receive = STREAM_CREDIT };
	TAILQ_INSERT_TAIL(&session->streams, stream, link);
	++*count_of(stream);
	return stream;
}

void stream_free(struct stream *stream)
{
	--*count_of(stream);
	TAILQ_REMOVE(&stream->session->streams, stream, link);
	queue_drop(&stream->in);
	queue_drop(&stream->out);
	buffer_free(&stream->reason);
	buffer_free(&stream->peer_reason);
	free(stream);
}

static size_t longest_sent(const struct stream *stream)
{
	const Pb__Hello *peer = stream->session->peer;

	return stream_number_is_ours(stream->session, stream->number)
		       ? peer->message_max
		       : MAX(peer->message_max, peer->reply_max);
}

static size_t longest_received(const struct stream *stream)
{
	const struct session_options *options = &stream->session->options;

	return stream_number_is_ours(stream->session, stream->number)
		       ? MAX(options->message_max, options->reply_max)
		       : options->message_max;
}

int stream_add_message(struct stream *stream, size_t size, uint8_t **body)
{
	uint32_t length = (uint32_t)size;
	uint8_t *room;

	if (stream_is_abandoned(stream))
		return -EPIPE;
	if (size > longest_sent(stream))
		return -EMSGSIZE;
	room = queue_reserve(&stream->out, PREFIX + size);
	if (!room)
		return -ENOMEM;
	memcpy(room, &length, PREFIX);
	stream->out.bytes.size += PREFIX + size;
	stream->session->unflushed = true;
	*body = room + PREFIX;
	return 0;
}

int stream_send(struct stream *stream, const ProtobufCMessage *message)
{
	uint8_t *body;
	int r = stream_add_message(stream, protobuf_c_message_get_packed_size(message), &body);

	if (r == 0)
		protobuf_c_message_pack(message, body);
	return r;
}

bool stream_has_room(struct stream *stream)
{
	stream->wants_room = queue_size(&stream->out) >= ROOM && !stream_is_abandoned(stream);
	return !stream->wants_room;
}

uint8_t *stream_reserve_input(struct stream *stream, size_t size)
{
	return queue_reserve(&stream->in, size);
}

/* Of the first message that waits, with its prefix, as far as that is known. */
static size_t next_size(const struct stream *stream)
{
	uint32_t length = 0;

	if (queue_size(&stream->in) >= PREFIX)
		memcpy(&length, queue_head(&stream->in), PREFIX);
	return PREFIX + length;
}

/* Has the credit cover `needed` bytes from the start of what waits, and the usual amount. */
static void grant(struct stream *stream, size_t needed)
{
	size_t covered = queue_size(&stream->in) + stream->may_receive;
	size_t wanted = MAX(STREAM_CREDIT + stream->share, needed);

	if (stream->peer_ended || (covered >= needed && covered > wanted / 4 * 3))
		return;
	stream->may_receive += wanted - covered;
	stream->grant += wanted - covered;
	stream->session->unflushed = true;
}

void stream_top_up(struct stream *stream)
{
	grant(stream, 0);
}

/* No stream gets more than half of the window, so that one which stalls leaves some. */
static void widen(struct stream *stream, size_t taken)
{
	struct session *session = stream->session;
	size_t window = session->options.window;
	size_t more = MIN(window / 2 - stream->share, window - session->window_used);

	more = MIN(more, 4 * taken);
	stream->share += more;
	session->window_used += more;
}

static int explain_lack(const struct stream *stream)
{
	if (stream->peer_ended)
		return queue_size(&stream->in) ? -EBADMSG : 0;
	if (stream->peer_closed)
		return -ECONNABORTED;
	return stream->session->failure ? stream->session->failure : -EAGAIN;
}

int stream_receive_bytes(struct stream *stream, const uint8_t **data, size_t *size)
{
	size_t whole = next_size(stream);

	if (whole - PREFIX > longest_received(stream))
		return session_refuse(stream->session, -EPROTO, "an oversized message");
	if (queue_size(&stream->in) < whole) {
		grant(stream, whole);
		return explain_lack(stream);
	}
	*data = queue_head(&stream->in) + PREFIX;
	*size = whole - PREFIX;
	stream->in.taken += whole;
	widen(stream, whole);
	stream_top_up(stream);
	return 1;
}

int stream_receive(struct stream *stream, const ProtobufCMessageDescriptor *type, void *message)
{
	const uint8_t *data = NULL;
	size_t size = 0;
	void *decoded;
	int r = stream_receive_bytes(stream, &data, &size);

	if (r <= 0)
		return r;
	decoded = message_unpack_or_null(type, data, size);
	if (!decoded)
		return -EBADMSG;
	memcpy(message, &decoded, sizeof(decoded));
	return 1;
}

bool stream_is_abandoned(const struct stream *stream)
{
	return stream->peer_closed || stream->session->failure;
}

const char *stream_error(const struct stream *stream)
{
	if (stream->peer_reason.size && !stream->peer_reason.failed)
		return (const char *)stream->peer_reason.data;
	if (stream->peer_closed && !stream->session->failure)
		return "it gave the request up";
	return session_error(stream->session);
}

/* What still arrives is dropped and credited, or two ends that both close could wait for ever. */
static void release(struct stream *stream)
{
	stream->released = true;
	stream->wants_room = false;
	stream->session->window_used -= stream->share;
	stream->share = 0;
	queue_drop(&stream->in);
	stream_top_up(stream);
	stream->session->unflushed = true;
}

void stream_close(struct stream *stream)
{
	if (!stream)
		return;
	stream->ending = true;
	release(stream);
}

void stream_reset(struct stream *stream, const char *reason)
{
	if (!stream)
		return;
	if (reason)
		buffer_append(&stream->reason, reason, strnlen(reason, PACKET_REASON_MAX));
	queue_drop(&stream->out);
	release(stream);
}

static void free_if_done(struct stream *stream)
{
	bool ours = stream_number_is_ours(stream->session, stream->number);

	if (!stream->close_sent || (ours && !stream->peer_closed))
		return;
	/* Someone may be waiting to open another. */
	if (ours && stream->session->own_streams >= stream->session->peer->streams)
		stream->session->again = true;
	stream_free(stream);
}

void stream_take_close(struct stream *stream, const char *reason, size_t size)
{
	stream->peer_closed = true;
	if (size) {
		text_escape(&stream->peer_reason, reason, size);
		buffer_string(&stream->peer_reason);
	}
	queue_drop(&stream->out);
	free_if_done(stream);
}

static void emit_data(struct stream *stream, struct buffer *out)
{
	size_t size = MIN(MIN(queue_size(&stream->out), stream->may_send), PACKET_DATA_MAX);

	if (!size)
		return;
	packet_append(out, PACKET_DATA, stream->number, queue_head(&stream->out), size);
	stream->out.taken += size;
	stream->may_send -= size;
	if (stream->wants_room && stream_has_room(stream))
		stream->session->again = true;
}

bool stream_emit(struct stream *stream, struct buffer *out)
{
	uint32_t credit = (uint32_t)stream->grant;
	size_t before = out->size;

	if (stream->close_sent)
		return false;
	if (credit && !stream->peer_closed)
		packet_append(out, PACKET_CREDIT, stream->number, &credit, sizeof(credit));
	stream->grant = 0;
	emit_data(stream, out);
	if (queue_size(&stream->out))
		return out->size > before;
	if (stream->released) {
		if (stream->ending && !stream->peer_closed)
			packet_append(out, PACKET_END, stream->number, NULL, 0);
		packet_append(out, PACKET_CLOSE, stream->number, stream->reason.data,
			      stream->reason.size);
		stream->close_sent = true;
		free_if_done(stream);
	}
	return out->size > before;
}
