// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One connection of a rendezvous: the exchange of hellos, by which it begins or
 * resumes an association. The other files of this folder call it from above, and
 * conn/ through rendezvous_ops.
 */
#include <linux/random.h>
#include <rdma/ib_addr.h>

#include "rendezvous/rendezvous.h"

#define WRONG_TYPE "one QP is RC and one is UC"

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
		v6->sin6_scope_id = rv->ifindex;
	return address;
}

/* Returns what is wrong with a request for @rv's QP, or NULL. */
static const char *check_request(const struct weft_rendezvous *rv,
				 struct weft_conn *conn)
{
	static const char *const causes[] = {
		[WEFT_HELLO_WRONG_QP] = "the QP waits for another QP number",
		[WEFT_HELLO_WRONG_PSN] = "the QP waits for another PSN",
		[WEFT_HELLO_WRONG_TYPE] = WRONG_TYPE,
	};
	union ib_gid gid;

	rdma_ip2gid((struct sockaddr *)&conn->remote, &gid);
	if (conn->half_open != &rv->listener->half_open ||
	    memcmp(&gid, &rv->peer_gid, sizeof(gid)))
		return "the QP waits for another GID";
	return causes[weft_hello_check(&rv->hello,
				       &to_weft_rendezvous_conn(conn)->peer_hello,
				       false)];
}

/*
 * The reject of a request that has only met another one says so, if its sender
 * would understand. Returns the length of that private data.
 */
static u32 busy_length(struct weft_conn *request)
{
	u16 features = to_weft_rendezvous_conn(request)->peer_hello.features;

	return features & WEFT_FEATURE_RECONNECT ?
		       sizeof(WEFT_REJECT_BUSY) - 1 :
		       0;
}

/*
 * Hands a request to the QP that its hello names. A worker answers it, since that
 * needs the QP's control mutex, which cannot be taken under the connection's.
 */
static int rendezvous_request(struct weft_conn *conn)
{
	struct weft_hello *hello = &to_weft_rendezvous_conn(conn)->peer_hello;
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
	else if (rv && !taken)
		weft_handshake_set_data(conn, WEFT_REJECT_BUSY,
					busy_length(conn));
	return taken ? 0 : -ECONNREFUSED;
}

static void rendezvous_bind(struct weft_conn *conn, void *hello)
{
	struct weft_rendezvous_conn *rc = to_weft_rendezvous_conn(conn);

	conn->tos = conn->qp->attr.ah_attr.grh.traffic_class;
	conn->options_changed = conn->tos || conn->qp->reserves;
	rc->hello = *(struct weft_hello *)hello;
	rc->assoc = conn->qp->rendezvous->assoc;
}

static const char *rendezvous_check_reply(struct weft_conn *conn)
{
	struct weft_rendezvous_conn *rc = to_weft_rendezvous_conn(conn);
	enum weft_hello_verdict verdict = WEFT_HELLO_WRONG_QP;

	if (weft_hello_decode(&rc->peer_hello, &conn->handshake.peer))
		verdict = weft_hello_check(&rc->hello, &rc->peer_hello, true);
	if (verdict == WEFT_HELLO_WRONG_TYPE)
		return WRONG_TYPE;
	if (verdict != WEFT_HELLO_FITS)
		return "the reply is not from that QP";
	if (!weft_assoc_reply_fits(&rc->assoc, &rc->peer_hello))
		return "the reply is not from the QP that it has met";
	return NULL;
}

static void rendezvous_open(struct weft_conn *conn)
{
	struct weft_rendezvous_conn *rc = to_weft_rendezvous_conn(conn);
	struct weft_rendezvous *rv = conn->qp->rendezvous;
	const struct weft_hello *peer = &rc->peer_hello;
	struct weft_rdmap *rdmap = &conn->rdmap;

	rc->opened_at = jiffies;
	rc->first_tail = conn->qp->sq.tail;
	rdmap->check_qp_access = true;
	weft_acks_init(rdmap, peer->features, conn->handshake.peer.ird,
		       peer->receive_psn);
	if (peer->features & WEFT_FEATURE_RECONNECT)
		rdmap->acks.host_heard_at = &rv->host->heard_at;
	/* A dial's reply can come between a QP's failure or reset and its abort. */
	if (rv->assoc.state == WEFT_ASSOC_STOPPED)
		weft_rdmap_disable(rdmap);
	else if (rv->previous)
		weft_rdmap_resume(rdmap, &rv->previous->rdmap);
	else if (conn->initiator)
		rdmap->acks.opening = rdmap->rx.broken ||
				      !weft_assoc_met_at_reply(peer);
	else if (weft_assoc_met_at_reply(&rc->hello))
		weft_assoc_meet(&rv->assoc, &rc->hello, peer);
	weft_rendezvous_drop_previous(rv);
}

static int rendezvous_established(struct weft_conn *conn)
{
	struct weft_rendezvous_conn *rc = to_weft_rendezvous_conn(conn);
	struct weft_rendezvous *rv = conn->qp->rendezvous;

	mutex_lock(&conn->qp->send_mutex);
	weft_assoc_meet(&rv->assoc, &rc->hello, &rc->peer_hello);
	mutex_unlock(&conn->qp->send_mutex);
	weft_count(conn->link, WEFT_RECONNECTS, conn->rdmap.acks.resumed);
	weft_rendezvous_kick(rv);
	return 0;
}

static void rendezvous_free(struct weft_conn *conn)
{
	kfree(to_weft_rendezvous_conn(conn));
}

static const struct weft_conn_ops rendezvous_ops = {
	/* Until its first frame, an initiator may drop a dial that has crossed. */
	.up_on_first_frame = true,
	.fin_with_reject = true,
	.acked = true,

	.request = rendezvous_request,
	.bind = rendezvous_bind,
	.check_reply = rendezvous_check_reply,
	.open = rendezvous_open,
	.established = rendezvous_established,
	.detach = weft_rendezvous_detach,
	.free = rendezvous_free,
};

struct weft_conn *weft_rendezvous_create_conn(struct weft_link *link,
					      struct net *net)
{
	struct weft_rendezvous_conn *rc = kzalloc(sizeof(*rc), GFP_KERNEL);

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
	u8 data[WEFT_HELLO_WITH_TOKENS];
	struct weft_conn_params params = {
		.qp = rv->qp,
		.data = data,
		.ird = rv->qp->attr.max_dest_rd_atomic,
		.ord = WEFT_MAX_READS,
		.context = &hello,
	};

	if (conn->initiator) {
		hello.send_psn = rv->qp->attr.sq_psn;
		weft_assoc_request(&rv->assoc, &hello, get_random_u64());
	} else {
		weft_assoc_reply(&rv->assoc,
				 &to_weft_rendezvous_conn(conn)->peer_hello,
				 &hello, get_random_u64());
	}
	params.data_length = weft_hello_encode(&hello, data);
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
	rv->refused = false;
	conn->initiator = true;
	conn->vrf = weft_link_vrf(rv->qp->link, rv->net, rv->ifindex);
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

static unsigned int judge(struct weft_rendezvous *rv, struct weft_conn *request)
{
	unsigned int right;

	mutex_lock(&rv->qp->send_mutex);
	right = weft_assoc_judge(&rv->assoc,
				 &to_weft_rendezvous_conn(request)->peer_hello);
	mutex_unlock(&rv->qp->send_mutex);
	return READ_ONCE(rv->qp->state) == IB_QPS_ERR ? 0 : right;
}

/* The peer asks to resume, so it has lost any connection that we have open. */
static void break_open_conn(struct weft_rendezvous *rv)
{
	struct weft_conn *conn = weft_qp_get_conn(rv->qp);

	if (!conn)
		return;
	if (weft_conn_is_open(conn))
		weft_conn_break(conn, -ECONNRESET, "the peer has reconnected");
	weft_conn_put(conn);
}

/*
 * Returns true if @request is to be accepted, in which case the QP has no other
 * connection any more. When both ends have sent requests, the lower end's wins:
 * that end rejects the other's, and the higher end withdraws its own.
 */
static bool make_way(struct weft_rendezvous *rv, struct weft_conn *request)
{
	enum weft_cm_state latest = weft_rendezvous_compare(rv) < 0 ?
					    WEFT_CM_CONNECTING :
					    WEFT_CM_AWAIT_REPLY;
	unsigned int right;

	/* Any connection's end is handled first, since it changes the rights. */
	weft_rendezvous_withdraw(rv, WEFT_CM_IDLE);
	right = judge(rv, request);
	/* A request that has been withdrawn must not end a good connection. */
	if (!right || weft_conn_is_closed(request))
		return false;
	if (right == WEFT_MAY_RESUME)
		break_open_conn(rv);
	return weft_rendezvous_withdraw(rv, latest) && judge(rv, request);
}

/*
 * Might the QP accept @request at another time? A connection that has brought no
 * frame may be one that the peer has given up.
 */
static bool is_only_busy(struct weft_rendezvous *rv, struct weft_conn *request)
{
	struct weft_conn *conn = weft_qp_get_conn(rv->qp);
	bool unconfirmed = conn && !conn->initiator &&
			   !READ_ONCE(conn->rdmap.frame_received);

	if (conn)
		weft_conn_put(conn);
	return rv->listener && (unconfirmed || judge(rv, request));
}

/* Accepts or rejects the peer's request, if one has come. */
void weft_rendezvous_answer(struct weft_rendezvous *rv)
{
	struct xarray *listening = &rv->qp->link->listening_qps;
	struct weft_conn *conn;

	xa_lock(listening);
	conn = rv->conn_req;
	rv->conn_req = NULL;
	xa_unlock(listening);
	if (!conn)
		return;
	if (!rv->listener || !make_way(rv, conn) || join(rv, conn))
		weft_conn_reject(conn, WEFT_REJECT_BUSY,
				 is_only_busy(rv, conn) ? busy_length(conn) :
							  0);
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
