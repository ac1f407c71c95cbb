/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef CONN_H
#define CONN_H

#include <rdma/rdma_cma.h>
#include <urcu/list.h>

#include "peer.h"

enum conn_state {
	CONN_CONNECTING,
	CONN_ACCEPTING,
	CONN_ESTABLISHED,
	CONN_CLOSING, /* awaits the peer's half of an orderly close */
	CONN_DRAINING, /* awaits its last completion */
};

/* One QP. It outlasts its peer's entry, until all its buffers are back. */
struct conn {
	struct rdma_cm_id *id;

	/* The control thread's own. */
	struct cds_list_head link;
	enum conn_state state;
	struct peer *peer; /* NULL from CONN_CLOSING on */

	struct work marker;
	atomic_uint sending;
	atomic_bool drained;
};

/* With the peer's lock held. Takes @packet if it returns true. */
bool conn_send(struct conn *conn, struct packet *packet);

/* For the control thread. */
struct conn *conn_create(struct peer *peer, struct rdma_cm_id *id,
			 enum conn_state state);
int conn_create_qp(struct conn *conn);
void conn_establish(struct conn *conn);
void conn_close(struct conn *conn);
void conn_abort(struct conn *conn);
void conn_last_receive(struct conn *conn);
void conns_reap(void);

#endif /* CONN_H */
