/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Receive queues, whether one QP's or shared. */
#ifndef WEFT_QUEUE_RQ_H
#define WEFT_QUEUE_RQ_H

#include "queue/ring.h"

/*
 * A receiver that waits for a receive WQE. The queue's lock guards all of it,
 * and is held for @wake.
 */
struct weft_waiter {
	struct list_head node;
	bool granted; /* a receive is set aside for it */
	void (*wake)(struct weft_waiter *waiter);
};

struct weft_rq {
	struct ib_pd *pd;
	struct ib_srq *srq; /* NULL unless shared */

	/* Guards the fields below, and a kernel consumer's side of the ring. */
	spinlock_t lock;
	struct weft_ring ring;
	u32 tail;
	u32 granted;
	u32 limit;
	struct list_head waiters;
};

enum weft_take {
	WEFT_TAKE_GOOD,
	WEFT_TAKE_MALFORMED, /* taken, and to be completed with an error */
	WEFT_TAKE_EMPTY,
	WEFT_TAKE_CORRUPT,
	WEFT_TAKE_TOO_SHORT, /* not taken */
};

static inline u32 weft_rq_max_sge(const struct weft_rq *rq)
{
	return (rq->ring.stride - sizeof(struct weft_recv_entry)) /
	       sizeof(struct weft_sge);
}

void weft_rq_init(struct weft_rq *rq, struct ib_pd *pd, struct ib_srq *srq);
enum weft_take weft_rq_take(struct weft_rq *rq, struct weft_waiter *waiter,
			    struct weft_recv_entry *entry, u32 *length);
enum weft_take weft_rq_take_fitting(struct weft_rq *rq,
				    struct weft_recv_entry *entry, u32 needed);
void weft_rq_leave(struct weft_rq *rq, struct weft_waiter *waiter);
u32 weft_rq_posted(struct weft_rq *rq);
void weft_rq_doorbell(struct weft_rq *rq);
void weft_rq_discard(struct weft_rq *rq);
int weft_rq_resize(struct weft_rq *rq, struct weft_ring *ring);

#endif
