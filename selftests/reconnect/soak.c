// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Every opcode on 64 pairs, in both directions, while their connections are reset
 * at random bytes. WEFT_SEED chooses other requests and bytes.
 */
#include <stdlib.h>

#include "lib/relay.h"
#include "lib/rendezvous_checks.h"

#define PAIRS 64
#define RESETS 1000
#define DEPTH 8
#define RECEIVES 2
#define LONGEST 12000
#define SOURCE_SEED 7
#define IS_RECEIVE 1

enum window_state {
	UNBOUND,
	BOUND,
	CHANGING
};

struct request {
	enum ibv_wr_opcode opcode;
	uint32_t size;
	uint32_t key; /* that it invalidates */
	uint64_t seed;
	uint64_t sum; /* of the atomics before it */
};

/* One QP. The peer's requests act on its targets, source and counter. */
struct side {
	struct end *end;
	struct side *peer;
	struct buffer *locals[DEPTH], *targets[DEPTH], *receives[RECEIVES];
	struct buffer *source, *counter;
	struct ibv_mw *window;
	enum window_state window_state;

	struct request requests[DEPTH];
	unsigned long posted, completed;
	uint64_t sum;
	/* Those of the peer's requests that take a receive. */
	struct request expected[DEPTH + RECEIVES];
	unsigned long announced, received;
};

static const enum ibv_wr_opcode opcodes[] = {
	IBV_WR_SEND,
	IBV_WR_SEND_WITH_IMM,
	IBV_WR_SEND_WITH_INV,
	IBV_WR_RDMA_WRITE,
	IBV_WR_RDMA_WRITE_WITH_IMM,
	IBV_WR_RDMA_READ,
	IBV_WR_ATOMIC_FETCH_AND_ADD,
	IBV_WR_ATOMIC_CMP_AND_SWP,
	IBV_WR_BIND_MW,
	IBV_WR_LOCAL_INV,
};

static struct side sides[2 * PAIRS];
static unsigned int seed, relay_seed;
static long outstanding, done[IBV_WR_SEND_WITH_INV + 1];

/* Some end within the hellos, and many within the first few frames. */
static size_t lifetime(void)
{
	static const int limits[] = { 200, 1000, 8 * LONGEST, 8 * LONGEST };

	return rand_r(&relay_seed) % limits[rand_r(&relay_seed) % 4];
}

static uint64_t wr_id(const struct side *side, unsigned long number,
		      bool receive)
{
	return (uint64_t)number << 16 | (side - sides) << 1 | receive;
}

static void post_receive(struct side *side, unsigned long number)
{
	struct ibv_recv_wr *bad, wr = {
		.wr_id = wr_id(side, number, true),
		.sg_list = side->receives[number % RECEIVES]->sge,
		.num_sge = 1,
	};

	expect_ok(ibv_post_recv(side->end->qp, &wr, &bad));
}

static enum ibv_wr_opcode choose_opcode(const struct side *side)
{
	for (;;) {
		enum ibv_wr_opcode opcode =
			opcodes[rand_r(&seed) % ARRAY_SIZE(opcodes)];

		if ((opcode != IBV_WR_BIND_MW ||
		     side->window_state == UNBOUND) &&
		    (opcode != IBV_WR_LOCAL_INV ||
		     side->window_state == BOUND) &&
		    (opcode != IBV_WR_SEND_WITH_INV ||
		     side->peer->window_state == BOUND))
			return opcode;
	}
}

static void aim_atomic(struct side *side, struct ibv_send_wr *wr)
{
	uint64_t step = 1 + rand_r(&seed);

	wr->sg_list->length = sizeof(uint64_t);
	wr->wr.atomic.remote_addr = (uintptr_t)side->peer->counter->data;
	wr->wr.atomic.rkey = side->peer->counter->mr->rkey;
	wr->wr.atomic.compare_add = wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ?
					    step :
					    side->sum;
	side->sum += step;
	wr->wr.atomic.swap = side->sum;
}

static void aim_window(struct side *side, struct ibv_send_wr *wr,
		       struct request *request)
{
	struct side *owner = wr->opcode == IBV_WR_SEND_WITH_INV ? side->peer :
								  side;
	struct ibv_mw *window = owner->window;

	owner->window_state = CHANGING;
	if (wr->opcode != IBV_WR_SEND_WITH_INV)
		wr->num_sge = 0;
	if (wr->opcode == IBV_WR_BIND_MW) {
		window->rkey = ibv_inc_rkey(window->rkey);
		wr->bind_mw.mw = window;
		wr->bind_mw.rkey = window->rkey;
		wr->bind_mw.bind_info = (struct ibv_mw_bind_info){
			side->source->mr, (uintptr_t)side->source->data,
			LONGEST, IBV_ACCESS_REMOTE_READ
		};
	} else {
		wr->invalidate_rkey = window->rkey;
		request->key = window->rkey;
	}
}

static bool is_send(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_SEND_WITH_INV;
}

static bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
	       opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

static void post_request(struct side *side)
{
	int slot = side->posted % DEPTH;
	struct request *request = &side->requests[slot];
	struct buffer *local = side->locals[slot];
	enum ibv_wr_opcode opcode = choose_opcode(side);
	struct side *peer = side->peer;
	struct ibv_send_wr wr = make_wr(opcode, local,
					opcode == IBV_WR_RDMA_READ ?
						peer->source :
						peer->targets[slot],
					IBV_SEND_SIGNALED);
	struct ibv_sge sge = *local->sge;

	*request = (struct request){ .opcode = opcode,
				     .seed = 1 + rand_r(&seed),
				     .sum = side->sum };
	request->size = rand_r(&seed) % (rand_r(&seed) % 2 ? LONGEST : 20);
	/* The last Write into this slot must not have landed again. */
	expect_blank(peer->targets[slot]);
	if (opcode == IBV_WR_RDMA_READ)
		buffer_blank(local);
	else
		buffer_fill(local, request->seed);
	sge.length = request->size;
	wr.sg_list = &sge;
	wr.wr_id = wr_id(side, side->posted++, false);
	wr.imm_data = request->seed;
	if (is_atomic(opcode))
		aim_atomic(side, &wr);
	if (opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV ||
	    opcode == IBV_WR_SEND_WITH_INV)
		aim_window(side, &wr, request);
	if (is_send(opcode) || opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
		peer->expected[peer->announced++ % ARRAY_SIZE(peer->expected)] =
			*request;
		outstanding++;
	}
	outstanding++;
	post_wr(side->end, wr);
}

static void check_request(struct side *side, unsigned long number)
{
	const struct request *request = &side->requests[number % DEPTH];
	struct buffer *target = side->peer->targets[number % DEPTH];
	const struct buffer *local = side->locals[number % DEPTH];

	expect_eq(number, side->completed++);
	done[request->opcode]++;
	if (request->opcode == IBV_WR_RDMA_WRITE ||
	    request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
		expect_data(target, request->size, request->seed);
		buffer_blank(target);
	}
	if (request->opcode == IBV_WR_RDMA_READ)
		expect_data(local, request->size, SOURCE_SEED);
	if (is_atomic(request->opcode))
		expect_eq(*(const uint64_t *)local->data, request->sum);
	if (request->opcode == IBV_WR_BIND_MW)
		side->window_state = BOUND;
	if (request->opcode == IBV_WR_LOCAL_INV)
		side->window_state = UNBOUND;
}

static void check_receive(struct side *side, unsigned long number,
			  const struct ibv_wc *wc)
{
	const struct request *request =
		&side->expected[number % ARRAY_SIZE(side->expected)];
	struct buffer *buffer = side->receives[number % RECEIVES];

	expect_eq(number, side->received++);
	expect(number < side->announced);
	expect_eq(wc->opcode, is_send(request->opcode) ?
				      IBV_WC_RECV :
				      IBV_WC_RECV_RDMA_WITH_IMM);
	expect_eq(wc->byte_len, request->size);
	expect_data(buffer, is_send(request->opcode) ? request->size : 0,
		    request->seed);
	expect(*(volatile uint64_t *)side->counter->data >= request->sum);
	if (request->opcode == IBV_WR_SEND_WITH_INV) {
		expect_eq(wc->invalidated_rkey, request->key);
		side->window_state = UNBOUND;
	} else if (request->opcode != IBV_WR_SEND) {
		expect_eq(wc->imm_data, request->seed);
	}
	buffer_blank(buffer);
	post_receive(side, number + RECEIVES);
}

static void take_completion(const struct ibv_wc *wc)
{
	struct side *side = &sides[(uint16_t)wc->wr_id >> 1];
	unsigned long number = wc->wr_id >> 16;

	doing("checking %s %lu of QP %td, after %ld resets",
	      wc->wr_id & IS_RECEIVE ? "receive" : "request", number,
	      side - sides, relay_resets());
	expect_eq(wc->status, IBV_WC_SUCCESS);
	outstanding--;
	if (wc->wr_id & IS_RECEIVE) {
		check_receive(side, number, wc);
		return;
	}
	check_request(side, number);
	if (relay_resets() < RESETS)
		post_request(side);
}

static void open_side(struct side *side, enum host host)
{
	struct end *end =
		end_open(host, &(struct end_options){
				       .send_wr = DEPTH,
				       .recv_wr = RECEIVES,
				       .ord = 4,
				       .ird = 4,
				       .cq_size = PAIRS * (DEPTH + RECEIVES),
				       .share = sides[host].end });

	side->end = end;
	side->peer = host == HOST_A ? side + 1 : side - 1;
	for (int i = 0; i < DEPTH; i++) {
		side->locals[i] = buffer_new(end, LONGEST);
		side->targets[i] = buffer_new(end, LONGEST);
	}
	for (int i = 0; i < RECEIVES; i++) {
		side->receives[i] = buffer_new(end, LONGEST);
		post_receive(side, i);
	}
	side->source = buffer_create(end,
				     (struct layout){
					     .size = LONGEST,
					     .access = IBV_ACCESS_REMOTE_READ |
						       IBV_ACCESS_MW_BIND });
	buffer_fill(side->source, SOURCE_SEED);
	side->counter =
		buffer_create(end,
			      (struct layout){
				      .size = sizeof(uint64_t),
				      .access = IBV_ACCESS_LOCAL_WRITE |
						IBV_ACCESS_REMOTE_ATOMIC });
	memset(side->counter->data, 0, sizeof(uint64_t));
	side->window = expect_ptr(ibv_alloc_mw(end->pd, IBV_MW_TYPE_2));
}

static void run_to_the_end(void)
{
	while (outstanding) {
		bool any = false;
		struct ibv_wc wc;

		for (enum host host = HOST_A; host <= HOST_B; host++) {
			if (ibv_poll_cq(sides[host].end->cq, 1, &wc)) {
				take_completion(&wc);
				any = true;
			}
		}
		if (!any)
			usleep(1000);
	}
}

static void test_soak(void)
{
	long reconnects = -link_counter(HOST_A, "reconnects"), requests = 0;

	allow_seconds(150);
	seed = atoi(getenv("WEFT_SEED") ?: "1");
	relay_seed = ~seed;
	note("seed %u", seed);
	relay_start(lifetime);
	for (int i = 0; i < 2 * PAIRS; i++)
		open_side(&sides[i], i % 2);
	for (int i = 0; i < 2 * PAIRS; i += 2)
		meet(sides[i].end, sides[i + 1].end, AF_INET);
	for (int i = 0; i < 2 * PAIRS * DEPTH; i++)
		post_request(&sides[i / DEPTH]);
	run_to_the_end();

	for (struct side *side = sides; side < sides + 2 * PAIRS; side++) {
		expect_eq(*(uint64_t *)side->peer->counter->data, side->sum);
		expect_eq(end_state(side->end), IBV_QPS_RTS);
		requests += side->completed;
	}
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++)
		expect(done[opcodes[i]] > 0);
	for (enum host host = HOST_A; host <= HOST_B; host++) {
		expect_no_completion(sides[host].end, QUIET_MS);
		expect_no_event(sides[host].end);
	}
	reconnects += link_counter(HOST_A, "reconnects");
	note("%ld requests, %ld resets and %ld reconnections", requests,
	     relay_resets(), reconnects);
	expect(relay_resets() >= RESETS && reconnects >= RESETS / 2);
}

static const struct test_case cases[] = {
	{ "every-opcode", test_soak, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
