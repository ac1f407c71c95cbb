// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds a QP's peer. From RTR on it listens, and from RTS on it also dials,
 * until a connection has been made. Once that has been used, there is no other.
 */
#include <rdma/ib_addr.h>

#include "conn/rendezvous.h"

/* A peer dials when it reaches RTS, so only waiting work is cause to hurry. */
#define IDLE_BACKOFF HZ
#define MAX_IDLE_BACKOFF (64 * HZ)
#define PRESSED_BACKOFF (HZ / 50)
#define MAX_PRESSED_BACKOFF (4 * HZ)
#define DIALS_PER_PATIENCE 16
#define MIN_DIALS_PER_PATIENCE 4

struct sockaddr_storage
weft_rendezvous_address(const struct weft_rendezvous *rv,
			const union ib_gid *gid, u16 port)
{
	struct sockaddr_storage address = {};
	struct sockaddr_in6 *v6 = (void *)&address;

	rdma_gid2ip((struct sockaddr *)&address, gid);
	((struct sockaddr_in *)&address)->sin_port = htons(port);
	if (address.ss_family == AF_INET6 &&
	    rdma_link_local_addr(&v6->sin6_addr))
		v6->sin6_scope_id = READ_ONCE(rv->qp->link->netdev->ifindex);
	return address;
}

/* Decides between two dials that cross. Zero for a QP that names itself. */
static int compare_with_peer(const struct weft_rendezvous *rv)
{
	return memcmp(&rv->gid, &rv->peer_gid, sizeof(rv->gid)) ?:
		       (int)(rv->hello.from_qp - rv->hello.to_qp);
}

struct weft_conn *weft_rendezvous_new_conn(struct weft_link *link,
					   struct net *net)
{
	struct weft_conn *conn = weft_conn_create(link, net);

	if (conn) {
		conn->rendezvous = true;
		conn->handshake.wishes.revision = 2;
		conn->handshake.wishes.rtr = WEFT_RTR_NONE;
	}
	return conn;
}

/* Our ORD is applied later, since a responder may not be in RTS yet. */
static int join(struct weft_rendezvous *rv, struct weft_conn *conn)
{
	struct weft_qp *qp = rv->qp;
	u8 data[WEFT_HELLO];
	struct iw_cm_conn_param param = {
		.private_data = data,
		.private_data_len = sizeof(data),
		.ird = qp->attr.max_dest_rd_atomic,
		.ord = WEFT_MAX_READS,
	};

	conn->tos = qp->attr.ah_attr.grh.traffic_class;
	conn->options_changed = conn->tos;
	conn->handshake.hello = rv->hello;
	if (conn->initiator)
		conn->handshake.hello.send_psn = qp->attr.sq_psn;
	weft_hello_encode(&conn->handshake.hello, data);
	return conn->initiator ? weft_conn_adopt(conn, qp, NULL, &param) :
				 weft_conn_accept(conn, qp, NULL, &param);
}

static void dial(struct weft_rendezvous *rv)
{
	struct weft_conn *conn = weft_rendezvous_new_conn(rv->qp->link,
							  rv->net);

	if (!conn)
		return;
	conn->initiator = true;
	conn->vrf = weft_link_vrf(rv->qp->link, rv->net, 0);
	conn->to_self = !compare_with_peer(rv);
	conn->local = weft_rendezvous_address(rv, &rv->gid, 0);
	conn->remote = weft_rendezvous_address(rv, &rv->peer_gid, rv->port);
	if (!join(rv, conn)) {
		weft_conn_get(conn);
		weft_conn_handle(conn, WEFT_EV_CONNECT);
	}
	weft_conn_put(conn);
}

/* Is it without a connection, once a dial up to @latest has been withdrawn? */
static bool is_alone(struct weft_qp *qp, enum weft_cm_state latest)
{
	struct weft_conn *conn = weft_qp_get_conn(qp);
	bool gone;

	if (!conn)
		return true;
	gone = weft_conn_withdraw(conn, latest);
	weft_conn_put(conn);
	return gone;
}

/* Of two requests that are both under way, the lower end's wins. */
static void answer(struct weft_rendezvous *rv)
{
	struct xarray *waiting = &rv->qp->link->waiting;
	bool lower = compare_with_peer(rv) < 0;
	struct weft_conn *conn;

	xa_lock(waiting);
	conn = rv->offer;
	rv->offer = NULL;
	xa_unlock(waiting);
	if (!conn)
		return;
	if (!rv->door ||
	    !is_alone(rv->qp,
		      lower ? WEFT_CM_CONNECTING : WEFT_CM_AWAIT_REPLY) ||
	    READ_ONCE(rv->met) || READ_ONCE(rv->qp->state) == IB_QPS_ERR ||
	    join(rv, conn))
		weft_conn_reject(conn, NULL, 0);
	weft_conn_put(conn);
}

/* Returns what is wrong with a request for @rv's QP, or NULL. */
static const char *objection(const struct weft_rendezvous *rv,
			     struct weft_conn *conn)
{
	static const char *const causes[] = {
		[WEFT_HELLO_WRONG_QP] = "the QP waits for another QP number",
		[WEFT_HELLO_WRONG_PSN] = "the QP waits for another PSN",
	};
	union ib_gid gid;

	rdma_ip2gid((struct sockaddr *)&conn->remote, &gid);
	if (conn->lobby != &rv->door->lobby ||
	    memcmp(&gid, &rv->peer_gid, sizeof(gid)))
		return "the QP waits for another GID";
	return causes[weft_hello_judge(&rv->hello, &conn->handshake.peer_hello,
				       false)];
}

/* The answer needs the QP's mutex, which comes before the connection's. */
int weft_rendezvous_offer(struct weft_lobby *lobby, struct weft_conn *conn)
{
	struct weft_hello *hello = &conn->handshake.peer_hello;
	struct xarray *waiting = &conn->link->waiting;
	const char *cause = "no valid hello";
	struct weft_rendezvous *rv = NULL;
	bool taken;

	xa_lock(waiting);
	if (weft_hello_decode(hello, &conn->handshake.peer)) {
		rv = xa_load(waiting, hello->to_qp);
		cause = rv ? objection(rv, conn) : NULL;
	}
	taken = rv && !cause && !rv->offer;
	if (taken) {
		weft_conn_get(conn);
		rv->offer = conn;
		queue_work(weft_control_wq, &rv->answer_work);
	}
	xa_unlock(waiting);

	if (cause)
		weft_conn_note(conn, -EPROTO, cause);
	return taken ? 0 : -ECONNREFUSED;
}

static void stop_waiting(struct weft_rendezvous *rv)
{
	struct weft_door *door = rv->door;

	if (!door)
		return;
	xa_erase(&rv->qp->link->waiting, rv->hello.from_qp);
	rv->door = NULL;
	answer(rv);
	weft_door_close(door);
}

/* A QP that names itself has nobody to listen for. */
static int start_waiting(struct weft_rendezvous *rv)
{
	struct sockaddr_storage address = weft_rendezvous_address(rv, &rv->gid,
								  rv->port);
	struct weft_link *link = rv->qp->link;
	struct weft_door *door;
	int err;

	if (rv->door || !compare_with_peer(rv))
		return 0;
	door = weft_door_open(link, rv->net, &address);
	if (IS_ERR(door))
		return PTR_ERR(door);
	rv->door = door;
	err = xa_insert(&link->waiting, rv->hello.from_qp, rv, GFP_KERNEL);
	if (err)
		stop_waiting(rv);
	return err;
}

static unsigned long max_backoff(const struct weft_rendezvous *rv,
				 unsigned long patience)
{
	if (!rv->pressed)
		return MAX_IDLE_BACKOFF;
	if (!patience)
		return MAX_PRESSED_BACKOFF;
	return min_t(unsigned long, patience / DIALS_PER_PATIENCE,
		     MAX_PRESSED_BACKOFF);
}

/* However many QPs wait, together they dial about as often as one in a hurry. */
static unsigned long pause_after_dial(const struct weft_rendezvous *rv,
				      unsigned long patience)
{
	unsigned long share =
		rv->door ? READ_ONCE(rv->door->users) * PRESSED_BACKOFF : 0;

	if (patience)
		share = min(share, patience / MIN_DIALS_PER_PATIENCE);
	return max(rv->backoff, share);
}

/* A request has begun to wait. */
void weft_rendezvous_press(struct weft_rendezvous *rv)
{
	rv->pressed = true;
	rv->deadline = jiffies + weft_rendezvous_patience(rv->qp);
	rv->next_dial = jiffies;
	rv->backoff = PRESSED_BACKOFF;
}

static void wake_at(struct weft_rendezvous *rv, unsigned long when)
{
	/* Not mod_delayed_work(), which would put off a kick. */
	queue_delayed_work(weft_rendezvous_wq, &rv->work,
			   max_t(long, when - jiffies, 1));
}

/* A connection that is under way kicks the work when it ends. */
static void plan(struct weft_rendezvous *rv, bool dialling)
{
	unsigned long patience = READ_ONCE(rv->pressed) ?
					 weft_rendezvous_patience(rv->qp) :
					 0;

	if (dialling && time_after_eq(jiffies, rv->next_dial)) {
		rv->next_dial = jiffies + pause_after_dial(rv, patience);
		rv->backoff = min(2 * rv->backoff, max_backoff(rv, patience));
		dial(rv);
	}
	if (dialling && !(patience && time_before(rv->deadline, rv->next_dial)))
		wake_at(rv, rv->next_dial);
	else if (patience && !READ_ONCE(rv->qp->sender))
		wake_at(rv, rv->deadline);
}

static void heed_timeout(struct weft_qp *qp)
{
	struct weft_conn *conn = weft_qp_get_conn(qp);

	if (conn) {
		weft_conn_heed_timeout(conn);
		weft_conn_put(conn);
	}
}

static void pursue(struct weft_rendezvous *rv)
{
	struct weft_qp *qp = rv->qp;
	enum ib_qp_state state;
	bool alone, met;

	if (READ_ONCE(qp->state) == IB_QPS_RTS &&
	    !weft_rendezvous_mind_requests(rv)) {
		weft_qp_fail(qp);
		return;
	}
	/* This waits for a teardown, so what is read next is its outcome. */
	alone = is_alone(qp, WEFT_CM_IDLE);
	state = READ_ONCE(qp->state);
	met = READ_ONCE(rv->met);
	/* It may have to wait again. If the port is taken, it can still dial. */
	if (met || state == IB_QPS_ERR)
		stop_waiting(rv);
	else
		start_waiting(rv);
	if (state != IB_QPS_RTS)
		return;
	if (met)
		heed_timeout(qp);
	plan(rv, alone && !met);
}

static void work(struct work_struct *work)
{
	struct weft_rendezvous *rv = container_of(work, typeof(*rv), work.work);

	mutex_lock(&rv->qp->control);
	if (rv->net)
		pursue(rv);
	mutex_unlock(&rv->qp->control);
}

static void answer_work(struct work_struct *work)
{
	struct weft_rendezvous *rv = container_of(work, typeof(*rv),
						  answer_work);

	mutex_lock(&rv->qp->control);
	answer(rv);
	mutex_unlock(&rv->qp->control);
}

static void alarm(struct work_struct *work)
{
	struct weft_rendezvous *rv = container_of(work, typeof(*rv),
						  alarm.work);

	weft_qp_kick(rv->qp);
}

void weft_rendezvous_met(struct weft_qp *qp)
{
	WRITE_ONCE(qp->rendezvous->met, true);
	weft_rendezvous_kick(qp);
}

static struct weft_rendezvous *create(struct weft_qp *qp)
{
	struct weft_rendezvous *rv = kzalloc(sizeof(*rv), GFP_KERNEL_ACCOUNT);

	if (!rv)
		return NULL;
	rv->qp = qp;
	INIT_DELAYED_WORK(&rv->work, work);
	INIT_WORK(&rv->answer_work, answer_work);
	INIT_DELAYED_WORK(&rv->alarm, alarm);
	mutex_lock(&qp->send_mutex);
	qp->rendezvous = rv;
	mutex_unlock(&qp->send_mutex);
	return rv;
}

/* For the move to RTR, from @gid to the peer in @attr. */
int weft_rendezvous_start(struct weft_qp *qp, const union ib_gid *gid,
			  const struct ib_qp_attr *attr)
{
	struct weft_rendezvous *rv = qp->rendezvous ?: create(qp);
	int err;

	lockdep_assert_held(&qp->control);

	if (!rv || weft_qp_note_dialler(qp))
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
	rv->pressed = false;
	rv->next_dial = jiffies;
	rv->backoff = IDLE_BACKOFF;
	rv->met = false;
	rv->cause = "no answer";

	rcu_read_lock();
	rv->net = maybe_get_net(dev_net(qp->link->netdev));
	rcu_read_unlock();
	if (!rv->net)
		return -ENODEV;
	err = start_waiting(rv);
	if (err)
		weft_rendezvous_stop(qp);
	return err;
}

/* Leaves a connection to the caller. */
void weft_rendezvous_stop(struct weft_qp *qp)
{
	lockdep_assert_held(&qp->control);

	if (!weft_rendezvous_is_on(qp))
		return;
	stop_waiting(qp->rendezvous);
	put_net(qp->rendezvous->net);
	qp->rendezvous->net = NULL;
}

/* It has been stopped, and the QP has no connection. */
void weft_rendezvous_free(struct weft_qp *qp)
{
	struct weft_rendezvous *rv = qp->rendezvous;

	if (!rv)
		return;
	mutex_lock(&qp->send_mutex);
	qp->rendezvous = NULL;
	mutex_unlock(&qp->send_mutex);
	cancel_delayed_work_sync(&rv->work);
	cancel_work_sync(&rv->answer_work);
	cancel_delayed_work_sync(&rv->alarm);
	kfree(rv);
}
