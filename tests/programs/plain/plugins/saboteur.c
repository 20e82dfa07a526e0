/* Preloaded, it makes one call of a program go wrong, by the plan of sabotage.h. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/programs/sabotage.h"

#define DEPTH_MAX 128
#define TELLING_FRAMES 4

/* The function that ours hides. */
#define NEXT(name)                                                 \
	__extension__({                                            \
		static __typeof__(name) *next;                     \
		if (!next)                                         \
			*(void **)&next = dlsym(RTLD_NEXT, #name); \
		next;                                              \
	})

static struct sabotage *plan;
static uintptr_t program_start, program_end;

static int measure_program(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)size, (void)unused;
	program_start = info->dlpi_addr;
	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++)
		if (part->p_type == PT_LOAD)
			program_end = program_start + part->p_vaddr + part->p_memsz;
	return 1;
}

__attribute__((constructor)) static void read_plan(void)
{
	const char *path = getenv("SABOTAGE");
	int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
	void *shared = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), *frame;

	if (shared == MAP_FAILED)
		abort();
	close(fd);
	dl_iterate_phdr(measure_program, NULL);
	backtrace(&frame, 1); /* only the first allocates */
	plan = shared;
}

static void take_stack(uint32_t frames[SABOTAGE_FRAMES])
{
	void *all[DEPTH_MAX];
	int depth = backtrace(all, DEPTH_MAX), kept = 0;

	for (int i = 0; i < depth && kept < SABOTAGE_FRAMES; i++)
		if ((uintptr_t)all[i] > program_start && (uintptr_t)all[i] < program_end)
			frames[kept++] = (uint32_t)((uintptr_t)all[i] - program_start - 1);
}

static uint64_t hash_stack(const uint32_t *frames)
{
	uint64_t hash = 1;

	for (int i = 0; i < TELLING_FRAMES; i++)
		hash = (hash ^ hash >> 29 ^ frames[i]) * UINT64_C(0x9e3779b97f4a7c15);
	return hash;
}

static uint64_t *place_of(uint64_t hash)
{
	size_t at = hash % SABOTAGE_STACKS;

	while (plan->stacks[at] && plan->stacks[at] != hash)
		at = (at + 1) % SABOTAGE_STACKS;
	return &plan->stacks[at];
}

/* A call without a frame of the program is spared: it is a sanitizer's, as it starts a thread. */
static bool strikes(enum fault fault)
{
	struct sabotage_round *round = plan && plan->fault == fault ? &plan->round : NULL;
	uint32_t frames[SABOTAGE_FRAMES] = { 0 };
	uint64_t hash;

	if (!round || __atomic_load_n(&round->has_struck, __ATOMIC_RELAXED) ||
	    __atomic_add_fetch(&round->calls, 1, __ATOMIC_RELAXED) < round->nth)
		return false;
	take_stack(frames);
	hash = hash_stack(frames);
	if (!frames[0] || (round->is_by_stack && *place_of(hash)) ||
	    __atomic_exchange_n(&round->has_struck, true, __ATOMIC_RELAXED))
		return false;
	*place_of(hash) = hash;
	strncpy(round->program, program_invocation_short_name, sizeof(round->program) - 1);
	memcpy(round->frames, frames, sizeof(frames));
	return true;
}

static void offer_kill(void)
{
	if (strikes(FAULT_KILL))
		raise(SIGKILL);
}

static bool fails(enum fault fault, int error)
{
	if (fault != FAULT_ALLOCATION)
		offer_kill();
	if (!strikes(fault))
		return false;
	errno = error;
	return true;
}

void *malloc(size_t size)
{
	return fails(FAULT_ALLOCATION, ENOMEM) ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return fails(FAULT_ALLOCATION, ENOMEM) ? NULL : NEXT(calloc)(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return size && fails(FAULT_ALLOCATION, ENOMEM) ? NULL : NEXT(realloc)(ptr, size);
}

static void write_zeros(int fd, off_t from, off_t to)
{
	for (; from < to; from++)
		syscall(SYS_pwrite64, fd, "", 1, from);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	if (strikes(FAULT_LIE)) {
		write_zeros(fd, offset, offset + (off_t)n);
		return (ssize_t)n;
	}
	offer_kill();
	if (!strikes(FAULT_WRITE) && !strikes(FAULT_KILL))
		return syscall(SYS_pwrite64, fd, buf, n, offset);
	syscall(SYS_pwrite64, fd, buf, n / 2, offset);
	if (plan->fault == FAULT_KILL)
		raise(SIGKILL);
	errno = ENOSPC;
	return -1;
}

int posix_fallocate(int fd, off_t offset, off_t len)
{
	return fails(FAULT_WRITE, ENOSPC) ? ENOSPC : NEXT(posix_fallocate)(fd, offset, len);
}

static struct synced_file *find_synced(uint64_t inode)
{
	struct synced_file *file = plan->round.synced;

	while (file->inode && file->inode != inode)
		if (++file == plan->round.synced + SABOTAGE_FILES)
			abort();
	file->inode = inode;
	return file;
}

/* No power is cut, so nothing needs to reach the disk. */
int fsync(int fd)
{
	bool has_failed = fails(FAULT_SYNC, EIO);
	struct stat status;

	if (fstat(fd, &status) < 0)
		return -1;
	if (S_ISDIR(status.st_mode) && (has_failed || plan->round.unsynced_folder == status.st_ino))
		plan->round.unsynced_folder = has_failed ? status.st_ino : 0;
	if (plan->drops_pages && S_ISREG(status.st_mode)) {
		struct synced_file *file = find_synced(status.st_ino);

		if (has_failed)
			write_zeros(fd, file->size, status.st_size);
		else
			file->size = status.st_size;
	}
	return has_failed ? -1 : 0;
}

int fdatasync(int fildes)
{
	return fsync(fildes);
}

int renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags)
{
	return fails(FAULT_RENAME, EIO)
		       ? -1
		       : (int)syscall(SYS_renameat2, oldfd, old, newfd, new, flags);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
	return renameat2(oldfd, old, newfd, new, 0);
}

int rename(const char *old, const char *new)
{
	return renameat2(AT_FDCWD, old, AT_FDCWD, new, 0);
}

int unlinkat(int fd, const char *name, int flag)
{
	offer_kill();
	return (int)syscall(SYS_unlinkat, fd, name, flag);
}
