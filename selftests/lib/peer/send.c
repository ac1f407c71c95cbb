// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the peer sends once the start frames are behind it. */
#include <sys/param.h>

#include "octets.h"
#include "peer.h"

struct frame peer_frame(struct peer *peer, enum opcode opcode,
			const void *payload, size_t size)
{
	struct frame frame = frame_new(opcode, payload, size);

	if (!frame.tagged)
		frame.msn = ++peer->messages_out[frame.queue];
	return frame;
}

struct frame peer_read_frame(struct peer *peer, struct read_request read)
{
	static uint8_t body[READ_REQUEST_SIZE];
	uint8_t *at = body;

	push(&at, 4, read.sink_stag);
	push(&at, 8, read.sink_offset);
	push(&at, 4, read.size);
	push(&at, 4, read.source_stag);
	push(&at, 8, read.source_offset);
	return peer_frame(peer, OP_READ, body, sizeof(body));
}

void peer_put(struct peer *peer, struct frame frame)
{
	static uint8_t bytes[FRAME_ROOM];

	sock_send(peer->fd, bytes, frame_encode(&peer->out, &frame, bytes));
}

static void put_in_pieces(struct peer *peer, struct frame frame)
{
	size_t left = frame.size;

	do {
		frame.size = MIN(left, peer->most_payload);
		left -= frame.size;
		frame.last = !left;
		peer_put(peer, frame);
		frame.payload = (const uint8_t *)frame.payload + frame.size;
		frame.offset += frame.size;
	} while (left);
}

void peer_send(struct peer *peer, const void *data, size_t size)
{
	put_in_pieces(peer, peer_frame(peer, OP_SEND, data, size));
}

static void put_tagged(struct peer *peer, struct frame frame, uint32_t stag,
		       uint64_t offset)
{
	frame.stag = stag;
	frame.offset = offset;
	put_in_pieces(peer, frame);
}

void peer_write(struct peer *peer, uint32_t stag, uint64_t offset,
		const void *data, size_t size)
{
	put_tagged(peer, frame_new(OP_WRITE, data, size), stag, offset);
}

void peer_ask(struct peer *peer, struct read_request read)
{
	peer_put(peer, peer_read_frame(peer, read));
}

void peer_answer(struct peer *peer, struct read_request read, const void *data)
{
	put_tagged(peer, frame_new(OP_READ_RESPONSE, data, read.size),
		   read.sink_stag, read.sink_offset);
}

void peer_terminate(struct peer *peer, uint16_t cause)
{
	uint8_t control[4] = { cause >> 8, cause & 0xff };

	peer_put(peer,
		 peer_frame(peer, OP_TERMINATE, control, sizeof(control)));
}

void peer_sync(struct peer *peer)
{
	struct read_request read = { .sink_stag = 2, .source_stag = 2 };

	peer_ask(peer, read);
	peer_take_response(peer, read);
}
