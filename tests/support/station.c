#include "tests/support/station.h"

#include <arpa/inet.h>
#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>

#include "common/util/os.h"
#include "tests/support/certs.h"
#include "tests/support/test.h"

struct station *station_new(const char *name, const char *role, const char *host)
{
	struct station *station = sandbox_own(calloc(1, sizeof(*station)), free);

	*station = (struct station){ .name = name,
				     .store = sandbox_path(name),
				     .socket = sandbox_path(textf("%s.socket", name)),
				     .identity = identity_with(
					     role, name, .addresses = LIST(host, "localhost")),
				     .config = sandbox_path(textf("%s.conf", name)),
				     .collector = strcmp(role, "collector") == 0,
				     .network = -1 };
	station_configure(station, "");
	return station;
}

static int free_port(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(address);

	assert_int(bind(fd, (struct sockaddr *)&address, size), 0);
	assert_int(getsockname(fd, (struct sockaddr *)&address, &size), 0);
	return ntohs(address.sin_port);
}

struct station *station_listener(const char *name, const char *role, const char *host)
{
	/* An address of its own, so that no other test takes the port while it is down. */
	uint64_t bits = random_u64();
	const char *own = host ? host
			       : textf("127.%d.%d.%d", (int)(bits % 250 + 1), (uint8_t)(bits >> 8),
				       (int)((bits >> 16) % 250 + 1));
	struct station *station = station_new(name, role, own);

	station->address = textf("%s:%d", own, host ? 7420 : free_port());
	return station;
}

void station_configure(struct station *station, const char *text)
{
	const char *draft = textf("%s.new", station->config);

	file_write(draft, text, strlen(text));
	assert_int(rename(draft, station->config), 0);
	if (station->process && process_is_running(station->process))
		process_signal(station->process, SIGHUP);
}

static bool answers(struct station *station)
{
	if (!process_is_running(station->process))
		cr_assert_fail("%s did not start\n%s", station->name, station->process->err);
	return cli("status", "--dir", station->store, "--socket", station->socket)->code == 0;
}

struct station *station_start(struct station *station)
{
	const char *argv[20] = { FLIGHTRECD,      "--dir",         station->store,
				 "--socket",      station->socket, "--config",
				 station->config, "--identity",    station->identity };
	size_t count = 9;

	if (!strstr(file_read(station->config, NULL), "\nflush =")) {
		argv[count++] = "--set";
		argv[count++] = "store.flush=20ms";
	}
	if (station->collector)
		argv[count++] = "--collector";
	if (station->address) {
		argv[count++] = "--listen";
		argv[count++] = station->address;
	}
	if (station->upstreams) {
		argv[count++] = "--upstream";
		argv[count++] = station->upstreams;
	}
	if (station->network >= 0)
		assert_int(setns(station->network, CLONE_NEWNET), 0);
	station->process = spawn_with(.argv = argv, .prepare = station->prepare);
	WAIT_UNTIL(answers(station));
	return station;
}

void station_signal(struct station *station, int signal)
{
	assert_int(kill(-station->process->pid, signal), 0);
	if (signal == SIGKILL)
		process_wait(station->process);
}
