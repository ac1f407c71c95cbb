// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The netdev. */
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "iplink.h"

static void ask(int fd, unsigned long command, struct ifreq request,
		const char *what)
{
	snprintf(request.ifr_name, IFNAMSIZ, "%s", config.netdev);
	if (ioctl(fd, command, &request))
		err(EXIT_FAILURE, "cannot %s %s", what, config.netdev);
}

static struct ifreq with_address(uint32_t address)
{
	struct sockaddr_in value = socket_address(address, 0);
	struct ifreq request = {};

	memcpy(&request.ifr_addr, &value, sizeof(value));
	return request;
}

/* The first call creates the netdev. The kernel keeps a flow to one queue. */
int tun_open_queue(void)
{
	short flags = IFF_TUN | IFF_NO_PI | IFF_MULTI_QUEUE;
	int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK);

	if (fd < 0)
		err(EXIT_FAILURE, "cannot open /dev/net/tun");
	ask(fd, TUNSETIFF, (struct ifreq){ .ifr_flags = flags }, "create");
	return fd;
}

void tun_bring_up(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (fd < 0)
		err(EXIT_FAILURE, "cannot open a socket");
	ask(fd, SIOCSIFMTU, (struct ifreq){ .ifr_mtu = LINK_MTU },
	    "set the MTU of");
	ask(fd, SIOCSIFADDR, with_address(config.inner), "set the address of");
	ask(fd, SIOCSIFNETMASK, with_address(config.netmask),
	    "set the netmask of");
	ask(fd, SIOCSIFFLAGS, (struct ifreq){ .ifr_flags = IFF_UP | IFF_NOARP },
	    "bring up");
	close(fd);
}
