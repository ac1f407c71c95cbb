// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A listener's accept queue: the flows that are between their SYN and their
 * hand-over to weft. server.c adds them, and open.c and flow.c report what
 * becomes of them.
 */
#include <linux/sched/mm.h>

#include "t3/t3.h"

void t3_accept_queue_add(struct t3_accept_queue *queue, struct t3_flow *flow)
{
	flow->accept_queue = queue;
	list_add_tail(&flow->accept_node, &queue->accepting);
	queue->count++;
}

/* The flow's TCP handshake is complete, so weft can have it. */
void t3_accept_queue_ready(struct t3_flow *flow)
{
	list_move_tail(&flow->accept_node, &flow->accept_queue->ready);
	queue_work(t3_wq, &flow->accept_queue->work);
}

void t3_accept_queue_remove(struct t3_flow *flow)
{
	list_del(&flow->accept_node);
	flow->accept_queue->count--;
	flow->accept_queue = NULL;
}

static struct t3_flow *take_first(struct list_head *flows)
{
	struct t3_flow *flow = list_first_entry_or_null(flows, struct t3_flow,
							accept_node);

	if (flow)
		t3_accept_queue_remove(flow);
	return flow;
}

/* Removes any one flow, which the caller then owns. Returns NULL if empty. */
struct t3_flow *t3_accept_queue_take(struct t3_accept_queue *queue)
{
	return take_first(&queue->accepting) ?: take_first(&queue->ready);
}

static void hand_over_work(struct work_struct *work)
{
	struct t3_accept_queue *queue = container_of(work, typeof(*queue),
						     work);
	const struct weft_service *params = queue->params;
	unsigned int noio = memalloc_noio_save();
	struct t3_flow *flow;

	for (;;) {
		spin_lock_bh(&t3_lock);
		flow = take_first(&queue->ready);
		spin_unlock_bh(&t3_lock);
		if (!flow)
			break;
		params->incoming(params->owner, &flow->stream);
		cond_resched();
	}
	memalloc_noio_restore(noio);
}

void t3_accept_queue_init(struct t3_accept_queue *queue,
			  const struct weft_service *params)
{
	queue->params = params;
	INIT_WORK(&queue->work, hand_over_work);
	INIT_LIST_HEAD(&queue->accepting);
	INIT_LIST_HEAD(&queue->ready);
}
