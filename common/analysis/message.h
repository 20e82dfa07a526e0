/* The words for a record. A site can be NULL, where damage took it. Nothing here is escaped. */
#pragma once

#include "proto/file/buffer.h"
#include "proto/file/chunk.h"

/* Follows a string that the writer cut. */
#define CUT_MARK "..."

/* "event", "begin", "end", "alloc", "free", "call", "blob" or "value". */
const char *record_kind_name(const struct record *record);
/* The site's name, or "?". */
const char *site_name(const Pb__Site *site);
/* Appends what printf would have made of the site's format and the record's values. */
void record_message(struct buffer *out, const Pb__Site *site, const struct record *record);
/* The same for the first value alone, without the text around it. */
void record_first_value(struct buffer *out, const Pb__Site *site, const struct record *record);

struct record_value {
	enum value_type type;
	uint64_t word; /* widened */
	/* Of a VALUE_STRING. The bytes have no terminator, and are NULL for a null pointer. */
	const char *string;
	size_t length;
	bool cut;
};

/* The value at an index from 0, not counting the caller and the result; false if there is none. */
bool record_value(const struct record *record, unsigned index, struct record_value *value);
/* False if the record has none. */
bool record_caller(const struct record *record, uint64_t *address);
bool record_result(const struct record *record, struct record_value *value);

double record_value_double(const struct record_value *value);
/* Appends the value as its type alone suggests. */
void record_value_print(struct buffer *out, const struct record_value *value);
