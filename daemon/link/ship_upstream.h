/* One collector: the connection, which is made again whenever it is lost, and the backlog. */
#pragma once

#include "common/remote/address.h"
#include "daemon/link/link.h"

struct ship_upstream;

/* It sends nothing until it has been told to notice every file. */
int ship_upstream_new(struct link *link, const struct address *address, struct ship_upstream **out);
void ship_upstream_free(struct ship_upstream *upstream);
const char *ship_upstream_name(const struct ship_upstream *upstream);

/* As a ship_watch_handler. */
void ship_upstream_notice(struct ship_upstream *upstream, enum store_folder folder,
			  const char *name, bool has_come);
void ship_upstream_recheck(struct ship_upstream *upstream);
void ship_upstream_reload(struct ship_upstream *upstream);
/*
 * Sends until it has nothing left or the time is `enough`, says that it leaves, and waits for the
 * answer until `latest`. Then it calls the handler, from the loop, and connects no more.
 */
void ship_upstream_leave(struct ship_upstream *upstream, int64_t enough, int64_t latest,
			 loop_handler *handler, void *user);
/* NULL without memory. */
Pb__UpstreamStatus *ship_upstream_describe(const struct ship_upstream *upstream,
					   struct arena *arena);
