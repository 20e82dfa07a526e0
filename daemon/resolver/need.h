/*
 * The resolver serves one snapshot, or one batch of processes, and exits, so it frees next to
 * nothing. Without memory it gives up: the recorder then publishes the snapshot as it was.
 */
#pragma once

#include "common/util/arena.h"

extern struct arena lasting;

/* These exit if they are given NULL or an error. */
void *need(void *allocation);
void need_success(int result);

/* The message that is all of a file of the recorder's; NULL if it is empty or malformed. fd can be
 * -1. */
void *unpack_file(int fd, const ProtobufCMessageDescriptor *descriptor);

#define NEW(type) ((type *)need(arena_allocate(&lasting, sizeof(type))))
#define APPEND(message, field, item) need_success(ARENA_APPEND(&lasting, message, field, item))
#define TEXT(...) ((char *)need(arena_printf(&lasting, __VA_ARGS__)))
