/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One FPDU, field by field: MPA's framing (RFC 5044 section 4) around the
 * headers of DDP (RFC 5041 section 4) and RDMAP (RFC 5040 section 4).
 */
#ifndef SELFTESTS_PEER_FRAME_H
#define SELFTESTS_PEER_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum opcode {
	OP_WRITE,
	OP_READ,
	OP_READ_RESPONSE,
	OP_SEND,
	OP_SEND_INVALIDATE,
	OP_SEND_SE,
	OP_SEND_SE_INVALIDATE,
	OP_TERMINATE,
	/* RFC 7306 */
	OP_IMMEDIATE,
	OP_IMMEDIATE_SE,
	OP_ATOMIC,
	OP_ATOMIC_RESPONSE,
	/* docs/extensions.md */
	OP_SEND_IMMEDIATE,
	OP_SEND_SE_IMMEDIATE,
	OP_ACK,
	OP_RESUME,
};

#define QUEUES 4
#define TAGGED_HEADER 14
#define UNTAGGED_HEADER 18
#define MOST_ULPDU 65535
/* For the longest FPDU with all its markers. */
#define FRAME_ROOM (MOST_ULPDU + 1024)

/* Any value that fits a field's width is sent as it is. */
struct frame {
	bool tagged;
	bool last;
	uint8_t ddp_reserved, ddp_version;
	uint8_t rdmap_version, rdmap_reserved, opcode;
	uint32_t stag; /* if untagged, the one to invalidate */
	uint32_t queue, msn; /* if untagged */
	uint64_t offset; /* tagged, or within the message */
	const void *payload;
	size_t size;

	/* Damage to the framing. All zero in a valid frame. */
	size_t cut; /* bytes taken off the ULPDU's end, with the length to match */
	int length_error; /* added to the length field alone */
	uint8_t pad; /* the value of each pad byte */
	uint32_t marker_error, crc_error; /* bits to flip */
};

/* One direction of a connection, from the end of its start frame. */
struct flow {
	bool crc;
	bool markers;
	uint64_t position;
};

/* A valid message of one frame, but for the MSN, which the peer gives it. */
struct frame frame_new(enum opcode opcode, const void *payload, size_t size);
/* Returns the size, and moves @flow on. @bytes needs FRAME_ROOM. */
size_t frame_encode(struct flow *flow, const struct frame *frame,
		    uint8_t *bytes);
/* Fails the case on bad framing. The payload lasts until the next call. */
struct frame frame_receive(struct flow *flow, int fd);

#endif /* SELFTESTS_PEER_FRAME_H */
