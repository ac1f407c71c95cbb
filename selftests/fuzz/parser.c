// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Any stream parses the same whole or in pieces, and only sound frames end. */
#include "fuzz.h"
#include "proto/parser.h"

#define MAX_STREAM 8192

enum option {
	CRC = BIT(0),
	MARKERS = BIT(1),
	SEND_IMM = BIT(2),
	RAW = BIT(3),
	RENDEZVOUS = BIT(4),
};

/* What a frame's first byte asks for, above its opcode. */
enum twist {
	UNFINISHED = BIT(4),
	ANY_LENGTH = BIT(5),
	DAMAGED = BIT(6),
	CRC_MENDED = BIT(7),
};

struct stream {
	u8 options;
	bool damaged;
	u32 length;
	u8 bytes[MAX_STREAM];
};

struct transcript {
	enum weft_fault fault;
	u32 frame_start;
	u32 delivered;
	u32 length;
	u8 bytes[16 * MAX_STREAM];
};

static void damage(struct source *source, u8 *frame, u32 length, bool mend)
{
	u32 at = draw(source, 2) % length, end = length - WEFT_FPDU_CRC;

	frame[at] ^= draw(source, 1);
	if (mend)
		weft_put32(frame + end,
			   __builtin_bswap32(~crc32c(~0U, frame, end)));
}

/* Chance alone would seldom get past an MSN or a marker, and never a CRC. */
static void frame_segments(struct stream *stream, struct source *source)
{
	struct weft_framer framer = { .crc = stream->options & CRC,
				      .markers = stream->options & MARKERS };
	u32 messages[WEFT_QUEUES] = {}, offsets[WEFT_QUEUES] = {};

	weft_framer_start(&framer, stream->bytes, MAX_STREAM, 0);
	while (source->left) {
		u8 twists = draw(source, 1), *payload;
		struct weft_segment segment = { .opcode = twists % 16 };
		struct weft_opcode_info info = weft_opcodes[segment.opcode];
		u32 start = framer.used, length = info.body_length;

		if (!length || twists & ANY_LENGTH)
			length = draw(source, 2) % 2048;
		payload = weft_framer_open(&framer, &segment, length);
		if (!payload)
			break;
		segment.last = !(twists & UNFINISHED);
		segment.stag = draw(source, 1);
		segment.msn = messages[info.queue] + 1;
		segment.offset = offsets[info.queue];
		if (info.traits & WEFT_UNTAGGED) {
			messages[info.queue] += segment.last;
			offsets[info.queue] = segment.last ?
						      0 :
						      segment.offset + length;
		}
		if (segment.opcode == WEFT_OP_RESUME)
			offsets[WEFT_QUEUE_SEND] = 0;
		/* The framer has written the header, without these changes. */
		weft_segment_encode(&segment, stream->bytes + start +
						      WEFT_FPDU_LENGTH_FIELD);
		/* Long payloads should not need long inputs. */
		memset(payload, twists, segment.length);
		draw_bytes(source, payload,
			   weft_min(segment.length, WEFT_MAX_BODY));
		weft_framer_seal(&framer);
		if (twists & DAMAGED) {
			damage(source, stream->bytes + start,
			       framer.used - start, twists & CRC_MENDED);
			stream->damaged = true;
		}
	}
	stream->length = framer.used;
}

static void record(struct transcript *log, const void *data, u32 length)
{
	assert(length <= sizeof(log->bytes) - log->length);
	memcpy(log->bytes + log->length, data, length);
	log->length += length;
}

static void record_step(struct transcript *log, enum weft_step step, u32 at,
			const struct weft_segment *segment)
{
	u32 fields[] = {
		step,	       at,	     segment->opcode, segment->last,
		segment->stag, segment->msn, segment->length
	};

	record(log, fields, sizeof(fields));
	record(log, &segment->offset, sizeof(segment->offset));
}

static struct weft_terminate decode_terminate(const u8 *body, u32 length)
{
	u8 *copy = draw_block(&(struct source){ body, length }, length);
	struct weft_terminate terminate;

	weft_terminate_decode(&terminate, copy, length);
	free(copy);
	assert(terminate.fault && weft_fault_text(terminate.fault));
	return terminate;
}

/* The peer learns the fault and, if it is to blame, which frame caused it. */
static void terminate(struct transcript *log, const struct weft_parser *parser,
		      enum weft_fault fault, const u8 *read_body)
{
	u8 body[WEFT_MAX_BODY];
	u32 length = weft_terminate_encode(fault, parser->header, read_body,
					   body);
	struct weft_terminate told = decode_terminate(body, length);

	record(log, body, length);
	assert(told.fault == fault);
	assert(told.culprit_known || !read_body);
	if (!told.culprit_known)
		return;
	assert(told.culprit.opcode == parser->segment.opcode);
	assert(told.culprit.stag == parser->segment.stag);
	assert(told.culprit.msn == parser->segment.msn);
	assert(told.culprit.offset == parser->segment.offset);
}

static void check_body(struct transcript *log, const struct weft_parser *parser)
{
	u32 length = weft_min(parser->segment.length, WEFT_MAX_BODY);
	u8 opcode = parser->segment.opcode, again[WEFT_MAX_BODY];
	struct weft_atomic atomic;
	struct weft_read read;

	record(log, parser->body, length);
	if (opcode == WEFT_OP_TERMINATE) {
		decode_terminate(parser->body, length);
		return;
	}
	assert(parser->segment.length == weft_opcodes[opcode].body_length);
	assert(parser->acked || opcode < WEFT_OP_ACK);
	if (opcode == WEFT_OP_READ) {
		weft_read_decode(&read, parser->body);
		weft_read_encode(&read, again);
		assert(!memcmp(again, parser->body, length));
		terminate(log, parser, WEFT_FAULT_SOURCE_STAG, parser->body);
	} else if (opcode == WEFT_OP_ATOMIC &&
		   !weft_atomic_decode(&atomic, parser->body)) {
		assert(atomic.offset % sizeof(u64) == 0);
		weft_atomic_encode(&atomic, again);
		/* The opcode's word is mostly reserved bits. */
		assert(!memcmp(again + 4, parser->body + 4, length - 4));
	}
}

static void check_frame(struct transcript *log, const struct stream *stream,
			const struct weft_parser *parser, u32 end)
{
	const u32 sound_remainder = 0xb798b438;

	assert(end % 4 == 0);
	if (parser->crc)
		assert(crc32c(~0U, stream->bytes + log->frame_start,
			      end - log->frame_start) == sound_remainder);
	if (weft_segment_is(&parser->segment, WEFT_CARRIES_DATA))
		assert(log->delivered == parser->segment.length);
	else
		check_body(log, parser);
	log->frame_start = end;
	log->delivered = 0;
}

static void feed(struct transcript *log, const struct stream *stream,
		 struct weft_parser *parser, u32 start, u32 length)
{
	struct source source = { stream->bytes + start, length };
	u8 *piece = draw_block(&source, length);
	struct weft_input input = weft_parser_enter(parser, piece, length);

	while (input.left && !log->fault) {
		const u8 *before = input.next;
		enum weft_step step = weft_parser_step(parser, &input);
		u32 at = start + length - input.left;

		assert(input.left <= length);
		assert(input.next + input.left == piece + length);
		switch (step) {
		case WEFT_STEP_MORE:
			assert(!input.left);
			break;
		case WEFT_STEP_BEGIN:
			record_step(log, step, at, &parser->segment);
			if (parser->segment.stag == 0xff)
				weft_parser_refuse(parser, WEFT_FAULT_RIGHTS);
			break;
		case WEFT_STEP_PAYLOAD:
			assert(!parser->fault && input.payload >= before);
			assert(input.payload + input.payload_length <=
			       input.next);
			log->delivered += input.payload_length;
			assert(log->delivered <= parser->segment.length);
			record(log, input.payload, input.payload_length);
			break;
		case WEFT_STEP_END:
			assert(!parser->fault);
			record_step(log, step, at, &parser->segment);
			check_frame(log, stream, parser, at);
			break;
		case WEFT_STEP_FAULT:
			log->fault = parser->fault;
			terminate(log, parser, log->fault, NULL);
			assert(weft_parser_step(parser, &input) == step);
		}
	}
	weft_parser_leave(parser, &input);
	free(piece);
}

static bool parse(struct transcript *log, const struct stream *stream, u64 cuts)
{
	struct weft_parser parser;

	memset(log, 0, offsetof(struct transcript, bytes));
	weft_parser_init(&parser, stream->options & CRC,
			 stream->options & MARKERS);
	parser.send_imm = stream->options & SEND_IMM;
	parser.acked = stream->options & RENDEZVOUS;
	for (u32 at = 0, piece; at < stream->length && !log->fault;
	     at += piece) {
		piece = next_piece(&cuts, stream->length - at);
		feed(log, stream, &parser, at, piece);
	}
	return weft_parser_idle(&parser);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct transcript whole, split;
	static struct stream stream;
	struct source source = { data, size };
	u64 cuts = draw(&source, 8);

	stream.options = draw(&source, 1);
	stream.damaged = stream.options & RAW;
	if (stream.options & RAW) {
		stream.length = weft_min(source.left, MAX_STREAM);
		draw_bytes(&source, stream.bytes, stream.length);
	} else {
		frame_segments(&stream, &source);
	}

	assert(parse(&whole, &stream, 0) == parse(&split, &stream, cuts));
	assert(whole.fault == split.fault && whole.length == split.length);
	assert(!memcmp(whole.bytes, split.bytes, whole.length));
	if (!stream.damaged) {
		assert(whole.fault != WEFT_FAULT_CRC);
		assert(whole.fault != WEFT_FAULT_FRAMING);
		assert(whole.fault || whole.frame_start == stream.length);
	}
	return 0;
}
