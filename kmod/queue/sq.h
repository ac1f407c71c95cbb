/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Send queues: the ring, and the kernel's own copy of each WQE that has been
 * started.
 */
#ifndef WEFT_QUEUE_SQ_H
#define WEFT_QUEUE_SQ_H

#include "queue/cq.h"

struct weft_send_wqe {
	/* In the queue's @rd_atomics while its response is awaited. */
	struct list_head rd_atomic;
	u8 status; /* enum ib_wc_status */
	bool registered; /* a REG_MR has been carried out, and is not repeated */
	u32 length;
	u32 msn;
	/* With Acks: the count of messages that includes this WQE's last. */
	u32 message;
	struct weft_send_entry entry;
};

/*
 * Four indices follow the ring's head. WQEs before @loaded have been copied,
 * before @next framed, before @delivered delivered, and before @tail completed.
 * A WQE is delivered once TCP has taken it or, with Acks, once the peer has
 * acknowledged it.
 */
struct weft_sq {
	struct ib_qp *qp;
	struct weft_cq *cq;
	bool signal_all;
	struct weft_ring ring;
	void *wqes;
	/* Guards a kernel consumer's side of the ring. */
	spinlock_t post_lock;

	/* The transmitter's. */
	u32 next;
	u32 loaded;

	/* Guards the fields below, and keeps completions in order. */
	spinlock_t lock;
	u32 delivered;
	u32 tail;
	struct list_head rd_atomics;
	u32 rd_atomic_count;
	bool stalled; /* the transmitter waits for a response or an Ack */
	/*
	 * With Acks: the end of the WQEs that await one, and counts of
	 * messages.
	 */
	u32 unacked_end;
	u32 sent_messages;
	u32 acked_messages;
	/* With Acks: the messages and the weight of all delivered WQEs. */
	u32 delivered_messages;
	u64 delivered_weight;
};

/* Roughly the bytes that a WQE puts on the wire. Even an empty one has a header. */
static inline u64 weft_wqe_weight(const struct weft_send_wqe *wqe)
{
	return (u64)wqe->length + 24;
}

static inline struct weft_send_wqe *weft_sq_wqe(const struct weft_sq *sq,
						u32 index)
{
	size_t stride = offsetof(struct weft_send_wqe, entry) + sq->ring.stride;

	return sq->wqes + (index & (sq->ring.slots - 1)) * stride;
}

static inline u32 weft_sq_max_inline(const struct weft_sq *sq)
{
	return sq->ring.stride - sizeof(struct weft_send_entry);
}

static inline u32 weft_sq_max_sge(const struct weft_sq *sq)
{
	return weft_sq_max_inline(sq) / sizeof(struct weft_sge);
}

/* Returns how many WQEs have been posted, but not yet framed. */
static inline u32 weft_sq_backlog(const struct weft_sq *sq)
{
	return weft_ring_head(&sq->ring) - sq->next;
}

static inline void weft_sq_advance(struct weft_sq *sq)
{
	sq->next++;
}

/*
 * Has the sender started a WQE that is not complete yet? Only the sender may
 * ask.
 */
static inline bool weft_sq_is_busy(const struct weft_sq *sq)
{
	return READ_ONCE(sq->tail) != sq->loaded;
}

int weft_sq_init(struct weft_sq *sq, struct ib_qp *qp, bool signal_all);
void weft_sq_destroy(struct weft_sq *sq);
struct weft_send_wqe *weft_sq_current(struct weft_sq *sq);
bool weft_sq_rd_atomic_below(struct weft_sq *sq, u32 limit);
void weft_sq_add_rd_atomic(struct weft_sq *sq, struct weft_send_wqe *wqe);
struct weft_send_wqe *weft_sq_oldest_rd_atomic(struct weft_sq *sq);
bool weft_sq_finish_rd_atomic(struct weft_sq *sq, struct weft_send_wqe *wqe);
void weft_sq_sent(struct weft_sq *sq);
void weft_sq_await_ack(struct weft_sq *sq, u32 messages);
int weft_sq_ack(struct weft_sq *sq, u32 messages);
bool weft_sq_all_acked(struct weft_sq *sq, u32 messages);
u64 weft_sq_delivered_weight(struct weft_sq *sq);
u32 weft_sq_rewind(struct weft_sq *sq, bool *within_wqe);
void weft_sq_abandon(struct weft_sq *sq);
void weft_sq_flush(struct weft_sq *sq);
void weft_sq_discard(struct weft_sq *sq);

#endif
