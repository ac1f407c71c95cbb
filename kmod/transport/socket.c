// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The stream operations for a kernel TCP socket, and dialling one. conn/ and
 * rdmap/ call it through struct weft_stream_ops, and TCP through the socket's
 * callbacks.
 */
#include <linux/sched/mm.h>

#include "transport/socket.h"

/*
 * Bytes read in one run: in a softirq or a high-priority worker, and in a bulk
 * worker.
 */
#define URGENT_BUDGET SZ_128K
#define BULK_BUDGET SZ_1M

#define SEND_RETRY_DELAY (HZ / 50)

struct weft_socket {
	struct weft_stream stream;
	struct socket *sock;
	struct workqueue_struct *urgent_wq;
	struct workqueue_struct *bulk_wq;
	struct work_struct receive_work;
	struct work_struct bulk_work;
	struct delayed_work retry_work;
	bool dialled;

	/* The sender's. */
	struct weft_splicer splicer;
	const void *route; /* the last that was checked, only for comparison */

	/* Guarded by the socket lock, under which TCP makes its callbacks. */
	const struct weft_stream_events *events; /* NULL unless attached */
	void *owner;
	bool connecting;
	bool paused;
	bool worker_due;
	bool closed;
	int error;
	void (*data_ready)(struct sock *sk);
	void (*write_space)(struct sock *sk);
	void (*state_change)(struct sock *sk);
	void (*error_report)(struct sock *sk);
};

static struct weft_socket *to_socket(struct weft_stream *stream)
{
	return container_of(stream, struct weft_socket, stream);
}

/*
 * TCP splices a large page as many small ones. Returns the length of the run of
 * adjacent fragments at @offset, which all lie in the kernel's linear map.
 */
static u32 read_run(struct skb_seq_state *cursor, u32 offset, u32 length,
		    const u8 **data)
{
	u32 run = skb_seq_read(offset, data, cursor);

	while (run && run < length) {
		const u8 *next;
		u32 more = skb_seq_read(offset + run, &next, cursor);

		if (!more || next != *data + run)
			break;
		run += more;
	}
	return min(run, length);
}

static int deliver_skb(read_descriptor_t *desc, struct sk_buff *skb,
		       unsigned int offset, size_t length)
{
	struct weft_socket *s = desc->arg.data;
	struct skb_seq_state cursor;
	unsigned int done = 0;

	length = min(length, desc->count);
	skb_prepare_seq_read(skb, offset, offset + length, &cursor);
	while (done < length && !s->paused) {
		unsigned int piece, taken;
		const u8 *data;

		piece = read_run(&cursor, done, length - done, &data);
		if (!piece) {
			/* The payload is in a device's memory. */
			s->error = -EIO;
			desc->count = 0;
			return done;
		}
		taken = s->events->data(s->owner, data, piece);
		s->paused = taken < piece;
		done += taken;
	}
	skb_abort_seq_read(&cursor);
	desc->count -= done;
	return done;
}

/* Passes received data to the owner. Returns true if @budget ran out first. */
static bool deliver(struct weft_socket *s, size_t budget)
{
	read_descriptor_t desc = { .arg.data = s, .count = budget };

	tcp_read_sock(s->sock->sk, &desc, deliver_skb);
	if (desc.count != budget || s->paused)
		s->events->data_done(s->owner);
	return !desc.count && weft_end_follows_data(s->error);
}

static void call_worker(struct weft_socket *s)
{
	s->worker_due = true;
	queue_work(s->urgent_wq, &s->receive_work);
}

static void call_bulk_worker(struct weft_socket *s)
{
	s->worker_due = true;
	queue_work(s->bulk_wq, &s->bulk_work);
}

static bool stream_ending(const struct sock *sk)
{
	return sk->sk_shutdown & RCV_SHUTDOWN || tcp_sk(sk)->urg_data;
}

static void report_end(struct weft_socket *s)
{
	struct sock *sk = s->sock->sk;

	/*
	 * Treat urgent data as an error, since tcp_read_sock() would stop at
	 * that byte for ever.
	 */
	if (tcp_sk(sk)->urg_data && !s->error)
		s->error = -EPROTO;
	if (!s->error && !stream_ending(sk))
		return;
	if (s->paused && weft_end_follows_data(s->error))
		return;
	s->closed = true;
	s->stream.filtered = s->connecting &&
			     weft_path_is_filtered(sk, s->error);
	s->events->closed(s->owner, s->error);
}

static void receive(struct weft_socket *s, size_t budget)
{
	unsigned int noio = memalloc_noio_save();

	lock_sock(s->sock->sk);
	s->worker_due = false;
	s->paused = false;
	if (s->events && !s->closed) {
		/*
		 * Deliver the data even after a reset, since a Terminate may
		 * have come before it.
		 */
		if (deliver(s, budget))
			call_bulk_worker(s);
		else
			report_end(s);
	}
	release_sock(s->sock->sk);
	memalloc_noio_restore(noio);
}

static void receive_work(struct work_struct *work)
{
	receive(container_of(work, struct weft_socket, receive_work),
		URGENT_BUDGET);
}

/*
 * There are few bulk workers, so none should wait for the socket lock while a
 * sending process holds it. The high-priority queue has no such limit.
 */
static void bulk_work(struct work_struct *work)
{
	struct weft_socket *s = container_of(work, typeof(*s), bulk_work);

	/* Only a hint: both works take the lock, and either can do the job. */
	if (data_race(sock_owned_by_user_nocheck(s->sock->sk)))
		queue_work(s->urgent_wq, &s->receive_work);
	else
		receive(s, BULK_BUDGET);
}

static void on_data_ready(struct sock *sk)
{
	struct weft_socket *s = sk->sk_user_data;

	if (s->paused || s->worker_due || s->closed)
		return;
	if (!stream_ending(sk) && deliver(s, URGENT_BUDGET))
		call_bulk_worker(s);
	else if (stream_ending(sk) || s->error)
		call_worker(s);
}

static void on_write_space(struct sock *sk)
{
	struct weft_socket *s = sk->sk_user_data;

	if (!sk_stream_is_writeable(sk))
		return;
	clear_bit(SOCK_NOSPACE, &s->sock->flags);
	s->events->writable(s->owner);
}

static void on_state_change(struct sock *sk)
{
	struct weft_socket *s = sk->sk_user_data;

	/* Save the error now, since the next send clears sk_err. */
	if (sk->sk_err && !s->error)
		s->error = -sk->sk_err;
	if (s->connecting && sk->sk_state != TCP_SYN_SENT &&
	    sk->sk_state != TCP_CLOSE) {
		s->connecting = false;
		s->events->connected(s->owner);
	}
	if (s->error || stream_ending(sk))
		call_worker(s);
}

/*
 * TCP reports an ICMP message for a SYN even while a task owns the socket, and so
 * perhaps during socket_detach(). That report carries no error. Each one that does
 * is made under the socket lock.
 */
static void on_error_report(struct sock *sk)
{
	if (READ_ONCE(sk->sk_err))
		on_state_change(sk);
}

static void choose_workqueues(struct weft_socket *s)
{
	bool reserves = sock_flag(s->sock->sk, SOCK_MEMALLOC);

	s->urgent_wq = reserves ? weft_reclaim_wq : weft_data_wq;
	s->bulk_wq = reserves ? weft_reclaim_wq : weft_bulk_wq;
}

static void socket_attach(struct weft_stream *stream,
			  const struct weft_stream_options *options,
			  const struct weft_stream_events *events, void *owner)
{
	struct weft_socket *s = to_socket(stream);
	struct sock *sk = s->sock->sk;

	if (!s->connecting)
		weft_socket_configure(s->sock, options, s->dialled);
	/* In a rendezvous, a storage client's socket may be an accepted one. */
	if (options->reserves && !sock_flag(sk, SOCK_MEMALLOC)) {
		sk_set_memalloc(sk);
		choose_workqueues(s);
	}

	lock_sock(sk);
	s->events = events;
	s->owner = owner;
	s->data_ready = sk->sk_data_ready;
	s->write_space = sk->sk_write_space;
	s->state_change = sk->sk_state_change;
	s->error_report = sk->sk_error_report;
	sk->sk_user_data = s;
	WRITE_ONCE(sk->sk_data_ready, on_data_ready);
	WRITE_ONCE(sk->sk_write_space, on_write_space);
	sk->sk_state_change = on_state_change;
	sk->sk_error_report = on_error_report;
	/*
	 * Raise the events for whatever happened while the stream was detached.
	 */
	on_state_change(sk);
	on_data_ready(sk);
	release_sock(sk);
}

static void socket_detach(struct weft_stream *stream)
{
	struct weft_socket *s = to_socket(stream);
	struct sock *sk = s->sock->sk;

	lock_sock(sk);
	if (s->events) {
		WRITE_ONCE(sk->sk_data_ready, s->data_ready);
		WRITE_ONCE(sk->sk_write_space, s->write_space);
		sk->sk_state_change = s->state_change;
		sk->sk_error_report = s->error_report;
		sk->sk_user_data = WEFT_SOCKET_IN_USE;
		s->events = NULL;
	}
	release_sock(sk);
}

static void retry_work(struct work_struct *work)
{
	struct weft_socket *s = container_of(work, typeof(*s), retry_work.work);

	lock_sock(s->sock->sk);
	if (s->events)
		s->events->writable(s->owner);
	release_sock(s->sock->sk);
}

static int socket_send(struct weft_stream *stream, struct page *page,
		       u32 offset, u32 length, enum weft_send_end end)
{
	static const int flags[] = {
		[WEFT_END_MORE] = MSG_MORE,
		[WEFT_END_RECORD] = MSG_EOR,
	};
	struct weft_socket *s = to_socket(stream);
	struct sock *sk = s->sock->sk;
	int sent;

	if (unlikely(rcu_access_pointer(sk->sk_dst_cache) != s->route)) {
		weft_egress_choose(sk);
		s->route = rcu_access_pointer(sk->sk_dst_cache);
	}
	sent = weft_splicer_send(&s->splicer, s->sock, page, offset, length,
				 MSG_DONTWAIT | MSG_NOSIGNAL | flags[end]);
	if (sent == -EAGAIN || sent == -ENOMEM || sent == -ENOBUFS)
		sent = 0;
	/*
	 * If the send fell short although the socket has room, memory was
	 * short. TCP will then give no writable event, so retry on a timer.
	 */
	if (sent >= 0 && sent < length && sk_stream_is_writeable(sk))
		queue_delayed_work(s->urgent_wq, &s->retry_work,
				   SEND_RETRY_DELAY);
	return sent;
}

/*
 * Returns the MSS that the next send will use. It consults the route, since TCP
 * lowers its own figure only inside that send, after the frames have been
 * sized.
 */
static u32 socket_segment_size(struct weft_stream *stream)
{
	struct sock *sk = to_socket(stream)->sock->sk;
	const struct inet_connection_sock *icsk = inet_csk(sk);
	u32 mss = READ_ONCE(tcp_sk(sk)->mss_cache);
	const struct dst_entry *route;
	u32 mtu, headers;

	rcu_read_lock();
	route = rcu_dereference(sk->sk_dst_cache);
	mtu = route ? dst_mtu(route) : 0;
	rcu_read_unlock();
	headers = icsk->icsk_af_ops->net_header_len + icsk->icsk_ext_hdr_len +
		  tcp_sk(sk)->tcp_header_len;
	return mtu > headers ? min(mss, mtu - headers) : mss;
}

static u32 window_left(const struct tcp_sock *tp, u32 mss)
{
	u32 queued = READ_ONCE(tp->write_seq) - READ_ONCE(tp->snd_una);
	u32 window = READ_ONCE(tp->snd_wnd);

	/*
	 * With nothing queued, allow one segment even into a closed window. TCP
	 * probes such a window only if it has something to send.
	 */
	if (!queued)
		window = max(window, mss);
	return window > queued ? rounddown(window - queued, mss) : 0;
}

static u32 socket_whole_segments(struct weft_stream *stream)
{
	struct socket *sock = to_socket(stream)->sock;
	u32 mss = socket_segment_size(stream);
	u32 left = window_left(tcp_sk(sock->sk), mss);

	if (left)
		return left;
	set_bit(SOCK_NOSPACE, &sock->flags);
	/* Pairs with tcp_check_space(), which follows every ACK. */
	smp_mb__after_atomic();
	return window_left(tcp_sk(sock->sk), mss);
}

static void socket_resume(struct weft_stream *stream)
{
	struct weft_socket *s = to_socket(stream);

	queue_work(s->urgent_wq, &s->receive_work);
}

static void socket_shutdown(struct weft_stream *stream)
{
	kernel_sock_shutdown(to_socket(stream)->sock, SHUT_WR);
}

static bool socket_undelivered(struct weft_stream *stream)
{
	return weft_socket_undelivered(to_socket(stream)->sock->sk);
}

static u32 socket_suspect_mtu(struct weft_stream *stream)
{
	return weft_path_suspect_mtu(to_socket(stream)->sock->sk);
}

static void socket_release(struct weft_stream *stream, bool reset)
{
	struct weft_socket *s = to_socket(stream);

	/*
	 * Once the stream is detached, only bulk_work can queue receive_work,
	 * so cancel bulk_work first.
	 */
	cancel_work_sync(&s->bulk_work);
	cancel_work_sync(&s->receive_work);
	cancel_delayed_work_sync(&s->retry_work);
	if (reset) {
		sock_no_linger(s->sock->sk);
		sock_release(s->sock);
	} else {
		weft_orphan_close(s->sock, stream->close_timeout_ms,
				  stream->peer_closes_first);
	}
	weft_splicer_free(&s->splicer);
	kfree(s);
}

static const struct weft_stream_ops socket_ops = {
	.name = "socket",
	.attach = socket_attach,
	.send = socket_send,
	.segment_size = socket_segment_size,
	.whole_segments = socket_whole_segments,
	.resume = socket_resume,
	.shutdown = socket_shutdown,
	.detach = socket_detach,
	.undelivered = socket_undelivered,
	.suspect_mtu = socket_suspect_mtu,
	.release = socket_release,
};

/* Takes over @sock, and releases it on failure. */
struct weft_stream *weft_socket_adopt(struct socket *sock)
{
	struct weft_socket *s = kzalloc(sizeof(*s), GFP_KERNEL);

	if (!s) {
		sock_no_linger(sock->sk);
		sock_release(sock);
		return ERR_PTR(-ENOMEM);
	}
	s->stream.ops = &socket_ops;
	s->sock = sock;
	choose_workqueues(s);
	INIT_WORK(&s->receive_work, receive_work);
	INIT_WORK(&s->bulk_work, bulk_work);
	INIT_DELAYED_WORK(&s->retry_work, retry_work);
	kernel_getsockname(sock, (struct sockaddr *)&s->stream.local);
	return &s->stream;
}

static struct socket *dial(struct net *net, struct sockaddr_storage *local,
			   struct sockaddr_storage *remote,
			   const struct weft_stream_options *options)
{
	struct socket *sock = weft_socket_create(net, remote->ss_family);
	int err;

	if (IS_ERR(sock))
		return sock;
	sock->sk->sk_bound_dev_if = options->vrf;
	if (options->cgroups)
		weft_cgroups_assign(sock->sk, options->cgroups);
	if (options->reserves)
		sk_set_memalloc(sock->sk);
	weft_socket_configure(sock, options, true);
	/*
	 * A port that bind chooses is this socket's alone. One that connect
	 * chooses can also serve connections to other peers.
	 */
	err = weft_socket_set(sock, SOL_IP, IP_BIND_ADDRESS_NO_PORT,
			      !options->to_self);
	if (!err)
		err = weft_socket_bind(sock, local);
	/*
	 * A socket can connect to its own address and port: TCP takes its SYN
	 * for a simultaneous open.
	 */
	if (!err && options->to_self)
		kernel_getsockname(sock, (struct sockaddr *)remote);
	if (!err)
		err = kernel_connect(sock, weft_sockaddr(remote),
				     weft_address_length(remote), O_NONBLOCK);
	if (!err || err == -EINPROGRESS)
		return sock;
	sock_release(sock);
	return ERR_PTR(err);
}

/* Starts connecting. The outcome is an event, once the stream is attached. */
struct weft_stream *
weft_socket_connect(struct net *net, const struct sockaddr_storage *local,
		    const struct sockaddr_storage *remote,
		    const struct weft_stream_options *options)
{
	struct sockaddr_storage from = *local, to = *remote;
	struct weft_stream *stream;
	struct socket *sock;

	sock = dial(net, &from, &to, options);
	/*
	 * rdma_cm picks a local port without asking TCP whether it is free. If
	 * it is not, let TCP choose another.
	 */
	if (((struct sockaddr_in *)&from)->sin_port &&
	    (sock == ERR_PTR(-EADDRINUSE) || sock == ERR_PTR(-EADDRNOTAVAIL))) {
		((struct sockaddr_in *)&from)->sin_port = 0;
		sock = dial(net, &from, &to, options);
	}
	if (IS_ERR(sock))
		return ERR_CAST(sock);

	stream = weft_socket_adopt(sock);
	if (!IS_ERR(stream)) {
		stream->remote = to;
		to_socket(stream)->dialled = true;
		to_socket(stream)->connecting = true;
	}
	return stream;
}
