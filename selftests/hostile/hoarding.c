// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A peer that stops reading must not tie up more memory than TCP allows it. */
#include "lib/kernel.h"
#include "lib/peer/rig.h"

#define ROUNDS 600
#define STAGING_PAGE_KIB 64

/* Between two of its few bytes, another connection uses up the staging page. */
static void test_short_sends(void)
{
	struct buffer *bulk, *sink, *crumb;
	struct pair other;
	struct rig *rig;
	long before = 0;

	allow_seconds(600);
	weft_set("frames", "large");
	rig = rig_connect(PEER_RESPONDS, .receive_buffer = 2048);
	rig->peer->most_fpdu = FRAME_ROOM;
	other = pair_connect(NULL);
	bulk = buffer_with(other.client, STAGING_PAGE_KIB << 10, 1);
	sink = buffer_new(other.server, bulk->size);
	crumb = buffer_new(rig->weft, 1);
	pin_to_cpu(0);

	for (int round = -100; round < ROUNDS; round++) {
		if (!round)
			before = kernel_free_memory();
		buffer_fill(crumb, round);
		post_send(rig->weft, crumb, IBV_SEND_SIGNALED);
		expect_done(rig->weft, crumb, IBV_WC_SEND);
		post_write(other.client, bulk, sink, IBV_SEND_SIGNALED);
		expect_done(other.client, bulk, IBV_WC_RDMA_WRITE);
	}
	expect(before - kernel_free_memory() < ROUNDS * STAGING_PAGE_KIB / 2);
	for (int round = -100; round < ROUNDS; round++)
		peer_takes_send(rig->peer, 1, round);
}

static const struct test_case cases[] = {
	{ "short-sends", test_short_sends, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
