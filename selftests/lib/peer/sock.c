// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/pair.h"
#include "sock.h"

static void set_option(int fd, int level, int name, int value)
{
	expect_ok(setsockopt(fd, level, name, &value, sizeof(value)));
}

/* An accepted socket inherits all of this. */
static int open_socket(union address *address, struct sock_options options)
{
	struct timeval patience = { .tv_sec = PATIENCE_MS / 1000 };
	int fd = socket(address->any.sa_family, SOCK_STREAM, 0);
	socklen_t size = sizeof(*address);

	expect(fd >= 0);
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	if (options.reuse)
		set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (options.mss)
		set_option(fd, IPPROTO_TCP, TCP_MAXSEG, options.mss);
	if (options.buffer)
		set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, options.buffer);
	expect_ok(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience,
			     sizeof(patience)));
	expect_ok(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience,
			     sizeof(patience)));
	expect_ok(bind(fd, &address->any, size));
	expect_ok(getsockname(fd, &address->any, &size));
	return fd;
}

int sock_listen(union address *address, struct sock_options options)
{
	int fd = open_socket(address, options);

	expect_ok(listen(fd, 8));
	return fd;
}

int sock_accept(int listener)
{
	int fd = accept(listener, NULL, NULL);

	if (fd < 0)
		fail("no TCP connection came: %m");
	return fd;
}

int sock_connect(union address *from, const struct sockaddr *to,
		 struct sock_options options)
{
	int fd = open_socket(from, options);

	expect_ok(connect(fd, to, sizeof(*from)));
	return fd;
}

static void send_all(int fd, const void *data, size_t size, int flags)
{
	if (send(fd, data, size, flags | MSG_NOSIGNAL) != (ssize_t)size)
		fail("cannot send %zu bytes: %m", size);
}

void sock_send(int fd, const void *data, size_t size)
{
	send_all(fd, data, size, MSG_EOR);
}

void sock_trickle(int fd, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sock_send(fd, (const uint8_t *)data + i, 1);
}

void sock_send_last(int fd, const void *data, size_t size)
{
	send_all(fd, data, size, MSG_MORE);
	expect_ok(shutdown(fd, SHUT_WR));
}

void sock_receive(int fd, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = recv(fd, (uint8_t *)data + done, size - done, 0);

		if (got < 0)
			fail("%zu bytes are still due: %m", size - done);
		if (!got)
			fail("a FIN, with %zu bytes still due", size - done);
		done += got;
	}
}

void sock_reset(int fd)
{
	struct linger at_once = { .l_onoff = 1 };

	expect_ok(setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once,
			     sizeof(at_once)));
	expect_ok(close(fd));
}

static struct tcp_info query(int fd)
{
	struct tcp_info info = {};
	socklen_t size = sizeof(info);

	expect_ok(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size));
	return info;
}

size_t sock_mss(int fd)
{
	return query(fd).tcpi_snd_mss;
}

unsigned int sock_segments_received(int fd)
{
	return query(fd).tcpi_data_segs_in;
}

size_t sock_unread(int fd)
{
	int count;

	expect_ok(ioctl(fd, FIONREAD, &count));
	return count;
}

void check_fin(const char *where, int fd)
{
	uint8_t byte;
	ssize_t got = recv(fd, &byte, 1, 0);

	if (got < 0)
		fail_at(where, "no FIN: %m");
	if (got)
		fail_at(where, "data came in place of a FIN");
}

void check_rst(const char *where, int fd, int expected)
{
	struct pollfd errors_only = { .fd = fd };
	socklen_t size = sizeof(int);
	int error;

	if (poll(&errors_only, 1, PATIENCE_MS) != 1)
		fail_at(where, "no RST came");
	expect_ok(getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size));
	check_eq(where, "the socket's error", error, expected);
	check_eq(where, "bytes before the RST", sock_unread(fd), 0);
}

void check_silence(const char *where, int fd)
{
	if (readable_by(fd, now_ms() + QUIET_MS))
		fail_at(where, "%s came when nothing should",
			sock_unread(fd) ? "data" : "a FIN, RST or connection");
}
