// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each model of an RNIC, in both roles, from set-up to an orderly close. */
#include <sys/param.h>
#include <unistd.h>

#include "lib/peer/rig.h"

#define MOST_READS 128
#define MOST_PRIVATE 251
#define ASSUMED_READS 8

/* A choice is a model, with any of these. */
#define JUMBO_IPV6 0x100
#define REVISION_1 0x200

static struct rig *connect_to_model(enum role role, long choice)
{
	static uint8_t private_data[MOST_PRIVATE];

	pattern_fill(private_data, sizeof(private_data), 1);
	if (choice & JUMBO_IPV6)
		network_mtu(9000);
	if (choice & REVISION_1)
		weft_set("mpa_revision", "1");
	return rig_connect(role, .profile = &profiles[choice & 0xff],
			   .family = choice & JUMBO_IPV6 ? AF_INET6 : AF_INET,
			   .weft.send_wr = 2 * MOST_READS,
			   .weft.ird = MOST_READS, .weft.ord = MOST_READS,
			   .weft.private_data = private_data,
			   .weft.private_size = sizeof(private_data));
}

static void test_model(void)
{
	struct rig *rig = connect_to_model(test_arg() % 2, test_arg() / 2);
	struct peer *peer = rig->peer;
	bool told = peer->said.revision == 2;
	unsigned int depth = told ? peer->profile.ird : ASSUMED_READS;

	/* With the 61 bytes of the Reads below, every length of padding. */
	exchange_all(rig, 2);
	exchange_all(rig, 20003);
	weft_writes(rig, 70000);
	expect_between(peer->longest_fpdu, peer->most_fpdu - 7,
		       peer->most_fpdu);

	expect_eq(weft_attributes(rig).max_rd_atomic, depth);
	weft_fills_depth(rig, depth);
	peer_fills_depth(rig, MIN(peer->ord, MOST_READS));

	expect_ok(rdma_disconnect(rig->weft->id));
	expect_fin(peer->fd);
	close(peer->fd);
	expect_cm_event(rig->weft, RDMA_CM_EVENT_DISCONNECTED);
}

#define MODEL(name, choice) BOTH_ROLES_PLUS(name, test_model, 2 * (choice))

static const struct test_case cases[] = {
	MODEL("t3", MODEL_T3),
	MODEL("t3-peer2peer", MODEL_T3_PEER2PEER),
	MODEL("t4", MODEL_T4),
	MODEL("t4-markers", MODEL_T4_MARKERS),
	MODEL("t4-revision-1", MODEL_T4 | REVISION_1),
	MODEL("x722", MODEL_X722),
	MODEL("x722-revision-1", MODEL_X722 | REVISION_1),
	MODEL("e810-jumbo-ipv6", MODEL_E810 | JUMBO_IPV6),
	MODEL("marvell", MODEL_MARVELL),
	MODEL("marvell-jumbo-ipv6", MODEL_MARVELL | JUMBO_IPV6),
	MODEL("neteffect", MODEL_NETEFFECT),
	MODEL("windows", MODEL_WINDOWS),
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
