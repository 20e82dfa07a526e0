/* Serves the streams that the other end of a session opens, each as fast as it is read. */
#pragma once

#include "common/remote/answer.h"
#include "common/remote/session.h"

struct responder;

/* Sees each request first. True if it has taken the stream, which is then not answered here. */
typedef bool request_handler(void *user, struct stream *stream, const Pb__Request *request);

/* The session must outlive it. handler can be NULL. */
int responder_new(struct session *session, struct answerer *answerer, request_handler *handler,
		  void *user, struct responder **out);
void responder_free(struct responder *responder);
DEFINE_CLEANUP(struct responder *, responder_free)

/* For each of the session's turns. */
void responder_turn(struct responder *responder);
/* Readable when it needs a turn that the session would not ask for. */
int responder_fd(const struct responder *responder);

/* Answers a request with only an error, which is "" for success, and gives its stream up. */
void responder_dismiss(struct stream *stream, const Pb__Request *request, const char *why);
