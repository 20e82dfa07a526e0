/* The table of allocations: any order of records, epochs, and its cap. */
#include "common/analysis/allocations.h"

#include "tests/support/test.h"

static const struct site_shape with_result = {
	SITE_CALL, SITE_HAS_CALLER | SITE_HAS_RESULT, 3, { 0 }
};
static const struct site_shape without_result = { SITE_CALL, SITE_HAS_CALLER, 2, { 0 } };

static void allocate(struct allocations *table, uint64_t address, uint64_t size, uint64_t order)
{
	allocations_apply(table, &with_result, ROLE_MALLOC, (uint64_t[]){ 1, address, size }, 0,
			  order, 0, 0);
}

static void release(struct allocations *table, uint64_t address, uint64_t order)
{
	allocations_apply(table, &without_result, ROLE_FREE, (uint64_t[]){ 1, address }, 0, order,
			  0, 0);
}

static const struct allocation *find(struct allocations *table, uint64_t address)
{
	allocations_purge(table);
	ALLOCATIONS_FOREACH(allocation, table)
	if (allocation->address == address)
		return allocation;
	return NULL;
}

/* A history is a letter an act: 'a' allocates as many bytes as its time, and 'f' frees. */
static void apply_shuffled(struct allocations *table, const char *history)
{
	size_t times[8], count = strlen(history);

	for (size_t i = 0; i < count; i++) {
		size_t other = random_below(i + 1);

		times[i] = other == i ? 0 : times[other];
		times[other] = i + 1;
	}
	for (size_t i = 0; i < count; i++)
		if (history[times[i] - 1] == 'a')
			allocate(table, 64, times[i], times[i]);
		else
			release(table, 64, times[i]);
}

Test(allocations, the_state_does_not_depend_on_the_order_of_draining)
{
	static const struct {
		const char *history;
		uint64_t size, freed, again;
	} cases[] = {
		{ "afafa", 5, 0, 0 }, { "afaf", 3, 4, 0 }, { "afaff", 3, 4, 5 }, { "affa", 4, 0, 0 }
	};

	for (size_t round = 0; round < 400; round++) {
		CLEANUP(allocations_free) struct allocations table = { 0 };
		const struct allocation *found;
		size_t i = round % ARRAY_SIZE(cases);

		apply_shuffled(&table, cases[i].history);
		found = find(&table, 64);
		assert_int(found->size, cases[i].size);
		assert_int(allocation_freed(found) ? allocation_freed(found)->order : 0,
			   cases[i].freed);
		assert_int(allocation_freed_again(found) ? allocation_freed_again(found)->order : 0,
			   cases[i].again);
	}
}

Test(allocations, a_loss_voids_what_came_before_it_and_keeps_what_came_after)
{
	CLEANUP(allocations_free) struct allocations table = { 0 };

	allocate(&table, 64, 8, 1);
	release(&table, 64, 2);
	allocate(&table, 128, 8, 9);
	allocations_restart(&table, 5);
	release(&table, 64, 7);
	allocate(&table, 192, 8, 4);
	cr_assert(table.partial);
	cr_assert_null(allocation_freed_again(find(&table, 64)));
	assert_int(find(&table, 64)->size, 0);
	assert_int(find(&table, 128)->size, 8);
	cr_assert_null(find(&table, 192));
}

Test(allocations, a_full_table_keeps_the_large_and_forgets_the_freed)
{
	CLEANUP(allocations_free) struct allocations table = { 0 };

	allocate(&table, 8, 1 << 20, 1);
	allocate(&table, 16, 1 << 20, 2);
	release(&table, 16, 3);
	for (uint64_t i = 4; i < 1000000; i++)
		allocate(&table, i * 32, 24, i);
	cr_assert(table.partial);
	cr_assert_lt(table.count, 400000);
	assert_int(find(&table, 8)->size, 1 << 20);
	cr_assert_null(find(&table, 16));
}
