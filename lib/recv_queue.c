// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting receives. */
#include "recv_queue.h"
#include "sge.h"

void weft_recv_queue_shape(struct weft_recv_queue *rq, uint32_t depth,
			   uint32_t max_sge)
{
	size_t payload = max_sge * sizeof(struct weft_sge);

	rq->ring = weft_ring_shape(depth,
				   sizeof(struct weft_recv_entry) + payload);
	rq->max_sge = max_sge;
}

static int write_entry(struct weft_recv_queue *rq, uint32_t head,
		       const struct ibv_recv_wr *wr)
{
	struct weft_recv_entry *entry = weft_ring_entry(&rq->ring, head);
	uint32_t count = wr->num_sge;

	if (unlikely(count > rq->max_sge))
		return EINVAL;
	if (unlikely(weft_ring_full(&rq->ring, head)))
		return ENOMEM;
	entry->wr_id = wr->wr_id;
	entry->count = count;
	weft_sge_copy(entry->sge, wr->sg_list, count);
	return 0;
}

int weft_recv_queue_post(struct weft_recv_queue *rq, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **bad_wr)
{
	struct ibv_recv_wr *first = wr;
	uint32_t head;
	bool wake;
	int err;

	weft_lock(&rq->lock);
	head = rq->ring.header->head;
	err = weft_ring_check_open(&rq->ring);
	while (wr && !err) {
		err = write_entry(rq, head, wr);
		if (likely(!err)) {
			head++;
			wr = wr->next;
		}
	}
	wake = head != rq->ring.header->head &&
	       weft_ring_publish(&rq->ring, head);
	weft_unlock(&rq->lock);

	if (unlikely(wake) &&
	    weft_context_ring(rq->context, rq->doorbell, rq->number) < 0 &&
	    weft_ring_abandoned(&rq->ring, head)) {
		wr = first;
		err = EIO;
	}
	if (unlikely(err))
		*bad_wr = wr;
	return err;
}
