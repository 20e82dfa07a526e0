/*
 * The functions that have been seen: each has an id, and from its first traced call a site.
 * Entries are only added, and never move. All of this is lock-free and safe in a signal handler;
 * what is not inline keeps errno, but calls libc and so may change any vector register.
 */
#pragma once

#include "libclient/writer/site.h"
#include "proto/shm/atomic.h"

#define FUNCTIONS_MAX (1u << 20)
#define FUNCTION_BUCKET_BITS 16
#define FUNCTION_HASH UINT64_C(0x9e3779b97f4a7c15)

struct binary;

struct function {
	const unsigned char *gate; /* never NULL; neither on nor off until function_bind() */
	uint64_t tag;              /* of its entry's record; 0 if its site found no room */
	uintptr_t address;
	uintptr_t key; /* the address, while that is sure to mean this function; else 0 */
	struct function *next;
	struct binary *binary;
};

/* Whether calls are being traced. The hooks of -finstrument-functions run either way. */
extern bool calls_on;
extern struct function *functions;
extern struct function *function_buckets[1 << FUNCTION_BUCKET_BITS];

/*
 * Makes the site. True if its gate is on. A function whose site finds no room is on and has no
 * tag, so that its calls can be counted as DROP_NO_SITE.
 */
bool function_bind(struct function *function);

/* Takes count consecutive ids, for function_init(). Returns the first, or 0 if there is no room. */
uint32_t functions_reserve(uint32_t count);
void function_init(struct function *function, struct binary *binary, uintptr_t address);
/* For a binary that is no longer loaded: its functions must be found and bound anew. */
void functions_forget(const struct binary *binary);

/* The slow part of function_at(). */
struct function *function_find(uintptr_t address);

/* For the id in a patched sled. */
static inline struct function *function_by_id(uint32_t id)
{
	return &functions[id];
}

static inline struct function **function_bucket(uintptr_t address)
{
	return &function_buckets[address * FUNCTION_HASH >> (64 - FUNCTION_BUCKET_BITS)];
}

/* The quick part of function_at(); NULL if the slow one is needed. */
static inline struct function *function_known_at(uintptr_t address)
{
	struct function *function = observe(function_bucket(address));

	while (function && peek(&function->key) != address)
		function = function->next;
	return function;
}

/* Finds or makes the function that starts at an address. Never NULL. */
static inline struct function *function_at(uintptr_t address)
{
	struct function *function = function_known_at(address);

	return function ? function : function_find(address);
}
