/* The .deb's life, with the real dpkg and systemd, on a machine whose /usr is an overlay. */
#include "tests/support/installed.h"
#include "tests/support/machine.h"

#define CONFFILE "/etc/flightrec/flightrec.conf"

static const char *within(const char *script)
{
	return inside_ok("bash", "-euo", "pipefail", "-c", script)->out;
}

static void make_package(void)
{
	shell("umask 077; cpack --config '" BUILD_DIR "/CPackConfig.cmake' -B packages\n"
	      "mv packages/flightrec_" FLIGHTREC_VERSION "_*.deb old.deb");
	assert_contains(shell("dpkg-deb --field old.deb Depends"), "libbpf");
}

/*
 * dpkg sees the host's packages as installed. systemd must not see the host's units, so it gets the
 * folder of packaged ones only once the overlay hides those. The overlay also hides any policy of
 * the host's against starting services.
 */
static void boot_debian(void)
{
	machine_boot_bare("/packaged-units", NULL);
	shell("mkdir -p machine/var/lib/dpkg/{info,updates}\n"
	      "cp /var/lib/dpkg/status machine/var/lib/dpkg\n"
	      "cp /var/lib/dpkg/info/{format,*.list} machine/var/lib/dpkg/info\n"
	      "cp *.deb machine");
	within("mkdir /upper /work\n"
	       "mount -t overlay -o lowerdir=/usr,upperdir=/upper,workdir=/work overlay /usr\n"
	       "rm -rf /usr/lib/systemd/system/* /usr/sbin/policy-rc.d\n"
	       "ln -s /usr/lib/systemd/system /packaged-units");
}

static void start_recorded_service(void)
{
	machine_write("/etc/systemd/system/doomed.service", "[Service]\nExecStart=sleep 1000\n");
	within("install -D /usr/share/flightrec/preload.conf"
	       " /etc/systemd/system/doomed.service.d/preload.conf\n"
	       "systemctl daemon-reload; systemctl start doomed");
	WAIT_UNTIL(strstr(inside("flightrec", "status")->out, "sleep"));
}

static void install(void)
{
	inside_ok("dpkg", "--install", "/old.deb");
	inside_ok("test", "-f", "/usr/share/man/man1/flightrec.1.gz");
	inside_ok("test", "-f", "/usr/share/flightrec/flightrec-gdb.py");
	/* A service that was never switched on is not missed. */
	cr_assert_str_eq(within("HOME=/none setpriv --reuid=65534 --regid=65534 --clear-groups"
				" flightrec list 2>&1"),
			 "flightrec: no snapshots\n");
	cr_assert_str_eq(machine_property("flightrecd.socket", "ActiveState"), "inactive");
	inside_ok("systemctl", "enable", "--now", "flightrecd.socket");
}

static void upgrade(void)
{
	const char *recorder = machine_property("flightrecd", "MainPID");
	const char *socket = machine_property("flightrecd.socket", "InvocationID");

	machine_write(CONFFILE, "[node]\nname = edited\n");
	inside_ok("dpkg", "--install", "/new.deb");
	cr_assert_str_eq(machine_property("flightrecd", "ActiveState"), "active");
	cr_assert_str_neq(machine_property("flightrecd", "MainPID"), recorder);
	cr_assert_str_eq(machine_property("flightrecd.socket", "InvocationID"), socket);
}

static void remove_and_purge(void)
{
	inside_ok("dpkg", "--remove", "flightrec");
	cr_assert_str_eq(machine_property("flightrecd", "ActiveState"), "inactive");
	cr_assert_str_eq(machine_property("flightrecd.socket", "ActiveState"), "inactive");
	assert_int(snapshot_count(), 1);
	inside_ok("test", "-f", CONFFILE);

	cr_assert_str_empty(inside_ok("dpkg", "--purge", "flightrec")->err);
	const char *left = within("find /upper /etc /var /run -name '*flightrec*'");
	cr_assert_str_empty(left, "left behind:\n%s", left);
}

TEST(deb, installs_upgrades_and_purges)
{
	make_package();
	shell("dpkg-deb --raw-extract old.deb next\n"
	      "sed -i 's/^Version: .*/&+next/' next/DEBIAN/control\n"
	      "dpkg-deb --root-owner-group -Znone --build next new.deb");
	boot_debian();
	install();
	start_recorded_service();
	cr_assert_str_eq(within("stat -c '%U:%G %a' /var/lib/flightrec"),
			 "flightrec:flightrec 750\n");
	upgrade();

	/* The new recorder has the program that the old one took, and the edited settings. */
	WAIT_UNTIL(strstr(inside("flightrec", "status")->out, "sleep"));
	inside_ok("systemctl", "kill", "--signal=SEGV", "doomed");
	WAIT_UNTIL(snapshot_count() == 1);
	cr_assert_str_eq(json_text(json_parse(within("flightrec show --json")), "node"), "edited");
	remove_and_purge();
}
