// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Making RC connections through rdma_cm. */
#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "endpoint.h"

#define RESOLVE_TIMEOUT_MS 2000
#define BACKLOG 128
/* The most that InfiniBand allows. iWARP ignores it. */
#define RETRIES 7
/* siw's provider refuses one of many QPs if they share a smaller CQ. */
#define LEAST_SHARED_CQ 20000

static struct rdma_cm_id *create_id(struct endpoint *endpoint)
{
	struct rdma_cm_id *id;

	must(rdma_create_id(endpoint->events, &id, NULL, RDMA_PS_TCP),
	     "rdma_create_id");
	return id;
}

void endpoint_open(struct endpoint *endpoint, struct run *run)
{
	endpoint->run = run;
	endpoint->events = must_have(rdma_create_event_channel(),
				     "cannot reach any RDMA device");
	if (run->side == SERVER) {
		endpoint->listener = create_id(endpoint);
		must(rdma_bind_addr(endpoint->listener, &run->server.any),
		     "cannot bind an RDMA device to the server's address");
		must(rdma_listen(endpoint->listener, BACKLOG), "rdma_listen");
	}
	control_server_ready(run);
}

struct cm_event endpoint_next_event(struct endpoint *endpoint)
{
	struct rdma_cm_event *raw;
	struct cm_event event;
	uint64_t tag = 0;

	/* InfiniBand sends these long after a disconnect. */
	for (;;) {
		must(rdma_get_cm_event(endpoint->events, &raw),
		     "rdma_get_cm_event");
		if (raw->event != RDMA_CM_EVENT_TIMEWAIT_EXIT)
			break;
		rdma_ack_cm_event(raw);
	}
	if (raw->status && raw->event != RDMA_CM_EVENT_DISCONNECTED)
		errx(EXIT_FAILURE, "cannot connect: %s (%s)",
		     rdma_event_str(raw->event),
		     raw->status < 0 ? strerror(-raw->status) : "refused");
	if (raw->param.conn.private_data_len >= sizeof(tag))
		memcpy(&tag, raw->param.conn.private_data, sizeof(tag));
	event = (struct cm_event){ raw->event, raw->id, be64toh(tag) };
	rdma_ack_cm_event(raw);
	watchdog_feed();
	return event;
}

void endpoint_unexpected(struct cm_event event)
{
	errx(EXIT_FAILURE, "unexpected %s", rdma_event_str(event.type));
}

struct cm_event endpoint_expect(struct endpoint *endpoint,
				enum rdma_cm_event_type type)
{
	struct cm_event event = endpoint_next_event(endpoint);

	if (event.type != type)
		endpoint_unexpected(event);
	return event;
}

static void size_qps(struct endpoint *endpoint,
		     const struct ibv_device_attr *device)
{
	const struct run *run = endpoint->run;

	endpoint->read_depth =
		min(min(device->max_qp_rd_atom, device->max_qp_init_rd_atom),
		    min(run->plan.depth, RDMA_MAX_INIT_DEPTH - 1));
	endpoint->cap = (struct ibv_qp_cap){
		.max_send_wr = run->plan.depth + NOTE_DEPTH,
		.max_recv_wr = NOTE_DEPTH,
		.max_send_sge = 1,
		.max_recv_sge = 1,
	};
	if (run->test->traffic & CREDITED)
		endpoint->cap.max_recv_wr += run->sink.per_connection;
}

static int size_cq(const struct endpoint *endpoint, int most)
{
	uint64_t connections = endpoint->run->plan.connections;
	uint64_t entries = connections * (endpoint->cap.max_send_wr +
					  endpoint->cap.max_recv_wr);

	if (entries > (uint64_t)most)
		errx(EXIT_FAILURE,
		     "this needs a CQ of %" PRIu64
		     " entries, and the device allows %d",
		     entries, most);
	if (connections > 1 && entries < LEAST_SHARED_CQ)
		return min(LEAST_SHARED_CQ, most);
	return entries;
}

static void adopt_device(struct endpoint *endpoint, struct ibv_context *verbs)
{
	struct ibv_device_attr device;
	int entries, error = ibv_query_device(verbs, &device);

	if (error)
		errx(EXIT_FAILURE, "ibv_query_device: %s", strerror(error));
	size_qps(endpoint, &device);
	entries = size_cq(endpoint, device.max_cqe);
	endpoint->run->device = ibv_get_device_name(verbs->device);
	endpoint->pd = must_have(ibv_alloc_pd(verbs), "ibv_alloc_pd");
	endpoint->channel = must_have(ibv_create_comp_channel(verbs),
				      "ibv_create_comp_channel");
	endpoint->cq = must_have(ibv_create_cq(verbs, entries, NULL,
					       endpoint->channel, 0),
				 "ibv_create_cq");
}

static void create_qp(struct endpoint *endpoint, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC };

	if (!endpoint->pd)
		adopt_device(endpoint, id->verbs);
	attr.send_cq = endpoint->cq;
	attr.recv_cq = endpoint->cq;
	attr.cap = endpoint->cap;
	must(rdma_create_qp(id, endpoint->pd, &attr), "cannot create a QP");
}

static struct rdma_conn_param conn_param(const struct endpoint *endpoint,
					 const uint64_t *wire_tag)
{
	return (struct rdma_conn_param){
		.private_data = wire_tag,
		.private_data_len = sizeof(*wire_tag),
		.responder_resources = endpoint->read_depth,
		.initiator_depth = endpoint->read_depth,
		.retry_count = RETRIES,
		.rnr_retry_count = RETRIES,
	};
}

static void check_tag(struct cm_event event, uint64_t tag)
{
	if (event.tag != tag)
		errx(EXIT_FAILURE,
		     "connection %" PRIu64 " has the wrong private data", tag);
}

struct rdma_cm_id *endpoint_connect(struct endpoint *endpoint, uint64_t tag)
{
	struct rdma_cm_id *id = create_id(endpoint);
	uint64_t wire_tag = htobe64(tag);
	struct rdma_conn_param param;

	must(rdma_resolve_addr(id, NULL, &endpoint->run->server.any,
			       RESOLVE_TIMEOUT_MS),
	     "no RDMA device leads to the server");
	endpoint_expect(endpoint, RDMA_CM_EVENT_ADDR_RESOLVED);
	must(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS), "rdma_resolve_route");
	endpoint_expect(endpoint, RDMA_CM_EVENT_ROUTE_RESOLVED);

	create_qp(endpoint, id);
	param = conn_param(endpoint, &wire_tag);
	must(rdma_connect(id, &param), "rdma_connect");
	check_tag(endpoint_expect(endpoint, RDMA_CM_EVENT_ESTABLISHED), tag);
	return id;
}

void endpoint_accept(struct endpoint *endpoint, struct cm_event request,
		     uint64_t tag)
{
	uint64_t wire_tag = htobe64(tag);
	struct rdma_conn_param param;

	check_tag(request, tag);
	create_qp(endpoint, request.id);
	param = conn_param(endpoint, &wire_tag);
	/* The server never reads, so any client can grant this. */
	param.initiator_depth = 1;
	must(rdma_accept(request.id, &param), "rdma_accept");
}

void endpoint_drop(struct rdma_cm_id *id)
{
	rdma_destroy_qp(id);
	must(rdma_destroy_id(id), "rdma_destroy_id");
}
