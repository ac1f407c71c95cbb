// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each bad header gets the Terminate code that RFC 5040 and 5041 assign. */
#include "lib/stream.h"

/* Offsets into a frame. */
enum {
	LENGTH = 1,
	DDP = 2,
	RDMAP = 3,
	QUEUE = 11,
	MSN = 15,
	OFFSET = 19
};

static const struct damage {
	const char *name;
	u8 opcode;
	u8 at;
	u8 value;
	u16 code; /* layer, type and code, as on the wire */
} damages[] = {
	{ "shorter than a header", WEFT_OP_SEND, LENGTH, 17, 0x2003 },
	{ "no length", WEFT_OP_WRITE, LENGTH, 0, 0x2003 },
	{ "untagged version", WEFT_OP_SEND, DDP, 0x42, 0x1206 },
	{ "tagged version", WEFT_OP_WRITE, DDP, 0xc0, 0x1104 },
	{ "RDMAP version", WEFT_OP_SEND, RDMAP, 0x83, 0x0205 },
	{ "reserved opcode", WEFT_OP_SEND, RDMAP, 0x4f, 0x0206 },
	{ "extension not agreed", WEFT_OP_SEND, RDMAP, 0x4c, 0x0206 },
	{ "tagged Send", WEFT_OP_WRITE, RDMAP, 0x43, 0x0206 },
	{ "untagged Write", WEFT_OP_SEND, RDMAP, 0x40, 0x0206 },
	{ "no such queue", WEFT_OP_SEND, QUEUE, 4, 0x1201 },
	{ "Read on the Send queue", WEFT_OP_READ, QUEUE, 0, 0x1201 },
	{ "MSN skipped", WEFT_OP_SEND, MSN, 2, 0x1203 },
	{ "MSN of zero", WEFT_OP_READ, MSN, 0, 0x1203 },
	{ "Send with a gap", WEFT_OP_SEND, OFFSET, 4, 0x1204 },
	{ "Read with an offset", WEFT_OP_READ, OFFSET, 4, 0x1204 },
	{ "long Read", WEFT_OP_READ, LENGTH, 18 + 32, 0x1205 },
	{ "short Read", WEFT_OP_READ, LENGTH, 18 + 24, 0x02ff },
	{ "unfinished Read", WEFT_OP_READ, DDP, 0x01, 0x02ff },
};

static struct reader reader;

static struct writer *damaged_frame(const struct damage *damage, bool crc)
{
	struct writer *writer = writer_new(crc, false);
	struct message message = { damage->opcode, .length = 28,
				   .data = noise(0) };

	doing("%s", damage->name);
	writer_add(writer, &message);
	writer->bytes[damage->at] = damage->value;
	reader_reset(&reader, crc, false);
	reader_feed(&reader, writer->bytes, writer->length + 8);
	expect_eq(reader.frames, 0);
	expect_eq(reader.length, 0);
	return writer;
}

static void headers(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
		damaged_frame(&damages[i], false);
		expect(reader.fault);
		expect_eq(reader.fault & 0xffff, damages[i].code);
		expect(strcmp(weft_fault_text(reader.fault), "unknown error"));
	}
}

/* A header damaged on the way is not the peer's mistake. */
static void crc_comes_first(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
		if (damages[i].code == 0x2003)
			continue;
		damaged_frame(&damages[i], true);
		expect_eq(reader.fault & 0xffff, 0x2002);
	}
}

static void bad_marker(void)
{
	struct writer *writer = writer_new(false, true);
	struct message write = { WEFT_OP_WRITE, .length = 600,
				 .data = noise(0) };

	writer_add(writer, &write);
	writer->bytes[515] += 4;
	reader_reset(&reader, false, true);
	reader_feed(&reader, writer->bytes, writer->length);
	expect_eq(reader.fault & 0xffff, 0x2003);
}

static void terminate_quotes(void)
{
	struct message read = { WEFT_OP_READ, .length = 28, .data = noise(0) };
	struct writer *writer = writer_new(false, false);
	const u8 *frame = writer->bytes;
	struct weft_terminate terminate;
	u8 body[WEFT_MAX_BODY];

	writer_add(writer, &read);
	expect_eq(weft_terminate_encode(WEFT_FAULT_SOURCE_BOUNDS, frame,
					frame + 20, body),
		  52);
	expect(!memcmp(body, "\x01\x01\xe0\x00", 4));
	expect(!memcmp(body + 4, frame, 48));

	for (u32 length = 0; length <= sizeof(body); length++) {
		weft_terminate_decode(&terminate, body, length);
		expect_eq(terminate.culprit_known, length >= 24);
	}
	expect_eq(terminate.fault, WEFT_FAULT_SOURCE_BOUNDS);
	expect_eq(terminate.culprit.opcode, WEFT_OP_READ);
	expect_eq(terminate.culprit.msn, 1);

	expect_eq(weft_terminate_encode(WEFT_FAULT_MSN, frame, frame + 20,
					body),
		  24);
	expect(!memcmp(body, "\x12\x03\xc0\x00", 4));
	expect_eq(weft_terminate_encode(WEFT_FAULT_CRC, frame, NULL, body), 4);
	expect(!memcmp(body, "\x20\x02\x00\x00", 4));
}

static const struct test_case cases[] = {
	{ "bad-headers", headers, 0 },
	{ "crc-comes-first", crc_comes_first, 0 },
	{ "bad-marker", bad_marker, 0 },
	{ "terminate-quotes-the-frame", terminate_quotes, 0 },
};

int main(int argc, char **argv)
{
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
