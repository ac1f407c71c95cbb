/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A link: one RDMA device on one netdev. */
#ifndef WEFT_CONN_LINK_H
#define WEFT_CONN_LINK_H

#include <net/l3mdev.h>

#include "mem/region.h"
#include "transport/offload.h"

enum weft_frames {
	WEFT_FRAMES_AUTO,
	WEFT_FRAMES_MSS,
	WEFT_FRAMES_LARGE,
};

#define WEFT_MAX_WAIT_MS (3600 * MSEC_PER_SEC)

/* A connection keeps the settings that it started with. */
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
	WEFT_OFFLOADED,
	/* One for each enum weft_fallback follows. */
	WEFT_COUNTERS = WEFT_OFFLOADED + WEFT_FALLBACKS,
};

struct weft_counters {
	u64 value[WEFT_COUNTERS];
};

#define WEFT_GIDS 64

struct weft_gids {
	struct work_struct work;
	union ib_gid draft[WEFT_GIDS]; /* the work's */
	/* The task for which the core is to leave an entry alone. */
	const struct task_struct *keeping;
	/* Guards @table, which only the work changes. */
	spinlock_t lock;
	union ib_gid table[WEFT_GIDS];
};

struct weft_link {
	struct ib_device ibdev;
	struct net_device *netdev;
	struct weft_counters __percpu *counters;
	struct weft_regions regions;

	/* QPs and SRQs by number. */
	struct xarray handles;
	u32 next_handle;

	/* Connections that await the consumer's answer, by cookie. */
	struct xarray offers;
	u32 next_offer;
	atomic_t offer_count;

	/* The rendezvous that still wait for their peers, by QP number. */
	struct xarray waiting;
	/* Guards @doors. It comes after a QP's control mutex. */
	struct mutex doors_mutex;
	struct list_head doors;

	atomic_t pd_count;
	struct weft_gids gids;

	/* As last announced. Written under RTNL. */
	bool up;
	u8 mac[ETH_ALEN];
	bool speed_stale;
	u16 speed;
	u8 width;

	/* Guards @settings. */
	spinlock_t settings_lock;
	struct weft_settings settings;
};

static inline struct weft_link *to_weft_link(struct ib_device *ibdev)
{
	return container_of(ibdev, struct weft_link, ibdev);
}

/* The VRF of the netdev @ifindex in @net or, for zero, of the link's own. */
static inline int weft_link_vrf(struct weft_link *link, struct net *net,
				int ifindex)
{
	if (!ifindex && net_eq(net, dev_net(link->netdev)))
		ifindex = READ_ONCE(link->netdev->ifindex);
	return l3mdev_master_ifindex_by_index(net, ifindex);
}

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
