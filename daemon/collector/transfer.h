/* One stream that brings one file, as proto/wire/stream.proto has it. */
#pragma once

#include "common/remote/role.h"
#include "common/remote/stream.h"
#include "daemon/collector/upload.h"
#include "proto/wire/control.pb-c.h"

/* The connection, as its transfers see it. */
struct transfer_source {
	struct collector *collector;
	struct principal peer;
	bool was_refused; /* which the log says once */
	loop_handler *wake;
	void *user;
	bool was_rejected; /* and the log says so */
};

struct transfer {
	struct upload_watcher watcher; /* first, so that it leads here */
	struct transfer_source *source;
	struct stream *stream;
	uint64_t id; /* of the request */
	struct upload *upload;
	off_t told; /* in the last Receipt; -1 before the first */
	bool has_last;
	int error; /* of a sync */
	LIST_ENTRY(transfer) link;
};

/* Takes the stream. NULL if the offer needed no more than its answer. */
struct transfer *transfer_new(struct transfer_source *source, struct stream *stream,
			      const Pb__Request *request);
void transfer_free(struct transfer *transfer);
/* False once it is over. */
bool transfer_turn(struct transfer *transfer);
