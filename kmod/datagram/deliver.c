// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Places a datagram in a QP's next receive WQE. receive.c and gsi.c call it.
 *
 * Nothing that a sender chooses can fail a QP. A datagram that does not fit is
 * dropped, and the WQE stays for the next.
 */
#include "datagram/datagram.h"
#include "datagram/trace.h"

/* Counts and traces what has become of a datagram. */
void weft_datagram_count(struct weft_link *link, enum weft_counter outcome,
			 const struct weft_arrival *arrival)
{
	trace_weft_datagram_received(arrival, outcome);
	weft_count(link, outcome, 1);
	if (outcome != WEFT_RECEIVED_DATAGRAMS)
		return;
	weft_count(link, WEFT_RECEIVED_MESSAGES, 1);
	weft_count(link, WEFT_RECEIVED_BYTES, arrival->length);
}

/*
 * Cuts the list down to @length bytes, so that only those are checked against
 * their regions. perftest posts receives that end beyond its region.
 */
static void trim(struct weft_sge *sge, u32 length)
{
	for (; length > sge->length; sge++)
		length -= sge->length;
	sge->length = length;
}

/* @entry is the kernel's own copy, and has room for the datagram. */
static enum ib_wc_status place(struct weft_datagram_qp *dq,
			       struct weft_recv_entry *entry,
			       const struct weft_arrival *arrival)
{
	struct weft_cursor cursor = { .sge = entry->sge };
	u8 grh[WEFT_GRH];

	trim(entry->sge, WEFT_GRH + arrival->length);
	weft_grh_encode(&arrival->ip, arrival->length, grh);
	if (weft_mem_copy_list(&dq->receive_mem, &cursor, IB_ACCESS_LOCAL_WRITE,
			       grh, sizeof(grh)) ||
	    weft_mem_copy_list(&dq->receive_mem, &cursor, IB_ACCESS_LOCAL_WRITE,
			       (void *)arrival->payload, arrival->length))
		return IB_WC_LOC_PROT_ERR;
	return IB_WC_SUCCESS;
}

static void complete_receive(struct weft_qp *qp, u64 wr_id,
			     enum ib_wc_status status,
			     const struct weft_arrival *arrival)
{
	const struct weft_datagram_header *header = &arrival->header;
	struct weft_cq_entry completion = {
		.wr_id = wr_id,
		.timestamp = qp->domain.kernel ? arrival->vlan : 0,
		.byte_len = header->from_qp << 16 |
			    (WEFT_GRH + arrival->length),
		.imm = header->imm,
		.status = status,
		.opcode = IB_WC_RECV,
		.flags = WEFT_WC_GRH | (arrival->ip.ipv4 ? WEFT_WC_IPV4 : 0) |
			 (header->immediate ? WEFT_WC_WITH_IMM : 0),
		.src_qp_high = header->from_qp >> 16,
	};

	WRITE_ONCE(qp->coalesce.peer_sent, true);
	weft_cq_add(qp->recv_cq, &qp->ibqp, &completion, header->solicited);
}

/* The sender flushes the QP once it finds it in error. */
static enum weft_counter fail(struct weft_qp *qp, bool completed)
{
	weft_qp_set_state(qp, IB_QPS_ERR);
	if (!completed)
		weft_qp_raise(qp, IB_EVENT_QP_FATAL);
	weft_qp_kick(qp);
	return WEFT_DROPPED_NO_QP;
}

/*
 * The caller holds dq->lock. Returns WEFT_RECEIVED_DATAGRAMS, or else the counter
 * of the reason why the datagram was not delivered.
 */
enum weft_counter weft_datagram_deliver(struct weft_datagram_qp *dq,
					const struct weft_arrival *arrival)
{
	struct weft_recv_entry *entry = (void *)dq->receive;
	enum ib_wc_status status = IB_WC_LOC_QP_OP_ERR;
	struct weft_qp *qp = dq->receiver;
	enum ib_qp_state state = qp ? READ_ONCE(qp->state) : IB_QPS_RESET;

	lockdep_assert_held(&dq->lock);

	if (state != IB_QPS_RTR && state != IB_QPS_RTS)
		return WEFT_DROPPED_NO_QP;
	if (arrival->header.qkey != READ_ONCE(qp->attr.qkey))
		return WEFT_DROPPED_QKEY;

	switch (weft_rq_take_fitting(qp->rq, entry,
				     WEFT_GRH + arrival->length)) {
	case WEFT_TAKE_EMPTY:
		return WEFT_DROPPED_NO_RECEIVE;
	case WEFT_TAKE_TOO_SHORT:
		return WEFT_DROPPED_TOO_LONG;
	case WEFT_TAKE_CORRUPT:
		return fail(qp, false);
	case WEFT_TAKE_GOOD:
		status = place(dq, entry, arrival);
		break;
	case WEFT_TAKE_MALFORMED:
		break;
	}
	complete_receive(qp, entry->wr_id, status, arrival);
	if (!weft_cq_notify(qp->recv_cq) || status)
		return fail(qp, status);
	return WEFT_RECEIVED_DATAGRAMS;
}
