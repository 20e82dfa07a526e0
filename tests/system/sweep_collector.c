/*
 * The test plays a node, so that it sees each Receipt. It sends a real window and a real snapshot,
 * each in two parts, and comes back after any failure.
 */
#include <glob.h>
#include <libgen.h>
#include <sys/stat.h>

#include "common/util/os.h"
#include "proto/file/frame.h"
#include "tests/support/certs.h"
#include "tests/support/peer.h"
#include "tests/support/port.h"
#include "tests/system/actor.h"
#include "tests/system/sweep.h"

#define VISITS_MAX 3

struct parcel {
	Pb__Folder folder;
	const char *name, *place; /* in the collector's store */
	uint8_t *bytes;
	size_t size;
	uint64_t held; /* the most that a Receipt of this round has covered */
	bool is_complete;
};

static struct {
	struct parcel parcels[2];
	struct tls *tls;
	const char *identity, *address; /* the collector's */
} node;

static void reply_free(Pb__Reply *reply)
{
	pb__reply__free_unpacked(reply, NULL);
}

DEFINE_CLEANUP(Pb__Reply *, reply_free)

static int64_t patience(void)
{
	return clock_ns(CLOCK_MONOTONIC) + WAIT_SECONDS * NS_PER_S;
}

static struct parcel parcel_of(Pb__Folder folder, const char *pattern)
{
	CLEANUP(globfree) glob_t found = { 0 };
	struct parcel parcel = { .folder = folder };

	assert_int(glob(textf("%s/%s", sandbox_store(), pattern), 0, NULL, &found), 0);
	parcel.place = textf("%s", found.gl_pathv[0]);
	parcel.name = strrchr(parcel.place, '/') + 1;
	parcel.bytes = (uint8_t *)file_read(parcel.place, &parcel.size);
	return parcel;
}

static void release_tls(void *tls)
{
	tls_free(tls);
}

static void prepare_node(void)
{
	CLEANUP(buffer_free) struct buffer problem = { 0 };
	struct process *recorder = daemon_start("node.name=web-3");
	struct tls_options options = { .identity = identity_for("node", "web-3") };

	run(ACTOR, "noise=1000", "blob=last words", "raise=6");
	daemon_stop(recorder);
	node.parcels[0] = parcel_of(PB__FOLDER__FOLDER_WINDOWS, "windows/*.frw");
	node.parcels[1] = parcel_of(PB__FOLDER__FOLDER_SNAPSHOTS, "snapshots/*.frs");
	assert_int(tls_new(&node.tls, &options, &problem), 0);
	sandbox_own(node.tls, release_tls);
	node.identity = identity_for("collector", "hub");
	node.address = textf(LOOPBACK ":%u", port_reserve());
}

/* Where the frame ends that has the byte at an offset. */
static size_t frame_end(const struct parcel *parcel, size_t offset)
{
	size_t end = sizeof(struct file_header);
	struct frame_header header;

	do {
		memcpy(&header, parcel->bytes + end, sizeof(header));
		end += frame_size(&header);
	} while (end <= offset);
	return end;
}

static bool take_receipt(struct sweep *sweep, struct session *session, struct stream *stream,
			 struct parcel *parcel)
{
	CLEANUP(reply_freep) Pb__Reply *reply = NULL;
	int r = dial_next(session, stream, patience(), &reply);
	const Pb__Receipt *receipt;

	sweep_check(sweep, r != -ETIMEDOUT, "no Receipt comes for %s", parcel->name);
	if (r <= 0 || reply->what_case != PB__REPLY__WHAT_RECEIPT)
		return false;
	receipt = reply->receipt;
	if (!sweep_check(sweep, !*receipt->rejected, "%s is rejected: %s", parcel->name,
			 receipt->rejected) ||
	    !sweep_check(sweep, receipt->held >= parcel->held && receipt->held <= parcel->size,
			 "a Receipt for %s goes from %zu to %zu", parcel->name,
			 (size_t)parcel->held, (size_t)receipt->held))
		return false;
	parcel->is_complete = receipt->complete;
	parcel->held = receipt->complete ? parcel->size : receipt->held;
	return true;
}

static bool append(struct stream *stream, const struct parcel *parcel, size_t from, size_t to)
{
	Pb__Append message = PB__APPEND__INIT;

	message.offset = from;
	message.data = (ProtobufCBinaryData){ to - from, parcel->bytes + from };
	message.last = to == parcel->size;
	return stream_send(stream, &message.base) == 0;
}

/* The first part ends within a frame. */
static bool send_parcel(struct sweep *sweep, struct session *session, struct parcel *parcel)
{
	CLEANUP(stream_closep) struct stream *stream = NULL;
	size_t middle = frame_end(parcel, frame_end(parcel, 0)), sent;
	Pb__OfferRequest offer = PB__OFFER_REQUEST__INIT;
	Pb__Request request = PB__REQUEST__INIT;
	bool goes_on;

	offer.folder = parcel->folder;
	offer.name = (char *)parcel->name;
	offer.size = parcel->size;
	offer.head = (ProtobufCBinaryData){ frame_end(parcel, 0), parcel->bytes };
	request.what_case = PB__REQUEST__WHAT_OFFER;
	request.offer = &offer;
	goes_on = dial_request(session, &request, patience(), &stream) == 0 &&
		  take_receipt(sweep, session, stream, parcel);
	sent = parcel->held;
	if (goes_on && sent < middle) {
		goes_on = append(stream, parcel, sent, middle + 1);
		sent = middle + 1;
	}
	while (goes_on && parcel->held < middle)
		goes_on = take_receipt(sweep, session, stream, parcel);
	if (goes_on && !parcel->is_complete)
		goes_on = append(stream, parcel, sent, parcel->size);
	while (goes_on && !parcel->is_complete)
		goes_on = take_receipt(sweep, session, stream, parcel);
	return goes_on;
}

static bool visit(struct sweep *sweep)
{
	CLEANUP(session_freep) struct session *session = NULL;
	struct transport *transport;
	struct address address;
	int fd;

	assert_int(address_parse(node.address, &address), 0);
	if ((fd = peer_connect(&address, patience())) < 0)
		return false;
	assert_int(transport_connect(node.tls, fd, "localhost", MAY_COLLECT, &transport), 0);
	assert_int(session_new(transport, &(struct session_options){ .dialed = true }, &session),
		   0);
	return dial_greet(session, patience()) == 0 &&
	       send_parcel(sweep, session, &node.parcels[0]) &&
	       send_parcel(sweep, session, &node.parcels[1]);
}

/* A snapshot is hidden until it is whole, so only the next Receipt can vouch for a part of one. */
static void check_parcel(struct sweep *sweep, const struct parcel *parcel)
{
	const char *bytes = "";
	struct stat folder;
	size_t size = 0;

	if (parcel->folder == PB__FOLDER__FOLDER_SNAPSHOTS && !parcel->is_complete)
		return;
	if (access(parcel->place, F_OK) == 0)
		bytes = file_read(parcel->place, &size);
	sweep_check(sweep, size >= parcel->held && memcmp(bytes, parcel->bytes, parcel->held) == 0,
		    "acknowledged bytes are missing from %s", parcel->name);
	sweep_check(sweep, size <= parcel->size, "%s has grown", parcel->name);
	if (parcel->is_complete && stat(dirname(textf("%s", parcel->place)), &folder) == 0)
		sweep_check(sweep, folder.st_ino != sweep->plan->round.unsynced_folder,
			    "%s is acknowledged, but its name is not synced", parcel->name);
}

static void check_parcels(struct sweep *sweep)
{
	for (size_t i = 0; i < ARRAY_SIZE(node.parcels); i++)
		check_parcel(sweep, &node.parcels[i]);
}

static void collector_story(struct sweep *sweep)
{
	bool is_done = false;

	sweep->plan->drops_pages = true;
	for (size_t i = 0; i < ARRAY_SIZE(node.parcels); i++) {
		node.parcels[i].held = 0;
		node.parcels[i].is_complete = false;
	}
	for (int left = VISITS_MAX; left > 0 && !is_done; left--) {
		if (!sweep_start(sweep, LIST("--collector", "--identity", node.identity, "--listen",
					     node.address)))
			return;
		is_done = visit(sweep);
		check_parcels(sweep);
		/* One that is ending may still listen for a moment, and waste the next visit. */
		if (!is_done)
			WAIT_UNTIL(!process_is_running(sweep->victim) || cli("status")->code == 0);
	}
	sweep_check(sweep, is_done, "the collector does not recover");
	sweep_stop(sweep);
	check_parcels(sweep);
	sweep_verify(sweep);
}

static void sweep_collector(enum fault fault, uint64_t least)
{
	prepare_node();
	sweep_survive(collector_story, fault, least);
}

TEST(sweep_collector, allocations)
{
	sweep_collector(FAULT_ALLOCATION, 100);
}

TEST(sweep_collector, writes)
{
	sweep_collector(FAULT_WRITE, 4);
}

TEST(sweep_collector, syncs)
{
	sweep_collector(FAULT_SYNC, 8);
}

TEST(sweep_collector, renames)
{
	sweep_collector(FAULT_RENAME, 2);
}

TEST(sweep_collector, kills)
{
	sweep_collector(FAULT_KILL, 20);
}

TEST(sweep_collector, notices_missing_bytes)
{
	prepare_node();
	sweep_expose(collector_story, "acknowledged bytes are missing");
}
