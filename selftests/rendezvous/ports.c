// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Dials share the host's ephemeral ports, of which there are only 100 here. */
#include "lib/peer/network.h"
#include "lib/rendezvous_checks.h"

#define PEERS 3
#define PAIRS_PER_PEER 80
#define AT_ONCE 5
#define ROUNDS 200

static struct end_options options[2];
static struct ends first;

static void begin(void)
{
	network_sysctl(HOST_A, "ip_local_port_range", "40000 40099");
	network_sysctl(HOST_B, "ip_local_port_range", "40000 40099");
	first = open_ends();
	options[HOST_A] = (struct end_options){ .share = first.client };
	options[HOST_B] = (struct end_options){ .share = first.server };
}

/* With ibv_rc_pingpong's timeout, which is far shorter than TIME_WAIT. */
static struct ends more_ends(void)
{
	struct ends ends = first;

	ends.client = end_open(HOST_A, &options[HOST_A]);
	ends.server = end_open(HOST_B, &options[HOST_B]);
	ends.to_server.dest_qp_num = ends.server->qp->qp_num;
	ends.to_client.dest_qp_num = ends.client->qp->qp_num;
	ends.to_server.timeout = 14;
	ends.to_client.timeout = 14;
	return ends;
}

static void expect_plain_connect(void)
{
	union address address = host_address(HOST_B, AF_INET);
	socklen_t size = sizeof(address);
	int listener;

	host_enter(HOST_B);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	address.v4.sin_port = htons(7000);
	expect_ok(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 },
			     sizeof(int)));
	expect_ok(bind(listener, &address.any, size) || listen(listener, 1));
	host_enter(HOST_A);
	expect_ok(connect(socket(AF_INET, SOCK_STREAM, 0), &address.any,
			  sizeof(address)));
}

/* Each further address of HOST_B stands for a host. Only HOST_A dials. */
static void test_several_peers(void)
{
	begin();
	for (int peer = 10; peer < 10 + PEERS; peer++) {
		union ibv_gid *gid = &first.to_server.ah_attr.grh.dgid;
		int index;

		gid->raw[15] = peer;
		host_run(HOST_B, "ip address add 192.0.2.%d/24 dev $dev_b",
			 peer);
		host_defer(HOST_B, "ip address delete 192.0.2.%d/24 dev $dev_b",
			   peer);
		while ((index = find_gid(first.server, *gid)) < 0)
			usleep(1000);
		first.to_client.ah_attr.grh.sgid_index = index;
		for (int i = 0; i < PAIRS_PER_PEER; i++) {
			struct ends ends = more_ends();

			doing("connecting pair %d to peer %d", i, peer);
			move(ends.server, ends.to_client, IBV_QPS_RTR);
			move(ends.client, ends.to_server, IBV_QPS_RTS);
			end_greet(ends.client, ends.server);
		}
	}
	expect_eq(count_sockets(HOST_A, ESTABLISHED), PEERS * PAIRS_PER_PEER);
	expect_plain_connect();
}

/* With the delay, both ends close before either hears of the other's close. */
static void test_one_after_another(void)
{
	allow_seconds(120);
	begin();
	if (test_arg()) {
		host_netem(HOST_A, "delay 2ms");
		host_netem(HOST_B, "delay 2ms");
	}
	for (int round = 0; round < (test_arg() ? ROUNDS / 4 : ROUNDS);
	     round++) {
		struct ends ends[AT_ONCE];

		doing("round %d", round);
		for (int i = 0; i < AT_ONCE; i++) {
			ends[i] = more_ends();
			connect_ends(&ends[i]);
			end_greet(ends[i].client, ends[i].server);
		}
		for (int i = 0; i < AT_ONCE; i++) {
			end_destroy(i % 2 ? ends[i].server : ends[i].client);
			end_destroy(i % 2 ? ends[i].client : ends[i].server);
		}
	}
	expect_plain_connect();
}

static const struct test_case cases[] = {
	{ "several-peers", test_several_peers, 0 },
	{ "one-after-another/near", test_one_after_another, false },
	{ "one-after-another/far", test_one_after_another, true },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
