/* How the client finds the tables of a loaded object, wherever that was linked to lie. */
#include "libclient/writer/symbol.h"

#include "tests/support/test.h"

#define BASE UINT64_C(0x7f0012340000)
#define OFFSET 0x120

static uintptr_t find_table(uintptr_t linked_at, uintptr_t entry)
{
	ElfW(Dyn) entries[] = { { DT_SYMTAB, { entry } }, { DT_NULL, { 0 } } };
	struct link_map object = { .l_addr = BASE - linked_at, .l_ld = entries };

	return (uintptr_t)dynamic_address(&object, DT_SYMTAB);
}

TEST(symbol, a_table_that_the_loader_has_relocated)
{
	cr_assert_eq(find_table(0, BASE + OFFSET), BASE + OFFSET);
	cr_assert_eq(find_table(BASE + (1 << 20), BASE + OFFSET), BASE + OFFSET);
}

TEST(symbol, a_table_of_the_vdso)
{
	/* Where gVisor and old kernels link theirs. */
	const uintptr_t high = UINT64_C(0xffffffffff700000);

	cr_assert_eq(find_table(0, OFFSET), BASE + OFFSET);
	cr_assert_eq(find_table(high, high + OFFSET), BASE + OFFSET);
}
