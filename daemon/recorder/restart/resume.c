#include "daemon/recorder/restart/resume.h"

#include <stdio.h>
#include <string.h>

#include "common/store/reader.h"
#include "common/util/base.h"
#include "daemon/recorder/drain/drain.h"
#include "daemon/recorder/procfs/secrecy.h"

static void advance(struct client *client, uint32_t lane, uint64_t position)
{
	if (lane < client->lane_count)
		client->lanes[lane]->next = MAX(client->lanes[lane]->next, position);
}

static void pass_loss(struct client *client, const Pb__Loss *loss)
{
	if (loss->cause == PB__LOSS__CAUSE__CAUSE_OVERWRITTEN ||
	    loss->cause == PB__LOSS__CAUSE__CAUSE_UNSTORED ||
	    loss->cause == PB__LOSS__CAUSE__CAUSE_CORRUPT)
		advance(client, loss->lane, loss->until);
	for (unsigned drop = 0; drop < DROP_COUNT; drop++)
		if (loss->cause && loss->cause == drop_cause(drop))
			client->dropped[drop] = MAX(client->dropped[drop], loss->until);
}

/* The chunk also joins the history, so that a snapshot reaches back past the restart. */
static int pass_chunk(struct client *client, const char *path, const struct stored_chunk *stored)
{
	const Pb__Chunk *summary = stored->summary;
	struct past_chunk *chunk;

	if (summary->summary)
		return 0;
	for (size_t i = 0; i < summary->n_drops; i++)
		advance(client, summary->drops[i]->lane, summary->drops[i]->until);
	for (size_t i = 0; i < summary->n_runs; i++) {
		const Pb__Run *run = summary->runs[i];

		advance(client, run->lane, run->lane_base + run_end_seq(run));
		if (run->lane < client->lane_count)
			tail_recall(&client->lanes[run->lane]->tail, run->lane_base + run->seq,
				    run->records, history_next_number(&client->history));
	}
	for (size_t i = 0; i < summary->n_losses; i++)
		pass_loss(client, summary->losses[i]);
	client->tables.is_starved = false;
	for (size_t i = 0; i < summary->n_sites; i++)
		tables_site(&client->tables, summary->sites[i]->id);
	if (client->tables.is_starved || history_reserve(&client->history) < 0)
		return -ENOMEM;
	chunk = history_add(&client->history, summary, stored->size, client->workshop->settings);
	snprintf(chunk->window, sizeof(chunk->window), "%s", basename(path));
	chunk->offset = stored->offset;
	chunk->is_reduced = summary->n_drops > 0;
	return 0;
}

/* Leaves NULL for a window that has been trimmed meanwhile, or cannot be read. */
static int turn_to(const struct recalled_chunk *places, size_t index, struct reader **reader)
{
	if (index > 0 && places[index].path == places[index - 1].path)
		return 0;
	reader_free(TAKE(*reader));
	return reader_open(places[index].path, NULL, NULL, reader) == -ENOMEM ? -ENOMEM : 0;
}

struct blob_pass {
	struct client *client;
	const char *path;
};

/* The chunks have been passed, so the lanes tell whether its record is still to come. */
static int pass_blob(void *user, struct reader *reader, const struct stored_blob *stored)
{
	const struct blob_pass *pass = user;
	struct client *client = pass->client;
	const Pb__Blob *blob = stored->info;
	struct past_blob past = { .offset = stored->offset, .size = stored->size, .ts = blob->ts };

	(void)reader;
	snprintf(past.window, sizeof(past.window), "%s", basename(pass->path));
	blob_history_add(&client->blobs, past, client->workshop->settings);
	if (blob->lane < client->lane_count &&
	    blob->lane_base + blob->seq < client->lanes[blob->lane]->next)
		return 0;
	return map_put(&client->blobs.ahead, blob->id, client);
}

static int pass_blobs(struct client *client, const struct recalled *past)
{
	CLEANUP(reader_freep) struct reader *reader = NULL;

	for (size_t i = 0; i < past->blob_count; i++) {
		const struct recalled_chunk *place = &past->blobs[i];
		struct blob_pass pass = { client, place->path };

		if (turn_to(past->blobs, i, &reader) < 0 ||
		    (reader &&
		     reader_visit_blob(reader, place->offset, pass_blob, &pass) == -ENOMEM))
			return -ENOMEM;
	}
	return 0;
}

static int pass_windows(struct client *client)
{
	struct workshop *workshop = client->workshop;
	CLEANUP(reader_freep) struct reader *reader = NULL;
	const struct recalled *past;
	int error;

	if (peek(&client->view.control->recorder) == workshop->shelf.writer)
		recall_free(&workshop->recall);
	error = recall_find(&workshop->recall, workshop->shelf.store, &client->info, &past);
	if (error < 0)
		return error;
	client->has_ending = past->has_ended;
	if (past->is_restricted)
		client_restrict(client);
	for (size_t i = 0; error == 0 && i < past->count; i++) {
		const struct recalled_chunk *place = &past->chunks[i];
		struct stored_chunk chunk;
		int found = turn_to(past->chunks, i, &reader);

		if (reader && (found = reader_chunk_at(reader, place->offset, &chunk)) > 0)
			error = pass_chunk(client, place->path, &chunk);
		else if (found == -ENOMEM)
			error = found;
	}
	latest_recall(&client->latest, past, &client->tables);
	return error < 0 ? error : pass_blobs(client, past);
}

/* The kernel no longer tells of a process that has ended, or whose program has been replaced. */
static int recognize(struct client *client)
{
	const Pb__Process *known = client->workshop->returning;
	char *exe;

	if (!known)
		return 0;
	if (!(exe = strdup(known->exe)))
		return -ENOMEM;
	free(client->info.exe);
	client->info.exe = exe;
	client->info.started = known->started;
	if (known->restricted)
		client_restrict(client);
	if (!*client->cgroup.path)
		cgroup_parse(&client->cgroup, known->cgroup);
	return 0;
}

int client_resume(struct client *client)
{
	const struct segment_view *view = &client->view;
	int error =
		client_add_lanes(client, segment_used(view, REGION_THREADS, &view->control->lanes));

	/* Chunk 0 stands for those that have been trimmed. */
	client->history.first_number = 1;
	if (error < 0 || (error = recognize(client)) < 0 || (error = pass_windows(client)) < 0)
		return error;
	for (uint32_t i = 0; i < client->lane_count; i++) {
		const struct segment_thread *slot = segment_at(view, REGION_THREADS, i);

		advance(client, i, peek(&slot->written));
		client->lanes[i]->resumed = true;
	}
	for (unsigned drop = 0; drop < DROP_COUNT; drop++)
		client->dropped[drop] =
			MAX(client->dropped[drop], peek(&view->control->dropped_written[drop]));
	ledger_restart(&client->ledger, 0);
	client->requests_done = peek(&view->control->requests_done);
	return 0;
}
