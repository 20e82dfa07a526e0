/*
 * Failed assertions, and what the C library says as it aborts. The wrappers end in a jump, so that
 * a core dump shows the same frames. They have other names in C, as the compiler makes no tail call
 * in a function that is declared never to return.
 */
#include "libclient/preload/call.h"
#include "libclient/writer/fault.h"
#include "libclient/writer/sys.h"

static struct call assert_call =
	CALL(GROUP_ERRORS, "assert", "expression=%s file=%s line=%u function=%s",
	     .role = ROLE_ASSERTION, .no_result = true);
static struct call abort_call =
	CALL(GROUP_ERRORS, "abort", "message=%s", .role = ROLE_ABORT_MESSAGE, .no_result = true);

/* What glibc's __abort_msg points at. */
struct abort_message {
	unsigned size;
	char text[];
};

/* It stays set in a program that survives the abort, so each message counts only once. */
static bool record_abort_message(void)
{
	static const struct abort_message *seen;
	/* The stack may be a small alternate one. */
	static char text[RECORD_STRING_MAX + 2] LARGE_TABLE;
	const struct abort_message *const *place = symbol_after_shim("__abort_msg");
	const struct abort_message *message = place ? peek(place) : NULL;
	size_t length;

	if (!message || __atomic_exchange_n(&seen, message, __ATOMIC_RELAXED) == message)
		return false;
	if (!readable_text(message->text))
		return true;
	length = strnlen(message->text, sizeof(text) - 1);
	length -= length > 0 && message->text[length - 1] == '\n';
	memcpy(text, message->text, length);
	text[length] = 0;
	RECORD_FROM((uintptr_t)symbol_after_shim("abort") + 1, &abort_call, 0, 0, text);
	return true;
}

__attribute__((constructor(101))) static void watch_aborts(void)
{
	poke(&fault_abort_hook, record_abort_message);
}

__attribute__((noinline)) static void record_assertion(uintptr_t caller, int error,
						       const char *expression, const char *file,
						       unsigned line, const char *function)
{
	RECORD_FROM(caller, &assert_call, 0, error, expression, file, line, function);
}

WRAPPER void wrap_assert_fail(const char *expression, const char *file, unsigned line,
			      const char *function) __asm__("__assert_fail");
void wrap_assert_fail(const char *expression, const char *file, unsigned line, const char *function)
{
	record_assertion(CALLER(), 0, expression, file, line, function);
	NEXT_AS(__typeof__(&wrap_assert_fail), "__assert_fail")(expression, file, line, function);
}

WRAPPER void wrap_assert_perror(int error, const char *file, unsigned line,
				const char *function) __asm__("__assert_perror_fail");
void wrap_assert_perror(int error, const char *file, unsigned line, const char *function)
{
	record_assertion(CALLER(), error, "assert_perror", file, line, function);
	NEXT_AS(__typeof__(&wrap_assert_perror), "__assert_perror_fail")
	(error, file, line, function);
}

WRAPPER void wrap_assert(const char *expression, const char *file, int line) __asm__("__assert");
void wrap_assert(const char *expression, const char *file, int line)
{
	record_assertion(CALLER(), 0, expression, file, (unsigned)line, NULL);
	NEXT_AS(__typeof__(&wrap_assert), "__assert")(expression, file, line);
}

WRAPPER void wrap_abort(void) __asm__("abort");
void wrap_abort(void)
{
	fault_note_abort();
	NEXT_AS(__typeof__(&wrap_abort), "abort")();
}
