// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Orphans are sockets that outlive their connections, to deliver what was sent.
 * Once a socket has been released, TCP answers incoming data with a reset, and
 * drops what it has not delivered (RFC 1122 section 4.2.2.13). So socket.c
 * leaves its sockets here, where they stay open and discard their input until
 * the peer closes.
 */
#include "transport/socket.h"

#define MAX_ORPHANS 16384
/* How long a FIN waits for the peer's, if that is to come first. */
#define FIN_DELAY HZ

struct orphan {
	struct list_head node;
	struct socket *sock;
	struct wait_queue_entry wait;
	struct delayed_work work;
	unsigned long deadline;
	bool fin_delayed;
	unsigned long fin_deadline;
};

/* Guards the list and the count. */
static DEFINE_SPINLOCK(orphans_lock);
static LIST_HEAD(orphans);
static u32 orphan_count;
static bool exiting;
static DECLARE_WAIT_QUEUE_HEAD(all_released);

/*
 * Is any data unacknowledged? A FIN takes a sequence number, but does not
 * count. The caller has locked the socket.
 */
static bool has_unacked_data(const struct sock *sk)
{
	const int fin_is_out = TCPF_FIN_WAIT1 | TCPF_CLOSING | TCPF_LAST_ACK;
	const struct tcp_sock *tp = tcp_sk(sk);

	return sk->sk_state != TCP_CLOSE &&
	       tp->write_seq - tp->snd_una > !!(BIT(sk->sk_state) & fin_is_out);
}

static int drop_skb(read_descriptor_t *desc, struct sk_buff *skb,
		    unsigned int offset, size_t length)
{
	return length;
}

/*
 * Discards the socket's input. Returns true if the peer has closed, and has
 * acknowledged all of our data.
 */
static bool drain(struct sock *sk)
{
	bool finished;

	lock_sock(sk);
	tcp_read_sock(sk, &(read_descriptor_t){ .count = 1 }, drop_skb);
	finished = sk->sk_shutdown & RCV_SHUTDOWN && !has_unacked_data(sk);
	release_sock(sk);
	return finished;
}

bool weft_socket_undelivered(struct sock *sk)
{
	bool undelivered;

	lock_sock(sk);
	undelivered = has_unacked_data(sk);
	release_sock(sk);
	return undelivered;
}

static void release(struct orphan *orphan)
{
	spin_lock(&orphans_lock);
	list_del(&orphan->node);
	spin_unlock(&orphans_lock);
	remove_wait_queue(&orphan->sock->wq.wait, &orphan->wait);
	/*
	 * Nothing can queue this work any more, but it may have been queued
	 * again already.
	 */
	cancel_delayed_work(&orphan->work);
	sock_release(orphan->sock);
	kfree(orphan);

	spin_lock(&orphans_lock);
	WRITE_ONCE(orphan_count, orphan_count - 1);
	spin_unlock(&orphans_lock);
	wake_up(&all_released);
}

/* Sends a delayed FIN once it is due. Returns the time until then, if any. */
static long send_delayed_fin(struct orphan *orphan)
{
	long left = orphan->fin_deadline - jiffies;

	if (!orphan->fin_delayed)
		return LONG_MAX;
	if (left > 0 &&
	    !(READ_ONCE(orphan->sock->sk->sk_shutdown) & RCV_SHUTDOWN))
		return left;
	orphan->fin_delayed = false;
	kernel_sock_shutdown(orphan->sock, SHUT_WR);
	return LONG_MAX;
}

static void orphan_work(struct work_struct *work)
{
	struct orphan *orphan = container_of(work, typeof(*orphan), work.work);
	long until_fin = send_delayed_fin(orphan);
	long left = orphan->deadline - jiffies;

	if (drain(orphan->sock->sk) || READ_ONCE(exiting)) {
		release(orphan);
	} else if (left <= 0) {
		if (weft_socket_undelivered(orphan->sock->sk))
			sock_no_linger(orphan->sock->sk);
		release(orphan);
	} else {
		queue_delayed_work(weft_control_wq, &orphan->work,
				   min(left, until_fin));
	}
}

static int on_wake(struct wait_queue_entry *wait, unsigned int mode, int flags,
		   void *key)
{
	struct orphan *orphan = container_of(wait, typeof(*orphan), wait);

	mod_delayed_work(weft_control_wq, &orphan->work, 0);
	return 0;
}

static bool keep(struct socket *sock, unsigned int timeout_ms, bool delay_fin)
{
	struct orphan *orphan = kmalloc(sizeof(*orphan), GFP_NOIO);
	bool kept;

	if (!orphan)
		return false;
	orphan->sock = sock;
	orphan->deadline = jiffies + msecs_to_jiffies(timeout_ms);
	orphan->fin_delayed = delay_fin;
	orphan->fin_deadline = jiffies + FIN_DELAY;
	init_waitqueue_func_entry(&orphan->wait, on_wake);
	INIT_DELAYED_WORK(&orphan->work, orphan_work);

	/* The lock also keeps the work from freeing the orphan meanwhile. */
	spin_lock(&orphans_lock);
	kept = orphan_count < MAX_ORPHANS;
	if (kept) {
		orphan_count++;
		list_add(&orphan->node, &orphans);
		add_wait_queue(&sock->wq.wait, &orphan->wait);
		queue_delayed_work(weft_control_wq, &orphan->work, 0);
	}
	spin_unlock(&orphans_lock);
	if (!kept)
		kfree(orphan);
	return kept;
}

/*
 * Takes over @sock, and closes it in order. If there is no room for an orphan,
 * TCP still delivers the data, provided that the peer sends nothing more.
 */
void weft_orphan_close(struct socket *sock, unsigned int timeout_ms,
		       bool peer_first)
{
	if (!peer_first)
		kernel_sock_shutdown(sock, SHUT_WR);
	if (drain(sock->sk) || !timeout_ms ||
	    !keep(sock, timeout_ms, peer_first))
		sock_release(sock);
}

/*
 * Releases all orphans, and leaves their data to TCP. The module's exit calls
 * this before it destroys the workqueues, which would refuse their work.
 */
void weft_orphans_exit(void)
{
	struct orphan *orphan;

	spin_lock(&orphans_lock);
	WRITE_ONCE(exiting, true);
	list_for_each_entry(orphan, &orphans, node)
		mod_delayed_work(weft_control_wq, &orphan->work, 0);
	spin_unlock(&orphans_lock);
	wait_event(all_released, !READ_ONCE(orphan_count));
}
