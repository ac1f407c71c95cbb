/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Differences between kernels in the RDMA core, and what it does not offer. */
#ifndef WEFT_COMPAT_RDMA_H
#define WEFT_COMPAT_RDMA_H

#include <linux/sched/task.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/iw_cm.h>
#include <rdma/rdma_cm.h>
#include <rdma/uverbs_ioctl.h>

#include "probed.h"

#ifdef WEFT_HAVE_CQ_ATTR_BUNDLE
#define weft_cq_request uverbs_attr_bundle
#else
#define weft_cq_request ib_udata
#endif

static inline struct ib_udata *weft_cq_udata(struct weft_cq_request *request)
{
#ifdef WEFT_HAVE_CQ_ATTR_BUNDLE
	return request ? &request->driver_udata : NULL;
#else
	return request;
#endif
}

#ifdef WEFT_HAVE_RESIZE_USER_CQ
#define WEFT_OP_RESIZE_CQ resize_user_cq
#define weft_cq_size unsigned int
#else
#define WEFT_OP_RESIZE_CQ resize_cq
#define weft_cq_size int
#endif

#ifdef WEFT_HAVE_MR_DMAH
#define WEFT_REG_MR_TAIL struct ib_dmah *dmah, struct ib_udata *udata
#define WEFT_REG_MR_WANTS_DMAH (dmah)
#else
#define WEFT_REG_MR_TAIL struct ib_udata *udata
#define WEFT_REG_MR_WANTS_DMAH false
#endif

static inline struct ib_umem *weft_umem_get(struct ib_device *device, u64 start,
					    u64 length, int access)
{
	if (start > ULONG_MAX || length > SIZE_MAX)
		return ERR_PTR(-EINVAL);
#ifdef WEFT_HAVE_UMEM_GET_VA
	return ib_umem_get_va(device, start, length, access);
#else
	return ib_umem_get(device, start, length, access);
#endif
}

/* In exclusive mode, older kernels start every device in init_net. */
static inline void *weft_alloc_device(size_t size, struct net *net)
{
#ifdef WEFT_HAVE_DEVICE_WITH_NET
	return _ib_alloc_device(size, net);
#else
	return _ib_alloc_device(size);
#endif
}

static inline void weft_announce_port(struct ib_device *device,
				      struct net_device *netdev, bool up)
{
#ifdef WEFT_HAVE_PORT_STATE_EVENT
	/* The core may have announced it already, and then says it once. */
	ib_dispatch_port_state_event(device, netdev);
#else
	struct ib_event event = {
		.device = device,
		.element.port_num = 1,
		.event = up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR,
	};

	ib_dispatch_event(&event);
#endif
}

/* The core tells a driver only after it has destroyed the programs' objects. */
static inline bool weft_device_is_leaving(struct ib_device *device)
{
	return mutex_is_locked(&device->unregistration_lock);
}

/* Older cores match an iWARP device by a GID that equals the MAC address. */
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
 * On GID_CHANGE, a core that matches by netdev replaces every entry, and
 * rdma_cm oopses if it is looking at entry 0 just then. But it skips an entry
 * when the driver's next get_netdev gives it NULL. Returns true if that is to
 * be done: for entry 0, which is changed in place, and for any that is right.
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
 * iw_cm tells a driver neither the namespace nor the QP's owner. Its only
 * caller is rdma_cm, whose id knows both and is the iw_cm id's context.
 */
static inline struct rdma_cm_id *weft_rdma_id(struct iw_cm_id *id)
{
	return id->context;
}

static inline struct net *weft_cm_net(struct iw_cm_id *id)
{
	return weft_rdma_id(id)->route.addr.dev_addr.net;
}

/* The netdev that has the id's address, or zero for a wildcard. */
static inline int weft_cm_ifindex(struct iw_cm_id *id)
{
	return weft_rdma_id(id)->route.addr.dev_addr.bound_dev_if;
}

/*
 * What RDMA_OPTION_ID_ACK_TIMEOUT has set, or -1. rdma_cm fills it in for any
 * mask that has its bit, and iw_cm leaves the mask alone for this state.
 */
static inline int weft_cm_ack_timeout(struct iw_cm_id *id)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR, .timeout = U8_MAX };
	int mask = IB_QP_TIMEOUT;

	rdma_init_qp_attr(weft_rdma_id(id), &attr, &mask);
	return attr.timeout == U8_MAX ? -1 : attr.timeout;
}

/*
 * The core's ioctl frees a context that the driver refuses, but keeps its
 * reference on the caller's task. Where the core does drop it, NULL is allowed.
 */
static inline void weft_context_drop_task(struct ib_ucontext *context)
{
	if (context->res.task)
		put_task_struct(context->res.task);
	context->res.task = NULL;
}

#endif
