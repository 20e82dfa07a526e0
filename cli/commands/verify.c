/*
 * flightrec verify: decodes every record and blob. Beyond what the reader checks, none may be
 * stored twice: in one snapshot, or in all the windows together.
 *
 * Within a process, a record is known by its thread, its lane, and its position there, which the
 * recorder counts. Threads and blobs get their numbers from the client, so a repeat is no damage.
 */
#include <inttypes.h>
#include <string.h>

#include "cli/commands/source.h"
#include "cli/render/json.h"
#include "common/util/base.h"
#include "common/util/format.h"

/* The positions of a run. */
struct range {
	uint64_t thread; /* a hash of the process instance, the thread instance and the lane */
	uint64_t first, end;
	uint64_t base; /* the position of sequence number 0 */
	uint32_t pid, tid;
	const char *path;
};

struct audit {
	struct invocation *invocation;
	uint64_t files, records, lost;
	struct range *ranges;
	size_t range_count, range_capacity;
	const char *path; /* of the current file */
	struct buffer bytes;
	struct map blobs; /* by a hash of the process instance, the id and the record's place */
};

static void audit_free(struct audit *audit)
{
	free(audit->ranges);
	buffer_free(&audit->bytes);
	map_free(&audit->blobs);
}

static uint64_t hash_within(ProtobufCBinaryData process, const uint64_t *numbers, size_t size)
{
	return hash_bytes(hash_bytes(0, process.data, process.len), numbers, size);
}

static int add_range(struct audit *audit, const char *path, const Pb__Chunk *chunk,
		     const Pb__Run *run)
{
	const uint64_t thread[] = { run->thread, run->lane };

	if (ARRAY_RESERVE(audit->ranges, audit->range_capacity, audit->range_count + 1) < 0)
		return -ENOMEM;
	audit->ranges[audit->range_count++] = (struct range){
		.thread = hash_within(chunk->process, thread, sizeof(thread)),
		.first = run->lane_base + run->seq,
		.end = run->lane_base + run_end_seq(run),
		.base = run->lane_base,
		.pid = chunk->pid,
		.tid = run->tid,
		.path = path,
	};
	return 0;
}

static int check_chunk(struct audit *audit, const char *path, struct reader *reader,
		       const Pb__Chunk *chunk)
{
	struct record record;
	int result;

	while ((result = reader_next_record(reader, &record)) > 0)
		audit->records++;
	for (size_t i = 0; i < chunk->n_losses; i++)
		audit->lost += chunk->losses[i]->records;
	for (size_t i = 0; result == 0 && i < chunk->n_runs; i++)
		result = add_range(audit, path, chunk, chunk->runs[i]);
	return result;
}

static int check_blob(void *user, struct reader *reader, const struct stored_blob *blob)
{
	struct audit *audit = user;
	const Pb__Blob *info = blob->info;
	const uint64_t place[] = { info->id, info->lane, info->lane_base + info->seq };
	uint64_t key = hash_within(info->process, place, sizeof(place));
	const char *earlier = map_get(&audit->blobs, key);
	int result = reader_blob_bytes(reader, blob, &audit->bytes);
	char what[256];

	if (result <= 0)
		return result;
	if (!earlier)
		return map_put(&audit->blobs, key, (void *)audit->path);
	snprintf(what, sizeof(what), "blob %" PRIu64 " of process %u is also in %s", info->id,
		 info->pid, earlier == audit->path ? "another frame" : basename(earlier));
	source_damaged(audit->invocation, audit->path, what);
	return 0;
}

static void check_file(struct audit *audit, const char *path)
{
	CLEANUP(reader_freep) struct reader *reader = source_open(audit->invocation, path);
	struct stored_chunk chunk;
	int result = 0;

	if (!reader)
		return;
	audit->files++;
	audit->path = path;
	reader_watch_blobs(reader, check_blob, audit);
	while (result == 0 && (result = reader_next_chunk(reader, &chunk)) > 0)
		result = check_chunk(audit, path, reader, chunk.summary);
	if (result < 0)
		source_damaged(audit->invocation, path, reader_strerror(result));
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	if (a->thread != b->thread)
		return a->thread < b->thread ? -1 : 1;
	return (a->first > b->first) - (a->first < b->first);
}

static void blame_repeat(struct audit *audit, const struct range *earlier,
			 const struct range *range)
{
	char what[256];

	snprintf(what, sizeof(what),
		 "records %" PRIu64 " to %" PRIu64 " of thread %u of process %u are also in %s",
		 range->first - range->base, MIN(range->end, earlier->end) - range->base - 1,
		 range->tid, range->pid,
		 earlier->path == range->path ? "another chunk" : basename(earlier->path));
	source_damaged(audit->invocation, range->path, what);
}

/* Among the ranges since the last call. */
static void check_repeats(struct audit *audit)
{
	const struct range *furthest = audit->ranges;

	if (audit->range_count)
		qsort(audit->ranges, audit->range_count, sizeof(struct range), compare_ranges);
	for (size_t i = 1; i < audit->range_count; i++) {
		const struct range *range = &audit->ranges[i];

		if (range->thread == furthest->thread && range->first < furthest->end)
			blame_repeat(audit, furthest, range);
		if (range->thread != furthest->thread || range->end > furthest->end)
			furthest = range;
	}
	audit->range_count = 0;
	map_free(&audit->blobs);
}

static void print_result(const struct audit *audit)
{
	size_t damages = audit->invocation->damages;

	if (audit->invocation->json) {
		json_object *object = json_new_object();

		json_set(object, "files", json_of_uint(audit->files));
		json_set(object, "records", json_of_uint(audit->records));
		json_set(object, "lost", json_of_uint(audit->lost));
		json_set(object, "damages", json_of_uint(damages));
		json_print(object, stdout);
		return;
	}
	printf("Read %s record%s in %s file%s: ", format_count(audit->records).text,
	       plural(audit->records), format_count(audit->files).text, plural(audit->files));
	if (damages)
		printf("damage in %s place%s.\n", format_count(damages).text, plural(damages));
	else
		puts("no damage.");
}

static int verify(struct invocation *invocation)
{
	CLEANUP(path_list_free) struct path_list together = { 0 };
	CLEANUP(path_list_free) struct path_list apart = { 0 };
	CLEANUP(audit_free) struct audit audit = { .invocation = invocation };
	const char *name = invocation_argument(invocation, 0);

	if (source_records(invocation, name, &together) < 0 ||
	    (!name && source_list(invocation, STORE_SNAPSHOTS, &apart) < 0))
		return EXIT_FAILURE;
	for (size_t i = 0; i < together.count; i++)
		check_file(&audit, together.paths[i]);
	check_repeats(&audit);
	for (size_t i = 0; i < apart.count; i++) {
		check_file(&audit, apart.paths[i]);
		check_repeats(&audit);
	}
	print_result(&audit);
	return EXIT_SUCCESS;
}

const struct command command_verify = {
	.name = "verify",
	.arguments = "[SNAPSHOT]",
	.summary = "Check a snapshot or a window, or else the whole store, for damage",
	.details =
		"Decodes every record, names each damaged place, and exits with 1 if there is one.\n",
	.common = TAKES_DIR | TAKES_SOCKET | TAKES_HOSTS | TAKES_JSON,
	.max_arguments = 1,
	.run = verify,
};
