// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A link or its netdev is deleted under a program that uses it. Each case
 * spends the pair of links that the environment names, so choose one per run.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/cm/steps.h"

#define SIZE 200000
#define DEPTH 4

enum {
	NETDEV = 1, /* which takes its veth peer, and so both links, with it */
	STOPPED = 2,
};

static void delete_b(void)
{
	int64_t start = now_ms();

	if (test_arg() & NETDEV)
		host_run(HOST_B, "exec ip link delete %s", host_netdev(HOST_B));
	else
		link_delete(HOST_B);
	expect_link_gone(HOST_B, start, PROMPT_MS);
}

/* Port events, and the QP's own, may come first. */
static bool device_died(struct end *end, int ms)
{
	struct ibv_async_event event;

	while (wait_async_event(end, &event, ms))
		if (event.event_type == IBV_EVENT_DEVICE_FATAL)
			return true;
	return false;
}

static void expect_removal(struct end *end)
{
	expect(wait_cm_event(end, PATIENCE_MS));
	if (end->event.type == RDMA_CM_EVENT_DISCONNECTED)
		expect(wait_cm_event(end, PATIENCE_MS));
	expect_eq(end->event.type, RDMA_CM_EVENT_DEVICE_REMOVAL);
}

struct stream {
	struct end *end;
	struct buffer *local, *remote;
	int outstanding;
};

static struct stream new_stream(struct end *from, struct end *to)
{
	return (struct stream){ from, buffer_new(from, SIZE),
				buffer_new(to, SIZE), 0 };
}

/* Reads, since the kernel serves them even while the program is stopped. */
static void top_up(struct stream *stream)
{
	struct ibv_send_wr *bad,
		wr = make_wr(IBV_WR_RDMA_READ, stream->local, stream->remote,
			     IBV_SEND_SIGNALED);
	struct ibv_wc wc;

	while (ibv_poll_cq(stream->end->cq, 1, &wc) > 0)
		stream->outstanding--;
	while (stream->outstanding < DEPTH &&
	       !ibv_post_send(stream->end->qp, &wr, &bad))
		stream->outstanding++;
}

/* Stops itself once traffic flows, to tell its parent so. */
static void run_victim(void)
{
	struct pair pair = pair_connect(NULL);
	struct stream out = new_stream(pair.client, pair.server);
	struct stream back = new_stream(pair.server, pair.client);

	top_up(&out);
	top_up(&back);
	raise(SIGSTOP);
	do {
		top_up(&out);
		top_up(&back);
	} while (!device_died(pair.server, 5));
	expect_removal(pair.server);
	expect_removal(pair.listener);
	if (test_arg() & NETDEV) {
		expect(device_died(pair.client, PATIENCE_MS));
		expect_removal(pair.client);
	} else {
		expect_cm_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	}
	buffer_free(out.local);
	buffer_free(out.remote);
	buffer_free(back.local);
	buffer_free(back.remote);
	pair_destroy(&pair);
}

static void run_querier(void)
{
	struct ibv_context *verbs = end_listen(HOST_B, AF_INET)->id->verbs;
	struct ibv_port_attr port;
	int error;

	expect_ok(ibv_query_port(verbs, 1, &port));
	raise(SIGSTOP);
	while (!(error = ibv_query_port(verbs, 1, &port)))
		expect(port.state == IBV_PORT_ACTIVE ||
		       port.state == IBV_PORT_DOWN);
	if (error != EIO)
		expect_eq(error, ENODEV);
}

static void delete_under(void (*program)(void))
{
	pid_t child = fork_tied();
	int status;

	if (!child) {
		program();
		_exit(0);
	}
	expect_eq(waitpid(child, &status, WUNTRACED), child);
	expect(WIFSTOPPED(status));
	if (!(test_arg() & STOPPED))
		expect_ok(kill(child, SIGCONT));
	delete_b();
	expect_ok(kill(child, SIGCONT));
	expect_eq(waitpid(child, &status, 0), child);
	expect_eq(status, 0);
}

static void test_connection(void)
{
	delete_under(run_victim);
}

static void test_query(void)
{
	delete_under(run_querier);
}

static const struct test_case cases[] = {
	{ "link/busy", test_connection, 0 },
	{ "link/stopped", test_connection, STOPPED },
	{ "netdev/busy", test_connection, NETDEV },
	{ "netdev/stopped", test_connection, NETDEV | STOPPED },
	{ "netdev/queried", test_query, NETDEV },
};

int main(int argc, char **argv)
{
	/* Or libibverbs reports EIO for destroying what the kernel has. */
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1);
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
