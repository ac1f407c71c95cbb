// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP that has named its peer, but has no connection. From RTR on it listens,
 * and from RTS on it also dials, until it has one. If that breaks after it has
 * carried a request, the QP dials again only when a WQE needs it to. Meanwhile a
 * worker serves the send queue, and times out the WQEs that need the peer.
 *
 * verbs/ calls this file.
 */
#include "rendezvous/rendezvous.h"

/*
 * Carries out the local WQEs at the head of the send queue. Returns the first WQE
 * that needs the peer or has failed, NULL if there is none, or an error if the
 * ring is corrupt. With @drop, the others complete too, without being sent.
 */
static struct weft_send_wqe *run_local_wqes(struct weft_rendezvous *rv,
					    bool drop)
{
	struct weft_sq *sq = &rv->qp->sq;

	if (sq->tail != sq->next)
		return weft_sq_wqe(sq, sq->tail);
	weft_ring_want_doorbell(&sq->ring);
	for (u32 left = sq->ring.slots; left; left--) {
		struct weft_send_wqe *wqe = weft_sq_current(sq);

		if (IS_ERR_OR_NULL(wqe) || wqe->status)
			return wqe;
		if (!weft_send_is_local(&wqe->entry)) {
			if (!drop)
				return wqe;
		} else if (!weft_qp_run_local_wqe(rv->qp, wqe)) {
			wqe->status = IB_WC_MW_BIND_ERR;
			return wqe;
		}
		weft_sq_advance(sq);
		weft_sq_abandon(sq);
		WRITE_ONCE(rv->wqe_waiting, false);
		cond_resched();
	}
	weft_rendezvous_kick(rv);
	return NULL;
}

/* A WQE needs the peer. Starts its timeout, and returns true once that is over. */
static bool wqe_timed_out(struct weft_rendezvous *rv)
{
	u32 peer_timeout_ms = READ_ONCE(rv->qp->link->settings.peer_timeout_ms);
	unsigned long timeout = weft_qp_retry_timeout(rv->qp);
	unsigned long heard_at = READ_ONCE(rv->host->heard_at);
	unsigned long left;

	if (!rv->wqe_waiting)
		weft_rendezvous_start_waiting(rv, jiffies);
	left = weft_time_left(rv->waiting_since, timeout);
	/* Congestion can hold a dial up, but does not refuse it. */
	if (!left && !rv->refused && weft_assoc_rights(rv->assoc.state))
		left = weft_extra_time(rv->qp, rv->waiting_since, heard_at,
				       peer_timeout_ms);
	rv->deadline = jiffies + left;
	return timeout && !left;
}

static void report_unreachable(struct weft_rendezvous *rv)
{
	struct sockaddr_storage peer =
		weft_rendezvous_address(rv, &rv->peer_gid, rv->port);
	struct weft_link *link = rv->qp->link;

	weft_count(link,
		   weft_assoc_rights(rv->assoc.state) & WEFT_MAY_BEGIN ?
			   WEFT_SETUP_FAILURES :
			   WEFT_CONNECTION_FAILURES,
		   1);
	ibdev_info_ratelimited(&link->ibdev,
			       "QP %u cannot reach QP %u at %pISpc: %s\n",
			       rv->hello.from_qp, rv->hello.to_qp, &peer,
			       rv->cause);
}

/*
 * Does the QP dial for its WQEs, and time them out? In RTR it has no PSN with which
 * to begin an association, but it needs none to resume one.
 */
static bool is_active(const struct weft_rendezvous *rv)
{
	enum ib_qp_state state = READ_ONCE(rv->qp->state);

	return state == IB_QPS_RTS ||
	       (state == IB_QPS_RTR &&
		weft_rendezvous_state(rv) == WEFT_ASSOC_SUSPENDED);
}

/*
 * On UC, a peer that has left or cannot be reached is no error: what was meant
 * for it is dropped. Returns the WQE that remains, as run_local_wqes() does.
 */
static struct weft_send_wqe *drop_if_unreachable(struct weft_rendezvous *rv,
						 struct weft_send_wqe *wqe)
{
	if (IS_ERR_OR_NULL(wqe) || wqe->status)
		return wqe;
	if (weft_assoc_rights(rv->assoc.state)) {
		if (!wqe_timed_out(rv))
			return wqe;
		report_unreachable(rv);
	}
	weft_sq_abandon(&rv->qp->sq);
	WRITE_ONCE(rv->wqe_waiting, false);
	return run_local_wqes(rv, true);
}

/* Does the transmitter's job, if there is none. Returns false if the QP fails. */
static bool serve_send_queue(struct weft_rendezvous *rv)
{
	struct weft_qp *qp = rv->qp;
	struct weft_send_wqe *wqe;
	bool sound;

	mutex_lock(&qp->send_mutex);
	/* A connection, or its teardown, reports failures itself, and only once. */
	if (qp->sender || !is_active(rv)) {
		mutex_unlock(&qp->send_mutex);
		return true;
	}
	wqe = run_local_wqes(rv, false);
	if (weft_qp_is_uc(qp))
		wqe = drop_if_unreachable(rv, wqe);
	sound = weft_cq_notify(qp->sq.cq) && !IS_ERR(wqe);
	if (!sound) {
		weft_qp_raise(qp, IB_EVENT_QP_FATAL);
	} else if (wqe) {
		if (!wqe->status && !weft_qp_is_uc(qp) && wqe_timed_out(rv)) {
			wqe->status = IB_WC_RETRY_EXC_ERR;
			report_unreachable(rv);
		}
		sound = !wqe->status;
	}
	/* A dial that is under way must not complete the WQEs behind this one. */
	if (!sound)
		rv->assoc = (struct weft_association){};
	mutex_unlock(&qp->send_mutex);
	return sound;
}

/* An idle QP dials only to begin an association, since its peer may be in RTR. */
static bool wants_connection(const struct weft_rendezvous *rv)
{
	enum weft_assoc_state state = weft_rendezvous_state(rv);

	return weft_assoc_rights(state) & WEFT_MAY_BEGIN ||
	       (state == WEFT_ASSOC_SUSPENDED && READ_ONCE(rv->wqe_waiting));
}

static void advance(struct weft_rendezvous *rv)
{
	struct weft_qp *qp = rv->qp;
	bool idle, wanted;

	if (is_active(rv) && !serve_send_queue(rv)) {
		weft_rendezvous_stop(qp);
		weft_qp_abort(qp);
		return;
	}
	/* This waits for any teardown, so the reads that follow see its outcome. */
	idle = weft_rendezvous_withdraw(rv, WEFT_CM_IDLE);
	/* Failing to listen again is not fatal, since the QP can still dial. */
	if (READ_ONCE(qp->state) != IB_QPS_ERR &&
	    weft_assoc_rights(weft_rendezvous_state(rv)))
		weft_rendezvous_listen(rv);
	else
		weft_rendezvous_unlisten(rv);
	wanted = is_active(rv) && wants_connection(rv);
	weft_rendezvous_count_dialling(rv, wanted);
	if (!idle && READ_ONCE(qp->state) == IB_QPS_RTS)
		weft_rendezvous_apply_timeout(rv);
	if (is_active(rv))
		weft_dials_schedule(rv, idle && wanted);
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

/* For the move to RTR. The QP listens on @local for the peer that @attr names. */
int weft_rendezvous_start(struct weft_qp *qp,
			  const struct weft_local_address *local,
			  const struct ib_qp_attr *attr)
{
	struct weft_rendezvous *rv = qp->rendezvous ?: create(qp);
	int err;

	lockdep_assert_held(&qp->control);

	if (!rv || weft_qp_prepare_to_dial(qp))
		return -ENOMEM;
	weft_peer_host_put(qp->link, rv->host);
	rv->host = weft_peer_host_get(qp->link, &attr->ah_attr.grh.dgid);
	if (!rv->host)
		return -ENOMEM;
	memcpy(&rv->gid, &local->gid, sizeof(rv->gid));
	rv->ifindex = local->ifindex;
	rv->peer_gid = attr->ah_attr.grh.dgid;
	rv->port = READ_ONCE(qp->link->settings.rendezvous_port);
	rv->hello = (struct weft_hello){
		.features = WEFT_FEATURES |
			    (weft_qp_is_uc(qp) ? WEFT_FEATURE_UC : 0),
		.to_qp = attr->dest_qp_num,
		.from_qp = qp->ibqp.qp_num,
		.receive_psn = attr->rq_psn & WEFT_NUMBER_MASK,
	};
	rv->wqe_waiting = false;
	rv->next_dial = jiffies;
	rv->backoff = WEFT_URGENT_BACKOFF;
	rv->cause = "no answer";
	rv->refused = false;

	rv->net = get_net(local->net);
	weft_assoc_step(&rv->assoc, WEFT_ASSOC_START);
	err = weft_rendezvous_listen(rv);
	if (err)
		weft_rendezvous_stop(qp);
	return err;
}

/* The QP has moved to RTS, so it has its PSN, its ORD and its timeouts. */
void weft_rendezvous_enter_rts(struct weft_qp *qp, bool from_rtr)
{
	struct weft_rendezvous *rv = qp->rendezvous;
	bool untouched;

	mutex_lock(&qp->send_mutex);
	untouched = from_rtr && !qp->sender && !weft_sq_backlog(&qp->sq) &&
		    !weft_sq_is_busy(&qp->sq);
	if (qp->sender)
		weft_acks_update_ord(to_weft_rdmap(qp->sender));
	else if (untouched)
		weft_dials_begin(rv);
	/* In RTR there was no timeout, so the time until now does not count. */
	if (from_rtr)
		WRITE_ONCE(rv->wqe_waiting, false);
	mutex_unlock(&qp->send_mutex);
	if (untouched)
		return;
	weft_rendezvous_kick(rv);
	weft_qp_kick(qp);
}

/* Stops listening and dialling. The caller has to end any connection. */
void weft_rendezvous_stop(struct weft_qp *qp)
{
	struct weft_rendezvous *rv = qp->rendezvous;

	lockdep_assert_held(&qp->control);

	if (!weft_rendezvous_is_on(qp))
		return;
	weft_rendezvous_unlisten(rv);
	mutex_lock(&qp->send_mutex);
	rv->assoc = (struct weft_association){};
	weft_rendezvous_drop_previous(rv);
	mutex_unlock(&qp->send_mutex);
	put_net(rv->net);
	rv->net = NULL;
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
	weft_peer_host_put(qp->link, rv->host);
	kfree(rv);
}
