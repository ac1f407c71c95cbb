// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The cost of a UD message, with both ends in one thread, which sleeps on events. */
#include <time.h>

#include "lib/ud.h"

#define DEPTH 32
#define ROUNDS 30

struct side {
	struct end *end;
	struct ibv_send_wr send;
	struct buffer *sink;
};

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void transfer(struct side *from, struct side *to, int count)
{
	struct ibv_wc wc;

	for (int i = 0; i < count; i++)
		post_recv(to->end, to->sink);
	for (int i = 0; i < count; i++)
		post_wr(from->end, from->send);
	for (int i = 0; i < count; i++) {
		expect(wait_completion(from->end, &wc, PATIENCE_MS) &&
		       !wc.status);
		expect(wait_completion(to->end, &wc, PATIENCE_MS) &&
		       !wc.status);
	}
}

static void prepare(struct side *side, const struct side *peer, size_t size)
{
	side->sink = buffer_new(side->end, GRH + size);
	side->send = make_datagram(buffer_with(side->end, size, 1),
				   target_of(side->end, peer->end, AF_INET));
}

static void measure(size_t size, bool stream)
{
	struct side a = { .end = ud_open(HOST_A, NULL) };
	struct side b = { .end = ud_open(HOST_B, NULL) };
	int64_t start;

	prepare(&a, &b, size);
	prepare(&b, &a, size);
	transfer(&a, &b, 1);
	transfer(&b, &a, 1);
	buffer_blank(b.sink);
	start = now_ns();
	for (int i = 0; i < (stream ? ROUNDS : ROUNDS * DEPTH); i++) {
		transfer(&a, &b, stream ? DEPTH : 1);
		if (!stream)
			transfer(&b, &a, 1);
	}
	note("ns_per_message=%jd",
	     (intmax_t)(now_ns() - start) / ROUNDS / DEPTH);
	expect_pattern(b.sink->data + GRH, size, 1);
}

static void measure_stream(void)
{
	measure(test_arg(), true);
}

static void measure_round_trip(void)
{
	measure(test_arg(), false);
}

static const struct test_case cases[] = {
	{ "stream", measure_stream, 1024 },
	{ "round-trip", measure_round_trip, 64 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
