// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes a connection's traffic leave by the NIC that has its source address.
 * Where two NICs share a subnet, routing takes the first for both. Binding the
 * socket to its NIC would also refuse the replies that ARP brings in by the
 * other. So socket.c calls this file to replace the socket's cached route,
 * whenever TCP has looked up a new one.
 */
#include <linux/inetdevice.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/route.h>

#include "quirks/net.h"
#include "transport/socket.h"

/* Functions that are called under RCU. A NULL @netdev stands for any. */
struct family {
	struct net_device *(*owner)(struct sock *sk);
	/*
	 * Returns the prefix length of the best unicast route to the peer, or
	 * -1.
	 */
	int (*prefix_length)(struct sock *sk, const struct net_device *netdev);
	struct dst_entry *(*route)(struct sock *sk,
				   const struct net_device *netdev);
	void (*store)(struct sock *sk, struct dst_entry *route);
};

static int ifindex_for(const struct sock *sk, const struct net_device *netdev)
{
	return netdev ? netdev->ifindex : sk->sk_bound_dev_if;
}

static struct net_device *owner4(struct sock *sk)
{
	return __ip_dev_find(sock_net(sk), inet_sk(sk)->inet_saddr, false);
}

static struct flowi4 flow4(struct sock *sk, const struct net_device *netdev)
{
	struct flowi4 flow = {};

	flowi4_init_output(&flow, ifindex_for(sk, netdev), sk->sk_mark,
			   inet_sk(sk)->tos & ~INET_ECN_MASK, RT_SCOPE_UNIVERSE,
			   IPPROTO_TCP, 0, sk->sk_daddr,
			   inet_sk(sk)->inet_saddr, sk->sk_dport,
			   inet_sk(sk)->inet_sport, sk->sk_uid);
	flow.flowi4_iif = LOOPBACK_IFINDEX;
	return flow;
}

/*
 * This looks in the FIB directly. Asked for a route by a netdev that has none,
 * ip_route_output_flow() would assume that the peer is on that link.
 */
static int prefix_length4(struct sock *sk, const struct net_device *netdev)
{
	struct flowi4 flow = flow4(sk, netdev);
	struct fib_result result;

	if (fib_lookup(sock_net(sk), &flow, &result, 0) ||
	    result.type != RTN_UNICAST)
		return -1;
	return result.prefixlen;
}

static struct dst_entry *route4(struct sock *sk,
				const struct net_device *netdev)
{
	struct flowi4 flow = flow4(sk, netdev);
	struct rtable *route = ip_route_output_flow(sock_net(sk), &flow, sk);

	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

static const struct family ipv4 = { owner4, prefix_length4, route4,
				    sk_setup_caps };

#if IS_ENABLED(CONFIG_IPV6)
static struct net_device *owner6(struct sock *sk)
{
	return weft_ipv6_owner(sock_net(sk), &sk->sk_v6_rcv_saddr);
}

static struct flowi6 flow6(struct sock *sk, const struct net_device *netdev)
{
	return (struct flowi6){
		.flowi6_oif = ifindex_for(sk, netdev),
		.flowi6_mark = sk->sk_mark,
		.flowi6_proto = IPPROTO_TCP,
		.flowi6_uid = sk->sk_uid,
		.daddr = sk->sk_v6_daddr,
		.saddr = sk->sk_v6_rcv_saddr,
		.fl6_dport = sk->sk_dport,
		.fl6_sport = inet_sk(sk)->inet_sport,
	};
}

static struct dst_entry *lookup6(struct sock *sk,
				 const struct net_device *netdev)
{
	struct flowi6 flow = flow6(sk, netdev);

	return ip6_route_output_flags(sock_net(sk), sk, &flow,
				      netdev ? RT6_LOOKUP_F_IFACE : 0);
}

static int prefix_length6(struct sock *sk, const struct net_device *netdev)
{
	struct dst_entry *route = lookup6(sk, netdev);
	struct rt6_info *info = container_of(route, struct rt6_info, dst);
	const struct fib6_info *entry = rcu_dereference(info->from);
	int length = -1;

	if (!route->error && entry && entry->fib6_type == RTN_UNICAST)
		length = entry->fib6_dst.plen;
	dst_release(route);
	return length;
}

static struct dst_entry *route6(struct sock *sk,
				const struct net_device *netdev)
{
	struct flowi6 flow = flow6(sk, netdev);

	return xfrm_lookup_route(sock_net(sk), lookup6(sk, netdev),
				 flowi6_to_flowi(&flow), sk, 0);
}

static void store6(struct sock *sk, struct dst_entry *route)
{
	inet6_sk(sk)->dst_cookie =
		rt6_get_cookie(container_of(route, struct rt6_info, dst));
	sk_setup_caps(sk, route);
}

static const struct family ipv6 = { owner6, prefix_length6, route6, store6 };
#endif

/*
 * Switches to the route by the NIC that has our address, unless the usual route
 * is more specific, which an administrator must have intended.
 */
static void choose(struct sock *sk, const struct family *family)
{
	const struct dst_entry *usual = __sk_dst_get(sk);
	const struct net_device *owner = family->owner(sk);
	struct dst_entry *route;
	int length;

	if (!usual || !owner || usual->dev == owner || dst_xfrm(usual) ||
	    !netif_oper_up(owner))
		return;
	length = family->prefix_length(sk, NULL);
	if (length < 0 || family->prefix_length(sk, owner) < length)
		return;
	route = family->route(sk, owner);
	if (IS_ERR(route))
		return;
	if (!route->error && route->dev == owner && !dst_xfrm(route))
		family->store(sk, route);
	else
		dst_release(route);
}

void weft_egress_choose(struct sock *sk)
{
	const struct family *family = &ipv4;

#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family == AF_INET6 && !ipv6_addr_v4mapped(&sk->sk_v6_daddr))
		family = &ipv6;
#endif
	lock_sock(sk);
	rcu_read_lock();
	choose(sk, family);
	rcu_read_unlock();
	release_sock(sk);
}
