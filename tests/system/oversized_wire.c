/* Peers whose frames claim or unpack to far more than they send. */
#include "common/net/unix.h"
#include "proto/file/varint.h"
#include "proto/wire/framing.h"
#include "proto/wire/packet.h"
#include "proto/wire/remote.pb-c.h"
#include "tests/support/peer.h"
#include "tests/system/capped.h"
#include "tests/system/far.h"

#define LISTING_FIELD 35 /* of a Reply */

/* What `flightrec serve` says of a peer that opens a stream and then sends these bytes. */
static const char *serve_complaint(const void *bytes, size_t size)
{
	CLEANUP(buffer_free) struct buffer input = { 0 };
	Pb__Hello hello = PB__HELLO__INIT;
	struct process *serve = spawn_capped(FLIGHTREC, "serve");
	uint8_t packed[32];

	hello.lowest_version = hello.highest_version = SESSION_VERSION;
	buffer_puts(&input, PACKET_MAGIC);
	packet_append(&input, PACKET_HELLO, 0, packed, pb__hello__pack(&hello, packed));
	packet_append(&input, PACKET_OPEN, 1, NULL, 0);
	buffer_append(&input, bytes, size);
	assert_int(write(serve->input, input.data, input.size), input.size);
	WAIT_UNTIL(!process_is_running(serve));
	return process_expect(serve, 1)->err;
}

TEST(oversized_wire, serve_waits_for_no_huge_frame_or_message)
{
	const uint32_t frame[] = { UINT32_MAX, PACKET_DATA, 1 };
	const uint32_t message[] = { sizeof(uint32_t), PACKET_DATA, 1, UINT32_MAX };

	assert_contains(serve_complaint(frame, sizeof(frame)), "an oversized frame");
	assert_contains(serve_complaint(message, sizeof(message)), "an oversized message");
}

TEST(oversized_wire, a_recorder_hangs_up_on_a_huge_request)
{
	const struct wire_header header = { UINT32_MAX, WIRE_REQUEST, WIRE_VERSION };
	struct process *daemon = daemon_start_with(
		LIST("recorder.without=bpf"), (struct spawn_options){ .prepare = cap_resources });
	AUTO_CLOSE int fd = unix_connect(sandbox_socket());
	char reply[256];

	assert_int(write(fd, &header, sizeof(header)), sizeof(header));
	WAIT_UNTIL(read(fd, reply, sizeof(reply)) == 0);
	cli_ok("status");
	daemon_stop(daemon);
}

/* A Reply of 1 MiB that lists half a million empty files, which would take over 60 MiB. */
static void put_listing(struct buffer *out)
{
	uint8_t head[2 * VARINT_SIZE_MAX];
	size_t size = 1 << 20;
	uint8_t *end = varint_put(varint_put(head, LISTING_FIELD << 3 | 2), size);

	buffer_append(out, head, (size_t)(end - head));
	for (; size > 0; size -= 2)
		buffer_append(out, "\x0a\x00", 2);
}

/* What a verb says of a host that gives this reply. */
static const char *complaint_of(const char *verb, const struct buffer *reply)
{
	CLEANUP(buffer_free) struct buffer problem = { 0 };
	struct port port = port_listen();
	struct tls_options options = { .identity = far_identity() };
	struct session *session;
	struct transport *transport;
	struct process *asker;
	struct stream *stream;
	struct tls *tls;

	become_reader();
	asker = spawn_capped(FLIGHTREC, verb, "--json", "--host", port.address);
	assert_int(tls_new(&tls, &options, &problem), 0);
	assert_int(transport_accept(tls, port_accept(port), MAY_READ, &transport), 0);
	assert_int(session_new(transport, &(struct session_options){ 0 }, &session), 0);
	while (dial_turn(session, DIAL_FOREVER) == 0)
		if ((stream = session_accept(session))) {
			assert_int(peer_send(stream, reply->data, reply->size), 0);
			stream_close(stream);
		}
	session_free(session);
	tls_free(tls);
	return process_expect(asker, 1)->err;
}

TEST(oversized_wire, a_reply_that_unpacks_hugely_is_malformed)
{
	CLEANUP(buffer_free) struct buffer reply = { 0 };

	put_listing(&reply);
	assert_contains(complaint_of("list", &reply), "malformed");
}

TEST(oversized_wire, millions_of_names_in_a_few_bytes_are_not_spelt_out)
{
	CLEANUP(buffer_free) struct buffer packed = { 0 };
	Pb__NodeFamily family = PB__NODE_FAMILY__INIT;
	Pb__FleetAnswer answer = PB__FLEET_ANSWER__INIT;
	Pb__NodeSet nodes = PB__NODE_SET__INIT;
	Pb__Reply reply = PB__REPLY__INIT;

	family.prefix = textf("%0200d-", 0);
	family.ranges = (uint64_t[]){ 1, 4000000 };
	family.n_ranges = 2;
	nodes.families = &(Pb__NodeFamily *){ &family };
	nodes.n_families = 1;
	answer.replied = &nodes;
	reply.what_case = PB__REPLY__WHAT_FLEET;
	reply.fleet = &answer;
	packed.size = pb__reply__pack(&reply, buffer_reserve(&packed, 1024));
	assert_contains(complaint_of("stacks", &packed), "too many nodes for --json");
}
