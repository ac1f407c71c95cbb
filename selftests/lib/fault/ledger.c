// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A round writes a pattern to the peer, reads it back, sends it, and adds one
 * to the peer's counter. An empty Send follows the last round.
 */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "ledger.h"
#include "lib/rendezvous.h"

#define ROUNDS_AHEAD 3
#define RECEIVES 4
#define LONGEST 100000
#define GUARD 0xee
#define RECEIVE_ID (1ULL << 63)

enum step {
	WRITE,
	READ,
	SEND,
	ADD,
	STEPS
};

struct memory {
	uint64_t counter, fetched[ROUNDS_AHEAD];
	uint8_t mailbox[ROUNDS_AHEAD][LONGEST];
	uint8_t source[ROUNDS_AHEAD][LONGEST];
	uint8_t read_back[ROUNDS_AHEAD][LONGEST + 1];
	uint8_t received[RECEIVES][LONGEST + 1];
};

static uint64_t round_seed(const struct ledger *ledger, enum host sender,
			   uint64_t round)
{
	return scramble(ledger->session->script.seed + (round << 33) +
			((uint64_t)sender << 32));
}

static size_t round_size(uint64_t seed)
{
	return 1 + seed / 8 % (seed % 8 ? 3000 : LONGEST);
}

static void count_post(struct ledger *ledger, struct tally *tally, int error)
{
	if (error)
		expect_eq(error, EIO);
	tally->posted += !error;
	ledger->refused |= error;
}

static void post_receive(struct ledger *ledger)
{
	uint64_t number = ledger->receives.posted;
	uint8_t *sink = ledger->memory->received[number % RECEIVES];
	struct ibv_sge sge = { (uintptr_t)sink, LONGEST, ledger->mr->lkey };
	struct ibv_recv_wr *bad, wr = { RECEIVE_ID | number, NULL, &sge, 1 };

	sink[round_size(round_seed(ledger, !ledger->host, number))] = GUARD;
	count_post(ledger, &ledger->receives,
		   ibv_post_recv(ledger->qp, &wr, &bad));
}

static void describe_step(struct ledger *ledger, struct ibv_send_wr *wr)
{
	uint64_t round = wr->wr_id / STEPS, slot = round % ROUNDS_AHEAD;
	uint64_t seed = round_seed(ledger, ledger->host, round);
	struct memory *memory = ledger->memory;
	struct ibv_sge *sge = wr->sg_list;

	sge->addr = (uintptr_t)memory->source[slot];
	sge->length = round_size(seed);
	wr->wr.rdma.remote_addr = ledger->theirs.address +
				  offsetof(struct memory, mailbox) +
				  slot * LONGEST;
	wr->wr.rdma.rkey = ledger->theirs.key;
	switch (wr->wr_id % STEPS) {
	case WRITE:
		wr->opcode = IBV_WR_RDMA_WRITE;
		pattern_fill(memory->source[slot], sge->length, seed);
		break;
	case READ:
		wr->opcode = IBV_WR_RDMA_READ;
		sge->addr = (uintptr_t)memory->read_back[slot];
		memory->read_back[slot][sge->length] = GUARD;
		break;
	case ADD:
		wr->opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
		sge->addr = (uintptr_t)&memory->fetched[slot];
		sge->length = sizeof(*memory->fetched);
		wr->wr.atomic.remote_addr = ledger->theirs.address;
		wr->wr.atomic.compare_add = 1;
		wr->wr.atomic.rkey = ledger->theirs.key;
	}
}

static bool time_to_leave(const struct ledger *ledger)
{
	const struct session *session = ledger->session;
	uint64_t posted = ledger->sends.posted;

	if (session->script.rounds)
		return posted == session->script.rounds * STEPS;
	return session->ending && posted % STEPS == 0;
}

/* The farewell waits for all before it, so that the peer may then leave. */
static void ledger_post(struct ledger *ledger)
{
	struct tally *sends = &ledger->sends;

	while (!ledger->farewell && !ledger_broken(ledger) &&
	       sends->posted / STEPS - sends->completed / STEPS <
		       ROUNDS_AHEAD) {
		struct ibv_sge sge = { .lkey = ledger->mr->lkey };
		struct ibv_send_wr *bad, wr = {
			.wr_id = sends->posted,
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = IBV_WR_SEND,
			.send_flags = IBV_SEND_SIGNALED,
		};

		if (!time_to_leave(ledger))
			describe_step(ledger, &wr);
		else if (sends->completed == sends->posted)
			ledger->farewell = sends->posted + 1;
		else
			break;
		count_post(ledger, sends, ibv_post_send(ledger->qp, &wr, &bad));
	}
}

static void check_round(const uint8_t *data, uint64_t seed)
{
	expect_pattern(data, round_size(seed), seed);
	expect_eq(data[round_size(seed)], GUARD);
}

static void check_step(struct ledger *ledger, uint64_t number)
{
	uint64_t round = number / STEPS, slot = round % ROUNDS_AHEAD;

	if (number % STEPS == READ)
		check_round(ledger->memory->read_back[slot],
			    round_seed(ledger, ledger->host, round));
	if (number % STEPS != ADD)
		return;
	expect_eq(ledger->memory->fetched[slot], round);
	ledger->session->rounds_done[ledger->host]++;
	reach_stage(ledger->session, ledger->host, UNDER_WAY);
}

static void check_receive(struct ledger *ledger, uint64_t number, uint32_t size)
{
	uint64_t seed = round_seed(ledger, !ledger->host, number);

	expect(!ledger->peer_done);
	ledger->peer_done = !size;
	if (!size)
		return;
	expect_eq(size, round_size(seed));
	check_round(ledger->memory->received[number % RECEIVES], seed);
	if (!ledger->refused)
		post_receive(ledger);
}

/* In order and once each, with no success behind a failure. */
static void book(struct ledger *ledger, const struct ibv_wc *wc)
{
	bool receive = wc->wr_id & RECEIVE_ID;
	struct tally *tally = receive ? &ledger->receives : &ledger->sends;
	uint64_t number = tally->completed++;

	expect_eq(wc->wr_id & ~RECEIVE_ID, number);
	expect(number < tally->posted);
	if (wc->status) {
		tally->failed = true;
		return;
	}
	expect(!tally->failed);
	if (receive)
		check_receive(ledger, number, wc->byte_len);
	else
		check_step(ledger, number);
}

/* Fails once the link has gone and the CQ is empty. */
static bool take_all(struct ledger *ledger)
{
	bool any = false;
	struct ibv_wc wc;

	while (ibv_poll_cq(ledger->cq, 1, &wc) > 0) {
		book(ledger, &wc);
		any = true;
	}
	return any;
}

static void ledger_reap(struct ledger *ledger)
{
	struct ibv_comp_channel *channel = ledger->cq->channel;
	struct ibv_cq *cq;
	void *context;

	expect_ok(ibv_req_notify_cq(ledger->cq, 0));
	if (take_all(ledger) || !readable_by(channel->fd, now_ms() + 100))
		return;
	if (ibv_get_cq_event(channel, &cq, &context))
		usleep(10000);
}

/* Without iw_cm, a QP that has nothing outstanding is not told of its peer's end. */
static bool waits_in_vain(struct ledger *ledger)
{
	const struct session *session = ledger->session;

	return (session->script.way == BY_MODIFY_QP || links_are_roce()) &&
	       ledger->farewell &&
	       ledger->sends.completed == ledger->farewell &&
	       session->gone[!ledger->host] && !take_all(ledger);
}

/* Only the completions tell that something is wrong: weft has to flush. */
void ledger_exchange(struct ledger *ledger)
{
	int64_t deadline = 0;
	uint64_t seen = -1;

	while (!ledger_finished(ledger) && !ledger->sends.failed &&
	       !ledger->refused &&
	       (!ledger->receives.failed || ledger->farewell)) {
		uint64_t completed = ledger->sends.completed +
				     ledger->receives.completed;

		if (ledger->receives.failed && !ledger->peer_done)
			break;
		if (waits_in_vain(ledger))
			break;
		if (completed != seen)
			deadline = now_ms() + STUCK_MS;
		seen = completed;
		expect(now_ms() < deadline);
		ledger_post(ledger);
		ledger_reap(ledger);
	}
}

uint8_t ledger_timeout(const struct ledger *ledger)
{
	return ledger->session->script.impatient ? 15 : 22;
}

uint8_t ledger_retries(const struct ledger *ledger)
{
	if (!ledger->session->script.impatient)
		return 7;
	return slowdown() > 1 ? 5 : 3;
}

void ledger_fail_qp(struct ledger *ledger)
{
	struct ibv_qp_attr failed = { .qp_state = IBV_QPS_ERR };

	if (ledger->qp)
		ibv_modify_qp(ledger->qp, &failed, IBV_QP_STATE);
}

void ledger_settle(struct ledger *ledger)
{
	const struct tally *sends = &ledger->sends,
			   *receives = &ledger->receives;
	int64_t deadline = now_ms() + PATIENCE_MS;

	while (sends->completed != sends->posted ||
	       receives->completed != receives->posted) {
		if (now_ms() > deadline)
			fail("%ju sends and %ju receives never completed",
			     (uintmax_t)(sends->posted - sends->completed),
			     (uintmax_t)(receives->posted -
					 receives->completed));
		ledger_reap(ledger);
	}
	expect(!take_all(ledger));
}

bool ledger_open(struct ledger *ledger, struct ibv_context *verbs,
		 struct rdma_cm_id *id)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(verbs);
	struct ibv_pd *pd = ibv_alloc_pd(verbs);
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { ROUNDS_AHEAD * STEPS, RECEIVES, 1, 1, 0 },
	};
	struct end end = {};

	if (!channel || !pd)
		return false;
	ledger->memory = expect_ptr(calloc(1, sizeof(*ledger->memory)));
	ledger->mr = ibv_reg_mr(pd, ledger->memory, sizeof(*ledger->memory),
				IBV_ACCESS_LOCAL_WRITE |
					IBV_ACCESS_REMOTE_READ |
					IBV_ACCESS_REMOTE_WRITE |
					IBV_ACCESS_REMOTE_ATOMIC);
	ledger->cq = ibv_create_cq(verbs, ROUNDS_AHEAD * STEPS + RECEIVES, NULL,
				   channel, 0);
	attr.send_cq = ledger->cq;
	attr.recv_cq = ledger->cq;
	if (!ledger->mr || !ledger->cq || (id && rdma_create_qp(id, pd, &attr)))
		return false;
	ledger->qp = id ? id->qp : ibv_create_qp(pd, &attr);
	end.qp = ledger->qp;
	/* On weft_roce a new QP is in RESET, where it takes no receives. */
	if (!end.qp || (!id && try_move(&end, usual_path(), IBV_QPS_INIT)))
		return false;
	ledger->ours = (struct mailbox_name){ (uintptr_t)ledger->memory,
					      ledger->mr->rkey };
	for (int i = 0; i < RECEIVES && !ledger->refused; i++)
		post_receive(ledger);
	return true;
}
