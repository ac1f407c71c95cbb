// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Encodes and decodes MPA requests and replies, and works out what the two ends
 * agree on. conn/handshake.c and weftctl's probe call it.
 */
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

/*
 * Returns how many more bytes can be read without passing the end of this
 * partial frame.
 */
u32 weft_start_missing(const u8 *buffer, u32 length)
{
	if (length < WEFT_START_HEADER)
		return WEFT_START_HEADER - length;
	return WEFT_START_HEADER + weft_get16(buffer + 18) - length;
}

/*
 * Checks the @length bytes of a start frame that have arrived. @frame->data
 * points into them.
 */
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

/*
 * Read is preferred, as the one ready-to-receive type that every revision 2
 * RNIC handles.
 */
static enum weft_rtr best_rtr(u8 types)
{
	if (types & WEFT_RTR_READ)
		return WEFT_RTR_READ;
	return types & WEFT_RTR_WRITE ? WEFT_RTR_WRITE : types & WEFT_RTR_SEND;
}

void weft_start_request(const struct weft_mpa_wanted *wanted,
			struct weft_start *request)
{
	*request = (struct weft_start){
		.markers = wanted->markers,
		.crc = wanted->crc,
		.revision = wanted->revision,
		.enhanced = wanted->revision == 2,
		.peer_to_peer = wanted->rtr,
		.rtr = wanted->rtr,
		.ird = wanted->ird,
		.ord = wanted->ord,
	};
}

/* The peer's depths, for the consumer that is to accept @request. */
void weft_start_peer_depths(const struct weft_mpa_wanted *wanted,
			    const struct weft_start *request, u16 *ird,
			    u16 *ord)
{
	*ird = wanted->assumed_depth;
	*ord = wanted->assumed_depth;
	if (request->enhanced && request->ird != WEFT_DEPTH_UNTOLD)
		*ird = weft_min(request->ird, WEFT_MAX_READS);
	if (request->enhanced && request->ord != WEFT_DEPTH_UNTOLD)
		*ord = weft_min(request->ord, WEFT_MAX_READS);
}

/*
 * Fills in the parameters that follow from the peer's frame in the same way for
 * either role.
 */
static void agree(const struct weft_mpa_wanted *wanted,
		  const struct weft_start *peer, struct weft_mpa_agreed *agreed)
{
	*agreed = (struct weft_mpa_agreed){
		.revision = peer->revision,
		.crc = wanted->crc || peer->crc,
		.send_markers = peer->markers,
		.receive_markers = wanted->markers,
		.ird = wanted->ird,
	};
	if (peer->enhanced) {
		/*
		 * WEFT_DEPTH_UNTOLD is larger than any ORD that we want, so it
		 * limits nothing.
		 */
		agreed->ord = weft_min(wanted->ord, peer->ird);
	} else {
		agreed->ord = weft_min(wanted->ord, wanted->assumed_depth);
		agreed->ird = weft_max(wanted->ird, wanted->assumed_depth);
	}
}

void weft_start_answer(const struct weft_mpa_wanted *wanted,
		       const struct weft_start *request,
		       struct weft_start *reply, struct weft_mpa_agreed *agreed)
{
	u8 common = request->rtr & wanted->rtr;

	agree(wanted, request, agreed);
	/*
	 * Reply with exactly one ready-to-receive type. Chelsio's adapters drop
	 * the connection if they see two.
	 */
	if (request->peer_to_peer)
		agreed->rtr = best_rtr(common ?: request->rtr ?: WEFT_RTR_READ);
	if (agreed->rtr == WEFT_RTR_READ)
		agreed->ird = weft_max(agreed->ird, 1);

	*reply = (struct weft_start){
		.reply = true,
		.markers = wanted->markers,
		.crc = agreed->crc,
		.revision = request->revision,
		.enhanced = request->enhanced,
		.peer_to_peer = request->peer_to_peer,
		.rtr = agreed->rtr,
		/*
		 * An untold ORD is answered with an untold IRD, and the reverse
		 * (RFC 6581 section 9.1).
		 */
		.ird = request->ord == WEFT_DEPTH_UNTOLD ? WEFT_DEPTH_UNTOLD :
							   agreed->ird,
		.ord = request->ird == WEFT_DEPTH_UNTOLD ? WEFT_DEPTH_UNTOLD :
							   agreed->ord,
	};
}

/*
 * Works out what the initiator has agreed to by this @reply. Even after a
 * fault, @agreed says how to frame the Terminate.
 */
enum weft_fault weft_start_settle(const struct weft_mpa_wanted *wanted,
				  const struct weft_start *reply,
				  struct weft_mpa_agreed *agreed)
{
	agree(wanted, reply, agreed);
	if (!reply->enhanced) {
		/*
		 * Revision 1 cannot announce a ready-to-receive Read, but some
		 * RNICs wait for one, so send it anyway.
		 */
		agreed->rtr = wanted->rtr & WEFT_RTR_READ;
		return WEFT_FAULT_NONE;
	}

	agreed->rtr = best_rtr(reply->rtr);
	if (reply->peer_to_peer && !agreed->rtr)
		return WEFT_FAULT_NO_RTR;
	if (reply->ord == WEFT_DEPTH_UNTOLD)
		return WEFT_FAULT_NONE;
	if (reply->ord > WEFT_MAX_READS)
		return WEFT_FAULT_IRD;
	agreed->ird = weft_max(agreed->ird, reply->ord);
	return WEFT_FAULT_NONE;
}
