// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The GID table follows the addresses of HOST_B's netdev. */
#include <arpa/inet.h>
#include <sys/wait.h>

#include "lib/rendezvous_checks.h"

#define MAC_SLOT 63
#define CHURN_MS 8000

static union ibv_gid parse(const char *text)
{
	union ibv_gid gid;

	expect_eq(inet_pton(AF_INET6, text, gid.raw), 1);
	return gid;
}

static union ibv_gid gid_at(struct end *end, int index)
{
	union ibv_gid gid = {};

	ibv_query_gid(end->verbs, 1, index, &gid);
	return gid;
}

static void await_gid(struct end *end, int index, union ibv_gid want)
{
	int64_t deadline = now_ms() + PATIENCE_MS;
	char text[INET6_ADDRSTRLEN];
	union ibv_gid got;

	while (got = gid_at(end, index), memcmp(&got, &want, sizeof(got))) {
		if (now_ms() > deadline)
			fail("GID %d is %s", index,
			     inet_ntop(AF_INET6, &got, text, sizeof(text)));
		usleep(1000);
	}
}

static int await_slot(struct end *end, const char *address)
{
	int index;

	doing("waiting for %s", address);
	while ((index = find_gid(end, parse(address))) < 0)
		usleep(1000);
	return index;
}

static void change(const char *verb, const char *address)
{
	host_run(HOST_B, "exec ip address %s %s dev %s", verb, address,
		 host_netdev(HOST_B));
}

static void restore_addresses_later(void)
{
	/* Last in, first out. */
	host_defer(HOST_B, "ip address add $ip6_b/64 dev $dev_b nodad");
	host_defer(HOST_B, "ip address add $ip_b/24 dev $dev_b");
	host_defer(HOST_B, "ip address flush dev $dev_b");
}

static void test_slots_stay(void)
{
	struct end *end = end_open(HOST_B, NULL);
	int first, second;

	restore_addresses_later();
	change("add", "198.51.100.1/32");
	first = await_slot(end, "::ffff:198.51.100.1");
	change("add", "2001:db8:1::1/64");
	second = await_slot(end, "2001:db8:1::1");
	change("delete", "198.51.100.1/32");
	await_gid(end, first, (union ibv_gid){});
	await_gid(end, second, parse("2001:db8:1::1"));
	await_gid(end, 0, host_gid(HOST_B, AF_INET));
}

/* IPv4, then IPv6, then link-local, and last one made of the node's GUID. */
static void test_first_slot(void)
{
	struct end *end = end_open(HOST_B, NULL);
	union ibv_gid fallback = parse("fe80::");

	fallback.global.interface_id = end_device(end).node_guid;
	restore_addresses_later();
	change("flush", "");
	await_gid(end, 0, fallback);
	change("add", "fe80::5/64");
	await_gid(end, 0, parse("fe80::5"));
	change("add", "2001:db8:1::1/64");
	await_gid(end, 0, parse("2001:db8:1::1"));
	change("add", "198.51.100.1/32");
	await_gid(end, 0, parse("::ffff:198.51.100.1"));
	change("delete", "198.51.100.1/32");
	await_gid(end, 0, parse("2001:db8:1::1"));

	doing("taking the netdev down, which drops its IPv6 addresses");
	host_run(HOST_B, "ip link set %s down", host_netdev(HOST_B));
	host_defer(HOST_B, "ip link set %s up", host_netdev(HOST_B));
	await_gid(end, 0, fallback);
}

/* As at boot, where the link and the link-local address come first. */
static void test_second_slot(void)
{
	struct end *end = end_open(HOST_B, NULL);
	int second;

	restore_addresses_later();
	change("flush", "");
	change("add", "fe80::5/64");
	await_gid(end, 1, parse("fe80::5"));
	change("add", "2001:db8:1::1/64");
	await_gid(end, 1, parse("2001:db8:1::1"));
	change("add", "198.51.100.1/32");
	await_gid(end, 1, parse("::ffff:198.51.100.1"));
	await_gid(end, 2, parse("fe80::5"));
	await_gid(end, 3, parse("2001:db8:1::1"));
	await_gid(end, 4, (union ibv_gid){});

	doing("replacing the first IPv4 address");
	change("add", "198.51.100.2/32");
	second = await_slot(end, "::ffff:198.51.100.2");
	await_gid(end, 1, parse("::ffff:198.51.100.1"));
	change("delete", "198.51.100.1/32");
	await_gid(end, 1, parse("::ffff:198.51.100.2"));
	await_gid(end, second, parse("::ffff:198.51.100.2"));
	change("delete", "198.51.100.2/32");
	await_gid(end, 1, parse("2001:db8:1::1"));
}

static void test_mac(void)
{
	struct end *end = end_open(HOST_B, NULL);
	union ibv_gid mac = gid_at(end, MAC_SLOT);
	const uint8_t *old = mac.raw;

	host_defer(HOST_A, "ip neighbour flush all");
	host_defer(HOST_B,
		   "ip link set %s address %02x:%02x:%02x:%02x:%02x:%02x",
		   host_netdev(HOST_B), old[0], old[1], old[2], old[3], old[4],
		   old[5]);
	host_run(HOST_B, "ip link set %s address 02:00:00:00:12:34",
		 host_netdev(HOST_B));
	await_gid(end, MAC_SLOT, parse("200:0:1234::"));
	host_run(HOST_A, "ip neighbour flush all");
	pair_connect(NULL);
}

static void test_full_table(void)
{
	struct end *end = end_open(HOST_B, NULL);
	union ibv_gid mac = gid_at(end, MAC_SLOT);

	restore_addresses_later();
	host_run(HOST_B,
		 "seq -f 'address add 198.51.100.%%g/32 dev %s' 100 | ip -batch -",
		 host_netdev(HOST_B));
	while (!gid_at(end, MAC_SLOT - 2).global.interface_id)
		usleep(1000);
	await_gid(end, MAC_SLOT, mac);
	await_gid(end, 0, host_gid(HOST_B, AF_INET));
	pair_connect(NULL);
}

/* Each line changes the table, and slot 0 too. */
static pid_t start_churn(void)
{
	pid_t child = fork_tied();
	const char *netdev = host_netdev(HOST_B);

	if (child)
		return child;
	for (int64_t end = now_ms() + CHURN_MS; now_ms() < end;)
		host_run(HOST_B,
			 "for i in $(seq 100); do echo 'address add 198.51.100.1/32 dev %s\n"
			 "address delete 198.51.100.1/32 dev %s'; done | ip -batch -",
			 netdev, netdev);
	_exit(0);
}

/* Binding is the quickest way to the code that reads the table for a connect. */
static void bind_once(struct rdma_event_channel *channel)
{
	union address address = host_address(HOST_B, AF_INET6);
	struct rdma_cm_id *id;

	expect_ok(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	expect_ok(rdma_bind_addr(id, &address.any));
	expect_ok(rdma_destroy_id(id));
}

/* No connect may fail, let alone oops, while the core rebuilds its table. */
static void test_churn(void)
{
	struct pair_options options = { .family = AF_INET6 };
	struct rdma_event_channel *channel;
	int status, rounds = 0;
	pid_t child;

	restore_addresses_later();
	change("delete", "$ip_b/24");
	channel = expect_ptr(rdma_create_event_channel());
	child = start_churn();
	do {
		struct pair pair = pair_connect(&options);

		pair_destroy(&pair);
		host_enter(HOST_B);
		for (int i = 0; i < 200; i++)
			bind_once(channel);
		rounds++;
	} while (!waitpid(child, &status, WNOHANG));
	expect_eq(status, 0);
	note("%d connects, and 200 binds for each", rounds);
}

static const struct test_case cases[] = {
	{ "slots-stay", test_slots_stay, 0 },
	{ "first-slot", test_first_slot, 0 },
	{ "second-slot", test_second_slot, 0 },
	{ "mac", test_mac, 0 },
	{ "full-table", test_full_table, 0 },
	{ "churn", test_churn, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
