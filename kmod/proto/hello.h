/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The private data by which a rendezvous names its QPs: docs/extensions.md. */
#ifndef WEFT_PROTO_HELLO_H
#define WEFT_PROTO_HELLO_H

#include "proto/start.h"

#define WEFT_HELLO 24
/* QP numbers and PSNs have 24 bits. */
#define WEFT_NUMBER_MASK 0xffffffU

struct weft_hello {
	u16 features;
	u32 to_qp;
	u32 from_qp;
	u32 send_psn; /* means nothing in a reply */
	u32 receive_psn;
};

enum weft_hello_verdict {
	WEFT_HELLO_FITS,
	WEFT_HELLO_WRONG_QP,
	WEFT_HELLO_WRONG_PSN,
};

void weft_hello_encode(const struct weft_hello *hello, u8 *data);
bool weft_hello_decode(struct weft_hello *hello,
		       const struct weft_start *frame);
enum weft_hello_verdict weft_hello_check(const struct weft_hello *ours,
					 const struct weft_hello *theirs,
					 bool reply);

#endif
