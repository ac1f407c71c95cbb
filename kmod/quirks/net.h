/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Work-arounds for the network stack, on every supported kernel. */
#ifndef WEFT_QUIRKS_NET_H
#define WEFT_QUIRKS_NET_H

#include <net/addrconf.h>

/*
 * Returns the netdev that has @address, under RCU. Unless it is given a netdev,
 * ipv6_dev_find() skips those that are in a VRF.
 */
static inline struct net_device *weft_ipv6_owner(struct net *net,
						 const struct in6_addr *address)
{
	struct net_device *netdev = ipv6_dev_find(net, address, NULL);

	if (netdev)
		return netdev;
	for_each_netdev_rcu(net, netdev)
		if (ipv6_dev_find(net, address, netdev))
			return netdev;
	return NULL;
}

#endif
