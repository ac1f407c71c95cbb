// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP's state, as its rings publish it to the provider, and what becomes of
 * its WQEs when it fails or is reset. Called by verbs/ and by the QP's
 * connection.
 */
#include "qp/qp.h"

/* The provider reads from the rings' status words which posts to refuse. */
static void publish_status(struct weft_qp *qp)
{
	bool can_send = qp->state >= IB_QPS_RTS ||
			(qp->state == IB_QPS_RTR && READ_ONCE(qp->send_in_rtr));

	lockdep_assert_held(&qp->lock);

	weft_ring_set_status(&qp->sq.ring,
			     (can_send ? WEFT_RING_OPEN : 0) |
				     (qp->no_send_imm ? WEFT_RING_NO_SEND_IMM :
							0));
	if (!qp->rq->srq)
		weft_ring_set_status(&qp->rq->ring, qp->state == IB_QPS_RESET ?
							    0 :
							    WEFT_RING_OPEN);
}

void weft_qp_set_state(struct weft_qp *qp, enum ib_qp_state state)
{
	spin_lock_bh(&qp->lock);
	WRITE_ONCE(qp->state, state);
	publish_status(qp);
	spin_unlock_bh(&qp->lock);
}

/*
 * Moves the QP from RTR to RTS. Returns false if its connection has put it in
 * the error state meanwhile.
 */
bool weft_qp_enter_rts(struct weft_qp *qp)
{
	bool entered;

	spin_lock_bh(&qp->lock);
	if (qp->state == IB_QPS_RTR)
		WRITE_ONCE(qp->state, IB_QPS_RTS);
	entered = qp->state == IB_QPS_RTS;
	publish_status(qp);
	spin_unlock_bh(&qp->lock);
	return entered;
}

void weft_qp_allow_send_imm(struct weft_qp *qp, bool allowed)
{
	spin_lock_bh(&qp->lock);
	qp->no_send_imm = !allowed;
	publish_status(qp);
	spin_unlock_bh(&qp->lock);
}

void weft_qp_raise(struct weft_qp *qp, enum ib_event_type type)
{
	struct ib_event event = {
		.device = qp->ibqp.device,
		.element.qp = &qp->ibqp,
		.event = type,
	};

	if (qp->ibqp.event_handler)
		qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
}

static void complete_receive(struct weft_qp *qp, u64 wr_id,
			     enum ib_wc_status status)
{
	struct weft_cq_entry completion = {
		.wr_id = wr_id,
		.status = status,
		.opcode = IB_WC_RECV,
	};

	weft_cq_add(qp->recv_cq, &qp->ibqp, &completion, false);
}

static void complete_partial_recv(struct weft_qp *qp)
{
	if (qp->partial_recv_status) {
		complete_receive(qp, qp->partial_recv_wr_id,
				 qp->partial_recv_status);
		weft_cq_notify(qp->recv_cq);
	}
	qp->partial_recv_status = IB_WC_SUCCESS;
}

/* Carries out a WQE that sends nothing to the peer. Returns false if it fails. */
bool weft_qp_run_local_wqe(struct weft_qp *qp, struct weft_send_wqe *wqe)
{
	const struct weft_send_entry *entry = &wqe->entry;

	if (entry->opcode == WEFT_WR_LOCAL_INV)
		return weft_region_invalidate(&qp->domain, entry->key, false);
	if (entry->opcode == WEFT_WR_BIND_MW)
		return weft_region_bind(&qp->domain, entry);
	/* A rewind of the send queue can bring a REG_MR here again. */
	if (!wqe->registered)
		wqe->registered = weft_region_register(&qp->domain, entry);
	return wqe->registered;
}

static void flush_receives(struct weft_qp *qp)
{
	u64 buffer[WEFT_MAX_RECV_STRIDE / sizeof(u64)];
	struct weft_recv_entry *entry = (void *)buffer;
	u32 length;

	weft_ring_want_doorbell(&qp->rq->ring);
	for (u32 left = weft_rq_posted(qp->rq); left; left--) {
		if (weft_rq_take(qp->rq, NULL, entry, &length) >=
		    WEFT_TAKE_EMPTY)
			break;
		complete_receive(qp, entry->wr_id, IB_WC_WR_FLUSH_ERR);
	}
}

/*
 * Completes all posted WQEs with a flush error. Both doorbells stay on, so that
 * later posts are flushed too.
 */
void weft_qp_flush(struct weft_qp *qp)
{
	weft_sq_flush(&qp->sq);
	if (!qp->rq->srq)
		flush_receives(qp);
	weft_cq_notify(qp->sq.cq);
	weft_cq_notify(qp->recv_cq);
}

/* The QP is in error, and no connection touches its queues any more. */
void weft_qp_start_flushing(struct weft_qp *qp)
{
	lockdep_assert_held(&qp->send_mutex);

	if (qp->flushing)
		return;
	qp->sender = NULL;
	qp->flushing = true;
	complete_partial_recv(qp);
	weft_qp_flush(qp);
	if (qp->rq->srq)
		weft_qp_raise(qp, IB_EVENT_QP_LAST_WQE_REACHED);
}

/* Drops all WQEs without completions. The QP has no connection any more. */
void weft_qp_discard(struct weft_qp *qp)
{
	mutex_lock(&qp->send_mutex);
	qp->flushing = false;
	weft_sq_discard(&qp->sq);
	/* An SRQ outlives the QP, so its consumer must get the buffer back. */
	if (qp->rq->srq)
		complete_partial_recv(qp);
	else
		weft_rq_discard(qp->rq);
	qp->partial_recv_status = IB_WC_SUCCESS;
	mutex_unlock(&qp->send_mutex);
}

void weft_qp_init(struct weft_qp *qp)
{
	static atomic64_t serial;

	qp->domain.regions = &qp->link->regions;
	qp->domain.pd = qp->ibqp.pd;
	qp->domain.qp = atomic64_inc_return(&serial);
	qp->recv_cq = to_weft_cq(qp->ibqp.recv_cq);
	mutex_init(&qp->control);
	mutex_init(&qp->send_mutex);
	spin_lock_init(&qp->lock);
	weft_qp_init_workers(qp);
}

/*
 * Records on whose behalf workers will open sockets for the QP. A process's
 * cgroups are charged for them. A kernel consumer that is a client may be writing
 * out dirty pages, so its sockets may use the memory reserves.
 */
int weft_qp_prepare_to_dial(struct weft_qp *qp)
{
	lockdep_assert_held(&qp->control);

	WRITE_ONCE(qp->reserves, qp->domain.kernel && !qp->server);
	if (qp->domain.kernel)
		return 0;
	weft_cgroups_put(qp->cgroups);
	qp->cgroups = weft_cgroups_get();
	return qp->cgroups ? 0 : -ENOMEM;
}

/* For a QP that has no sender, and that nobody can ring or post to any more. */
void weft_qp_exit(struct weft_qp *qp)
{
	weft_qp_stop_workers(qp);
	weft_cgroups_put(qp->cgroups);
	/*
	 * Flush the WQEs that were posted since a worker last ran. The doorbell
	 * of any later post returns an error.
	 */
	if (qp->flushing)
		weft_qp_flush(qp);
	weft_cq_forget_qp(qp->sq.cq, &qp->ibqp);
	weft_cq_forget_qp(qp->recv_cq, &qp->ibqp);
}
