/*
 * One request of a session, and the messages that follow it each way. These calls only move bytes
 * to and from queues, which the session fills and empties. Every stream that is opened or accepted
 * must be given up by stream_close() or stream_reset().
 */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#include "common/util/base.h"

/* What each end may send on a new stream before it is granted more. */
#define STREAM_CREDIT ((size_t)128 << 10)

struct stream;

/*
 * Queues a whole message, however much waits already. -EMSGSIZE if it is longer than the peer
 * takes, and -EPIPE once the peer has closed the stream or the session has ended.
 */
int stream_send(struct stream *stream, const ProtobufCMessage *message);
/*
 * Whether little is queued, or sending would fail. A sender of many messages sends while this
 * holds; when it holds again, the session's deadline comes at once.
 */
bool stream_has_room(struct stream *stream);

/*
 * 1 with the next message, which the caller frees; 0 at the peer's end; -EAGAIN; -ECONNABORTED if
 * the peer reset it; -EBADMSG; or the session's failure. Only receiving grants the peer credit.
 */
int stream_receive(struct stream *stream, const ProtobufCMessageDescriptor *type, void *message);
/* Likewise without decoding or copying: valid until the next receive, pump or flush. */
int stream_receive_bytes(struct stream *stream, const uint8_t **data, size_t *size);
/* Whether the peer has given the stream up, or the session has ended. */
bool stream_is_abandoned(const struct stream *stream);
/* The peer's reason for a reset, or else session_error(). Safe to print. */
const char *stream_error(const struct stream *stream);

/* Gives it up. What is queued is still sent, and then the end. */
void stream_close(struct stream *stream);
DEFINE_CLEANUP(struct stream *, stream_close)
/* Gives it up as failed, dropping what is queued. */
void stream_reset(struct stream *stream, const char *reason);
