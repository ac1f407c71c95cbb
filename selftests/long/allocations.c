// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each allocation that a session makes through weft fails in turn. */
#include <unistd.h>

#include "lib/fault/inject.h"
#include "lib/rendezvous.h"
#include "lib/fault/session.h"

#define PLENTY (1 << 30)

static const char *const allocators[] = { "failslab", "fail_page_alloc" };

#define PAGES 1
#define RENDEZVOUS 2

static bool run_session(const char *allocator)
{
	inject_set(allocator, "probability", 100);
	return session_end(session_start((struct script){ .rounds = 1 })) ==
	       FINISHED;
}

/* The server only listens, so that every run allocates in the same order. */
static bool run_rendezvous(const char *allocator)
{
	struct end *client = end_open(HOST_A, NULL);
	struct end *server = end_open(HOST_B, NULL);
	struct buffer *source = buffer_with(client, 8, 1);
	struct buffer *sink = buffer_new(server, 8);
	struct ibv_qp_attr path = path_to(client, server, AF_INET);
	struct ibv_wc wc = { .status = IBV_WC_GENERAL_ERR };
	int64_t deadline = now_ms() + PATIENCE_MS;
	int err;

	path.timeout = 15;
	move(server, path, IBV_QPS_INIT);
	move(client, path, IBV_QPS_INIT);
	inject_set(allocator, "probability", 100);
	err = try_move(server, path_to(server, client, AF_INET), IBV_QPS_RTR) ?:
		      try_move(client, path, IBV_QPS_RTR);
	if (!err) {
		move(client, path, IBV_QPS_RTS);
		post_write(client, source, sink, IBV_SEND_SIGNALED);
		/* The allocation that fails may be the core's, for a CQ's event. */
		while (!ibv_poll_cq(client->cq, 1, &wc)) {
			expect(now_ms() < deadline);
			usleep(1000);
		}
	}
	inject_set(allocator, "probability", 0);
	if (!wc.status)
		expect_data(sink, 8, 1);
	buffer_free(source);
	buffer_free(sink);
	end_destroy(client);
	end_destroy(server);
	return !wc.status;
}

/* Returns how much was granted before an allocation reached @space, and failed. */
static long run_until(const char *allocator, long space, unsigned int *broken)
{
	inject_set(allocator, "space", space);
	inject_set(allocator, "times", 1);
	*broken += !(test_arg() & RENDEZVOUS ? run_rendezvous(allocator) :
					       run_session(allocator));
	inject_set(allocator, "probability", 0);
	return space - inject_get(allocator, "space");
}

/* From the last back, since each failure shows where the one before it ends. */
static void test_each(void)
{
	const char *allocator = allocators[test_arg() & PAGES];
	unsigned int failed = 0, broken = 0;
	long space;

	if (!inject_possible(allocator))
		skip("this kernel has no fault injection");
	allow_seconds(900);
	inject_aim(allocator);
	space = run_until(allocator, PLENTY, &broken);
	expect_eq(broken, 0);
	while (space > 0) {
		doing("failing the allocation that reaches %ld", space);
		space = run_until(allocator, space, &broken);
		failed += !inject_get(allocator, "times");
	}
	note("%u allocations failed, and %u of them ended the session", failed,
	     broken);
	expect(failed > 0);
	expect(broken > 0 || test_arg() & PAGES);
	expect_healthy();
}

static const struct test_case cases[] = {
	{ "objects", test_each, 0 },
	{ "pages", test_each, PAGES },
	{ "rendezvous", test_each, RENDEZVOUS },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
