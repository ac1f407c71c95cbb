// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How long one program's RDMA can keep another program waiting. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/cm/crowd.h"
#include "lib/kernel.h"
#include "lib/requests.h"

#define WATCH_MS 8000
/* What an emulated guest can lose to its host, and far less than any fault took. */
#define NOISE_MS 100
#define READERS 200
#define READ_SIZE (2 << 20)

static volatile long *shared_counter(void)
{
	return mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void set_policy(int policy)
{
	struct sched_param param = { .sched_priority = policy == SCHED_FIFO };

	expect_ok(sched_setscheduler(0, policy, &param));
}

static void start_spinner(void)
{
	if (!fork_tied())
		for (;;)
			;
}

static void stream(int policy, volatile long *rounds)
{
	struct pair pair = pair_connect(NULL);
	struct buffer *source = buffer_new(pair.client, 256 << 10);
	struct buffer *sink = buffer_new(pair.server, source->size);

	set_policy(policy);
	for (;; ++*rounds) {
		post_write(pair.client, source, sink, IBV_SEND_SIGNALED);
		expect_done(pair.client, source, IBV_WC_RDMA_WRITE);
	}
}

/* As a real-time thread. */
static int64_t longest_post(struct end *end, struct buffer *source,
			    const struct buffer *sink, int pause_us)
{
	int64_t worst = 0, deadline = now_ms() + WATCH_MS;

	set_policy(SCHED_FIFO);
	while (now_ms() < deadline) {
		int64_t start = now_ms();

		post_write(end, source, sink, IBV_SEND_SIGNALED);
		worst = now_ms() - start > worst ? now_ms() - start : worst;
		expect_done(end, source, IBV_WC_RDMA_WRITE);
		usleep(pause_us);
	}
	set_policy(SCHED_OTHER);
	return worst;
}

static void post_beside(int policy, volatile long *worst)
{
	volatile long *rounds = shared_counter();
	struct pair pair;

	if (!fork_tied())
		stream(policy, rounds);
	pair = pair_connect(NULL);
	while (!*rounds)
		usleep(10000);
	start_spinner();
	*worst = longest_post(pair.client, buffer_new(pair.client, 64),
			      buffer_new(pair.server, 64), 2000);
	_exit(0);
}

static void test_idle_job(void)
{
	volatile long *worst[] = { shared_counter(), shared_counter() };

	allow_seconds(120);
	pin_to_cpu(0);
	for (int i = 0; i < 2; i++) {
		int status;

		if (!fork_tied())
			post_beside(i ? SCHED_IDLE : SCHED_OTHER, worst[i]);
		expect(wait(&status) > 0 && !status);
	}
	note("the longest post took %ld ms beside an ordinary job, and %ld beside an idle one",
	     *worst[0], *worst[1]);
	expect_between(*worst[1], 0, *worst[0] + NOISE_MS);
}

/* A bound window makes each try fail, once it has waited for the traffic. */
static void test_deregister(void)
{
	struct pair pair = pair_connect(NULL);
	struct buffer *source = buffer_allowing(pair.client, 64,
						ALL_RIGHTS |
							IBV_ACCESS_MW_BIND);
	struct ibv_mw *window =
		expect_ptr(ibv_alloc_mw(pair.client->pd, IBV_MW_TYPE_1));
	struct ibv_mw_bind bind = {
		.wr_id = (uintptr_t)source,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { source->mr, source->sge->addr, 1,
			       IBV_ACCESS_REMOTE_READ },
	};
	int64_t worst;

	expect_ok(ibv_bind_mw(pair.client->qp, window, &bind));
	expect_done(pair.client, source, IBV_WC_BIND_MW);
	pin_to_cpu(0);
	if (!fork_tied())
		for (;;)
			expect_eq(ibv_dereg_mr(source->mr), EBUSY);
	worst = longest_post(pair.client, source, buffer_new(pair.server, 64),
			     500);
	note("the longest post took %jd ms", (intmax_t)worst);
	expect_between(worst, 0, NOISE_MS);
}

/* It always has work to do, so it has no credit with the scheduler. */
static void stand_by(volatile long *worst)
{
	for (int64_t last = now_ms(), now;; last = now) {
		now = now_ms();
		if (now - last > *worst)
			*worst = now - last;
	}
}

static void test_many_readers(void)
{
	struct pair first = fresh_pair(.client.cq_size = 2 * READERS);
	struct buffer *source = buffer_new(first.server, READ_SIZE);
	struct buffer *sink = buffer_new(first.client, READ_SIZE);
	volatile long *worst = shared_counter();
	struct pair pairs[READERS];
	struct ibv_wc wc;
	int64_t took;

	allow_seconds(300);
	for (int i = 0; i < READERS; i++)
		pairs[i] = add_connection(&first);
	if (!fork_tied())
		stand_by(worst);
	/* So that all the requests are out before the first is answered. */
	host_netem(HOST_A, "delay 500ms limit 100000");
	for (int i = 0; i < READERS; i++)
		post_read(pairs[i].client, sink, source, IBV_SEND_SIGNALED);
	host_netem(HOST_A, "delay 0ms limit 100000");
	*worst = 0;
	took = now_ms();
	for (int i = 0; i < READERS; i++) {
		expect(wait_completion(first.client, &wc, 4 * PATIENCE_MS));
		expect_eq(wc.status, IBV_WC_SUCCESS);
	}
	took = now_ms() - took;
	usleep(10000);
	note("the Reads took %jd ms, and a bystander waited for at most %ld",
	     (intmax_t)took, *worst);
	expect_between(*worst, 0, took / 10);
}

static const struct test_case cases[] = {
	{ "idle-job", test_idle_job, 0 },
	{ "deregister", test_deregister, 0 },
	{ "many-readers", test_many_readers, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
