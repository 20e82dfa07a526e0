/* Tells what changes among a store's windows and snapshots, as inotify reports it. */
#pragma once

#include "common/store/store.h"
#include "daemon/loop/loop.h"

struct ship_watch;

/*
 * A file came, grew or went; has_come is true once in its life. name is NULL if any file of any
 * folder may have.
 */
typedef void ship_watch_handler(void *user, enum store_folder folder, const char *name,
				bool has_come);

/* Without inotify it says so, and has the handler look at everything every second. */
int ship_watch_new(struct loop *loop, const char *store, ship_watch_handler *handler, void *user,
		   struct ship_watch **out);
void ship_watch_free(struct ship_watch *watch);
/* Calls the handler for all that has happened so far. */
void ship_watch_drain(struct ship_watch *watch);
