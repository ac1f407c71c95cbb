// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* CRCs, markers, and FPDUs however TCP happens to cut them up. */
#include <string.h>

#include "lib/peer/rig.h"

/* Every word of a 7-word FPDU meets a marker, as 127 words lie between two. */
#define MARKER_SWEEP 128
#define SWEEP_SIZE 4
#define BYTE_BY_BYTE 0

/* The peer is the yardstick, so it is first held against RFC 5044 section 4.4. */
static void test_rfc_examples(void)
{
	static const uint8_t zeros[24];
	static uint8_t bytes[FRAME_ROOM];
	struct flow flow = { .crc = true, .markers = true };
	struct frame frame = frame_new(OP_SEND, zeros, sizeof(zeros));

	frame.msn = 1;
	expect_eq(frame_encode(&flow, &frame, bytes), 52);
	expect(!memcmp(bytes, "\0\0\0\0\0\x2a\x41\x43", 8));
	expect(!memcmp(bytes + 48, "\x52\x23\x99\x83", 4));

	flow.position = 0x1ec;
	frame.msn = 2;
	expect_eq(frame_encode(&flow, &frame, bytes), 52);
	expect(!memcmp(bytes + 20, "\0\0\0\x14", 4));
	expect(!memcmp(bytes + 48, "\x84\x92\x58\x98", 4));
}

static void try_crc(bool weft_asks, bool peer_asks)
{
	struct profile profile = profiles[MODEL_RFC];
	bool in_use = weft_asks || peer_asks;
	struct frame frame;
	struct rig *rig;

	doing("weft asks: %d, the peer asks: %d", weft_asks, peer_asks);
	weft_set("crc", weft_asks ? "on" : "off");
	profile.flags = peer_asks ? START_CRC : 0;
	rig = rig_connect(test_arg(), &profile);
	expect_eq(!!(rig->peer->heard.flags & START_CRC),
		  rig->peer->initiator ? in_use : weft_asks);
	exchange_sends(rig);

	frame = peer_frame(rig->peer, OP_WRITE, NULL, 0);
	frame.crc_error = 1;
	peer_put(rig->peer, frame);
	if (in_use)
		expect_terminate(rig->peer, CAUSE(LAYER_MPA, 0, 2));
	else
		peer_sync(rig->peer);
}

static void test_crc(void)
{
	try_crc(true, false);
	try_crc(false, true);
	try_crc(false, false);
}

static struct rig *connect_with_markers(enum role role, bool weft_asks,
					bool peer_asks)
{
	struct profile profile = profiles[MODEL_RFC];
	struct rig *rig;

	if (weft_asks)
		weft_set("markers", "on");
	profile.flags |= peer_asks ? START_MARKERS : 0;
	rig = rig_connect(role, &profile);
	expect_eq(rig->peer->out.markers, weft_asks);
	return rig;
}

static void test_markers_sent(void)
{
	exchange_all(connect_with_markers(test_arg(), false, true), 9001);
}

static void test_markers_received(void)
{
	exchange_all(connect_with_markers(test_arg(), true, false), 9001);
}

static void test_marker_sweep(void)
{
	struct rig *rig = connect_with_markers(PEER_RESPONDS, true, true);
	struct buffer *buffer = buffer_new(rig->weft, SWEEP_SIZE);

	for (int i = 0; i < MARKER_SWEEP; i++) {
		post_recv(rig->weft, buffer);
		peer_send(rig->peer, pattern(SWEEP_SIZE, i), SWEEP_SIZE);
		expect_received(rig->weft, buffer, SWEEP_SIZE, i);
		post_send(rig->weft, buffer, IBV_SEND_SIGNALED);
		peer_takes_send(rig->peer, SWEEP_SIZE, i);
		expect_done(rig->weft, buffer, IBV_WC_SEND);
	}
}

static void test_bad_marker(void)
{
	struct rig *rig = connect_with_markers(PEER_RESPONDS, true, false);
	struct frame frame = peer_frame(rig->peer, OP_SEND, pattern(600, 1),
					600);

	post_recv(rig->weft, buffer_new(rig->weft, 600));
	frame.marker_error = 4;
	peer_put(rig->peer, frame);
	expect_terminate(rig->peer, CAUSE(LAYER_MPA, 0, 3));
}

static void test_longest_fpdu(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);

	rig->peer->most_payload = MOST_ULPDU - UNTAGGED_HEADER;
	exchange_all(rig, rig->peer->most_payload + 1);
}

/* Returns whether there is a later byte to split it at. */
static bool put_split(struct peer *peer, struct frame frame, size_t at)
{
	static uint8_t bytes[FRAME_ROOM];
	size_t size = frame_encode(&peer->out, &frame, bytes);

	if (at == BYTE_BY_BYTE) {
		sock_trickle(peer->fd, bytes, size);
	} else {
		sock_send(peer->fd, bytes, at);
		sock_send(peer->fd, bytes + at, size - at);
	}
	return at + 1 < size;
}

static bool split_send(struct rig *rig, struct buffer *sink, size_t at)
{
	struct frame frame = peer_frame(rig->peer, OP_SEND,
					pattern(sink->size, at), sink->size);
	bool more;

	post_recv(rig->weft, sink);
	more = put_split(rig->peer, frame, at);
	expect_received(rig->weft, sink, sink->size, at);
	return more;
}

static bool split_write(struct rig *rig, struct buffer *sink, size_t at)
{
	struct frame frame = frame_new(OP_WRITE, pattern(sink->size, at),
				       sink->size);
	bool more;

	frame.stag = sink->mr->rkey;
	frame.offset = (uintptr_t)sink->data;
	more = put_split(rig->peer, frame, at);
	peer_sync(rig->peer);
	expect_data(sink, sink->size, at);
	return more;
}

static bool split_response(struct rig *rig, struct buffer *sink, size_t at)
{
	struct frame frame = frame_new(OP_READ_RESPONSE,
				       pattern(sink->size, at), sink->size);
	struct read_request read;
	bool more;

	post_wr(rig->weft, wr_to_peer(IBV_WR_RDMA_READ, sink));
	read = peer_take_read(rig->peer);
	frame.stag = read.sink_stag;
	frame.offset = read.sink_offset;
	more = put_split(rig->peer, frame, at);
	expect_done(rig->weft, sink, IBV_WC_RDMA_READ);
	expect_data(sink, sink->size, at);
	return more;
}

static bool split_read(struct rig *rig, struct buffer *source, size_t at)
{
	struct read_request read = read_of(source);
	bool more;

	buffer_fill(source, at);
	more = put_split(rig->peer, peer_read_frame(rig->peer, read), at);
	expect_pattern(peer_take_response(rig->peer, read)->data, source->size,
		       at);
	return more;
}

typedef bool split_fn(struct rig *rig, struct buffer *buffer, size_t at);

static void split_everywhere(struct rig *rig, split_fn *split, size_t size)
{
	struct buffer *buffer = buffer_new(rig->weft, size);
	size_t at = BYTE_BY_BYTE;

	do {
		doing("splitting a frame with %zu bytes at %zu", size, at);
	} while (split(rig, buffer, at++));
	expect(at >= 2 + TAGGED_HEADER + size);
}

static void test_split(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);

	expect(rig->peer->out.crc);
	for (size_t size = 5; size <= 8; size++) {
		split_everywhere(rig, split_send, size);
		split_everywhere(rig, split_write, size);
		split_everywhere(rig, split_response, size);
	}
	split_everywhere(rig, split_read, 5);
}

/* A byte at a time splits the markers too. */
static void test_split_markers(void)
{
	struct rig *rig = connect_with_markers(PEER_RESPONDS, true, false);

	split_send(rig, buffer_new(rig->weft, 1001), BYTE_BY_BYTE);
}

static const struct test_case cases[] = {
	{ "rfc-examples", test_rfc_examples, 0 },
	{ "trap-10/longest-fpdu", test_longest_fpdu, 0 },
	BOTH_ROLES("trap-11/crc", test_crc),
	BOTH_ROLES("trap-12/markers-sent", test_markers_sent),
	BOTH_ROLES("markers/received", test_markers_received),
	{ "markers/at-every-word", test_marker_sweep, 0 },
	{ "markers/bad", test_bad_marker, 0 },
	{ "split/at-every-byte", test_split, 0 },
	{ "split/markers", test_split_markers, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
