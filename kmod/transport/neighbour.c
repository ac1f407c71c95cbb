// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds the neighbour through which a datagram would leave. udp.c calls it, and
 * datagram/gsi.c in softirq context.
 */
#include <net/arp.h>
#include <net/ip6_route.h>
#include <net/route.h>

#include "transport/udp.h"

/* The table is NULL unless the route leads straight to the destination. */
struct hop {
	struct dst_entry *route;
	struct neigh_table *table;
	const void *address;
	bool local;
};

static bool route4(const struct weft_local_address *from,
		   const struct in6_addr *to, struct hop *hop)
{
	struct flowi4 flow = { .flowi4_oif = from->ifindex };
	struct rtable *route;

	hop->address = &to->s6_addr32[3];
	flow.daddr = to->s6_addr32[3];
	flow.saddr = from->gid.s6_addr32[3];
	route = ip_route_output_key(from->net, &flow);
	if (IS_ERR(route))
		return false;
	hop->route = &route->dst;
	hop->table = route->rt_gw_family ? NULL : &arp_tbl;
	hop->local = route->rt_type == RTN_LOCAL;
	return true;
}

static bool route6(const struct weft_local_address *from,
		   const struct in6_addr *to, struct hop *hop)
{
	struct flowi6 flow = { .flowi6_oif = from->ifindex };
	u32 flags;

	if (!IS_ENABLED(CONFIG_IPV6))
		return false;
	hop->address = to;
	flow.daddr = *to;
	flow.saddr = from->gid;
	hop->route = ip6_route_output(from->net, NULL, &flow);
	if (hop->route->error) {
		dst_release(hop->route);
		return false;
	}
	flags = container_of(hop->route, struct rt6_info, dst)->rt6i_flags;
	hop->table = flags & RTF_GATEWAY ? NULL : &nd_tbl;
	hop->local = flags & RTF_LOCAL;
	return true;
}

/*
 * Returns the neighbour with a reference, NULL if none is needed, or an error
 * if there is no route or no entry. Without @create only a gateway gets a new
 * entry, so that forged sources cannot fill the table.
 */
struct neighbour *weft_neighbour_get(const struct weft_local_address *from,
				     const struct in6_addr *to, bool create)
{
	struct neighbour *neighbour;
	struct hop hop;

	if (!(ipv6_addr_v4mapped(to) ? route4(from, to, &hop) :
				       route6(from, to, &hop)))
		return ERR_PTR(-EHOSTUNREACH);
	if (hop.local || hop.route->dev->flags & IFF_NOARP) {
		dst_release(hop.route);
		return NULL;
	}
	if (create || !hop.table)
		neighbour = dst_neigh_lookup(hop.route, hop.address);
	else
		neighbour = neigh_lookup(hop.table, hop.address,
					 hop.route->dev);
	dst_release(hop.route);
	return neighbour ?: ERR_PTR(-ENOENT);
}
