// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The hello of docs/extensions.md, with the peer playing one weft end. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/peer/meeting.h"

/* Below 24, a flaw is the byte of the hello that is wrong. */
enum flaw {
	SHORT = 24,
	NO_HELLO,
	P2P,
	REVISION_1,
	REJECT,
	STRANGER
};

static struct meeting *meeting;
static struct end *weft;
static struct peer *peer;
static struct buffer *source;

static void open_on(enum host host, int family)
{
	meeting = meeting_open(host, family);
	weft = meeting->weft;
}

static struct start begin(enum role role)
{
	open_on(HOST_A, AF_INET);
	peer = meeting_begin(meeting, role);
	return meeting_start(meeting);
}

static void finish(struct start start)
{
	meeting_say(meeting, start);
	peer = meeting_finish(meeting);
}

/* With work waiting, weft does not pause for a second between its dials. */
static void post_first(void)
{
	source = buffer_with(weft, 5000, 1);
	post_send(weft, source, IBV_SEND_SIGNALED);
}

/* The first request of each end. */
static void expect_traffic(void)
{
	if (!source)
		post_first();
	peer_takes_send(peer, 5000, 1);
	peer_ack(peer, 1, READY);
	expect_done(weft, source, IBV_WC_SEND);
	peer_sync(peer);
	expect_ack(peer, 1, READY);
}

static void expect_meeting(enum role role)
{
	peer = meeting_complete(meeting, role);
	expect_traffic();
}

static void expect_reject(struct start request)
{
	struct peer *caller = meeting->peer;

	peer_say(caller, request);
	expect(peer_hear(caller)->flags & START_REJECT);
	expect_eq(caller->heard.revision, request.revision);
	expect_eq(caller->heard.private_size, 0);
	expect_fin(caller->fd);
}

static void test_hello(void)
{
	open_on(HOST_A, HOW);
	expect_meeting(ROLE);
	/* Above the MSS. The end of a staging page may cut the Send in two. */
	expect(peer->longest_fpdu > 5000 / 2);
}

static void test_markers(void)
{
	struct start start = begin(ROLE);

	start.flags |= START_MARKERS;
	finish(start);
	expect_traffic();
}

static void test_responder_waits(void)
{
	struct start request = begin(PEER_INITIATES);

	move(weft, meeting->path, IBV_QPS_RTS);
	post_send(weft, buffer_with(weft, SMALL, 1), 0);
	meeting_say(meeting, request);
	expect_silence(peer->fd);
	peer_ack(peer, 0, READY);
	peer_takes_send(peer, SMALL, 1);
}

static void test_ignored(void)
{
	struct start start = begin(ROLE);

	memset(start.private_data + 6, 0xff, 2);
	memset(start.private_data + 24, 0xff, 484);
	start.private_size = 508;
	start.ird = 200;
	if (!peer->initiator)
		memset(start.private_data + 17, 0xff, 3);
	finish(start);
	expect_traffic();
}

static void test_features(void)
{
	struct start start = begin(ROLE);
	struct ibv_send_wr *bad,
		wr = wr_to_peer(IBV_WR_SEND_WITH_IMM, buffer_new(weft, 1));

	start.private_data[7] = HOW;
	finish(start);
	/* Without large frames, this holds weft to the MSS. */
	expect_traffic();
	wr.imm_data = htonl(0x01020304);
	expect_eq(ibv_post_send(weft->qp, &wr, &bad), HOW & 2 ? 0 : EOPNOTSUPP);
	if (HOW & 2)
		expect_eq(peer_take(peer, OP_SEND_IMMEDIATE)->stag, 0x01020304);
	expect_only_acks(peer);
}

static void test_ird(void)
{
	struct start start = begin(ROLE);
	struct buffer *sink = buffer_new(weft, SMALL);
	struct read_request read;

	start.ird = 2;
	finish(start);
	for (int i = 0; i < 3; i++)
		post_wr(weft, wr_to_peer(IBV_WR_RDMA_READ, sink));
	read = peer_take_read(peer);
	peer_take_read(peer);
	peer_ack(peer, 2, READY);
	expect_only_acks(peer);
	peer_answer(peer, read, pattern(SMALL, 1));
	peer_take_read(peer);
}

static void test_no_ird(void)
{
	struct start start = begin(ROLE);
	struct buffer *sink = buffer_new(weft, SMALL);

	start.ird = 0;
	finish(start);
	expect_traffic();
	expect_only_acks(peer);
	post_wr(weft, wr_to_peer(IBV_WR_RDMA_READ, sink));
	expect_status(weft, sink, IBV_WC_LOC_QP_OP_ERR);
	expect_rst(peer->fd);
}

static void test_other_rq_psn(void)
{
	struct start start = begin(ROLE);

	start.private_data[23] ^= 1;
	finish(start);
	peer_sync(peer);
	expect_ack(peer, 1, READY);
	post_first();
	expect_status(weft, source, IBV_WC_RETRY_EXC_ERR);
	expect_rst(peer->fd);
}

static struct start spoil(struct start start, int flaw)
{
	if (flaw < SHORT)
		start.private_data[flaw] ^= 2;
	if (flaw == SHORT || flaw == NO_HELLO)
		start.private_size = flaw == SHORT ? 23 : 0;
	if (flaw == P2P)
		start.control = PEER_TO_PEER | RTR_WRITE;
	if (flaw == REVISION_1) {
		start.revision = 1;
		start.flags &= ~START_ENHANCED;
	}
	if (flaw == REJECT)
		start.flags |= START_REJECT;
	return start;
}

static void test_flaw(void)
{
	struct start start = spoil(begin(ROLE), HOW);

	if (HOW == STRANGER)
		meeting_dial(meeting, HOST_A);
	if (peer->initiator) {
		expect_reject(start);
	} else {
		post_first();
		peer_say(peer, start);
		if (HOW == REJECT)
			expect_fin(peer->fd);
		else
			expect_rst(peer->fd);
	}
	expect_meeting(ROLE);
}

static void test_no_reply(void)
{
	begin(PEER_RESPONDS);
	post_first();
	close(peer->fd);
	sock_reset(meeting_take_dial(meeting)->fd);
	expect_meeting(PEER_RESPONDS);
}

/* weft's dial shows that it has seen the end. As the higher end, it then yields. */
static void test_no_first_frame(void)
{
	open_on(HOST_B, AF_INET);
	peer = meeting_begin(meeting, PEER_INITIATES);
	meeting_say(meeting, meeting_start(meeting));
	if (test_arg())
		sock_reset(peer->fd);
	else
		close(peer->fd);
	meeting_take_dial(meeting);
	expect_meeting(PEER_INITIATES);
}

static void test_second_request(void)
{
	struct start request = begin(PEER_INITIATES);

	meeting_say(meeting, request);
	meeting_dial(meeting, HOST_B);
	expect_reject(request);
	meeting->peer = peer;
	meeting_finish(meeting);
	expect_traffic();
}

static void test_unused(void)
{
	finish(begin(ROLE));
	sock_reset(peer->fd);
	expect_meeting(PEER_RESPONDS);
}

/* As a responder does whose initiator is slow to send its first frame. */
static void test_responder_gives_up(void)
{
	struct start reply = begin(PEER_RESPONDS);

	post_first();
	meeting_say(meeting, reply);
	expect_eq(peer_get_any(peer).opcode, OP_ACK);
	expect_silence(peer->fd);
	sock_reset(peer->fd);
	expect_meeting(PEER_RESPONDS);
}

/* Connections that come to nothing neither hurry the dials nor add time. */
static void test_teased(void)
{
	struct ibv_wc wc;
	int dials = 0;

	open_on(HOST_A, AF_INET);
	meeting->path.timeout = 15;
	meeting->path.retry_cnt = 1;
	peer = meeting_begin(meeting, PEER_RESPONDS);
	post_first();
	meeting_say(meeting, meeting_start(meeting));
	expect_eq(peer_get_any(peer).opcode, OP_ACK);
	/* The last dial may be reset at any moment, so nothing is expected of it. */
	for (int fd = peer->fd; !ibv_poll_cq(weft->cq, 1, &wc);) {
		struct start reply = meeting_start(meeting);
		uint8_t bytes[START_ROOM];

		close(fd);
		fd = -1;
		if (!readable_by(meeting->listener, now_ms() + QUIET_MS))
			continue;
		expect(++dials < 40);
		fd = accept(meeting->listener, NULL, NULL);
		recv(fd, bytes, sizeof(bytes), 0);
		send(fd, bytes, start_encode(&reply, bytes), MSG_NOSIGNAL);
		recv(fd, bytes, sizeof(bytes), 0);
	}
	expect_eq(wc.status, IBV_WC_RETRY_EXC_ERR);
}

/* Otherwise a peer could take one receive after another, and complete none. */
static void test_first_frame_cut(void)
{
	struct start request = begin(PEER_INITIATES);
	struct buffer *sink = buffer_new(weft, SMALL);
	struct frame send;
	uint8_t *bytes = expect_ptr(malloc(FRAME_ROOM));

	post_recv(weft, sink);
	meeting_say(meeting, request);
	send = peer_frame(peer, OP_SEND, pattern(SMALL, 1), SMALL);
	sock_send_last(peer->fd, bytes,
		       frame_encode(&peer->out, &send, bytes) - 1);
	while (*host_output(HOST_A, "exec ss -Htl"))
		;
	expect_ok(try_move(weft, meeting->path, IBV_QPS_ERR));
	expect_status(weft, sink, IBV_WC_WR_FLUSH_ERR);
}

static void test_meets_once(void)
{
	open_on(HOST_A, AF_INET);
	meeting->path.timeout = 15;
	meeting->path.retry_cnt = 1;
	peer = meeting_complete(meeting, PEER_RESPONDS);
	peer_sync(peer);
	expect_ack(peer, 1, READY);
	expect_ok(shutdown(peer->fd, SHUT_WR));
	expect_fin(peer->fd);
	/* Another QP keeps the port open. */
	meeting_begin(meeting_open(HOST_A, AF_INET), PEER_INITIATES);
	meeting_dial(meeting, HOST_B);
	expect_reject(meeting_start(meeting));
	post_first();
	expect_status(weft, source, IBV_WC_RETRY_EXC_ERR);
	expect(!readable_by(meeting->listener, 0));
}

static void test_lower_wins(void)
{
	struct start reply = begin(PEER_RESPONDS);

	meeting_dial(meeting, HOST_B);
	expect_reject(meeting_start(meeting));
	meeting->peer = peer;
	finish(reply);
	expect_traffic();
}

/* Nothing listens, so weft's request is never sent. */
static void test_lower_unsent(void)
{
	open_on(HOST_A, AF_INET);
	move(weft, meeting->path, IBV_QPS_RTS);
	expect_meeting(PEER_INITIATES);
}

static void test_higher_yields(void)
{
	int dialled;

	open_on(HOST_B, AF_INET);
	dialled = meeting_take_dial(meeting)->fd;
	expect_meeting(PEER_INITIATES);
	expect_rst(dialled);
}

static const struct test_case cases[] = {
	BOTH("hello/ipv4", test_hello, AF_INET),
	BOTH("hello/ipv6", test_hello, AF_INET6),
	BOTH_ROLES("markers", test_markers),
	{ "responder-waits", test_responder_waits, 0 },
	BOTH_ROLES("ignored", test_ignored),
	BOTH("features/large-frames", test_features, 1),
	BOTH("features/immediate", test_features, 2),
	BOTH_ROLES("ird/two", test_ird),
	BOTH_ROLES("ird/zero", test_no_ird),
	BOTH_ROLES("other-rq-psn", test_other_rq_psn),
	BOTH("flaw/magic", test_flaw, 4),
	BOTH("flaw/version", test_flaw, 5),
	BOTH("flaw/wide-peer-qpn", test_flaw, 8),
	BOTH("flaw/peer-qpn", test_flaw, 9),
	BOTH("flaw/wide-own-qpn", test_flaw, 12),
	BOTH("flaw/own-qpn", test_flaw, 15),
	BOTH("flaw/wide-sq-psn", test_flaw, 16),
	BOTH("flaw/wide-rq-psn", test_flaw, 20),
	BOTH("flaw/short", test_flaw, SHORT),
	BOTH("flaw/no-hello", test_flaw, NO_HELLO),
	BOTH("flaw/peer-to-peer", test_flaw, P2P),
	BOTH("flaw/revision-1", test_flaw, REVISION_1),
	{ "flaw/sq-psn", test_flaw, 2 * 19 + PEER_INITIATES },
	{ "flaw/source-address", test_flaw, 2 * STRANGER + PEER_INITIATES },
	{ "flaw/reject", test_flaw, 2 * REJECT + PEER_RESPONDS },
	{ "no-reply", test_no_reply, 0 },
	{ "no-first-frame/fin", test_no_first_frame, 0 },
	{ "no-first-frame/rst", test_no_first_frame, 1 },
	{ "second-request", test_second_request, 0 },
	BOTH_ROLES("unused", test_unused),
	{ "responder-gives-up", test_responder_gives_up, 0 },
	{ "teased", test_teased, 0 },
	{ "first-frame-cut", test_first_frame_cut, 0 },
	{ "meets-once", test_meets_once, 0 },
	{ "crossing/lower-wins", test_lower_wins, 0 },
	{ "crossing/lower-unsent", test_lower_unsent, 0 },
	{ "crossing/higher-yields", test_higher_yields, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
