// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/sched/clock.h>
#include <linux/sched/mm.h>

#include "compat/net.h"
#include "conn/rendezvous.h"

/* Bytes sent in one go: by the process that rings, and by workers. */
#define DOORBELL_BUDGET SZ_512K
#define LONE_BUDGET SZ_4M
#define BULK_BUDGET SZ_2M

#define RETRY_NS (20 * NSEC_PER_MSEC)

#define LINGER_NS (50 * NSEC_PER_USEC)
/* More for each completion that the poster has yet to take, up to a limit. */
#define LINGER_NS_PER_COMPLETION NSEC_PER_USEC
#define MAX_LINGER_NS NSEC_PER_MSEC
#define BUSY_COMPLETIONS 32
/* A post that comes later than this after a send is not part of its burst. */
#define BURST_GAP_NS (500 * NSEC_PER_USEC)
#define LINGER_PENALTY 32
#define STREAM_REQUESTS 4

static void publish_status(struct weft_qp *qp)
{
	/* On an RNIC, perftest's server sends credits, and never leaves RTR. */
	bool can_send = qp->state >= IB_QPS_RTS ||
			(qp->state == IB_QPS_RTR && weft_rendezvous_is_on(qp));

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

/* From RTR, unless a connection has failed the QP meanwhile. */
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

struct weft_conn *weft_qp_get_conn(struct weft_qp *qp)
{
	struct weft_conn *conn;

	spin_lock_bh(&qp->lock);
	conn = qp->conn;
	if (conn)
		weft_conn_get(conn);
	spin_unlock_bh(&qp->lock);
	return conn;
}

/* Once a connection has set NULL, the QP may be freed at any moment. */
void weft_qp_set_conn(struct weft_qp *qp, struct weft_conn *conn)
{
	spin_lock_bh(&qp->lock);
	qp->conn = conn;
	spin_unlock_bh(&qp->lock);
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

static void return_cut_receive(struct weft_qp *qp)
{
	if (qp->cut_status) {
		complete_receive(qp, qp->cut_wr_id, qp->cut_status);
		weft_cq_notify(qp->recv_cq);
	}
	qp->cut_status = IB_WC_SUCCESS;
}

bool weft_qp_run_locally(struct weft_qp *qp,
			 const struct weft_send_entry *entry)
{
	if (entry->opcode == WEFT_WR_LOCAL_INV)
		return weft_region_invalidate(&qp->domain, entry->key, false);
	if (entry->opcode == WEFT_WR_BIND_MW)
		return weft_region_bind(&qp->domain, entry);
	return weft_region_register(&qp->domain, entry);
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

/* Leaves both doorbells on, so that later posts are flushed too. */
static void flush(struct weft_qp *qp)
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
	return_cut_receive(qp);
	flush(qp);
	if (qp->rq->srq)
		weft_qp_raise(qp, IB_EVENT_QP_LAST_WQE_REACHED);
}

static bool tell_conn(struct weft_qp *qp, enum weft_cm_event event)
{
	struct weft_conn *conn = weft_qp_get_conn(qp);

	lockdep_assert_held(&qp->control);

	if (!conn)
		return false;
	weft_conn_handle(conn, event);
	weft_conn_put(conn);
	return true;
}

void weft_qp_fail(struct weft_qp *qp)
{
	weft_rendezvous_stop(qp);
	tell_conn(qp, WEFT_EV_ABORT);
	weft_qp_set_state(qp, IB_QPS_ERR);
	mutex_lock(&qp->send_mutex);
	weft_qp_start_flushing(qp);
	mutex_unlock(&qp->send_mutex);
}

void weft_qp_disconnect(struct weft_qp *qp)
{
	if (!tell_conn(qp, WEFT_EV_CLOSE))
		weft_qp_fail(qp);
}

/* Drops all work without completing it. */
void weft_qp_reset(struct weft_qp *qp)
{
	WRITE_ONCE(qp->discarding, true);
	weft_rendezvous_stop(qp);
	tell_conn(qp, WEFT_EV_ABORT);
	weft_qp_set_state(qp, IB_QPS_RESET);
	weft_qp_allow_send_imm(qp, true);

	mutex_lock(&qp->send_mutex);
	qp->flushing = false;
	weft_sq_discard(&qp->sq);
	/* One from an SRQ has to be given back, whatever becomes of the QP. */
	if (qp->rq->srq)
		return_cut_receive(qp);
	else
		weft_rq_discard(qp->rq);
	qp->cut_status = IB_WC_SUCCESS;
	mutex_unlock(&qp->send_mutex);
	WRITE_ONCE(qp->discarding, false);
}

/* Returns true if the budget ran out, and the caller has to kick the QP. */
static bool run(struct weft_qp *qp, int budget)
{
	enum weft_leftover leftover = WEFT_LEFT_NOTHING;
	unsigned int noio = memalloc_noio_save();
	u32 first = qp->sq.next;

	qp->linger.waiting = false;
	WRITE_ONCE(qp->linger.peer_spoke, false);
	if (qp->sender)
		leftover = weft_transmit(qp->sender, budget);
	else if (qp->flushing)
		flush(qp);
	else if (qp->rendezvous)
		weft_rendezvous_kick(qp);
	if (qp->sq.next != first)
		qp->linger.streaming = qp->sq.next - first >= STREAM_REQUESTS;
	WRITE_ONCE(qp->bulk, leftover != WEFT_LEFT_NOTHING);
	memalloc_noio_restore(noio);
	return leftover == WEFT_LEFT_OVER_BUDGET;
}

/* A busy poster that was streaming has more likely been preempted than idle. */
static bool lingered_in_vain(struct weft_qp *qp)
{
	return qp->linger.waiting && weft_sq_backlog(&qp->sq) == 1 &&
	       !(qp->linger.streaming &&
		 weft_cq_backlog(qp->sq.cq) >= BUSY_COMPLETIONS);
}

/*
 * At ordinary priority, each completion that wakes a program costs two context
 * switches. So a QP gets more if no other has lately sent as much on this CPU.
 */
static bool run_urgently(struct weft_qp *qp)
{
	static DEFINE_PER_CPU(u64, last_heavy);
	bool alone = this_cpu_read(last_heavy) == qp->domain.qp;
	bool again = run(qp, alone ? LONE_BUDGET : WEFT_URGENT_BUDGET);

	if (again)
		this_cpu_write(last_heavy, qp->domain.qp);
	return again;
}

static void send_work(struct work_struct *work)
{
	struct weft_qp *qp = container_of(work, struct weft_qp, send_work);
	bool again;

	mutex_lock(&qp->send_mutex);
	if (lingered_in_vain(qp))
		qp->linger.penalty = LINGER_PENALTY;
	again = READ_ONCE(qp->bulk) || run_urgently(qp);
	mutex_unlock(&qp->send_mutex);
	if (again)
		weft_qp_kick(qp);
}

/* These workers are few, so none may wait for a process that holds the mutex. */
static void bulk_work(struct work_struct *work)
{
	struct weft_qp *qp = container_of(work, struct weft_qp, bulk_work);
	bool again;

	if (!mutex_trylock(&qp->send_mutex)) {
		queue_work(weft_data_wq, &qp->send_work);
		return;
	}
	again = run(qp, BULK_BUDGET);
	mutex_unlock(&qp->send_mutex);
	if (again)
		weft_qp_kick(qp);
}

static void reclaim_work(struct work_struct *work)
{
	struct weft_qp *qp = container_of(work, struct weft_qp, reclaim_work);
	unsigned int flags = memalloc_noreclaim_save();
	bool again;

	mutex_lock(&qp->send_mutex);
	again = run(qp, BULK_BUDGET);
	mutex_unlock(&qp->send_mutex);
	memalloc_noreclaim_restore(flags);
	if (again)
		weft_qp_kick(qp);
}

/* For a transmitter that has found no memory. */
void weft_qp_kick_later(struct weft_qp *qp)
{
	lockdep_assert_held(&qp->send_mutex);

	hrtimer_start(&qp->linger.timer, RETRY_NS, HRTIMER_MODE_REL);
}

static enum hrtimer_restart linger_expired(struct hrtimer *timer)
{
	weft_qp_kick(container_of(timer, struct weft_qp, linger.timer));
	return HRTIMER_NORESTART;
}

/*
 * How long a post may wait for others. Not at all if someone awaits it: if it
 * follows a pause, or alone answers the peer. But a poster that is far behind
 * with its completions has only been busy with other QPs, and will be again.
 */
static u64 time_to_linger(struct weft_qp *qp)
{
	struct weft_linger *linger = &qp->linger;
	u64 unreaped;

	if (linger->penalty) {
		linger->penalty--;
		return 0;
	}
	if (!qp->sender ||
	    (!linger->streaming && READ_ONCE(linger->peer_spoke)))
		return 0;
	unreaped = weft_cq_backlog(qp->sq.cq);
	if (unreaped < BUSY_COMPLETIONS &&
	    local_clock() - linger->last_send >= BURST_GAP_NS)
		return 0;
	return min_t(u64, LINGER_NS + unreaped * LINGER_NS_PER_COMPLETION,
		     MAX_LINGER_NS);
}

/* Returns true if the requests wait for more. */
bool weft_qp_send_doorbell(struct weft_qp *qp, bool more)
{
	struct weft_linger *linger = &qp->linger;
	bool again = false;
	u64 wait;

	if (!mutex_trylock(&qp->send_mutex)) {
		weft_qp_kick(qp);
		return false;
	}
	wait = more ? time_to_linger(qp) : 0;
	if (!wait) {
		if (linger->waiting)
			hrtimer_try_to_cancel(&linger->timer);
		again = run(qp, DOORBELL_BUDGET);
		linger->last_send = local_clock();
	} else if (!linger->waiting) {
		linger->waiting = true;
		weft_ring_skip_doorbell(&qp->sq.ring);
		hrtimer_start(&linger->timer, wait, HRTIMER_MODE_REL);
	}
	mutex_unlock(&qp->send_mutex);
	if (again)
		weft_qp_kick(qp);
	return wait;
}

void weft_qp_recv_doorbell(struct weft_qp *qp)
{
	weft_rq_doorbell(qp->rq);
	if (READ_ONCE(qp->state) == IB_QPS_ERR)
		weft_qp_kick(qp);
}

void weft_qp_init(struct weft_qp *qp)
{
	static atomic64_t serial;

	qp->domain.regions = &qp->link->regions;
	qp->domain.pd = qp->ibqp.pd;
	qp->domain.qp = atomic64_inc_return(&serial);
	qp->domain.kernel = !qp->sq.ring.umem;
	qp->recv_cq = to_weft_cq(qp->ibqp.recv_cq);
	INIT_WORK(&qp->send_work, send_work);
	INIT_WORK(&qp->bulk_work, bulk_work);
	INIT_WORK(&qp->reclaim_work, reclaim_work);
	mutex_init(&qp->control);
	mutex_init(&qp->send_mutex);
	spin_lock_init(&qp->lock);
	weft_hrtimer_setup(&qp->linger.timer, linger_expired);
}

/*
 * A process pays for the sockets that are dialled for it. A kernel consumer that
 * dials may be writing out dirty pages, so it gets the memory reserves.
 */
int weft_qp_note_dialler(struct weft_qp *qp)
{
	lockdep_assert_held(&qp->control);

	WRITE_ONCE(qp->reserves, qp->domain.kernel);
	if (qp->reserves)
		return 0;
	weft_cgroups_put(qp->cgroups);
	qp->cgroups = weft_cgroups_get();
	return qp->cgroups ? 0 : -ENOMEM;
}

/* For a QP that nobody can ring or post to any more. */
void weft_qp_quiesce(struct weft_qp *qp)
{
	hrtimer_cancel(&qp->linger.timer);
	weft_rendezvous_free(qp);
	/* Each work can queue the other, but the first only if it has seen @bulk. */
	mutex_lock(&qp->send_mutex);
	WRITE_ONCE(qp->bulk, false);
	mutex_unlock(&qp->send_mutex);
	cancel_work_sync(&qp->send_work);
	cancel_work_sync(&qp->bulk_work);
	cancel_work_sync(&qp->send_work);
	cancel_work_sync(&qp->reclaim_work);
	weft_cgroups_put(qp->cgroups);
	/* A post that comes after this finds that its doorbell fails. */
	if (qp->flushing)
		flush(qp);
	weft_cq_forget_qp(qp->sq.cq, &qp->ibqp);
	weft_cq_forget_qp(qp->recv_cq, &qp->ibqp);
}
