// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/peer/sock.h"
#include "relay.h"

#define PORT(host) (5001 + (host))
#define LATE_US 100000

struct flow {
	int fds[2];
	size_t lifetime;
};

static size_t (*next_lifetime)(void);
static _Atomic long resets;
static int listeners[2];

static void run_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	expect_ok(pthread_create(&thread, NULL, run, argument));
	expect_ok(pthread_detach(thread));
}

/* Returns false once either end has closed. weft never stops reading. */
static bool pass_some(struct flow *flow, size_t *left)
{
	struct pollfd polls[2] = { { flow->fds[0], POLLIN, 0 },
				   { flow->fds[1], POLLIN, 0 } };
	char bytes[1 << 16];

	poll(polls, 2, -1);
	for (int i = 0; i < 2 && *left; i++) {
		ssize_t size;

		if (!polls[i].revents)
			continue;
		size = recv(flow->fds[i], bytes, MIN(*left, sizeof(bytes)), 0);
		if (size <= 0 ||
		    send(flow->fds[!i], bytes, size, MSG_NOSIGNAL) != size)
			return false;
		*left -= size;
	}
	return true;
}

static void *pass_on(void *argument)
{
	struct flow *flow = argument;
	size_t left = flow->lifetime;
	int first = flow->lifetime / 8 % 2;

	while (left && pass_some(flow, &left))
		;
	resets += !left;
	sock_reset(flow->fds[first]);
	if (!left && flow->lifetime % 8 == 0)
		usleep(LATE_US);
	sock_reset(flow->fds[!first]);
	free(flow);
	return NULL;
}

/* The dial has to come from the dialler's own address, and so from its host. */
static void take_dial(enum host from)
{
	union address to = host_address(!from, AF_INET);
	struct flow *flow = expect_ptr(malloc(sizeof(*flow)));

	to.v4.sin_port = htons(PORT(!from));
	flow->fds[0] = sock_accept(listeners[from]);
	host_enter(from);
	flow->fds[1] = socket(AF_INET, SOCK_STREAM, 0);
	expect_ok(setsockopt(flow->fds[1], IPPROTO_TCP, TCP_NODELAY,
			     &(int){ 1 }, sizeof(int)));
	flow->lifetime = next_lifetime();
	/* If nothing listens, the thread finds that out too. */
	if (connect(flow->fds[1], &to.any, sizeof(to)))
		expect_eq(errno, ECONNREFUSED);
	run_thread(pass_on, flow);
}

static void *take_dials(void *unused)
{
	struct pollfd polls[2] = { { listeners[0], POLLIN, 0 },
				   { listeners[1], POLLIN, 0 } };

	while (poll(polls, 2, -1) > 0)
		for (enum host from = HOST_A; from <= HOST_B; from++)
			if (polls[from].revents)
				take_dial(from);
	return unused;
}

void relay_start(size_t (*lifetime)(void))
{
	next_lifetime = lifetime;
	expect_ok(link_set(HOST_A, "rendezvous_port", "5001"));
	expect_ok(link_set(HOST_B, "rendezvous_port", "5002"));
	for (enum host from = HOST_A; from <= HOST_B; from++) {
		union address address = host_address(!from, AF_INET);

		address.v4.sin_port = htons(PORT(from));
		host_enter(!from);
		listeners[from] =
			sock_listen(&address,
				    (struct sock_options){ .reuse = true });
		expect_ok(listen(listeners[from], SOMAXCONN));
	}
	run_thread(take_dials, NULL);
}

long relay_resets(void)
{
	return resets;
}
