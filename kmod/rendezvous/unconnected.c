// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP that has named its peer, but has no connection. From RTR on it listens,
 * and from RTS on it also dials, until it has one. Once a connection has
 * carried a request, the QP gets no other. Meanwhile a worker serves the send
 * queue, and times out the WQEs that need the peer.
 *
 * verbs/ calls this file.
 */
#include "rendezvous/rendezvous.h"

/*
 * The pause between dials doubles from the first value to the second. A peer
 * dials by itself when it reaches RTS, so only a waiting WQE is cause to hurry.
 */
#define IDLE_BACKOFF HZ
#define MAX_IDLE_BACKOFF (64 * HZ)
#define URGENT_BACKOFF (HZ / 50)
#define MAX_URGENT_BACKOFF (4 * HZ)
/* Dials within a WQE's timeout: for one QP, and however many QPs there are. */
#define DIALS_PER_TIMEOUT 16
#define MIN_DIALS_PER_TIMEOUT 4

/*
 * Carries out the local WQEs at the head of the send queue. Returns the first WQE
 * that needs the peer or has failed, NULL if there is none, or an error if the
 * ring is corrupt.
 */
static struct weft_send_wqe *run_local_wqes(struct weft_rendezvous *rv)
{
	struct weft_sq *sq = &rv->qp->sq;

	if (sq->tail != sq->next)
		return weft_sq_wqe(sq, sq->tail);
	weft_ring_want_doorbell(&sq->ring);
	for (u32 left = sq->ring.slots; left; left--) {
		struct weft_send_wqe *wqe = weft_sq_current(sq);

		if (IS_ERR_OR_NULL(wqe) || wqe->status ||
		    !weft_send_is_local(&wqe->entry))
			return wqe;
		if (!weft_qp_run_local_wqe(rv->qp, &wqe->entry)) {
			wqe->status = IB_WC_MW_BIND_ERR;
			return wqe;
		}
		wqe->message = sq->acked_messages;
		weft_sq_advance(sq);
		weft_sq_await_ack(sq, wqe->message);
		cond_resched();
	}
	weft_rendezvous_kick(rv);
	return NULL;
}

/* A WQE needs the peer. Starts its timeout, and returns true once that is over. */
static bool wqe_timed_out(struct weft_rendezvous *rv)
{
	unsigned long timeout = weft_qp_retry_timeout(rv->qp);

	if (!rv->wqe_waiting) {
		rv->wqe_waiting = true;
		rv->deadline = jiffies + timeout;
		rv->next_dial = jiffies;
		rv->backoff = URGENT_BACKOFF;
	}
	return timeout && time_after_eq(jiffies, rv->deadline);
}

static void report_unreachable(struct weft_rendezvous *rv)
{
	struct sockaddr_storage peer =
		weft_rendezvous_address(rv, &rv->peer_gid, rv->port);
	struct weft_link *link = rv->qp->link;

	weft_count(link,
		   rv->connected ? WEFT_CONNECTION_FAILURES :
				   WEFT_SETUP_FAILURES,
		   1);
	ibdev_info_ratelimited(&link->ibdev,
			       "QP %u cannot reach QP %u at %pISpc: %s\n",
			       rv->hello.from_qp, rv->hello.to_qp, &peer,
			       READ_ONCE(rv->cause));
}

/* Does the transmitter's job, if there is none. Returns false if the QP fails. */
static bool serve_send_queue(struct weft_rendezvous *rv)
{
	struct weft_send_wqe *wqe = NULL;
	struct weft_qp *qp = rv->qp;
	bool sound;

	mutex_lock(&qp->send_mutex);
	/* A QP in error is left alone, since its teardown is about to flush it. */
	if (!qp->sender && READ_ONCE(qp->state) == IB_QPS_RTS)
		wqe = run_local_wqes(rv);
	sound = weft_cq_notify(qp->sq.cq) && !IS_ERR(wqe);
	if (!sound) {
		weft_qp_raise(qp, IB_EVENT_QP_FATAL);
	} else if (wqe) {
		if (!wqe->status && wqe_timed_out(rv)) {
			wqe->status = IB_WC_RETRY_EXC_ERR;
			report_unreachable(rv);
		}
		sound = !wqe->status;
	}
	mutex_unlock(&qp->send_mutex);
	return sound;
}

static unsigned long max_backoff(const struct weft_rendezvous *rv,
				 unsigned long timeout)
{
	if (!rv->wqe_waiting)
		return MAX_IDLE_BACKOFF;
	if (!timeout)
		return MAX_URGENT_BACKOFF;
	return min_t(unsigned long, timeout / DIALS_PER_TIMEOUT,
		     MAX_URGENT_BACKOFF);
}

/*
 * The pause grows with the number of QPs that listen on our address, so that all
 * of them together dial about as often as a single QP with a waiting WQE.
 */
static unsigned long pause_after_dial(const struct weft_rendezvous *rv,
				      unsigned long timeout)
{
	unsigned long share = 0;

	if (rv->listener)
		share = READ_ONCE(rv->listener->users) * URGENT_BACKOFF;
	if (timeout)
		share = min(share, timeout / MIN_DIALS_PER_TIMEOUT);
	return max(rv->backoff, share);
}

static void wake_at(struct weft_rendezvous *rv, unsigned long when)
{
	/* mod_delayed_work() would postpone a kick that is already pending. */
	queue_delayed_work(weft_rendezvous_wq, &rv->work,
			   max_t(long, when - jiffies, 1));
}

/*
 * Dials if that is due, and sets the timer for the next dial or for the waiting
 * WQE's deadline. An attempt that is under way kicks the work when it ends.
 */
static void schedule_dials(struct weft_rendezvous *rv, bool dialling)
{
	unsigned long timeout = 0;

	if (READ_ONCE(rv->wqe_waiting))
		timeout = weft_qp_retry_timeout(rv->qp);
	if (dialling && time_after_eq(jiffies, rv->next_dial)) {
		rv->next_dial = jiffies + pause_after_dial(rv, timeout);
		rv->backoff = min(2 * rv->backoff, max_backoff(rv, timeout));
		weft_rendezvous_dial(rv);
	}
	if (dialling && !(timeout && time_before(rv->deadline, rv->next_dial)))
		wake_at(rv, rv->next_dial);
	else if (timeout && !READ_ONCE(rv->qp->sender))
		wake_at(rv, rv->deadline);
}

static void advance(struct weft_rendezvous *rv)
{
	struct weft_qp *qp = rv->qp;
	enum ib_qp_state state;
	bool idle, connected;

	if (READ_ONCE(qp->state) == IB_QPS_RTS && !serve_send_queue(rv)) {
		weft_rendezvous_stop(qp);
		weft_qp_abort(qp);
		return;
	}
	/* This waits for any teardown, so the next two reads see its outcome. */
	idle = weft_rendezvous_withdraw(rv, WEFT_CM_IDLE);
	state = READ_ONCE(qp->state);
	connected = READ_ONCE(rv->connected);
	/* Failing to listen again is not fatal, since the QP can still dial. */
	if (connected || state == IB_QPS_ERR)
		weft_rendezvous_unlisten(rv);
	else
		weft_rendezvous_listen(rv);
	if (state != IB_QPS_RTS)
		return;
	if (connected)
		weft_rendezvous_apply_timeout(rv);
	schedule_dials(rv, idle && !connected);
}

static void advance_work(struct work_struct *work)
{
	struct weft_rendezvous *rv = container_of(work, typeof(*rv), work.work);

	mutex_lock(&rv->qp->control);
	if (rv->net)
		advance(rv);
	mutex_unlock(&rv->qp->control);
}

static void answer_work(struct work_struct *work)
{
	struct weft_rendezvous *rv = container_of(work, typeof(*rv),
						  answer_work);

	mutex_lock(&rv->qp->control);
	weft_rendezvous_answer(rv);
	mutex_unlock(&rv->qp->control);
}

/* The work needs the QP's control mutex, so a doorbell cannot do it itself. */
static enum weft_leftover run_standby(struct weft_sender *sender, int budget)
{
	struct weft_rendezvous *rv = container_of(sender, typeof(*rv), standby);

	weft_rendezvous_kick(rv);
	return WEFT_LEFT_NOTHING;
}

static void set_rendezvous(struct weft_qp *qp, struct weft_rendezvous *rv)
{
	mutex_lock(&qp->send_mutex);
	qp->rendezvous = rv;
	qp->standby = rv ? &rv->standby : NULL;
	mutex_unlock(&qp->send_mutex);
}

static struct weft_rendezvous *create(struct weft_qp *qp)
{
	struct weft_rendezvous *rv = kzalloc(sizeof(*rv), GFP_KERNEL_ACCOUNT);

	if (!rv)
		return NULL;
	rv->qp = qp;
	rv->standby.run = run_standby;
	INIT_DELAYED_WORK(&rv->work, advance_work);
	INIT_WORK(&rv->answer_work, answer_work);
	set_rendezvous(qp, rv);
	return rv;
}

/* For the move to RTR. The QP listens on @gid for the peer that @attr names. */
int weft_rendezvous_start(struct weft_qp *qp, const union ib_gid *gid,
			  const struct ib_qp_attr *attr)
{
	struct weft_rendezvous *rv = qp->rendezvous ?: create(qp);
	int err;

	lockdep_assert_held(&qp->control);

	if (!rv || weft_qp_prepare_to_dial(qp))
		return -ENOMEM;
	rv->gid = *gid;
	rv->peer_gid = attr->ah_attr.grh.dgid;
	rv->port = READ_ONCE(qp->link->settings.rendezvous_port);
	rv->hello = (struct weft_hello){
		.features = WEFT_FEATURES,
		.to_qp = attr->dest_qp_num,
		.from_qp = qp->ibqp.qp_num,
		.receive_psn = attr->rq_psn & WEFT_NUMBER_MASK,
	};
	rv->wqe_waiting = false;
	rv->next_dial = jiffies;
	rv->backoff = IDLE_BACKOFF;
	rv->connected = false;
	rv->cause = "no answer";

	rcu_read_lock();
	rv->net = maybe_get_net(dev_net(qp->link->netdev));
	rcu_read_unlock();
	if (!rv->net)
		return -ENODEV;
	/* On an iWARP device, perftest's server sends credits and stays in RTR. */
	WRITE_ONCE(qp->send_in_rtr, true);
	err = weft_rendezvous_listen(rv);
	if (err)
		weft_rendezvous_stop(qp);
	return err;
}

/* The QP has moved to RTS, so it has its PSN, its ORD and its timeouts. */
void weft_rendezvous_enter_rts(struct weft_qp *qp)
{
	mutex_lock(&qp->send_mutex);
	if (qp->sender)
		weft_acks_update_ord(to_weft_rdmap(qp->sender));
	mutex_unlock(&qp->send_mutex);
	weft_rendezvous_kick(qp->rendezvous);
	weft_qp_kick(qp);
}

/* Stops listening and dialling. The caller has to end any connection. */
void weft_rendezvous_stop(struct weft_qp *qp)
{
	lockdep_assert_held(&qp->control);

	if (!weft_rendezvous_is_on(qp))
		return;
	weft_rendezvous_unlisten(qp->rendezvous);
	put_net(qp->rendezvous->net);
	qp->rendezvous->net = NULL;
	WRITE_ONCE(qp->send_in_rtr, false);
}

/*
 * For a QP that is being destroyed: its rendezvous has been stopped, and it has
 * no connection. The caller must not hold the control mutex, which the works take.
 */
void weft_rendezvous_free(struct weft_qp *qp)
{
	struct weft_rendezvous *rv = qp->rendezvous;

	if (!rv)
		return;
	set_rendezvous(qp, NULL);
	cancel_delayed_work_sync(&rv->work);
	cancel_work_sync(&rv->answer_work);
	kfree(rv);
}
