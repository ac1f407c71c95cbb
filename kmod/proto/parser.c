// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Parses a stream of MPA frames, a piece at a time, and checks all that needs
 * no knowledge of buffers. rdmap/receive.c calls it.
 */
#include "proto/parser.h"

/* The bytes that tell how long a frame's header is. Every frame has more. */
#define PREFIX 4
/*
 * After a series has been refused, each of its frames starts another search. This
 * bounds what a peer can make that cost, and still covers 64 KiB at MTU 1500.
 */
#define MAX_SERIES 48

enum field {
	FIELD_PREFIX, /* zero, for weft_parser_at_middle() */
	FIELD_HEADER,
	FIELD_PAYLOAD,
	FIELD_PAD,
	FIELD_CRC,
	FIELD_BROKEN,
};

void weft_parser_init(struct weft_parser *parser, bool crc, bool markers)
{
	memset(parser, 0, sizeof(*parser));
	parser->crc = crc;
	parser->markers = markers;
	parser->sum.value = ~0U;
	for (int queue = 0; queue < WEFT_QUEUES; queue++)
		parser->next_msn[queue] = 1;
}

/* True between messages, the only place where a stream may end. */
bool weft_parser_idle(const struct weft_parser *parser)
{
	return parser->field == FIELD_PREFIX && !parser->gathered &&
	       !parser->in_message && !parser->in_send;
}

/*
 * Adds the bytes that have been parsed to the CRC. The caller must call this
 * before it lets go of @input. Leaving it so late takes one pass for each frame
 * and piece of input, however many fields and markers they hold.
 */
void weft_parser_leave(struct weft_parser *parser, struct weft_input *input)
{
	if (parser->crc)
		weft_crc_advance(&parser->sum, input->next);
}

static const u8 *take(struct weft_parser *parser, struct weft_input *input,
		      u32 length)
{
	const u8 *taken = input->next;

	input->next += length;
	input->left -= length;
	parser->position += length;
	return taken;
}

static bool gather(struct weft_parser *parser, struct weft_input *input,
		   u32 available, u8 *field, u32 size)
{
	u32 length = weft_min(available, size - parser->gathered);

	memcpy(field + parser->gathered, take(parser, input, length), length);
	parser->gathered += length;
	return parser->gathered == size;
}

static void enter(struct weft_parser *parser, enum field field)
{
	parser->field = field;
	parser->gathered = 0;
}

static enum weft_step give_up(struct weft_parser *parser, enum weft_fault fault)
{
	parser->fault = fault;
	parser->field = FIELD_BROKEN;
	return WEFT_STEP_FAULT;
}

/* RFC 5044 section 4.3 */
static enum weft_step parse_marker(struct weft_parser *parser,
				   struct weft_input *input)
{
	u32 offset = parser->position % WEFT_MARKER_INTERVAL;
	u32 length = weft_min(input->left, WEFT_MARKER - offset);
	u32 expected = parser->position - offset - parser->frame_position;

	memcpy(parser->marker + offset, take(parser, input, length), length);
	if (offset + length < WEFT_MARKER)
		return WEFT_STEP_MORE;
	if (parser->field == FIELD_PREFIX) {
		expected = 0;
		parser->frame_position = parser->position;
	}
	if ((weft_get16(parser->marker + 2) ^ expected) & 0xfffc)
		return give_up(parser, WEFT_FAULT_FRAMING);
	return WEFT_STEP_MORE;
}

static enum weft_fault check_send_queue(const struct weft_parser *parser)
{
	const struct weft_segment *segment = &parser->segment;

	if (segment->offset != parser->send_offset)
		return WEFT_FAULT_OFFSET;
	if (parser->in_send && segment->opcode != parser->send_opcode)
		return WEFT_FAULT_OPCODE;
	if (weft_segment_is(segment, WEFT_IMMEDIATE_IN_HEADER) &&
	    !parser->send_imm)
		return WEFT_FAULT_OPCODE;
	return WEFT_FAULT_NONE;
}

/* RFC 5041 section 7.1, as far as it needs no knowledge of buffers. */
static __always_inline enum weft_fault
check_segment(const struct weft_parser *parser)
{
	const struct weft_segment *segment = &parser->segment;
	const struct weft_opcode_info *info = &weft_opcodes[segment->opcode];

	if (info->traits & WEFT_ACKED_ONLY) {
		if (!parser->acked)
			return WEFT_FAULT_OPCODE;
		if (segment->length || !segment->last)
			return WEFT_FAULT_MALFORMED;
	}
	if (info->traits & WEFT_TAGGED || segment->opcode == WEFT_OP_TERMINATE)
		return WEFT_FAULT_NONE;
	if (segment->msn != parser->next_msn[info->queue])
		return WEFT_FAULT_MSN;
	if (info->body_length) {
		if (segment->offset)
			return WEFT_FAULT_OFFSET;
		if (segment->length > info->body_length)
			return WEFT_FAULT_TOO_LONG;
		if (segment->length < info->body_length || !segment->last)
			return WEFT_FAULT_MALFORMED;
	}
	return info->queue == WEFT_QUEUE_SEND ? check_send_queue(parser) :
						WEFT_FAULT_NONE;
}

static __always_inline void count_segment(struct weft_parser *parser)
{
	const struct weft_segment *segment = &parser->segment;
	u8 queue = weft_opcodes[segment->opcode].queue;

	parser->in_message = !segment->last;
	/* After an RNR NAK, the peer may have abandoned a Send halfway. */
	if (segment->opcode == WEFT_OP_RESUME) {
		parser->in_send = false;
		parser->send_offset = 0;
	}
	if (weft_segment_is(segment, WEFT_TAGGED))
		return;
	parser->next_msn[queue] += segment->last;
	if (queue != WEFT_QUEUE_SEND)
		return;
	parser->in_send = !segment->last;
	parser->send_opcode = segment->opcode;
	parser->send_offset = segment->last ? 0 :
					      segment->offset + segment->length;
}

static u32 pad_length(const struct weft_parser *parser)
{
	return -(WEFT_FPDU_LENGTH_FIELD + weft_get16(parser->header)) & 3;
}

static bool holds_its_header(const struct weft_parser *parser)
{
	return weft_get16(parser->header) >=
	       weft_header_length(parser->header + WEFT_FPDU_LENGTH_FIELD);
}

static __always_inline enum weft_step check_header(struct weft_parser *parser)
{
	const u8 *ddp = parser->header + WEFT_FPDU_LENGTH_FIELD;
	u32 payload = weft_get16(parser->header) - weft_header_length(ddp);

	parser->segment.length = payload;
	parser->payload_left = payload;
	parser->fault = weft_segment_decode(&parser->segment, ddp);
	if (!parser->fault)
		parser->fault = check_segment(parser);
	enter(parser, payload ? FIELD_PAYLOAD : FIELD_PAD);
	return parser->fault || parser->no_begin & BIT(parser->segment.opcode) ?
		       WEFT_STEP_MORE :
		       WEFT_STEP_BEGIN;
}

static u32 header_size(const struct weft_parser *parser)
{
	return WEFT_FPDU_LENGTH_FIELD +
	       weft_header_length(parser->header + WEFT_FPDU_LENGTH_FIELD);
}

static enum weft_step parse_header(struct weft_parser *parser,
				   struct weft_input *input, u32 available)
{
	if (!gather(parser, input, available, parser->header,
		    header_size(parser)))
		return WEFT_STEP_MORE;
	return check_header(parser);
}

static enum weft_step parse_prefix(struct weft_parser *parser,
				   struct weft_input *input, u32 available)
{
	bool at_hand = !parser->gathered && available >= sizeof(parser->header);

	if (at_hand)
		memcpy(parser->header, input->next, sizeof(parser->header));
	else if (!gather(parser, input, available, parser->header, PREFIX))
		return WEFT_STEP_MORE;
	if (!holds_its_header(parser))
		return give_up(parser, WEFT_FAULT_FRAMING);
	if (at_hand) {
		take(parser, input, header_size(parser));
		return check_header(parser);
	}
	parser->field = FIELD_HEADER;
	return WEFT_STEP_MORE;
}

static enum weft_step parse_payload(struct weft_parser *parser,
				    struct weft_input *input, u32 available)
{
	u32 done = parser->segment.length - parser->payload_left;
	u32 length = weft_min(available, parser->payload_left);

	input->payload = take(parser, input, length);
	input->payload_length = length;
	parser->payload_left -= length;
	if (!parser->payload_left)
		enter(parser, FIELD_PAD);

	if (parser->fault)
		return WEFT_STEP_MORE;
	if (weft_segment_is(&parser->segment, WEFT_CARRIES_DATA))
		return WEFT_STEP_PAYLOAD;
	/*
	 * Only a Terminate's body can be longer than @body, and weft does not
	 * use the rest of it.
	 */
	if (done < WEFT_MAX_BODY)
		memcpy(parser->body + done, input->payload,
		       weft_min(length, WEFT_MAX_BODY - done));
	return WEFT_STEP_MORE;
}

static enum weft_step check_frame(struct weft_parser *parser, const u8 *crc)
{
	if (parser->crc &&
	    __builtin_bswap32(weft_get32(crc)) != ~parser->sum.value)
		return give_up(parser, WEFT_FAULT_CRC);
	if (parser->fault)
		return give_up(parser, parser->fault);
	count_segment(parser);
	parser->sum.value = ~0U;
	parser->frame_position = parser->position;
	enter(parser, FIELD_PREFIX);
	return WEFT_STEP_END;
}

static enum weft_step parse_crc(struct weft_parser *parser,
				struct weft_input *input, u32 available)
{
	const u8 *crc = parser->trailer;

	weft_parser_leave(parser, input);
	if (!parser->gathered && available >= WEFT_FPDU_CRC)
		crc = take(parser, input, WEFT_FPDU_CRC);
	else if (!gather(parser, input, available, parser->trailer,
			 WEFT_FPDU_CRC))
		crc = NULL;
	parser->sum.next = input->next;
	return crc ? check_frame(parser, crc) : WEFT_STEP_MORE;
}

/* Returns how many of the @available bytes are left for the CRC. */
static u32 skip_pad(struct weft_parser *parser, struct weft_input *input,
		    u32 available)
{
	u32 missing = pad_length(parser) - parser->gathered;
	u32 length = weft_min(available, missing);

	take(parser, input, length);
	parser->gathered += length;
	if (length == missing)
		enter(parser, FIELD_CRC);
	return available - length;
}

static enum weft_step parse_field(struct weft_parser *parser,
				  struct weft_input *input)
{
	u32 available = input->left;

	if (parser->markers) {
		u32 offset = parser->position % WEFT_MARKER_INTERVAL;

		if (offset < WEFT_MARKER)
			return parse_marker(parser, input);
		available = weft_min(available, WEFT_MARKER_INTERVAL - offset);
	}

	switch (parser->field) {
	case FIELD_PREFIX:
		return parse_prefix(parser, input, available);
	case FIELD_HEADER:
		return parse_header(parser, input, available);
	case FIELD_PAYLOAD:
		return parse_payload(parser, input, available);
	case FIELD_PAD:
		available = skip_pad(parser, input, available);
	}
	return available ? parse_crc(parser, input, available) : WEFT_STEP_MORE;
}

enum weft_step weft_parser_step(struct weft_parser *parser,
				struct weft_input *input)
{
	enum weft_step step = WEFT_STEP_MORE;

	if (parser->field == FIELD_BROKEN)
		return WEFT_STEP_FAULT;
	while (step == WEFT_STEP_MORE && input->left)
		step = parse_field(parser, input);
	return step;
}

/* Is @frame's header the one in @parser, but for its length and @offset? */
static bool continues(const struct weft_parser *parser, const u8 *frame,
		      u64 offset, bool tagged)
{
	const u8 *ddp = frame + WEFT_FPDU_LENGTH_FIELD;
	const u8 *previous = parser->header + WEFT_FPDU_LENGTH_FIELD;

	if (memcmp(ddp, previous, 6))
		return false;
	if (tagged)
		return weft_get64(ddp + 6) == offset;
	return !memcmp(ddp + 6, previous + 6, 8) &&
	       weft_get32(ddp + 14) == offset;
}

/*
 * Finds a series at the start of @input that continues the latest frame, and has
 * at most @most bytes of payload. That frame has passed every check of its header,
 * so these do too. Their CRCs are the caller's to check.
 */
bool weft_parser_find_series(const struct weft_parser *parser,
			     const struct weft_input *input, u32 most,
			     struct weft_series *series)
{
	const struct weft_segment *previous = &parser->segment;
	bool tagged = weft_segment_is(previous, WEFT_TAGGED);
	u32 header = weft_segment_header_length(previous);
	u64 offset = previous->offset + previous->length;
	const u8 *frame = input->next;
	u32 left = input->left, ulpdu;

	if (!weft_parser_at_middle(parser, input) || parser->markers ||
	    !weft_segment_is(previous, WEFT_CARRIES_DATA))
		return false;
	ulpdu = weft_get16(frame);
	/* A sender on this host can still change the frame, so read this once. */
	__asm__ __volatile__("" : "+r"(ulpdu));
	if (ulpdu <= header)
		return false;
	*series = (struct weft_series){
		.first = (u8 *)frame,
		.frame_length = ((WEFT_FPDU_LENGTH_FIELD + ulpdu + 3) & ~3U) +
				WEFT_FPDU_CRC,
		.payload_offset = WEFT_FPDU_LENGTH_FIELD + header,
		.payload_length = ulpdu - header,
		.crc = parser->crc,
	};
	while (series->count < MAX_SERIES && left >= series->frame_length &&
	       most >= series->payload_length && weft_get16(frame) == ulpdu &&
	       continues(parser, frame, offset, tagged)) {
		series->count++;
		frame += series->frame_length;
		left -= series->frame_length;
		offset += series->payload_length;
		most -= series->payload_length;
	}
	return series->count;
}

/* Passes over a series whose CRCs are right. The caller may have shortened it. */
void weft_parser_take_series(struct weft_parser *parser,
			     struct weft_input *input,
			     const struct weft_series *series)
{
	struct weft_segment *segment = &parser->segment;

	take(parser, input, series->count * series->frame_length);
	parser->sum.next = input->next;
	parser->frame_position = parser->position;
	/* To what follows, the series is one segment. */
	segment->offset += segment->length;
	segment->length = weft_series_bytes(series);
	count_segment(parser);
}
