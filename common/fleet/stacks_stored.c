/* The stacks in a store's snapshots. */
#include "common/fleet/choice.h"
#include "common/fleet/stacks.h"
#include "common/fleet/stored.h"

static bool is_chosen(const Pb__Selection *selection, const Pb__Snapshot *snapshot)
{
	return choice_has_node(selection, snapshot->node) &&
	       choice_has_process(selection, snapshot->exe, snapshot->unit) &&
	       choice_has_time(selection, snapshot->time);
}

/* Leaves *reader NULL for a snapshot that is not chosen. */
static int open_if_chosen(const char *path, const Pb__Selection *selection, struct reader **reader)
{
	CLEANUP(snapshot_summary_freep) Pb__Snapshot *summary = NULL;
	int r = snapshot_read_summary(path, &summary);

	if (r < 0 || !is_chosen(selection, summary) ||
	    (r = reader_open(path, NULL, NULL, reader)) < 0)
		return r;
	return reader_snapshot(*reader) && reader_report(*reader) ? 0 : -EBADMSG;
}

int stacks_add_stored(struct fleet_sum *sum, const Pb__FleetRequest *request,
		      const struct stored_files *files)
{
	Pb__FleetAnswer rest = PB__FLEET_ANSWER__INIT;
	Pb__Stacks gaps = PB__STACKS__INIT;
	int r = 0;

	for (size_t i = 0; r == 0 && i < files->snapshots->count; i++) {
		CLEANUP(reader_freep) struct reader *reader = NULL;
		const char *path = files->snapshots->paths[i];
		int error = open_if_chosen(path, request->selection, &reader);

		if (error == 0 && reader)
			r = stacks_add_report(sum, request->stacks, reader_snapshot(reader),
					      reader_snapshot_process(reader),
					      reader_report(reader));
		if (error == 0 || error == -ENOENT) /* trimmed since it was listed */
			continue;
		gaps.unreadable++;
		if (files->on_damage)
			files->on_damage(files->user, path, reader_strerror(error));
	}
	rest.stacks = &gaps;
	return r < 0 ? r : fleet_sum_add(sum, &rest);
}
