#include <netinet/in.h>

#include "common/util/os.h"
#include "tests/support/peer.h"
#include "tests/support/test.h"

Test(address, every_form_is_read)
{
	static const char *const cases[][2] = {
		{ "web-3", "web-3:7420" },
		{ "web-3.example:1", "web-3.example:1" },
		{ ":0", ":0" },
		{ "127.0.0.1:65535", "127.0.0.1:65535" },
		{ "::1", "[::1]:7420" },
		{ "::1:80", "[::1:80]:7420" },
		{ "[::1]", "[::1]:7420" },
		{ "[fe80::1%eth0]:9", "[fe80::1%eth0]:9" },
	};
	char text[ADDRESS_TEXT_MAX];
	struct address address;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int(address_parse(cases[i][0], &address), 0);
		cr_assert_str_eq(address_format(&address, text), cases[i][1]);
	}
}

TEST(address, anything_else_is_refused)
{
	const char *const *cases =
		LIST("", ":", "a:", "a:65536", "a:-1", "a:+1", "a:1x", "a:b:c", "a b", "-a", "a/b",
		     "[::1", "[::1]7", "[::1]:", "::1]", "[a]", "[]", "::1%", "tcp://a",
		     "a:99999999999999999999999", textf("%0256d", 0));
	struct address address;

	for (; *cases; cases++)
		cr_assert_eq(address_parse(*cases, &address), -EINVAL, "%s", *cases);
}

TEST(address, a_name_is_dialed_at_whichever_address_listens)
{
	struct sockaddr_in bound = { .sin_family = AF_INET,
				     .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + WAIT_SECONDS * NS_PER_S;
	AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM, 0), connected = -1;
	struct address address = { .host = "127.0.0.1" };
	socklen_t size = sizeof(bound);
	char text[ADDRESS_TEXT_MAX];

	assert_int(bind(listener, (struct sockaddr *)&bound, size), 0);
	assert_int(getsockname(listener, (struct sockaddr *)&bound, &size), 0);
	address.port = ntohs(bound.sin_port);
	assert_int(peer_connect(&address, deadline), -ECONNREFUSED);

	assert_int(listen(listener, 1), 0);
	strcpy(address.host, "localhost");
	connected = peer_connect(&address, deadline);
	assert_int(getpeername(connected, (struct sockaddr *)&bound, &size), 0);
	cr_assert_str_eq(address_format_socket((struct sockaddr *)&bound, size, text),
			 textf("127.0.0.1:%u", address.port));
}
