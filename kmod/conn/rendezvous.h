/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connections that two QPs make by naming each other in ibv_modify_qp(). */
#ifndef WEFT_CONN_RENDEZVOUS_H
#define WEFT_CONN_RENDEZVOUS_H

#include "conn/conn.h"

/* A listening socket, open for as long as QPs wait behind it. */
struct weft_door {
	struct list_head node;
	struct weft_link *link;
	struct net *net;
	struct sockaddr_storage address;
	struct weft_port *port;
	struct weft_lobby lobby;
	u32 users;
};

struct weft_rendezvous {
	struct weft_qp *qp;
	struct delayed_work work;
	struct work_struct answer_work;
	struct delayed_work alarm; /* runs the transmitter */

	/* Guarded by the QP's control mutex, and fixed while it waits. */
	struct net *net; /* NULL unless the QP has named a peer */
	struct weft_door *door;
	union ib_gid gid;
	union ib_gid peer_gid;
	struct weft_hello hello;
	u16 port;

	/* The work's, except that a connection's end clears @pressed. */
	bool pressed; /* a request waits, until @deadline */
	unsigned long deadline;
	unsigned long next_dial;
	unsigned long backoff;

	/* Guarded by the lock of the link's table of those that wait. */
	struct weft_conn *offer;

	/* Set by connections. */
	bool met;
	const char *cause; /* why the latest one ended */
};

/*
 * Dials wait their turn here, and all that follows a dial runs elsewhere. So an
 * overloaded host dials less, and still finishes what it has begun in time.
 */
extern struct workqueue_struct *weft_rendezvous_wq;

/* door.c */
struct weft_door *weft_door_open(struct weft_link *link, struct net *net,
				 const struct sockaddr_storage *address);
void weft_door_close(struct weft_door *door);

/* rendezvous.c */
int weft_rendezvous_start(struct weft_qp *qp, const union ib_gid *gid,
			  const struct ib_qp_attr *attr);
void weft_rendezvous_stop(struct weft_qp *qp);
void weft_rendezvous_free(struct weft_qp *qp);
struct weft_conn *weft_rendezvous_new_conn(struct weft_link *link,
					   struct net *net);
int weft_rendezvous_offer(struct weft_lobby *lobby, struct weft_conn *conn);
void weft_rendezvous_met(struct weft_qp *qp);
void weft_rendezvous_press(struct weft_rendezvous *rv);
struct sockaddr_storage
weft_rendezvous_address(const struct weft_rendezvous *rv,
			const union ib_gid *gid, u16 port);

/* alone.c */
bool weft_rendezvous_mind_requests(struct weft_rendezvous *rv);
bool weft_rendezvous_part(struct weft_conn *conn, bool reset);

static inline bool weft_rendezvous_is_on(const struct weft_qp *qp)
{
	return qp->rendezvous && qp->rendezvous->net;
}

static inline void weft_rendezvous_kick(struct weft_qp *qp)
{
	mod_delayed_work(weft_rendezvous_wq, &qp->rendezvous->work, 0);
}

/* In jiffies, or zero for no limit. */
static inline unsigned long weft_rendezvous_patience(const struct weft_qp *qp)
{
	u32 ms = weft_patience_ms(qp->attr.timeout, qp->attr.retry_cnt);

	return msecs_to_jiffies(ms);
}

#endif
