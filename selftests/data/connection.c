// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How a connection begins, and how a bad key or a disconnect ends it. */
#include <errno.h>

#include "lib/verbs.h"

#define SIZE 5000
#define BEHIND 3
/* With revision 2's own four bytes, the most that Linux peers can count. */
#define MOST_PRIVATE 251
/* What a REQ has room for, behind rdma_cm's own header. */
#define MOST_PRIVATE_ON_ROCE 56

enum {
	REQUEST_SEED,
	ANSWER_SEED
};

typedef void answer_fn(struct pair *pair, struct end_options options);

static struct end_options with_private_data(uint8_t size, uint64_t seed)
{
	static uint8_t data[UINT8_MAX];

	pattern_fill(data, size, seed);
	return (struct end_options){
		.private_data = size ? data : NULL,
		.private_size = size,
	};
}

static void expect_private_data(const struct cm_event *event, uint8_t size,
				uint64_t seed)
{
	/* ib_cm pads private data with zeros to its message's size. */
	if (links_are_roce())
		expect(event->private_size >= size);
	else
		expect_eq(event->private_size, size);
	for (int i = size; i < event->private_size; i++)
		expect_eq(event->private_data[i], 0);
	expect_pattern(event->private_data, size, seed);
}

static struct pair request_with(struct end *listener, uint8_t size)
{
	struct end_options options = with_private_data(size, REQUEST_SEED);
	struct pair pair = { .listener = listener };

	pair.client = end_resolve(HOST_A, rdma_get_local_addr(listener->id));
	end_create_qp(pair.client, &options);
	end_connect(pair.client);
	pair.server = end_take_request(listener);
	expect_private_data(&pair.server->event, size, REQUEST_SEED);
	return pair;
}

static void accept_with(struct pair *pair, struct end_options options)
{
	end_create_qp(pair->server, &options);
	end_accept(pair->server);
	expect_cm_event(pair->client, RDMA_CM_EVENT_ESTABLISHED);
	expect_cm_event(pair->server, RDMA_CM_EVENT_ESTABLISHED);
	end_greet(pair->client, pair->server);
}

static void reject_with(struct pair *pair, struct end_options options)
{
	expect_ok(rdma_reject(pair->server->id, options.private_data,
			      options.private_size));
	expect_cm_event(pair->client, RDMA_CM_EVENT_REJECTED);
}

static void exchange(struct end *listener, answer_fn *answer, uint8_t out,
		     uint8_t back)
{
	struct pair pair;

	doing("sending %u bytes, and %u in answer", out, back);
	pair = request_with(listener, out);
	answer(&pair, with_private_data(back, ANSWER_SEED));
	expect_private_data(&pair.client->event, back, ANSWER_SEED);
	end_destroy(pair.client);
	end_destroy(pair.server);
}

static void exchange_all_sizes(answer_fn *answer)
{
	static const uint8_t on_iwarp[] = { 0, 1, 4, 57, MOST_PRIVATE };
	static const uint8_t on_roce[] = { 0, 1, 4, 33, MOST_PRIVATE_ON_ROCE };
	const uint8_t *sizes = links_are_roce() ? on_roce : on_iwarp;
	struct end *listener = end_listen(HOST_B, test_arg());
	size_t count = ARRAY_SIZE(on_iwarp);

	for (size_t i = 0; i < count; i++)
		exchange(listener, answer, sizes[i], sizes[count - 1 - i]);
}

static void test_accept(void)
{
	exchange_all_sizes(accept_with);
}

static void test_reject(void)
{
	exchange_all_sizes(reject_with);
}

static void test_too_much_private_data(void)
{
	struct end *listener = end_listen(HOST_B, test_arg());
	struct end *client = end_resolve(HOST_A,
					 rdma_get_local_addr(listener->id));
	uint8_t data[MOST_PRIVATE + 1] = {};
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = sizeof(data),
	};

	end_create_qp(client, NULL);
	expect_eq(rdma_connect(client->id, &param), -1);
	expect_eq(errno, EINVAL);
}

/* Only in peer-to-peer mode (RFC 6581). */
static void test_server_first(void)
{
	struct pair pair =
		pair_connect(&(struct pair_options){ .no_greeting = true });

	end_greet(pair.server, pair.client);
}

/* A receive at each end, which nothing is ever sent to. */
static void post_spares(struct pair *pair, struct buffer **spares)
{
	spares[0] = buffer_new(pair->client, SIZE);
	spares[1] = buffer_new(pair->server, SIZE);
	post_recv(pair->client, spares[0]);
	post_recv(pair->server, spares[1]);
}

static void test_disconnect(void)
{
	struct pair pair = pair_connect(NULL);
	struct end *ends[] = { pair.client, pair.server };
	struct buffer *spares[2];

	post_spares(&pair, spares);
	expect_ok(rdma_disconnect(ends[test_arg()]->id));
	expect_cm_event(ends[!test_arg()], RDMA_CM_EVENT_DISCONNECTED);
	/* It may be closed already, and then this fails. */
	rdma_disconnect(ends[!test_arg()]->id);
	expect_cm_event(ends[test_arg()], RDMA_CM_EVENT_DISCONNECTED);
	for (int i = 0; i < 2; i++) {
		expect_status(ends[i], spares[i], IBV_WC_WR_FLUSH_ERR);
		expect_blank(spares[i]);
		buffer_free(spares[i]);
	}
	pair_destroy(&pair);
}

static struct ibv_send_wr with_bad_key(struct buffer *local,
				       const struct buffer *remote)
{
	struct ibv_send_wr wr = make_wr(test_arg(), local, remote,
					IBV_SEND_SIGNALED);

	wr.wr.rdma.rkey ^= 1;
	return wr;
}

/* Takes all of the client's completions: one for @spare, and @wr's in order. */
static void expect_failures(struct end *client, const struct ibv_send_wr *wr,
			    const struct buffer *spare)
{
	struct ibv_wc wc;

	while (wr || spare) {
		expect(wait_completion(client, &wc, PATIENCE_MS));
		if (wc.wr_id == (uintptr_t)spare) {
			expect_eq(wc.status, IBV_WC_WR_FLUSH_ERR);
			spare = NULL;
			continue;
		}
		expect(wr);
		expect_eq(wc.wr_id, wr->wr_id);
		/* A Write may complete before the peer has seen it. */
		expect(wc.status || wr->opcode == IBV_WR_RDMA_WRITE);
		wr = wr->next;
	}
}

static void test_bad_key(void)
{
	struct pair pair = pair_connect(NULL);
	struct buffer *remote = buffer_with(pair.server, SIZE, 1), *spares[2];
	struct buffer *local = buffer_with(pair.client, SIZE, 2),
		      *sinks[BEHIND];
	struct ibv_send_wr wrs[1 + BEHIND] = { with_bad_key(local, remote) };

	for (int i = 0; i < BEHIND; i++) {
		sinks[i] = buffer_new(pair.client, SIZE);
		wrs[i].next = &wrs[i + 1];
		wrs[i + 1] = make_wr(IBV_WR_RDMA_READ, sinks[i], remote,
				     IBV_SEND_SIGNALED);
	}
	post_spares(&pair, spares);
	post_wr(pair.client, *wrs);
	expect_failures(pair.client, wrs, spares[0]);
	expect_status(pair.server, spares[1], IBV_WC_WR_FLUSH_ERR);
	expect_eq(end_state(pair.client), IBV_QPS_ERR);
	expect_eq(end_state(pair.server), IBV_QPS_ERR);
	expect_data(remote, SIZE, 1);
	expect_data(local, SIZE, 2);
	for (int i = 0; i < BEHIND; i++)
		expect_blank(sinks[i]);
}

static void test_bad_key_is_named(void)
{
	struct pair pair = pair_connect(NULL);
	struct buffer *local = buffer_new(pair.client, SIZE);
	struct ibv_async_event event;

	post_wr(pair.client,
		with_bad_key(local, buffer_new(pair.server, SIZE)));
	if (test_arg() == IBV_WR_RDMA_READ) {
		expect_status(pair.client, local, IBV_WC_REM_ACCESS_ERR);
		return;
	}
	event = expect_async_event(pair.server, IBV_EVENT_QP_ACCESS_ERR);
	expect(event.element.qp == pair.server->qp);
}

static const struct test_case cases[] = {
	{ "rdma_cm/accept/ipv4", test_accept, AF_INET },
	{ "rdma_cm/accept/ipv6", test_accept, AF_INET6 },
	{ "rdma_cm/reject/ipv4", test_reject, AF_INET },
	{ "rdma_cm/reject/ipv6", test_reject, AF_INET6 },
	{ "rdma_cm/too-much-private-data", test_too_much_private_data,
	  AF_INET },
	{ "server-first", test_server_first, 0 },
	{ "rdma_cm/disconnect/client", test_disconnect, HOST_A },
	{ "rdma_cm/disconnect/server", test_disconnect, HOST_B },
	{ "bad-key/read", test_bad_key, IBV_WR_RDMA_READ },
	{ "bad-key/write", test_bad_key, IBV_WR_RDMA_WRITE },
	{ "bad-key/status", test_bad_key_is_named, IBV_WR_RDMA_READ },
	{ "bad-key/event", test_bad_key_is_named, IBV_WR_RDMA_WRITE },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
