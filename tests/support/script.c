#include "tests/support/script.h"

#include <criterion/criterion.h>
#include <string.h>

#include "common/util/os.h"
#include "proto/file/chunk_encoder.h"
#include "proto/file/snapshot.pb-c.h"
#include "tests/support/sandbox.h"

enum {
	SPAN = 1,
	STEP = 2
};

struct image {
	struct record_header header;
	uint64_t value;
};

struct listing {
	struct image images[SCRIPT_DEPTH_MAX];
	Pb__LooseRecord records[SCRIPT_DEPTH_MAX], *pointers[SCRIPT_DEPTH_MAX];
};

static uint8_t process_id[16] = { 0xab, [15] = 0xcd };
static const ProtobufCBinaryData process = { sizeof(process_id), process_id };
static const struct site_shape shapes[] = {
	[SPAN] = { SITE_SPAN, 0, 1, { VALUE_I64 } },
	[STEP] = { SITE_EVENT, 0, 1, { VALUE_I64 } },
};

static void add_frame(struct script *script, enum frame_type type, const void *message)
{
	cr_assert_eq(frame_append(&script->file, type, message, NULL, 0), 0);
}

static void add_tables(struct script *script)
{
	Pb__Site sites[2] = { PB__SITE__INIT, PB__SITE__INIT }, *pointers[] = { sites, sites + 1 };
	Pb__Tables tables = PB__TABLES__INIT;
	Pb__Shape messages[2];

	for (unsigned i = 0; i < 2; i++) {
		sites[i].id = SPAN + i;
		shape_to_message(&shapes[sites[i].id], &messages[i]);
		sites[i].shape = &messages[i];
		sites[i].name = (char *)(sites[i].id == SPAN ? "span" : "step");
		sites[i].format = (char *)"n=%ld";
	}
	tables.process = process;
	tables.sites = pointers;
	tables.n_sites = 2;
	add_frame(script, FRAME_TABLES, &tables);
}

void script_start(struct script *script, enum file_kind kind)
{
	Pb__Snapshot snapshot = PB__SNAPSHOT__INIT;
	Pb__Process info = PB__PROCESS__INIT;
	Pb__Window window = PB__WINDOW__INIT;
	struct file_header header;

	file_header_init(&header, kind);
	buffer_append(&script->file, &header, sizeof(header));
	snapshot.id = (char *)SCRIPT_SNAPSHOT;
	snapshot.process = info.id = process;
	snapshot.pid = info.pid = SCRIPT_PID;
	snapshot.node = info.node = window.node = (char *)"node";
	if (kind == FILE_WINDOW)
		add_frame(script, FRAME_WINDOW, &window);
	else
		add_frame(script, FRAME_SNAPSHOT, &snapshot);
	add_frame(script, FRAME_PROCESS, &info);
	add_tables(script);
	script->preamble = script->file.size;
}

static struct image image_of(uint64_t seq, uint32_t site)
{
	return (struct image){ { SCRIPT_TS(seq), sizeof(struct image), RECORD_PLAIN, 0, site },
			       seq };
}

static struct image advance(struct script *script, char record)
{
	struct image image = image_of(script->seq, record == '.' ? STEP : SPAN);

	if (record == '(') {
		cr_assert_lt(script->depth, SCRIPT_DEPTH_MAX);
		script->open[script->depth++] = script->seq;
	} else if (record == ')') {
		cr_assert_gt(script->depth--, 0);
		image.header.type = RECORD_END;
		image.header.size = sizeof(image.header);
	}
	script->seq++;
	return image;
}

static Pb__LooseRecord **list_spans(const struct script *script, struct listing *listing)
{
	for (uint32_t i = 0; i < script->depth; i++) {
		Pb__LooseRecord *record = &listing->records[i];

		listing->images[i] = image_of(script->open[i], SPAN);
		pb__loose_record__init(record);
		record->ts = SCRIPT_TS(script->open[i]);
		record->depth = i;
		record->image = (ProtobufCBinaryData){ sizeof(struct image),
						       (uint8_t *)&listing->images[i] };
		listing->pointers[i] = record;
	}
	return listing->pointers;
}

static const struct site_shape *shape_of(void *user, uint32_t site)
{
	(void)user;
	return site == SPAN || site == STEP ? &shapes[site] : NULL;
}

static struct chunk_encoder *start_chunk(void)
{
	struct chunk_encoder *encoder;

	cr_assert_eq(chunk_encoder_new(&encoder), 0);
	chunk_encoder_start(encoder, process_id, SCRIPT_PID, shape_of, NULL);
	return encoder;
}

static void finish_chunk(struct script *script, struct chunk_encoder *encoder)
{
	const Pb__Chunk *summary;

	cr_assert_eq(chunk_encoder_finish(encoder, &script->file, &summary), 0);
	chunk_encoder_free(encoder);
}

void script_run(struct script *script, const char *records)
{
	struct chunk_encoder *encoder = start_chunk();
	struct chunk_progress progress;
	struct listing listing;
	Pb__Run run = PB__RUN__INIT;

	run.thread = 1;
	run.tid = SCRIPT_PID;
	run.seq = script->seq;
	run.n_spans = run.depth = script->depth;
	run.spans = list_spans(script, &listing);
	cr_assert_eq(chunk_encoder_begin_run(encoder, &run), 0);
	for (; *records; records++) {
		struct image image = advance(script, *records);

		cr_assert_eq(chunk_encoder_add(encoder, &image, image.header.size, &progress), 0);
	}
	chunk_encoder_end_run(encoder, SCRIPT_TS(run.seq), SCRIPT_TS(script->seq - 1));
	finish_chunk(script, encoder);
}

void script_skip(struct script *script, const char *records)
{
	for (; *records; records++)
		advance(script, *records);
}

void script_lose(struct script *script, const char *records)
{
	struct chunk_encoder *encoder = start_chunk();
	Pb__Loss loss = PB__LOSS__INIT;

	loss.cause = PB__LOSS__CAUSE__CAUSE_OVERWRITTEN;
	loss.thread = 1;
	loss.tid = SCRIPT_PID;
	loss.seq = script->seq;
	loss.records = strlen(records);
	script_skip(script, records);
	loss.ts = SCRIPT_TS(script->seq - 1);
	cr_assert_eq(chunk_encoder_add_loss(encoder, &loss), 0);
	finish_chunk(script, encoder);
}

void script_report(struct script *script)
{
	Pb__Thread thread = PB__THREAD__INIT, *pointer = &thread;
	Pb__Report report = PB__REPORT__INIT;
	struct buffer chunks = { 0 };
	struct listing listing;

	thread.thread = 1;
	thread.tid = SCRIPT_PID;
	thread.seq = script->seq;
	thread.n_spans = thread.depth = script->depth;
	thread.spans = list_spans(script, &listing);
	report.threads = &pointer;
	report.n_threads = 1;
	buffer_append(&chunks, script->file.data + script->preamble,
		      script->file.size - script->preamble);
	script->file.size = script->preamble;
	add_frame(script, FRAME_REPORT, &report);
	buffer_append(&script->file, chunks.data, chunks.size);
	buffer_free(&chunks);
}

const char *script_save(struct script *script, const char *name)
{
	const char *path = sandbox_path(name);

	add_frame(script, FRAME_END, NULL);
	cr_assert_eq(make_folders(textf("%.*s", (int)(strrchr(path, '/') - path), path), 0700), 0);
	file_write(path, script->file.data, script->file.size);
	buffer_free(&script->file);
	return path;
}
