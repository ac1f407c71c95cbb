// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Messages that RNICs disagree on: empty ones, immediate data, early Sends. */
#include <string.h>

#include "lib/peer/rig.h"

#define SIZE 3000
#define VALUE "\x01\x02\x03\x04"
#define JUNK "\xde\xad\xbe\xef"
#define ZERO "\0\0\0\0"

/* The peer itself refuses STag 0, wherever weft might put it. */
static void test_weft_avoids_stag_0(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS,
				      .profile = &profiles[MODEL_T4]);
	struct buffer *unused = buffer_new(rig->weft, 1);
	struct ibv_send_wr wr = make_wr(IBV_WR_RDMA_WRITE, unused, NULL, 0);
	struct read_request read;

	wr.num_sge = 0;
	post_wr(rig->weft, wr);
	expect_eq(peer_take(rig->peer, OP_WRITE)->size, 0);

	wr.opcode = IBV_WR_RDMA_READ;
	wr.send_flags = IBV_SEND_SIGNALED;
	post_wr(rig->weft, wr);
	read = peer_take_read(rig->peer);
	expect_eq(read.size, 0);
	peer_answer(rig->peer, read, "");
	expect_done(rig->weft, unused, IBV_WC_RDMA_READ);
}

static void use_stag_in_empty_messages(struct rig *rig, uint32_t stag)
{
	struct read_request read = { stag, PEER_OFFSET, 0, stag, UINT64_MAX };
	struct buffer *unused = buffer_new(rig->weft, 1);
	struct ibv_send_wr wr = wr_to_peer(IBV_WR_RDMA_READ, unused);

	peer_write(rig->peer, stag, UINT64_MAX, "", 0);
	peer_ask(rig->peer, read);
	peer_take_response(rig->peer, read);

	wr.num_sge = 0;
	post_wr(rig->weft, wr);
	peer_take_read(rig->peer);
	peer_answer(rig->peer, read, "");
	expect_done(rig->weft, unused, IBV_WC_RDMA_READ);
}

static void test_empty_stags_unchecked(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);

	use_stag_in_empty_messages(rig, 0);
	use_stag_in_empty_messages(rig, 0xabcd);
	use_stag_in_empty_messages(rig, UINT32_MAX);
}

static const struct message *weft_writes_immediate(struct rig *rig, bool se)
{
	struct buffer *source = buffer_with(rig->weft, SIZE, 1);
	struct ibv_send_wr wr = wr_to_peer(IBV_WR_RDMA_WRITE_WITH_IMM, source);

	memcpy(&wr.imm_data, VALUE, 4);
	wr.send_flags |= se ? IBV_SEND_SOLICITED : 0;
	post_wr(rig->weft, wr);
	expect_pattern(peer_take(rig->peer, OP_WRITE)->data, SIZE, 1);
	expect_done(rig->weft, source, IBV_WC_RDMA_WRITE);
	return peer_take(rig->peer, se ? OP_IMMEDIATE_SE : OP_IMMEDIATE);
}

static void test_write_with_immediate(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS,
				      .profile = &profiles[MODEL_E810]);

	expect_eq(weft_writes_immediate(rig, false)->size, 8);
	expect_eq(weft_writes_immediate(rig, true)->size, 8);
	/* Those two have used up MSNs of the Send queue. */
	weft_sends(rig, SIZE);
}

static void test_immediate_unsupported(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);

	weft_writes_immediate(rig, false);
	peer_terminate(rig->peer, CAUSE(LAYER_RDMAP, 2, 6));
	expect_async_event(rig->weft, IBV_EVENT_QP_REQ_ERR);
	expect_cm_event(rig->weft, RDMA_CM_EVENT_DISCONNECTED);
}

static void test_no_send_with_immediate(void)
{
	struct rig *rig = rig_connect(test_arg());
	struct buffer *source = buffer_with(rig->weft, SIZE, 1);
	struct ibv_send_wr wr = wr_to_peer(IBV_WR_SEND_WITH_IMM, source), *bad;

	exchange_sends(rig);
	expect(ibv_post_send(rig->weft->qp, &wr, &bad) != 0);
	exchange_sends(rig);
}

static void test_both_halves_sent(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS,
				      .profile = &profiles[MODEL_T4]);

	expect(!memcmp(weft_writes_immediate(rig, false)->data, VALUE VALUE,
		       8));
}

static void expect_immediate(struct rig *rig, const char *body,
			     const char *value)
{
	struct buffer *sink = buffer_new(rig->weft, SIZE);
	struct buffer *receive = buffer_new(rig->weft, 8);
	struct ibv_wc wc;

	post_recv(rig->weft, receive);
	peer_write(rig->peer, sink->mr->rkey, (uintptr_t)sink->data,
		   pattern(SIZE, 1), SIZE);
	peer_put(rig->peer, peer_frame(rig->peer, OP_IMMEDIATE, body, 8));
	wc = expect_done(rig->weft, receive, IBV_WC_RECV_RDMA_WITH_IMM);
	expect(wc.wc_flags & IBV_WC_WITH_IMM);
	expect(!memcmp(&wc.imm_data, value, 4));
	expect_eq(wc.byte_len, SIZE);
	expect_data(sink, SIZE, 1);
	expect_blank(receive);
}

static void test_half_guessed(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);

	expect_immediate(rig, VALUE JUNK, VALUE);
	expect_immediate(rig, ZERO VALUE, VALUE);
}

/* In each case the guess would be wrong. */
static void test_half_set(void)
{
	weft_set("immediate", "first");
	expect_immediate(rig_connect(PEER_RESPONDS), ZERO JUNK, ZERO);
	weft_set("immediate", "last");
	expect_immediate(rig_connect(PEER_RESPONDS), JUNK VALUE, VALUE);
}

static void test_late_receive(void)
{
	struct buffer *sink;
	struct rig *rig;

	weft_set("receive_wait_ms", "60000");
	rig = rig_connect(PEER_RESPONDS);
	sink = buffer_new(rig->weft, SIZE);
	peer_send(rig->peer, pattern(SIZE, 1), SIZE);
	expect_silence(rig->peer->fd);
	post_recv(rig->weft, sink);
	expect_received(rig->weft, sink, SIZE, 1);
	exchange_sends(rig);
}

static void test_no_receive(void)
{
	struct terminate terminate;
	struct rig *rig;
	int64_t sent;

	weft_set("receive_wait_ms", "200");
	rig = rig_connect(PEER_RESPONDS);
	sent = now_ms();
	peer_send(rig->peer, "early", 5);
	terminate = expect_terminate(rig->peer, CAUSE(LAYER_DDP, 2, 2));
	expect(now_ms() - sent >= 190);
	expect_eq(terminate.segment_length, UNTAGGED_HEADER + 5);
	expect(terminate.ddp_header && !terminate.rdmap_header);
	expect_eq(terminate.ddp_header[1] & 15, OP_SEND);
}

static const struct test_case cases[] = {
	{ "trap-06/weft-avoids-stag-0", test_weft_avoids_stag_0, 0 },
	{ "trap-06/empty-stags-unchecked", test_empty_stags_unchecked, 0 },
	{ "trap-17/write-with-immediate", test_write_with_immediate, 0 },
	{ "trap-17/peer-terminates", test_immediate_unsupported, 0 },
	BOTH_ROLES("trap-17/no-send-with-immediate",
		   test_no_send_with_immediate),
	{ "trap-18/both-halves-sent", test_both_halves_sent, 0 },
	{ "trap-18/half-guessed", test_half_guessed, 0 },
	{ "trap-18/half-set", test_half_set, 0 },
	{ "trap-19/late-receive", test_late_receive, 0 },
	{ "trap-19/no-receive", test_no_receive, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
