/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A link is one RDMA device on one netdev. This header has its data, settings
 * and counters, which every layer above reads. verbs/link.c creates it.
 */
#ifndef WEFT_LINK_H
#define WEFT_LINK_H

#include <linux/hashtable.h>
#include <net/l3mdev.h>

#include "mem/region.h"
#include "proto/syntax.h"
#include "transport/offload.h"
#include "transport/udp.h"

struct weft_link_type;

enum weft_frames {
	WEFT_FRAMES_AUTO,
	WEFT_FRAMES_MSS,
	WEFT_FRAMES_LARGE,
};

/*
 * A connection copies the link's settings when it is created. Only a QP's own
 * timeout changes that copy, by raising @peer_timeout_ms.
 */
struct weft_settings {
	u32 crc;
	u32 frames;
	u32 extensions;
	u32 markers;
	u32 offload;
	u32 mpa_revision;
	u32 rtr;
	u32 immediate;
	u32 assumed_reads;
	u32 setup_timeout_ms;
	u32 peer_timeout_ms;
	u32 close_timeout_ms;
	u32 receive_wait_ms;
	u32 rendezvous_port;
	u32 datagram_port;
	char congestion[WEFT_CONGESTION_NAME];
};

enum weft_counter {
	WEFT_SENT_MESSAGES,
	WEFT_SENT_BYTES,
	WEFT_RECEIVED_MESSAGES,
	WEFT_RECEIVED_BYTES,
	WEFT_CONNECTS,
	WEFT_ACCEPTS,
	WEFT_SETUP_FAILURES,
	WEFT_CONNECTION_FAILURES,
	WEFT_CRC_ERRORS,
	WEFT_SENT_TERMINATES,
	WEFT_RECEIVED_TERMINATES,
	WEFT_RECEIVE_WAITS,
	WEFT_RECONNECTS,
	/* A counter for each enum weft_fallback follows this one. */
	WEFT_OFFLOADED,
	WEFT_IWARP_COUNTERS = WEFT_OFFLOADED + WEFT_FALLBACKS,

	/* Only weft_roce has the rest. */
	WEFT_SENT_DATAGRAMS = WEFT_IWARP_COUNTERS,
	WEFT_RECEIVED_DATAGRAMS,
	WEFT_DROPPED_UNSENDABLE,
	WEFT_DROPPED_MALFORMED,
	WEFT_DROPPED_NO_QP,
	WEFT_DROPPED_QKEY,
	WEFT_DROPPED_NO_RECEIVE,
	WEFT_DROPPED_TOO_LONG,
	WEFT_DROPPED_MADS,
	WEFT_UNBOUND_GIDS, /* how many there are now */
	WEFT_COUNTERS,
};

struct weft_counters {
	u64 value[WEFT_COUNTERS];
};

extern const struct rdma_stat_desc weft_counter_names[WEFT_COUNTERS];

#define WEFT_GIDS 64

struct weft_gids {
	struct work_struct work;
	union ib_gid draft[WEFT_GIDS]; /* @work builds the next table here */
	/*
	 * The task for which get_netdev is to fail once: see
	 * weft_core_may_keep_gid().
	 */
	const struct task_struct *keeping;
	/* Guards @table, which only @work changes. */
	spinlock_t lock;
	union ib_gid table[WEFT_GIDS];
};

/* Addresses that a link receives datagrams on: see datagram/endpoint.c. */
struct weft_endpoints {
	/* Guards the fields below, and each endpoint's socket and users. */
	struct mutex mutex;
	struct list_head list;
	u32 count;
};

struct weft_link {
	struct ib_device ibdev;
	const struct weft_link_type *type;
	struct net_device *netdev;
	struct weft_counters __percpu *counters;
	struct weft_regions regions;

	/* QPs and SRQs by number. */
	struct xarray handles;
	u32 next_handle;

	/* iwcm/: connect requests that await accept or reject, by cookie. */
	struct xarray conn_reqs;
	u32 next_conn_req;
	atomic_t conn_req_count;

	/* rendezvous/: the QPs that listen for their peers, by QP number. */
	struct xarray listening_qps;
	/* Guards the next two fields. It nests inside a QP's control mutex. */
	struct mutex rendezvous_mutex;
	struct list_head rendezvous_listeners;
	DECLARE_HASHTABLE(peer_hosts, 8);

	/* datagram/: the UD and GSI QPs by number, and where they receive. */
	struct xarray datagram_qps;
	struct weft_endpoints unicast;
	struct weft_endpoints groups;

	atomic_t pd_count;
	struct weft_gids gids; /* unless the RDMA core keeps the table */

	/*
	 * The port as it was last announced to the RDMA core. Written under
	 * RTNL.
	 */
	bool up;
	u8 mac[ETH_ALEN];
	u32 times_down;

	/* Guards @settings. */
	spinlock_t settings_lock;
	struct weft_settings settings;
};

static inline struct weft_link *to_weft_link(struct ib_device *ibdev)
{
	return container_of(ibdev, struct weft_link, ibdev);
}

/*
 * Returns the VRF of the netdev @ifindex in @net. If @ifindex is zero, the
 * link's own netdev is used.
 */
static inline int weft_link_vrf(struct weft_link *link, struct net *net,
				int ifindex)
{
	if (!ifindex && net_eq(net, dev_net(link->netdev)))
		ifindex = READ_ONCE(link->netdev->ifindex);
	return l3mdev_master_ifindex_by_index(net, ifindex);
}

u64 weft_counter_sum(struct weft_link *link, enum weft_counter counter);

static inline void weft_count(struct weft_link *link, enum weft_counter counter,
			      u32 amount)
{
	this_cpu_add(link->counters->value[counter], amount);
}

static inline void weft_count_fallback(struct weft_link *link,
				       enum weft_fallback why)
{
	if (why)
		weft_count(link, WEFT_OFFLOADED + why, 1);
}

#endif
