// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Missing receives, and how a QP reports its failure and flushes its work. */
#include "lib/requests.h"

#define SIZE 100
/* More than TCP will take at once, so that the request is still under way. */
#define HUGE (1 << 20)

static struct ibv_send_wr make_send(struct buffer *source)
{
	return make_remote(IBV_WR_SEND, source, 0, 0);
}

/* What follows the Send waits with it. */
static void test_late_receive(void)
{
	struct pair pair = fresh_pair(.server.srq_wr = test_arg());
	struct buffer *sink = buffer_new(pair.server, SIZE);
	struct buffer *target = buffer_new(pair.server, SIZE);
	struct buffer *source = buffer_with(pair.client, SIZE, 1);

	post_send(pair.client, source, 0);
	post_wr(pair.client, make_aimed(IBV_WR_RDMA_WRITE, source, target));
	if (completes_early())
		expect_done(pair.client, source, IBV_WC_RDMA_WRITE);
	expect_no_completion(pair.server, 200);
	expect_blank(target);
	post_recv(pair.server, sink);
	expect_received(pair.server, sink, SIZE, 1);
	if (!completes_early())
		expect_done(pair.client, source, IBV_WC_RDMA_WRITE);
	end_greet(pair.client, pair.server);
	expect_data(target, SIZE, 1);
}

static void test_no_receive(void)
{
	struct buffer *source;
	struct pair pair;
	int64_t start;

	expect_ok(
		link_set(HOST_B, "receive_wait_ms", test_arg() ? "400" : "0"));
	pair = fresh_pair();
	source = buffer_with(pair.client, SIZE, 1);
	start = now_ms();
	expect_terminated(&pair, make_send(source), IBV_WC_RNR_RETRY_EXC_ERR,
			  IBV_EVENT_QP_REQ_ERR);
	/* The kernel counts in ticks. The default would take 2 s. */
	expect_between(now_ms() - start, test_arg() - 20, 1900);
	expect_qp_event(pair.server, IBV_EVENT_QP_REQ_ERR);
	expect_broken(&pair);
}

static void test_too_long(void)
{
	struct pair pair = fresh_pair();
	struct buffer *sink = buffer_new(pair.server, SIZE);
	struct buffer *next = buffer_new(pair.server, 2 * SIZE);

	post_recv(pair.server, sink);
	post_recv(pair.server, next);
	expect_terminated(&pair,
			  make_send(buffer_with(pair.client, SIZE + 1, 1)),
			  IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
	expect_status(pair.server, sink, IBV_WC_LOC_LEN_ERR);
	expect_status(pair.server, next, IBV_WC_WR_FLUSH_ERR);
	expect_broken(&pair);
	expect_blank(sink);
	expect_blank(next);
}

/* A request that is still going out takes the status, even if unsignalled. */
static void test_under_way(void)
{
	enum ibv_wc_status status = test_arg();
	struct buffer *source, *sink;
	struct ibv_send_wr wr;
	struct pair pair;

	expect_ok(link_set(HOST_B, "receive_wait_ms", "0"));
	pair = fresh_pair();
	source = buffer_new(pair.client, HUGE);
	sink = buffer_allowing(pair.server,
			       status == IBV_WC_REM_INV_REQ_ERR ? 1 : HUGE, 0);
	wr = make_wr(status == IBV_WC_REM_ACCESS_ERR ? IBV_WR_RDMA_WRITE :
						       IBV_WR_SEND,
		     source, sink, 0);
	if (status != IBV_WC_RNR_RETRY_EXC_ERR)
		post_recv(pair.server, sink);
	host_netem(HOST_A, "delay 50ms");
	expect_outcome(pair.client, wr, status);
	expect_down(pair.client);
	expect_blank(sink);
}

/* Those before the bad Read succeed, and those behind it have no effect. */
static void test_culprit(void)
{
	struct pair pair = fresh_pair();
	struct buffer *origin = buffer_with(pair.server, SIZE, 1);
	struct buffer *target = buffer_new(pair.server, SIZE);
	struct buffer *locals[5];
	struct ibv_send_wr wrs[5];

	for (int i = 0; i < 5; i++) {
		locals[i] = buffer_with(pair.client, SIZE, 2);
		wrs[i] = make_aimed(i < 4 ? IBV_WR_RDMA_READ :
					    IBV_WR_RDMA_WRITE,
				    locals[i], i < 4 ? origin : target);
		wrs[i].next = i < 4 ? &wrs[i + 1] : NULL;
	}
	wrs[2].wr.rdma.rkey ^= 1;
	post_wr(pair.client, *wrs);
	expect_status(pair.client, locals[0], IBV_WC_SUCCESS);
	expect_status(pair.client, locals[1], IBV_WC_SUCCESS);
	expect_status(pair.client, locals[2], IBV_WC_REM_ACCESS_ERR);
	expect_status(pair.client, locals[3], IBV_WC_WR_FLUSH_ERR);
	expect_status(pair.client, locals[4], IBV_WC_WR_FLUSH_ERR);
	for (int i = 0; i < 5; i++)
		expect_data(locals[i], SIZE, i < 2 ? 1 : 2);
	expect_blank(target);
}

/* A local mistake must not be blamed on the good requests before it. */
static void test_local_culprit(void)
{
	struct pair pair = fresh_pair();
	struct buffer *good = buffer_with(pair.client, SIZE, 1);
	struct buffer *bad = buffer_foreign(pair.client, SIZE, 0);
	struct buffer *sink = buffer_new(pair.server, SIZE);
	struct ibv_send_wr first = make_send(good), second = make_send(bad);

	first.next = &second;
	post_recv(pair.server, sink);
	post_wr(pair.client, first);
	expect_status(pair.client, good, IBV_WC_SUCCESS);
	expect_status(pair.client, bad, IBV_WC_LOC_PROT_ERR);
	expect_received(pair.server, sink, SIZE, 1);
}

static void test_no_read_depth(void)
{
	struct pair pair = fresh_pair(.server.ord = NONE, .client.ird = NONE);

	expect_outcome(pair.server,
		       make_aimed(IBV_WR_RDMA_READ,
				  buffer_new(pair.server, SIZE),
				  buffer_new(pair.client, SIZE)),
		       IBV_WC_LOC_QP_OP_ERR);
}

enum cause {
	MODIFIED,
	DISCONNECTED,
	TERMINATED,
	NEVER_CONNECTED
};

static void test_flush(void)
{
	struct end_options small = { .send_wr = 2, .recv_wr = 2 };
	struct end *end = test_arg() == NEVER_CONNECTED ?
				  end_alone(&small) :
				  fresh_pair(.client = small).client;
	struct buffer *early = buffer_new(end, SIZE),
		      *late = buffer_new(end, SIZE);

	post_recv(end, early);
	if (test_arg() == TERMINATED)
		expect_outcome(end, make_remote(IBV_WR_RDMA_READ, late, 0, 0),
			       IBV_WC_REM_ACCESS_ERR);
	else if (test_arg() == DISCONNECTED)
		expect_ok(rdma_disconnect(end->id));
	else
		expect_ok(set_state(end->qp, IBV_QPS_ERR));
	expect_status(end, early, IBV_WC_WR_FLUSH_ERR);

	/* More than the queues hold, and unsignalled. */
	for (int i = 0; i < 5; i++) {
		post_send(end, late, 0);
		expect_status(end, late, IBV_WC_WR_FLUSH_ERR);
		post_recv(end, early);
		expect_status(end, early, IBV_WC_WR_FLUSH_ERR);
	}
	expect_no_completion(end, 1);
}

static void test_wrong_state(void)
{
	struct end *end = end_alone(NULL);
	struct buffer *buffer = buffer_new(end, SIZE);

	expect_eq(try_send(end, make_send(buffer)), EINVAL);
	expect_eq(set_state(end->qp, IBV_QPS_RTS), EINVAL);
	post_recv(end, buffer);
	expect_ok(set_state(end->qp, IBV_QPS_RESET));
	expect_eq(try_recv(end, buffer), EINVAL);
	/* A reset drops work without completing it. */
	expect_ok(set_state(end->qp, IBV_QPS_ERR));
	expect_no_completion(end, QUIET_MS);
}

static const struct test_case cases[] = {
	{ "late-receive/own-queue", test_late_receive, 0 },
	{ "late-receive/srq", test_late_receive, 4 },
	{ "iw_cm/no-receive/wait-expires", test_no_receive, 400 },
	{ "iw_cm/no-receive/no-wait", test_no_receive, 0 },
	{ "too-long", test_too_long, 0 },
	{ "under-way/no-right", test_under_way, IBV_WC_REM_ACCESS_ERR },
	{ "under-way/too-long", test_under_way, IBV_WC_REM_INV_REQ_ERR },
	{ "under-way/bad-receive", test_under_way, IBV_WC_REM_OP_ERR },
	{ "iw_cm/under-way/no-receive", test_under_way,
	  IBV_WC_RNR_RETRY_EXC_ERR },
	{ "culprit/remote", test_culprit, 0 },
	{ "culprit/local", test_local_culprit, 0 },
	{ "no-read-depth", test_no_read_depth, 0 },
	{ "flush/modified", test_flush, MODIFIED },
	{ "rdma_cm/flush/disconnected", test_flush, DISCONNECTED },
	{ "flush/terminated", test_flush, TERMINATED },
	{ "flush/never-connected", test_flush, NEVER_CONNECTED },
	{ "wrong-state", test_wrong_state, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
