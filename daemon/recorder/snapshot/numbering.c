#include "daemon/recorder/snapshot/numbering.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "common/store/amend.h"
#include "common/store/reader.h"
#include "common/store/tally.h"
#include "common/util/base.h"

#define FINDING_SUMMARY_MAX 512
#define PART_NAME_SIZE (SNAPSHOT_ID_SIZE + sizeof(NUMBERED_SUFFIX))

static int rewrite(struct pending *pending, int from, const Pb__Snapshot *summary)
{
	char draft[PART_NAME_SIZE], finished[PART_NAME_SIZE];
	int folder = pending->store->folders[STORE_PENDING], error;
	AUTO_CLOSE int to = -1;

	snprintf(draft, sizeof(draft), "%s" NUMBERED_SUFFIX, pending->id);
	snprintf(finished, sizeof(finished), "%s" FINISHED_SUFFIX, pending->id);
	to = openat(folder, draft, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);
	error = to < 0 ? last_error() : snapshot_amend(from, to, summary, NULL, NULL);
	if (error == 0 && renameat(folder, draft, folder, finished) < 0)
		error = last_error();
	if (error < 0) {
		unlinkat(folder, draft, 0);
		return error;
	}
	flock(to, LOCK_SH | LOCK_NB);
	close_descriptor(&pending->finished);
	pending->finished = take_fd(&to);
	return 0;
}

/* The resolver ran as the program's user, so it has no say in whose series this is. */
int numbering_apply(struct pending *pending, struct store *store, struct loop *loop)
{
	CLEANUP(reader_freep) struct reader *own = NULL;
	CLEANUP(reader_freep) struct reader *resolved = NULL;
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_CLOSE int tally = -1;
	char words[FINDING_SUMMARY_MAX + 1];
	Pb__Snapshot summary;
	int error = reader_open_descriptor(pending->lock, &own);

	if (error < 0 || (error = reader_open_descriptor(pending_result(pending), &resolved)) < 0)
		return error;
	if (!reader_snapshot(own) || !reader_snapshot(resolved))
		return -EBADMSG;
	summary = *reader_snapshot(own);
	summary.signature = reader_snapshot(resolved)->signature;
	summary.finding = reader_snapshot(resolved)->finding;
	snprintf(words, sizeof(words), "%s", reader_snapshot(resolved)->finding_summary);
	summary.finding_summary = words;
	if ((tally = tally_count(store, &summary, &arena)) < 0)
		return tally;
	loop_sync(loop, tally, NULL, NULL);
	return rewrite(pending, pending_result(pending), &summary);
}
