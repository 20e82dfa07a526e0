#include "libclient/calls/stub.h"

#include <string.h>

#include "libclient/calls/trampoline.h"
#include "libclient/writer/sys.h"

#define PAGE 4096
#define STUB_SIZE 16
#define SETS_MAX 64
#define REACH (INT32_MAX - PAGE)
#define ADDRESS_MIN 0x10000

/* The first set is the trampolines themselves. */
static struct stubs sets[SETS_MAX] LARGE_TABLE;
static unsigned set_count;

static bool reaches(uintptr_t start, uintptr_t end, uintptr_t target)
{
	return (target < start ? end - target
		: target < end ? end - start
			       : target - start) < REACH;
}

/* Only below, since the heap grows upwards from a program's end. */
static char *map_below(uintptr_t start, uintptr_t end)
{
	start &= ~(uintptr_t)(PAGE - 1);
	for (uintptr_t gap = PAGE; gap + ADDRESS_MIN <= start && reaches(start, end, start - gap);
	     gap *= 2) {
		char *page = sys_map((void *)(start - gap), PAGE, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1);

		if (!page || reaches(start, end, (uintptr_t)page))
			return page;
		sys(munmap, page, PAGE);
	}
	return NULL;
}

/* jmp *0(%rip), and the address. */
static uintptr_t put_jump(char *code, uintptr_t target)
{
	memcpy(mempcpy(code, "\xff\x25\0\0\0\0", 6), &target, sizeof(target));
	return (uintptr_t)code;
}

static int add_set(uintptr_t start, uintptr_t end)
{
	char *page = set_count < SETS_MAX ? map_below(start, end) : NULL, *code = page;
	long error;

	if (!page)
		return -ENOMEM;
	sets[set_count].entry = put_jump(code, sets[0].entry);
	sets[set_count].exit = put_jump(code += STUB_SIZE, sets[0].exit);
	sets[set_count].tail = put_jump(code + STUB_SIZE, sets[0].tail);
	if ((error = sys(mprotect, page, PAGE, PROT_READ | PROT_EXEC)) < 0)
		sys(munmap, page, PAGE);
	else
		set_count++;
	return (int)error;
}

int stubs_near(uintptr_t start, uintptr_t end, struct stubs *stubs)
{
	unsigned i = 0;
	int error;

#if STUBS_EXIST
	if (set_count == 0)
		sets[set_count++] = (struct stubs){ (uintptr_t)calls_entry_trampoline,
						    (uintptr_t)calls_exit_trampoline,
						    (uintptr_t)calls_tail_trampoline };
#endif
	while (i < set_count && !reaches(start, end, sets[i].entry))
		i++;
	if (i == set_count && (error = add_set(start, end)) < 0)
		return error;
	*stubs = sets[i];
	return 0;
}

bool stubs_have(uintptr_t target)
{
	for (const struct stubs *set = sets; set < sets + set_count; set++)
		if (target == set->entry || target == set->exit || target == set->tail)
			return true;
	return false;
}
