/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Send queues: the ring, and the kernel's own copy of each started request. */
#ifndef WEFT_QUEUE_SQ_H
#define WEFT_QUEUE_SQ_H

#include "queue/cq.h"

struct weft_request {
	struct list_head unanswered; /* empty unless a response is awaited */
	enum ib_wc_status status;
	u32 length;
	u32 msn;
	u32 message; /* the peer has all of it once it has accepted so many */
	struct weft_send_entry entry;
};

/*
 * In ring order: completed < @tail <= delivered < @delivered <= framed < @next
 * <= copied from the ring < @loaded. A request is delivered once TCP has taken
 * it or, after a rendezvous, once the peer has accepted it.
 */
struct weft_sq {
	struct ib_qp *qp;
	struct weft_cq *cq;
	bool signal_all;
	struct weft_ring ring;
	void *requests;
	/* Guards a kernel consumer's side of the ring. */
	spinlock_t post_lock;

	/* The transmitter's. */
	u32 next;
	u32 loaded;

	/* Guards the fields below, and keeps completions in order. */
	spinlock_t lock;
	u32 delivered;
	u32 tail;
	struct list_head unanswered;
	u32 unanswered_count;
	bool stalled;
	/* After a rendezvous: requests and messages that the peer may accept. */
	u32 offered;
	u32 offered_messages;
	u32 accepted_messages;
};

static inline struct weft_request *weft_sq_request(const struct weft_sq *sq,
						   u32 index)
{
	size_t stride = offsetof(struct weft_request, entry) + sq->ring.stride;

	return sq->requests + (index & (sq->ring.slots - 1)) * stride;
}

static inline u32 weft_sq_max_inline(const struct weft_sq *sq)
{
	return sq->ring.stride - sizeof(struct weft_send_entry);
}

static inline u32 weft_sq_max_sge(const struct weft_sq *sq)
{
	return weft_sq_max_inline(sq) / sizeof(struct weft_sge);
}

/* Requests posted but not yet framed. */
static inline u32 weft_sq_backlog(const struct weft_sq *sq)
{
	return weft_ring_head(&sq->ring) - sq->next;
}

static inline void weft_sq_advance(struct weft_sq *sq)
{
	sq->next++;
}

/* For the transmitter: has it started a request that is not complete yet? */
static inline bool weft_sq_is_busy(const struct weft_sq *sq)
{
	return READ_ONCE(sq->tail) != sq->loaded;
}

int weft_sq_init(struct weft_sq *sq, struct ib_qp *qp, bool signal_all);
void weft_sq_destroy(struct weft_sq *sq);
struct weft_request *weft_sq_current(struct weft_sq *sq);
bool weft_sq_unanswered_below(struct weft_sq *sq, u32 limit);
void weft_sq_asked(struct weft_sq *sq, struct weft_request *request);
struct weft_request *weft_sq_oldest_unanswered(struct weft_sq *sq);
bool weft_sq_answered(struct weft_sq *sq, struct weft_request *request);
void weft_sq_sent(struct weft_sq *sq);
void weft_sq_offer(struct weft_sq *sq, u32 messages);
int weft_sq_accept(struct weft_sq *sq, u32 messages);
bool weft_sq_has_accepted(struct weft_sq *sq, u32 messages);
u32 weft_sq_rewind(struct weft_sq *sq);
void weft_sq_flush(struct weft_sq *sq);
void weft_sq_discard(struct weft_sq *sq);

#endif
