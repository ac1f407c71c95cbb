// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Creates kernel TCP sockets, and sets their options. socket.c and listen.c
 * call it.
 */
#include "transport/socket.h"

#define PROBE_INTERVALS_PER_TIMEOUT 30

struct socket *weft_socket_create(struct net *net, int family)
{
	struct socket *sock;
	int err;

	err = sock_create_kern(net, family, SOCK_STREAM, IPPROTO_TCP, &sock);
	if (err)
		return ERR_PTR(err);
	weft_sock_hold_net(sock->sk);
	sock_set_reuseaddr(sock->sk);
	sock->sk->sk_user_data = WEFT_SOCKET_IN_USE;
	return sock;
}

int weft_socket_bind(struct socket *sock, struct sockaddr_storage *address)
{
	return kernel_bind(sock, weft_sockaddr(address),
			   weft_address_length(address));
}

int weft_socket_set(struct socket *sock, int level, int name, int value)
{
	return sock->ops->setsockopt(sock, level, name, KERNEL_SOCKPTR(&value),
				     sizeof(value));
}

void weft_socket_set_tos(struct socket *sock, u8 tos)
{
	/* An IPv6 socket may carry either family. */
	ip_sock_set_tos(sock->sk, tos);
	if (sock->sk->sk_family == AF_INET6)
		weft_socket_set(sock, SOL_IPV6, IPV6_TCLASS, tos);
}

static int set_congestion(struct socket *sock, const char *name)
{
	return sock->ops->setsockopt(sock, SOL_TCP, TCP_CONGESTION,
				     KERNEL_SOCKPTR((char *)name),
				     strlen(name));
}

int weft_socket_check_congestion(const char *name)
{
	struct socket *sock = weft_socket_create(&init_net, AF_INET);
	int err;

	if (IS_ERR(sock))
		return PTR_ERR(sock);
	err = set_congestion(sock, name);
	sock_release(sock);
	return err;
}

/*
 * Keepalive probes make an idle connection subject to the same timeout as a
 * busy one. They begin after a third of it, and are repeated often, so that
 * losing a few ends nothing. The accepting end begins later, so that the two
 * ends' probes do not cross. If they do, one is overtaken by its sender's
 * answer to the other, and PAWS drops it (RFC 7323 section 5).
 */
static void set_peer_timeout(struct sock *sk, unsigned int timeout_ms,
			     bool dialled)
{
	int timeout = DIV_ROUND_UP(timeout_ms, MSEC_PER_SEC);
	int interval = max(timeout / PROBE_INTERVALS_PER_TIMEOUT, 1);
	int probes = (timeout - timeout / 3) / interval;

	if (!dialled && probes > 2)
		probes--;
	tcp_sock_set_user_timeout(sk, timeout_ms);
	tcp_sock_set_keepidle(sk, max(timeout - probes * interval, 1));
	tcp_sock_set_keepintvl(sk, interval);
	sock_set_keepalive(sk);
}

void weft_socket_configure(struct socket *sock,
			   const struct weft_stream_options *options,
			   bool dialled)
{
	weft_sock_set_noio(sock->sk);
	tcp_sock_set_nodelay(sock->sk);
	/* A new connection otherwise sends an ACK of its own for each segment. */
	if (options->answers)
		tcp_sock_set_quickack(sock->sk, false);
	if (options->tos)
		weft_socket_set_tos(sock, options->tos);
	if (options->peer_timeout_ms)
		set_peer_timeout(sock->sk, options->peer_timeout_ms, dialled);
	/* If the algorithm has been unloaded since, the default will do. */
	if (options->congestion[0])
		set_congestion(sock, options->congestion);
}
