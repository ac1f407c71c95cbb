// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* iw_cm's calls. None of them waits for the network. */
#include "conn/rendezvous.h"
#include "verbs/verbs.h"

/* iw_cm calls iw_add_ref next, which would be too late: see hold_qp(). */
static struct ib_qp *get_qp(struct ib_device *device, int number)
{
	struct weft_handle *handle = weft_handle_get(to_weft_link(device),
						     number);

	if (handle && handle->qp)
		return &handle->qp->ibqp;
	if (handle)
		weft_handle_put(handle);
	return NULL;
}

/* get_qp() has taken the reference. */
static void hold_qp(struct ib_qp *ibqp)
{
}

/* Called before iw_cm passes a CLOSE on, or when an id fails or is destroyed. */
static void put_qp(struct ib_qp *ibqp)
{
	struct weft_qp *qp = to_weft_qp(ibqp);

	if (READ_ONCE(qp->flush_on_close)) {
		mutex_lock(&qp->control);
		WRITE_ONCE(qp->flush_on_close, false);
		if (READ_ONCE(qp->state) == IB_QPS_ERR)
			weft_qp_fail(qp);
		mutex_unlock(&qp->control);
	}
	weft_handle_put(qp->handle);
}

/* The core takes any QP number from any process. */
static bool is_callers(const struct weft_qp *qp, struct iw_cm_id *id)
{
	const struct ib_umem *umem = qp->sq.ring.umem;

	if (umem)
		return umem->owning_mm == current->mm;
	return weft_rdma_id(id)->qp == &qp->ibqp || current->flags & PF_KTHREAD;
}

struct accept_wait {
	iw_cm_handler handler;
	struct completion established;
};

static int on_established(struct iw_cm_id *id, struct iw_cm_event *event)
{
	struct accept_wait *wait = id->provider_data;

	id->cm_handler = wait->handler;
	id->provider_data = NULL;
	complete(&wait->established);
	return id->cm_handler(id, event);
}

/*
 * As on InfiniBand, a kernel consumer's accept succeeds even if the client has
 * gone. Otherwise any peer could reach ksmbd's failure path, which deadlocks.
 */
static int accept_for_kernel(struct weft_conn *offer, struct weft_qp *qp,
			     struct iw_cm_id *id,
			     const struct iw_cm_conn_param *param)
{
	struct iw_cm_event event = { .event = IW_CM_EVENT_ESTABLISHED };
	int err = offer ? weft_conn_accept(offer, qp, id, param) : -ECONNRESET;

	if (err != -ECONNRESET)
		return err;
	err = id->event_handler(id, &event);
	if (err)
		return err;
	/* No flush yet: ksmbd goes on posting receives while they come back. */
	weft_qp_set_state(qp, IB_QPS_ERR);
	WRITE_ONCE(qp->flush_on_close, true);
	event.event = IW_CM_EVENT_CLOSE;
	id->event_handler(id, &event);
	return 0;
}

/*
 * iw_cm hits a BUG() if an id is rejected, or accepted again, between an accept
 * and its own handling of ESTABLISHED. So a process's call covers that time.
 * Kernel consumers accept from inside that very work queue, and cannot wait.
 */
static int accept(struct weft_conn *offer, struct weft_qp *qp,
		  struct iw_cm_id *id, const struct iw_cm_conn_param *param)
{
	struct accept_wait wait = { .handler = id->cm_handler };
	int err;

	if (qp->domain.kernel)
		return accept_for_kernel(offer, qp, id, param);
	if (!offer)
		return -ECONNRESET;

	init_completion(&wait.established);
	id->provider_data = &wait;
	id->cm_handler = on_established;
	err = weft_conn_accept(offer, qp, id, param);
	if (!err) {
		wait_for_completion(&wait.established);
		return 0;
	}
	id->cm_handler = wait.handler;
	id->provider_data = NULL;
	return err;
}

/* When @accepting, @offer is NULL if the request has lapsed. */
static int join(struct iw_cm_id *id, const struct iw_cm_conn_param *param,
		bool accepting, struct weft_conn *offer)
{
	struct ib_qp *ibqp = get_qp(id->device, param->qpn);
	struct weft_qp *qp;
	int err;

	if (!ibqp)
		return -EINVAL;
	qp = to_weft_qp(ibqp);

	mutex_lock(&qp->control);
	if (!is_callers(qp, id))
		err = -EPERM;
	else if (READ_ONCE(qp->conn) || weft_rendezvous_is_on(qp))
		err = -EISCONN;
	else if (qp->destroyed || READ_ONCE(qp->state) > IB_QPS_RTR)
		err = -EINVAL;
	else if (accepting)
		err = accept(offer, qp, id, param);
	else
		err = weft_conn_connect(qp, id, param);
	mutex_unlock(&qp->control);
	weft_handle_put(qp->handle);
	return err;
}

static int cm_connect(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	return join(id, param, false, NULL);
}

static struct weft_conn *get_offer(struct iw_cm_id *id)
{
	return weft_offer_get(to_weft_link(id->device),
			      (unsigned long)id->provider_data);
}

static int cm_accept(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	struct weft_conn *offer = get_offer(id);
	int err = join(id, param, true, offer);

	if (!offer)
		return err;
	/* After a failed accept, iw_cm passes on no reject. */
	if (err)
		weft_conn_reject(offer, NULL, 0);
	weft_conn_put(offer);
	return err;
}

static int cm_reject(struct iw_cm_id *id, const void *data, u8 length)
{
	struct weft_conn *offer = get_offer(id);
	int err;

	if (!offer)
		return 0;
	err = weft_conn_reject(offer, data, length);
	weft_conn_put(offer);
	return err;
}

/* rdma_cm's, and the same for every listener. */
static iw_cm_handler request_handler;

/*
 * With iwpmd running, iw_cm gives a request the family of its listener, and so
 * turns an IPv4 client's destination into [::]. The id still has what we said.
 */
static int on_dual_stack_request(struct iw_cm_id *id, struct iw_cm_event *event)
{
	if (event->local_addr.ss_family != id->m_local_addr.ss_family) {
		id->local_addr = id->m_local_addr;
		event->local_addr = id->m_local_addr;
	}
	id->cm_handler = READ_ONCE(request_handler);
	return id->cm_handler(id, event);
}

static int cm_listen(struct iw_cm_id *id, int backlog)
{
	if (id->mapped && id->local_addr.ss_family == AF_INET6 && !id->afonly) {
		WRITE_ONCE(request_handler, id->cm_handler);
		id->cm_handler = on_dual_stack_request;
	}
	return weft_listener_create(to_weft_link(id->device), id);
}

static int cm_unlisten(struct iw_cm_id *id)
{
	weft_listener_destroy(id);
	return 0;
}

const struct ib_device_ops weft_cm_ops = {
	.iw_get_qp = get_qp,
	.iw_add_ref = hold_qp,
	.iw_rem_ref = put_qp,
	.iw_connect = cm_connect,
	.iw_accept = cm_accept,
	.iw_reject = cm_reject,
	.iw_create_listen = cm_listen,
	.iw_destroy_listen = cm_unlisten,
};
