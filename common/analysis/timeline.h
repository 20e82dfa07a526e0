/*
 * Merges the records and losses of many files into one sequence: by time, except that each thread
 * keeps its own order even if the clock was set back. Only chunks that overlap in time are in
 * memory together, and for the last few lines only the last chunks are decoded.
 *
 *     (scan..., play)...
 */
#pragma once

#include "common/analysis/entry.h"
#include "common/analysis/value.h"
#include "common/util/base.h"

struct timeline;

/*
 * A record; or, if lost is not 0, a loss; or the ending of a process whose records break off with
 * no word of why. Of the entry of those two only ts, seq and kind are set.
 */
struct timeline_line {
	struct entry entry;
	uint32_t pid, tid; /* a loss can have tid 0 */
	const char *process, *exe, *thread_name;
	struct value value; /* under wants_value; else without a name */
	uint64_t lost;
	Pb__Loss__Cause cause;
	Pb__Ending__How ending; /* HOW_MACHINE, HOW_UNTRACED or 0 */
};

struct timeline_options {
	int64_t since, until; /* inclusive */
	uint32_t pid;         /* or 0 for all */
	damage_handler *on_damage;
	/*
	 * Unless NULL, the only records are those of the value sites that this accepts, and they
	 * have no entry but ts and seq. It hears of each site by the end of the scans.
	 * What rules have dropped then comes as losses too.
	 */
	bool (*wants_value)(void *user, const struct known_process *process, const Pb__Site *site);
	struct namebook *book; /* names the code that wrote a value; can be NULL */
	void *user;
};

/* A result below 0 stops the play, and is its result. */
typedef int timeline_listener(void *user, const struct timeline_line *line);

int timeline_new(const struct timeline_options *options, struct timeline **timeline);
void timeline_free(struct timeline *timeline);
DEFINE_CLEANUP(struct timeline *, timeline_free)

/* Notes the chunks that the file has gained since its last scan. An unreadable file is damage. */
int timeline_scan(struct timeline *timeline, const char *path);
/*
 * Gives the last lines of what was noted since the last play; all of them, for SIZE_MAX. Fails with
 * -E2BIG if too many have to be in memory together.
 */
int timeline_play(struct timeline *timeline, size_t last, timeline_listener *listener, void *user);
