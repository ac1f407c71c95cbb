// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "rendezvous.h"

#define BACKLOG 128
/* The most that InfiniBand allows. iWARP ignores it. */
#define RETRIES 7

static struct end *allocate_end(enum host host)
{
	struct end *end = expect_ptr(calloc(1, sizeof(*end)));

	end->host = host;
	return end;
}

/* An id belongs for good to the namespace in which it is made. */
struct end *end_new(enum host host)
{
	struct rdma_event_channel *channel;
	struct end *end = allocate_end(host);

	host_enter(host);
	channel = expect_ptr(rdma_create_event_channel());
	expect_ok(rdma_create_id(channel, &end->id, end, RDMA_PS_TCP));
	return end;
}

/* Otherwise a test could pass without ever touching the link it names. */
static void check_link(const struct end *end)
{
	const char *name = ibv_get_device_name(end_context(end)->device);

	if (strcmp(name, host_link(end->host)))
		fail("rdma_cm chose %s, not %s", name, host_link(end->host));
}

/* rdma_cm picks the port without asking TCP, which may be using it. */
struct end *end_listen(enum host host, int family)
{
	union address address = host_address(host, family);

	for (int tries = 0; tries < 10; tries++) {
		struct end *end = end_new(host);

		expect_ok(rdma_bind_addr(end->id, &address.any));
		if (!rdma_listen(end->id, BACKLOG))
			return end;
		if (errno != EADDRINUSE)
			fail("rdma_listen: %m");
		end_destroy(end);
	}
	fail("found no free port");
}

/*
 * The core can miss a neighbour that answers at once, as on veth, and then
 * looks again only at the timeout. So that is short, and tried many times.
 */
static void resolve_address(struct end *end, const struct sockaddr *to)
{
	int64_t deadline = now_ms() + PATIENCE_MS;

	do {
		expect_ok(rdma_resolve_addr(end->id, NULL,
					    (struct sockaddr *)to, 100));
		expect(wait_cm_event(end, PATIENCE_MS));
	} while (end->event.status == -ETIMEDOUT && now_ms() < deadline);
	expect_eq(end->event.status, 0);
	expect_eq(end->event.type, RDMA_CM_EVENT_ADDR_RESOLVED);
}

struct end *end_resolve(enum host host, const struct sockaddr *to)
{
	struct end *end = end_new(host);

	resolve_address(end, to);
	expect_ok(rdma_resolve_route(end->id, PATIENCE_MS));
	expect_cm_event(end, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return end;
}

struct end *end_take_request(struct end *listener)
{
	struct end *end = allocate_end(listener->host);

	expect_cm_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST);
	end->event = listener->event;
	end->id = end->event.id;
	end->id->context = end;
	expect_ok(rdma_migrate_id(end->id,
				  expect_ptr(rdma_create_event_channel())));
	return end;
}

static void settle(int *option, int usual)
{
	*option = *option == NONE ? 0 : *option ?: usual;
}

static void settle_options(struct end_options *options)
{
	settle(&options->send_wr, 64);
	settle(&options->recv_wr, 64);
	settle(&options->sge, 1);
	settle(&options->ord, 8);
	settle(&options->ird, 8);
	settle(&options->cq_size,
	       options->send_wr + (options->srq_wr ?: options->recv_wr));
}

static void create_queues(struct end *end)
{
	struct ibv_context *verbs = end_context(end);
	struct ibv_comp_channel *channel;
	struct ibv_srq_init_attr srq = {
		.attr.max_wr = end->options.srq_wr,
		.attr.max_sge = end->options.sge,
	};

	end->pd = expect_ptr(ibv_alloc_pd(verbs));
	channel = expect_ptr(ibv_create_comp_channel(verbs));
	end->cq = expect_ptr(
		ibv_create_cq(verbs, end->options.cq_size, NULL, channel, 0));
	if (end->options.srq_wr)
		end->srq = expect_ptr(ibv_create_srq(end->pd, &srq));
}

static void create_qp(struct end *end)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = end->options.type ?: IBV_QPT_RC,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.srq = end->srq,
		.sq_sig_all = end->options.signal_all,
		.cap.max_send_wr = end->options.send_wr,
		.cap.max_recv_wr = end->srq ? 0 : end->options.recv_wr,
		.cap.max_send_sge = end->options.sge,
		.cap.max_recv_sge = end->options.sge,
		.cap.max_inline_data = end->options.inline_bytes,
	};

	if (end->id)
		expect_ok(rdma_create_qp(end->id, end->pd, &attr));
	end->qp = end->id ? end->id->qp :
			    expect_ptr(ibv_create_qp(end->pd, &attr));
	end->cap = attr.cap;
}

void end_create_qp(struct end *end, const struct end_options *options)
{
	const struct end *share = options ? options->share : NULL;

	check_link(end);
	if (options)
		end->options = *options;
	settle_options(&end->options);
	if (end->options.create) {
		end->options.create(end);
		return;
	}
	if (share) {
		end->pd = share->pd;
		end->cq = share->cq;
		end->srq = share->srq;
	} else {
		create_queues(end);
	}
	create_qp(end);
}

struct ibv_context *open_link(enum host host)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	for (; devices && *devices; devices++)
		if (!strcmp(ibv_get_device_name(*devices), host_link(host)))
			return ibv_open_device(*devices);
	errno = ENODEV;
	return NULL;
}

struct end *end_open(enum host host, const struct end_options *options)
{
	struct end *end = allocate_end(host);

	end->verbs = options && options->share ? end_context(options->share) :
						 expect_ptr(open_link(host));
	end_create_qp(end, options);
	return end;
}

static void negotiate(struct end *end,
		      int (*call)(struct rdma_cm_id *id,
				  struct rdma_conn_param *param))
{
	struct rdma_conn_param param = {
		.private_data = end->options.private_data,
		.private_data_len = end->options.private_size,
		.initiator_depth = end->options.ord,
		.responder_resources = end->options.ird,
		.retry_count = RETRIES,
		.rnr_retry_count = RETRIES,
	};

	/* siw opens its socket in the caller's namespace, not the id's. */
	host_enter(end->host);
	if (call(end->id, &param))
		fail("%s: %m", call == rdma_connect ? "connect" : "accept");
}

void end_connect(struct end *end)
{
	negotiate(end, rdma_connect);
}

void end_accept(struct end *end)
{
	negotiate(end, rdma_accept);
}

void end_greet(struct end *from, struct end *to)
{
	struct buffer *source = buffer_with(from, 1, 1);
	struct buffer *sink = buffer_new(to, 1);

	post_recv(to, sink);
	post_send(from, source, IBV_SEND_SIGNALED);
	expect_done(from, source, IBV_WC_SEND);
	expect_received(to, sink, 1, 1);
	buffer_free(source);
	buffer_free(sink);
}

enum way_to_connect way_to_connect(void)
{
	const char *name = getenv("WEFT_CONNECT") ?: "rdma_cm";

	if (!strcmp(name, "modify_qp"))
		return BY_MODIFY_QP;
	if (strcmp(name, "rdma_cm"))
		fail("WEFT_CONNECT is '%s', not rdma_cm or modify_qp", name);
	return BY_RDMA_CM;
}

struct pair pair_connect(const struct pair_options *options)
{
	static const struct pair_options defaults;
	struct pair pair;

	options = options ?: &defaults;
	if (way_to_connect() == BY_MODIFY_QP)
		return pair_meet(options);
	pair.listener = end_listen(HOST_B, options->family ?: AF_INET);
	pair.client = end_resolve(HOST_A,
				  rdma_get_local_addr(pair.listener->id));
	end_create_qp(pair.client, &options->client);
	end_connect(pair.client);
	pair.server = end_take_request(pair.listener);
	end_create_qp(pair.server, &options->server);
	end_accept(pair.server);
	/* On InfiniBand, the server's event follows from the client's. */
	expect_cm_event(pair.client, RDMA_CM_EVENT_ESTABLISHED);
	expect_cm_event(pair.server, RDMA_CM_EVENT_ESTABLISHED);
	if (!options->no_greeting)
		end_greet(pair.client, pair.server);
	return pair;
}

static void destroy_queues(struct end *end)
{
	struct ibv_comp_channel *channel = end->cq->channel;

	if (end->srq)
		expect_ok(ibv_destroy_srq(end->srq));
	expect_ok(ibv_destroy_cq(end->cq));
	expect_ok(ibv_destroy_comp_channel(channel));
	expect_ok(ibv_dealloc_pd(end->pd));
}

void end_destroy(struct end *end)
{
	if (!end->id)
		expect_ok(ibv_destroy_qp(end->qp));
	else if (end->id->qp)
		rdma_destroy_qp(end->id);
	if (end->pd && !end->options.share)
		destroy_queues(end);
	if (end->id) {
		struct rdma_event_channel *channel = end->id->channel;

		expect_ok(rdma_destroy_id(end->id));
		rdma_destroy_event_channel(channel);
	} else if (!end->options.share) {
		expect_ok(ibv_close_device(end->verbs));
	}
	free(end);
}

void pair_destroy(struct pair *pair)
{
	end_destroy(pair->client);
	end_destroy(pair->server);
	if (pair->listener)
		end_destroy(pair->listener);
}

struct ibv_context *end_context(const struct end *end)
{
	return end->id ? end->id->verbs : end->verbs;
}

struct ibv_device_attr end_device(const struct end *end)
{
	struct ibv_device_attr attr;

	expect_ok(ibv_query_device(end_context(end), &attr));
	return attr;
}

enum ibv_qp_state end_state(const struct end *end)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	expect_ok(ibv_query_qp(end->qp, &attr, IBV_QP_STATE, &init));
	return attr.qp_state;
}
