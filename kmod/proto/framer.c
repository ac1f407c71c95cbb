// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Builds MPA frames in a buffer: chooses each frame's length, and adds its
 * header, markers, padding and CRC. rdmap/'s transmitter calls it.
 */
#include "proto/framer.h"

/* RFC 5044 section 3 */
#define MAX_ULPDU 64768

/*
 * Starts on an empty buffer. If @segment_size is not zero, frames stay inside
 * TCP segments of that size, so the caller must send the buffer at the start of
 * one.
 */
void weft_framer_start(struct weft_framer *framer, u8 *buffer, u32 size,
		       u32 segment_size)
{
	/* RFC 5044 section 4.5 lets frames outgrow a tiny MSS. */
	if (segment_size)
		segment_size = weft_max(segment_size, WEFT_FRAMER_MIN_BUFFER);
	framer->buffer = buffer;
	framer->used = 0;
	framer->size = size;
	framer->segment_size = segment_size;
	framer->segment_left = segment_size;
}

static u32 distance_to_marker(const struct weft_framer *framer)
{
	return -framer->position % WEFT_MARKER_INTERVAL;
}

/*
 * Returns how many markers fall in the next @length bytes, if one follows every
 * @spacing of those.
 */
static u32 count_markers(const struct weft_framer *framer, u32 length,
			 u32 spacing)
{
	u32 first = distance_to_marker(framer);

	return length > first ? (length - first - 1) / spacing + 1 : 0;
}

/* The longest ULPDU whose frame fits in @room. */
static u32 ulpdu_limit(const struct weft_framer *framer, u32 room)
{
	u32 overhead = WEFT_FPDU_LENGTH_FIELD + WEFT_FPDU_CRC;

	room &= ~3U;
	if (framer->markers)
		overhead += WEFT_MARKER *
			    count_markers(framer, room, WEFT_MARKER_INTERVAL);
	return room > overhead ? weft_min(room - overhead, MAX_ULPDU) : 0;
}

/*
 * Makes room for up to @wanted bytes of @segment's payload, sets its length and
 * last flag, and writes its header. Returns where the payload goes, or NULL if the buffer
 * has to be sent first.
 *
 * A frame takes what is left of its TCP segment, so that the next one starts
 * a segment even when GSO does the slicing.
 */
u8 *weft_framer_open(struct weft_framer *framer, struct weft_segment *segment,
		     u32 wanted)
{
	u32 header = weft_segment_header_length(segment);
	u32 room = framer->size - framer->used;
	bool divisible = weft_segment_is(segment, WEFT_CARRIES_DATA);
	u8 *fpdu = framer->buffer + framer->used;
	u32 limit;

	if (framer->segment_size && framer->segment_left <= room)
		room = framer->segment_left;
	else if (framer->segment_size && framer->used)
		divisible = false; /* the next buffer holds a whole segment */

	limit = ulpdu_limit(framer, room);
	if (limit < header + (divisible ? weft_min(wanted, 1) : wanted))
		return NULL;
	segment->length = weft_min(wanted, limit - header);
	segment->last = segment->length == wanted;
	if (!segment->last && segment->opcode == WEFT_OP_WRITE &&
	    wanted - segment->length < WEFT_WORD) {
		if (wanted <= WEFT_WORD)
			return NULL;
		segment->length = wanted - WEFT_WORD;
	}
	weft_put16(fpdu, header + segment->length);
	weft_segment_encode(segment, fpdu + WEFT_FPDU_LENGTH_FIELD);
	framer->sum = (struct weft_crc){ ~0U, fpdu };
	return fpdu + WEFT_FPDU_LENGTH_FIELD + header;
}

/*
 * Writes the headers of a series that fills whole TCP segments, from @segment on,
 * with at most @most bytes of payload. Returns false if there is no such series.
 * weft_framer_wants_series() must hold.
 */
bool weft_framer_open_series(const struct weft_framer *framer,
			     const struct weft_segment *segment, u32 most,
			     struct weft_series *series)
{
	u32 header = weft_segment_header_length(segment);
	u32 length = framer->segment_size;
	u32 ulpdu = length - WEFT_FPDU_LENGTH_FIELD - WEFT_FPDU_CRC;
	struct weft_segment next = *segment;
	u8 *frame = framer->buffer + framer->used;

	if (framer->markers || length % 4 || ulpdu > MAX_ULPDU)
		return false;
	*series = (struct weft_series){
		.first = frame,
		.count = weft_min((framer->size - framer->used) / length,
				  most / (ulpdu - header)),
		.frame_length = length,
		.payload_offset = WEFT_FPDU_LENGTH_FIELD + header,
		.payload_length = ulpdu - header,
		.crc = framer->crc,
	};
	next.last = false;
	for (u32 i = 0; i < series->count; i++, frame += length) {
		weft_put16(frame, ulpdu);
		weft_segment_encode(&next, frame + WEFT_FPDU_LENGTH_FIELD);
		next.offset += series->payload_length;
	}
	return series->count;
}

/* Spreads a frame out around its markers, and returns its new length. */
static u32 insert_markers(const struct weft_framer *framer, u8 *fpdu,
			  u32 length)
{
	const u32 run = WEFT_MARKER_INTERVAL - WEFT_MARKER;
	u32 first = distance_to_marker(framer);
	u32 count = count_markers(framer, length, run);
	/* Pointers count from the length field, which a marker may precede. */
	u32 origin = first ? 0 : WEFT_MARKER;
	u32 end = length;

	for (u32 i = count; i--;) {
		u32 from = first + i * run;
		u32 marker = first + i * WEFT_MARKER_INTERVAL;

		memmove(fpdu + marker + WEFT_MARKER, fpdu + from, end - from);
		weft_put32(fpdu + marker, marker ? marker - origin : 0);
		end = from;
	}
	return length + count * WEFT_MARKER;
}

/* Completes the frame whose payload has been written since it was opened. */
void weft_framer_seal(struct weft_framer *framer)
{
	u8 *fpdu = framer->buffer + framer->used;
	u32 length = WEFT_FPDU_LENGTH_FIELD + weft_get16(fpdu);
	u32 crc = 0;

	weft_put32(fpdu + length, 0);
	length = ((length + 3) & ~3U) + WEFT_FPDU_CRC;
	if (framer->markers)
		length = insert_markers(framer, fpdu, length);
	if (framer->crc) {
		weft_crc_advance(&framer->sum, fpdu + length - WEFT_FPDU_CRC);
		crc = ~framer->sum.value;
	}
	/* The CRC is the one field that goes out low byte first. */
	weft_put32(fpdu + length - WEFT_FPDU_CRC, __builtin_bswap32(crc));

	framer->used += length;
	framer->position += length;
	if (framer->segment_size) {
		framer->segment_left -= length;
		if (!framer->segment_left)
			framer->segment_left = framer->segment_size;
	}
}
