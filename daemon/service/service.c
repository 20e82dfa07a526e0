#include "daemon/service/service.h"

#include <signal.h>

#include "common/net/place.h"
#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"
#include "daemon/intake/peer.h"
#include "daemon/service/announce.h"
#include "daemon/service/asker.h"
#include "daemon/service/link_run.h"
#include "daemon/service/owner.h"
#include "daemon/service/presence.h"
#include "daemon/service/sites.h"
#include "proto/shm/meeting.h"

static bool may_use(const struct service *service, enum feature feature)
{
	return !(service->options->settings.recorder_without & feature);
}

/* Only root's children can become other users, so anyone else's run has no others to serve. */
static bool serves(const struct service *service, uid_t uid)
{
	return !service->owner || geteuid() == 0 || uid == geteuid();
}

static void on_offer(void *user, int fd, int memfd)
{
	struct service *service = user;
	struct peer peer = { 0 };
	int r = peer_identify(fd, &peer);

	if (r == 0)
		r = serves(service, peer.uid) ? MIN(memfd, 0) : -EACCES;
	if (r < 0) {
		close_descriptor(&memfd);
		if (service->refused++ == 0)
			log_errno(r, "refused the segment of process %d (status counts any more)",
				  peer.pid);
		return;
	}
	peer_open_pidfd(fd, may_use(service, FEATURE_PEERPIDFD), &peer);
	recorder_adopt(service->recorder, memfd, &peer);
}

static void on_asker(void *user, int fd)
{
	struct service *service = user;
	struct peer peer;

	if (peer_identify(fd, &peer) == 0 && (peer.uid == 0 || serves(service, peer.uid)))
		asker_add(service, fd, peer.uid);
	else
		close(fd);
}

static void on_ring(void *user)
{
	struct service *service = user;

	recorder_ring(service->recorder);
}

static void take_offers(void *user)
{
	struct service *service = user;

	lobby_take_waiting(service->lobby);
}

static void on_snapshot(void *user, pid_t pid, const char *path)
{
	struct service *service = user;

	if (service->owner)
		owner_note_snapshot(service->owner, pid, path);
	else
		announce_snapshot(&service->commands, pid, path);
}

static void reload(struct service *service)
{
	systemd_notify(&service->systemd, "RELOADING=1");
	if (config_reload(&service->options->config, &service->options->settings) == 0) {
		recorder_note_settings(service->recorder);
		sites_configure(service);
		link_run_reload(service->link);
	}
	systemd_notify(&service->systemd, "READY=1");
}

static void on_signal(void *user, int number)
{
	struct service *service = user;

	if (number == SIGHUP)
		reload(service);
	else
		service_stop(service);
}

static void on_stopped(void *loop)
{
	loop_stop(loop);
}

void service_stop(struct service *service)
{
	int r;

	if (service->stopping)
		return;
	service->stopping = true;
	systemd_notify(&service->systemd, "STOPPING=1");
	listener_withdraw(&service->listener);
	lobby_take_waiting(service->lobby);
	r = recorder_settle(service->recorder, on_stopped, service->loop);
	if (r < 0) {
		log_errno(r, "cannot write the last records");
		loop_stop(service->loop);
	}
}

static int open_loop(struct service *service)
{
	int r = loop_new(may_use(service, FEATURE_IO_URING), &service->loop);

	if (r == 0)
		r = signals_open(&service->signals, service->loop, on_signal, service);
	if (r == 0 && service->options->owner >= 0)
		r = owner_new(service, service->options->owner, &service->owner);
	return r < 0 ? log_errno(r, "cannot start") : 0;
}

static int claim_socket(struct service *service)
{
	const char *path = service->options->socket;
	int passed = systemd_find_listener(path);
	int r = passed == -ENOENT ? listener_claim(&service->listener, path)
		: passed < 0      ? passed
				  : listener_adopt(&service->listener, path, passed);

	if (passed == -EPROTOTYPE)
		log_message("systemd's socket is not at %s; make ListenStream= and --socket agree",
			    path);
	else if (r == -EADDRINUSE)
		log_message("%s is already in use; stop its recorder, or choose another --socket",
			    path);
	else if (r == -ENOTSOCK)
		log_message("%s is not a socket; remove it, or choose another --socket", path);
	else if (r == -EACCES)
		log_message(
			"cannot make the socket %s: Permission denied; choose another --socket, "
			"and give it to programs as FLIGHTREC_SOCKET",
			path);
	else if (r < 0)
		log_errno(r, "cannot make the socket %s", path);
	return r;
}

static int open_store(struct service *service)
{
	const struct settings *settings = &service->options->settings;
	int r = store_create(service->options->store, &service->store);

	if (r < 0)
		return log_errno(r, "cannot open the store %s", service->options->store);
	if (!service->owner &&
	    (r = access_guard_store(&service->access, settings, service->store)) < 0)
		log_errno(r, "cannot set who may read the store %s", service->store->path);
	return 0;
}

static int open_recorder(struct service *service, uint64_t id)
{
	struct recorder_options options = {
		.loop = service->loop,
		.settings = &service->options->settings,
		.store = service->store,
		.id = id,
		.post = service->owner ? "" : service->options->socket,
		.is_lossless = service->options->lossless,
		.on_snapshot = on_snapshot,
		.take_offers = take_offers,
		.user = service,
	};
	int r = recorder_new(&options, &service->recorder);

	return r < 0 ? log_errno(r, "cannot start recording") : 0;
}

static int open_doorbell(struct service *service, uint64_t id)
{
	struct doorbell_options options = {
		.loop = service->loop,
		.socket = service->options->socket,
		.recorder = id,
		.flags = service->options->lossless ? DOORBELL_LOSSLESS : 0,
		.on_ring = on_ring,
		.user = service,
	};
	int r = doorbell_new(&options, &service->doorbell);

	if (r < 0)
		return log_errno(r, "cannot set up %s" DOORBELL_SUFFIX, options.socket);
	sites_configure(service);
	return 0;
}

static int open_socket(struct service *service)
{
	const char *path = service->options->socket;
	int r = listener_publish(&service->listener);
	struct lobby_options options = {
		.loop = service->loop,
		.quota = recorder_quota(service->recorder),
		.listener = service->listener.fd,
		.on_offer = on_offer,
		.on_asker = on_asker,
		.user = service,
	};

	if (r == 0)
		r = lobby_new(&options, &service->lobby);
	if (r < 0)
		return log_errno(r, "cannot listen on %s", path);
	r = presence_add(service->store, path);
	if (r < 0)
		log_errno(r, "cannot link the socket into the store, so status needs --socket");
	return 0;
}

static int service_open(struct service *service)
{
	uint64_t id = random_u64();
	int r = open_loop(service);

	command_queue_init(&service->commands, service->loop, &service->options->settings);
	if (r == 0)
		r = claim_socket(service);
	if (r == 0)
		r = open_store(service);
	/* Before the recorder, which needs the name in the link's identity. */
	if (r == 0 && link_is_wanted(service->options))
		r = link_run_new(service->loop, service->options, &service->link);
	if (r == 0)
		r = open_recorder(service, id);
	if (r == 0)
		r = open_doorbell(service, id);
	if (r == 0)
		r = open_socket(service);
	/* The recorder of a run must not speak for the unit that the run is in. */
	if (r == 0 && !service->owner && (r = systemd_ready(&service->systemd, service->loop)) < 0)
		log_errno(r, "cannot start the watchdog");
	return r;
}

static void service_close(struct service *service)
{
	bool claimed = service->recorder;

	if (service->lobby)
		presence_remove(service->store, service->options->socket);
	asker_remove_all(service);
	lobby_free(service->lobby);
	doorbell_free(service->doorbell);
	recorder_free(service->recorder);
	link_run_free(service->link);
	owner_free(TAKE(service->owner));
	command_queue_free(&service->commands);
	systemd_close(&service->systemd);
	signals_close(&service->signals);
	loop_free(service->loop);
	store_free(service->store);
	listener_close(&service->listener);
	if (claimed && service->options->owner >= 0)
		place_remove_private(service->options->socket);
}

int service_run(struct service_options *options)
{
	CLEANUP(service_close)
	struct service service = {
		.options = options,
		.started = clock_ns(CLOCK_REALTIME),
		.listener = LISTENER_INIT,
	};
	int r = service_open(&service);

	if (r < 0)
		return r;
	r = loop_run(service.loop);
	return r < 0 ? log_errno(r, "the event loop failed") : 0;
}
