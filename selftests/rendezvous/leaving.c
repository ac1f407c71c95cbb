// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP may be destroyed, reset, failed or lose its link at any stage. */
#include "lib/rendezvous_checks.h"

#define ROUNDS 60
#define TURNS 14

enum way {
	DESTROY,
	RESET,
	FAIL,
	STAY,
	REMOVE_LINK,
};

static void add_link_again(const void *unused)
{
	(void)unused;
	link_add(HOST_A);
}

static void leave(struct end *end, enum way way)
{
	struct ibv_qp_attr none = {};

	if (way == DESTROY)
		expect_ok(ibv_destroy_qp(end->qp));
	if (way == RESET)
		expect_ok(try_move(end, none, IBV_QPS_RESET));
	if (way == FAIL)
		expect_ok(try_move(end, none, IBV_QPS_ERR));
	if (way == REMOVE_LINK) {
		link_delete(HOST_A);
		defer(add_link_again, "", 1);
	}
}

/* One only listens, one is refused, and one has a dial that gets no answer. */
static void test_waiting(void)
{
	struct end *peer = end_open(HOST_B, NULL), *ends[3];
	struct buffer *sources[3];
	enum way way = test_arg();

	for (int i = 0; i < 3; i++) {
		struct ibv_qp_attr path;

		ends[i] = end_open(HOST_A, NULL);
		sources[i] = buffer_new(ends[i], SIZE);
		path = path_to(ends[i], peer, AF_INET);
		if (i == 2)
			path.ah_attr.grh.dgid.raw[15] = 99;
		move(ends[i], path, i ? IBV_QPS_RTS : IBV_QPS_RTR);
		if (i)
			post_send(ends[i], sources[i], 0);
		else
			post_recv(ends[i], sources[i]);
	}
	await_sockets(HOST_A, "state syn-sent", 1);
	expect_eq(count_sockets(HOST_A, LISTENING), 1);

	for (int i = 0; i < (way == REMOVE_LINK ? 1 : 3); i++)
		leave(ends[i], way);
	expect_eq(count_sockets(HOST_A, LISTENING " state syn-sent"), 0);
	for (int i = 0; i < 3; i++) {
		if (way == FAIL || way == REMOVE_LINK)
			expect_status(ends[i], sources[i], IBV_WC_WR_FLUSH_ERR);
		else
			expect_no_completion(ends[i], 1);
	}
}

/* As on InfiniBand, only its next request tells a QP that the peer has gone. */
static void test_peer_leaves(void)
{
	struct ends ends = open_ends();
	struct buffer *sink = buffer_new(ends.server, SIZE);
	struct buffer *source = buffer_new(ends.server, SIZE);

	ends.to_client = impatient(ends.to_client);
	connect_ends(&ends);
	exercise_qps(ends.client, ends.server);
	post_recv(ends.server, sink);
	leave(ends.client, test_arg());
	await_sockets(HOST_B, ESTABLISHED, 0);
	expect_no_event(ends.server);
	expect_no_completion(ends.server, 1);
	expect_eq(end_state(ends.server), IBV_QPS_RTS);
	expect_eq(count_sockets(HOST_B, LISTENING), 0);

	post_send(ends.server, source, 0);
	expect_no_completion(ends.server, TRY_MS / 2);
	expect_status(ends.server, source, IBV_WC_RETRY_EXC_ERR);
	expect_status(ends.server, sink, IBV_WC_WR_FLUSH_ERR);
}

/* ibv_srq_pingpong exits with Sends on their way, and fails if they do at once. */
static void test_peer_leaves_send_waiting(void)
{
	struct ends ends = open_ends();
	struct buffer *source = buffer_new(ends.server, SIZE);
	int64_t left;

	ends.to_client.timeout = 15;
	connect_ends(&ends);
	exercise_qps(ends.client, ends.server);
	post_send(ends.server, source, 0);
	expect_no_completion(ends.server, QUIET_MS);
	left = now_ms();
	leave(ends.client, DESTROY);
	expect_status(ends.server, source, IBV_WC_RETRY_EXC_ERR);
	expect(now_ms() - left >= 8 * TRY_MS - 10);
	expect_no_event(ends.server);
}

/* The receive that it was filling comes back when the QP fails, and no sooner. */
static void test_peer_leaves_within_send(void)
{
	struct pair pair = pair_meet(
		&(struct pair_options){ .server.srq_wr = test_arg() });
	struct buffer *sink = buffer_new(pair.server, 1 << 22);
	long before = link_counter(HOST_B, "received_bytes");

	host_netem(HOST_A, "rate 2mbit");
	post_recv(pair.server, sink);
	post_send(pair.client, buffer_with(pair.client, sink->size, 1), 0);
	while (link_counter(HOST_B, "received_bytes") == before)
		usleep(1000);
	leave(pair.client, DESTROY);
	await_sockets(HOST_B, ESTABLISHED, 0);
	expect_no_event(pair.server);
	expect_no_completion(pair.server, 1);
	leave(pair.server, test_arg() ? RESET : FAIL);
	expect_status(pair.server, sink, IBV_WC_WR_FLUSH_ERR);
}

/* Many programs exit as soon as their last message has come. */
static void test_last_message(void)
{
	allow_seconds(120);
	for (int round = 0; round < ROUNDS; round++) {
		struct ends ends = open_ends();
		struct buffer *source = buffer_new(ends.server, SIZE);
		struct buffer *sink = buffer_new(ends.client, SIZE);
		struct ibv_wc wc;

		connect_ends(&ends);
		end_greet(ends.client, ends.server);
		post_recv(ends.client, sink);
		post_send(ends.server, source, IBV_SEND_SIGNALED);
		while (!ibv_poll_cq(ends.client->cq, 1, &wc))
			;
		leave(ends.client, round % STAY);
		expect_done(ends.server, source, IBV_WC_SEND);
	}
}

/*
 * Once the ends take turns, an Ack waits for the reply. The sender must get its
 * completion even if no reply comes, and even if its peer leaves at once.
 */
static void test_last_turn(void)
{
	for (enum way way = DESTROY; way <= STAY; way++) {
		struct ends ends = open_ends();
		struct end *from = ends.server, *to = ends.client;
		struct buffer *sources[TURNS], *sinks[TURNS];

		connect_ends(&ends);
		/* Registering takes longer than an Ack waits. */
		for (int turn = 0; turn < TURNS; turn++) {
			sources[turn] = buffer_with(turn % 2 ? from : to, 8,
						    turn);
			sinks[turn] = buffer_new(turn % 2 ? to : from, 8);
		}
		for (int turn = 0; turn < TURNS; turn++) {
			struct end *other = from;

			from = to;
			to = other;
			post_recv(to, sinks[turn]);
			post_send(from, sources[turn],
				  turn == TURNS - 1 ? IBV_SEND_SIGNALED : 0);
			expect_received(to, sinks[turn], 8, turn);
		}
		leave(to, way);
		expect_done(from, sources[TURNS - 1], IBV_WC_SEND);
	}
}

/* Each round breaks off at another moment, and the next must still meet. */
static void test_again(void)
{
	struct ends ends = open_ends();
	struct buffer *source = buffer_new(ends.client, SIZE);
	struct ibv_wc wc;

	allow_seconds(120);
	for (int round = 0; round < ROUNDS; round++) {
		doing("round %d", round);
		ends.to_server.sq_psn = round;
		ends.to_client.rq_psn = round;
		connect_ends(&ends);
		if (round % 2) {
			exercise_qps(ends.client, ends.server);
			exercise_qps(ends.server, ends.client);
		}
		post_send(ends.client, source, 0);
		usleep(round * 100 * slowdown());
		if (round % 3 == 0)
			leave(ends.server, FAIL);
		leave(ends.client, RESET);
		leave(ends.server, RESET);
		while (ibv_poll_cq(ends.client->cq, 1, &wc))
			;
	}
}

static long connections(enum host host)
{
	return link_counter(host, "connects") + link_counter(host, "accepts");
}

/* The client meets the server's earlier life, which had waited in vain. */
static void test_one_after_the_other(void)
{
	long before = connections(HOST_A) + connections(HOST_B);
	struct ends ends = open_ends();

	connect_ends(&ends);
	while (connections(HOST_A) + connections(HOST_B) < before + 2)
		usleep(1000);
	leave(ends.server, RESET);
	await_sockets(HOST_A, ESTABLISHED, 0);
	connect_ends(&ends);
	exercise_qps(ends.server, ends.client);
	exercise_qps(ends.client, ends.server);
}

static void test_other_peer(void)
{
	struct ends ends = open_ends();
	struct end *next = end_open(HOST_B, NULL);

	move(ends.client, impatient(ends.to_server), IBV_QPS_RTS);
	expect_send_fails(ends.client, IBV_WC_RETRY_EXC_ERR);
	leave(ends.client, RESET);
	meet(ends.client, next, AF_INET6);
	exercise_qps(ends.client, next);
}

static const struct test_case cases[] = {
	{ "waiting/destroy", test_waiting, DESTROY },
	{ "waiting/reset", test_waiting, RESET },
	{ "waiting/fail", test_waiting, FAIL },
	{ "waiting/remove-link", test_waiting, REMOVE_LINK },
	{ "connected/destroy", test_peer_leaves, DESTROY },
	{ "connected/reset", test_peer_leaves, RESET },
	{ "connected/fail", test_peer_leaves, FAIL },
	{ "connected/remove-link", test_peer_leaves, REMOVE_LINK },
	{ "connected/send-waiting", test_peer_leaves_send_waiting, 0 },
	{ "connected/within-send", test_peer_leaves_within_send, 0 },
	{ "connected/within-send-to-srq", test_peer_leaves_within_send, 4 },
	{ "last-message", test_last_message, 0 },
	{ "last-turn", test_last_turn, 0 },
	{ "again/same-peer", test_again, 0 },
	{ "again/one-after-the-other", test_one_after_the_other, 0 },
	{ "again/other-peer", test_other_peer, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
