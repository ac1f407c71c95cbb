// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A hold is a bound host socket that keeps the host's TCP off the port of an
 * offloaded flow or listener. open.c and server.c take holds.
 */
#include "compat/net.h"
#include "t3/t3.h"

/*
 * Beyond this many holds in TIME_WAIT, the oldest is freed early, so that churn
 * cannot use up the host's ports.
 */
#define MAX_IN_TIME_WAIT 4096

struct t3_hold {
	struct list_head node;
	struct socket *sock;

	/* Guarded by t3_lock. */
	u32 users;
	bool time_wait;
	unsigned long until;
	struct list_head idle;
};

/* Guards @holds, and is held while one is closed. */
static DEFINE_MUTEX(holds_mutex);
static LIST_HEAD(holds);

/* Those without users, by age. Guarded by t3_lock. */
static LIST_HEAD(unused);
static LIST_HEAD(in_time_wait);
static u32 time_wait_count;

static void reap_work(struct work_struct *work)
{
	t3_holds_reap();
}

static DECLARE_DELAYED_WORK(reaper, reap_work);

static void set_reuse(struct socket *sock, int reuse)
{
	lock_sock(sock->sk);
	sock->sk->sk_reuse = reuse;
	release_sock(sock->sk);
}

static int bind_alone(struct socket *sock, struct sockaddr_storage *address,
		      bool listening)
{
	struct sockaddr_in *v4 = t3_ipv4(address);
	int err;

	/* The port's only other owner is our own listening socket. */
	if (listening)
		set_reuse(sock, SK_FORCE_REUSE);
	err = kernel_bind(sock, weft_sockaddr(address), sizeof(*v4));
	set_reuse(sock, SK_NO_REUSE);
	/* rdma_cm picks ports without asking TCP whether they are free. */
	if (err == -EADDRINUSE && !listening) {
		v4->sin_port = 0;
		err = kernel_bind(sock, weft_sockaddr(address), sizeof(*v4));
	}
	v4->sin_port = inet_sk(sock->sk)->inet_sport;
	return err;
}

/*
 * Binds a socket to @address. Unless @listening, it takes another port if that
 * one is in use, and writes it to @address.
 */
struct t3_hold *t3_hold_port(struct sockaddr_storage *address, bool listening)
{
	struct t3_hold *hold = kzalloc(sizeof(*hold), GFP_KERNEL);

	if (!hold)
		return NULL;
	if (sock_create_kern(&init_net, AF_INET, SOCK_STREAM, IPPROTO_TCP,
			     &hold->sock))
		goto free;
	if (bind_alone(hold->sock, address, listening))
		goto close;
	hold->users = 1;
	mutex_lock(&holds_mutex);
	list_add(&hold->node, &holds);
	mutex_unlock(&holds_mutex);
	return hold;

close:
	sock_release(hold->sock);
free:
	kfree(hold);
	return NULL;
}

struct t3_hold *t3_hold_get(struct t3_hold *hold)
{
	lockdep_assert_held(&t3_lock);

	hold->users++;
	return hold;
}

/* cxgb3 turns the adapter's own TIME_WAIT off, so the host does the waiting. */
void t3_hold_put(struct t3_hold *hold, bool time_wait)
{
	lockdep_assert_held(&t3_lock);

	hold->time_wait |= time_wait;
	if (--hold->users)
		return;
	hold->until = jiffies + TCP_TIMEWAIT_LEN;
	time_wait_count += hold->time_wait;
	list_add_tail(&hold->idle, hold->time_wait ? &in_time_wait : &unused);
	mod_delayed_work(t3_wq, &reaper, 0);
}

static struct t3_hold *take_expired(void)
{
	struct t3_hold *hold;

	hold = list_first_entry_or_null(&unused, struct t3_hold, idle) ?:
		       list_first_entry_or_null(&in_time_wait, struct t3_hold,
						idle);
	if (!hold)
		return NULL;
	if (hold->time_wait && time_wait_count <= MAX_IN_TIME_WAIT) {
		long left = hold->until - jiffies;

		if (left > 0) {
			queue_delayed_work(t3_wq, &reaper, left);
			return NULL;
		}
	}
	time_wait_count -= hold->time_wait;
	list_del(&hold->idle);
	return hold;
}

static void close_hold(struct t3_hold *hold)
{
	list_del(&hold->node);
	sock_release(hold->sock);
	kfree(hold);
}

/* On return, every port that was due to be freed is free. */
void t3_holds_reap(void)
{
	struct t3_hold *hold;

	mutex_lock(&holds_mutex);
	do {
		spin_lock_bh(&t3_lock);
		hold = take_expired();
		spin_unlock_bh(&t3_lock);
		if (hold)
			close_hold(hold);
	} while (hold);
	mutex_unlock(&holds_mutex);
}

void t3_holds_share(struct net *net, __be16 port, bool shared)
{
	struct t3_hold *hold;

	if (!net_eq(net, &init_net))
		return;
	mutex_lock(&holds_mutex);
	list_for_each_entry(hold, &holds, node)
		if (inet_sk(hold->sock->sk)->inet_sport == port)
			set_reuse(hold->sock,
				  shared ? SK_CAN_REUSE : SK_NO_REUSE);
	mutex_unlock(&holds_mutex);
}

/* Closes all holds. The module is exiting, so nothing else uses them. */
void t3_holds_exit(void)
{
	struct t3_hold *hold, *next;

	cancel_delayed_work_sync(&reaper);
	list_for_each_entry_safe(hold, next, &holds, node)
		close_hold(hold);
}
