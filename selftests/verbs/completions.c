// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues: sharing, resizing and overrunning them. */
#include <pthread.h>

#include "lib/requests.h"

#define STREAM 3000

/* An empty Write, which needs no memory at either end. */
static void post_numbered(struct end *end, uint64_t number)
{
	post_wr(end, (struct ibv_send_wr){ .wr_id = number,
					   .opcode = IBV_WR_RDMA_WRITE,
					   .send_flags = IBV_SEND_SIGNALED });
}

static void expect_numbered(struct end *end, uintptr_t number)
{
	expect_done(end, (void *)number, IBV_WC_RDMA_WRITE);
}

/*
 * Their completions are in the CQ once the Sends behind them have arrived, and
 * the client has answered a Read that follows the server's Acks.
 */
static void leave_pending(struct pair *pair, int first, int count)
{
	struct buffer *sink = buffer_new(pair->server, 0);

	for (int i = 0; i < count; i++)
		post_numbered(pair->client, first + i);
	for (int i = 0; i < 2; i++) {
		post_recv(pair->server, sink);
		post_wr(pair->client,
			(struct ibv_send_wr){ .opcode = IBV_WR_SEND });
		expect_received(pair->server, sink, 0, 0);
	}
	expect_works(pair->server, make_remote(IBV_WR_RDMA_READ, sink, 0, 0));
}

static void test_resize(void)
{
	struct pair pair = fresh_pair(.client.cq_size = 8);
	struct ibv_cq *cq = pair.client->cq;
	int done = 0;

	/* So that the pending completions wrap around the ring's end. */
	leave_pending(&pair, 0, 5);
	while (done < 5)
		expect_numbered(pair.client, done++);
	leave_pending(&pair, 5, 8);
	expect_eq(ibv_resize_cq(cq, 4), EINVAL);
	expect_eq(ibv_resize_cq(cq, 0), EINVAL);
	expect_eq(ibv_resize_cq(cq, end_device(pair.client).max_cqe + 1),
		  EINVAL);
	expect_eq(cq->cqe, 8);

	expect_ok(ibv_resize_cq(cq, 30));
	expect(cq->cqe >= 30);
	leave_pending(&pair, 13, 22);
	while (done < 33)
		expect_numbered(pair.client, done++);
	expect_ok(ibv_resize_cq(cq, 2));
	expect_eq(cq->cqe, 2);
	while (done < 35)
		expect_numbered(pair.client, done++);
	expect_no_completion(pair.client, 1);
	expect_no_event(pair.client);
}

static void test_resize_armed(void)
{
	struct pair pair = fresh_pair();

	expect_ok(ibv_req_notify_cq(pair.client->cq, false));
	expect_ok(ibv_resize_cq(pair.client->cq, 1000));
	post_numbered(pair.client, 1);
	expect(wait_cq_event(pair.client, PATIENCE_MS));
	/* One event for each arming. */
	post_numbered(pair.client, 2);
	expect(!wait_cq_event(pair.client, QUIET_MS));
	expect_numbered(pair.client, 1);
	expect_numbered(pair.client, 2);
}

static void *stream(void *end)
{
	for (int i = 0; i < STREAM + 32; i++) {
		if (i >= 32)
			expect_numbered(end, i - 32);
		if (i < STREAM)
			post_numbered(end, i);
	}
	return NULL;
}

static void test_resize_busy(void)
{
	struct pair pair = fresh_pair();
	pthread_t thread;
	int resizes = 0;

	expect_ok(pthread_create(&thread, NULL, stream, pair.client));
	do
		expect_ok(ibv_resize_cq(pair.client->cq, 32 << resizes++ % 4));
	while (pthread_tryjoin_np(thread, NULL) == EBUSY);
	expect_no_event(pair.client);
}

static void expect_overrun(struct end *end)
{
	expect(expect_async_event(end, IBV_EVENT_CQ_ERR).element.cq == end->cq);
	expect_qp_event(end, IBV_EVENT_QP_FATAL);
	expect_down(end);
}

/* What the CQ held stays intact. */
static void test_overrun_by_sends(void)
{
	struct pair pair = fresh_pair(.client.cq_size = 4);
	int size = pair.client->cq->cqe;

	leave_pending(&pair, 0, size);
	expect_no_event(pair.client);
	post_numbered(pair.client, size);
	expect_overrun(pair.client);
	for (int i = 0; i < size; i++)
		expect_numbered(pair.client, i);
}

static void overrun_by_receives(void)
{
	struct pair pair = fresh_pair(.server.cq_size = 4);
	struct buffer *source = buffer_with(pair.client, 1, 1);
	struct buffer *sink = buffer_new(pair.server, 1);
	int size = pair.server->cq->cqe;

	for (int i = 0; i <= size; i++) {
		post_recv(pair.server, sink);
		post_send(pair.client, source, 0);
	}
	expect_overrun(pair.server);
	for (int i = 0; i < size; i++)
		expect_received(pair.server, sink, 1, 1);
}

/* The overrun races with the end of the connection's set-up. */
static void test_overrun_by_receives(void)
{
	for (int round = 0; round < 10; round++)
		overrun_by_receives();
}

static void test_shared(void)
{
	struct end *first = end_alone(&(struct end_options){ .cq_size = 2 });
	struct buffer *buffer = buffer_new(first, 1);
	struct end ends[300];

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		struct ibv_qp_init_attr attr = qp_like(first);

		ends[i] = *first;
		ends[i].qp = expect_ptr(ibv_create_qp(first->pd, &attr));
	}
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		expect_ok(set_state(ends[i].qp, IBV_QPS_ERR));
		post_send(&ends[i], buffer, 0);
		expect_status(&ends[i], buffer, IBV_WC_WR_FLUSH_ERR);
	}
	expect_eq(ibv_destroy_cq(first->cq), EBUSY);
}

/* A failure counts as solicited. */
static void test_failure_wakes(void)
{
	struct end *end = end_alone(NULL);

	post_recv(end, buffer_new(end, 1));
	expect_ok(ibv_req_notify_cq(end->cq, true));
	expect_ok(set_state(end->qp, IBV_QPS_ERR));
	expect(wait_cq_event(end, PATIENCE_MS));
}

/* A reset removes that QP's failed completions, and no others. */
static void test_reset(void)
{
	struct pair pair = fresh_pair();
	struct end *end = pair.server;
	struct end *other = end_alone(&(struct end_options){ .share = end });
	struct buffer *filled = buffer_new(end, 1),
		      *flushed = buffer_new(end, 1);
	struct buffer *others = buffer_new(end, 1);

	post_recv(end, filled);
	post_recv(end, flushed);
	expect_works(pair.client,
		     make_remote(IBV_WR_SEND, buffer_with(pair.client, 1, 1), 0,
				 0));
	expect_works(pair.client,
		     make_aimed(IBV_WR_RDMA_READ, buffer_new(pair.client, 1),
				filled));
	post_recv(other, others);
	expect_ok(set_state(other->qp, IBV_QPS_ERR));
	expect_ok(set_state(end->qp, IBV_QPS_ERR));
	expect_ok(set_state(end->qp, IBV_QPS_RESET));
	expect_received(end, filled, 1, 1);
	expect_status(other, others, IBV_WC_WR_FLUSH_ERR);
	expect_no_completion(end, 1);
}

static const struct test_case cases[] = {
	{ "rdma_cm/reset", test_reset, 0 },
	{ "resize/pending", test_resize, 0 },
	{ "resize/armed", test_resize_armed, 0 },
	{ "resize/busy", test_resize_busy, 0 },
	{ "overrun/sends", test_overrun_by_sends, 0 },
	{ "overrun/receives", test_overrun_by_receives, 0 },
	{ "many-qps-on-a-small-cq", test_shared, 0 },
	{ "failure-wakes", test_failure_wakes, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
