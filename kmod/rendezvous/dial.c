// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides when a QP without a connection dials its peer. unconnected.c calls it,
 * under the QP's control mutex.
 */
#include "rendezvous/rendezvous.h"

/*
 * A QP with nothing to send waits before its first dial, and the higher end waits
 * longer. So the peer is usually ready, and one dial makes the connection.
 */
#define LOWER_END_DELAY (HZ / 50)
#define HIGHER_END_DELAY (HZ / 10)
/*
 * The pause between dials doubles from the first value to the second. A peer
 * dials by itself when it reaches RTS, so only a waiting WQE is cause to hurry.
 */
#define IDLE_BACKOFF HZ
#define MAX_IDLE_BACKOFF (64 * HZ)
#define MAX_URGENT_BACKOFF (4 * HZ)
/* Dials within a WQE's timeout: for one QP, and however many QPs there are. */
#define DIALS_PER_TIMEOUT 16
#define MIN_DIALS_PER_TIMEOUT 4

static unsigned long max_backoff(const struct weft_rendezvous *rv,
				 unsigned long timeout)
{
	if (!rv->wqe_waiting)
		return MAX_IDLE_BACKOFF;
	if (!timeout)
		return MAX_URGENT_BACKOFF;
	return min_t(unsigned long, timeout / DIALS_PER_TIMEOUT,
		     MAX_URGENT_BACKOFF);
}

/*
 * The pause grows with the number of QPs that dial from our address, so that all
 * of them together dial about as often as a single QP with a waiting WQE.
 */
static unsigned long pause_after_dial(const struct weft_rendezvous *rv,
				      unsigned long timeout)
{
	unsigned long share = 0;

	if (rv->listener)
		share = atomic_read(&rv->listener->dialling) *
			WEFT_URGENT_BACKOFF;
	if (timeout)
		share = min(share, timeout / MIN_DIALS_PER_TIMEOUT);
	return max(rv->backoff, share);
}

static void wake_at(struct weft_rendezvous *rv, unsigned long when)
{
	/* mod_delayed_work() would postpone a kick that is already pending. */
	queue_delayed_work(weft_rendezvous_wq, &rv->work,
			   max_t(long, when - jiffies, 1));
}

/* The QP has reached RTS, and has no connection. The send mutex is held. */
void weft_dials_begin(struct weft_rendezvous *rv)
{
	unsigned long delay = weft_rendezvous_compare(rv) > 0 ?
				      HIGHER_END_DELAY :
				      LOWER_END_DELAY;

	rv->next_dial = jiffies + delay;
	rv->backoff = IDLE_BACKOFF;
	mod_delayed_work(weft_rendezvous_wq, &rv->work, delay);
}

/*
 * Dials if that is due, and sets the timer for the next dial or for the waiting
 * WQE's deadline. An attempt that is under way kicks the work when it ends.
 */
void weft_dials_schedule(struct weft_rendezvous *rv, bool dialling)
{
	unsigned long timeout = 0, next_dial = 0;

	if (READ_ONCE(rv->wqe_waiting))
		timeout = weft_qp_retry_timeout(rv->qp);
	if (dialling) {
		bool due = time_after_eq(jiffies, rv->next_dial);

		if (due) {
			rv->next_dial = jiffies + pause_after_dial(rv, timeout);
			rv->backoff = min(2 * rv->backoff,
					  max_backoff(rv, timeout));
		}
		next_dial = rv->next_dial;
		if (due)
			weft_rendezvous_dial(rv);
	}
	if (dialling && !(timeout && time_before(rv->deadline, next_dial)))
		wake_at(rv, next_dial);
	else if (timeout && !READ_ONCE(rv->qp->sender))
		wake_at(rv, rv->deadline);
}
