// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Two weft ends lose their connection. */
#include "lib/relay.h"
#include "lib/rendezvous_checks.h"

#define OUTAGE_S 40

/* With ibv_rc_pingpong's timeout and retries. */
static struct ends used_ends(enum ibv_qp_state server_state, int family)
{
	struct ends ends = open_ends();

	ends.to_server = path_to(ends.client, ends.server, family);
	ends.to_client = path_to(ends.server, ends.client, family);
	ends.to_server.timeout = 14;
	ends.to_client.timeout = 14;
	move(ends.server, ends.to_client, server_state);
	move(ends.client, ends.to_server, IBV_QPS_RTS);
	exercise_qps(ends.client, ends.server);
	return ends;
}

static void kill_sockets(enum host host)
{
	host_run(host, "exec ss -HKt state established >/dev/null");
}

static void lose_all(bool on)
{
	for (enum host host = HOST_A; host <= HOST_B; host++)
		host_netem(host, on ? "loss 100%" : "loss 0%");
}

static void test_outage(void)
{
	struct ends ends = used_ends(IBV_QPS_RTS, AF_INET);

	allow_seconds(OUTAGE_S + 60);
	lose_all(true);
	sleep(OUTAGE_S);
	expect_eq(count_sockets(HOST_A, ESTABLISHED) +
			  count_sockets(HOST_B, ESTABLISHED),
		  0);
	lose_all(false);
	exercise_qps(ends.server, ends.client);
	exercise_qps(ends.client, ends.server);
	expect_no_event(ends.client);
	expect_no_event(ends.server);
}

static void test_reset(void)
{
	struct ends ends = used_ends(IBV_QPS_RTS, test_arg());
	long reconnects = link_counter(HOST_A, "reconnects");
	long failures = link_counter(HOST_A, "connection_failures");

	for (int round = 0; round < 4; round++) {
		kill_sockets(round / 2);
		await_sockets(!(round / 2), ESTABLISHED, 0);
		doing("idling, which needs no connection");
		usleep(2 * QUIET_MS * 1000);
		expect_eq(count_sockets(HOST_A, ESTABLISHED), 0);
		exercise_qps(round % 2 ? ends.client : ends.server,
			     round % 2 ? ends.server : ends.client);
	}
	expect_eq(link_counter(HOST_A, "reconnects"), reconnects + 4);
	expect_eq(link_counter(HOST_A, "connection_failures"), failures);
}

/* The RST is lost. The end that knows sends next, or the one that does not. */
static void test_half_open(void)
{
	struct ends ends = used_ends(IBV_QPS_RTS, AF_INET);

	lose_all(true);
	kill_sockets(HOST_A);
	lose_all(false);
	expect_eq(count_sockets(HOST_B, ESTABLISHED), 1);
	exercise_qps(test_arg() ? ends.client : ends.server,
		     test_arg() ? ends.server : ends.client);
	await_sockets(HOST_B, ESTABLISHED, 1);
}

static void test_rtr(void)
{
	struct ends ends = used_ends(IBV_QPS_RTR, AF_INET);

	kill_sockets(HOST_A);
	exercise_qps(ends.server, ends.client);
	expect_eq(end_state(ends.server), IBV_QPS_RTR);
}

static size_t first_is_short(void)
{
	static int connections;

	return connections++ ? SIZE_MAX : SIZE + 1;
}

/* Neither end has seen a whole request, and only the one in RTR has work. */
static void test_first_send_cut(void)
{
	struct ends ends = open_ends();
	struct buffer *source = buffer_with(ends.server, 1 << 24, 1);
	struct buffer *sink = buffer_new(ends.client, source->size);

	relay_start(first_is_short);
	post_recv(ends.client, sink);
	move(ends.server, ends.to_client, IBV_QPS_RTR);
	post_send(ends.server, source, IBV_SEND_SIGNALED);
	move(ends.client, ends.to_server, IBV_QPS_RTS);
	expect_received(ends.client, sink, sink->size, 1);
	expect_done(ends.server, source, IBV_WC_SEND);
	expect_eq(relay_resets(), 1);
}

static void test_itself(void)
{
	struct end *end = end_open(HOST_A, NULL);

	move(end, path_to(end, end, AF_INET), IBV_QPS_RTS);
	exercise_qps(end, end);
	kill_sockets(HOST_A);
	exercise_qps(end, end);
}

/* However often that happens, and though the consumer takes longer than the timeout. */
static void test_waiting_for_receive(void)
{
	struct ends ends = open_ends();
	struct buffer *source = buffer_with(ends.client, SIZE, 1);
	struct buffer *sink = buffer_new(ends.server, SIZE);

	ends.to_server.timeout = 15;
	ends.to_server.retry_cnt = slowdown();
	connect_ends(&ends);
	post_send(ends.client, source, IBV_SEND_SIGNALED);
	for (int round = 0; round < 2; round++) {
		expect_no_completion(ends.client, (slowdown() + 2) * TRY_MS);
		kill_sockets(HOST_B);
	}
	post_recv(ends.server, sink);
	expect_received(ends.server, sink, SIZE, 1);
	expect_done(ends.client, source, IBV_WC_SEND);
}

/* Its QP numbers and PSNs are the same as before, and neither end hears of the reset. */
static void test_peer_was_reset(void)
{
	struct ends ends = open_ends();
	struct buffer *sink = buffer_new(ends.server, SIZE);

	ends.to_server = impatient(ends.to_server);
	ends.to_server.retry_cnt = 1;
	connect_ends(&ends);
	exercise_qps(ends.client, ends.server);
	kill_sockets(HOST_A);
	await_sockets(HOST_B, ESTABLISHED, 0);
	expect_ok(try_move(ends.server, ends.to_client, IBV_QPS_RESET));
	connect_ends(&ends);
	post_recv(ends.server, sink);
	expect_send_fails(ends.client, IBV_WC_RETRY_EXC_ERR);
	expect_no_completion(ends.server, 1);
}

/* The peer's host dies while a Write is outstanding, and the connection later. */
static void test_dead_peer(void)
{
	struct ends ends = used_ends(IBV_QPS_RTS, AF_INET);
	struct buffer *source = buffer_new(ends.client, SIZE);
	int64_t start;

	lose_all(true);
	start = now_ms();
	post_write(ends.client, source, buffer_new(ends.server, SIZE), 0);
	expect_no_completion(ends.client, 6 * TRY_MS);
	kill_sockets(HOST_A);
	expect_status(ends.client, source, IBV_WC_RETRY_EXC_ERR);
	expect_between(now_ms() - start, 8 * TRY_MS - 10, 12 * TRY_MS);
}

static size_t less_than_a_message(void)
{
	return SIZE / 2 + 1;
}

static void test_no_progress(void)
{
	struct ends ends = open_ends();
	struct buffer *sink = buffer_new(ends.server, SIZE);

	expect_ok(link_set(HOST_A, "peer_timeout_ms", "3000"));
	relay_start(less_than_a_message);
	ends.to_server.timeout = 15;
	ends.to_server.retry_cnt = 3;
	connect_ends(&ends);
	post_recv(ends.server, sink);
	expect_between(expect_send_fails(ends.client, IBV_WC_RETRY_EXC_ERR),
		       4 * TRY_MS - 10, 3000 + 2000 * slowdown());
	expect_between(relay_resets(), 3, 100);
}

static const struct test_case cases[] = {
	{ "40-seconds", test_outage, 0 },
	{ "reset/ipv4", test_reset, AF_INET },
	{ "reset/ipv6", test_reset, AF_INET6 },
	{ "half-open/unaware-end-sends", test_half_open, false },
	{ "half-open/aware-end-sends", test_half_open, true },
	{ "in-rtr/idle", test_rtr, 0 },
	{ "in-rtr/first-send-cut", test_first_send_cut, 0 },
	{ "itself", test_itself, 0 },
	{ "waiting-for-a-receive", test_waiting_for_receive, 0 },
	{ "peer-was-reset", test_peer_was_reset, 0 },
	{ "dead-peer", test_dead_peer, 0 },
	{ "no-progress", test_no_progress, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
