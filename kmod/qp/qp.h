/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A queue pair: its state, its queues and the workers that serve its send
 * queue. The QP does not know how it is connected. It reaches whoever carries
 * its work requests through struct weft_sender.
 */
#ifndef WEFT_QP_H
#define WEFT_QP_H

#include <linux/hrtimer.h>

#include "link/link.h"
#include "proto/ack.h"
#include "queue/rq.h"
#include "queue/sq.h"

/* Bytes that a high-priority worker sends before a bulk worker takes over. */
#define WEFT_URGENT_BUDGET (3 * SZ_64K)

struct weft_conn;
struct weft_datagram_qp;
struct weft_handle;
struct weft_rendezvous;
struct weft_transport_service;

/*
 * Why a sender's run has ended. WEFT_LEFT_NOTHING also covers WQEs that wait
 * for the peer, as at the ORD or after an RNR NAK.
 */
enum weft_leftover {
	WEFT_LEFT_NOTHING,
	WEFT_LEFT_NO_ROOM, /* the sender kicks the QP when there is room */
	WEFT_LEFT_OVER_BUDGET, /* the caller has to kick the QP */
};

/* Whoever takes WQEs from a QP's send queue. */
struct weft_sender {
	/* Sends about @budget bytes. Called under the QP's send mutex. */
	enum weft_leftover (*run)(struct weft_sender *sender, int budget);
};

/* What decides whether a doorbell is held back, to send several posts at once. */
struct weft_coalesce {
	struct hrtimer timer;
	bool waiting; /* a doorbell is being held back */
	bool streaming; /* the last run sent several WQEs */
	u8 penalty; /* doorbells to serve at once, after waiting in vain */
	bool peer_sent; /* a Send or a Write has arrived since the last run */
	u64 last_send;
};

struct weft_qp {
	struct ib_qp ibqp;
	struct weft_link *link;
	const struct weft_transport_service *service;
	struct weft_datagram_qp *datagram; /* for UD and GSI */
	struct weft_handle *handle;
	struct weft_domain domain;
	struct weft_sq sq;
	struct weft_rq *rq; /* @own_rq, or an SRQ's */
	struct weft_rq own_rq;
	struct weft_cq *recv_cq;
	struct work_struct send_work;
	struct work_struct bulk_work;
	struct work_struct reclaim_work;
	/* Kicks the QP when an ACK timeout or an RNR wait is due to end. */
	struct delayed_work retry_timer;
	/* A long transfer is under way. The sender and the receiver set this. */
	bool bulk;
	/* Memory reclaim may be waiting for this QP, so it can use the reserves. */
	bool reserves;

	/* Serialises the consumer's calls: modify, connect, accept and destroy. */
	struct mutex control;
	bool destroyed;
	bool flush_deferred; /* see fail_without_flush() in verbs/cm.c */
	bool discarding; /* WQEs are to be dropped without completions */
	bool send_in_rtr; /* Sends may be posted before RTS */
	bool server; /* it was made to answer a request of ib_cm's, or MADs */
	bool announces_first_request; /* with IB_EVENT_COMM_EST */
	struct weft_rendezvous *rendezvous; /* kept from its first use on */
	struct sock *cgroups; /* charged for the sockets that the QP dials */

	/*
	 * The attributes that the sender reads change under @send_mutex, or
	 * while there is no sender. The receiver reads qp_access_flags without
	 * a lock.
	 */
	struct ib_qp_attr attr;

	/*
	 * Held while WQEs are sent or flushed. Guards the fields below, except
	 * coalesce.peer_sent, which the receiver sets without a lock.
	 */
	struct mutex send_mutex;
	struct weft_sender *sender; /* an open connection's, or datagram/'s */
	struct weft_sender *standby; /* runs while there is no @sender */
	bool flushing;
	struct weft_coalesce coalesce;
	/* A receive that a connection left partly filled, unless the status is 0. */
	enum ib_wc_status partial_recv_status;
	u64 partial_recv_wr_id;

	/* Guards the fields below. */
	spinlock_t lock;
	enum ib_qp_state state;
	struct weft_conn *conn;
	bool no_send_imm;
};

static inline struct weft_qp *to_weft_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct weft_qp, ibqp);
}

static inline bool weft_qp_is_uc(const struct weft_qp *qp)
{
	return qp->ibqp.qp_type == IB_QPT_UC;
}

/* Has a worker run the QP's sender, or flush. Callable in any context. */
static inline void weft_qp_kick(struct weft_qp *qp)
{
	if (READ_ONCE(qp->reserves))
		queue_work(weft_reclaim_wq, &qp->reclaim_work);
	else if (READ_ONCE(qp->bulk))
		queue_work(weft_bulk_wq, &qp->bulk_work);
	else
		queue_work(weft_data_wq, &qp->send_work);
}

/* Once a connection has set NULL here, the QP may be freed at any moment. */
static inline void weft_qp_set_conn(struct weft_qp *qp, struct weft_conn *conn)
{
	spin_lock_bh(&qp->lock);
	qp->conn = conn;
	spin_unlock_bh(&qp->lock);
}

/* The ACK timeout over all retries, in jiffies, or zero for no limit. */
static inline unsigned long weft_qp_retry_timeout(const struct weft_qp *qp)
{
	u32 ms = weft_retry_timeout_ms(qp->attr.timeout, qp->attr.retry_cnt);

	return msecs_to_jiffies(ms);
}

/* qp.c */
void weft_qp_init(struct weft_qp *qp);
void weft_qp_exit(struct weft_qp *qp);
int weft_qp_prepare_to_dial(struct weft_qp *qp);
void weft_qp_set_state(struct weft_qp *qp, enum ib_qp_state state);
bool weft_qp_enter_rts(struct weft_qp *qp);
void weft_qp_allow_send_imm(struct weft_qp *qp, bool allowed);
void weft_qp_raise(struct weft_qp *qp, enum ib_event_type type);
bool weft_qp_run_local_wqe(struct weft_qp *qp, struct weft_send_wqe *wqe);
void weft_qp_flush(struct weft_qp *qp);
void weft_qp_start_flushing(struct weft_qp *qp);
void weft_qp_discard(struct weft_qp *qp);

/* doorbell.c */
void weft_qp_init_workers(struct weft_qp *qp);
void weft_qp_stop_workers(struct weft_qp *qp);
void weft_qp_kick_later(struct weft_qp *qp);
bool weft_qp_send_doorbell(struct weft_qp *qp, bool more);
void weft_qp_recv_doorbell(struct weft_qp *qp);

#endif
