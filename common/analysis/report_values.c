/*
 * A process that goes on may have set a value again before the recorder took its snapshot. Only
 * then are chunks decoded, for the value that the site had at the snapshot's time.
 */
#include "common/analysis/report_values.h"

#include "common/analysis/value_name.h"
#include "common/util/base.h"

/* For the thread that asked, its own order decides, which no clock can blur. */
static bool is_later(const struct report *report, uint64_t thread, uint64_t seq, int64_t ts)
{
	const Pb__Report *stored = report->stored;

	for (size_t i = 0; i < stored->n_threads; i++)
		if (stored->threads[i]->faulted && stored->threads[i]->thread == thread)
			return seq >= stored->threads[i]->seq;
	return ts > report->snapshot.time;
}

static bool kept_is_later(const struct report *report, const struct kept_value *kept)
{
	return !report->snapshot.ending &&
	       is_later(report, kept->thread, kept->seq, kept->value.ts);
}

static int rewind_to(const struct report *report, struct kept_value *kept,
		     const struct record *record)
{
	const Pb__Run *run = record->run;

	if (is_later(report, run->thread, record->seq, record->ts) ||
	    (record->ts < kept->value.ts && !kept_is_later(report, kept)))
		return 0;
	value_free(&kept->value);
	kept_value_set_thread(kept, run->thread, run->tid, run->name, record->seq);
	return value_init(&kept->value, NULL, report->stored, report->process, record);
}

static bool has_any_site(const Pb__Chunk *summary, const struct map *sites)
{
	for (size_t i = 0; i < summary->n_sites; i++)
		if (map_get(sites, summary->sites[i]->id))
			return true;
	return false;
}

/* late has the values that came too late, by their sites. */
static int rewind_values(struct report *report, const struct map *late)
{
	struct stored_chunk chunk;
	struct kept_value *kept;
	struct record record;
	int error = 0;

	reader_rewind(report->reader);
	while (error == 0 && reader_next_chunk(report->reader, &chunk) > 0) {
		if (!has_any_site(chunk.summary, late))
			continue;
		while (error == 0 && reader_next_record(report->reader, &record) > 0)
			if (!record.is_end && (kept = map_get(late, record.site)))
				error = rewind_to(report, kept, &record);
	}
	return error;
}

static int read_values(struct report *report)
{
	CLEANUP(map_free) struct map late = { 0 };
	const Pb__Report *stored = report->stored;

	for (size_t i = 0; i < stored->n_values; i++) {
		struct kept_value *kept = &report->values[report->value_count];
		int error = kept_value_init(kept, NULL, stored, report->process, stored->values[i]);

		if (error == -EBADMSG)
			continue;
		if (error < 0)
			return error;
		report->value_count++;
		if ((error = report_hold(report, kept->value.name)) < 0)
			return error;
		if (kept_is_later(report, kept) &&
		    map_put(&late, loose_record_site(stored->values[i]->record), kept) < 0)
			return -ENOMEM;
	}
	return late.count ? rewind_values(report, &late) : 0;
}

static int newest_first(const void *left, const void *right)
{
	const struct kept_value *a = left, *b = right;

	if (a->value.ts != b->value.ts)
		return a->value.ts < b->value.ts ? 1 : -1;
	return (a->seq < b->seq) - (a->seq > b->seq);
}

/* 1 if neither its name nor its object has been met, and else 0. */
static int meet(struct map *seen, const struct value *value)
{
	uint64_t name = value_name_hash(value->name);
	uint64_t object = value->address ? value_member_hash(value->name) ^ value->address : name;
	bool is_new = !map_get(seen, name) && !map_get(seen, object);

	return map_put(seen, name, seen) < 0 || map_put(seen, object, seen) < 0 ? -ENOMEM : is_new;
}

/* A value that came too late yields to any that did not. */
static int drop_superseded(struct report *report)
{
	CLEANUP(map_free) struct map seen = { 0 };
	size_t left = 0;
	int result = 0;

	for (int late = 0; late < 2; late++) {
		for (size_t i = 0; result >= 0 && i < report->value_count; i++) {
			struct kept_value *kept = &report->values[i];

			if (kept->value.name && kept_is_later(report, kept) == late &&
			    (result = meet(&seen, &kept->value)) == 0)
				value_free(&kept->value);
		}
	}
	for (size_t i = 0; i < report->value_count; i++)
		if (report->values[i].value.name)
			report->values[left++] = report->values[i];
	report->value_count = left;
	return MIN(result, 0);
}

int report_load_values(struct report *report)
{
	int error;

	if (!report->stored->n_values)
		return 0;
	if (!(report->values = calloc(report->stored->n_values, sizeof(*report->values))))
		return -ENOMEM;
	if ((error = read_values(report)) < 0)
		return error;
	qsort(report->values, report->value_count, sizeof(*report->values), newest_first);
	return drop_superseded(report);
}

bool report_value_may_be_stale(const struct report *report, const struct value *value)
{
	return value->ts < report->stored->values_lost_until;
}
