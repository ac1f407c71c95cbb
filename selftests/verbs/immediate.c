// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Writes and Sends with immediate data. */
#include "lib/requests.h"

#define WRITE IBV_WR_RDMA_WRITE_WITH_IMM
#define SEND IBV_WR_SEND_WITH_IMM

static void expect_immediate(struct end *end, struct buffer *receive,
			     size_t size, uint32_t value)
{
	struct ibv_wc wc = expect_done(end, receive,
				       test_arg() == WRITE ?
					       IBV_WC_RECV_RDMA_WITH_IMM :
					       IBV_WC_RECV);

	expect_eq(wc.wc_flags, IBV_WC_WITH_IMM);
	expect_eq(wc.imm_data, value);
	expect_eq(wc.byte_len, size);
}

static void transfer(struct pair *pair, size_t size, uint32_t value,
		     unsigned int flags)
{
	struct buffer *source = buffer_with(pair->client, size, value);
	struct buffer *sink = buffer_new(pair->server, size);
	struct buffer *receive = test_arg() == WRITE ?
					 buffer_new(pair->server, 16) :
					 sink;
	struct ibv_send_wr wr = make_aimed(test_arg(), source, sink);

	doing("sending %zu bytes with %#x", size, value);
	wr.imm_data = value;
	wr.send_flags |= flags;
	post_recv(pair->server, receive);
	expect_eq(expect_works(pair->client, wr).opcode,
		  test_arg() == WRITE ? IBV_WC_RDMA_WRITE : IBV_WC_SEND);
	expect_immediate(pair->server, receive, size, value);
	expect_data(sink, size, value);
	if (receive != sink)
		expect_blank(receive);
}

static void test_sizes(void)
{
	struct pair pair = fresh_pair(.client.inline_bytes = 256);

	transfer(&pair, 1, 0x01020304, 0);
	transfer(&pair, 200003, UINT32_MAX, 0);
	transfer(&pair, 0, 7, 0);
	transfer(&pair, 4097, 0, 0);
	transfer(&pair, 256, 1U << 31, IBV_SEND_INLINE);
}

/* No SGE at either end and no key. The Write before it must not be counted. */
static void test_bare(void)
{
	struct pair pair = fresh_pair();
	struct buffer *receive = buffer_new(pair.server, 0);
	struct ibv_send_wr wr = { .opcode = test_arg(),
				  .imm_data = 5,
				  .send_flags = IBV_SEND_SIGNALED };

	receive->sge_count = 0;
	post_recv(pair.server, receive);
	post_write(pair.client, buffer_with(pair.client, 99, 1),
		   buffer_new(pair.server, 99), 0);
	expect_works(pair.client, wr);
	expect_immediate(pair.server, receive, 0, 5);
}

static void test_srq(void)
{
	struct pair pair = fresh_pair(.server.srq_wr = 4);

	for (int i = 0; i < 6; i++)
		transfer(&pair, 100 + i, i, 0);
}

static void test_late_receive(void)
{
	struct pair pair = fresh_pair();
	struct buffer *sink = buffer_new(pair.server, 100);
	struct buffer *source = buffer_with(pair.client, 100, 1);
	struct ibv_send_wr wr = make_aimed(test_arg(), source, sink);

	wr.imm_data = 9;
	post_wr(pair.client, wr);
	if (completes_early())
		expect_status(pair.client, source, IBV_WC_SUCCESS);
	expect_no_completion(pair.server, QUIET_MS);
	post_recv(pair.server, sink);
	if (!completes_early())
		expect_status(pair.client, source, IBV_WC_SUCCESS);
	expect_immediate(pair.server, sink, 100, 9);
	expect_data(sink, 100, 1);
}

static void test_solicited(void)
{
	struct pair pair = fresh_pair();
	struct buffer *receive = buffer_new(pair.server, 0);
	struct ibv_send_wr wr = { .opcode = test_arg() };

	post_recv(pair.server, receive);
	post_recv(pair.server, receive);
	expect_ok(ibv_req_notify_cq(pair.server->cq, true));
	post_wr(pair.client, wr);
	expect(!wait_cq_event(pair.server, QUIET_MS));
	wr.send_flags = IBV_SEND_SOLICITED;
	wr.imm_data = 1;
	post_wr(pair.client, wr);
	expect(wait_cq_event(pair.server, PATIENCE_MS));
	expect_immediate(pair.server, receive, 0, 0);
	expect_immediate(pair.server, receive, 0, 1);
}

static const struct test_case cases[] = {
	{ "write/sizes", test_sizes, WRITE },
	{ "write/bare", test_bare, WRITE },
	{ "write/srq", test_srq, WRITE },
	{ "write/late-receive", test_late_receive, WRITE },
	{ "write/solicited", test_solicited, WRITE },
	{ "send/sizes", test_sizes, SEND },
	{ "send/bare", test_bare, SEND },
	{ "send/late-receive", test_late_receive, SEND },
	{ "send/solicited", test_solicited, SEND },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
