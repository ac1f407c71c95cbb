// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting requests, each singly and signalled, and reaping their completions. */
#include <string.h>

#include "fabric.h"

#define POLL_BATCH 32

static uint64_t count_request(struct fabric *fabric, struct conn *conn,
			      enum kind kind)
{
	fabric->outstanding++;
	conn->posted[kind]++;
	return (uint64_t)conn->index * KINDS + kind;
}

static struct ibv_sge next_sge(struct fabric *fabric, const struct conn *conn,
			       enum kind kind)
{
	const struct run *run = fabric->run;
	struct ibv_sge sge = { 0, run->plan.size, fabric->lkeys[kind] };
	uint64_t n = conn->posted[kind];

	if (kind == MESSAGE_OUT) {
		sge.addr = (uintptr_t)message_to_send(run, conn->index, n);
	} else if (kind == MESSAGE_IN) {
		sge.addr = (uintptr_t)message_to_receive(run, conn->index, n);
	} else {
		sge.addr = (uintptr_t)&fabric->note[kind == NOTE_IN];
		sge.length = sizeof(*fabric->note);
	}
	return sge;
}

static uint64_t remote_addr(const struct fabric *fabric,
			    const struct conn *conn, enum kind kind)
{
	const struct run *run = fabric->run;
	const struct slots *slots = kind == MESSAGE_OUT ? &run->sink :
							  &run->source;
	uint64_t n = conn->posted[kind];

	return fabric->remote_addr + slot_offset(slots, conn->index, n) +
	       slot_shift(slots, n);
}

static void post_send(struct fabric *fabric, struct conn *conn, enum kind kind,
		      enum ibv_wr_opcode opcode)
{
	struct ibv_sge sge = next_sge(fabric, conn, kind);
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
	};
	int error;

	if (opcode != IBV_WR_SEND) {
		wr.wr.rdma.remote_addr = remote_addr(fabric, conn, kind);
		wr.wr.rdma.rkey = fabric->rkey;
	}
	wr.wr_id = count_request(fabric, conn, kind);
	error = ibv_post_send(conn->id->qp, &wr, &bad);
	if (error)
		errx(EXIT_FAILURE, "ibv_post_send: %s", strerror(abs(error)));
}

static void post_receive(struct fabric *fabric, struct conn *conn,
			 enum kind kind)
{
	struct ibv_sge sge = next_sge(fabric, conn, kind);
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };
	int error;

	wr.wr_id = count_request(fabric, conn, kind);
	error = ibv_post_recv(conn->id->qp, &wr, &bad);
	if (error)
		errx(EXIT_FAILURE, "ibv_post_recv: %s", strerror(abs(error)));
}

/* Posts until the phase has had @total of this kind, or the queue is full. */
void send_up_to(struct fabric *fabric, struct conn *conn, enum kind kind,
		enum ibv_wr_opcode opcode, uint64_t total)
{
	uint64_t room = kind == NOTE_OUT ? NOTE_DEPTH : fabric->run->plan.depth;

	while (conn->posted[kind] < min(total, conn->done[kind] + room))
		post_send(fabric, conn, kind, opcode);
}

void receive_up_to(struct fabric *fabric, struct conn *conn, enum kind kind,
		   uint64_t total)
{
	uint64_t room = kind == NOTE_IN ? NOTE_DEPTH :
					  fabric->run->sink.per_connection;

	while (conn->posted[kind] < min(total, conn->done[kind] + room))
		post_receive(fabric, conn, kind);
}

static void complete(struct fabric *fabric, const struct ibv_wc *wc)
{
	struct conn *conn = &fabric->conns[wc->wr_id / KINDS];
	enum kind kind = wc->wr_id % KINDS;

	if (wc->status)
		errx(EXIT_FAILURE, "a request on connection %u failed: %s",
		     conn->index, ibv_wc_status_str(wc->status));
	if (kind == MESSAGE_IN)
		message_check(fabric->run, conn->index, conn->done[kind]);
	conn->done[kind]++;
	fabric->outstanding--;
	fabric->role(fabric, conn);
}

/* Arming returns to poll again, for a completion that came just before it. */
static void idle(struct fabric *fabric)
{
	struct ibv_cq *cq = fabric->endpoint.cq;
	void *context;

	if (fabric->armed) {
		must(ibv_get_cq_event(fabric->endpoint.channel, &cq, &context),
		     "ibv_get_cq_event");
		ibv_ack_cq_events(cq, 1);
	} else if (ibv_req_notify_cq(cq, 0)) {
		errx(EXIT_FAILURE, "cannot arm the CQ");
	}
	fabric->armed = !fabric->armed;
}

void queues_start(struct fabric *fabric)
{
	if (!fabric->role)
		return;
	for (uint32_t i = 0; i < fabric->run->plan.connections; i++)
		fabric->role(fabric, &fabric->conns[i]);
}

void queues_drive(struct run *run)
{
	struct fabric *fabric = run->state;
	struct ibv_wc wcs[POLL_BATCH];

	queues_start(fabric);
	while (fabric->outstanding) {
		int count = ibv_poll_cq(fabric->endpoint.cq, POLL_BATCH, wcs);

		if (count < 0)
			errx(EXIT_FAILURE, "cannot poll the CQ");
		for (int i = 0; i < count; i++)
			complete(fabric, &wcs[i]);
		if (count)
			watchdog_feed();
		else if (!run->plan.busy_poll)
			idle(fabric);
	}
}
