// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Admits management datagrams (MADs) to the GSI QP. receive.c calls it.
 *
 * ib_cm queues MADs without bound. To answer one it waits up to a second for the
 * sender's neighbour entry, while the MADs of every device wait behind it. So a
 * MAD is delivered only when that entry is valid, and only at a limited rate.
 */
#include <linux/siphash.h>
#include <net/neighbour.h>
#include <rdma/ib_mad.h>

#include "datagram/datagram.h"

#define MADS_PER_SECOND 5000
/* MADs that wait for their turn or for a receive WQE: in all, and by source. */
#define MAX_READY 4096
#define MAX_READY_PER_BUCKET 2048
#define SOURCE_BUCKETS 256
/* MADs that wait for a neighbour entry, and for how long. */
#define MAX_UNRESOLVED 32
#define RESOLVE_TIME HZ

struct mad {
	struct list_head node;
	struct weft_arrival arrival;
	u8 payload[IB_MGMT_MAD_SIZE];
	u8 bucket;
	struct neighbour *neighbour; /* NULL if a reply needs none */
	unsigned long expires; /* while it is unresolved */
};

/* The lock of @dq guards all that changes. */
struct weft_mads {
	struct weft_datagram_qp *dq;
	struct weft_link *link;
	struct delayed_work work;
	hsiphash_key_t secret;

	struct list_head unresolved;
	u32 unresolved_count;
	struct list_head ready;
	u32 ready_count;
	u16 ready_by_bucket[SOURCE_BUCKETS];

	unsigned long tick; /* the jiffy in which @delivered were */
	u32 delivered;
};

static void free_mad(struct mad *mad)
{
	if (mad->neighbour)
		neigh_release(mad->neighbour);
	kfree(mad);
}

static void finish(struct weft_mads *mads, struct mad *mad,
		   enum weft_counter outcome)
{
	weft_datagram_count(mads->link, outcome, &mad->arrival);
	free_mad(mad);
}

/* An entry that is being probed may fail before ib_cm comes to it. */
static bool is_resolved(const struct neighbour *neighbour)
{
	return !neighbour ||
	       READ_ONCE(neighbour->nud_state) & (NUD_VALID & ~NUD_PROBE);
}

/* One source gets only a part of the queue, so that its flood leaves room. */
static bool has_room(const struct weft_mads *mads, u8 bucket)
{
	return mads->ready_count < MAX_READY &&
	       mads->ready_by_bucket[bucket] < MAX_READY_PER_BUCKET;
}

static void make_ready(struct weft_mads *mads, struct mad *mad)
{
	list_add_tail(&mad->node, &mads->ready);
	mads->ready_count++;
	mads->ready_by_bucket[mad->bucket]++;
}

static void remove_ready(struct weft_mads *mads, struct mad *mad)
{
	list_del(&mad->node);
	mads->ready_count--;
	mads->ready_by_bucket[mad->bucket]--;
}

/* Has the MAD wait for its neighbour, or drops it if too many do. */
static void make_unresolved(struct weft_mads *mads, struct mad *mad)
{
	if (mads->unresolved_count == MAX_UNRESOLVED) {
		finish(mads, mad, WEFT_DROPPED_MADS);
		return;
	}
	mad->expires = jiffies + RESOLVE_TIME;
	list_add_tail(&mad->node, &mads->unresolved);
	mads->unresolved_count++;
	neigh_event_send(mad->neighbour, NULL);
}

static void remove_unresolved(struct weft_mads *mads, struct mad *mad)
{
	list_del(&mad->node);
	mads->unresolved_count--;
}

static void review_unresolved(struct weft_mads *mads)
{
	struct mad *mad, *next;

	list_for_each_entry_safe(mad, next, &mads->unresolved, node) {
		bool resolved = is_resolved(mad->neighbour);

		if (!resolved && time_before(jiffies, mad->expires))
			continue;
		remove_unresolved(mads, mad);
		if (resolved && has_room(mads, mad->bucket))
			make_ready(mads, mad);
		else
			finish(mads, mad, WEFT_DROPPED_MADS);
	}
}

/* Delivers as many as this jiffy allows, and has the work see to the rest. */
static void deliver_ready(struct weft_mads *mads)
{
	unsigned long now = jiffies;
	struct mad *mad, *next;

	if (mads->tick != now)
		mads->delivered = 0;
	mads->tick = now;
	list_for_each_entry_safe(mad, next, &mads->ready, node) {
		enum weft_counter outcome;

		if (mads->delivered >= MADS_PER_SECOND / HZ)
			break;
		if (!is_resolved(mad->neighbour)) {
			remove_ready(mads, mad);
			make_unresolved(mads, mad);
			continue;
		}
		outcome = weft_datagram_deliver(mads->dq, &mad->arrival);
		if (outcome == WEFT_DROPPED_NO_RECEIVE)
			break;
		mads->delivered++;
		remove_ready(mads, mad);
		finish(mads, mad, outcome);
	}
	if (mads->ready_count || mads->unresolved_count)
		queue_delayed_work(weft_control_wq, &mads->work, 1);
}

static void mads_work(struct work_struct *work)
{
	struct weft_mads *mads = container_of(work, typeof(*mads), work.work);

	spin_lock_bh(&mads->dq->lock);
	if (mads->dq->receiver) {
		review_unresolved(mads);
		deliver_ready(mads);
	}
	spin_unlock_bh(&mads->dq->lock);
}

static struct neighbour *reply_neighbour(struct net_device *netdev,
					 const struct weft_ip_fields *ip,
					 bool create)
{
	struct weft_local_address from = { .net = dev_net(netdev),
					   .ifindex = netdev->ifindex };
	struct in6_addr to;

	memcpy(&from.gid, ip->destination, sizeof(from.gid));
	memcpy(&to, ip->source, sizeof(to));
	return weft_neighbour_get(&from, &to, create);
}

/*
 * Takes a copy of the MAD, or returns false. A peer on our link has asked for our
 * address, and so has an entry already. It gets in even while forged sources take
 * up all of MAX_UNRESOLVED.
 */
static bool enqueue(struct weft_mads *mads, struct net_device *netdev,
		    const struct weft_arrival *arrival)
{
	const struct weft_ip_fields *ip = &arrival->ip;
	u8 bucket = hsiphash(ip->source, sizeof(ip->source), &mads->secret);
	struct mad *mad = NULL;

	if (has_room(mads, bucket))
		mad = kmalloc(sizeof(*mad), GFP_ATOMIC | __GFP_NOWARN);
	if (!mad)
		return false;
	mad->neighbour = reply_neighbour(netdev, ip,
					 mads->unresolved_count <
						 MAX_UNRESOLVED);
	if (IS_ERR(mad->neighbour)) {
		kfree(mad);
		return false;
	}
	mad->arrival = *arrival;
	mad->arrival.payload = memcpy(mad->payload, arrival->payload,
				      sizeof(mad->payload));
	mad->bucket = bucket;
	if (is_resolved(mad->neighbour))
		make_ready(mads, mad);
	else
		make_unresolved(mads, mad);
	return true;
}

/* The caller holds the QP's receive lock. @netdev is the one with the GID. */
void weft_mads_admit(struct weft_mads *mads, struct net_device *netdev,
		     const struct weft_arrival *arrival)
{
	if (arrival->header.qkey != IB_QP1_QKEY)
		weft_datagram_count(mads->link, WEFT_DROPPED_QKEY, arrival);
	else if (arrival->length != IB_MGMT_MAD_SIZE)
		weft_datagram_count(mads->link, WEFT_DROPPED_MALFORMED,
				    arrival);
	else if (!enqueue(mads, netdev, arrival))
		weft_datagram_count(mads->link, WEFT_DROPPED_MADS, arrival);
	else
		deliver_ready(mads);
}

/* The QP has stopped receiving, so nothing but the work can touch the queues. */
void weft_mads_purge(struct weft_mads *mads)
{
	struct mad *mad, *next;

	cancel_delayed_work_sync(&mads->work);
	list_for_each_entry_safe(mad, next, &mads->unresolved, node) {
		remove_unresolved(mads, mad);
		free_mad(mad);
	}
	list_for_each_entry_safe(mad, next, &mads->ready, node) {
		remove_ready(mads, mad);
		free_mad(mad);
	}
}

/* Returns NULL if there is no memory. It is freed with kfree(). */
struct weft_mads *weft_mads_create(struct weft_datagram_qp *dq)
{
	struct weft_mads *mads = kzalloc(sizeof(*mads), GFP_KERNEL);

	if (!mads)
		return NULL;
	mads->dq = dq;
	mads->link = dq->qp->link;
	INIT_DELAYED_WORK(&mads->work, mads_work);
	get_random_bytes(&mads->secret, sizeof(mads->secret));
	INIT_LIST_HEAD(&mads->unresolved);
	INIT_LIST_HEAD(&mads->ready);
	return mads;
}
