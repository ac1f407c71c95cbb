// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * "type weft": an iWARP RNIC. link.c and modify.c call it through its table.
 *
 * A QP follows iWARP's states under rdma_cm, and InfiniBand's once it names a
 * peer, which starts a rendezvous. This file makes that choice.
 */
#include <linux/if_arp.h>

#include "rendezvous/rendezvous.h"
#include "verbs/verbs.h"

#define NAMES_PEER (IB_QP_AV | IB_QP_DEST_QPN)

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

static int modify_qp(struct weft_qp *qp, const struct ib_qp_attr *attr,
		     int mask, enum ib_qp_state now, enum ib_qp_state next)
{
	if (weft_rendezvous_is_on(qp) ||
	    (next == IB_QPS_RTR && mask & NAMES_PEER))
		return weft_modify_infiniband(qp, attr, mask, now, next);
	return mask & IB_QP_STATE ? modify_iwarp(qp, now, next) : 0;
}

static int prepare_rendezvous(struct weft_qp *qp,
			      const struct ib_global_route *route,
			      struct weft_local_address *local)
{
	union ib_gid gid;
	bool alive;

	if (!READ_ONCE(qp->link->settings.extensions))
		return weft_modify_refuse(qp, -EOPNOTSUPP,
					  "with extensions=off, only rdma_cm connects");
	if (!is_unconnected(qp))
		return weft_modify_refuse(qp, -EISCONN,
					  "rdma_cm is connecting it");
	if (!weft_gids_get_address(qp->link, route->sgid_index, &gid))
		return weft_modify_refuse(qp, -EINVAL,
					  "sgid_index is not an IP address");
	rcu_read_lock();
	alive = weft_local_address_get(local, &gid, qp->link->netdev);
	rcu_read_unlock();
	return alive ? 0 : -ENODEV;
}

static int enable_link(struct ib_device *device)
{
	struct weft_link *link = to_weft_link(device);

	if (!is_zero_ether_addr(link->mac) ||
	    weft_core_matches_by_netdev(device))
		return 0;
	pr_err("weft: %s has no MAC address, by which this kernel's rdma_cm finds a link\n",
	       link->netdev->name);
	return -EOPNOTSUPP;
}

static const char *check_netdev(const struct net_device *netdev)
{
	return netdev->type == ARPHRD_INFINIBAND ?
		       "rdma_cm gives it to its InfiniBand device alone" :
		       NULL;
}

static void copy_name(struct weft_link *link)
{
	strscpy(link->ibdev.iw_ifname, link->netdev->name,
		sizeof(link->ibdev.iw_ifname));
}

static void init(struct weft_link *link)
{
	/* weft's listeners are host sockets, so iwpmd need not reserve their ports. */
	link->ibdev.iw_driver_flags = IW_F_NO_PORT_MAP;
	copy_name(link);
	weft_gids_init(link);
}

static void netdev_changed(struct weft_link *link)
{
	copy_name(link);
	weft_gids_refresh(link->netdev);
}

static const struct ib_device_ops own_ops = {
	.device_group = &weft_iwarp_settings,
	.enable_driver = enable_link,
};

static const struct ib_device_ops *const ops[] = { &own_ops, &weft_cm_ops,
						   &weft_gid_ops, NULL };

const struct weft_link_type weft_iwarp_link = {
	.name = "weft",
	.description = "weft software iWARP",
	.node_type = RDMA_NODE_RNIC,
	.core_cap_flags = RDMA_CORE_PORT_IWARP,
	.gids = WEFT_GIDS,
	.counters = WEFT_IWARP_COUNTERS,
	.qp_types = BIT(IB_QPT_RC),
	/* An iWARP QP takes receives as soon as it is created. */
	.first_qp_state = IB_QPS_INIT,
	/* On an iWARP device, perftest's server sends credits and stays in RTR. */
	.sends_in_rtr = true,
	.ops = ops,
	.check_netdev = check_netdev,
	.init = init,
	.netdev_changed = netdev_changed,
	.modify_qp = modify_qp,
	.prepare_rendezvous = prepare_rendezvous,
};
