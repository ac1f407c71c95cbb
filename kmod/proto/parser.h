/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Turns a stream of MPA frames, cut anywhere, into checked DDP segments. It
 * copies headers alone: payloads are handed over where they lie.
 */
#ifndef WEFT_PROTO_PARSER_H
#define WEFT_PROTO_PARSER_H

#include "proto/body.h"
#include "proto/framer.h"

enum weft_step {
	/* The input is used up. */
	WEFT_STEP_MORE,
	/* @segment is valid, though its CRC is still to come. */
	WEFT_STEP_BEGIN,
	/* The input's @payload is the next piece of the application's data. */
	WEFT_STEP_PAYLOAD,
	/* The frame is whole and sound, and so is @body. */
	WEFT_STEP_END,
	/* The stream is beyond use, for the reason in @fault. */
	WEFT_STEP_FAULT,
};

struct weft_input {
	const u8 *next;
	u32 left;
	const u8 *payload;
	u32 payload_length;
};

struct weft_parser {
	bool crc;
	bool markers;
	bool send_imm; /* Send with Immediate has been negotiated */
	bool acked; /* Ack and Resume have been negotiated */
	u16 no_begin; /* a bit for each opcode whose WEFT_STEP_BEGIN is not wanted */

	struct weft_segment segment;
	u32 payload_left;
	enum weft_fault fault;
	u8 header[WEFT_FPDU_LENGTH_FIELD + WEFT_UNTAGGED_HEADER];
	u8 body[WEFT_MAX_BODY];
	/* Of this frame, within the input. A copy of the payload may advance it. */
	struct weft_crc sum;

	/* The rest is the parser's own. */
	u8 field;
	u8 gathered;
	u8 marker[WEFT_MARKER];
	u8 trailer[WEFT_FPDU_CRC];
	u32 position;
	u32 frame_position;
	u32 next_msn[WEFT_QUEUES];
	u32 send_offset;
	u8 send_opcode;
	bool in_send;
	bool in_message;
};

/* Begins on a piece of the stream. weft_parser_leave() ends it. */
static inline struct weft_input weft_parser_enter(struct weft_parser *parser,
						  const void *data, u32 length)
{
	parser->sum.next = data;
	return (struct weft_input){ .next = data, .left = length };
}

/*
 * Unless @fault is none, the parser skips the rest of the frame and then
 * reports it. A bad CRC takes precedence, since it may have caused the fault.
 */
static inline void weft_parser_refuse(struct weft_parser *parser,
				      enum weft_fault fault)
{
	parser->fault = fault;
}

/* Does @input start with a frame that is neither first nor last in a message? */
static inline bool weft_parser_at_middle(const struct weft_parser *parser,
					 const struct weft_input *input)
{
	return parser->in_message && !parser->field && !parser->gathered &&
	       input->left > WEFT_FPDU_LENGTH_FIELD &&
	       !weft_header_is_last(input->next + WEFT_FPDU_LENGTH_FIELD);
}

void weft_parser_init(struct weft_parser *parser, bool crc, bool markers);
enum weft_step weft_parser_step(struct weft_parser *parser,
				struct weft_input *input);
void weft_parser_leave(struct weft_parser *parser, struct weft_input *input);
bool weft_parser_find_series(const struct weft_parser *parser,
			     const struct weft_input *input, u32 most,
			     struct weft_series *series);
void weft_parser_take_series(struct weft_parser *parser,
			     struct weft_input *input,
			     const struct weft_series *series);
bool weft_parser_idle(const struct weft_parser *parser);

#endif
