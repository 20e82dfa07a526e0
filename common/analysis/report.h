/*
 * What a snapshot says, ready to be shown. Of its chunks, only the newest and those that hold some
 * thread's last records are decoded. Where damage took a part, the report has what the other parts
 * prove.
 */
#pragma once

#include "common/analysis/entry.h"
#include "common/analysis/value.h"
#include "common/util/base.h"
#include "common/util/budget.h"

#define REPORT_RECORDS 32 /* of each thread */
#define REPORT_FAILURES 32

struct report_lock {
	uint64_t address;
	struct place place; /* where it was taken */
	bool shared;
};

struct report_thread {
	uint32_t tid;
	char *name;
	bool faulted;
	Pb__Frame *const *stack; /* innermost first */
	size_t frame_count;
	bool stack_is_partial;
	uint32_t depth;      /* how many spans are open */
	struct entry *spans; /* those of them that are known, outermost first */
	size_t span_count, span_capacity;
	/* Oldest first; lost ones leave gaps in seq. The last REPORT_RECORDS are never folded. */
	struct entry *records;
	size_t record_count, record_capacity;
	struct entry *lines; /* the last of the same, folded, and pointing into them */
	size_t line_count;
	struct entry blocked;      /* the call that it is in; without a name if there is none */
	struct report_lock *locks; /* oldest first */
	size_t lock_count;
	uint64_t end_seq; /* one past the last record that the snapshot stores or counts as lost */
};

/* Calls that failed alike: from one place, on the same names, with one errno. */
struct report_failure {
	struct entry call; /* the newest */
	uint32_t tid;
	char *thread;
	uint64_t count, key;
};

struct report {
	/* If the summary was damaged, this is made from the process, and has no id. */
	Pb__Snapshot snapshot;
	/* The one that faulted or asked first, then the most recently active. */
	struct report_thread *threads;
	size_t thread_count, thread_capacity;
	struct report_failure failures[REPORT_FAILURES]; /* newest first */
	size_t failure_count;
	struct kept_value *values; /* newest first */
	size_t value_count;
	/* Never NULL, but empty where the snapshot has none. */
	const Pb__Report *stored;
	const Pb__Heap *heap;
	const struct known_process *process;
	Pb__Coverage coverage;
	bool salvaged; /* the list of threads was damaged: these are all that recorded, alive or not
			*/
	size_t damages;
	struct budget budget; /* for its entries and values */

	struct reader *reader;
	damage_handler *on_damage;
	void *user;
};

/*
 * Fails as reader_open() does, with -EMEDIUMTYPE for a window, -EBADMSG if nothing is left, and
 * -EOVERFLOW if it would take too much memory: unlike with -E2BIG, no choice of times helps.
 */
int report_load(const char *path, damage_handler *on_damage, void *user, struct report **report);
void report_free(struct report *report);
DEFINE_CLEANUP(struct report *, report_free)
/* For its parts: counts the allocated texts of an entry or a value. -E2BIG past the limit. */
int report_hold(struct report *report, char *texts);
void report_release(struct report *report, char *texts);
/* The nanoseconds of history before the snapshot's time. */
int64_t report_covered(const struct report *report);
/* How long after the snapshot's time ts is: negative for what came before. */
int64_t report_offset(const struct report *report, int64_t ts);
/* Who sent the fatal signal; NULL if that is unknown, or the process aborted itself. */
const Pb__Sender *report_sender(const struct report *report);
/* What glibc said as it aborted the process, or NULL. It can end in a newline. */
const char *report_abort_message(const struct report *report);
struct place report_holder_place(const struct report *report, const Pb__HeapHolder *holder);
