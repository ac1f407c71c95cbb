// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_modify_qp(), as the RDMA core calls it: InfiniBand's states and attributes,
 * and the moves to error and to RESET, which every QP has.
 */
#include "proto/hello.h"
#include "verbs/verbs.h"

/* Logs why the QP was not modified, and returns @err. */
int weft_modify_refuse(struct weft_qp *qp, int err, const char *cause)
{
	ibdev_info_ratelimited(qp->ibqp.device, "QP %u not modified: %s\n",
			       qp->ibqp.qp_num, cause);
	return err;
}

/* Returns what is out of range, or NULL. */
static const char *bad_attribute(const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_PATH_MTU && attr->path_mtu > IB_MTU_4096)
		return "path_mtu is above 4096";
	if (mask & IB_QP_PKEY_INDEX && attr->pkey_index)
		return "pkey_index is not 0";
	if (mask & IB_QP_DEST_QPN && attr->dest_qp_num > WEFT_NUMBER_MASK)
		return "dest_qp_num has more than 24 bits";
	if (mask & IB_QP_TIMEOUT && attr->timeout > WEFT_MAX_TIMER_CODE)
		return "timeout is above 31";
	if (mask & IB_QP_MAX_QP_RD_ATOMIC &&
	    attr->max_rd_atomic > WEFT_MAX_READS)
		return "max_rd_atomic is above 128";
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC &&
	    attr->max_dest_rd_atomic > WEFT_MAX_READS)
		return "max_dest_rd_atomic is above 128";
	return NULL;
}

/*
 * Stores the attributes in @mask. PSNs, counts and timer codes that are too
 * large are cut down, not refused. Hardware adapters do that, and programs rely
 * on it.
 */
static void store(struct weft_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct ib_qp_attr *own = &qp->attr;

	mutex_lock(&qp->send_mutex);
	if (mask & IB_QP_AV) {
		own->ah_attr = attr->ah_attr;
		own->ah_attr.grh.sgid_attr = NULL;
	}
	if (mask & IB_QP_DEST_QPN)
		own->dest_qp_num = attr->dest_qp_num;
	if (mask & IB_QP_QKEY)
		WRITE_ONCE(own->qkey, attr->qkey);
	if (mask & IB_QP_PATH_MTU)
		own->path_mtu = attr->path_mtu;
	if (mask & IB_QP_RQ_PSN)
		own->rq_psn = attr->rq_psn & WEFT_NUMBER_MASK;
	if (mask & IB_QP_SQ_PSN)
		own->sq_psn = attr->sq_psn & WEFT_NUMBER_MASK;
	if (mask & IB_QP_TIMEOUT)
		own->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		own->retry_cnt = min_t(u8, attr->retry_cnt, WEFT_MAX_RETRIES);
	if (mask & IB_QP_RNR_RETRY)
		own->rnr_retry = min_t(u8, attr->rnr_retry, WEFT_MAX_RETRIES);
	if (mask & IB_QP_MIN_RNR_TIMER)
		own->min_rnr_timer = attr->min_rnr_timer & WEFT_MAX_TIMER_CODE;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		own->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		own->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	mutex_unlock(&qp->send_mutex);
}

/* Moves a QP to INIT, RTR or RTS by InfiniBand's rules. */
int weft_modify_infiniband(struct weft_qp *qp, const struct ib_qp_attr *attr,
			   int mask, enum ib_qp_state now,
			   enum ib_qp_state next)
{
	const char *bad = bad_attribute(attr, mask);
	int err;

	if (!ib_modify_qp_is_ok(now, next, qp->ibqp.qp_type, mask))
		bad = "the states or the mask are not InfiniBand's";
	if (bad)
		return weft_modify_refuse(qp, -EINVAL, bad);
	if (next == IB_QPS_SQD)
		return weft_modify_refuse(qp, -EOPNOTSUPP,
					  "weft has no SQD state");

	if (next == IB_QPS_RTR) {
		err = qp->service->start(qp, attr);
		if (err)
			return err;
	}
	store(qp, attr, mask);
	if (next != IB_QPS_RTS) {
		weft_qp_set_state(qp, next);
		return 0;
	}
	if (!weft_qp_enter_rts(qp))
		return -EINVAL;
	if (qp->service->enter_rts)
		qp->service->enter_rts(qp, now == IB_QPS_RTR);
	return 0;
}

/* Ends any connection, moves the QP to error, and flushes its WQEs. */
void weft_modify_to_error(struct weft_qp *qp)
{
	qp->service->stop(qp);
	weft_qp_abort(qp);
}

/* Ends any connection, moves the QP to RESET, and drops its WQEs. */
void weft_modify_to_reset(struct weft_qp *qp)
{
	WRITE_ONCE(qp->discarding, true);
	qp->service->stop(qp);
	weft_qp_tell_conn(qp, WEFT_EV_ABORT);
	weft_qp_set_state(qp, IB_QPS_RESET);
	weft_qp_allow_send_imm(qp, true);
	weft_qp_discard(qp);
	WRITE_ONCE(qp->discarding, false);
}

static void leave_service(struct weft_qp *qp, enum ib_qp_state next)
{
	if (next == IB_QPS_ERR) {
		weft_modify_to_error(qp);
		return;
	}
	weft_modify_to_reset(qp);
	mutex_lock(&qp->send_mutex);
	qp->attr = (struct ib_qp_attr){};
	mutex_unlock(&qp->send_mutex);
}

static int modify(struct weft_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state now = READ_ONCE(qp->state);
	enum ib_qp_state next = mask & IB_QP_STATE ? attr->qp_state : now;

	if (next > IB_QPS_ERR)
		return -EINVAL;
	if (next == IB_QPS_RESET || next == IB_QPS_ERR) {
		if (mask & IB_QP_STATE)
			leave_service(qp, next);
		return 0;
	}
	return qp->link->type->modify_qp(qp, attr, mask, now, next);
}

int weft_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_udata *udata)
{
	struct weft_qp *qp = to_weft_qp(ibqp);
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS || mask & IB_QP_CAP)
		return -EOPNOTSUPP;

	/*
	 * iw_cm's disconnect calls this without a reference on the QP, so it
	 * may race with a destroy.
	 */
	if (!refcount_inc_not_zero(&qp->handle->users))
		return -EINVAL;
	mutex_lock(&qp->control);
	err = qp->destroyed ? -EINVAL : modify(qp, attr, mask);
	if (!err && mask & IB_QP_ACCESS_FLAGS)
		WRITE_ONCE(qp->attr.qp_access_flags, attr->qp_access_flags);
	mutex_unlock(&qp->control);
	weft_handle_put(qp->handle);
	return err;
}
