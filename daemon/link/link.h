/*
 * The network side of a flightrecd, in a process of its own without capabilities. It reads the
 * store from its files, and asks the recorder, if there is one, through that one's socket.
 */
#pragma once

#include <sys/queue.h>

#include "common/config/config.h"
#include "common/remote/answer.h"
#include "common/util/arena.h"
#include "daemon/link/ports.h"

/* What a peer may send at once. It bounds what each of its streams can make the link hold. */
#define LINK_MESSAGE_MAX (256u << 10)
/* The same for the answer to a group question, of which a collector awaits only a few. */
#define LINK_REPLY_MAX (2u << 20)

/* For the Hello of each of its sessions. */
extern const char *const link_features[];

enum link_mode {
	LINK_SUPERVISED, /* by a recorder, which is on stdin: see daemon/service/link_run.h */
	LINK_COLLECTOR,
};

struct link_options {
	enum link_mode mode;
	bool only_checks;
	struct config config;
	const char *store, *socket; /* absolute */
};

/* What its parts share. All of it outlives them. */
struct link {
	struct loop *loop;
	const struct settings *settings; /* a reload changes them in place */
	struct store *store;
	const char *socket; /* the recorder's, or the one that a collector answers on */
	struct tls *tls;
	struct answerer answerer;
	struct ports ports;
	struct porch *porch;
	struct ship *ship;
	struct collector *collector; /* NULL on a node */
	LIST_HEAD(, visitor) visitors;
	size_t visitor_count;
};

/* Runs until SIGTERM. Logs its failures; -EINVAL is a mistake in the configuration. */
int link_run(struct link_options *options);
