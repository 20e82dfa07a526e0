/*
 * Another machine's store, by TLS or ssh. A host is an origin, named tls://HOST:PORT or
 * ssh://[USER@]HOST[:PORT], which connects when it is first asked. Once it has failed it is down:
 * every call then gives -EHOSTDOWN at once, and host->problem says why. Different hosts can be
 * used by different threads.
 */
#pragma once

#include "common/net/client.h"
#include "common/net/remote.h"
#include "common/remote/address.h"
#include "common/remote/dial.h"
#include "common/remote/host_ssh.h"

#define HOST_TLS_PREFIX "tls://"
#define HOST_SSH_PREFIX "ssh://"

/* How hosts are reached. It outlives them. */
struct host_access {
	struct tls *tls;
	int64_t patience; /* for a connection, and for each answer */
	bool may_prompt;
};

struct host {
	struct remote remote;
	const struct host_access *access;
	const char *label; /* for messages, and for --host */
	bool is_ssh;
	struct address address; /* for ssh, port 0 leaves the choice to its configuration */
	char user[256];

	int connector;
	struct ssh_child ssh;
	struct session *session;
	struct principal peer; /* as last proved by TLS */
	bool is_ready, is_down;
	int64_t retry_at;
	struct buffer problem;
};

/* Mounts it, or finds that it is. -EINVAL, with a complaint, for what names no host. */
int host_mount(const char *text, const struct host_access *access, struct host **out,
	       struct buffer *complaint);
/* The host that a path lies in, or NULL. */
struct host *host_of(const char *path);

/* Gives it a session, anew if the last has ended meanwhile. */
int host_connect(struct host *host);
void host_disconnect(struct host *host);
/* For one that is down: takes a step toward a new session, without waiting. */
void host_revive(struct host *host);
/* Closes the session, so close its streams first. The reason can be NULL. Returns -EHOSTDOWN. */
int host_fail(struct host *host, int error, const char *reason);

/*
 * For those who have several streams, or go on after a cut: these two need a session, and leave it
 * to the caller to host_fail(). The second waits `extra` longer than for a plain answer.
 */
int host_send(struct host *host, const Pb__Request *request, struct stream **stream);
int host_receive(struct host *host, struct stream *stream, int64_t extra, Pb__Reply **reply);

/* Connects, and opens a stream with its request. */
int host_request(struct host *host, const Pb__Request *request, struct stream **stream);
/* 1 with the next reply, which may hold an error, or 0. A failure closes the stream, leaving NULL.
 */
int host_next(struct host *host, struct stream **stream, int64_t extra, Pb__Reply **reply);
/* A request that changes nothing and has one reply, which may hold an error. */
int host_call(struct host *host, const Pb__Request *request, Pb__Reply **reply);

/* Calls work(hosts[i], i, user) for each, many at once, and waits for all. */
typedef void host_work(struct host *host, size_t index, void *user);
void hosts_each(struct host *const *hosts, size_t count, host_work *work, void *user);
