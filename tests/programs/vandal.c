/*
 * A broken client: `vandal ACT [SEED]`. It records like any other, and then does to its own
 * segment, or to the socket in FLIGHTREC_SOCKET, what the table at the end says. It prints "done"
 * and waits for the end of its input.
 */
#include <err.h>
#include <fcntl.h>
#include <flightrec/flightrec.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/shm/meeting.h"
#include "proto/shm/segment.h"

#define PAGE 4096
#define PASSED_MAX 8
#define PAGES_MAX 1024

static struct segment_header header;
static uint8_t *base;
static size_t size;

static uint64_t random_word(void)
{
	return (uint64_t)mrand48() << 32 ^ (uint32_t)mrand48();
}

static size_t random_below(size_t limit)
{
	return random_word() % limit;
}

static void record(void)
{
	for (int i = 0; i < 1000; i++) {
		FREC_BEGIN("outer", "%d", i);
		FREC_EVENT("filler", "%d %s", i, "some text");
		if (i % 100)
			FREC_END();
	}
}

static void find_segment(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512] = "";
	struct stat status;

	while (!strstr(line, "/memfd:flightrec"))
		if (!maps || !fgets(line, sizeof(line), maps))
			errx(1, "there is no segment");
	fclose(maps);
	base = (uint8_t *)strtoul(line, NULL, 16);
	memcpy(&header, base, sizeof(header));
	if (fstat(header.fd, &status) < 0)
		err(1, "cannot find the segment's descriptor");
	size = (size_t)status.st_size;
	/* The library maps only the part before the blobs. */
	base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, header.fd, 0);
}

static struct segment_region *region(enum region_type type)
{
	return &header.regions[type - 1];
}

static struct segment_control *control_of(uint8_t *segment)
{
	return (struct segment_control *)(segment + region(REGION_CONTROL)->offset);
}

static bool input_has_ended(int milliseconds)
{
	return poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, milliseconds) != 0;
}

static void say(const char *text)
{
	puts(text);
	fflush(stdout);
}

static int connect_recorder(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("FLIGHTREC_SOCKET");
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	if (!path)
		errx(1, "FLIGHTREC_SOCKET is not set");
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		err(1, "cannot connect");
	return fd;
}

/* Returns once the recorder has hung up, which is when it has decided. */
static void offer(int passed, size_t copies)
{
	struct wire_header message = { 0, WIRE_OFFER, WIRE_VERSION };
	_Alignas(struct cmsghdr) char space[CMSG_SPACE(PASSED_MAX * sizeof(int))] = { 0 };
	struct msghdr envelope = { .msg_iov = &(struct iovec){ &message, sizeof(message) },
				   .msg_iovlen = 1,
				   .msg_control = space,
				   .msg_controllen = CMSG_SPACE(copies * sizeof(int)) };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&envelope);
	int fd = connect_recorder();

	*rights = (struct cmsghdr){ CMSG_LEN(copies * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	for (size_t i = 0; i < copies; i++)
		memcpy(CMSG_DATA(rights) + i * sizeof(int), &passed, sizeof(int));
	if (sendmsg(fd, &envelope, 0) < 0)
		err(1, "cannot offer");
	poll(&(struct pollfd){ .fd = fd }, 1, -1);
	close(fd);
}

/* An empty segment with the present header. */
static int forge(size_t bytes, int seals)
{
	int fd = memfd_create("forged", MFD_ALLOW_SEALING);

	if (ftruncate(fd, (off_t)bytes) < 0 || pwrite(fd, &header, sizeof(header), 0) < 0 ||
	    fcntl(fd, F_ADD_SEALS, seals) < 0)
		err(1, "cannot forge a segment");
	return fd;
}

static uint64_t spoil(uint64_t word)
{
	switch (random_below(6)) {
	case 0:
		return random_word();
	case 1:
		return word ^ UINT64_C(1) << random_below(64);
	case 2:
		return word + random_below(17) - 8;
	case 3:
		return word ^ (uint64_t)UINT32_MAX << 32 * random_below(2);
	case 4:
		return random_below(256) << 8 * random_below(8);
	default:
		return -random_below(2);
	}
}

/* The start of a region or of an element is where most of the meaning is. */
static void scribble_once(void)
{
	const struct segment_region *target = &header.regions[random_below(header.region_count)];
	size_t element = target->stride < 64 ? random_below(256) : random_below(4);
	size_t within = random_below(random_below(2) ? 128 : target->stride);
	size_t at = random_below(32) ? target->offset + element * target->stride + within
				     : random_below(sizeof(header));
	volatile uint64_t *word = (uint64_t *)(base + at % size / 8 * 8);

	*word = spoil(*word);
}

static void scribble(void)
{
	for (int i = 0; i < 300; i++)
		scribble_once();
}

static void punch(void)
{
	const struct segment_region *target = &header.regions[random_below(header.region_count)];

	fallocate(header.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		  (off_t)(target->offset + random_below(4) * PAGE),
		  (off_t)(1 + random_below(64 * PAGE)));
}

/* Each round puts the pages back, with the records moved on, so that there is more to read.
 */
static void keep_on(void (*harm)(void))
{
	static uint8_t pages[PAGES_MAX][PAGE];
	static off_t places[PAGES_MAX];
	struct segment_block *pool = (struct segment_block *)(base + region(REGION_POOL)->offset);
	size_t count = 0;

	for (off_t at = 0; count < PAGES_MAX && (at = lseek(header.fd, at, SEEK_DATA)) >= 0;
	     at += PAGE) {
		places[count] = at;
		memcpy(pages[count++], base + at, size - at < PAGE ? size - at : PAGE);
	}
	for (uint64_t round = 1; !input_has_ended(1); round++) {
		for (size_t i = 0; i < count; i++)
			memcpy(base + places[i], pages[i],
			       size - places[i] < PAGE ? size - places[i] : PAGE);
		for (uint32_t i = 0; i < 4; i++) {
			struct segment_block *block =
				(void *)((char *)pool + (size_t)i * region(REGION_POOL)->stride);

			block->first += round << 16;
			block->state = block_state(round, BLOCK_FULL);
		}
		((struct segment_thread *)(base + region(REGION_THREADS)->offset))->position +=
			round << 16;
		harm();
		if (round == 300)
			say("done");
	}
	_exit(0);
}

static void scribble_a_little(void)
{
	for (int i = 0; i < 30; i++)
		scribble_once();
}

static void keep_scribbling(void)
{
	keep_on(scribble_a_little);
}

static void keep_punching(void)
{
	keep_on(punch);
}

static void boast(void)
{
	struct segment_control *control = control_of(base);

	control->lanes = control->blocks = control->beating_lanes = UINT32_MAX;
	control->dropped[DROP_NO_SITE] = UINT64_MAX;
	((struct segment_thread *)(base + region(REGION_THREADS)->offset))->position = INT64_MAX;
}

/* A second lane repeats the first records of the first, in the name of the same thread. */
static void impersonate(void)
{
	const struct segment_region *homes = region(REGION_HOMES), *slots = region(REGION_THREADS);
	struct segment_block *twin = (void *)(base + homes->offset + homes->stride);
	struct segment_thread *slot = (void *)(base + slots->offset + slots->stride);

	memcpy(twin, base + homes->offset, homes->stride);
	twin->lane = 1;
	slot->position = commit_records(twin->commit);
	__atomic_store_n(&control_of(base)->lanes, 2, __ATOMIC_RELEASE);
}

static void offer_directories(void)
{
	const struct segment_header sound = header;

	for (int i = 0; i < 200; i++) {
		uint64_t *word = (uint64_t *)&header + random_below(sizeof(header) / 8);
		int fd;

		header = sound;
		memcpy(header.process, &(uint64_t){ random_word() }, 8);
		*word = spoil(*word);
		offer(fd = forge(size, F_SEAL_SHRINK), 1);
		close(fd);
	}
}

static void offer_newer_formats(void)
{
	int fd;

	header.version++;
	offer(fd = forge(size, F_SEAL_SHRINK), 1);
	close(fd);
	header.version--;
	header.incompatible = 1;
	offer(fd = forge(size, F_SEAL_SHRINK), 1);
	close(fd);
}

static void offer_wrong_descriptors(void)
{
	int pipe_ends[2], huge = memfd_create("huge", MFD_HUGETLB | MFD_ALLOW_SEALING);

	if (pipe(pipe_ends) < 0)
		err(1, "cannot make a pipe");
	offer(pipe_ends[0], 1);
	offer(pipe_ends[1], PASSED_MAX);
	offer(open("/proc/self/exe", O_RDONLY), 1);
	offer(forge(size, F_SEAL_SHRINK), 1); /* with an instance id that is taken */
	header.process[0]++;
	offer(forge(size, 0), 1);
	offer(forge(size, F_SEAL_SHRINK | F_SEAL_WRITE), 1);
	offer(forge(sizeof(header), F_SEAL_SHRINK), 1);
	offer(forge((size_t)1 << 40, F_SEAL_SHRINK), 1);
	fcntl(huge, F_ADD_SEALS, F_SEAL_SHRINK);
	offer(huge < 0 ? pipe_ends[0] : huge, 1);
}

static void offer_the_parents(void)
{
	int segment = dup(header.fd);

	if (fork() == 0) {
		offer(segment, 1);
		say("offered");
		_exit(0);
	}
}

static void send_garbage(void)
{
	for (int i = 0; i < 100; i++) {
		struct {
			struct wire_header header;
			uint64_t body[32];
		} message = { .header = { random_below(300), WIRE_REQUEST, WIRE_VERSION } };
		int fd = connect_recorder();

		for (size_t j = 0; j < 32; j++)
			message.body[j] = random_word();
		send(fd, i % 2 ? (void *)&message : message.body, random_below(256), MSG_NOSIGNAL);
		close(fd);
	}
}

static void send_nothing(void)
{
	for (int i = 0; i < 400; i++)
		connect_recorder();
}

static void begin_requests(void)
{
	for (int i = 0; i < 100; i++)
		send(connect_recorder(), "\1", 1, MSG_NOSIGNAL);
}

static void ask(void)
{
	for (uint32_t i = 1; i <= 20; i++) {
		frec_snapshot("again");
		while (__atomic_load_n(&control_of(base)->requests_done, __ATOMIC_ACQUIRE) < i)
			usleep(1000);
	}
}

static const struct act {
	const char *name;
	void (*act)(void);
} acts[] = {
	{ "scribble", scribble },
	{ "keep-scribbling", keep_scribbling },
	{ "keep-punching", keep_punching },
	{ "boast", boast }, /* of marks and counts that are not true */
	{ "impersonate", impersonate },
	{ "directories", offer_directories },       /* segments with a damaged header */
	{ "descriptors", offer_wrong_descriptors }, /* nine of them */
	{ "parents", offer_the_parents },           /* a child offers its parent's segment */
	{ "newer", offer_newer_formats },           /* two segments */
	{ "garbage", send_garbage },
	{ "nothing", send_nothing },
	{ "stutter", begin_requests },
	{ "ask", ask }, /* for twenty snapshots */
};

int main(int argc, char **argv)
{
	srand48(argc > 2 ? strtol(argv[2], NULL, 10) : 0);
	record();
	find_segment();
	while (!__atomic_load_n(&control_of(base)->recorder, __ATOMIC_ACQUIRE))
		usleep(1000);
	for (size_t i = 0; argc > 1 && i < sizeof(acts) / sizeof(*acts); i++)
		if (strcmp(argv[1], acts[i].name) == 0) {
			acts[i].act();
			say("done");
			input_has_ended(-1);
			/* The library would trip over what has been done to it. */
			_exit(0);
		}
	errx(2, "no such act");
}
