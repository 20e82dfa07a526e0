#include "daemon/link/ship_transfer.h"

#include <string.h>

#include "common/net/remote.h"
#include "common/store/reader.h"
#include "common/util/os.h"
#include "proto/wire/control.pb-c.h"

#define HEAD_MAX (60u << 10)
#define PIECE_MAX (32u << 10)
#define TURN_BYTES (4u << 20) /* of a window, after which it lets others have the slot */
#define PATIENCE_NS (60 * NS_PER_S)

static void conclude(struct ship_transfer *transfer, enum ship_outcome outcome, const char *why)
{
	transfer->outcome = outcome;
	buffer_printf(&transfer->problem, "%.400s", why);
}

static void fail_to_read(struct ship_transfer *transfer, int error)
{
	if (error == -EBADMSG)
		conclude(transfer, SHIP_REJECTED, "its start is damaged");
	else if (error == -EPROTONOSUPPORT)
		conclude(transfer, SHIP_REJECTED, reader_strerror(error));
	else
		conclude(transfer, SHIP_RETRY, strerror(-error));
}

static void post(struct ship_transfer *transfer, const ProtobufCMessage *message)
{
	int r = stream_send(transfer->stream, message);

	transfer->heard = clock_ns(CLOCK_MONOTONIC);
	/* If the collector has closed the stream, its last answer says why. */
	if (r == -EPIPE)
		transfer->sent_all = true;
	else if (r < 0)
		conclude(transfer, SHIP_RETRY, strerror(-r));
}

void ship_transfer_start(struct ship_transfer *transfer, const struct ship_backlog *backlog,
			 struct ship_file *file, struct stream *stream)
{
	CLEANUP(buffer_free) struct buffer head = { 0 };
	Pb__OfferRequest offer = PB__OFFER_REQUEST__INIT;
	Pb__Request request = PB__REQUEST__INIT;
	int r;

	*transfer = (struct ship_transfer){ .file = file,
					    .path = ship_backlog_path(backlog, file),
					    .stream = stream,
					    .offered = file->size };
	r = transfer->path ? ship_source_head(transfer->path, HEAD_MAX, &head) : -ENOMEM;
	if (r < 0) {
		fail_to_read(transfer, r);
		return;
	}
	offer.folder = remote_folder(file->folder);
	offer.name = file->name;
	offer.size = file->size;
	offer.head = (ProtobufCBinaryData){ head.size, head.data };
	request.what_case = PB__REQUEST__WHAT_OFFER;
	request.offer = &offer;
	post(transfer, &request.base);
}

void ship_transfer_clear(struct ship_transfer *transfer)
{
	if (transfer->outcome == SHIP_DELIVERED)
		stream_close(transfer->stream);
	else
		stream_reset(transfer->stream, "the sender gave the transfer up");
	free(transfer->path);
	buffer_free(&transfer->problem);
	buffer_free(&transfer->batch.data);
	*transfer = (struct ship_transfer){ 0 };
}

static void check_delivery(struct ship_transfer *transfer)
{
	struct ship_file *file = transfer->file;

	if (transfer->outcome != SHIP_UNDER_WAY || !transfer->accepted || !transfer->sent_all ||
	    transfer->sent_last || file->held < transfer->offset)
		return;
	/* A tail that is torn is not offered again and again, but only if the file grows. */
	file->settled = transfer->ran_dry ? MAX(transfer->offered, file->held) : file->held;
	transfer->outcome = SHIP_DELIVERED;
}

static void take_receipt(struct ship_transfer *transfer, const Pb__Receipt *receipt)
{
	struct ship_file *file = transfer->file;

	if (*receipt->rejected) {
		conclude(transfer, SHIP_REJECTED, receipt->rejected);
	} else if (receipt->complete) {
		file->complete = true;
		transfer->outcome = SHIP_DELIVERED;
	} else if (receipt->held > INT64_MAX / 2) {
		conclude(transfer, SHIP_RETRY, "its receipt is for more than a file can have");
	} else {
		if (!transfer->accepted)
			transfer->start = transfer->offset = receipt->held;
		transfer->accepted = true;
		file->held = file->settled = receipt->held;
		check_delivery(transfer);
	}
}

bool ship_transfer_listen(struct ship_transfer *transfer)
{
	bool receipted = false;
	Pb__Reply *reply;
	int r = 1;

	while (transfer->outcome == SHIP_UNDER_WAY &&
	       (r = stream_receive(transfer->stream, &pb__reply__descriptor, &reply)) == 1) {
		transfer->heard = clock_ns(CLOCK_MONOTONIC);
		if (*reply->error) {
			conclude(transfer, SHIP_RETRY, reply->error);
		} else if (reply->what_case == PB__REPLY__WHAT_RECEIPT) {
			take_receipt(transfer, reply->receipt);
			receipted = true;
		}
		pb__reply__free_unpacked(reply, NULL);
	}
	if (r == 0 || r == -EBADMSG)
		conclude(transfer, SHIP_RETRY, "it gave no receipt");
	else if (r < 0 && r != -EAGAIN)
		conclude(transfer, SHIP_RETRY, stream_error(transfer->stream));
	else if (r < 0 && clock_ns(CLOCK_MONOTONIC) >= ship_transfer_deadline(transfer))
		conclude(transfer, SHIP_RETRY, "it has not answered for a minute");
	return receipted;
}

int64_t ship_transfer_deadline(const struct ship_transfer *transfer)
{
	bool our_turn =
		transfer->accepted && !transfer->sent_all && stream_has_room(transfer->stream);

	return our_turn ? INT64_MAX : transfer->heard + PATIENCE_NS;
}

bool ship_transfer_can_send(struct ship_transfer *transfer)
{
	return transfer->file && transfer->outcome == SHIP_UNDER_WAY && transfer->accepted &&
	       !transfer->sent_all && stream_has_room(transfer->stream);
}

/* False if nothing is left for this transfer. */
static bool refill(struct ship_transfer *transfer)
{
	struct ship_batch *batch = &transfer->batch;
	int r;

	if (transfer->file->folder == STORE_WINDOWS &&
	    transfer->offset - transfer->start >= TURN_BYTES)
		return false;
	transfer->used = 0;
	r = ship_source_read(transfer->path, (off_t)transfer->offset, batch);
	if (r == -ENOENT)
		return false; /* what was sent before it went still gets its receipt */
	if (r < 0)
		fail_to_read(transfer, r);
	transfer->ran_dry = r == 0 && !batch->data.size && !batch->damaged && !batch->last;
	return r == 0 && !transfer->ran_dry;
}

size_t ship_transfer_send(struct ship_transfer *transfer, size_t limit)
{
	struct ship_batch *batch = &transfer->batch;
	Pb__Append append = PB__APPEND__INIT;

	if (transfer->used == batch->data.size && !refill(transfer)) {
		transfer->sent_all = true;
		transfer->heard = clock_ns(CLOCK_MONOTONIC);
		check_delivery(transfer);
		return 0;
	}
	append.offset = transfer->offset;
	append.damaged = batch->damaged;
	batch->damaged = 0;
	if (!append.damaged && batch->data.size) {
		append.data.data = batch->data.data + transfer->used;
		append.data.len = MIN(batch->data.size - transfer->used, MIN(limit, PIECE_MAX));
		transfer->used += append.data.len;
	}
	append.last = batch->last && transfer->used == batch->data.size;
	transfer->sent_all = transfer->sent_last = append.last;
	transfer->offset += append.damaged + append.data.len;
	post(transfer, &append.base);
	return append.data.len;
}
