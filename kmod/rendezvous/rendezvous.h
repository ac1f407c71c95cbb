/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The rendezvous: two QPs connect by naming each other in ibv_modify_qp(), as
 * on InfiniBand, with no rdma_cm. docs/rendezvous.md describes it for users,
 * and docs/extensions.md specifies its wire format. verbs/ starts and stops it.
 */
#ifndef WEFT_RENDEZVOUS_H
#define WEFT_RENDEZVOUS_H

#include "conn/conn.h"
#include "proto/association.h"

/* A socket on the rendezvous port, which the QPs of one address share. */
struct weft_rendezvous_listener {
	struct list_head node;
	struct weft_link *link;
	struct net *net;
	int vrf;
	struct sockaddr_storage address;
	struct weft_port *port;
	struct weft_half_open half_open;
	u32 users;
	atomic_t dialling; /* how many of the users are looking for their peers */
};

/* What the QPs of a link share if their peers have the same GID. */
struct weft_peer_host {
	struct hlist_node node;
	union ib_gid gid;
	u32 users;
	unsigned long heard_at;
};

/* One connection of a rendezvous. */
struct weft_rendezvous_conn {
	struct weft_conn conn;
	struct weft_hello hello;
	struct weft_hello peer_hello;
	struct weft_association assoc; /* as it was when @hello was made */
	/* When the data path was opened, and the send queue's tail at that time. */
	unsigned long opened_at;
	u32 first_tail;
};

/* A QP's search for its peer, and its association with it. */
struct weft_rendezvous {
	struct weft_qp *qp;
	struct weft_sender standby; /* has @work serve the send queue */
	struct delayed_work work;
	struct work_struct answer_work;

	/* Guarded by the QP's control mutex, and fixed while the QP listens. */
	struct net *net; /* NULL unless the QP has named a peer */
	struct weft_rendezvous_listener *listener; /* NULL unless it listens */
	struct weft_peer_host *host; /* kept for as long as a connection may be */
	int ifindex; /* of the netdev that has @gid */
	union ib_gid gid;
	union ib_gid peer_gid;
	struct weft_hello hello;
	u16 port;

	/* Guarded by the QP's control mutex. */
	bool dialling; /* it is counted in the listener's @dialling */
	unsigned long deadline; /* when to look at the waiting WQE again */

	/* The peer's request, for @answer_work. Under the lock of listening_qps. */
	struct weft_conn *conn_req;

	/*
	 * Written under the QP's send mutex, or by the holder of its control mutex
	 * while it has no connection.
	 */
	struct weft_association assoc;
	struct weft_conn *previous; /* the last connection, while suspended */
	bool wqe_waiting; /* for a connection, since @waiting_since */
	unsigned long waiting_since;
	unsigned long next_dial;
	unsigned long backoff;
	const char *cause; /* why the latest connection or dial ended */
	bool refused; /* the peer's host has refused the latest dial */
};

static inline struct weft_rendezvous_conn *
to_weft_rendezvous_conn(struct weft_conn *conn)
{
	return container_of(conn, struct weft_rendezvous_conn, conn);
}

/* The first pause between dials, while a WQE waits for a connection. */
#define WEFT_URGENT_BACKOFF (HZ / 50)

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

/* Without a connection, only the holder of the control mutex can change it. */
static inline enum weft_assoc_state
weft_rendezvous_state(const struct weft_rendezvous *rv)
{
	return READ_ONCE(rv->assoc.state);
}

/* unconnected.c */
int weft_rendezvous_start(struct weft_qp *qp,
			  const struct weft_local_address *local,
			  const struct ib_qp_attr *attr);
void weft_rendezvous_enter_rts(struct weft_qp *qp, bool from_rtr);
void weft_rendezvous_stop(struct weft_qp *qp);
void weft_rendezvous_free(struct weft_qp *qp);

/* dial.c */
void weft_dials_begin(struct weft_rendezvous *rv);
void weft_dials_schedule(struct weft_rendezvous *rv, bool dialling);

/* host.c */
struct weft_peer_host *weft_peer_host_get(struct weft_link *link,
					  const union ib_gid *gid);
void weft_peer_host_put(struct weft_link *link, struct weft_peer_host *host);

/* listen.c */
void weft_rendezvous_count_dialling(struct weft_rendezvous *rv, bool dialling);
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

/* detach.c */
void weft_rendezvous_start_waiting(struct weft_rendezvous *rv,
				   unsigned long since);
void weft_rendezvous_drop_previous(struct weft_rendezvous *rv);
bool weft_rendezvous_detach(struct weft_conn *conn, bool *reset);

#endif
