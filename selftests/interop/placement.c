// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* When the end of a Write becomes visible, and what a Terminate says of a Read. */
#include <string.h>
#include <unistd.h>

#include "lib/peer/octets.h"
#include "lib/peer/rig.h"

#define LONG_READ 1000000

/* A byte at a time, with the last word in view after each. */
static void test_last_word(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	size_t size = test_arg(), word = size % 8 ? 4 : 8, length;
	struct buffer *sink = buffer_new(rig->weft, size);
	struct frame frame = peer_frame(rig->peer, OP_WRITE, pattern(size, 1),
					size);
	static uint8_t bytes[FRAME_ROOM];
	uint8_t blank[8];

	memcpy(blank, sink->data, word);
	frame.stag = sink->mr->rkey;
	frame.offset = sink->sge->addr;
	length = frame_encode(&rig->peer->out, &frame, bytes);
	for (size_t i = 0; i < length; i++) {
		doing("after %zu bytes", i);
		expect(!memcmp(sink->data + size - word, blank, word));
		sock_send(rig->peer->fd, bytes + i, 1);
		usleep(1000);
	}
	peer_sync(rig->peer);
	expect_data(sink, size, 1);
}

/* Sizes around that of a full frame would leave a few bytes for a second. */
static void test_last_frame(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	size_t mss = sock_mss(rig->peer->fd);

	for (size_t size = mss - 32; size < mss; size++) {
		struct buffer *source = buffer_with(rig->weft, size, 1);
		struct frame frame;
		size_t taken = 0;

		post_wr(rig->weft, wr_to_peer(IBV_WR_RDMA_WRITE, source));
		do {
			frame = peer_get(rig->peer);
			taken += frame.size;
		} while (!frame.last);
		expect_eq(taken, size);
		expect_between(frame.size, 8, size);
		expect_done(rig->weft, source, IBV_WC_RDMA_WRITE);
	}
}

/* The Terminate's code is that of a Send with no receive. Its queue is not. */
static void test_beyond_ird(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct buffer *sink = buffer_new(rig->weft, 1);
	uint8_t body[6 + UNTAGGED_HEADER], *at = body;
	struct frame request;

	post_wr(rig->weft, wr_to_peer(IBV_WR_RDMA_READ, sink));
	request = peer_get(rig->peer);
	push(&at, 2, CAUSE(LAYER_DDP, 2, 2));
	push(&at, 2, 0xc000); /* the M and D bits */
	push(&at, 2, UNTAGGED_HEADER + READ_REQUEST_SIZE);
	push(&at, 2, 0x4140 | OP_READ); /* last, and version 1 of both layers */
	push(&at, 4, 0);
	push(&at, 4, request.queue);
	push(&at, 4, request.msn);
	push(&at, 4, 0);
	peer_put(rig->peer,
		 peer_frame(rig->peer, OP_TERMINATE, body, sizeof(body)));
	expect_status(rig->weft, sink, IBV_WC_REM_INV_REQ_ERR);
}

/* RFC 5040 section 4.8: the request is quoted as far as it has got. */
static void test_revoked(void)
{
	struct read_request read;
	struct buffer *source;
	struct frame frame;
	const uint8_t *at;
	size_t taken = 0;
	struct rig *rig;

	network_sysctl(WEFT_HOST, "tcp_wmem", "4096 20000 20000");
	rig = rig_connect(PEER_RESPONDS, .receive_buffer = 20000);
	source = buffer_with(rig->weft, LONG_READ, 1);
	read = read_of(source);
	peer_ask(rig->peer, read);
	expect(readable_by(rig->peer->fd, now_ms() + PATIENCE_MS));
	expect_ok(ibv_dereg_mr(source->mr));
	while ((frame = peer_get(rig->peer)).opcode == OP_READ_RESPONSE)
		taken += frame.size;

	at = frame.payload;
	expect_eq(frame.opcode, OP_TERMINATE);
	expect_eq(frame.size, 6 + UNTAGGED_HEADER + READ_REQUEST_SIZE);
	expect_eq(pull(&at, 2), CAUSE(LAYER_RDMAP, 1, 0));
	expect_eq(pull(&at, 2), 0xe000); /* the M, D and R bits */
	expect_eq(pull(&at, 2), UNTAGGED_HEADER + READ_REQUEST_SIZE);
	expect_eq(pull(&at, 2), 0x4140 | OP_READ);
	expect_eq(pull(&at, 8), 1);
	expect_eq(pull(&at, 4), rig->peer->messages_out[1]);
	expect_eq(pull(&at, 4), 0);
	expect_eq(pull(&at, 4), read.sink_stag);
	expect_eq(pull(&at, 8), read.sink_offset + taken);
	expect_eq(pull(&at, 4), LONG_READ - taken);
	expect_eq(pull(&at, 4), read.source_stag);
	expect_eq(pull(&at, 8), read.source_offset + taken);
}

static const struct test_case cases[] = {
	{ "last-word/4", test_last_word, 4 },
	{ "last-word/8", test_last_word, 8 },
	{ "last-word/12", test_last_word, 12 },
	{ "last-word/128", test_last_word, 128 },
	{ "last-frame", test_last_frame, 0 },
	{ "read/beyond-ird", test_beyond_ird, 0 },
	{ "read/revoked", test_revoked, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
