#include "cli/run/preload.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "cli/run/obstacle.h"
#include "common/net/place.h"
#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/os.h"
#include "common/util/path.h"

#define SHIM_NAME "libflightrec-preload.so"
#define SHIM_SIZE_MAX (64u << 20)
#define SEPARATORS " :"

/* The loader splits LD_PRELOAD, expands $LIB and the like in it, and has no way to quote. */
static bool can_be_named(const char *path)
{
	return !strpbrk(path, SEPARATORS "$");
}

static bool serves_every_user(const char *shim)
{
	AUTO_FREE char *folder = path_folder(shim);
	struct stat status;

	return geteuid() != 0 || (folder && place_is_public(folder) && stat(shim, &status) == 0 &&
				  status.st_mode & S_IROTH);
}

static bool can_hold_copy(const char *folder)
{
	struct statvfs mount;

	return can_be_named(folder) && statvfs(folder, &mount) == 0 &&
	       !(mount.f_flag & ST_NOEXEC) && (geteuid() != 0 || place_is_public(folder));
}

static int write_public(const char *path, const struct buffer *content)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || fchmod(fd, 0644) < 0)
		return last_error();
	return write_at(fd, content->data, content->size, 0);
}

static int copy_under(struct preload *preload, const char *parent, const struct buffer *content)
{
	AUTO_FREE char *real = realpath(parent, NULL);
	AUTO_FREE char *folder = real ? path_append(real, "/flightrec-shim-XXXXXX") : NULL;
	int r;

	if (folder && !can_hold_copy(real))
		return -EACCES;
	if (!folder || !mkdtemp(folder))
		return last_error();
	preload->copy = path_append(folder, "/" SHIM_NAME);
	r = preload->copy && chmod(folder, 0711) == 0 ? write_public(preload->copy, content)
						      : last_error();
	if (r < 0 && preload->copy)
		preload_remove_copy(preload);
	else if (r < 0)
		rmdir(folder);
	return r;
}

static int make_copy(struct preload *preload, const char *shim)
{
	const char *parents[] = { getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm" };
	CLEANUP(buffer_free) struct buffer content = { 0 };
	int r = read_file(AT_FDCWD, shim, SHIM_SIZE_MAX, &content);

	if (r < 0)
		return r;
	for (size_t i = 0; !preload->copy && i < ARRAY_SIZE(parents); i++)
		if (parents[i])
			r = copy_under(preload, parents[i], &content);
	return r;
}

void preload_remove_copy(struct preload *preload)
{
	AUTO_FREE char *copy = TAKE(preload->copy);

	if (!copy)
		return;
	unlink(copy);
	*strrchr(copy, '/') = 0;
	rmdir(copy);
}

/* Another copy of the shim, as under a second `run`, would record every call again. */
static int put_first(const char *shim)
{
	const char *given = getenv("LD_PRELOAD");
	AUTO_FREE char *others = strdup(given ? given : "");
	CLEANUP(buffer_free) struct buffer list = { 0 };

	buffer_puts(&list, shim);
	for (char *rest = others, *path; (path = strsep(&rest, SEPARATORS));)
		if (*path && strcmp(basename(path), SHIM_NAME) != 0)
			buffer_printf(&list, ":%s", path);
	buffer_append(&list, "", 1);
	if (!others || list.failed)
		return -ENOMEM;
	return setenv("LD_PRELOAD", (char *)list.data, 1) < 0 ? last_error() : 0;
}

static int export_shim(struct preload *preload)
{
	AUTO_FREE char *expected = path_beside_program(BIN_TO_LIB "/" SHIM_NAME);
	AUTO_FREE char *shim = expected ? realpath(expected, NULL) : NULL;
	int r = 0;

	if (!shim)
		return log_errno(last_error(), "cannot find %s", expected ? expected : SHIM_NAME);
	if (!can_be_named(shim) || !serves_every_user(shim))
		r = make_copy(preload, shim);
	if (r < 0 && !can_be_named(shim))
		return log_errno(r, "LD_PRELOAD cannot name %s, and TMPDIR cannot take a copy",
				 shim);
	if ((r = put_first(preload->copy ? preload->copy : shim)) < 0)
		return log_errno(r, "cannot set the command's environment");
	return 0;
}

int preload_arrange(struct preload *preload, const char *exe)
{
	struct obstacle obstacle = { 0 };

	if (exe)
		obstacle_find(exe, &obstacle);
	if (obstacle.why)
		log_message("no libc calls can be recorded: %s %s; it is still watched",
			    obstacle.path, obstacle.why);
	return obstacle.rejects_shim ? 0 : export_shim(preload);
}
