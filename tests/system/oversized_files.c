/* Files with good checksums that claim or expand to far more than they hold. */
#include "proto/file/chunk_decoder.h"
#include "proto/file/crc32c.h"
#include "proto/file/frame.h"
#include "proto/file/snapshot.pb-c.h"
#include "proto/shm/segment.h"
#include "tests/system/capped.h"
#include "tests/system/cli.h"

#define ZSTD_BLOCK (128 << 10)

/* A zstd frame of so many zeros, four bytes for each 128 KiB, which states another size. */
static size_t put_zeros(struct buffer *out, uint64_t count, uint64_t stated)
{
	size_t start = out->size;

	buffer_append(out, "\x28\xb5\x2f\xfd\xc0\x38", 6);
	buffer_append(out, &stated, sizeof(stated));
	for (uint32_t size; count > 0; count -= size) {
		size = (uint32_t)MIN(count, ZSTD_BLOCK);
		buffer_append(out, &(uint32_t){ size << 3 | 2 | (size == count) }, 4);
	}
	return out->size - start;
}

static void put_header(struct buffer *out, struct frame_header header)
{
	header.marker = FRAME_MARKER;
	header.checksum = crc32c(&header, offsetof(struct frame_header, checksum));
	buffer_append(out, &header, sizeof(header));
}

/* A real snapshot, with the frames before its end. */
static const char *snapshot_with(const struct buffer *frames)
{
	CLEANUP(buffer_free) struct buffer file = { 0 };
	const char *path = sandbox_path("oversized.frs"), *real;
	size_t size;

	if (snapshot_count() == 0)
		narrate("count", "5");
	real = file_read(store_file("snapshots/*"), &size);
	buffer_append(&file, real, size - sizeof(struct frame_header));
	buffer_append(&file, frames->data, frames->size);
	assert_int(frame_append(&file, FRAME_END, NULL, NULL, 0), 0);
	file_write(path, file.data, file.size);
	return path;
}

/* Each verb names the damage, and gives the records that are sound. It empties the buffer. */
static void assert_refused(struct buffer *frames, const char *why)
{
	const char *path = snapshot_with(frames);
	struct process *tail = run_capped(FLIGHTREC, "tail", "-n", "all", path);
	struct process *verbs[] = {
		tail,
		run_capped(FLIGHTREC, "verify", path),
		run_capped(FLIGHTREC, "query", "SELECT max(message) FROM events", path),
		run_capped(FLIGHTREC, "export", "--format", "html", path),
	};

	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		assert_contains(process_expect(verbs[i], 1)->err, why);
	cr_assert_str_eq(tail->out, cli_ok("tail", "-n", "all", "latest")->out);
	buffer_free(frames);
}

static void assert_message_refused(struct buffer *message, uint16_t flags)
{
	struct buffer frame = { 0 };

	put_header(&frame, (struct frame_header){ .type = FRAME_CHUNK,
						  .flags = flags,
						  .message_size = (uint32_t)message->size,
						  .message_checksum =
							  crc32c(message->data, message->size) });
	buffer_append(&frame, message->data, message->size);
	buffer_free(message);
	assert_refused(&frame, "the summary of a chunk fails its checksum or is not valid");
}

TEST(oversized_files, a_frame_that_claims_more_than_there_is)
{
	struct buffer frame = { 0 };

	put_header(&frame, (struct frame_header){ .type = FRAME_CHUNK, .message_size = ~0u });
	assert_refused(&frame, "no frame starts there");
	put_header(&frame, (struct frame_header){ .type = FRAME_CHUNK, .body_size = ~0u });
	assert_refused(&frame, "no frame starts there");
	put_header(&frame,
		   (struct frame_header){ .type = FRAME_CHUNK, .body_size = FRAME_BODY_MAX });
	assert_refused(&frame, "truncated");
}

TEST(oversized_files, a_message_that_expands_hugely)
{
	struct buffer message = { 0 };

	put_zeros(&message, 4 * GIB, 4 * GIB);
	assert_message_refused(&message, FRAME_COMPRESSED);
	put_zeros(&message, 4 * GIB, 100);
	assert_message_refused(&message, FRAME_COMPRESSED);
	for (int i = 0; i < 2 << 20; i++)
		buffer_append(&message, "\x32\x00", 2); /* an empty run */
	assert_message_refused(&message, 0);
}

/* Each zero of the values stream is a record. Each time has a thread of its own. */
static void put_chunk_at(struct buffer *out, uint32_t ts, uint32_t kind, uint32_t records,
			 uint64_t values, uint32_t stated)
{
	CLEANUP(buffer_free) struct buffer body = { 0 };
	Pb__ChunkSite site = PB__CHUNK_SITE__INIT;
	Pb__Shape shape = PB__SHAPE__INIT;
	Pb__Chunk chunk = PB__CHUNK__INIT;
	Pb__Run run = PB__RUN__INIT;

	shape.kind = kind;
	chunk.contexts = UINT64_MAX;
	site.id = 1;
	run.thread = 1 + ts;
	chunk.first_ts = chunk.last_ts = run.first_ts = ts;
	site.shape = &shape;
	chunk.process = (ProtobufCBinaryData){ PROCESS_ID_SIZE, (uint8_t[PROCESS_ID_SIZE]){ 1 } };
	chunk.records = chunk.times_size = run.records = site.records = records;
	chunk.runs = &(Pb__Run *){ &run };
	chunk.sites = &(Pb__ChunkSite *){ &site };
	chunk.n_runs = chunk.n_sites = 1;
	chunk.values_size = stated;
	chunk.values_stored = (uint32_t)put_zeros(&body, values, stated);
	put_zeros(&body, records, records);
	assert_int(frame_append(out, FRAME_CHUNK, &chunk.base, body.data, body.size), 0);
}

static void put_chunk(struct buffer *out, uint32_t kind, uint32_t records, uint64_t values,
		      uint32_t stated)
{
	put_chunk_at(out, 0, kind, records, values, stated);
}

/* Of the process that put_chunk() speaks of. */
static void put_site(struct buffer *out, Pb__Site *site)
{
	Pb__Tables tables = PB__TABLES__INIT;

	tables.process = (ProtobufCBinaryData){ PROCESS_ID_SIZE, (uint8_t[PROCESS_ID_SIZE]){ 1 } };
	tables.sites = &site;
	tables.n_sites = 1;
	assert_int(frame_append(out, FRAME_TABLES, &tables.base, NULL, 0), 0);
}

static struct process *assert_too_large(struct process *verb)
{
	assert_contains(process_expect(verb, 1)->err, "more than 1 GiB of memory");
	return verb;
}

TEST(oversized_files, a_chunk_that_expands_hugely)
{
	struct buffer frame = { 0 };

	put_chunk(&frame, SITE_EVENT, 1, 3 * GIB, 3 * GIB);
	assert_refused(&frame, "a chunk does not agree with its summary");
	put_chunk(&frame, SITE_EVENT, 1, 3 * GIB, 1);
	assert_refused(&frame, "a chunk does not agree with its summary");
	put_chunk(&frame, SITE_EVENT, CHUNK_STREAM_MAX, CHUNK_STREAM_MAX, CHUNK_STREAM_MAX);
	assert_refused(&frame, "a chunk does not agree with its summary");
}

TEST(oversized_files, a_report_does_not_search_billions_of_records_that_are_not_there)
{
	CLEANUP(buffer_free) struct buffer file = { 0 };
	const char *path = sandbox_path("billions.frs");
	struct file_header header;

	file_header_init(&header, FILE_SNAPSHOT);
	buffer_append(&file, &header, sizeof(header));
	put_chunk(&file, SITE_EVENT, UINT32_MAX, 1, 1);
	file_write(path, file.data, file.size);
	assert_contains(process_expect(run_capped(FLIGHTREC, "show", path), 1)->err,
			"a chunk does not agree with its summary");
}

TEST(oversized_files, the_largest_chunk_is_read_within_the_cap)
{
	CLEANUP(buffer_free) struct buffer frame = { 0 };
	struct process *tail;

	put_chunk(&frame, SITE_EVENT, CHUNK_RECORDS_MAX, CHUNK_RECORDS_MAX, CHUNK_RECORDS_MAX);
	tail = run_capped(FLIGHTREC, "tail", "-n", "all", snapshot_with(&frame));
	cr_assert_gt(line_count(tail->out), CHUNK_RECORDS_MAX, "%s", tail->err);
}

TEST(oversized_files, too_many_lines_of_one_moment_are_refused_and_the_last_ones_are_given)
{
	CLEANUP(buffer_free) struct buffer frames = { 0 };
	const char *path;

	for (int i = 0; i < 16; i++)
		put_chunk(&frames, SITE_EVENT, CHUNK_RECORDS_MAX, CHUNK_RECORDS_MAX,
			  CHUNK_RECORDS_MAX);
	path = snapshot_with(&frames);
	assert_too_large(cli("tail", "-n", "all", path));
	assert_int(json_length(cli_json("tail", "-n", "5", path), ""), 5);
}

TEST(oversized_files, a_report_of_too_many_long_texts_is_refused)
{
	static char name[1 << 20];
	static Pb__Thread *threads[1100];
	CLEANUP(buffer_free) struct buffer file = { 0 };
	const char *path = sandbox_path("wordy.frs");
	Pb__Report report = PB__REPORT__INIT;
	Pb__Thread thread = PB__THREAD__INIT;
	Pb__Site site = PB__SITE__INIT;
	struct file_header header;

	/* A span that cannot be decoded has the name of site 0. */
	site.name = memset(name, 'x', sizeof(name) - 1);
	thread.spans = &(Pb__LooseRecord *){ &(Pb__LooseRecord)PB__LOOSE_RECORD__INIT };
	thread.n_spans = 1;
	report.threads = threads;
	while (report.n_threads < ARRAY_SIZE(threads))
		threads[report.n_threads++] = &thread;
	file_header_init(&header, FILE_SNAPSHOT);
	buffer_append(&file, &header, sizeof(header));
	put_site(&file, &site);
	assert_int(frame_append(&file, FRAME_REPORT, &report.base, NULL, 0), 0);
	file_write(path, file.data, file.size);
	assert_contains(assert_too_large(cli("show", path))->err, "flightrec tail");
	assert_contains(assert_too_large(cli("export", "--format", "html", path))->err,
			"flightrec tail");
}

/* Each has a name of 1 MiB. They begin at once, and last only if a later record says so. */
static const char *snapshot_with_open_spans(size_t count, bool lasting)
{
	static char name[1 << 20];
	CLEANUP(buffer_free) struct buffer frames = { 0 };
	Pb__Site site = PB__SITE__INIT;

	site.id = 1;
	site.name = memset(name, 'x', sizeof(name) - 1);
	put_site(&frames, &site);
	put_chunk(&frames, SITE_SPAN, count, count, count);
	if (lasting)
		put_chunk_at(&frames, 1, SITE_SPAN, 1, 1, 1);
	return snapshot_with(&frames);
}

TEST(oversized_files, too_many_open_spans_with_long_names_are_refused)
{
	const char *path = snapshot_with_open_spans(100000, false);

	assert_too_large(cli("query", "SELECT count(*) FROM spans", path));
	cr_assert_str_empty(assert_too_large(cli("profile", path))->out);
	/* No span is in this context, so none of the names is written. */
	assert_too_large(cli("export", "--format", "chrome", "--context", "7", path));
}

TEST(oversized_files, a_trace_counts_its_copies_of_the_open_spans)
{
	/* Spans that take no time make no folded stack, which would be refused for itself. */
	const char *path = snapshot_with_open_spans(600, false);

	process_expect(cli("query", "SELECT count(*) FROM spans", path), 0);
	assert_too_large(cli("export", "--format", "folded", "-o", "/dev/null", path));
}

TEST(oversized_files, a_folded_stack_that_is_too_long_is_refused)
{
	const char *path = snapshot_with_open_spans(480, true);

	assert_too_large(cli("export", "--format", "folded", "-o", "/dev/null", path));
}

TEST(oversized_files, a_blob_that_expands_hugely)
{
	static const uint64_t stated_sizes[] = { 4 * GIB, 100 };

	for (size_t i = 0; i < ARRAY_SIZE(stated_sizes); i++) {
		CLEANUP(buffer_free) struct buffer frame = { 0 };
		CLEANUP(buffer_free) struct buffer body = { 0 };
		Pb__Blob blob = PB__BLOB__INIT;

		blob.compressed = true;
		blob.size = stated_sizes[i];
		put_zeros(&body, 4 * GIB, blob.size);
		assert_int(frame_append(&frame, FRAME_BLOB, &blob.base, body.data, body.size), 0);
		assert_contains(
			process_expect(run_capped(FLIGHTREC, "verify", snapshot_with(&frame)), 1)
				->err,
			"a blob fails its checksum or is not valid");
	}
}
