// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* MPA start frames: revisions, flags, private data, and ones that go wrong. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/peer/rig.h"

#define ERDMA_REVISION 129

enum refusal {
	BY_RST,
	BY_FIN,
	BY_REPLY,
	BY_REJECT
};

static struct start with_private_data(struct start start, size_t size)
{
	start.private_size = size;
	pattern_fill(start.private_data, size, size);
	return start;
}

static void refuse(struct peer *peer, enum refusal how)
{
	struct start reply = { REPLY_KEY, START_CRC, .revision = 1 };

	if (how == BY_REJECT)
		reply.flags |= START_REJECT;
	if (how == BY_RST)
		sock_reset(peer->fd);
	else if (how == BY_FIN)
		close(peer->fd);
	else
		peer_say(peer, reply);
}

static void test_fallback(void)
{
	struct rig *rig = rig_open(PEER_RESPONDS, .weft.private_data = "again",
				   .weft.private_size = 5);
	struct peer *first = rig->peer;

	expect_eq(peer_hear(first)->revision, 2);
	refuse(first, test_arg());
	/* That peer has taken the enhanced word for private data. */
	if (test_arg() >= BY_REPLY)
		expect_rst(first->fd);
	rig_redial(rig);
	rig_complete_with(rig, with_private_data(rig_start_frame(rig), 9));
	expect_eq(rig->peer->heard.revision, 1);
	exchange_sends(rig);
}

static void test_revision_refused_by_rst(void)
{
	struct rig *rig;

	weft_set("mpa_revision", "1");
	rig = rig_open(PEER_INITIATES);
	peer_say(rig->peer, peer_request(rig->peer));
	expect_rst(rig->peer->fd);
	expect(!wait_cm_event(rig->weft_listener, QUIET_MS));
}

/* RFC 6581 section 10. No word may be added to the private data, or cut. */
static void test_revision_2_unenhanced(void)
{
	struct rig *rig = rig_open(PEER_INITIATES, .weft.private_data = "plain",
				   .weft.private_size = 5);
	struct start request = with_private_data(peer_request(rig->peer), 9);

	request.flags &= ~START_ENHANCED;
	rig_complete_with(rig, request);
	expect_eq(rig->peer->heard.flags & START_ENHANCED, 0);
	exchange_sends(rig);
}

static void test_one_segment(void)
{
	struct rig *rig = rig_open(test_arg(), .weft.private_size = 251,
				   .weft.private_data = pattern(251, 1));

	if (rig->peer->initiator) {
		peer_say(rig->peer, peer_request(rig->peer));
		rig_establish(rig);
	} else {
		peer_hear(rig->peer);
	}
	expect_silence(rig->peer->fd);
	expect_eq(sock_segments_received(rig->peer->fd), 1);
}

static void test_byte_by_byte(void)
{
	struct rig *rig = rig_open(test_arg());
	struct peer *peer = rig->peer;
	uint8_t bytes[START_ROOM];

	peer->said = with_private_data(rig_start_frame(rig), 30);
	sock_trickle(peer->fd, bytes, start_encode(&peer->said, bytes));
	rig_establish(rig);
	rig_exchange_rtr(rig);
	exchange_sends(rig);
}

static void test_reject_with_fin(void)
{
	struct rig *rig = rig_open(PEER_RESPONDS);
	struct start reply = with_private_data(rig_start_frame(rig), 20);
	uint8_t bytes[START_ROOM];

	reply.flags |= START_REJECT;
	sock_send_last(rig->peer->fd, bytes, start_encode(&reply, bytes));
	expect_setup_failure(rig, RDMA_CM_EVENT_REJECTED, -ECONNREFUSED);
	expect_eq(rig->weft->event.private_size, 20);
	expect_pattern(rig->weft->event.private_data, 20, 20);
}

static void test_weft_rejects(void)
{
	struct rig *rig = rig_open(PEER_INITIATES);
	const struct start *reply;

	peer_say(rig->peer, peer_request(rig->peer));
	expect_ok(rdma_reject(end_take_request(rig->weft_listener)->id, "busy",
			      4));
	reply = peer_hear(rig->peer);
	expect(reply->flags & START_REJECT);
	expect_eq(reply->private_size, 4);
	expect(!memcmp(reply->private_data, "busy", 4));
	expect_fin(rig->peer->fd);
}

/* The rig compares what each side was given with what the other sent. */
static void test_longest_private_data(void)
{
	struct rig *rig = rig_open(test_arg(), .weft.private_size = 251,
				   .weft.private_data = pattern(251, 1));

	rig_complete_with(rig, with_private_data(rig_start_frame(rig), 508));
	expect_eq(start_pd_length(&rig->peer->said), 512);
	expect_eq(start_pd_length(&rig->peer->heard), 255);
	expect_eq(rig->weft->event.private_size, 255);
	exchange_sends(rig);
}

static void test_reserved_flags(void)
{
	struct rig *rig = rig_open(test_arg());
	struct start start = rig_start_frame(rig);

	start.flags |= START_RESERVED;
	rig_complete_with(rig, start);
	expect_eq(rig->peer->heard.flags, START_CRC | START_ENHANCED);
	/* To siw, one of them asks for FPDUs beyond the MSS. */
	exchange_all(rig, 5000);
}

static void test_erdma_initiates(void)
{
	struct rig *rig = rig_open(PEER_INITIATES);
	struct start request = { REQUEST_KEY, .revision = ERDMA_REVISION };

	/* It has 8 more bytes, which PD_Length leaves out. */
	request.private_size = 8;
	request.length_error = -8;
	peer_say(rig->peer, request);
	expect_rst(rig->peer->fd);
	expect(!wait_cm_event(rig->weft_listener, QUIET_MS));
}

static void test_erdma_responds(void)
{
	struct rig *rig = rig_open(PEER_RESPONDS);

	expect_eq(peer_hear(rig->peer)->revision, 2);
	refuse(rig->peer, BY_FIN);
	rig_redial(rig);
	expect_eq(peer_hear(rig->peer)->revision, 1);
	refuse(rig->peer, BY_FIN);
	expect_setup_failure(rig, RDMA_CM_EVENT_REJECTED, -ECONNRESET);
}

/* The argument is the PD_Length of an enhanced reply, all of which is sent. */
static void test_bad_reply_length(void)
{
	struct rig *rig = rig_open(PEER_RESPONDS);
	struct start reply = rig_start_frame(rig);
	uint8_t bytes[START_ROOM] = {};

	reply.length_error = test_arg() - start_pd_length(&reply);
	start_encode(&reply, bytes);
	sock_send(rig->peer->fd, bytes, 20 + test_arg());
	expect_setup_failure(rig, RDMA_CM_EVENT_CONNECT_ERROR, -EPROTO);
	expect_rst(rig->peer->fd);
}

static void test_reply_cut_short(void)
{
	struct rig *rig = rig_open(PEER_RESPONDS);
	struct start reply = with_private_data(rig_start_frame(rig), 10);

	reply.length_error = 1;
	peer_say(rig->peer, reply);
	close(rig->peer->fd);
	expect_setup_failure(rig, RDMA_CM_EVENT_REJECTED, -ECONNRESET);
}

/* By FIN and by RST, after nothing and after each part of a request. */
static void test_clients_that_leave(void)
{
	struct rig *rig = rig_open(PEER_INITIATES);
	struct start request = peer_request(rig->peer);
	uint8_t bytes[START_ROOM];
	size_t size = start_encode(&request, bytes);

	for (size_t i = 0; i < 300; i++) {
		if (i % 3 == 0 && i / 3 % size)
			sock_send(rig->peer->fd, bytes, i / 3 % size);
		refuse(rig->peer, i % 2 ? BY_FIN : BY_RST);
		rig->peer_address.v4.sin_port = 0;
		rig_redial(rig);
	}
	expect(!wait_cm_event(rig->weft_listener, QUIET_MS));
	exchange_sends(rig_complete(rig));
}

static const struct test_case cases[] = {
	{ "trap-02/fallback-after-rst", test_fallback, BY_RST },
	{ "trap-02/fallback-after-fin", test_fallback, BY_FIN },
	{ "trap-02/fallback-after-reply", test_fallback, BY_REPLY },
	{ "trap-02/fallback-after-reject", test_fallback, BY_REJECT },
	{ "trap-03/refusal-by-rst", test_revision_refused_by_rst, 0 },
	{ "trap-03/unenhanced-request", test_revision_2_unenhanced, 0 },
	BOTH_ROLES("trap-09/one-segment", test_one_segment),
	BOTH_ROLES("trap-09/byte-by-byte", test_byte_by_byte),
	{ "trap-09/reject-with-fin", test_reject_with_fin, 0 },
	{ "trap-09/weft-rejects", test_weft_rejects, 0 },
	BOTH_ROLES("trap-14/longest-private-data", test_longest_private_data),
	BOTH_ROLES("trap-15/reserved-flags", test_reserved_flags),
	{ "trap-21/erdma-initiates", test_erdma_initiates, 0 },
	{ "trap-21/erdma-responds", test_erdma_responds, 0 },
	{ "bad-reply/no-private-data", test_bad_reply_length, 0 },
	{ "bad-reply/too-little", test_bad_reply_length, 3 },
	{ "bad-reply/too-much", test_bad_reply_length, 513 },
	{ "bad-reply/cut-short", test_reply_cut_short, 0 },
	{ "clients-that-leave", test_clients_that_leave, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
