/*
 * The quick paths of a traced call, in assembly.
 *
 * A patched sled reaches the entry and tail trampolines by a call, and the exit one by a jump in
 * place of the function's ret. They change only the flags: with preserve_most or regcall, even r10
 * and r11 can hold a value. The hooks of -finstrument-functions are ordinary functions.
 */
#pragma once

#include "libclient/calls/function.h"
#include "libclient/writer/frames.h"

/* How far up its frame a hook looks for a function's return address. */
#define HOOK_SEARCH_WORDS 64

typedef void hook(void *function, void *call_site);

/* The definitions that our hooks hide, or NULL. */
extern hook *hook_next_enter, *hook_next_exit;

#ifdef __x86_64__

void calls_entry_trampoline(void);
void calls_exit_trampoline(void);
void calls_tail_trampoline(void);

/* What they call, with every register saved. stack is the address of the return address. */
void sled_enter(struct function *function, uintptr_t stack);
void sled_exit(uintptr_t stack);

/* What the hooks jump to when they have done nothing. */
hook hook_enter, hook_exit;

#endif
