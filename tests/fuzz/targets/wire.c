/*
 * The input is what a peer sends. It goes to a session that accepted the peer, and to one that has
 * asked it questions. The answers are merged and printed, and the sum must be a sound answer too.
 */
#include <string.h>
#include <sys/socket.h>

#include "cli/render/groups.h"
#include "cli/render/members.h"
#include "cli/render/spread.h"
#include "cli/render/stacks.h"
#include "common/fleet/author.h"
#include "common/fleet/sum.h"
#include "common/remote/session.h"
#include "proto/wire/control.pb-c.h"
#include "proto/wire/framing.h"
#include "proto/wire/packet.h"
#include "tests/fuzz/fuzz.h"

#define STREAMS_MAX 4
#define FEW_NAMES (1 << 16) /* bytes; JSON spells out each name, which only takes time */

const enum input_form fuzz_form = FORM_PACKETS;

static const Pb__FleetRequest__QuestionCase questions[] = {
	PB__FLEET_REQUEST__QUESTION_SHOTS,
	PB__FLEET_REQUEST__QUESTION_STACKS,
	PB__FLEET_REQUEST__QUESTION_GROUPS,
	PB__FLEET_REQUEST__QUESTION_VALUES,
};

struct end {
	bool dialed;
	int peer;
	struct session *session;
	struct stream *streams[STREAMS_MAX];
	size_t stream_count;
	struct fleet_sum *sums[ARRAY_SIZE(questions)];
};

static struct fleet_sum *sum_for(Pb__FleetRequest__QuestionCase question)
{
	Pb__FleetRequest request = PB__FLEET_REQUEST__INIT;
	struct fleet_sum *sum;

	request.question_case = question;
	REQUIRE(fleet_sum_new(&request, &sum) == 0);
	return sum;
}

static void merge(struct end *end, const Pb__FleetAnswer *answer)
{
	const void *parts[] = { answer->shots, answer->stacks, answer->groups, answer->values };

	answer_is_only_of(answer, "node");
	for (size_t i = 0; i < ARRAY_SIZE(questions); i++) {
		if (!parts[i])
			continue;
		if (!end->sums[i])
			end->sums[i] = sum_for(questions[i]);
		fleet_sum_add(end->sums[i], answer);
	}
}

static void print_stacks(const Pb__FleetAnswer *answer, bool as_json)
{
	CLEANUP(stack_tree_free) struct stack_tree tree = { 0 };
	const struct stacks_view view = { .answer = answer, .tree = &tree };

	REQUIRE(stack_tree_build(&tree, answer->stacks, answer->processes) == 0);
	if (as_json)
		stacks_print_json(&view, stdout);
	for (int is_full = 0; tree.n_ends && is_full < 2; is_full++) {
		CLEANUP(screen_free)
		struct screen screen = screen_new(palette_for(stdout), is_full);

		stacks_put(&screen, &view);
		fputs(buffer_string(&screen.text), stdout);
	}
}

static void print(const Pb__FleetAnswer *answer)
{
	CLEANUP(buffer_free) struct buffer absences = { 0 };
	bool as_json = answer_spelling_cost(answer) < FEW_NAMES;

	for (size_t i = 0; i < answer->n_absences; i++)
		put_absence(&absences, answer->absences[i]);
	fputs(buffer_string(&absences), stdout);
	if (answer->stacks)
		print_stacks(answer, as_json);
	if (answer->groups && as_json)
		groups_print_json(answer->groups, stdout);
	if (answer->groups && groups_have_faults(answer->groups))
		groups_print(answer->groups, palette_for(stdout), stdout);
	if (answer->values && as_json)
		spread_print_json("name", answer, stdout);
	if (answer->values && answer->values->n_classes)
		spread_print(answer->values, palette_for(stdout), stdout);
	fuzz_take_output(true);
}

static void finish_sum(struct fleet_sum *sum, Pb__FleetRequest__QuestionCase question)
{
	CLEANUP(fleet_sum_freep) struct fleet_sum *above = sum_for(question);
	Pb__FleetAnswer *answer;

	REQUIRE(fleet_sum_finish(sum, &answer) == 0);
	print(answer);
	REQUIRE(fleet_sum_add(above, answer) == 0 || answer_spelling_cost(answer) >= FEW_NAMES);
	fleet_sum_free(sum);
}

static void receive(struct end *end, struct stream *stream)
{
	const ProtobufCMessageDescriptor *type =
		end->dialed ? &pb__reply__descriptor : &pb__request__descriptor;
	const Pb__Reply empty = PB__REPLY__INIT;
	ProtobufCMessage *message;
	const char *error;

	while (stream_receive(stream, type, &message) == 1) {
		const Pb__Reply *reply = end->dialed ? (Pb__Reply *)message : NULL;

		if (reply && reply->what_case == PB__REPLY__WHAT_FLEET)
			merge(end, reply->fleet);
		stream_send(stream, &empty.base);
		protobuf_c_message_free_unpacked(message, NULL);
	}
	error = stream_error(stream);
	fuzz_require_printable(error, strlen(error));
}

static bool add_stream(struct end *end)
{
	struct stream **stream = &end->streams[end->stream_count];

	if (end->dialed && end->stream_count < STREAMS_MAX - 1 &&
	    session_open(end->session, stream) == 0)
		return true;
	return end->stream_count < STREAMS_MAX && (*stream = session_accept(end->session));
}

static int take_turn(struct end *end)
{
	char unread[4096];
	int result = session_pump(end->session);

	while (add_stream(end))
		end->stream_count++;
	for (size_t i = 0; i < end->stream_count; i++)
		receive(end, end->streams[i]);
	session_flush(end->session);
	while (read(end->peer, unread, sizeof(unread)) == sizeof(unread))
		;
	return result;
}

/* A packet a turn, so that streams are open when their answers come. */
static void feed(struct end *end, const uint8_t *data, size_t size)
{
	struct packet_header header;

	for (size_t piece = MIN(PACKET_MAGIC_SIZE, size); piece > 0;) {
		if (write(end->peer, data, piece) != (ssize_t)piece || take_turn(end) < 0)
			return;
		data += piece;
		size -= piece;
		memcpy(&header, data, MIN(size, sizeof(header)));
		piece = size < sizeof(header) ? size : MIN(size, sizeof(header) + header.length);
	}
}

static void converse(bool dialed, const uint8_t *data, size_t size)
{
	struct session_options options = { .dialed = dialed, .streams = 2 * STREAMS_MAX };
	struct end end = { .dialed = dialed };
	struct transport *transport;
	int fds[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0);
	REQUIRE(transport_from_pair(fds[0], fds[0], &transport) == 0);
	REQUIRE(session_new(transport, &options, &end.session) == 0);
	end.peer = fds[1];
	feed(&end, data, size);
	shutdown(end.peer, SHUT_WR);
	while (take_turn(&end) == 0)
		;
	REQUIRE(*session_error(end.session));
	for (size_t i = 0; i < end.stream_count; i++)
		stream_close(end.streams[i]);
	session_free(end.session);
	close(end.peer);
	for (size_t i = 0; i < ARRAY_SIZE(questions); i++)
		if (end.sums[i])
			finish_sum(end.sums[i], questions[i]);
}

/* The framing of a recorder's own socket. */
static void take_request(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_free) struct buffer in = { 0 };
	Pb__Request *request;
	ssize_t missing;

	while ((missing = wire_missing(&in, WIRE_REQUEST)) > 0 && (size_t)missing <= size - in.size)
		buffer_append(&in, data + in.size, (size_t)missing);
	if (missing == 0 && (request = wire_take(&in, &pb__request__descriptor)))
		pb__request__free_unpacked(request, NULL);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	take_request(data, size);
	converse(false, data, size);
	converse(true, data, size);
}
