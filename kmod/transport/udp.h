/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Kernel UDP sockets, as the layers above see them. */
#ifndef WEFT_TRANSPORT_UDP_H
#define WEFT_TRANSPORT_UDP_H

#include <linux/in6.h>
#include <linux/netdevice.h>

#include "proto/datagram.h"

struct neighbour;
struct weft_udp;

/*
 * An address on a netdev, in the form of a GID. Whoever fills this in keeps @net
 * from going.
 */
struct weft_local_address {
	struct in6_addr gid;
	struct net *net;
	int ifindex;
};

/* A datagram that has arrived. It is valid only during the callback. */
struct weft_udp_input {
	struct weft_ip_fields ip;
	const u8 *data;
	u32 length;
};

struct weft_udp_output {
	const struct weft_local_address *from;
	const struct in6_addr *to;
	u16 port;
	u8 traffic_class;
	u8 hop_limit; /* zero for the route's */
	void *data;
	u32 length;
};

/* Both are called in softirq context. Neither is called after weft_udp_close(). */
typedef void (*weft_udp_receive_t)(void *owner,
				   const struct weft_udp_input *input);
typedef void (*weft_udp_writable_t)(void *owner);

/*
 * Fills in @local for @gid on @netdev, under RCU. Returns false if the netdev's
 * namespace is being destroyed. Otherwise the caller has to put it.
 */
static inline bool weft_local_address_get(struct weft_local_address *local,
					  const void *gid,
					  const struct net_device *netdev)
{
	memcpy(&local->gid, gid, sizeof(local->gid));
	local->ifindex = READ_ONCE(netdev->ifindex);
	local->net = maybe_get_net(dev_net(netdev));
	return local->net;
}

/* udp.c */
struct weft_udp *weft_udp_listen(const struct weft_local_address *local,
				 u16 port, weft_udp_receive_t receive,
				 void *owner);
struct weft_udp *weft_udp_open(const struct weft_local_address *local,
			       const struct sock *cgroups,
			       weft_udp_writable_t writable, void *owner);
bool weft_udp_is_in(const struct weft_udp *udp, const struct net *net);
int weft_udp_send(struct weft_udp *udp, const struct weft_udp_output *output);
void weft_udp_close(struct weft_udp *udp);
int weft_udp_init(void);
void weft_udp_exit(void);

/* neighbour.c */
struct neighbour *weft_neighbour_get(const struct weft_local_address *from,
				     const struct in6_addr *to, bool create);

#endif
