#include "cli/render/words.h"

#include <inttypes.h>
#include <string.h>

#include "common/analysis/symbols.h"
#include "common/util/base.h"
#include "common/util/names.h"
#include "common/util/text.h"

#define MODULE_COLUMNS 32
#define FUNCTION_COLUMNS 32 /* beside a record */
#define INDENT_MAX 10       /* levels; deeper ones are given as a number */

void put_text(struct buffer *out, const char *text, size_t columns)
{
	CLEANUP(buffer_free) struct buffer safe = { 0 };

	text_escape(&safe, text, strlen(text));
	terminal_clip(&safe, columns);
	buffer_append(out, safe.data, safe.size);
	out->failed |= safe.failed;
}

void put_task(struct buffer *out, const char *name, uint32_t id, size_t name_columns)
{
	put_text(out, *name ? name : "?", name_columns);
	buffer_printf(out, "[%u]", id);
}

void put_entry(struct buffer *out, const struct entry *entry, const struct palette *palette)
{
	if (entry->folded) {
		buffer_printf(out, "%s(%s allocator calls)%s", palette->faint,
			      format_count(entry->folded + 1).text, palette->reset);
		return;
	}
	buffer_puts(out, palette->name);
	text_escape(out, entry->name, strlen(entry->name));
	buffer_puts(out, palette->reset);
	if (entry->message_size)
		buffer_puts(out, entry->is_value ? " = " : " ");
	text_escape(out, entry->message, entry->message_size);
}

void put_nested_entry(struct buffer *out, const struct entry *entry, uint32_t base,
		      const struct palette *palette)
{
	static const char *const marks[] = {
		[ENTRY_POINT] = "", [ENTRY_BEGIN] = "> ", [ENTRY_END] = "< "
	};
	uint32_t level = entry->depth - MIN(base, entry->depth);

	if (level > INDENT_MAX)
		buffer_printf(out, "%s%*u:%s ", palette->faint, 2 * INDENT_MAX, entry->depth,
			      palette->reset);
	else
		buffer_printf(out, "%*s", 2 * (int)level, "");
	buffer_puts(out, marks[entry->role]);
	put_entry(out, entry, palette);
}

static void put_address(struct buffer *out, const struct place *place)
{
	if (place->module) {
		put_text(out, basename(place->module), MODULE_COLUMNS);
		buffer_puts(out, "+");
	}
	buffer_printf(out, "0x%" PRIx64, place->module ? place->offset : place->address);
}

/* The length of "operator<<" or the like, whose brackets open no list; else 0. */
static size_t operator_length(const char *text)
{
	static const char word[] = "operator";

	return strncmp(text, word, strlen(word)) == 0
		       ? strlen(word) + strspn(text + strlen(word), "<>=-")
		       : 0;
}

/* "ns::f<std::vector<int>>(int, char*) const" becomes "ns::f<>() const". */
static void put_without_arguments(struct buffer *out, const char *name)
{
	static const char anonymous[] = "(anonymous namespace)::";
	size_t depth = 0;

	for (const char *at = name; *at;) {
		size_t length = MAX(operator_length(at), 1);

		if (strncmp(at, anonymous, strlen(anonymous)) == 0) {
			at += strlen(anonymous);
			continue;
		}
		if (depth && strchr(")>", *at))
			depth--;
		if (!depth)
			buffer_append(out, at, length);
		/* Not Go's "pkg.(*Type).Method", or Rust's "<Type as Trait>::method". */
		if (strchr("(<", *at) && (depth || (at > name && at[-1] != '.')))
			depth++;
		at += length;
	}
}

void put_function(struct buffer *out, const struct place *place, bool whole)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	if (!place->function) {
		if (place->address || place->module)
			put_address(out, place);
	} else if (whole || strlen(place->function) <= FUNCTION_COLUMNS) {
		put_text(out, place->function, SIZE_MAX);
	} else {
		put_without_arguments(&name, place->function);
		put_text(out, buffer_string(&name), SIZE_MAX);
		out->failed |= name.failed;
	}
}

void put_source(struct buffer *out, const struct place *place, bool whole)
{
	if (place->file)
		put_text(out, whole ? place->file : basename(place->file), SIZE_MAX);
	else if (place->function && place->module)
		put_address(out, place);
	if (place->file && place->line)
		buffer_printf(out, ":%u", place->line);
}

void put_place(struct buffer *out, const struct place *place)
{
	CLEANUP(buffer_free) struct buffer function = { 0 };

	put_function(&function, place, false);
	if (place->function)
		terminal_clip(&function, FUNCTION_COLUMNS);
	buffer_puts(out, buffer_string(&function));
	out->failed |= function.failed;
	if (place->file || (place->function && place->module))
		buffer_puts(out, " ");
	put_source(out, place, false);
}

/* MAP_FAILED reads better as the -1 that it is. */
static bool result_is_address(const struct entry *entry)
{
	return entry->result_type == VALUE_POINTER && entry->result != UINT64_MAX;
}

static void put_result(struct buffer *out, const struct entry *entry, const struct palette *palette)
{
	char name[ERRNO_NAME_SIZE];

	if (result_is_address(entry))
		buffer_printf(out, " -> 0x%" PRIx64, entry->result);
	else if (entry->result_type)
		buffer_printf(out, " -> %" PRId64, (int64_t)entry->result);
	if (entry->error)
		buffer_printf(out, " %s%s%s", palette->warning, errno_name(entry->error, name),
			      palette->reset);
}

/* A signal handler or a thread's function that ends in a tail call seems to make it from there. */
static bool is_in_shim(const struct place *place)
{
	static const char shim[] = "libflightrec-preload.so";

	return place->module && strncmp(basename(place->module), shim, strlen(shim)) == 0;
}

void put_outcome(struct buffer *out, const struct entry *entry, size_t columns,
		 const struct palette *palette)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct place caller = entry->caller;

	if (entry->folded || !entry->caller.address)
		return;
	put_result(&text, entry, palette);
	/* Beside a name, the module and the offset are not worth a part of the message. */
	if (columns != SIZE_MAX && caller.function)
		caller.module = NULL;
	if (!is_in_shim(&entry->caller)) {
		buffer_printf(&text, "  %s", palette->faint);
		put_place(&text, &caller);
		buffer_puts(&text, palette->reset);
	}
	if (columns != SIZE_MAX)
		terminal_clip(out,
			      columns - MIN(terminal_width(buffer_string(&text)), columns / 2));
	buffer_append(out, text.data, text.size);
	out->failed |= text.failed;
}

void print_date_if_new(struct label *last, int64_t ts, const struct palette *palette, FILE *out)
{
	struct label date = format_date(ts);

	if (strcmp(date.text, last->text) != 0)
		fprintf(out, "%s-- %s --%s\n", palette->faint, date.text, palette->reset);
	*last = date;
}

json_object *json_address(uint64_t address)
{
	char text[sizeof("0x") + 16];

	snprintf(text, sizeof(text), "0x%" PRIx64, address);
	return json_of_text(text);
}

void json_set_place(json_object *object, const char *key, const struct place *place)
{
	json_set(object, key, place->address ? json_address(place->address) : NULL);
	json_set(object, "function", json_of_text(place->function));
	json_set(object, "file", json_of_text(place->file));
	json_set(object, "line", place->line ? json_of_int(place->line) : NULL);
	json_set(object, "module", json_of_text(place->module));
	json_set(object, "offset", place->module ? json_address(place->offset) : NULL);
}

json_object *json_frame(const Pb__Frame *frame)
{
	json_object *object = json_new_object();
	struct place place = place_of_frame(frame);

	json_set_place(object, "address", &place);
	json_set(object, "inlined", json_of_flag(frame->inlined));
	json_set(object, "system", json_of_flag(frame->system));
	json_set(object, "cycle", frame->cycle ? json_of_int(frame->cycle) : NULL);
	json_set(object, "rounds", frame->cycle ? json_of_int(frame->rounds) : NULL);
	return object;
}

void json_set_outcome(json_object *object, const struct entry *entry)
{
	char name[ERRNO_NAME_SIZE];

	if (!entry->caller.address)
		return;
	json_set_place(object, "caller", &entry->caller);
	if (result_is_address(entry))
		json_set(object, "result", json_address(entry->result));
	else
		json_set(object, "result",
			 entry->result_type ? json_of_int((int64_t)entry->result) : NULL);
	json_set(object, "errno",
		 entry->error ? json_of_text(errno_name(entry->error, name)) : NULL);
}

json_object *json_snapshot(const Pb__Snapshot *snapshot)
{
	json_object *object = json_new_object();
	unsigned signal = ending_signal(snapshot);
	char name[SIGNAL_NAME_SIZE];

	json_set(object, "id", json_of_known_text(snapshot->id));
	json_set(object, "node", json_of_known_text(snapshot->node));
	json_set(object, "time", snapshot->time ? json_of_time(snapshot->time) : NULL);
	json_set(object, "pid", json_of_int(snapshot->pid));
	json_set(object, "exe", json_of_known_text(snapshot->exe));
	json_set(object, "unit", json_of_known_text(snapshot->unit));
	json_set(object, "container", json_of_known_text(snapshot->container));
	json_set(object, "trigger", json_of_text(trigger_name(snapshot->trigger)));
	json_set(object, "signal", signal ? json_of_text(signal_name(signal, name)) : NULL);
	json_set(object, "signature", json_of_known_text(snapshot->signature));
	json_set(object, "finding", json_of_known_text(snapshot->finding));
	json_set(object, "ordinal",
		 snapshot->ordinal ? json_of_int((int64_t)snapshot->ordinal) : NULL);
	return object;
}
