/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Work-arounds for what the RDMA core does, or does not tell a driver. A driver
 * inside the kernel tree would need them too. They apply to every supported
 * kernel, unless their comment names some. docs/compatibility.md has the list.
 */
#ifndef WEFT_QUIRKS_RDMA_CORE_H
#define WEFT_QUIRKS_RDMA_CORE_H

#include <linux/sched/task.h>
#include <rdma/ib_cache.h>
#include <rdma/iw_cm.h>
#include <rdma/rdma_cm.h>

/*
 * Is the device being unregistered? The core tells a driver so only after it
 * has destroyed the programs' objects, but it holds this mutex throughout.
 */
static inline bool weft_device_is_leaving(struct ib_device *device)
{
	return mutex_is_locked(&device->unregistration_lock);
}

/*
 * Does rdma_cm find an iWARP device by its netdev, as in Linux 6.12 and 7.3? In
 * 6.1 it looks for a GID that equals the netdev's MAC address instead.
 */
static inline bool weft_core_matches_by_netdev(struct ib_device *device)
{
	const struct ib_gid_attr *attr = rdma_get_gid_attr(device, 1, 0);
	bool matches;

	if (IS_ERR(attr))
		return false;
	matches = rcu_access_pointer(attr->ndev);
	rdma_put_gid_attr(attr);
	return matches;
}

/*
 * On GID_CHANGE, a core that matches by netdev replaces every cached entry, and
 * rdma_cm oopses if it is reading entry 0 just then. The core skips an entry if
 * the driver's next get_netdev call returns NULL. Returns true if the caller is
 * to make that happen: for an entry that already holds @gid, and for entry 0,
 * which this function changes in place.
 */
static inline bool weft_core_may_keep_gid(struct ib_device *device, int index,
					  const union ib_gid *gid)
{
	const struct ib_gid_attr *attr = rdma_get_gid_attr(device, 1, index);
	bool same, keep;

	if (IS_ERR(attr))
		return false;
	same = !memcmp(&attr->gid, gid, sizeof(*gid));
	keep = rcu_access_pointer(attr->ndev) && (same || !index);
	if (keep && !same)
		((struct ib_gid_attr *)attr)->gid = *gid;
	rdma_put_gid_attr(attr);
	return keep;
}

/*
 * iw_cm tells a driver neither an id's namespace nor its QP. Its only caller is
 * rdma_cm, whose own id knows both, and is the iw_cm id's context.
 */
static inline struct rdma_cm_id *weft_rdma_id(struct iw_cm_id *id)
{
	return id->context;
}

static inline struct net *weft_cm_net(struct iw_cm_id *id)
{
	return weft_rdma_id(id)->route.addr.dev_addr.net;
}

/*
 * Returns the index of the netdev that has the id's address, or zero for a
 * wildcard.
 */
static inline int weft_cm_ifindex(struct iw_cm_id *id)
{
	return weft_rdma_id(id)->route.addr.dev_addr.bound_dev_if;
}

/*
 * Returns what RDMA_OPTION_ID_ACK_TIMEOUT has set, or -1. iw_cm does not pass
 * that option on. But rdma_init_qp_attr() fills it in if the mask has its bit,
 * and for IB_QPS_ERR iw_cm leaves the caller's mask alone.
 */
static inline int weft_cm_ack_timeout(struct iw_cm_id *id)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR, .timeout = U8_MAX };
	int mask = IB_QP_TIMEOUT;

	rdma_init_qp_attr(weft_rdma_id(id), &attr, &mask);
	return attr.timeout == U8_MAX ? -1 : attr.timeout;
}

/*
 * ib_cm does not tell a driver which end of a connection a QP is. But when
 * rdma_cm takes a new QP to INIT, it grants remote access only if it has a
 * request to answer. Returns whether a move from RESET to INIT is such a one.
 */
static inline bool weft_init_is_for_accept(const struct ib_qp_attr *attr,
					   int mask)
{
	return mask & IB_QP_ACCESS_FLAGS && attr->qp_access_flags;
}

/*
 * When a driver refuses a context, the core's ioctl path frees it, but leaks
 * its reference on the calling task. So drop that here. The paths that do drop
 * it accept a NULL task.
 */
static inline void weft_context_drop_task(struct ib_ucontext *context)
{
	if (context->res.task)
		put_task_struct(context->res.task);
	context->res.task = NULL;
}

#endif
