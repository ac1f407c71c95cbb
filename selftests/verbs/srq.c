// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues. */
#include "lib/requests.h"

#define SIZE 100
#define PAGE 4096

static struct ibv_srq_attr query(struct end *end)
{
	struct ibv_srq_attr attr;

	expect_ok(ibv_query_srq(end->srq, &attr));
	return attr;
}

static int modify(struct end *end, int mask, uint32_t value)
{
	struct ibv_srq_attr attr = { .max_wr = value, .srq_limit = value };

	return ibv_modify_srq(end->srq, &attr, mask);
}

static void post_new(struct end *end, struct buffer **sinks, int count)
{
	for (int i = 0; i < count; i++) {
		sinks[i] = buffer_new(end, SIZE);
		post_recv(end, sinks[i]);
	}
}

static void deliver(struct pair *pair, struct buffer *sink, int seed)
{
	post_send(pair->client, buffer_with(pair->client, SIZE, seed), 0);
	expect_received(pair->server, sink, SIZE, seed);
}

static void connect_sharing(struct pair *pairs, int count, int depth)
{
	for (int i = 0; i < count; i++)
		pairs[i] = fresh_pair(.server.srq_wr = depth,
				      .server.share = i ? pairs->server : NULL);
}

static void test_thousands(void)
{
	static struct ibv_qp *idle[2048];
	struct pair pairs[12];
	struct buffer *sinks[2 * ARRAY_SIZE(pairs)];
	struct end *server;

	connect_sharing(pairs, ARRAY_SIZE(pairs), ARRAY_SIZE(sinks));
	server = pairs->server;
	for (size_t i = 0; i < ARRAY_SIZE(idle); i++) {
		struct ibv_qp_init_attr attr = qp_like(server);

		attr.cap.max_send_wr = 1;
		idle[i] = expect_ptr(ibv_create_qp(server->pd, &attr));
	}
	post_new(server, sinks, ARRAY_SIZE(sinks));
	for (size_t i = 0; i < ARRAY_SIZE(idle); i++) {
		expect_ok(set_state(idle[i], IBV_QPS_ERR));
		expect(expect_async_event(server, IBV_EVENT_QP_LAST_WQE_REACHED)
			       .element.qp == idle[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sinks); i++)
		deliver(&pairs[i * 5 % ARRAY_SIZE(pairs)], sinks[i], i);
	expect_no_event(server);
}

/* One receive at a time, for Sends that are all waiting already. */
static void test_waiters(void)
{
	struct pair pairs[4];
	unsigned int served = 0;

	expect_ok(link_set(HOST_B, "receive_wait_ms", "60000"));
	connect_sharing(pairs, ARRAY_SIZE(pairs), 1);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		post_send(pairs[i].client,
			  buffer_with(pairs[i].client, SIZE,
				      pairs[i].server->qp->qp_num),
			  0);
	expect_no_completion(pairs->server, QUIET_MS);
	/* The first in line leaves, and must not take its turn with it. */
	expect_ok(set_state(pairs->server->qp, IBV_QPS_ERR));
	for (size_t round = 1; round < ARRAY_SIZE(pairs); round++) {
		struct buffer *sink;
		struct ibv_wc wc;

		post_new(pairs->server, &sink, 1);
		expect(wait_completion(pairs->server, &wc, PATIENCE_MS));
		expect_eq(wc.status, IBV_WC_SUCCESS);
		expect_data(sink, SIZE, wc.qp_num);
		for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
			served |= (pairs[i].server->qp->qp_num == wc.qp_num)
				  << i;
	}
	expect_eq(served, 0xe);
}

/* 64 KiB behind a header, in pages that do not touch. */
static void test_pages(void)
{
	struct pair pair = fresh_pair(.server = { .srq_wr = 1, .sge = 32 });
	struct buffer *sink = buffer_create(pair.server,
					    (struct layout){ .size = 64 * PAGE,
							     .pieces = 32 });

	for (int i = 0; i < 32; i++) {
		sink->sge[i].addr = (uintptr_t)sink->data + 2 * i * PAGE;
		sink->sge[i].length = i ? PAGE : 44;
	}
	post_recv(pair.server, sink);
	post_send(pair.client, buffer_with(pair.client, 16 * PAGE, 1), 0);
	expect_received(pair.server, sink, 16 * PAGE, 1);
}

static void test_limit(void)
{
	struct pair pair = fresh_pair(.server.srq_wr = 8);
	struct buffer *sinks[8];

	post_new(pair.server, sinks, 8);
	expect_eq(modify(pair.server, IBV_SRQ_LIMIT, 9), EINVAL);
	expect_ok(modify(pair.server, IBV_SRQ_LIMIT, 6));
	expect_eq(query(pair.server).srq_limit, 6);
	for (int left = 7; left >= 0; left--) {
		doing("leaving %d receives", left);
		deliver(&pair, sinks[7 - left], left);
		if (left == 5 || left == 1) {
			expect(expect_async_event(pair.server,
						  IBV_EVENT_SRQ_LIMIT_REACHED)
				       .element.srq == pair.server->srq);
			expect_eq(query(pair.server).srq_limit, 0);
		}
		expect_no_event(pair.server);
		if (left == 3)
			expect_ok(modify(pair.server, IBV_SRQ_LIMIT, 2));
	}
}

enum ending {
	BY_MODIFY,
	BY_DISCONNECT,
	BY_PEER_DISCONNECT,
	BY_PEER_ABORT
};

static void test_last_wqe(void)
{
	struct buffer *sinks[2];
	struct pair pairs[2];
	struct end *server;

	connect_sharing(pairs, 2, 2);
	server = pairs->server;
	post_new(server, sinks, 2);
	deliver(pairs, sinks[0], 0);
	if (test_arg() == BY_MODIFY)
		expect_ok(set_state(server->qp, IBV_QPS_ERR));
	if (test_arg() == BY_DISCONNECT)
		expect_ok(rdma_disconnect(server->id));
	if (test_arg() == BY_PEER_DISCONNECT)
		expect_ok(rdma_disconnect(pairs->client->id));
	if (test_arg() == BY_PEER_ABORT)
		expect_ok(set_state(pairs->client->qp, IBV_QPS_ERR));
	expect_qp_event(server, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_down(server);

	/* None of these may repeat it, or flush what belongs to the others. */
	expect_ok(set_state(server->qp, IBV_QPS_ERR));
	if (server->id)
		rdma_disconnect(server->id);
	expect_outcome(server, make_remote(IBV_WR_SEND, sinks[0], 0, 0),
		       IBV_WC_WR_FLUSH_ERR);
	deliver(&pairs[1], sinks[1], 1);
	expect_no_event(server);
}

/* The receive that a QP has taken completes before its last-WQE event. */
static void test_failed_receive(void)
{
	struct buffer *sinks[2];
	struct pair pairs[2];
	struct ibv_wc wc;

	connect_sharing(pairs, 2, 2);
	post_new(pairs->server, sinks, 2);
	post_send(pairs->client, buffer_with(pairs->client, SIZE + 1, 0), 0);
	expect_qp_event(pairs->server, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_eq(ibv_poll_cq(pairs->server->cq, 1, &wc), 1);
	expect_eq(wc.status, IBV_WC_LOC_LEN_ERR);
	expect_eq(wc.wr_id, (uintptr_t)sinks[0]);
	deliver(&pairs[1], sinks[1], 1);
}

static void test_resize(void)
{
	struct pair pair = fresh_pair(.server = { .srq_wr = 4, .sge = 3 });
	struct end *server = pair.server;
	struct buffer *sinks[19];
	int done = 0;

	/* So that the pending receives wrap around the ring's end. */
	post_new(server, sinks, 3);
	for (; done < 3; done++)
		deliver(&pair, sinks[done], done);
	post_new(server, sinks + 3, 4);
	expect_eq(try_recv(server, *sinks), ENOMEM);
	expect_eq(modify(server, IBV_SRQ_MAX_WR, 2), EINVAL);
	expect_eq(modify(server, IBV_SRQ_MAX_WR, 0), EINVAL);
	expect_eq(modify(server, IBV_SRQ_MAX_WR,
			 end_device(server).max_srq_wr + 1),
		  EINVAL);
	expect_eq(query(server).max_wr, 4);

	expect_ok(modify(server, IBV_SRQ_MAX_WR, 16));
	expect_eq(query(server).max_wr, 16);
	expect_eq(query(server).max_sge, 3);
	post_new(server, sinks + 7, 12);
	expect_eq(try_recv(server, *sinks), ENOMEM);
	for (; done < 17; done++)
		deliver(&pair, sinks[done], done);
	expect_ok(modify(server, IBV_SRQ_MAX_WR, 2));
	expect_eq(query(server).max_wr, 2);
	for (; done < 19; done++)
		deliver(&pair, sinks[done], done);
}

/* The new ring must still ask for the doorbell that the Send depends on. */
static void test_resize_while_waiting(void)
{
	struct buffer *sink;
	struct pair pair;

	expect_ok(link_set(HOST_B, "receive_wait_ms", "60000"));
	pair = fresh_pair(.server.srq_wr = 1);
	post_send(pair.client, buffer_with(pair.client, SIZE, 1), 0);
	expect_no_completion(pair.server, QUIET_MS);
	expect_ok(modify(pair.server, IBV_SRQ_MAX_WR, 64));
	post_new(pair.server, &sink, 1);
	expect_received(pair.server, sink, SIZE, 1);
}

/* Receives are checked against the SRQ's PD, and not the QP's. */
static void test_own_pd(void)
{
	struct end *owner = end_alone(&(struct end_options){ .srq_wr = 2 });
	struct end mixed = *owner;
	struct buffer *sinks[2];
	struct pair pair;

	mixed.pd = expect_ptr(ibv_alloc_pd(owner->id->verbs));
	pair = fresh_pair(.server.share = &mixed);
	post_new(owner, &sinks[0], 1);
	post_new(pair.server, &sinks[1], 1);
	deliver(&pair, sinks[0], 0);
	post_send(pair.client, buffer_with(pair.client, SIZE, 1), 0);
	expect_status(pair.server, sinks[1], IBV_WC_LOC_PROT_ERR);
	expect_blank(sinks[1]);
}

static void test_misuse(void)
{
	struct end *end =
		end_alone(&(struct end_options){ .srq_wr = 2, .sge = 2 });
	struct layout layout = { .size = SIZE,
				 .pieces = query(end).max_sge + 1 };
	struct ibv_recv_wr wr = {}, *bad;

	expect_eq(try_recv(end, buffer_create(end, layout)), EINVAL);
	expect_eq(ibv_post_recv(end->qp, &wr, &bad), EINVAL);
	expect_eq(ibv_destroy_srq(end->srq), EBUSY);
	rdma_destroy_qp(end->id);
	expect_ok(ibv_post_srq_recv(end->srq, &wr, &bad));
	expect_ok(ibv_destroy_srq(end->srq));
}

static const struct test_case cases[] = {
	{ "thousands-of-qps", test_thousands, 0 },
	{ "waiters", test_waiters, 0 },
	{ "pages", test_pages, 0 },
	{ "limit", test_limit, 0 },
	{ "last-wqe/modify", test_last_wqe, BY_MODIFY },
	{ "rdma_cm/last-wqe/disconnect", test_last_wqe, BY_DISCONNECT },
	{ "iw_cm/last-wqe/peer-disconnects", test_last_wqe,
	  BY_PEER_DISCONNECT },
	{ "iw_cm/last-wqe/peer-aborts", test_last_wqe, BY_PEER_ABORT },
	{ "last-wqe/failed-receive", test_failed_receive, 0 },
	{ "resize/pending", test_resize, 0 },
	{ "resize/waiting", test_resize_while_waiting, 0 },
	{ "own-pd", test_own_pd, 0 },
	{ "misuse", test_misuse, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
