/*
 * A fault of the file is a rejection, which is final. Any other is an error, after which the sender
 * keeps the file and tries again.
 */
#include "daemon/collector/transfer.h"

#include <string.h>

#include "common/remote/responder.h"
#include "common/store/reader.h"
#include "common/util/log.h"
#include "daemon/collector/parts.h"
#include "daemon/collector/retention.h"

static void append_free(Pb__Append *append)
{
	pb__append__free_unpacked(append, NULL);
}

DEFINE_CLEANUP(Pb__Append *, append_free)
DEFINE_CLEANUP(struct transfer *, transfer_free)

static int send_error(struct stream *stream, uint64_t id, const char *error)
{
	Pb__Reply reply = PB__REPLY__INIT;

	reply.id = id;
	reply.error = (char *)error;
	return stream_send(stream, &reply.base);
}

static int send_receipt(struct transfer *transfer, bool complete, const char *rejected)
{
	Pb__Receipt receipt = PB__RECEIPT__INIT;
	Pb__Reply reply = PB__REPLY__INIT;

	transfer->told = transfer->upload ? transfer->upload->durable : 0;
	receipt.held = (uint64_t)transfer->told;
	receipt.complete = complete;
	receipt.rejected = (char *)rejected;
	reply.id = transfer->id;
	reply.what_case = PB__REPLY__WHAT_RECEIPT;
	reply.receipt = &receipt;
	return stream_send(transfer->stream, &reply.base);
}

static void reject(struct transfer *transfer, const char *why)
{
	struct transfer_source *source = transfer->source;

	if (!source->was_rejected)
		log_message("rejected a file from %s: %s", source->peer.name, why);
	source->was_rejected = true;
	send_receipt(transfer, false, why);
}

static const char *words_for_delay(int error)
{
	switch (error) {
	case -ESTALE:
		return "the collector lacks the bytes before these";
	case -EWOULDBLOCK:
		return "another program is writing the file on the collector";
	case -EUSERS:
		return "the collector has as many nodes as collector.max_nodes allows";
	case -EOVERFLOW:
		return "the node is far past collector.node_size, with files that are still open";
	default:
		return NULL;
	}
}

static void postpone(struct transfer *transfer, int error)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (words_for_delay(error)) {
		send_error(transfer->stream, transfer->id, words_for_delay(error));
		return;
	}
	collector_note_store(transfer->source->collector, error);
	buffer_printf(&text, "the collector cannot write its store: %s", strerror(-error));
	send_error(transfer->stream, transfer->id,
		   buffer_status(&text) ? strerror(ENOMEM) : buffer_string(&text));
}

/* The kernel has -EPERM and -EBADMSG too, for a store that cannot be written. */
static bool is_fault_of_bytes(const struct import *import, int error)
{
	if (error == -EBADMSG || error == -EPERM)
		return import->problem;
	return error == -EPROTONOSUPPORT || error == -ENODATA;
}

static void notify(struct upload_watcher *watcher, int result)
{
	struct transfer *transfer = (struct transfer *)watcher;

	if (result < 0)
		transfer->error = result;
	transfer->source->wake(transfer->source->user);
}

struct offered {
	enum store_folder folder;
	char name[IMPORT_NAME_SIZE];
	struct file_owner owner;
};

static int check_offer(struct transfer_source *source, const Pb__OfferRequest *offer,
		       struct offered *file, struct buffer *problem)
{
	bool is_window = offer->folder == PB__FOLDER__FOLDER_WINDOWS;
	int r;

	file->folder = is_window ? STORE_WINDOWS : STORE_SNAPSHOTS;
	if ((!is_window && offer->folder != PB__FOLDER__FOLDER_SNAPSHOTS) ||
	    import_name(file->folder, offer->name, file->name) < 0) {
		buffer_puts(problem, "it is not named as a window or a snapshot is");
		return -EINVAL;
	}
	r = file_owner_parse(&file->owner, file->folder, offer->head.data, offer->head.len);
	if (r < 0) {
		buffer_puts(problem, r == -EBADMSG ? "its start is damaged" : reader_strerror(r));
		return r;
	}
	if (offer->size > retention_ceiling(source->collector)) {
		buffer_puts(problem, "it is far larger than collector.node_size");
		return -EFBIG;
	}
	r = principal_check_sender(&source->peer, file->owner.node, problem);
	if (r < 0 && !source->was_refused)
		log_message("refused a file: %s", buffer_string(problem));
	source->was_refused |= r < 0;
	return r;
}

static bool is_taken(const struct store *store, const struct offered *file, int error)
{
	return (error == -EPERM || error == -EPROTONOSUPPORT) &&
	       faccessat(store->folders[file->folder], file->name, F_OK, 0) == 0;
}

static int join(struct transfer *transfer, const struct offered *file, uint64_t size)
{
	struct transfer_source *source = transfer->source;
	int r = upload_join(source->collector, &file->owner, file->folder, file->name, size,
			    &transfer->watcher, &transfer->upload);

	if (transfer->upload && strcmp(file->owner.node, source->peer.name) != 0)
		node_note_relay(source->collector, transfer->upload->holding->node,
				source->peer.name);
	return r;
}

struct transfer *transfer_new(struct transfer_source *source, struct stream *stream,
			      const Pb__Request *request)
{
	CLEANUP(transfer_freep) struct transfer *transfer = malloc(sizeof(*transfer));
	CLEANUP(buffer_free) struct buffer problem = { 0 };
	struct offered file;
	int r;

	if (!transfer) {
		responder_dismiss(stream, request, strerror(ENOMEM));
		return NULL;
	}
	*transfer = (struct transfer){
		.watcher.notify = notify,
		.source = source,
		.stream = stream,
		.id = request->id,
		.told = -1,
	};
	r = check_offer(source, request->offer, &file, &problem);
	if (r == -ENOMEM || buffer_status(&problem) < 0)
		postpone(transfer, -ENOMEM);
	else if (r < 0)
		reject(transfer, buffer_string(&problem));
	else if ((r = join(transfer, &file, request->offer->size)) < 0 &&
		 is_taken(source->collector->store, &file, r))
		reject(transfer, "its name is taken by another node's file");
	else if (r < 0)
		postpone(transfer, r);
	else if (!transfer->upload)
		send_receipt(transfer, true, "");
	return transfer->upload ? TAKE(transfer) : NULL;
}

void transfer_free(struct transfer *transfer)
{
	if (!transfer)
		return;
	if (transfer->upload)
		upload_leave(transfer->upload, &transfer->watcher);
	stream_close(transfer->stream);
	free(transfer);
}

static int take_append(struct transfer *transfer, const Pb__Append *append)
{
	uint64_t size = append->data.len ? append->data.len : append->damaged;
	int r = upload_write(transfer->upload, append->offset,
			     append->data.len ? append->data.data : NULL, size);

	if (r < 0)
		return r;
	transfer->has_last = append->last;
	if (append->last)
		upload_end(transfer->upload, append->offset + size);
	return 0;
}

/* Each of these two returns whether the transfer goes on. */
static bool take_appends(struct transfer *transfer)
{
	for (;;) {
		CLEANUP(append_freep) Pb__Append *append = NULL;
		int r = stream_receive(transfer->stream, &pb__append__descriptor, &append);

		/* A sender may end its side before it has the last Receipt. */
		if (r == 0)
			return transfer->has_last || transfer->upload->durable != transfer->told ||
			       !upload_is_settled(transfer->upload);
		if (r < 0)
			return r == -EAGAIN;
		if ((r = take_append(transfer, append)) == 0)
			continue;
		if (is_fault_of_bytes(transfer->upload->import, r))
			reject(transfer, import_strerror(transfer->upload->import, r));
		else
			postpone(transfer, r);
		return false;
	}
}

static bool acknowledge(struct transfer *transfer)
{
	const struct upload *upload = transfer->upload;
	bool complete = upload->is_done || (transfer->has_last && upload_is_settled(upload));

	if (complete) {
		send_receipt(transfer, true, "");
		return false;
	}
	/* A first Receipt that came before what was found is synced would have that sent again. */
	if (upload->durable == transfer->told || upload->durable < upload->found ||
	    !stream_has_room(transfer->stream))
		return true;
	return send_receipt(transfer, false, "") == 0;
}

bool transfer_turn(struct transfer *transfer)
{
	if (!transfer->error)
		return take_appends(transfer) && acknowledge(transfer) &&
		       !stream_is_abandoned(transfer->stream);
	postpone(transfer, transfer->error);
	return false;
}
