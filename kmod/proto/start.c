// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "proto/start.h"

#define KEY_LENGTH 16

#define FLAG_MARKERS 0x80
#define FLAG_CRC 0x40
#define FLAG_REJECT 0x20
#define FLAG_ENHANCED 0x10

/* RFC 6581 section 9: two flags share a word with each depth. */
#define IRD_PEER_TO_PEER 0x8000
#define IRD_RTR_SEND 0x4000
#define ORD_RTR_WRITE 0x8000
#define ORD_RTR_READ 0x4000
#define DEPTH_MASK 0x3fff

static const char *key(bool reply)
{
	return reply ? "MPA ID Rep Frame" : "MPA ID Req Frame";
}

static void encode_enhanced(const struct weft_start *frame, u8 *at)
{
	u16 ird = frame->ird, ord = frame->ord;

	if (frame->peer_to_peer) {
		ird |= IRD_PEER_TO_PEER;
		ird |= frame->rtr & WEFT_RTR_SEND ? IRD_RTR_SEND : 0;
		ord |= frame->rtr & WEFT_RTR_WRITE ? ORD_RTR_WRITE : 0;
		ord |= frame->rtr & WEFT_RTR_READ ? ORD_RTR_READ : 0;
	}
	weft_put16(at, ird);
	weft_put16(at + 2, ord);
}

static void decode_enhanced(struct weft_start *frame, const u8 *at)
{
	u16 ird = weft_get16(at), ord = weft_get16(at + 2);

	frame->ird = ird & DEPTH_MASK;
	frame->ord = ord & DEPTH_MASK;
	frame->peer_to_peer = ird & IRD_PEER_TO_PEER;
	if (frame->peer_to_peer)
		frame->rtr = (ird & IRD_RTR_SEND ? WEFT_RTR_SEND : 0) |
			     (ord & ORD_RTR_WRITE ? WEFT_RTR_WRITE : 0) |
			     (ord & ORD_RTR_READ ? WEFT_RTR_READ : 0);
}

/* Writes weft_start_length() bytes. */
void weft_start_encode(const struct weft_start *frame, u8 *buffer)
{
	u32 length = weft_start_length(frame);

	memcpy(buffer, key(frame->reply), KEY_LENGTH);
	buffer[16] = (frame->markers ? FLAG_MARKERS : 0) |
		     (frame->crc ? FLAG_CRC : 0) |
		     (frame->reject ? FLAG_REJECT : 0) |
		     (frame->enhanced ? FLAG_ENHANCED : 0);
	buffer[17] = frame->revision;
	weft_put16(buffer + 18, length - WEFT_START_HEADER);
	if (frame->enhanced)
		encode_enhanced(frame, buffer + WEFT_START_HEADER);
	if (frame->data_length)
		memcpy(buffer + length - frame->data_length, frame->data,
		       frame->data_length);
}

/* How much a partial frame can take without reaching past its end. */
u32 weft_start_missing(const u8 *buffer, u32 length)
{
	if (length < WEFT_START_HEADER)
		return WEFT_START_HEADER - length;
	return WEFT_START_HEADER + weft_get16(buffer + 18) - length;
}

/* Judges the @length bytes that have arrived. @frame points into them. */
enum weft_start_verdict weft_start_decode(struct weft_start *frame, bool reply,
					  const u8 *buffer, u32 length)
{
	if (memcmp(buffer, key(reply), weft_min(length, KEY_LENGTH)))
		return WEFT_START_BAD_KEY;
	if (length < WEFT_START_HEADER)
		return WEFT_START_PARTIAL;

	*frame = (struct weft_start){
		.reply = reply,
		.reject = reply && (buffer[16] & FLAG_REJECT),
		.markers = buffer[16] & FLAG_MARKERS,
		.crc = buffer[16] & FLAG_CRC,
		.revision = buffer[17],
		.enhanced = buffer[17] == 2 && (buffer[16] & FLAG_ENHANCED),
		.data = buffer + WEFT_START_HEADER,
		.data_length = weft_get16(buffer + 18),
	};
	if (frame->revision != 1 && frame->revision != 2)
		return WEFT_START_BAD_REVISION;
	if (frame->data_length > WEFT_START_MAX_RECEIVED - WEFT_START_HEADER)
		return WEFT_START_BAD_LENGTH;
	if (frame->enhanced && frame->data_length < WEFT_START_ENHANCED) {
		if (!frame->reject)
			return WEFT_START_BAD_LENGTH;
		frame->enhanced = false;
	}
	if (weft_start_missing(buffer, length))
		return WEFT_START_PARTIAL;

	if (frame->enhanced) {
		decode_enhanced(frame, frame->data);
		frame->data += WEFT_START_ENHANCED;
		frame->data_length -= WEFT_START_ENHANCED;
	}
	return WEFT_START_WHOLE;
}

/* Read first: it is the one type that every revision 2 RNIC handles. */
static enum weft_rtr best_rtr(u8 types)
{
	if (types & WEFT_RTR_READ)
		return WEFT_RTR_READ;
	return types & WEFT_RTR_WRITE ? WEFT_RTR_WRITE : types & WEFT_RTR_SEND;
}

void weft_start_request(const struct weft_wishes *wishes,
			struct weft_start *request)
{
	*request = (struct weft_start){
		.markers = wishes->markers,
		.crc = wishes->crc,
		.revision = wishes->revision,
		.enhanced = wishes->revision == 2,
		.peer_to_peer = wishes->rtr,
		.rtr = wishes->rtr,
		.ird = wishes->ird,
		.ord = wishes->ord,
	};
}

/* The peer's depths, for the consumer that is to accept @request. */
void weft_start_offer(const struct weft_wishes *wishes,
		      const struct weft_start *request, u16 *ird, u16 *ord)
{
	*ird = wishes->assumed_depth;
	*ord = wishes->assumed_depth;
	if (request->enhanced && request->ird != WEFT_DEPTH_UNTOLD)
		*ird = weft_min(request->ird, WEFT_MAX_READS);
	if (request->enhanced && request->ord != WEFT_DEPTH_UNTOLD)
		*ord = weft_min(request->ord, WEFT_MAX_READS);
}

/* What follows from the peer's frame in the same way for either role. */
static void agree(const struct weft_wishes *wishes,
		  const struct weft_start *peer, struct weft_terms *terms)
{
	*terms = (struct weft_terms){
		.revision = peer->revision,
		.crc = wishes->crc || peer->crc,
		.send_markers = peer->markers,
		.receive_markers = wishes->markers,
		.ird = wishes->ird,
	};
	if (peer->enhanced) {
		/* WEFT_DEPTH_UNTOLD is above any wish, and so leaves it alone. */
		terms->ord = weft_min(wishes->ord, peer->ird);
	} else {
		terms->ord = weft_min(wishes->ord, wishes->assumed_depth);
		terms->ird = weft_max(wishes->ird, wishes->assumed_depth);
	}
}

void weft_start_answer(const struct weft_wishes *wishes,
		       const struct weft_start *request,
		       struct weft_start *reply, struct weft_terms *terms)
{
	u8 common = request->rtr & wishes->rtr;

	agree(wishes, request, terms);
	/* Exactly one type: Chelsio's adapters give up on a second. */
	if (request->peer_to_peer)
		terms->rtr = best_rtr(common ?: request->rtr ?: WEFT_RTR_READ);
	if (terms->rtr == WEFT_RTR_READ)
		terms->ird = weft_max(terms->ird, 1);

	*reply = (struct weft_start){
		.reply = true,
		.markers = wishes->markers,
		.crc = terms->crc,
		.revision = request->revision,
		.enhanced = request->enhanced,
		.peer_to_peer = request->peer_to_peer,
		.rtr = terms->rtr,
		/* RFC 6581 section 9.1 has the opposite field echo it. */
		.ird = request->ord == WEFT_DEPTH_UNTOLD ? WEFT_DEPTH_UNTOLD :
							   terms->ird,
		.ord = request->ird == WEFT_DEPTH_UNTOLD ? WEFT_DEPTH_UNTOLD :
							   terms->ord,
	};
}

/* Even after a fault, @terms says how to frame the Terminate. */
enum weft_fault weft_start_settle(const struct weft_wishes *wishes,
				  const struct weft_start *reply,
				  struct weft_terms *terms)
{
	agree(wishes, reply, terms);
	if (!reply->enhanced) {
		/* Nothing announces it, but some RNICs wait for it. */
		terms->rtr = wishes->rtr & WEFT_RTR_READ;
		return WEFT_FAULT_NONE;
	}

	terms->rtr = best_rtr(reply->rtr);
	if (reply->peer_to_peer && !terms->rtr)
		return WEFT_FAULT_NO_RTR;
	if (reply->ord == WEFT_DEPTH_UNTOLD)
		return WEFT_FAULT_NONE;
	if (reply->ord > WEFT_MAX_READS)
		return WEFT_FAULT_IRD;
	terms->ird = weft_max(terms->ird, reply->ord);
	return WEFT_FAULT_NONE;
}
