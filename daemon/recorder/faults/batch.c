#include "daemon/recorder/faults/batch.h"

#include <sys/mman.h>

#include "common/util/base.h"
#include "common/util/os.h"
#include "daemon/recorder/recorder_parts.h"
#include "proto/file/sittings.pb-c.h"
#include "proto/file/unpack.h"
#include "proto/wire/framing.h"

#define PROCESSES_MAX 256
#define BYTES_MAX (16 << 20)
#define MODULES_MAX 256

DEFINE_CLEANUP(struct batch *, batch_free)

struct batch *batch_new(uid_t user)
{
	CLEANUP(batch_freep) struct batch *batch = malloc(sizeof(*batch));

	if (!batch)
		return NULL;
	*batch = (struct batch){ .user = user,
				 .input = memfd_create("sittings", MFD_CLOEXEC),
				 .output = memfd_create("classes", MFD_CLOEXEC) };
	return batch->input < 0 || batch->output < 0 ? NULL : TAKE(batch);
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	resolver_run_stop(&batch->run);
	holdings_free(&batch->modules);
	close_descriptor(&batch->input);
	close_descriptor(&batch->output);
	free(batch);
}

uid_t batch_user_of(const struct subject *subject)
{
	const struct client *client = subject_newest_client(subject);

	return client ? client->info.uid : subject->watch.peer.uid;
}

bool batch_is_full(const struct batch *batch)
{
	return batch->count >= PROCESSES_MAX || batch->size >= BYTES_MAX ||
	       batch->modules.count >= MODULES_MAX;
}

static int append(struct batch *batch, Pb__Sitting *sitting)
{
	Pb__Sittings one = PB__SITTINGS__INIT;
	AUTO_FREE uint8_t *packed = NULL;
	size_t size;
	int error;

	one.sittings = &sitting;
	one.n_sittings = 1;
	if (!(packed = malloc(pb__sittings__get_packed_size(&one))))
		return -ENOMEM;
	size = pb__sittings__pack(&one, packed);
	if ((error = write_at(batch->input, packed, size, batch->size)) < 0)
		return error;
	batch->size += (off_t)size;
	batch->count++;
	return 0;
}

int batch_add(struct batch *batch, struct subject *subject, const struct occasion *occasion)
{
	CLEANUP(buffer_free) struct buffer file = { 0 };
	Pb__Sitting sitting = PB__SITTING__INIT;
	Pb__Capture capture;
	int error;

	if ((error = subject_sketch(subject, occasion, &file)) < 0 ||
	    (error = holdings_copy(&subject->modules, &batch->modules)) < 0)
		return error;
	capture_describe(occasion->capture, &capture);
	sitting.snapshot = (ProtobufCBinaryData){ file.size, file.data };
	sitting.capture = &capture;
	return append(batch, &sitting);
}

int batch_resolve(struct batch *batch, struct recorder *recorder, bool by_line, int64_t patience,
		  resolver_handler *on_end, void *user)
{
	const struct resolver_task task = { .settings = recorder->options.settings,
					    .store = recorder->options.store,
					    .user = batch->user,
					    .snapshot = batch->input,
					    .capture = -1,
					    .output = batch->output,
					    .is_batch = true,
					    .by_line = by_line,
					    .patience = patience,
					    .modules = &batch->modules };

	/* A write that failed may have left a part of its process. */
	if (ftruncate(batch->input, batch->size) < 0)
		return last_error();
	batch->run = (struct resolver_run){ .on_end = on_end, .user = user };
	return resolver_run_start(&batch->run, recorder->options.loop, &task);
}

Pb__FleetAnswer *batch_read_answer(const struct batch *batch)
{
	off_t size = lseek(batch->output, 0, SEEK_END);
	AUTO_FREE uint8_t *packed =
		size > 0 && (size_t)size <= WIRE_REPLY_MAX ? malloc((size_t)size) : NULL;

	if (!packed || read_at(batch->output, packed, (size_t)size, 0) != size)
		return NULL;
	return message_unpack_or_null(&pb__fleet_answer__descriptor, packed, (size_t)size);
}
