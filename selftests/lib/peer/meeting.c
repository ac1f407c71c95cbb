// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "meeting.h"
#include "octets.h"

#define PEER_QPN 0xabcdef
#define PORT 4791

/* A fixed buffer, so that a long message stalls while the peer is not reading. */
static const struct sock_options options = { .buffer = 1 << 17, .reuse = true };

static const struct profile profile = {
	.name = "meeting",
	.revision = 2,
	.flags = START_CRC,
	.ird = 16,
	.ord = 128,
	.most_private = 512,
	.quirks = HAS_IMMEDIATE | HAS_ATOMICS | HAS_EXTENSIONS,
};

struct meeting *meeting_open(enum host host, int family)
{
	struct meeting *meeting = expect_ptr(calloc(1, sizeof(*meeting)));
	struct ibv_qp qp = { .qp_num = PEER_QPN };
	struct end peer = { .host = !host, .qp = &qp };

	meeting->weft = end_open(host, NULL);
	meeting->path = path_to(meeting->weft, &peer, family);
	meeting->path.min_rnr_timer = WEFT_TIMER;
	meeting->peer_host = peer.host;
	meeting->family = family;
	return meeting;
}

static void put_hello(uint8_t *at, uint32_t to, uint32_t from, uint32_t sq_psn,
		      uint32_t rq_psn)
{
	push(&at, 8, 0x776566743f010003);
	push(&at, 4, to);
	push(&at, 4, from);
	push(&at, 4, sq_psn);
	push(&at, 4, rq_psn);
}

struct start meeting_start(const struct meeting *meeting)
{
	const struct peer *peer = meeting->peer;
	struct start start = peer_request(peer);

	if (!peer->initiator)
		start.ord = MIN(peer->heard.ird, 128);
	start.private_size = 24;
	put_hello(start.private_data, meeting->weft->qp->qp_num, PEER_QPN,
		  peer->initiator ? meeting->path.rq_psn : 0,
		  meeting->path.sq_psn);
	if (meeting->reconnects) {
		uint8_t *at = start.private_data + 24;

		start.private_data[7] |= RECONNECTS;
		start.private_size = 40;
		push(&at, 8, meeting->resumes ? 0 : PEER_TOKEN);
		push(&at, 8, meeting->resumes ? meeting->weft_token : 0);
	}
	return start;
}

static void hear_tokens(struct meeting *meeting, const uint8_t *at)
{
	bool resumes = meeting->reconnects && meeting->resumes;
	uint64_t new_token = pull(&at, 8);

	expect_eq(!new_token, resumes);
	expect_eq(pull(&at, 8), resumes ? PEER_TOKEN : 0);
	meeting->weft_token = new_token ?: meeting->weft_token;
}

static void hear(struct meeting *meeting)
{
	struct peer *peer = meeting->peer;
	const struct start *heard = peer_hear(peer);
	bool tokens = !peer->initiator ||
		      peer->said.private_data[7] & RECONNECTS;
	uint8_t hello[24];

	put_hello(hello, PEER_QPN, meeting->weft->qp->qp_num,
		  peer->initiator ? 0 : meeting->path.sq_psn,
		  meeting->path.rq_psn);
	expect_eq(heard->flags, START_CRC | START_ENHANCED);
	expect_eq(heard->control, 0);
	expect_eq(heard->ird, meeting->path.max_dest_rd_atomic);
	expect_eq(heard->ord, peer->initiator ? MIN(peer->said.ird, 128) : 128);
	hello[7] |= tokens ? RECONNECTS : 0;
	hello[7] |= tokens && peer->initiator && !meeting->resumes ? AT_ONCE :
								     0;
	expect_eq(heard->private_size, tokens ? 40 : sizeof(hello));
	expect(!memcmp(heard->private_data, hello, sizeof(hello)));
	if (tokens)
		hear_tokens(meeting, heard->private_data + sizeof(hello));
}

static union address meeting_point(enum host host, int family)
{
	union address address = host_address(host, family);

	address.v4.sin_port = htons(PORT); /* where IPv6 has it too */
	return address;
}

struct peer *meeting_dial(struct meeting *meeting, enum host from)
{
	union address to = meeting_point(meeting->weft->host, meeting->family);
	union address source = host_address(from, meeting->family);

	host_enter(from);
	meeting->peer = peer_new(sock_connect(&source, &to.any, options),
				 &profile, true);
	return meeting->peer;
}

struct peer *meeting_take_dial(struct meeting *meeting)
{
	union address at = meeting_point(meeting->peer_host, meeting->family);

	host_enter(meeting->peer_host);
	if (!meeting->listener)
		meeting->listener = sock_listen(&at, options);
	move(meeting->weft, meeting->path, IBV_QPS_RTS);
	meeting->peer = peer_new(sock_accept(meeting->listener), &profile,
				 false);
	hear(meeting);
	return meeting->peer;
}

struct peer *meeting_begin(struct meeting *meeting, enum role role)
{
	if (role == PEER_RESPONDS)
		return meeting_take_dial(meeting);
	move(meeting->weft, meeting->path, IBV_QPS_RTR);
	return meeting_dial(meeting, meeting->peer_host);
}

void meeting_say(struct meeting *meeting, struct start start)
{
	struct peer *peer = meeting->peer;

	peer_say(peer, start);
	if (peer->initiator)
		hear(meeting);
	peer_settle(peer);
	if (start.private_data[7] & 1)
		peer->most_fpdu = FRAME_ROOM;
	/* All that a responder has to tell before its first Ack. */
	peer->ack.offset = READY | WEFT_TIMER;
}

struct peer *meeting_finish(struct meeting *meeting)
{
	struct peer *peer = meeting->peer;

	if (peer->initiator) {
		peer_ack(peer, 0, READY);
		move(meeting->weft, meeting->path, IBV_QPS_RTS);
		return peer;
	}
	expect_eq(peer_get_any(peer).opcode, OP_ACK);
	expect_eq(peer->ack.stag, 0);
	expect_eq(peer->ack.offset, READY | WEFT_TIMER);
	peer_ack(peer, 0, READY);
	return peer;
}

struct peer *meeting_complete(struct meeting *meeting, enum role role)
{
	meeting_begin(meeting, role);
	meeting_say(meeting, meeting_start(meeting));
	return meeting_finish(meeting);
}

struct frame ack_frame(uint32_t count, uint64_t offset)
{
	struct frame ack = frame_new(OP_ACK, NULL, 0);

	ack.stag = count;
	ack.offset = offset;
	return ack;
}

void peer_ack(struct peer *peer, uint32_t count, uint64_t offset)
{
	peer_put(peer, ack_frame(count, offset));
}

void expect_ack(struct peer *peer, uint32_t count, uint64_t offset)
{
	offset |= WEFT_TIMER;
	while (peer->ack.stag != count || peer->ack.offset != offset) {
		doing("waiting for Ack %u, %#x after %u, %#x", count,
		      (int)offset, peer->ack.stag, (int)peer->ack.offset);
		expect_between(peer->ack.stag, 0, count);
		expect_eq(peer_get_any(peer).opcode, OP_ACK);
	}
}

void expect_only_acks(struct peer *peer)
{
	int64_t deadline = now_ms() + QUIET_MS;

	while (readable_by(peer->fd, deadline))
		expect_eq(peer_get_any(peer).opcode, OP_ACK);
}
