/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Whole streams of messages, framed and parsed by kmod/proto/. */
#ifndef SELFTESTS_UNIT_STREAM_H
#define SELFTESTS_UNIT_STREAM_H

#include "lib/ktap.h"
#include "proto/parser.h"

#define STREAM_SIZE (1 << 20)
#define STREAM_MESSAGES 256

struct message {
	u8 opcode;
	u32 stag;
	u64 offset; /* of a tagged one */
	u32 length;
	const u8 *data;
};

struct writer {
	struct weft_framer framer;
	u32 buffer_size;
	u32 segment_size;
	bool use_series;
	u32 series;
	u32 msn[WEFT_QUEUES];
	u32 length;
	u8 bytes[STREAM_SIZE];
};

struct reader {
	struct weft_parser parser;
	enum weft_fault fault;
	bool use_series;
	u32 series;
	u32 frames;
	u32 count;
	struct message messages[STREAM_MESSAGES];
	u32 length;
	u8 payloads[STREAM_SIZE];
};

struct writer *writer_new(bool crc, bool markers);
void writer_add(struct writer *writer, const struct message *message);

void reader_reset(struct reader *reader, bool crc, bool markers);
void reader_feed(struct reader *reader, const u8 *data, u32 length);
void expect_messages(const struct reader *reader, const struct message *wanted,
		     u32 count);

/* Repeatable, unlike the C library's from one release to the next. */
u32 random_below(u64 *state, u32 limit);
const u8 *noise(u32 offset);

#endif
