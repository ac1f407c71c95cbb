// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter's TCP, which is the kernel's, in a namespace of its own. */
#include <net/tcp.h>

#include "model.h"

/* A socket points to a slot and not to a flow, which it could outlive. */
static void notice(struct sock *sk)
{
	struct flow **slot = READ_ONCE(sk->sk_user_data);

	if (slot)
		model_engine_attend(slot - model_flows);
	else
		model_engine_kick();
}

static void notice_room(struct sock *sk)
{
	if (!sk_stream_is_writeable(sk))
		return;
	if (sk->sk_socket)
		clear_bit(SOCK_NOSPACE, &sk->sk_socket->flags);
	notice(sk);
}

static void watch(struct socket *sock, struct flow **slot)
{
	struct sock *sk = sock->sk;

	lock_sock(sk);
	WRITE_ONCE(sk->sk_user_data, slot);
	sk->sk_data_ready = notice;
	sk->sk_state_change = notice;
	sk->sk_error_report = notice;
	sk->sk_write_space = notice_room;
	release_sock(sk);
}

static int set_option(struct socket *sock, int level, int name, int value)
{
	sockptr_t pointer = KERNEL_SOCKPTR(&value);

	if (level == SOL_SOCKET)
		return sock_setsockopt(sock, level, name, pointer,
				       sizeof(value));
	return sock->ops->setsockopt(sock, level, name, pointer, sizeof(value));
}

void model_tcp_set_options(const struct flow *flow, struct socket *sock)
{
	u32 mtu = min_t(u32, model_adapter.params.mtus[G_MSS_IDX(flow->opt0h)],
			READ_ONCE(model_adapter.port[0]->mtu));

	set_option(sock, SOL_TCP, TCP_MAXSEG,
		   max(mtu - MODEL_HEADERS, TCP_MIN_MSS));
	set_option(sock, SOL_TCP, TCP_NODELAY, !(flow->opt0h & F_NAGLE));
	set_option(sock, SOL_IP, IP_TOS, G_TOS(flow->opt0l) << 2);
	set_option(sock, SOL_SOCKET, SO_KEEPALIVE,
		   !!(flow->opt0h & F_KEEP_ALIVE));
	set_option(sock, SOL_SOCKET, SO_RCVBUFFORCE, model_window(flow));
}

void model_tcp_set_send_buffer(struct flow *flow, int bytes)
{
	set_option(flow->sock, SOL_SOCKET, SO_SNDBUFFORCE, bytes);
}

/* The adapter takes any local address that it is given, and reserves no port. */
static int create_bound(const struct tuple *tuple, struct flow **slot,
			struct socket **result)
{
	struct sockaddr_in local = { AF_INET,
				     tuple->local_port,
				     { tuple->local_ip } };
	struct socket *sock;
	int err;

	err = sock_create_kern(model_port_net(), AF_INET, SOCK_STREAM,
			       IPPROTO_TCP, &sock);
	if (err)
		return err;
	sock->sk->sk_reuse = SK_FORCE_REUSE;
	err = set_option(sock, SOL_IP, IP_TRANSPARENT, 1) ?:
		      kernel_bind(sock, (void *)&local, sizeof(local));
	if (err) {
		sock_release(sock);
		return err;
	}
	watch(sock, slot);
	*result = sock;
	return 0;
}

int model_tcp_connect(struct flow *flow)
{
	struct sockaddr_in peer = { AF_INET,
				    flow->tuple.peer_port,
				    { flow->tuple.peer_ip } };
	int err;

	err = create_bound(&flow->tuple, &model_flows[flow->tid], &flow->sock);
	if (err)
		return err;
	model_tcp_set_options(flow, flow->sock);
	err = kernel_connect(flow->sock, (void *)&peer, sizeof(peer),
			     O_NONBLOCK);
	/* The answer may have come already, and then this call consumed it. */
	if (err == -ECONNREFUSED || err == -ECONNRESET || err == -EPIPE) {
		flow->error = -err;
		err = 0;
	}
	model_engine_revisit(flow);
	return err == -EINPROGRESS ? 0 : err;
}

int model_tcp_listen(const struct flow *flow, struct socket **sock)
{
	int err = create_bound(&flow->tuple, NULL, sock);

	if (err)
		return err;
	err = kernel_listen(*sock, MODEL_TIDS);
	if (err)
		sock_release(*sock);
	return err;
}

void model_tcp_adopt(struct flow *flow, struct socket *sock)
{
	flow->sock = sock;
	watch(sock, &model_flows[flow->tid]);
	model_tcp_set_options(flow, sock);
}

/* Nothing lingers. The RST reaches the wire only if the flow is still on it. */
void model_tcp_release(struct socket *sock)
{
	sock_no_linger(sock->sk);
	sock_release(sock);
}
