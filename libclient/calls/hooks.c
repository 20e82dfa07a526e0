/*
 * Entries and exits: what the trampolines, and the hooks of -finstrument-functions, leave to C.
 *
 * The key of an XRay call is the address of its return address. A hook knows only the stack pointer
 * of the code that called it, which inlined functions share with their host. So its frames also
 * hold the low halves of the function's return address, call_site, and of the hook's, place.
 */
#include "libclient/calls/function.h"
#include "libclient/calls/trampoline.h"
#include "libclient/writer/altstack.h"
#include "libclient/writer/process.h"
#include "libclient/writer/symbol.h"
#include "libclient/writer/sys.h"
#include "libclient/writer/write.h"

/* What naming a function can take of an alternate stack. */
#define BINDING_STACK 8192

/*
 * The program can have traced versions of what we call in libc. Writing a call uses libc only with
 * signals held. So a handler can jump away and leave this true only where signals_hold() cannot
 * keep it out.
 */
static inline bool is_called_by_us(void)
{
	return self.holds > 0;
}

/* True unless the function's return address is seen to lie outside the stack below limit. */
__attribute__((no_sanitize("address", "thread"))) static inline bool
returns_below(const struct frame *call, intptr_t limit)
{
#ifdef __x86_64__
	const uintptr_t *word = (const uintptr_t *)call->key;

	for (size_t i = 0; i < HOOK_SEARCH_WORDS; i++, word++) {
		if ((intptr_t)word >= limit)
			return false;
		if ((uint32_t)*word == call->call_site)
			break;
	}
	return true;
#else
	return call->key < limit;
#endif
}

/* False if outer, or what it shares its key with, cannot be running when call begins. */
static inline bool encloses(const struct frame *outer, const struct frame *call)
{
	if (outer->key == call->key) {
		if (!call->place || outer->call_site != call->call_site)
			return false;
		while (outer->key == call->key && outer->place != call->place)
			outer--;
		return outer->key != call->key;
	}
	return outer->key > call->key &&
	       (!call->place || call->key < 0 || outer->call_site == call->call_site ||
		returns_below(call, outer->key));
}

static void open_call(struct thread *thread, struct frame *call)
{
	uint32_t depth;

	frames_settle(thread);
	call->key = frames_key(thread, (uintptr_t)call->key);
	for (depth = thread_depth(thread); depth > 0; depth--)
		if (encloses(&thread->frames[depth], call))
			break;
	frames_return(thread, depth + 1);
	write_call(call);
}

static bool is_bound(const struct function *function)
{
	return function && peek(observe(&function->gate)) <= GATE_OFF;
}

/* NULL if the stack is too small for it. */
static struct function *bind(struct function *function, uintptr_t address)
{
	struct signal_hold hold;

	if (altstack_room() < BINDING_STACK)
		return NULL;
	signals_hold(&hold);
	function = function ? function : function_find(address);
	function_bind(function);
	signals_release(&hold);
	return function;
}

__attribute__((noinline)) static void enter_slowly(struct function *function, struct frame *call)
{
	struct thread *thread;

	if (is_called_by_us())
		return;
	if (!(thread = thread_ensure())) {
		if (!self.muted && !thread_has_ended() && process_start())
			mapping_count_drop(DROP_NO_THREAD);
		return;
	}
	if (!is_bound(function))
		function = bind(function, call->function);
	if (function && peek(function->gate) != GATE_ON)
		return;
	if (!function || !(call->site = (uint32_t)(peek(&function->tag) >> 32)))
		mapping_count_drop(DROP_NO_SITE);
	else if (!frames_reserve(thread))
		mapping_count_drop(DROP_NO_THREAD);
	else
		open_call(thread, call);
}

#ifdef __x86_64__
void sled_enter(struct function *function, uintptr_t stack)
{
	enter_slowly(function, &(struct frame){ .key = (intptr_t)stack });
}

void sled_exit(uintptr_t stack)
{
	if (!is_called_by_us())
		frames_return(self.thread,
			      frames_below(self.thread, frames_key(self.thread, stack) + 1));
}
#endif

static inline void note_entry(struct frame *call)
{
	struct function *function = function_known_at(call->function);
	struct frame *top;

	if (!function || peek(observe(&function->gate)) != GATE_OFF)
		enter_slowly(function, call);
	else if ((top = frames_top(self.thread)) && top->function == call->function)
		top->reentered = true;
}

/*
 * The depth from which calls are over, when a function exits. gcc can reach the hook by a jump, and
 * the key is then the caller's. After alloca() it is lower than at the entry.
 */
static uint32_t depth_of_exit(const struct thread *thread, uintptr_t function, intptr_t key,
			      bool jumped)
{
	uint32_t over = frames_below(thread, key);
	const struct frame *frames = thread->frames;

	if (!frames)
		return over;
	if (jumped && over <= thread_depth(thread) && over < thread->frame_count &&
	    frames[over].function == function)
		return over;
	for (uint32_t depth = over - 1; depth > 0 && frames[depth].key == frames[over - 1].key;
	     depth--)
		if (frames[depth].function == function)
			return frames[depth].reentered && (jumped || frames[depth].key != key)
				       ? over
				       : depth;
	return over;
}

static inline bool exits_innermost(const struct frame *top, uintptr_t function, intptr_t key,
				   bool jumped)
{
	return top && top->function == function &&
	       (jumped ? top->key < key && top[-1].key >= key : top->key == key);
}

static inline void note_exit(uintptr_t function, intptr_t key, bool jumped)
{
	struct thread *thread = self.thread;
	const struct frame *top = frames_top(thread);

	if (is_called_by_us())
		return;
	if (exits_innermost(top, function, key, jumped))
		write_end_at((uint32_t)(top - thread->frames));
	else
		frames_return(thread, depth_of_exit(thread, function,
						    frames_key(thread, (uintptr_t)key), jumped));
}

/*
 * Each hook goes on to the definition that it hides: a profiler's, or that of another copy of
 * the writer, but not libc's empty one. Only the copy that serves the process has calls on.
 */
static hook find_next_enter, find_next_exit;
hook *hook_next_enter = find_next_enter, *hook_next_exit = find_next_exit;

/* A static program has none. */
#pragma weak _DYNAMIC

/* The objects in front of libc came with the program, so none is unloaded while we look. */
static hook *find_hidden(const char *name)
{
	bool after_us = false;
	void *found = NULL;

	for (const struct link_map *object = _DYNAMIC ? _r_debug.r_map : NULL;
	     !found && object && !symbol_in(object, "gnu_get_libc_version");
	     object = object->l_next) {
		found = after_us ? symbol_in(object, name) : NULL;
		after_us |= object->l_ld == _DYNAMIC;
	}
	return (hook *)found;
}

static void find_and_call(hook **next, const char *name, void *function, void *call_site)
{
	hook *found = find_hidden(name);

	poke(next, found);
	if (found)
		found(function, call_site);
}

static void find_next_enter(void *function, void *call_site)
{
	find_and_call(&hook_next_enter, "__cyg_profile_func_enter", function, call_site);
}

static void find_next_exit(void *function, void *call_site)
{
	find_and_call(&hook_next_exit, "__cyg_profile_func_exit", function, call_site);
}

/* The hooks are weak, so that a program that links the static library can have its own. */
#ifndef __x86_64__
#define HOOK __attribute__((weak, visibility("default")))
HOOK hook hook_enter __asm__("__cyg_profile_func_enter");
HOOK hook hook_exit __asm__("__cyg_profile_func_exit");
#endif

void hook_enter(void *function, void *call_site)
{
	hook *next;

	if (peek(&calls_on))
		note_entry(&(struct frame){
			.key = (intptr_t)__builtin_dwarf_cfa(),
			.function = (uintptr_t)function,
			.call_site = (uint32_t)(uintptr_t)call_site,
			.place = (uint32_t)(uintptr_t)__builtin_return_address(0),
		});
	if ((next = peek(&hook_next_enter)))
		next(function, call_site);
}

void hook_exit(void *function, void *call_site)
{
	hook *next;

	if (self.thread->frame_count)
		note_exit((uintptr_t)function, (intptr_t)__builtin_dwarf_cfa(),
			  __builtin_return_address(0) == call_site);
	if ((next = peek(&hook_next_exit)))
		next(function, call_site);
}
