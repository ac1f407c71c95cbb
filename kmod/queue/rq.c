// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Receive queues: hands receive WQEs to receivers, in turn if they have had to
 * wait. rdmap/ and datagram/ take WQEs, and verbs/ rings the doorbell.
 */
#include "queue/rq.h"

void weft_rq_init(struct weft_rq *rq, struct ib_pd *pd, struct ib_srq *srq)
{
	rq->pd = pd;
	rq->srq = srq;
	spin_lock_init(&rq->lock);
	INIT_LIST_HEAD(&rq->waiters);
}

/*
 * Returns the number of receive WQEs. It exceeds the ring's slots if the
 * process has forged the head.
 */
static u32 posted(const struct weft_rq *rq)
{
	return weft_ring_head(&rq->ring) - rq->tail;
}

/*
 * Reserves a WQE for each waiter in turn, so that a busy QP on an SRQ cannot
 * starve one that waits.
 */
static void serve_waiters(struct weft_rq *rq)
{
	lockdep_assert_held(&rq->lock);

	while (!list_empty(&rq->waiters) && posted(rq) > rq->granted) {
		struct weft_waiter *waiter =
			list_first_entry(&rq->waiters, typeof(*waiter), node);

		list_del_init(&waiter->node);
		waiter->granted = true;
		rq->granted++;
		waiter->wake(waiter);
		if (list_empty(&rq->waiters))
			weft_ring_skip_doorbell(&rq->ring);
	}
}

static void return_grant(struct weft_rq *rq, struct weft_waiter *waiter)
{
	rq->granted -= waiter->granted;
	waiter->granted = false;
}

static bool may_take(struct weft_rq *rq, struct weft_waiter *waiter)
{
	bool first = list_empty(&rq->waiters);

	if (waiter && waiter->granted) {
		return_grant(rq, waiter);
		first = true;
	}
	if (first && posted(rq) > rq->granted)
		return true;

	if (waiter && list_empty(&waiter->node)) {
		list_add_tail(&waiter->node, &rq->waiters);
		weft_ring_want_doorbell(&rq->ring);
	}
	serve_waiters(rq);
	return false;
}

static void report_limit(struct ib_srq *srq)
{
	struct ib_event event = {
		.device = srq->device,
		.element.srq = srq,
		.event = IB_EVENT_SRQ_LIMIT_REACHED,
	};

	if (srq->event_handler)
		srq->event_handler(&event, srq->srq_context);
}

static __always_inline enum weft_take take(struct weft_rq *rq,
					   struct weft_waiter *waiter,
					   struct weft_recv_entry *entry,
					   u32 *length, u32 needed)
{
	struct weft_ring *ring = &rq->ring;
	enum weft_take result;
	bool low = false;
	unsigned long flags;

	spin_lock_irqsave(&rq->lock, flags);
	if (posted(rq) > ring->slots) {
		result = WEFT_TAKE_CORRUPT;
	} else if (!may_take(rq, waiter)) {
		result = WEFT_TAKE_EMPTY;
	} else if (weft_recv_copy(entry, weft_ring_entry(ring, rq->tail),
				  ring->stride, length)) {
		result = WEFT_TAKE_MALFORMED;
	} else {
		result = *length < needed ? WEFT_TAKE_TOO_SHORT :
					    WEFT_TAKE_GOOD;
	}
	if (result < WEFT_TAKE_EMPTY) {
		weft_ring_consumed(ring, ++rq->tail);
		low = rq->limit && posted(rq) < rq->limit;
		if (low)
			rq->limit = 0;
	}
	spin_unlock_irqrestore(&rq->lock, flags);

	if (low)
		report_limit(rq->srq);
	return result;
}

/*
 * Copies the next receive into @entry, which has room for the ring's stride.
 * If there is none, @waiter joins the line and is woken when its turn comes.
 */
enum weft_take weft_rq_take(struct weft_rq *rq, struct weft_waiter *waiter,
			    struct weft_recv_entry *entry, u32 *length)
{
	return take(rq, waiter, entry, length, 0);
}

/* The same without waiting, and only if the receive holds @needed bytes. */
enum weft_take weft_rq_take_fitting(struct weft_rq *rq,
				    struct weft_recv_entry *entry, u32 needed)
{
	u32 length;

	return take(rq, NULL, entry, &length, needed);
}

/* Afterwards @waiter is not woken again. */
void weft_rq_leave(struct weft_rq *rq, struct weft_waiter *waiter)
{
	unsigned long flags;

	spin_lock_irqsave(&rq->lock, flags);
	list_del_init(&waiter->node);
	return_grant(rq, waiter);
	serve_waiters(rq);
	spin_unlock_irqrestore(&rq->lock, flags);
}

u32 weft_rq_posted(struct weft_rq *rq)
{
	u32 count;

	spin_lock_irq(&rq->lock);
	count = min(posted(rq), rq->ring.slots);
	spin_unlock_irq(&rq->lock);
	return count;
}

void weft_rq_doorbell(struct weft_rq *rq)
{
	unsigned long flags;

	spin_lock_irqsave(&rq->lock, flags);
	serve_waiters(rq);
	spin_unlock_irqrestore(&rq->lock, flags);
}

void weft_rq_discard(struct weft_rq *rq)
{
	spin_lock_irq(&rq->lock);
	rq->tail = weft_ring_head(&rq->ring);
	weft_ring_consumed(&rq->ring, rq->tail);
	weft_ring_skip_doorbell(&rq->ring);
	spin_unlock_irq(&rq->lock);
}

/*
 * Moves the queue to @ring. The caller serialises resizes. On return @ring is
 * for the caller to free: the old one after success, or still the new one.
 */
int weft_rq_resize(struct weft_rq *rq, struct weft_ring *ring)
{
	u32 tail, head;
	int err;

	spin_lock_irq(&rq->lock);
	tail = rq->tail;
	head = weft_ring_head(&rq->ring);
	spin_unlock_irq(&rq->lock);

	err = weft_ring_prefill(ring, &rq->ring, tail, head);
	spin_lock_irq(&rq->lock);
	err = err   ?:
		      weft_ring_replace(&rq->ring, ring, rq->tail, head,
					weft_ring_head(&rq->ring));
	spin_unlock_irq(&rq->lock);
	return err;
}
