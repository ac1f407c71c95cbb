// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which events each way of beginning and ending a connection brings. */
#include <stdlib.h>

#include "lib/cm/steps.h"

#define SIZE 30000
#define TIMEOUT_MS 400
#define BURST 32

static struct pair new_request(void)
{
	return request(end_listen(HOST_B, AF_INET), NULL);
}

static void expect_quiet(struct end *end)
{
	struct ibv_async_event event;

	expect(!wait_cm_event(end, QUIET_MS));
	expect(!wait_async_event(end, &event, 0));
}

static void test_accepted(void)
{
	struct pair pair = new_request();

	expect_quiet(pair.client);
	expect(end_state(pair.client) != IBV_QPS_RTS);
	accept_request(&pair, NULL);
	expect_eq(end_state(pair.client), IBV_QPS_RTS);
	expect_eq(end_state(pair.server), IBV_QPS_RTS);
	expect_eq(rdma_get_dst_port(pair.server->id),
		  rdma_get_src_port(pair.client->id));
	exercise(&pair);
	expect_quiet(pair.client);
	expect_quiet(pair.server);
	expect_quiet(pair.listener);
}

static void test_rejected(void)
{
	struct pair pair = new_request();
	struct buffer *spare = buffer_new(pair.client, 1);
	uint8_t reason[9];

	post_recv(pair.client, spare);
	pattern_fill(reason, sizeof(reason), 1);
	expect_ok(rdma_reject(pair.server->id, reason, sizeof(reason)));
	expect_rejected(pair.client);
	expect_eq(pair.client->event.private_size, sizeof(reason));
	expect_pattern(pair.client->event.private_data, sizeof(reason), 1);
	expect_status(pair.client, spare, IBV_WC_WR_FLUSH_ERR);
	expect_quiet(pair.server);
}

static struct end *connect_to(const char *variable)
{
	union address to = parse_address(HOST_A, expect_ptr(getenv(variable)));
	struct end *client = prepare_client(&to.any, NULL);

	end_connect(client);
	return client;
}

static void test_refused(void)
{
	struct end *client = connect_to("ip_b");

	expect_rejected(client);
	expect_eq(client->event.private_size, 0);
	expect_eq(end_state(client), IBV_QPS_ERR);
}

/* Returns the time, from which to measure. */
static int64_t shorten_timeout(enum host host)
{
	expect_ok(link_set(host, "setup_timeout_ms", QUOTE_VALUE(TIMEOUT_MS)));
	return now_ms();
}

/* The kernel counts in ticks, of up to 10 ms. */
static void expect_timed_out_since(int64_t start)
{
	expect_between(now_ms() - start, TIMEOUT_MS - 10, PROMPT_MS);
}

static void test_silent_address(void)
{
	int64_t start = shorten_timeout(HOST_A);
	struct end *client = connect_to("ip_silent");

	expect_failure(client, RDMA_CM_EVENT_UNREACHABLE, ETIMEDOUT);
	expect_timed_out_since(start);
	expect_eq(end_state(client), IBV_QPS_ERR);
}

/* The server never answers. Whichever end runs out of time first ends it. */
static void test_unanswered(void)
{
	struct end *listener = end_listen(HOST_B, AF_INET);
	int64_t start = shorten_timeout(test_arg());
	struct pair pair = request(listener, NULL);

	if (test_arg() == HOST_A)
		expect_failure(pair.client, RDMA_CM_EVENT_UNREACHABLE,
			       ETIMEDOUT);
	else
		expect_rejected(pair.client);
	expect_timed_out_since(start);
	end_create_qp(pair.server, NULL);
	expect_errno(rdma_accept(pair.server->id, NULL), ECONNRESET);
}

static void test_timeout_ends_with_set_up(void)
{
	struct pair pair;

	expect_ok(link_set(HOST_A, "setup_timeout_ms", "1500"));
	expect_ok(link_set(HOST_B, "setup_timeout_ms", "1500"));
	pair = pair_connect(&(struct pair_options){ .no_greeting = true });
	expect(!wait_cm_event(pair.server, 1700));
	exercise(&pair);
}

/* The end that test_arg() names, and the other. */
static void connect_ends(struct end **near, struct end **far)
{
	struct pair pair = pair_connect(NULL);
	bool client = test_arg() == HOST_A;

	*near = client ? pair.client : pair.server;
	*far = client ? pair.server : pair.client;
}

static void expect_closed(struct end *end)
{
	expect_cm_event(end, RDMA_CM_EVENT_DISCONNECTED);
	expect_eq(end_state(end), IBV_QPS_ERR);
	expect_quiet(end);
}

static void expect_reset(struct end *end)
{
	expect_async_event(end, IBV_EVENT_QP_FATAL);
	expect_closed(end);
}

/* Returns the buffer at @to. */
static struct buffer *send_and_disconnect(struct end *from, struct end *to,
					  struct buffer *source)
{
	struct buffer *sink = buffer_new(to, SIZE);

	post_recv(to, sink);
	post_send(from, source, IBV_SEND_SIGNALED);
	expect_ok(rdma_disconnect(from->id));
	expect_done(from, source, IBV_WC_SEND);
	return sink;
}

static void test_orderly(void)
{
	struct end *near, *far;
	struct buffer *sink;

	connect_ends(&near, &far);
	sink = send_and_disconnect(near, far, buffer_with(near, SIZE, 1));
	expect_received(far, sink, SIZE, 1);
	expect_closed(far);
	expect_closed(near);
}

static void test_both_disconnect(void)
{
	struct pair pair = pair_connect(NULL);

	/* So that the FINs cross. */
	host_netem(HOST_A, "delay 200ms");
	expect_ok(rdma_disconnect(pair.client->id));
	expect_ok(rdma_disconnect(pair.server->id));
	expect_closed(pair.client);
	expect_closed(pair.server);
}

static void test_close_unanswered(void)
{
	struct pair pair;
	int64_t start;

	expect_ok(link_set(HOST_A, "setup_timeout_ms", "1500"));
	pair = pair_connect(NULL);
	host_netem(HOST_B, "loss 100%");
	start = now_ms();
	expect_ok(rdma_disconnect(pair.client->id));
	expect_eq(end_state(pair.client), IBV_QPS_SQD);
	expect_reset(pair.client);
	expect_between(now_ms() - start, 1490, PROMPT_MS);
}

static void test_abortive(void)
{
	struct ibv_qp_attr error = { .qp_state = IBV_QPS_ERR };
	struct end *near, *far;
	struct buffer *spare;

	connect_ends(&near, &far);
	spare = buffer_new(far, 1);
	post_recv(far, spare);
	expect_ok(ibv_modify_qp(near->qp, &error, IBV_QP_STATE));
	expect_closed(near);
	expect_closed(far);
	expect_status(far, spare, IBV_WC_WR_FLUSH_ERR);
}

static void test_destroy_connecting(void)
{
	int64_t start = now_ms();
	struct end *client;

	expect_ok(link_set(HOST_A, "setup_timeout_ms", "60000"));
	client = connect_to("ip_silent");
	expect_quiet(client);
	end_destroy(client);
	expect_between(now_ms() - start, 0, PROMPT_MS);
}

static void test_destroy_connecting_id(void)
{
	int64_t start = shorten_timeout(HOST_A);
	struct end *client = connect_to("ip_silent");

	expect_ok(rdma_destroy_id(client->id));
	expect_timed_out_since(start);
	expect_eq(end_state(client), IBV_QPS_ERR);
}

/* The accept may come before the news that the client has gone, or after. */
static void test_destroy_waiting_client(void)
{
	struct pair pair = new_request();

	end_create_qp(pair.server, NULL);
	end_destroy(pair.client);
	if (rdma_accept(pair.server->id, NULL)) {
		expect_eq(errno, ECONNRESET);
		expect_quiet(pair.server);
	} else {
		expect_cm_event(pair.server, RDMA_CM_EVENT_ESTABLISHED);
		expect_cm_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
	}
}

static void test_destroy_request(void)
{
	struct pair pair = new_request();

	end_destroy(pair.server);
	expect_rejected(pair.client);
}

static void test_destroy_listener_unread(void)
{
	struct end *listener = end_listen(HOST_B, AF_INET);
	struct end *client = prepare_client(rdma_get_local_addr(listener->id),
					    NULL);

	end_connect(client);
	expect(readable_by(listener->id->channel->fd, now_ms() + PATIENCE_MS));
	end_destroy(listener);
	expect_rejected(client);
}

static void test_destroy_listener(void)
{
	struct pair pair = new_request();

	end_destroy(pair.listener);
	accept_request(&pair, NULL);
	exercise(&pair);
}

static void test_destroy_qp(void)
{
	struct end *near, *far;

	connect_ends(&near, &far);
	rdma_destroy_qp(near->id);
	expect_cm_event(near, RDMA_CM_EVENT_DISCONNECTED);
	expect_closed(far);
}

static void test_destroy_id(void)
{
	struct end *near, *far;

	connect_ends(&near, &far);
	expect_ok(rdma_destroy_id(near->id));
	expect_eq(end_state(near), IBV_QPS_ERR);
	expect_closed(far);
}

/* The Send is still on its way when its QP and id are gone. */
static void test_destroy_closing(void)
{
	struct pair pair = pair_connect(NULL);
	struct buffer *source = buffer_with(pair.client, SIZE, 1), *sink;

	host_netem(HOST_A, "delay 200ms");
	sink = send_and_disconnect(pair.client, pair.server, source);
	buffer_free(source);
	end_destroy(pair.client);
	expect_received(pair.server, sink, SIZE, 1);
	expect_closed(pair.server);
}

static void test_reject_after_accept(void)
{
	struct end *listener = end_listen(HOST_B, AF_INET);

	for (int i = 0; i < 10; i++) {
		struct pair pair = request(listener, NULL);

		end_create_qp(pair.server, NULL);
		end_accept(pair.server);
		expect_errno(rdma_reject(pair.server->id, NULL, 0), EINVAL);
		expect_established(&pair);
		end_greet(pair.client, pair.server);
		end_destroy(pair.client);
		end_destroy(pair.server);
	}
}

static void burst_in_order(struct end *listener, const struct end *base)
{
	const struct sockaddr *to = rdma_get_local_addr(listener->id);
	struct end_options options = {
		.share = base, .send_wr = 1, .recv_wr = 1, .private_size = 1
	};
	struct pair pairs[BURST];
	uint8_t ranks[BURST];

	for (int i = 0; i < BURST; i++) {
		ranks[i] = i;
		options.private_data = &ranks[i];
		pairs[i].client = prepare_client(to, &options);
	}
	for (int i = 0; i < BURST; i++)
		end_connect(pairs[i].client);
	for (int i = 0; i < BURST; i++) {
		pairs[i].server = end_take_request(listener);
		expect_eq(pairs[i].server->event.private_data[0], i);
	}
	for (int i = 0; i < BURST; i++) {
		end_destroy(pairs[i].server);
		end_destroy(pairs[i].client);
	}
}

/* perftest, for one, pairs its QPs by this order. */
static void test_requests_in_order(void)
{
	struct end *listener = end_listen(HOST_B, AF_INET);
	struct end *base = idle_end(HOST_A);

	for (int round = 0; round < 8; round++)
		burst_in_order(listener, base);
}

static const struct test_case cases[] = {
	{ "accepted", test_accepted, 0 },
	{ "requests-in-order", test_requests_in_order, 0 },
	{ "rejected", test_rejected, 0 },
	{ "refused", test_refused, 0 },
	{ "reject-after-accept", test_reject_after_accept, 0 },
	{ "timeout/silent-address", test_silent_address, 0 },
	{ "timeout/client", test_unanswered, HOST_A },
	{ "timeout/server", test_unanswered, HOST_B },
	{ "timeout/not-once-up", test_timeout_ends_with_set_up, 0 },
	{ "timeout/close", test_close_unanswered, 0 },
	{ "orderly/client", test_orderly, HOST_A },
	{ "orderly/server", test_orderly, HOST_B },
	{ "orderly/both", test_both_disconnect, 0 },
	{ "abortive/client", test_abortive, HOST_A },
	{ "abortive/server", test_abortive, HOST_B },
	{ "destroy/connecting", test_destroy_connecting, 0 },
	{ "destroy/connecting-id-alone", test_destroy_connecting_id, 0 },
	{ "destroy/waiting-client", test_destroy_waiting_client, 0 },
	{ "destroy/request", test_destroy_request, 0 },
	{ "destroy/listener-with-unread", test_destroy_listener_unread, 0 },
	{ "destroy/listener-before-accept", test_destroy_listener, 0 },
	{ "destroy/client-qp", test_destroy_qp, HOST_A },
	{ "destroy/server-qp", test_destroy_qp, HOST_B },
	{ "destroy/client-id", test_destroy_id, HOST_A },
	{ "destroy/server-id", test_destroy_id, HOST_B },
	{ "destroy/closing", test_destroy_closing, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
