/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An association is the relation between two QPs that have met in a rendezvous.
 * It outlives their TCP connections: see docs/extensions.md.
 */
#ifndef WEFT_PROTO_ASSOCIATION_H
#define WEFT_PROTO_ASSOCIATION_H

#include "proto/hello.h"

enum weft_assoc_state {
	WEFT_ASSOC_STOPPED, /* the QP names no peer */
	WEFT_ASSOC_NEW,
	WEFT_ASSOC_CONNECTED,
	WEFT_ASSOC_CONNECTED_ONCE, /* to a peer that cannot reconnect */
	WEFT_ASSOC_UNUSED, /* has lost a connection that carried no request */
	WEFT_ASSOC_SUSPENDED, /* has lost a connection after a request */
	WEFT_ASSOC_ENDED, /* gets no connection until the QP is reset */
	WEFT_ASSOC_STATES,
};

enum weft_assoc_event {
	WEFT_ASSOC_START,
	WEFT_ASSOC_MET,
	WEFT_ASSOC_MET_ONCE,
	WEFT_ASSOC_LOST_UNUSED,
	WEFT_ASSOC_LOST_USED,
	WEFT_ASSOC_LOST_FOR_GOOD,
	WEFT_ASSOC_EVENTS,
};

/* What a state allows a new connection to do. */
enum weft_assoc_right {
	WEFT_MAY_BEGIN = BIT(0), /* begin a new association */
	WEFT_MAY_RESUME = BIT(1), /* resume this one, given its token */
};

/* All zeros is a stopped one. */
struct weft_association {
	enum weft_assoc_state state;
	u64 own_token;
	u64 peer_token;
};

unsigned int weft_assoc_rights(enum weft_assoc_state state);
void weft_assoc_step(struct weft_association *assoc,
		     enum weft_assoc_event event);
void weft_assoc_request(const struct weft_association *assoc,
			struct weft_hello *request, u64 random);
unsigned int weft_assoc_judge(const struct weft_association *assoc,
			      const struct weft_hello *request);
void weft_assoc_reply(const struct weft_association *assoc,
		      const struct weft_hello *request,
		      struct weft_hello *reply, u64 random);
bool weft_assoc_met_at_reply(const struct weft_hello *reply);
bool weft_assoc_reply_fits(const struct weft_association *assoc,
			   const struct weft_hello *reply);
void weft_assoc_meet(struct weft_association *assoc,
		     const struct weft_hello *ours,
		     const struct weft_hello *theirs);

#endif
