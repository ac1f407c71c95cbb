// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs that query a link and its port, as the RDMA core calls them. */
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>

#include "verbs/verbs.h"

/* weft has no OUI, and programs take a vendor ID of zero for a failed query. */
#define NO_VENDOR 0xffffff

static int query_device(struct ib_device *device, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	const struct weft_link_type *type = to_weft_link(device)->type;

	if (udata && udata->inlen &&
	    !ib_is_udata_cleared(udata, 0, udata->inlen))
		return -EOPNOTSUPP;

	*attr = (struct ib_device_attr){
		.sys_image_guid = device->node_guid,
		.vendor_id = NO_VENDOR,
		.device_cap_flags =
			IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_MEM_WINDOW |
			IB_DEVICE_MEM_WINDOW_TYPE_2B |
			IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SRQ_RESIZE |
			IB_DEVICE_SYS_IMAGE_GUID,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY | IBK_ALLOW_USER_UNREG,
		.atomic_cap = IB_ATOMIC_GLOB,
		.max_pd = WEFT_MAX_PDS,
		.max_mr = WEFT_MAX_REGIONS,
		.max_mw = WEFT_MAX_REGIONS,
		.max_mr_size = U64_MAX,
		.page_size_cap = GENMASK_ULL(30, 12),
		.max_fast_reg_page_list_len = WEFT_MAX_FAST_PAGES,
		.max_qp = WEFT_MAX_HANDLES,
		.max_qp_wr = WEFT_MAX_QP_WR,
		.max_send_sge = WEFT_MAX_SGE,
		.max_recv_sge = WEFT_MAX_SGE,
		.max_sge_rd = WEFT_MAX_SGE,
		.max_qp_rd_atom = WEFT_MAX_READS,
		.max_qp_init_rd_atom = WEFT_MAX_READS,
		.max_res_rd_atom = WEFT_MAX_READS * WEFT_MAX_HANDLES,
		.max_cq = 2 * WEFT_MAX_HANDLES,
		.max_cqe = WEFT_MAX_CQE,
		.max_srq = WEFT_MAX_HANDLES,
		.max_srq_wr = WEFT_MAX_SRQ_WR,
		.max_srq_sge = WEFT_MAX_SGE,
		.max_pkeys = 1,
		.local_ca_ack_delay = WEFT_MIN_ACK_TIMEOUT,
		.timestamp_mask = U64_MAX,
		.hca_core_clock = NSEC_PER_MSEC, /* in kHz */
	};
	if (type->query_device)
		type->query_device(attr);
	return 0;
}

/*
 * No event tells of every change of speed, such as a bond's gaining a port, so it
 * is read each time. ib_get_eth_speed() logs a line if the netdev cannot tell,
 * and any process can cause a query, so the netdev is asked first.
 */
static void query_speed(struct weft_link *link, struct ib_port_attr *attr)
{
	struct ethtool_link_ksettings settings;
	bool known;

	rtnl_lock();
	known = link->netdev->reg_state == NETREG_REGISTERED &&
		!__ethtool_get_link_ksettings(link->netdev, &settings) &&
		settings.base.speed != (u32)SPEED_UNKNOWN;
	rtnl_unlock();
	if (!known || ib_get_eth_speed(&link->ibdev, 1, &attr->active_speed,
				       &attr->active_width)) {
		attr->active_speed = IB_SPEED_SDR;
		attr->active_width = IB_WIDTH_1X;
	}
}

static int query_port(struct ib_device *device, u32 port,
		      struct ib_port_attr *attr)
{
	struct weft_link *link = to_weft_link(device);
	bool up = weft_netdev_is_up(link->netdev);

	*attr = (struct ib_port_attr){
		.state = up ? IB_PORT_ACTIVE : IB_PORT_DOWN,
		.phys_state = up ? IB_PORT_PHYS_STATE_LINK_UP :
				   IB_PORT_PHYS_STATE_DISABLED,
		.max_mtu = IB_MTU_4096,
		.active_mtu = ib_mtu_int_to_enum(READ_ONCE(link->netdev->mtu)),
		.port_cap_flags = IB_PORT_CM_SUP,
		.max_msg_sz = WEFT_MAX_MESSAGE,
		.gid_tbl_len = link->type->gids,
		.pkey_tbl_len = 1,
	};
	query_speed(link, attr);
	if (link->type->query_port)
		link->type->query_port(link, attr);
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 port,
			      struct ib_port_immutable *immutable)
{
	const struct weft_link_type *type = to_weft_link(device)->type;

	immutable->gid_tbl_len = type->gids;
	immutable->pkey_tbl_len = 1;
	immutable->core_cap_flags = type->core_cap_flags;
	immutable->max_mad_size = type->max_mad_size;
	return 0;
}

/* weft has no partitions, but ib_cm and rdma_cm ask for the default one. */
static int query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
	*pkey = IB_DEFAULT_PKEY_FULL;
	return index ? -EINVAL : 0;
}

const struct ib_device_ops weft_device_ops = {
	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.query_pkey = query_pkey,
};
