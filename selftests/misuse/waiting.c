// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The send ring of a QP that has named its peer, at each stage of waiting. */
#include "lib/raw.h"
#include "lib/rendezvous.h"

#define QUIET_MS 100

static struct end *client, *server;
static struct buffer *source, *sink;

static void start(enum ibv_qp_state server_state)
{
	client = end_open(HOST_A, NULL);
	server = end_open(HOST_B, NULL);
	source = buffer_with(client, SIZE, 1);
	sink = buffer_new(server, SIZE);
	move(client, path_to(client, server, AF_INET), IBV_QPS_RTS);
	move(server, path_to(server, client, AF_INET), server_state);
}

static void test_forged_head(void)
{
	start(IBV_QPS_INIT);
	submit(client, test_arg());
	expect_async_event(client, IBV_EVENT_QP_FATAL);
	expect_no_completion(client, QUIET_MS);
	expect_eq(end_state(client), IBV_QPS_ERR);
}

/* It fails at once, with no peer to wait for. */
static void test_kernel_opcode(void)
{
	start(IBV_QPS_INIT);
	draft(client, 0, WEFT_WR_USER_END + 1, source, NULL);
	submit(client, 1);
	expect_status(client, source, IBV_WC_LOC_QP_OP_ERR);
}

/* What is sent again is the kernel's copy. */
static void test_rewritten(void)
{
	struct weft_send_entry *entry;

	start(IBV_QPS_RTS);
	end_greet(client, server);
	entry = draft(client, 0, WEFT_WR_SEND, source, NULL);
	submit(client, 1);
	expect_no_completion(client, QUIET_MS);
	pattern_fill(entry, send_ring(client)->stride, 2);
	post_recv(server, sink);
	expect_received(server, sink, SIZE, 1);
	expect_done(client, source, IBV_WC_SEND);
}

static const struct test_case cases[] = {
	{ "forged/head-ahead", test_forged_head, 1 << 20 },
	{ "forged/head-behind", test_forged_head, -1 },
	{ "kernel-opcode", test_kernel_opcode, 0 },
	{ "rewritten-while-refused", test_rewritten, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
