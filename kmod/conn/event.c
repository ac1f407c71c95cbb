// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A connection's references, and the queuing of its CM events and its deadline.
 * Any file of conn/, and rdmap/ through a callback, raises events here.
 * control.c handles them in a worker.
 */
#include "conn/conn.h"

static void release(struct kref *ref)
{
	struct weft_conn *conn = container_of(ref, struct weft_conn, ref);

	put_net(conn->net);
	weft_rdmap_exit(&conn->rdmap);
	conn->ops->free(conn);
}

void weft_conn_put(struct weft_conn *conn)
{
	kref_put(&conn->ref, release);
}

/*
 * event_work goes on either of two workqueues, so two CPUs can run it at once,
 * and flush_work() may miss one. Each queuing therefore holds a reference, which
 * the work drops.
 */
static void queue_with_ref(struct weft_conn *conn, struct workqueue_struct *wq,
			   struct work_struct *work)
{
	weft_conn_get(conn);
	if (!queue_work(wq, work))
		weft_conn_put(conn);
}

/*
 * Programs such as perftest pair their QPs by the order in which connect requests
 * arrive. These two events send a request and pass one on.
 */
static bool must_keep_order(const struct weft_conn *conn,
			    enum weft_cm_event event)
{
	return conn->ops->ordered &&
	       (event == WEFT_EV_CONNECTED ||
		(event == WEFT_EV_START_FRAME && !conn->initiator));
}

/*
 * Has a worker handle @event. Callable in any context. The caller must hold a
 * reference, or be a callback or work item that teardown waits for.
 */
void weft_conn_raise(struct weft_conn *conn, enum weft_cm_event event)
{
	set_bit(event, &conn->events);
	queue_with_ref(conn,
		       must_keep_order(conn, event) ? weft_handshake_wq :
						      weft_control_wq,
		       &conn->event_work);
}

/*
 * Dials in a worker, which has the privilege to choose any congestion control.
 * Dials are made in the order of these calls.
 */
void weft_conn_queue_dial(struct weft_conn *conn)
{
	queue_with_ref(conn, weft_dial_wq, &conn->dial_work);
}

static void deadline_work(struct work_struct *work)
{
	weft_conn_raise(container_of(work, struct weft_conn,
				     deadline_work.work),
			WEFT_EV_TIMEOUT);
}

void weft_conn_init_deadline(struct weft_conn *conn)
{
	INIT_DELAYED_WORK(&conn->deadline_work, deadline_work);
}

void weft_conn_drop_deadline(struct weft_conn *conn)
{
	cancel_delayed_work_sync(&conn->deadline_work);
	clear_bit(WEFT_EV_TIMEOUT, &conn->events);
}

/*
 * Raises WEFT_EV_TIMEOUT in @ms. Control workers wait for this work when they
 * cancel it, so it must not need a control worker itself.
 */
void weft_conn_set_deadline(struct weft_conn *conn, u32 ms)
{
	weft_conn_drop_deadline(conn);
	queue_delayed_work(weft_data_wq, &conn->deadline_work,
			   msecs_to_jiffies(ms));
}
