// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A series gives the same bytes, and the same verdict, as its frames do singly. */
#include "lib/stream.h"

#define MESSAGES 12

static struct reader reader, singly;

static struct writer *write_all(const struct message *messages,
				u32 segment_size, bool crc, bool use_series)
{
	struct writer *writer = writer_new(crc, false);

	writer->segment_size = segment_size;
	writer->use_series = use_series;
	for (int i = 0; i < MESSAGES; i++)
		writer_add(writer, &messages[i]);
	return writer;
}

static void draw_messages(struct message *messages, u64 *state, u32 longest)
{
	static const u8 opcodes[] = { WEFT_OP_WRITE, WEFT_OP_SEND,
				      WEFT_OP_READ_RESPONSE,
				      WEFT_OP_SEND_SE_INV };

	for (u32 i = 0; i < MESSAGES; i++) {
		u8 opcode = opcodes[random_below(state, ARRAY_SIZE(opcodes))];
		bool tagged = weft_opcodes[opcode].traits & WEFT_TAGGED;

		messages[i] = (struct message){
			.opcode = opcode,
			.stag = i + 1,
			.offset = tagged ? 0xfffff000ULL + i : 0,
			.length = random_below(state, longest),
			.data = noise(i),
		};
	}
}

static void same_bytes(void)
{
	static const u32 sizes[] = { 144, 536, 1446, 1448, 8948 };
	static u8 expected[STREAM_SIZE];
	u32 written = 0, read = 0;
	u64 state = 1;

	for (int round = 0; round < 100; round++) {
		u32 size = sizes[round % ARRAY_SIZE(sizes)], length;
		struct message messages[MESSAGES];
		struct writer *writer;

		draw_messages(messages, &state, 30000);
		writer = write_all(messages, size, test_arg(), false);
		length = writer->length;
		memcpy(expected, writer->bytes, length);
		writer = write_all(messages, size, test_arg(), true);
		expect_eq(writer->length, length);
		expect(!memcmp(writer->bytes, expected, length));

		reader_reset(&reader, test_arg(), false);
		reader.use_series = true;
		for (u32 at = 0, piece; at < length; at += piece) {
			piece = weft_min(1 + random_below(&state, 40000),
					 length - at);
			reader_feed(&reader, expected + at, piece);
		}
		expect_messages(&reader, messages, MESSAGES);
		written += writer->series;
		read += reader.series;
	}
	expect(written > 100 && read > 100);
}

/* Without a CRC, damage to a header has only the header's checks to stop it. */
static void same_verdict(void)
{
	struct message send = { WEFT_OP_SEND, .length = 1000,
				.data = noise(0) };
	struct writer *writer = writer_new(test_arg(), false);

	writer->segment_size = 144;
	writer_add(writer, &send);
	for (u32 bit = 8 * 144; bit < 8 * 4 * 144; bit++) {
		/* With no CRC, the reader itself objects to a change of opcode. */
		if (!test_arg() && bit / 8 % 144 < 4)
			continue;
		doing("bit %u", bit);
		writer->bytes[bit / 8] ^= 1 << bit % 8;
		reader_reset(&singly, test_arg(), false);
		reader_feed(&singly, writer->bytes, writer->length);
		reader_reset(&reader, test_arg(), false);
		reader.use_series = true;
		reader_feed(&reader, writer->bytes, writer->length);
		expect_eq(reader.fault, singly.fault);
		expect_eq(reader.frames, singly.frames);
		expect_eq(reader.length, singly.length);
		expect(!memcmp(reader.payloads, singly.payloads,
			       reader.length));
		writer->bytes[bit / 8] ^= 1 << bit % 8;
	}
}

static const struct test_case cases[] = {
	{ "same-bytes/crc", same_bytes, true },
	{ "same-bytes/no-crc", same_bytes, false },
	{ "same-verdict/crc", same_verdict, true },
	{ "same-verdict/no-crc", same_verdict, false },
};

int main(int argc, char **argv)
{
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
