// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Completion queues: adds completions, raises events, and polls for kernel
 * consumers. Anyone who completes a WQE calls it. A process polls the ring
 * itself.
 */
#include <linux/sched/isolation.h>
#include <linux/sched/rt.h>

#include "queue/cq.h"
#include "queue/trace.h"

/*
 * How long an event waits for its CPU's worker before another CPU delivers it,
 * and for how long that CPU is then avoided.
 */
#define CPU_WAIT_JIFFIES 2
#define AVOID_TIME HZ

enum {
	OWED_COMPLETION,
	OWED_ERROR
};

/* A kernel consumer's ring is private, so it can hold a pointer. */
struct kernel_entry {
	struct weft_cq_entry entry;
	struct ib_qp *qp;
};

static void call_handler(struct weft_cq *cq)
{
	spin_lock_bh(&cq->handler_lock);
	cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	spin_unlock_bh(&cq->handler_lock);
}

/*
 * Calls a kernel consumer's handler, if an event is due. Two works may race to
 * do so, and only the first does.
 */
static void deliver(struct weft_cq *cq)
{
	spin_lock_bh(&cq->handler_lock);
	if (xchg(&cq->event_due, 0))
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	spin_unlock_bh(&cq->handler_lock);
}

static void event_work(struct work_struct *work)
{
	deliver(container_of(work, struct weft_cq, event_work));
}

static void unbound_work(struct work_struct *work)
{
	struct weft_cq *cq = container_of(work, typeof(*cq), unbound_work.work);

	if (!READ_ONCE(cq->event_due))
		return;
	if (jiffies - READ_ONCE(cq->due_since) < CPU_WAIT_JIFFIES) {
		queue_delayed_work(weft_unbound_event_wq, &cq->unbound_work,
				   CPU_WAIT_JIFFIES);
		return;
	}
	if (work_pending(&cq->event_work))
		WRITE_ONCE(cq->avoided_at, jiffies);
	deliver(cq);
}

static bool may_use_cpu(const struct weft_cq *cq)
{
	return cpu_online(cq->cpu) &&
	       housekeeping_cpu(cq->cpu, HK_TYPE_DOMAIN) &&
	       jiffies - READ_ONCE(cq->avoided_at) >= AVOID_TIME;
}

/*
 * A kernel consumer's handler leaves the polling to a thread on the CPU that it
 * is called on. So call it on the CPU of the CQ's vector, but never on one that
 * is isolated, or that a real-time task keeps busy.
 */
static void raise_for_kernel(struct weft_cq *cq)
{
	int here = raw_smp_processor_id();
	bool was_due = xchg(&cq->event_due, 1);

	if (cq->cpu != here && may_use_cpu(cq)) {
		if (!was_due)
			WRITE_ONCE(cq->due_since, jiffies);
		queue_work_on(cq->cpu, weft_event_wq, &cq->event_work);
		queue_delayed_work(weft_unbound_event_wq, &cq->unbound_work,
				   CPU_WAIT_JIFFIES);
	} else if (rt_task(current) ||
		   !housekeeping_cpu(here, HK_TYPE_DOMAIN)) {
		WRITE_ONCE(cq->due_since, jiffies - CPU_WAIT_JIFFIES);
		mod_delayed_work(weft_unbound_event_wq, &cq->unbound_work, 0);
	} else {
		deliver(cq);
	}
}

void weft_cq_init(struct weft_cq *cq, int cpu)
{
	cq->cpu = cpu;
	INIT_WORK(&cq->event_work, event_work);
	INIT_DELAYED_WORK(&cq->unbound_work, unbound_work);
	cq->avoided_at = jiffies - AVOID_TIME;
	spin_lock_init(&cq->handler_lock);
	spin_lock_init(&cq->lock);
	mutex_init(&cq->resize_mutex);
	cq->ibcq.cqe = cq->ring.slots;
}

int weft_cq_alloc_ring(struct weft_cq *cq, u32 depth)
{
	return weft_ring_alloc(&cq->ring, depth, sizeof(struct kernel_entry));
}

void weft_cq_destroy(struct weft_cq *cq)
{
	cancel_work_sync(&cq->event_work);
	cancel_delayed_work_sync(&cq->unbound_work);
	weft_ring_free(&cq->ring);
}

static void store(struct weft_cq *cq, struct ib_qp *qp,
		  const struct weft_cq_entry *entry, bool solicited)
{
	struct weft_cq_entry *slot = weft_ring_entry(&cq->ring, cq->head);
	u32 wanted = WEFT_WAKE_ANY;

	*slot = *entry;
	slot->qp_num = qp->qp_num;
	if (cq->timestamps)
		slot->timestamp = ktime_get_ns();
	if (!cq->ring.pin)
		container_of(slot, struct kernel_entry, entry)->qp = qp;

	if (solicited || entry->status != IB_WC_SUCCESS)
		wanted |= WEFT_WAKE_SOLICITED;
	if (weft_ring_produced(&cq->ring, ++cq->head) & wanted) {
		xchg(&cq->ring.header->wake, 0);
		set_bit(OWED_COMPLETION, &cq->owed);
	}
}

void weft_cq_add(struct weft_cq *cq, struct ib_qp *qp,
		 const struct weft_cq_entry *entry, bool solicited)
{
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	if (cq->head - weft_ring_tail(&cq->ring) < cq->ring.slots) {
		trace_weft_completion(qp, entry);
		store(cq, qp, entry, solicited);
	} else if (!cq->overrun) {
		WRITE_ONCE(cq->overrun, true);
		set_bit(OWED_ERROR, &cq->owed);
	}
	spin_unlock_irqrestore(&cq->lock, flags);
}

void weft_cq_raise_events(struct weft_cq *cq)
{
	unsigned long owed = xchg(&cq->owed, 0);
	struct ib_cq *ibcq = &cq->ibcq;

	if (owed & BIT(OWED_COMPLETION) && ibcq->comp_handler) {
		if (cq->cpu < 0)
			call_handler(cq);
		else
			raise_for_kernel(cq);
	}
	if (owed & BIT(OWED_ERROR) && ibcq->event_handler) {
		struct ib_event event = {
			.device = ibcq->device,
			.element.cq = ibcq,
			.event = IB_EVENT_CQ_ERR,
		};

		ibcq->event_handler(&event, ibcq->cq_context);
	}
}

/*
 * Returns how many completions have not been polled. A process can forge this,
 * so it is only a hint.
 */
u32 weft_cq_backlog(struct weft_cq *cq)
{
	u32 backlog;

	spin_lock_irq(&cq->lock);
	backlog = cq->head - weft_ring_tail(&cq->ring);
	spin_unlock_irq(&cq->lock);
	return backlog;
}

/*
 * Moves the CQ to @ring. On return @ring is for the caller to free: the old one
 * after success, or still the new one.
 */
int weft_cq_resize(struct weft_cq *cq, struct weft_ring *ring)
{
	u32 tail, head;
	int err;

	mutex_lock(&cq->resize_mutex);
	spin_lock_irq(&cq->lock);
	tail = weft_ring_tail(&cq->ring);
	head = cq->head;
	spin_unlock_irq(&cq->lock);

	err = weft_ring_prefill(ring, &cq->ring, tail, head);
	spin_lock_irq(&cq->lock);
	err = err ?: weft_ring_replace(&cq->ring, ring, tail, head, cq->head);
	cq->ibcq.cqe = cq->ring.slots;
	spin_unlock_irq(&cq->lock);
	mutex_unlock(&cq->resize_mutex);
	return err;
}

/*
 * Hides @qp's completions from a kernel consumer, which must never be handed a
 * pointer to a freed QP.
 */
void weft_cq_forget_qp(struct weft_cq *cq, struct ib_qp *qp)
{
	struct weft_ring *ring = &cq->ring;

	if (cq->ibcq.uobject)
		return;
	/*
	 * Deliver a pending event now. By the time that the CQ is destroyed,
	 * the core has stopped the polling that its handler would start.
	 */
	deliver(cq);
	spin_lock_irq(&cq->lock);
	for (u32 i = ring->header->tail; i != cq->head; i++) {
		struct kernel_entry *slot = weft_ring_entry(ring, i);

		if (slot->qp == qp)
			slot->qp = NULL;
	}
	spin_unlock_irq(&cq->lock);
}

static void fill_datagram_wc(struct ib_wc *wc,
			     const struct weft_cq_entry *entry)
{
	wc->byte_len = weft_cq_entry_length(entry);
	wc->src_qp = weft_cq_entry_src_qp(entry);
	wc->wc_flags |= IB_WC_GRH | IB_WC_WITH_NETWORK_HDR_TYPE;
	wc->network_hdr_type = entry->flags & WEFT_WC_IPV4 ? RDMA_NETWORK_IPV4 :
							     RDMA_NETWORK_IPV6;
	wc->vlan_id = entry->timestamp;
	if (wc->vlan_id != WEFT_NO_VLAN)
		wc->wc_flags |= IB_WC_WITH_VLAN;
}

static void fill_wc(struct ib_wc *wc, const struct kernel_entry *slot)
{
	*wc = (struct ib_wc){
		.wr_id = slot->entry.wr_id,
		.status = slot->entry.status,
		.opcode = slot->entry.opcode,
		.byte_len = slot->entry.byte_len,
		.qp = slot->qp,
		.ex.invalidate_rkey = slot->entry.invalidated_key,
		.port_num = 1,
	};
	if (slot->entry.flags & WEFT_WC_WITH_IMM)
		wc->wc_flags |= IB_WC_WITH_IMM;
	if (slot->entry.flags & WEFT_WC_WITH_INV)
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
	if (slot->entry.flags & WEFT_WC_GRH)
		fill_datagram_wc(wc, &slot->entry);
}

int weft_cq_poll(struct ib_cq *ibcq, int count, struct ib_wc *wc)
{
	struct weft_cq *cq = to_weft_cq(ibcq);
	unsigned long flags;
	int polled = 0;
	u32 tail;

	spin_lock_irqsave(&cq->lock, flags);
	tail = cq->ring.header->tail;
	for (; polled < count && tail != cq->head; tail++) {
		struct kernel_entry *slot = weft_ring_entry(&cq->ring, tail);

		if (slot->qp)
			fill_wc(&wc[polled++], slot);
	}
	cq->ring.header->tail = tail;
	spin_unlock_irqrestore(&cq->lock, flags);
	return polled;
}

int weft_cq_arm(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	struct weft_cq *cq = to_weft_cq(ibcq);
	unsigned long irq_flags;
	bool pending;

	spin_lock_irqsave(&cq->lock, irq_flags);
	cq->ring.header->wake |= flags & IB_CQ_NEXT_COMP ? WEFT_WAKE_ANY :
							   WEFT_WAKE_SOLICITED;
	pending = cq->ring.header->tail != cq->head;
	spin_unlock_irqrestore(&cq->lock, irq_flags);
	return pending && (flags & IB_CQ_REPORT_MISSED_EVENTS);
}
