// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How weft ends recognise each other, with the peer playing one of them. */
#include "lib/peer/rig.h"

/* Spelt out, since a change would part new versions of weft from old. */
#define MAGIC 0x7765667421010000
#define LARGE_FRAMES 1
#define GREETING (MAGIC | 3)

#define SIZE 30000

static void expect_large_frames(struct rig *rig, bool large)
{
	size_t mss = rig->peer->most_fpdu;

	rig->peer->most_fpdu = FRAME_ROOM;
	peer_sync(rig->peer);
	weft_writes(rig, SIZE);
	expect_eq(rig->peer->longest_fpdu > mss, large);
}

static struct rig *establish(enum role role, uint32_t rtr)
{
	struct profile profile = profiles[MODEL_RFC];
	struct rig *rig;

	profile.rtr = rtr;
	rig = rig_open(role, &profile);
	peer_say(rig->peer, rig_start_frame(rig));
	rig_establish(rig);
	return rig;
}

/* Takes an RTR that has @expected in it, and greets back with any @answer. */
static struct rig *weft_greets(uint32_t rtr, uint64_t expected, uint64_t answer)
{
	struct rig *rig = establish(PEER_RESPONDS, rtr);
	struct read_request read = {};

	if (rtr == RTR_READ) {
		read = peer_take_read(rig->peer);
		expect_eq(read.source_offset, expected);
	} else {
		expect_eq(peer_take(rig->peer, OP_WRITE)->offset, expected);
	}
	if (answer)
		peer_write(rig->peer, 1, answer, "", 0);
	if (rtr == RTR_READ)
		peer_answer(rig->peer, read, "");
	return rig;
}

static struct rig *peer_greets(uint32_t rtr, uint64_t greeting, bool answered)
{
	struct rig *rig = establish(PEER_INITIATES, rtr);
	struct read_request read = { 1, 0, 0, 1, greeting };

	if (rtr == RTR_READ)
		peer_ask(rig->peer, read);
	else
		peer_write(rig->peer, 1, greeting, "", 0);
	if (answered) {
		const struct message *answer = peer_take(rig->peer, OP_WRITE);

		expect_eq(answer->offset, GREETING);
		expect_eq(answer->size, 0);
	}
	if (rtr == RTR_READ)
		peer_take_response(rig->peer, read);
	return rig;
}

static void test_returned(void)
{
	expect_large_frames(weft_greets(test_arg(), GREETING, GREETING), true);
	expect_large_frames(peer_greets(test_arg(), GREETING, true), true);
}

static void test_strangers(void)
{
	expect_large_frames(weft_greets(RTR_READ, GREETING, 0), false);
	expect_large_frames(peer_greets(RTR_READ, GREETING ^ 0x10000, false),
			    false);
}

static void test_other_features(void)
{
	uint64_t all_but_large = MAGIC | (0xffff & ~LARGE_FRAMES);

	expect_large_frames(peer_greets(RTR_READ, all_but_large, true), false);
}

static void test_extensions_off(void)
{
	weft_set("extensions", "off");
	expect_large_frames(weft_greets(test_arg(), 0, GREETING), false);
	expect_large_frames(peer_greets(test_arg(), GREETING, false), false);
}

static void test_frames_setting(void)
{
	weft_set("frames", "mss");
	expect_large_frames(weft_greets(RTR_READ, GREETING, GREETING), false);
	weft_set("frames", "large");
	expect_large_frames(weft_greets(RTR_READ, GREETING, 0), true);
}

static const struct test_case cases[] = {
	{ "returned/read", test_returned, RTR_READ },
	{ "returned/write", test_returned, RTR_WRITE },
	{ "strangers", test_strangers, 0 },
	{ "other-features", test_other_features, 0 },
	{ "extensions-off/read", test_extensions_off, RTR_READ },
	{ "extensions-off/write", test_extensions_off, RTR_WRITE },
	{ "frames-setting", test_frames_setting, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
