// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Messages that are complete at one end, and still on their way when it leaves. */
#include <rdma/rsocket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/cm/steps.h"
#include "lib/peer/network.h"

#define SIZE 8192
#define COUNT 32

static void send_all(struct end *end, int count)
{
	struct buffer *sources[COUNT];

	for (int i = 0; i < count; i++) {
		sources[i] = buffer_with(end, SIZE, i);
		post_send(end, sources[i], IBV_SEND_SIGNALED);
	}
	for (int i = 0; i < count; i++)
		expect_done(end, sources[i], IBV_WC_SEND);
}

static void expect_quiet_end(struct end *end)
{
	struct ibv_async_event event;

	expect_cm_event(end, RDMA_CM_EVENT_DISCONNECTED);
	expect(!wait_async_event(end, &event, 0));
	expect_eq(end_state(end), IBV_QPS_ERR);
}

static void test_destroy(void)
{
	struct pair pair = pair_connect(NULL);
	struct buffer *source = buffer_with(pair.client, SIZE, 9);
	struct buffer *target = buffer_new(pair.server, SIZE), *sinks[8];

	for (int i = 0; i < 8; i++)
		post_recv(pair.server,
			  sinks[i] = buffer_new(pair.server, SIZE));
	host_netem(HOST_A, "delay 100ms");
	send_all(pair.client, 8);
	post_write(pair.client, source, target, IBV_SEND_SIGNALED);
	expect_done(pair.client, source, IBV_WC_RDMA_WRITE);
	rdma_destroy_qp(pair.client->id);

	for (int i = 0; i < 8; i++)
		expect_received(pair.server, sinks[i], SIZE, i);
	expect_quiet_end(pair.server);
	expect_data(target, SIZE, 9);
}

/* The server takes no message until its answer to the last has completed. */
static void test_answered(void)
{
	struct buffer *sink, *answer;
	struct pair pair;

	network_sysctl(HOST_A, "tcp_wmem", "4096 1000000 1000000");
	pair = pair_connect(NULL);
	sink = buffer_new(pair.server, SIZE);
	answer = buffer_with(pair.server, 1, 1);
	host_netem(HOST_A, "delay 30ms");
	send_all(pair.client, COUNT);
	expect_ok(rdma_disconnect(pair.client->id));
	rdma_destroy_qp(pair.client->id);

	for (int i = 0; i < COUNT; i++) {
		struct ibv_wc wc;

		doing("message %d", i);
		post_recv(pair.server, sink);
		expect_received(pair.server, sink, SIZE, i);
		post_send(pair.server, answer, IBV_SEND_SIGNALED);
		expect(wait_completion(pair.server, &wc, PATIENCE_MS));
	}
	expect_quiet_end(pair.server);
}

/* As a sender of the last release does, once its data has been acknowledged. */
static void test_reset_behind_data(void)
{
	struct ibv_recv_wr wrs[COUNT], *bad;
	struct buffer *sinks[COUNT];
	struct pair pair;

	expect_ok(link_set(HOST_B, "receive_wait_ms", "60000"));
	network_sysctl(HOST_B, "tcp_rmem", "4096 4000000 4000000");
	pair = pair_connect(NULL);
	send_all(pair.client, COUNT);
	sleep_ms(300);
	host_output(HOST_A, "exec ss -tK dport :%u",
		    ntohs(rdma_get_dst_port(pair.client->id)));
	expect_cm_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	expect(!wait_cm_event(pair.server, QUIET_MS));

	/* All at once, so that there is more to deliver than one turn allows. */
	for (int i = 0; i < COUNT; i++) {
		sinks[i] = buffer_new(pair.server, SIZE);
		wrs[i] = (struct ibv_recv_wr){ (uintptr_t)sinks[i],
					       i < COUNT - 1 ? &wrs[i + 1] :
							       NULL,
					       sinks[i]->sge, 1 };
	}
	expect_ok(ibv_post_recv(pair.server->qp, wrs, &bad));
	for (int i = 0; i < COUNT; i++)
		expect_received(pair.server, sinks[i], SIZE, i);
	expect_async_event(pair.server, IBV_EVENT_QP_FATAL);
	expect_cm_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
}

static void write_and_close(const union address *to, const void *data,
			    size_t size)
{
	int fd;

	host_enter(HOST_A);
	fd = rsocket(AF_INET, SOCK_STREAM, 0);
	expect_ok(rconnect(fd, &to->any, sizeof(to->v4)));
	expect_eq(rsend(fd, data, size, 0), size);
	expect_ok(rclose(fd));
	_exit(0);
}

static void test_rsockets(void)
{
	union address address = host_address(HOST_B, AF_INET);
	static uint8_t sent[16384], got[sizeof(sent) + 1];
	int listener, fd, ready[2], status;
	size_t size = 0;
	ssize_t more;

	address.v4.sin_port = htons(PORT);
	pattern_fill(sent, sizeof(sent), 1);
	host_netem(HOST_A, "delay 100ms");
	expect_ok(pipe(ready));
	if (!fork_tied()) {
		expect(readable_by(ready[0], now_ms() + PATIENCE_MS));
		write_and_close(&address, sent, sizeof(sent));
	}
	host_enter(HOST_B);
	listener = rsocket(AF_INET, SOCK_STREAM, 0);
	expect_ok(rbind(listener, &address.any, sizeof(address.v4)));
	expect_ok(rlisten(listener, 1));
	expect_eq(write(ready[1], "", 1), 1);
	fd = raccept(listener, NULL, NULL);
	while ((more = rrecv(fd, got + size, sizeof(got) - size, 0)) > 0)
		size += more;
	expect_eq(size, sizeof(sent));
	expect_pattern(got, size, 1);
	expect_eq(more, 0);
	expect(wait(&status) > 0 && !status);
}

static const struct test_case cases[] = {
	{ "destroy", test_destroy, 0 },
	{ "answered", test_answered, 0 },
	{ "reset-behind-data", test_reset_behind_data, 0 },
	{ "rsockets", test_rsockets, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
