// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Responses that fit no Read or atomic of weft's. */
#include "lib/peer/octets.h"
#include "lib/peer/offence.h"

#define SIZE 8
#define ATOMIC_RESPONSE_SIZE 12

enum misfit {
	UNASKED,
	OTHER_KIND,
	NAME, /* the STag, or the atomic's id */
	OFFSET,
	LONG,
	SHORT
};

/* Returns the request's body. */
static const struct message *weft_asks(struct rig *rig, struct buffer *sink,
				       bool atomic)
{
	struct ibv_send_wr wr = wr_to_peer(IBV_WR_RDMA_READ, sink);

	if (atomic) {
		wr.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
		wr.wr.atomic.rkey = PEER_STAG;
	}
	post_wr(rig->weft, wr);
	return peer_take(rig->peer, atomic ? OP_ATOMIC : OP_READ);
}

static size_t resized(size_t size, enum misfit misfit)
{
	return size + (misfit == LONG) - (misfit == SHORT);
}

/* One that names no Read names memory that the peer could Write to. */
static void read_response(enum role role, const struct offence *offence)
{
	size_t size = resized(SIZE, offence->how);
	struct frame frame = frame_new(OP_READ_RESPONSE, pattern(size, 1),
				       size);
	struct rig *rig = rig_connect(role);
	struct buffer *sink = buffer_new(rig->weft, SIZE);
	const struct message *request = NULL;

	frame.stag = sink->mr->rkey;
	frame.offset = (uintptr_t)sink->data;
	if (offence->how != UNASKED)
		request = weft_asks(rig, sink, offence->how == OTHER_KIND);
	if (offence->how > NAME) {
		struct read_request read = read_request_in(request);

		frame.stag = read.sink_stag;
		frame.offset = read.sink_offset + (offence->how == OFFSET);
	}
	peer_put(rig->peer, frame);
	expect_refusal(rig, offence);
	if (request)
		expect_status(rig->weft, sink, IBV_WC_BAD_RESP_ERR);
	expect_blank(sink);
}

static void atomic_response(enum role role, const struct offence *offence)
{
	uint8_t body[ATOMIC_RESPONSE_SIZE + 1] = {}, *at = body;
	struct rig *rig = rig_connect(role);
	struct buffer *sink = buffer_new(rig->weft, SIZE);
	enum misfit misfit = offence->how;

	if (misfit != UNASKED) {
		const uint8_t *id =
			weft_asks(rig, sink, misfit != OTHER_KIND)->data + 4;

		push(&at, 4, pull(&id, 4) + (misfit == NAME));
	}
	peer_put(rig->peer, peer_frame(rig->peer, OP_ATOMIC_RESPONSE, body,
				       resized(ATOMIC_RESPONSE_SIZE, misfit)));
	expect_refusal(rig, offence);
	/* One of the wrong length is never matched with a request. */
	if (misfit != UNASKED)
		expect_status(rig->weft, sink,
			      misfit >= LONG ? IBV_WC_WR_FLUSH_ERR :
					       IBV_WC_BAD_RESP_ERR);
	expect_blank(sink);
}

static const struct offence offences[] = {
	{ "read/unasked", read_response, UNASKED, RDMAP(2, 6) },
	{ "read/for-an-atomic", read_response, OTHER_KIND, RDMAP(2, 6) },
	{ "read/stag", read_response, NAME, DDP(1, 0) },
	{ "read/offset", read_response, OFFSET, DDP(1, 1) },
	{ "read/long", read_response, LONG, DDP(1, 1) },
	{ "read/short", read_response, SHORT, RDMAP(2, 0xff) },
	{ "atomic/unasked", atomic_response, UNASKED, RDMAP(2, 6) },
	{ "atomic/for-a-read", atomic_response, OTHER_KIND, RDMAP(2, 6) },
	{ "atomic/id", atomic_response, NAME, RDMAP(2, 7) },
	{ "atomic/long", atomic_response, LONG, DDP(2, 5) },
	{ "atomic/short", atomic_response, SHORT, RDMAP(2, 0xff) },
};

int main(int argc, char **argv)
{
	return offences_main(offences, ARRAY_SIZE(offences), argc, argv);
}
