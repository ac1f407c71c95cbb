/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The Ack of docs/extensions.md, and InfiniBand's units of time. */
#ifndef WEFT_PROTO_ACK_H
#define WEFT_PROTO_ACK_H

#include "proto/segment.h"

/* A smaller timeout counts as this one, 134 ms: TCP cannot recover sooner. */
#define WEFT_MIN_ACK_TIMEOUT 15
#define WEFT_MAX_TIMER_CODE 31
#define WEFT_MAX_RETRIES 7
#define WEFT_RNR_RETRY_FOR_EVER 7

/* How the latest request that needed a receive has fared. */
struct weft_refusal {
	u8 number; /* of refusals so far */
	bool ready; /* there is a receive for it now */
	u8 rnr_timer;
};

struct weft_ack {
	u32 accepted;
	struct weft_refusal refusal;
};

void weft_ack_encode(const struct weft_ack *ack, struct weft_segment *segment);
void weft_ack_decode(struct weft_ack *ack, const struct weft_segment *segment);
u32 weft_rnr_timer_us(u8 code);
u32 weft_patience_ms(u8 timeout, u8 retries);

#endif
