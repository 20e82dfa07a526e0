#include "common/remote/dial.h"

#include "common/net/client.h"
#include "common/util/os.h"

int dial_turn(struct session *session, int64_t deadline)
{
	struct pollfd fds[2];
	size_t count;
	int r = session_flush(session);

	if (r < 0)
		return r;
	/* Checked first, or a peer that keeps talking could hold us for ever. */
	if (clock_ns(CLOCK_MONOTONIC) >= deadline)
		return -ETIMEDOUT;
	count = session_poll(session, fds);
	r = poll_until(fds, count, MIN(deadline, session_deadline(session)));
	return r < 0 && r != -ETIMEDOUT ? r : session_pump(session);
}

int dial_greet(struct session *session, int64_t deadline)
{
	int r = 0;

	while (r == 0 && !session_is_ready(session))
		r = dial_turn(session, deadline);
	return r;
}

int dial_request(struct session *session, const Pb__Request *request, int64_t deadline,
		 struct stream **out)
{
	CLEANUP(stream_closep) struct stream *stream = NULL;
	int r = 0;

	while (r == 0 && (r = session_open(session, &stream)) == -EAGAIN)
		r = dial_turn(session, deadline);
	if (r == 0)
		r = stream_send(stream, &request->base);
	if (r == 0)
		r = session_flush(session);
	if (r == 0)
		*out = TAKE(stream);
	return r;
}

int dial_next(struct session *session, struct stream *stream, int64_t deadline, Pb__Reply **reply)
{
	int r, failure = 0;

	/* The turn that ends a session may also have brought the reply. */
	while ((r = stream_receive(stream, &pb__reply__descriptor, reply)) == -EAGAIN && !failure)
		failure = dial_turn(session, deadline);
	return r == -EAGAIN ? failure : r;
}
