#include "daemon/link/ship.h"

#include <string.h>

#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"
#include "daemon/link/ship_upstream.h"
#include "daemon/link/ship_watch.h"

#define LEAVE_SEND_NS (2 * NS_PER_S)
#define LEAVE_TELL_NS NS_PER_S

struct ship {
	struct link *link;
	struct ship_watch *watch;
	struct ship_upstream **upstreams;
	size_t count, capacity;
	size_t leaving; /* upstreams that are yet to be left */
};

static void on_change(void *user, enum store_folder folder, const char *name, bool has_come)
{
	struct ship *ship = user;

	for (size_t i = 0; i < ship->count; i++)
		ship_upstream_notice(ship->upstreams[i], folder, name, has_come);
}

static int add_upstream(struct ship *ship, const char *text)
{
	char written[ADDRESS_TEXT_MAX];
	struct address address;
	int r;

	if (address_parse(text, &address) < 0 || !*address.host || !address.port) {
		log_message("remote.upstream: '%s' is not HOST or HOST:PORT", text);
		return -EINVAL;
	}
	address_format(&address, written);
	for (size_t i = 0; i < ship->count; i++)
		if (strcmp(ship_upstream_name(ship->upstreams[i]), written) == 0)
			return 0;
	r = array_reserve(&ship->upstreams, &ship->capacity, ship->count + 1, sizeof(void *));
	if (r == 0)
		r = ship_upstream_new(ship->link, &address, &ship->upstreams[ship->count]);
	if (r < 0)
		return log_errno(r, "cannot send to %s", written);
	ship->count++;
	return 0;
}

static int start(struct ship *ship)
{
	struct link *link = ship->link;
	char list[SETTING_TEXT_SIZE], *rest = list, *text;
	int r = 0;

	memcpy(list, link->settings->remote_upstream, sizeof(list));
	while (r == 0 && (text = strsep(&rest, SETTING_SEPARATORS)))
		r = *text ? add_upstream(ship, text) : 0;
	if (r < 0 || ship->count == 0)
		return r;
	r = ship_watch_new(link->loop, link->store->path, on_change, ship, &ship->watch);
	if (r < 0)
		return log_errno(r, "cannot watch %s", link->store->path);
	on_change(ship, STORE_WINDOWS, NULL, false);
	return 0;
}

int ship_new(struct link *link, struct ship **out)
{
	struct ship *ship = calloc(1, sizeof(*ship));
	int r;

	if (!ship)
		return log_errno(-ENOMEM, "cannot send to collectors");
	ship->link = link;
	r = start(ship);
	if (r < 0)
		ship_free(ship);
	else
		*out = ship;
	return r;
}

void ship_free(struct ship *ship)
{
	if (!ship)
		return;
	ship_watch_free(ship->watch);
	for (size_t i = 0; i < ship->count; i++)
		ship_upstream_free(ship->upstreams[i]);
	free(ship->upstreams);
	free(ship);
}

void ship_recheck(struct ship *ship)
{
	for (size_t i = 0; i < ship->count; i++)
		ship_upstream_recheck(ship->upstreams[i]);
}

void ship_reload(struct ship *ship)
{
	for (size_t i = 0; i < ship->count; i++)
		ship_upstream_reload(ship->upstreams[i]);
}

static void on_left(void *user)
{
	struct ship *ship = user;

	if (--ship->leaving == 0)
		loop_stop(ship->link->loop);
}

void ship_leave(struct ship *ship)
{
	int64_t enough = clock_ns(CLOCK_MONOTONIC) + LEAVE_SEND_NS;

	if (ship->count == 0)
		return;
	ship_watch_drain(ship->watch);
	ship->leaving = ship->count;
	for (size_t i = 0; i < ship->count; i++)
		ship_upstream_leave(ship->upstreams[i], enough, enough + LEAVE_TELL_NS, on_left,
				    ship);
	/* A second signal stops the loop too; the deadlines keep this short all the same. */
	while (ship->leaving > 0 && loop_run(ship->link->loop) >= 0)
		;
}

int ship_describe(struct ship *ship, struct arena *arena, Pb__LinkStatus *status)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < ship->count; i++) {
		Pb__UpstreamStatus *one = ship_upstream_describe(ship->upstreams[i], arena);

		r = one ? ARENA_APPEND(arena, status, upstreams, one) : -ENOMEM;
	}
	return r;
}
