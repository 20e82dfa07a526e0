#include "cli/commands/survey.h"

#include "common/util/base.h"
#include "common/util/format.h"
#include "common/util/log.h"

int survey_read(struct invocation *invocation, const struct path_list *files, survey_reader *read,
		void *user)
{
	for (size_t i = 0; i < files->count; i++) {
		struct reader *reader = source_open(invocation, files->paths[i]);
		int error = reader ? read(user, reader) : 0;

		reader_free(reader);
		if (error == -ENOMEM || error == -E2BIG) {
			log_message("cannot read %s: %s", files->paths[i], reader_strerror(error));
			return error;
		}
		if (error < 0)
			source_damaged(invocation, files->paths[i], reader_strerror(error));
	}
	return 0;
}

int survey_read_quietly(const struct path_list *files, survey_reader *read, void *user)
{
	for (size_t i = 0; i < files->count; i++) {
		struct reader *reader = NULL;
		int error = reader_open(files->paths[i], NULL, NULL, &reader);

		if (error == 0)
			error = read(user, reader);
		reader_free(reader);
		if (error == -ENOMEM)
			return log_errno(error, "cannot read %s", files->paths[i]);
	}
	return 0;
}

void survey_tell_gaps(uint64_t lost, uint64_t dropped, const struct namebook *names)
{
	if (lost)
		log_message("%s record%s lost, so the counts and times are lower bounds",
			    format_count(lost).text, lost == 1 ? " was" : "s were");
	if (dropped)
		log_message("rules or calls.min_duration dropped %s record%s, so the counts and "
			    "times are lower bounds",
			    format_count(dropped).text, plural(dropped));
	if (names->error)
		log_errno(names->error, "some functions have no names: the resolver failed");
}
