// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "network.h"

struct sysctl {
	enum host host;
	char path[96];
	char value[64];
};

static void write_sysctl(const void *data)
{
	const struct sysctl *sysctl = data;
	int fd;

	host_enter(sysctl->host);
	fd = open(sysctl->path, O_WRONLY);
	expect(write(fd, sysctl->value, strlen(sysctl->value)) > 0);
	close(fd);
}

void network_sysctl(enum host host, const char *name, const char *value)
{
	struct sysctl sysctl = { .host = host };
	int fd;

	snprintf(sysctl.path, sizeof(sysctl.path), "/proc/sys/net/ipv4/%s",
		 name);
	host_enter(host);
	fd = open(sysctl.path, O_RDONLY);
	expect(read(fd, sysctl.value, sizeof(sysctl.value) - 1) > 0);
	close(fd);
	defer(write_sysctl, &sysctl, sizeof(sysctl));
	snprintf(sysctl.value, sizeof(sysctl.value), "%s", value);
	write_sysctl(&sysctl);
}

static int mtu_request(enum host host, unsigned long command, int mtu)
{
	struct ifreq request = { .ifr_mtu = mtu };
	int fd;

	snprintf(request.ifr_name, IFNAMSIZ, "%s", host_netdev(host));
	host_enter(host);
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	expect_ok(ioctl(fd, command, &request));
	close(fd);
	return request.ifr_mtu;
}

static void write_mtu(const void *data)
{
	const int *mtu = data;

	mtu_request(HOST_A, SIOCSIFMTU, *mtu);
	mtu_request(HOST_B, SIOCSIFMTU, *mtu);
}

void network_mtu(int mtu)
{
	int old = mtu_request(HOST_A, SIOCGIFMTU, 0);

	defer(write_mtu, &old, sizeof(old));
	write_mtu(&mtu);
}
