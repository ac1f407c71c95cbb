// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Any start frame is judged the same in any pieces, and leads to sane terms. */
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

static struct weft_wishes draw_wishes(struct source *source)
{
	u8 bits = draw(source, 1);
	struct weft_wishes wishes = { .revision = 1 + (bits & 1),
				      .crc = bits & 2,
				      .markers = bits & 4,
				      .rtr = bits >> 5 };

	wishes.ird = draw(source, 1) % (WEFT_MAX_READS + 1);
	wishes.ord = draw(source, 1) % (WEFT_MAX_READS + 1);
	wishes.assumed_depth = draw(source, 1) % (WEFT_MAX_READS + 1);
	return wishes;
}

static void check_terms(const struct weft_terms *terms,
			const struct weft_wishes *wishes,
			const struct weft_start *peer)
{
	assert(terms->crc == (wishes->crc || peer->crc));
	assert(terms->send_markers == peer->markers);
	assert(terms->receive_markers == wishes->markers);
	assert(terms->ird >= wishes->ird && terms->ird <= WEFT_MAX_READS);
	assert(terms->ord <= wishes->ord);
	assert(terms->ord <=
	       (peer->enhanced ? peer->ird : wishes->assumed_depth));
	assert(__builtin_popcount(terms->rtr) <= 1);
}

static void answer(const struct weft_wishes *wishes,
		   const struct weft_start *request)
{
	struct weft_wishes client = { .crc = request->crc };
	struct weft_terms terms, theirs;
	struct weft_start reply;
	u16 ird, ord;

	weft_start_offer(wishes, request, &ird, &ord);
	assert(ird <= WEFT_MAX_READS && ord <= WEFT_MAX_READS);

	weft_start_answer(wishes, request, &reply, &terms);
	check_terms(&terms, wishes, request);
	assert(!!terms.rtr == request->peer_to_peer);
	assert(!request->rtr || terms.rtr & request->rtr);
	assert(terms.rtr != WEFT_RTR_READ || terms.ird);
	round_trip(&reply);

	assert(!weft_start_settle(&client, &reply, &theirs));
	assert(theirs.crc == terms.crc && theirs.rtr == terms.rtr);
	assert(theirs.send_markers == terms.receive_markers);
}

static void settle(const struct weft_wishes *wishes,
		   const struct weft_start *reply)
{
	struct weft_terms terms;
	enum weft_fault fault = weft_start_settle(wishes, reply, &terms);

	check_terms(&terms, wishes, reply);
	if (fault || !reply->enhanced)
		return;
	assert(!!terms.rtr == reply->peer_to_peer);
	assert(terms.ird >= reply->ord || reply->ord == WEFT_DEPTH_UNTOLD);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct source source = { data, size };
	struct weft_wishes wishes = draw_wishes(&source);
	u8 options = draw(&source, 1), bytes[2 * WEFT_START_MAX_RECEIVED];
	bool reply = options & 1, own_key = options & 2;
	u32 length = draw(&source, 2) % sizeof(bytes);
	u32 given = own_key ? 0 : KEY_LENGTH;
	u64 cuts = draw(&source, 8);
	struct arrival whole, split;
	struct weft_start request;

	weft_start_request(&wishes, &request);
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
		(reply ? settle : answer)(&wishes, &whole.frame);
	}
	free(whole.bytes);
	free(split.bytes);
	return 0;
}
