// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The sender of a UD or GSI QP: one UDP datagram for each WQE. qp/doorbell.c runs
 * it under the QP's send mutex.
 *
 * Each QP has sockets of its own, so one that fills its send buffer holds up no
 * other.
 */
#include <rdma/ib_cache.h>

#include "datagram/datagram.h"
#include "datagram/trace.h"
#include "proto/hello.h"

/* What any datagram takes from the budget: its cost hardly depends on its size. */
#define DATAGRAM_COST SZ_4K
/* A WQE's Q_Key with this bit stands for the QP's own (IBA 10.2.5). */
#define OWN_QKEY BIT(31)

/* The entry of the GID table that one run of the sender has last looked up. */
struct sgid_cache {
	int index;
	struct weft_local_address local; /* with no namespace if there is none */
};

static void forget_sgid(struct sgid_cache *cache)
{
	if (cache->local.net)
		put_net(cache->local.net);
	cache->local.net = NULL;
}

static void look_up_sgid(struct sgid_cache *cache, struct weft_link *link,
			 int index)
{
	const struct ib_gid_attr *attr;
	struct net_device *netdev;

	forget_sgid(cache);
	cache->index = index;
	attr = rdma_get_gid_attr(&link->ibdev, 1, index);
	if (IS_ERR(attr))
		return;
	rcu_read_lock();
	netdev = rcu_dereference(attr->ndev);
	if (netdev)
		weft_local_address_get(&cache->local, &attr->gid, netdev);
	rcu_read_unlock();
	rdma_put_gid_attr(attr);
}

static void on_writable(void *qp)
{
	weft_qp_kick(qp);
}

static void close_socket(struct weft_udp **socket)
{
	if (*socket)
		weft_udp_close(*socket);
	*socket = NULL;
}

void weft_datagram_close_sockets(struct weft_datagram_qp *dq)
{
	for (int i = 0; i < ARRAY_SIZE(dq->sockets); i++)
		close_socket(&dq->sockets[i]);
}

static struct weft_udp *socket_for(struct weft_datagram_qp *dq,
				   const struct weft_local_address *local)
{
	struct weft_udp **socket =
		&dq->sockets[ipv6_addr_v4mapped(&local->gid)];
	struct weft_udp *opened;

	if (*socket && weft_udp_is_in(*socket, local->net))
		return *socket;
	close_socket(socket);
	opened = weft_udp_open(local, dq->qp->cgroups, on_writable, dq->qp);
	if (!IS_ERR(opened))
		*socket = opened;
	return opened;
}

/* Builds the datagram in dq->message. Returns the WQE's status. */
static enum ib_wc_status compose(struct weft_datagram_qp *dq,
				 const struct weft_send_wqe *wqe)
{
	const struct weft_send_entry *entry = &wqe->entry;
	struct weft_cursor cursor = { .sge = entry->sge };
	u8 *payload = dq->message + WEFT_DATAGRAM_HEADER;
	struct weft_qp *qp = dq->qp;
	struct weft_datagram_header header = {
		.immediate = entry->opcode == WEFT_WR_SEND_IMM,
		.solicited = entry->flags & WEFT_SEND_SOLICITED,
		.to_qp = entry->path.qp_num & WEFT_NUMBER_MASK,
		.from_qp = qp->ibqp.qp_num,
		.qkey = entry->qkey & OWN_QKEY ? qp->attr.qkey : entry->qkey,
		.imm = entry->imm,
	};

	if ((entry->opcode != WEFT_WR_SEND && !header.immediate) ||
	    entry->path.reserved)
		return IB_WC_LOC_QP_OP_ERR;
	if (wqe->length > ib_mtu_enum_to_int(weft_datagram_mtu(qp->link)))
		return IB_WC_LOC_LEN_ERR;
	weft_datagram_encode(&header, dq->message);
	if (entry->flags & WEFT_SEND_INLINE)
		memcpy(payload, entry->sge, wqe->length);
	else if (weft_mem_copy_list(&dq->send_mem, &cursor,
				    WEFT_ACCESS_LOCAL_READ, payload,
				    wqe->length))
		return IB_WC_LOC_PROT_ERR;
	return IB_WC_SUCCESS;
}

/*
 * As on RoCE, a unicast datagram gets its route's hop limit, whatever the AH says.
 * Programs set 1 there, and still expect to cross a router.
 */
static int transmit(struct weft_datagram_qp *dq,
		    const struct weft_send_wqe *wqe, struct sgid_cache *sgid)
{
	const struct weft_ud_path *path = &wqe->entry.path;
	struct in6_addr *to = (void *)wqe->entry.dgid;
	struct weft_link *link = dq->qp->link;
	struct weft_udp_output output = {
		.from = &sgid->local,
		.to = to,
		.port = READ_ONCE(link->settings.datagram_port),
		.traffic_class = path->traffic_class,
		.hop_limit = rdma_is_multicast_addr(to) ? path->hop_limit : 0,
		.data = dq->message,
		.length = WEFT_DATAGRAM_HEADER + wqe->length,
	};
	struct weft_udp *socket;

	if (sgid->index != path->sgid_index)
		look_up_sgid(sgid, link, path->sgid_index);
	if (!sgid->local.net)
		return -EADDRNOTAVAIL;
	if (ipv6_addr_any(to) ||
	    ipv6_addr_v4mapped(to) != ipv6_addr_v4mapped(&sgid->local.gid))
		return -EAFNOSUPPORT;
	socket = socket_for(dq, &sgid->local);
	return IS_ERR(socket) ? PTR_ERR(socket) :
				weft_udp_send(socket, &output);
}

/*
 * Returns false if the WQE has to wait for room. A datagram that the network
 * cannot take is lost like any other, and its WQE succeeds: UCX aborts at a
 * failed one, and ib_mad cannot recover its QP.
 */
static bool send_one(struct weft_datagram_qp *dq,
		     const struct weft_send_wqe *wqe, struct sgid_cache *sgid)
{
	struct weft_link *link = dq->qp->link;
	int err = transmit(dq, wqe, sgid);

	/* ib_mad would queue its replies without bound behind a waiting one. */
	if (err == -EAGAIN && !dq->mads)
		return false;
	trace_weft_datagram_sent(dq->qp, wqe, err);
	if (err) {
		weft_count(link, WEFT_DROPPED_UNSENDABLE, 1);
		return true;
	}
	weft_count(link, WEFT_SENT_DATAGRAMS, 1);
	weft_count(link, WEFT_SENT_MESSAGES, 1);
	weft_count(link, WEFT_SENT_BYTES, wqe->length);
	return true;
}

/* Returns false if the QP fails: a WQE has, or the process has corrupted the ring. */
static bool send_wqes(struct weft_datagram_qp *dq, int budget,
		      struct sgid_cache *sgid, enum weft_leftover *leftover)
{
	struct weft_sq *sq = &dq->qp->sq;

	for (; budget > 0; budget -= DATAGRAM_COST) {
		struct weft_send_wqe *wqe = weft_sq_current(sq);

		if (IS_ERR(wqe)) {
			weft_qp_raise(dq->qp, IB_EVENT_QP_FATAL);
			return false;
		}
		if (!wqe) {
			weft_ring_want_doorbell(&sq->ring);
			if (!weft_sq_backlog(sq))
				return true;
			weft_ring_skip_doorbell(&sq->ring);
			continue;
		}
		wqe->status = wqe->status ?: compose(dq, wqe);
		if (wqe->status)
			return false;
		if (!send_one(dq, wqe, sgid)) {
			*leftover = WEFT_LEFT_NO_ROOM;
			return true;
		}
		weft_sq_advance(sq);
		weft_sq_sent(sq);
		cond_resched();
	}
	*leftover = WEFT_LEFT_OVER_BUDGET;
	return true;
}

/* The receiver checks the state under its lock, so it is done with the queues. */
static void fail(struct weft_datagram_qp *dq)
{
	spin_lock_bh(&dq->lock);
	weft_qp_set_state(dq->qp, IB_QPS_ERR);
	spin_unlock_bh(&dq->lock);
	weft_qp_start_flushing(dq->qp);
}

/* The receiver cannot flush a QP that it has failed, so it has this run. */
enum weft_leftover weft_datagram_send(struct weft_sender *sender, int budget)
{
	struct weft_datagram_qp *dq = container_of(sender, typeof(*dq), sender);
	enum weft_leftover leftover = WEFT_LEFT_NOTHING;
	struct sgid_cache sgid = { .index = -1 };
	struct weft_qp *qp = dq->qp;
	enum ib_qp_state state = READ_ONCE(qp->state);
	bool sound = state != IB_QPS_ERR;

	if (state == IB_QPS_RTS) {
		weft_ring_skip_doorbell(&qp->sq.ring);
		sound = send_wqes(dq, budget, &sgid, &leftover);
		forget_sgid(&sgid);
		if (!weft_cq_notify(qp->sq.cq) && sound) {
			weft_qp_raise(qp, IB_EVENT_QP_FATAL);
			sound = false;
		}
	}
	if (sound)
		return leftover;
	fail(dq);
	return WEFT_LEFT_NOTHING;
}
