// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_modify_qp(). A QP follows iWARP's states under rdma_cm, and InfiniBand's
 * once it names a peer, which starts a rendezvous. This file makes that choice.
 */
#include <net/ipv6.h>

#include "rendezvous/rendezvous.h"
#include "verbs/verbs.h"

#define NAMES_PEER (IB_QP_AV | IB_QP_DEST_QPN)

static int refuse(struct weft_qp *qp, int err, const char *cause)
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

/*
 * Reads the connection and the state under one lock. Read separately, a connect
 * that fails in between would show no connection, and not yet the error state.
 */
static bool is_unconnected(struct weft_qp *qp)
{
	bool unconnected;

	spin_lock_bh(&qp->lock);
	unconnected = !qp->conn && qp->state <= IB_QPS_RTR;
	spin_unlock_bh(&qp->lock);
	return unconnected;
}

static bool is_ipv4(const union ib_gid *gid)
{
	return ipv6_addr_v4mapped((const struct in6_addr *)gid);
}

static bool is_unicast(const union ib_gid *gid)
{
	const struct in6_addr *v6 = (const void *)gid;
	__be32 v4 = v6->s6_addr32[3];

	if (is_ipv4(gid))
		return !ipv4_is_zeronet(v4) && !ipv4_is_multicast(v4) &&
		       !ipv4_is_lbcast(v4);
	return !ipv6_addr_any(v6) && !ipv6_addr_is_multicast(v6);
}

static int name_peer(struct weft_qp *qp, const struct ib_qp_attr *attr)
{
	const struct ib_global_route *route = &attr->ah_attr.grh;
	union ib_gid gid;

	if (!READ_ONCE(qp->link->settings.extensions))
		return refuse(qp, -EOPNOTSUPP,
			      "with extensions=off, only rdma_cm connects");
	if (!is_unconnected(qp))
		return refuse(qp, -EISCONN, "rdma_cm is connecting it");
	if (!(attr->ah_attr.ah_flags & IB_AH_GRH))
		return refuse(qp, -EINVAL,
			      "the peer needs a GID (is_global), as on RoCE");
	if (!weft_gids_get_address(qp->link, route->sgid_index, &gid))
		return refuse(qp, -EINVAL, "sgid_index is not an IP address");
	if (!is_unicast(&route->dgid))
		return refuse(qp, -EINVAL, "dgid is not a host's IP address");
	if (is_ipv4(&gid) != is_ipv4(&route->dgid))
		return refuse(qp, -EINVAL, "one GID is IPv4 and one is IPv6");
	return weft_rendezvous_start(qp, &gid, attr);
}

static int modify_infiniband(struct weft_qp *qp, const struct ib_qp_attr *attr,
			     int mask, enum ib_qp_state now,
			     enum ib_qp_state next)
{
	const char *bad = bad_attribute(attr, mask);
	int err;

	if (!ib_modify_qp_is_ok(now, next, IB_QPT_RC, mask))
		bad = "the states or the mask are not InfiniBand's";
	if (bad)
		return refuse(qp, -EINVAL, bad);
	if (next == IB_QPS_SQD)
		return refuse(qp, -EOPNOTSUPP, "weft has no SQD state");

	if (next == IB_QPS_RTR) {
		err = name_peer(qp, attr);
		if (err)
			return err;
		store(qp, attr, mask);
		/*
		 * A QP may send in RTR, but is given its rnr_retry only at RTS.
		 */
		qp->attr.rnr_retry = WEFT_RNR_RETRY_FOR_EVER;
		weft_qp_set_state(qp, IB_QPS_RTR);
		return 0;
	}
	store(qp, attr, mask);
	if (!weft_qp_enter_rts(qp))
		return -EINVAL;
	weft_rendezvous_enter_rts(qp, now == IB_QPS_RTR);
	return 0;
}

/* On iWARP the connection, not the consumer, takes a QP to RTS. */
static int modify_iwarp(struct weft_qp *qp, enum ib_qp_state now,
			enum ib_qp_state next)
{
	switch (next) {
	case IB_QPS_INIT:
	case IB_QPS_RTR:
		if (!is_unconnected(qp))
			return -EINVAL;
		weft_qp_set_state(qp, next);
		return 0;
	case IB_QPS_RTS:
		return now == IB_QPS_RTS ? 0 : -EINVAL;
	case IB_QPS_SQD:
		/* This is how iw_cm asks for an orderly close. */
		if (!weft_qp_tell_conn(qp, WEFT_EV_CLOSE))
			weft_modify_to_error(qp);
		return 0;
	default:
		return -EINVAL;
	}
}

/* Ends any connection, moves the QP to error, and flushes its WQEs. */
void weft_modify_to_error(struct weft_qp *qp)
{
	weft_rendezvous_stop(qp);
	weft_qp_abort(qp);
}

/* Ends any connection, moves the QP to RESET, and drops its WQEs. */
void weft_modify_to_reset(struct weft_qp *qp)
{
	WRITE_ONCE(qp->discarding, true);
	weft_rendezvous_stop(qp);
	weft_qp_tell_conn(qp, WEFT_EV_ABORT);
	weft_qp_set_state(qp, IB_QPS_RESET);
	weft_qp_allow_send_imm(qp, true);
	weft_qp_discard(qp);
	WRITE_ONCE(qp->discarding, false);
}

/* The moves to error and to RESET are the same for both ways to connect. */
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
	if (weft_rendezvous_is_on(qp) ||
	    (next == IB_QPS_RTR && mask & NAMES_PEER))
		return modify_infiniband(qp, attr, mask, now, next);
	return mask & IB_QP_STATE ? modify_iwarp(qp, now, next) : 0;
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
