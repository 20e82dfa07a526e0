/* How the client finds the tables of a loaded object, wherever that was linked to lie. */
#include "libclient/writer/symbol.h"

#include "common/util/base.h"
#include "tests/support/test.h"

#define MIB (UINT64_C(1) << 20)

static ElfW(Dyn) entries[] = { { DT_SYMTAB, { 0 } }, { DT_NULL, { 0 } } };

/* The table lies 2 MiB below the entries, in an object that the loader has moved by bias. */
static bool finds_table(uintptr_t bias, bool is_read_only)
{
	struct link_map object = { .l_addr = bias, .l_ld = entries };
	uintptr_t table = (uintptr_t)entries - 2 * MIB;

	entries[0].d_un.d_ptr = table - (is_read_only ? bias : 0);
	return (uintptr_t)dynamic_address(&object, DT_SYMTAB) == table;
}

TEST(symbol, an_object_that_was_moved_up_or_down_or_not_at_all)
{
	const uintptr_t biases[] = { (uintptr_t)entries - 3 * MIB, -1024 * MIB, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(biases); i++) {
		cr_assert(finds_table(biases[i], false), "bias %zu", i);
		cr_assert(finds_table(biases[i], true), "bias %zu, read-only", i);
	}
}

/* valgrind loads a program so low. */
TEST(symbol, an_object_that_was_moved_up_by_less_than_its_size)
{
	cr_assert(finds_table(MIB, false));
}

/* As gVisor's is. */
TEST(symbol, a_vdso_that_was_linked_at_the_top_of_memory)
{
	cr_assert(finds_table((uintptr_t)entries + 9 * MIB, true));
}
