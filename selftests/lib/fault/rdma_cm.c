// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One end of a session through rdma_cm: connects, exchanges, and closes, or gives up. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "ledger.h"

struct actor {
	struct ledger *ledger;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
};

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
	if (event->param.conn.private_data_len >= sizeof(actor->ledger->theirs))
		memcpy(&actor->ledger->theirs, event->param.conn.private_data,
		       sizeof(actor->ledger->theirs));
	expect_ok(rdma_ack_cm_event(event));
	return type;
}

static struct rdma_conn_param greeting(const struct actor *actor)
{
	return (struct rdma_conn_param){
		.private_data = &actor->ledger->ours,
		.private_data_len = sizeof(actor->ledger->ours),
		.initiator_depth = READ_DEPTH,
		.responder_resources = READ_DEPTH,
		/* Only ib_cm passes these on. */
		.retry_count = ledger_retries(actor->ledger),
		.rnr_retry_count = 7,
	};
}

/* Under ib_cm, only a request's timeout tells a QP that its peer has gone. */
static bool open_qp(struct actor *actor)
{
	uint8_t timeout = ledger_timeout(actor->ledger);

	if (links_are_roce() && rdma_set_option(actor->id, RDMA_OPTION_ID,
						RDMA_OPTION_ID_ACK_TIMEOUT,
						&timeout, sizeof(timeout)))
		return false;
	return ledger_open(actor->ledger, actor->id->verbs, actor->id);
}

/* A short timeout, tried often: see resolve_address() in lib/pair.c. */
static bool find_server(struct actor *actor)
{
	const struct session *session = actor->ledger->session;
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
	ledger_pass(actor->ledger, ADDRESSED);
	if (!open_qp(actor) || rdma_connect(actor->id, &param))
		return false;
	ledger_pass(actor->ledger, ASKED);
	if (next_event(actor) != RDMA_CM_EVENT_ESTABLISHED)
		return false;
	actor->ledger->session->answered = true;
	ledger_pass(actor->ledger, ANSWERED);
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
	struct session *session = actor->ledger->session;
	struct rdma_conn_param param = greeting(actor);

	if (!listen_somewhere(actor))
		return false;
	session->port = rdma_get_src_port(actor->id);
	ledger_pass(actor->ledger, ADDRESSED);
	while (!readable_by(actor->channel->fd, now_ms() + 50))
		if (session->gone[HOST_A])
			return false;
	if (next_event(actor) != RDMA_CM_EVENT_CONNECT_REQUEST)
		return false;
	ledger_pass(actor->ledger, ASKED);
	if (!open_qp(actor) || rdma_accept(actor->id, &param))
		return false;
	ledger_pass(actor->ledger, ANSWERED);
	/*
	 * Short of memory, the core drops ESTABLISHED, so it is not awaited. But
	 * ib_cm takes longer to repeat a lost reply than an impatient QP waits
	 * for its peer to reach RTR.
	 */
	while (links_are_roce() && !session->answered && !session->gone[HOST_A])
		usleep(5000);
	return true;
}

void act_with_rdma_cm(struct ledger *ledger)
{
	struct actor actor = { ledger, rdma_create_event_channel(), NULL };

	if (!actor.channel ||
	    rdma_create_id(actor.channel, &actor.id, NULL, RDMA_PS_TCP))
		return;
	if (!(ledger->host == HOST_A ? call(&actor) : answer(&actor))) {
		ledger_fail_qp(ledger);
		return;
	}
	ledger_exchange(ledger);
	if (ledger->host == HOST_A && ledger_finished(ledger))
		rdma_disconnect(actor.id);
	ledger_pass(ledger, LEAVING);
	/* Under ib_cm, no event comes from a peer that cannot be reached. */
	if (links_are_roce() && !ledger_finished(ledger)) {
		ledger_fail_qp(ledger);
		return;
	}
	if (next_event(&actor) == RDMA_CM_EVENT_ESTABLISHED)
		next_event(&actor);
	/* ib_cm leaves it to the passive end to flush its own QP. */
	if (links_are_roce())
		ledger_fail_qp(ledger);
}
