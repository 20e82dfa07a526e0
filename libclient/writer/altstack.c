#include "libclient/writer/altstack.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "libclient/writer/sys.h"
#include "libclient/writer/thread.h"

/* Roomy, as any handler with SA_ONSTACK runs here if the program gave its thread no stack. */
#define STACK_SIZE ((size_t)256 << 10)
#define GUARD_SIZE ((size_t)64 << 10)
/* Each is two mappings, so this is an eighth of the default vm.max_map_count. */
#define STACKS_MAX 4096
#define ADDRESS_SPACE_SHARE 256

static uint64_t taken[STACKS_MAX / 64];
static char *stacks[STACKS_MAX] EARLY_TABLE;
static _Thread_local char **own __attribute__((tls_model("initial-exec")));

/* The lowest that is free, so that no more are mapped than were ever in use at once. */
static char **take_entry(void)
{
	for (size_t i = 0; i < STACKS_MAX / 64; i++)
		for (uint64_t bits = peek(&taken[i]); ~bits;)
			if (transition(&taken[i], &bits, bits | (bits + 1)))
				return &stacks[i * 64 + (size_t)__builtin_ctzll(~bits)];
	return NULL;
}

static void return_entry(char **entry)
{
	size_t index = (size_t)(entry - stacks);

	__atomic_fetch_and(&taken[index / 64], ~(UINT64_C(1) << index % 64), __ATOMIC_RELEASE);
}

static char *map_stack(size_t mapped_before)
{
	size_t size = GUARD_SIZE + STACK_SIZE;
	char *base;

	if ((mapped_before + 1) * size > sys_limit(RLIMIT_AS) / ADDRESS_SPACE_SHARE)
		return NULL;
	base = sys_map(NULL, size, PROT_NONE, SPARSE_FLAGS, -1);
	if (!base)
		return NULL;
	if (peek(&mapping.locks_future))
		sys(munlock, base, size);
	if (sys(mprotect, base + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE) == 0)
		return base + GUARD_SIZE;
	sys(munmap, base, size);
	return NULL;
}

static bool take_stack(void)
{
	char **entry = take_entry();

	if (entry && !*entry && !(*entry = map_stack((size_t)(entry - stacks))))
		return_entry(entry);
	else
		own = entry;
	return own != NULL;
}

void altstack_ensure(void)
{
	stack_t current = { 0 };

	/* A thread gives its stack back with its lane, so it must have one. */
	if (self.muted || (!own && !self.thread->slot && sys_tid() != sys(getpid)))
		return;
	sys(sigaltstack, NULL, &current);
	if (current.ss_flags & SS_DISABLE && (own || take_stack()))
		sys(sigaltstack, (&(stack_t){ .ss_sp = *own, .ss_size = STACK_SIZE }), NULL);
}

void altstack_release(void)
{
	stack_t current = { 0 };

	if (!own || sys(sigaltstack, NULL, &current) < 0)
		return;
	if (altstack_is_ours(&current) &&
	    sys(sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }, NULL) < 0)
		return;
	return_entry(own);
	own = NULL;
}

bool altstack_is_ours(const stack_t *stack)
{
	return own && stack->ss_sp == *own;
}

size_t altstack_room(void)
{
	stack_t current = { 0 };

	sys(sigaltstack, NULL, &current);
	if (!(current.ss_flags & SS_ONSTACK))
		return SIZE_MAX;
	return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)current.ss_sp;
}

bool altstack_extent(size_t index, struct extent *extent)
{
	uintptr_t stack = index < STACKS_MAX ? (uintptr_t)peek(&stacks[index]) : 0;

	*extent = (struct extent){ stack - GUARD_SIZE, stack + STACK_SIZE };
	return stack != 0;
}
