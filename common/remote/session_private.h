/* What session.c, session_input.c and stream.c share. */
#pragma once

#include <sys/queue.h>

#include "common/remote/session.h"
#include "proto/wire/packet.h"
#include "proto/wire/remote.pb-c.h"

/* Bytes that are added at one end and taken from the other. */
struct byte_queue {
	struct buffer bytes;
	size_t taken;
};

struct stream {
	TAILQ_ENTRY(stream) link;
	struct session *session;
	uint32_t number;
	struct byte_queue in, out;
	uint64_t may_send;  /* our credit */
	size_t may_receive; /* the peer's */
	size_t grant;       /* the part of that which it is yet to be told of */
	size_t share;       /* of the session's window */
	bool handed_out, released, wants_room;
	bool ending, close_sent;
	bool peer_ended, peer_closed;
	struct buffer reason, peer_reason;
};

struct session {
	struct transport *transport;
	struct session_options options;
	Pb__Hello *peer;
	int failure;
	char *error;
	bool secured; /* the transport's handshake is done */
	bool again;   /* the next turn need not wait for an event */

	TAILQ_HEAD(, stream) streams; /* in the order of their turns to send */
	unsigned own_streams, peer_streams;
	uint64_t next_number;
	uint32_t last_peer_number;
	size_t window_used;

	size_t magic_read, header_read, body_read;
	struct packet_header header;
	struct buffer body; /* unless it is data, which goes straight to its stream */

	struct byte_queue out;
	bool unflushed;
	bool full; /* the transport took only some of out */
	int write_error;

	int64_t started, heard, next_ping;
	int64_t asked;   /* when the first ping since `heard` was due, or 0 */
	int64_t trim_at; /* when to free empty buffers, or 0 */
	bool ping_due, pong_due;
	unsigned pongs_wanted; /* to refine the clock offset */
	int64_t pong_token;
	int64_t clock_offset, round_trip; /* the latter is 0 until measured */
};

static inline size_t queue_size(const struct byte_queue *queue)
{
	return queue->bytes.size - queue->taken;
}

static inline const uint8_t *queue_head(const struct byte_queue *queue)
{
	return queue->bytes.data + queue->taken;
}

static inline void queue_drop(struct byte_queue *queue)
{
	buffer_free(&queue->bytes);
	queue->taken = 0;
}

/* These two return the session's failure. The second also tells the peer what it has sent. */
int session_fail(struct session *session, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
int session_refuse(struct session *session, int error, const char *what);
int session_fail_transport(struct session *session, int error);
/* Reads a bounded amount. */
void session_read(struct session *session);

struct stream *stream_new(struct session *session, uint32_t number);
void stream_free(struct stream *stream);
bool stream_number_is_ours(const struct session *session, uint32_t number);
/* As stream_send(), for a message of that size which the caller fills in. */
int stream_add_message(struct stream *stream, size_t size, uint8_t **body);
/* Room at the end of what has arrived, for the caller to fill and add to in.bytes.size. */
uint8_t *stream_reserve_input(struct stream *stream, size_t size);
/* Grants the peer more credit if it is running low. */
void stream_top_up(struct stream *stream);
/* Takes one turn to send, and returns whether it had anything. It may free the stream. */
bool stream_emit(struct stream *stream, struct buffer *out);
/* It may free the stream. */
void stream_take_close(struct stream *stream, const char *reason, size_t size);
