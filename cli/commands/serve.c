/* flightrec serve: the far end of --host ssh://, which speaks the protocol on stdin and stdout. */
#include <signal.h>

#include "cli/commands/recorders.h"
#include "cli/commands/source.h"
#include "common/config/settings.h"
#include "common/remote/responder.h"
#include "common/util/log.h"
#include "common/util/os.h"

static int take_turns(struct session *session, struct responder *responder)
{
	int r;

	while ((r = session_pump(session)) == 0) {
		struct pollfd fds[3] = { { .fd = responder_fd(responder), .events = POLLIN } };

		responder_turn(responder);
		if ((r = session_flush(session)) < 0)
			break;
		r = poll_until(fds, 1 + session_poll(session, fds + 1), session_deadline(session));
		if (r < 0 && r != -ETIMEDOUT)
			return log_errno(r, "cannot wait for requests");
	}
	if (r == -ESHUTDOWN || r == -ECONNRESET)
		return 0;
	log_message("the other end failed: %s", session_error(session));
	return r;
}

static int serve(struct answerer *answerer, const char *node)
{
	CLEANUP(session_freep) struct session *session = NULL;
	CLEANUP(responder_freep) struct responder *responder = NULL;
	struct transport *transport;
	int r;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	/* The session closes its descriptors, and main() checks stdout. */
	if ((r = transport_from_pair(dup(STDIN_FILENO), dup(STDOUT_FILENO), &transport)) < 0 ||
	    (r = session_new(transport, &(struct session_options){ .node = node }, &session)) < 0 ||
	    (r = responder_new(session, answerer, NULL, NULL, &responder)) < 0)
		return log_errno(r, "cannot serve");
	return take_turns(session, responder);
}

static int open_store(const struct invocation *invocation, struct store **store)
{
	AUTO_FREE char *path = NULL;
	int r;

	if (invocation->socket && !invocation->dir)
		return 0;
	if ((r = source_store(invocation, &path)) < 0)
		return r;
	r = store_open(path, store);
	if (r == -ENOENT && !invocation->dir)
		return 0;
	return r < 0 ? log_errno(r, "cannot read the store %s", path) : 0;
}

static int run(struct invocation *invocation)
{
	CLEANUP(recorders_free) struct recorders recorders = { 0 };
	CLEANUP(store_freep) struct store *store = NULL;
	const char *named = getenv("FLIGHTREC_DIR");
	struct answerer answerer = { .needs_recorder = invocation->socket };
	struct settings defaults;

	if (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO))
		return invocation_misused(invocation, "this is for --host ssh://, not a terminal");
	if (open_store(invocation, &store) < 0 || recorders_find(invocation, &recorders) < 0)
		return EXIT_FAILURE;
	settings_init(&defaults);
	answerer.store = store;
	answerer.reads_recorder = invocation->socket || !(invocation->dir || (named && *named));
	/* Where the system's recorder counts, it is the last. */
	if (recorders.sockets.count)
		answerer.socket = recorders.sockets.paths[recorders.sockets.count - 1];
	answerer.query_time = defaults.remote_query_time;
	answerer.query_memory = defaults.remote_query_memory;
	return serve(&answerer, defaults.node_name) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_serve = {
	.name = "serve",
	.summary = "Answer another machine on stdin and stdout",
	.details = "'--host ssh://USER@NODE' runs this on NODE. It shows what that user's own\n"
		   "'flightrec list' would, and needs no port and no certificate.\n",
	.common = TAKES_DIR | TAKES_SOCKET,
	.run = run,
};
