// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Delayed Acks, as TCP has them (RFC 1122 section 4.2.3.2). While two programs
 * take turns, each request's Ack waits for the reply, and shares its packet.
 * ack.c calls this file.
 *
 * A peer that waits for its completion before the reply can come loses
 * MAX_DELAY_NS. So each such loss doubles the number of turns that have to pass
 * before the next try.
 */
#include "compat/net.h"
#include "rdmap/private.h"

#define MAX_DELAY_NS (500 * NSEC_PER_USEC)
#define MIN_TURNS 4
#define MAX_TURNS 4096
/* This many delays in a row that all went well make up for earlier losses. */
#define GOOD_TURNS 256
/*
 * One Ack in this many is sent at once. A peer that has only been waiting for its
 * completion then sends out of turn, where it would otherwise be held to the pace
 * of this end's unrelated requests.
 */
#define PROBE_INTERVAL 32
/* A Write with immediate data is two requests. */
#define REQUESTS_PER_TURN 2

static enum hrtimer_restart delay_expired(struct hrtimer *timer)
{
	struct weft_rdmap *rdmap = container_of(timer, typeof(*rdmap),
						acks.delay.timer);
	struct weft_acks *acks = &rdmap->acks;

	/* The reply may have left on another CPU before the timer was started. */
	if (READ_ONCE(acks->sent_accepted) != READ_ONCE(acks->accepted)) {
		WRITE_ONCE(acks->delay.expired, true);
		weft_qp_kick(rdmap->qp);
	}
	return HRTIMER_NORESTART;
}

void weft_ack_delay_init(struct weft_ack_delay *delay)
{
	weft_hrtimer_setup(&delay->timer, delay_expired);
	delay->turns_needed = MIN_TURNS;
}

/*
 * Has the peer sent one request, and acknowledged a new one of ours? None of ours
 * may be outstanding, or both ends could be waiting for a completion.
 */
static bool is_our_turn(struct weft_rdmap *rdmap)
{
	struct weft_acks *acks = &rdmap->acks;
	struct weft_ack_delay *delay = &acks->delay;
	struct weft_sq *sq = &rdmap->qp->sq;
	bool turn = acks->accepted - delay->accepted <= REQUESTS_PER_TURN &&
		    sq->acked_messages != delay->acked &&
		    sq->acked_messages == READ_ONCE(sq->sent_messages);

	delay->accepted = acks->accepted;
	delay->acked = sq->acked_messages;
	return turn && !acks->rnr_dropping;
}

/*
 * The receiver has something new to acknowledge. Returns true if the Ack can
 * wait, in which case the QP will be kicked in time.
 */
bool weft_ack_delay_start(struct weft_rdmap *rdmap)
{
	struct weft_ack_delay *delay = &rdmap->acks.delay;

	if (READ_ONCE(delay->expired)) {
		WRITE_ONCE(delay->expired, false);
		delay->turns_needed = min(2 * delay->turns_needed, MAX_TURNS);
		delay->turns = 0;
	}
	if (!is_our_turn(rdmap)) {
		delay->turns = 0;
		return false;
	}
	if (delay->turns < delay->turns_needed + GOOD_TURNS)
		delay->turns++;
	else
		delay->turns_needed = MIN_TURNS;
	if (delay->turns < delay->turns_needed || rdmap->rx.kick_due)
		return false;
	if (++delay->delays % PROBE_INTERVAL == 0)
		return false;
	hrtimer_start(&delay->timer, MAX_DELAY_NS, HRTIMER_MODE_REL);
	return true;
}
