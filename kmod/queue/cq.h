/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completion queues. */
#ifndef WEFT_QUEUE_CQ_H
#define WEFT_QUEUE_CQ_H

#include "queue/ring.h"

/*
 * A kernel consumer's CQ has no timestamps. For a datagram, that field of its
 * entries holds the VLAN's id instead, or this value.
 */
#define WEFT_NO_VLAN 0xffff

struct weft_cq {
	struct ib_cq ibcq;
	bool timestamps;
	int cpu; /* where a kernel consumer wants its events, or -1 */
	struct work_struct event_work; /* on that CPU */
	struct delayed_work unbound_work; /* on any CPU, if that one is busy */
	int event_due;
	unsigned long due_since;
	unsigned long avoided_at; /* when that CPU last kept an event waiting */
	/* The core allows one running completion handler per CQ. */
	spinlock_t handler_lock;
	unsigned long owed; /* events not yet raised */
	/* Keeps the ring in place while a resize copies from it. */
	struct mutex resize_mutex;

	/* Guards the fields below, and a kernel consumer's side of the ring. */
	spinlock_t lock;
	struct weft_ring ring;
	u32 head;
	bool overrun;
};

static inline struct weft_cq *to_weft_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct weft_cq, ibcq);
}

extern struct workqueue_struct *weft_event_wq;
extern struct workqueue_struct *weft_unbound_event_wq;

int weft_cq_alloc_ring(struct weft_cq *cq, u32 depth);
void weft_cq_init(struct weft_cq *cq, int cpu);
void weft_cq_destroy(struct weft_cq *cq);
void weft_cq_add(struct weft_cq *cq, struct ib_qp *qp,
		 const struct weft_cq_entry *entry, bool solicited);
void weft_cq_raise_events(struct weft_cq *cq);
u32 weft_cq_backlog(struct weft_cq *cq);
int weft_cq_resize(struct weft_cq *cq, struct weft_ring *ring);
void weft_cq_forget_qp(struct weft_cq *cq, struct ib_qp *qp);
int weft_cq_poll(struct ib_cq *ibcq, int count, struct ib_wc *wc);
int weft_cq_arm(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);

/*
 * Raises the events that weft_cq_add() calls have made due. The caller holds no
 * queue's lock. Returns false if the CQ has overrun.
 */
static inline bool weft_cq_notify(struct weft_cq *cq)
{
	if (READ_ONCE(cq->owed))
		weft_cq_raise_events(cq);
	return !READ_ONCE(cq->overrun);
}

#endif
