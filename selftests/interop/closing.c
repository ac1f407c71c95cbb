// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How a connection ends: in order, abruptly, or because a wait ran out. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/peer/rig.h"

#define SIZE 100
/* Where only the kernel has to be in time, and where this process has too. */
#define SHORT_MS 200
#define LONG_MS 1500
/* Well short of the defaults, which would end the wait as well. */
#define LATE_MS 5000

static struct buffer *post_spare(struct rig *rig)
{
	struct buffer *spare = buffer_new(rig->weft, SIZE);

	post_recv(rig->weft, spare);
	return spare;
}

static void expect_down(struct rig *rig, const struct buffer *spare)
{
	expect_cm_event(rig->weft, RDMA_CM_EVENT_DISCONNECTED);
	expect_status(rig->weft, spare, IBV_WC_WR_FLUSH_ERR);
	expect_eq(end_state(rig->weft), IBV_QPS_ERR);
}

static void expect_down_quietly(struct rig *rig, const struct buffer *spare)
{
	struct ibv_async_event event;

	expect_down(rig, spare);
	expect(!wait_async_event(rig->weft, &event, 0));
}

static void test_half_close(void)
{
	struct rig *rig = rig_connect(test_arg());
	struct buffer *spare;

	expect_ok(rdma_disconnect(rig->weft->id));
	expect_fin(rig->peer->fd);
	/* What the peer sent before it saw the FIN is still delivered. */
	peer_sends(rig, SIZE);
	spare = post_spare(rig);
	expect(!wait_cm_event(rig->weft, QUIET_MS));
	close(rig->peer->fd);
	expect_down_quietly(rig, spare);
}

static void test_fin_when_idle(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct buffer *sink = buffer_new(rig->weft, SIZE);
	struct read_request read;

	post_wr(rig->weft, wr_to_peer(IBV_WR_RDMA_READ, sink));
	expect_ok(rdma_disconnect(rig->weft->id));
	read = peer_take_read(rig->peer);
	expect_silence(rig->peer->fd);
	peer_answer(rig->peer, read, pattern(SIZE, 1));
	expect_fin(rig->peer->fd);
	expect_done(rig->weft, sink, IBV_WC_RDMA_READ);
	expect_data(sink, SIZE, 1);
}

/* The consumer does nothing, so the answer cannot have waited for it. */
static void test_fin_answered(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct buffer *spare = post_spare(rig);

	expect_ok(shutdown(rig->peer->fd, SHUT_WR));
	expect(readable_by(rig->peer->fd, now_ms() + LATE_MS));
	expect_fin(rig->peer->fd);
	expect_down_quietly(rig, spare);
}

static void test_fin_within_message(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct frame frame = peer_frame(rig->peer, OP_SEND, "part", 4);
	struct buffer *spare = post_spare(rig);

	frame.last = false;
	peer_put(rig->peer, frame);
	expect_ok(shutdown(rig->peer->fd, SHUT_WR));
	expect_rst(rig->peer->fd);
	expect_async_event(rig->weft, IBV_EVENT_QP_FATAL);
	expect_down(rig, spare);
}

/* A Terminate is never answered with another. */
static void test_odd_terminate(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct buffer *spare = post_spare(rig);

	peer_terminate(rig->peer, test_arg());
	expect_fin(rig->peer->fd);
	expect_async_event(rig->weft, IBV_EVENT_QP_FATAL);
	expect_down(rig, spare);
}

static void test_weft_aborts(void)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct buffer *spare = post_spare(rig);

	expect_ok(ibv_modify_qp(rig->weft->qp, &attr, IBV_QP_STATE));
	expect_fin(rig->peer->fd);
	expect_down_quietly(rig, spare);
}

static void test_peer_aborts(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct buffer *spare = post_spare(rig);

	sock_reset(rig->peer->fd);
	expect_async_event(rig->weft, IBV_EVENT_QP_FATAL);
	expect_down(rig, spare);
}

/* Returns the earliest time at which a wait could run out. */
static int64_t set_timeout(const char *name, int ms)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", ms);
	weft_set(name, text);
	return now_ms() + ms;
}

/* A timer may be a tick early by this clock. */
static void expect_on_time(int64_t due)
{
	expect_between(now_ms() - due, -10, LATE_MS);
}

static void test_no_request(void)
{
	int64_t due = set_timeout("setup_timeout_ms", SHORT_MS);
	struct rig *rig = rig_open(PEER_INITIATES);

	expect_rst(rig->peer->fd);
	expect_on_time(due);
	expect(!wait_cm_event(rig->weft_listener, 0));
}

static void test_no_reply(void)
{
	int64_t due = set_timeout("setup_timeout_ms", LONG_MS / 2);
	struct rig *rig = rig_open(PEER_RESPONDS);

	peer_hear(rig->peer);
	expect_rst(rig->peer->fd);
	expect_on_time(due);
	expect_setup_failure(rig, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
}

static void test_no_accept(void)
{
	int64_t due = set_timeout("setup_timeout_ms", LONG_MS / 2);
	struct rig *rig = rig_open(PEER_INITIATES);

	peer_say(rig->peer, peer_request(rig->peer));
	end_take_request(rig->weft_listener);
	expect(peer_hear(rig->peer)->flags & START_REJECT);
	expect_fin(rig->peer->fd);
	expect_on_time(due);
}

static void test_no_rtr(void)
{
	int64_t due = set_timeout("setup_timeout_ms", LONG_MS);
	struct rig *rig = rig_open(PEER_INITIATES);
	struct buffer *spare;

	peer_say(rig->peer, peer_request(rig->peer));
	rig_establish(rig);
	spare = post_spare(rig);
	expect_rst(rig->peer->fd);
	expect_on_time(due);
	expect_down(rig, spare);
}

static void test_no_fin(void)
{
	int64_t due = set_timeout("setup_timeout_ms", LONG_MS);
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct buffer *spare = post_spare(rig);

	expect_ok(rdma_disconnect(rig->weft->id));
	expect_fin(rig->peer->fd);
	expect_down(rig, spare);
	expect_on_time(due);
}

static void test_no_fin_after_terminate(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct frame frame = peer_frame(rig->peer, OP_SEND, NULL, 0);
	struct buffer *spare = post_spare(rig);
	int64_t sent = now_ms();

	frame.ddp_version = 2;
	peer_put(rig->peer, frame);
	expect_terminate(rig->peer, CAUSE(LAYER_DDP, 2, 6));
	expect_down(rig, spare);
	expect_on_time(sent);
}

static void test_no_window(void)
{
	int64_t due = set_timeout("peer_timeout_ms", SHORT_MS);
	struct buffer *source;
	struct rig *rig;

	network_sysctl(WEFT_HOST, "tcp_wmem", "4096 20000 20000");
	rig = rig_connect(PEER_RESPONDS, .receive_buffer = 4096);
	source = buffer_new(rig->weft, 300000);
	post_send(rig->weft, source, IBV_SEND_SIGNALED);
	expect_status(rig->weft, source, IBV_WC_RETRY_EXC_ERR);
	expect_on_time(due);
}

static const struct test_case cases[] = {
	BOTH_ROLES("trap-20/half-close", test_half_close),
	{ "trap-20/fin-when-idle", test_fin_when_idle, 0 },
	{ "trap-20/fin-answered", test_fin_answered, 0 },
	{ "trap-20/fin-within-message", test_fin_within_message, 0 },
	{ "trap-20/chelsio-terminate", test_odd_terminate,
	  CAUSE(LAYER_MPA, 3, 7) },
	{ "trap-20/unknown-terminate", test_odd_terminate, UINT16_MAX },
	{ "abort/by-weft", test_weft_aborts, 0 },
	{ "abort/by-peer", test_peer_aborts, 0 },
	{ "deadline/request", test_no_request, 0 },
	{ "deadline/reply", test_no_reply, 0 },
	{ "deadline/accept", test_no_accept, 0 },
	{ "deadline/rtr", test_no_rtr, 0 },
	{ "deadline/fin", test_no_fin, 0 },
	{ "deadline/terminate", test_no_fin_after_terminate, 0 },
	{ "deadline/window", test_no_window, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
