#include "tests/support/peer.h"

#include <string.h>

#include "common/net/client.h"
#include "common/remote/connector.h"
#include "common/remote/session_private.h"

int peer_connect(const struct address *address, int64_t deadline)
{
	AUTO_CLOSE int connector = connector_start(address, deadline);
	int r;

	if (connector < 0)
		return connector;
	r = poll_until(&(struct pollfd){ .fd = connector, .events = POLLIN }, 1, deadline);
	return r < 0 ? r : connector_finish(connector);
}

int peer_send(struct stream *stream, const void *data, size_t size)
{
	uint8_t *body;
	int r = stream_add_message(stream, size, &body);

	if (r == 0 && size)
		memcpy(body, data, size);
	return r;
}
