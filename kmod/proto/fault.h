/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Protocol errors, as a Terminate message names them. */
#ifndef WEFT_PROTO_FAULT_H
#define WEFT_PROTO_FAULT_H

#include "proto/base.h"

/* The low 16 bits go on the wire. Bit 16 keeps every fault above zero. */
#define WEFT_FAULT(layer, type, code) \
	(1 << 16 | (layer) << 12 | (type) << 8 | (code))

enum weft_fault {
	WEFT_FAULT_NONE,

	/* RDMAP, RFC 5040 section 4.8 */
	WEFT_FAULT_LOCAL = WEFT_FAULT(0, 0, 0x00),
	WEFT_FAULT_SOURCE_STAG = WEFT_FAULT(0, 1, 0x00),
	WEFT_FAULT_SOURCE_BOUNDS = WEFT_FAULT(0, 1, 0x01),
	WEFT_FAULT_RIGHTS = WEFT_FAULT(0, 1, 0x02),
	WEFT_FAULT_SOURCE_FOREIGN = WEFT_FAULT(0, 1, 0x03),
	WEFT_FAULT_SOURCE_WRAP = WEFT_FAULT(0, 1, 0x04),
	WEFT_FAULT_INVALIDATE = WEFT_FAULT(0, 1, 0x09),
	WEFT_FAULT_RDMAP_VERSION = WEFT_FAULT(0, 2, 0x05),
	WEFT_FAULT_OPCODE = WEFT_FAULT(0, 2, 0x06),
	WEFT_FAULT_STREAM = WEFT_FAULT(0, 2, 0x07),
	WEFT_FAULT_MALFORMED = WEFT_FAULT(0, 2, 0xff),

	/* DDP, RFC 5041 section 7.2 */
	WEFT_FAULT_SINK_STAG = WEFT_FAULT(1, 1, 0x00),
	WEFT_FAULT_SINK_BOUNDS = WEFT_FAULT(1, 1, 0x01),
	WEFT_FAULT_SINK_FOREIGN = WEFT_FAULT(1, 1, 0x02),
	WEFT_FAULT_SINK_WRAP = WEFT_FAULT(1, 1, 0x03),
	WEFT_FAULT_TAGGED_VERSION = WEFT_FAULT(1, 1, 0x04),
	WEFT_FAULT_QUEUE = WEFT_FAULT(1, 2, 0x01),
	WEFT_FAULT_NO_BUFFER = WEFT_FAULT(1, 2, 0x02),
	WEFT_FAULT_MSN = WEFT_FAULT(1, 2, 0x03),
	WEFT_FAULT_OFFSET = WEFT_FAULT(1, 2, 0x04),
	WEFT_FAULT_TOO_LONG = WEFT_FAULT(1, 2, 0x05),
	WEFT_FAULT_UNTAGGED_VERSION = WEFT_FAULT(1, 2, 0x06),

	/* MPA, RFC 5044 section 8 and RFC 6581 section 8 */
	WEFT_FAULT_CRC = WEFT_FAULT(2, 0, 0x02),
	WEFT_FAULT_FRAMING = WEFT_FAULT(2, 0, 0x03),
	WEFT_FAULT_IRD = WEFT_FAULT(2, 0, 0x06),
	WEFT_FAULT_NO_RTR = WEFT_FAULT(2, 0, 0x07),
};

/* Whose mistake a fault is, which decides how verbs report it. */
enum weft_blame {
	WEFT_BLAME_ACCESS,
	WEFT_BLAME_REQUEST,
	WEFT_BLAME_NO_RECEIVE,
	WEFT_BLAME_OTHER,
};

static inline unsigned int weft_fault_layer(enum weft_fault fault)
{
	return fault >> 12 & 0xf;
}

static inline unsigned int weft_fault_type(enum weft_fault fault)
{
	return fault >> 8 & 0xf;
}

enum weft_blame weft_fault_blame(enum weft_fault fault);
const char *weft_fault_text(enum weft_fault fault);

#endif
