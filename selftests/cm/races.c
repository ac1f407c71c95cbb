// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Two threads of one program, each undoing what the other relies on. */
#include <pthread.h>

#include "lib/cm/steps.h"

#define ROUNDS 60
#define SIZE 60000

static pthread_barrier_t start_line;

static pthread_t start_rival(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	expect_ok(pthread_barrier_init(&start_line, NULL, 2));
	expect_ok(pthread_create(&thread, NULL, run, argument));
	pthread_barrier_wait(&start_line);
	return thread;
}

static void *disconnect(void *id)
{
	pthread_barrier_wait(&start_line);
	rdma_disconnect(id);
	return NULL;
}

/* The id forgets its QP first, so that only the kernel can trip over it. */
static void test_disconnect_and_destroy(void)
{
	allow_seconds(600);
	for (int round = 0; round < ROUNDS; round++) {
		struct pair pair = pair_connect(NULL);
		pthread_t rival;

		pair.client->id->qp = NULL;
		rival = start_rival(disconnect, pair.client->id);
		expect_ok(ibv_destroy_qp(pair.client->qp));
		expect_ok(pthread_join(rival, NULL));
		expect_cm_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
		pair_destroy(&pair);
	}
}

struct binder {
	struct end *end;
	struct ibv_mw *mw;
	struct ibv_mr mr; /* a copy, which keeps the old keys */
	int binds;
	bool bound;
};

static void *bind_window(void *argument)
{
	struct binder *binder = argument;
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { &binder->mr, (uintptr_t)binder->mr.addr, 1,
			       IBV_ACCESS_REMOTE_READ },
	};
	struct ibv_wc wc;

	pthread_barrier_wait(&start_line);
	for (int i = 0; i < binder->binds; i++) {
		expect_ok(ibv_bind_mw(binder->end->qp, binder->mw, &bind));
		expect(wait_completion(binder->end, &wc, PATIENCE_MS));
		binder->bound = wc.status == IBV_WC_SUCCESS;
	}
	return NULL;
}

static struct buffer *bindable(struct end *end, size_t size)
{
	return buffer_create(end, (struct layout){
					  .size = size,
					  .access = IBV_ACCESS_LOCAL_WRITE |
						    IBV_ACCESS_REMOTE_WRITE |
						    IBV_ACCESS_MW_BIND,
				  });
}

static struct binder new_binder(struct end *end, struct buffer *region,
				int binds)
{
	return (struct binder){
		.end = end,
		.mw = expect_ptr(ibv_alloc_mw(end->pd, IBV_MW_TYPE_1)),
		.mr = *region->mr,
		.binds = binds,
	};
}

/* If both won, the window would keep the old keys alive. */
static void test_bind_and_reregister(void)
{
	allow_seconds(600);
	for (int round = 0; round < ROUNDS / 4; round++) {
		struct pair pair = pair_connect(NULL);
		struct buffer *region = bindable(pair.client, 1 << 20);
		struct binder binder = new_binder(pair.client, region, 1);
		pthread_t rival = start_rival(bind_window, &binder);
		bool replaced = !ibv_rereg_mr(region->mr,
					      IBV_REREG_MR_CHANGE_ACCESS, NULL,
					      NULL, 0, IBV_ACCESS_LOCAL_WRITE);

		expect_ok(pthread_join(rival, NULL));
		expect(replaced != binder.bound);
	}
}

static void test_bind_and_copy(void)
{
	struct pair pair = pair_connect(NULL);
	struct buffer *region = bindable(pair.server, SIZE);
	struct binder binder = new_binder(pair.server, region, ROUNDS * 20);
	struct buffer *source = buffer_with(pair.client, SIZE, 1);
	pthread_t rival = start_rival(bind_window, &binder);

	allow_seconds(600);
	for (int round = 0; round < ROUNDS; round++) {
		post_write(pair.client, source, region, IBV_SEND_SIGNALED);
		expect_done(pair.client, source, IBV_WC_RDMA_WRITE);
	}
	expect_ok(pthread_join(rival, NULL));
	expect(binder.bound);
	end_greet(pair.client, pair.server);
	expect_data(region, SIZE, 1);
}

/* rdma_cm lets both have the port, but only one of them is iWARP's. */
static void test_port_spaces(void)
{
	union address server = host_address(HOST_B, AF_INET);
	struct end *squatter = end_new(HOST_B);
	struct pair pair;

	expect_ok(rdma_create_id(squatter->id->channel, &squatter->id, squatter,
				 RDMA_PS_IB));
	listen_at(squatter, "0.0.0.0");
	pair.listener = listen_at(end_new(HOST_B), "0.0.0.0");
	server.v4.sin_port = htons(PORT);
	pair.client = prepare_client(&server.any, NULL);
	end_connect(pair.client);
	pair.server = end_take_request(pair.listener);
	accept_request(&pair, NULL);
	expect(!wait_cm_event(squatter, QUIET_MS));
}

static const struct test_case cases[] = {
	{ "disconnect-and-destroy", test_disconnect_and_destroy, 0 },
	{ "bind-and-reregister", test_bind_and_reregister, 0 },
	{ "bind-and-copy", test_bind_and_copy, 0 },
	{ "port-spaces", test_port_spaces, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
