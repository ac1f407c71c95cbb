// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ibv_poll_cq() and ibv_req_notify_cq(). */
#include "burst.h"
#include "cq.h"

static void describe_datagram(struct ibv_wc *wc,
			      const struct weft_cq_entry *entry)
{
	wc->byte_len = weft_cq_entry_length(entry);
	wc->src_qp = weft_cq_entry_src_qp(entry);
	wc->wc_flags = weft_cq_entry_flags(entry);
	wc->sl = weft_cq_entry_sl(entry);
}

static void take(struct weft_ring *ring, uint32_t count, struct ibv_wc *wc)
{
	/* A copy, which the compiler need not read again after each store. */
	const struct weft_ring view = *ring;
	uint32_t tail = view.header->tail;

	for (uint32_t i = 0; i < count; i++) {
		const struct weft_cq_entry *entry = weft_ring_entry(&view,
								    tail++);

		wc[i] = (struct ibv_wc){
			.wr_id = entry->wr_id,
			.status = entry->status,
			.opcode = entry->opcode,
			.byte_len = entry->byte_len,
			.imm_data = entry->imm,
			.qp_num = entry->qp_num,
			.wc_flags = entry->flags,
		};
		if (unlikely(entry->flags & WEFT_WC_GRH))
			describe_datagram(&wc[i], entry);
	}
	/* Pairs with the kernel's acquire before it fills the slots again. */
	store_release(&view.header->tail, tail);
}

/* The kernel may transmit inside a doorbell, so let other pollers in. */
static uint32_t flush_and_recount(struct weft_cq *cq)
{
	weft_unlock(&cq->poll_lock);
	weft_burst_flush(to_weft_context(cq->ibv.context));
	weft_lock(&cq->poll_lock);
	return weft_cq_pending(cq);
}

int weft_cq_poll(struct ibv_cq *ibv_cq, int wanted, struct ibv_wc *wc)
{
	struct weft_cq *cq = to_weft_cq(ibv_cq);
	uint32_t limit = wanted, pending;
	int count;

	if (unlikely(wanted < 0))
		return -EINVAL;

	weft_lock(&cq->poll_lock);
	pending = weft_cq_pending(cq);
	/* A poll that gets all it wants is in no hurry for more completions. */
	if (pending < limit && weft_burst.count)
		pending = flush_and_recount(cq);
	if (pending <= 1)
		weft_burst_end();

	count = (int)(pending < limit ? pending : limit);
	if (count)
		take(&cq->ring, count, wc);
	else
		count = -weft_cq_failure(cq);
	weft_unlock(&cq->poll_lock);
	return count;
}

int weft_cq_arm(struct ibv_cq *ibv_cq, int solicited_only)
{
	struct weft_cq *cq = to_weft_cq(ibv_cq);
	int err = 0;

	if (weft_burst_end())
		weft_burst_flush(to_weft_context(ibv_cq->context));

	weft_lock(&cq->arm_lock);
	if (unlikely(!cq->ring.header->provider))
		err = weft_ring_refuse_child();
	__atomic_fetch_or(&cq->ring.header->wake,
			  solicited_only ? WEFT_WAKE_SOLICITED : WEFT_WAKE_ANY,
			  __ATOMIC_RELAXED);
	/* Pairs with the kernel's, between storing head and reading wake. */
	full_barrier();
	weft_unlock(&cq->arm_lock);
	return err;
}
