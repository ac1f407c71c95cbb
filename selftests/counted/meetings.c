// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Pairs of QPs connect without rdma_cm, one after another. Time is in instructions. */
#include <stdlib.h>
#include <time.h>

#include "lib/kernel.h"
#include "lib/rendezvous_checks.h"

#define MOST_BYTES_PER_END (32 << 10)

static struct end_options options[2];
static struct buffer *buffers[2];
static struct ends first;

static int64_t instructions(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static struct ends create_pair(void)
{
	struct ends ends = first;

	ends.client = end_open(HOST_A, &options[HOST_A]);
	ends.server = end_open(HOST_B, &options[HOST_B]);
	ends.to_server.dest_qp_num = ends.server->qp->qp_num;
	ends.to_client.dest_qp_num = ends.client->qp->qp_num;
	return ends;
}

/* A pair counts as connected once a Send has crossed. */
static void connect_pair(const struct ends *ends)
{
	connect_ends(ends);
	post_recv(ends->server, buffers[HOST_B]);
	post_send(ends->client, buffers[HOST_A], IBV_SEND_SIGNALED);
	expect_done(ends->client, buffers[HOST_A], IBV_WC_SEND);
	expect_done(ends->server, buffers[HOST_B], IBV_WC_RECV);
}

static void open_first(void)
{
	first = open_ends();
	first.to_server.timeout = 14;
	first.to_client.timeout = 14;
	buffers[HOST_A] = buffer_with(first.client, 64, 1);
	buffers[HOST_B] = buffer_new(first.server, 64);
	options[HOST_A] = (struct end_options){ .send_wr = 4,
						.recv_wr = 4,
						.share = first.client };
	options[HOST_B] = (struct end_options){ .send_wr = 4,
						.recv_wr = 4,
						.share = first.server };
	connect_pair(&first);
}

static void test_pairs(void)
{
	int64_t creating = 0, connecting = 0;
	long pairs = test_arg(), bytes, pinned;

	allow_seconds(1800);
	open_first();
	bytes = -kernel_used_memory();
	for (int i = 0; i < pairs; i++) {
		int64_t start = instructions(), created;
		struct ends ends = create_pair();

		created = instructions();
		connect_pair(&ends);
		creating += created - start;
		connecting += instructions() - created;
	}
	bytes = (bytes + kernel_used_memory()) * 1024 / (2 * pairs);
	pinned = kernel_figure("/proc/self/status", "VmPin:") * 1024 /
		 (2 * pairs);
	note("a pair takes %jd instructions in all, and %jd of them to connect",
	     (intmax_t)((creating + connecting) / pairs),
	     (intmax_t)(connecting / pairs));
	if (pairs < 10000)
		return;
	note("each end takes %ld bytes of the kernel's, and pins %ld of its own",
	     bytes, pinned);
	expect_between(bytes + pinned, 1, MOST_BYTES_PER_END);
	expect_eq(count_sockets(HOST_B, ESTABLISHED), pairs + 1);
}

static const struct test_case cases[] = {
	{ "few", test_pairs, 200 },
	{ "ten-thousand", test_pairs, 10000 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
