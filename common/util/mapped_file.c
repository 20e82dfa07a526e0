#include "common/util/mapped_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/util/base.h"

int open_regular_file(const char *path)
{
	AUTO_CLOSE int place = open(path, O_PATH | O_CLOEXEC);
	struct stat status;
	char link[32];
	int fd;

	if (place < 0 || fstat(place, &status) < 0)
		return last_error();
	if (!S_ISREG(status.st_mode))
		return -EINVAL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
	/* A lease would make the open wait. */
	fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? last_error() : fd;
}

static bool own_map_shows(const void *address, uint64_t device, uint64_t inode)
{
	CLEANUP(fclosep) FILE *maps = fopen("/proc/self/maps", "re");
	AUTO_FREE char *line = NULL;
	char identity[64];
	size_t size = 0;

	snprintf(identity, sizeof(identity), " %02x:%02x %llu ", major(device), minor(device),
		 (unsigned long long)inode);
	while (maps && getline(&line, &size, maps) > 0)
		if (strtoull(line, NULL, 16) == (uintptr_t)address)
			return strstr(line, identity);
	return false;
}

/* On btrfs and overlayfs, stat() and the map name different devices. Mapping it tells. */
bool file_is_mapped_as(int fd, uint64_t device, uint64_t inode)
{
	struct stat status;
	void *address;
	bool same;

	if (fstat(fd, &status) < 0 || status.st_ino != inode)
		return false;
	if (status.st_dev == device)
		return true;
	if ((address = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED)
		return false;
	same = own_map_shows(address, device, inode);
	munmap(address, 1);
	return same;
}
