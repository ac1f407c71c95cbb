// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connections per second: each has a new id and QP, and is closed in order. */
#include "endpoint.h"

static void churn_open(struct run *run)
{
	run->state = allocate(1, sizeof(struct endpoint));
	endpoint_open(run->state, run);
}

static void connect_all(struct run *run)
{
	for (uint64_t n = 1; n <= run->count; n++) {
		struct rdma_cm_id *id = endpoint_connect(run->state, n);

		must(rdma_disconnect(id), "rdma_disconnect");
		endpoint_expect(run->state, RDMA_CM_EVENT_DISCONNECTED);
		endpoint_drop(id);
	}
}

static void accept_all(struct run *run)
{
	uint64_t accepted = 0, closed = 0;

	while (closed < run->count) {
		struct cm_event event = endpoint_next_event(run->state);

		switch (event.type) {
		case RDMA_CM_EVENT_CONNECT_REQUEST:
			endpoint_accept(run->state, event, ++accepted);
			break;
		case RDMA_CM_EVENT_ESTABLISHED:
			break;
		case RDMA_CM_EVENT_DISCONNECTED:
			/* iWARP may have closed it already, so this can fail. */
			rdma_disconnect(event.id);
			endpoint_drop(event.id);
			closed++;
			break;
		default:
			endpoint_unexpected(event);
		}
	}
}

static void churn_drive(struct run *run)
{
	if (run->side == CLIENT)
		connect_all(run);
	else
		accept_all(run);
}

const struct transport rdma_connects = {
	.open = churn_open,
	.drive = churn_drive,
};
