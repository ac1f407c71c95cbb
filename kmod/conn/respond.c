// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Admits the peer's Reads and atomics, and queues their responses. */
#include "conn/conn.h"

int weft_responses_init(struct weft_conn *conn)
{
	/* One more, for a ready-to-receive Read that the peer does not count. */
	u32 slots = roundup_pow_of_two(conn->terms.ird + 1);

	conn->responses.mask = slots - 1;
	conn->responses.slots =
		kmalloc_array(slots, sizeof(struct weft_response), GFP_KERNEL);
	return conn->responses.slots ? 0 : -ENOMEM;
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

/* An empty Read is answered even when the IRD is zero. */
static struct weft_response *reserve(struct weft_conn *conn, bool empty_read)
{
	struct weft_responses *responses = &conn->responses;
	/* Pairs with weft_response_framed(). */
	u32 tail = smp_load_acquire(&responses->tail);
	u32 limit = conn->terms.ird;

	if (conn->rx.rtr_read_seen && !tail)
		limit++;
	if (responses->head - tail >= max_t(u32, limit, empty_read))
		return NULL;
	return &responses->slots[responses->head & responses->mask];
}

static void commit(struct weft_conn *conn)
{
	/* Pairs with weft_response_due(). */
	smp_store_release(&conn->responses.head, conn->responses.head + 1);
	conn->rx.kick_due = true;
}

enum weft_fault weft_respond_to_read(struct weft_conn *conn,
				     const struct weft_read *read)
{
	struct weft_response *response = reserve(conn, !read->length);
	struct weft_sge span = { read->source_offset, read->length,
				 read->source_stag };

	if (!response)
		return WEFT_FAULT_NO_BUFFER;
	if (read->length && !weft_conn_allows(conn, IB_ACCESS_REMOTE_READ))
		return WEFT_FAULT_RIGHTS;
	/* Checked now as well, so that nothing behind a bad Read takes effect. */
	if (read->length) {
		enum weft_denial denial = weft_mem_copy(&conn->rx.path, &span,
							IB_ACCESS_REMOTE_READ,
							NULL, 0);

		if (denial)
			return weft_source_fault(denial);
	}
	if (read->length > WEFT_URGENT_BUDGET)
		WRITE_ONCE(conn->qp->bulk, true);
	response->atomic = false;
	response->msn = conn->rx.parser.segment.msn;
	response->read = *read;
	commit(conn);
	return WEFT_FAULT_NONE;
}

/* Carried out on arrival, which orders it with the Writes and Sends around it. */
enum weft_fault weft_respond_to_atomic(struct weft_conn *conn, const u8 *body)
{
	struct weft_response *response = reserve(conn, false);
	struct weft_atomic atomic;
	enum weft_fault fault;

	if (!response)
		return WEFT_FAULT_NO_BUFFER;
	if (!weft_conn_allows(conn, IB_ACCESS_REMOTE_ATOMIC))
		return WEFT_FAULT_RIGHTS;
	fault = weft_atomic_decode(&atomic, body);
	if (!fault)
		fault = weft_source_fault(weft_mem_atomic(&conn->rx.path,
							  &atomic,
							  &response->original));
	if (fault)
		return fault;
	response->atomic = true;
	response->id = atomic.id;
	commit(conn);
	return WEFT_FAULT_NONE;
}
