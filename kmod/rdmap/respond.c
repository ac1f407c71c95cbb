// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Checks the peer's Reads and atomics, and queues their responses. receive.c
 * calls it for each request, and compose.c sends what it has queued.
 */
#include "rdmap/private.h"

int weft_responses_init(struct weft_rdmap *rdmap)
{
	/*
	 * One slot more than the IRD, for a ready-to-receive Read, which the
	 * peer does not count against its ORD.
	 */
	u32 slots = roundup_pow_of_two(rdmap->agreed.ird + 1);

	rdmap->responses.mask = slots - 1;
	/* Zeroed, since a peer can ask to have slots repeated that were never used. */
	rdmap->responses.slots = kcalloc(slots, sizeof(struct weft_response),
					 GFP_KERNEL);
	return rdmap->responses.slots ? 0 : -ENOMEM;
}

enum weft_fault weft_source_fault(enum weft_denial denial)
{
	static const enum weft_fault faults[] = {
		[WEFT_DENIED_STAG] = WEFT_FAULT_SOURCE_STAG,
		[WEFT_DENIED_FOREIGN] = WEFT_FAULT_SOURCE_FOREIGN,
		[WEFT_DENIED_RIGHTS] = WEFT_FAULT_RIGHTS,
		[WEFT_DENIED_WRAP] = WEFT_FAULT_SOURCE_WRAP,
		[WEFT_DENIED_BOUNDS] = WEFT_FAULT_SOURCE_BOUNDS,
		[WEFT_DENIED_OPERATION] = WEFT_FAULT_STREAM,
	};

	return faults[denial];
}

/*
 * Returns the slot for the next response, or NULL if the peer has exceeded the
 * IRD. An empty Read is answered even when the IRD is zero.
 */
static struct weft_response *reserve(struct weft_rdmap *rdmap, bool empty_read)
{
	struct weft_responses *responses = &rdmap->responses;
	/* Pairs with weft_response_framed(). */
	u32 tail = smp_load_acquire(&responses->tail);
	u32 limit = rdmap->agreed.ird;

	if (rdmap->rx.rtr_read_seen && !tail)
		limit++;
	if (responses->head - tail >= max_t(u32, limit, empty_read))
		return NULL;
	return &responses->slots[responses->head & responses->mask];
}

static void commit(struct weft_rdmap *rdmap)
{
	/* Pairs with weft_response_due(). */
	smp_store_release(&rdmap->responses.head, rdmap->responses.head + 1);
	rdmap->rx.kick_due = true;
}

enum weft_fault weft_respond_to_read(struct weft_rdmap *rdmap,
				     const struct weft_read *read)
{
	struct weft_response *response = reserve(rdmap, !read->length);
	struct weft_sge span = { read->source_offset, read->length,
				 read->source_stag };

	if (!response)
		return WEFT_FAULT_NO_BUFFER;
	if (read->length && !weft_rdmap_allows(rdmap, IB_ACCESS_REMOTE_READ))
		return WEFT_FAULT_RIGHTS;
	/*
	 * The data is read only when the response is sent. Check the access now
	 * as well, so that no request behind a bad Read takes effect.
	 */
	if (read->length) {
		enum weft_denial denial = weft_mem_copy(&rdmap->rx.mem, &span,
							IB_ACCESS_REMOTE_READ,
							NULL, 0);

		if (denial)
			return weft_source_fault(denial);
	}
	if (read->length > WEFT_URGENT_BUDGET)
		WRITE_ONCE(rdmap->qp->bulk, true);
	response->atomic = false;
	response->msn = rdmap->rx.parser.segment.msn;
	response->read = *read;
	commit(rdmap);
	return WEFT_FAULT_NONE;
}

/*
 * An atomic is carried out on arrival, which keeps it in order with the Writes
 * and Sends around it.
 */
enum weft_fault weft_respond_to_atomic(struct weft_rdmap *rdmap, const u8 *body)
{
	struct weft_response *response = reserve(rdmap, false);
	struct weft_atomic atomic;
	enum weft_fault fault;

	if (!response)
		return WEFT_FAULT_NO_BUFFER;
	if (!weft_rdmap_allows(rdmap, IB_ACCESS_REMOTE_ATOMIC))
		return WEFT_FAULT_RIGHTS;
	fault = weft_atomic_decode(&atomic, body);
	if (!fault)
		fault = weft_source_fault(weft_mem_atomic(&rdmap->rx.mem,
							  &atomic,
							  &response->original));
	if (fault)
		return fault;
	response->atomic = true;
	response->id = atomic.id;
	commit(rdmap);
	return WEFT_FAULT_NONE;
}
