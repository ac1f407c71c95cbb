// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends and receives the middle of a long message many frames at a time: see
 * proto/series.h. compose.c and receive.c call it. It changes nothing unless it
 * succeeds, so every fault is still found and reported a frame at a time. The
 * tracepoints see single frames too.
 */
#include "rdmap/private.h"
#include "rdmap/trace.h"

/*
 * Frames data from @span, starting with @segment, in a message of which @left
 * bytes remain. Returns how many bytes it has framed.
 */
u32 weft_series_compose(struct weft_rdmap *rdmap, struct weft_segment *segment,
			const struct weft_sge *span, u32 access, u32 left)
{
	struct weft_transmitter *tx = &rdmap->tx;
	/* The last frame has to hold the last word of a Write. */
	u32 most = min(span->length, left - WEFT_WORD);
	struct weft_series series;

	weft_frame_number(rdmap, segment);
	if (trace_weft_frame_sent_enabled() ||
	    !weft_framer_open_series(&tx->framer, segment, most, &series) ||
	    !weft_mem_copy_series(&tx->mem, span, access, &series))
		return 0;
	weft_framer_add_series(&tx->framer, &series);
	weft_count(rdmap->link, WEFT_SENT_BYTES, weft_series_bytes(&series));
	return weft_series_bytes(&series);
}

/* Places a series at the start of @span. Returns how many bytes it has placed. */
static u32 place(struct weft_rdmap *rdmap, struct weft_input *input,
		 struct weft_mem_context *mem, struct weft_sge span, u32 access)
{
	struct weft_parser *parser = &rdmap->rx.parser;
	struct weft_series series;

	if (!weft_parser_find_series(parser, input, span.length, &series))
		return 0;
	span.length = weft_series_bytes(&series);
	if (!weft_mem_copy_series(mem, &span, access, &series))
		return 0;
	weft_parser_take_series(parser, input, &series);
	weft_count(rdmap->link, WEFT_RECEIVED_BYTES,
		   weft_series_bytes(&series));
	return weft_series_bytes(&series);
}

/* As place(), within the SGE at @cursor, of a list that has @left bytes of room. */
static u32 place_in_list(struct weft_rdmap *rdmap, struct weft_input *input,
			 struct weft_mem_context *mem,
			 struct weft_cursor *cursor, u32 left)
{
	struct weft_sge span = weft_cursor_span(cursor);
	u32 placed;

	span.length = min(span.length, left);
	placed = place(rdmap, input, mem, span, IB_ACCESS_LOCAL_WRITE);
	cursor->offset += placed;
	return placed;
}

/* The latest frame has been carried out, and is not the last of its message. */
void weft_series_receive(struct weft_rdmap *rdmap, struct weft_input *input)
{
	struct weft_receiver *rx = &rdmap->rx;
	const struct weft_segment *latest = &rx->parser.segment;
	u64 offset = latest->offset + latest->length;

	/* An empty segment's STag and offset have not been checked. */
	if (!latest->length || trace_weft_frame_received_enabled())
		return;
	if (latest->opcode == WEFT_OP_WRITE) {
		struct weft_sge span = { offset, U32_MAX, latest->stag };

		if (weft_rdmap_allows(rdmap, IB_ACCESS_REMOTE_WRITE))
			rx->write_length += place(rdmap, input, &rx->mem, span,
						  IB_ACCESS_REMOTE_WRITE);
	} else if (latest->opcode == WEFT_OP_READ_RESPONSE) {
		rx->read_done +=
			place_in_list(rdmap, input, &rx->mem, &rx->read_cursor,
				      rx->read->length - rx->read_done);
	} else if (weft_segment_is(latest, WEFT_CARRIES_DATA)) {
		place_in_list(rdmap, input, &rx->receive_mem,
			      &rx->receive_cursor, rx->receive_length - offset);
	}
}
