// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Messages between weft and the peer, each checked where it arrives. */
#include <stdlib.h>

#include "rig.h"

#define SMALL 61

/* No two messages are alike, so that a stale one cannot pass for a new one. */
static uint64_t next_seed(void)
{
	static uint64_t seed = 1000;

	return ++seed;
}

const uint8_t *pattern(size_t size, uint64_t seed)
{
	static uint8_t *data;

	data = expect_ptr(realloc(data, size + 1));
	pattern_fill(data, size, seed);
	return data;
}

struct ibv_send_wr wr_to_peer(enum ibv_wr_opcode opcode, struct buffer *local)
{
	struct ibv_send_wr wr = make_wr(opcode, local, NULL, IBV_SEND_SIGNALED);

	wr.wr.rdma.rkey = PEER_STAG;
	wr.wr.rdma.remote_addr = PEER_OFFSET;
	return wr;
}

struct read_request read_of(const struct buffer *buffer)
{
	return (struct read_request){
		.sink_stag = PEER_STAG,
		.sink_offset = PEER_OFFSET,
		.size = buffer->size,
		.source_stag = buffer->mr->rkey,
		.source_offset = (uintptr_t)buffer->data,
	};
}

static void check_message(const struct message *message, size_t size,
			  uint64_t seed)
{
	expect_eq(message->size, size);
	expect_pattern(message->data, size, seed);
}

void peer_takes_send(struct peer *peer, size_t size, uint64_t seed)
{
	check_message(peer_take(peer, OP_SEND), size, seed);
}

void weft_sends(struct rig *rig, size_t size)
{
	uint64_t seed = next_seed();
	struct buffer *source = buffer_with(rig->weft, size, seed);

	post_send(rig->weft, source, IBV_SEND_SIGNALED);
	peer_takes_send(rig->peer, size, seed);
	expect_done(rig->weft, source, IBV_WC_SEND);
	buffer_free(source);
}

void weft_writes(struct rig *rig, size_t size)
{
	uint64_t seed = next_seed();
	struct buffer *source = buffer_with(rig->weft, size, seed);
	const struct message *write;

	post_wr(rig->weft, wr_to_peer(IBV_WR_RDMA_WRITE, source));
	write = peer_take(rig->peer, OP_WRITE);
	expect_eq(write->stag, PEER_STAG);
	expect_eq(write->offset, PEER_OFFSET);
	check_message(write, size, seed);
	expect_done(rig->weft, source, IBV_WC_RDMA_WRITE);
	buffer_free(source);
}

static struct read_request take_read_of_peer(struct peer *peer, size_t size)
{
	struct read_request read = peer_take_read(peer);

	expect_eq(read.source_stag, PEER_STAG);
	expect_eq(read.source_offset, PEER_OFFSET);
	expect_eq(read.size, size);
	return read;
}

static void answer_into(struct rig *rig, struct read_request read,
			struct buffer *sink)
{
	uint64_t seed = next_seed();

	peer_answer(rig->peer, read, pattern(sink->size, seed));
	expect_done(rig->weft, sink, IBV_WC_RDMA_READ);
	expect_data(sink, sink->size, seed);
}

void weft_reads(struct rig *rig, size_t size)
{
	struct buffer *sink = buffer_new(rig->weft, size);

	post_wr(rig->weft, wr_to_peer(IBV_WR_RDMA_READ, sink));
	answer_into(rig, take_read_of_peer(rig->peer, size), sink);
	buffer_free(sink);
}

void peer_sends(struct rig *rig, size_t size)
{
	struct buffer *sink = buffer_new(rig->weft, size);
	uint64_t seed = next_seed();

	post_recv(rig->weft, sink);
	peer_send(rig->peer, pattern(size, seed), size);
	expect_received(rig->weft, sink, size, seed);
	buffer_free(sink);
}

void peer_writes(struct rig *rig, size_t size)
{
	struct buffer *sink = buffer_new(rig->weft, size);
	uint64_t seed = next_seed();

	peer_write(rig->peer, sink->mr->rkey, (uintptr_t)sink->data,
		   pattern(size, seed), size);
	peer_sync(rig->peer);
	expect_data(sink, size, seed);
	buffer_free(sink);
}

static void read_at_once(struct rig *rig, size_t size, unsigned int count)
{
	uint64_t seed = next_seed();
	struct buffer *source = buffer_with(rig->weft, size, seed);
	struct read_request read = read_of(source);

	for (unsigned int i = 0; i < count; i++)
		peer_ask(rig->peer, read);
	for (unsigned int i = 0; i < count; i++)
		check_message(peer_take_response(rig->peer, read), size, seed);
	buffer_free(source);
}

void peer_reads(struct rig *rig, size_t size)
{
	read_at_once(rig, size, 1);
}

void peer_fills_depth(struct rig *rig, unsigned int depth)
{
	read_at_once(rig, SMALL, depth);
}

void exchange_all(struct rig *rig, size_t size)
{
	doing("exchanging messages of %zu bytes", size);
	peer_sends(rig, size);
	peer_writes(rig, size);
	peer_reads(rig, size);
	weft_sends(rig, size);
	weft_writes(rig, size);
	weft_reads(rig, size);
}

void exchange_sends(struct rig *rig)
{
	if (!rig->peer->initiator)
		weft_sends(rig, SMALL);
	peer_sends(rig, SMALL);
	if (rig->peer->initiator)
		weft_sends(rig, SMALL);
}

void weft_fills_depth(struct rig *rig, unsigned int depth)
{
	struct buffer *sink = buffer_new(rig->weft, SMALL);
	unsigned int total = depth + 2, taken = 0;
	struct read_request reads[total];

	doing("keeping %u Reads going", depth);
	expect_between(depth, 1, rig->peer->ird);
	for (unsigned int i = 0; i < total; i++)
		post_wr(rig->weft, wr_to_peer(IBV_WR_RDMA_READ, sink));
	for (unsigned int answered = 0; answered < total; answered++) {
		while (taken < total && taken < answered + depth)
			reads[taken++] = take_read_of_peer(rig->peer, SMALL);
		/* Once at the start, and once after an answer has made room. */
		if (taken < total)
			expect_silence(rig->peer->fd);
		answer_into(rig, reads[answered], sink);
	}
	buffer_free(sink);
}
