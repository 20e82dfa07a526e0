#include "daemon/link/link.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <systemd/sd-daemon.h>

#include "common/util/log.h"
#include "common/util/os.h"
#include "daemon/collector/collector.h"
#include "daemon/collector/line.h"
#include "daemon/link/confine.h"
#include "daemon/link/porch.h"
#include "daemon/link/ship.h"
#include "daemon/link/visitor.h"
#include "daemon/service/signals.h"
#include "daemon/service/ward.h"

#define REPORT_NS (200 * NS_PER_MS)
#define RECHECK_NS (60 * NS_PER_S)

const char *const link_features[] = { LINE_FEATURE, NULL };

/* A link, and what only its process as a whole needs. */
struct life {
	struct link link;
	struct link_options *options;
	struct settings settings;
	char own_name[PRINCIPAL_NAME_MAX + 1];
	bool has_changed_user, is_renewing;
	struct signals signals;
	struct loop_source *report_timer, *recheck_timer;
	struct buffer reported;
};

/* The state of the link and its parts, in the arena; NULL without memory. */
static Pb__LinkStatus *describe(void *user, struct arena *arena)
{
	struct link *link = user;
	Pb__LinkStatus *status = arena_message(arena, &pb__link_status__descriptor);
	const struct principal *self = tls_self(link->tls);
	int r = 0;

	if (!status)
		return NULL;
	status->pid = (uint32_t)getpid();
	status->name = (char *)self->name;
	if (self->role != ROLE_NONE)
		status->role = (char *)role_name(self->role);
	status->node = (char *)link->settings->node_name;
	status->peers = (uint32_t)link->visitor_count;
	status->refused = link->porch ? porch_refused(link->porch) : 0;
	for (size_t i = 0; r == 0 && i < link->ports.count; i++)
		r = ARENA_APPEND(arena, status, listening, link->ports.all[i].address);
	if (r == 0 && link->ship)
		r = ship_describe(link->ship, arena, status);
	return r < 0 ? NULL : status;
}

static void report(void *user)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	struct life *life = user;
	Pb__LinkStatus *status = describe(&life->link, &arena);

	loop_timer_arm(life->report_timer, REPORT_NS);
	if (status && ward_report(&status->base, &life->reported) == -EPIPE)
		loop_stop(life->link.loop);
}

static void recheck(void *user)
{
	struct life *life = user;

	visitor_recheck_all(&life->link);
	ship_recheck(life->link.ship);
	loop_timer_arm(life->recheck_timer, RECHECK_NS);
}

static struct tls_options tls_options_of(const struct settings *settings)
{
	return (struct tls_options){ .identity = settings->remote_identity,
				     .roles = settings->remote_roles,
				     .revoked = settings->remote_revoked };
}

static void note_settings(struct life *life)
{
	life->link.answerer.refuses_snapshots = !life->settings.remote_snapshots;
	life->link.answerer.query_time = life->settings.remote_query_time;
	life->link.answerer.query_memory = life->settings.remote_query_memory;
}

/* A recorder has said how its own reload went. */
static int reload_settings(struct life *life, struct buffer *problem)
{
	CLEANUP(buffer_free) struct buffer kept = { 0 };
	struct settings loaded;
	int r;

	if (life->options->mode == LINK_COLLECTOR) {
		config_reload(&life->options->config, &life->settings);
		return 0;
	}
	if ((r = config_load(&life->options->config, &loaded, problem)) == 0)
		settings_update(&life->settings, &loaded, &kept);
	return r;
}

static void reload(struct life *life)
{
	CLEANUP(buffer_free) struct buffer problem = { 0 };
	struct tls_options options = tls_options_of(&life->settings);
	int r = reload_settings(life, &problem);

	if (r == 0)
		r = tls_reload(life->link.tls, &options, &problem);
	/* The recorder starts a new link, which is root while it reads them. */
	life->is_renewing = r == -EACCES && life->has_changed_user;
	if (life->is_renewing)
		loop_stop(life->link.loop);
	else if (r < 0)
		log_message("%s; keeping the identity and the rules in use",
			    buffer_string(&problem));
	note_settings(life);
	recheck(life);
	ship_reload(life->link.ship);
}

/* A terminal's SIGINT is for the recorder, which stops its link after its last write. */
static void on_signal(void *user, int number)
{
	struct life *life = user;

	if (number == SIGHUP)
		reload(life);
	else if (number == SIGTERM || life->options->mode == LINK_COLLECTOR)
		loop_stop(life->link.loop);
}

static int check_settings(const struct settings *settings, enum link_mode mode)
{
	if (!*settings->remote_identity) {
		log_message("remote use needs --identity FILE, or remote.identity; "
			    "'flightrec certs' makes one");
		return -EINVAL;
	}
	if (mode == LINK_COLLECTOR && !*settings->remote_listen) {
		log_message(
			"a collector needs --listen HOST:PORT, or remote.listen, such as :7420");
		return -EINVAL;
	}
	if (ports_check("remote.listen", settings->remote_listen, true) < 0)
		return -EINVAL;
	return ports_check("remote.upstream", settings->remote_upstream, false);
}

/*
 * A certificate that is out of date stops a check but not a start: a recorder must go on recording,
 * and a peer's refusal names the cause.
 */
static int configure(struct life *life)
{
	CLEANUP(buffer_free) struct buffer problem = { 0 };
	struct config *config = &life->options->config;
	struct tls_options options = tls_options_of(&life->settings);
	int r = config_load(config, &life->settings, &problem);

	if (r == 0 && check_settings(&life->settings, life->options->mode) < 0)
		return -EINVAL;
	if (r == 0 && (r = tls_new(&life->link.tls, &options, &problem)) == 0) {
		memcpy(life->own_name, tls_self(life->link.tls)->name, sizeof(life->own_name));
		config->default_node = life->own_name;
		r = config_load(config, &life->settings, &problem);
	}
	if (r == 0 && tls_check_self(life->link.tls, &problem) < 0 && life->options->only_checks)
		r = -EINVAL;
	if (problem.size)
		log_message("%s", buffer_string(&problem));
	/* systemd does not start again what its configuration has stopped. */
	if (r == -ENOMEM)
		return log_errno(r, "cannot start");
	return r < 0 ? -EINVAL : 0;
}

static int open_loop(struct life *life)
{
	struct link *link = &life->link;
	int r;

	/* On epoll a closed connection goes at once, and no kernel thread keeps a port. */
	if ((r = loop_new(false, &link->loop)) < 0 ||
	    (r = loop_timer(link->loop, report, life, &life->report_timer)) < 0 ||
	    (r = loop_timer(link->loop, recheck, life, &life->recheck_timer)) < 0)
		return r;
	return signals_open(&life->signals, link->loop, on_signal, life);
}

/* A change of user clears the death signal. If the recorder is gone by then, report() sees that. */
static int confine(struct life *life)
{
	bool collects = life->options->mode == LINK_COLLECTOR;
	int r = link_confine(&life->link, collects);

	life->has_changed_user = r > 0;
	if (r >= 0 && !collects && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		r = last_error();
	return r < 0 ? log_errno(r, "cannot give up its privileges") : 0;
}

static int start_collecting(struct link *link)
{
	const struct collector_options options = { .loop = link->loop,
						   .settings = link->settings,
						   .store = link->store,
						   .socket = link->socket,
						   .describe_link = describe,
						   .user = link };

	return collector_new(&options, &link->collector);
}

static int life_open(struct life *life)
{
	struct link *link = &life->link;
	int r = ports_open(&link->ports, life->settings.remote_listen);

	if (r < 0)
		return -EADDRNOTAVAIL;
	if ((r = store_create(life->options->store, &link->store)) < 0)
		return log_errno(r, "cannot open the store %s", life->options->store);
	if ((r = confine(life)) < 0)
		return r;
	link->answerer = (struct answerer){ .store = link->store, .socket = link->socket };
	note_settings(life);
	if ((r = open_loop(life)) < 0 || (r = porch_new(link, &link->porch)) < 0 ||
	    (r = ports_start(&link->ports, link->loop, porch_add, link->porch)) < 0)
		return log_errno(r, "cannot start");
	if (life->options->mode == LINK_COLLECTOR && (r = start_collecting(link)) < 0)
		return r;
	if ((r = ship_new(link, &link->ship)) < 0)
		return r;
	recheck(life);
	if (life->options->mode == LINK_SUPERVISED)
		loop_timer_arm(life->report_timer, 0);
	else
		sd_notify(0, "READY=1");
	return 0;
}

static void stop_serving(struct link *link)
{
	ports_close(&link->ports);
	porch_free(TAKE(link->porch));
	visitor_remove_all(link);
}

static void life_close(struct life *life)
{
	struct link *link = &life->link;

	stop_serving(link);
	ship_free(link->ship);
	collector_free(link->collector);
	loop_source_free(life->report_timer);
	loop_source_free(life->recheck_timer);
	signals_close(&life->signals);
	loop_free(link->loop);
	store_free(link->store);
	tls_free(link->tls);
	buffer_free(&life->reported);
	life->options->config.default_node = NULL;
}

/* The recorder has no TLS library with which to read an identity. */
static int tell_name(const struct settings *settings)
{
	Pb__LinkStatus status = PB__LINK_STATUS__INIT;
	uint8_t bytes[2 * sizeof(settings->node_name)];

	status.node = (char *)settings->node_name;
	if (send(STDIN_FILENO, bytes, pb__link_status__pack(&status, bytes), MSG_NOSIGNAL) < 0)
		return log_errno(last_error(), "cannot reach the recorder");
	return 0;
}

int link_run(struct link_options *options)
{
	CLEANUP(life_close)
	struct life life = { .link = { .settings = &life.settings, .socket = options->socket },
			     .options = options };
	int r = configure(&life);

	if (r < 0 || options->only_checks)
		return r;
	if (!*life.settings.remote_listen && !*life.settings.remote_upstream)
		return tell_name(&life.settings);
	if ((r = life_open(&life)) < 0)
		return r;
	if ((r = loop_run(life.link.loop)) < 0)
		return log_errno(r, "the event loop failed");
	stop_serving(&life.link);
	if (!life.is_renewing)
		ship_leave(life.link.ship);
	return 0;
}
