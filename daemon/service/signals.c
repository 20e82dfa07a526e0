#include "daemon/service/signals.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "common/util/base.h"

static void on_readable(void *user, uint32_t events)
{
	const struct signals *signals = user;
	struct signalfd_siginfo info;

	(void)events;
	if (read(signals->fd, &info, sizeof(info)) == sizeof(info))
		signals->handler(signals->user, (int)info.ssi_signo);
}

int signals_open(struct signals *signals, struct loop *loop,
		 void (*handler)(void *user, int number), void *user)
{
	sigset_t set;
	int fd, r;

	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	if ((fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
		return last_error();
	*signals = (struct signals){ .handler = handler, .user = user, .fd = fd };
	if ((r = loop_watch(loop, fd, POLLIN, on_readable, signals, &signals->source)) < 0)
		close(fd);
	return r;
}

void signals_close(struct signals *signals)
{
	if (!signals->source)
		return;
	loop_source_free(TAKE(signals->source));
	close(signals->fd);
}
