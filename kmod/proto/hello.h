/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The private data by which a rendezvous names its QPs: docs/extensions.md. */
#ifndef WEFT_PROTO_HELLO_H
#define WEFT_PROTO_HELLO_H

#include "proto/body.h"
#include "proto/start.h"

#define WEFT_HELLO 24
#define WEFT_HELLO_WITH_TOKENS 40
/* The private data of a reject that is no refusal, but asks for another try. */
#define WEFT_REJECT_BUSY "busy"
/* QP numbers and PSNs have 24 bits. */
#define WEFT_NUMBER_MASK 0xffffffU

struct weft_hello {
	u16 features;
	u32 to_qp;
	u32 from_qp;
	u32 send_psn; /* means nothing in a reply */
	u32 receive_psn;

	/* Both are zero without WEFT_FEATURE_RECONNECT. */
	u64 new_token; /* the sender's, for a new association, or zero */
	u64 peer_token; /* the receiver's, to resume an association, or zero */
};

/* Could this hello begin a new association, rather than only resume one? */
static inline bool weft_hello_may_begin(const struct weft_hello *hello)
{
	return !(hello->features & WEFT_FEATURE_RECONNECT) || hello->new_token;
}

enum weft_hello_verdict {
	WEFT_HELLO_FITS,
	WEFT_HELLO_WRONG_QP,
	WEFT_HELLO_WRONG_PSN,
	WEFT_HELLO_WRONG_TYPE,
};

u32 weft_hello_encode(const struct weft_hello *hello, u8 *data);
bool weft_hello_decode(struct weft_hello *hello,
		       const struct weft_start *frame);
enum weft_hello_verdict weft_hello_check(const struct weft_hello *ours,
					 const struct weft_hello *theirs,
					 bool reply);
bool weft_reject_is_busy(const struct weft_start *reply);

#endif
