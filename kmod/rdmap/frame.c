// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finishes the frames that compose.c and ack.c add to the transmitter's batch:
 * advances their numbers, seals them with their CRC, and counts them.
 */
#include "rdmap/private.h"
#include "rdmap/trace.h"

/* Completes the frame that weft_frame_open() began. Its payload is in place. */
void weft_frame_seal(struct weft_rdmap *rdmap, struct weft_segment *segment)
{
	struct weft_transmitter *tx = &rdmap->tx;

	if (weft_segment_is(segment, WEFT_UNTAGGED))
		tx->next_msn[weft_opcodes[segment->opcode].queue] +=
			segment->last;
	if (weft_segment_is(segment, WEFT_REQUESTS))
		tx->messages += segment->last;
	weft_framer_seal(&tx->framer);
	if (weft_segment_is(segment, WEFT_CARRIES_DATA))
		weft_count(rdmap->link, WEFT_SENT_BYTES, segment->length);
	weft_count(rdmap->link, WEFT_SENT_MESSAGES, segment->last);
	trace_weft_frame_sent(rdmap, segment);
}

/*
 * Adds a message that is never split into segments. Returns false if the batch
 * has no room for it.
 */
bool weft_frame_whole(struct weft_rdmap *rdmap, struct weft_segment *segment,
		      const void *body, u32 length)
{
	u8 *payload = weft_frame_open(rdmap, segment, length);

	if (!payload)
		return false;
	if (length)
		memcpy(payload, body, length);
	weft_frame_seal(rdmap, segment);
	return true;
}
