/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A queue pair, as the connection that serves it sees it. */
#ifndef WEFT_CONN_QP_H
#define WEFT_CONN_QP_H

#include <linux/hrtimer.h>

#include "conn/link.h"
#include "queue/rq.h"
#include "queue/sq.h"

/* Bytes that a worker of high priority sends, before it leaves the rest. */
#define WEFT_URGENT_BUDGET (3 * SZ_64K)

struct weft_conn;
struct weft_handle;
struct weft_rendezvous;

/* Decides whether a post is worth holding back for those behind it. */
struct weft_linger {
	struct hrtimer timer;
	bool waiting;
	bool streaming; /* the last send took several requests */
	u8 penalty; /* doorbells to serve at once, after waiting in vain */
	bool peer_spoke; /* set by the receiver */
	u64 last_send;
};

struct weft_qp {
	struct ib_qp ibqp;
	struct weft_link *link;
	struct weft_handle *handle;
	struct weft_domain domain;
	struct weft_sq sq;
	struct weft_rq *rq;
	struct weft_rq own_rq;
	struct weft_cq *recv_cq;
	struct work_struct send_work;
	struct work_struct bulk_work;
	struct work_struct reclaim_work;
	bool bulk; /* a long transfer is under way; the receiver may set it too */
	bool reserves; /* a storage client's, which reclaim may be waiting for */

	/* Serialises what consumers ask: modify, connect, accept, destroy. */
	struct mutex control;
	bool destroyed;
	bool flush_on_close; /* accepted after its client had gone */
	bool discarding; /* work is to vanish, not to be flushed */
	/* These two are written under @send_mutex as well. */
	struct ib_qp_attr attr;
	struct weft_rendezvous *rendezvous; /* kept from its first use on */
	struct sock *cgroups; /* for its dials; fixed while it has a connection */

	/* Held by whoever transmits or flushes. */
	struct mutex send_mutex;
	struct weft_conn *sender; /* @conn, while it may transmit */
	bool flushing;
	struct weft_linger linger;
	/* A receive that a connection has left unfinished, if it has a status. */
	enum ib_wc_status cut_status;
	u64 cut_wr_id;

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

/* Has the worker transmit or flush. Callable in any context. */
static inline void weft_qp_kick(struct weft_qp *qp)
{
	if (READ_ONCE(qp->reserves))
		queue_work(weft_reclaim_wq, &qp->reclaim_work);
	else if (READ_ONCE(qp->bulk))
		queue_work(weft_bulk_wq, &qp->bulk_work);
	else
		queue_work(weft_data_wq, &qp->send_work);
}

void weft_qp_init(struct weft_qp *qp);
int weft_qp_note_dialler(struct weft_qp *qp);
void weft_qp_kick_later(struct weft_qp *qp);
void weft_qp_quiesce(struct weft_qp *qp);
void weft_qp_set_state(struct weft_qp *qp, enum ib_qp_state state);
bool weft_qp_enter_rts(struct weft_qp *qp);
void weft_qp_allow_send_imm(struct weft_qp *qp, bool allowed);
void weft_qp_raise(struct weft_qp *qp, enum ib_event_type type);
struct weft_conn *weft_qp_get_conn(struct weft_qp *qp);
void weft_qp_set_conn(struct weft_qp *qp, struct weft_conn *conn);
bool weft_qp_run_locally(struct weft_qp *qp,
			 const struct weft_send_entry *entry);
void weft_qp_start_flushing(struct weft_qp *qp);
void weft_qp_fail(struct weft_qp *qp);
void weft_qp_disconnect(struct weft_qp *qp);
void weft_qp_reset(struct weft_qp *qp);
bool weft_qp_send_doorbell(struct weft_qp *qp, bool more);
void weft_qp_recv_doorbell(struct weft_qp *qp);

#endif
