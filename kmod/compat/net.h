/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Differences between kernels in sockets, timers and workqueues. A driver
 * inside the kernel tree would need none of this.
 */
#ifndef WEFT_COMPAT_NET_H
#define WEFT_COMPAT_NET_H

#include <linux/bvec.h>
#include <linux/hrtimer.h>
#include <net/sock.h>

#include "probed.h"

#ifdef WEFT_HAVE_WQ_PERCPU
#define WEFT_WQ_PERCPU WQ_PERCPU
#else
#define WEFT_WQ_PERCPU 0
#endif

/*
 * Gives TCP a reference to a page instead of a copy. A kernel that still has
 * sendpage may define MSG_SPLICE_PAGES, yet copy, so it uses sendpage.
 */
static inline int weft_splice_page(struct socket *sock, struct page *page,
				   u32 offset, u32 length, int flags)
{
#ifdef WEFT_HAVE_SENDPAGE
	return kernel_sendpage(sock, page, offset, length, flags);
#else
	struct msghdr msg = { .msg_flags = flags | MSG_SPLICE_PAGES };
	struct bio_vec bvec;

	bvec_set_page(&bvec, page, length, offset);
	iov_iter_bvec(&msg.msg_iter, ITER_SOURCE, &bvec, 1, length);
	/*
	 * Bypass the security hooks, as sendpage did. They ignore kernel
	 * sockets anyway.
	 */
	return sock->ops->sendmsg(sock, &msg, length);
#endif
}

/* Makes a kernel socket hold its namespace, as TCP's timers need it to. */
static inline void weft_sock_hold_net(struct sock *sk)
{
#ifdef WEFT_HAVE_NET_REFCNT_UPGRADE
	sk_net_refcnt_upgrade(sk);
#else
	sk->sk_net_refcnt = 1;
	get_net_track(sock_net(sk), &sk->ns_tracker, GFP_KERNEL);
	sock_inuse_add(sock_net(sk), 1);
#endif
}

/*
 * Keeps a socket's allocations from starting I/O. It also makes TCP copy into
 * the socket's own pages, since reclaim may have interrupted a use of the
 * task's.
 */
static inline void weft_sock_set_noio(struct sock *sk)
{
	sk->sk_allocation &= ~(__GFP_IO | __GFP_FS);
#ifdef WEFT_HAVE_TASK_FRAG_CHOICE
	sk->sk_use_task_frag = false;
#endif
}

/* bind and connect take a struct sockaddr or a struct sockaddr_unsized. */
static inline void *weft_sockaddr(struct sockaddr_storage *address)
{
	return address;
}

static inline void
weft_hrtimer_setup(struct hrtimer *timer,
		   enum hrtimer_restart (*function)(struct hrtimer *timer))
{
#ifdef WEFT_HAVE_HRTIMER_SETUP
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	timer->function = function;
#endif
}

#endif
