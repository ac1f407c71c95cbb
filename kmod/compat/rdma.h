/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Differences between kernels in the RDMA core's interfaces. A driver inside
 * the kernel tree would need none of this.
 */
#ifndef WEFT_COMPAT_RDMA_H
#define WEFT_COMPAT_RDMA_H

#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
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

#endif
