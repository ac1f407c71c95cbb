// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Entries and indices that the provider would never write. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "lib/raw.h"

#define SEED 6
#define SLOTS 64
#define RACES 100

static struct pair pair;
static struct buffer *source, *sink;

static void start(struct end_options client, struct end_options server)
{
	pair = suspect_connect(
		&(struct pair_options){ .client = client, .server = server });
	source = buffer_with(pair.client, SIZE, SEED);
	sink = buffer_new(pair.server, 2 * SIZE);
}

static void start_with_srq(bool srq)
{
	start((struct end_options){},
	      (struct end_options){ .srq_wr = srq ? SLOTS : 0 });
}

static void expect_nothing_moved(void)
{
	expect_only_broken(&pair);
	expect_data(source, SIZE, SEED);
	expect_blank(sink);
}

static void fill_with_garbage(struct weft_ring *ring, uint64_t seed)
{
	pattern_fill(weft_ring_entry(ring, 0), SLOTS * ring->stride, seed);
}

/* Each entry completes once, under the wr_id that it happens to have. */
static void expect_refused(struct end *end, struct weft_ring *ring,
			   uint32_t count, enum ibv_wc_status status)
{
	for (uint32_t left = count; left; left--) {
		void **wr_id = weft_ring_entry(ring, ring->header->head - left);

		expect_status(end, *wr_id,
			      left == count ? status : IBV_WC_WR_FLUSH_ERR);
	}
	expect_nothing_moved();
	expect_no_completion(end, 0);
}

static void garbage_sends(void)
{
	start_with_srq(false);
	fill_with_garbage(send_ring(pair.client), SEED);
	submit(pair.client, SLOTS);
	expect_refused(pair.client, send_ring(pair.client), SLOTS,
		       IBV_WC_LOC_QP_OP_ERR);
}

/* Well enough formed for the keys and addresses to be looked at. */
static void garbage_operands(void)
{
	struct weft_send_entry *entry;
	enum ibv_wc_status status;

	for (int opcode = 0; opcode < WEFT_WR_USER_END; opcode++) {
		doing("opcode %d", opcode);
		start_with_srq(false);
		entry = draft(pair.client, 0, opcode, source, sink);
		fill_with_garbage(send_ring(pair.client), SEED + opcode);
		entry->opcode = opcode;
		entry->flags = 0;
		entry->reserved = 0;
		entry->count = 1;
		entry->remote_addr &= ~7ULL;
		entry->sge[0].length = sizeof(uint64_t);
		submit(pair.client, 1);

		if (opcode == WEFT_WR_LOCAL_INV || opcode == WEFT_WR_BIND_MW)
			status = IBV_WC_MW_BIND_ERR;
		else if (opcode >= WEFT_WR_READ && opcode <= WEFT_WR_FETCH_ADD)
			status = IBV_WC_REM_ACCESS_ERR;
		else
			status = IBV_WC_LOC_PROT_ERR;
		expect_refused(pair.client, send_ring(pair.client), 1, status);
	}
}

static void garbage_receives(bool srq, bool well_formed)
{
	struct weft_recv_entry *entry;
	struct weft_ring *ring;
	/* An SRQ's other entries are not this QP's to flush. */
	uint32_t count = srq ? 1 : SLOTS;

	start_with_srq(srq);
	ring = &recv_queue(pair.server)->ring;
	fill_with_garbage(ring, SEED);
	entry = weft_ring_entry(ring, ring->header->head);
	if (well_formed) {
		entry->count = 1;
		entry->sge[0].length |= SIZE;
	}
	weft_ring_publish(ring, ring->header->head + count);
	post_send(pair.client, source, 0);
	expect_refused(pair.server, ring, count,
		       well_formed ? IBV_WC_LOC_PROT_ERR :
				     IBV_WC_LOC_QP_OP_ERR);
}

static void garbage_in_rq(void)
{
	garbage_receives(false, test_arg());
}

static void garbage_in_srq(void)
{
	garbage_receives(true, test_arg());
}

static void kernel_opcode(void)
{
	start_with_srq(false);
	draft(pair.client, 0, test_arg(), source, sink);
	submit(pair.client, 1);
	expect_refused(pair.client, send_ring(pair.client), 1,
		       IBV_WC_LOC_QP_OP_ERR);
}

static void zero_lkey(void)
{
	start_with_srq(false);
	draft(pair.client, 0, test_arg(), source, sink)->sge[0].lkey = 0;
	submit(pair.client, 1);
	expect_refused(pair.client, send_ring(pair.client), 1,
		       IBV_WC_LOC_PROT_ERR);
}

static void zero_receive_key(void)
{
	start_with_srq(false);
	sink->sge[0].lkey = 0;
	post_recv(pair.server, sink);
	post_send(pair.client, source, 0);
	expect_status(pair.server, sink, IBV_WC_LOC_PROT_ERR);
	expect_nothing_moved();
}

static void zero_rkey(void)
{
	start_with_srq(false);
	draft(pair.client, 0, WEFT_WR_WRITE, source, sink)->rkey = 0;
	submit(pair.client, 1);
	expect_async_event(pair.server, IBV_EVENT_QP_ACCESS_ERR);
	expect_nothing_moved();
}

static void expect_fatal(struct end *end)
{
	expect(expect_async_event(end, IBV_EVENT_QP_FATAL).element.qp ==
	       end->qp);
	expect_nothing_moved();
}

static void forged_send_head(void)
{
	start_with_srq(false);
	draft(pair.client, 0, WEFT_WR_WRITE, source, sink);
	submit(pair.client, test_arg());
	expect_fatal(pair.client);
	expect_no_completion(pair.client, 0);
}

static void forged_receive_head(bool srq)
{
	start_with_srq(srq);
	post_recv(pair.server, sink);
	recv_queue(pair.server)->ring.header->head += test_arg() - 1;
	post_send(pair.client, source, 0);
	expect_fatal(pair.server);
	expect_no_completion(pair.server, 0);
}

static void forged_rq_head(void)
{
	forged_receive_head(false);
}

static void forged_srq_head(void)
{
	forged_receive_head(true);
}

static void forged_cq_tail(void)
{
	struct weft_ring_header *header;
	uint32_t head;

	start((struct end_options){ .cq_size = SLOTS }, (struct end_options){});
	header = completion_ring(pair.client)->header;
	head = header->head;
	header->tail = head + test_arg();
	draft(pair.client, 0, WEFT_WR_WRITE, source, sink)->count = 0;
	submit(pair.client, 1);
	expect(expect_async_event(pair.client, IBV_EVENT_CQ_ERR).element.cq ==
	       pair.client->cq);
	expect_fatal(pair.client);
	expect_eq(header->head, head);
}

/* The racer writes only legal values until it is told to be hostile. */
static bool hostile;

static void *race(void *rewrite)
{
	for (;;) {
		bool illegal = load_acquire(&hostile);

		for (int i = 0; i < 1000; i++)
			((void (*)(uint32_t, bool))rewrite)(random(), illegal);
		sched_yield();
	}
	return NULL;
}

static void start_racer(void (*rewrite)(uint32_t dice, bool illegal))
{
	pthread_t thread;

	srandom(SEED);
	expect_ok(pthread_create(&thread, NULL, race, rewrite));
}

/* The values differ in one byte, so that a torn copy is one of them too. */
static void rewrite_send(uint32_t dice, bool illegal)
{
	struct weft_send_entry *entry = weft_ring_entry(send_ring(pair.client),
							0);

	store_release(&entry->sge[0].length, dice & 1 ? SIZE : SIZE / 2);
	store_release(&entry->count, illegal && dice & 2 ? 0xff01 : 1);
}

static void rewrite_receive(uint32_t dice, bool illegal)
{
	struct weft_recv_entry *entry =
		weft_ring_entry(&recv_queue(pair.server)->ring, 0);

	store_release(&entry->sge[0].length, dice & 1 ? SIZE : SIZE * 2);
	store_release(&entry->count, illegal && dice & 2 ? 0xff01 : 1);
}

/* Returns false once @raced has refused an entry. */
static bool send_in_race(struct end *raced)
{
	struct ibv_wc sent, received;

	buffer_blank(sink);
	post_recv(pair.server, sink);
	post_send(pair.client, source, IBV_SEND_SIGNALED);
	expect(wait_completion(pair.client, &sent, PATIENCE_MS));
	expect(wait_completion(pair.server, &received, PATIENCE_MS));
	if (received.status) {
		expect_eq((raced == pair.client ? sent : received).status,
			  IBV_WC_LOC_QP_OP_ERR);
		return false;
	}
	expect_eq(sent.status, IBV_WC_SUCCESS);
	expect(sent.byte_len == SIZE || sent.byte_len == SIZE / 2);
	expect_eq(received.byte_len, sent.byte_len);
	expect_data(sink, sent.byte_len, SEED);
	return true;
}

static void racing_entries(void)
{
	struct end *raced;

	start((struct end_options){ .send_wr = 1 },
	      (struct end_options){ .recv_wr = 1 });
	raced = test_arg() ? pair.server : pair.client;
	start_racer(test_arg() ? rewrite_receive : rewrite_send);
	for (int i = 0; i < RACES; i++)
		expect(send_in_race(raced));
	store_release(&hostile, true);
	doing("waiting for the kernel to meet a bad count");
	while (send_in_race(raced))
		;
	expect_nothing_moved();
}

static void rewrite_indices(uint32_t dice, bool illegal)
{
	struct weft_ring_header *headers[] = {
		send_ring(pair.client)->header,
		recv_queue(pair.client)->ring.header,
		completion_ring(pair.client)->header,
	};
	struct weft_ring_header *header = headers[dice % ARRAY_SIZE(headers)];

	store_release(&header->wake, dice);
	if (illegal)
		store_release(dice & 8 ? &header->head : &header->tail, dice);
	else
		store_release(&headers[0]->head,
			      load_acquire(&headers[0]->tail) + SLOTS);
}

static void ring_and_yield(void)
{
	expect_ok(doorbell(pair.client->qp->context, WEFT_RING_SEND,
			   pair.client->qp->qp_num));
	sched_yield();
}

static void racing_indices(void)
{
	start_with_srq(false);
	for (int i = 0; i < SLOTS; i++)
		draft(pair.client, i, WEFT_WR_WRITE, source, sink)->flags = 0;
	start_racer(rewrite_indices);
	while (load_acquire(&send_ring(pair.client)->header->tail) < 4 * SLOTS)
		ring_and_yield();
	expect_eq(end_state(pair.client), IBV_QPS_RTS);
	store_release(&hostile, true);
	doing("waiting for the kernel to meet a bad index");
	while (end_state(pair.client) == IBV_QPS_RTS)
		ring_and_yield();
	expect_only_broken(&pair);
	expect_data(sink, SIZE, SEED);
}

static const struct test_case cases[] = {
	{ "garbage/sends", garbage_sends, 0 },
	{ "garbage/send-operands", garbage_operands, 0 },
	{ "garbage/receives", garbage_in_rq, false },
	{ "garbage/receive-operands", garbage_in_rq, true },
	{ "garbage/srq", garbage_in_srq, false },
	{ "garbage/srq-operands", garbage_in_srq, true },
	{ "kernel-only/read-and-invalidate", kernel_opcode, WEFT_WR_USER_END },
	{ "kernel-only/register", kernel_opcode, WEFT_WR_USER_END + 1 },
	{ "stag-zero/write-source", zero_lkey, WEFT_WR_WRITE },
	{ "stag-zero/read-sink", zero_lkey, WEFT_WR_READ },
	{ "stag-zero/receive", zero_receive_key, 0 },
	{ "stag-zero/remote", zero_rkey, 0 },
	{ "forged/sq-head-ahead", forged_send_head, SLOTS + 1 },
	{ "forged/sq-head-behind", forged_send_head, -1 },
	{ "forged/rq-head-ahead", forged_rq_head, SLOTS + 1 },
	{ "forged/rq-head-behind", forged_rq_head, -1 },
	{ "forged/srq-head-ahead", forged_srq_head, SLOTS + 1 },
	{ "forged/srq-head-behind", forged_srq_head, -1 },
	{ "forged/cq-tail-ahead", forged_cq_tail, 1 },
	{ "forged/cq-tail-behind", forged_cq_tail, -SLOTS },
	{ "racing/sends", racing_entries, false },
	{ "racing/receives", racing_entries, true },
	{ "racing/indices", racing_indices, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
