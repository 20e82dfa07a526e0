#include "common/net/unix.h"
#include "common/util/os.h"
#include "tests/support/peer.h"
#include "tests/system/link.h"

#define REPLIES_MAX 4096

static int64_t patience(void)
{
	return clock_ns(CLOCK_MONOTONIC) + WAIT_SECONDS * NS_PER_S;
}

struct process *node_start_with(const char *const *settings)
{
	return daemon_start_with(
		settings,
		(struct spawn_options){ .argv = LIST("--identity", identity_for("node", "web-3"),
						     "--listen", "127.0.0.1:0") });
}

json_object *link_state(void)
{
	return json_at(cli_json("status"), "0/link");
}

const char *link_address(void)
{
	return json_text(link_state(), "listening/0");
}

int connect_to(const char *address)
{
	struct address parsed;
	int fd;

	assert_int(address_parse(address, &parsed), 0);
	fd = peer_connect(&parsed, patience());
	cr_assert_geq(fd, 0, "cannot connect to %s: %s", address, strerror(-fd));
	return fd;
}

struct own_session {
	struct tls *tls;
	struct session *session;
};

static void release_session(void *object)
{
	struct own_session *own = object;

	session_free(own->session);
	if (own->tls)
		tls_free(own->tls);
	free(own);
}

static struct session *greet(struct tls *tls, struct transport *transport,
			     const struct session_options *options)
{
	struct own_session *own = sandbox_own(calloc(1, sizeof(*own)), release_session);

	own->tls = tls;
	assert_int(session_new(transport, options, &own->session), 0);
	return dial_greet(own->session, patience()) < 0 ? NULL : own->session;
}

static struct tls *tls_as(const char *identity)
{
	CLEANUP(buffer_free) struct buffer problem = { 0 };
	struct tls *tls;

	assert_int(tls_new(&tls, &(struct tls_options){ .identity = identity }, &problem), 0);
	return tls;
}

struct session *session_as_with(const char *identity, const char *address,
				const struct session_options *options)
{
	struct tls *tls = tls_as(identity);
	struct transport *transport;

	assert_int(transport_connect(tls, connect_to(address), "localhost", MAY_SERVE, &transport),
		   0);
	return greet(tls, transport, options);
}

struct session *session_as(const char *identity, const char *address)
{
	return session_as_with(identity, address, &(struct session_options){ .dialed = true });
}

struct session *session_accept_as(const char *identity, int listener)
{
	struct tls *tls = tls_as(identity);
	struct transport *transport;
	int fd;

	WAIT_UNTIL((fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0);
	assert_int(transport_accept(tls, fd, MAY_SEND, &transport), 0);
	return greet(tls, transport, &(struct session_options){ 0 });
}

static void connect_stdio(void)
{
	int fd = unix_connect("serve.socket");

	dup2(fd, STDIN_FILENO);
	dup2(fd, STDOUT_FILENO);
}

struct session *session_with_serve(const char *const *env, const char *const *arguments)
{
	AUTO_CLOSE int listener = unix_listen(sandbox_path("serve.socket"), 1);
	struct transport *transport;
	int fd;

	spawn_with(.argv = arguments, .env = env, .prepare = connect_stdio);
	WAIT_UNTIL((fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0);
	assert_int(transport_from_pair(fd, fd, &transport), 0);
	return greet(NULL, transport, &(struct session_options){ .dialed = true });
}

static void release_reply(void *reply)
{
	pb__reply__free_unpacked(reply, NULL);
}

Pb__Reply **ask(struct session *session, const Pb__Request *request)
{
	Pb__Reply **replies = sandbox_own(calloc(REPLIES_MAX, sizeof(Pb__Reply *)), free);
	struct stream *stream;
	size_t count = 0;
	int r;

	cr_assert_not_null(session, "it was refused");
	assert_int(dial_request(session, request, patience(), &stream), 0);
	while ((r = dial_next(session, stream, patience(), &replies[count])) > 0) {
		sandbox_own(replies[count], release_reply);
		cr_assert_lt(++count, REPLIES_MAX);
	}
	cr_assert(r == 0 && count > 0, "no whole answer: %s", stream_error(stream));
	stream_close(stream);
	return replies;
}
