// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The one teardown, by which every connection ends. control.c calls it on the
 * move to WEFT_CM_CLOSED, under the connection's mutex.
 */
#include "conn/conn.h"

/* Afterwards neither the transmitter nor the receiver touches the QP. */
static void stop_data_path(struct weft_conn *conn, bool keep_qp)
{
	struct weft_qp *qp = conn->qp;

	if (!keep_qp)
		weft_qp_set_state(qp, IB_QPS_ERR);
	mutex_lock(&qp->send_mutex);
	qp->sender = NULL;
	weft_rdmap_stop(&conn->rdmap);
	mutex_unlock(&qp->send_mutex);
}

/*
 * A storage client whose QP is in error sends its writes again by another path.
 * If TCP still delivered the old ones, they could overwrite newer data.
 */
static bool holds_stale_data(struct weft_conn *conn)
{
	return conn->open && conn->qp->domain.kernel &&
	       !READ_ONCE(conn->qp->discarding) &&
	       conn->stream->ops->undelivered(conn->stream);
}

static void flush_qp(struct weft_conn *conn)
{
	struct weft_qp *qp = conn->qp;

	mutex_lock(&qp->send_mutex);
	weft_report_to_qp(conn);
	if (!READ_ONCE(qp->discarding))
		weft_qp_start_flushing(qp);
	mutex_unlock(&qp->send_mutex);
}

/*
 * @state is the state that the connection has left. A listener, a link or a QP
 * is freed only after the connections that it lists have ended. So the
 * connection leaves each list only after its last use of that list's owner.
 */
void weft_conn_tear_down(struct weft_conn *conn, enum weft_cm_state state,
			 bool reset)
{
	const struct weft_conn_ops *ops = conn->ops;
	struct weft_stream *stream = conn->stream;
	bool keep_qp;

	if (stream) {
		stream->ops->detach(stream);
		weft_report_stall(conn);
	}
	weft_conn_drop_deadline(conn);
	keep_qp = ops->detach && ops->detach(conn, &reset);
	if (conn->qp)
		stop_data_path(conn, keep_qp);
	if (stream)
		weft_stream_release(stream, reset || holds_stale_data(conn));
	conn->stream = NULL;
	if (!keep_qp) {
		/* Stale data is gone by now, so the consumer may safely retry. */
		if (conn->qp)
			flush_qp(conn);
		weft_report_failure(conn, state);
	}

	if (ops->unpublish)
		ops->unpublish(conn);
	weft_half_open_remove(conn);
	if (conn->qp)
		weft_qp_set_conn(conn->qp, NULL);
	conn->qp = NULL;
	if (ops->closed)
		ops->closed(conn);
	/* This is the reference from weft_conn_init(). The caller has another. */
	weft_conn_put(conn);
}
