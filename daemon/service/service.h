/* One running flightrecd: a recorder, and the ways in which clients and people reach it. */
#pragma once

#include <sys/queue.h>

#include "common/config/config.h"
#include "common/fleet/seen.h"
#include "daemon/intake/doorbell.h"
#include "daemon/intake/listener.h"
#include "daemon/intake/lobby.h"
#include "daemon/recorder/recorder.h"
#include "daemon/service/access.h"
#include "daemon/service/command_queue.h"
#include "daemon/service/signals.h"
#include "daemon/service/systemd.h"

struct service_options {
	struct config config;
	struct settings settings;   /* a reload changes them in place */
	const char *store, *socket; /* absolute */
	bool lossless, collects;
	int owner; /* a socket to the `flightrec run` that started it, or -1 */
};

struct service {
	struct service_options *options;
	int64_t started;
	struct loop *loop;
	struct store *store;
	struct recorder *recorder;
	struct listener listener;
	struct systemd systemd;
	struct command_queue commands;
	struct doorbell *doorbell;
	struct lobby *lobby;
	struct owner *owner;   /* NULL unless a run started it */
	struct link_run *link; /* NULL unless remote use is on */
	struct access access;
	LIST_HEAD(, asker) askers;
	size_t asker_count;
	LIST_HEAD(, muster) musters; /* the questions for stacks, the newest first */
	struct seen questions;
	struct signals signals;
	uint64_t refused; /* offers that never reached the recorder */
	bool stopping;
};

/* Runs until SIGTERM or SIGINT, or until its owner is done with it. Logs its failures. */
int service_run(struct service_options *options);
/* Takes no new clients, and ends the run once all that the others have published is on disk. */
void service_stop(struct service *service);
