/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The verbs, as the RDMA core calls them. */
#ifndef WEFT_VERBS_H
#define WEFT_VERBS_H

#include "conn/conn.h"
#include "quirks/rdma_core.h"

#define WEFT_DRIVER ((enum rdma_driver_id)WEFT_DRIVER_ID)
#define WEFT_MAX_HANDLES SZ_1M
#define WEFT_MAX_PDS SZ_256K

/*
 * How a doorbell or iw_cm gets from a number to a QP or an SRQ. The core frees
 * those objects with no RCU grace period, so the part that is looked up under
 * RCU is allocated separately.
 */
struct weft_handle {
	refcount_t users;
	struct completion unused;
	struct rcu_head rcu;
	u32 number;
	u64 context; /* zero for a kernel consumer */
	struct weft_qp *qp;
	struct weft_rq *srq;
};

struct weft_context {
	struct ib_ucontext ibcontext;
	u64 id;
};

struct weft_pd {
	struct ib_pd ibpd;
};

struct weft_srq {
	struct ib_srq ibsrq;
	struct weft_rq rq;
	struct weft_handle *handle;
	/* Serialises modify, so that a refused one changes nothing. */
	struct mutex control;
};

struct weft_mw {
	struct ib_mw ibmw;
	struct weft_region *region;
};

static inline struct weft_srq *to_weft_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct weft_srq, ibsrq);
}

static inline bool weft_netdev_is_up(const struct net_device *netdev)
{
	return netif_running(netdev) && netif_carrier_ok(netdev);
}

/* context.c */
extern const struct ib_device_ops weft_context_ops;
u64 weft_context_id(struct ib_udata *udata);
int weft_read_command(struct ib_udata *udata, void *command, size_t size);

/* handle.c */
struct weft_handle *weft_handle_reserve(struct weft_link *link,
					struct ib_udata *udata);
void weft_handle_publish(struct weft_handle *handle);
struct weft_handle *weft_handle_get(struct weft_link *link, u32 number);
void weft_handle_put(struct weft_handle *handle);
void weft_handle_retire(struct weft_link *link, struct weft_handle *handle);

/* gids.c */
extern const struct ib_device_ops weft_gid_ops;
void weft_gids_init(struct weft_link *link);
void weft_gids_refresh(struct net_device *netdev);
bool weft_gids_get_address(struct weft_link *link, u32 index,
			   union ib_gid *gid);
void weft_gids_follow(void);
void weft_gids_unfollow(void);

/* modify.c */
int weft_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_udata *udata);
void weft_modify_to_error(struct weft_qp *qp);
void weft_modify_to_reset(struct weft_qp *qp);

/* srq.c */
extern const struct ib_device_ops weft_srq_ops;
int weft_recv_ring_create(struct weft_ring *ring, struct ib_device *device,
			  const struct weft_ring_desc *desc, u32 depth,
			  u32 max_depth, u32 sges);

/* settings.c */
extern const struct attribute_group weft_settings_group;
extern const struct weft_settings weft_default_settings;

/* link.c */
int weft_links_init(void);
void weft_links_exit(void);

extern const struct ib_device_ops weft_cm_ops;
extern const struct ib_device_ops weft_counter_ops;
extern const struct ib_device_ops weft_cq_ops;
extern const struct ib_device_ops weft_device_ops;
extern const struct ib_device_ops weft_mr_ops;
extern const struct ib_device_ops weft_post_ops;
extern const struct ib_device_ops weft_qp_ops;

#endif
