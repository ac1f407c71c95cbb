/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef WEFT_CQ_H
#define WEFT_CQ_H

#include "context.h"
#include "lock.h"
#include "ring.h"

struct weft_cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};

	/* Replacing the ring takes both locks, poll_lock first. */
	struct weft_ring ring;
	/* Separate, so that a program may arm in the middle of a poll. */
	struct weft_lock arm_lock;

	/* Guards the ring's tail and what follows. */
	struct weft_lock poll_lock;
	struct weft_cq_entry current; /* of an extended poll */
	int64_t wallclock_offset;
	const void *poller; /* stands for the thread that is in such a poll */
};

/* From either of the public structs. */
static inline struct weft_cq *to_weft_cq(void *cq)
{
	return cq;
}

static inline unsigned int
weft_cq_entry_flags(const struct weft_cq_entry *entry)
{
	return entry->flags & ~WEFT_WC_IPV4;
}

/*
 * RoCE has no service level, and Mellanox's adapters report the packet's type in
 * its place. UCX drops an IPv4 datagram unless that is 2.
 */
static inline uint8_t weft_cq_entry_sl(const struct weft_cq_entry *entry)
{
	return entry->flags & WEFT_WC_IPV4 ? 2 : 0;
}

/* Under poll_lock. The acquire pairs with the kernel's release of entries. */
static inline uint32_t weft_cq_pending(const struct weft_cq *cq)
{
	return load_acquire(&cq->ring.header->head) - cq->ring.header->tail;
}

/*
 * Returns why no completion will ever come, or 0. The status is read first, since
 * the kernel may add entries just before it lets go.
 */
static inline int weft_cq_failure(const struct weft_cq *cq)
{
	int err = weft_ring_failure(&cq->ring);

	return unlikely(err) && !weft_cq_pending(cq) ? err : 0;
}

struct ibv_cq *weft_cq_create(struct ibv_context *context, int cqe,
			      struct ibv_comp_channel *channel, int vector);
struct ibv_cq_ex *weft_cq_create_ex(struct ibv_context *context,
				    struct ibv_cq_init_attr_ex *init);
int weft_cq_resize(struct ibv_cq *ibv_cq, int cqe);
int weft_cq_destroy(struct ibv_cq *ibv_cq);

int weft_cq_poll(struct ibv_cq *ibv_cq, int wanted, struct ibv_wc *wc);
void weft_cq_forget_errors(struct ibv_cq *ibv_cq, const struct ibv_qp *qp);
int weft_cq_arm(struct ibv_cq *ibv_cq, int solicited_only);

void weft_cq_set_poll_ops(struct ibv_cq_ex *ex);

#endif /* WEFT_CQ_H */
