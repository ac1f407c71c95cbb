// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each thread's list of the QPs that the kernel may be holding back. */
#include "burst.h"

/* In bursts. An entry of a closed context must not slow polls for ever. */
#define MAX_AGE 64

__thread struct weft_burst weft_burst;

static void drop(struct weft_burst *burst, unsigned int index)
{
	burst->count--;
	for (unsigned int i = index; i < burst->count; i++)
		burst->held[i] = burst->held[i + 1];
}

static unsigned int find(const struct weft_burst *burst,
			 unsigned long context_id, uint32_t qp_num)
{
	unsigned int i = 0;

	while (i < burst->count && (burst->held[i].qp_num != qp_num ||
				    burst->held[i].context_id != context_id))
		i++;
	return i;
}

static void hold(struct weft_burst *burst, const struct weft_context *context,
		 uint32_t qp_num)
{
	if (burst->count == WEFT_BURST_QPS) {
		/* Another context may be closed, so leave it to the timer. */
		if (burst->held[0].context_id == context->id)
			weft_context_ring(context, WEFT_RING_SEND,
					  burst->held[0].qp_num);
		drop(burst, 0);
	}
	burst->held[burst->count++] = (struct weft_held_qp){
		.context_id = context->id,
		.serial = burst->serial,
		.qp_num = qp_num,
	};
}

void weft_burst_ring(const struct weft_context *context, uint32_t qp_num,
		     bool more)
{
	struct weft_burst *burst = &weft_burst;
	unsigned int index = find(burst, context->id, qp_num);
	unsigned long doorbell = more ? WEFT_RING_SEND_MORE : WEFT_RING_SEND;
	bool held = weft_context_ring(context, doorbell, qp_num) ==
		    WEFT_RING_HELD;

	if (held && index == burst->count)
		hold(burst, context, qp_num);
	else if (!held && index < burst->count)
		drop(burst, index);
}

void weft_burst_flush(const struct weft_context *context)
{
	struct weft_burst *burst = &weft_burst;
	unsigned int kept = 0;

	for (unsigned int i = 0; i < burst->count; i++) {
		struct weft_held_qp held = burst->held[i];

		if (held.context_id == context->id)
			weft_context_ring(context, WEFT_RING_SEND, held.qp_num);
		else if (burst->serial - held.serial < MAX_AGE)
			burst->held[kept++] = held;
	}
	burst->count = kept;
}
