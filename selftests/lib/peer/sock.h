/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The peer's TCP sockets. A call that cannot finish in time fails the case. */
#ifndef SELFTESTS_PEER_SOCK_H
#define SELFTESTS_PEER_SOCK_H

#include <errno.h>

#include "lib/host.h"

struct sock_options {
	int mss; /* the most to announce; otherwise the MTU decides */
	int buffer; /* for receiving; otherwise it grows as needed */
	bool reuse; /* a fixed port, which an earlier case may have left in use */
};

/* @address has its port filled in. */
int sock_listen(union address *address, struct sock_options options);
int sock_accept(int listener);
/* @from has its port filled in, unless it names one. */
int sock_connect(union address *from, const struct sockaddr *to,
		 struct sock_options options);

/* Starts a segment, and shares none with what is sent later. */
void sock_send(int fd, const void *data, size_t size);
/* A segment for each byte. */
void sock_trickle(int fd, const void *data, size_t size);
/* With a FIN in the same segment. */
void sock_send_last(int fd, const void *data, size_t size);
void sock_receive(int fd, void *data, size_t size);
void sock_reset(int fd);

size_t sock_mss(int fd);
size_t sock_unread(int fd);
unsigned int sock_segments_received(int fd);

/* No byte may come first. TCP tells by its error whether a FIN led an RST. */
#define expect_fin(fd) check_fin(HERE, fd)
#define expect_rst(fd) check_rst(HERE, fd, ECONNRESET)
#define expect_silence(fd) check_silence(HERE, fd)

/* Long enough for something that was wrongly sent to arrive. */
#define QUIET_MS 60

void check_fin(const char *where, int fd);
void check_rst(const char *where, int fd, int expected);
void check_silence(const char *where, int fd);

#endif /* SELFTESTS_PEER_SOCK_H */
