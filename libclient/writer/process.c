#include "libclient/writer/process.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "libclient/writer/module.h"
#include "libclient/writer/offer.h"
#include "libclient/writer/sys.h"
#include "libclient/writer/thread.h"

#define DEFAULT_POOL_SIZE (UINT64_C(32) << 20)

struct process *process;

static struct process unrecorded = { .phase = PROCESS_UNRECORDED };

static void *allocate_unforked(size_t size)
{
	void *memory = sys_allocate(size);

	if (!memory || sys(madvise, memory, size, MADV_WIPEONFORK) == 0)
		return memory;
	sys(munmap, memory, size);
	return NULL;
}

/* "32M", "1.5 GiB" or a number of bytes. A library has nowhere to complain: else the default. */
static uint64_t parse_pool_size(const char *text)
{
	uint64_t number = 0, divisor = 1;
	const char *units = "bkmg", *unit;
	bool fraction = false;

	for (text += strspn(text, " "); (*text >= '0' && *text <= '9') || *text == '.'; text++) {
		if (number >> 30 || divisor >> 30)
			return DEFAULT_POOL_SIZE;
		if (*text != '.') {
			number = number * 10 + (uint64_t)(*text - '0');
			divisor *= fraction ? 10 : 1;
		}
		fraction |= *text == '.';
	}
	text += strspn(text, " ");
	unit = *text ? strchr(units, *text | 0x20) : units;
	return number && unit ? (number << 10 * (unit - units)) / divisor : DEFAULT_POOL_SIZE;
}

static bool is_disabled(void)
{
	const char *value = secure_getenv("FLIGHTREC_DISABLE");

	return value && *value && strcmp(value, "0") != 0;
}

#ifdef __aarch64__
static void wipe(void *memory, size_t size)
{
	if (memory)
		sys_map(memory, size, PROT_READ | PROT_WRITE, SPARSE_FLAGS | MAP_FIXED, -1);
}

static void wipe_in_child(void)
{
	wipe(process->threads, mapping.lanes * sizeof(struct thread));
	wipe(process, sizeof(*process));
}

/*
 * qemu-user 7, where cross builds are tried, accepts MADV_WIPEONFORK and ignores it: a child would
 * write into its parent's segment. A kernel refuses that advice for a shared mapping.
 */
static void make_up_for_emulator(void)
{
	if (sys(madvise, mapping.header, 1, MADV_WIPEONFORK) == 0)
		process_at_fork(NULL, NULL, wipe_in_child);
}
#else
static void make_up_for_emulator(void)
{
}
#endif

static bool create_first_segment(void)
{
	const char *pool = secure_getenv("FLIGHTREC_BUFFER");

	if (mapping_create(pool ? parse_pool_size(pool) : DEFAULT_POOL_SIZE) < 0)
		return false;
	offer_configure(secure_getenv("FLIGHTREC_SOCKET"));
	make_up_for_emulator();
	threads_prepare();
	module_add_program();
	return true;
}

/* The kernel takes dumpability away at any change of an effective id, and in set-uid programs. */
static void note_secrecy(void)
{
	long dumpable = sys(prctl, PR_GET_DUMPABLE);

	if (dumpable >= 0 && dumpable != 1)
		publish(&mapping.control->restricted, 1);
}

static bool create_instance(void)
{
	if (mapping.header ? mapping_create(0) < 0 : !create_first_segment())
		return false;
	/* A child needs a new array: the thread that forked still points into the wiped one. */
	process->threads = allocate_unforked(mapping.lanes * sizeof(struct thread));
	if (!process->threads) {
		mapping_close_descriptor();
		return false;
	}
	mapping_note_sparse(process->threads, mapping.lanes * sizeof(struct thread));
	note_secrecy();
	offer_segment();
	return true;
}

static void allocate_process(void)
{
	struct process *fresh = allocate_unforked(sizeof(*fresh)), *none = NULL;

	if (!transition(&process, &none, fresh ? fresh : &unrecorded) && fresh)
		sys(munmap, fresh, sizeof(*fresh));
}

/* Not inline, so that errno, which can be a traced call, is reached only with signals held. */
__attribute__((noinline)) static void start_or_wait(void)
{
	uint32_t phase = PROCESS_NEW, tid = sys_tid();
	int error = errno;

	if (!observe(&process))
		allocate_process();
	if (transition(&process->phase, &phase, PROCESS_STARTING)) {
		poke(&process->starter, tid);
		publish(&process->phase,
			create_instance() ? PROCESS_RECORDING : PROCESS_UNRECORDED);
	}
	/* The starter holds its signals and waits for nothing, so this is short. */
	while (process_phase() == PROCESS_STARTING && peek(&process->starter) != tid)
		sys(nanosleep, &(struct timespec){ .tv_nsec = 20000 }, NULL);
	errno = error;
}

static bool refuse(const struct seccomp_data *call)
{
	(void)call;
	return false;
}

/* Without a single system call: the reason may be a seccomp filter that we cannot see. */
static void disable(void)
{
	struct process *none = NULL;

	if (transition(&process, &none, &unrecorded))
		publish(&sys_gate, refuse);
}

bool process_start(void)
{
	if (!observe(&process) && is_disabled())
		disable();
	if (process_phase() < PROCESS_RECORDING) {
		struct signal_hold hold;

		signals_hold(&hold);
		start_or_wait();
		signals_release(&hold);
	}
	return process_phase() == PROCESS_RECORDING;
}

/* A child of vfork shares its parent's memory, and must not speak for it. */
static bool is_borrower(void)
{
	long pid = sys(getpid);

	return pid < 0 ? self.muted : pid != mapping.header->pid;
}

void process_say_goodbye(enum segment_goodbye goodbye, int status)
{
	if (process_phase() != PROCESS_RECORDING || is_borrower())
		return;
	mapping.control->goodbye_status = (uint32_t)status & 0xff;
	publish(&mapping.control->goodbye, goodbye);
	offer_renew();
}

void process_note_secrecy(void)
{
	if (process_phase() == PROCESS_RECORDING && !is_borrower())
		note_secrecy();
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's */
/* pthread_atfork() needs the handle, which the shim, without start files, lacks. */
extern void *__dso_handle __attribute__((weak, visibility("hidden")));
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *dso);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

int process_at_fork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
	return -__register_atfork(prepare, parent, child, &__dso_handle ? __dso_handle : NULL);
}
