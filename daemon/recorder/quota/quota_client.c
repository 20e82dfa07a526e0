#include "daemon/recorder/quota/quota_client.h"

#include "common/util/base.h"
#include "daemon/recorder/drain/blob_ring.h"

static uint64_t ledger_bytes(const struct ledger *ledger)
{
	return ledger->table.capacity * sizeof(*ledger->table.entries) +
	       ledger->thread_capacity * sizeof(*ledger->threads);
}

static uint64_t history_bytes(const struct history *history)
{
	return history->capacity * sizeof(*history->chunks) + history_unwritten_bytes(history) +
	       history->whole_bytes;
}

/* A segment is sparse, so it counts with the pages that it has, not with its size. */
static uint64_t client_bytes(const struct client *client)
{
	uint64_t bytes = sizeof(*client) + segment_resident_bytes(&client->view) +
			 tables_bytes(&client->tables) + ledger_bytes(&client->ledger) +
			 history_bytes(&client->history) + client->rules.held_bytes +
			 latest_bytes(&client->latest) + blob_history_bytes(&client->blobs);

	for (size_t i = 0; i < client->lane_count; i++)
		bytes += lane_bytes(client->lanes[i]);
	return bytes;
}

void client_weigh(struct client *client)
{
	charge_resize(&client->memory_charge, client_bytes(client));
}

static uint64_t instance_key(const struct client *client)
{
	return hash_bytes(0, client->view.header.process, PROCESS_ID_SIZE);
}

int client_enrol(struct client *client, const char **problem)
{
	struct workshop *workshop = client->workshop;
	const struct client *holder = map_get(&workshop->instances, instance_key(client));
	uid_t uid = client->info.uid;
	int error;

	if (holder && holder->view.inode == client->view.inode &&
	    holder->info.pid == client->info.pid)
		return -EEXIST;
	if (holder) {
		*problem = "another segment or process has its instance id";
		return -EINVAL;
	}
	error = quota_charge(&workshop->quota, uid, RESOURCE_SEGMENTS, 1, &client->segment_charge);
	/* With room to double, so that one that was let go does not come and go at each offer. */
	if (error == 0)
		error = quota_charge(&workshop->quota, uid, RESOURCE_MEMORY,
				     2 * client_bytes(client), &client->memory_charge);
	if (error < 0)
		return error;
	client_weigh(client);
	return map_put(&workshop->instances, instance_key(client), client);
}

void client_refund(struct client *client)
{
	struct map *instances = &client->workshop->instances;

	charge_refund(&client->segment_charge);
	charge_refund(&client->memory_charge);
	if (map_get(instances, instance_key(client)) == client)
		map_remove(instances, instance_key(client));
}

void client_decline(struct client *client)
{
	poke(&client->view.control->declined, 1);
}

static struct client *find_heaviest(struct workshop *workshop, const struct account *account)
{
	struct client *heaviest = NULL;

	MAP_FOREACH(entry, &workshop->instances) {
		struct client *client = entry->value;

		if (client->memory_charge.account == account &&
		    (!heaviest || client->memory_charge.amount > heaviest->memory_charge.amount))
			heaviest = client;
	}
	return heaviest;
}

/* Blobs that have been drained cost nothing to lose. A lossless writer needs their states. */
static bool shed_blobs(struct workshop *workshop, const struct account *account)
{
	MAP_FOREACH(entry, &workshop->instances) {
		struct client *client = entry->value;

		if (client->memory_charge.account == account && !workshop->is_lossless &&
		    blob_ring_shrink(&client->view))
			client_weigh(client);
	}
	return account_has_room(account, RESOURCE_MEMORY, 0);
}

/* Losing the table of allocations costs some findings, which is less than losing the records. */
static bool shed_ledger(struct client *client)
{
	if (ledger_bytes(&client->ledger) < client->memory_charge.amount / 4)
		return false;
	ledger_forget(&client->ledger, client->timebase.latest.tick);
	client_weigh(client);
	return true;
}

struct client *workshop_find_excess(struct workshop *workshop)
{
	MAP_FOREACH(entry, &workshop->quota.accounts) {
		struct account *account = entry->value;
		struct client *client;

		if (account_has_room(account, RESOURCE_MEMORY, 0) || shed_blobs(workshop, account))
			continue;
		while (!account_has_room(account, RESOURCE_MEMORY, 0) &&
		       (client = find_heaviest(workshop, account))) {
			account_refuse(account, RESOURCE_MEMORY);
			if (!shed_ledger(client))
				return client;
		}
	}
	return NULL;
}
