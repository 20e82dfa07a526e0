#include "daemon/recorder/reaper.h"

#include <signal.h>
#include <sys/wait.h>

#include "common/util/base.h"

static pid_t *dying;
static size_t count, capacity;

void reaper_dispose(pid_t child)
{
	if (waitpid(child, NULL, WNOHANG) != 0)
		return;
	kill(child, SIGKILL);
	if (ARRAY_RESERVE(dying, capacity, count + 1) == 0)
		dying[count++] = child;
}

void reaper_tend(void)
{
	for (size_t i = count; i-- > 0;)
		if (waitpid(dying[i], NULL, WNOHANG) != 0)
			dying[i] = dying[--count];
}
