// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * "type weft_roce": a RoCE v2 device to the RDMA core and to programs, with a wire
 * of weft's own. The core keeps the GID table, and ib_cm connects QPs as any
 * program could. link.c and modify.c call this file through its table.
 */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <rdma/ib_mad.h>

#include "datagram/datagram.h"
#include "verbs/verbs.h"

/* An AH's sgid_index has eight bits. */
#define ROCE_GIDS 256

static int add_gid(const struct ib_gid_attr *attr, void **context)
{
	/* The core holds the netdev until it has called del_gid(). */
	struct net_device *netdev = rcu_dereference_protected(attr->ndev, true);
	u16 vlan;
	int err = rdma_read_gid_l2_fields(attr, &vlan, NULL);

	if (err)
		return err;
	*context = weft_endpoint_add_gid(to_weft_link(attr->device), &attr->gid,
					 netdev, vlan);
	return *context ? 0 : -ENOMEM;
}

static int del_gid(const struct ib_gid_attr *attr, void **context)
{
	weft_endpoint_remove_gid(*context);
	return 0;
}

/* ib_cm calls this under a spinlock. The core has checked that there is a GRH. */
static int create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
		     struct ib_udata *udata)
{
	const struct ib_global_route *route = rdma_ah_read_grh(init->ah_attr);
	struct weft_ah *ah = container_of(ibah, struct weft_ah, ibah);

	ah->dgid = route->dgid;
	ah->path.sgid_index = route->sgid_index;
	ah->path.traffic_class = route->traffic_class;
	ah->path.hop_limit = route->hop_limit;
	return 0;
}

static int destroy_ah(struct ib_ah *ibah, u32 flags)
{
	return 0;
}

/* The core has checked that the QP is UD, and that @gid is a group's. */
static int attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return weft_group_attach(to_weft_qp(ibqp), gid);
}

static int detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return weft_group_detach(to_weft_qp(ibqp), gid);
}

static enum rdma_link_layer get_link_layer(struct ib_device *device, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static void query_device(struct ib_device_attr *attr)
{
	attr->device_cap_flags |= IB_DEVICE_RC_RNR_NAK_GEN;
	attr->max_ah = INT_MAX;
	attr->max_mcast_grp = WEFT_MAX_GROUPS;
	attr->max_mcast_qp_attach = WEFT_MAX_GROUP_QPS;
	attr->max_total_mcast_qp_attach = WEFT_MAX_GROUPS * WEFT_MAX_GROUP_QPS;
}

static void query_port(struct weft_link *link, struct ib_port_attr *attr)
{
	attr->active_mtu = weft_datagram_mtu(link);
	attr->ip_gids = true;
	attr->max_vl_num = 1;
}

static int modify_qp(struct weft_qp *qp, const struct ib_qp_attr *attr,
		     int mask, enum ib_qp_state now, enum ib_qp_state next)
{
	if (now == IB_QPS_RESET && !qp->datagram)
		qp->server = weft_init_is_for_accept(attr, mask);
	return weft_modify_infiniband(qp, attr, mask, now, next);
}

/* The GID may be that of a VLAN or macvlan, perhaps in another namespace. */
static int prepare_rendezvous(struct weft_qp *qp,
			      const struct ib_global_route *route,
			      struct weft_local_address *local)
{
	struct net_device *netdev;
	bool alive;

	rcu_read_lock();
	netdev = rcu_dereference(route->sgid_attr->ndev);
	alive = netdev &&
		weft_local_address_get(local, &route->sgid_attr->gid, netdev);
	rcu_read_unlock();
	qp->announces_first_request = true;
	return alive ? 0 : -ENODEV;
}

/* The core gives GIDs only to an Ethernet netdev, and a VLAN's to its parent. */
static const char *check_netdev(const struct net_device *netdev)
{
	if (netdev->type != ARPHRD_ETHER)
		return "it is not Ethernet; use type weft";
	if (is_vlan_dev(netdev))
		return "it is a VLAN; a link on its parent serves it";
	return NULL;
}

static const struct ib_device_ops own_ops = {
	.device_group = &weft_roce_settings,
	.get_link_layer = get_link_layer,
	.add_gid = add_gid,
	.del_gid = del_gid,
	.create_ah = create_ah,
	.destroy_ah = destroy_ah,
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
	INIT_RDMA_OBJ_SIZE(ib_ah, weft_ah, ibah),
};

static const struct ib_device_ops *const ops[] = { &own_ops, NULL };

const struct weft_link_type weft_roce_link = {
	.name = "weft_roce",
	.description = "weft software RoCE-style link",
	.node_type = RDMA_NODE_IB_CA,
	.core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP,
	.max_mad_size = IB_MGMT_MAD_SIZE,
	.gids = ROCE_GIDS,
	.counters = WEFT_COUNTERS,
	.qp_types = BIT(IB_QPT_RC) | BIT(IB_QPT_UC) | BIT(IB_QPT_UD) |
		    BIT(IB_QPT_GSI),
	.first_qp_state = IB_QPS_RESET,
	.ops = ops,
	.check_netdev = check_netdev,
	.init = weft_endpoints_init,
	.query_device = query_device,
	.query_port = query_port,
	.modify_qp = modify_qp,
	.prepare_rendezvous = prepare_rendezvous,
};
