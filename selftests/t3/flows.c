// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An offloaded connection's data, its ends, and the adapter's. */
#include "lib/cm/model.h"

#define BEYOND_WINDOW (1 << 20)

static struct pair offloaded_pair(void)
{
	struct pair pair;

	await_count("tids", 0);
	pair = pair_connect(NULL);
	expect_transport(t3_end(&pair), "t3");
	return pair;
}

static void send_across(struct end *from, struct end *to, size_t size)
{
	struct buffer *source = buffer_with(from, size, size);
	struct buffer *sink = buffer_new(to, size);

	doing("sending %zu bytes", size);
	post_recv(to, sink);
	post_send(from, source, IBV_SEND_SIGNALED);
	expect_done(from, source, IBV_WC_SEND);
	expect_received(to, sink, size, size);
	buffer_free(source);
	buffer_free(sink);
}

/* Around the longest inline request, and the shortest with a gather list. */
static void test_request_lengths(void)
{
	struct pair pair = offloaded_pair();
	long inlined = model_count("inline_requests");
	long gathered = model_count("gather_requests");

	for (size_t size = 64; size <= 112; size += 4)
		send_across(t3_end(&pair), far_end(&pair), size);
	/* With 24 bytes of framing, 3 fit, 6 are split in two and 4 are too long. */
	expect_eq(model_count("inline_requests") - inlined, 3 + 6 * 2);
	expect_eq(model_count("gather_requests") - gathered, 4);
}

static const struct {
	const char *name;
	long value;
} quirks[] = {
	{ "split", 700 },
	{ "control_delay_ms", 30 },
	{ "empty_acks", 1 },
	{ "negative_advice", 1 },
	{ "close_costs_credit", 1 },
};

static void expect_closed(struct pair *pair)
{
	expect_cm_event(pair->client, RDMA_CM_EVENT_DISCONNECTED);
	expect_cm_event(pair->server, RDMA_CM_EVENT_DISCONNECTED);
	await_count("tids", 0);
}

/* The close has to wait behind more data than there are credits for. */
static void test_quirk(void)
{
	struct buffer *source, *sink;
	struct pair pair;
	long closes;

	model_set(quirks[test_arg()].name, quirks[test_arg()].value);
	pair = offloaded_pair();
	closes = model_count("closes");
	send_across(far_end(&pair), t3_end(&pair), BEYOND_WINDOW / 2);

	source = buffer_with(t3_end(&pair), 2 * BEYOND_WINDOW, 5);
	sink = buffer_new(far_end(&pair), 2 * BEYOND_WINDOW);
	post_recv(far_end(&pair), sink);
	post_send(t3_end(&pair), source, 0);
	expect_ok(rdma_disconnect(t3_end(&pair)->id));
	expect_received(far_end(&pair), sink, 2 * BEYOND_WINDOW, 5);
	expect_closed(&pair);
	expect_eq(model_count("closes"), closes + 1);
}

/* The window shuts while a Send waits for its receive, in pieces this long. */
static void test_late_receive(void)
{
	size_t size = test_arg() ? 20000 : BEYOND_WINDOW;
	struct buffer *source, *sink;
	struct pair pair;
	long received;

	expect_ok(link_set(t3_host(), "receive_wait_ms", "600000"));
	pair = offloaded_pair();
	model_set("split", test_arg());
	source = buffer_with(far_end(&pair), size, 3);
	sink = buffer_new(t3_end(&pair), size);
	received = model_count("rx_bytes");
	post_send(far_end(&pair), source, 0);
	expect_no_completion(t3_end(&pair), 500 * slowdown());
	expect_between(model_count("rx_bytes") - received, 1, 256 * 1024);
	post_recv(t3_end(&pair), sink);
	expect_received(t3_end(&pair), sink, size, 3);
}

/* Only a failure resets a connection. This one overruns the CQ, and sends nothing. */
static void abort_from(struct pair *pair, struct end *end, const char *count)
{
	struct ibv_mw *window =
		expect_ptr(ibv_alloc_mw(end->pd, IBV_MW_TYPE_2));
	struct ibv_send_wr *bad, wr = { .opcode = IBV_WR_LOCAL_INV,
					.send_flags = IBV_SEND_SIGNALED,
					.invalidate_rkey = window->rkey };
	long before = model_count(count);

	for (int posted = 0; posted <= end->cq->cqe;)
		posted += !ibv_post_send(end->qp, &wr, &bad);
	expect_closed(pair);
	expect_eq(model_count(count), before + 1);
}

static void test_abort(void)
{
	struct pair pair = offloaded_pair();

	model_set("abort_replies", test_arg());
	abort_from(&pair, t3_end(&pair), "host_aborts");
}

static void test_peer_abort(void)
{
	struct pair pair = offloaded_pair();

	abort_from(&pair, far_end(&pair), "peer_aborts");
}

static void test_crossing_aborts(void)
{
	struct pair pair = offloaded_pair();

	model_set("abort_replies", test_arg());
	model_set("cross_aborts", 1);
	abort_from(&pair, t3_end(&pair), "crossing_aborts");
}

static void test_stall(void)
{
	struct pair pair;
	int64_t start;

	expect_ok(link_set(t3_host(), "peer_timeout_ms", "3000"));
	pair = offloaded_pair();
	model_set("stall", 1);
	start = now_ms();
	post_write(t3_end(&pair), buffer_with(t3_end(&pair), 100, 1),
		   buffer_new(far_end(&pair), 100), 0);
	expect_cm_event(t3_end(&pair), RDMA_CM_EVENT_DISCONNECTED);
	expect_between(now_ms() - start, 2500, 3000 + PROMPT_MS);
}

static void test_refused(void)
{
	union address nobody = host_address(HOST_B, AF_INET);
	long before = link_counter(HOST_A, "fallback_resources");
	struct end *client;

	nobody.v4.sin_port = htons(PORT);
	client = prepare_client(&nobody.any, NULL);
	end_connect(client);
	expect_rejected(client);
	await_count("tids", 0);
	expect_eq(link_counter(HOST_A, "fallback_resources"), before);
}

/* The adapter has the request already, and goes on to open the connection. */
static void test_cancel(void)
{
	struct end *listener = end_listen(HOST_B, AF_INET);
	struct end *client = prepare_client(rdma_get_local_addr(listener->id),
					    NULL);
	long aborts;

	await_count("tids", 0);
	aborts = model_count("host_aborts");
	model_set("control_delay_ms", 1000 * slowdown());
	end_connect(client);
	sleep_ms(QUIET_MS * slowdown());
	rdma_destroy_qp(client->id);
	await_count("host_aborts", aborts + 1);
	await_count("tids", 0);
}

static void test_reset_while_connecting(void)
{
	long before = link_counter(HOST_A, "fallback_adapter");
	struct pair pair = { .listener = end_listen(HOST_B, AF_INET) };

	expect_ok(link_set(HOST_A, "setup_timeout_ms", "60000"));
	pair.client = prepare_client(rdma_get_local_addr(pair.listener->id),
				     NULL);
	model_set("control_delay_ms", 30000);
	end_connect(pair.client);
	sleep_ms(QUIET_MS * slowdown());
	model_plug(false);
	pair.server = end_take_request(pair.listener);
	accept_request(&pair, NULL);
	expect_on_socket(&pair);
	expect_eq(link_counter(HOST_A, "fallback_adapter"), before + 1);
}

/* Every request completes, and the listener is offloaded again afterwards. */
static void test_reset_under_traffic(void)
{
	struct pair pair = offloaded_pair();
	struct end *near = t3_end(&pair), *far = far_end(&pair);
	struct buffer *local = buffer_with(near, 4 * BEYOND_WINDOW, 1);
	struct buffer *remote = buffer_with(far, 4 * BEYOND_WINDOW, 1);
	int posted = 60, failed = 0;
	struct ibv_wc wc;

	for (int i = 0; i < posted; i += 2) {
		post_write(near, local, remote, IBV_SEND_SIGNALED);
		post_read(near, local, remote, IBV_SEND_SIGNALED);
	}
	expect_done(near, local, IBV_WC_RDMA_WRITE);
	model_plug(false);
	while (--posted) {
		expect(wait_completion(near, &wc, PATIENCE_MS));
		failed += wc.status != IBV_WC_SUCCESS;
	}
	expect(failed);
	expect_no_completion(near, QUIET_MS);
	expect_cm_event(near, RDMA_CM_EVENT_DISCONNECTED);
	expect_data(local, 4 * BEYOND_WINDOW, 1);
	expect_data(remote, 4 * BEYOND_WINDOW, 1);

	pair = connect_to(pair.listener);
	expect_on_socket(&pair);
	model_plug(true);
	if (t3_host() == HOST_B)
		await_count("servers", 1);
	pair = connect_to(pair.listener);
	expect_offloaded(&pair);
}

static const struct test_case cases[] = {
	{ "a/request-lengths", test_request_lengths, 0 },
	{ "a/split-data", test_quirk, 0 },
	{ "both/slow-control-queue", test_quirk, 1 },
	{ "a/empty-acks", test_quirk, 2 },
	{ "a/negative-advice", test_quirk, 3 },
	{ "a/close-costs-a-credit", test_quirk, 4 },
	{ "b/late-receive", test_late_receive, 0 },
	{ "b/late-receive-of-scraps", test_late_receive, 9 },
	{ "both/abort", test_abort, 2 },
	{ "a/abort-with-one-reply", test_abort, 1 },
	{ "both/peer-abort", test_peer_abort, 0 },
	{ "both/crossing-aborts", test_crossing_aborts, 2 },
	{ "b/crossing-aborts-with-one-reply", test_crossing_aborts, 1 },
	{ "b/no-credits", test_stall, 0 },
	{ "a/refused", test_refused, 0 },
	{ "a/cancel", test_cancel, 0 },
	{ "a/reset-while-connecting", test_reset_while_connecting, 0 },
	{ "both/reset-under-traffic", test_reset_under_traffic, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
