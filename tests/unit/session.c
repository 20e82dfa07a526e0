/* Two sessions that keep to the protocol. */
#include "common/util/os.h"
#include "tests/support/peer.h"
#include "tests/support/test.h"
#include "tests/unit/session_fixture.h"

#define DEFAULTS ((struct session_options){ 0 })
#define PIECE ((size_t)32 << 10)

static const uint8_t zeros[2 << 20];

static void send_text(struct stream *stream, const char *text)
{
	assert_int(peer_send(stream, text, strlen(text)), 0);
}

static void expect_text(struct stream *stream, const char *text)
{
	const uint8_t *data;
	size_t size;

	assert_int(stream_receive_bytes(stream, &data, &size), 1);
	cr_assert_str_eq(textf("%.*s", (int)size, data), text);
}

static int try_receive(struct stream *stream)
{
	const uint8_t *data;
	size_t size;

	return stream_receive_bytes(stream, &data, &size);
}

/* Sends until the peer's credit and the queue are full, and returns how much that took. */
static size_t fill(struct pair pair, struct stream *stream)
{
	size_t sent = 0;

	for (; stream_has_room(stream); sent += PIECE) {
		assert_int(peer_send(stream, zeros, PIECE), 0);
		pair_settle(pair);
		cr_assert_lt(sent, 64 << 20);
	}
	return sent;
}

static size_t drain(struct stream *stream)
{
	size_t count = 0;

	while (try_receive(stream) == 1)
		count++;
	return count;
}

TEST(session, a_feature_needs_both_ends)
{
	struct pair pair = pair_open(
		(struct session_options){ .features = LIST("a", "both"), .node = "laptop" },
		(struct session_options){ .features = LIST("both", "b") });

	cr_assert(session_has_feature(pair.client, "both"));
	cr_assert(session_has_feature(pair.server, "both"));
	cr_assert_not(session_has_feature(pair.client, "a"));
	cr_assert_not(session_has_feature(pair.client, "b"));
	cr_assert_str_eq(session_peer_node(pair.server), "laptop");
}

TEST(session, either_end_opens_streams)
{
	struct pair pair = pair_open(DEFAULTS, DEFAULTS);
	struct stream *up, *up_far, *down, *down_far;

	pair_stream(pair.client, pair.server, &up, &up_far);
	pair_stream(pair.server, pair.client, &down, &down_far);
	send_text(up, "up");
	send_text(up, "");
	send_text(down, "down");
	send_text(up_far, "answer");
	stream_close(down);
	pair_settle(pair);
	expect_text(up_far, "up");
	expect_text(up_far, "");
	assert_int(try_receive(up_far), -EAGAIN);
	expect_text(up, "answer");
	assert_int(try_receive(up), -EAGAIN);
	expect_text(down_far, "down");
	assert_int(try_receive(down_far), 0);
	assert_int(peer_send(down_far, "late", 4), -EPIPE);
}

TEST(session, interleaved_messages_of_any_size_arrive_whole)
{
	enum {
		STREAMS = 6,
		TOTAL = 3 << 20
	};
	struct pair pair = pair_open(DEFAULTS, (struct session_options){ .window = 1 << 18 });
	uint8_t *source = sandbox_own(malloc(TOTAL + STREAMS), free);
	struct stream *near[STREAMS], *far[STREAMS];
	size_t sent[STREAMS] = { 0 }, got[STREAMS] = { 0 }, left = (size_t)STREAMS * TOTAL;

	random_fill(source, TOTAL + STREAMS);
	for (size_t i = 0; i < STREAMS; i++)
		pair_stream(pair.client, pair.server, &near[i], &far[i]);
	while (left) {
		size_t i = random_below(STREAMS), size = random_below(1u << random_below(21));
		const uint8_t *data;

		size = MIN(size, TOTAL - sent[i]);
		if (size && stream_has_room(near[i])) {
			assert_int(peer_send(near[i], source + i + sent[i], size), 0);
			sent[i] += size;
		}
		pair_turn(pair);
		i = random_below(STREAMS);
		if (stream_receive_bytes(far[i], &data, &size) == 1) {
			assert_int(memcmp(data, source + i + got[i], size), 0);
			got[i] += size;
			left -= size;
		}
	}
}

TEST(session, a_stalled_stream_holds_up_no_other)
{
	struct pair pair = pair_open(DEFAULTS, DEFAULTS);
	struct stream *stalled, *stalled_far, *other, *other_far;
	size_t sent;

	pair_stream(pair.client, pair.server, &stalled, &stalled_far);
	pair_stream(pair.client, pair.server, &other, &other_far);
	sent = fill(pair, stalled);
	cr_assert_leq(sent, 3 * STREAM_CREDIT);
	send_text(other, "past");
	pair_settle(pair);
	expect_text(other_far, "past");
	sent -= drain(stalled_far) * PIECE;
	pair_settle(pair);
	assert_int(drain(stalled_far) * PIECE, sent);
	cr_assert(stream_has_room(stalled));
}

TEST(session, credit_grows_to_half_of_the_window)
{
	struct pair pair = pair_open(DEFAULTS, DEFAULTS);
	struct stream *near, *far;
	size_t in_flight = 0;

	pair_stream(pair.client, pair.server, &near, &far);
	for (int trip = 0; trip < 5; trip++) {
		fill(pair, near);
		in_flight = drain(far) * PIECE;
		pair_settle(pair);
	}
	cr_assert(in_flight >= 3 << 20 && in_flight <= (4 << 20) + STREAM_CREDIT, "%zu", in_flight);
}

TEST(session, a_short_message_overtakes_a_long_queue)
{
	struct pair pair = pair_open(DEFAULTS, DEFAULTS);
	struct stream *bulk, *bulk_far, *urgent, *urgent_far;

	pair_stream(pair.client, pair.server, &bulk, &bulk_far);
	pair_stream(pair.client, pair.server, &urgent, &urgent_far);
	/* A long message is granted all its credit at once, so only fairness can let another by. */
	assert_int(peer_send(bulk, zeros, sizeof(zeros)), 0);
	pair_settle(pair);
	assert_int(try_receive(bulk_far), -EAGAIN);
	assert_int(session_flush(pair.server), 0);
	send_text(urgent, "now");
	while (try_receive(urgent_far) == -EAGAIN)
		pair_turn(pair);
	assert_int(try_receive(bulk_far), -EAGAIN);
	pair_settle(pair);
	assert_int(try_receive(bulk_far), 1);
}

TEST(session, a_stream_counts_until_both_ends_have_closed_it)
{
	struct pair pair = pair_open(DEFAULTS, (struct session_options){ .streams = 1 });
	struct stream *near, *far;

	for (int i = 0; i < 3; i++) {
		pair_stream(pair.client, pair.server, &near, &far);
		stream_close(near);
		pair_settle(pair);
		assert_int(session_open(pair.client, &near), -EAGAIN);
		stream_close(far);
		pair_settle(pair);
	}
}

TEST(session, two_ends_that_close_with_full_queues_both_finish)
{
	struct pair pair = pair_open(DEFAULTS, (struct session_options){ .streams = 1 });
	struct stream *near, *far;

	pair_stream(pair.client, pair.server, &near, &far);
	assert_int(peer_send(near, zeros, sizeof(zeros)), 0);
	assert_int(peer_send(far, zeros, sizeof(zeros)), 0);
	pair_settle(pair);
	stream_close(near);
	stream_close(far);
	pair_settle(pair);
	assert_int(session_open(pair.client, &near), 0);
}

TEST(session, a_reset_gives_its_reason_escaped)
{
	struct pair pair = pair_open(DEFAULTS, DEFAULTS);
	struct stream *near, *far;

	pair_stream(pair.client, pair.server, &near, &far);
	fill(pair, near);
	stream_reset(far, "no\x1b[2J");
	pair_settle(pair);
	assert_int(try_receive(near), -ECONNABORTED);
	cr_assert_str_eq(stream_error(near), "no\\x1b[2J");
	cr_assert(stream_is_abandoned(near) && stream_has_room(near));
}

TEST(session, a_message_that_the_peer_would_refuse_is_not_sent)
{
	struct pair pair = pair_open(DEFAULTS, (struct session_options){ .message_max = 100 });
	struct stream *near, *far;

	pair_stream(pair.client, pair.server, &near, &far);
	assert_int(peer_send(near, zeros, 101), -EMSGSIZE);
	assert_int(peer_send(near, zeros, 100), 0);
	pair_settle(pair);
	assert_int(drain(far), 1);
}

TEST(session, only_a_reply_may_be_as_long_as_reply_max)
{
	struct pair pair = pair_open(
		DEFAULTS, (struct session_options){ .message_max = 100, .reply_max = 200 });
	struct stream *near, *far;

	pair_stream(pair.client, pair.server, &near, &far);
	assert_int(peer_send(near, zeros, 101), -EMSGSIZE);
	pair_stream(pair.server, pair.client, &near, &far);
	assert_int(peer_send(far, zeros, 201), -EMSGSIZE);
	assert_int(peer_send(far, zeros, 200), 0);
	pair_settle(pair);
	assert_int(drain(near), 1);
}

TEST(session, a_goodbye_gives_its_reason_after_what_came_before)
{
	struct pair pair = pair_open(DEFAULTS, DEFAULTS);
	struct stream *near, *far;

	pair_stream(pair.client, pair.server, &near, &far);
	send_text(far, "last words");
	session_goodbye(pair.server, "stopping\n");
	assert_int(session_pump(pair.client), -ESHUTDOWN);
	cr_assert_str_eq(session_error(pair.client), "it hung up: stopping\\n");
	expect_text(near, "last words");
	assert_int(try_receive(near), -ESHUTDOWN);
}

TEST(session, an_end_that_was_stopped_does_not_blame_its_peer)
{
	struct pair pair =
		pair_open((struct session_options){ .stall_ns = 30 * NS_PER_MS }, DEFAULTS);
	int64_t start = clock_ns(CLOCK_MONOTONIC);

	WAIT_UNTIL(clock_ns(CLOCK_MONOTONIC) > start + 60 * NS_PER_MS);
	pair_turn(pair);
	assert_int(session_pump(pair.client), 0);
}
