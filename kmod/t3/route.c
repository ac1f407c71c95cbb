// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides whether the adapter can carry a flow, and with which TCP options.
 * open.c and main.c call it.
 */
#include <net/route.h>

#include "t3/t3.h"

#define WINDOW_SCALE (ilog2(T3_WINDOW) - 15)

/*
 * Any IPsec policy rules offloading out, since a route lookup cannot tell
 * whether an inbound one would apply.
 */
static bool uses_ipsec(const struct net *net)
{
#ifdef CONFIG_XFRM
	for (int way = XFRM_POLICY_IN; way <= XFRM_POLICY_OUT; way++)
		if (READ_ONCE(net->xfrm.policy_count[way]) ||
		    net->xfrm.policy_default[way] == XFRM_USERPOLICY_BLOCK)
			return true;
#endif
	return false;
}

/*
 * cxgb3 updates its L2 table only for IPv4 neighbours on the adapter's own
 * netdevs, and not for those on a VLAN, bond or bridge.
 */
static enum weft_fallback check_route(const struct rtable *route,
				      struct net_device *netdev)
{
	const struct t3_adapter *adapter = t3_adapter_of_port(netdev);

	if (route->rt_type != RTN_UNICAST)
		return WEFT_FALLBACK_LOCAL;
	if (route->dst.dev != netdev || !adapter || route->dst.lwtstate ||
	    route->rt_gw_family == AF_INET6 ||
	    netdev_master_upper_dev_get_rcu(netdev))
		return WEFT_FALLBACK_ROUTE;
	/*
	 * A T3A releases TIDs by itself, which this module does not allow for.
	 */
	if (adapter->tdev->type == T3A || !netif_carrier_ok(netdev))
		return WEFT_FALLBACK_ADAPTER;
	return WEFT_FALLBACK_NONE;
}

static enum weft_fallback take_route(struct rtable *route, __be32 peer,
				     struct t3_path *path)
{
	path->adapter = t3_adapter_of_port(route->dst.dev);
	path->mtu = dst_mtu(&route->dst);
	path->l2t = t3_l2t_get(path->adapter->tdev, &route->dst, route->dst.dev,
			       &peer);
	return path->l2t ? WEFT_FALLBACK_NONE : WEFT_FALLBACK_RESOURCES;
}

/* Fills in @path for an eligible flow, unless it is NULL. */
enum weft_fallback t3_check_route(const struct weft_ends *ends,
				  struct t3_path *path)
{
	struct flowi4 key = {
		.flowi4_proto = IPPROTO_TCP,
		.saddr = t3_ipv4(ends->local)->sin_addr.s_addr,
		.daddr = t3_ipv4(ends->remote)->sin_addr.s_addr,
		.fl4_sport = t3_ipv4(ends->local)->sin_port,
		.fl4_dport = t3_ipv4(ends->remote)->sin_port,
	};
	enum weft_fallback why_not;
	struct rtable *route;

	if (ends->remote->ss_family != AF_INET)
		return WEFT_FALLBACK_IPV6;
	/* cxgb3 keys neighbours by an address and an interface's index. */
	if (!net_eq(ends->net, &init_net))
		return WEFT_FALLBACK_NAMESPACE;
	if (uses_ipsec(ends->net))
		return WEFT_FALLBACK_IPSEC;
	route = __ip_route_output_key(ends->net, &key);
	if (IS_ERR(route))
		return WEFT_FALLBACK_ROUTE;

	rcu_read_lock();
	why_not = check_route(route, ends->netdev);
	rcu_read_unlock();
	if (!why_not && path)
		why_not = take_route(route, key.daddr, path);
	ip_rt_put(route);
	return why_not;
}

static u32 mtu_index(const struct t3_path *path)
{
	const struct t3c_data *data = T3C_DATA(path->adapter->tdev);
	u32 index = 0;

	while (index + 1 < data->nmtus && data->mtus[index + 1] <= path->mtu)
		index++;
	return index;
}

__be32 t3_high_options(const struct t3_path *path)
{
	return htonl(F_TCAM_BYPASS | F_KEEP_ALIVE | V_WND_SCALE(WINDOW_SCALE) |
		     V_MSS_IDX(mtu_index(path)) | V_L2T_IDX(path->l2t->idx) |
		     V_TX_CHANNEL(path->l2t->smt_idx));
}

__be32 t3_low_options(u8 tos)
{
	return htonl(V_ULP_MODE(ULP_MODE_NONE) | V_TOS((u32)tos >> 2) |
		     V_RCV_BUFSIZ(T3_WINDOW / SZ_1K));
}

/* @agreed is what the adapter reports of the TCP handshake. */
u32 t3_segment_size(const struct t3_path *path, u16 agreed)
{
	const struct t3c_data *data = T3C_DATA(path->adapter->tdev);

	return data->mtus[G_TCPOPT_MSS(agreed)] - T3_HEADERS -
	       (G_TCPOPT_TSTAMP(agreed) ? TCPOLEN_TSTAMP_ALIGNED : 0);
}
