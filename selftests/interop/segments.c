// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* FPDUs against the TCP segments that really carry them. */
#include "lib/peer/tap.h"

#define TIMESTAMPS 12
/* weft frames this much at once, and TCP's first window has room for it. */
#define ONE_BATCH 60000
#define ROOMY (4 << 20)

static const size_t burst[] = { 1, 9000, 100, 100, 1400, 3, 1424, 20001, 700 };

/* Posted as one list, so that messages share segments. */
static void send_burst(struct rig *rig)
{
	struct ibv_send_wr wrs[ARRAY_SIZE(burst)];
	struct buffer *source = NULL;
	size_t last = ARRAY_SIZE(burst) - 1;

	for (size_t i = 0; i <= last; i++) {
		source = buffer_with(rig->weft, burst[i], i);
		wrs[i] = make_wr(IBV_WR_SEND, source, NULL,
				 i == last ? IBV_SEND_SIGNALED : 0);
		wrs[i].next = i == last ? NULL : &wrs[i + 1];
	}
	post_wr(rig->weft, *wrs);
	for (size_t i = 0; i <= last; i++)
		peer_takes_send(rig->peer, burst[i], i);
	expect_done(rig->weft, source, IBV_WC_SEND);
}

/* FPDUs and segments are as long as @mss allows, and start together. */
static void expect_in_step(struct rig *rig, struct tap *tap, size_t mss)
{
	struct tally tally;

	tap_tally(tap, rig->peer);
	rig->peer->most_fpdu = mss;
	rig->peer->longest_fpdu = 0;
	send_burst(rig);
	peer_reads(rig, 30000);
	tally = tap_tally(tap, rig->peer);
	expect(tally.segments > 60000 / mss);
	expect_eq(tally.misaligned, 0);
	expect_eq(tally.longest, mss - mss % 4);
	expect_eq(rig->peer->longest_fpdu, mss - mss % 4);
}

static void run_steadily(struct rig_options options, size_t mss)
{
	struct tap tap = tap_open();

	options.receive_buffer = ROOMY;
	expect_in_step(rig_complete(rig_open_with(options)), &tap, mss);
}

static void test_steady(void)
{
	run_steadily((struct rig_options){ .role = test_arg() },
		     1460 - TIMESTAMPS);
}

static void test_ipv6(void)
{
	run_steadily((struct rig_options){ .family = AF_INET6 },
		     1440 - TIMESTAMPS);
}

static void test_markers(void)
{
	run_steadily((struct rig_options){ .profile =
						   &profiles[MODEL_T4_MARKERS] },
		     1456);
}

static void test_peer_mss(void)
{
	struct profile profile = profiles[MODEL_RFC];

	profile.mss = test_arg();
	run_steadily((struct rig_options){ .profile = &profile },
		     profile.mss - TIMESTAMPS);
}

/* The steady state of a bulk transfer to an RNIC. */
static void test_window_limited(void)
{
	struct tap tap = tap_open();
	struct rig *rig = rig_connect(PEER_RESPONDS, &profiles[MODEL_T4],
				      .receive_buffer = 128 << 10);

	weft_sends(rig, 2 << 20);
	expect_eq(tap_tally(&tap, rig->peer).misaligned, 0);
}

/* Losing the peer's ACKs holds up a Send that has been framed in full. */
static struct buffer *start_stalled_send(struct rig *rig)
{
	struct buffer *source = buffer_with(rig->weft, ONE_BATCH, 1);

	host_netem(PEER_HOST, "loss 100%");
	post_send(rig->weft, source, IBV_SEND_SIGNALED);
	expect(readable_by(rig->peer->fd, now_ms() + PATIENCE_MS));
	return source;
}

static void finish_stalled_send(struct rig *rig, struct buffer *source)
{
	host_netem(PEER_HOST, "loss 0%");
	peer_takes_send(rig->peer, ONE_BATCH, 1);
	expect_done(rig->weft, source, IBV_WC_SEND);
	peer_sync(rig->peer);
}

static void set_gso_size(const void *size)
{
	host_run(WEFT_HOST, "ip link set %s gso_max_size %d",
		 host_netdev(WEFT_HOST), *(const int *)size);
}

static void test_short_send(void)
{
	struct tap tap = tap_open();
	struct buffer *source;
	struct rig *rig;

	/* TCP checks for room once per packet, which could hold a whole batch. */
	defer(set_gso_size, &(int){ 65536 }, sizeof(int));
	set_gso_size(&(int){ 8000 });
	network_sysctl(WEFT_HOST, "tcp_wmem", "4096 20000 20000");
	rig = rig_connect(PEER_RESPONDS, .receive_buffer = ROOMY);
	source = start_stalled_send(rig);
	/* It would complete if TCP had taken the whole batch. */
	expect_no_completion(rig->weft, QUIET_MS);
	finish_stalled_send(rig, source);
	expect_in_step(rig, &tap, 1460 - TIMESTAMPS);
}

static void change_mtu(struct rig *rig, struct tap *tap, int mtu)
{
	size_t mss = mtu - 40 - TIMESTAMPS;

	doing("changing the MTU to %d", mtu);
	network_mtu(mtu);
	/* TCP raises its MSS only when it sends. */
	if (mss > rig->peer->most_fpdu)
		weft_sends(rig, 1);
	expect_in_step(rig, tap, mss);
}

static void test_mss_change(void)
{
	struct tap tap = tap_open();
	struct rig *rig = rig_connect(PEER_RESPONDS, .receive_buffer = ROOMY);

	expect_in_step(rig, &tap, 1460 - TIMESTAMPS);
	change_mtu(rig, &tap, 1300);
	change_mtu(rig, &tap, 1500);
}

/* Frames that were made for the old MSS straddle, and later ones do not. */
static void test_mss_change_in_flight(void)
{
	struct tap tap = tap_open();
	struct rig *rig = rig_connect(PEER_RESPONDS, .receive_buffer = ROOMY);
	struct buffer *source = start_stalled_send(rig);

	network_mtu(1300);
	finish_stalled_send(rig, source);
	expect(tap_tally(&tap, rig->peer).misaligned > 0);
	expect_in_step(rig, &tap, 1260 - TIMESTAMPS);
}

static const struct test_case cases[] = {
	BOTH_ROLES("trap-10/steady", test_steady),
	{ "trap-10/ipv6", test_ipv6, 0 },
	{ "trap-10/markers", test_markers, 0 },
	{ "trap-10/small-peer-mss", test_peer_mss, 536 },
	{ "trap-10/odd-peer-mss", test_peer_mss, 1003 },
	{ "trap-10/window-limited", test_window_limited, 0 },
	{ "trap-10/short-send", test_short_send, 0 },
	{ "trap-10/mss-change", test_mss_change, 0 },
	{ "trap-10/mss-change-in-flight", test_mss_change_in_flight, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
