// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Every byte of Sends, Writes and Reads, in every shape and both directions. */
#include <unistd.h>

#include "lib/verbs.h"

#define MIB (1 << 20)
/* Receives are this much too long, to show that nothing lands past the end. */
#define SPARE 5

static const size_t sizes[] = {
	/* Every amount of padding. */
	1, 2, 3, 4, 5, 63, 255,
	/* Around one frame at MTU 1500, and around a page. */
	1423, 1424, 1425, 1428, 1429, 4095, 4096, 4097,
	/* Around the largest frame, and several of them. */
	65509, 65516, 65517, 65518, 65521, 65522, 65536, 300001
};

struct transfer {
	struct end *requester, *responder;
	struct buffer *local, *remote;
	/* No two transfers share one, so stale bytes cannot pass. */
	uint64_t seed;
};

static void move_by_send(const struct transfer *t)
{
	buffer_fill(t->local, t->seed);
	post_recv(t->responder, t->remote);
	post_send(t->requester, t->local, IBV_SEND_SIGNALED);
	expect_done(t->requester, t->local, IBV_WC_SEND);
	expect_received(t->responder, t->remote, t->local->size, t->seed);
}

static void move_by_write(const struct transfer *t)
{
	buffer_fill(t->local, t->seed);
	post_write(t->requester, t->local, t->remote, IBV_SEND_SIGNALED);
	expect_done(t->requester, t->local, IBV_WC_RDMA_WRITE);
	end_greet(t->requester, t->responder);
}

static void move_by_read(const struct transfer *t)
{
	buffer_fill(t->remote, t->seed);
	post_read(t->requester, t->local, t->remote, IBV_SEND_SIGNALED);
	expect_done(t->requester, t->local, IBV_WC_RDMA_READ);
}

static void move(struct end *requester, struct end *responder,
		 struct layout local, struct layout remote)
{
	static uint64_t seed;
	struct transfer t = { requester, responder, .seed = ++seed };

	if (test_arg() == IBV_WR_SEND)
		remote.size += SPARE;
	else
		remote.pieces = 1;
	doing("%zu bytes from the %s, offsets %zu and %zu, %d and %d SGEs",
	      local.size, requester->host == HOST_A ? "client" : "server",
	      local.offset, remote.offset, local.pieces, remote.pieces);
	t.local = buffer_create(requester, local);
	t.remote = buffer_create(responder, remote);
	if (test_arg() == IBV_WR_SEND)
		move_by_send(&t);
	else if (test_arg() == IBV_WR_RDMA_WRITE)
		move_by_write(&t);
	else
		move_by_read(&t);
	expect_data(t.local, local.size, t.seed);
	expect_data(t.remote, local.size, t.seed);
	buffer_free(t.local);
	buffer_free(t.remote);
}

/* The offsets keep changing. Only in test_page_edge() do tiny ones straddle. */
static size_t next_offset(void)
{
	static const size_t offsets[] = { 1, 4031, 0, 3, 4026, 2047, 13 };
	static size_t turn;

	return offsets[turn++ % ARRAY_SIZE(offsets)];
}

static void shaped_both_ways(const struct pair *pair, struct layout local,
			     int remote_pieces)
{
	struct end *ends[] = { pair->client, pair->server };
	struct layout remote = local;

	remote.pieces = remote_pieces;
	for (int i = 0; i < 2; i++) {
		local.offset = next_offset();
		remote.offset = next_offset();
		move(ends[i], ends[!i], local, remote);
	}
}

static void both_ways(const struct pair *pair, size_t size)
{
	shaped_both_ways(pair, (struct layout){ .size = size, .pieces = 1 }, 1);
}

static void all_sizes(const struct pair *pair)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		both_ways(pair, sizes[i]);
}

static void test_sizes(void)
{
	struct pair pair = pair_connect(NULL);

	all_sizes(&pair);
	pair_destroy(&pair);
}

/* The transfer after them shows that both ends still count messages alike. */
static void test_empty(void)
{
	struct pair pair = pair_connect(NULL);

	both_ways(&pair, 0);
	both_ways(&pair, 0);
	both_ways(&pair, 9);
}

static void test_page_edge(void)
{
	struct pair pair = pair_connect(NULL);
	size_t page = sysconf(_SC_PAGESIZE);

	for (size_t before = 1; before < 12; before++)
		move(pair.client, pair.server,
		     (struct layout){ .size = 12, .offset = page - before },
		     (struct layout){ .size = 12,
				      .offset = page + before - 12 });
}

static void test_large(void)
{
	struct pair pair = pair_connect(NULL);

	both_ways(&pair, MIB + 3);
	both_ways(&pair, 16 * MIB);
}

static int min(int a, int b)
{
	return a < b ? a : b;
}

static struct ibv_device_attr device_of(enum host host)
{
	return end_device(end_listen(host, AF_INET));
}

static void scatter(bool holes)
{
	/* With every remainder of 3, since that moves the holes. */
	static const size_t totals[] = { 99, 1000, 4097, 65536, 300001 };
	struct ibv_device_attr a = device_of(HOST_A), b = device_of(HOST_B);
	int most = min(a.max_sge, b.max_sge), most_local = most;
	struct pair pair = pair_connect(&(struct pair_options){
		.client.sge = most,
		.server.sge = most,
	});

	if (test_arg() == IBV_WR_RDMA_READ)
		most_local = min(most, min(a.max_sge_rd, b.max_sge_rd));
	expect_between(most_local, 3, most);
	for (size_t i = 0; i < ARRAY_SIZE(totals); i++) {
		struct layout local = { .size = totals[i], .holes = holes };

		local.pieces = 2;
		shaped_both_ways(&pair, local, most);
		local.pieces = most_local - 1;
		shaped_both_ways(&pair, local, 3);
		local.pieces = most_local;
		shaped_both_ways(&pair, local, most);
	}
}

static void test_scattered(void)
{
	scatter(false);
}

static void test_holes(void)
{
	scatter(true);
}

static void test_ipv6(void)
{
	struct pair pair =
		pair_connect(&(struct pair_options){ .family = AF_INET6 });

	all_sizes(&pair);
}

static void test_srq(void)
{
	struct pair pair = pair_connect(&(struct pair_options){
		.client.srq_wr = 4,
		.server.srq_wr = 4,
	});

	all_sizes(&pair);
}

/* RFC 5044, 7.1.1: if either end asks for CRCs, both use them. */
static void test_one_sided_crc(void)
{
	for (enum host host = HOST_A; host <= HOST_B; host++) {
		struct pair pair;

		expect_ok(link_set(host, "crc", "on"));
		expect_ok(link_set(!host, "crc", "off"));
		pair = pair_connect(NULL);
		both_ways(&pair, 70001);
	}
}

static const struct test_case cases[] = {
	{ "send/empty", test_empty, IBV_WR_SEND },
	{ "send/sizes", test_sizes, IBV_WR_SEND },
	{ "send/page-edge", test_page_edge, IBV_WR_SEND },
	{ "send/large", test_large, IBV_WR_SEND },
	{ "send/scattered", test_scattered, IBV_WR_SEND },
	{ "send/empty-sges", test_holes, IBV_WR_SEND },
	{ "send/ipv6", test_ipv6, IBV_WR_SEND },
	{ "send/srq", test_srq, IBV_WR_SEND },
	{ "send/one-sided-crc", test_one_sided_crc, IBV_WR_SEND },
	{ "write/empty", test_empty, IBV_WR_RDMA_WRITE },
	{ "write/sizes", test_sizes, IBV_WR_RDMA_WRITE },
	{ "write/page-edge", test_page_edge, IBV_WR_RDMA_WRITE },
	{ "write/large", test_large, IBV_WR_RDMA_WRITE },
	{ "write/scattered", test_scattered, IBV_WR_RDMA_WRITE },
	{ "write/empty-sges", test_holes, IBV_WR_RDMA_WRITE },
	{ "read/empty", test_empty, IBV_WR_RDMA_READ },
	{ "read/sizes", test_sizes, IBV_WR_RDMA_READ },
	{ "read/page-edge", test_page_edge, IBV_WR_RDMA_READ },
	{ "read/large", test_large, IBV_WR_RDMA_READ },
	{ "read/scattered", test_scattered, IBV_WR_RDMA_READ },
	{ "read/empty-sges", test_holes, IBV_WR_RDMA_READ },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
