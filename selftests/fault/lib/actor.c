// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One end of a session: connects, exchanges, and closes, or gives up. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "ledger.h"

/* Longer than any of weft's own timeouts. */
#define STUCK_MS (70000 + PATIENCE_MS)
#define DEPTH 4

struct actor {
	struct ledger ledger;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
};

static void pass(struct actor *actor, enum stage stage)
{
	reach_stage(actor->ledger.session, actor->ledger.host, stage);
}

/* Returns the event's type, and notes any mailbox that it names. */
static enum rdma_cm_event_type next_event(struct actor *actor)
{
	struct rdma_cm_event *event;
	enum rdma_cm_event_type type;

	expect(readable_by(actor->channel->fd, now_ms() + STUCK_MS));
	if (rdma_get_cm_event(actor->channel, &event))
		return RDMA_CM_EVENT_DEVICE_REMOVAL;
	type = event->event;
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
		actor->id = event->id;
	if (event->param.conn.private_data_len == sizeof(actor->ledger.theirs))
		memcpy(&actor->ledger.theirs, event->param.conn.private_data,
		       sizeof(actor->ledger.theirs));
	expect_ok(rdma_ack_cm_event(event));
	return type;
}

static struct rdma_conn_param greeting(const struct actor *actor)
{
	return (struct rdma_conn_param){
		.private_data = &actor->ledger.ours,
		.private_data_len = sizeof(actor->ledger.ours),
		.initiator_depth = DEPTH,
		.responder_resources = DEPTH,
	};
}

/* A short timeout, tried often: see resolve_address() in lib/pair.c. */
static bool find_server(struct actor *actor)
{
	const struct session *session = actor->ledger.session;
	union address address = host_address(HOST_B, AF_INET);

	while (!session->port && !session->gone[HOST_B])
		usleep(5000);
	address.v4.sin_port = session->port;
	for (int tries = 0; tries < 30 && session->port; tries++) {
		if (rdma_resolve_addr(actor->id, NULL, &address.any, 100))
			break;
		if (next_event(actor) == RDMA_CM_EVENT_ADDR_RESOLVED)
			return !rdma_resolve_route(actor->id, PATIENCE_MS) &&
			       next_event(actor) ==
				       RDMA_CM_EVENT_ROUTE_RESOLVED;
	}
	return false;
}

static bool call(struct actor *actor)
{
	struct rdma_conn_param param = greeting(actor);

	if (!find_server(actor))
		return false;
	pass(actor, ADDRESSED);
	if (!ledger_open(&actor->ledger, actor->id) ||
	    rdma_connect(actor->id, &param))
		return false;
	pass(actor, ASKED);
	if (next_event(actor) != RDMA_CM_EVENT_ESTABLISHED)
		return false;
	pass(actor, ANSWERED);
	return true;
}

/* rdma_cm picks the port without asking TCP, which may be using it. */
static bool listen_somewhere(struct actor *actor)
{
	union address address = host_address(HOST_B, AF_INET);

	while (!rdma_bind_addr(actor->id, &address.any)) {
		if (!rdma_listen(actor->id, 1))
			return true;
		if (errno != EADDRINUSE)
			break;
		expect_ok(rdma_create_id(actor->channel, &actor->id, NULL,
					 RDMA_PS_TCP));
	}
	return false;
}

static bool answer(struct actor *actor)
{
	struct session *session = actor->ledger.session;
	struct rdma_conn_param param = greeting(actor);

	if (!listen_somewhere(actor))
		return false;
	session->port = rdma_get_src_port(actor->id);
	pass(actor, ADDRESSED);
	while (!readable_by(actor->channel->fd, now_ms() + 50))
		if (session->gone[HOST_A])
			return false;
	if (next_event(actor) != RDMA_CM_EVENT_CONNECT_REQUEST)
		return false;
	pass(actor, ASKED);
	if (!ledger_open(&actor->ledger, actor->id) ||
	    rdma_accept(actor->id, &param))
		return false;
	pass(actor, ANSWERED);
	/* Short of memory, the core drops ESTABLISHED, so it is not awaited. */
	return true;
}

/* Only the completions tell that something is wrong: weft has to flush. */
static void exchange(struct ledger *ledger)
{
	int64_t deadline = 0;
	uint64_t seen = -1;

	while (!ledger_finished(ledger) && !ledger->sends.failed &&
	       !ledger->refused &&
	       (!ledger->receives.failed || ledger->farewell)) {
		uint64_t completed = ledger->sends.completed +
				     ledger->receives.completed;

		if (ledger->receives.failed && !ledger->peer_done)
			break;
		if (completed != seen)
			deadline = now_ms() + STUCK_MS;
		seen = completed;
		expect(now_ms() < deadline);
		ledger_post(ledger);
		ledger_reap(ledger);
	}
}

enum outcome act(struct session *session, enum host host)
{
	struct actor actor = { .ledger = { .session = session, .host = host } };
	struct ibv_qp_attr failed = { .qp_state = IBV_QPS_ERR };
	struct ledger *ledger = &actor.ledger;

	actor.channel = rdma_create_event_channel();
	if (!actor.channel ||
	    rdma_create_id(actor.channel, &actor.id, NULL, RDMA_PS_TCP))
		return BROKEN;
	if (host == HOST_A ? call(&actor) : answer(&actor)) {
		exchange(ledger);
		if (host == HOST_A && ledger_finished(ledger))
			rdma_disconnect(actor.id);
		pass(&actor, LEAVING);
		if (next_event(&actor) == RDMA_CM_EVENT_ESTABLISHED)
			next_event(&actor);
	} else if (ledger->qp) {
		ibv_modify_qp(ledger->qp, &failed, IBV_QP_STATE);
	}
	if (ledger->qp)
		ledger_settle(ledger);
	return ledger_finished(ledger) ? FINISHED : BROKEN;
}
