// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Connect, Send and disconnect over and over on one CPU, where a wake-up runs
 * the other end in the middle of this one's call. Each end has its own thread,
 * and sends the moment that it may.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/cm/steps.h"

#define WORKER_CPUS "/sys/devices/virtual/workqueue/cpumask"
#define CYCLES 1000
#define SIZE 16

/* What outlasts a connection at one end. */
struct side {
	struct end *base;
	struct buffer *buffer;
	struct end *listener;
};

static void set_worker_cpus(const void *mask)
{
	int fd = open(WORKER_CPUS, O_WRONLY);

	expect(write(fd, mask, strlen(mask)) > 0);
	close(fd);
}

/* weft's workers are unbound, and would otherwise go to the idle CPUs. */
static void use_one_cpu(void)
{
	int fd = open(WORKER_CPUS, O_RDONLY);
	char mask[512] = {};
	cpu_set_t cpus;

	expect(read(fd, mask, sizeof(mask) - 1) > 0);
	close(fd);
	defer(set_worker_cpus, mask, sizeof(mask));
	set_worker_cpus("1");
	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	expect_ok(sched_setaffinity(0, sizeof(cpus), &cpus));
}

static struct side new_side(enum host host, struct end *listener)
{
	struct end *base = idle_end(host);

	return (struct side){ base, buffer_new(base, SIZE), listener };
}

/* The ends take turns. */
static bool sends(const struct end *end, int cycle)
{
	return cycle % 2 == (end->host == HOST_B);
}

static void prepare(struct side *side, struct end *end, int cycle)
{
	struct end_options options = { .share = side->base,
				       .send_wr = 1,
				       .recv_wr = 1 };

	end_create_qp(end, &options);
	if (sends(end, cycle))
		buffer_fill(side->buffer, cycle);
	else
		post_recv(end, side->buffer);
}

/* The receiver hangs up, so that no FIN can push a stalled Send through. */
static void finish(struct side *side, struct end *end, int cycle)
{
	if (sends(end, cycle)) {
		expect_done(end, side->buffer, IBV_WC_SEND);
	} else {
		expect_received(end, side->buffer, SIZE, cycle);
		expect_ok(rdma_disconnect(end->id));
	}
	expect_cm_event(end, RDMA_CM_EVENT_DISCONNECTED);
	end_destroy(end);
}

static void send_if_due(struct side *side, struct end *end, int cycle)
{
	if (sends(end, cycle))
		post_send(end, side->buffer, IBV_SEND_SIGNALED);
}

static void *serve(void *data)
{
	struct side *side = data;

	for (int cycle = 0; cycle < CYCLES; cycle++) {
		struct end *end = end_take_request(side->listener);

		prepare(side, end, cycle);
		end_accept(end);
		send_if_due(side, end, cycle);
		expect_cm_event(end, RDMA_CM_EVENT_ESTABLISHED);
		finish(side, end, cycle);
	}
	return NULL;
}

static void visit(struct side *side, int cycle)
{
	struct end *end = end_resolve(HOST_A,
				      rdma_get_local_addr(side->listener->id));

	prepare(side, end, cycle);
	end_connect(end);
	expect_cm_event(end, RDMA_CM_EVENT_ESTABLISHED);
	send_if_due(side, end, cycle);
	finish(side, end, cycle);
}

static void test_cycles(void)
{
	struct end *listener = end_listen(HOST_B, AF_INET);
	struct side client = new_side(HOST_A, listener);
	struct side server = new_side(HOST_B, listener);
	int64_t slowest = 0;
	pthread_t thread;

	allow_seconds(500);
	use_one_cpu();
	expect_ok(pthread_create(&thread, NULL, serve, &server));
	for (int cycle = 0; cycle < CYCLES; cycle++) {
		int64_t start = now_ms(), took;

		doing("in cycle %d", cycle);
		visit(&client, cycle);
		took = now_ms() - start;
		expect_between(took, 0, PROMPT_MS);
		slowest = took > slowest ? took : slowest;
	}
	expect_ok(pthread_join(thread, NULL));
	note("the slowest cycle took %d ms", (int)slowest);
}

static const struct test_case cases[] = {
	{ "send-at-once", test_cycles, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
