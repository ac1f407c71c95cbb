/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Turns DDP segments into MPA frames (RFC 5044 section 4), in place. */
#ifndef WEFT_PROTO_FRAMER_H
#define WEFT_PROTO_FRAMER_H

#include "proto/crc.h"
#include "proto/segment.h"

#define WEFT_FPDU_LENGTH_FIELD 2
#define WEFT_FPDU_CRC 4
#define WEFT_MARKER 4
#define WEFT_MARKER_INTERVAL 512

/* A buffer of this size takes any message that cannot be divided. */
#define WEFT_FRAMER_MIN_BUFFER 144

struct weft_framer {
	bool crc;
	bool markers;
	u32 position; /* in the stream, from the first FPDU */

	/* The buffer being filled. */
	u8 *buffer;
	u32 used;
	u32 size;
	/* Zero, unless frames have to stay inside TCP segments. */
	u32 segment_size;
	u32 segment_left;
	/* Of the open frame. Without markers, a copy of its payload may advance it. */
	struct weft_crc sum;
};

void weft_framer_start(struct weft_framer *framer, u8 *buffer, u32 size,
		       u32 segment_size);
u8 *weft_framer_open(struct weft_framer *framer, struct weft_segment *segment,
		     u32 wanted);
void weft_framer_seal(struct weft_framer *framer);

#endif
