/* Phrases that several verbs print. Each is appended with its recorded text escaped. */
#pragma once

#include "cli/render/json.h"
#include "cli/render/terminal.h"
#include "common/analysis/entry.h"
#include "common/util/format.h"

/* Cuts text at columns, which can be SIZE_MAX. */
void put_text(struct buffer *out, const char *text, size_t columns);
/* "server[9283]" */
void put_task(struct buffer *out, const char *name, uint32_t id, size_t name_columns);
/* "request id=88" */
void put_entry(struct buffer *out, const struct entry *entry, const struct palette *palette);
/* The same, indented by how much deeper than base it is, after ">" or "<" for a span's ends. */
void put_nested_entry(struct buffer *out, const struct entry *entry, uint32_t base,
		      const struct palette *palette);
/*
 * The two halves of a place: "cache_evict" and "cache.c:21". Either is "libc.so.6+0x8a1f0" if it is
 * the first that is unknown. Unless whole, they lack folders, and parameters that make a name long.
 */
void put_function(struct buffer *out, const struct place *place, bool whole);
void put_source(struct buffer *out, const struct place *place, bool whole);
/* Both, shortened. */
void put_place(struct buffer *out, const struct place *place);
/* After a call: " -> -1 ENOENT  cat+0x2a31". What out has is cut, to keep all within columns. */
void put_outcome(struct buffer *out, const struct entry *entry, size_t columns,
		 const struct palette *palette);

/* A line "-- 2025-03-01 --", unless that is *last, which starts empty. */
void print_date_if_new(struct label *last, int64_t ts, const struct palette *palette, FILE *out);

json_object *json_address(uint64_t address);
/* Sets the address under key, and "function", "file", "line", "module" and "offset". */
void json_set_place(json_object *object, const char *key, const struct place *place);
json_object *json_frame(const Pb__Frame *frame);
/* Sets the caller, the result and errno, if the entry is of a call. */
void json_set_outcome(json_object *object, const struct entry *entry);
/* The fields that a list of snapshots and a report share. */
json_object *json_snapshot(const Pb__Snapshot *snapshot);
