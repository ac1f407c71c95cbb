// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "frame.h"
#include "octets.h"
#include "sock.h"

#define MARKER_PERIOD 512
#define CASTAGNOLI_REFLECTED 0x82f63b78

/* An FPDU on its way to or from the wire. */
struct pass {
	struct flow *flow;
	uint64_t length_field; /* its position, which markers point back to */
	uint32_t crc;
	int fd;
	uint8_t *out;
	uint32_t marker_error;
};

static uint32_t crc_add(uint32_t crc, const uint8_t *data, size_t size)
{
	static uint32_t table[256];

	for (uint32_t byte = 1; !table[255]; byte++) {
		uint32_t rest = byte;

		for (int bit = 0; bit < 8; bit++)
			rest = rest >> 1 ^ (rest & 1) * CASTAGNOLI_REFLECTED;
		table[byte] = rest;
	}
	while (size--)
		crc = crc >> 8 ^ table[(crc ^ *data++) & 0xff];
	return crc;
}

static bool marker_is_due(const struct flow *flow)
{
	return flow->markers && flow->position % MARKER_PERIOD == 0;
}

static struct pass begin_pass(struct flow *flow)
{
	return (struct pass){
		.flow = flow,
		.length_field = flow->position + (marker_is_due(flow) ? 4 : 0),
		.crc = UINT32_MAX,
	};
}

/* Sends into the buffer if the pass has one, and otherwise receives. */
static void move_plain(struct pass *pass, void *data, size_t size)
{
	if (pass->out)
		pass->out = mempcpy(pass->out, data, size);
	else
		sock_receive(pass->fd, data, size);
	if (pass->flow->crc)
		pass->crc = crc_add(pass->crc, data, size);
	pass->flow->position += size;
}

static void move_marker(struct pass *pass)
{
	uint64_t position = pass->flow->position;
	uint32_t pointer, marker;

	if (!marker_is_due(pass->flow))
		return;
	pointer = position - MIN(position, pass->length_field);
	pointer ^= pass->marker_error;
	marker = htobe32(pointer);
	move_plain(pass, &marker, sizeof(marker));
	expect_eq(be32toh(marker), pointer);
}

static void move(struct pass *pass, void *data, size_t size)
{
	for (size_t done = 0, run; done < size; done += run) {
		move_marker(pass);
		run = MARKER_PERIOD - pass->flow->position % MARKER_PERIOD;
		if (!pass->flow->markers || run > size - done)
			run = size - done;
		move_plain(pass, (uint8_t *)data + done, run);
	}
}

/* A marker right before the CRC field counts towards it. */
static uint32_t finish_crc(struct pass *pass)
{
	move_marker(pass);
	return pass->flow->crc ? ~pass->crc : 0;
}

static size_t pad_size(size_t ulpdu_size)
{
	return (4 - (2 + ulpdu_size) % 4) % 4;
}

static uint32_t queue_of(enum opcode opcode)
{
	switch (opcode) {
	case OP_READ:
	case OP_ATOMIC:
		return 1;
	case OP_TERMINATE:
		return 2;
	case OP_ATOMIC_RESPONSE:
		return 3;
	default:
		return 0;
	}
}

struct frame frame_new(enum opcode opcode, const void *payload, size_t size)
{
	return (struct frame){
		.tagged = opcode == OP_WRITE || opcode == OP_READ_RESPONSE ||
			  opcode == OP_ACK || opcode == OP_RESUME,
		.last = true,
		.ddp_version = 1,
		.rdmap_version = 1,
		.opcode = opcode,
		.queue = queue_of(opcode),
		.payload = payload,
		.size = size,
	};
}

static size_t encode_ulpdu(const struct frame *frame, uint8_t *ulpdu)
{
	uint8_t *at = ulpdu;

	push(&at, 1,
	     frame->tagged << 7 | frame->last << 6 | frame->ddp_reserved << 2 |
		     frame->ddp_version);
	push(&at, 1,
	     frame->rdmap_version << 6 | frame->rdmap_reserved << 4 |
		     frame->opcode);
	push(&at, 4, frame->stag);
	if (!frame->tagged) {
		push(&at, 4, frame->queue);
		push(&at, 4, frame->msn);
	}
	push(&at, frame->tagged ? 8 : 4, frame->offset);
	expect_between(at - ulpdu + frame->size, frame->cut, MOST_ULPDU);
	if (frame->size)
		at = mempcpy(at, frame->payload, frame->size);
	return at - ulpdu - frame->cut;
}

size_t frame_encode(struct flow *flow, const struct frame *frame,
		    uint8_t *bytes)
{
	static uint8_t ulpdu[MOST_ULPDU + 3];
	struct pass pass = begin_pass(flow);
	size_t size = encode_ulpdu(frame, ulpdu);
	uint16_t length = htobe16(size + frame->length_error);
	uint32_t crc;

	pass.out = bytes;
	pass.marker_error = frame->marker_error;
	memset(ulpdu + size, frame->pad, pad_size(size));
	move(&pass, &length, sizeof(length));
	move(&pass, ulpdu, size + pad_size(size));
	crc = htole32(finish_crc(&pass) ^ frame->crc_error);
	move(&pass, &crc, sizeof(crc));
	return pass.out - bytes;
}

static struct frame decode_ulpdu(const uint8_t *ulpdu, size_t size)
{
	const uint8_t *at = ulpdu;
	uint8_t ddp = pull(&at, 1), rdmap = pull(&at, 1);
	struct frame frame = {
		.tagged = ddp >> 7,
		.last = ddp >> 6 & 1,
		.ddp_reserved = ddp >> 2 & 15,
		.ddp_version = ddp & 3,
		.rdmap_version = rdmap >> 6,
		.rdmap_reserved = rdmap >> 4 & 3,
		.opcode = rdmap & 15,
		.stag = pull(&at, 4),
	};

	if (!frame.tagged) {
		frame.queue = pull(&at, 4);
		frame.msn = pull(&at, 4);
	}
	frame.offset = pull(&at, frame.tagged ? 8 : 4);
	expect_between(size, at - ulpdu, MOST_ULPDU);
	frame.payload = at;
	frame.size = ulpdu + size - at;
	return frame;
}

struct frame frame_receive(struct flow *flow, int fd)
{
	static uint8_t ulpdu[MOST_ULPDU + 3];
	struct pass pass = begin_pass(flow);
	uint32_t crc, computed;
	uint16_t size;

	pass.fd = fd;
	move(&pass, &size, sizeof(size));
	size = be16toh(size);
	move(&pass, ulpdu, size + pad_size(size));
	for (size_t i = 0; i < pad_size(size); i++)
		expect_eq(ulpdu[size + i], 0);
	computed = finish_crc(&pass);
	move(&pass, &crc, sizeof(crc));
	if (flow->crc)
		expect_eq(le32toh(crc), computed);
	return decode_ulpdu(ulpdu, size);
}
