/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The bodies of RDMAP's own messages. */
#ifndef WEFT_PROTO_BODY_H
#define WEFT_PROTO_BODY_H

#include "proto/segment.h"

#define WEFT_READ_BODY 28
#define WEFT_IMMEDIATE_BODY 8
#define WEFT_ATOMIC_BODY 52
#define WEFT_ATOMIC_RESPONSE_BODY 12
#define WEFT_MAX_BODY 52

/* RFC 5040 section 4.4 */
struct weft_read {
	u32 sink_stag;
	u32 source_stag;
	u64 sink_offset;
	u64 source_offset;
	u32 length;
};

enum weft_atomic_opcode {
	WEFT_ATOMIC_FETCH_ADD = 0,
	WEFT_ATOMIC_CMP_SWAP = 2,
};

/* RFC 7306 section 5.2.1 */
struct weft_atomic {
	u32 opcode;
	u32 id;
	u32 stag;
	u64 offset;
	u64 data;
	u64 mask;
	u64 compare;
	u64 compare_mask;
};

/* Which half of RFC 7306's 8 bytes holds the 4 that verbs deliver. */
enum weft_immediate_half {
	WEFT_IMMEDIATE_AUTO,
	WEFT_IMMEDIATE_FIRST,
	WEFT_IMMEDIATE_LAST,
};

/* RFC 5040 section 4.8 */
struct weft_terminate {
	enum weft_fault fault;
	/* The offending segment's header, if @culprit_known. */
	struct weft_segment culprit;
	bool culprit_known;
};

/*
 * Two weft ends greet each other in the offset of an empty Read or Write,
 * which every other peer ignores: see docs/extensions.md.
 */
enum weft_feature {
	WEFT_FEATURE_LARGE_FRAMES = BIT(0),
	WEFT_FEATURE_SEND_IMM = BIT(1),
	WEFT_FEATURES = BIT(2) - 1,
	/* A greeting never has the rest. Only a hello does. */
	WEFT_FEATURE_RECONNECT = BIT(2),
	/* In a reply: the responder has stored the new tokens already. */
	WEFT_FEATURE_TOKENS_STORED = BIT(3),
	/* The sender's QP is UC, and pairs with no other kind. */
	WEFT_FEATURE_UC = BIT(4),
};

#define WEFT_GREETING_MAGIC 0x776566742101ULL
#define WEFT_GREETING (WEFT_GREETING_MAGIC << 16 | WEFT_FEATURES)

static inline bool weft_is_greeting(u64 offset)
{
	return offset >> 16 == WEFT_GREETING_MAGIC;
}

void weft_read_encode(const struct weft_read *read, u8 *body);
void weft_read_decode(struct weft_read *read, const u8 *body);

void weft_atomic_encode(const struct weft_atomic *atomic, u8 *body);
enum weft_fault weft_atomic_decode(struct weft_atomic *atomic, const u8 *body);
u64 weft_atomic_apply(const struct weft_atomic *atomic, u64 original);

void weft_immediate_encode(__be32 value, u8 *body);
__be32 weft_immediate_decode(const u8 *body, enum weft_immediate_half half);

u32 weft_terminate_encode(enum weft_fault fault, const u8 *fpdu,
			  const u8 *read_body, u8 *body);
void weft_terminate_decode(struct weft_terminate *terminate, const u8 *body,
			   u32 length);
enum weft_blame weft_terminate_blame(const struct weft_terminate *terminate);

#endif
