// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs the table in proto/cm.c, and holds the one teardown. */
#include <linux/sched/mm.h>

#include "conn/rendezvous.h"
#include "conn/trace.h"

/* How long the peer gets to read a Terminate and close. */
#define TERMINATE_TIMEOUT_MS 1000

static void release(struct kref *ref)
{
	struct weft_conn *conn = container_of(ref, struct weft_conn, ref);

	put_net(conn->net);
	kfree(conn->responses.slots);
	kfree(conn->rx.receive);
	kfree(conn);
}

void weft_conn_put(struct weft_conn *conn)
{
	kref_put(&conn->ref, release);
}

static void queue_holding(struct weft_conn *conn, struct workqueue_struct *wq,
			  struct work_struct *work)
{
	weft_conn_get(conn);
	if (!queue_work(wq, work))
		weft_conn_put(conn);
}

/* Callable in any context, until teardown has stopped the caller. */
void weft_conn_raise(struct weft_conn *conn, enum weft_cm_event event)
{
	/* Programs pair their QPs by the order in which requests arrive. */
	bool ordered = !conn->rendezvous &&
		       (event == WEFT_EV_CONNECTED ||
			(event == WEFT_EV_START_FRAME && !conn->initiator));

	set_bit(event, &conn->events);
	/* With two queues the work can run twice at once, and cannot be flushed. */
	queue_holding(conn, ordered ? weft_handshake_wq : weft_control_wq,
		      &conn->event_work);
}

static void deadline_work(struct work_struct *work)
{
	weft_conn_raise(container_of(work, struct weft_conn,
				     deadline_work.work),
			WEFT_EV_TIMEOUT);
}

static void drop_deadline(struct weft_conn *conn)
{
	cancel_delayed_work_sync(&conn->deadline_work);
	clear_bit(WEFT_EV_TIMEOUT, &conn->events);
}

/* On the data queue, as control work holds the mutex while it waits for this. */
static void set_deadline(struct weft_conn *conn, u32 ms)
{
	drop_deadline(conn);
	queue_delayed_work(weft_data_wq, &conn->deadline_work,
			   msecs_to_jiffies(ms));
}

static void set_goal(struct weft_conn *conn, enum weft_goal goal)
{
	struct weft_qp *qp = conn->qp;

	WRITE_ONCE(conn->closing, true);
	WRITE_ONCE(conn->deaf, goal == WEFT_GOAL_TERMINATE);
	conn->stream->ops->resume(conn->stream);

	mutex_lock(&qp->send_mutex);
	if (conn->tx.goal < goal ||
	    (conn->tx.goal == WEFT_GOAL_HALTED && goal == WEFT_GOAL_TERMINATE))
		conn->tx.goal = goal;
	/* At once, so that an abort right behind finds it with TCP. */
	if (weft_transmit(conn, SZ_128K) == WEFT_LEFT_OVER_BUDGET)
		weft_qp_kick(qp);
	mutex_unlock(&qp->send_mutex);
}

/* Could the peer turn out to be weft? See docs/extensions.md. */
static bool greeting_possible(const struct weft_conn *conn)
{
	if (!conn->settings.extensions)
		return false;
	if (conn->initiator)
		return conn->terms.rtr == WEFT_RTR_READ;
	return conn->terms.rtr || conn->terms.revision == 1;
}

static void take_to_rts(struct weft_conn *conn)
{
	struct weft_qp *qp = conn->qp;

	qp->attr.max_rd_atomic = conn->terms.ord;
	qp->attr.max_dest_rd_atomic = conn->terms.ird;
	weft_qp_allow_send_imm(qp, greeting_possible(conn));
	weft_qp_set_state(qp, IB_QPS_RTS);
}

static int open_data_path(struct weft_conn *conn)
{
	struct weft_qp *qp = conn->qp;
	int err;

	/* First, as a Terminate may be due whatever else fails. */
	weft_transmit_init(conn);
	err = weft_responses_init(conn) ?: weft_receive_init(conn);
	if (err) {
		/* An accept still succeeds, so posts must be taken and flushed. */
		weft_qp_set_state(qp, IB_QPS_ERR);
		return err;
	}
	conn->stream->close_timeout_ms = conn->settings.close_timeout_ms;
	/* A copy, as the engine's module may go before the connection does. */
	strscpy(conn->transport, conn->stream->ops->name,
		sizeof(conn->transport));
	weft_count(conn->link, WEFT_OFFLOADED, weft_is_offloaded(conn->stream));

	mutex_lock(&qp->send_mutex);
	qp->sender = conn;
	if (conn->rendezvous)
		weft_acks_init(conn);
	else
		take_to_rts(conn);
	mutex_unlock(&qp->send_mutex);

	/* Pairs with weft_conn_is_open(). */
	smp_store_release(&conn->open, true);
	return 0;
}

/* Anything that came behind the start frame has been left in the stream. */
static void start_traffic(struct weft_conn *conn)
{
	conn->stream->ops->resume(conn->stream);
	weft_qp_kick(conn->qp);
}

static void confirm(struct weft_conn *conn)
{
	enum weft_fault fault;
	int err;

	drop_deadline(conn);
	fault = weft_start_settle(&conn->handshake.wishes,
				  &conn->handshake.peer, &conn->terms);
	if (fault) {
		conn->terms.rtr = WEFT_RTR_NONE;
		conn->rx.broken = true;
		weft_conn_fault(conn, fault, NULL, false);
	}
	err = open_data_path(conn);
	if (!err && !fault)
		err = weft_report_up(conn);
	if (err)
		weft_conn_break(conn, err, NULL);
	else
		start_traffic(conn);
}

/* On failure the connection stays in its lobby until it is torn down. */
static void offer(struct weft_conn *conn)
{
	if (conn->lobby->offer(conn->lobby, conn))
		weft_conn_raise(conn, WEFT_EV_REJECT);
	else
		weft_lobby_leave(conn);
}

/* iw_cm is owed ESTABLISHED from here on, even if a CLOSE follows at once. */
static void accept(struct weft_conn *conn)
{
	int err;

	weft_listener_forget(conn);
	if (conn->options_changed)
		weft_conn_reattach(conn);
	weft_handshake_reply(conn, false);
	if (conn->terms.rtr || conn->rendezvous)
		set_deadline(conn, conn->settings.setup_timeout_ms);
	else
		drop_deadline(conn);
	err = open_data_path(conn);
	if (!conn->rendezvous)
		weft_report_up(conn);
	if (err)
		weft_conn_break(conn, err, NULL);
	else
		start_traffic(conn);
}

static void stop_qp(struct weft_conn *conn)
{
	struct weft_qp *qp = conn->qp;

	if (!conn->harmless)
		weft_qp_set_state(qp, IB_QPS_ERR);
	mutex_lock(&qp->send_mutex);
	qp->sender = NULL;
	if (conn->tx.unsent.length)
		put_page(conn->tx.unsent.page);
	weft_receive_stop(conn);
	mutex_unlock(&qp->send_mutex);
}

/* After the stream's release, so that a consumer never outruns stale data. */
static void flush_qp(struct weft_conn *conn)
{
	struct weft_qp *qp = conn->qp;

	if (conn->harmless)
		return;
	mutex_lock(&qp->send_mutex);
	weft_report_to_qp(conn);
	if (!READ_ONCE(qp->discarding))
		weft_qp_start_flushing(qp);
	mutex_unlock(&qp->send_mutex);
}

/*
 * A storage client whose QP is in error sends its writes again by another path.
 * If the old ones were still delivered, they could overwrite newer data.
 */
static bool holds_stale_data(struct weft_conn *conn)
{
	return conn->open && conn->qp->domain.kernel &&
	       !READ_ONCE(conn->qp->discarding) &&
	       conn->stream->ops->undelivered(conn->stream);
}

/*
 * The listener, the link and the QP each wait for the connections that they
 * can find, so those go on being valid until the last steps.
 */
static void tear_down(struct weft_conn *conn, enum weft_cm_state stage,
		      bool reset)
{
	struct weft_stream *stream = conn->stream;

	if (stream)
		stream->ops->detach(stream);
	drop_deadline(conn);
	if (conn->rendezvous)
		reset = weft_rendezvous_part(conn, reset);
	if (conn->qp)
		stop_qp(conn);
	if (stream)
		weft_stream_release(stream, reset || holds_stale_data(conn));
	conn->stream = NULL;
	if (conn->qp)
		flush_qp(conn);
	if (!conn->harmless)
		weft_report_failure(conn, stage);

	weft_listener_forget(conn);
	if (conn->qp)
		weft_qp_set_conn(conn->qp, NULL);
	conn->qp = NULL;
	if (conn->cm_id) {
		weft_report_down(conn);
		conn->cm_id->rem_ref(conn->cm_id);
		conn->cm_id = NULL;
	}
	/* The reference that it was created with. The caller has another. */
	weft_conn_put(conn);
}

/* Events that end a connection without having recorded a cause. */
static void note_cause(struct weft_conn *conn, enum weft_cm_event event)
{
	if (event == WEFT_EV_TIMEOUT)
		weft_conn_note(conn, -ETIMEDOUT, "timed out");
	else if (event == WEFT_EV_FIN && !conn->announced)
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
		set_deadline(conn, timeout);
		weft_conn_dial(conn);
		break;
	case WEFT_DO_REDIAL:
		weft_conn_redial(conn);
		break;
	case WEFT_DO_FALL_BACK:
		weft_conn_fall_back(conn);
		break;
	case WEFT_DO_PICK_UP:
		set_deadline(conn, timeout);
		weft_conn_attach(conn);
		break;
	case WEFT_DO_REQUEST:
		weft_handshake_request(conn);
		break;
	case WEFT_DO_OFFER:
		set_deadline(conn, timeout);
		offer(conn);
		break;
	case WEFT_DO_ACCEPT:
		accept(conn);
		break;
	case WEFT_DO_CONFIRM:
		confirm(conn);
		break;
	case WEFT_DO_DROP_DEADLINE:
		drop_deadline(conn);
		/* Until it has spoken, an initiator may withdraw. */
		if (conn->rendezvous)
			weft_report_up(conn);
		break;
	case WEFT_DO_DRAIN:
		weft_qp_set_state(conn->qp, IB_QPS_SQD);
		set_deadline(conn, timeout);
		set_goal(conn, WEFT_GOAL_CLOSE);
		break;
	case WEFT_DO_TERMINATE:
		weft_qp_set_state(conn->qp, IB_QPS_ERR);
		set_deadline(conn, TERMINATE_TIMEOUT_MS);
		set_goal(conn, WEFT_GOAL_TERMINATE);
		break;
	case WEFT_DO_REJECT:
		weft_handshake_reply(conn, true);
		fallthrough;
	case WEFT_DO_CLOSE:
	case WEFT_DO_RESET:
		tear_down(conn, from, action == WEFT_DO_RESET);
		break;
	}
}

/* The only place where the state changes. */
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
	/* Storage clients reconnect while memory is being reclaimed. */
	noio = memalloc_noio_save();
	act(conn, from, move.action);
	memalloc_noio_restore(noio);
}

static void catch_up(struct weft_conn *conn)
{
	unsigned long events;

	while ((events = READ_ONCE(conn->events))) {
		enum weft_cm_event event = __ffs(events);

		/* Orders what the event's sender wrote before what we read. */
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

/* Handles @event before it returns. The caller holds a reference. */
void weft_conn_handle(struct weft_conn *conn, enum weft_cm_event event)
{
	mutex_lock(&conn->mutex);
	catch_up(conn);
	step(conn, event);
	mutex_unlock(&conn->mutex);
}

/*
 * Aborts a dial that has got no further than @latest. Returns true if the
 * connection is gone, for that reason or any other.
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

/* It leaves the request to the handshake queue, or that could overtake others. */
static void dial_work(struct work_struct *work)
{
	struct weft_conn *conn = container_of(work, typeof(*conn), dial_work);

	/* Whoever else has it is closing, and must not hold up the queue. */
	if (mutex_trylock(&conn->mutex)) {
		step(conn, WEFT_EV_CONNECT);
		mutex_unlock(&conn->mutex);
	}
	weft_conn_put(conn);
}

/* Its first reference is dropped by teardown. */
struct weft_conn *weft_conn_create(struct weft_link *link, struct net *net)
{
	struct weft_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);

	if (!conn)
		return NULL;
	kref_init(&conn->ref);
	conn->link = link;
	conn->net = get_net(net);
	spin_lock(&link->settings_lock);
	conn->settings = link->settings;
	spin_unlock(&link->settings_lock);
	INIT_WORK(&conn->dial_work, dial_work);
	INIT_WORK(&conn->event_work, event_work);
	INIT_DELAYED_WORK(&conn->deadline_work, deadline_work);
	mutex_init(&conn->mutex);
	spin_lock_init(&conn->failure_lock);
	weft_handshake_init(conn);
	return conn;
}

/* A rendezvous has no @id. */
int weft_conn_adopt(struct weft_conn *conn, struct weft_qp *qp,
		    struct iw_cm_id *id, const struct iw_cm_conn_param *param)
{
	int err;

	lockdep_assert_held(&qp->control);

	err = weft_handshake_set_data(conn, param->private_data,
				      param->private_data_len);
	if (err)
		return err;
	conn->handshake.wishes.ird = min_t(u32, param->ird, WEFT_MAX_READS);
	conn->handshake.wishes.ord = min_t(u32, param->ord, WEFT_MAX_READS);
	conn->cm_id = id;
	conn->qp = qp;
	if (id) {
		id->add_ref(id);
		weft_conn_take_ack_timeout(conn, weft_cm_ack_timeout(id));
	}
	weft_qp_set_conn(qp, conn);
	return 0;
}

int weft_conn_connect(struct weft_qp *qp, struct iw_cm_id *id,
		      const struct iw_cm_conn_param *param)
{
	struct weft_conn *conn = weft_conn_create(qp->link, weft_cm_net(id));
	int err;

	if (!conn)
		return -ENOMEM;
	conn->initiator = true;
	conn->tos = id->tos_set ? id->tos : 0;
	conn->local = id->m_local_addr;
	conn->remote = id->m_remote_addr;
	conn->vrf = weft_link_vrf(qp->link, conn->net, weft_cm_ifindex(id));
	err = weft_qp_note_dialler(qp) ?: weft_conn_adopt(conn, qp, id, param);
	if (err)
		weft_conn_put(conn);
	else
		/* In the worker, which may set any congestion control. */
		queue_holding(conn, weft_dial_wq, &conn->dial_work);
	return err;
}

int weft_conn_accept(struct weft_conn *conn, struct weft_qp *qp,
		     struct iw_cm_id *id, const struct iw_cm_conn_param *param)
{
	int err = -ECONNRESET;

	mutex_lock(&conn->mutex);
	catch_up(conn);
	if (conn->state == WEFT_CM_OFFERED)
		err = weft_conn_adopt(conn, qp, id, param);
	if (!err)
		step(conn, WEFT_EV_ACCEPT);
	mutex_unlock(&conn->mutex);
	return err;
}

/* With too much private data, the request is still rejected, but without it. */
int weft_conn_reject(struct weft_conn *conn, const void *data, u32 length)
{
	int err = 0;

	mutex_lock(&conn->mutex);
	catch_up(conn);
	if (conn->state == WEFT_CM_OFFERED)
		err = weft_handshake_set_data(conn, data, length);
	step(conn, WEFT_EV_REJECT);
	mutex_unlock(&conn->mutex);
	return err;
}
