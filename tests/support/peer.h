/* For a test that plays the other end of a session. */
#pragma once

#include "common/remote/address.h"
#include "common/remote/dial.h"

/* Returns a connected socket, or fails as connector_finish(). */
int peer_connect(const struct address *address, int64_t deadline);
/* As stream_send(), for bytes that need not be a message. */
int peer_send(struct stream *stream, const void *data, size_t size);
