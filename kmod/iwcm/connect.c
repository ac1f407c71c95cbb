// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A connection that belongs to an iw_cm id: connect, accept, and the upcalls
 * that tell iw_cm how it fares. verbs/cm.c and listen.c call it from above, and
 * conn/ through iwcm_ops.
 */
#include "iwcm/iwcm.h"

/* Connect requests of one link that await accept or reject. */
#define MAX_CONN_REQS 4096

struct iwcm_conn {
	struct weft_conn conn;
	/* These are guarded by the connection's mutex. */
	struct iw_cm_id *id; /* NULL until it connects or accepts */
	u32 cookie; /* its index in the link's @conn_reqs, or zero */
};

static struct iwcm_conn *to_iwcm(struct weft_conn *conn)
{
	return container_of(conn, struct iwcm_conn, conn);
}

/*
 * iw_cm may drop a connect request without answering it, and may answer one that
 * has timed out. So it is given a cookie, and never a pointer.
 */
static int publish(struct weft_conn *conn)
{
	struct weft_link *link = conn->link;
	u32 *cookie = &to_iwcm(conn)->cookie;
	int err = -EBUSY;

	if (atomic_inc_return(&link->conn_req_count) <= MAX_CONN_REQS)
		err = xa_alloc_cyclic(&link->conn_reqs, cookie, conn,
				      XA_LIMIT(1, U32_MAX),
				      &link->next_conn_req, GFP_KERNEL);
	if (err >= 0)
		return 0;
	*cookie = 0;
	atomic_dec(&link->conn_req_count);
	return err;
}

static void iwcm_unpublish(struct weft_conn *conn)
{
	struct iwcm_conn *iwcm = to_iwcm(conn);

	lockdep_assert_held(&conn->mutex);

	if (!iwcm->cookie)
		return;
	atomic_dec(&conn->link->conn_req_count);
	xa_erase(&conn->link->conn_reqs, iwcm->cookie);
	iwcm->cookie = 0;
}

/* Returns the connection with a reference, or NULL if its request has lapsed. */
struct weft_conn *weft_iwcm_get_conn_req(struct weft_link *link,
					 unsigned long cookie)
{
	struct weft_conn *conn;

	xa_lock(&link->conn_reqs);
	conn = xa_load(&link->conn_reqs, cookie);
	if (conn)
		weft_conn_get(conn);
	xa_unlock(&link->conn_reqs);
	return conn;
}

/* Resets the connections whose requests are unanswered when the link goes. */
void weft_iwcm_abort_conn_reqs(struct weft_link *link)
{
	struct weft_conn *conn;
	unsigned long cookie;

	xa_for_each(&link->conn_reqs, cookie, conn) {
		conn = weft_iwcm_get_conn_req(link, cookie);
		if (conn) {
			weft_conn_handle(conn, WEFT_EV_ABORT);
			weft_conn_put(conn);
		}
	}
	/*
	 * A connection that has erased its own entry may still hold the table's
	 * lock. This takes that lock, so the link is not freed under it.
	 */
	xa_destroy(&link->conn_reqs);
}

static int iwcm_request(struct weft_conn *conn)
{
	const struct weft_iwcm_acceptor *acceptor =
		container_of(conn->half_open, struct weft_iwcm_acceptor,
			     half_open);
	const struct weft_start *request = &conn->handshake.peer;
	struct iw_cm_event event = {
		.event = IW_CM_EVENT_CONNECT_REQUEST,
		.local_addr = conn->local,
		.remote_addr = conn->remote,
		.private_data_len = min_t(u32, request->data_length, U8_MAX),
	};
	u16 ird, ord;
	int err;

	err = publish(conn);
	weft_start_peer_depths(&conn->handshake.wanted, request, &ird, &ord);
	event.ird = ird;
	event.ord = ord;
	event.provider_data = (void *)(unsigned long)to_iwcm(conn)->cookie;
	if (event.private_data_len)
		event.private_data = (void *)request->data;
	err = err ?: acceptor->id->event_handler(acceptor->id, &event);
	if (err)
		weft_conn_note(conn, -EBUSY, "the backlog is full");
	return err;
}

static void iwcm_bind(struct weft_conn *conn, void *context)
{
	struct iw_cm_id *id = context;
	int timeout = weft_cm_ack_timeout(id);

	id->add_ref(id);
	to_iwcm(conn)->id = id;
	if (timeout < 0)
		return;
	conn->qp->attr.timeout = min(timeout, WEFT_MAX_TIMER_CODE);
	conn->options_changed = weft_conn_extend_peer_timeout(conn,
							      WEFT_MAX_RETRIES);
}

/*
 * Can a greeting from a weft peer still arrive? An initiator can rely on one
 * only if its ready-to-receive message is a Read. A responder can get one after
 * any ready-to-receive message, or with MPA revision 1. See docs/extensions.md.
 */
static bool greeting_possible(const struct weft_conn *conn)
{
	const struct weft_mpa_agreed *agreed = &conn->rdmap.agreed;

	if (!conn->settings.extensions)
		return false;
	if (conn->initiator)
		return agreed->rtr == WEFT_RTR_READ;
	return agreed->rtr || agreed->revision == 1;
}

/* On iWARP the connection, not the consumer, takes the QP to RTS. */
static void iwcm_open(struct weft_conn *conn)
{
	struct weft_qp *qp = conn->qp;

	qp->attr.max_rd_atomic = conn->rdmap.agreed.ord;
	qp->attr.max_dest_rd_atomic = conn->rdmap.agreed.ird;
	weft_qp_allow_send_imm(qp, greeting_possible(conn));
	weft_qp_set_state(qp, IB_QPS_RTS);
}

/*
 * The event's IRD and ORD are the peer's view, as on InfiniBand. So its IRD is
 * our ORD, which is how many Reads the consumer may have outstanding.
 */
static int upcall(struct weft_conn *conn, enum iw_cm_event_type type,
		  int status, bool with_data)
{
	const struct weft_start *peer = &conn->handshake.peer;
	struct iw_cm_id *id = to_iwcm(conn)->id;
	struct iw_cm_event event = {
		.event = type,
		.status = status,
		.local_addr = conn->local,
		.remote_addr = conn->remote,
		.ird = conn->rdmap.agreed.ord,
		.ord = conn->rdmap.agreed.ird,
	};

	if (with_data && peer->data_length) {
		event.private_data = (void *)peer->data;
		event.private_data_len = min_t(u32, peer->data_length, U8_MAX);
	}
	return id->event_handler(id, &event);
}

/* This fails only if iw_cm has no memory for a copy of the private data. */
static int iwcm_established(struct weft_conn *conn)
{
	if (conn->initiator)
		return upcall(conn, IW_CM_EVENT_CONNECT_REPLY, 0, true);
	return upcall(conn, IW_CM_EVENT_ESTABLISHED, 0, false);
}

/*
 * An id cannot be destroyed until its connect has had a reply. So if iw_cm has no
 * memory for the private data of a rejection, the reply is repeated without it.
 */
static void report_connect_failure(struct weft_conn *conn, int error)
{
	bool rejected = conn->handshake.finished && conn->handshake.peer.reject;

	if (upcall(conn, IW_CM_EVENT_CONNECT_REPLY, error, rejected))
		upcall(conn, IW_CM_EVENT_CONNECT_REPLY, error, false);
}

/* Makes the last upcalls. iw_cm hits a BUG() at any that does not fit its state. */
static void iwcm_closed(struct weft_conn *conn)
{
	struct iw_cm_id *id = to_iwcm(conn)->id;
	int error = conn->rdmap.failure.error;

	if (!id)
		return;
	if (conn->established) {
		if (!error)
			upcall(conn, IW_CM_EVENT_DISCONNECT, 0, false);
		upcall(conn, IW_CM_EVENT_CLOSE, 0, false);
	} else {
		report_connect_failure(conn, error);
	}
	id->rem_ref(id);
	to_iwcm(conn)->id = NULL;
}

static void iwcm_free(struct weft_conn *conn)
{
	kfree(to_iwcm(conn));
}

static const struct weft_conn_ops iwcm_ops = {
	.ordered = true,
	.may_downgrade = true,
	.may_offload = true,
	.request = iwcm_request,
	.unpublish = iwcm_unpublish,
	.bind = iwcm_bind,
	.open = iwcm_open,
	.established = iwcm_established,
	.closed = iwcm_closed,
	.free = iwcm_free,
};

struct weft_conn *weft_iwcm_create_conn(struct weft_link *link, struct net *net)
{
	struct iwcm_conn *iwcm = kzalloc(sizeof(*iwcm), GFP_KERNEL);

	if (!iwcm)
		return NULL;
	weft_conn_init(&iwcm->conn, &iwcm_ops, link, net);
	return &iwcm->conn;
}

static struct weft_conn_params conn_params(struct weft_qp *qp,
					   struct iw_cm_id *id,
					   const struct iw_cm_conn_param *param)
{
	return (struct weft_conn_params){
		.qp = qp,
		.data = param->private_data,
		.data_length = param->private_data_len,
		.ird = param->ird,
		.ord = param->ord,
		.context = id,
	};
}

int weft_iwcm_connect(struct weft_qp *qp, struct iw_cm_id *id,
		      const struct iw_cm_conn_param *param)
{
	struct weft_conn_params params = conn_params(qp, id, param);
	struct weft_conn *conn;
	int err;

	conn = weft_iwcm_create_conn(qp->link, weft_cm_net(id));
	if (!conn)
		return -ENOMEM;
	conn->initiator = true;
	conn->tos = id->tos_set ? id->tos : 0;
	conn->local = id->m_local_addr;
	conn->remote = id->m_remote_addr;
	conn->vrf = weft_link_vrf(qp->link, conn->net, weft_cm_ifindex(id));
	err = weft_qp_prepare_to_dial(qp) ?: weft_conn_bind(conn, &params);
	if (err)
		weft_conn_put(conn);
	else
		weft_conn_queue_dial(conn);
	return err;
}

int weft_iwcm_accept(struct weft_conn *conn, struct weft_qp *qp,
		     struct iw_cm_id *id, const struct iw_cm_conn_param *param)
{
	struct weft_conn_params params = conn_params(qp, id, param);

	return weft_conn_accept(conn, &params);
}
