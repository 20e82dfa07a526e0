#include "daemon/recorder/procfs/procfs.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/util/base.h"

#define ENTRY_PATH_SIZE 96

static bool has_memory(pid_t pid, long tid)
{
	char path[ENTRY_PATH_SIZE], target;

	snprintf(path, sizeof(path), "/proc/%d/task/%ld/exe", (int)pid, tid);
	return readlink(path, &target, 1) > 0;
}

long procfs_find_thread(pid_t pid)
{
	CLEANUP(closedirp) DIR *threads = NULL;
	char path[ENTRY_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/task", (int)pid);
	if (has_memory(pid, pid) || errno != ENOENT || !(threads = opendir(path)))
		return pid;
	for (const struct dirent *entry; (entry = readdir(threads));) {
		long tid = strtol(entry->d_name, NULL, 10);

		if (has_memory(pid, tid))
			return tid;
	}
	return pid;
}

int procfs_maps_memfd(pid_t pid, ino_t inode)
{
	char path[ENTRY_PATH_SIZE], line[256], number[32];
	CLEANUP(fclosep) FILE *maps = NULL;

	snprintf(path, sizeof(path), "/proc/%d/task/%ld/maps", (int)pid, procfs_find_thread(pid));
	snprintf(number, sizeof(number), " %llu ", (unsigned long long)inode);
	if (!(maps = fopen(path, "re")))
		return errno == ENOENT ? -ESRCH : last_error();
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, number) && strstr(line, "/memfd:"))
			return 1;
	/* The list also ends early if the process dies while it is read. */
	return !ferror(maps) && pread(fileno(maps), line, 1, 0) == 1 ? 0 : -ESRCH;
}

bool procfs_has_descriptor(pid_t pid, int fd, ino_t inode)
{
	char path[ENTRY_PATH_SIZE];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%d/task/%ld/fd/%d", (int)pid, procfs_find_thread(pid),
		 fd);
	return stat(path, &status) == 0 && status.st_ino == inode;
}

int procfs_exe(pid_t pid, char path[PATH_MAX])
{
	char link[ENTRY_PATH_SIZE], *suffix;
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/%d/task/%ld/exe", (int)pid, procfs_find_thread(pid));
	if ((length = readlink(link, path, PATH_MAX - 1)) < 0)
		return last_error();
	path[length] = 0;
	suffix = strrchr(path, ' ');
	if (suffix && strcmp(suffix, " (deleted)") == 0)
		*suffix = 0;
	return 0;
}
