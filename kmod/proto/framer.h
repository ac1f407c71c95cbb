/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Turns DDP segments into MPA frames (RFC 5044 section 4), in place. */
#ifndef WEFT_PROTO_FRAMER_H
#define WEFT_PROTO_FRAMER_H

#include "proto/segment.h"
#include "proto/series.h"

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
bool weft_framer_open_series(const struct weft_framer *framer,
			     const struct weft_segment *segment, u32 most,
			     struct weft_series *series);

/* Could a series start here, in a message of which @left bytes remain? */
static inline bool weft_framer_wants_series(const struct weft_framer *framer,
					    u32 left)
{
	return framer->segment_size && left / 2 >= framer->segment_size &&
	       framer->segment_left == framer->segment_size;
}

/* Takes in a series whose payloads and CRCs have been written. */
static inline void weft_framer_add_series(struct weft_framer *framer,
					  const struct weft_series *series)
{
	framer->used += series->count * series->frame_length;
	framer->position += series->count * series->frame_length;
}

#endif
