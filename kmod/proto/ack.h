/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The Ack of docs/extensions.md, and InfiniBand's units of time. */
#ifndef WEFT_PROTO_ACK_H
#define WEFT_PROTO_ACK_H

#include "proto/segment.h"

/*
 * A smaller ACK timeout counts as this one, which is 134 ms, because TCP cannot
 * recover from a loss any sooner.
 */
#define WEFT_MIN_ACK_TIMEOUT 15
#define WEFT_MAX_TIMER_CODE 31
#define WEFT_MAX_RETRIES 7
#define WEFT_RNR_RETRY_FOR_EVER 7

/* The state of the responder's latest RNR NAK. */
struct weft_rnr_nak {
	u8 number; /* of RNR NAKs so far */
	bool ready; /* a receive WQE is ready for the request now */
	u8 rnr_timer;
};

struct weft_ack {
	u32 accepted;
	struct weft_rnr_nak rnr_nak;

	/* These mean something only with WEFT_FEATURE_RECONNECT. */
	u32 answered; /* in a connection's first Ack: responses received whole */
	bool leaving; /* the sender's QP has been reset, or has failed */
};

#define WEFT_ACK_LEAVING 0x40
#define WEFT_RNR_READY 0x80

/* An Ack carries its RNR state in 16 bits, which can be stored atomically. */
static inline u16 weft_rnr_nak_encode(const struct weft_rnr_nak *rnr_nak)
{
	return rnr_nak->number << 8 | (rnr_nak->ready ? WEFT_RNR_READY : 0) |
	       rnr_nak->rnr_timer;
}

static inline struct weft_rnr_nak weft_rnr_nak_decode(u16 word)
{
	return (struct weft_rnr_nak){
		.number = word >> 8,
		.ready = word & WEFT_RNR_READY,
		.rnr_timer = word & WEFT_MAX_TIMER_CODE,
	};
}

void weft_ack_encode(const struct weft_ack *ack, struct weft_segment *segment);
void weft_ack_decode(struct weft_ack *ack, const struct weft_segment *segment);
bool weft_ack_can_repeat(const struct weft_ack *ack, u32 responses, u16 ird);
u32 weft_rnr_timer_us(u8 code);
u32 weft_retry_timeout_ms(u8 timeout, u8 retries);

#endif
