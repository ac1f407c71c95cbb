// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* TCP sockets, for the control connection and for the TCP tests. */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench.h"

static void set_option(int fd, int level, int name, int value)
{
	must(setsockopt(fd, level, name, &value, sizeof(value)), "setsockopt");
}

/* Accepted sockets inherit these options. */
static int new_socket(int family)
{
	int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	if (family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	return fd;
}

static int give_up(int fd)
{
	int error = errno;

	if (fd >= 0)
		close(fd);
	errno = error;
	return -1;
}

int net_listen(const union address *address)
{
	int fd = new_socket(address->any.sa_family);

	if (fd < 0 || bind(fd, &address->any, sizeof(*address)) ||
	    listen(fd, SOMAXCONN))
		return give_up(fd);
	return fd;
}

int net_connect(const union address *address)
{
	int fd = new_socket(address->any.sa_family);

	if (fd < 0 || connect(fd, &address->any, sizeof(*address)))
		return give_up(fd);
	return fd;
}

int net_accept(int listener)
{
	return must(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "accept");
}

static int try_host(const char *host, uint16_t port, enum side side)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *list;
	int error, fd = -1;
	char service[6];

	snprintf(service, sizeof(service), "%u", port);
	error = getaddrinfo(host, service, &hints, &list);
	if (error)
		errx(EXIT_FAILURE, "%s: %s", host, gai_strerror(error));
	for (struct addrinfo *at = list; at && fd < 0; at = at->ai_next) {
		union address address = {};

		memcpy(&address, at->ai_addr, at->ai_addrlen);
		fd = side == SERVER ? net_listen(&address) :
				      net_connect(&address);
	}
	freeaddrinfo(list);
	return fd;
}

/* Connects or listens. Without @host, a server listens on every address. */
int net_open(const char *host, uint16_t port, enum side side)
{
	int fd = try_host(host ?: "::", port, side);

	if (fd < 0 && !host && errno == EAFNOSUPPORT)
		fd = try_host("0.0.0.0", port, side);
	if (fd < 0)
		err(EXIT_FAILURE, "cannot %s %s, port %u",
		    side == SERVER ? "listen on" : "connect to",
		    host ?: "all addresses", port);
	return fd;
}

/* The server's end of the control connection @fd, one port higher. */
union address net_server_address(int fd, enum side side)
{
	union address address = {}, v4 = { .v4.sin_family = AF_INET };
	socklen_t size = sizeof(address);

	if (side == SERVER)
		must(getsockname(fd, &address.any, &size), "getsockname");
	else
		must(getpeername(fd, &address.any, &size), "getpeername");
	/* Both families keep the port in the same place. */
	address.v4.sin_port = htons(ntohs(address.v4.sin_port) + 1);
	if (address.any.sa_family == AF_INET ||
	    !IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr))
		return address;

	/* rdma_cm finds no device for a mapped address. */
	v4.v4.sin_port = address.v6.sin6_port;
	v4.v4.sin_addr.s_addr = address.v6.sin6_addr.s6_addr32[3];
	return v4;
}

static size_t bytes_moved(ssize_t result)
{
	if (!result || (result < 0 && (errno == ECONNRESET || errno == EPIPE)))
		errx(EXIT_FAILURE, "the peer has gone; see its output");
	if (result < 0 && errno != EAGAIN && errno != EINTR)
		err(EXIT_FAILURE, "lost the connection");
	return result < 0 ? 0 : result;
}

void net_send(int fd, const void *data, size_t size, bool busy_poll)
{
	int flags = MSG_NOSIGNAL | (busy_poll ? MSG_DONTWAIT : 0);

	for (size_t done = 0; done < size;)
		done += bytes_moved(send(fd, data + done, size - done, flags));
	watchdog_feed();
}

void net_receive(int fd, void *data, size_t size, bool busy_poll)
{
	int flags = busy_poll ? MSG_DONTWAIT : 0;

	for (size_t done = 0; done < size;)
		done += bytes_moved(recv(fd, data + done, size - done, flags));
	watchdog_feed();
}
