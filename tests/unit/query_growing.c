/* A query over windows that are written to or trimmed while their rows are read. */
#include "common/query/query.h"
#include "proto/file/chunk_encoder.h"
#include "tests/support/script.h"
#include "tests/support/test.h"

#define SITE 1

static uint8_t process[16] = { 1 };
static const struct site_shape shape = { SITE_ALLOC, 0, 2, { VALUE_U64, VALUE_U64 } };

static const struct site_shape *shape_of(void *user, uint32_t site)
{
	(void)user, (void)site;
	return &shape;
}

static void start_window(struct buffer *file)
{
	Pb__Site site = PB__SITE__INIT, *pointer = &site;
	Pb__Tables tables = PB__TABLES__INIT;
	struct file_header header;

	file_header_init(&header, FILE_WINDOW);
	buffer_append(file, &header, sizeof(header));
	site.id = SITE;
	tables.process = (ProtobufCBinaryData){ sizeof(process), process };
	tables.sites = &pointer;
	tables.n_sites = 1;
	assert_int(frame_append(file, FRAME_TABLES, &tables.base, NULL, 0), 0);
}

/* Adds a chunk in which the one address is allocated, and writes the file. */
static void allocate(struct buffer *file, const char *path, uint64_t seq)
{
	const struct {
		struct record_header header;
		uint64_t address, size;
	} image = { { seq, sizeof(image), RECORD_PLAIN, 0, SITE }, 4096, 16 };
	struct chunk_progress progress;
	struct chunk_encoder *encoder;
	Pb__Run run = PB__RUN__INIT;

	run.thread = 1;
	run.seq = seq;
	assert_int(chunk_encoder_new(&encoder), 0);
	chunk_encoder_start(encoder, process, SCRIPT_PID, shape_of, NULL);
	assert_int(chunk_encoder_begin_run(encoder, &run), 0);
	assert_int(chunk_encoder_add(encoder, &image, sizeof(image), &progress), 0);
	chunk_encoder_end_run(encoder, SCRIPT_TS(seq), SCRIPT_TS(seq));
	assert_int(chunk_encoder_finish(encoder, file, NULL), 0);
	chunk_encoder_free(encoder);
	file_write(path, file->data, file->size);
}

TEST(query_growing, an_address_has_one_row_of_allocations)
{
	char *path = textf("%s", sandbox_path("live.frw"));
	const struct path_list files = { &path, 1, 1 }, none = { 0 };
	const struct query_input input = { .files = &files,
					   .snapshots = &none,
					   .until = INT64_MAX };
	CLEANUP(query_freep) struct query *query = NULL;
	CLEANUP(buffer_free) struct buffer file = { 0 };

	start_window(&file);
	allocate(&file, path, 0);
	assert_int(query_new(&input, &query), 0);
	assert_int(query_prepare(query, "SELECT address FROM allocations"), 0);
	assert_int(query_step(query), 1);
	assert_int(query_cell(query, 0).integer, 4096);
	allocate(&file, path, 1);
	assert_int(query_step(query), 0);
}

TEST(query_growing, allocations_that_a_trim_cuts_short_are_said_to_be_missing)
{
	char *paths[] = { textf("%s", sandbox_path("1.frw")), textf("%s", sandbox_path("2.frw")) };
	const struct path_list files = { paths, 2, 2 }, none = { 0 };
	const struct query_input input = { .files = &files,
					   .snapshots = &none,
					   .until = INT64_MAX };
	CLEANUP(query_freep) struct query *query = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		CLEANUP(buffer_free) struct buffer file = { 0 };

		start_window(&file);
		allocate(&file, paths[i], i);
	}
	assert_int(query_new(&input, &query), 0);
	assert_int(query_prepare(query,
				 "SELECT pid FROM processes UNION ALL SELECT pid FROM allocations"),
		   0);
	assert_int(query_step(query), 1);
	assert_int(unlink(paths[1]), 0);
	assert_int(query_step(query), 0);
	assert_contains(query_caveat(query), "trimmed during the query");
}
