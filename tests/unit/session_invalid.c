/* A session whose peer is written out byte by byte, and mostly breaks the rules. */
#include "common/util/os.h"
#include "tests/support/peer.h"
#include "tests/support/test.h"
#include "tests/unit/session_fixture.h"

#define DEFAULTS ((struct session_options){ 0 })

static struct probe greeted(struct session_options options)
{
	struct probe probe = probe_open(options);

	probe_greet(probe, 1, 1);
	assert_int(session_pump(probe.session), 0);
	cr_assert(session_is_ready(probe.session));
	return probe;
}

static void expect_refusal(struct probe probe, int error, const char *what)
{
	assert_int(session_pump(probe.session), error);
	assert_contains(session_error(probe.session), what);
	assert_contains(probe_expect(probe, PACKET_GOODBYE), what);
}

TEST(session_invalid, garbage_is_refused_at_its_first_byte)
{
	struct probe probe = probe_open(DEFAULTS);

	probe_write(probe, "G", 1);
	expect_refusal(probe, -EPROTO, "not flightrec's protocol");
}

TEST(session_invalid, only_a_shared_version_is_accepted)
{
	struct probe newer = probe_open(DEFAULTS), wider = probe_open(DEFAULTS);

	probe_greet(newer, 2, 3);
	expect_refusal(newer, -EPROTONOSUPPORT, "protocol versions 2 to 3");
	cr_assert_not(session_is_ready(newer.session));
	probe_greet(wider, 1, 3);
	assert_int(session_pump(wider.session), 0);
	cr_assert(session_is_ready(wider.session));
}

TEST(session_invalid, a_session_starts_with_a_sound_hello)
{
	struct probe early = probe_open(DEFAULTS), malformed = probe_open(DEFAULTS);

	probe_write(early, PACKET_MAGIC, PACKET_MAGIC_SIZE);
	probe_send(early, PACKET_OPEN, 1, NULL, 0);
	expect_refusal(early, -EPROTO, "before its Hello");
	probe_write(malformed, PACKET_MAGIC, PACKET_MAGIC_SIZE);
	probe_send(malformed, PACKET_HELLO, 0, "\xff\xff", 2);
	expect_refusal(malformed, -EPROTO, "malformed Hello");
}

TEST(session_invalid, a_bad_header_is_refused_without_its_body)
{
	static const struct {
		struct packet_header header;
		const char *what;
	} cases[] = {
		{ { PACKET_DATA_MAX + 1, PACKET_DATA, 3 }, "oversized frame" },
		{ { UINT32_MAX, PACKET_GOODBYE, 0 }, "oversized frame" },
		{ { 0, PACKET_DATA, 3 }, "too short" },
		{ { 3, PACKET_CREDIT, 3 }, "too short" },
		{ { 0, 0, 0 }, "unknown type" },
		{ { 0, 10, 3 }, "unknown type" },
		{ { 8, PACKET_PING, 3 }, "wrong stream number" },
		{ { 0, PACKET_OPEN, 0 }, "wrong stream number" },
		{ { 9, PACKET_HELLO, 0 }, "second Hello" },
		{ { 0, PACKET_OPEN, 1 }, "wrong number" },
		{ { 0, PACKET_OPEN, 3 }, "wrong number" },
		{ { 0, PACKET_OPEN, 4 }, "wrong number" },
		{ { 0, PACKET_OPEN, 5 }, "too many streams" },
		{ { 1, PACKET_DATA, 5 }, "not open" },
		{ { 1, PACKET_DATA, 2 }, "not open" },
		{ { 1, PACKET_DATA, 3 }, "after the end" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct probe probe = greeted((struct session_options){ .streams = 1 });

		probe_send(probe, PACKET_OPEN, 3, NULL, 0);
		probe_send(probe, PACKET_END, 3, NULL, 0);
		probe_write(probe, &cases[i].header, sizeof(cases[i].header));
		expect_refusal(probe, -EPROTO, cases[i].what);
	}
}

TEST(session_invalid, one_byte_past_the_credit_is_refused)
{
	static const uint8_t zeros[PACKET_DATA_MAX];
	struct probe probe = greeted(DEFAULTS);

	probe_send(probe, PACKET_OPEN, 1, NULL, 0);
	for (size_t sent = 0; sent < STREAM_CREDIT; sent += sizeof(zeros)) {
		probe_send(probe, PACKET_DATA, 1, zeros, sizeof(zeros));
		assert_int(session_pump(probe.session), 0);
	}
	probe_send(probe, PACKET_DATA, 1, zeros, 1);
	expect_refusal(probe, -EPROTO, "more data than it had credit for");
}

TEST(session_invalid, credit_cannot_overflow)
{
	struct probe probe = greeted(DEFAULTS);

	probe_send(probe, PACKET_OPEN, 1, NULL, 0);
	probe_send(probe, PACKET_CREDIT, 1, "\xff\xff\xff\xff", 4);
	expect_refusal(probe, -EPROTO, "too much credit");
}

static int receive_after(struct probe probe, const char *bytes, size_t size)
{
	const uint8_t *data;

	probe_send(probe, PACKET_OPEN, 1, NULL, 0);
	probe_send(probe, PACKET_DATA, 1, bytes, size);
	probe_send(probe, PACKET_END, 1, NULL, 0);
	assert_int(session_pump(probe.session), 0);
	return stream_receive_bytes(session_accept(probe.session), &data, &size);
}

TEST(session_invalid, an_oversized_or_cut_message_is_refused)
{
	struct probe probe = greeted(DEFAULTS);

	assert_int(receive_after(probe, "\xff\xff\xff\xff", 4), -EPROTO);
	expect_refusal(probe, -EPROTO, "oversized message");
	assert_int(receive_after(greeted(DEFAULTS), "\2\0\0\0x", 5), -EBADMSG);
}

TEST(session_invalid, silence_ends_a_session)
{
	struct probe mute = probe_open((struct session_options){ .greeting_ns = NS_PER_MS });
	struct probe stalled = greeted((struct session_options){ .stall_ns = 30 * NS_PER_MS });

	WAIT_UNTIL(session_pump(mute.session) == -ETIMEDOUT);
	assert_contains(session_error(mute.session), "gave no greeting");
	WAIT_UNTIL(session_pump(stalled.session) == -ETIMEDOUT);
	cr_assert_str_eq(session_error(stalled.session), "it was silent for 0.03 s");
}

TEST(session_invalid, a_cut_is_not_a_goodbye)
{
	struct probe probe = greeted(DEFAULTS);

	close(probe.fd);
	assert_int(session_pump(probe.session), -ECONNRESET);
}

TEST(session_invalid, a_failed_write_does_not_hide_the_reason)
{
	struct probe probe = greeted(DEFAULTS);
	struct stream *stream;

	probe_send(probe, PACKET_GOODBYE, 0, "revoked", 7);
	close(probe.fd);
	assert_int(session_open(probe.session, &stream), 0);
	assert_int(session_flush(probe.session), 0);
	assert_int(session_pump(probe.session), -ESHUTDOWN);
	assert_contains(session_error(probe.session), "revoked");
}

TEST(session_invalid, the_clock_offset_is_the_peers_time_less_ours)
{
	const int64_t ahead = 3600 * NS_PER_S;
	struct probe probe = greeted(DEFAULTS);
	struct packet_pong pong = { .time = clock_ns(CLOCK_REALTIME) + ahead };
	int64_t offset, trip;

	cr_assert_not(session_clock_offset(probe.session, &offset, &trip));
	memcpy(&pong.token, probe_expect(probe, PACKET_PING), sizeof(pong.token));
	probe_send(probe, PACKET_PONG, 0, &pong, sizeof(pong));
	assert_int(session_pump(probe.session), 0);
	cr_assert(session_clock_offset(probe.session, &offset, &trip));
	cr_assert_lt(llabs(offset - ahead), trip + NS_PER_S);
	pong.token = INT64_MIN;
	probe_send(probe, PACKET_PONG, 0, &pong, sizeof(pong));
	expect_refusal(probe, -EPROTO, "pong for no ping");
}

TEST(session_invalid, frames_can_arrive_a_byte_at_a_time)
{
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	struct probe probe = greeted(DEFAULTS);
	const uint8_t *data;
	size_t size;

	packet_append(&bytes, PACKET_OPEN, 1, NULL, 0);
	packet_append(&bytes, PACKET_DATA, 1, "\2\0", 2);
	packet_append(&bytes, PACKET_PING, 0, "12345678", 8);
	packet_append(&bytes, PACKET_DATA, 1, "\0\0hi", 4);
	for (size_t i = 0; i < bytes.size; i++) {
		probe_write(probe, bytes.data + i, 1);
		assert_int(session_pump(probe.session), 0);
	}
	assert_int(stream_receive_bytes(session_accept(probe.session), &data, &size), 1);
	cr_assert(size == 2 && memcmp(data, "hi", 2) == 0);
	cr_assert_arr_eq(probe_expect(probe, PACKET_PONG), "12345678", 8);
}

TEST(session_invalid, a_peer_that_has_ended_its_side_is_still_answered)
{
	struct probe probe = greeted(DEFAULTS);
	struct stream *stream;
	const uint8_t *data;
	size_t size;

	probe_send(probe, PACKET_OPEN, 1, NULL, 0);
	probe_send(probe, PACKET_END, 1, NULL, 0);
	assert_int(session_pump(probe.session), 0);
	stream = session_accept(probe.session);
	assert_int(stream_receive_bytes(stream, &data, &size), 0);
	assert_int(peer_send(stream, "hi", 2), 0);
	assert_int(session_flush(probe.session), 0);
	cr_assert_arr_eq(probe_expect(probe, PACKET_DATA), "\2\0\0\0hi", 6);
}
