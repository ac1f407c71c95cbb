/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What sets one RNIC apart from another, as far as drivers' source and public
 * traces show. A test may copy a profile and change it.
 */
#ifndef SELFTESTS_PEER_PROFILE_H
#define SELFTESTS_PEER_PROFILE_H

#include "start.h"

enum quirk {
	/* Connects again with revision 1 after an RST. */
	RETRIES = 1 << 0,
	/* Resets a revision 2 connection without a Read or Write as its RTR. */
	NEEDS_RTR = 1 << 1,
	/* Cannot put a start frame together from several segments. */
	NEEDS_ONE_SEGMENT = 1 << 2,
	/* Replies with its own RTR types, and takes no others in a reply. */
	IMPOSES_RTR = 1 << 3,
	/* Replies with every common RTR type, or with all its own if none is. */
	REPLIES_ALL_RTR = 1 << 4,
	/* Sets the Send type in every reply. */
	REPLIES_SEND_TOO = 1 << 5,
	/* Replies with its greatest IRD, whatever was asked for. */
	REPLIES_FULL_IRD = 1 << 6,
	/* On revision 1, opens with an empty Read, or waits for one. */
	SENDS_EARLY_READ = 1 << 7,
	AWAITS_EARLY_READ = 1 << 8,
	/* Sends no markers, even when asked to. */
	NO_MARKERS = 1 << 9,
	/* Has neither TCP timestamps nor SACK. */
	BARE_TCP = 1 << 10,
	/* Opens its private data with a 32-bit IRD and ORD. */
	SMB_DEPTHS = 1 << 11,
	/* Knows the opcodes of RFC 7306 for immediate data, or for atomics. */
	HAS_IMMEDIATE = 1 << 12,
	HAS_ATOMICS = 1 << 13,
	/* Knows the opcodes of docs/extensions.md. */
	HAS_EXTENSIONS = 1 << 14,
};

/* The body of a Read Request: RFC 5040 section 4.4. */
struct read_request {
	uint32_t sink_stag;
	uint64_t sink_offset;
	uint32_t size;
	uint32_t source_stag;
	uint64_t source_offset;
};

struct profile {
	const char *name;
	uint8_t revision; /* that it sends; a higher one gets an RST */
	uint8_t flags; /* START_CRC and START_MARKERS, if it asks for them */
	uint32_t rtr; /* the types that it has; none leaves out PEER_TO_PEER */
	uint16_t ird, ord; /* the most */
	uint16_t most_private; /* the longest PD_Length that it takes */
	uint16_t mss; /* the most, if it has a limit besides the MTU */
	unsigned int quirks;
	/* Its RTR, if a Read. A Write goes to the source's STag and offset. */
	struct read_request rtr_read;
};

enum model {
	MODEL_RFC, /* no product: what the RFCs ask for, and no quirk */
	MODEL_T3,
	MODEL_T3_PEER2PEER,
	MODEL_T4,
	MODEL_T4_MARKERS,
	MODEL_X722,
	MODEL_E810,
	MODEL_MARVELL,
	MODEL_NETEFFECT,
	MODEL_WINDOWS,
	MODELS
};

extern const struct profile profiles[MODELS];

#endif /* SELFTESTS_PEER_PROFILE_H */
