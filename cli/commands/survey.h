/* What the verbs that add up a snapshot or the store's windows have in common. */
#pragma once

#include "cli/commands/source.h"
#include "common/analysis/namebook.h"

typedef int survey_reader(void *user, struct reader *reader);

/* A file that cannot be read is damage; only a lack of memory ends the pass. */
int survey_read(struct invocation *invocation, const struct path_list *files, survey_reader *read,
		void *user);
/* For a pass before that one, which will tell of the damage. */
int survey_read_quietly(const struct path_list *files, survey_reader *read, void *user);
/* Says what the result lacks: records that were lost or dropped, and names that could not be had.
 */
void survey_tell_gaps(uint64_t lost, uint64_t dropped, const struct namebook *names);
