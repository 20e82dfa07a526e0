/* SIGTERM, SIGINT and SIGHUP, as events of the loop. */
#pragma once

#include "daemon/loop/loop.h"

struct signals {
	void (*handler)(void *user, int number);
	void *user;
	int fd;
	struct loop_source *source; /* NULL while it is closed, as a zeroed one is */
};

/* Blocks them for good. Call it before any thread starts, so that all inherit the mask. */
int signals_open(struct signals *signals, struct loop *loop,
		 void (*handler)(void *user, int number), void *user);
void signals_close(struct signals *signals);
