// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Kernel UDP sockets: one kind receives on an address or a multicast group, and
 * the other sends. datagram/ calls it.
 *
 * A socket does not hold its namespace. It lasts as long as a netdev there does,
 * so the namespace could never go. An exit hook closes it instead.
 */
#include <linux/igmp.h>
#include <net/addrconf.h>
#include <net/udp.h>

#include "transport/socket.h"
#include "transport/udp.h"

struct weft_udp {
	weft_udp_receive_t receive;
	weft_udp_writable_t writable;
	struct wait_queue_entry wait;
	int blocked; /* a send has found no room */
	struct rcu_head rcu;

	/*
	 * Written under sockets_mutex. Whoever holds a reference on @net may read
	 * them without it, since the exit hook cannot be running.
	 */
	struct list_head node;
	struct net *net; /* NULL once the exit hook has taken the socket */
	struct socket *sock;
	void *owner; /* NULL once it has been closed */
};

/* Releasing a socket that is in a group takes RTNL, so this is not held then. */
static DEFINE_MUTEX(sockets_mutex);
static LIST_HEAD(sockets);

static bool read_ip_header(const struct sk_buff *skb, struct weft_ip_fields *ip)
{
	const struct ipv6hdr *v6 = ipv6_hdr(skb);
	const struct iphdr *v4 = ip_hdr(skb);
	struct in6_addr source, destination;

	ip->ipv4 = v4->version == 4;
	if (ip->ipv4) {
		ipv6_addr_set_v4mapped(v4->saddr, &source);
		ipv6_addr_set_v4mapped(v4->daddr, &destination);
		ip->traffic_class = v4->tos;
		ip->hop_limit = v4->ttl;
	} else {
		source = v6->saddr;
		destination = v6->daddr;
		ip->traffic_class = ip6_tclass(ip6_flowinfo(v6));
		ip->hop_limit = v6->hop_limit;
	}
	memcpy(ip->source, &source, sizeof(source));
	memcpy(ip->destination, &destination, sizeof(destination));
	/* As a GID, such a source would pass for an IPv4 host's. */
	return ip->ipv4 || !ipv6_addr_v4mapped(&source);
}

/*
 * UDP calls this under RCU, with the checksum verified, in place of queueing the
 * datagram. So a flood for one QP holds no memory that another needs.
 */
static int on_datagram(struct sock *sk, struct sk_buff *skb)
{
	struct weft_udp *udp = rcu_dereference_sk_user_data(sk);
	void *owner = udp ? READ_ONCE(udp->owner) : NULL;
	struct weft_udp_input input = {
		.length = skb->len - sizeof(struct udphdr),
	};

	/* The owner refuses one that is too long without reading it. */
	if (owner && read_ip_header(skb, &input.ip) &&
	    (input.length > WEFT_DATAGRAM_HEADER + WEFT_MAX_DATAGRAM ||
	     !skb_linearize(skb))) {
		input.data = skb->data + sizeof(struct udphdr);
		udp->receive(owner, &input);
	}
	consume_skb(skb);
	return 0;
}

static int on_wake(struct wait_queue_entry *wait, unsigned int mode, int flags,
		   void *key)
{
	struct weft_udp *udp = container_of(wait, typeof(*udp), wait);

	if (READ_ONCE(udp->blocked) && xchg(&udp->blocked, 0))
		udp->writable(udp->owner);
	return 0;
}

static struct sockaddr_storage socket_address(const struct in6_addr *gid,
					      u16 port, int ifindex)
{
	struct sockaddr_storage address = {};

	if (ipv6_addr_v4mapped(gid))
		*(struct sockaddr_in *)&address = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_port = htons(port),
			.sin_addr.s_addr = gid->s6_addr32[3],
		};
	else
		*(struct sockaddr_in6 *)&address = (struct sockaddr_in6){
			.sin6_family = AF_INET6,
			.sin6_port = htons(port),
			.sin6_addr = *gid,
			.sin6_scope_id = ifindex,
		};
	return address;
}

static struct weft_udp *create(const struct weft_local_address *local,
			       void *owner)
{
	int family = ipv6_addr_v4mapped(&local->gid) ? AF_INET : AF_INET6;
	struct weft_udp *udp = kzalloc(sizeof(*udp), GFP_KERNEL);
	int err;

	if (!udp)
		return ERR_PTR(-ENOMEM);
	err = sock_create_kern(local->net, family, SOCK_DGRAM, IPPROTO_UDP,
			       &udp->sock);
	if (err) {
		kfree(udp);
		return ERR_PTR(err);
	}
	udp->net = local->net;
	udp->owner = owner;
	init_waitqueue_func_entry(&udp->wait, on_wake);
	add_wait_queue(&udp->sock->wq.wait, &udp->wait);
	mutex_lock(&sockets_mutex);
	list_add(&udp->node, &sockets);
	mutex_unlock(&sockets_mutex);
	return udp;
}

/* Has UDP call on_datagram(), which drops all until sk_user_data is set. */
static int intercept(struct socket *sock)
{
	WRITE_ONCE(udp_sk(sock->sk)->encap_rcv, on_datagram);
	/* Of the types that the option takes, only this keeps our handler. */
	return weft_socket_set(sock, SOL_UDP, UDP_ENCAP, UDP_ENCAP_L2TPINUDP);
}

static int join_if_group(struct socket *sock,
			 const struct weft_local_address *local)
{
	bool ipv4 = sock->sk->sk_family == AF_INET;
	struct ip_mreqn request4 = {
		.imr_multiaddr.s_addr = local->gid.s6_addr32[3],
		.imr_ifindex = local->ifindex,
	};
	struct ipv6_mreq request6 = { local->gid, local->ifindex };

	if (ipv4 && ipv4_is_multicast(request4.imr_multiaddr.s_addr))
		return sock->ops->setsockopt(sock, SOL_IP, IP_ADD_MEMBERSHIP,
					     KERNEL_SOCKPTR(&request4),
					     sizeof(request4));
	if (ipv6_addr_is_multicast(&local->gid))
		return sock->ops->setsockopt(sock, SOL_IPV6,
					     IPV6_ADD_MEMBERSHIP,
					     KERNEL_SOCKPTR(&request6),
					     sizeof(request6));
	return 0;
}

/*
 * Receives what is sent to @local and @port on that netdev. If the address is a
 * multicast group's, this and weft_udp_close() take RTNL.
 */
struct weft_udp *weft_udp_listen(const struct weft_local_address *local,
				 u16 port, weft_udp_receive_t receive,
				 void *owner)
{
	struct sockaddr_storage address = socket_address(&local->gid, port,
							 local->ifindex);
	struct weft_udp *udp = create(local, owner);
	struct socket *sock;
	int err;

	if (IS_ERR(udp))
		return udp;
	sock = udp->sock;
	udp->receive = receive;
	rcu_assign_sk_user_data(sock->sk, udp);
	sock->sk->sk_bound_dev_if = local->ifindex;
	/* An IPv6 address may be tentative, and the default GID may be none. */
	err = weft_socket_set(sock, SOL_IP, IP_FREEBIND, true);
	err = err ?: intercept(sock);
	err = err ?: weft_socket_bind(sock, &address);
	err = err ?: join_if_group(sock, local);
	if (!err)
		return udp;
	weft_udp_close(udp);
	return ERR_PTR(err);
}

/* Returns a socket that sends from any address of @local's namespace and family. */
struct weft_udp *weft_udp_open(const struct weft_local_address *local,
			       const struct sock *cgroups,
			       weft_udp_writable_t writable, void *owner)
{
	struct weft_udp *udp = create(local, owner);
	struct sockaddr_storage any = {};
	int err;

	if (IS_ERR(udp))
		return udp;
	udp->writable = writable;
	if (cgroups)
		weft_cgroups_assign(udp->sock->sk, cgroups);
	weft_sock_set_noio(udp->sock->sk);
	/* A send would report the lack of a free port as EAGAIN. */
	any.ss_family = udp->sock->sk->sk_family;
	err = intercept(udp->sock) ?: weft_socket_bind(udp->sock, &any);
	if (!err)
		return udp;
	weft_udp_close(udp);
	return ERR_PTR(err);
}

/* The caller holds a reference on @net. */
bool weft_udp_is_in(const struct weft_udp *udp, const struct net *net)
{
	return READ_ONCE(udp->net) == net;
}

static void add_option(struct msghdr *msg, int level, int type,
		       const void *value, size_t size)
{
	struct cmsghdr *option = msg->msg_control + msg->msg_controllen;

	*option = (struct cmsghdr){ CMSG_LEN(size), level, type };
	memcpy(CMSG_DATA(option), value, size);
	msg->msg_controllen += CMSG_SPACE(size);
}

static void add_options(struct msghdr *msg,
			const struct weft_udp_output *output)
{
	const struct weft_local_address *from = output->from;
	struct in_pktinfo source4 = { .ipi_ifindex = from->ifindex,
				      .ipi_spec_dst.s_addr =
					      from->gid.s6_addr32[3] };
	struct in6_pktinfo source6 = { from->gid, from->ifindex };
	int traffic_class = output->traffic_class;
	bool ipv4 = ipv6_addr_v4mapped(&from->gid);
	int level = ipv4 ? SOL_IP : SOL_IPV6;
	int hop_limit = output->hop_limit;

	if (ipv4)
		add_option(msg, level, IP_PKTINFO, &source4, sizeof(source4));
	else
		add_option(msg, level, IPV6_PKTINFO, &source6, sizeof(source6));
	if (traffic_class)
		add_option(msg, level, ipv4 ? IP_TOS : IPV6_TCLASS,
			   &traffic_class, sizeof(int));
	if (hop_limit)
		add_option(msg, level, ipv4 ? IP_TTL : IPV6_HOPLIMIT,
			   &hop_limit, sizeof(int));
}

/*
 * A datagram stays in the send buffer while it waits for ARP, for up to 3 s. Such
 * datagrams get only a quarter of it, or absent hosts would hold up all others.
 */
static bool would_clog(struct sock *sk, const struct weft_udp_output *output)
{
	struct neighbour *neighbour;
	bool waits;

	if (sk_wmem_alloc_get(sk) < READ_ONCE(sk->sk_sndbuf) / 4)
		return false;
	neighbour = weft_neighbour_get(output->from, output->to, true);
	if (IS_ERR_OR_NULL(neighbour))
		return false;
	waits = neigh_event_send(neighbour, NULL);
	neigh_release(neighbour);
	return waits;
}

/*
 * Sends one datagram, without waiting. The socket has to be in the namespace of
 * output->from. After -EAGAIN the owner is told when there is room.
 */
int weft_udp_send(struct weft_udp *udp, const struct weft_udp_output *output)
{
	u8 options[3 * CMSG_SPACE(sizeof(struct in6_pktinfo))] __aligned(8);
	struct sockaddr_storage to = socket_address(output->to, output->port,
						    output->from->ifindex);
	struct kvec vector = { output->data, output->length };
	struct msghdr msg = {
		.msg_name = &to,
		.msg_namelen = weft_address_length(&to),
		.msg_control = options,
		.msg_flags = MSG_DONTWAIT,
	};
	int sent;

	if (would_clog(udp->sock->sk, output))
		return -EHOSTUNREACH;
	add_options(&msg, output);
	sent = kernel_sendmsg(udp->sock, &msg, &vector, 1, output->length);
	if (sent != -EAGAIN)
		return min(sent, 0);
	/* Pairs with the barrier before a wake-up, so that none is missed. */
	smp_store_mb(udp->blocked, 1);
	if (sock_writeable(udp->sock->sk))
		on_wake(&udp->wait, 0, 0, NULL);
	return -EAGAIN;
}

/* Stops the owner's callbacks, except for a receive that is under way. */
static void silence(struct weft_udp *udp)
{
	lockdep_assert_held(&sockets_mutex);

	rcu_assign_sk_user_data(udp->sock->sk, NULL);
	remove_wait_queue(&udp->sock->wq.wait, &udp->wait);
}

/*
 * If the socket's namespace is being destroyed, only the exit hook may release
 * it: nothing else could keep the namespace for long enough.
 */
void weft_udp_close(struct weft_udp *udp)
{
	bool receives = udp->receive, last;
	struct net *net = NULL;

	mutex_lock(&sockets_mutex);
	if (udp->net) {
		silence(udp);
		net = maybe_get_net(udp->net);
	}
	if (net)
		list_del(&udp->node);
	last = net || !udp->net;
	WRITE_ONCE(udp->owner, NULL);
	mutex_unlock(&sockets_mutex);

	if (net) {
		sock_release(udp->sock);
		put_net(net);
	}
	if (receives)
		synchronize_net();
	if (last)
		kfree(udp);
}

/* Takes a socket in @net from its struct weft_udp. Returns NULL if none is left. */
static struct socket *take_socket(struct net *net)
{
	struct socket *sock = NULL;
	struct weft_udp *udp;

	mutex_lock(&sockets_mutex);
	list_for_each_entry(udp, &sockets, node) {
		if (udp->net != net)
			continue;
		sock = udp->sock;
		list_del(&udp->node);
		WRITE_ONCE(udp->net, NULL);
		if (udp->owner) {
			silence(udp);
			on_wake(&udp->wait, 0, 0, NULL);
		} else {
			kfree_rcu(udp, rcu);
		}
		break;
	}
	mutex_unlock(&sockets_mutex);
	return sock;
}

static void exit_net(struct net *net)
{
	struct socket *sock;

	while ((sock = take_socket(net)))
		sock_release(sock);
}

static struct pernet_operations pernet_ops = { .exit = exit_net };

int weft_udp_init(void)
{
	return register_pernet_subsys(&pernet_ops);
}

void weft_udp_exit(void)
{
	unregister_pernet_subsys(&pernet_ops);
}
