/* What a subject makes of the hooks' news. */
#include <fcntl.h>
#include <stdio.h>

#include "common/util/base.h"
#include "common/util/os.h"
#include "daemon/recorder/procfs/procfs.h"
#include "daemon/recorder/procfs/secrecy.h"
#include "daemon/recorder/subject.h"

#define MAP_SIZE_MAX (1u << 20)

/* A client has a table of its modules, which is never out of date. */
void subject_remember_map(struct subject *subject)
{
	struct buffer text = { 0 };
	char path[64];

	if (!subject->needs_map || subject->client_count)
		return;
	snprintf(path, sizeof(path), "/proc/%ld/maps", procfs_find_thread(subject->watch.peer.pid));
	if (read_file(AT_FDCWD, path, MAP_SIZE_MAX, &text) < 0 || !text.size ||
	    watch_has_ended(&subject->watch)) {
		buffer_free(&text);
		return;
	}
	buffer_free(&subject->last_map);
	subject->last_map = text;
}

bool subject_check_secrecy(struct subject *subject)
{
	const struct peer *peer = &subject->watch.peer;
	bool keeps_secrets = process_keeps_secrets(peer->pid, peer->uid);

	if (keeps_secrets != subject->is_restricted &&
	    (keeps_secrets || !watch_has_ended(&subject->watch))) {
		subject->is_restricted = keeps_secrets;
		keeper_touch(subject);
	}
	return subject->is_restricted;
}

void subject_note_start(struct subject *subject, bool execed)
{
	char exe[PATH_MAX];

	if (execed) {
		buffer_free(&subject->last_map);
		subject->modules.version = 0;
		subject->resting_signs = 0;
		subject->instance = 0;
		subject_notice_exec(subject);
	}
	if (subject->client_count || procfs_exe(subject->watch.peer.pid, exe) < 0)
		return;
	subject_rename(subject, exe);
	subject_remember_map(subject);
}

/* An exec that we heard of too late leaves the map of another program. */
static bool map_has_program(const struct capture *capture, const Pb__Mapping *code)
{
	for (size_t i = 0; i < capture->n_mappings; i++) {
		const Pb__Mapping *mapping = capture->mappings[i];

		if (mapping->start <= code->start && code->start < mapping->end)
			return mapping->inode == code->inode;
	}
	return false;
}

static void make_do_without_map(struct subject *subject, const struct death *death)
{
	struct capture *capture = &subject->death;

	if (!subject->client_count && subject->last_map.size)
		capture_parse_maps(capture, (const char *)subject->last_map.data,
				   subject->last_map.size);
	if (map_has_program(capture, &death->code))
		return;
	capture->n_mappings = 0;
	if (death->code.inode)
		capture_add_mapping(capture, &death->code);
}

void subject_take_death(struct subject *subject, struct death *death)
{
	subject->watch.has_status = true;
	subject->watch.status = death->status;
	for (size_t i = 0; i < subject->client_count; i++)
		if (death->capture.is_restricted || death->uid != subject->clients[i]->info.uid)
			client_restrict(subject->clients[i]);
	if (!death->status)
		return;
	subject->is_restricted = false; /* the capture has the last word */
	subject->watch.peer.uid = death->uid;
	subject->has_last_exe = *death->code.path != 0;
	if (!subject->exe || subject->has_last_exe)
		subject_rename(subject, death->exe);
	capture_free(&subject->death);
	subject->death = death->capture;
	death->capture = (struct capture){ 0 };
	if (!subject->death.mappings_are_current)
		make_do_without_map(subject, death);
}
