// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How many Reads each end may have outstanding: IRD and ORD. */
#include <errno.h>

#include "lib/peer/rig.h"

static struct profile with_depths(uint16_t ird, uint16_t ord)
{
	struct profile profile = profiles[MODEL_RFC];

	profile.ird = ird;
	profile.ord = ord;
	profile.quirks |= REPLIES_FULL_IRD;
	return profile;
}

static void expect_depths(struct rig *rig, int ird, int ord)
{
	struct ibv_qp_attr attr = weft_attributes(rig);

	expect_eq(attr.max_dest_rd_atomic, ird);
	expect_eq(attr.max_rd_atomic, ord);
	weft_fills_depth(rig, ord);
	peer_fills_depth(rig, ird);
}

static void asks_for_8(enum role role, uint16_t peer_ird, int ord)
{
	struct profile profile = with_depths(peer_ird, 6);
	struct rig *rig = rig_connect(role, &profile, .weft.ird = 6,
				      .weft.ord = 8);

	expect_eq(rig->peer->heard.ird, 6);
	expect_eq(rig->peer->heard.ord, role == PEER_INITIATES ? ord : 8);
	expect_depths(rig, 6, ord);
}

static void test_gets_4(void)
{
	asks_for_8(test_arg(), 4, 4);
}

/* Not a power of two, which a ring's size might be rounded up to. */
static void test_gets_3(void)
{
	asks_for_8(test_arg(), 3, 3);
}

static void test_offered_more(void)
{
	asks_for_8(test_arg(), 1000, 8);
}

/* The fields say what the consumer may ask for in its accept. */
static void test_request_event(void)
{
	struct profile profile = with_depths(3, 5);
	struct rig *rig = rig_connect(PEER_INITIATES, &profile);

	expect_eq(rig->weft->event.initiator_depth, 3);
	expect_eq(rig->weft->event.responder_resources, 5);
}

static void test_ird_for_the_rtr(void)
{
	struct profile profile = with_depths(0, 0);
	struct rig *rig = rig_connect(PEER_INITIATES, &profile,
				      .weft.ird = NONE);

	expect_eq(rig->peer->heard.control, PEER_TO_PEER | RTR_READ);
	expect_eq(rig->peer->heard.ird, 1);
	expect_eq(rig->peer->heard.ord, 0);
	exchange_sends(rig);
}

/* RFC 6581 section 9.1 has a responder echo it. */
static void test_untold(void)
{
	struct rig *rig = rig_open(test_arg(), .weft.ird = 5, .weft.ord = 7);
	struct start start = rig_start_frame(rig);
	bool echo = rig->peer->initiator;

	start.ird = DEPTH_UNTOLD;
	start.ord = DEPTH_UNTOLD;
	rig_complete_with(rig, start);
	expect_eq(rig->peer->heard.ird, echo ? DEPTH_UNTOLD : 5);
	expect_eq(rig->peer->heard.ord, echo ? DEPTH_UNTOLD : 7);
	expect_depths(rig, 5, 7);
}

static void test_reply_raises_ird(void)
{
	struct rig *rig = rig_open(PEER_RESPONDS, .weft.ird = 2);
	struct start reply = rig_start_frame(rig);

	reply.ord = 20;
	rig_complete_with(rig, reply);
	expect_depths(rig, 20, 8);
}

/* RFC 6581 section 8 */
static void test_reply_beyond_limit(void)
{
	struct rig *rig = rig_open(PEER_RESPONDS);
	struct start reply = rig_start_frame(rig);

	reply.ord = end_device(rig->weft).max_qp_rd_atom + 1;
	peer_say(rig->peer, reply);
	peer_settle(rig->peer);
	expect_terminate(rig->peer, CAUSE(LAYER_MPA, 0, 6));
	sock_reset(rig->peer->fd);
	expect_setup_failure(rig, RDMA_CM_EVENT_CONNECT_ERROR, -EPROTO);
}

static void test_revision_1(void)
{
	struct rig *rig;

	weft_set("assumed_reads", "5");
	rig = rig_connect(test_arg(), &profiles[MODEL_T3_PEER2PEER],
			  .weft.ird = 2, .weft.ord = 16);
	expect_depths(rig, 5, 5);
}

static const struct test_case cases[] = {
	BOTH_ROLES("ask-8-get-4", test_gets_4),
	BOTH_ROLES("ird-of-3", test_gets_3),
	BOTH_ROLES("revision-1", test_revision_1),
	{ "request-event", test_request_event, 0 },
	BOTH_ROLES("trap-13/offered-more", test_offered_more),
	BOTH_ROLES("trap-13/untold", test_untold),
	{ "trap-13/ird-for-the-rtr", test_ird_for_the_rtr, 0 },
	{ "trap-13/reply-raises-ird", test_reply_raises_ird, 0 },
	{ "trap-13/reply-beyond-limit", test_reply_beyond_limit, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
