/*
 * Deferred printf. A format comes from a file, so it never reaches libc: each numeric conversion
 * is rebuilt from its parsed parts, and text is padded here. When the values do not fit the format,
 * the message is the format as it stands, then the values in brackets.
 */
#include "common/analysis/message.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/util/base.h"
#include "proto/shm/format.h"

#define AMOUNT_MAX 4096 /* of a width or a precision */
/* A few bytes of a format can ask for that width, again and again. */
#define MESSAGE_MAX (64 << 10)
#define NULL_TEXT "(null)"

/* A conversion with its '*' amounts filled in. */
struct field {
	const struct conversion *conversion;
	bool left;
	int width;
	int precision; /* negative if there is none */
};

const char *record_kind_name(const struct record *record)
{
	static const char *const names[] = {
		[SITE_EVENT] = "event", [SITE_SPAN] = "begin", [SITE_ALLOC] = "alloc",
		[SITE_FREE] = "free",   [SITE_CALL] = "call",  [SITE_BLOB] = "blob",
		[SITE_VALUE] = "value",
	};
	unsigned kind = record->shape ? record->shape->kind : SITE_EVENT;

	if (record->is_end)
		return "end";
	return names[kind < ARRAY_SIZE(names) && names[kind] ? kind : SITE_EVENT];
}

const char *site_name(const Pb__Site *site)
{
	return site ? site->name : "?";
}

static bool has_words(const struct record *record)
{
	return record->shape && !record->is_end;
}

static bool read_word(const struct record *record, unsigned at, struct record_value *value)
{
	if (at >= MIN(record->shape->words, RECORD_WORDS_MAX))
		return false;
	*value = (struct record_value){ .type = record->shape->types[at],
					.word = record->words[at] };
	if (value->type == VALUE_STRING && !(value->word & STRING_NULL)) {
		value->length = value->word >> STRING_FLAG_BITS;
		value->string = value->length ? record->strings[at] : "";
		value->cut = value->word & STRING_CUT;
	}
	return true;
}

bool record_value(const struct record *record, unsigned index, struct record_value *value)
{
	return has_words(record) && index < RECORD_VALUES_MAX &&
	       read_word(record, site_shape_first_value(record->shape) + index, value);
}

bool record_caller(const struct record *record, uint64_t *address)
{
	if (!has_words(record) || !(record->shape->flags & SITE_HAS_CALLER))
		return false;
	*address = record->words[0];
	return true;
}

bool record_result(const struct record *record, struct record_value *value)
{
	return has_words(record) && (record->shape->flags & SITE_HAS_RESULT) &&
	       read_word(record, site_shape_first_value(record->shape) - 1, value);
}

double record_value_double(const struct record_value *value)
{
	double number;

	memcpy(&number, &value->word, sizeof(number));
	return number;
}

static void print_string(struct buffer *out, const struct record_value *value)
{
	if (value->string)
		buffer_append(out, value->string, value->length);
	else
		buffer_puts(out, NULL_TEXT);
	if (value->cut)
		buffer_puts(out, CUT_MARK);
}

void record_value_print(struct buffer *out, const struct record_value *value)
{
	if (value->type == VALUE_STRING)
		print_string(out, value);
	else if (value->type == VALUE_DOUBLE)
		buffer_printf(out, "%.17g", record_value_double(value));
	else if (value->type == VALUE_POINTER)
		buffer_printf(out, "0x%" PRIx64, value->word);
	else if (value->type == VALUE_U64)
		buffer_printf(out, "%" PRIu64, value->word);
	else
		buffer_printf(out, "%" PRId64, (int64_t)value->word);
}

/* Integers and pointers stand in for each other, as they do in a call of printf. */
static enum value_type family_of(enum value_type type)
{
	return type == VALUE_STRING || type == VALUE_DOUBLE ? type : VALUE_I64;
}

static bool take_value(const struct record *record, int index, enum value_type type,
		       struct record_value *value)
{
	if (!record_value(record, (unsigned)index, value) ||
	    family_of(value->type) != family_of(type))
		return false;
	value->word = value_widen(type, value->word);
	return true;
}

static bool take_amount(const struct record *record, int index, int *amount)
{
	struct record_value value;

	if (index != FORMAT_NONE) {
		if (!take_value(record, index, VALUE_I32, &value))
			return false;
		*amount = (int)value.word;
	}
	*amount = MAX(MIN(*amount, AMOUNT_MAX), -AMOUNT_MAX);
	return true;
}

static bool field_init(struct field *field, const struct conversion *conversion,
		       const struct record *record)
{
	*field = (struct field){
		.conversion = conversion,
		.width = MAX(conversion->width, 0),
		.precision = conversion->precision,
	};
	if (!take_amount(record, conversion->width_index, &field->width) ||
	    !take_amount(record, conversion->precision_index, &field->precision))
		return false;
	field->left = field->width < 0 || strchr(conversion->flags, '-');
	field->width = abs(field->width);
	return true;
}

static void put_number(struct buffer *out, const struct field *field,
		       const struct record_value *value)
{
	const struct conversion *conversion = field->conversion;
	bool is_integer = conversion->type != VALUE_DOUBLE && conversion->type != VALUE_POINTER;
	char format[sizeof(conversion->flags) + sizeof("%-*.*llx")];
	char *end = stpcpy(format, field->left ? "%-" : "%");

	end = stpcpy(stpcpy(end, conversion->flags), is_integer ? "*.*ll" : "*.*");
	end[0] = conversion->letter;
	end[1] = 0;
	if (conversion->type == VALUE_DOUBLE)
		buffer_printf(out, format, field->width, field->precision,
			      record_value_double(value));
	else if (conversion->type == VALUE_POINTER)
		buffer_printf(out, format, field->width, field->precision,
			      (void *)(uintptr_t)value->word);
	else
		buffer_printf(out, format, field->width, field->precision, (long long)value->word);
}

/* A value's "%.9g" or "%.17g" asks for an exact float or double: 0.1, not 0.10000000000000001. */
static void drop_needless_digits(struct field *field, double number)
{
	bool is_float = field->precision == FLT_DECIMAL_DIG;
	int exact = is_float ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
	char text[32];

	if (field->precision != exact || (is_float && (double)(float)number != number))
		return;
	for (int digits = is_float ? FLT_DIG : DBL_DIG; digits < exact; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, number);
		if ((is_float ? (double)strtof(text, NULL) : strtod(text, NULL)) == number) {
			field->precision = digits;
			return;
		}
	}
}

static void put_padded(struct buffer *out, const struct field *field,
		       const struct record_value *text)
{
	int padding = field->width - (int)(text->length + (text->cut ? strlen(CUT_MARK) : 0));

	if (padding > 0 && !field->left)
		buffer_printf(out, "%*s", padding, "");
	print_string(out, text);
	if (padding > 0 && field->left)
		buffer_printf(out, "%*s", padding, "");
}

static struct record_value text_of(const char *string)
{
	return (struct record_value){ .string = string, .length = strlen(string) };
}

static void put_string(struct buffer *out, const struct field *field, struct record_value text)
{
	if (!text.string) {
		text = text_of(NULL_TEXT);
	} else if (field->precision >= 0 && (size_t)field->precision <= text.length) {
		size_t length = (size_t)field->precision;

		/* printf writes no part of a wide character. */
		while (field->conversion->wide && length > 0 && length < text.length &&
		       (text.string[length] & 0xc0) == 0x80)
			length--;
		text.length = length;
		text.cut = false;
	}
	put_padded(out, field, &text);
}

static size_t encode_utf8(uint32_t code, char bytes[4])
{
	size_t length;

	if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		code = 0xfffd;
	length = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	for (size_t i = length - 1; i > 0; i--, code >>= 6)
		bytes[i] = (char)(0x80 | (code & 0x3f));
	bytes[0] = (char)(length == 1 ? code : (0xff00U >> length) | code);
	return length;
}

static void put_character(struct buffer *out, const struct field *field, uint32_t code)
{
	char bytes[4] = { (char)code };
	struct record_value text = { .string = bytes, .length = 1 };

	if (field->conversion->wide)
		text.length = encode_utf8(code, bytes);
	put_padded(out, field, &text);
}

static void put_error(struct buffer *out, const struct field *field, int error)
{
	char room[64];
	const char *text = strchr(field->conversion->flags, '#')
				   ? strerrorname_np(error)
				   : strerror_r(error, room, sizeof(room));

	if (text)
		put_string(out, field, text_of(text));
	else
		buffer_printf(out, "%*d", field->left ? -field->width : field->width, error);
}

static bool put_conversion(struct buffer *out, const struct conversion *conversion,
			   const struct record *record)
{
	struct record_value value = { 0 };
	struct field field;

	if (!field_init(&field, conversion, record))
		return false;
	if (conversion->index != FORMAT_NONE &&
	    !take_value(record, conversion->index, conversion->type, &value))
		return false;
	if (conversion->letter == 'g' && record->shape->kind == SITE_VALUE)
		drop_needless_digits(&field, record_value_double(&value));
	switch (conversion->letter) {
	case 0:
		buffer_append(out, conversion->start,
			      (size_t)(conversion->end - conversion->start));
		break;
	case '%':
		buffer_puts(out, "%");
		break;
	case 'n':
		break;
	case 'm':
		put_error(out, &field, record->error);
		break;
	case 's':
		put_string(out, &field, value);
		break;
	case 'c':
		put_character(out, &field, (uint32_t)value.word);
		break;
	default:
		put_number(out, &field, &value);
	}
	return true;
}

/* False if the record has other values than the format takes. */
static bool put_format(struct buffer *out, const char *format, const struct record *record)
{
	struct format_cursor cursor = { .at = format };
	struct conversion conversion;
	struct record_value unused;
	size_t start = out->size;
	int last = FORMAT_NONE;

	while (format_next(&cursor, &conversion)) {
		if (out->size - start >= MESSAGE_MAX) {
			buffer_puts(out, CUT_MARK);
			return true;
		}
		buffer_append(out, format, (size_t)(conversion.start - format));
		if (!put_conversion(out, &conversion, record))
			return false;
		last = MAX(last, conversion.index);
		last = MAX(last, conversion.width_index);
		last = MAX(last, conversion.precision_index);
		format = conversion.end;
	}
	buffer_puts(out, format);
	return !record_value(record, (unsigned)(last + 1), &unused);
}

static void put_raw(struct buffer *out, const char *format, const struct record *record)
{
	struct record_value value;
	unsigned index;

	buffer_puts(out, format);
	for (index = 0; record_value(record, index, &value); index++) {
		if (index == 0)
			buffer_puts(out, *format ? " [" : "[");
		else
			buffer_puts(out, ", ");
		record_value_print(out, &value);
	}
	if (index > 0)
		buffer_puts(out, "]");
}

void record_message(struct buffer *out, const Pb__Site *site, const struct record *record)
{
	const char *format = site ? site->format : "";
	size_t start = out->size;

	if (record->is_end || put_format(out, format, record))
		return;
	out->size = start;
	put_raw(out, format, record);
}

void record_first_value(struct buffer *out, const Pb__Site *site, const struct record *record)
{
	struct format_cursor cursor = { .at = site ? site->format : "" };
	struct conversion conversion;
	struct record_value value;

	while (format_next(&cursor, &conversion))
		if (conversion.index == 0 && put_conversion(out, &conversion, record))
			return;
	if (record_value(record, 0, &value))
		record_value_print(out, &value);
}
