/* The recorder's side of the limits: what it does about a user who has grown past one. */
#include "common/util/base.h"
#include "daemon/recorder/quota/quota_client.h"
#include "daemon/recorder/recorder_parts.h"

struct quota *recorder_quota(struct recorder *recorder)
{
	return &recorder->workshop.quota;
}

/* The process stays watched, so its death is still seen. */
static bool release(struct subject *subject, struct client *client)
{
	size_t at = 0;

	while (at < subject->client_count && subject->clients[at] != client)
		at++;
	if (at == subject->client_count)
		return false;
	client_drain(client, DRAIN_ALL);
	client_decline(client);
	subject_rename(subject, client->info.exe);
	subject_remove_client(subject, at);
	return true;
}

/* False if its process has ended, and so is about to make room anyway. */
static bool release_if_living(struct recorder *recorder, struct client *client)
{
	struct subject *subject;

	TAILQ_FOREACH(subject, &recorder->living, link)
		if (release(subject, client))
			return true;
	return false;
}

void recorder_enforce_limits(struct recorder *recorder)
{
	struct client *client;

	while ((client = workshop_find_excess(&recorder->workshop)) &&
	       release_if_living(recorder, client))
		;
	quota_tend(&recorder->workshop.quota);
}
