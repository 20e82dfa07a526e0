#include "daemon/recorder/procfs/task.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "common/util/base.h"
#include "common/util/os.h"

#define STATUS_SIZE_MAX (1 << 20) /* it lists the groups */
#define NUMBERS_MAX 33            /* of nested pid namespaces */

/* The numbers on the line that starts with key. Returns how many. */
static size_t read_numbers(const char *text, const char *key, long numbers[NUMBERS_MAX])
{
	char *at = strstr(text, key);
	size_t count = 0;

	numbers[0] = 0;
	for (at = at ? at + strlen(key) : NULL; at && *at == '\t' && count < NUMBERS_MAX;)
		numbers[count++] = strtol(at, &at, 10);
	return count;
}

static pid_t read_last_id(const char *text, const char *key)
{
	long numbers[NUMBERS_MAX];
	size_t count = read_numbers(text, key, numbers);

	return count ? (pid_t)numbers[count - 1] : 0;
}

int task_open_process(int pidfd, pid_t *pid)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	AUTO_CLOSE int folder = -1;
	char path[64];
	pid_t number;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", pidfd);
	if (read_file(AT_FDCWD, path, STATUS_SIZE_MAX, &text) < 0 ||
	    (number = read_last_id(buffer_string(&text), "\nPid:")) <= 0)
		return -ESRCH;
	snprintf(path, sizeof(path), "/proc/%d", (int)number);
	if ((folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return errno == ENOENT ? -ESRCH : last_error();
	/* If it is still there, the number was its own when the folder was opened. */
	if (pidfd_send_signal(pidfd, 0, NULL, 0) < 0 && errno != EPERM)
		return -ESRCH;
	*pid = number;
	return take_fd(&folder);
}

int task_read(int process, pid_t tid, struct task *task)
{
	CLEANUP(buffer_free) struct buffer file = { 0 };
	const char *text, *state;
	long uids[NUMBERS_MAX];
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "task/%d/status", (int)tid);
	if (fstatat(process, path, &status, 0) < 0 ||
	    read_file(process, path, STATUS_SIZE_MAX, &file) < 0)
		return -ESRCH;
	text = buffer_string(&file);
	if (!(state = strstr(text, "\nState:\t")) || read_numbers(text, "\nUid:", uids) != 4)
		return -ESRCH;
	*task = (struct task){
		.state = state[strlen("\nState:\t")],
		.process = read_last_id(text, "\nTgid:"),
		.tracer = read_last_id(text, "\nTracerPid:"),
		.own_tid = read_last_id(text, "\nNSpid:"),
		.uid = (uid_t)uids[1],
		.has_one_uid = uids[0] == uids[1] && uids[2] == uids[1] && uids[3] == uids[1],
		.has_memory = strstr(text, "\nVmSize:") != NULL,
		/* The kernel gives the files of one that is not to root. */
		.is_dumpable = status.st_uid == (uid_t)uids[1],
	};
	if (!task->own_tid)
		task->own_tid = tid;
	return 0;
}

ssize_t task_list(int process, pid_t **tids)
{
	AUTO_CLOSE int fd = openat(process, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	AUTO_FREE pid_t *list = NULL;
	size_t count = 0, capacity = 0;

	if (!folder)
		return errno == ENOENT ? -ESRCH : last_error();
	take_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_name[0] == '.')
			continue;
		if (ARRAY_RESERVE(list, capacity, count + 1) < 0)
			return -ENOMEM;
		list[count++] = (pid_t)strtol(entry->d_name, NULL, 10);
	}
	*tids = TAKE(list);
	return (ssize_t)count;
}

int task_read_process(int process, struct task *task)
{
	AUTO_FREE pid_t *tids = NULL;
	ssize_t count = task_list(process, &tids);

	for (ssize_t i = 0; tids && i < count; i++)
		if (task_read(process, tids[i], task) == 0 && !task_has_exited(task))
			return 0;
	return count < 0 ? (int)count : -ESRCH;
}
