// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Peer-to-peer mode, its ready-to-receive messages, and who may send first. */
#include <errno.h>

#include "lib/peer/rig.h"

#define SIZE 100

static struct profile offering(uint32_t types, unsigned int quirks)
{
	struct profile profile = profiles[MODEL_RFC];

	profile.rtr = types;
	profile.quirks |= quirks;
	return profile;
}

static void test_offered_by_default(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS,
				      .profile = &profiles[MODEL_X722]);

	expect_eq(rig->peer->heard.revision, 2);
	expect_eq(rig->peer->heard.control,
		  PEER_TO_PEER | RTR_READ | RTR_WRITE);
}

static void test_not_offered(void)
{
	struct rig *rig;

	weft_set("rtr", "none");
	rig = rig_connect(PEER_RESPONDS);
	expect_eq(rig->peer->heard.control, 0);
	exchange_sends(rig);
}

/* Fails if the RTR has used up a receive or a Read, or left a completion. */
static void expect_ready(struct rig *rig)
{
	peer_sends(rig, SIZE);
	weft_sends(rig, SIZE);
	weft_reads(rig, SIZE);
}

static void weft_answers(uint32_t offered, uint32_t chosen)
{
	struct profile profile = offering(offered, 0);
	struct rig *rig = rig_connect(PEER_INITIATES, &profile);

	doing("offering 0x%x", offered);
	expect_eq(rig->peer->heard.control, PEER_TO_PEER | chosen);
	weft_sends(rig, SIZE);
	expect_ready(rig);
}

static void test_answers_one_type(void)
{
	weft_answers(RTR_ANY, RTR_READ);
	weft_answers(RTR_READ | RTR_WRITE, RTR_READ);
	weft_answers(RTR_WRITE | RTR_SEND, RTR_WRITE);
}

static void test_responder_takes(void)
{
	weft_answers(test_arg(), test_arg());
}

static struct rig *weft_is_told(uint32_t replied, uint32_t chosen)
{
	struct profile profile = offering(replied, IMPOSES_RTR);
	struct rig *rig = rig_open(PEER_RESPONDS, &profile);

	doing("replying with 0x%x", replied);
	peer_say(rig->peer, rig_start_frame(rig));
	rig_establish(rig);
	expect_eq(peer_take_rtr(rig->peer), chosen);
	/* A Send has no offset, so the greeting follows in an empty Write. */
	if (chosen == RTR_SEND)
		expect_eq(peer_take(rig->peer, OP_WRITE)->size, 0);
	expect_ready(rig);
	return rig;
}

static void test_initiator_sends(void)
{
	uint32_t type = test_arg();

	weft_set("rtr", type == RTR_READ  ? "read" :
			type == RTR_WRITE ? "write" :
					    "send");
	expect_eq(weft_is_told(type, type)->peer->heard.control,
		  PEER_TO_PEER | type);
}

static void test_obeys_reply(void)
{
	weft_set("rtr", "write");
	weft_is_told(RTR_READ, RTR_READ);
	weft_is_told(RTR_SEND, RTR_SEND);
	weft_is_told(RTR_ANY, RTR_READ);
	weft_is_told(RTR_WRITE | RTR_SEND, RTR_WRITE);
}

/* RFC 6581 section 8 */
static void test_reply_without_type(void)
{
	struct rig *rig = rig_open(PEER_RESPONDS);
	struct start reply = rig_start_frame(rig);

	reply.control = PEER_TO_PEER;
	peer_say(rig->peer, reply);
	peer_settle(rig->peer);
	expect_terminate(rig->peer, CAUSE(LAYER_MPA, 0, 7));
	sock_reset(rig->peer->fd);
	expect_setup_failure(rig, RDMA_CM_EVENT_CONNECT_ERROR, -EPROTO);
}

static void test_empty_read_without_ird(void)
{
	struct rig *rig = rig_connect(PEER_INITIATES, &profiles[MODEL_WINDOWS],
				      .weft.ird = NONE);
	struct profile profile = offering(RTR_WRITE, 0);

	exchange_sends(rig);
	rig = rig_connect(PEER_INITIATES, &profile, .weft.ird = NONE);
	expect_eq(rig->peer->heard.ird, 0);
	peer_sync(rig->peer);
	exchange_sends(rig);
}

static void test_read_on_revision_1(void)
{
	struct rig *rig = rig_open(PEER_RESPONDS,
				   .profile = &profiles[MODEL_T3_PEER2PEER]);

	peer_say(rig->peer, rig_start_frame(rig));
	rig_establish(rig);
	expect_eq(peer_take_rtr(rig->peer), RTR_READ);
	expect_ready(rig);
}

static void responder_holds_back(const struct profile *profile)
{
	struct rig *rig = rig_open(PEER_INITIATES, profile);
	struct peer *peer = rig->peer;
	struct buffer *source;

	peer_say(peer, peer_request(peer));
	rig_establish(rig);
	source = buffer_with(rig->weft, SIZE, 1);
	post_send(rig->weft, source, IBV_SEND_SIGNALED);
	expect_silence(peer->fd);
	peer_write(peer, PEER_STAG, 0, "", 0);
	peer_takes_send(peer, SIZE, 1);
	expect_done(rig->weft, source, IBV_WC_SEND);
}

static void test_responder_holds_back(void)
{
	struct profile with = offering(RTR_WRITE, 0), without = offering(0, 0);

	responder_holds_back(&profiles[MODEL_T3]);
	responder_holds_back(&with);
	responder_holds_back(&without);
}

static const struct test_case cases[] = {
	{ "trap-01/peer-to-peer", test_offered_by_default, 0 },
	{ "trap-04/answers-one-type", test_answers_one_type, 0 },
	{ "trap-05/obeys-the-reply", test_obeys_reply, 0 },
	{ "trap-05/reply-without-type", test_reply_without_type, 0 },
	{ "trap-07/empty-read-without-ird", test_empty_read_without_ird, 0 },
	{ "trap-07/read-on-revision-1", test_read_on_revision_1, 0 },
	{ "trap-08/responder-holds-back", test_responder_holds_back, 0 },
	{ "read/weft-initiates", test_initiator_sends, RTR_READ },
	{ "read/weft-responds", test_responder_takes, RTR_READ },
	{ "write/weft-initiates", test_initiator_sends, RTR_WRITE },
	{ "write/weft-responds", test_responder_takes, RTR_WRITE },
	{ "send/weft-initiates", test_initiator_sends, RTR_SEND },
	{ "send/weft-responds", test_responder_takes, RTR_SEND },
	{ "none", test_not_offered, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
