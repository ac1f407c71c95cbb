// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a request's flags promise, and what a completion says of others. */
#include <unistd.h>

#include "lib/verbs.h"

#define DELAY "delay 30ms"
/* How long to wait for something that must not happen. */
#define QUIET_MS 300
#define BURST 24
#define SIZE 20011

/* Where a Send or Write, whichever the case is about, is to land. */
static struct buffer *new_sink(struct pair *pair, size_t size)
{
	struct buffer *sink = buffer_new(pair->server, size);

	if (test_arg() == IBV_WR_SEND)
		post_recv(pair->server, sink);
	return sink;
}

static void post_out(struct pair *pair, struct buffer *source,
		     struct buffer *sink, unsigned int flags)
{
	post_wr(pair->client, make_wr(test_arg(), source, sink, flags));
}

static void expect_out_done(struct pair *pair, struct buffer *source)
{
	bool send = test_arg() == IBV_WR_SEND;

	expect_done(pair->client, source,
		    send ? IBV_WC_SEND : IBV_WC_RDMA_WRITE);
}

/* Sink i holds pattern i. The client has no completion left to take. */
static void expect_delivered(struct pair *pair, struct buffer **sinks,
			     int count)
{
	if (test_arg() != IBV_WR_SEND)
		end_greet(pair->client, pair->server);
	for (int i = 0; i < count; i++) {
		doing("checking message %d", i);
		if (test_arg() == IBV_WR_SEND)
			expect_received(pair->server, sinks[i], sinks[i]->size,
					i);
		else
			expect_data(sinks[i], sinks[i]->size, i);
	}
}

/* Inline bytes need no key, and are the caller's again when the post returns. */
static void test_inline(void)
{
	struct pair pair = pair_connect(&(struct pair_options){
		.client = { .inline_bytes = 64, .sge = 3 },
	});
	size_t most = pair.client->cap.max_inline_data;
	struct buffer *sources[BURST], *sinks[BURST];

	expect(most >= 64);
	for (int i = 0; i < BURST; i++) {
		struct layout layout = { .offset = i, .pieces = i % 3 + 1 };

		layout.size = 1 + (most - 1) * i / (BURST - 1);
		sources[i] = buffer_create(pair.client, layout);
		sinks[i] = new_sink(&pair, layout.size);
		buffer_fill(sources[i], i);
		for (int piece = 0; piece < layout.pieces; piece++)
			sources[i]->sge[piece].lkey = 0xbad;
	}
	for (int i = 0; i < BURST; i++) {
		post_out(&pair, sources[i], sinks[i],
			 IBV_SEND_INLINE | IBV_SEND_SIGNALED);
		buffer_blank(sources[i]);
	}
	for (int i = 0; i < BURST; i++)
		expect_out_done(&pair, sources[i]);
	expect_delivered(&pair, sinks, BURST);
}

/* The queue is short, so one completion must free the slots before it. */
static void test_unsignalled(void)
{
	struct pair pair =
		pair_connect(&(struct pair_options){ .client.send_wr = 4 });
	struct buffer *sinks[BURST];

	for (int i = 0; i < BURST; i++) {
		struct buffer *source = buffer_with(pair.client, 100 + i, i);
		bool signalled = i % 4 == 3;

		sinks[i] = new_sink(&pair, source->size);
		post_out(&pair, source, sinks[i],
			 signalled ? IBV_SEND_SIGNALED : 0);
		if (signalled)
			expect_out_done(&pair, source);
	}
	expect_delivered(&pair, sinks, BURST);
	expect_no_completion(pair.client, QUIET_MS);
}

static void test_signal_all(void)
{
	struct pair pair = pair_connect(
		&(struct pair_options){ .client.signal_all = true });
	struct buffer *source = buffer_with(pair.client, SIZE, 0);
	struct buffer *sink = new_sink(&pair, SIZE);

	post_out(&pair, source, sink, 0);
	expect_out_done(&pair, source);
	expect_delivered(&pair, &sink, 1);
}

/* A fenced request forwards what a slow Read before it has yet to fetch. */
static void test_fence(void)
{
	struct pair pair = pair_connect(NULL);
	struct buffer *origin = buffer_with(pair.server, SIZE, 0);
	struct buffer *relay = buffer_new(pair.client, SIZE);
	struct buffer *sink = new_sink(&pair, SIZE);

	host_netem(HOST_B, DELAY);
	post_read(pair.client, relay, origin, 0);
	post_out(&pair, relay, sink, IBV_SEND_FENCE | IBV_SEND_SIGNALED);
	expect_out_done(&pair, relay);
	expect_delivered(&pair, &sink, 1);
}

static void test_solicited(void)
{
	struct pair pair =
		pair_connect(&(struct pair_options){ .no_greeting = true });
	struct buffer *sinks[] = { new_sink(&pair, SIZE),
				   new_sink(&pair, SIZE) };

	expect_ok(ibv_req_notify_cq(pair.server->cq, true));
	post_send(pair.client, buffer_with(pair.client, SIZE, 0), 0);
	expect(!wait_cq_event(pair.server, QUIET_MS));
	post_send(pair.client, buffer_with(pair.client, SIZE, 1),
		  IBV_SEND_SOLICITED);
	expect(wait_cq_event(pair.server, PATIENCE_MS));
	expect_delivered(&pair, sinks, 2);
}

/*
 * The poster makes no further call, not even a poll, so only the kernel's own
 * timer can send what it has held back. Every length of burst has its turn.
 */
static void test_forgotten(void)
{
	struct pair pair = pair_connect(&(struct pair_options){
		.client.send_wr = BURST * BURST,
	});
	struct buffer *source = buffer_with(pair.client, 1, 0);
	struct buffer *sink = buffer_new(pair.server, 1);
	volatile uint8_t *mark = sink->data;
	uint8_t serial = 0;

	for (int length = 1; length <= BURST; length++) {
		int64_t deadline = now_ms() + PATIENCE_MS;
		struct buffer *last = buffer_new(pair.client, 1);

		doing("a burst of %d", length);
		*source->data = 0;
		*last->data = ++serial;
		for (int i = 1; i < length; i++)
			post_write(pair.client, source, sink, 0);
		post_write(pair.client, last, sink, 0);
		while (*mark != serial && now_ms() < deadline)
			usleep(1000);
		expect_eq(*mark, serial);
	}
}

/* The delay keeps the bytes inside TCP long after they have completed. */
static void reuse(bool own_completion, const char *impairment)
{
	struct pair pair = pair_connect(NULL);
	struct buffer *source = buffer_new(pair.client, SIZE), *sinks[BURST];
	struct buffer *marker = buffer_with(pair.client, 1, 0);
	struct buffer *marker_sink = buffer_new(pair.server, 1);

	for (int i = 0; i < BURST; i++)
		sinks[i] = new_sink(&pair, SIZE);
	host_netem(HOST_A, impairment);
	for (int i = 0; i < BURST; i++) {
		buffer_fill(source, i);
		if (own_completion) {
			post_out(&pair, source, sinks[i], IBV_SEND_SIGNALED);
			expect_out_done(&pair, source);
			continue;
		}
		post_out(&pair, source, sinks[i], 0);
		post_write(pair.client, marker, marker_sink, IBV_SEND_SIGNALED);
		expect_done(pair.client, marker, IBV_WC_RDMA_WRITE);
	}
	buffer_blank(source);
	expect_delivered(&pair, sinks, BURST);
}

static void test_reuse_own(void)
{
	reuse(true, DELAY);
}

static void test_reuse_later(void)
{
	reuse(false, DELAY);
}

static void test_reuse_lossy(void)
{
	reuse(false, "delay 2ms loss 10%");
}

/* With many more Reads than any case allows to be outstanding. */
static const struct {
	enum ibv_wr_opcode request;
	enum ibv_wc_opcode completion;
} mix[] = {
	{ IBV_WR_RDMA_READ, IBV_WC_RDMA_READ },
	{ IBV_WR_RDMA_READ, IBV_WC_RDMA_READ },
	{ IBV_WR_RDMA_READ, IBV_WC_RDMA_READ },
	{ IBV_WR_SEND, IBV_WC_SEND },
	{ IBV_WR_RDMA_READ, IBV_WC_RDMA_READ },
	{ IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE },
	{ IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE },
};

#define MIX_LENGTH (6 * ARRAY_SIZE(mix))

struct pipeline {
	struct end *from, *to;
	struct buffer *local[MIX_LENGTH], *remote[MIX_LENGTH];
	struct ibv_send_wr wrs[MIX_LENGTH];
};

static uint64_t pipeline_seed(const struct pipeline *line, size_t i)
{
	return line->from->host * MIX_LENGTH + i;
}

static void pipeline_prepare(struct pipeline *line)
{
	for (size_t i = 0; i < MIX_LENGTH; i++) {
		enum ibv_wr_opcode opcode = mix[i % ARRAY_SIZE(mix)].request;
		size_t size = i % 5 ? 1 + i * i : 150001;

		line->local[i] = buffer_new(line->from, size);
		line->remote[i] = buffer_new(line->to, size);
		buffer_fill(opcode == IBV_WR_RDMA_READ ? line->remote[i] :
							 line->local[i],
			    pipeline_seed(line, i));
		if (opcode == IBV_WR_SEND)
			post_recv(line->to, line->remote[i]);
		line->wrs[i] = make_wr(opcode, line->local[i], line->remote[i],
				       IBV_SEND_SIGNALED);
		if (i)
			line->wrs[i - 1].next = &line->wrs[i];
	}
}

/* The end's CQ mixes its own requests, in order, with the peer's Sends. */
static void pipeline_reap(const struct pipeline *line)
{
	size_t done = 0, total = MIX_LENGTH + MIX_LENGTH / ARRAY_SIZE(mix);
	struct ibv_wc wc;

	for (size_t i = 0; i < total; i++) {
		expect(wait_completion(line->from, &wc, PATIENCE_MS));
		expect_eq(wc.status, IBV_WC_SUCCESS);
		if (wc.opcode == IBV_WC_RECV)
			continue;
		expect(done < MIX_LENGTH);
		expect_eq(wc.wr_id, line->wrs[done].wr_id);
		expect_eq(wc.opcode, mix[done % ARRAY_SIZE(mix)].completion);
		expect_data(line->local[done], line->local[done]->size,
			    pipeline_seed(line, done));
		done++;
	}
	expect_eq(done, MIX_LENGTH);
}

static void pipeline_check_remote(const struct pipeline *line)
{
	end_greet(line->from, line->to);
	for (size_t i = 0; i < MIX_LENGTH; i++)
		expect_data(line->remote[i], line->remote[i]->size,
			    pipeline_seed(line, i));
}

static void test_pipeline(void)
{
	struct end_options depth = { .ord = test_arg(), .ird = test_arg() };
	struct pair pair = pair_connect(
		&(struct pair_options){ .client = depth, .server = depth });
	struct pipeline out = { .from = pair.client, .to = pair.server };
	struct pipeline back = { .from = pair.server, .to = pair.client };

	pipeline_prepare(&out);
	pipeline_prepare(&back);
	post_wr(out.from, *out.wrs);
	post_wr(back.from, *back.wrs);
	pipeline_reap(&out);
	pipeline_reap(&back);
	pipeline_check_remote(&out);
	pipeline_check_remote(&back);
}

static const struct test_case cases[] = {
	{ "inline/send", test_inline, IBV_WR_SEND },
	{ "inline/write", test_inline, IBV_WR_RDMA_WRITE },
	{ "unsignalled/send", test_unsignalled, IBV_WR_SEND },
	{ "unsignalled/write", test_unsignalled, IBV_WR_RDMA_WRITE },
	{ "signal-all", test_signal_all, IBV_WR_SEND },
	{ "fence/send", test_fence, IBV_WR_SEND },
	{ "fence/write", test_fence, IBV_WR_RDMA_WRITE },
	{ "solicited", test_solicited, IBV_WR_SEND },
	{ "forgotten", test_forgotten, IBV_WR_RDMA_WRITE },
	{ "reuse/own/send", test_reuse_own, IBV_WR_SEND },
	{ "reuse/own/write", test_reuse_own, IBV_WR_RDMA_WRITE },
	{ "reuse/later/send", test_reuse_later, IBV_WR_SEND },
	{ "reuse/later/write", test_reuse_later, IBV_WR_RDMA_WRITE },
	{ "reuse/lossy/send", test_reuse_lossy, IBV_WR_SEND },
	{ "pipeline/depth-1", test_pipeline, 1 },
	{ "pipeline/depth-3", test_pipeline, 3 },
	{ "pipeline/depth-16", test_pipeline, 16 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
