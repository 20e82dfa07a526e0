#include "libclient/writer/vdso.h"

#include <sys/auxv.h>

#include "libclient/writer/symbol.h"
#include "libclient/writer/sys.h"
#include "proto/shm/atomic.h"

#ifdef __x86_64__
#define CLOCK_SYMBOL "__vdso_clock_gettime"
#else
#define CLOCK_SYMBOL "__kernel_clock_gettime"
#endif

typedef int clock_reader(clockid_t clock, struct timespec *now);

/* Past the gate, as the vDSO's own call would be: a wait behind a shut gate needs the time too. */
static int ask_kernel(clockid_t clock, struct timespec *now)
{
	struct seccomp_data call = sys_describe(SYS_clock_gettime, clock, (long)now, 0, 0, 0, 0);

	return (int)sys_enter(&call);
}

/* A static program has no list of objects to find the vDSO in. */
static clock_reader *find_reader(void)
{
	uintptr_t base = getauxval(AT_SYSINFO_EHDR);
	const ElfW(Ehdr) *file = (const ElfW(Ehdr) *)base;
	struct link_map vdso = { 0 };
	void *found;

	for (size_t i = 0; file && i < file->e_phnum; i++) {
		const ElfW(Phdr) *part = (const ElfW(Phdr) *)(base + file->e_phoff) + i;

		if (part->p_type == PT_LOAD && part->p_offset == 0)
			vdso.l_addr = base - part->p_vaddr;
		if (part->p_type == PT_DYNAMIC)
			vdso.l_ld = (ElfW(Dyn) *)(base + part->p_offset);
	}
	found = symbol_in(&vdso, CLOCK_SYMBOL);
	return found ? (clock_reader *)found : ask_kernel;
}

void vdso_clock_gettime(clockid_t clock, struct timespec *now)
{
	static clock_reader *known;
	clock_reader *reader = peek(&known);

	if (!reader) {
		int error = errno;

		reader = find_reader();
		poke(&known, reader);
		errno = error;
	}
	reader(clock, now);
}
