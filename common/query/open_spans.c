#include "common/query/open_spans.h"

#include <string.h>

#include "common/analysis/message.h"
#include "common/util/base.h"

void open_spans_free(struct open_spans *stack)
{
	if (stack->held)
		budget_refund(stack->budget, stack->held);
	for (size_t i = 0; i < stack->capacity; i++) {
		buffer_free(&stack->spans[i].name);
		buffer_free(&stack->spans[i].message);
		buffer_free(&stack->spans[i].args);
	}
	free(stack->spans);
	*stack = (struct open_spans){ 0 };
}

/* Where a span of that depth is, or would go. */
static size_t place_of(const struct open_spans *stack, uint32_t depth)
{
	size_t low = 0, high = stack->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (stack->spans[middle].depth < depth)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_at(const struct open_spans *stack, size_t place, uint32_t depth)
{
	return place < stack->count && stack->spans[place].depth == depth;
}

static void keep_arg(struct buffer *args, const Pb__Site *site, const struct record *record,
		     const char *name)
{
	struct record_value value = { .type = VALUE_STRING };

	record_named_value(record, site, name, &value);
	buffer_append(args, &value, sizeof(value));
	if (value.length)
		buffer_append(args, value.string, value.length);
}

struct record_value open_span_arg(const struct open_span *span, size_t index)
{
	const char *at = (const char *)span->args.data;
	struct record_value value = { 0 };

	for (size_t i = 0; i <= index; i++) {
		at += value.length;
		memcpy(&value, at, sizeof(value));
		at += sizeof(value);
	}
	if (value.string)
		value.string = at;
	return value;
}

static size_t bytes_of(const struct open_span *span)
{
	return span->name.capacity + span->message.capacity + span->args.capacity;
}

static int insert(struct open_spans *stack, size_t place, const struct known_process *process,
		  const struct record *record)
{
	const Pb__Site *site = map_get(&process->sites, record->site);
	size_t capacity = stack->capacity, growth;
	struct open_span span;

	if (ARRAY_RESERVE(stack->spans, stack->capacity, stack->count + 1) < 0)
		return -ENOMEM;
	span = stack->spans[stack->count];
	span.depth = record->depth;
	span.tick = record->tick;
	span.ts = record->ts;
	buffer_clear(&span.name);
	buffer_puts(&span.name, site_name(site));
	buffer_clear(&span.message);
	if (stack->with_messages)
		record_message(&span.message, site, record);
	buffer_clear(&span.args);
	for (size_t i = 0; stack->statement && i < stack->statement->arg_count; i++)
		keep_arg(&span.args, site, record, stack->statement->args[i]);
	growth = (stack->capacity - capacity) * sizeof(span) + bytes_of(&span) -
		 bytes_of(&stack->spans[stack->count]);
	stack->held += growth;
	memmove(stack->spans + place + 1, stack->spans + place,
		(stack->count++ - place) * sizeof(span));
	stack->spans[place] = span;
	if (budget_spend(stack->budget, growth) < 0)
		return -E2BIG;
	return span.name.failed || span.message.failed || span.args.failed ? -ENOMEM : 0;
}

/* A span that is still open proves that those around it are too, listed or not. */
static size_t count_survivors(const struct open_spans *stack, const struct known_process *process,
			      const struct span_listing *listing)
{
	for (size_t i = listing->count; i-- > 0;) {
		const Pb__LooseRecord *loose = listing->spans[i];
		size_t place = place_of(stack, loose->depth);
		struct site_shape shape;
		struct record record;

		if (is_at(stack, place, loose->depth) &&
		    known_process_decode(process, loose, &shape, &record) == 0 &&
		    record.tick == stack->spans[place].tick)
			return place + 1;
	}
	return 0;
}

int open_spans_resume(struct open_spans *stack, const struct known_process *process,
		      const struct span_listing *listing)
{
	int r = 0;

	if (listing->seq != stack->seq)
		stack->count = count_survivors(stack, process, listing);
	stack->count = place_of(stack, listing->depth);
	stack->seq = listing->seq;
	for (size_t i = 0; r == 0 && i < listing->count; i++) {
		const Pb__LooseRecord *loose = listing->spans[i];
		size_t place = place_of(stack, loose->depth);
		struct site_shape shape;
		struct record record;

		if (loose->depth < listing->depth && !is_at(stack, place, loose->depth) &&
		    known_process_decode(process, loose, &shape, &record) == 0)
			r = insert(stack, place, process, &record);
	}
	return r;
}

int open_spans_begin(struct open_spans *stack, const struct known_process *process,
		     const struct record *record)
{
	stack->count = place_of(stack, record->depth);
	return insert(stack, stack->count, process, record);
}

const struct open_span *open_spans_end(struct open_spans *stack, const struct record *record)
{
	size_t place = place_of(stack, record->depth);
	bool known = is_at(stack, place, record->depth);

	stack->count = place;
	return known ? &stack->spans[place] : NULL;
}
