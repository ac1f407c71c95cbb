/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* MPA start frames (RFC 5044 section 7.1) and their negotiation (RFC 6581). */
#ifndef WEFT_PROTO_START_H
#define WEFT_PROTO_START_H

#include "proto/fault.h"

#define WEFT_START_HEADER 20
#define WEFT_START_ENHANCED 4
#define WEFT_START_MAX_RECEIVED (WEFT_START_HEADER + 512)
/* Linux peers keep the length of the private data in 8 bits. */
#define WEFT_START_MAX_SENT (WEFT_START_HEADER + 255)

#define WEFT_MAX_READS 128
/* RFC 6581 section 9.1: a depth that is left to the consumers. */
#define WEFT_DEPTH_UNTOLD 0x3fff

/* Ready-to-receive types: RFC 6581's B, C and D. */
enum weft_rtr {
	WEFT_RTR_NONE,
	WEFT_RTR_SEND = BIT(0),
	WEFT_RTR_WRITE = BIT(1),
	WEFT_RTR_READ = BIT(2),
};

struct weft_start {
	bool reply;
	bool reject;
	bool markers;
	bool crc;
	u8 revision;

	bool enhanced;
	bool peer_to_peer;
	u8 rtr;
	u16 ird;
	u16 ord;

	/* The consumer's private data, without the enhanced bytes. */
	const u8 *data;
	u16 data_length;
};

enum weft_start_verdict {
	WEFT_START_WHOLE,
	WEFT_START_PARTIAL,
	WEFT_START_BAD_KEY,
	WEFT_START_BAD_REVISION,
	WEFT_START_BAD_LENGTH,
};

/* The MPA parameters that this end asks for. */
struct weft_mpa_wanted {
	u8 revision;
	bool crc;
	bool markers;
	u8 rtr;
	u16 ird;
	u16 ord;
	u16 assumed_depth; /* of a peer that tells none */
};

/* The MPA parameters that the request and the reply have settled. */
struct weft_mpa_agreed {
	u8 revision;
	bool crc;
	bool send_markers;
	bool receive_markers;
	enum weft_rtr rtr;
	u16 ird;
	u16 ord;
};

static inline u32 weft_start_length(const struct weft_start *frame)
{
	return WEFT_START_HEADER + (frame->enhanced ? WEFT_START_ENHANCED : 0) +
	       frame->data_length;
}

void weft_start_encode(const struct weft_start *frame, u8 *buffer);
u32 weft_start_missing(const u8 *buffer, u32 length);
enum weft_start_verdict weft_start_decode(struct weft_start *frame, bool reply,
					  const u8 *buffer, u32 length);

void weft_start_request(const struct weft_mpa_wanted *wanted,
			struct weft_start *request);
void weft_start_peer_depths(const struct weft_mpa_wanted *wanted,
			    const struct weft_start *request, u16 *ird,
			    u16 *ord);
void weft_start_answer(const struct weft_mpa_wanted *wanted,
		       const struct weft_start *request,
		       struct weft_start *reply,
		       struct weft_mpa_agreed *agreed);
enum weft_fault weft_start_settle(const struct weft_mpa_wanted *wanted,
				  const struct weft_start *reply,
				  struct weft_mpa_agreed *agreed);

#endif
