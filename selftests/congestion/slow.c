// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A slow link fails no QP, and a slow consumer draws no flood. */
#include <stdlib.h>

#include "lib/rendezvous_checks.h"

#define CROWD 200
#define CROWD_MS 15000
#define WRITE_SIZE (64 << 10)
#define REPOST_US 100

struct writer {
	struct end *end;
	struct buffer *source, *sink;
	int64_t posted;
	int writes;
};

/* 256 KiB are 173 packets, provided that each is a single segment. */
static void slow_the_port(void)
{
	host_run(HOST_A,
		 "ip link set $dev_a gso_max_segs 1 && tc -n $ns_switch qdisc add dev to-b root netem rate 50mbit limit 173");
	host_defer(HOST_A,
		   "ip link set $dev_a gso_max_segs 65535 && tc -n $ns_switch qdisc delete dev to-b root");
}

static void write_next(struct writer *writer)
{
	struct ibv_send_wr wr = make_wr(IBV_WR_RDMA_WRITE, writer->source,
					writer->sink, IBV_SEND_SIGNALED);

	wr.wr_id = (uintptr_t)writer;
	buffer_fill(writer->source, ++writer->writes);
	writer->posted = now_ms();
	post_wr(writer->end, wr);
}

static void add_writer(struct writer *writer, struct end_options options[2])
{
	struct end *ends[2];

	for (enum host host = HOST_A; host <= HOST_B; host++) {
		ends[host] = end_open(host, &options[host]);
		options[host].share = options[host].share ?: ends[host];
	}
	for (enum host host = HOST_A; host <= HOST_B; host++) {
		struct ibv_qp_attr path = path_to(ends[host], ends[!host],
						  AF_INET);

		path.timeout = 14;
		move(ends[host], path, IBV_QPS_RTS);
	}
	writer->end = ends[HOST_A];
	writer->source = buffer_new(ends[HOST_A], WRITE_SIZE);
	writer->sink = buffer_new(ends[HOST_B], WRITE_SIZE);
}

static void test_slow_link(void)
{
	struct end_options options[2] = { { .send_wr = 1, .cq_size = CROWD } };
	static struct writer writers[CROWD];
	int64_t stop, longest = 0;
	int writes = 0;

	allow_seconds(180);
	for (int i = 0; i < CROWD; i++)
		add_writer(&writers[i], options);
	slow_the_port();
	stop = now_ms() + CROWD_MS;
	for (int i = 0; i < CROWD; i++)
		write_next(&writers[i]);
	for (int busy = CROWD; busy; writes++) {
		struct writer *writer;
		struct ibv_wc wc;
		int64_t took;

		expect(wait_completion(writers[0].end, &wc, PATIENCE_MS));
		writer = (struct writer *)(uintptr_t)wc.wr_id;
		took = now_ms() - writer->posted;
		doing("checking a Write that took %jd ms", (intmax_t)took);
		expect_eq(wc.status, IBV_WC_SUCCESS);
		expect_data(writer->sink, WRITE_SIZE, writer->writes);
		longest = took > longest ? took : longest;
		if (now_ms() < stop)
			write_next(writer);
		else
			busy--;
	}
	note("%d Writes, of which the slowest took %jd ms", writes,
	     (intmax_t)longest);
	host_run(HOST_A,
		 "tc -n $ns_switch -s qdisc show dev to-b | grep -q 'dropped [1-9]'");
}

static const struct stream {
	size_t size;
	int depth, receives, count;
	const char *netem;
} streams[] = {
	{ 4096, 128, 16, 1024, NULL },
	{ 65536, 64, 4, 256, NULL },
	{ 64, 1024, 16, 3072, NULL },
	/* All at once, so that the first RNR NAK wastes as much as it can. */
	{ 4096, 128, 1, 128, "delay 2ms" },
};

static void test_slow_consumer(void)
{
	const struct stream *stream = &streams[test_arg()];
	struct pair pair = pair_meet(
		&(struct pair_options){ .client.send_wr = stream->depth });
	struct buffer *source = buffer_with(pair.client, stream->size, 1);
	struct buffer *sink = buffer_new(pair.server, stream->size);
	long payload = stream->size * stream->count;
	long sent = -link_counter(HOST_A, "sent_bytes");
	long waits = -link_counter(HOST_B, "receive_waits");

	if (stream->netem)
		host_netem(HOST_A, stream->netem);
	for (int i = 0; i < stream->receives; i++)
		post_recv(pair.server, sink);
	for (int i = 0; i < stream->depth; i++)
		post_send(pair.client, source, IBV_SEND_SIGNALED);
	for (int i = 0; i < stream->count; i++) {
		expect_received(pair.server, sink, stream->size, 1);
		expect_done(pair.client, source, IBV_WC_SEND);
		if (i + stream->depth < stream->count)
			post_send(pair.client, source, IBV_SEND_SIGNALED);
		usleep(REPOST_US);
		post_recv(pair.server, sink);
	}
	sent += link_counter(HOST_A, "sent_bytes");
	waits += link_counter(HOST_B, "receive_waits");
	note("%.2f times the payload was sent, with %ld RNR NAKs",
	     (double)sent / payload, waits);
	expect(waits > 0);
	expect_between(sent, payload, 3 * payload);
}

static const struct test_case cases[] = {
	{ "link", test_slow_link, 0 },
	{ "consumer/4K", test_slow_consumer, 0 },
	{ "consumer/64K", test_slow_consumer, 1 },
	{ "consumer/64", test_slow_consumer, 2 },
	{ "consumer/one-burst", test_slow_consumer, 3 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
