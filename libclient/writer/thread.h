/*
 * A thread's hold on a lane.
 *
 * A thread takes a lane at its first record, and gives it up in its key destructor. Destructors and
 * libc go on recording after that: each such record takes the lane back, unless another thread has
 * it by then, and gives it up again. So no lane outlives its thread.
 */
#pragma once

#include "libclient/writer/mapping.h"

#define SKIP_RUNS_MAX 20

/* Spans whose sites were off, begun one inside the other at the same depth. */
struct skip_run {
	uint32_t depth, count;
};

/* Private to the process, and all zeros in a forked child. */
struct thread {
	struct segment_block *open; /* block, while it can be appended to under rseq; else NULL */
	uint32_t quick_end;         /* write_quick() has room up to this offset */
	uint32_t skip_runs;
	struct frame *frames; /* see frames.h; they stay with the lane */
	uint32_t frame_count; /* 0 until a call is traced */
	bool calls_abandoned;

	struct segment_block *block, *home;
	struct segment_thread *slot;
	uint64_t id;
	uint64_t commit; /* for its spans, while there is no block */
	bool has_rseq;
	bool sealed; /* the next record needs a new block */
	struct skip_run skips[SKIP_RUNS_MAX];
} __attribute__((aligned(64)));

/* Kept small: a library that dlopen() loads gets this from a reserve of a few hundred bytes. */
struct self {
	struct thread *thread; /* never NULL; without a lane, its slot is */
	uint64_t context;
	const volatile uintptr_t *guard; /* see guard.h */
	struct thread *ended;            /* the lane that it gave up, and as which thread */
	uint64_t ended_id;
	uint32_t holds; /* how often signals_hold() is in force */
	bool muted;
};

extern _Thread_local struct self self __attribute__((tls_model("initial-exec")));

/* Called as a thread ends, while it still has its lane; can be NULL. */
extern void (*thread_exit_hook)(void);

void threads_prepare(void);
/* False if a thread without a lane would get none. */
bool threads_have_room(void);

/* These need the guard, and held signals. thread_attach() gives NULL if no lane is left. */
struct thread *thread_attach(void);
void thread_detach(struct thread *thread);
void thread_refresh_name(struct thread *thread);

/* The caller's lane, taken now if need be. NULL if it gets none, is muted or has ended. */
struct thread *thread_ensure(void);

/*
 * For the time that a child shares the caller's memory and thread-local storage, as after vfork():
 * neither then records, nor starts a segment. thread_unmute() takes what thread_mute() gave.
 */
struct thread *thread_mute(void);
void thread_unmute(struct thread *thread);

static inline bool thread_has_ended(void)
{
	return self.ended != NULL;
}

static inline uint64_t thread_commit(const struct thread *thread)
{
	const struct segment_block *block = peek(&thread->block);

	return block ? peek(&block->commit) : thread->commit;
}

/* The position of the next record. */
static inline uint64_t thread_position(const struct thread *thread)
{
	const struct segment_block *block = thread->block;

	return block ? block->first + commit_records(block->commit) : peek(&thread->slot->position);
}
