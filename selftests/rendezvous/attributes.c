// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's attributes and completions mean what they do on InfiniBand. */
#include "lib/rendezvous_checks.h"

#define LONG_SIZE (8 << 20)
#define MESSAGES 48
/* For min_rnr_timer. */
#define RNR_164_MS 28

static struct ends connected(void)
{
	struct ends ends = open_ends();

	connect_ends(&ends);
	end_greet(ends.client, ends.server);
	return ends;
}

static void test_completion_waits_for_peer(void)
{
	struct ends ends = connected();
	struct buffer *source = buffer_with(ends.client, SIZE, 1);
	struct buffer *sink = buffer_new(ends.server, SIZE);

	host_netem(HOST_A, "delay 400ms");
	post_write(ends.client, source, sink, IBV_SEND_SIGNALED);
	expect_done(ends.client, source, IBV_WC_RDMA_WRITE);
	expect_data(sink, SIZE, 1);
}

/* The one before it succeeds, and the one behind it has no effect. */
static void test_refused_write(void)
{
	struct ends ends = connected();
	struct buffer *sink = buffer_new(ends.server, SIZE);
	struct buffer *sources[3];
	struct ibv_send_wr wrs[3];

	for (int i = 2; i >= 0; i--) {
		sources[i] = buffer_with(ends.client, SIZE, i + 1);
		wrs[i] = make_wr(IBV_WR_RDMA_WRITE, sources[i], sink,
				 i == 1 ? 0 : IBV_SEND_SIGNALED);
		wrs[i].next = i < 2 ? &wrs[i + 1] : NULL;
	}
	wrs[1].wr.rdma.remote_addr += test_arg() == 0;
	wrs[1].wr.rdma.rkey ^= test_arg() == 1;
	sources[1]->sge->lkey ^= test_arg() == 2;
	post_wr(ends.client, wrs[0]);
	expect_done(ends.client, sources[0], IBV_WC_RDMA_WRITE);
	expect_status(ends.client, sources[1],
		      test_arg() == 2 ? IBV_WC_LOC_PROT_ERR :
					IBV_WC_REM_ACCESS_ERR);
	expect_status(ends.client, sources[2], IBV_WC_WR_FLUSH_ERR);
	expect_data(sink, SIZE, 1);
	if (test_arg() == 2)
		expect_no_event(ends.server);
	else
		expect_async_event(ends.server, IBV_EVENT_QP_ACCESS_ERR);
}

/* The Terminate comes while the Write is still going out. */
static void test_refused_under_way(void)
{
	for (int round = 0; round < 10; round++) {
		struct ends ends = connected();
		struct buffer *source = buffer_new(ends.client, LONG_SIZE);

		post_write(ends.client, source, buffer_new(ends.server, SIZE),
			   0);
		expect_status(ends.client, source, IBV_WC_REM_ACCESS_ERR);
		buffer_free(source);
	}
}

static void test_qp_rights(void)
{
	static const int rights[] = {
		[IBV_WR_RDMA_WRITE] = IBV_ACCESS_REMOTE_WRITE,
		[IBV_WR_RDMA_READ] = IBV_ACCESS_REMOTE_READ,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_ACCESS_REMOTE_ATOMIC,
	};
	struct ends ends = connected();
	struct ibv_qp_attr *attr = &ends.to_client;
	struct buffer *local = buffer_new(ends.client, 8);
	struct buffer *remote =
		buffer_create(ends.server,
			      (struct layout){
				      .size = 8,
				      .access = IBV_ACCESS_LOCAL_WRITE |
						attr->qp_access_flags });
	struct ibv_send_wr wr = make_wr(test_arg(), local, remote,
					IBV_SEND_SIGNALED);

	if (wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.compare_add = 1;
		wr.wr.atomic.rkey = remote->mr->rkey;
	}
	post_wr(ends.client, wr);
	expect_status(ends.client, local, IBV_WC_SUCCESS);
	attr->qp_access_flags &= ~rights[test_arg()];
	expect_ok(ibv_modify_qp(ends.server->qp, attr, IBV_QP_ACCESS_FLAGS));
	buffer_fill(local, 1);
	buffer_fill(remote, 2);
	post_wr(ends.client, wr);
	expect_status(ends.client, local, IBV_WC_REM_ACCESS_ERR);
	expect_data(local, 8, 1);
	expect_data(remote, 8, 2);
}

static void test_silence(void)
{
	struct ends ends = open_ends();
	int64_t due = 4 * TRY_MS;

	ends.to_server.retry_cnt = 1;
	ends.to_server.timeout = 16;
	connect_ends(&ends);
	end_greet(ends.server, ends.client);
	host_netem(HOST_B, "loss 100%");
	doing("idling");
	expect_no_completion(ends.client, due + QUIET_MS);
	expect_between(expect_send_fails(ends.client, IBV_WC_RETRY_EXC_ERR),
		       due - 10, due + 1000 * slowdown());
}

/* The server gets its timeout when it has its connection already. */
static void test_outage(void)
{
	struct ends ends = open_ends();
	struct buffer *source = buffer_with(ends.server, SIZE, 1);
	struct buffer *sink = buffer_new(ends.client, SIZE);

	expect_ok(link_set(HOST_A, "peer_timeout_ms", "1000"));
	expect_ok(link_set(HOST_B, "peer_timeout_ms", "1000"));
	move(ends.server, ends.to_client, IBV_QPS_RTR);
	move(ends.client, ends.to_server, IBV_QPS_RTS);
	end_greet(ends.client, ends.server);
	connect_ends(&ends);
	host_run(HOST_A, "tc qdisc add dev %s root netem loss 100%%",
		 host_netdev(HOST_A));
	post_write(ends.server, source, sink, IBV_SEND_SIGNALED);
	expect_no_completion(ends.server, 3000);
	host_run(HOST_A, "tc qdisc delete dev %s root", host_netdev(HOST_A));
	expect_done(ends.server, source, IBV_WC_RDMA_WRITE);
}

/* One Write that takes longer than the QP would wait for a silent peer. */
static void test_slow_link(void)
{
	struct ends ends = open_ends();
	size_t size = 400000;
	struct buffer *source = buffer_with(ends.client, size, 1);
	struct buffer *sink = buffer_new(ends.server, size);
	int64_t start;

	ends.to_server = impatient(ends.to_server);
	ends.to_server.retry_cnt = 2;
	connect_ends(&ends);
	end_greet(ends.server, ends.client);
	host_netem(HOST_A, "rate 1mbit");
	start = now_ms();
	post_write(ends.client, source, sink, IBV_SEND_SIGNALED);
	expect_done(ends.client, source, IBV_WC_RDMA_WRITE);
	expect(now_ms() - start > 3 * TRY_MS);
	expect_data(sink, size, 1);
}

static void test_rnr_retry(void)
{
	struct ends ends = open_ends();
	int64_t due = test_arg() * 164;

	ends.to_server.rnr_retry = test_arg();
	ends.to_client.min_rnr_timer = RNR_164_MS;
	connect_ends(&ends);
	end_greet(ends.client, ends.server);
	expect_between(expect_send_fails(ends.client, IBV_WC_RNR_RETRY_EXC_ERR),
		       due, due + 500 * slowdown());
	expect_no_event(ends.server);
	expect_eq(end_state(ends.server), IBV_QPS_RTS);
}

/* Each Send has its own retries, so together they may wait for longer. */
static void test_rnr_in_time(void)
{
	struct ends ends = open_ends();
	struct buffer *source = buffer_with(ends.client, SIZE, 1);
	struct buffer *sink = buffer_new(ends.server, SIZE);

	ends.to_server.rnr_retry = 3;
	ends.to_client.min_rnr_timer = 0;
	connect_ends(&ends);
	for (int i = 0; i < 4; i++)
		post_send(ends.client, source, IBV_SEND_SIGNALED);
	for (int i = 0; i < 4; i++) {
		expect_no_completion(ends.client, 700);
		post_recv(ends.server, sink);
		expect_received(ends.server, sink, SIZE, 1);
		expect_done(ends.client, source, IBV_WC_SEND);
	}
}

/* Longer than any other limit, and with the rest of the traffic flowing. */
static void test_rnr_for_ever(void)
{
	struct ends ends = open_ends();
	struct buffer *source = buffer_with(ends.client, test_arg(), 7);
	struct buffer *sink = buffer_new(ends.server, test_arg());
	struct buffer *word = buffer_with(ends.client, 8, 8);
	struct buffer *flag = buffer_new(ends.server, 8);

	expect_ok(link_set(HOST_B, "receive_wait_ms", "0"));
	ends.to_server.timeout = slowdown() == 1 ? 15 : 18;
	ends.to_server.retry_cnt = 2;
	connect_ends(&ends);
	post_send(ends.client, source, IBV_SEND_SIGNALED);
	post_write(ends.client, word, flag, IBV_SEND_SIGNALED);
	expect_no_completion(ends.client, 4 * TRY_MS);

	doing("using the waiting sender's Acks and Read responses");
	for (int i = 0; i < 3; i++) {
		struct buffer *near = buffer_with(ends.server, SIZE, i + 1);
		struct buffer *far = buffer_new(ends.client, SIZE);

		post_write(ends.server, near, far, IBV_SEND_SIGNALED);
		expect_done(ends.server, near, IBV_WC_RDMA_WRITE);
		buffer_blank(near);
		post_read(ends.server, near, far, IBV_SEND_SIGNALED);
		expect_done(ends.server, near, IBV_WC_RDMA_READ);
		expect_data(near, SIZE, i + 1);
	}
	expect_blank(flag);

	post_recv(ends.server, sink);
	expect_received(ends.server, sink, sink->size, 7);
	expect_done(ends.client, source, IBV_WC_SEND);
	expect_done(ends.client, word, IBV_WC_RDMA_WRITE);
	expect_data(flag, 8, 8);
}

static void test_rnr_both_ways(void)
{
	struct ends ends = connected();
	struct end *both[] = { ends.client, ends.server };
	struct buffer *sources[2], *sinks[2];

	for (int i = 0; i < 2; i++) {
		sources[i] = buffer_with(both[i], LONG_SIZE, i + 1);
		sinks[i] = buffer_new(both[i], LONG_SIZE);
		post_send(both[i], sources[i], IBV_SEND_SIGNALED);
	}
	expect_no_completion(ends.client, QUIET_MS);
	for (int i = 0; i < 2; i++) {
		post_recv(both[!i], sinks[!i]);
		expect_received(both[!i], sinks[!i], LONG_SIZE, i + 1);
		expect_done(both[i], sources[i], IBV_WC_SEND);
	}
}

/* However often they are sent, each takes effect once, and in its turn. */
static void test_rnr_exactly_once(void)
{
	struct ends ends = connected();
	struct buffer *counter =
		buffer_create(ends.server,
			      (struct layout){
				      .size = 8,
				      .access = IBV_ACCESS_LOCAL_WRITE |
						IBV_ACCESS_REMOTE_ATOMIC });
	struct buffer *target = buffer_new(ends.server, SIZE);
	struct buffer *sink = buffer_new(ends.server, SIZE);
	struct buffer *locals[MESSAGES];
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_ATOMIC_FETCH_AND_ADD,
		IBV_WR_SEND_WITH_IMM,
		IBV_WR_RDMA_WRITE_WITH_IMM,
	};

	memset(counter->data, 0, 8);
	for (int i = 0; i < MESSAGES; i++) {
		struct ibv_send_wr wr;

		locals[i] = buffer_with(ends.client, i % 3 ? SIZE : 8, i + 1);
		wr = make_wr(opcodes[i % 3], locals[i],
			     i % 3 ? target : counter, IBV_SEND_SIGNALED);
		wr.imm_data = i;
		if (i % 3 == 0) {
			wr.wr.atomic.compare_add = 1;
			wr.wr.atomic.rkey = counter->mr->rkey;
		}
		post_wr(ends.client, wr);
	}
	for (int i = 0; i < MESSAGES; i++) {
		struct ibv_wc wc;

		if (i % 3 == 0) {
			expect_done(ends.client, locals[i], IBV_WC_FETCH_ADD);
			expect_eq(*(uint64_t *)locals[i]->data, i / 3);
			continue;
		}
		expect_no_completion(ends.client, 10);
		post_recv(ends.server, sink);
		wc = expect_status(ends.server, sink, IBV_WC_SUCCESS);
		expect_eq(wc.imm_data, i);
		expect_eq(wc.byte_len, SIZE);
		expect_data(i % 3 == 1 ? sink : target, SIZE, i + 1);
		expect_status(ends.client, locals[i], IBV_WC_SUCCESS);
	}
	expect_eq(*(uint64_t *)counter->data, MESSAGES / 3);
}

static struct ibv_send_wr bind_wr(struct ibv_mw *window, struct buffer *buffer)
{
	return (struct ibv_send_wr){
		.wr_id = (uintptr_t)buffer,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = { window,
			     ibv_inc_rkey(window->rkey),
			     { buffer->mr, (uintptr_t)buffer->data, SIZE,
			       IBV_ACCESS_REMOTE_READ } },
	};
}

/* A bind needs no peer. Behind a Send that is repeated, it is done only once. */
static void test_local_work(void)
{
	struct ends ends = open_ends();
	struct end *end = ends.client;
	struct buffer *region =
		buffer_create(end,
			      (struct layout){ .size = SIZE,
					       .access = IBV_ACCESS_MW_BIND });
	struct buffer *source = buffer_with(end, SIZE, 1);
	struct buffer *sink = buffer_new(ends.server, SIZE);

	move(end, ends.to_server, IBV_QPS_RTS);
	post_wr(end, bind_wr(expect_ptr(ibv_alloc_mw(end->pd, IBV_MW_TYPE_2)),
			     region));
	expect_done(end, region, IBV_WC_BIND_MW);

	connect_ends(&ends);
	post_send(end, source, IBV_SEND_SIGNALED);
	post_wr(end, bind_wr(expect_ptr(ibv_alloc_mw(end->pd, IBV_MW_TYPE_2)),
			     region));
	expect_no_completion(end, QUIET_MS);
	post_recv(ends.server, sink);
	expect_done(end, source, IBV_WC_SEND);
	expect_done(end, region, IBV_WC_BIND_MW);
}

/* With the responses held up, the server sees as many Reads as are allowed. */
static void test_read_depth(void)
{
	struct ends ends = open_ends();
	struct buffer *remote = buffer_with(ends.server, SIZE, 1);
	struct buffer *local = buffer_new(ends.client, SIZE);
	int depth = test_arg() < 8 ? test_arg() : 8;
	long before;

	ends.to_server.max_rd_atomic = test_arg();
	connect_ends(&ends);
	end_greet(ends.client, ends.server);
	before = link_counter(HOST_B, "sent_bytes");
	host_run(HOST_B, "tc qdisc add dev %s root netem loss 100%%",
		 host_netdev(HOST_B));
	for (int i = 0; i < 20; i++)
		post_read(ends.client, local, remote, IBV_SEND_SIGNALED);
	expect_no_completion(ends.client, QUIET_MS * slowdown());
	before = link_counter(HOST_B, "sent_bytes") - before;
	host_run(HOST_B, "tc qdisc delete dev %s root", host_netdev(HOST_B));
	expect_eq(before, depth * SIZE);
	for (int i = 0; i < 20; i++)
		expect_done(ends.client, local, IBV_WC_RDMA_READ);
}

static void test_traffic_class(void)
{
	struct ends ends = open_ends();

	ends.to_server.ah_attr.grh.traffic_class = 0x20;
	ends.to_client.ah_attr.grh.traffic_class = 0x40;
	connect_ends(&ends);
	exercise_qps(ends.client, ends.server);
	expect(strstr(host_output(HOST_A, "ss -tn --tos"), "tos:0x20"));
	expect(strstr(host_output(HOST_B, "ss -tn --tos"), "tos:0x40"));
}

static void test_query(void)
{
	struct ends ends = connected();
	const struct ibv_qp_attr *set = &ends.to_server;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr got;

	expect_ok(ibv_query_qp(ends.client->qp, &got, TO_INIT | TO_RTR | TO_RTS,
			       &init));
	expect_eq(got.qp_state, IBV_QPS_RTS);
	expect_eq(got.qp_access_flags, set->qp_access_flags);
	expect_eq(got.path_mtu, set->path_mtu);
	expect_eq(got.dest_qp_num, set->dest_qp_num);
	expect_eq(got.rq_psn, set->rq_psn);
	expect_eq(got.sq_psn, set->sq_psn);
	expect_eq(got.max_rd_atomic, set->max_rd_atomic);
	expect_eq(got.max_dest_rd_atomic, set->max_dest_rd_atomic);
	expect_eq(got.min_rnr_timer, set->min_rnr_timer);
	expect_eq(got.timeout, set->timeout);
	expect_eq(got.retry_cnt, set->retry_cnt);
	expect_eq(got.rnr_retry, set->rnr_retry);
	expect(!memcmp(&got.ah_attr.grh.dgid, &set->ah_attr.grh.dgid, 16));
}

#define expect_refused(state, field, value) \
	(bad = *path, bad.field = (value),  \
	 check_refused(HERE, ends.client, bad, state))

static void check_refused(const char *where, struct end *end,
			  struct ibv_qp_attr bad, enum ibv_qp_state state)
{
	check_eq(where, "the error", try_move(end, bad, state), EINVAL);
	check_eq(where, "the state", end_state(end), state - 1);
}

/* Each is refused, and changes nothing. */
static void test_bad_attributes(void)
{
	union ibv_gid group = { .raw = { 0xff, 0x02, [15] = 1 } };
	struct ends ends = open_ends();
	struct ibv_qp_attr *path = &ends.to_server, bad;
	struct ibv_qp *qp = ends.client->qp;

	move(ends.client, *path, IBV_QPS_INIT);
	expect_refused(IBV_QPS_RTR, ah_attr.is_global, 0);
	expect_refused(IBV_QPS_RTR, ah_attr.grh.sgid_index, 63);
	expect_refused(IBV_QPS_RTR, ah_attr.grh.dgid, (union ibv_gid){});
	expect_refused(IBV_QPS_RTR, ah_attr.grh.dgid, group);
	expect_refused(IBV_QPS_RTR, ah_attr.grh.dgid.raw[12], 224);
	expect_refused(IBV_QPS_RTR, ah_attr.grh.dgid,
		       host_gid(HOST_B, AF_INET6));
	expect_refused(IBV_QPS_RTR, dest_qp_num, 1 << 24);
	expect_refused(IBV_QPS_RTR, path_mtu, IBV_MTU_4096 + 1);
	expect_refused(IBV_QPS_RTR, max_dest_rd_atomic, 129);
	path->qp_state = IBV_QPS_RTR;
	expect_eq(ibv_modify_qp(qp, path, TO_RTR & ~IBV_QP_RQ_PSN), EINVAL);
	expect_eq(count_sockets(HOST_A, LISTENING), 0);

	move(ends.client, *path, IBV_QPS_RTR);
	expect_eq(try_move(ends.client, *path, IBV_QPS_INIT), EINVAL);
	expect_eq(try_move(ends.client, *path, IBV_QPS_RTR), EINVAL);
	expect_refused(IBV_QPS_RTS, timeout, 32);
	expect_refused(IBV_QPS_RTS, max_rd_atomic, 129);
	connect_ends(&ends);
	expect_eq(try_move(ends.client, *path, IBV_QPS_SQD), EOPNOTSUPP);
	exercise_qps(ends.client, ends.server);
}

/* A QP is connected in one way or the other. */
static void test_beside_rdma_cm(void)
{
	struct pair pair = pair_connect(NULL);
	struct end *end = end_resolve(HOST_A,
				      rdma_get_local_addr(pair.listener->id));
	struct ibv_qp_attr path = path_to(pair.client, pair.server, AF_INET);

	expect_eq(try_move(pair.client, path, IBV_QPS_RTR), EINVAL);
	end_create_qp(end, NULL);
	expect_ok(try_move(end, path, IBV_QPS_RTR));
	expect_eq(rdma_connect(end->id, NULL), -1);
	expect_eq(errno, EISCONN);
	end_greet(pair.client, pair.server);
}

static const struct test_case cases[] = {
	{ "completion/peer-has-the-data", test_completion_waits_for_peer, 0 },
	{ "completion/write-out-of-bounds", test_refused_write, 0 },
	{ "completion/write-with-bad-rkey", test_refused_write, 1 },
	{ "completion/write-with-bad-lkey", test_refused_write, 2 },
	{ "completion/write-under-way", test_refused_under_way, 0 },
	{ "rights/write", test_qp_rights, IBV_WR_RDMA_WRITE },
	{ "rights/read", test_qp_rights, IBV_WR_RDMA_READ },
	{ "rights/atomic", test_qp_rights, IBV_WR_ATOMIC_FETCH_AND_ADD },
	{ "timeout/silence", test_silence, 0 },
	{ "timeout/longer-than-the-links", test_outage, 0 },
	{ "timeout/slow-link", test_slow_link, 0 },
	{ "rnr/no-retry", test_rnr_retry, 0 },
	{ "rnr/six-retries", test_rnr_retry, 6 },
	{ "rnr/in-time", test_rnr_in_time, 0 },
	{ "rnr/for-ever/short", test_rnr_for_ever, SIZE },
	{ "rnr/for-ever/long", test_rnr_for_ever, LONG_SIZE },
	{ "rnr/both-ways", test_rnr_both_ways, 0 },
	{ "rnr/exactly-once", test_rnr_exactly_once, 0 },
	{ "local-work", test_local_work, 0 },
	{ "read-depth/1", test_read_depth, 1 },
	{ "read-depth/3", test_read_depth, 3 },
	{ "read-depth/beyond-the-peers", test_read_depth, 16 },
	{ "traffic-class", test_traffic_class, 0 },
	{ "query", test_query, 0 },
	{ "bad-attributes", test_bad_attributes, 0 },
	{ "beside-rdma-cm", test_beside_rdma_cm, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
