/*
 * A table of a process's allocations, from its records, by address.
 *
 * Records of different threads come in no particular order, so an entry keeps its latest allocation
 * and its two latest frees, and its state follows from their times. The table is capped. When it is
 * full it forgets all that was freed, and the smaller live allocations if that is not enough; it
 * never keeps a freed block whose later reuse it has forgotten.
 */
#pragma once

#include "proto/file/chunk.h"
#include "proto/file/snapshot.pb-c.h"

struct act {
	uint64_t order; /* a time that strictly rises within a thread; 0 if there is no such act */
	uint64_t caller;
	uint32_t tid, site;
};

struct allocation {
	uint64_t address; /* 0 in an unused entry */
	uint64_t size;
	uint8_t origin;  /* Pb__Allocation__Origin */
	bool takes_room; /* it counts towards the memory in use: not a file's mapping or a reserve
			  */
	struct act allocated, last_free, previous_free;
};

struct allocations {
	struct allocation *entries;
	size_t count, capacity;
	uint64_t since; /* acts up to this order are not known without gaps, and are ignored */
	bool partial;
};

void allocations_free(struct allocations *table);

/* True if records of such a site can change the table. */
bool allocations_care_for(const struct site_shape *shape, enum site_role role);
/* Applies a record of such a site. words are the record's own; the rest describes its act. */
void allocations_apply(struct allocations *table, const struct site_shape *shape,
		       enum site_role role, const uint64_t *words, uint8_t error, uint64_t order,
		       uint32_t tid, uint32_t site);
/* Starts a new epoch, since records up to that order may be missing. */
void allocations_restart(struct allocations *table, uint64_t order);

/* Forgets the acts of earlier epochs. Call it before reading the entries. */
void allocations_purge(struct allocations *table);

/* The act that freed it; NULL while it is live. */
const struct act *allocation_freed(const struct allocation *allocation);
/* The act that freed it a second time, or NULL. */
const struct act *allocation_freed_again(const struct allocation *allocation);

#define ALLOCATIONS_FOREACH(allocation, table)                                                    \
	for (const struct allocation *(allocation) = (table)->entries;                            \
	     (allocation) && (allocation) < (table)->entries + (table)->capacity; (allocation)++) \
		if ((allocation)->allocated.order || (allocation)->last_free.order)
