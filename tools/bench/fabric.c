// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Setting up the connections and memory that carry RDMA messages. */

#include "fabric.h"

static void connect_all(struct fabric *fabric)
{
	for (uint32_t i = 0; i < fabric->run->plan.connections; i++)
		fabric->conns[i].id = endpoint_connect(&fabric->endpoint,
						       i + 1);
}

/* The next request can overtake the news that the last one is established. */
static void accept_all(struct fabric *fabric)
{
	uint32_t wanted = fabric->run->plan.connections;
	uint32_t accepted = 0, established = 0;

	while (established < wanted) {
		struct cm_event event = endpoint_next_event(&fabric->endpoint);

		if (event.type == RDMA_CM_EVENT_ESTABLISHED) {
			established++;
			continue;
		}
		if (event.type != RDMA_CM_EVENT_CONNECT_REQUEST ||
		    accepted == wanted)
			endpoint_unexpected(event);
		fabric->conns[accepted++].id = event.id;
		endpoint_accept(&fabric->endpoint, event, accepted);
	}
}

static struct ibv_mr *register_memory(struct fabric *fabric, void *base,
				      size_t bytes, unsigned int access)
{
	struct ibv_mr *mr = ibv_reg_mr(fabric->endpoint.pd, base, bytes,
				       access);

	if (!mr)
		err(EXIT_FAILURE, "cannot register %zu bytes (see ulimit -l)",
		    bytes);
	return mr;
}

static void register_slots(struct fabric *fabric, enum kind kind,
			   const struct slots *slots, unsigned int access)
{
	struct ibv_mr *mr;

	if (!slots->base)
		return;
	mr = register_memory(fabric, slots->base, slots->bytes, access);
	fabric->lkeys[kind] = mr->lkey;
	/* The server of a Write or Read test has only this one set of slots. */
	fabric->remote_addr = (uintptr_t)slots->base;
	fabric->rkey = mr->rkey;
}

static void register_all(struct fabric *fabric)
{
	struct run *run = fabric->run;
	struct ibv_mr *notes;

	register_slots(fabric, MESSAGE_OUT, &run->source,
		       IBV_ACCESS_REMOTE_READ);
	/* On iWARP, even the sink of a Read is written from afar. */
	register_slots(fabric, MESSAGE_IN, &run->sink,
		       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	notes = register_memory(fabric, fabric->note, sizeof(fabric->note),
				IBV_ACCESS_LOCAL_WRITE);
	fabric->lkeys[NOTE_OUT] = notes->lkey;
	fabric->lkeys[NOTE_IN] = notes->lkey;
}

void fabric_open(struct run *run)
{
	struct fabric *fabric = allocate(1, sizeof(*fabric));

	run->state = fabric;
	fabric->run = run;
	fabric->role = run->test->transport->roles[run->side];
	fabric->conns = allocate(run->plan.connections, sizeof(*fabric->conns));
	endpoint_open(&fabric->endpoint, run);
	if (run->side == CLIENT) {
		connect_all(fabric);
		register_all(fabric);
		fabric->remote_addr = control_get(run);
		fabric->rkey = control_get(run);
	} else {
		accept_all(fabric);
		register_all(fabric);
		control_put(run, fabric->remote_addr);
		control_put(run, fabric->rkey);
	}
}

void fabric_prepare(struct run *run)
{
	struct fabric *fabric = run->state;

	for (uint32_t i = 0; i < run->plan.connections; i++)
		fabric->conns[i] = (struct conn){ .id = fabric->conns[i].id,
						  .index = i };
	/* A server only ever answers, so this posts nothing but receives. */
	if (run->side == SERVER)
		queues_start(fabric);
}

/* An orderly close, which leaves the port free for the next run. */
void fabric_close(struct run *run)
{
	struct fabric *fabric = run->state;

	for (uint32_t i = 0; i < run->plan.connections; i++) {
		/* This fails if the peer came first, which is as good. */
		rdma_disconnect(fabric->conns[i].id);
		endpoint_drop(fabric->conns[i].id);
	}
}
