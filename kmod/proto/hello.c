// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Encodes, decodes and checks the hello of a rendezvous. rendezvous/connect.c
 * calls it.
 */
#include "proto/hello.h"

/* "weft?", and the version. */
static const u8 magic[] = { 0x77, 0x65, 0x66, 0x74, 0x3f, 0x01 };

/* Writes WEFT_HELLO bytes. */
void weft_hello_encode(const struct weft_hello *hello, u8 *data)
{
	memcpy(data, magic, sizeof(magic));
	weft_put16(data + 6, hello->features);
	weft_put32(data + 8, hello->to_qp);
	weft_put32(data + 12, hello->from_qp);
	weft_put32(data + 16, hello->send_psn);
	weft_put32(data + 20, hello->receive_psn);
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
	return (hello->to_qp | hello->from_qp | hello->send_psn |
		hello->receive_psn) <= WEFT_NUMBER_MASK;
}

/*
 * Checks that @theirs names our QP and comes from the one that we named. A
 * reply's PSN is not checked, since the responder may not be in RTS yet, and so
 * may have none.
 */
enum weft_hello_verdict weft_hello_check(const struct weft_hello *ours,
					 const struct weft_hello *theirs,
					 bool reply)
{
	if (theirs->to_qp != ours->from_qp || theirs->from_qp != ours->to_qp)
		return WEFT_HELLO_WRONG_QP;
	if (!reply && theirs->send_psn != ours->receive_psn)
		return WEFT_HELLO_WRONG_PSN;
	return WEFT_HELLO_FITS;
}
