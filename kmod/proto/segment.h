/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* DDP segment headers (RFC 5041 section 4) and the RDMAP fields in them. */
#ifndef WEFT_PROTO_SEGMENT_H
#define WEFT_PROTO_SEGMENT_H

#include "proto/fault.h"

#define WEFT_TAGGED_HEADER 14
#define WEFT_UNTAGGED_HEADER 18
/*
 * This many bytes at the end of a Write go in one segment, since programs poll
 * them to learn that it has arrived.
 */
#define WEFT_WORD 8

enum weft_opcode {
	/* RFC 5040 */
	WEFT_OP_WRITE,
	WEFT_OP_READ,
	WEFT_OP_READ_RESPONSE,
	WEFT_OP_SEND,
	WEFT_OP_SEND_INV,
	WEFT_OP_SEND_SE,
	WEFT_OP_SEND_SE_INV,
	WEFT_OP_TERMINATE,
	/* RFC 7306 */
	WEFT_OP_IMMEDIATE,
	WEFT_OP_IMMEDIATE_SE,
	WEFT_OP_ATOMIC,
	WEFT_OP_ATOMIC_RESPONSE,
	/* docs/extensions.md */
	WEFT_OP_SEND_IMM,
	WEFT_OP_SEND_SE_IMM,
	WEFT_OP_ACK,
	WEFT_OP_RESUME,
	WEFT_OPCODES,
};

enum weft_queue {
	WEFT_QUEUE_SEND,
	WEFT_QUEUE_REQUEST,
	WEFT_QUEUE_TERMINATE,
	WEFT_QUEUE_ATOMIC_RESPONSE,
	WEFT_QUEUES,
};

enum weft_trait {
	WEFT_TAGGED = BIT(0),
	WEFT_UNTAGGED = BIT(1),
	/* The payload is the application's, not a body that RDMAP reads. */
	WEFT_CARRIES_DATA = BIT(2),
	WEFT_SOLICITS = BIT(3),
	WEFT_INVALIDATES = BIT(4),
	WEFT_IMMEDIATE_IN_HEADER = BIT(5),
	/* A Send, Write, Read, atomic or Immediate. Acks count only these. */
	WEFT_REQUESTS = BIT(6),
	WEFT_ACKED_ONLY = BIT(7),
};

struct weft_opcode_info {
	u8 traits;
	u8 queue;
	u8 body_length; /* zero if it varies */
};

extern const struct weft_opcode_info weft_opcodes[WEFT_OPCODES];

struct weft_segment {
	u8 opcode;
	bool last;
	u32 stag; /* if untagged: the STag to invalidate, or the immediate */
	u32 msn;
	u32 length; /* of the payload */
	u64 offset; /* tagged offset, or message offset */
};

static inline bool weft_segment_is(const struct weft_segment *segment,
				   enum weft_trait trait)
{
	return weft_opcodes[segment->opcode].traits & trait;
}

static inline u32 weft_segment_header_length(const struct weft_segment *segment)
{
	return weft_segment_is(segment, WEFT_TAGGED) ? WEFT_TAGGED_HEADER :
						       WEFT_UNTAGGED_HEADER;
}

/* The first byte of a header tells its length. */
static inline u32 weft_header_length(const u8 *header)
{
	return header[0] & 0x80 ? WEFT_TAGGED_HEADER : WEFT_UNTAGGED_HEADER;
}

static inline bool weft_header_is_last(const u8 *header)
{
	return header[0] & 0x40;
}

void weft_segment_encode(const struct weft_segment *segment, u8 *header);
enum weft_fault weft_segment_decode(struct weft_segment *segment,
				    const u8 *header);

#endif
