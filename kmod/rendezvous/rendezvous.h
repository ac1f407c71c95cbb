/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The rendezvous: two QPs connect by naming each other in ibv_modify_qp(), as
 * on InfiniBand, with no rdma_cm. docs/rendezvous.md describes it for users,
 * and docs/extensions.md specifies its wire format. verbs/ starts and stops it.
 */
#ifndef WEFT_RENDEZVOUS_H
#define WEFT_RENDEZVOUS_H

#include "conn/conn.h"
#include "proto/hello.h"

/* A socket on the rendezvous port, which the QPs of one address share. */
struct weft_rendezvous_listener {
	struct list_head node;
	struct weft_link *link;
	struct net *net;
	struct sockaddr_storage address;
	struct weft_port *port;
	struct weft_half_open half_open;
	u32 users;
};

/* A QP's search for its peer. */
struct weft_rendezvous {
	struct weft_qp *qp;
	struct weft_sender standby; /* has @work serve the send queue */
	struct delayed_work work;
	struct work_struct answer_work;

	/* Guarded by the QP's control mutex, and fixed while the QP listens. */
	struct net *net; /* NULL unless the QP has named a peer */
	struct weft_rendezvous_listener *listener; /* NULL unless it listens */
	union ib_gid gid;
	union ib_gid peer_gid;
	struct weft_hello hello;
	u16 port;

	/* Written by @work. The end of a connection also clears @wqe_waiting. */
	bool wqe_waiting; /* for a connection, until @deadline */
	unsigned long deadline;
	unsigned long next_dial;
	unsigned long backoff;

	/* The peer's request, for @answer_work. Under the lock of listening_qps. */
	struct weft_conn *conn_req;

	/* Reset at RTR, and then written by the QP's connections. */
	bool connected; /* it has a connection, or had one with a request */
	const char *cause; /* why the latest one ended */
};

/*
 * Runs each rendezvous's @work, and so all dials, on a few workers. Everything
 * that follows a dial runs elsewhere. So an overloaded host dials less, and still
 * finishes in time what it has begun.
 */
extern struct workqueue_struct *weft_rendezvous_wq;

static inline bool weft_rendezvous_is_on(const struct weft_qp *qp)
{
	return qp->rendezvous && qp->rendezvous->net;
}

/* Has the rendezvous look at its QP again, and do whatever is due. */
static inline void weft_rendezvous_kick(struct weft_rendezvous *rv)
{
	mod_delayed_work(weft_rendezvous_wq, &rv->work, 0);
}

/*
 * Orders the two ends, to decide between dials that cross. Negative if this end
 * is the lower, and zero for a QP that names itself.
 */
static inline int weft_rendezvous_compare(const struct weft_rendezvous *rv)
{
	return memcmp(&rv->gid, &rv->peer_gid, sizeof(rv->gid)) ?:
		       (int)(rv->hello.from_qp - rv->hello.to_qp);
}

/* unconnected.c */
int weft_rendezvous_start(struct weft_qp *qp, const union ib_gid *gid,
			  const struct ib_qp_attr *attr);
void weft_rendezvous_enter_rts(struct weft_qp *qp);
void weft_rendezvous_stop(struct weft_qp *qp);
void weft_rendezvous_free(struct weft_qp *qp);

/* listen.c */
int weft_rendezvous_listen(struct weft_rendezvous *rv);
void weft_rendezvous_unlisten(struct weft_rendezvous *rv);

/* connect.c */
struct sockaddr_storage
weft_rendezvous_address(const struct weft_rendezvous *rv,
			const union ib_gid *gid, u16 port);
struct weft_conn *weft_rendezvous_create_conn(struct weft_link *link,
					      struct net *net);
void weft_rendezvous_dial(struct weft_rendezvous *rv);
bool weft_rendezvous_withdraw(struct weft_rendezvous *rv,
			      enum weft_cm_state latest);
void weft_rendezvous_answer(struct weft_rendezvous *rv);
void weft_rendezvous_apply_timeout(struct weft_rendezvous *rv);

#endif
