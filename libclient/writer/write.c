#include "libclient/writer/write.h"

#include "libclient/writer/frames.h"
#include "libclient/writer/guard.h"
#include "libclient/writer/offer.h"
#include "libclient/writer/pool.h"
#include "libclient/writer/process.h"
#include "libclient/writer/rseq.h"
#include "libclient/writer/sys.h"

/* A debugger that steps through a restartable sequence would restart it for ever. */
#define RSEQ_TRIES 4
#define DEPTH_MAX 0xffffff
/* A thread reads its name again at every so many blocks. */
#define NAME_INTERVAL 16

enum action {
	ACTION_PLAIN,
	ACTION_OPEN,
	ACTION_CALL,  /* opens too; after its spare word the image points to the frame */
	ACTION_CLOSE, /* the spare word is the depth that it is meant for, or 0 for any */
	ACTION_MARK
};

static uint32_t size_of(const struct thread *thread, const struct segment_block *block)
{
	return block == thread->home ? HOME_SIZE : BLOCK_SIZE;
}

static inline void plan_open(const struct thread *thread, uint64_t *image, struct append *append)
{
	uint32_t used = commit_span_words(append->expected), depth = commit_depth(append->expected);

	append->commit += depth < DEPTH_MAX ? COMMIT_DEPTH : 0;
	if (used + append->words + 1 > THREAD_SPAN_WORDS)
		return;
	image[append->words] = (uint64_t)depth << 32 | append->words;
	append->span = thread->slot->spans + used;
	append->commit += (append->words + 1) * COMMIT_SPAN_WORD;
}

/* Above the innermost frame, so it means nothing until the commit. */
static inline void plan_frame(const struct thread *thread, const struct frame *call,
			      const struct append *append)
{
	uint32_t depth = commit_depth(append->expected) + 1;
	struct frame *frame;

	if (depth >= observe(&thread->frame_count))
		return;
	frame = &thread->frames[depth];
	*frame = call ? *call : frame_of_span(frame - 1);
	if (call) {
		frame->spans = frame[-1].spans;
		frame->copied =
			append->span ? (uint32_t)((append->words + 1) * COMMIT_SPAN_WORD) : 0;
	}
}

static inline bool can_close(uint64_t commit, const uint64_t *image)
{
	return image[IMAGE_WORDS] ? commit_depth(commit) == image[IMAGE_WORDS]
				  : commit_depth(commit) > 0;
}

static inline void plan_close(const struct thread *thread, uint64_t *image, struct append *append)
{
	uint32_t used = commit_span_words(append->expected);
	uint64_t trailer =
		used - 1 < THREAD_SPAN_WORDS ? thread->slot->spans[used - 1] : UINT64_MAX;
	uint32_t words = (uint32_t)trailer, site = 0;

	append->commit -= COMMIT_DEPTH;
	if (trailer >> 32 == commit_depth(append->commit) && words >= IMAGE_WORDS && words < used) {
		site = (uint32_t)(thread->slot->spans[used - 1 - words + IMAGE_TAG] >> 32);
		append->commit -= (words + 1) * COMMIT_SPAN_WORD;
	}
	image[IMAGE_TAG] = make_tag(sizeof(struct record_header), RECORD_END, site);
}

/* False if it cannot go in the block. Reading the clock after the commit word keeps ticks in order.
 */
__attribute__((always_inline)) static inline bool plan(const struct thread *thread,
						       struct segment_block *block, uint64_t *image,
						       enum action action, struct append *append)
{
	uint64_t commit = observe(&block->commit);
	uint32_t size = image[IMAGE_TAG] & 0xffff;

	if (commit_end(commit) + size > size_of(thread, block) ||
	    (action == ACTION_CLOSE && !can_close(commit, image)))
		return false;
	image[IMAGE_TICK] = mapping_tick();
	*append = (struct append){
		.expected = commit,
		.commit = commit + size + (action == ACTION_MARK ? 0 : COMMIT_RECORD),
		.record = (uint64_t *)((char *)block + commit_end(commit)),
		.words = size / 8,
	};
	if (action == ACTION_OPEN || action == ACTION_CALL) {
		plan_open(thread, image, append);
		plan_frame(thread,
			   action == ACTION_CALL ? (const struct frame *)image[IMAGE_WORDS + 1]
						 : NULL,
			   append);
	}
	if (action == ACTION_CLOSE)
		plan_close(thread, image, append);
	return true;
}

/* Not memcpy(): signals may not be held, and the program's own could be traced into this write. */
static void store_words(uint64_t *to, const uint64_t *from, size_t count)
{
	for (size_t i = 0; i < count; i++)
		poke(&to[i], from[i]);
}

static bool append_guarded(struct thread *thread, struct segment_block *block, uint64_t *image,
			   enum action action)
{
	struct append append;

	if (!plan(thread, block, image, action, &append))
		return false;
	store_words(append.record, image, append.words);
	if (append.span) {
		poke(append.span, image[IMAGE_TICK]);
		before_reuse();
		store_words(append.span + 1, image + 1, append.words);
	}
	publish(&block->commit, append.commit);
	return true;
}

/* All of a block but its state word. */
static void fill_block(struct segment_block *block, const struct segment_block *from, size_t size)
{
	copy_shared(&block->first, &from->first, size - sizeof(block->state));
}

static void activate(struct segment_block *block)
{
	publish(&block->state, block_state(block_generation(peek(&block->state)), BLOCK_ACTIVE));
}

static bool home_is_drained(const struct thread *thread)
{
	const struct segment_block *home = thread->home;

	return home->first + commit_records(home->commit) <= peek(&thread->slot->written);
}

/* Claims the home block, after saving what it holds in *spill. NULL if the writer should wait. */
static struct segment_block *claim_home(struct thread *thread, bool overwrite,
					struct segment_block **spill)
{
	struct segment_block *home = thread->home;

	if (!home_is_drained(thread)) {
		*spill = pool_claim(overwrite);
		if (!*spill && !overwrite)
			return NULL;
	}
	if (*spill) {
		fill_block(*spill, home, HOME_SIZE);
		activate(*spill);
	}
	publish(&home->state, block_state(block_generation(peek(&home->state)) + 1, BLOCK_CLAIMED));
	before_reuse();
	return home;
}

static struct segment_block *claim_next(struct thread *thread, struct segment_block **spill)
{
	bool overwrite = !pool_is_lossless();
	bool at_home = thread->block && thread->block == thread->home;

	if (thread->block && (!at_home || pool_pin())) {
		struct segment_block *block = pool_claim(overwrite);

		if (!block && at_home)
			pool_unpin();
		if (block || !overwrite)
			return block;
	}
	return claim_home(thread, overwrite, spill);
}

static void describe_block(const struct thread *thread, struct segment_block *header)
{
	uint64_t spans = thread_commit(thread) & ~(COMMIT_SPAN_WORD - 1);

	*header = (struct segment_block){
		.first = thread_position(thread),
		.base = thread->slot->base,
		.context = self.context,
		.thread = thread->id,
		.lane = (uint32_t)(thread->slot - mapping.slots),
		.tid = thread->slot->tid,
		.commit = spans | sizeof(*header),
		.start = spans | sizeof(*header),
	};
	copy_shared(header->name, thread->slot->name, sizeof(header->name));
}

/* The part that no record's own prefetch reaches. */
static void prefetch_start(const struct segment_block *block)
{
	for (const char *line = (const char *)block; line < (const char *)block + 1024; line += 64)
#ifdef __x86_64__
		__asm__("prefetchw %0" : : "m"(*line));
#else
		__builtin_prefetch(line, 1);
#endif
}

/* The old block is let go only once the new one has a record: the last record is always held. */
static bool change_block(struct thread *thread, uint64_t *image, enum action action)
{
	struct segment_block *old = thread->block, *spill = NULL, *block, header;

	offer_renew();
	if (old && block_generation(peek(&old->state)) % NAME_INTERVAL == 1)
		thread_refresh_name(thread);
	describe_block(thread, &header);
	if (!(block = claim_next(thread, &spill)))
		return false;
	prefetch_start(block);
	fill_block(block, &header, sizeof(header));
	append_guarded(thread, block, image, action);
	activate(block);
	publish(&thread->slot->position, header.first);
	thread->block = block;
	thread->sealed = false;
	if (spill)
		pool_retire(spill);
	if (old && old != thread->home) {
		pool_retire(old);
		if (block == thread->home)
			pool_unpin();
	}
	return true;
}

static void reopen(struct thread *thread)
{
	if (!thread->block || thread->sealed || !thread->has_rseq)
		return;
	if (mapping.clock == SEGMENT_CLOCK_COUNTER)
		thread->quick_end = size_of(thread, thread->block) - QUICK_SIZE;
	signal_fence();
	if (!peek(&thread->calls_abandoned))
		poke(&thread->open, thread->block);
}

/* False if it has to wait for a block. */
static bool write_to(struct thread *thread, uint64_t *image, enum action action)
{
	if (action == ACTION_CLOSE && !can_close(thread_commit(thread), image))
		return true;
	if (thread->block && !thread->sealed &&
	    append_guarded(thread, thread->block, image, action))
		return true;
	if (action != ACTION_MARK)
		return change_block(thread, image, action);
	/* A mark alone must not retire the last record. The next block will state the context. */
	thread->sealed = true;
	return true;
}

static bool write_held(uint64_t *image, enum action action)
{
	struct thread *thread;
	struct guard guard;
	bool done = true;

	if (!guard_enter(&guard)) {
		if (action != ACTION_MARK)
			mapping_count_drop(DROP_REENTERED);
		return true;
	}
	thread = self.thread->slot ? self.thread : thread_attach();
	if (thread) {
		poke(&thread->open, NULL);
		signal_fence();
		done = write_to(thread, image, action);
		if (thread_has_ended())
			thread_detach(thread);
		else
			reopen(thread);
	} else if (action != ACTION_MARK) {
		mapping_count_drop(DROP_NO_THREAD);
	}
	guard_leave();
	return done;
}

/* Without rseq, an append to the current block is worth no system call. */
static bool write_without_rseq(struct thread *thread, uint64_t *image, enum action action)
{
	struct guard guard;
	bool done;

	if (!thread->block || thread->has_rseq || !guard_enter(&guard))
		return false;
	done = !thread->sealed && append_guarded(thread, thread->block, image, action);
	guard_leave();
	return done;
}

static void write_slowly(uint64_t *image, enum action action)
{
	frames_settle(self.thread);
	if (write_without_rseq(self.thread, image, action) || self.muted || !process_start())
		return;
	if (!self.thread->slot && !threads_have_room()) {
		if (action != ACTION_MARK)
			mapping_count_drop(DROP_NO_THREAD);
		return;
	}
	for (;;) {
		uint32_t progress = observe(&mapping.control->progress);
		struct signal_hold hold;
		bool done;

		signals_hold(&hold);
		done = !process_start() || write_held(image, action);
		signals_release(&hold);
		if (done)
			return;
		pool_wait(progress);
	}
}

__attribute__((always_inline)) static inline void write_entry(uint64_t *image, enum action action)
{
	for (int tries = 0; tries < RSEQ_TRIES; tries++) {
		struct thread *thread = self.thread;
		struct segment_block *block = peek(&thread->open);
		struct append append;

		if (!block || !plan(thread, block, image, action, &append))
			break;
		if (rseq_append(thread, block, &append, image))
			return;
	}
	write_slowly(image, action);
}

void write_record(uint64_t *image, bool opens_span)
{
	if (opens_span)
		write_entry(image, ACTION_OPEN);
	else
		write_entry(image, ACTION_PLAIN);
}

void write_end(void)
{
	uint64_t image[] = { 0, make_tag(sizeof(struct record_header), RECORD_END, 0), 0 };

	if (commit_depth(thread_commit(self.thread)) > 0 || thread_has_ended())
		write_entry(image, ACTION_CLOSE);
}

void write_call(const struct frame *call)
{
	uint64_t image[] = { 0, make_tag(sizeof(struct record_header), RECORD_PLAIN, call->site), 0,
			     (uintptr_t)call };

	write_entry(image, ACTION_CALL);
}

void write_end_at(uint32_t depth)
{
	uint64_t image[] = { 0, make_tag(sizeof(struct record_header), RECORD_END, 0), depth };

	write_entry(image, ACTION_CLOSE);
}

void write_context(uint64_t context)
{
	uint64_t image[] = { 0, make_tag(sizeof(struct record_header) + 8, RECORD_CONTEXT, 0),
			     context, 0 };

	if (context == self.context)
		return;
	self.context = context;
	signal_fence();
	if (self.thread->block || thread_has_ended())
		write_entry(image, ACTION_MARK);
}
