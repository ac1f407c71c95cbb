// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reaches a QP's connection from the QP. verbs/ and rendezvous/ call these
 * functions.
 */
#include "conn/conn.h"

/* Returns the QP's connection with a reference, or NULL if it has none. */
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

/* Has the QP's connection handle @event. Returns false if there is none. */
bool weft_qp_tell_conn(struct weft_qp *qp, enum weft_cm_event event)
{
	struct weft_conn *conn = weft_qp_get_conn(qp);

	lockdep_assert_held(&qp->control);

	if (!conn)
		return false;
	weft_conn_handle(conn, event);
	weft_conn_put(conn);
	return true;
}

/* Ends the QP's connection, if any, moves the QP to error, and flushes it. */
void weft_qp_abort(struct weft_qp *qp)
{
	weft_qp_tell_conn(qp, WEFT_EV_ABORT);
	weft_qp_set_state(qp, IB_QPS_ERR);
	mutex_lock(&qp->send_mutex);
	weft_qp_start_flushing(qp);
	mutex_unlock(&qp->send_mutex);
}
