// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs a connection's state machine: looks each CM event up in proto/cm.c, and
 * carries out the action, under the connection's mutex. Workers call it for the
 * events that were raised, and iwcm/ and rendezvous/ for what the consumer
 * asks.
 */
#include <linux/sched/mm.h>

#include "conn/conn.h"
#include "conn/trace.h"

/* How long the peer gets to read a Terminate and close. */
#define TERMINATE_TIMEOUT_MS 1000

static int open_data_path(struct weft_conn *conn)
{
	struct weft_qp *qp = conn->qp;
	int err;

	err = weft_rdmap_open(&conn->rdmap, qp, conn->stream, conn->initiator);
	if (err) {
		/*
		 * The consumer's accept still succeeds, so it may post. In the
		 * error state those WQEs are flushed, instead of being refused.
		 */
		weft_qp_set_state(qp, IB_QPS_ERR);
		return err;
	}
	conn->stream->close_timeout_ms = conn->settings.close_timeout_ms;
	/* The name is copied, since an offload module can go before @conn does. */
	strscpy(conn->transport, conn->stream->ops->name,
		sizeof(conn->transport));
	weft_count(conn->link, WEFT_OFFLOADED, weft_is_offloaded(conn->stream));

	mutex_lock(&qp->send_mutex);
	qp->sender = &conn->rdmap.sender;
	conn->ops->open(conn);
	mutex_unlock(&qp->send_mutex);

	/* Pairs with the acquire in weft_conn_is_open(). */
	smp_store_release(&conn->open, true);
	return 0;
}

static void start_traffic(struct weft_conn *conn)
{
	weft_conn_resume_if_paused(conn);
	weft_qp_kick(conn->qp);
}

/*
 * The initiator has an MPA reply that accepts. If it cannot agree to it, it still
 * opens the data path, in order to send a Terminate.
 */
static void confirm(struct weft_conn *conn)
{
	struct weft_rdmap *rdmap = &conn->rdmap;
	enum weft_fault fault;
	int err;

	weft_conn_drop_deadline(conn);
	fault = weft_start_settle(&conn->handshake.wanted,
				  &conn->handshake.peer, &rdmap->agreed);
	if (fault) {
		rdmap->agreed.rtr = WEFT_RTR_NONE;
		rdmap->rx.broken = true;
		weft_rdmap_fault(rdmap, fault, NULL, false);
	}
	err = open_data_path(conn);
	if (!err && !fault)
		err = weft_report_established(conn);
	if (err)
		weft_conn_break(conn, err, NULL);
	else
		start_traffic(conn);
}

/*
 * A request that cannot be passed on stays on the half-open list until its
 * teardown, so that the listener's removal still waits for it.
 */
static void pass_request(struct weft_conn *conn)
{
	if (conn->ops->request(conn))
		weft_conn_raise(conn, WEFT_EV_REJECT);
	else
		weft_half_open_remove(conn);
}

/*
 * The responder's consumer accepts. Once its call succeeds, iw_cm expects
 * ESTABLISHED, so that is reported even if the connection breaks at once.
 */
static void accept(struct weft_conn *conn)
{
	const struct weft_conn_ops *ops = conn->ops;
	int err;

	if (ops->unpublish)
		ops->unpublish(conn);
	weft_half_open_remove(conn);
	if (conn->options_changed)
		weft_conn_reattach(conn);
	weft_handshake_reply(conn, false);
	/* If the initiator owes us a first frame, the deadline applies to that. */
	if (conn->rdmap.agreed.rtr || ops->up_on_first_frame)
		weft_conn_set_deadline(conn, conn->settings.setup_timeout_ms);
	else
		weft_conn_drop_deadline(conn);
	err = open_data_path(conn);
	if (!ops->up_on_first_frame)
		weft_report_established(conn);
	if (err)
		weft_conn_break(conn, err, NULL);
	else
		start_traffic(conn);
}

/*
 * Records a cause for the events that end a connection without having recorded
 * one.
 */
static void note_cause(struct weft_conn *conn, enum weft_cm_event event)
{
	if (event == WEFT_EV_TIMEOUT)
		weft_conn_note(conn, -ETIMEDOUT, "timed out");
	else if (event == WEFT_EV_FIN && !conn->established)
		weft_conn_note(conn, -ECONNRESET, "closed by the peer");
	else if (event == WEFT_EV_EVICT)
		weft_conn_note(conn, -EBUSY, "the listener is full, or gone");
	else if (event >= WEFT_EV_CLOSE)
		weft_conn_note(conn, -ECANCELED, NULL);
}

static void act(struct weft_conn *conn, enum weft_cm_state from,
		enum weft_cm_action action)
{
	u32 timeout = conn->settings.setup_timeout_ms;

	switch (action) {
	case WEFT_DO_NOTHING:
		break;
	case WEFT_DO_DIAL:
		weft_conn_set_deadline(conn, timeout);
		weft_conn_dial(conn);
		break;
	case WEFT_DO_REDIAL:
		weft_conn_redial(conn);
		break;
	case WEFT_DO_FALL_BACK:
		weft_conn_fall_back(conn);
		break;
	case WEFT_DO_ATTACH:
		weft_conn_set_deadline(conn, timeout);
		weft_conn_attach(conn);
		break;
	case WEFT_DO_REQUEST:
		weft_handshake_request(conn);
		break;
	case WEFT_DO_PASS_REQUEST:
		weft_conn_set_deadline(conn, timeout);
		pass_request(conn);
		break;
	case WEFT_DO_ACCEPT:
		accept(conn);
		break;
	case WEFT_DO_CONFIRM:
		confirm(conn);
		break;
	case WEFT_DO_DROP_DEADLINE:
		weft_conn_drop_deadline(conn);
		if (conn->ops->up_on_first_frame)
			weft_report_established(conn);
		break;
	case WEFT_DO_DRAIN:
		weft_qp_set_state(conn->qp, IB_QPS_SQD);
		weft_conn_set_deadline(conn, timeout);
		weft_rdmap_close(&conn->rdmap);
		break;
	case WEFT_DO_TERMINATE:
		weft_qp_set_state(conn->qp, IB_QPS_ERR);
		weft_conn_set_deadline(conn, TERMINATE_TIMEOUT_MS);
		weft_rdmap_terminate(&conn->rdmap);
		break;
	case WEFT_DO_REJECT:
		weft_handshake_reply(conn, true);
		fallthrough;
	case WEFT_DO_CLOSE:
	case WEFT_DO_RESET:
		weft_conn_tear_down(conn, from, action == WEFT_DO_RESET);
		break;
	}
}

/* Handles one event. This is the only writer of the connection's state. */
static void step(struct weft_conn *conn, enum weft_cm_event event)
{
	struct weft_cm_move move = weft_cm_move(conn->state, event);
	enum weft_cm_state from = conn->state;
	unsigned int noio;

	lockdep_assert_held(&conn->mutex);

	if (move.action == WEFT_DO_NOTHING)
		return;
	trace_weft_cm(conn, event, move.next);
	conn->state = move.next;
	if (move.next == WEFT_CM_CLOSED)
		note_cause(conn, event);
	/*
	 * A storage client may reconnect while memory reclaim waits for its
	 * I/O, so our allocations must not start more I/O.
	 */
	noio = memalloc_noio_save();
	act(conn, from, move.action);
	memalloc_noio_restore(noio);
}

/* Handles the events that have been raised, in the order of their enum. */
static void catch_up(struct weft_conn *conn)
{
	unsigned long events;

	while ((events = READ_ONCE(conn->events))) {
		enum weft_cm_event event = __ffs(events);

		/*
		 * This is a full barrier, so step() sees what was written
		 * before the event was raised.
		 */
		if (test_and_clear_bit(event, &conn->events))
			step(conn, event);
	}
}

static void event_work(struct work_struct *work)
{
	struct weft_conn *conn = container_of(work, typeof(*conn), event_work);

	mutex_lock(&conn->mutex);
	catch_up(conn);
	mutex_unlock(&conn->mutex);
	weft_conn_put(conn);
}

/*
 * Handles any pending events and then @event, before it returns. The caller
 * holds a reference.
 */
void weft_conn_handle(struct weft_conn *conn, enum weft_cm_event event)
{
	mutex_lock(&conn->mutex);
	catch_up(conn);
	step(conn, event);
	mutex_unlock(&conn->mutex);
}

/* Handles any pending events. Returns true if the connection is then closed. */
bool weft_conn_is_closed(struct weft_conn *conn)
{
	bool closed;

	mutex_lock(&conn->mutex);
	catch_up(conn);
	closed = conn->state == WEFT_CM_CLOSED;
	mutex_unlock(&conn->mutex);
	return closed;
}

/*
 * Aborts the connection, unless its state comes after @latest in enum
 * weft_cm_state. Returns true if the connection is closed, for that reason or
 * any other.
 */
bool weft_conn_withdraw(struct weft_conn *conn, enum weft_cm_state latest)
{
	bool gone;

	mutex_lock(&conn->mutex);
	catch_up(conn);
	if (conn->state <= latest)
		step(conn, WEFT_EV_ABORT);
	gone = conn->state == WEFT_CM_CLOSED;
	mutex_unlock(&conn->mutex);
	return gone;
}

/*
 * Handles only CONNECT. Handling CONNECTED too would send this MPA request
 * ahead of earlier ones that wait on weft_handshake_wq.
 */
static void dial_work(struct work_struct *work)
{
	struct weft_conn *conn = container_of(work, typeof(*conn), dial_work);

	/*
	 * Before the dial, only an abort or a disconnect can hold the mutex.
	 * There is then nothing to dial, and waiting would hold up all other
	 * dials.
	 */
	if (mutex_trylock(&conn->mutex)) {
		step(conn, WEFT_EV_CONNECT);
		mutex_unlock(&conn->mutex);
	}
	weft_conn_put(conn);
}

static void raise_for_rdmap(struct weft_rdmap *rdmap, enum weft_cm_event event)
{
	weft_conn_raise(container_of(rdmap, struct weft_conn, rdmap), event);
}

/*
 * @conn is zeroed. It starts with one reference, which teardown drops. Until it
 * has a stream or a QP, the caller may drop that instead.
 */
void weft_conn_init(struct weft_conn *conn, const struct weft_conn_ops *ops,
		    struct weft_link *link, struct net *net)
{
	kref_init(&conn->ref);
	conn->ops = ops;
	conn->link = link;
	conn->net = get_net(net);
	spin_lock(&link->settings_lock);
	conn->settings = link->settings;
	spin_unlock(&link->settings_lock);
	INIT_WORK(&conn->dial_work, dial_work);
	INIT_WORK(&conn->event_work, event_work);
	weft_conn_init_deadline(conn);
	mutex_init(&conn->mutex);
	weft_handshake_init(conn);
	weft_rdmap_init(&conn->rdmap, link, &conn->settings, raise_for_rdmap);
}

/*
 * Gives the connection its QP, and what to send in its MPA frame. An initiator
 * calls this before it dials. Fails if there is too much private data.
 */
int weft_conn_bind(struct weft_conn *conn,
		   const struct weft_conn_params *params)
{
	int err;

	lockdep_assert_held(&params->qp->control);

	err = weft_handshake_set_data(conn, params->data, params->data_length);
	if (err)
		return err;
	conn->handshake.wanted.ird = min_t(u32, params->ird, WEFT_MAX_READS);
	conn->handshake.wanted.ord = min_t(u32, params->ord, WEFT_MAX_READS);
	conn->qp = params->qp;
	conn->ops->bind(conn, params->context);
	weft_qp_set_conn(conn->qp, conn);
	return 0;
}

/* Returns -ECONNRESET if the initiator has gone, or the request has timed out. */
int weft_conn_accept(struct weft_conn *conn,
		     const struct weft_conn_params *params)
{
	int err = -ECONNRESET;

	mutex_lock(&conn->mutex);
	catch_up(conn);
	if (conn->state == WEFT_CM_AWAIT_ACCEPT)
		err = weft_conn_bind(conn, params);
	if (!err)
		step(conn, WEFT_EV_ACCEPT);
	mutex_unlock(&conn->mutex);
	return err;
}

/*
 * With too much private data this returns an error, but still rejects the
 * request, without the data.
 */
int weft_conn_reject(struct weft_conn *conn, const void *data, u32 length)
{
	int err = 0;

	mutex_lock(&conn->mutex);
	catch_up(conn);
	if (conn->state == WEFT_CM_AWAIT_ACCEPT)
		err = weft_handshake_set_data(conn, data, length);
	step(conn, WEFT_EV_REJECT);
	mutex_unlock(&conn->mutex);
	return err;
}
