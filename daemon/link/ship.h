/* Sends the link's store to each collector of remote.upstream, each at its own pace. */
#pragma once

#include "daemon/link/link.h"

struct ship;

/* It logs why it fails. With no upstream it does nothing. */
int ship_new(struct link *link, struct ship **out);
void ship_free(struct ship *ship);
/* Hangs up on the upstreams whose certificates are no longer good. */
void ship_recheck(struct ship *ship);
/* Call after a reload. */
void ship_reload(struct ship *ship);
/*
 * For a clean stop, after the recorder's last write and with the loop stopped: runs the loop for a
 * few seconds at most, to send what is newest and to tell the collectors that we leave.
 */
void ship_leave(struct ship *ship);
/* Adds its upstreams. */
int ship_describe(struct ship *ship, struct arena *arena, Pb__LinkStatus *status);
