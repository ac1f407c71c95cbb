// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* tunnel NETDEV: carries packets between the tun netdevs of that name. */
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/host.h"

static struct pollfd attach(enum host host, const char *netdev)
{
	struct ifreq request = { .ifr_flags = IFF_TUN | IFF_NO_PI };
	int fd;

	host_enter(host);
	fd = open("/dev/net/tun", O_RDWR);
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", netdev);
	expect_ok(ioctl(fd, TUNSETIFF, &request));
	return (struct pollfd){ .fd = fd, .events = POLLIN };
}

static void relay(int from, int to)
{
	static char packet[1 << 16];
	ssize_t size = read(from, packet, sizeof(packet));

	expect(size > 0);
	expect_eq(write(to, packet, size), size);
}

int main(int argc, char **argv)
{
	struct pollfd ends[2];

	expect_eq(argc, 2);
	ends[0] = attach(HOST_A, argv[1]);
	ends[1] = attach(HOST_B, argv[1]);
	while (poll(ends, 2, -1) > 0)
		for (int i = 0; i < 2; i++)
			if (ends[i].revents)
				relay(ends[i].fd, ends[!i].fd);
	fail("poll: %m");
}
