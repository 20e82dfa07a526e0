/*
 * The shape of a stack: what is left of it without all that differs between threads that are doing
 * the same, in other processes, in other builds and on other systems.
 */
#pragma once

#include "common/store/reader.h"
#include "common/util/arena.h"
#include "proto/wire/stacks.pb-c.h"

#define STACK_DEPTH_MAX 96
#define STACK_TEXT_MAX 255

/* The key of no frames, which tells whole stacks from the other kinds. */
uint64_t stack_root_key(const Pb__StackClass *class);
/* The key of a frame together with its callers, whose key is given. */
uint64_t stack_path_key(uint64_t callers, const Pb__Frame *frame, bool by_line);
/* The key that a class would have if it were folded to so many of its outermost frames. */
uint64_t stack_class_key(const Pb__StackClass *class, size_t depth, bool by_line);

/*
 * Takes from a frame what another with its key disagrees on, but nothing that the key is made of:
 * the result may be merged again. Its texts are not written to.
 */
int stack_frame_reconcile(Pb__Frame *frame, const Pb__Frame *other, bool by_line,
			  struct arena *arena);

/* A class without members. It points into the thread and the process. NULL without memory. */
Pb__StackClass *stack_shape(const struct known_process *process, const Pb__Thread *thread,
			    bool by_line, struct arena *arena);
