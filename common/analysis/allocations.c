#include "common/analysis/allocations.h"

#include <sys/mman.h>

#include "common/util/base.h"

/* The table is at most three quarters full, so this is about 390,000 addresses in 48 MiB. */
#define CAPACITY_MAX (1u << 19)
#define CAPACITY_MIN 64

void allocations_free(struct allocations *table)
{
	free(table->entries);
	*table = (struct allocations){ 0 };
}

/* Losses come in thousands, so the entries are only brought up to date when they are read. */
void allocations_restart(struct allocations *table, uint64_t order)
{
	table->since = MAX(order, table->since);
	table->partial = true;
}

static bool is_void(const struct allocation *allocation)
{
	return !allocation->allocated.order && !allocation->last_free.order;
}

void allocations_purge(struct allocations *table)
{
	for (size_t at = 0; table->since && at < table->capacity; at++) {
		struct allocation *allocation = &table->entries[at];
		struct act *acts[] = { &allocation->allocated, &allocation->last_free,
				       &allocation->previous_free };

		if (allocation->allocated.order && allocation->allocated.order <= table->since)
			allocation->size = 0;
		for (size_t i = 0; i < ARRAY_SIZE(acts); i++)
			if (acts[i]->order <= table->since)
				*acts[i] = (struct act){ 0 };
	}
}

const struct act *allocation_freed_again(const struct allocation *allocation)
{
	return allocation->previous_free.order > allocation->allocated.order
		       ? &allocation->last_free
		       : NULL;
}

const struct act *allocation_freed(const struct allocation *allocation)
{
	if (allocation_freed_again(allocation))
		return &allocation->previous_free;
	return allocation->last_free.order > allocation->allocated.order ? &allocation->last_free
									 : NULL;
}

static struct allocation *probe(const struct allocations *table, uint64_t address, uint8_t origin)
{
	size_t mask = table->capacity - 1,
	       at = (address * UINT64_C(0x9e3779b97f4a7c15) >> 40) & mask;

	while (table->entries[at].address &&
	       (table->entries[at].address != address || table->entries[at].origin != origin))
		at = (at + 1) & mask;
	return &table->entries[at];
}

static unsigned size_class(const struct allocation *allocation)
{
	return 63 - (unsigned)__builtin_clzll(allocation->size | 1);
}

/* How many live allocations of each size class can stay, if half of the room is to be freed. */
static void share_out(const struct allocations *table, size_t quotas[64])
{
	size_t left = CAPACITY_MAX * 3 / 8;

	ALLOCATIONS_FOREACH(allocation, table)
	quotas[size_class(allocation)] += !allocation_freed(allocation);
	for (unsigned class = 64; class -- > 0; left -= quotas[class])
		quotas[class] = MIN(quotas[class], left);
}

__attribute__((noinline)) static bool make_room(struct allocations *table)
{
	bool is_full = table->capacity == CAPACITY_MAX;
	struct allocations next = *table;
	size_t quotas[64] = { 0 }, seen = 0;

	next.count = 0;
	next.capacity = is_full ? CAPACITY_MAX : MAX(table->capacity * 2, CAPACITY_MIN);
	if (!(next.entries = calloc(next.capacity, sizeof(*next.entries))))
		return false;
	allocations_purge(table);
	if (is_full)
		share_out(table, quotas);
	/* An odd stride visits every entry, and keeps those that stay from crowding together. */
	for (size_t at = 0; seen++ < table->capacity;
	     at = (at + (is_full ? 40503 : 1)) & (table->capacity - 1)) {
		const struct allocation *allocation = &table->entries[at];

		if (is_void(allocation) || (is_full && allocation_freed(allocation)))
			continue;
		if (is_full && quotas[size_class(allocation)] == 0) {
			next.partial = true;
			continue;
		}
		quotas[size_class(allocation)] -= is_full;
		*probe(&next, allocation->address, allocation->origin) = *allocation;
		next.count++;
	}
	free(table->entries);
	*table = next;
	return true;
}

static struct allocation *entry_for(struct allocations *table, uint64_t address, uint8_t origin,
				    const struct act *act)
{
	struct allocation *allocation;

	if (!address)
		return NULL;
	if (table->count * 4 >= table->capacity * 3 && !make_room(table)) {
		allocations_restart(table, act->order);
		return NULL;
	}
	allocation = probe(table, address, origin);
	table->count += !allocation->address;
	allocation->address = address;
	allocation->origin = origin;
	return allocation;
}

static void allocate(struct allocations *table, uint64_t address, uint64_t size, uint8_t origin,
		     bool takes_room, const struct act *act)
{
	struct allocation *allocation = entry_for(table, address, origin, act);

	if (!allocation || act->order < allocation->allocated.order)
		return;
	allocation->allocated = *act;
	allocation->size = size;
	allocation->takes_room = takes_room;
}

static struct allocation *release(struct allocations *table, uint64_t address, uint8_t origin,
				  const struct act *act)
{
	struct allocation *allocation = entry_for(table, address, origin, act);

	if (allocation && act->order >= allocation->last_free.order) {
		allocation->previous_free = allocation->last_free;
		allocation->last_free = *act;
	} else if (allocation && act->order > allocation->previous_free.order) {
		allocation->previous_free = *act;
	}
	return allocation;
}

static uint64_t whole_pages(uint64_t size)
{
	return (size + 4095) & ~UINT64_C(4095);
}

/*
 * Any range can be unmapped, so the entry takes the size of what was. Unmapping twice is no fault.
 * Returns whether the mapping took room.
 */
static bool unmap(struct allocations *table, uint64_t address, uint64_t size, const struct act *act)
{
	struct allocation *mapping = release(table, address, PB__ALLOCATION__ORIGIN__ORIGIN_MAPPING,
					     act),
			  before;

	if (!mapping || mapping->last_free.order != act->order ||
	    act->order < mapping->allocated.order)
		return false;
	before = *mapping;
	if (allocation_freed_again(mapping))
		before.allocated = mapping->allocated = (struct act){ 0 };
	mapping->previous_free = (struct act){ 0 };
	mapping->size = whole_pages(size);
	if (before.allocated.order && before.size > mapping->size)
		allocate(table, address + mapping->size, before.size - mapping->size, before.origin,
			 before.takes_room, &before.allocated);
	return before.takes_room;
}

bool allocations_care_for(const struct site_shape *shape, enum site_role role)
{
	static const uint8_t words[] = { [ROLE_MALLOC] = 3, [ROLE_REALLOC] = 4, [ROLE_FREE] = 2,
					 [ROLE_MAP] = 5,    [ROLE_UNMAP] = 4,   [ROLE_REMAP] = 5 };

	if (shape->kind == SITE_ALLOC || shape->kind == SITE_FREE)
		return shape->flags == 0 && shape->words >= (shape->kind == SITE_ALLOC ? 2 : 1);
	return shape->kind == SITE_CALL && role < ARRAY_SIZE(words) && words[role] &&
	       shape->words >= words[role] &&
	       site_shape_first_value(shape) == (role == ROLE_FREE ? 1 : 2);
}

static void apply_call(struct allocations *table, enum site_role role, uint64_t result,
		       const uint64_t *values, struct act *act)
{
	const uint8_t heap = PB__ALLOCATION__ORIGIN__ORIGIN_MALLOC,
		      mapping = PB__ALLOCATION__ORIGIN__ORIGIN_MAPPING;
	bool takes_room;

	switch (role) {
	case ROLE_MALLOC:
		allocate(table, result, values[0], heap, true, act);
		break;
	case ROLE_REALLOC:
		if (result != values[0])
			release(table, values[0], heap, act);
		allocate(table, result, values[1], heap, true, act);
		break;
	case ROLE_FREE:
		release(table, values[0], heap, act);
		break;
	case ROLE_MAP:
		takes_room = (values[1] & PROT_WRITE) && (values[2] & MAP_ANONYMOUS) &&
			     !(values[2] & MAP_NORESERVE);
		allocate(table, result, whole_pages(values[0]), mapping, takes_room, act);
		break;
	case ROLE_UNMAP:
		unmap(table, values[0], values[1], act);
		break;
	default:
		takes_room = unmap(table, values[0], values[1], act);
		act->order++;
		allocate(table, result, whole_pages(values[2]), mapping, takes_room, act);
	}
}

/* The act stays in registers: a wide copy of fields that were just stored waits for the stores. */
__attribute__((flatten)) void allocations_apply(struct allocations *table,
						const struct site_shape *shape, enum site_role role,
						const uint64_t *words, uint8_t error,
						uint64_t order, uint32_t tid, uint32_t site)
{
	struct act act = { order, shape->kind == SITE_CALL ? words[0] : 0, tid, site };

	if (error || order <= table->since)
		return;
	if (shape->kind == SITE_ALLOC)
		allocate(table, words[0], words[1], PB__ALLOCATION__ORIGIN__ORIGIN_ARENA, true,
			 &act);
	else if (shape->kind == SITE_FREE)
		release(table, words[0], PB__ALLOCATION__ORIGIN__ORIGIN_ARENA, &act);
	else
		apply_call(table, role, words[1], words + site_shape_first_value(shape), &act);
}
