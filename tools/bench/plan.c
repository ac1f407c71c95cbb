// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What can be measured, and within which limits. */
#include <inttypes.h>

#include "bench.h"

/* A test's index goes over the wire, so new ones go at the end. */
const struct test tests[] = {
	{ "write", "RDMA Writes", &rdma_writes, TO_SERVER | SHIFTED, 65536 },
	{ "read", "RDMA Reads", &rdma_reads, TO_CLIENT, 65536 },
	{ "send", "Sends", &rdma_sends, TO_SERVER | CREDITED, 65536 },
	{ "round-trip", "a Send, and one in reply", &rdma_round_trips,
	  TO_SERVER | TO_CLIENT | CREDITED, 64 },
	{ "connect", "connecting a new QP and disconnecting it", &rdma_connects,
	  0, 8 },
	{ "tcp-stream", "send and recv on plain TCP", &tcp_streams, TO_SERVER,
	  65536 },
	{ "tcp-round-trip", "a message on plain TCP, and one in reply",
	  &tcp_round_trips, TO_SERVER | TO_CLIENT, 64 },
	{ "tcp-splice", "as tcp-stream, but sent from the pages with splice",
	  &tcp_splices, TO_SERVER, 65536 },
};

const size_t test_count = ARRAY_SIZE(tests);

static void check_range(const char *name, uint64_t value, uint64_t least,
			uint64_t most)
{
	if (value < least || value > most)
		errx(EXIT_USAGE, "%s must be from %" PRIu64 " to %" PRIu64,
		     name, least, most);
}

/* Within these limits, no product of the plan's numbers overflows. */
void plan_check(const struct plan *plan)
{
	check_range("the test", plan->test, 0, test_count - 1);
	check_range("--size", plan->size, 1, 1 << 30);
	check_range("--count", plan->count, 1, UINT32_MAX);
	check_range("--warm-up", plan->warm_up, 0, UINT32_MAX);
	check_range("--depth", plan->depth, 1, 1 << 13);
	check_range("--connections", plan->connections, 1, 1 << 16);
	if (!tests[plan->test].traffic &&
	    (plan->connections > 1 ||
	     plan->size != tests[plan->test].default_size))
		errx(EXIT_USAGE, "%s takes neither --connections nor --size",
		     tests[plan->test].name);
}
