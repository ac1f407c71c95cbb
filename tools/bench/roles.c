// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What each end of an RDMA test posts.
 *
 * Completions only advance a connection's counters. Its role then posts what
 * those allow, and never a receive that the phase will not use. So a phase is
 * over when nothing is outstanding.
 */
#include "fabric.h"

/* A note follows the last Write, so the answer shows that all have landed. */
static void write_client(struct fabric *fabric, struct conn *conn)
{
	uint64_t count = fabric->run->count;

	receive_up_to(fabric, conn, NOTE_IN, 1);
	send_up_to(fabric, conn, MESSAGE_OUT, IBV_WR_RDMA_WRITE, count);
	if (conn->posted[MESSAGE_OUT] == count)
		send_up_to(fabric, conn, NOTE_OUT, IBV_WR_SEND, 1);
}

static void write_server(struct fabric *fabric, struct conn *conn)
{
	receive_up_to(fabric, conn, NOTE_IN, 1);
	send_up_to(fabric, conn, NOTE_OUT, IBV_WR_SEND, conn->done[NOTE_IN]);
}

static void read_client(struct fabric *fabric, struct conn *conn)
{
	send_up_to(fabric, conn, MESSAGE_IN, IBV_WR_RDMA_READ,
		   fabric->run->count);
}

/*
 * iWARP may close a connection on which a Send finds no receive. The server
 * starts with two depths of them, and each note stands for one depth more. The
 * last note is the receipt for everything.
 */
static void send_client(struct fabric *fabric, struct conn *conn)
{
	uint64_t count = fabric->run->count, depth = fabric->run->plan.depth;

	receive_up_to(fabric, conn, NOTE_IN, div_round_up(count, depth));
	send_up_to(fabric, conn, MESSAGE_OUT, IBV_WR_SEND,
		   min(count, (conn->done[NOTE_IN] + 2) * depth));
}

static void send_server(struct fabric *fabric, struct conn *conn)
{
	uint64_t count = fabric->run->count, depth = fabric->run->plan.depth;
	uint64_t received = conn->done[MESSAGE_IN];

	receive_up_to(fabric, conn, MESSAGE_IN, count);
	send_up_to(fabric, conn, NOTE_OUT, IBV_WR_SEND,
		   received == count ? div_round_up(count, depth) :
				       received / depth);
}

/* Past the start a spare receive is posted, so the Send can go first. */
static void round_trip(struct fabric *fabric, struct conn *conn)
{
	uint64_t count = fabric->run->count;
	uint64_t turns = conn->done[MESSAGE_IN] + (fabric->run->side == CLIENT);

	if (!conn->posted[MESSAGE_IN])
		receive_up_to(fabric, conn, MESSAGE_IN, count);
	send_up_to(fabric, conn, MESSAGE_OUT, IBV_WR_SEND, min(count, turns));
	receive_up_to(fabric, conn, MESSAGE_IN, count);
}

const struct transport rdma_writes = {
	.open = fabric_open,
	.prepare = fabric_prepare,
	.drive = queues_drive,
	.close = fabric_close,
	.roles = { write_client, write_server },
};

const struct transport rdma_reads = {
	.open = fabric_open,
	.prepare = fabric_prepare,
	.drive = queues_drive,
	.close = fabric_close,
	.roles = { read_client },
};

const struct transport rdma_sends = {
	.open = fabric_open,
	.prepare = fabric_prepare,
	.drive = queues_drive,
	.close = fabric_close,
	.roles = { send_client, send_server },
};

const struct transport rdma_round_trips = {
	.open = fabric_open,
	.prepare = fabric_prepare,
	.drive = queues_drive,
	.close = fabric_close,
	.roles = { round_trip, round_trip },
};
