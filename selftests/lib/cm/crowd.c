// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>

#include "crowd.h"

static const struct end_options small = { .send_wr = 8, .recv_wr = 8 };

/* Like @model's, and on the same event channel, PD and CQ. */
static struct end *add_qp(const struct end *model, struct rdma_cm_id *id)
{
	struct end *end = expect_ptr(calloc(1, sizeof(*end)));
	struct end_options options = small;

	end->host = model->host;
	end->id = id;
	options.share = model;
	end_create_qp(end, &options);
	return end;
}

struct pair add_connection(const struct pair *first)
{
	struct pair pair = { .listener = first->listener };
	struct rdma_cm_id *id;

	host_enter(HOST_A);
	expect_ok(rdma_create_id(first->client->id->channel, &id, NULL,
				 RDMA_PS_TCP));
	expect_ok(rdma_resolve_addr(id, NULL,
				    rdma_get_local_addr(first->listener->id),
				    PATIENCE_MS));
	expect_cm_event(first->client, RDMA_CM_EVENT_ADDR_RESOLVED);
	expect_ok(rdma_resolve_route(id, PATIENCE_MS));
	expect_cm_event(first->client, RDMA_CM_EVENT_ROUTE_RESOLVED);
	pair.client = add_qp(first->client, id);
	end_connect(pair.client);
	id = expect_cm_event(first->listener, RDMA_CM_EVENT_CONNECT_REQUEST)->id;
	pair.server = add_qp(first->server, id);
	end_accept(pair.server);
	expect_cm_event(pair.client, RDMA_CM_EVENT_ESTABLISHED);
	expect_cm_event(pair.server, RDMA_CM_EVENT_ESTABLISHED);
	return pair;
}
