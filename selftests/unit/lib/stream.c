// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>

#include "stream.h"

u32 random_below(u64 *state, u32 limit)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state >> 33) % limit;
}

const u8 *noise(u32 offset)
{
	static u8 bytes[STREAM_SIZE];
	static u64 state;

	if (!state)
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = random_below(&state, 256);
	return bytes + offset;
}

struct writer *writer_new(bool crc, bool markers)
{
	static struct writer writer;

	writer.framer = (struct weft_framer){ .crc = crc, .markers = markers };
	writer.buffer_size = 1 << 16;
	writer.segment_size = 0;
	writer.length = 0;
	writer.use_series = false;
	writer.series = 0;
	for (int queue = 0; queue < WEFT_QUEUES; queue++)
		writer.msn[queue] = 1;
	return &writer;
}

static u8 *open_frame(struct writer *writer, struct weft_segment *segment,
		      u32 wanted)
{
	struct weft_framer *framer = &writer->framer;
	u8 *payload = weft_framer_open(framer, segment, wanted);

	if (payload)
		return payload;
	expect(writer->length + writer->buffer_size <= STREAM_SIZE);
	weft_framer_start(framer, writer->bytes + writer->length,
			  writer->buffer_size, writer->segment_size);
	return expect_ptr(weft_framer_open(framer, segment, wanted));
}

/* A frame never outgrows its buffer, nor straddles two TCP segments. */
static void seal_frame(struct writer *writer)
{
	struct weft_framer *framer = &writer->framer;
	u32 start = framer->used;

	weft_framer_seal(framer);
	expect(framer->used <= framer->size);
	if (framer->segment_size)
		expect_eq(start / framer->segment_size,
			  (framer->used - 1) / framer->segment_size);
	writer->length += framer->used - start;
}

/* As the transmitter does. Returns the bytes that it has framed. */
static u32 write_series(struct writer *writer,
			const struct weft_segment *segment, const u8 *data,
			u32 left)
{
	struct weft_framer *framer = &writer->framer;
	struct weft_series series;

	if (!weft_framer_wants_series(framer, left) ||
	    !weft_framer_open_series(framer, segment, left - WEFT_WORD,
				     &series))
		return 0;
	for (u32 i = 0; i < series.count; i++) {
		u8 *frame = series.first + i * series.frame_length;
		struct weft_crc sum = { ~0U, frame };

		memcpy(frame + series.payload_offset,
		       data + i * series.payload_length, series.payload_length);
		weft_series_end_frame(&series, frame, &sum, false);
	}
	weft_framer_add_series(framer, &series);
	expect(framer->used <= framer->size);
	writer->length += series.count * series.frame_length;
	writer->series++;
	return weft_series_bytes(&series);
}

void writer_add(struct writer *writer, const struct message *message)
{
	u32 *msn = &writer->msn[weft_opcodes[message->opcode].queue];
	struct weft_segment segment = {
		.opcode = message->opcode,
		.stag = message->stag,
		.msn = *msn,
	};

	for (u32 done = 0; !segment.last; done += segment.length) {
		u8 *payload;

		segment.offset = message->offset + done;
		if (writer->use_series &&
		    weft_segment_is(&segment, WEFT_CARRIES_DATA)) {
			segment.length = write_series(writer, &segment,
						      message->data + done,
						      message->length - done);
			if (segment.length)
				continue;
		}
		payload = open_frame(writer, &segment, message->length - done);
		memcpy(payload, message->data + done, segment.length);
		seal_frame(writer);
	}
	*msn += weft_segment_is(&segment, WEFT_UNTAGGED);
}

void reader_reset(struct reader *reader, bool crc, bool markers)
{
	weft_parser_init(&reader->parser, crc, markers);
	reader->fault = WEFT_FAULT_NONE;
	reader->frames = 0;
	reader->use_series = false;
	reader->series = 0;
	reader->count = 0;
	reader->length = 0;
	reader->messages[0].data = NULL;
}

static void keep(struct reader *reader, const u8 *data, u32 length)
{
	expect(reader->length + length <= STREAM_SIZE);
	memcpy(reader->payloads + reader->length, data, length);
	reader->length += length;
	reader->messages[reader->count].length += length;
}

static void begin_frame(struct reader *reader)
{
	const struct weft_segment *segment = &reader->parser.segment;
	struct message *message = &reader->messages[reader->count];

	if (!message->data)
		*message = (struct message){
			.opcode = segment->opcode,
			.stag = segment->stag,
			.offset = segment->offset,
			.data = reader->payloads + reader->length,
		};
	expect_eq(segment->opcode, message->opcode);
	expect_eq(segment->offset, message->offset + message->length);
}

static void end_frame(struct reader *reader)
{
	const struct weft_segment *segment = &reader->parser.segment;

	reader->frames++;
	if (!weft_segment_is(segment, WEFT_CARRIES_DATA))
		keep(reader, reader->parser.body,
		     weft_min(segment->length, WEFT_MAX_BODY));
	if (segment->last) {
		expect(++reader->count < STREAM_MESSAGES);
		reader->messages[reader->count].data = NULL;
	}
}

/* As the receiver does. */
static void read_series(struct reader *reader, struct weft_input *input)
{
	struct weft_series series;

	if (!weft_parser_find_series(&reader->parser, input, ~0U, &series))
		return;
	for (u32 i = 0; i < series.count; i++) {
		u8 *frame = series.first + i * series.frame_length;
		struct weft_crc sum = { ~0U, frame };

		if (weft_series_end_frame(&series, frame, &sum, true))
			keep(reader, frame + series.payload_offset,
			     series.payload_length);
		else
			series.count = i;
	}
	if (!series.count)
		return;
	weft_parser_take_series(&reader->parser, input, &series);
	reader->frames += series.count;
	reader->series++;
}

/* From a copy of just that size, so that ASan sees any read beyond it. */
void reader_feed(struct reader *reader, const u8 *data, u32 length)
{
	u8 *copy = memcpy(expect_ptr(malloc(length)), data, length);
	struct weft_input input = weft_parser_enter(&reader->parser, copy,
						    length);

	while (input.left && !reader->fault) {
		enum weft_step step = weft_parser_step(&reader->parser, &input);

		if (step == WEFT_STEP_BEGIN)
			begin_frame(reader);
		else if (step == WEFT_STEP_PAYLOAD)
			keep(reader, input.payload, input.payload_length);
		else if (step == WEFT_STEP_END)
			end_frame(reader);
		else if (step == WEFT_STEP_FAULT)
			reader->fault = reader->parser.fault;
		if (reader->use_series)
			read_series(reader, &input);
	}
	weft_parser_leave(&reader->parser, &input);
	free(copy);
}

void expect_messages(const struct reader *reader, const struct message *wanted,
		     u32 count)
{
	expect_eq(reader->fault, WEFT_FAULT_NONE);
	expect(weft_parser_idle(&reader->parser));
	expect_eq(reader->count, count);
	for (u32 i = 0; i < count; i++) {
		const struct message *got = &reader->messages[i];

		expect_eq(got->opcode, wanted[i].opcode);
		expect_eq(got->stag, wanted[i].stag);
		expect_eq(got->offset, wanted[i].offset);
		expect_eq(got->length, wanted[i].length);
		expect(!memcmp(got->data, wanted[i].data, got->length));
	}
}
