// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Encodes and decodes Acks, and converts InfiniBand's timer codes. rdmap/ack.c
 * and the QP's timeouts use it.
 */
#include "proto/ack.h"

void weft_ack_encode(const struct weft_ack *ack, struct weft_segment *segment)
{
	*segment = (struct weft_segment){
		.opcode = WEFT_OP_ACK,
		.stag = ack->accepted,
		.offset = (u64)ack->answered << 32 |
			  (ack->leaving ? WEFT_ACK_LEAVING : 0) |
			  weft_rnr_nak_encode(&ack->rnr_nak),
	};
}

void weft_ack_decode(struct weft_ack *ack, const struct weft_segment *segment)
{
	*ack = (struct weft_ack){
		.accepted = segment->stag,
		.rnr_nak = weft_rnr_nak_decode(segment->offset),
		.answered = segment->offset >> 32,
		.leaving = segment->offset & WEFT_ACK_LEAVING,
	};
}

/*
 * Of @responses queued in all, can those that @ack has not counted be sent again?
 * A responder keeps the last @ird, and a requester has no more outstanding. An
 * empty Read is answered even when the IRD is zero.
 */
bool weft_ack_can_repeat(const struct weft_ack *ack, u32 responses, u16 ird)
{
	return responses - ack->answered <= (ird ?: 1U);
}

/*
 * Converts an RNR timer code to microseconds. From code 1 they are 10, 20, 30,
 * 40, 60, 80, 120 and so on, and code 0 is the longest (IBA 9.7.5.2.8).
 */
u32 weft_rnr_timer_us(u8 code)
{
	u32 step = code ?: WEFT_MAX_TIMER_CODE + 1;

	if (step == 1)
		return 10;
	return (step % 2 ? 15 : 10) << step / 2;
}

/*
 * How long a request waits for a silent peer, or 0 for no limit. IBA 9.7.6.1.3
 * lets each try take up to four times 4.096 us << @timeout.
 */
u32 weft_retry_timeout_ms(u8 timeout, u8 retries)
{
	const u32 shortest_try_ms = 537;

	if (!timeout)
		return 0;
	timeout = weft_max(timeout, WEFT_MIN_ACK_TIMEOUT);
	return (retries + 1U) * shortest_try_ms
	       << (timeout - WEFT_MIN_ACK_TIMEOUT);
}
