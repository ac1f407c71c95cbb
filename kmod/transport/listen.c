// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Listening kernel TCP sockets, which hand each new connection to their owner
 * as a stream. The listeners in iwcm/ and rendezvous/ create them.
 */
#include <net/ipv6.h>

#include "transport/offload.h"
#include "transport/socket.h"

#define TCP_BACKLOG 4096
#define ACCEPT_BUDGET 64
#define ACCEPT_RETRY_DELAY (HZ / 10)

struct weft_port {
	struct socket *sock;
	/*
	 * weft waits on the socket's wait queue, because accepted sockets would
	 * inherit its callbacks.
	 */
	struct wait_queue_entry wait;
	struct delayed_work accept_work;
	weft_incoming_fn *incoming;
	void *owner;
};

/*
 * Turns an IPv4-mapped address into an IPv4 one, which is what rdma_cm expects
 * for an IPv4 client of a dual-stack listener.
 */
static void unmap_address(struct sockaddr_storage *address)
{
	struct sockaddr_in6 v6 = *(struct sockaddr_in6 *)address;

	if (v6.sin6_family != AF_INET6 || !ipv6_addr_v4mapped(&v6.sin6_addr))
		return;
	memset(address, 0, sizeof(*address));
	*(struct sockaddr_in *)address = (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = v6.sin6_port,
		.sin_addr.s_addr = v6.sin6_addr.s6_addr32[3],
	};
}

static void hand_over(struct weft_port *port, struct socket *sock)
{
	struct weft_stream *stream;

	stream = weft_socket_adopt(sock);
	if (IS_ERR(stream))
		return;
	if (kernel_getpeername(sock, (struct sockaddr *)&stream->remote) < 0) {
		weft_stream_release(stream, true);
		return;
	}
	unmap_address(&stream->local);
	unmap_address(&stream->remote);
	port->incoming(port->owner, stream);
}

static void accept_work(struct work_struct *work)
{
	struct weft_port *port = container_of(work, typeof(*port),
					      accept_work.work);
	struct inet_connection_sock *icsk = inet_csk(port->sock->sk);
	struct socket *sock;
	int err = 0;

	for (int budget = ACCEPT_BUDGET; budget && !err; budget--) {
		/* Accepting allocates a socket, even if there is no connection. */
		if (reqsk_queue_empty(&icsk->icsk_accept_queue))
			return;
		err = kernel_accept(port->sock, &sock, O_NONBLOCK);
		if (!err)
			hand_over(port, sock);
	}
	/* EINVAL: an administrator has killed the socket. */
	if (err != -EAGAIN && err != -EINVAL)
		queue_delayed_work(weft_control_wq, &port->accept_work,
				   err ? ACCEPT_RETRY_DELAY : 0);
}

static int on_wake(struct wait_queue_entry *wait, unsigned int mode, int flags,
		   void *key)
{
	struct weft_port *port = container_of(wait, typeof(*port), wait);

	queue_delayed_work(weft_control_wq, &port->accept_work, 0);
	return 0;
}

static int open_port(struct socket *sock, struct sockaddr_storage address,
		     const struct weft_port_options *options)
{
	__be16 port = ((struct sockaddr_in *)&address)->sin_port;
	int err = 0;

	sock->sk->sk_bound_dev_if = options->vrf;
	if (options->tos)
		weft_socket_set_tos(sock, options->tos);
	if (address.ss_family == AF_INET6)
		err = weft_socket_set(sock, SOL_IPV6, IPV6_V6ONLY,
				      options->v6only);
	/* Allow binding to an IPv6 address that is still tentative. */
	err = err ?: weft_socket_set(sock, SOL_IP, IP_FREEBIND, true);
	if (err)
		return err;
	if (options->port_is_ours)
		sock->sk->sk_reuse = SK_FORCE_REUSE;
	/*
	 * A server may restart while offloaded connections from its last run
	 * still hold the port, so have those share it during the bind.
	 */
	weft_offload_share_port(sock_net(sock->sk), port, true);
	err = weft_socket_bind(sock, &address) ?:
						 kernel_listen(sock, TCP_BACKLOG);
	weft_offload_share_port(sock_net(sock->sk), port, false);
	sock_set_reuseaddr(sock->sk);
	return err;
}

struct weft_port *weft_socket_listen(struct net *net,
				     const struct sockaddr_storage *address,
				     const struct weft_port_options *options,
				     weft_incoming_fn *incoming, void *owner)
{
	struct weft_port *port = kzalloc(sizeof(*port), GFP_KERNEL);
	struct socket *sock;
	int err;

	if (!port)
		return ERR_PTR(-ENOMEM);
	sock = weft_socket_create(net, address->ss_family);
	if (IS_ERR(sock)) {
		kfree(port);
		return ERR_CAST(sock);
	}
	port->sock = sock;
	port->incoming = incoming;
	port->owner = owner;
	INIT_DELAYED_WORK(&port->accept_work, accept_work);
	init_waitqueue_func_entry(&port->wait, on_wake);
	err = open_port(sock, *address, options);
	if (err) {
		sock_release(sock);
		kfree(port);
		return ERR_PTR(err);
	}
	add_wait_queue(&sock->wq.wait, &port->wait);
	/* A client may have come already. */
	queue_delayed_work(weft_control_wq, &port->accept_work, 0);
	return port;
}

void weft_socket_unlisten(struct weft_port *port)
{
	remove_wait_queue(&port->sock->wq.wait, &port->wait);
	cancel_delayed_work_sync(&port->accept_work);
	sock_release(port->sock);
	kfree(port);
}
