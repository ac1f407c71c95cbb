/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A series is adjacent frames of one message that differ only in their offsets and
 * payloads, none of them the last. Most of a long message is one, if its frames
 * have to fit TCP segments. The framer and the parser handle it in one step, and
 * its memory is checked once.
 */
#ifndef WEFT_PROTO_SERIES_H
#define WEFT_PROTO_SERIES_H

#include "proto/crc.h"

#define WEFT_FPDU_LENGTH_FIELD 2
#define WEFT_FPDU_CRC 4

struct weft_series {
	u8 *first;
	u32 count;
	u32 frame_length; /* with padding and CRC */
	u32 payload_offset;
	u32 payload_length; /* of each frame, and never zero */
	bool crc;
};

static inline u32 weft_series_bytes(const struct weft_series *series)
{
	return series->count * series->payload_length;
}

/*
 * Ends @frame, of which @sum may cover a part. If it has been @received, returns
 * whether its CRC is right. Otherwise stores that.
 */
static inline bool weft_series_end_frame(const struct weft_series *series,
					 u8 *frame, struct weft_crc *sum,
					 bool received)
{
	u8 *field = frame + series->frame_length - WEFT_FPDU_CRC;
	u32 crc = 0;

	if (series->crc) {
		weft_crc_advance(sum, field);
		crc = __builtin_bswap32(~sum->value);
	}
	if (received)
		return !series->crc || weft_get32(field) == crc;
	weft_put32(field, crc);
	return true;
}

#endif
