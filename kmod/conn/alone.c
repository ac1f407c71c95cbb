// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP that has named its peer, before its connection and after it. */
#include "conn/rendezvous.h"

/* Carries out what needs no peer. Returns the request that is left waiting. */
static struct weft_request *run_alone(struct weft_qp *qp)
{
	struct weft_sq *sq = &qp->sq;

	if (sq->tail != sq->next)
		return weft_sq_request(sq, sq->tail);
	weft_ring_want_doorbell(&sq->ring);
	for (u32 left = sq->ring.slots; left; left--) {
		struct weft_request *request = weft_sq_current(sq);

		if (IS_ERR_OR_NULL(request) || request->status ||
		    !weft_send_is_local(&request->entry))
			return request;
		if (!weft_qp_run_locally(qp, &request->entry)) {
			request->status = IB_WC_MW_BIND_ERR;
			return request;
		}
		request->message = sq->accepted_messages;
		weft_sq_advance(sq);
		weft_sq_offer(sq, request->message);
		cond_resched();
	}
	weft_rendezvous_kick(qp);
	return NULL;
}

static bool has_waited_enough(struct weft_rendezvous *rv)
{
	if (!rv->pressed)
		weft_rendezvous_press(rv);
	return weft_rendezvous_patience(rv->qp) &&
	       time_after_eq(jiffies, rv->deadline);
}

static void report_absence(struct weft_rendezvous *rv)
{
	struct sockaddr_storage peer =
		weft_rendezvous_address(rv, &rv->peer_gid, rv->port);
	struct weft_link *link = rv->qp->link;

	weft_count(link,
		   rv->met ? WEFT_CONNECTION_FAILURES : WEFT_SETUP_FAILURES, 1);
	ibdev_info_ratelimited(&link->ibdev,
			       "QP %u cannot reach QP %u at %pISpc: %s\n",
			       rv->hello.from_qp, rv->hello.to_qp, &peer,
			       READ_ONCE(rv->cause));
}

/* Stands in for the transmitter. Returns false if the QP has to fail. */
bool weft_rendezvous_mind_requests(struct weft_rendezvous *rv)
{
	struct weft_qp *qp = rv->qp;
	struct weft_request *request;
	bool sound;

	mutex_lock(&qp->send_mutex);
	/* A teardown fails the QP some time before it flushes it. */
	request = qp->sender || READ_ONCE(qp->state) != IB_QPS_RTS ?
			  NULL :
			  run_alone(qp);
	sound = weft_cq_notify(qp->sq.cq) && !IS_ERR(request);
	if (!sound) {
		weft_qp_raise(qp, IB_EVENT_QP_FATAL);
	} else if (request) {
		if (!request->status && has_waited_enough(rv)) {
			request->status = IB_WC_RETRY_EXC_ERR;
			report_absence(rv);
		}
		sound = !request->status;
	}
	mutex_unlock(&qp->send_mutex);
	return sound;
}

/*
 * As on InfiniBand, a QP learns that its peer has left only when a request times
 * out. Programs that exit with messages still on their way rely on that delay.
 */
static bool is_harmless(const struct weft_conn *conn)
{
	const struct weft_failure *failure = &conn->failure;
	struct weft_qp *qp = conn->qp;

	if (failure->error == -ECANCELED)
		return true;
	if (READ_ONCE(qp->state) == IB_QPS_ERR || failure->completed ||
	    failure->error == -EOVERFLOW || failure->body_length)
		return false;
	return !conn->announced || !weft_sq_is_busy(&qp->sq) ||
	       (!failure->from_peer && failure->error != -ETIMEDOUT);
}

/* Hands the send queue back to the work. */
static void carry_on_alone(struct weft_rendezvous *rv,
			   const struct weft_conn *conn)
{
	bool used = conn->tx.messages || conn->acks.refused ||
		    conn->acks.accepted || conn->rx.receiving;

	rv->qp->sender = NULL;
	/* If not, the peer may be about to be reset, and the wait goes on. */
	WRITE_ONCE(rv->met, used);
	if (used)
		WRITE_ONCE(rv->pressed, false);
	if (conn->failure.error != -ECANCELED)
		WRITE_ONCE(rv->cause, weft_failure_text(&conn->failure));
}

/*
 * A step of teardown, with the stream detached. Returns whether to reset it. TCP
 * had better deliver our last Ack, but no request that is going to fail.
 */
bool weft_rendezvous_part(struct weft_conn *conn, bool reset)
{
	struct weft_qp *qp = conn->qp;

	if (!qp) {
		/* Attempts in vain are part of any rendezvous. */
		conn->harmless = conn->failure.error != -EPROTO;
		return reset;
	}
	if (conn->heard && !conn->announced)
		weft_report_up(conn);
	weft_conn_note(conn, -ECONNRESET, "closed by the peer");

	mutex_lock(&qp->send_mutex);
	if (qp->sender) {
		weft_transmit_last_ack(conn);
		reset = weft_sq_is_busy(&qp->sq) &&
			(reset || conn->failure.error == -ECANCELED);
	}
	conn->harmless = is_harmless(conn);
	if (conn->harmless)
		carry_on_alone(qp->rendezvous, conn);
	mutex_unlock(&qp->send_mutex);
	weft_rendezvous_kick(qp);
	return reset;
}
