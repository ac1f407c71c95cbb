// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Encodes, decodes and checks the hello of a rendezvous. rendezvous/connect.c
 * calls it.
 */
#include "proto/hello.h"

/* "weft?", and the version. */
static const u8 magic[] = { 0x77, 0x65, 0x66, 0x74, 0x3f, 0x01 };

/* Returns the length, which is at most WEFT_HELLO_WITH_TOKENS. */
u32 weft_hello_encode(const struct weft_hello *hello, u8 *data)
{
	memcpy(data, magic, sizeof(magic));
	weft_put16(data + 6, hello->features);
	weft_put32(data + 8, hello->to_qp);
	weft_put32(data + 12, hello->from_qp);
	weft_put32(data + 16, hello->send_psn);
	weft_put32(data + 20, hello->receive_psn);
	if (!(hello->features & WEFT_FEATURE_RECONNECT))
		return WEFT_HELLO;
	weft_put64(data + 24, hello->new_token);
	weft_put64(data + 32, hello->peer_token);
	return WEFT_HELLO_WITH_TOKENS;
}

/* Returns false unless @frame is one that a rendezvous may open with. */
bool weft_hello_decode(struct weft_hello *hello, const struct weft_start *frame)
{
	const u8 *data = frame->data;

	if (!frame->enhanced || frame->peer_to_peer ||
	    frame->data_length < WEFT_HELLO ||
	    memcmp(data, magic, sizeof(magic)))
		return false;
	*hello = (struct weft_hello){
		.features = weft_get16(data + 6),
		.to_qp = weft_get32(data + 8),
		.from_qp = weft_get32(data + 12),
		.send_psn = weft_get32(data + 16),
		.receive_psn = weft_get32(data + 20),
	};
	if (frame->data_length < WEFT_HELLO_WITH_TOKENS)
		hello->features &= ~WEFT_FEATURE_RECONNECT;
	if (hello->features & WEFT_FEATURE_RECONNECT) {
		hello->new_token = weft_get64(data + 24);
		hello->peer_token = weft_get64(data + 32);
	}
	return (hello->to_qp | hello->from_qp | hello->send_psn |
		hello->receive_psn) <= WEFT_NUMBER_MASK;
}

/*
 * Checks that @theirs names our QP and comes from the one that we named. The PSN
 * is not checked in a reply, nor in a request that only resumes. Their sender may
 * not be in RTS yet, and so may have none.
 */
enum weft_hello_verdict weft_hello_check(const struct weft_hello *ours,
					 const struct weft_hello *theirs,
					 bool reply)
{
	if (theirs->to_qp != ours->from_qp || theirs->from_qp != ours->to_qp)
		return WEFT_HELLO_WRONG_QP;
	/* An RC end ignores the bit, as one that does not know it would. */
	if (ours->features & ~theirs->features & WEFT_FEATURE_UC)
		return WEFT_HELLO_WRONG_TYPE;
	if (!reply && weft_hello_may_begin(theirs) &&
	    theirs->send_psn != ours->receive_psn)
		return WEFT_HELLO_WRONG_PSN;
	return WEFT_HELLO_FITS;
}

bool weft_reject_is_busy(const struct weft_start *reply)
{
	return reply->data_length == sizeof(WEFT_REJECT_BUSY) - 1 &&
	       !memcmp(reply->data, WEFT_REJECT_BUSY, reply->data_length);
}
