// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A netdev, or the set of links, changes under listeners and connections. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/cm/steps.h"

static struct ibv_port_attr port_of(const struct end *end)
{
	struct ibv_port_attr port;

	expect_ok(ibv_query_port(end->id->verbs, 1, &port));
	return port;
}

static void change(enum host host, const char *how)
{
	host_run(host, "exec ip link set %s %s", host_netdev(host), how);
}

static void connect_again(struct end *listener)
{
	union address to = parse_address(HOST_A, getenv("ip_b"));
	struct pair pair = { .client = prepare_client(&to.any, NULL) };

	end_connect(pair.client);
	pair.server = end_take_request(listener);
	accept_request(&pair, NULL);
	exercise(&pair);
}

static void expect_port(struct end *end, bool up)
{
	expect_async_event(end,
			   up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	expect_eq(port_of(end).state, up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN);
}

/* One netdev is taken down, and its peer loses the carrier. */
static void test_state(void)
{
	struct pair pair = pair_connect(NULL);
	struct ibv_async_event event;

	for (int up = 0; up < 2; up++) {
		change(HOST_B, up ? "up" : "down");
		expect_port(pair.server, up);
		expect_port(pair.client, up);
	}
	exercise(&pair);
	expect(!wait_async_event(pair.server, &event, QUIET_MS));
	expect(!wait_async_event(pair.client, &event, 0));
}

/* At both ends: veth silently drops a packet that is too long for either. */
static void change_wire(const char *how)
{
	change(HOST_A, how);
	change(HOST_B, how);
}

static void test_mtu(void)
{
	struct pair pair = pair_connect(NULL);

	expect_eq(port_of(pair.client).active_mtu, IBV_MTU_1024);
	change_wire("mtu 600");
	expect_eq(port_of(pair.client).active_mtu, IBV_MTU_512);
	exercise(&pair);
	change_wire("mtu 9000");
	expect_eq(port_of(pair.client).active_mtu, IBV_MTU_4096);
	exercise(&pair);
}

/* A core that finds links by MAC address learns the new one in a work item. */
static void wait_for_core(void)
{
	union address address = host_address(HOST_B, AF_INET);
	int64_t deadline = now_ms() + PROMPT_MS;
	struct end *end = end_new(HOST_B);

	while (rdma_bind_addr(end->id, &address.any)) {
		expect(now_ms() < deadline);
		sleep_ms(20);
	}
}

static void test_mac(void)
{
	struct end *listener = listen_at(end_new(HOST_B), "0.0.0.0");
	struct pair pair = pair_connect(NULL);

	change(HOST_B, "address 02:00:00:00:00:42");
	host_run(HOST_A, "exec ip neighbour flush dev %s", host_netdev(HOST_A));
	wait_for_core();
	exercise(&pair);
	connect_again(listener);
}

static void test_netdev_name(void)
{
	struct end *listener = listen_at(end_new(HOST_B), "0.0.0.0");
	struct pair pair = pair_connect(NULL);

	/* Older kernels rename only a netdev that is down. */
	change(HOST_B, "down");
	change(HOST_B, "name renamed up");
	host_run(HOST_B, "rdma link show %s/1 | grep -q 'netdev renamed'",
		 host_link(HOST_B));
	exercise(&pair);
	connect_again(listener);
	host_run(HOST_B,
		 "ip link set renamed down && ip link set renamed name %s up",
		 host_netdev(HOST_B));
}

/* The port stays open throughout, as the namespace has other links. */
static void test_link_replaced(void)
{
	struct end *listener = listen_at(end_new(HOST_B), "0.0.0.0");
	const char *link = host_link(HOST_B);

	host_run(HOST_B,
		 "rdma link delete %s && rdma link add %s type %s netdev %s",
		 link, link, getenv("driver"), host_netdev(HOST_B));
	connect_again(listener);
}

static const struct test_case cases[] = {
	{ "state", test_state, 0 },
	{ "mtu", test_mtu, 0 },
	{ "mac", test_mac, 0 },
	{ "name", test_netdev_name, 0 },
	{ "link-replaced", test_link_replaced, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
