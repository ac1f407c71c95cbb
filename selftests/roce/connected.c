// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UC, and what RC does only on this type of link. */
#include <unistd.h>

#include "lib/ud.h"

#define LONG 200000

static const struct end_options uc = { .type = IBV_QPT_UC };

static struct pair uc_pair(void)
{
	return pair_meet(&(struct pair_options){ .client = uc, .server = uc });
}

static void send_pattern(struct end *end, size_t size, uint64_t seed)
{
	expect_works(end, make_remote(IBV_WR_SEND, buffer_with(end, size, seed),
				      0, 0));
}

static void test_operations(void)
{
	struct pair pair = uc_pair();
	struct buffer *source = buffer_with(pair.client, LONG, 1);
	struct buffer *sink = buffer_new(pair.server, LONG);
	struct buffer *notice = buffer_new(pair.server, 1);

	post_recv(pair.server, notice);
	expect_works(pair.client,
		     make_aimed(IBV_WR_RDMA_WRITE_WITH_IMM, source, sink));
	expect_eq(expect_done(pair.server, notice, IBV_WC_RECV_RDMA_WITH_IMM)
			  .byte_len,
		  LONG);
	expect_data(sink, LONG, 1);
	expect_eq(try_send(pair.client,
			   make_aimed(IBV_WR_RDMA_READ, source, sink)),
		  EINVAL);
	end_greet(pair.server, pair.client);
}

/* The whole message is dropped, and the next one is delivered. */
static void test_no_receive(void)
{
	struct pair pair = uc_pair();
	struct buffer *sink = buffer_new(pair.server, LONG);

	send_pattern(pair.client, LONG, 1);
	expect_works(pair.client, make_aimed(IBV_WR_RDMA_WRITE_WITH_IMM,
					     buffer_with(pair.client, 1, 1),
					     buffer_new(pair.server, 1)));
	post_recv(pair.server, sink);
	send_pattern(pair.client, 100, 2);
	expect_received(pair.server, sink, 100, 2);
	expect_no_event(pair.server);
}

static void test_peer_gone(void)
{
	struct pair pair = uc_pair();

	expect_ok(ibv_destroy_qp(pair.server->qp));
	for (int i = 0; i < 3; i++)
		send_pattern(pair.client, LONG, i);
	expect_eq(end_state(pair.client), IBV_QPS_RTS);
	expect_no_event(pair.client);
}

/* What is posted during an outage is dropped, and traffic goes on after it. */
static void test_outage(void)
{
	struct pair pair = uc_pair();
	struct buffer *sinks[2];
	struct ibv_wc wc;

	host_netem(HOST_A, "loss 100%");
	send_pattern(pair.client, 10, 1);
	host_netem(HOST_A, "delay 1us");
	for (size_t i = 0; i < ARRAY_SIZE(sinks); i++) {
		sinks[i] = buffer_new(pair.server, 20);
		post_recv(pair.server, sinks[i]);
	}
	send_pattern(pair.client, 20, 2);
	wc = expect_done(pair.server, sinks[0], IBV_WC_RECV);
	expect_eq(wc.byte_len, 20);
	expect_data(sinks[0], 20, 2);
	expect_eq(end_state(pair.client), IBV_QPS_RTS);
}

static void test_mixed_types(void)
{
	struct end *client = end_open(HOST_A, &uc),
		   *server = end_open(HOST_B, NULL);

	meet(client, server, AF_INET);
	post_recv(server, buffer_new(server, 1));
	send_pattern(client, 1, 1);
	expect_no_completion(server, 1);
}

static void test_comm_est(void)
{
	struct end *client = end_open(HOST_A, NULL),
		   *server = end_open(HOST_B, NULL);

	expect_eq(end_state(server), IBV_QPS_RESET);
	move(server, path_to(server, client, AF_INET), IBV_QPS_RTR);
	move(client, path_to(client, server, AF_INET), IBV_QPS_RTS);
	usleep(3 * QUIET_MS * 1000);
	expect_no_event(server);
	end_greet(client, server);
	expect_qp_event(server, IBV_EVENT_COMM_EST);
	end_greet(client, server);
	expect_no_event(server);
	expect_no_event(client);
}

/* rdma_cm has a port space of its own. */
static void test_beside_tcp(void)
{
	struct pair pair = pair_connect(NULL);
	int fd;

	host_enter(HOST_B);
	fd = socket(AF_INET, SOCK_STREAM, 0);
	expect_ok(bind(fd, rdma_get_local_addr(pair.listener->id),
		       sizeof(struct sockaddr_in)));
	expect_ok(listen(fd, 1));
}

static const struct test_case cases[] = {
	{ "uc/operations", test_operations, 0 },
	{ "uc/no-receive", test_no_receive, 0 },
	{ "uc/peer-gone", test_peer_gone, 0 },
	{ "uc/outage", test_outage, 0 },
	{ "uc/never-with-rc", test_mixed_types, 0 },
	{ "rc/comm-est", test_comm_est, 0 },
	{ "rc/beside-tcp", test_beside_tcp, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
