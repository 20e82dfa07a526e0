/*
 * No signal is sent, so the process and its parent have nothing to notice. A stop is only ever
 * peeked at (WNOWAIT): the kernel then still has the signal that a thread stopped with, and
 * delivers it even if we are killed.
 */
#include "daemon/recorder/faults/seizure.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "common/util/base.h"
#include "common/util/format.h"
#include "common/util/os.h"
#include "common/util/privilege.h"
#include "daemon/recorder/procfs/task.h"
#include "proto/shm/segment.h"

/* How long to wait for the next thread to stop, and for all of them. */
#define PATIENCE_NS (250 * NS_PER_MS)
#define TOTAL_NS (5 * NS_PER_S)
#define PAUSE_MIN_US 100
#define PAUSE_MAX_US 10000
/* A step can block for good: on an exec that waits for a thread that we hold, or on a page. */
#define STEP_SECONDS 2
#define MAPS_SIZE_MAX (64 << 20)
/* Without a guard page above it, even a shallow stack gives all that is asked for. */
#define LONG_STACKS_TOTAL (64 << 20)
#define SHORT_STACK_SIZE (8 << 10)

enum hold {
	HOLD_NONE,
	HOLD_ASKED,
	HOLD_STOPPED,
};

struct held {
	pid_t tid;
	enum hold hold;
	int signal; /* that it was about to take */
};

struct seizure {
	int process;
	uid_t viewer;
	struct capture *capture;
	struct held *threads;
	size_t count, awaited;
	size_t stack_bytes; /* copied so far */
	int error;
	int refusal; /* the errno of a refused thread, with what /proc said of it */
	struct task refused;
};

#ifdef __aarch64__
#define STACK_POINTER 31

static size_t order_registers(const struct user_regs_struct *from, uint64_t *to)
{
	memcpy(to, from->regs, sizeof(from->regs));
	to[STACK_POINTER] = from->sp;
	to[STACK_POINTER + 1] = from->pc;
	return STACK_POINTER + 2;
}
#else
#define STACK_POINTER 7

static size_t order_registers(const struct user_regs_struct *from, uint64_t *to)
{
	const uint64_t ordered[] = { from->rax, from->rdx, from->rcx, from->rbx, from->rsi,
				     from->rdi, from->rbp, from->rsp, from->r8,  from->r9,
				     from->r10, from->r11, from->r12, from->r13, from->r14,
				     from->r15, from->rip };

	memcpy(to, ordered, sizeof(ordered));
	return ARRAY_SIZE(ordered);
}
#endif

static bool read_stack(pid_t tid, uint64_t start, size_t most, Pb__ThreadState *state)
{
	static uint8_t stack[FAULT_STACK_MAX];
	struct iovec to = { stack, most }, from = { (void *)(uintptr_t)start, most };
	ssize_t size = process_vm_readv(tid, &to, 1, &from, 1, 0);

	if (size <= 0)
		return false;
	state->stack_start = start;
	state->stack = (ProtobufCBinaryData){ (size_t)size, stack };
	return true;
}

/* A 32-bit thread has a smaller set of registers, and is left without. */
static void read_context(struct seizure *seizure, pid_t tid, Pb__ThreadState *state)
{
	size_t most = seizure->stack_bytes < LONG_STACKS_TOTAL ? FAULT_STACK_MAX : SHORT_STACK_SIZE;
	struct user_regs_struct registers;
	struct iovec room = { &registers, sizeof(registers) };

	if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &room) < 0 ||
	    room.iov_len != sizeof(registers))
		return;
	state->n_registers = order_registers(&registers, state->registers);
	if (!read_stack(tid, state->registers[STACK_POINTER] - FAULT_RED_ZONE, most, state))
		read_stack(tid, state->registers[STACK_POINTER], most, state);
	seizure->stack_bytes += state->stack.len;
}

static void read_name(int process, pid_t tid, char name[THREAD_NAME_SIZE])
{
	AUTO_CLOSE int fd = -1;
	char path[64];
	ssize_t length;

	snprintf(path, sizeof(path), "task/%d/comm", (int)tid);
	fd = openat(process, path, O_RDONLY | O_CLOEXEC);
	length = fd < 0 ? 0 : read(fd, name, THREAD_NAME_SIZE);
	name[length > 0 ? length - 1 : 0] = 0;
}

/* Whose it is gets asked again here, where it can no longer exec or change its uid. */
static void add_thread(struct seizure *seizure, const struct held *thread)
{
	Pb__ThreadState state = PB__THREAD_STATE__INIT;
	uint64_t registers[FAULT_REGISTERS_MAX];
	char name[THREAD_NAME_SIZE];
	struct task task;

	alarm(STEP_SECONDS);
	if (task_read(seizure->process, thread->tid, &task) < 0 || task_has_exited(&task))
		return;
	read_name(seizure->process, thread->tid, name);
	state.tid = (uint32_t)task.own_tid;
	state.name = name;
	state.registers = registers;
	if (!task_is_open_to(&task, seizure->viewer)) {
		seizure->refusal = EPERM;
		seizure->refused = task;
	} else if (thread->hold == HOLD_STOPPED) {
		read_context(seizure, thread->tid, &state);
	}
	if (capture_add_thread(seizure->capture, &state) < 0)
		seizure->error = -ENOMEM;
}

static bool is_member(const struct seizure *seizure, pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "task/%d", (int)tid);
	return faccessat(seizure->process, path, F_OK, 0) == 0;
}

static void ask_to_stop(struct seizure *seizure, struct held *thread)
{
	struct task task;
	int error;

	alarm(STEP_SECONDS);
	if (ptrace(PTRACE_SEIZE, thread->tid, NULL, NULL) == 0) {
		/* Its number may have passed to a stranger since it was listed. */
		if (is_member(seizure, thread->tid) &&
		    ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL) == 0) {
			thread->hold = HOLD_ASKED;
			seizure->awaited++;
		}
		return;
	}
	error = errno;
	if (task_read(seizure->process, thread->tid, &task) < 0 || task_has_exited(&task))
		return;
	seizure->refusal = error;
	seizure->refused = task;
	add_thread(seizure, thread);
}

static void look_at(struct seizure *seizure, struct held *thread)
{
	siginfo_t info = { 0 };
	int result = waitid(P_PID, (id_t)thread->tid, &info,
			    WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL);

	if (result == 0 && !info.si_pid)
		return;
	seizure->awaited--;
	if (result == 0 && info.si_code == CLD_TRAPPED) {
		thread->hold = HOLD_STOPPED;
		thread->signal = info.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : info.si_status;
		add_thread(seizure, thread);
		return;
	}
	/* Its end is held up until its tracer has seen it. This passes it on to the real parent. */
	thread->hold = HOLD_NONE;
	waitid(P_PID, (id_t)thread->tid, &info, WEXITED | WNOHANG | __WALL);
}

/* Those that have stopped do not wait for those that have not. Returns whether there were any. */
static bool sweep(struct seizure *seizure)
{
	size_t before = seizure->awaited;

	for (size_t i = 0; i < seizure->count; i++)
		if (seizure->threads[i].hold == HOLD_ASKED)
			look_at(seizure, &seizure->threads[i]);
	for (size_t i = 0; i < seizure->count; i++) {
		struct held *thread = &seizure->threads[i];

		if (thread->hold != HOLD_STOPPED)
			continue;
		ptrace(PTRACE_DETACH, thread->tid, NULL, (long)thread->signal);
		thread->hold = HOLD_NONE;
	}
	return seizure->awaited < before;
}

/* On a crowded machine a thread can be long in getting the CPU that it needs to stop. */
static bool awaits_runnable(const struct seizure *seizure)
{
	struct task task;

	alarm(STEP_SECONDS);
	for (size_t i = 0; i < seizure->count; i++)
		if (seizure->threads[i].hold == HOLD_ASKED &&
		    task_read(seizure->process, seizure->threads[i].tid, &task) == 0 &&
		    (task.state == 'R' || task.state == 't'))
			return true;
	return false;
}

/* Ever longer, since our looks take the CPU that the threads may be waiting for. */
static void pause_after(int64_t waited)
{
	usleep((useconds_t)MIN(MAX(waited / 1000 / 4, PAUSE_MIN_US), PAUSE_MAX_US));
}

static void collect(struct seizure *seizure)
{
	int64_t start = clock_ns(CLOCK_MONOTONIC), progress = start;

	while (seizure->awaited) {
		int64_t now = clock_ns(CLOCK_MONOTONIC);
		bool is_late = now - progress > PATIENCE_NS;

		if (sweep(seizure) ||
		    (is_late && now - start <= TOTAL_NS && awaits_runnable(seizure)))
			progress = clock_ns(CLOCK_MONOTONIC);
		else if (is_late || now - start > TOTAL_NS)
			break;
		else
			pause_after(now - progress);
	}
	for (size_t i = 0; i < seizure->count; i++)
		if (seizure->threads[i].hold == HOLD_ASKED)
			add_thread(seizure, &seizure->threads[i]);
}

/* Through any thread that lives: a main thread that has exited shows no memory. */
static int read_maps(struct seizure *seizure)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct task task;
	char path[64];

	alarm(STEP_SECONDS);
	for (size_t i = 0; i < seizure->count; i++) {
		pid_t tid = seizure->threads[i].tid;

		snprintf(path, sizeof(path), "task/%d/maps", (int)tid);
		if (read_file(seizure->process, path, MAPS_SIZE_MAX, &text) < 0 || !text.size ||
		    task_read(seizure->process, tid, &task) < 0 ||
		    !task_is_open_to(&task, seizure->viewer))
			continue;
		seizure->capture->mappings_are_current = true;
		return capture_parse_maps(seizure->capture, (const char *)text.data, text.size);
	}
	return 0;
}

static void explain_refusal(const struct seizure *seizure, struct buffer *note)
{
	CLEANUP(buffer_free) struct buffer scope = { 0 };

	read_file(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16, &scope);
	buffer_puts(note, "Stacks are missing, as ptrace was refused: ");
	if (seizure->refused.tracer)
		buffer_printf(note, "process %d is tracing it.", (int)seizure->refused.tracer);
	else if (!seizure->refused.is_dumpable)
		buffer_puts(note, "the process is not dumpable.");
	else if (!has_capability(CAP_SYS_PTRACE) && !task_is_open_to(&seizure->refused, geteuid()))
		buffer_puts(note, "the process is another user's.");
	else if (scope.size && scope.data[0] != '0')
		buffer_printf(note, "kernel.yama.ptrace_scope is %c.", scope.data[0]);
	else
		buffer_printf(note, "%s.", strerror(seizure->refusal));
}

static int add_notes(const struct seizure *seizure)
{
	CLEANUP(buffer_free) struct buffer note = { 0 };

	if (seizure->refusal) {
		explain_refusal(seizure, &note);
		if (capture_note(seizure->capture, buffer_string(&note)) < 0)
			return -ENOMEM;
	}
	if (!seizure->awaited)
		return 0;
	buffer_clear(&note);
	buffer_printf(&note,
		      "No stack for %zu thread%s that did not stop, as in uninterruptible sleep.",
		      seizure->awaited, plural(seizure->awaited));
	return capture_note(seizure->capture, buffer_string(&note));
}

int seizure_capture(int process, uid_t viewer, struct capture *capture)
{
	struct seizure seizure = { .process = process, .viewer = viewer, .capture = capture };
	AUTO_FREE struct held *threads = NULL;
	AUTO_FREE pid_t *tids = NULL;
	ssize_t count = task_list(process, &tids);
	int error;

	if (count <= 0)
		return count < 0 ? (int)count : -ESRCH;
	if (!(seizure.threads = threads = calloc((size_t)count, sizeof(*threads))))
		return -ENOMEM;
	for (; seizure.count < (size_t)count; seizure.count++) {
		threads[seizure.count].tid = tids[seizure.count];
		ask_to_stop(&seizure, &threads[seizure.count]);
	}
	collect(&seizure);
	if ((error = seizure.error) < 0 || (error = read_maps(&seizure)) < 0)
		return error;
	return add_notes(&seizure);
}
