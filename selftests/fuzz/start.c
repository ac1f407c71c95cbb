// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Any start frame is judged the same in any pieces, and leads to sane agreed. */
#include "fuzz.h"
#include "proto/start.h"

#define KEY_LENGTH 16

struct arrival {
	enum weft_start_verdict verdict;
	struct weft_start frame;
	u32 length;
	u8 *bytes;
};

/* As weft_handshake_receive() does. */
static struct arrival receive(const u8 *data, u32 size, bool reply, u64 cuts)
{
	struct arrival got = { .verdict = WEFT_START_PARTIAL };

	while (got.length < size && got.verdict == WEFT_START_PARTIAL) {
		u32 missing = weft_start_missing(got.bytes, got.length);

		assert(missing);
		assert(missing <= WEFT_START_MAX_RECEIVED - got.length);
		got.length += weft_min(missing,
				       next_piece(&cuts, size - got.length));
		free(got.bytes);
		got.bytes = draw_block(&(struct source){ data, size },
				       got.length);
		got.verdict = weft_start_decode(&got.frame, reply, got.bytes,
						got.length);
	}
	return got;
}

static void check_same(const struct weft_start *a, const struct weft_start *b)
{
	assert(a->reply == b->reply && a->reject == b->reject);
	assert(a->markers == b->markers && a->crc == b->crc);
	assert(a->revision == b->revision && a->enhanced == b->enhanced);
	assert(a->data_length == b->data_length);
	assert(!a->data_length || !memcmp(a->data, b->data, a->data_length));
	if (!a->enhanced)
		return;
	assert(a->peer_to_peer == b->peer_to_peer && a->rtr == b->rtr);
	assert(a->ird == b->ird && a->ord == b->ord);
}

static void round_trip(const struct weft_start *frame)
{
	u32 length = weft_start_length(frame);
	u8 *bytes = malloc(length);
	struct weft_start again;

	weft_start_encode(frame, bytes);
	assert(weft_start_decode(&again, frame->reply, bytes, length) ==
	       WEFT_START_WHOLE);
	check_same(frame, &again);
	free(bytes);
}

static struct weft_mpa_wanted draw_wanted(struct source *source)
{
	u8 bits = draw(source, 1);
	struct weft_mpa_wanted wanted = { .revision = 1 + (bits & 1),
					  .crc = bits & 2,
					  .markers = bits & 4,
					  .rtr = bits >> 5 };

	wanted.ird = draw(source, 1) % (WEFT_MAX_READS + 1);
	wanted.ord = draw(source, 1) % (WEFT_MAX_READS + 1);
	wanted.assumed_depth = draw(source, 1) % (WEFT_MAX_READS + 1);
	return wanted;
}

static void check_terms(const struct weft_mpa_agreed *agreed,
			const struct weft_mpa_wanted *wanted,
			const struct weft_start *peer)
{
	assert(agreed->crc == (wanted->crc || peer->crc));
	assert(agreed->send_markers == peer->markers);
	assert(agreed->receive_markers == wanted->markers);
	assert(agreed->ird >= wanted->ird && agreed->ird <= WEFT_MAX_READS);
	assert(agreed->ord <= wanted->ord);
	assert(agreed->ord <=
	       (peer->enhanced ? peer->ird : wanted->assumed_depth));
	assert(__builtin_popcount(agreed->rtr) <= 1);
}

static void answer(const struct weft_mpa_wanted *wanted,
		   const struct weft_start *request)
{
	struct weft_mpa_wanted client = { .crc = request->crc };
	struct weft_mpa_agreed agreed, theirs;
	struct weft_start reply;
	u16 ird, ord;

	weft_start_peer_depths(wanted, request, &ird, &ord);
	assert(ird <= WEFT_MAX_READS && ord <= WEFT_MAX_READS);

	weft_start_answer(wanted, request, &reply, &agreed);
	check_terms(&agreed, wanted, request);
	assert(!!agreed.rtr == request->peer_to_peer);
	assert(!request->rtr || agreed.rtr & request->rtr);
	assert(agreed.rtr != WEFT_RTR_READ || agreed.ird);
	round_trip(&reply);

	assert(!weft_start_settle(&client, &reply, &theirs));
	assert(theirs.crc == agreed.crc && theirs.rtr == agreed.rtr);
	assert(theirs.send_markers == agreed.receive_markers);
}

static void settle(const struct weft_mpa_wanted *wanted,
		   const struct weft_start *reply)
{
	struct weft_mpa_agreed agreed;
	enum weft_fault fault = weft_start_settle(wanted, reply, &agreed);

	check_terms(&agreed, wanted, reply);
	if (fault || !reply->enhanced)
		return;
	assert(!!agreed.rtr == reply->peer_to_peer);
	assert(agreed.ird >= reply->ord || reply->ord == WEFT_DEPTH_UNTOLD);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct source source = { data, size };
	struct weft_mpa_wanted wanted = draw_wanted(&source);
	u8 options = draw(&source, 1), bytes[2 * WEFT_START_MAX_RECEIVED];
	bool reply = options & 1, own_key = options & 2;
	u32 length = draw(&source, 2) % sizeof(bytes);
	u32 given = own_key ? 0 : KEY_LENGTH;
	u64 cuts = draw(&source, 8);
	struct arrival whole, split;
	struct weft_start request;

	weft_start_request(&wanted, &request);
	round_trip(&request);

	weft_start_encode(&(struct weft_start){ .reply = reply }, bytes);
	draw_bytes(&source, bytes + given, sizeof(bytes) - given);
	whole = receive(bytes, length, reply, 0);
	split = receive(bytes, length, reply, cuts);
	assert(whole.verdict == split.verdict);
	if (whole.verdict == WEFT_START_WHOLE) {
		assert(whole.length == weft_start_length(&whole.frame));
		assert(whole.length == split.length);
		check_same(&whole.frame, &split.frame);
		round_trip(&whole.frame);
		(reply ? settle : answer)(&wanted, &whole.frame);
	}
	free(whole.bytes);
	free(split.bytes);
	return 0;
}
