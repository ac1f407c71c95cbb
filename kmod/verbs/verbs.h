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

/* What differs between "type weft" and "type weft_roce". */
struct weft_link_type {
	const char *name;
	const char *description;
	u8 node_type;
	u32 core_cap_flags;
	u32 max_mad_size;
	u32 gids;
	u32 counters; /* it has this many of enum weft_counter */
	u32 qp_types; /* a bit for each enum ib_qp_type */
	enum ib_qp_state first_qp_state;
	bool sends_in_rtr; /* in a rendezvous */
	/* Verbs beyond those that both types have. The list ends with NULL. */
	const struct ib_device_ops *const *ops;

	/* Returns what is wrong with @netdev for this type, or NULL. */
	const char *(*check_netdev)(const struct net_device *netdev);
	/* Prepares a link that is about to be registered. */
	void (*init)(struct weft_link *link);
	/* Optional. The netdev's name, address or state has changed. Under RTNL. */
	void (*netdev_changed)(struct weft_link *link);
	/* Optional. Each adds to what both types report. */
	void (*query_device)(struct ib_device_attr *attr);
	void (*query_port)(struct weft_link *link, struct ib_port_attr *attr);
	/* Moves a QP to any state but RESET and error, under its control mutex. */
	int (*modify_qp)(struct weft_qp *qp, const struct ib_qp_attr *attr,
			 int mask, enum ib_qp_state now, enum ib_qp_state next);
	/*
	 * Checks that a QP may start a rendezvous, and fills in its address from
	 * @route. The caller has to put the namespace.
	 */
	int (*prepare_rendezvous)(struct weft_qp *qp,
				  const struct ib_global_route *route,
				  struct weft_local_address *local);
};

/*
 * What differs between connected and datagram QPs as they pass through
 * InfiniBand's states. All but @create and @free run under the control mutex.
 */
struct weft_transport_service {
	int (*create)(struct weft_qp *qp); /* optional */
	/* For the move to RTR. */
	int (*start)(struct weft_qp *qp, const struct ib_qp_attr *attr);
	void (*enter_rts)(struct weft_qp *qp, bool from_rtr); /* optional */
	/* For a move to error or to RESET, from any state. */
	void (*stop)(struct weft_qp *qp);
	void (*free)(struct weft_qp *qp);
};

/* A kernel consumer's. The provider keeps a process's AHs to itself. */
struct weft_ah {
	struct ib_ah ibah;
	union ib_gid dgid;
	struct weft_ud_path path;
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

/* service.c */
const struct weft_transport_service *weft_service_of(enum ib_qp_type type);

/* modify.c */
int weft_modify_refuse(struct weft_qp *qp, int err, const char *cause);
int weft_modify_infiniband(struct weft_qp *qp, const struct ib_qp_attr *attr,
			   int mask, enum ib_qp_state now,
			   enum ib_qp_state next);
int weft_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_udata *udata);
void weft_modify_to_error(struct weft_qp *qp);
void weft_modify_to_reset(struct weft_qp *qp);

/* srq.c */
extern const struct ib_device_ops weft_srq_ops;
int weft_recv_ring_create(struct weft_ring *ring,
			  const struct weft_ring_desc *desc, u32 depth,
			  u32 max_depth, u32 sges);

/* settings.c */
extern const struct attribute_group weft_iwarp_settings;
extern const struct attribute_group weft_roce_settings;
extern const struct weft_settings weft_default_settings;

/* link.c */
int weft_links_init(void);
void weft_links_exit(void);

extern const struct weft_link_type weft_iwarp_link;
extern const struct weft_link_type weft_roce_link;
extern const struct ib_device_ops weft_cm_ops;
extern const struct ib_device_ops weft_counter_ops;
extern const struct ib_device_ops weft_cq_ops;
extern const struct ib_device_ops weft_device_ops;
extern const struct ib_device_ops weft_mr_ops;
extern const struct ib_device_ops weft_pma_ops;
extern const struct ib_device_ops weft_post_ops;
extern const struct ib_device_ops weft_qp_ops;

#endif
