/*
 * A session for a program that can wait. Deadlines are on CLOCK_MONOTONIC and give -ETIMEDOUT. With
 * DIAL_FOREVER a wait still ends when the peer stalls. session_error() explains a failed session.
 */
#pragma once

#include "common/remote/session.h"
#include "proto/wire/control.pb-c.h"

#define DIAL_FOREVER INT64_MAX

/* Waits for the handshake and the peer's Hello. */
int dial_greet(struct session *session, int64_t deadline);
/* One turn: flushes, waits for an event, and pumps. */
int dial_turn(struct session *session, int64_t deadline);

/* Opens a stream with its request. */
int dial_request(struct session *session, const Pb__Request *request, int64_t deadline,
		 struct stream **out);
/* Waits for the next reply: 1, or 0 at the end, or fails as stream_receive(). */
int dial_next(struct session *session, struct stream *stream, int64_t deadline, Pb__Reply **reply);
