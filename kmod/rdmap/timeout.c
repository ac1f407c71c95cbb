// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ACK timeout: how long a WQE waits for a silent peer. transmit.c applies it
 * while the QP has a connection, and rendezvous/ while it has none.
 */
#include "rdmap/private.h"

/* Returns the jiffies until @limit have passed from @since, or zero. */
unsigned long weft_time_left(unsigned long since, unsigned long limit)
{
	unsigned long passed = jiffies - since;

	return passed < limit ? limit - passed : 0;
}

/*
 * Returns how much longer a WQE may wait, though its QP's timeout is over. While
 * other connections hear from the peer's host, the cause is congestion, and TCP
 * may back off for far longer than that timeout.
 */
unsigned long weft_extra_time(const struct weft_qp *qp,
			      unsigned long stalled_at,
			      unsigned long host_heard_at, u32 peer_timeout_ms)
{
	unsigned long left = weft_time_left(host_heard_at,
					    weft_qp_retry_timeout(qp));

	return min(left,
		   weft_time_left(stalled_at,
				  msecs_to_jiffies(peer_timeout_ms ?:
							   WEFT_MAX_WAIT_MS)));
}

/*
 * The connection has been silent for the QP's @timeout. Returns the time until
 * it is to be looked at again, or ends it and returns zero.
 */
static unsigned long outlast_congestion(struct weft_rdmap *rdmap,
					unsigned long timeout)
{
	struct weft_acks *acks = &rdmap->acks;
	unsigned long heard_at = 0, left = 0;

	if (weft_rdmap_reconnects(rdmap)) {
		heard_at = READ_ONCE(*acks->host_heard_at);
		left = weft_extra_time(rdmap->qp, READ_ONCE(acks->received_at),
				       heard_at,
				       rdmap->settings->peer_timeout_ms);
	}
	if (!left) {
		acks->timed_out = true;
		weft_rdmap_break(rdmap, -ETIMEDOUT, NULL);
		return 0;
	}
	/*
	 * The other connections have fallen silent too, so the congestion may be
	 * over. TCP might not try again in time, but a new connection does.
	 */
	left = min(left, weft_time_left(heard_at, timeout / 2));
	if (!left)
		weft_rdmap_break(rdmap, -ETIMEDOUT, NULL);
	return left;
}

/*
 * Runs at the end of each run of the transmitter. The peer's silence counts only
 * while a WQE is outstanding, so it starts anew unless one already was (@was_busy).
 */
void weft_timeout_watch(struct weft_rdmap *rdmap, bool was_busy)
{
	struct weft_qp *qp = rdmap->qp;
	unsigned long timeout = weft_qp_retry_timeout(qp);
	unsigned long left;

	if (!was_busy)
		WRITE_ONCE(rdmap->acks.received_at, jiffies);
	if (!timeout || rdmap->acks.rnr_waiting || !weft_sq_is_busy(&qp->sq))
		return;
	left = weft_time_left(READ_ONCE(rdmap->acks.received_at), timeout);
	if (!left)
		left = outlast_congestion(rdmap, timeout);
	if (left)
		queue_delayed_work(weft_data_wq, &qp->retry_timer, left);
}
