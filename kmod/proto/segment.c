// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of RDMAP opcodes, and the encoding of DDP headers. The framer and
 * the parser call it.
 */
#include "proto/segment.h"

#include "proto/body.h"

#define DDP_TAGGED 0x80
#define DDP_LAST 0x40
#define DDP_VERSION_MASK 0x03
#define DDP_VERSION 0x01
#define RDMAP_VERSION_MASK 0xc0
#define RDMAP_VERSION 0x40
#define RDMAP_OPCODE_MASK 0x0f

#define DATA (WEFT_TAGGED | WEFT_CARRIES_DATA)
#define REQUEST (WEFT_UNTAGGED | WEFT_REQUESTS)
#define SEND (REQUEST | WEFT_CARRIES_DATA)

const struct weft_opcode_info weft_opcodes[WEFT_OPCODES] = {
	[WEFT_OP_WRITE] = { .traits = DATA | WEFT_REQUESTS },
	[WEFT_OP_READ] = { REQUEST, WEFT_QUEUE_REQUEST, WEFT_READ_BODY },
	[WEFT_OP_READ_RESPONSE] = { .traits = DATA },
	[WEFT_OP_SEND] = { .traits = SEND },
	[WEFT_OP_SEND_INV] = { .traits = SEND | WEFT_INVALIDATES },
	[WEFT_OP_SEND_SE] = { .traits = SEND | WEFT_SOLICITS },
	[WEFT_OP_SEND_SE_INV] = { .traits = SEND | WEFT_SOLICITS |
					    WEFT_INVALIDATES },
	[WEFT_OP_TERMINATE] = { WEFT_UNTAGGED, WEFT_QUEUE_TERMINATE, 0 },
	[WEFT_OP_IMMEDIATE] = { REQUEST, WEFT_QUEUE_SEND, WEFT_IMMEDIATE_BODY },
	[WEFT_OP_IMMEDIATE_SE] = { REQUEST | WEFT_SOLICITS, WEFT_QUEUE_SEND,
				   WEFT_IMMEDIATE_BODY },
	[WEFT_OP_ATOMIC] = { REQUEST, WEFT_QUEUE_REQUEST, WEFT_ATOMIC_BODY },
	[WEFT_OP_ATOMIC_RESPONSE] = { WEFT_UNTAGGED, WEFT_QUEUE_ATOMIC_RESPONSE,
				      WEFT_ATOMIC_RESPONSE_BODY },
	[WEFT_OP_SEND_IMM] = { .traits = SEND | WEFT_IMMEDIATE_IN_HEADER },
	[WEFT_OP_SEND_SE_IMM] = { .traits = SEND | WEFT_SOLICITS |
					    WEFT_IMMEDIATE_IN_HEADER },
	[WEFT_OP_ACK] = { .traits = WEFT_TAGGED | WEFT_ACKED_ONLY },
	[WEFT_OP_RESUME] = { .traits = WEFT_TAGGED | WEFT_ACKED_ONLY },
};

void weft_segment_encode(const struct weft_segment *segment, u8 *header)
{
	bool tagged = weft_segment_is(segment, WEFT_TAGGED);

	header[0] = DDP_VERSION | (tagged ? DDP_TAGGED : 0) |
		    (segment->last ? DDP_LAST : 0);
	header[1] = RDMAP_VERSION | segment->opcode;
	weft_put32(header + 2, segment->stag);
	if (tagged) {
		weft_put64(header + 6, segment->offset);
		return;
	}
	weft_put32(header + 6, weft_opcodes[segment->opcode].queue);
	weft_put32(header + 10, segment->msn);
	weft_put32(header + 14, segment->offset);
}

/* Fills in all but the length, even when the header is at fault. */
enum weft_fault weft_segment_decode(struct weft_segment *segment,
				    const u8 *header)
{
	bool tagged = header[0] & DDP_TAGGED;
	u32 queue = tagged ? 0 : weft_get32(header + 6);

	segment->opcode = header[1] & RDMAP_OPCODE_MASK;
	segment->last = header[0] & DDP_LAST;
	segment->stag = weft_get32(header + 2);
	segment->msn = tagged ? 0 : weft_get32(header + 10);
	segment->offset = tagged ? weft_get64(header + 6) :
				   weft_get32(header + 14);

	if ((header[0] & DDP_VERSION_MASK) != DDP_VERSION)
		return tagged ? WEFT_FAULT_TAGGED_VERSION :
				WEFT_FAULT_UNTAGGED_VERSION;
	if ((header[1] & RDMAP_VERSION_MASK) != RDMAP_VERSION)
		return WEFT_FAULT_RDMAP_VERSION;
	if (!weft_segment_is(segment, tagged ? WEFT_TAGGED : WEFT_UNTAGGED))
		return WEFT_FAULT_OPCODE;
	if (queue != weft_opcodes[segment->opcode].queue)
		return WEFT_FAULT_QUEUE;
	return WEFT_FAULT_NONE;
}
