// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One connection of a rendezvous: the exchange of hellos, and what its end
 * means for the QP. unconnected.c and listen.c call it from above, and conn/
 * through rendezvous_ops.
 */
#include <rdma/ib_addr.h>

#include "rendezvous/rendezvous.h"

struct rendezvous_conn {
	struct weft_conn conn;
	struct weft_hello hello;
	struct weft_hello peer_hello;
};

static struct rendezvous_conn *to_rendezvous(struct weft_conn *conn)
{
	return container_of(conn, struct rendezvous_conn, conn);
}

/* Returns the socket address for @gid, which is ours or the peer's. */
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

/* Returns what is wrong with a request for @rv's QP, or NULL. */
static const char *check_request(const struct weft_rendezvous *rv,
				 struct weft_conn *conn)
{
	static const char *const causes[] = {
		[WEFT_HELLO_WRONG_QP] = "the QP waits for another QP number",
		[WEFT_HELLO_WRONG_PSN] = "the QP waits for another PSN",
	};
	union ib_gid gid;

	rdma_ip2gid((struct sockaddr *)&conn->remote, &gid);
	if (conn->half_open != &rv->listener->half_open ||
	    memcmp(&gid, &rv->peer_gid, sizeof(gid)))
		return "the QP waits for another GID";
	return causes[weft_hello_check(&rv->hello,
				       &to_rendezvous(conn)->peer_hello, false)];
}

/*
 * Hands a request to the QP that its hello names. A worker answers it, since that
 * needs the QP's control mutex, which cannot be taken under the connection's.
 */
static int rendezvous_request(struct weft_conn *conn)
{
	struct weft_hello *hello = &to_rendezvous(conn)->peer_hello;
	struct xarray *listening = &conn->link->listening_qps;
	const char *cause = "no valid hello";
	struct weft_rendezvous *rv = NULL;
	bool taken;

	xa_lock(listening);
	if (weft_hello_decode(hello, &conn->handshake.peer)) {
		rv = xa_load(listening, hello->to_qp);
		cause = rv ? check_request(rv, conn) : NULL;
	}
	taken = rv && !cause && !rv->conn_req;
	if (taken) {
		weft_conn_get(conn);
		rv->conn_req = conn;
		queue_work(weft_control_wq, &rv->answer_work);
	}
	xa_unlock(listening);

	if (cause)
		weft_conn_note(conn, -EPROTO, cause);
	return taken ? 0 : -ECONNREFUSED;
}

static void rendezvous_bind(struct weft_conn *conn, void *hello)
{
	conn->tos = conn->qp->attr.ah_attr.grh.traffic_class;
	conn->options_changed = conn->tos;
	to_rendezvous(conn)->hello = *(struct weft_hello *)hello;
}

static const char *rendezvous_check_reply(struct weft_conn *conn)
{
	struct rendezvous_conn *rc = to_rendezvous(conn);

	if (weft_hello_decode(&rc->peer_hello, &conn->handshake.peer) &&
	    weft_hello_check(&rc->hello, &rc->peer_hello, true) ==
		    WEFT_HELLO_FITS)
		return NULL;
	return "the reply is not from that QP";
}

static void rendezvous_open(struct weft_conn *conn)
{
	const struct weft_hello *peer = &to_rendezvous(conn)->peer_hello;

	conn->rdmap.check_qp_access = true;
	weft_acks_init(&conn->rdmap, peer->features, conn->handshake.peer.ird,
		       peer->receive_psn);
}

static int rendezvous_established(struct weft_conn *conn)
{
	struct weft_rendezvous *rv = conn->qp->rendezvous;

	WRITE_ONCE(rv->connected, true);
	weft_rendezvous_kick(rv);
	return 0;
}

/*
 * Does the QP outlast this connection's end? As on InfiniBand, a QP learns that
 * its peer has left only when a WQE times out. Programs that exit with messages
 * still on their way rely on that delay.
 */
static bool qp_survives(const struct weft_conn *conn)
{
	const struct weft_failure *failure = &conn->rdmap.failure;
	struct weft_qp *qp = conn->qp;

	/*
	 * This end aborted the connection, and that caller sets the QP's state.
	 */
	if (failure->error == -ECANCELED)
		return true;
	/* The QP, one of its WQEs or its CQ has failed, or we sent a Terminate. */
	if (READ_ONCE(qp->state) == IB_QPS_ERR || failure->completed ||
	    failure->error == -EOVERFLOW || failure->body_length)
		return false;
	/* A peer's Terminate or silence is fatal only to an outstanding WQE. */
	return !conn->established || !weft_sq_is_busy(&qp->sq) ||
	       (!failure->from_peer && failure->error != -ETIMEDOUT);
}

/* Hands the send queue of a surviving QP back to unconnected.c. */
static void return_qp(struct weft_rendezvous *rv, const struct weft_conn *conn)
{
	const struct weft_failure *failure = &conn->rdmap.failure;
	bool used = weft_acks_saw_request(&conn->rdmap);

	rv->qp->sender = NULL;
	/*
	 * If the connection carried no request, the peer's QP may be reset and
	 * connect again. Go back to listening and dialling.
	 */
	WRITE_ONCE(rv->connected, used);
	if (used)
		WRITE_ONCE(rv->wqe_waiting, false);
	if (failure->error != -ECANCELED)
		WRITE_ONCE(rv->cause, weft_failure_text(failure));
}

static bool rendezvous_detach(struct weft_conn *conn, bool *reset)
{
	const struct weft_failure *failure = &conn->rdmap.failure;
	struct weft_qp *qp = conn->qp;
	bool keep_qp;

	/* A peer dials until our QP is ready, so only bad requests are reported. */
	if (!qp)
		return failure->error != -EPROTO;
	if (conn->rdmap.frame_received && !conn->established)
		weft_report_established(conn);
	weft_conn_note(conn, -ECONNRESET, "closed by the peer");

	mutex_lock(&qp->send_mutex);
	if (qp->sender) {
		/*
		 * An orderly close lets TCP deliver this last Ack. But a WQE that
		 * will be reported as failed should not be delivered.
		 */
		weft_transmit_last_ack(&conn->rdmap);
		*reset = weft_sq_is_busy(&qp->sq) &&
			 (*reset || failure->error == -ECANCELED);
	}
	keep_qp = qp_survives(conn);
	if (keep_qp)
		return_qp(qp->rendezvous, conn);
	mutex_unlock(&qp->send_mutex);
	weft_rendezvous_kick(qp->rendezvous);
	return keep_qp;
}

static void rendezvous_free(struct weft_conn *conn)
{
	kfree(to_rendezvous(conn));
}

static const struct weft_conn_ops rendezvous_ops = {
	/* Until its first frame, an initiator may drop a dial that has crossed. */
	.up_on_first_frame = true,   .request = rendezvous_request,
	.bind = rendezvous_bind,     .check_reply = rendezvous_check_reply,
	.open = rendezvous_open,     .established = rendezvous_established,
	.detach = rendezvous_detach, .free = rendezvous_free,
};

struct weft_conn *weft_rendezvous_create_conn(struct weft_link *link,
					      struct net *net)
{
	struct rendezvous_conn *rc = kzalloc(sizeof(*rc), GFP_KERNEL);

	if (!rc)
		return NULL;
	weft_conn_init(&rc->conn, &rendezvous_ops, link, net);
	rc->conn.handshake.wanted.revision = 2;
	rc->conn.handshake.wanted.rtr = WEFT_RTR_NONE;
	return &rc->conn;
}

/*
 * Gives @conn the QP and its hello, and accepts it if we are the responder. The
 * ORD that we announce is the largest, since a responder may not be in RTS yet.
 */
static int join(struct weft_rendezvous *rv, struct weft_conn *conn)
{
	struct weft_hello hello = rv->hello;
	u8 data[WEFT_HELLO];
	struct weft_conn_params params = {
		.qp = rv->qp,
		.data = data,
		.data_length = sizeof(data),
		.ird = rv->qp->attr.max_dest_rd_atomic,
		.ord = WEFT_MAX_READS,
		.context = &hello,
	};

	if (conn->initiator)
		hello.send_psn = rv->qp->attr.sq_psn;
	weft_hello_encode(&hello, data);
	return conn->initiator ? weft_conn_bind(conn, &params) :
				 weft_conn_accept(conn, &params);
}

/* Makes one attempt to connect. If there is no memory, the next will do. */
void weft_rendezvous_dial(struct weft_rendezvous *rv)
{
	struct weft_conn *conn = weft_rendezvous_create_conn(rv->qp->link,
							     rv->net);

	if (!conn)
		return;
	conn->initiator = true;
	conn->vrf = weft_link_vrf(rv->qp->link, rv->net, 0);
	conn->to_self = !weft_rendezvous_compare(rv);
	conn->local = weft_rendezvous_address(rv, &rv->gid, 0);
	conn->remote = weft_rendezvous_address(rv, &rv->peer_gid, rv->port);
	if (!join(rv, conn)) {
		weft_conn_get(conn);
		weft_conn_handle(conn, WEFT_EV_CONNECT);
	}
	weft_conn_put(conn);
}

/*
 * Aborts the QP's dial if its state is no later than @latest, and waits for any
 * teardown that is under way. Returns true if the QP then has no connection.
 */
bool weft_rendezvous_withdraw(struct weft_rendezvous *rv,
			      enum weft_cm_state latest)
{
	struct weft_conn *conn = weft_qp_get_conn(rv->qp);
	bool gone;

	if (!conn)
		return true;
	gone = weft_conn_withdraw(conn, latest);
	weft_conn_put(conn);
	return gone;
}

/*
 * Accepts or rejects the peer's request, if one has come. When both ends have
 * sent requests, the lower end's wins: that end rejects the other's, and the
 * higher end withdraws its own.
 */
void weft_rendezvous_answer(struct weft_rendezvous *rv)
{
	struct xarray *listening = &rv->qp->link->listening_qps;
	enum weft_cm_state latest = weft_rendezvous_compare(rv) < 0 ?
					    WEFT_CM_CONNECTING :
					    WEFT_CM_AWAIT_REPLY;
	struct weft_conn *conn;

	xa_lock(listening);
	conn = rv->conn_req;
	rv->conn_req = NULL;
	xa_unlock(listening);
	if (!conn)
		return;
	if (!rv->listener || !weft_rendezvous_withdraw(rv, latest) ||
	    READ_ONCE(rv->connected) ||
	    READ_ONCE(rv->qp->state) == IB_QPS_ERR || join(rv, conn))
		weft_conn_reject(conn, NULL, 0);
	weft_conn_put(conn);
}

/* Keeps TCP from giving up before the ACK timeout of a QP that is in RTS. */
void weft_rendezvous_apply_timeout(struct weft_rendezvous *rv)
{
	struct weft_conn *conn = weft_qp_get_conn(rv->qp);

	if (!conn)
		return;
	mutex_lock(&conn->mutex);
	if (conn->state == WEFT_CM_ESTABLISHED && conn->open &&
	    weft_conn_extend_peer_timeout(conn, rv->qp->attr.retry_cnt)) {
		weft_conn_reattach(conn);
		/* A writable event is lost if it fell while it was detached. */
		weft_qp_kick(rv->qp);
	}
	mutex_unlock(&conn->mutex);
	weft_conn_put(conn);
}
