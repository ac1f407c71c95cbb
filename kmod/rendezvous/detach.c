// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the end of a connection means for its QP: it fails, waits for another
 * connection, or will get none. conn/ calls it at teardown, through the operations
 * in connect.c.
 */
#include "rendezvous/rendezvous.h"

/* A WQE has needed a connection from @since on, so dial at once. */
void weft_rendezvous_start_waiting(struct weft_rendezvous *rv,
				   unsigned long since)
{
	lockdep_assert_held(&rv->qp->send_mutex);

	WRITE_ONCE(rv->wqe_waiting, true);
	rv->waiting_since = since;
	rv->next_dial = jiffies;
	rv->backoff = WEFT_URGENT_BACKOFF;
}

void weft_rendezvous_drop_previous(struct weft_rendezvous *rv)
{
	lockdep_assert_held(&rv->qp->send_mutex);

	if (rv->previous)
		weft_conn_put(rv->previous);
	rv->previous = NULL;
}

/*
 * Does the QP outlast this connection's end? As on InfiniBand, a QP learns that
 * its peer has left only when a WQE times out. Programs that exit with messages
 * still on their way rely on that delay.
 */
static bool qp_survives(const struct weft_conn *conn)
{
	const struct weft_rdmap *rdmap = &conn->rdmap;
	const struct weft_failure *failure = &rdmap->failure;
	struct weft_qp *qp = conn->qp;

	/* This end aborted the connection, and that caller sets the QP's state. */
	if (failure->error == -ECANCELED)
		return true;
	/* The QP, one of its WQEs or its CQ has failed, or we sent a Terminate. */
	if (READ_ONCE(qp->state) == IB_QPS_ERR || failure->completed ||
	    failure->error == -EOVERFLOW || failure->body_length)
		return false;
	/* A peer's Terminate or silence is fatal only to an outstanding WQE. */
	if (!conn->established || !weft_sq_is_busy(&qp->sq))
		return true;
	if (failure->error == -ETIMEDOUT)
		return weft_rdmap_reconnects(rdmap) &&
		       (!rdmap->acks.timed_out || weft_qp_is_uc(qp));
	return !failure->from_peer;
}

/*
 * An outstanding WQE's timeout goes on from when the peer was last heard. If the
 * connection has completed nothing, the next dial waits its turn. Unless the peer
 * has answered with an RNR NAK, the earlier wait then counts too. Otherwise a path
 * that breaks each connection within one message would be tried for ever.
 */
static void carry_timeout(struct weft_rendezvous *rv,
			  const struct weft_rendezvous_conn *rc)
{
	const struct weft_rdmap *rdmap = &rc->conn.rdmap;
	unsigned long heard_at = rdmap->acks.received_at;
	const struct weft_sq *sq = &rv->qp->sq;

	/* After an RNR NAK the peer sends nothing, and only TCP can find it dead. */
	if (rdmap->acks.rnr_waiting && rdmap->failure.error != -ETIMEDOUT)
		heard_at = jiffies;
	if (!weft_sq_is_busy(sq)) {
		WRITE_ONCE(rv->wqe_waiting, false);
	} else if (!rv->wqe_waiting || sq->tail != rc->first_tail) {
		weft_rendezvous_start_waiting(rv, heard_at);
	} else {
		if (rdmap->acks.rnr_waiting)
			rv->waiting_since = heard_at;
		else
			rv->waiting_since += heard_at - rc->opened_at;
		rv->next_dial = jiffies + rv->backoff;
	}
}

/* Hands the send queue of a surviving QP back to unconnected.c. */
static void return_qp(struct weft_rendezvous *rv, struct weft_conn *conn)
{
	enum weft_assoc_event event = WEFT_ASSOC_LOST_UNUSED;

	rv->qp->sender = NULL;
	if (weft_acks_saw_request(&conn->rdmap))
		event = weft_rdmap_can_resume(&conn->rdmap) ?
				WEFT_ASSOC_LOST_USED :
				WEFT_ASSOC_LOST_FOR_GOOD;
	weft_assoc_step(&rv->assoc, event);
	if (rv->assoc.state == WEFT_ASSOC_SUSPENDED) {
		weft_conn_get(conn);
		rv->previous = conn;
		carry_timeout(rv, to_weft_rendezvous_conn(conn));
	} else if (rv->assoc.state == WEFT_ASSOC_ENDED) {
		WRITE_ONCE(rv->wqe_waiting, false);
	}
}

/* Returns whether the open connection is to be reset, rather than closed in order. */
static bool wind_up(struct weft_conn *conn, bool keep_qp, bool reset)
{
	struct weft_rdmap *rdmap = &conn->rdmap;
	bool aborted = rdmap->failure.error == -ECANCELED;
	bool leaving = aborted || !keep_qp;

	weft_transmit_last_ack(rdmap, leaving);
	/* A QP that is its own peer needs nothing delivered, and no TIME_WAIT. */
	if (conn->to_self)
		return true;
	if (weft_rdmap_reconnects(rdmap)) {
		/* The next connection's first Ack makes up for a lost one. */
		if (reset && !leaving)
			return true;
		/* The responder closes when it has an Ack that says we are leaving. */
		conn->stream->peer_closes_first =
			conn->initiator && rdmap->tx.state != WEFT_TX_STOPPED;
	}
	/*
	 * An orderly close lets TCP deliver the last Ack. But a WQE that will be
	 * reported as failed should not be delivered.
	 */
	return weft_sq_is_busy(&conn->qp->sq) && (reset || aborted);
}

/* Has the peer's host answered our dial, but not as our peer would? */
static bool was_refused(const struct weft_conn *conn)
{
	int error = conn->rdmap.failure.error;

	if (error == -EPROTO)
		return conn->initiator && !conn->established;
	return error == -ECONNREFUSED &&
	       !weft_reject_is_busy(&conn->handshake.peer);
}

bool weft_rendezvous_detach(struct weft_conn *conn, bool *reset)
{
	const struct weft_failure *failure = &conn->rdmap.failure;
	struct weft_qp *qp = conn->qp;
	struct weft_rendezvous *rv;
	bool keep_qp;

	/* A peer dials until our QP is ready, so only bad requests are reported. */
	if (!qp)
		return failure->error != -EPROTO;
	if (conn->rdmap.frame_received && !conn->established)
		weft_report_established(conn);
	weft_conn_note(conn, -ECONNRESET, "closed by the peer");

	mutex_lock(&qp->send_mutex);
	rv = qp->rendezvous;
	keep_qp = qp_survives(conn);
	if (qp->sender) {
		*reset = wind_up(conn, keep_qp, *reset);
		if (keep_qp)
			return_qp(rv, conn);
	}
	if (failure->error != -ECANCELED) {
		rv->cause = weft_failure_text(failure);
		rv->refused = was_refused(conn);
	}
	mutex_unlock(&qp->send_mutex);
	weft_rendezvous_kick(rv);
	return keep_qp;
}
