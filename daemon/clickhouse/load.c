#include "daemon/clickhouse/load.h"

#include <stdio.h>

#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"

#define ENOUGH_BYTES ((size_t)8 << 20)
#define ENOUGH_FILES 4096
#define DAMAGE_SIZE 128

/* A file that is on the trip, and what the backlog is to note if that succeeds. */
struct parcel {
	struct ship_file *file;
	uint64_t size; /* before it was read */
	uint64_t held;
	bool is_exhausted, is_complete, is_unreadable;
	char damage[DAMAGE_SIZE];
};

void load_free(struct load *load)
{
	for (size_t i = 0; i < HOUSE_TABLE_COUNT; i++)
		batch_free(&load->batches[i]);
	free(load->parcels);
	buffer_free(&load->problem);
	buffer_free(&load->text);
}

static int send_batch(struct load *load, enum house_table table)
{
	CLEANUP(buffer_free) struct buffer problem = { 0 };
	struct batch *batch = &load->batches[table];
	int r = house_insert(load->house, rows_statement(table), &batch->bytes, &problem);

	if (r < 0) {
		buffer_clear(&load->problem);
		buffer_puts(&load->problem, buffer_string(&problem));
		return r;
	}
	load->acknowledged = clock_ns(CLOCK_REALTIME);
	load->sent_rows += batch->rows;
	batch_clear(batch);
	return 0;
}

int load_probe(struct load *load)
{
	int r = 0;

	for (enum house_table table = 0; r == 0 && table < HOUSE_TABLE_COUNT; table++)
		if (table != HOUSE_EVENTS || load->backlog->windows)
			r = send_batch(load, table);
	return r;
}

static int send_all(struct load *load)
{
	int r = 0;

	for (enum house_table table = 0; r == 0 && table < HOUSE_TABLE_COUNT; table++)
		if (load->batches[table].rows)
			r = send_batch(load, table);
	return r;
}

/* Rows are whole, but one snapshot or one chunk can make any number of bytes. */
static int make_room(struct load *load, enum house_table table)
{
	return batch_is_full(&load->batches[table]) ? send_all(load) : 0;
}

static bool has_enough(const struct load *load)
{
	size_t size = 0;

	for (size_t i = 0; i < HOUSE_TABLE_COUNT; i++)
		size += load->batches[i].bytes.size;
	return size >= ENOUGH_BYTES;
}

static void on_damage(void *user, const char *path, const char *what)
{
	struct parcel *parcel = user;

	(void)path;
	snprintf(parcel->damage, sizeof(parcel->damage), "%s", what);
}

/* An error of the reader's concerns its file alone. One that is gone, the backlog will count. */
static int excuse(struct load *load, struct parcel *parcel, int error)
{
	if (error == -ENOMSG || error == -EBADMSG || error == -EPROTONOSUPPORT) {
		on_damage(parcel, NULL, reader_strerror(error));
		parcel->is_exhausted = true;
		return 0;
	}
	parcel->is_unreadable = true;
	if (error != -ENOENT && !load->problem.size)
		buffer_printf(&load->problem, "cannot read %s: %s", parcel->file->name,
			      reader_strerror(error));
	return 0;
}

static int pack_snapshot(struct load *load, struct parcel *parcel, const struct reader *reader)
{
	const Pb__Report *report = reader_report(reader);
	int r;

	if (!reader_snapshot(reader))
		return excuse(load, parcel, -EBADMSG);
	for (size_t i = 0; report && i < report->n_threads; i++) {
		for (size_t depth = 0; depth < report->threads[i]->n_stack; depth++) {
			if ((r = make_room(load, HOUSE_FRAMES)) < 0)
				return r;
			rows_add_frame(&load->batches[HOUSE_FRAMES], reader, report->threads[i],
				       depth);
		}
	}
	if ((r = make_room(load, HOUSE_SNAPSHOTS)) < 0)
		return r;
	rows_add_snapshot(&load->batches[HOUSE_SNAPSHOTS], reader);
	parcel->is_exhausted = parcel->is_complete = true;
	return 0;
}

static int pack_chunk(struct load *load, struct parcel *parcel, struct reader *reader,
		      const struct stored_chunk *chunk)
{
	struct record record;
	int r;

	while ((r = reader_next_record(reader, &record)) > 0) {
		if ((r = make_room(load, HOUSE_EVENTS)) < 0)
			return r;
		rows_add_event(&load->batches[HOUSE_EVENTS], chunk->process, &record, &load->text);
	}
	if (r < 0)
		return excuse(load, parcel, r);
	parcel->held = (uint64_t)chunk->offset + chunk->size;
	return 0;
}

/* A chunk needs the tables before it, so a window is always walked from its start. */
static int pack_window(struct load *load, struct parcel *parcel, struct reader *reader)
{
	struct stored_chunk chunk;
	int r;

	while ((r = reader_next_chunk(reader, &chunk)) > 0) {
		if ((uint64_t)chunk.offset < parcel->held)
			*parcel->damage = '\0'; /* an earlier trip has told of it */
		else if ((r = pack_chunk(load, parcel, reader, &chunk)) < 0 ||
			 parcel->is_unreadable || parcel->is_exhausted || has_enough(load))
			return r;
	}
	if (r < 0)
		return excuse(load, parcel, r);
	parcel->is_exhausted = true;
	parcel->is_complete = reader_is_finished(reader);
	return 0;
}

static int pack(struct load *load, struct ship_file *file)
{
	AUTO_FREE char *path = ship_backlog_path(load->backlog, file);
	CLEANUP(reader_freep) struct reader *reader = NULL;
	struct parcel *parcel = &load->parcels[load->parcel_count++];
	int r;

	*parcel = (struct parcel){ .file = file, .size = file->size, .held = file->held };
	r = path ? reader_open(path, on_damage, parcel, &reader) : -ENOMEM;
	if (r < 0)
		return excuse(load, parcel, r);
	return file->folder == STORE_SNAPSHOTS ? pack_snapshot(load, parcel, reader)
					       : pack_window(load, parcel, reader);
}

static void note_arrival(struct ship_backlog *backlog, const struct parcel *parcel)
{
	struct ship_file *file = parcel->file;

	file->held = parcel->held;
	file->complete = parcel->is_complete;
	if (parcel->is_exhausted)
		file->settled = parcel->size;
	if (*parcel->damage) {
		log_message("shipped what could be read of %s: %s", file->name, parcel->damage);
		backlog->rejected_files++;
	}
}

static void unload(struct load *load, bool has_arrived)
{
	for (size_t i = 0; i < load->parcel_count; i++) {
		const struct parcel *parcel = &load->parcels[i];

		if (has_arrived)
			note_arrival(load->backlog, parcel);
		ship_backlog_give_back(load->backlog, parcel->file,
				       !has_arrived || parcel->is_unreadable);
	}
	load->parcel_count = 0;
	for (size_t i = 0; i < HOUSE_TABLE_COUNT; i++)
		batch_clear(&load->batches[i]);
}

static struct ship_file *take(struct ship_backlog *backlog, enum store_folder folder)
{
	struct ship_file *file;

	if (folder == STORE_SNAPSHOTS)
		return ship_backlog_take(backlog, SHIP_SNAPSHOTS);
	file = ship_backlog_take(backlog, SHIP_GROWING);
	return file ? file : ship_backlog_take(backlog, SHIP_OLD);
}

int load_ship(struct load *load, enum store_folder folder)
{
	struct ship_file *file;
	bool is_full = false;
	int r = ARRAY_RESERVE(load->parcels, load->parcel_capacity, ENOUGH_FILES);

	while (r == 0 && !is_full && (file = take(load->backlog, folder))) {
		r = pack(load, file);
		is_full = has_enough(load) || load->parcel_count == ENOUGH_FILES;
	}
	if (r == 0)
		r = send_all(load);
	unload(load, r == 0);
	return r < 0 ? r : is_full;
}
