// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A connection's QP, from creation to destruction.
 *
 * Destroying a QP may discard its completions, and the SRQ would then lose
 * those buffers for good. So the QP is first put in error; the last-WQE event
 * says that it will take no more receives; a marker is posted; and when that
 * comes out of the CQ, so has everything else.
 */
#include <errno.h>

#include "conn.h"

#define SEND_DEPTH 32

static CDS_LIST_HEAD(conns);
static unsigned int conn_count;

static int post(struct conn *conn, struct work *work, struct ibv_sge *sge)
{
	struct ibv_send_wr *bad, wr = {
		.wr_id = (uintptr_t)work,
		.opcode = IBV_WR_SEND,
		.sg_list = sge,
		.num_sge = !!sge,
	};

	return ibv_post_send(conn->id->qp, &wr, &bad);
}

static void sent(struct work *work, const struct ibv_wc *wc, int tun)
{
	struct packet *packet = caa_container_of(work, struct packet, work);

	(void)wc;
	(void)tun;
	packet->conn->sending--;
	packet_put(packet);
}

bool conn_send(struct conn *conn, struct packet *packet)
{
	if (conn->sending >= (packets_are_scarce() ? 1 : SEND_DEPTH))
		return false;
	packet->work.done = sent;
	packet->conn = conn;
	conn->sending++;
	if (!post(conn, &packet->work, &packet->sge))
		return true;
	conn->sending--;
	return false;
}

static void drained(struct work *work, const struct ibv_wc *wc, int tun)
{
	(void)wc;
	(void)tun;
	caa_container_of(work, struct conn, marker)->drained = true;
	control_wake();
}

/* Takes @id, unless there is no room. */
struct conn *conn_create(struct peer *peer, struct rdma_cm_id *id,
			 enum conn_state state)
{
	struct conn *conn;

	if (conn_count == config.connections)
		return NULL;
	conn = calloc(1, sizeof(*conn));
	if (!conn)
		return NULL;
	conn->id = id;
	conn->state = state;
	conn->peer = peer;
	conn->marker.done = drained;
	id->context = conn;
	peer->conn = conn;
	cds_list_add(&conn->link, &conns);
	conn_count++;
	return conn;
}

int conn_create_qp(struct conn *conn)
{
	struct ibv_cq *cq = forwarder_cq(conn->peer->address);
	struct ibv_qp_init_attr init = {
		.qp_context = conn,
		.qp_type = IBV_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.srq = device.srq,
		/* One more for the marker. */
		.cap = { .max_send_wr = SEND_DEPTH + 1, .max_send_sge = 1 },
		.sq_sig_all = 1,
	};

	if (rdma_create_qp(conn->id, device.pd, &init))
		return -1;
	/* Now, because the first packet can overtake the ESTABLISHED event. */
	conn->peer->qp_num = conn->id->qp->qp_num;
	return 0;
}

void conn_establish(struct conn *conn)
{
	conn->state = CONN_ESTABLISHED;
	peer_set_sender(conn->peer, conn);
}

/* A peer that was never reached keeps its backlog, for the next attempt. */
static void leave_peer(struct conn *conn, enum conn_state state)
{
	struct peer *peer = conn->peer;

	if (peer) {
		peer_set_sender(peer, NULL);
		peer->qp_num = -1;
		peer->conn = NULL;
		if (conn->state != CONN_CONNECTING)
			peer_remove(peer);
	}
	conn->peer = NULL;
	conn->state = state;
}

void conn_close(struct conn *conn)
{
	leave_peer(conn, CONN_CLOSING);
	if (rdma_disconnect(conn->id))
		conn_abort(conn);
}

void conn_abort(struct conn *conn)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	if (conn->state == CONN_DRAINING)
		return;
	leave_peer(conn, CONN_DRAINING);
	if (!conn->id->qp) {
		conn->drained = true;
		return;
	}
	errno = ibv_modify_qp(conn->id->qp, &attr, IBV_QP_STATE);
	if (errno)
		err(EXIT_FAILURE, "cannot stop a QP");
}

/* The last-WQE event, which may well be the first news of the end. */
void conn_last_receive(struct conn *conn)
{
	conn_abort(conn);
	errno = post(conn, &conn->marker, NULL);
	if (errno)
		err(EXIT_FAILURE, "cannot drain a QP");
}

/* No event may be held, since destroying waits for it to be acknowledged. */
void conns_reap(void)
{
	struct conn *conn, *next;

	cds_list_for_each_entry_safe(conn, next, &conns, link) {
		if (!conn->drained)
			continue;
		if (conn->id->qp)
			rdma_destroy_qp(conn->id);
		rdma_destroy_id(conn->id);
		cds_list_del(&conn->link);
		conn_count--;
		free(conn);
	}
}
