/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Turns a burst of single posts into one transmission without delaying a lone
 * post. A thread's first post on a QP goes out at once. Its later ones let the
 * kernel wait for more, until the thread runs out of completions or arms a CQ.
 * One that reaps several completions at a time is still in its burst.
 *
 * All this is a hint. The kernel's timer sends whatever a thread forgets.
 */
#ifndef WEFT_BURST_H
#define WEFT_BURST_H

#include "context.h"

#define WEFT_BURST_QPS 512

/* Numbers rather than pointers, since the QP or its context may be gone. */
struct weft_held_qp {
	unsigned long context_id;
	uint32_t serial; /* of the burst that noted it */
	uint32_t qp_num;
};

struct weft_burst {
	unsigned long serial; /* goes up whenever the thread is idle */
	unsigned int count;
	struct weft_held_qp held[WEFT_BURST_QPS]; /* oldest first */
};

/* Kept in a QP under its send lock: the burst that posted there last. */
struct weft_burst_mark {
	const struct weft_burst *thread;
	unsigned long serial;
};

extern __thread struct weft_burst weft_burst;

/* Notes whether the kernel now holds the QP back. False if the ring failed. */
bool weft_burst_ring(const struct weft_context *context, uint32_t qp_num,
		     bool more);
/* Has the kernel send what it holds back for this thread in @context. */
void weft_burst_flush(const struct weft_context *context);

/* Returns whether this thread has posted on the QP since it was last idle. */
static inline bool weft_burst_join(struct weft_burst_mark *mark)
{
	const struct weft_burst *burst = &weft_burst;

	if (mark->thread == burst && mark->serial == burst->serial)
		return true;
	mark->thread = burst;
	mark->serial = burst->serial;
	return false;
}

/* The thread is idle. Returns whether it has anything to flush. */
static inline bool weft_burst_end(void)
{
	struct weft_burst *burst = &weft_burst;

	burst->serial++;
	return burst->count;
}

#endif /* WEFT_BURST_H */
