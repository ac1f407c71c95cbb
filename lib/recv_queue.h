/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A queue of receives, which is a QP's own or an SRQ. */
#ifndef WEFT_RECV_QUEUE_H
#define WEFT_RECV_QUEUE_H

#include "context.h"
#include "lock.h"
#include "ring.h"

struct weft_recv_queue {
	struct weft_lock lock; /* guards the ring */
	struct weft_ring ring;

	/* Fixed at creation. */
	uint32_t max_sge;
	uint32_t number;
	unsigned long doorbell;
	const struct weft_context *context;
};

void weft_recv_queue_shape(struct weft_recv_queue *rq, uint32_t depth,
			   uint32_t max_sge);
int weft_recv_queue_post(struct weft_recv_queue *rq, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **bad_wr);

#endif /* WEFT_RECV_QUEUE_H */
