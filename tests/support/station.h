/* Real nodes and collectors, each with a store, a socket and an identity of its own. */
#pragma once

#include "tests/support/process.h"

/* A flightrecd that can be stopped and started again. */
struct station {
	const char *name, *store, *socket, *identity, *config;
	const char *address; /* where it listens; NULL if it does not */
	const char *upstreams;
	bool collector;
	int network;           /* its namespace, or -1 for the test's */
	void (*prepare)(void); /* as for spawn_with() */
	struct process *process;
};

/* One that does not listen. Its identity is from the authority of certs.h, for that host. */
struct station *station_new(const char *name, const char *role, const char *host);
/* host is NULL for loopback. */
struct station *station_listener(const char *name, const char *role, const char *host);
/* Rewrites its configuration, and has it read that if it runs. */
void station_configure(struct station *station, const char *text);
/* It flushes every 20 ms, unless its configuration has a `flush` then. */
struct station *station_start(struct station *station);
/* To the daemon and its link. SIGKILL also waits for their end. */
void station_signal(struct station *station, int signal);
