// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Two QPs that name each other meet, and no others do. */
#include <stdlib.h>

#include "lib/rendezvous_checks.h"

#define CROSSINGS 20
#define CROWD 200
#define PAIRS 1000

/* The port stays open, for the peer to reconnect to. */
static void expect_one_connection(void)
{
	for (enum host host = HOST_A; host <= HOST_B; host++) {
		await_sockets(host, LISTENING, 1);
		await_sockets(host, ESTABLISHED, 1);
	}
}

/* With ibv_rc_pingpong's timeout and retries. */
static void test_first(void)
{
	struct end *early = end_open(test_arg(), NULL);
	struct end *late = end_open(!test_arg(), NULL);
	struct ibv_qp_attr path = path_to(early, late, AF_INET);
	struct buffer *source = buffer_with(early, SIZE, 1);
	struct buffer *sink = buffer_new(late, SIZE);

	path.timeout = slowdown() == 1 ? 14 : 18;
	post_recv(late, sink);
	move(early, path, IBV_QPS_RTS);
	post_send(early, source, IBV_SEND_SIGNALED);
	expect_no_completion(early, 2000);
	move(late, path_to(late, early, AF_INET), IBV_QPS_RTS);
	expect_received(late, sink, SIZE, 1);
	expect_done(early, source, IBV_WC_SEND);
	exercise_qps(late, early);
	expect_one_connection();
}

/* RTR is enough to be sent to, written and read. */
static void test_rtr_only(void)
{
	struct ends ends = open_ends();
	struct buffer *source = buffer_new(ends.client, SIZE);
	struct buffer *sink = buffer_new(ends.server, SIZE);

	if (test_arg()) {
		move(ends.client, ends.to_server, IBV_QPS_RTS);
		post_write(ends.client, source, sink, 0);
		expect_no_completion(ends.client, 1000);
	}
	move(ends.server, ends.to_client, IBV_QPS_RTR);
	move(ends.client, ends.to_server, IBV_QPS_RTS);
	exercise_qps(ends.client, ends.server);
	expect_eq(end_state(ends.server), IBV_QPS_RTR);
	move(ends.server, ends.to_client, IBV_QPS_RTS);
	exercise_qps(ends.server, ends.client);
	expect_one_connection();
}

/* ib_send_bw does this on any RNIC. The work waits for the peer's dial. */
static void test_posts_in_rtr(void)
{
	struct ends ends = open_ends();
	struct buffer *source = buffer_with(ends.server, SIZE, 1);
	struct buffer *sink = buffer_new(ends.client, SIZE);

	move(ends.server, ends.to_client, IBV_QPS_RTR);
	post_send(ends.server, source, IBV_SEND_SIGNALED);
	move(ends.client, ends.to_server, IBV_QPS_RTS);
	expect_no_completion(ends.server, QUIET_MS);
	post_recv(ends.client, sink);
	expect_received(ends.client, sink, SIZE, 1);
	expect_done(ends.server, source, IBV_WC_SEND);
	exercise_qps(ends.server, ends.client);
}

/* With an empty Write waiting, the QP dials at once. */
static void dial(struct end *end, struct ibv_qp_attr path)
{
	move(end, path, IBV_QPS_RTS);
	post_wr(end, (struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE });
}

/* The delay puts both requests on the wire at once. */
static void test_crossing(void)
{
	long failures = link_counter(HOST_A, "setup_failures") +
			link_counter(HOST_B, "setup_failures");

	allow_seconds(120);
	host_netem(HOST_A, "delay 10ms");
	host_netem(HOST_B, "delay 10ms");
	for (int round = 0; round < CROSSINGS; round++) {
		struct ends ends = open_ends();
		bool flip = round % 2;

		move(ends.client, ends.to_server, IBV_QPS_RTR);
		move(ends.server, ends.to_client, IBV_QPS_RTR);
		dial(flip ? ends.client : ends.server,
		     flip ? ends.to_server : ends.to_client);
		usleep(round * 1500);
		dial(flip ? ends.server : ends.client,
		     flip ? ends.to_client : ends.to_server);
		end_greet(ends.client, ends.server);
		end_greet(ends.server, ends.client);
		if (round == CROSSINGS - 1)
			expect_one_connection();
		end_destroy(ends.client);
		end_destroy(ends.server);
	}
	expect_eq(link_counter(HOST_A, "setup_failures") +
			  link_counter(HOST_B, "setup_failures"),
		  failures);
}

static void test_ipv6(void)
{
	struct pair pair =
		pair_meet(&(struct pair_options){ .family = AF_INET6 });

	exercise_qps(pair.server, pair.client);
	expect_eq(count_sockets(HOST_A, "-6 " ESTABLISHED), 1);
}

static void test_link_local(void)
{
	union ibv_gid gid = { .raw = { 0xfe, 0x80 } };
	struct ends ends = open_ends();
	struct ibv_qp_attr *paths[] = { &ends.to_server, &ends.to_client };
	struct end *both[] = { ends.client, ends.server };

	for (enum host host = HOST_A; host <= HOST_B; host++) {
		struct ibv_global_route *route = &paths[host]->ah_attr.grh;
		const char *netdev = host_netdev(host);

		host_run(host, "ip address add fe80::%d/64 dev %s", host + 1,
			 netdev);
		host_defer(host, "ip address delete fe80::%d/64 dev %s",
			   host + 1, netdev);
		gid.raw[15] = host + 1;
		while (find_gid(both[host], gid) < 0)
			usleep(1000);
		route->sgid_index = find_gid(both[host], gid);
		route->dgid = gid;
		route->dgid.raw[15] = !host + 1;
	}
	connect_ends(&ends);
	exercise_qps(ends.client, ends.server);
}

static void test_one_link(void)
{
	struct end *one = end_open(HOST_A, NULL);
	struct end *other = end_open(HOST_A, NULL);

	meet(one, other, test_arg());
	exercise_qps(one, other);
	exercise_qps(other, one);
	await_sockets(HOST_A, LISTENING, 1);
}

static void test_itself(void)
{
	struct end *end = end_open(HOST_A, NULL);
	struct buffer *source = buffer_with(end, 1 << 22, 3);
	struct buffer *sink = buffer_new(end, 1 << 22);
	struct ibv_send_wr wr = make_wr(IBV_WR_RDMA_WRITE, source, sink, 0);

	move(end, path_to(end, end, test_arg()), IBV_QPS_RTS);
	exercise_qps(end, end);
	expect_eq(count_sockets(HOST_A, LISTENING), 0);

	doing("sending more than the socket holds, before the receive");
	post_send(end, source, IBV_SEND_SIGNALED);
	expect_no_completion(end, QUIET_MS);
	post_recv(end, sink);
	expect_received(end, sink, sink->size, 3);
	expect_done(end, source, IBV_WC_SEND);

	doing("refusing its own Write");
	post_write(end, sink, source, IBV_SEND_SIGNALED);
	wr.wr.rdma.rkey ^= 1;
	post_wr(end, wr);
	expect_done(end, sink, IBV_WC_RDMA_WRITE);
	expect_status(end, source, IBV_WC_REM_ACCESS_ERR);
}

/* With @test_arg() retries. The longest wait depends on the guest's speed. */
static void test_absent(void)
{
	struct ends ends = open_ends();
	struct ibv_qp_attr path = impatient(ends.to_server);
	struct buffer *sink = buffer_new(ends.client, SIZE);
	long failures = link_counter(HOST_A, "setup_failures");
	int64_t due = (test_arg() + 1) * TRY_MS;

	path.retry_cnt = test_arg();
	move(ends.client, path, IBV_QPS_RTS);
	doing("waiting with nothing to send");
	expect_no_completion(ends.client, due + QUIET_MS);
	expect_eq(end_state(ends.client), IBV_QPS_RTS);
	expect_between(expect_send_fails(ends.client, IBV_WC_RETRY_EXC_ERR),
		       due - 10, due + 1000 * slowdown());
	post_recv(ends.client, sink);
	expect_status(ends.client, sink, IBV_WC_WR_FLUSH_ERR);
	expect_no_event(ends.client);
	expect_eq(count_sockets(HOST_A, LISTENING), 0);
	expect_eq(link_counter(HOST_A, "setup_failures"), failures + 1);
}

/* No SYN is answered, which must hold up neither the call nor the error. */
static void test_unreachable(void)
{
	struct ends ends = open_ends();
	int64_t start;

	host_netem(HOST_A, "loss 100%");
	start = now_ms();
	move(ends.client, impatient(ends.to_server), IBV_QPS_RTS);
	expect_between(now_ms() - start, 0, 500 * slowdown());
	expect_between(expect_send_fails(ends.client, IBV_WC_RETRY_EXC_ERR),
		       TRY_MS - 10, TRY_MS + 1000 * slowdown());
	expect_eq(count_sockets(HOST_A, "state syn-sent"), 0);
}

static void test_no_timeout(void)
{
	struct ends ends = open_ends();
	struct buffer *source = buffer_new(ends.client, SIZE);

	ends.to_server.timeout = 0;
	ends.to_server.retry_cnt = 0;
	move(ends.client, ends.to_server, IBV_QPS_RTS);
	post_write(ends.client, source, buffer_new(ends.server, SIZE),
		   IBV_SEND_SIGNALED);
	expect_no_completion(ends.client, 3 * TRY_MS);
	connect_ends(&ends);
	expect_done(ends.client, source, IBV_WC_RDMA_WRITE);
}

enum mistake {
	DEST_QP,
	SOURCE_QP,
	PSN,
	GID,
};

/* The QP that was tried in vain still meets the peer that it has named. */
static void test_stranger(void)
{
	struct ends ends = open_ends();
	struct buffer *sink = buffer_new(ends.server, SIZE);
	struct end *stranger = ends.client;
	struct ibv_qp_attr path = impatient(ends.to_server);

	if (test_arg() == DEST_QP)
		path.dest_qp_num ^= 0x1000;
	if (test_arg() == SOURCE_QP)
		stranger = end_open(HOST_A, NULL);
	if (test_arg() == PSN)
		path.sq_psn ^= 0x800000;
	if (test_arg() == GID) {
		union ibv_gid gid = host_gid(HOST_A, AF_INET);

		gid.raw[15] = 77;
		host_run(HOST_A, "ip address add 192.0.2.77/24 dev %s",
			 host_netdev(HOST_A));
		host_defer(HOST_A, "ip address delete 192.0.2.77/24 dev %s",
			   host_netdev(HOST_A));
		while (find_gid(stranger, gid) < 0)
			usleep(1000);
		path.ah_attr.grh.sgid_index = find_gid(stranger, gid);
	}
	move(ends.server, ends.to_client, IBV_QPS_RTR);
	post_recv(ends.server, sink);
	move(stranger, path, IBV_QPS_RTS);
	expect_send_fails(stranger, IBV_WC_RETRY_EXC_ERR);
	expect_no_completion(ends.server, 1);
	expect_eq(count_sockets(HOST_B, LISTENING), 1);

	expect_ok(try_move(ends.client, path, IBV_QPS_RESET));
	connect_ends(&ends);
	post_send(ends.client, buffer_with(ends.client, SIZE, 4), 0);
	expect_received(ends.server, sink, SIZE, 4);
}

/* As on InfiniBand, the direction whose PSN is right still works. */
static void test_one_wrong_psn(void)
{
	struct ends ends = open_ends();
	struct buffer *sink = buffer_new(ends.client, SIZE);

	ends.to_client.sq_psn++;
	connect_ends(&ends);
	exercise_qps(ends.client, ends.server);
	post_recv(ends.client, sink);
	expect_send_fails(ends.server, IBV_WC_RETRY_EXC_ERR);
	expect_no_completion(ends.client, QUIET_MS);
}

static void test_port(void)
{
	struct ends ends = open_ends();
	struct end *other = end_open(HOST_A, NULL);

	expect_ok(link_set(HOST_A, "rendezvous_port", "5000"));
	expect_ok(link_set(HOST_B, "rendezvous_port", "5000"));
	move(ends.client, ends.to_server, IBV_QPS_INIT);
	expect_eq(count_sockets(HOST_A, LISTENING), 0);
	move(other, ends.to_server, IBV_QPS_RTR);
	expect_eq(count_sockets(HOST_A, LISTENING " src 192.0.2.1:5000"), 1);
	connect_ends(&ends);
	exercise_qps(ends.client, ends.server);
	doing("closing the port behind the last QP");
	end_destroy(ends.server);
	expect_eq(count_sockets(HOST_B, LISTENING), 0);
	expect_eq(count_sockets(HOST_A, LISTENING), 1);
	end_destroy(other);
	await_sockets(HOST_A, LISTENING, 0);
}

static void test_port_taken(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(RENDEZVOUS_PORT) };
	struct ends ends = open_ends();
	int fd;

	host_enter(HOST_A);
	fd = socket(AF_INET, SOCK_STREAM, 0);
	expect_ok(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 },
			     sizeof(int)));
	expect_ok(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	expect_ok(listen(fd, 1));
	move(ends.client, ends.to_server, IBV_QPS_INIT);
	expect_eq(try_move(ends.client, ends.to_server, IBV_QPS_RTR),
		  EADDRINUSE);
	expect_eq(end_state(ends.client), IBV_QPS_INIT);
	close(fd);
	connect_ends(&ends);
	exercise_qps(ends.client, ends.server);
}

static void test_extensions_off(void)
{
	struct ends ends = open_ends();

	expect_ok(link_set(HOST_B, "extensions", "off"));
	move(ends.server, ends.to_client, IBV_QPS_INIT);
	expect_eq(try_move(ends.server, ends.to_client, IBV_QPS_RTR),
		  EOPNOTSUPP);
	expect_eq(count_sockets(HOST_B, LISTENING), 0);
}

/* Settings that concern only peers which are not weft must do no harm. */
static void test_other_settings(void)
{
	struct pair pair;

	expect_ok(link_set(HOST_A, "mpa_revision", "1"));
	expect_ok(link_set(HOST_A, "markers", "on"));
	expect_ok(link_set(HOST_B, "rtr", "send"));
	expect_ok(link_set(HOST_B, "frames", "mss"));
	pair = pair_meet(&(struct pair_options){});
	exercise_qps(pair.client, pair.server);
	exercise_qps(pair.server, pair.client);
}

/* Every client has a Send waiting before the first server arrives. */
static void test_many(void)
{
	struct end_options options[2] = { { .cq_size = 2 * PAIRS },
					  { .cq_size = 2 * PAIRS } };
	struct end *(*ends)[2] = expect_ptr(calloc(PAIRS, sizeof(*ends)));
	struct buffer *(*data)[2] = expect_ptr(calloc(PAIRS, sizeof(*data)));
	struct ibv_wc wc;

	allow_seconds(300);
	for (int i = 0; i < PAIRS; i++) {
		for (enum host host = HOST_A; host <= HOST_B; host++) {
			options[host].send_wr = 2;
			options[host].recv_wr = 2;
			ends[i][host] = end_open(host, &options[host]);
			options[host].share = ends[0][host];
			data[i][host] = buffer_new(ends[i][host], 64);
		}
		buffer_fill(data[i][HOST_A], i + 1);
		post_recv(ends[i][HOST_B], data[i][HOST_B]);
	}
	for (enum host host = HOST_A; host <= HOST_B; host++) {
		for (int i = 0; i < PAIRS; i++) {
			struct end *end = ends[i][host];
			struct ibv_qp_attr path = path_to(end, ends[i][!host],
							  AF_INET);

			path.timeout = 26;
			move(end, path, IBV_QPS_RTS);
			if (host == HOST_A)
				post_send(end, data[i][host],
					  IBV_SEND_SIGNALED);
		}
	}
	for (int i = 0; i < 2 * PAIRS; i++) {
		doing("waiting for completion %d", i);
		expect(wait_completion(ends[0][i % 2], &wc, PATIENCE_MS));
		expect_eq(wc.status, IBV_WC_SUCCESS);
	}
	for (int i = 0; i < PAIRS; i++)
		expect_data(data[i][HOST_B], 64, i + 1);
	await_sockets(HOST_A, ESTABLISHED, PAIRS);
	await_sockets(HOST_A, LISTENING, 1);
	await_sockets(HOST_B, LISTENING, 1);
}

/* However many QPs wait, their dials must not take the host over. */
static void test_crowd(void)
{
	struct end_options options = { .send_wr = 1, .recv_wr = 1 };
	struct end *peer = end_open(HOST_B, NULL);
	const char *count =
		"awk '/^Tcp: [0-9]/ { print $6 }' /proc/self/net/snmp";
	long dials;
	int64_t since;

	for (int i = 0; i < CROWD; i++) {
		struct end *end = end_open(HOST_A, &options);

		options.share = options.share ?: end;
		move(end, path_to(end, peer, AF_INET), IBV_QPS_RTS);
		post_send(end, buffer_new(end, 1), 0);
	}
	usleep(500000);
	since = now_ms();
	dials = -atol(host_output(HOST_A, "%s", count));
	sleep(2);
	dials += atol(host_output(HOST_A, "%s", count));
	expect_between(dials, 1, CROWD / 2 + (now_ms() - since) / 20);
}

static const struct test_case cases[] = {
	{ "first/lower-gid", test_first, HOST_A },
	{ "first/higher-gid", test_first, HOST_B },
	{ "rtr-only/early", test_rtr_only, false },
	{ "rtr-only/late", test_rtr_only, true },
	{ "rtr-only/posts", test_posts_in_rtr, 0 },
	{ "crossing", test_crossing, 0 },
	{ "ipv6", test_ipv6, 0 },
	{ "link-local", test_link_local, 0 },
	{ "one-link/ipv4", test_one_link, AF_INET },
	{ "one-link/ipv6", test_one_link, AF_INET6 },
	{ "itself/ipv4", test_itself, AF_INET },
	{ "itself/ipv6", test_itself, AF_INET6 },
	{ "absent/no-retry", test_absent, 0 },
	{ "absent/two-retries", test_absent, 2 },
	{ "absent/unreachable", test_unreachable, 0 },
	{ "absent/no-timeout", test_no_timeout, 0 },
	{ "wrong/dest-qp", test_stranger, DEST_QP },
	{ "wrong/source-qp", test_stranger, SOURCE_QP },
	{ "wrong/psn", test_stranger, PSN },
	{ "wrong/gid", test_stranger, GID },
	{ "wrong/one-psn", test_one_wrong_psn, 0 },
	{ "port/only-while-needed", test_port, 0 },
	{ "port/taken", test_port_taken, 0 },
	{ "extensions-off", test_extensions_off, 0 },
	{ "other-settings", test_other_settings, 0 },
	{ "crowd", test_crowd, 0 },
	{ "1000-pairs", test_many, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
