/* What the parts of a collector share. */
#pragma once

#include "common/fleet/seen.h"
#include "daemon/collector/collector.h"
#include "daemon/collector/line.h"
#include "daemon/collector/node.h"

struct collector {
	struct collector_options options;
	struct loop *loop;
	const struct settings *settings;
	struct store *store;
	int64_t started;
	uint64_t seed; /* of the maps' keys, so that no peer can choose names that share one */

	struct map nodes;    /* of struct node, by name */
	struct map holdings; /* of struct holding, by name */
	struct map uploads;  /* of struct upload, by node and name */
	uint64_t bytes;      /* of all holdings */
	uint64_t revision;   /* counts the changes to nodes that an upstream is told of */
	uint64_t received_bytes, received_snapshots;
	int store_error;       /* of the last write or sync */
	uint64_t failed_at;    /* received_bytes then */
	bool names_are_synced; /* those of the sealed files that no round is working on */

	LIST_HEAD(, line) lines; /* newest first */
	size_t canvasses;        /* under way */
	uint64_t rounds;         /* counts all that were started */
	struct seen seen;

	struct committer *committer;
	struct register_file *register_file;
	struct desk *desk;
	struct shipper_run *shipper;
	struct loop_source *tick, *trim;
	bool trim_is_due;
	int64_t scanned; /* on CLOCK_MONOTONIC */
};

uint64_t collector_key(const struct collector *collector, const char *name);
void collector_trim_soon(struct collector *collector);
/* A sealed file is acknowledged as found, but whoever named it may have died or failed to sync. */
int collector_sync_names(struct collector *collector);
/* Takes the result of a write or a sync, and tells when the store stops or starts to work. */
void collector_note_store(struct collector *collector, int result);
