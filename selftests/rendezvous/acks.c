// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The Acks, RNR NAKs and Resumes of docs/extensions.md. */
#include "lib/peer/meeting.h"
#include "lib/peer/octets.h"
#include "lib/peer/offence.h"

#define LONG (1 << 20)

static struct end *weft;
static struct peer *peer;

static void join(struct meeting *meeting)
{
	weft = meeting->weft;
	peer = meeting_complete(meeting, ROLE);
}

static void begin(void)
{
	join(meeting_open(HOST_A, AF_INET));
}

static struct buffer *post(enum ibv_wr_opcode opcode, size_t size)
{
	struct buffer *buffer = buffer_with(weft, size, 1);

	post_wr(weft, wr_to_peer(opcode, buffer));
	return buffer;
}

/* More than the two sockets hold, so it stalls until the peer reads. */
static struct buffer *begin_long_send(void)
{
	network_sysctl(HOST_A, "tcp_wmem", "4096 65536 65536");
	begin();
	return post(IBV_WR_SEND, LONG);
}

static struct buffer *post_receive(void)
{
	struct buffer *sink = buffer_new(weft, SMALL);

	post_recv(weft, sink);
	return sink;
}

static struct frame write_frame(const struct buffer *sink)
{
	struct frame frame = frame_new(OP_WRITE, pattern(SMALL, 2), sink->size);

	frame.stag = sink->mr->rkey;
	frame.offset = (uintptr_t)sink->data;
	return frame;
}

static struct frame send_frame(void)
{
	return peer_frame(peer, OP_SEND, pattern(SMALL, 2), SMALL);
}

/* Returns the rest of the message. */
static struct frame put_start(struct frame frame)
{
	struct frame start = frame;

	start.last = false;
	start.size = 8;
	peer_put(peer, start);
	frame.payload = (const uint8_t *)frame.payload + 8;
	frame.offset += 8;
	frame.size -= 8;
	return frame;
}

/* In one segment, so that weft has no chance to send between the two. */
static void put_both(struct frame first, struct frame second)
{
	static uint8_t bytes[2 * FRAME_ROOM];
	size_t size = frame_encode(&peer->out, &first, bytes);

	size += frame_encode(&peer->out, &second, bytes + size);
	sock_send(peer->fd, bytes, size);
}

/* The Ack of an empty Read behind the RNR NAK shows that weft has gone back. */
static void refuse_at(uint32_t count)
{
	peer_ack(peer, count, RNR_NAKS(1));
	peer_sync(peer);
	expect_ack(peer, 1, READY);
}

static void put_immediate(void)
{
	peer_put(peer, peer_frame(peer, OP_IMMEDIATE, "12345678", 8));
}

/* A FetchAdd: RFC 7306 section 5.2.1. */
static void put_atomic(const struct buffer *target)
{
	uint8_t body[52] = {}, *at = body + 8;

	push(&at, 4, target->mr->rkey);
	push(&at, 8, (uintptr_t)target->data);
	peer_put(peer, peer_frame(peer, OP_ATOMIC, body, sizeof(body)));
}

static struct buffer *atomic_target(void)
{
	int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

	return buffer_create(weft,
			     (struct layout){ .size = 8, .access = access });
}

static void put_resume(void)
{
	peer_put(peer, frame_new(OP_RESUME, NULL, 0));
}

static void check_resume(struct frame frame)
{
	expect_eq(frame.opcode, OP_RESUME);
	expect(frame.last && !frame.size && !frame.stag && !frame.offset);
}

/* weft as the requester. */

static void test_completions(void)
{
	struct buffer *send, *write, *immediate;

	begin();
	send = post(IBV_WR_SEND, SMALL);
	write = post(IBV_WR_RDMA_WRITE, 0);
	immediate = post(IBV_WR_RDMA_WRITE_WITH_IMM, SMALL);
	peer_takes_send(peer, SMALL, 1);
	peer_take(peer, OP_WRITE);
	peer_take(peer, OP_WRITE);
	peer_take(peer, OP_IMMEDIATE);
	expect_no_completion(weft, QUIET_MS);
	peer_ack(peer, 3, READY);
	expect_done(weft, send, IBV_WC_SEND);
	expect_done(weft, write, IBV_WC_RDMA_WRITE);
	expect_no_completion(weft, QUIET_MS);
	/* With every bit that is ignored. */
	peer_ack(peer, 4, ~0xff1fULL);
	expect_done(weft, immediate, IBV_WC_RDMA_WRITE);
}

static void test_read_needs_both(void)
{
	struct read_request read;
	struct buffer *sink;

	begin();
	sink = post(IBV_WR_RDMA_READ, SMALL);
	read = peer_take_read(peer);
	for (int step = 0; step < 2; step++) {
		expect_no_completion(weft, step * QUIET_MS);
		if (step == HOW)
			peer_ack(peer, 1, READY);
		else
			peer_answer(peer, read, pattern(SMALL, 2));
	}
	expect_done(weft, sink, IBV_WC_RDMA_READ);
	expect_data(sink, SMALL, 2);
}

static void test_goes_back(void)
{
	struct buffer *before, *write, *behind, *send;
	struct read_request first, second;

	begin();
	before = post(IBV_WR_RDMA_READ, SMALL);
	write = post(IBV_WR_RDMA_WRITE_WITH_IMM, SMALL);
	behind = post(IBV_WR_RDMA_READ, SMALL);
	first = peer_take_read(peer);
	peer_take(peer, OP_WRITE);
	peer_take(peer, OP_IMMEDIATE);
	peer_take_read(peer);
	refuse_at(2);
	send = post(IBV_WR_SEND, SMALL);
	expect_only_acks(peer);
	/* The second RNR NAK is ready at once. The library checks the MSNs. */
	for (int naks = 1; naks <= 2; naks++) {
		peer_ack(peer, 2, RNR_NAKS(naks) | READY);
		check_resume(peer_get(peer));
		peer_take(peer, OP_IMMEDIATE);
		second = peer_take_read(peer);
		peer_takes_send(peer, SMALL, 1);
	}
	peer_ack(peer, 5, RNR_NAKS(2) | READY);
	peer_answer(peer, first, pattern(SMALL, 2));
	peer_answer(peer, second, pattern(SMALL, 3));
	expect_done(weft, before, IBV_WC_RDMA_READ);
	expect_done(weft, write, IBV_WC_RDMA_WRITE);
	expect_done(weft, behind, IBV_WC_RDMA_READ);
	expect_done(weft, send, IBV_WC_SEND);
	expect_data(before, SMALL, 2);
	expect_data(behind, SMALL, 3);
}

static void test_leaves_unfinished(void)
{
	struct buffer *send;
	struct frame frame;

	send = begin_long_send();
	frame = peer_get(peer);
	peer_ack(peer, 0, RNR_NAKS(1) | READY);
	for (; frame.opcode == OP_SEND; frame = peer_get(peer))
		expect(!frame.last);
	check_resume(frame);
	peer_takes_send(peer, LONG, 1);
	peer_ack(peer, 1, RNR_NAKS(1) | READY);
	expect_done(weft, send, IBV_WC_SEND);
}

static void test_gives_up(void)
{
	struct meeting *meeting = meeting_open(HOST_A, AF_INET);
	struct buffer *send;
	int64_t start;

	meeting->path.rnr_retry = 3;
	join(meeting);
	send = post(IBV_WR_SEND, SMALL);
	peer_takes_send(peer, SMALL, 1);
	expect_only_acks(peer);
	start = now_ms();
	peer_ack(peer, 0, RNR_NAKS(1) | 24); /* 40.96 ms */
	expect_status(weft, send, IBV_WC_RNR_RETRY_EXC_ERR);
	expect(now_ms() - start >= 122);
	expect_rst(peer->fd);
}

/* weft as the responder. */

static void test_counts(void)
{
	struct buffer *sink;
	struct frame rest;

	begin();
	sink = post_receive();
	rest = put_start(send_frame());
	peer_ack(peer, 0, READY);
	expect_only_acks(peer);
	expect_eq(peer->ack.stag, 0);
	peer_put(peer, rest);
	expect_ack(peer, 1, READY);
	expect_received(weft, sink, SMALL, 2);
	post_receive();
	peer_put(peer, write_frame(sink));
	put_immediate();
	expect_ack(peer, 3, READY);
	peer_write(peer, 1, 0, "", 0);
	expect_ack(peer, 4, READY);
	peer_sync(peer);
	expect_ack(peer, 5, READY);
	put_atomic(atomic_target());
	peer_take(peer, OP_ATOMIC_RESPONSE);
	expect_ack(peer, 6, READY);
}

static void test_sign_of_life(void)
{
	struct frame frame;

	begin();
	frame = write_frame(buffer_new(weft, SMALL));
	peer_sync(peer);
	expect_ack(peer, 1, READY);
	expect_only_acks(peer);
	expect(!readable_by(peer->fd, now_ms() + 100));
	peer_ack(peer, 0, READY);
	expect_silence(peer->fd);
	put_start(frame);
	expect_eq(peer_get_any(peer).opcode, OP_ACK);
	expect_eq(peer->ack.stag, 1);
}

enum tail {
	WHOLE,
	HALF_SEND,
	HALF_WRITE
};

static void test_refuses(void)
{
	struct buffer *target, *sink;

	begin();
	target = buffer_new(weft, SMALL);
	peer_sync(peer);
	peer_put(peer, send_frame());
	expect_ack(peer, 1, RNR_NAKS(1));
	peer_put(peer, write_frame(target));
	peer_ask(peer, read_of(target));
	peer_put(peer, send_frame());
	if (HOW == HALF_SEND) {
		put_start(send_frame());
		peer->messages_out[0]--;
	} else if (HOW == HALF_WRITE) {
		put_start(write_frame(target));
	}
	sink = post_receive();
	expect_ack(peer, 1, RNR_NAKS(1) | READY);
	put_resume();
	peer_put(peer, send_frame());
	expect_ack(peer, 2, RNR_NAKS(1) | READY);
	expect_received(weft, sink, SMALL, 2);
	peer_sync(peer);
	expect_ack(peer, 3, RNR_NAKS(1) | READY);
	expect_blank(target);
}

static void test_refuses_and_goes_on(void)
{
	struct buffer *sink;

	begin();
	put_start(send_frame());
	expect_ack(peer, 0, RNR_NAKS(1));
	sink = post(IBV_WR_RDMA_READ, SMALL);
	peer_answer(peer, peer_take_read(peer), pattern(SMALL, 3));
	peer_ack(peer, 1, READY);
	expect_done(weft, sink, IBV_WC_RDMA_READ);
	expect_data(sink, SMALL, 3);
	post_send(weft, sink, 0);
	peer_takes_send(peer, SMALL, 3);
	peer_terminate(peer, RDMAP(1, 0x00));
	expect_status(weft, sink, IBV_WC_REM_ACCESS_ERR);
}

/* Each completion has the length of a Write from before the RNR NAK. */
static void test_refusals_wrap(void)
{
	struct buffer *sink;

	begin();
	sink = buffer_new(weft, SMALL);
	for (int i = 1; i <= 257; i++) {
		peer_put(peer, write_frame(sink));
		put_immediate();
		peer_write(peer, 1, 0, "", 0);
		expect_ack(peer, 2 * i - 1, RNR_NAKS(i));
		post_recv(weft, sink);
		expect_ack(peer, 2 * i - 1, RNR_NAKS(i) | READY);
		put_resume();
		put_immediate();
		expect_eq(expect_done(weft, sink, IBV_WC_RECV_RDMA_WITH_IMM)
				  .byte_len,
			  SMALL);
	}
}

static void test_ack_before_terminate(void)
{
	begin();
	put_both(frame_new(OP_WRITE, NULL, 0), frame_new(OP_RESUME, NULL, 0));
	expect_ack(peer, 1, READY);
	expect_terminate(peer, RDMAP(2, 0x07));
}

enum leaving {
	DESTROY,
	RESET,
	BUSY,
	OWN_ERROR
};

static void test_closes(void)
{
	struct buffer *sink;

	begin();
	sink = post_receive();
	if (HOW == BUSY) {
		post(IBV_WR_SEND, SMALL);
		peer_takes_send(peer, SMALL, 1);
	}
	peer_put(peer, send_frame());
	expect_received(weft, sink, SMALL, 2);
	if (HOW == OWN_ERROR) {
		sink->sge[0].lkey ^= 1;
		post_send(weft, sink, 0);
		expect_status(weft, sink, IBV_WC_LOC_PROT_ERR);
	} else if (HOW == RESET) {
		expect_ok(
			try_move(weft, (struct ibv_qp_attr){}, IBV_QPS_RESET));
	} else {
		expect_ok(ibv_destroy_qp(weft->qp));
	}
	expect_ack(peer, 1, READY);
	if (HOW >= BUSY)
		expect_rst(peer->fd);
	else
		expect_fin(peer->fd);
}

/* Errors. */

static void test_other_connection(void)
{
	peer = rig_connect(ROLE)->peer;
	peer_put(peer, frame_new(HOW, NULL, 0));
	expect_terminate(peer, RDMAP(2, 0x06));
}

enum shape {
	UNTAGGED = 16,
	PAYLOAD = 32,
	NOT_LAST = 64
};

static void test_shape(void)
{
	struct frame frame = frame_new(HOW & 15, "1234", HOW & PAYLOAD ? 4 : 0);

	begin();
	frame.tagged = !(HOW & UNTAGGED);
	frame.last = !(HOW & NOT_LAST);
	frame.msn = 1;
	peer_put(peer, frame);
	expect_terminate(peer, RDMAP(2, frame.tagged ? 0xff : 0x06));
}

/* After its Terminate, weft flushes only on the peer's FIN, or a second later. */
static void put_fin(void)
{
	expect_ok(shutdown(peer->fd, SHUT_WR));
}

enum count {
	BACK,
	TOO_FAR,
	TAKEN_BACK,
	JUST_TAKEN_BACK
};

static void test_bad_count(void)
{
	long how = HOW;
	struct buffer *first, *second;

	begin();
	first = post(IBV_WR_SEND, SMALL);
	second = post(IBV_WR_SEND, SMALL);
	peer_takes_send(peer, SMALL, 1);
	peer_takes_send(peer, SMALL, 1);
	if (how == TAKEN_BACK) {
		refuse_at(1);
		peer_ack(peer, 2, RNR_NAKS(1));
	} else if (how == JUST_TAKEN_BACK) {
		put_both(ack_frame(1, RNR_NAKS(1)), ack_frame(2, RNR_NAKS(1)));
	} else {
		put_both(ack_frame(1, READY),
			 ack_frame(how == BACK ? 0 : 3, READY));
	}
	put_fin();
	expect_done(weft, first, IBV_WC_SEND);
	expect_status(weft, second, IBV_WC_WR_FLUSH_ERR);
	expect_terminate(peer, RDMAP(2, 0x07));
}

static void test_ack_of_unfinished(void)
{
	struct frame frame;

	begin_long_send();
	frame = peer_get(peer);
	peer_ack(peer, 1, READY);
	for (; frame.opcode == OP_SEND; frame = peer_get(peer))
		expect(!frame.last);
	expect_eq(frame.opcode, OP_TERMINATE);
	expect_eq(ntohs(*(const uint16_t *)frame.payload), RDMAP(2, 0x07));
}

/* HOW is the cause. */
static void test_while_refusing(void)
{
	long how = HOW;
	struct frame frame;

	begin();
	put_immediate();
	expect_ack(peer, 0, RNR_NAKS(1));
	frame = how == RDMAP(2, 0x07) ? frame_new(OP_RESUME, NULL, 0) :
					send_frame();
	frame.crc_error = how == MPA(2);
	frame.msn += how == DDP(2, 3);
	frame.offset += how == DDP(2, 4);
	peer_put(peer, frame);
	expect_terminate(peer, how);
}

static void test_forbidden(void)
{
	struct meeting *meeting = meeting_open(HOST_A, AF_INET);
	struct buffer *target = buffer_new(meeting->weft, SMALL);

	meeting->path.qp_access_flags &= ~HOW;
	join(meeting);
	peer_write(peer, 1, 0, "", 0);
	peer_sync(peer);
	if (HOW == IBV_ACCESS_REMOTE_WRITE)
		peer_put(peer, write_frame(target));
	else if (HOW == IBV_ACCESS_REMOTE_READ)
		peer_ask(peer, read_of(target));
	else
		put_atomic(atomic_target());
	expect_terminate(peer, RDMAP(1, 0x02));
	expect_eq(peer->ack.stag, 2);
	expect_blank(target);
}

/* A peer that lies. */

enum answer {
	ALL_BEFORE,
	PART_BEFORE,
	AFTER
};

static void test_answers_and_refuses(void)
{
	struct frame response = frame_new(OP_READ_RESPONSE, pattern(SMALL, 2),
					  SMALL);
	struct read_request read;
	struct buffer *send, *sink;

	begin();
	send = post(IBV_WR_SEND, SMALL);
	sink = post(IBV_WR_RDMA_READ, SMALL);
	peer_takes_send(peer, SMALL, 1);
	read = peer_take_read(peer);
	response.stag = read.sink_stag;
	response.offset = read.sink_offset;
	if (HOW == AFTER)
		refuse_at(0);
	if (HOW == PART_BEFORE)
		put_start(response);
	else
		peer_put(peer, response);
	if (HOW == AFTER) {
		expect_terminate(peer, RDMAP(2, 0x06));
		put_fin();
		expect_status(weft, send, IBV_WC_WR_FLUSH_ERR);
		expect_data(sink, SMALL, 1);
		return;
	}
	peer_ack(peer, 0, RNR_NAKS(1) | READY);
	check_resume(peer_get(peer));
	peer_takes_send(peer, SMALL, 1);
	read = peer_take_read(peer);
	peer_ack(peer, 2, RNR_NAKS(1) | READY);
	expect_done(weft, send, IBV_WC_SEND);
	peer_answer(peer, read, pattern(SMALL, 3));
	if (HOW == PART_BEFORE) {
		/* To weft, the first response is still going on. */
		expect_terminate(peer, DDP(1, 0x01));
		put_fin();
		expect_status(weft, sink, IBV_WC_BAD_RESP_ERR);
		return;
	}
	expect_done(weft, sink, IBV_WC_RDMA_READ);
	expect_data(sink, SMALL, 3);
}

static void expect_send(uint64_t state)
{
	struct buffer *send = post(IBV_WR_SEND, SMALL);

	peer_takes_send(peer, SMALL, 1);
	peer_ack(peer, 1, state);
	expect_done(weft, send, IBV_WC_SEND);
}

static void test_refuses_nothing(void)
{
	begin();
	peer_ack(peer, 0, RNR_NAKS(7));
	peer_ack(peer, 0, RNR_NAKS(7) | READY);
	check_resume(peer_get(peer));
	expect_send(RNR_NAKS(7) | READY);
}

static void test_flood(void)
{
	static uint8_t bytes[20 * 20000 + FRAME_ROOM];
	struct frame ack = ack_frame(0, READY);
	size_t size = 0;

	begin();
	while (size < sizeof(bytes) - FRAME_ROOM)
		size += frame_encode(&peer->out, &ack, bytes + size);
	sock_send(peer->fd, bytes, size);
	expect_send(READY);
}

static const struct test_case cases[] = {
	BOTH_ROLES("completions", test_completions),
	BOTH("read/ack-first", test_read_needs_both, 0),
	BOTH("read/response-first", test_read_needs_both, 1),
	BOTH_ROLES("goes-back", test_goes_back),
	BOTH_ROLES("leaves-unfinished", test_leaves_unfinished),
	BOTH_ROLES("gives-up", test_gives_up),
	BOTH_ROLES("counts", test_counts),
	BOTH_ROLES("sign-of-life", test_sign_of_life),
	BOTH("refuses/whole", test_refuses, WHOLE),
	BOTH("refuses/unfinished-send", test_refuses, HALF_SEND),
	BOTH("refuses/unfinished-write", test_refuses, HALF_WRITE),
	BOTH_ROLES("refuses/goes-on", test_refuses_and_goes_on),
	{ "refuses/257-times", test_refusals_wrap, PEER_RESPONDS },
	BOTH_ROLES("ack-before-terminate", test_ack_before_terminate),
	BOTH("closes/destroyed", test_closes, DESTROY),
	BOTH("closes/reset", test_closes, RESET),
	BOTH("closes/busy", test_closes, BUSY),
	BOTH("closes/own-error", test_closes, OWN_ERROR),
	BOTH("ack/rdma-cm", test_other_connection, OP_ACK),
	BOTH("ack/untagged", test_shape, OP_ACK | UNTAGGED),
	BOTH("ack/payload", test_shape, OP_ACK | PAYLOAD),
	BOTH("ack/not-last", test_shape, OP_ACK | NOT_LAST),
	BOTH("ack/back", test_bad_count, BACK),
	BOTH("ack/too-far", test_bad_count, TOO_FAR),
	BOTH("ack/taken-back", test_bad_count, TAKEN_BACK),
	BOTH("ack/just-taken-back", test_bad_count, JUST_TAKEN_BACK),
	BOTH_ROLES("ack/unfinished", test_ack_of_unfinished),
	BOTH("resume/rdma-cm", test_other_connection, OP_RESUME),
	BOTH("resume/untagged", test_shape, OP_RESUME | UNTAGGED),
	BOTH("resume/payload", test_shape, OP_RESUME | PAYLOAD),
	BOTH("resume/not-last", test_shape, OP_RESUME | NOT_LAST),
	BOTH("resume/not-ready", test_while_refusing, RDMAP(2, 0x07)),
	BOTH("dropped/crc", test_while_refusing, MPA(2)),
	BOTH("dropped/msn", test_while_refusing, DDP(2, 3)),
	BOTH("dropped/offset", test_while_refusing, DDP(2, 4)),
	BOTH("forbidden/write", test_forbidden, IBV_ACCESS_REMOTE_WRITE),
	BOTH("forbidden/read", test_forbidden, IBV_ACCESS_REMOTE_READ),
	BOTH("forbidden/atomic", test_forbidden, IBV_ACCESS_REMOTE_ATOMIC),
	BOTH("lie/answered-then-refused", test_answers_and_refuses, ALL_BEFORE),
	BOTH("lie/begun-then-refused", test_answers_and_refuses, PART_BEFORE),
	BOTH("lie/refused-then-answered", test_answers_and_refuses, AFTER),
	BOTH_ROLES("lie/nothing-to-refuse", test_refuses_nothing),
	BOTH_ROLES("lie/flood", test_flood),
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
