/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef PEER_H
#define PEER_H

#include <pthread.h>
#include <stdatomic.h>
#include <urcu/urcu-memb.h>
#include <urcu/rculfhash.h>

#include "packet.h"

#define BACKLOG 4

/*
 * A host that we have traffic with. Any thread may add one, but only the
 * control thread removes one, and so it may keep pointers outside RCU.
 */
struct peer {
	struct cds_lfht_node node;
	struct rcu_head rcu;
	uint32_t address; /* the inner one */

	_Atomic uint64_t last_used;
	_Atomic int64_t qp_num; /* where its packets come from, or -1 */

	/* The control thread's own. */
	struct conn *conn;
	unsigned int attempts;
	uint64_t next_attempt;

	/* Guards the rest, and is held while posting to @sender. */
	pthread_mutex_t lock;
	struct conn *sender; /* @conn, while that is established */
	struct packet *backlog[BACKLOG];
	unsigned int waiting;
	bool removed;
};

uint64_t now_ms(void);
void peers_init(void);

/* For the forwarding threads. */
void peer_send(uint32_t address, struct packet *packet);
bool peer_heard(uint32_t address, uint32_t qp_num);

/* For the control thread. */
struct peer *peer_get(uint32_t address);
void peer_set_sender(struct peer *peer, struct conn *conn);
void peer_remove(struct peer *peer);
void peers_visit(void (*visit)(struct peer *peer));

#endif /* PEER_H */
