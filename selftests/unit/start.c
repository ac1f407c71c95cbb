// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Start frames: their bytes, and what two ends agree on. */
#include "lib/ktap.h"
#include "proto/start.h"

#define ALL_RTR (WEFT_RTR_SEND | WEFT_RTR_WRITE | WEFT_RTR_READ)

static u8 bytes[WEFT_START_MAX_RECEIVED];

/* Through the wire's form, a byte at a time. */
static struct weft_start sent(const struct weft_start *frame)
{
	u32 length = weft_start_length(frame);
	struct weft_start received;

	weft_start_encode(frame, bytes);
	for (u32 have = 0; have < length; have++) {
		expect_eq(weft_start_decode(&received, frame->reply, bytes,
					    have),
			  WEFT_START_PARTIAL);
		expect_between(weft_start_missing(bytes, have), 1,
			       length - have);
	}
	expect_eq(weft_start_decode(&received, frame->reply, bytes, length),
		  WEFT_START_WHOLE);
	return received;
}

static void request_bytes(void)
{
	struct weft_mpa_wanted wanted = { 2, .crc = true, .ird = 3, .ord = 0x81,
					  .rtr = WEFT_RTR_READ |
						 WEFT_RTR_SEND };
	struct weft_start request;

	weft_start_request(&wanted, &request);
	request.data = (const u8 *)"hi";
	request.data_length = 2;
	request = sent(&request);
	expect(!memcmp(bytes,
		       "MPA ID Req Frame\x50\x02\x00\x06\xc0\x03\x40\x81hi",
		       26));
	expect_eq(request.data_length, 2);
	expect(!memcmp(request.data, "hi", 2));
}

static void bad_frames(void)
{
	static const struct {
		const char *bytes;
		enum weft_start_verdict verdict;
	} replies[] = {
		{ "MPA ID Req Frame\x40\x01\x00\x00", WEFT_START_BAD_KEY },
		{ "HTTP/1.1 400 Bad Req", WEFT_START_BAD_KEY },
		{ "MPA ID Rep Frame\x40\x00\x00\x00", WEFT_START_BAD_REVISION },
		{ "MPA ID Rep Frame\x40\x81\x00\x00", WEFT_START_BAD_REVISION },
		{ "MPA ID Rep Frame\x40\x01\x02\x01", WEFT_START_BAD_LENGTH },
		{ "MPA ID Rep Frame\x50\x02\x00\x03", WEFT_START_BAD_LENGTH },
		{ "MPA ID Rep Frame\x40\x01\x02\x00", WEFT_START_PARTIAL },
		{ "MPA ID Rep Frame\x70\x02\x00\x00", WEFT_START_WHOLE },
		{ "MPA ID Rep Frame\x5f\x01\x00\x00", WEFT_START_WHOLE },
	};
	struct weft_start frame;

	for (size_t i = 0; i < ARRAY_SIZE(replies); i++) {
		doing("reply %zu", i);
		expect_eq(weft_start_decode(&frame, true,
					    (const u8 *)replies[i].bytes,
					    WEFT_START_HEADER),
			  replies[i].verdict);
	}
}

static void agree(const struct weft_mpa_wanted *client,
		  const struct weft_mpa_wanted *server)
{
	struct weft_mpa_agreed ours, theirs;
	struct weft_start request, reply;

	weft_start_request(client, &request);
	request = sent(&request);
	weft_start_answer(server, &request, &reply, &theirs);
	reply = sent(&reply);
	expect_eq(weft_start_settle(client, &reply, &ours), WEFT_FAULT_NONE);

	expect_eq(ours.crc, client->crc || server->crc);
	expect_eq(theirs.crc, ours.crc);
	expect_eq(ours.send_markers, server->markers);
	expect_eq(theirs.receive_markers, server->markers);
	expect_eq(theirs.send_markers, client->markers);
	expect_eq(ours.receive_markers, client->markers);
	expect(ours.ord <= theirs.ird && ours.ord <= client->ord);
	expect(theirs.ord <= ours.ird && theirs.ord <= server->ord);
	if (client->revision == 1)
		return;
	expect_eq(theirs.ord, weft_min(server->ord, client->ird));
	expect_eq(ours.ord, weft_min(client->ord, theirs.ird));
	expect_eq(ours.rtr, theirs.rtr);
	expect_eq(__builtin_popcount(ours.rtr), client->rtr != 0);
	expect_eq(ours.rtr & ~client->rtr, 0);
}

static struct weft_mpa_wanted wishes_numbered(unsigned int number)
{
	static const u16 depths[] = { 0, 1, 8, WEFT_MAX_READS };

	return (struct weft_mpa_wanted){
		.revision = 1 + (number & 1),
		.crc = number & 2,
		.markers = number & 4,
		.rtr = number >> 3 & ALL_RTR,
		.ird = depths[number >> 6 & 3],
		.ord = depths[number >> 8 & 3],
		.assumed_depth = 8,
	};
}

static void any_two_ends_agree(void)
{
	for (unsigned int i = 0; i < 1024; i++) {
		struct weft_mpa_wanted client = wishes_numbered(i);

		for (unsigned int j = 1; j < 1024; j += 2) {
			struct weft_mpa_wanted server = wishes_numbered(j);

			doing("wanted %u and %u", i, j);
			agree(&client, &server);
		}
	}
}

static void impossible_replies(void)
{
	struct weft_mpa_wanted wanted = { 2, .rtr = ALL_RTR, .ird = 4,
					  .ord = 4 };
	struct weft_start reply = { .reply = true,
				    .revision = 2,
				    .enhanced = true,
				    .peer_to_peer = true };
	struct weft_mpa_agreed agreed;

	expect_eq(weft_start_settle(&wanted, &reply, &agreed),
		  WEFT_FAULT_NO_RTR);
	reply.rtr = ALL_RTR;
	reply.ord = WEFT_MAX_READS + 1;
	expect_eq(weft_start_settle(&wanted, &reply, &agreed), WEFT_FAULT_IRD);

	reply.ird = 0x3fff;
	reply.ord = 0x3fff;
	expect_eq(weft_start_settle(&wanted, &reply, &agreed), WEFT_FAULT_NONE);
	expect_eq(agreed.ird, 4);
	expect_eq(agreed.ord, 4);
	expect_eq(agreed.rtr, WEFT_RTR_READ);
}

static const struct test_case cases[] = {
	{ "request-bytes", request_bytes, 0 },
	{ "bad-frames", bad_frames, 0 },
	{ "any-two-ends-agree", any_two_ends_agree, 0 },
	{ "impossible-replies", impossible_replies, 0 },
};

int main(int argc, char **argv)
{
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
