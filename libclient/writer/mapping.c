#include "libclient/writer/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libclient/writer/sys.h"
#include "libclient/writer/vdso.h"

#define PAGE 4096
#define LARGEST_PAGE 65536
#define SHARE_OF_SPACE 32
#define BLOCKS_MIN 4
#define BLOCKS_MAX ((1u << 30) / BLOCK_SIZE) /* a recorder refuses a segment of over 2 GiB */
#define LANES_MIN 16
#define HEAP_SIZE (8u << 20)
#define HEAP_SIZE_MIN (128u << 10)
/* Two of the largest blobs, so that a writer which dies in one leaves the other. */
#define BLOB_PAGES_MIN (2 * blob_page_count(BLOB_SIZE_MAX) + 64)
#define BLOB_PAGE_COST (sizeof(struct blob_page) + 2 * sizeof(uint64_t)) /* with its index */
#define BLOB_PAGES_MAX ((256u << 20) / sizeof(struct blob_page))
#define CLOCKSOURCE "/sys/devices/system/clocksource/clocksource0/current_clocksource"

struct mapping mapping = { .fd = -1, .sites = 1, .heap_used = 8 };

/* The header of the latest segment, safe from the parent and from stray stores. */
static struct segment_header layout;

static void add_region(enum region_type type, uint32_t stride, uint64_t count)
{
	/* Small regions share pages, as each page that is touched makes the start slower. */
	uint64_t alignment = stride * count < PAGE ? 64 : PAGE;
	uint64_t offset = (mapping.size + alignment - 1) & ~(alignment - 1);

	layout.regions[type - 1] = (struct segment_region){ type, stride, offset, count };
	mapping.size = offset + stride * count;
}

static void lay_out(void)
{
	for (mapping.queue_size = 8; mapping.queue_size < 2 * mapping.blocks;)
		mapping.queue_size *= 2;
	mapping.size = sizeof(struct segment_header);
	add_region(REGION_CONTROL, sizeof(struct segment_control), 1);
	add_region(REGION_FREE_HINTS, sizeof(uint64_t), (mapping.blocks + 63) / 64);
	add_region(REGION_GATES, 1, SITES_MAX);
	add_region(REGION_SITES, sizeof(uint32_t), SITES_MAX);
	add_region(REGION_MODULES, sizeof(uint32_t), MODULES_MAX);
	add_region(REGION_HEAP, 1, mapping.heap_size);
	add_region(REGION_FULL_QUEUE, sizeof(uint64_t), mapping.queue_size);
	add_region(REGION_REQUESTS, sizeof(struct segment_request), REQUESTS_MAX);
	add_region(REGION_SWITCHES, sizeof(struct switches), 2);
	add_region(REGION_THREADS, sizeof(struct segment_thread), mapping.lanes);
	add_region(REGION_HOMES, HOME_SIZE, mapping.lanes);
	add_region(REGION_POOL, BLOCK_SIZE, mapping.blocks);
	/* Under the tightest limits, records come first. */
	add_region(REGION_FAULT, sizeof(struct segment_fault), mapping.lanes > LANES_MIN);
	layout.region_count = REGION_TYPE_END - 1;
}

static uint32_t halve(uint32_t value, uint32_t least)
{
	return value / 2 < least ? least : value / 2;
}

/* A file past RLIMIT_FSIZE would raise SIGXFSZ, and the address space is the program's first. */
static uint64_t size_allowed(void)
{
	uint64_t file = sys_limit(RLIMIT_FSIZE), space = sys_limit(RLIMIT_AS) / SHARE_OF_SPACE;

	return file < space ? file : space;
}

static void choose_layout(uint64_t pool_size, uint64_t allowed)
{
	uint64_t blocks = pool_size / BLOCK_SIZE;

	mapping.blocks = blocks < BLOCKS_MIN   ? BLOCKS_MIN
			 : blocks > BLOCKS_MAX ? BLOCKS_MAX
					       : blocks;
	mapping.lanes = LANES_MAX;
	mapping.heap_size = HEAP_SIZE;
	lay_out();
	while (mapping.size > allowed &&
	       (mapping.lanes > LANES_MIN || mapping.blocks > BLOCKS_MIN)) {
		mapping.blocks = halve(mapping.blocks, BLOCKS_MIN);
		mapping.lanes = halve(mapping.lanes, LANES_MIN);
		mapping.heap_size = halve(mapping.heap_size, HEAP_SIZE_MIN);
		lay_out();
	}
}

/*
 * Blobs get as much as the pool, or what the limits leave. They lie in the file past mapping.size,
 * and take no address space until the first one is made.
 */
static void add_blobs(void)
{
	uint64_t file = sys_limit(RLIMIT_FSIZE), space = sys_limit(RLIMIT_AS) / SHARE_OF_SPACE;
	uint64_t offset = (mapping.size + LARGEST_PAGE - 1) & -(uint64_t)LARGEST_PAGE;
	uint64_t room = file > offset ? file - offset : 0;
	uint64_t most = (room < space ? room : space) / BLOB_PAGE_COST;
	uint64_t pages = (uint64_t)mapping.blocks * BLOCK_SIZE / sizeof(struct blob_page);

	pages = pages < BLOB_PAGES_MIN   ? BLOB_PAGES_MIN
		: pages > BLOB_PAGES_MAX ? BLOB_PAGES_MAX
					 : pages;
	pages = pages < most ? pages : most;
	mapping.blob_page_count = (uint32_t)pages;
	mapping.blob_index_count = 2 * (uint32_t)pages;
	layout.regions[REGION_BLOB_PAGES - 1] =
		(struct segment_region){ REGION_BLOB_PAGES, sizeof(struct blob_page), offset,
					 pages };
	layout.regions[REGION_BLOB_INDEX - 1] =
		(struct segment_region){ REGION_BLOB_INDEX, sizeof(uint64_t),
					 offset + pages * sizeof(struct blob_page), 2 * pages };
}

static size_t blobs_size(void)
{
	return mapping.blob_page_count * BLOB_PAGE_COST;
}

static size_t file_size(void)
{
	return blobs_size() ? layout.regions[REGION_BLOB_PAGES - 1].offset + blobs_size()
			    : mapping.size;
}

static void *map_ring(void *address, size_t size, int fd)
{
	long base = sys(mmap, address, size, PROT_READ | PROT_WRITE,
			MAP_SHARED | (address ? MAP_FIXED : 0), fd,
			layout.regions[REGION_BLOB_PAGES - 1].offset);

	if (base < 0)
		return NULL;
	sys(madvise, base, size, MADV_DONTDUMP);
	return (void *)base;
}

/* Only the shim sees mlockall(). Without it, a locked page shows by refusing to be dropped. */
static bool is_locked(void *page)
{
	return peek(&mapping.locks_future) || sys(madvise, page, PAGE, MADV_DONTNEED) == -EINVAL;
}

/*
 * Under MCL_FUTURE a new mapping is made resident, and must fit in RLIMIT_MEMLOCK. Neither is true
 * of what an unlocked page grows by.
 */
static void *map_ring_unlocked(int fd)
{
	void *page = map_ring(NULL, PAGE, fd);
	long base;

	if (!page)
		return NULL;
	if (!is_locked(page)) {
		sys(munmap, page, PAGE);
		return map_ring(NULL, blobs_size(), fd);
	}
	if (sys(munlock, page, PAGE) == 0 &&
	    (base = sys(mremap, page, PAGE, blobs_size(), MREMAP_MAYMOVE)) >= 0)
		return (void *)base;
	sys(munmap, page, PAGE);
	return NULL;
}

bool mapping_reach_blobs(void)
{
	struct blob_page *pages, *none = NULL;
	int fd;

	if (observe(&mapping.blob_pages))
		return true;
	if (blobs_size() > sys_limit(RLIMIT_AS) / SHARE_OF_SPACE ||
	    (fd = mapping_descriptor()) < 0 || !(pages = map_ring_unlocked(fd)))
		return false;
	/* The program may have put a file of its own at that number meanwhile. */
	if (mapping_descriptor() == fd && transition(&mapping.blob_pages, &none, pages))
		mapping_note_sparse(pages, blobs_size());
	else
		sys(munmap, pages, blobs_size());
	return observe(&mapping.blob_pages) != NULL;
}

/* The kernel keeps the counter as its clock source only while all processors agree on it. */
static enum segment_clock choose_clock(void)
{
	char name[32] = "";
	long fd = sys(openat, AT_FDCWD, CLOCKSOURCE, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return SEGMENT_CLOCK_MONOTONIC;
	sys(read, fd, name, sizeof(name) - 1);
	sys(close, fd);
	return strcmp(name, COUNTER_CLOCKSOURCE) == 0 ? SEGMENT_CLOCK_COUNTER
						      : SEGMENT_CLOCK_MONOTONIC;
}

/* Out of the way of the numbers that programs expect, but not so far that the table grows large. */
long mapping_move_high(long fd)
{
	uint64_t limit = sys_limit(RLIMIT_NOFILE);
	long high = sys(fcntl, fd, F_DUPFD_CLOEXEC, limit > 1024 ? 1000 : limit - 1 - limit / 48);

	if (high < 0 && fd > STDERR_FILENO)
		return fd;
	/* What the program prints to a closed stdout must not land in the segment. */
	if (high < 0)
		high = sys(fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	sys(close, fd);
	return high;
}

static int create_file(void)
{
	long fd = sys(memfd_create, "flightrec", MFD_CLOEXEC | MFD_ALLOW_SEALING), error;
	struct stat status = { 0 };

	if (fd < 0 || (fd = mapping_move_high(fd)) < 0)
		return (int)fd;
	mapping.fd = (int)fd;
	if ((error = sys(ftruncate, mapping.fd, file_size())) < 0)
		return (int)error;
	if ((error = sys(fstat, mapping.fd, &status)) < 0)
		return (int)error;
	mapping.device = status.st_dev;
	mapping.inode = status.st_ino;
	return (int)sys(fcntl, mapping.fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
}

static int inherit(const void *table, size_t size)
{
	long offset = (const char *)table - (const char *)mapping.header;

	return sys(pwrite64, mapping.fd, table, size, offset) == (long)size ? 0 : -ENOMEM;
}

/* The parent's can change meanwhile. The recorder brings the gates in line with what we took. */
static int inherit_switches(void)
{
	const uint64_t *count = &mapping.control->switches;

	for (uint64_t taken = 0, current; (current = observe(count)) != taken; taken = current)
		if (inherit(mapping.switches, 2 * sizeof(*mapping.switches)) < 0 ||
		    inherit(count, sizeof(*count)) < 0)
			return -ENOMEM;
	return 0;
}

/* The parent goes on adding to its tables. An index is copied first, so its entries are whole. */
static int inherit_tables(void)
{
	if (inherit(mapping.site_index, mapping.sites * sizeof(uint32_t)) < 0 ||
	    inherit(mapping.module_index, mapping.modules * sizeof(uint32_t)) < 0 ||
	    inherit(mapping.gates, mapping.sites) < 0 || inherit_switches() < 0)
		return -ENOMEM;
	return inherit(mapping.heap, mapping.heap_used);
}

static void *region_at(void *base, enum region_type type)
{
	return (char *)base + layout.regions[type - 1].offset;
}

static void find_regions(void *base)
{
	mapping.control = region_at(base, REGION_CONTROL);
	mapping.gates = region_at(base, REGION_GATES);
	mapping.site_index = region_at(base, REGION_SITES);
	mapping.module_index = region_at(base, REGION_MODULES);
	mapping.heap = region_at(base, REGION_HEAP);
	mapping.slots = region_at(base, REGION_THREADS);
	mapping.homes = region_at(base, REGION_HOMES);
	mapping.pool = region_at(base, REGION_POOL);
	mapping.free_hints = region_at(base, REGION_FREE_HINTS);
	mapping.full_queue = region_at(base, REGION_FULL_QUEUE);
	mapping.requests = region_at(base, REGION_REQUESTS);
	mapping.switches = region_at(base, REGION_SWITCHES);
	if (layout.regions[REGION_FAULT - 1].count)
		mapping.fault = region_at(base, REGION_FAULT);
	publish(&mapping.header, base);
}

static int write_header(void)
{
	layout.magic = SEGMENT_MAGIC;
	layout.version = SEGMENT_VERSION;
	layout.header_size = sizeof(layout);
	memcpy(layout.parent, layout.process, PROCESS_ID_SIZE);
	if (sys(getrandom, layout.process, PROCESS_ID_SIZE, GRND_INSECURE) != PROCESS_ID_SIZE)
		return -EIO;
	layout.pid = (uint32_t)sys(getpid);
	if ((int32_t)layout.pid < 0)
		return -EPERM;
	layout.fd = mapping.fd;
	layout.clock = mapping.clock;
	layout.start_monotonic = monotonic_now();
	layout.start_tick = mapping_tick();
	*mapping.header = layout;
	mapping.control->sites = mapping.sites;
	mapping.control->modules = mapping.modules;
	return 0;
}

static int map_file(void)
{
	void *base;

	if (mapping.header && inherit_tables() < 0)
		return -ENOMEM;
	base = sys_map(mapping.header, mapping.size, PROT_READ | PROT_WRITE,
		       MAP_SHARED | (mapping.header ? MAP_FIXED : 0), mapping.fd);
	if (!base ||
	    (mapping.blob_pages && !map_ring(mapping.blob_pages, blobs_size(), mapping.fd)))
		return -ENOMEM;
	sys(madvise, base, mapping.size, MADV_DONTDUMP);
	if (!mapping.header)
		mapping_note_sparse(base, mapping.size);
	find_regions(base);
	return write_header();
}

int mapping_create(uint64_t pool_size)
{
	uint64_t allowed = mapping.header ? sys_limit(RLIMIT_FSIZE) : size_allowed();
	int error;

	mapping_close_descriptor();
	if (!mapping.header) {
		choose_layout(pool_size, allowed);
		mapping.clock = choose_clock();
	}
	/* A child can have lower limits than its parent started with. */
	if (!mapping.blob_pages)
		add_blobs();
	if ((mapping.header ? file_size() : mapping.size) > allowed)
		return -EFBIG;
	if ((error = create_file()) == 0)
		error = map_file();
	if (error < 0 && mapping.fd >= 0) {
		sys(close, mapping.fd);
		mapping.fd = -1;
	}
	return error;
}

int mapping_descriptor(void)
{
	struct stat status = { 0 };
	int fd = peek(&mapping.fd);

	if (fd < 0 || sys(fstat, fd, &status) < 0)
		return -1;
	return status.st_dev == mapping.device && status.st_ino == mapping.inode ? fd : -1;
}

void mapping_close_descriptor(void)
{
	int fd = mapping_descriptor();

	poke(&mapping.fd, -1);
	if (fd >= 0)
		sys(close, fd);
}

void mapping_note_sparse(const void *start, size_t size)
{
	uint32_t count = mapping.sparse_count;

	if (count == SPARSE_MAX)
		return;
	mapping.sparse[count] = (struct extent){ (uintptr_t)start, (uintptr_t)start + size };
	publish(&mapping.sparse_count, count + 1);
}

uint64_t monotonic_now(void)
{
	struct timespec now = { 0 };

	vdso_clock_gettime(peek(&mapping.coarse_clock) ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC,
			   &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint32_t heap_allocate(size_t size)
{
	uint32_t offset = peek(&mapping.heap_used);

	size = (size + 7) & ~(size_t)7;
	do {
		if (size > mapping.heap_size - offset)
			return 0;
	} while (!transition(&mapping.heap_used, &offset, offset + (uint32_t)size));
	return offset;
}

struct segment_text heap_put(uint32_t *offset, const void *data, size_t size)
{
	struct segment_text text = { *offset, (uint32_t)size };

	memcpy(mapping.heap + text.offset, data, size);
	*offset += text.length;
	return text;
}

bool heap_equals(struct segment_text text, const void *data, size_t size)
{
	return text.length == size && text.offset + size <= mapping.heap_size &&
	       memcmp(mapping.heap + text.offset, data, size) == 0;
}

bool take_number(uint32_t *counter, uint32_t limit, uint32_t *number)
{
	*number = peek(counter);
	do {
		if (*number >= limit)
			return false;
	} while (!transition(counter, number, *number + 1));
	return true;
}
