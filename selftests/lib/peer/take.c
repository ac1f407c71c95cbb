// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the peer takes, and the rules that it holds the sender to. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "octets.h"
#include "peer.h"

#define HAS_SEGMENT_LENGTH 0x8000
#define HAS_DDP_HEADER 0x4000
#define HAS_RDMAP_HEADER 0x2000

static bool knows_opcode(const struct peer *peer, uint8_t opcode)
{
	if (opcode <= OP_TERMINATE)
		return true;
	if (opcode <= OP_IMMEDIATE_SE)
		return peer->profile.quirks & HAS_IMMEDIATE;
	if (opcode <= OP_ATOMIC_RESPONSE)
		return peer->profile.quirks & HAS_ATOMICS;
	return peer->profile.quirks & HAS_EXTENSIONS;
}

static void check_header(struct peer *peer, const struct frame *frame)
{
	struct frame valid = frame_new(frame->opcode, NULL, 0);

	if (!knows_opcode(peer, frame->opcode))
		fail("%s has no opcode %u", peer->profile.name, frame->opcode);
	expect_eq(frame->ddp_version, valid.ddp_version);
	expect_eq(frame->rdmap_version, valid.rdmap_version);
	expect_eq(frame->ddp_reserved | frame->rdmap_reserved, 0);
	expect_eq(frame->tagged, valid.tagged);
	expect_eq(frame->queue, valid.queue);
	/* Chelsio's adapters refuse STag 0 even in an empty segment. */
	if (frame->opcode == OP_WRITE)
		expect(frame->stag != 0);
	if (frame->tagged)
		return;
	expect_eq(frame->msn, peer->messages_in[frame->queue] + 1);
	peer->messages_in[frame->queue] += frame->last;
}

static void log_fpdu(struct peer *peer, uint64_t position)
{
	size_t size = peer->in.position - position;

	if (size > peer->most_fpdu)
		fail("an FPDU of %zu bytes, where %zu fit", size,
		     peer->most_fpdu);
	peer->longest_fpdu = MAX(peer->longest_fpdu, size);
	peer->fpdu_positions = expect_ptr(reallocarray(peer->fpdu_positions,
						       peer->fpdu_count + 1,
						       sizeof(position)));
	peer->fpdu_positions[peer->fpdu_count++] = position;
}

struct frame peer_get_any(struct peer *peer)
{
	uint64_t position = peer->in.position;
	struct frame frame = frame_receive(&peer->in, peer->fd);

	log_fpdu(peer, position);
	check_header(peer, &frame);
	if (frame.opcode == OP_ACK) {
		expect(frame.last && !frame.size);
		expect((int32_t)(frame.stag - peer->ack.stag) >= 0);
		peer->ack = frame;
	}
	return frame;
}

struct frame peer_get(struct peer *peer)
{
	struct frame frame;

	do
		frame = peer_get_any(peer);
	while (frame.opcode == OP_ACK);
	return frame;
}

static void append(struct message *message, const struct frame *frame)
{
	expect_eq(frame->opcode, message->opcode);
	expect_eq(frame->stag, message->stag);
	expect_eq(frame->offset, message->offset + message->size);
	message->data = expect_ptr(
		realloc(message->data, message->size + frame->size + 1));
	memcpy(message->data + message->size, frame->payload, frame->size);
	message->size += frame->size;
}

const struct message *peer_take_any(struct peer *peer)
{
	struct message *message = &peer->message;
	struct frame frame = peer_get(peer);

	message->opcode = frame.opcode;
	message->stag = frame.stag;
	message->offset = frame.tagged ? frame.offset : 0;
	message->size = 0;
	append(message, &frame);
	while (!frame.last) {
		frame = peer_get(peer);
		append(message, &frame);
	}
	return message;
}

const struct message *peer_take(struct peer *peer, enum opcode opcode)
{
	const struct message *message = peer_take_any(peer);

	if (message->opcode == opcode)
		return message;
	if (message->opcode == OP_TERMINATE && message->size >= 2)
		note("the Terminate's cause is 0x%02x%02x", message->data[0],
		     message->data[1]);
	fail("opcode %u came in place of %u", message->opcode, opcode);
}

struct read_request read_request_in(const struct message *message)
{
	const uint8_t *at = message->data;
	struct read_request read;

	expect_eq(message->opcode, OP_READ);
	expect_eq(message->size, READ_REQUEST_SIZE);
	read.sink_stag = pull(&at, 4);
	read.sink_offset = pull(&at, 8);
	read.size = pull(&at, 4);
	read.source_stag = pull(&at, 4);
	read.source_offset = pull(&at, 8);
	expect(read.sink_stag != 0 && read.source_stag != 0);
	return read;
}

struct read_request peer_take_read(struct peer *peer)
{
	return read_request_in(peer_take(peer, OP_READ));
}

const struct message *peer_take_response(struct peer *peer,
					 struct read_request read)
{
	const struct message *response = peer_take(peer, OP_READ_RESPONSE);

	expect_eq(response->stag, read.sink_stag);
	expect_eq(response->offset, read.sink_offset);
	expect_eq(response->size, read.size);
	return response;
}

struct terminate peer_take_terminate(struct peer *peer)
{
	const struct message *message = peer_take(peer, OP_TERMINATE);
	const uint8_t *at = message->data, *end = at + message->size;
	struct terminate terminate = {};
	uint16_t parts;

	expect(end - at >= 4);
	terminate.cause = pull(&at, 2);
	parts = pull(&at, 2);
	/* The length field is there with the header, whether valid or not. */
	if (parts & HAS_DDP_HEADER) {
		expect(end - at >= 2 + TAGGED_HEADER);
		terminate.segment_length = pull(&at, 2);
		terminate.ddp_header = at;
		at += *at & 0x80 ? TAGGED_HEADER : UNTAGGED_HEADER;
	}
	if (!(parts & HAS_SEGMENT_LENGTH))
		terminate.segment_length = 0;
	if (parts & HAS_RDMAP_HEADER) {
		terminate.rdmap_header = at;
		at += READ_REQUEST_SIZE;
	}
	expect_eq(at - message->data, message->size);
	return terminate;
}

struct terminate check_terminate(const char *where, struct peer *peer,
				 uint16_t cause)
{
	struct terminate terminate = peer_take_terminate(peer);

	if (terminate.cause != cause)
		fail_at(where, "a Terminate with cause 0x%04x, not 0x%04x",
			terminate.cause, cause);
	check_fin(where, peer->fd);
	return terminate;
}
