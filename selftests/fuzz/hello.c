// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* No start frame passes for a peer's, unless it has that peer's very bytes. */
#include "fuzz.h"
#include "proto/hello.h"

#define KEY_LENGTH 16
#define HELLO_AT (WEFT_START_HEADER + WEFT_START_ENHANCED)
#define FEATURES_AT 6
#define SEND_PSN_AT 16
#define RECEIVE_PSN_AT 20

static struct weft_hello draw_hello(struct source *source)
{
	struct weft_hello hello = { .features = draw(source, 2) };

	hello.to_qp = draw(source, 3);
	hello.from_qp = draw(source, 3);
	hello.send_psn = draw(source, 3);
	hello.receive_psn = draw(source, 3);
	return hello;
}

/* The input is laid over a sound frame, or chance would never get past its keys. */
static u32 draw_frame(struct source *source, const u8 *hello, bool reply,
		      u8 *bytes)
{
	u8 data[WEFT_START_MAX_RECEIVED - HELLO_AT] = {};
	struct weft_start frame = {
		.reply = reply, .revision = 2, .enhanced = true, .data = data
	};
	u32 length;

	frame.data_length = (WEFT_HELLO + draw(source, 2)) % sizeof(data);
	memcpy(data, hello, WEFT_HELLO);
	weft_start_encode(&frame, bytes);
	length = weft_start_length(&frame);
	for (u32 i = KEY_LENGTH; i < length; i++)
		bytes[i] ^= draw(source, 1);
	return length;
}

static void judge(const struct weft_hello *ours, const u8 *expected,
		  const struct weft_start *frame)
{
	const u8 *data = frame->data;
	struct weft_hello theirs;
	u8 again[WEFT_HELLO_WITH_TOKENS];
	u32 length;
	bool fits, valid, no_psn;

	valid = frame->enhanced && !frame->peer_to_peer &&
		frame->data_length >= WEFT_HELLO &&
		!memcmp(data, expected, FEATURES_AT) &&
		!(data[8] | data[12] | data[16] | data[20]);
	assert(weft_hello_decode(&theirs, frame) == valid);
	assert(weft_reject_is_busy(frame) ==
	       (frame->data_length == 4 && !memcmp(data, "busy", 4)));
	if (!valid)
		return;
	length = weft_hello_encode(&theirs, again);
	assert(length <= frame->data_length);
	/* A hello that is too short for its tokens loses that feature. */
	if (frame->data_length < WEFT_HELLO_WITH_TOKENS)
		again[7] |= data[7] & WEFT_FEATURE_RECONNECT;
	assert(!memcmp(again, data, length));

	no_psn = frame->reply ||
		 (length > WEFT_HELLO && !weft_get64(data + WEFT_HELLO));
	fits = !memcmp(data + 8, expected + 8,
		       (no_psn ? SEND_PSN_AT : RECEIVE_PSN_AT) - 8) &&
	       !(ours->features & ~data[7] & WEFT_FEATURE_UC);
	assert(fits == (weft_hello_check(ours, &theirs, frame->reply) ==
			WEFT_HELLO_FITS));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct source source = { data, size };
	struct weft_hello ours = draw_hello(&source);
	struct weft_hello peer = { .to_qp = ours.from_qp,
				   .from_qp = ours.to_qp,
				   .send_psn = ours.receive_psn };
	u8 expected[WEFT_HELLO], bytes[WEFT_START_MAX_RECEIVED], *block;
	bool reply = draw(&source, 1) & 1;
	struct weft_start frame;
	u32 length;

	weft_hello_encode(&peer, expected);
	length = draw_frame(&source, expected, reply, bytes);
	/* As the handshake, which takes no byte beyond the frame. */
	length = weft_min(length, WEFT_START_HEADER + weft_get16(bytes + 18));
	block = draw_block(&(struct source){ bytes, length }, length);
	if (weft_start_decode(&frame, reply, block, length) == WEFT_START_WHOLE)
		judge(&ours, expected, &frame);
	free(block);
	return 0;
}
