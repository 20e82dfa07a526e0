#include "daemon/recorder/drain/latest.h"

#include <stdio.h>

#include "common/analysis/value_name.h"
#include "common/util/base.h"

struct latest_record {
	uint64_t tick, seq;
	int64_t ts;
	struct thread_identity who;
	uint32_t depth;
	uint8_t *image; /* as in a block */
	size_t size, capacity;

	/* While a block is walked: its newest record here, which is copied once, at the end. */
	const struct record_header *pending;
	struct latest_record *next_pending;
};

void latest_free(struct latest *latest)
{
	for (size_t id = 0; id < latest->capacity; id++) {
		if (latest->by_site[id])
			free(latest->by_site[id]->image);
		free(latest->by_site[id]);
	}
	free(latest->by_site);
}

uint64_t latest_bytes(const struct latest *latest)
{
	return latest->capacity * sizeof(void *) + latest->count * sizeof(struct latest_record) +
	       latest->bytes;
}

static struct latest_record *kept_at(const struct latest *latest, size_t id)
{
	return id < latest->capacity ? latest->by_site[id] : NULL;
}

static bool is_value(struct tables *tables, uint32_t id)
{
	const struct known_site *site = tables_site(tables, id);

	return site && site->shape.kind == SITE_VALUE;
}

/* Where a record of the site goes; NULL if a newer one is there, or there is no room. */
static struct latest_record *place_for(struct latest *latest, uint32_t id, uint64_t tick)
{
	struct latest_record *kept = kept_at(latest, id);

	if (kept)
		return tick >= kept->tick ? kept : NULL;
	if (latest->count == LATEST_SITES_MAX ||
	    array_reserve(&latest->by_site, &latest->capacity, id + 1, sizeof(void *)) < 0 ||
	    !(kept = calloc(1, sizeof(*kept)))) {
		latest->is_partial = true;
		return NULL;
	}
	latest->count++;
	return latest->by_site[id] = kept;
}

/* Without memory the site has no value: the old one would pass for the latest. */
static bool resize_image(struct latest *latest, struct latest_record *kept, size_t size)
{
	latest->bytes -= kept->capacity;
	kept->size = ARRAY_RESERVE(kept->image, kept->capacity, size) < 0 ? 0 : size;
	latest->bytes += kept->capacity;
	latest->is_partial |= !kept->size;
	return kept->size;
}

void latest_follow(struct latest *latest, const struct lane *lane, struct walk walk,
		   struct tables *tables, const struct timebase *timebase)
{
	struct latest_record *changed = NULL, *kept;
	const struct record_header *record;

	while ((record = walk_next(&walk, tables))) {
		if (record->type != RECORD_PLAIN || !is_value(tables, record->site) ||
		    !(kept = place_for(latest, record->site, record->tick)))
			continue;
		if (!kept->pending) {
			kept->next_pending = changed;
			changed = kept;
		}
		kept->pending = record;
		kept->seq = walk.position - 1 - lane->who.base;
		kept->depth = walk.depth;
	}
	for (kept = changed; kept; kept = kept->next_pending) {
		record = TAKE(kept->pending);
		kept->tick = record->tick;
		kept->ts = timebase_time(timebase, record->tick);
		kept->who = lane->who;
		if (resize_image(latest, kept, record->size))
			memcpy(kept->image, record, record->size);
	}
}

void latest_note_loss(struct latest *latest, int64_t ts)
{
	latest->lost_until = MAX(latest->lost_until, ts);
}

static void write_image(uint8_t *image, size_t size, const struct record *record)
{
	struct record_header header = { record->tick, (uint16_t)size, RECORD_PLAIN, record->error,
					record->site };
	uint8_t *at = mempcpy(memset(image, 0, size), &header, sizeof(header));

	at = mempcpy(at, record->words, record->shape->words * sizeof(uint64_t));
	for (unsigned i = 0; i < record->shape->words; i++)
		if (record->shape->types[i] == VALUE_STRING && record->words[i] >> STRING_FLAG_BITS)
			at = mempcpy(at, record->strings[i], record->words[i] >> STRING_FLAG_BITS);
}

static void recall_record(struct latest *latest, const struct record *record)
{
	size_t size = shape_record_size(record->shape, record->words);
	struct latest_record *kept = size ? place_for(latest, record->site, record->tick) : NULL;

	if (!kept || !resize_image(latest, kept, size))
		return;
	write_image(kept->image, size, record);
	kept->tick = record->tick;
	kept->ts = record->ts;
	kept->seq = record->seq;
	kept->depth = record->depth;
	kept->who =
		(struct thread_identity){ .thread = record->run->thread, .tid = record->run->tid };
	snprintf(kept->who.name, sizeof(kept->who.name), "%s", record->run->name);
}

static bool can_have_news(const struct latest *latest, const Pb__Chunk *summary,
			  struct tables *tables)
{
	for (size_t i = 0; i < summary->n_sites; i++) {
		const struct latest_record *kept = kept_at(latest, summary->sites[i]->id);

		if (is_value(tables, summary->sites[i]->id) &&
		    (!kept || kept->ts < summary->last_ts))
			return true;
	}
	return false;
}

void latest_recall(struct latest *latest, const struct recalled *past, struct tables *tables)
{
	CLEANUP(reader_freep) struct reader *reader = NULL;
	const char *path = NULL;
	struct stored_chunk chunk;
	struct record record;

	for (size_t i = past->count; tables->have_values && i-- > 0;) {
		if (past->chunks[i].path != path) {
			reader_free(TAKE(reader));
			reader_open(path = past->chunks[i].path, NULL, NULL, &reader);
		}
		if (!reader || reader_chunk_at(reader, past->chunks[i].offset, &chunk) <= 0)
			continue;
		if (chunk.summary->n_losses || chunk.summary->n_drops)
			latest_note_loss(latest, chunk.summary->last_ts);
		if (!can_have_news(latest, chunk.summary, tables))
			continue;
		while (reader_next_record(reader, &record) > 0)
			if (!record.is_end && is_value(tables, record.site))
				recall_record(latest, &record);
	}
}

static Pb__LooseRecord loose_of(const struct latest_record *kept)
{
	Pb__LooseRecord loose = PB__LOOSE_RECORD__INIT;

	loose.ts = kept->ts;
	loose.depth = kept->depth;
	loose.image = (ProtobufCBinaryData){ kept->size, kept->image };
	return loose;
}

bool latest_find(const struct latest *latest, struct tables *tables, const char *name,
		 struct latest_value *value)
{
	const struct latest_record *newest = NULL;

	for (uint32_t id = 0; id < latest->capacity; id++) {
		const struct latest_record *kept = latest->by_site[id];
		const struct known_site *site = kept ? tables_site(tables, id) : NULL;
		Pb__LooseRecord loose;
		struct record record;

		if (!site || (newest && kept->tick < newest->tick) ||
		    !value_name_matches(name, site->message.name))
			continue;
		loose = loose_of(kept);
		if (loose_record_decode(&loose, &site->shape, &record) < 0)
			continue;
		newest = kept;
		*value = (struct latest_value){ &site->message, record, &kept->who,
						kept->ts < latest->lost_until };
	}
	return newest;
}

const char *latest_next_name(const struct latest *latest, struct tables *tables, size_t *position)
{
	while (*position < latest->capacity) {
		uint32_t id = (uint32_t)(*position)++;
		const struct known_site *site =
			latest->by_site[id] ? tables_site(tables, id) : NULL;

		if (site)
			return site->message.name;
	}
	return NULL;
}

static Pb__KeptValue *describe(const struct latest_record *kept, struct arena *arena)
{
	Pb__KeptValue *value = arena_message(arena, &pb__kept_value__descriptor);

	if (!value || !(value->record = arena_allocate(arena, sizeof(*value->record))))
		return NULL;
	*value->record = loose_of(kept);
	value->thread = kept->who.thread;
	value->tid = kept->who.tid;
	value->name = (char *)kept->who.name;
	value->seq = kept->seq;
	return value;
}

static int newest_first(const void *left, const void *right)
{
	const Pb__KeptValue *a = *(Pb__KeptValue *const *)left, *b = *(Pb__KeptValue *const *)right;

	if (a->record->ts != b->record->ts)
		return a->record->ts < b->record->ts ? 1 : -1;
	return (a->seq < b->seq) - (a->seq > b->seq);
}

int latest_describe(const struct latest *latest, size_t size, struct arena *arena,
		    Pb__Report *report)
{
	size_t fitting = 0, used = 0;

	for (size_t id = 0; id < latest->capacity; id++) {
		const struct latest_record *kept = latest->by_site[id];
		Pb__KeptValue *value;

		if (kept && kept->size &&
		    (!(value = describe(kept, arena)) ||
		     ARENA_APPEND(arena, report, values, value) < 0))
			return -ENOMEM;
	}
	if (!report->n_values)
		return 0;
	qsort(report->values, report->n_values, sizeof(void *), newest_first);
	while (fitting < report->n_values &&
	       (used += pb__kept_value__get_packed_size(report->values[fitting])) <= size)
		fitting++;
	report->values_are_partial = latest->is_partial || fitting < report->n_values;
	report->values_lost_until = latest->lost_until;
	report->n_values = fitting;
	return 0;
}
