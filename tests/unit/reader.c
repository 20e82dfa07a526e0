/* Files that are whole, cut, growing and damaged: what the reader saves, and what it says. */
#include "common/store/reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/util/os.h"
#include "tests/support/script.h"
#include "tests/support/test.h"

#define CHUNKS 4
#define RUN "(...)....."
#define RUN_RECORDS (sizeof(RUN) - 1)

struct sample {
	const char *path;
	char *bytes;
	size_t size;
	size_t starts[CHUNKS + 1]; /* of each chunk, then of FRAME_END */
};

struct outcome {
	size_t records, damages;
	bool finished;
	char last_damage[256];
};

static struct sample make_sample(enum file_kind kind)
{
	struct script script = { 0 };
	struct sample sample;

	script_start(&script, kind);
	for (size_t i = 0; i < CHUNKS; i++) {
		sample.starts[i] = script.file.size;
		script_run(&script, RUN);
	}
	sample.starts[CHUNKS] = script.file.size;
	sample.path = script_save(&script, kind == FILE_WINDOW ? "sample.frw" : "sample.frs");
	sample.bytes = file_read(sample.path, &sample.size);
	return sample;
}

static void note_damage(void *user, const char *path, const char *what)
{
	struct outcome *outcome = user;

	(void)path;
	outcome->damages++;
	snprintf(outcome->last_damage, sizeof(outcome->last_damage), "%s", what);
}

static struct reader *open_reader(const char *path, struct outcome *outcome)
{
	struct reader *reader;

	assert_int(reader_open(path, note_damage, outcome, &reader), 0);
	return reader;
}

static void read_records(struct reader *reader, struct outcome *outcome)
{
	struct record record;
	int r;

	while ((r = reader_next_record(reader, &record)) > 0) {
		if (record.ts != SCRIPT_TS(record.seq) ||
		    (!record.is_end && record.words[0] != record.seq))
			cr_assert_fail("a record was invented");
		outcome->records++;
	}
	assert_int(r, 0);
}

static void read_on(struct reader *reader, struct outcome *outcome)
{
	struct stored_chunk chunk;
	int r;

	while ((r = reader_next_chunk(reader, &chunk)) > 0) {
		assert_int(chunk.process->info->pid, SCRIPT_PID);
		read_records(reader, outcome);
	}
	assert_int(r, 0);
	outcome->finished = reader_is_finished(reader);
}

static struct outcome read_whole(const char *path)
{
	struct outcome outcome = { 0 };
	struct reader *reader = open_reader(path, &outcome);

	read_on(reader, &outcome);
	reader_free(reader);
	return outcome;
}

static size_t chunks_before(const struct sample *sample, size_t offset)
{
	size_t count = 0;

	while (count < CHUNKS && sample->starts[count + 1] <= offset)
		count++;
	return count;
}

TEST(reader, a_snapshot_is_described_on_opening_and_gives_every_record)
{
	struct sample sample = make_sample(FILE_SNAPSHOT);
	struct outcome outcome = { 0 };
	struct reader *reader = open_reader(sample.path, &outcome);
	Pb__Snapshot *summary;

	cr_assert_str_eq(reader_snapshot(reader)->id, SCRIPT_SNAPSHOT);
	cr_assert_str_eq(reader_snapshot_process(reader)->id, "ab0000000000000000000000000000cd");
	assert_int(reader_snapshot_process(reader)->sites.count, 2);
	read_on(reader, &outcome);
	reader_free(reader);
	assert_int(outcome.records, CHUNKS * RUN_RECORDS);
	assert_int(outcome.damages, 0);
	cr_assert(outcome.finished);

	assert_int(snapshot_read_summary(sample.path, &summary), 0);
	assert_int(summary->pid, SCRIPT_PID);
	pb__snapshot__free_unpacked(summary, NULL);
}

TEST(reader, what_opens_a_snapshot_is_damage_among_chunks)
{
	Pb__Snapshot snapshot = PB__SNAPSHOT__INIT;
	Pb__Report report = PB__REPORT__INIT;
	Pb__Heap heap = PB__HEAP__INIT;
	uint8_t process[16] = { 0 };

	snapshot.id = (char *)"00000000000000ff";
	snapshot.process = (ProtobufCBinaryData){ sizeof(process), process };
	for (int is_window = 0; is_window < 2; is_window++) {
		struct outcome outcome = { 0 };
		struct script script = { 0 };
		const Pb__Snapshot *at_opening;
		struct reader *reader;

		script_start(&script, is_window ? FILE_WINDOW : FILE_SNAPSHOT);
		script_run(&script, RUN);
		assert_int(frame_append(&script.file, FRAME_SNAPSHOT, &snapshot.base, NULL, 0), 0);
		assert_int(frame_append(&script.file, FRAME_REPORT, &report.base, NULL, 0), 0);
		assert_int(frame_append(&script.file, FRAME_HEAP, &heap.base, NULL, 0), 0);
		script_run(&script, RUN);
		reader = open_reader(script_save(&script, "sample"), &outcome);
		at_opening = reader_snapshot(reader);
		read_on(reader, &outcome);
		cr_assert(reader_snapshot(reader) == at_opening && !reader_report(reader) &&
			  !reader_heap(reader));
		assert_int(outcome.records, 2 * RUN_RECORDS);
		assert_int(outcome.damages, 3);
		reader_free(reader);
	}
}

TEST(reader, a_snapshot_cut_at_any_byte_is_truncated_and_keeps_its_whole_chunks)
{
	struct sample sample = make_sample(FILE_SNAPSHOT);

	for (size_t size = sample.size; size-- > 0;) {
		struct outcome outcome;

		assert_int(truncate(sample.path, (off_t)size), 0);
		outcome = read_whole(sample.path);
		assert_int(outcome.damages, 1);
		assert_contains(outcome.last_damage, textf("truncated at byte %zu,", size));
		assert_int(outcome.records, chunks_before(&sample, size) * RUN_RECORDS);
	}
}

TEST(reader, a_window_may_end_anywhere)
{
	struct sample sample = make_sample(FILE_WINDOW);

	for (size_t size = sample.size; size-- > sample.starts[0];) {
		size_t chunks = chunks_before(&sample, size);
		struct outcome outcome;

		assert_int(truncate(sample.path, (off_t)size), 0);
		outcome = read_whole(sample.path);
		assert_int(outcome.damages, 0);
		assert_int(outcome.records, chunks * RUN_RECORDS);
		cr_assert_not(outcome.finished);
	}
}

TEST(reader, a_window_may_end_in_zeros)
{
	struct sample sample = make_sample(FILE_WINDOW);

	for (size_t size = sample.size; size-- > 0;) {
		size_t intact = size;
		struct outcome outcome;

		while (intact < sample.size && sample.bytes[intact] == 0)
			intact++;
		assert_int(truncate(sample.path, (off_t)size), 0);
		assert_int(truncate(sample.path, (off_t)sample.size + 5000), 0);
		outcome = read_whole(sample.path);
		cr_assert_eq(outcome.damages, 0, "from byte %zu: %s", size, outcome.last_damage);
		assert_int(outcome.records, chunks_before(&sample, intact) * RUN_RECORDS);
	}
}

TEST(reader, a_locked_window_is_growing)
{
	struct sample sample = make_sample(FILE_WINDOW);
	AUTO_CLOSE int writer = open(sample.path, O_WRONLY | O_CLOEXEC);
	struct outcome outcome = { 0 };
	struct reader *reader;

	assert_int(flock(writer, LOCK_EX), 0);
	assert_int(ftruncate(writer, (off_t)sample.starts[0]), 0);
	reader = open_reader(sample.path, &outcome);
	for (size_t at = sample.starts[0]; at < sample.size; at++) {
		assert_int(write_at(writer, sample.bytes + at, 1, (off_t)at), 0);
		read_on(reader, &outcome);
		assert_int(outcome.records, chunks_before(&sample, at + 1) * RUN_RECORDS);
	}
	reader_free(reader);
	assert_int(outcome.damages, 0);
	cr_assert(outcome.finished);
}

static void flip_each_byte(enum file_kind kind)
{
	struct sample sample = make_sample(kind);
	AUTO_CLOSE int fd = open(sample.path, O_WRONLY | O_CLOEXEC);

	for (size_t at = 0; at < sample.size; at++) {
		bool in_chunk = at >= sample.starts[0] && at < sample.starts[CHUNKS];
		char flipped = (char)(sample.bytes[at] ^ (1 << random_below(8)));
		struct outcome outcome;

		assert_int(write_at(fd, &flipped, 1, (off_t)at), 0);
		outcome = read_whole(sample.path);
		cr_assert_gt(outcome.damages, 0, "byte %zu went unnoticed", at);
		assert_int(outcome.records, (CHUNKS - in_chunk) * RUN_RECORDS);
		assert_int(write_at(fd, sample.bytes + at, 1, (off_t)at), 0);
	}
}

TEST(reader, a_flipped_bit_anywhere_is_told_and_costs_at_most_its_chunk)
{
	flip_each_byte(FILE_WINDOW);
	flip_each_byte(FILE_SNAPSHOT);
}

TEST(reader, a_file_without_its_start_still_gives_the_chunks_after)
{
	struct sample sample = make_sample(FILE_WINDOW);
	struct outcome outcome;

	memset(sample.bytes, 0, sample.starts[1]);
	file_write(sample.path, sample.bytes, sample.size);
	outcome = read_whole(sample.path);
	assert_int(outcome.damages, 1);
	assert_contains(outcome.last_damage, textf("bytes 0 to %zu", sample.starts[1] - 1));
	assert_int(outcome.records, (CHUNKS - 1) * RUN_RECORDS);
}

TEST(reader, long_garbage_unknown_frames_and_invalid_ids_are_passed_over)
{
	const size_t garbage = 65536 * 2 - random_below(40);
	Pb__Process short_id = PB__PROCESS__INIT;
	struct script script = { 0 };
	struct outcome outcome;

	script_start(&script, FILE_WINDOW);
	random_fill(buffer_reserve(&script.file, garbage), garbage);
	script.file.size += garbage;
	script_run(&script, RUN);
	assert_int(frame_append(&script.file, FRAME_END + 100, NULL, "new", 3), 0);
	short_id.id = (ProtobufCBinaryData){ 3, (uint8_t *)"abc" };
	assert_int(frame_append(&script.file, FRAME_PROCESS, &short_id.base, NULL, 0), 0);
	script_run(&script, RUN);
	outcome = read_whole(script_save(&script, "odd.frw"));
	assert_int(outcome.damages, 2);
	assert_contains(outcome.last_damage, "the description of a process");
	assert_int(outcome.records, 2 * RUN_RECORDS);
}

TEST(reader, returning_to_a_chunk_keeps_the_place_and_repeats_no_damage)
{
	struct sample sample = make_sample(FILE_WINDOW);
	struct outcome outcome = { 0 };
	struct stored_chunk chunk;
	struct reader *reader;

	sample.bytes[sample.starts[1] - 1] ^= 1;
	file_write(sample.path, sample.bytes, sample.size);
	reader = open_reader(sample.path, &outcome);
	read_on(reader, &outcome);
	for (size_t i = 0; i < 2; i++) {
		assert_int(reader_chunk_at(reader, (off_t)sample.starts[i], &chunk), 1);
		read_records(reader, &outcome);
	}
	assert_int(reader_next_chunk(reader, &chunk), 0);
	reader_free(reader);
	assert_int(outcome.records, CHUNKS * RUN_RECORDS);
	assert_int(outcome.damages, 1);
}

TEST(reader, other_files_are_refused)
{
	const char *path = sandbox_path("other.frs");
	struct reader *reader;

	assert_int(reader_open(path, NULL, NULL, &reader), -ENOENT);
	file_write(path, "hello\n", 6);
	assert_int(reader_open(path, NULL, NULL, &reader), -ENOMSG);
	assert_int(mkfifo(sandbox_path("fifo"), 0600), 0);
	assert_int(reader_open(sandbox_path("fifo"), NULL, NULL, &reader), -ENOMSG);
	assert_int(reader_open(sandbox_path("."), NULL, NULL, &reader), -EISDIR);
}
