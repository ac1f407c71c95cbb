// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How each profile sets a connection up, and what it will not stand for. */
#include <stdlib.h>
#include <sys/param.h>

#include "octets.h"
#include "peer.h"

/* Around a payload: the length field, the longer header and the CRC. */
#define FRAME_OVERHEAD (2 + UNTAGGED_HEADER + 4)

struct peer *peer_new(int fd, const struct profile *profile, bool initiator)
{
	struct peer *peer = expect_ptr(calloc(1, sizeof(*peer)));

	peer->fd = fd;
	peer->profile = *profile;
	peer->initiator = initiator;
	return peer;
}

static bool has(const struct peer *peer, enum quirk quirk)
{
	return peer->profile.quirks & quirk;
}

static struct start begin_start(const struct peer *peer, uint8_t revision)
{
	struct start start = {
		.key = peer->initiator ? REQUEST_KEY : REPLY_KEY,
		.flags = peer->profile.flags,
		.revision = revision,
	};
	uint8_t *at = start.private_data;

	if (revision == 2)
		start.flags |= START_ENHANCED;
	/* As Windows Server 2012 has it: only the server Reads. */
	if (has(peer, SMB_DEPTHS)) {
		push(&at, 4, peer->initiator ? peer->profile.ird : 0);
		push(&at, 4, peer->initiator ? 0 : peer->profile.ord);
	}
	start.private_size = at - start.private_data;
	return start;
}

struct start peer_request(const struct peer *peer)
{
	const struct profile *profile = &peer->profile;
	struct start request = begin_start(peer, profile->revision);

	request.control = profile->rtr ? PEER_TO_PEER | profile->rtr : 0;
	request.ird = profile->ird;
	request.ord = profile->ord;
	return request;
}

static bool has_usual_rtr(const struct start *start)
{
	return start->control & PEER_TO_PEER &&
	       start->control & (RTR_READ | RTR_WRITE);
}

bool peer_would_reply(const struct peer *peer)
{
	const struct start *request = &peer->heard;

	if (request->revision > peer->profile.revision)
		return false;
	return request->revision == 1 || !has(peer, NEEDS_RTR) ||
	       has_usual_rtr(request);
}

static uint32_t favourite(uint32_t types)
{
	return types & RTR_READ ?: types & RTR_WRITE ?: types & RTR_SEND;
}

static uint32_t reply_types(const struct peer *peer)
{
	uint32_t own = peer->profile.rtr;
	uint32_t common = own & peer->heard.control ?: own;

	if (has(peer, IMPOSES_RTR))
		return own;
	if (has(peer, REPLIES_ALL_RTR))
		return common;
	return favourite(common) | (has(peer, REPLIES_SEND_TOO) ? RTR_SEND : 0);
}

struct start peer_reply(const struct peer *peer)
{
	const struct profile *profile = &peer->profile;
	const struct start *request = &peer->heard;
	struct start reply = begin_start(peer, request->revision);

	if (request->control & PEER_TO_PEER && profile->rtr)
		reply.control = PEER_TO_PEER | reply_types(peer);
	reply.ord = MIN(profile->ord, request->ird);
	reply.ird = MIN(profile->ird, request->ord);
	if (has(peer, REPLIES_FULL_IRD))
		reply.ird = profile->ird;
	if (reply.control & RTR_READ)
		reply.ird = MAX(reply.ird, 1);
	return reply;
}

void peer_say(struct peer *peer, struct start start)
{
	uint8_t bytes[START_ROOM];

	peer->said = start;
	sock_send(peer->fd, bytes, start_encode(&start, bytes));
}

const struct start *peer_hear(struct peer *peer)
{
	struct start *heard = &peer->heard;

	*heard = start_receive(peer->fd,
			       peer->initiator ? REPLY_KEY : REQUEST_KEY);
	expect_between(start_pd_length(heard), 0, peer->profile.most_private);
	/* Adapters strip the enhanced word by revision, not by the flag. */
	if (!peer->initiator)
		expect_eq(!!(heard->flags & START_ENHANCED),
			  heard->revision == 2);
	if (has(peer, NEEDS_ONE_SEGMENT)) {
		expect_eq(sock_segments_received(peer->fd), 1);
		expect_eq(sock_unread(peer->fd), 0);
	}
	return heard;
}

static void judge_enhanced_reply(const struct peer *peer)
{
	const struct start *request = &peer->said, *reply = &peer->heard;

	expect_eq(reply->control & PEER_TO_PEER,
		  request->control & PEER_TO_PEER);
	if (request->control & PEER_TO_PEER)
		expect(reply->control & request->control & RTR_ANY);
	if (has(peer, IMPOSES_RTR))
		expect_eq(reply->control, request->control);
	if (has(peer, NEEDS_RTR))
		expect(has_usual_rtr(reply));
	if (reply->control & RTR_READ)
		expect(reply->ird > 0);
	expect_between(reply->ord, 0, request->ird);
}

static void judge_reply(const struct peer *peer)
{
	const struct start *request = &peer->said, *reply = &peer->heard;
	uint8_t echoed = START_ENHANCED | (request->flags & START_CRC);

	expect_eq(reply->flags & START_REJECT, 0);
	expect_eq(reply->revision, request->revision);
	expect_eq(reply->flags & echoed, request->flags & echoed);
	if (reply->flags & START_ENHANCED)
		judge_enhanced_reply(peer);
}

static void settle_reads(struct peer *peer)
{
	const struct start *reply = peer->initiator ? &peer->heard :
						      &peer->said;

	if (reply->flags & START_ENHANCED) {
		peer->rtr = reply->control & RTR_ANY;
		peer->ird = peer->said.ird;
		peer->ord = MIN(peer->said.ord, peer->heard.ird);
		return;
	}
	peer->ird = peer->profile.ird;
	peer->ord = peer->profile.ord;
	if (has(peer, peer->initiator ? SENDS_EARLY_READ : AWAITS_EARLY_READ))
		peer->rtr = RTR_READ;
}

void peer_settle(struct peer *peer)
{
	size_t mss = sock_mss(peer->fd);

	if (peer->initiator)
		judge_reply(peer);
	settle_reads(peer);
	peer->in.crc = (peer->said.flags | peer->heard.flags) & START_CRC;
	peer->out.crc = peer->in.crc;
	peer->in.markers = peer->said.flags & START_MARKERS;
	peer->out.markers = peer->heard.flags & START_MARKERS &&
			    !has(peer, NO_MARKERS);
	peer->most_fpdu = mss;
	peer->most_payload = mss - mss % 4 - FRAME_OVERHEAD;
	if (peer->out.markers)
		peer->most_payload -= 4 * howmany(mss, 512);
}

void peer_send_rtr(struct peer *peer)
{
	struct read_request read = peer->profile.rtr_read;

	switch (favourite(peer->rtr)) {
	case RTR_READ:
		peer_ask(peer, read);
		peer_take_response(peer, read);
		break;
	case RTR_WRITE:
		peer_write(peer, read.source_stag, read.source_offset, "", 0);
		break;
	case RTR_SEND:
		peer_send(peer, "", 0);
	}
}

static uint32_t answer_rtr(struct peer *peer, const struct message *message)
{
	struct read_request read;

	if (message->opcode == OP_WRITE || message->opcode == OP_SEND) {
		expect_eq(message->size, 0);
		return message->opcode == OP_WRITE ? RTR_WRITE : RTR_SEND;
	}
	read = read_request_in(message);
	expect_eq(read.size, 0);
	peer_answer(peer, read, "");
	return RTR_READ;
}

uint32_t peer_take_rtr(struct peer *peer)
{
	uint32_t type;

	if (!peer->rtr)
		return 0;
	type = answer_rtr(peer, peer_take_any(peer));
	expect(type & peer->rtr);
	return type;
}
