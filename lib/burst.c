// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each thread's list of the QPs that the kernel may be holding back. */
#include "burst.h"

/* In bursts. An entry of a closed context must not slow polls for ever. */
#define MAX_AGE 64

__thread struct weft_burst weft_burst;

static void hold(struct weft_burst *burst, const struct weft_context *context,
		 uint32_t qp_num)
{
	if (burst->count == WEFT_BURST_QPS)
		weft_burst_flush(context);
	/* Other contexts may be closed, so leave theirs to the timer. */
	if (burst->count == WEFT_BURST_QPS)
		burst->count = 0;
	burst->held[burst->count++] = (struct weft_held_qp){
		.context_id = context->id,
		.serial = burst->serial,
		.qp_num = qp_num,
	};
}

/* An older note of this QP costs one needless doorbell: less than a search. */
bool weft_burst_ring(const struct weft_context *context, uint32_t qp_num,
		     bool more)
{
	struct weft_burst *burst = &weft_burst;
	int result;

	if (burst->count && burst->held[burst->count - 1].qp_num == qp_num &&
	    burst->held[burst->count - 1].context_id == context->id)
		burst->count--;
	result = weft_context_ring(context,
				   more ? WEFT_RING_SEND_MORE : WEFT_RING_SEND,
				   qp_num);
	if (result == WEFT_RING_HELD)
		hold(burst, context, qp_num);
	return result >= 0;
}

void weft_burst_flush(const struct weft_context *context)
{
	struct weft_burst *burst = &weft_burst;
	unsigned int kept = 0;

	for (unsigned int i = 0; i < burst->count; i++) {
		struct weft_held_qp held = burst->held[i];

		if (held.context_id == context->id)
			weft_context_ring(context, WEFT_RING_SEND, held.qp_num);
		else if ((uint32_t)burst->serial - held.serial < MAX_AGE)
			burst->held[kept++] = held;
	}
	burst->count = kept;
}
