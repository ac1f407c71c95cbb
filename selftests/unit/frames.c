// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* MPA framing: the RFC's own examples, and streams cut in every place. */
#include <stdlib.h>

#include "lib/stream.h"

enum {
	CRC = 1,
	MARKERS = 2
};

static struct reader reader;
static const u8 zeros[512];

static void expect_frame(const struct writer *writer, u32 at, const u8 *frame,
			 u32 length)
{
	expect_eq(writer->length, at + length);
	expect(!memcmp(writer->bytes + at, frame, length));
	reader_reset(&reader, true, true);
	reader_feed(&reader, writer->bytes, writer->length);
	expect_eq(reader.fault, WEFT_FAULT_NONE);
	expect(weft_parser_idle(&reader.parser));
}

/* RFC 5044 section 4.4, figure 5 */
static void leading_marker(void)
{
	static const u8 frame[52] = {
		[5] = 0x2a, 0x41, 0x43, [19] = 1, [48] = 0x52, 0x23, 0x99, 0x83,
	};
	struct message send = { WEFT_OP_SEND, .length = 24, .data = zeros };
	struct writer *writer = writer_new(true, true);

	writer_add(writer, &send);
	expect_frame(writer, 0, frame, sizeof(frame));
}

/* RFC 5044 section 4.4, figure 6 */
static void inner_marker(void)
{
	static const u8 frame[52] = {
		[1] = 0x2a,  0x41, 0x43, [15] = 2, [23] = 0x14,
		[48] = 0x84, 0x92, 0x58, 0x98,
	};
	struct message send = { WEFT_OP_SEND, .length = 464, .data = zeros };
	struct writer *writer = writer_new(true, true);

	writer_add(writer, &send);
	send.length = 24;
	writer_add(writer, &send);
	expect_frame(writer, 0x1ec, frame, sizeof(frame));
}

static struct message message_of(u8 opcode, u32 length, u32 seed)
{
	const struct weft_opcode_info *info = &weft_opcodes[opcode];

	return (struct message){
		.opcode = opcode,
		.stag = seed * 0x01010101U,
		.offset = info->traits & WEFT_TAGGED ? seed * 0x10000000001ULL :
						       0,
		.length = info->body_length ?: length,
		.data = noise(seed),
	};
}

/* Every opcode and pad length, and frames that hold no marker or several. */
static u32 write_samples(struct writer *writer, struct message *messages)
{
	static const u32 lengths[] = { 0, 1, 2, 3, 1100, 7, 401, 9 };
	u32 count = 0;

	for (u8 opcode = 0; opcode <= WEFT_OP_ATOMIC_RESPONSE;
	     opcode++, count++)
		messages[count] = message_of(opcode, 4 + opcode, count);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(lengths); i++, count++)
		messages[count] = message_of(i % 2 ? WEFT_OP_SEND :
						     WEFT_OP_WRITE,
					     lengths[i / 2], count);
	for (u32 i = 0; i < count; i++)
		writer_add(writer, &messages[i]);
	return count;
}

static void split_everywhere(void)
{
	bool crc = test_arg() & CRC, markers = test_arg() & MARKERS;
	struct writer *writer = writer_new(crc, markers);
	struct message messages[STREAM_MESSAGES];
	u32 count = write_samples(writer, messages);

	for (u32 cut = 1; cut < writer->length; cut++) {
		doing("cut at %u", cut);
		reader_reset(&reader, crc, markers);
		reader_feed(&reader, writer->bytes, cut);
		reader_feed(&reader, writer->bytes + cut, writer->length - cut);
		expect_messages(&reader, messages, count);
	}

	doing("a byte at a time");
	reader_reset(&reader, crc, markers);
	for (u32 at = 0; at < writer->length; at++)
		reader_feed(&reader, writer->bytes + at, 1);
	expect_messages(&reader, messages, count);
}

/* Puts a marker before, inside and behind each field of a frame. */
static void marker_everywhere(void)
{
	for (u32 lead = 400; lead < 520; lead++) {
		struct message messages[] = {
			message_of(WEFT_OP_WRITE, lead, 1),
			message_of(WEFT_OP_SEND, 33, 2),
			message_of(WEFT_OP_READ, 0, 3),
		};
		struct writer *writer = writer_new(true, true);

		doing("behind %u bytes", lead);
		for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
			writer_add(writer, &messages[i]);
		reader_reset(&reader, true, true);
		for (u32 at = 0; at < writer->length; at++)
			reader_feed(&reader, writer->bytes + at, 1);
		expect_messages(&reader, messages, ARRAY_SIZE(messages));
	}
}

static void flipped_bits(void)
{
	struct writer *writer = writer_new(true, test_arg());
	struct message messages[STREAM_MESSAGES];
	u32 count = write_samples(writer, messages);

	for (u32 at = 0; at < writer->length; at++) {
		struct weft_input input;
		u32 delivered = 0;
		enum weft_step step;

		doing("byte %u", at);
		writer->bytes[at] ^= 1 << at % 8;
		weft_parser_init(&reader.parser, true, test_arg());
		input = weft_parser_enter(&reader.parser, writer->bytes,
					  writer->length);
		do {
			step = weft_parser_step(&reader.parser, &input);
			delivered += step == WEFT_STEP_END;
			if (step == WEFT_STEP_END)
				expect(input.next <= writer->bytes + at);
		} while (input.left && step != WEFT_STEP_FAULT);
		expect(delivered < count);
		writer->bytes[at] ^= 1 << at % 8;
	}
}

static void random_stream(u64 state)
{
	bool crc = random_below(&state, 2), markers = random_below(&state, 2);
	struct writer *writer = writer_new(crc, markers);
	struct message messages[12];

	writer->buffer_size = WEFT_FRAMER_MIN_BUFFER +
			      random_below(&state,
					   2 << random_below(&state, 16));
	if (random_below(&state, 2))
		writer->segment_size =
			1 +
			random_below(&state, 128 << random_below(&state, 10));
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		u8 opcode = random_below(&state, WEFT_OP_SEND_SE_IMM + 1);
		u32 most = opcode == WEFT_OP_TERMINATE ?
				   WEFT_MAX_BODY :
				   1U << random_below(&state, 17);

		messages[i] = message_of(opcode, random_below(&state, most + 1),
					 random_below(&state, 1000));
		writer_add(writer, &messages[i]);
	}

	reader_reset(&reader, crc, markers);
	reader.parser.send_imm = true;
	for (u32 at = 0, piece; at < writer->length; at += piece) {
		piece = 1 + random_below(&state, 1 << random_below(&state, 15));
		piece = weft_min(piece, writer->length - at);
		reader_feed(&reader, writer->bytes + at, piece);
	}
	expect_messages(&reader, messages, ARRAY_SIZE(messages));
}

/* Any messages, framed any way and split anywhere, come out the same. */
static void random_streams(void)
{
	const char *chosen = getenv("WEFT_SEED");
	u64 first = chosen && *chosen ? strtoull(chosen, NULL, 0) : 1;

	for (u32 i = 0; i < 3000; i++) {
		doing("WEFT_SEED=%llu", first + i);
		random_stream(first + i);
	}
}

static void longest_frame(void)
{
	struct message write = message_of(WEFT_OP_WRITE, 200000, 5);
	struct writer *writer = writer_new(true, test_arg());

	writer->buffer_size = 1 << 18;
	writer_add(writer, &write);
	expect_eq(weft_get16(writer->bytes + test_arg() * WEFT_MARKER), 64768);
	reader_reset(&reader, true, test_arg());
	reader_feed(&reader, writer->bytes, writer->length);
	expect_messages(&reader, &write, 1);
}

static const struct test_case cases[] = {
	{ "rfc5044/figure-5", leading_marker, 0 },
	{ "rfc5044/figure-6", inner_marker, 0 },
	{ "split/plain", split_everywhere, 0 },
	{ "split/crc", split_everywhere, CRC },
	{ "split/markers", split_everywhere, MARKERS },
	{ "split/crc-and-markers", split_everywhere, CRC | MARKERS },
	{ "marker-in-every-field", marker_everywhere, 0 },
	{ "flipped-bit/plain", flipped_bits, false },
	{ "flipped-bit/markers", flipped_bits, true },
	{ "longest-frame/plain", longest_frame, false },
	{ "longest-frame/markers", longest_frame, true },
	{ "random-streams", random_streams, 0 },
};

int main(int argc, char **argv)
{
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
