#include "daemon/link/ship_watch.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>

#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"

#define EVENTS (IN_CREATE | IN_MODIFY | IN_MOVE | IN_DELETE | IN_MOVE_SELF | IN_EXCL_UNLINK)
#define RETRY_NS NS_PER_S
#define DRAIN_READS_MAX 256

struct ship_watch {
	struct loop *loop;
	char *store;
	ship_watch_handler *handler;
	void *user;
	int fd, windows, snapshots; /* the last two are watch descriptors */
	struct loop_source *source, *retry;
	bool complained;
};

static void detach(struct ship_watch *watch)
{
	loop_source_free(TAKE(watch->source));
	close_descriptor(&watch->fd);
}

static void dispatch(struct ship_watch *watch, const struct inotify_event *event)
{
	enum store_folder folder = event->wd == watch->windows ? STORE_WINDOWS : STORE_SNAPSHOTS;

	if (event->mask & (IN_Q_OVERFLOW | IN_IGNORED | IN_MOVE_SELF))
		loop_timer_arm(watch->retry, 0);
	else if (event->len && store_name_is_listed(folder, event->name))
		watch->handler(watch->user, folder, event->name,
			       event->mask & (IN_CREATE | IN_MOVED_TO));
}

static bool read_events(struct ship_watch *watch)
{
	_Alignas(struct inotify_event) char bytes[8192];
	ssize_t size = read(watch->fd, bytes, sizeof(bytes));

	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(bytes + at);

		dispatch(watch, event);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	return size > 0;
}

static void on_readable(void *user, uint32_t events)
{
	(void)events;
	read_events(user);
}

static int add_folder(struct ship_watch *watch, enum store_folder folder, int *descriptor)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", watch->store, store_folder_name(folder));
	*descriptor = inotify_add_watch(watch->fd, path, EVENTS);
	return *descriptor < 0 ? last_error() : 0;
}

static void attach(struct ship_watch *watch)
{
	int r;

	watch->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	r = watch->fd < 0 ? last_error() : add_folder(watch, STORE_WINDOWS, &watch->windows);
	if (r == 0)
		r = add_folder(watch, STORE_SNAPSHOTS, &watch->snapshots);
	if (r == 0)
		r = loop_watch(watch->loop, watch->fd, POLLIN, on_readable, watch, &watch->source);
	if (r < 0) {
		if (!watch->complained)
			log_errno(r, "will look for new records every second: inotify on %s",
				  watch->store);
		detach(watch);
		loop_timer_arm(watch->retry, RETRY_NS);
	}
	watch->complained = r < 0;
}

static void on_retry(void *user)
{
	struct ship_watch *watch = user;

	detach(watch);
	attach(watch);
	watch->handler(watch->user, STORE_WINDOWS, NULL, false);
}

int ship_watch_new(struct loop *loop, const char *store, ship_watch_handler *handler, void *user,
		   struct ship_watch **out)
{
	struct ship_watch *watch = malloc(sizeof(*watch));
	int r;

	if (!watch)
		return -ENOMEM;
	*watch = (struct ship_watch){
		.loop = loop, .store = strdup(store), .handler = handler, .user = user, .fd = -1
	};
	r = watch->store ? loop_timer(loop, on_retry, watch, &watch->retry) : -ENOMEM;
	if (r < 0) {
		ship_watch_free(watch);
		return r;
	}
	attach(watch);
	*out = watch;
	return 0;
}

void ship_watch_free(struct ship_watch *watch)
{
	if (!watch)
		return;
	detach(watch);
	loop_source_free(watch->retry);
	free(watch->store);
	free(watch);
}

void ship_watch_drain(struct ship_watch *watch)
{
	if (watch->fd < 0)
		watch->handler(watch->user, STORE_WINDOWS, NULL, false);
	for (int i = 0; watch->fd >= 0 && i < DRAIN_READS_MAX && read_events(watch); i++)
		;
}
