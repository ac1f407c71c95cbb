// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The states of an association, and the tokens that its hellos carry.
 * rendezvous/ calls it.
 *
 * An end sends its own token only to begin an association. To resume one, it
 * sends the peer's. So a stranger who takes a dial in the peer's place learns
 * no token that the dialler would accept.
 */
#include "proto/association.h"

/* clang-format off */

/*
 * An event that is not listed changes nothing. A responder may meet its peer only
 * once a whole frame has come, but that frame's header can take a receive WQE.
 * So NEW and UNUSED can lose a used connection, whose tokens they never stored.
 */
static const struct {
	u8 rights;
	u8 next[WEFT_ASSOC_EVENTS];
} states[WEFT_ASSOC_STATES] = {
	[WEFT_ASSOC_STOPPED] = { 0, {
		[WEFT_ASSOC_START] = WEFT_ASSOC_NEW,
	} },
	[WEFT_ASSOC_NEW] = { WEFT_MAY_BEGIN, {
		[WEFT_ASSOC_MET] = WEFT_ASSOC_CONNECTED,
		[WEFT_ASSOC_MET_ONCE] = WEFT_ASSOC_CONNECTED_ONCE,
		[WEFT_ASSOC_LOST_USED] = WEFT_ASSOC_ENDED,
		[WEFT_ASSOC_LOST_FOR_GOOD] = WEFT_ASSOC_ENDED,
	} },
	/* The peer may notice first that the connection has broken. */
	[WEFT_ASSOC_CONNECTED] = { WEFT_MAY_RESUME, {
		[WEFT_ASSOC_LOST_UNUSED] = WEFT_ASSOC_UNUSED,
		[WEFT_ASSOC_LOST_USED] = WEFT_ASSOC_SUSPENDED,
		[WEFT_ASSOC_LOST_FOR_GOOD] = WEFT_ASSOC_ENDED,
	} },
	[WEFT_ASSOC_CONNECTED_ONCE] = { 0, {
		[WEFT_ASSOC_LOST_UNUSED] = WEFT_ASSOC_NEW,
		[WEFT_ASSOC_LOST_USED] = WEFT_ASSOC_ENDED,
		[WEFT_ASSOC_LOST_FOR_GOOD] = WEFT_ASSOC_ENDED,
	} },
	/* The peer may have been reset, or may have sent a request that was lost. */
	[WEFT_ASSOC_UNUSED] = { WEFT_MAY_BEGIN | WEFT_MAY_RESUME, {
		[WEFT_ASSOC_MET] = WEFT_ASSOC_CONNECTED,
		[WEFT_ASSOC_MET_ONCE] = WEFT_ASSOC_CONNECTED_ONCE,
		[WEFT_ASSOC_LOST_USED] = WEFT_ASSOC_ENDED,
		[WEFT_ASSOC_LOST_FOR_GOOD] = WEFT_ASSOC_ENDED,
	} },
	[WEFT_ASSOC_SUSPENDED] = { WEFT_MAY_RESUME, {
		[WEFT_ASSOC_MET] = WEFT_ASSOC_CONNECTED,
		[WEFT_ASSOC_LOST_FOR_GOOD] = WEFT_ASSOC_ENDED,
	} },
};

/* clang-format on */

unsigned int weft_assoc_rights(enum weft_assoc_state state)
{
	return states[state].rights;
}

void weft_assoc_step(struct weft_association *assoc,
		     enum weft_assoc_event event)
{
	assoc->state = states[assoc->state].next[event] ?: assoc->state;
}

/* A token is never zero, which stands for none. */
static u64 new_token(u64 random)
{
	return random ?: 1;
}

/* Adds to @request whichever tokens the state allows. */
void weft_assoc_request(const struct weft_association *assoc,
			struct weft_hello *request, u64 random)
{
	unsigned int rights = weft_assoc_rights(assoc->state);

	request->features |= WEFT_FEATURE_RECONNECT;
	request->new_token = rights & WEFT_MAY_BEGIN ? new_token(random) : 0;
	request->peer_token = rights & WEFT_MAY_RESUME ? assoc->peer_token : 0;
}

static bool resumes(const struct weft_association *assoc,
		    const struct weft_hello *theirs)
{
	return weft_assoc_rights(assoc->state) & WEFT_MAY_RESUME &&
	       theirs->peer_token == assoc->own_token;
}

static bool begins(const struct weft_association *assoc,
		   const struct weft_hello *theirs)
{
	return weft_assoc_rights(assoc->state) & WEFT_MAY_BEGIN &&
	       weft_hello_may_begin(theirs);
}

/* Returns the one right by which @request is accepted, or zero to reject it. */
unsigned int weft_assoc_judge(const struct weft_association *assoc,
			      const struct weft_hello *request)
{
	if (resumes(assoc, request))
		return WEFT_MAY_RESUME;
	return begins(assoc, request) ? WEFT_MAY_BEGIN : 0;
}

/* Adds a token to the @reply that accepts @request, if that knows of tokens. */
void weft_assoc_reply(const struct weft_association *assoc,
		      const struct weft_hello *request,
		      struct weft_hello *reply, u64 random)
{
	if (!(request->features & WEFT_FEATURE_RECONNECT))
		return;
	reply->features |= WEFT_FEATURE_RECONNECT;
	if (resumes(assoc, request))
		reply->peer_token = assoc->peer_token;
	else
		reply->new_token = new_token(random);
	/*
	 * A request may be stale, so its tokens replace others only at the first
	 * frame. With none to lose, the responder meets its peer at once.
	 */
	if (assoc->state == WEFT_ASSOC_NEW)
		reply->features |= WEFT_FEATURE_TOKENS_STORED;
}

/*
 * Has the responder met its peer with this @reply? The initiator then need not wait
 * for its first Ack: it could resume, and there are no counts to go on from.
 */
bool weft_assoc_met_at_reply(const struct weft_hello *reply)
{
	return reply->new_token && reply->features & WEFT_FEATURE_TOKENS_STORED;
}

/* @assoc has to be as it was when the request was made. */
bool weft_assoc_reply_fits(const struct weft_association *assoc,
			   const struct weft_hello *reply)
{
	return weft_hello_may_begin(reply) ? begins(assoc, reply) :
					     resumes(assoc, reply);
}

/*
 * The connection that exchanged these hellos is established. If both carry a
 * new token, it begins a new association.
 */
void weft_assoc_meet(struct weft_association *assoc,
		     const struct weft_hello *ours,
		     const struct weft_hello *theirs)
{
	if (!(theirs->features & WEFT_FEATURE_RECONNECT)) {
		weft_assoc_step(assoc, WEFT_ASSOC_MET_ONCE);
		return;
	}
	if (ours->new_token && theirs->new_token) {
		assoc->own_token = ours->new_token;
		assoc->peer_token = theirs->new_token;
	}
	weft_assoc_step(assoc, WEFT_ASSOC_MET);
}
