// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A peer that stops reading must not tie up more memory than TCP allows it. */
#include <limits.h>

#include "lib/kernel.h"
#include "lib/peer/rig.h"

#define ROUNDS 600
#define STAGING_PAGE_KIB 64
/* A CPU's spare pages, a socket's first few, and what KASAN keeps in quarantine. */
#define FIXED_KIB (slowdown() > 1 ? 16384 : 5120)

/* Between two of its few bytes, another connection uses up the staging page. */
static void test_short_sends(void)
{
	struct buffer *bulk, *sink, *crumb;
	struct pair other;
	struct rig *rig;
	long before = 0;

	allow_seconds(600);
	weft_set("frames", "large");
	rig = rig_connect(PEER_RESPONDS, .receive_buffer = 2048);
	rig->peer->most_fpdu = FRAME_ROOM;
	other = pair_connect(NULL);
	bulk = buffer_with(other.client, STAGING_PAGE_KIB << 10, 1);
	sink = buffer_new(other.server, bulk->size);
	crumb = buffer_new(rig->weft, 1);
	pin_to_cpu(0);

	for (int round = -100; round < ROUNDS; round++) {
		if (!round)
			before = kernel_free_memory();
		buffer_fill(crumb, round);
		post_send(rig->weft, crumb, IBV_SEND_SIGNALED);
		expect_done(rig->weft, crumb, IBV_WC_SEND);
		post_write(other.client, bulk, sink, IBV_SEND_SIGNALED);
		expect_done(other.client, bulk, IBV_WC_RDMA_WRITE);
	}
	expect(before - kernel_free_memory() < ROUNDS * STAGING_PAGE_KIB / 2);
	for (int round = -100; round < ROUNDS; round++)
		peer_takes_send(rig->peer, 1, round);
}

/* The consumer is on this host, so its socket holds the sender's own pages. */
static long held_by_slow_consumer(long size, long rounds)
{
	struct buffer *bulk, *sink, *crumb, *inbox;
	struct pair slow, other;
	long before, held;

	allow_seconds(600);
	expect_ok(link_set(HOST_B, "receive_wait_ms", "3600000"));
	expect_ok(link_set(HOST_A, "peer_timeout_ms", "3600000"));
	network_sysctl(HOST_B, "tcp_rmem", "4096 6000000 6000000");
	slow = pair_connect(NULL);
	other = pair_connect(NULL);
	bulk = buffer_with(other.client, STAGING_PAGE_KIB << 10, 1);
	sink = buffer_new(other.server, bulk->size);
	crumb = buffer_new(slow.client, size);
	inbox = buffer_new(slow.server, size);
	pin_to_cpu(0);

	before = kernel_free_memory();
	for (int round = 0; round < rounds; round++) {
		buffer_fill(crumb, round);
		post_send(slow.client, crumb, IBV_SEND_SIGNALED);
		expect_done(slow.client, crumb, IBV_WC_SEND);
		post_write(other.client, bulk, sink, IBV_SEND_SIGNALED);
		expect_done(other.client, bulk, IBV_WC_RDMA_WRITE);
	}
	held = before - kernel_free_memory();
	note("%ld KiB are held for %ld KiB of data", held,
	     rounds * size / 1024);
	for (int round = 0; round < rounds; round++) {
		post_recv(slow.server, inbox);
		expect_received(slow.server, inbox, inbox->size, round);
	}
	return held;
}

static void test_slow_consumer(void)
{
	expect_between(held_by_slow_consumer(test_arg(), ROUNDS), LONG_MIN,
		       FIXED_KIB + 6 * ROUNDS * test_arg() / 1024);
}

/* As many frames of 88 bytes as make 3.9 MB. */
static void test_full_socket(void)
{
	expect_between(held_by_slow_consumer(64, 3900000 / 88), 0,
		       24000000 / 1024);
}

static const struct test_case cases[] = {
	{ "slow-consumer/64", test_slow_consumer, 64 },
	{ "slow-consumer/2100", test_slow_consumer, 2100 },
	{ "slow-consumer/5000", test_slow_consumer, 5000 },
	{ "slow/full-socket", test_full_socket, 0 },
	{ "short-sends", test_short_sends, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
