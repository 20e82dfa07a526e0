/* Folded stacks, for flame graphs: PROGRAM;THREAD;SPAN;... and its self time in nanoseconds. */
#include <inttypes.h>
#include <string.h>

#include "cli/export/trace.h"
#include "common/util/base.h"
#include "common/util/text.h"

/* Past this the sums so far are written. Readers add up the lines that have the same stack. */
#define HELD_BYTES_MAX (16U << 20)

struct stack {
	uint64_t self;
	char text[];
};

struct folded {
	FILE *out;
	struct map stacks;
	size_t held;
	struct buffer text;
};

static void forget_stacks(struct folded *folded)
{
	MAP_FOREACH(entry, &folded->stacks)
		free(entry->value);
	map_free(&folded->stacks);
	folded->held = 0;
}

static void folded_free(struct folded *folded)
{
	forget_stacks(folded);
	buffer_free(&folded->text);
}

static int by_text(const void *left, const void *right)
{
	const struct stack *const *a = left, *const *b = right;

	return strcmp((*a)->text, (*b)->text);
}

static int put_stacks(struct folded *folded)
{
	AUTO_FREE void **sorted = calloc(folded->stacks.count + 1, sizeof(void *));
	size_t count = 0;

	if (!sorted)
		return -ENOMEM;
	MAP_FOREACH(entry, &folded->stacks)
		sorted[count++] = entry->value;
	qsort(sorted, count, sizeof(*sorted), by_text);
	for (size_t i = 0; i < count; i++) {
		const struct stack *stack = sorted[i];

		fprintf(folded->out, "%s %" PRIu64 "\n", stack->text, stack->self);
	}
	forget_stacks(folded);
	return ferror(folded->out) ? -EIO : 0;
}

/* A semicolon would start a frame, and a number after the last space would be a second weight. */
static bool is_syntax(const char *at)
{
	return *at == ';' || (*at == ' ' && !at[1 + strspn(at + 1, "0123456789.")]);
}

static void put_frame(struct buffer *text, const char *name)
{
	const char *rest = *name ? name : "?";

	if (text->size)
		buffer_puts(text, ";");
	for (const char *at = rest; *at; at++) {
		if (!is_syntax(at))
			continue;
		text_escape(text, rest, (size_t)(at - rest));
		buffer_printf(text, "\\x%02x", (unsigned)*at);
		rest = at + 1;
	}
	text_escape(text, rest, strlen(rest));
}

static int add_stack(struct folded *folded, const struct trace_event *event, uint64_t key)
{
	struct buffer *text = &folded->text;
	struct stack *stack;

	buffer_clear(text);
	put_frame(text, event->process->program);
	put_frame(text, event->thread->name);
	for (size_t i = 0; i < event->thread->depth; i++) {
		put_frame(text, event->thread->slices[i].name);
		/* The text, and its copy below. */
		if (!budget_allows(event->budget, 2 * text->size))
			return -E2BIG;
	}
	buffer_append(text, "", 1);
	stack = text->failed ? NULL : calloc(1, sizeof(*stack) + text->size);
	if (!stack || map_put(&folded->stacks, key, stack) < 0) {
		free(stack);
		return -ENOMEM;
	}
	stack->self = event->elapsed;
	memcpy(stack->text, text->data, text->size);
	folded->held += sizeof(*stack) + text->size;
	return folded->held > HELD_BYTES_MAX ? put_stacks(folded) : 0;
}

static int add(void *user, const struct trace_event *event)
{
	const struct trace_thread *thread = event->thread;
	struct folded *folded = user;
	struct stack *stack;
	uint64_t key;

	if (!event->elapsed || !thread->depth)
		return 0;
	key = thread->slices[thread->depth - 1].path;
	key = hash_bytes(key, thread->name, strlen(thread->name) + 1);
	key = hash_bytes(key, event->process->program, strlen(event->process->program));
	if (!(stack = map_get(&folded->stacks, key)))
		return add_stack(folded, event, key);
	stack->self += event->elapsed;
	return 0;
}

int export_folded(const struct export_request *request)
{
	CLEANUP(folded_free) struct folded folded = { .out = request->out };
	int error = trace_play(request, add, &folded);

	return error < 0 ? error : put_stacks(&folded);
}
