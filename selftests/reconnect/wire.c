// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reconnection as docs/extensions.md has it, with the peer playing one weft end. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/peer/meeting.h"
#include "lib/peer/octets.h"
#include "lib/peer/offence.h"

#define ANSWERED(count) ((uint64_t)(count) << 32)
#define LEAVING 0x40
#define TRY_MS 537

static struct meeting *meeting;
static struct end *weft;
static struct peer *peer;

static void open_meeting(void)
{
	meeting = meeting_open(HOST_A, AF_INET);
	meeting->reconnects = true;
	weft = meeting->weft;
}

/* The peer's empty Read is its first request, and has weft's first response. */
static void join(enum role role)
{
	peer = meeting_complete(meeting, role);
	peer_sync(peer);
	expect_ack(peer, 1, READY);
	meeting->resumes = true;
}

static void begin(void)
{
	open_meeting();
	join(PEER_RESPONDS);
}

static struct buffer *post(enum ibv_wr_opcode opcode)
{
	struct buffer *buffer = buffer_with(weft, SMALL, 1);

	post_wr(weft, wr_to_peer(opcode, buffer));
	return buffer;
}

static void say_hello(enum role role)
{
	peer = role == PEER_RESPONDS ? meeting_take_dial(meeting) :
				       meeting_dial(meeting, HOST_B);
	meeting_say(meeting, meeting_start(meeting));
}

/* weft's first frame is an Ack with these counts. */
static void expect_first_ack(uint32_t accepted, uint32_t answered)
{
	expect_eq(peer_get_any(peer).opcode, OP_ACK);
	expect_eq(peer->ack.stag, accepted);
	expect_eq(peer->ack.offset, ANSWERED(answered) | READY | WEFT_TIMER);
}

/* The peer dials, and leaves it to weft to end the old connection. */
static void take_over(uint32_t accepted, uint32_t answered)
{
	say_hello(PEER_INITIATES);
	expect_silence(peer->fd);
	peer_ack(peer, accepted, ANSWERED(answered) | READY);
}

/* The peer has accepted both Reads, and the Write but not its immediate. */
static void test_requests(void)
{
	struct buffer *answered, *unanswered, *write, *lost;
	struct read_request read;

	begin();
	answered = post(IBV_WR_RDMA_READ);
	unanswered = post(IBV_WR_RDMA_READ);
	write = post(IBV_WR_RDMA_WRITE_WITH_IMM);
	lost = post(IBV_WR_SEND);
	peer_answer(peer, peer_take_read(peer), pattern(SMALL, 2));
	read = peer_take_read(peer);
	peer_take(peer, OP_WRITE);
	peer_take(peer, OP_IMMEDIATE);
	peer_takes_send(peer, SMALL, 1);
	peer_sync(peer);
	sock_reset(peer->fd);

	/* A connection that brings no Ack changes nothing. */
	for (int attempt = 0; attempt < 2; attempt++) {
		say_hello(PEER_RESPONDS);
		expect_first_ack(2, 1);
		expect_silence(peer->fd);
		if (!attempt)
			sock_reset(peer->fd);
	}
	peer_ack(peer, 3, ANSWERED(2) | READY);
	expect_done(weft, answered, IBV_WC_RDMA_READ);
	peer_take(peer, OP_IMMEDIATE);
	peer_takes_send(peer, SMALL, 1);
	peer_answer(peer, read, pattern(SMALL, 3));
	peer_ack(peer, 5, READY);
	expect_done(weft, unanswered, IBV_WC_RDMA_READ);
	expect_done(weft, write, IBV_WC_RDMA_WRITE);
	expect_done(weft, lost, IBV_WC_SEND);
	expect_data(answered, SMALL, 2);
	expect_data(unanswered, SMALL, 3);
}

/* A FetchAdd of 5: RFC 7306 section 5.2.1. */
static void put_atomic(const struct buffer *target)
{
	uint8_t body[52] = {}, *at = body + 8;

	push(&at, 4, target->mr->rkey);
	push(&at, 8, (uintptr_t)target->data);
	push(&at, 8, 5);
	peer_put(peer, peer_frame(peer, OP_ATOMIC, body, sizeof(body)));
}

static uint64_t take_original(void)
{
	const uint8_t *at = peer_take(peer, OP_ATOMIC_RESPONSE)->data + 4;

	return pull(&at, 8);
}

static void test_responses(void)
{
	int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
	struct buffer *word, *source;
	int old;

	begin();
	word = buffer_create(weft,
			     (struct layout){ .size = 8, .access = access });
	source = buffer_with(weft, SMALL, 1);
	*(uint64_t *)word->data = 100;
	put_atomic(word);
	peer_ask(peer, read_of(source));
	expect_eq(take_original(), 100);
	peer_take_response(peer, read_of(source));
	expect_ack(peer, 3, READY);
	old = peer->fd;

	buffer_fill(source, 2);
	take_over(0, 1);
	expect_rst(old);
	expect_first_ack(3, 0);
	expect_eq(take_original(), 100);
	expect_pattern(peer_take_response(peer, read_of(source))->data, SMALL,
		       2);
	expect_only_acks(peer);
	expect_eq(*(uint64_t *)word->data, 105);
}

/* A message takes its receive with its header. All but the last byte comes. */
static void test_cut_message(void)
{
	bool send = test_arg() == OP_SEND;
	struct buffer *first, *second, *target;
	uint8_t *bytes = expect_ptr(malloc(FRAME_ROOM));
	struct frame frame;

	begin();
	first = buffer_new(weft, SMALL);
	second = buffer_new(weft, SMALL);
	target = buffer_new(weft, SMALL);
	post_recv(weft, first);
	post_recv(weft, second);
	peer_write(peer, target->mr->rkey, (uintptr_t)target->data,
		   pattern(SMALL, 1), SMALL);
	for (int attempt = 0; attempt < 3; attempt++) {
		frame = peer_frame(peer, test_arg(), pattern(SMALL, 2),
				   send ? SMALL : 8);
		if (attempt == 2)
			break;
		sock_send(peer->fd, bytes,
			  frame_encode(&peer->out, &frame, bytes) - 1);
		expect_no_completion(weft, QUIET_MS * slowdown());
		take_over(0, 1);
		expect_first_ack(2, 0);
	}
	peer_put(peer, frame);
	expect_eq(expect_status(weft, first, IBV_WC_SUCCESS).byte_len, SMALL);
	expect_data(first, send ? SMALL : 0, 2);
	expect_ok(try_move(weft, meeting->path, IBV_QPS_ERR));
	expect_status(weft, second, IBV_WC_WR_FLUSH_ERR);
	expect_no_completion(weft, QUIET_MS);
}

enum stranger {
	WRONG_TOKEN,
	OWN_TOKEN,
	FIRST_HELLO,
	NO_TOKENS
};

static struct start stranger_start(void)
{
	struct meeting stranger = *meeting;

	stranger.weft_token ^= test_arg() == WRONG_TOKEN;
	if (test_arg() == OWN_TOKEN)
		stranger.weft_token = PEER_TOKEN;
	stranger.resumes = test_arg() < FIRST_HELLO;
	stranger.reconnects = test_arg() != NO_TOKENS;
	return meeting_start(&stranger);
}

static void expect_stranger_rejected(void)
{
	struct peer *stranger = meeting_dial(meeting, HOST_B);

	peer_say(stranger, stranger_start());
	expect(peer_hear(stranger)->flags & START_REJECT);
	expect_eq(stranger->heard.private_size, 0);
	expect_fin(stranger->fd);
}

/* The stranger has the peer's address, QP number and PSN. */
static void test_stranger(void)
{
	struct buffer *send;

	begin();
	expect_stranger_rejected();
	peer_sync(peer);
	sock_reset(peer->fd);
	expect_stranger_rejected();

	doing("answering weft's dial");
	send = post(IBV_WR_SEND);
	peer = meeting_take_dial(meeting);
	peer_say(peer, stranger_start());
	expect_rst(peer->fd);

	say_hello(PEER_RESPONDS);
	expect_first_ack(2, 0);
	peer_ack(peer, 0, ANSWERED(2) | READY);
	peer_takes_send(peer, SMALL, 1);
	peer_ack(peer, 1, READY);
	expect_done(weft, send, IBV_WC_SEND);
}

static void test_tokens_differ(void)
{
	uint64_t first;

	open_meeting();
	join(PEER_INITIATES);
	first = meeting->weft_token;
	expect_ok(try_move(weft, meeting->path, IBV_QPS_RESET));
	meeting->resumes = false;
	join(PEER_INITIATES);
	expect(meeting->weft_token != first);
}

enum lie {
	TOO_MANY_ACCEPTED,
	TOO_MANY_ANSWERED,
	TOO_FEW_ANSWERED,
	RIGHT_WITHDRAWN
};

static void test_bad_first_ack(void)
{
	/* Ten responses have been sent, and the IRD is eight. */
	static const uint32_t answered[] = { 10, 11, 1, 9 };
	struct buffer *source;

	begin();
	source = buffer_new(weft, SMALL);
	for (int i = 0; i < 9; i++) {
		peer_ask(peer, read_of(source));
		peer_take_response(peer, read_of(source));
	}
	if (test_arg() == RIGHT_WITHDRAWN)
		expect_ok(ibv_modify_qp(weft->qp, &(struct ibv_qp_attr){},
					IBV_QP_ACCESS_FLAGS));
	take_over(test_arg() == TOO_MANY_ACCEPTED, answered[test_arg()]);
	expect_terminate(peer, test_arg() == RIGHT_WITHDRAWN ? RDMAP(1, 0x02) :
							       RDMAP(2, 0x07));
}

/* An initiator lets the responder close first, but does not wait for ever. */
static void test_weft_leaves(void)
{
	open_meeting();
	join(ROLE);
	expect_ok(ibv_destroy_qp(weft->qp));
	expect_ack(peer, 1, LEAVING | READY);
	if (ROLE == PEER_RESPONDS)
		expect_silence(peer->fd);
	expect_fin(peer->fd);
}

static void test_peer_leaves(void)
{
	open_meeting();
	meeting->path.timeout = 15;
	meeting->path.retry_cnt = 1;
	join(PEER_RESPONDS);
	peer_ack(peer, 0, LEAVING | READY);
	expect_fin(peer->fd);
	expect_status(weft, post(IBV_WR_SEND), IBV_WC_RETRY_EXC_ERR);
	expect(!readable_by(meeting->listener, 0));
}

/* The Send goes out before the peer's first Ack, and is lost with the connection. */
static void test_sends_at_once(void)
{
	struct start reply;

	open_meeting();
	peer = meeting_begin(meeting, PEER_RESPONDS);
	post(IBV_WR_SEND);
	reply = meeting_start(meeting);
	reply.private_data[7] |= AT_ONCE;
	meeting_say(meeting, reply);
	peer_takes_send(peer, SMALL, 1);
	sock_reset(peer->fd);
	meeting->resumes = true;
	say_hello(PEER_RESPONDS);
	expect_first_ack(0, 0);
	peer_ack(peer, 0, READY);
	peer_takes_send(peer, SMALL, 1);
}

static void test_stores_at_once(void)
{
	open_meeting();
	peer = meeting_begin(meeting, PEER_INITIATES);
	meeting_say(meeting, meeting_start(meeting));
	meeting->resumes = true;
	take_over(0, 0);
	expect_first_ack(0, 0);
}

/* weft is the lower end, so its own request wins. */
static void test_crossing(void)
{
	struct peer *crossed;

	begin();
	sock_reset(peer->fd);
	post(IBV_WR_SEND);
	peer = meeting_take_dial(meeting);
	crossed = meeting_dial(meeting, HOST_B);
	peer_say(crossed, meeting_start(meeting));
	expect(peer_hear(crossed)->flags & START_REJECT);
	expect_eq(crossed->heard.private_size, 4);
	expect(!memcmp(crossed->heard.private_data, "busy", 4));
	meeting->peer = peer;
	meeting_say(meeting, meeting_start(meeting));
	peer_ack(peer, 0, ANSWERED(1) | READY);
	peer_takes_send(peer, SMALL, 1);
}

/* A peer that answers each connection with an RNR NAK and a reset. */
static void test_dials_are_paced(void)
{
	int64_t start;

	begin();
	post(IBV_WR_SEND);
	start = now_ms();
	for (int i = 1; i <= 7; i++) {
		peer_takes_send(peer, SMALL, 1);
		peer_ack(peer, 0, RNR_NAKS(1));
		peer_sync(peer);
		sock_reset(peer->fd);
		say_hello(PEER_RESPONDS);
		peer_ack(peer, 0, ANSWERED(i + 1) | READY);
	}
	expect(now_ms() - start >= 1200);
}

/* The Ack lets a bind complete with no connection, and nothing then needs one. */
static void test_local_work_behind(void)
{
	struct buffer *region, *send;
	struct ibv_mw *window;
	uint8_t *bytes = expect_ptr(malloc(FRAME_ROOM));
	struct frame ack = ack_frame(1, READY);

	open_meeting();
	meeting->path.timeout = 15;
	meeting->path.retry_cnt = 3;
	join(PEER_RESPONDS);
	region = buffer_create(weft,
			       (struct layout){ .size = SMALL,
						.access = IBV_ACCESS_MW_BIND });
	window = expect_ptr(ibv_alloc_mw(weft->pd, IBV_MW_TYPE_2));
	send = post(IBV_WR_SEND);
	post_wr(weft,
		(struct ibv_send_wr){
			.opcode = IBV_WR_BIND_MW,
			.send_flags = IBV_SEND_SIGNALED,
			.bind_mw = { window,
				     ibv_inc_rkey(window->rkey),
				     { region->mr, (uintptr_t)region->data,
				       SMALL, IBV_ACCESS_REMOTE_READ } } });
	peer_takes_send(peer, SMALL, 1);
	expect_only_acks(peer);
	sock_send_last(peer->fd, bytes, frame_encode(&peer->out, &ack, bytes));
	expect_done(weft, send, IBV_WC_SEND);
	expect_done(weft, NULL, IBV_WC_BIND_MW);
	expect(!readable_by(meeting->listener, now_ms() + TRY_MS));
}

/* After an RNR NAK, no more is in flight than has been accepted since. */
static void test_rnr_limit(void)
{
	static const int flights[] = { 1, 1, 2, 4 };
	uint32_t accepted = 0;

	begin();
	for (int i = 0; i < 8; i++)
		post(IBV_WR_SEND);
	for (int i = 0; i < 8; i++)
		peer_takes_send(peer, SMALL, 1);
	peer_ack(peer, 0, RNR_NAKS(1) | READY);
	expect_eq(peer_get(peer).opcode, OP_RESUME);
	for (size_t i = 0; i < ARRAY_SIZE(flights); i++) {
		for (int left = flights[i]; left; left--, accepted++)
			peer_takes_send(peer, SMALL, 1);
		expect_only_acks(peer);
		peer_ack(peer, accepted, RNR_NAKS(1) | READY);
	}
}

enum stall {
	RECOVERS,
	OUTLASTS_THE_LIMIT,
	CONGESTION_ENDS,
	HOST_DIES,
	RELEASED_PEER
};

/* Another connection from the peer's host delivers, until @ms or a completion. */
static bool completes_beside(struct peer *other, int ms, struct ibv_wc *wc)
{
	for (int64_t end = now_ms() + ms; now_ms() < end;) {
		peer_ack(other, 0, READY);
		if (wait_completion(weft, wc, 50))
			return true;
	}
	return false;
}

static void test_stalled(void)
{
	struct meeting *neighbour = meeting_open(HOST_A, AF_INET);
	const int timeout = 4 * TRY_MS, limit = 3 * timeout;
	struct buffer *send;
	struct peer *other;
	struct ibv_wc wc;
	int64_t start;

	weft_set("peer_timeout_ms", "6444");
	neighbour->reconnects = true;
	other = meeting_complete(neighbour, PEER_INITIATES);
	open_meeting();
	meeting->reconnects = test_arg() != RELEASED_PEER;
	meeting->path.timeout = 15;
	meeting->path.retry_cnt = 3;
	join(PEER_RESPONDS);
	start = now_ms();
	send = post(IBV_WR_SEND);
	peer_takes_send(peer, SMALL, 1);

	if (test_arg() == OUTLASTS_THE_LIMIT || test_arg() == RELEASED_PEER) {
		int due = test_arg() == RELEASED_PEER ? timeout : limit;

		expect(completes_beside(other, due + timeout, &wc));
		expect_eq(wc.status, IBV_WC_RETRY_EXC_ERR);
		expect(now_ms() - start >= due - 10);
		return;
	}
	expect(!completes_beside(other, timeout + TRY_MS, &wc));
	if (test_arg() == HOST_DIES) {
		start = now_ms();
		expect_status(weft, send, IBV_WC_RETRY_EXC_ERR);
		expect_between(now_ms() - start, timeout / 2, timeout + 1000);
		return;
	}
	if (test_arg() == CONGESTION_ENDS) {
		say_hello(PEER_RESPONDS);
		expect_first_ack(1, 0);
	}
	peer_ack(peer, 1, ANSWERED(1) | READY);
	expect_done(weft, send, IBV_WC_SEND);
}

static const struct test_case cases[] = {
	{ "requests", test_requests, 0 },
	{ "responses", test_responses, 0 },
	{ "cut/send", test_cut_message, OP_SEND },
	{ "cut/immediate", test_cut_message, OP_IMMEDIATE },
	{ "stranger/wrong-token", test_stranger, WRONG_TOKEN },
	{ "stranger/token-from-a-dial", test_stranger, OWN_TOKEN },
	{ "stranger/first-hello", test_stranger, FIRST_HELLO },
	{ "stranger/no-tokens", test_stranger, NO_TOKENS },
	{ "tokens-differ", test_tokens_differ, 0 },
	{ "first-ack/too-many-accepted", test_bad_first_ack,
	  TOO_MANY_ACCEPTED },
	{ "first-ack/too-many-answered", test_bad_first_ack,
	  TOO_MANY_ANSWERED },
	{ "first-ack/too-few-answered", test_bad_first_ack, TOO_FEW_ANSWERED },
	{ "first-ack/right-withdrawn", test_bad_first_ack, RIGHT_WITHDRAWN },
	BOTH_ROLES("weft-leaves", test_weft_leaves),
	{ "peer-leaves", test_peer_leaves, 0 },
	{ "at-once/weft-initiates", test_sends_at_once, 0 },
	{ "at-once/weft-responds", test_stores_at_once, 0 },
	{ "crossing", test_crossing, 0 },
	{ "dials-are-paced", test_dials_are_paced, 0 },
	{ "local-work-behind", test_local_work_behind, 0 },
	{ "rnr-limit", test_rnr_limit, 0 },
	{ "stalled/recovers", test_stalled, RECOVERS },
	{ "stalled/outlasts-peer-timeout", test_stalled, OUTLASTS_THE_LIMIT },
	{ "stalled/congestion-ends", test_stalled, CONGESTION_ENDS },
	{ "stalled/host-dies", test_stalled, HOST_DIES },
	{ "stalled/released-peer", test_stalled, RELEASED_PEER },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
