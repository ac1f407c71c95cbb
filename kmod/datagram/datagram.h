/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * UD and GSI QPs, whose messages are UDP datagrams. Only a weft_roce link has
 * them. docs/extensions.md specifies the wire format. verbs/ calls this folder.
 */
#ifndef WEFT_DATAGRAM_H
#define WEFT_DATAGRAM_H

#include <rdma/ib_addr.h>

#include "mem/access.h"
#include "qp/qp.h"

#define WEFT_MAX_GROUPS 1024
#define WEFT_MAX_GROUP_QPS 64

struct weft_mads;

/* A GID or a multicast group, and the socket that receives for it. */
struct weft_endpoint {
	struct list_head node;
	struct weft_link *link;
	struct net_device *netdev;
	union ib_gid gid;
	u16 vlan;

	/* Guarded by the mutex of the link's struct weft_endpoints. */
	u32 users; /* entries of the GID table, or attached QPs */
	struct weft_udp *udp; /* NULL if it could not be opened */
	bool unbound; /* it is counted in WEFT_UNBOUND_GIDS */
	struct list_head members; /* of a group; also read under RCU */
};

/* A QP's attachment to a multicast group. */
struct weft_member {
	struct list_head node;
	struct rcu_head rcu;
	struct weft_datagram_qp *dq;
};

/* A datagram whose header is valid. */
struct weft_arrival {
	struct weft_datagram_header header;
	struct weft_ip_fields ip;
	u16 vlan;
	u32 length;
	const u8 *payload;
};

/*
 * The datagram side of a QP. The receiver finds it under RCU. The core frees a QP
 * with no grace period, so this is allocated separately.
 */
struct weft_datagram_qp {
	struct weft_sender sender;
	struct rcu_head rcu;
	struct weft_mads *mads; /* only for the GSI QP */

	/* Guarded by the QP's send mutex. */
	struct weft_udp *sockets[2]; /* for IPv6 and for IPv4, once needed */
	struct weft_mem_context send_mem;
	u8 *message;

	/* Guards the fields below, and keeps receive completions in order. */
	spinlock_t lock;
	struct weft_qp *receiver; /* NULL unless the QP has been started */
	struct weft_mem_context receive_mem;
	u64 receive[WEFT_MAX_RECV_STRIDE / sizeof(u64)];

	struct weft_qp *qp; /* not for the receiver, which may outlive it */
};

/* The longest UD message: one that fits in a packet, as RoCE v2 would count it. */
static inline enum ib_mtu weft_datagram_mtu(const struct weft_link *link)
{
	return iboe_get_mtu(READ_ONCE(link->netdev->mtu)) ?: IB_MTU_256;
}

/* qp.c */
int weft_datagram_create(struct weft_qp *qp);
int weft_datagram_start(struct weft_qp *qp, const struct ib_qp_attr *attr);
void weft_datagram_stop(struct weft_qp *qp);
void weft_datagram_free(struct weft_qp *qp);

/* send.c */
enum weft_leftover weft_datagram_send(struct weft_sender *sender, int budget);
void weft_datagram_close_sockets(struct weft_datagram_qp *dq);

/* endpoint.c */
void weft_endpoints_init(struct weft_link *link);
struct weft_endpoint *weft_endpoint_add_gid(struct weft_link *link,
					    const union ib_gid *gid,
					    struct net_device *netdev,
					    u16 vlan);
void weft_endpoint_remove_gid(struct weft_endpoint *endpoint);
int weft_group_attach(struct weft_qp *qp, const union ib_gid *gid);
int weft_group_detach(struct weft_qp *qp, const union ib_gid *gid);
void weft_group_detach_all(struct weft_qp *qp);
void weft_endpoints_rebind(struct weft_link *link);

/* receive.c */
void weft_receive_unicast(void *endpoint, const struct weft_udp_input *input);
void weft_receive_multicast(void *endpoint, const struct weft_udp_input *input);

/* gsi.c */
struct weft_mads *weft_mads_create(struct weft_datagram_qp *dq);
void weft_mads_admit(struct weft_mads *mads, struct net_device *netdev,
		     const struct weft_arrival *arrival);
void weft_mads_purge(struct weft_mads *mads);

/* deliver.c */
enum weft_counter weft_datagram_deliver(struct weft_datagram_qp *dq,
					const struct weft_arrival *arrival);
void weft_datagram_count(struct weft_link *link, enum weft_counter outcome,
			 const struct weft_arrival *arrival);

#endif
