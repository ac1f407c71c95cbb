// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The driver's calls for iw_cm. They find and check the QP, and leave the rest
 * to iwcm/. None of them waits for the network.
 */
#include "iwcm/iwcm.h"
#include "quirks/iw_cm.h"
#include "rendezvous/rendezvous.h"
#include "verbs/verbs.h"

/*
 * Returns the QP with a reference. iw_cm takes its own only afterwards, through
 * iw_add_ref, and by then the QP could have been destroyed.
 */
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

/* This is iw_add_ref. get_qp() has taken the reference already. */
static void hold_qp(struct ib_qp *ibqp)
{
}

/*
 * iw_cm calls this before it passes a CLOSE on, and when an id fails or is
 * destroyed.
 */
static void put_qp(struct ib_qp *ibqp)
{
	struct weft_qp *qp = to_weft_qp(ibqp);

	if (READ_ONCE(qp->flush_deferred)) {
		mutex_lock(&qp->control);
		WRITE_ONCE(qp->flush_deferred, false);
		if (READ_ONCE(qp->state) == IB_QPS_ERR)
			weft_modify_to_error(qp);
		mutex_unlock(&qp->control);
	}
	weft_handle_put(qp->handle);
}

/*
 * Does @qp belong to the caller? The core passes on any QP number from any
 * process, unchecked.
 */
static bool is_callers(const struct weft_qp *qp, struct iw_cm_id *id)
{
	if (!qp->domain.kernel)
		return qp->sq.ring.pin->mm == current->mm;
	return weft_rdma_id(id)->qp == &qp->ibqp || current->flags & PF_KTHREAD;
}

/*
 * Moves the QP to error when a kernel consumer accepts a request whose
 * initiator has gone. put_qp() flushes the QP later, just before iw_cm reports
 * the close. After an earlier flush, ksmbd would post its receives again as
 * fast as they were flushed.
 */
static void fail_without_flush(struct ib_qp *ibqp)
{
	weft_qp_set_state(to_weft_qp(ibqp), IB_QPS_ERR);
	WRITE_ONCE(to_weft_qp(ibqp)->flush_deferred, true);
}

static int accept(struct weft_conn *conn, struct weft_qp *qp,
		  struct iw_cm_id *id, const struct iw_cm_conn_param *param)
{
	struct weft_accept_wait wait;
	int err = -ECONNRESET;

	if (qp->domain.kernel) {
		if (conn)
			err = weft_iwcm_accept(conn, qp, id, param);
		if (err == -ECONNRESET)
			err = weft_accept_lapsed(id, &qp->ibqp,
						 fail_without_flush);
	} else if (conn) {
		weft_accept_wait_begin(id, &wait);
		err = weft_iwcm_accept(conn, qp, id, param);
		weft_accept_wait_end(id, &wait, !err);
	}
	return err;
}

/*
 * Connects or accepts with the QP that @param names. When @accepting, @conn is
 * the request's connection, or NULL if the request has lapsed.
 */
static int join(struct iw_cm_id *id, const struct iw_cm_conn_param *param,
		bool accepting, struct weft_conn *conn)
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
		err = accept(conn, qp, id, param);
	else
		err = weft_iwcm_connect(qp, id, param);
	mutex_unlock(&qp->control);
	weft_handle_put(qp->handle);
	return err;
}

static int cm_connect(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	return join(id, param, false, NULL);
}

static struct weft_conn *get_conn_req(struct iw_cm_id *id)
{
	return weft_iwcm_get_conn_req(to_weft_link(id->device),
				      (unsigned long)id->provider_data);
}

static int cm_accept(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	struct weft_conn *conn = get_conn_req(id);
	int err = join(id, param, true, conn);

	if (!conn)
		return err;
	/*
	 * After a failed accept, iw_cm would not pass the consumer's reject on,
	 * so reject the request here.
	 */
	if (err)
		weft_conn_reject(conn, NULL, 0);
	weft_conn_put(conn);
	return err;
}

static int cm_reject(struct iw_cm_id *id, const void *data, u8 length)
{
	struct weft_conn *conn = get_conn_req(id);
	int err;

	if (!conn)
		return 0;
	err = weft_conn_reject(conn, data, length);
	weft_conn_put(conn);
	return err;
}

static int cm_listen(struct iw_cm_id *id, int backlog)
{
	weft_keep_request_family(id);
	return weft_iwcm_listen(to_weft_link(id->device), id);
}

static int cm_unlisten(struct iw_cm_id *id)
{
	weft_iwcm_unlisten(id);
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
