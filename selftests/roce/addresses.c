// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Where a link receives: multicast groups, VLANs, other namespaces and ports. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/ud.h"

#define DEFAULT_PORT 61791

static union ibv_gid gid_of(const char *text)
{
	union ibv_gid gid;

	expect_eq(inet_pton(AF_INET6, text, &gid), 1);
	return gid;
}

static void expect_reached(struct end *from, struct target target,
			   struct end *to)
{
	struct buffer *sink = ud_receive(to, 50);

	ud_send(from, target, 50, 1);
	expect_datagram(to, sink, 50, 1);
}

/* Each attached QP gets one copy, on the sender's link too. */
static void test_multicast(void)
{
	union ibv_gid group = gid_of(
		test_arg() == AF_INET ? "::ffff:233.252.0.1" : "ff0e::db8:0:1");
	struct end *ends[] = { ud_open(HOST_A, NULL), ud_open(HOST_B, NULL),
			       ud_open(HOST_B, NULL) };
	struct end *sender = ud_open(HOST_A, NULL);
	struct target target = target_at(sender, host_gid(HOST_A, test_arg()),
					 group, MULTICAST_QP);
	struct buffer *sinks[ARRAY_SIZE(ends)];

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		expect_ok(ibv_attach_mcast(ends[i]->qp, &group, 0));
		expect_ok(ibv_attach_mcast(ends[i]->qp, &group, 0));
		sinks[i] = ud_receive(ends[i], 50);
	}
	ud_send(sender, target, 50, 1);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		expect_datagram(ends[i], sinks[i], 50, 1);

	expect_eq(ibv_destroy_qp(ends[1]->qp), EBUSY);
	expect_ok(ibv_detach_mcast(ends[1]->qp, &group, 0));
	expect_eq(ibv_detach_mcast(ends[1]->qp, &group, 0), EINVAL);
	ud_receive(ends[1], 50);
	expect_reached(sender, target, ends[2]);
	expect_no_completion(ends[1], QUIET_MS);
}

/* It exits with all of them attached. */
static void test_multicast_limit(void)
{
	union ibv_gid group = gid_of("::ffff:233.252.0.2");
	struct end *first = ud_open(HOST_B, NULL);
	struct end_options small = { .share = first,
				     .send_wr = 1,
				     .recv_wr = 1 };
	union ibv_gid host = host_gid(HOST_A, AF_INET);

	expect_eq(ibv_attach_mcast(first->qp, &host, 0), EINVAL);
	for (int i = 0; i < end_device(first).max_mcast_qp_attach; i++)
		expect_ok(ibv_attach_mcast(ud_open(HOST_B, &small)->qp, &group,
					   0));
	expect_eq(ibv_attach_mcast(first->qp, &group, 0), ENOMEM);
}

static void add_vlan(enum host host)
{
	host_run(host,
		 "ip link add vlan7 link %s up type vlan id 7 && ip address add 198.18.7.%d/24 dev vlan7",
		 host_netdev(host), 1 + host);
	host_defer(host, "exec ip link delete vlan7");
}

/* ib_cm finds the GID to answer from by the completion's VLAN. */
static void test_vlan(void)
{
	struct end *a = ud_open(HOST_A, NULL), *b = ud_open(HOST_B, NULL);
	union ibv_gid gids[] = { gid_of("::ffff:198.18.7.1"),
				 gid_of("::ffff:198.18.7.2") };

	add_vlan(HOST_A);
	add_vlan(HOST_B);
	await_gid(b, gids[HOST_B]);
	expect_reached(a,
		       target_at(a, gids[HOST_A], gids[HOST_B], b->qp->qp_num),
		       b);
	expect_ok(setenv("ip_b", "198.18.7.2", true));
	pair_connect(NULL);
}

static void add_pod(void)
{
	host_run(HOST_B,
		 "ip netns add pod%1$d && ip link add pod link %2$s netns pod%1$d type macvlan mode bridge",
		 getpid(), host_netdev(HOST_B));
	host_run(HOST_B,
		 "ip -n pod%1$d address add 192.0.2.7/24 dev pod && ip -n pod%1$d link set pod up",
		 getpid());
}

/* A UD QP's socket in a macvlan's namespace does not keep that from going. */
static void test_other_namespace(void)
{
	struct end *a = ud_open(HOST_A, NULL), *b = ud_open(HOST_B, NULL);
	union ibv_gid pod = gid_of("::ffff:192.0.2.7"),
		      at_a = host_gid(HOST_A, AF_INET);
	struct end *client = end_open(HOST_A, NULL),
		   *server = end_open(HOST_B, NULL);
	struct ibv_qp_attr there = path_to(client, server, AF_INET);
	struct ibv_qp_attr back = path_to(server, client, AF_INET);
	int64_t deadline = now_ms() + PATIENCE_MS;
	struct target from_pod;

	add_pod();
	from_pod = target_at(b, pod, at_a, a->qp->qp_num);
	expect_reached(b, from_pod, a);
	expect_reached(a, target_at(a, at_a, pod, b->qp->qp_num), b);
	there.ah_attr.grh.dgid = pod;
	back.ah_attr.grh.sgid_index = await_gid(server, pod);
	move(client, there, IBV_QPS_RTS);
	move(server, back, IBV_QPS_RTS);
	end_greet(client, server);
	end_destroy(client);
	end_destroy(server);

	host_run(HOST_B, "exec ip netns delete pod%d", getpid());
	while (find_gid(b, pod) >= 0) {
		expect(now_ms() < deadline);
		ud_send(b, from_pod, 1, 1);
		usleep(10000);
	}
	ud_send(b, from_pod, 1, 1);
	expect_reached(b, target_of(b, a, AF_INET), a);
}

static void test_port(void)
{
	union ibv_gid group = gid_of("::ffff:233.252.0.3");
	struct end *a = ud_open(HOST_A, NULL), *b = ud_open(HOST_B, NULL);
	struct target to_b = target_of(a, b, AF_INET);
	struct buffer *sink = ud_receive(b, 1);

	expect_eq(link_set(HOST_A, "datagram_port", "4791"), EINVAL);
	expect_ok(ibv_attach_mcast(b->qp, &group, 0));
	expect_ok(link_set(HOST_B, "datagram_port", "5000"));
	ud_send(a, to_b, 1, 1);
	expect_no_completion(b, QUIET_MS);
	expect_ok(link_set(HOST_A, "datagram_port", "5000"));
	ud_send(a, to_b, 1, 2);
	expect_datagram(b, sink, 1, 2);
	expect_reached(a,
		       target_at(a, host_gid(HOST_A, AF_INET), group,
				 MULTICAST_QP),
		       b);
}

/* No program can share a link's port. One that has it first is reported. */
static void test_port_in_use(void)
{
	union address address = host_address(HOST_B, AF_INET);
	int fd, one = 1;

	host_enter(HOST_B);
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	expect_ok(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &one, sizeof(one)));
	address.v4.sin_port = htons(DEFAULT_PORT);
	expect_eq(bind(fd, &address.any, sizeof(address)) ? errno : 0,
		  EADDRINUSE);
	address.v4.sin_port = htons(5001);
	expect_ok(bind(fd, &address.any, sizeof(address)));
	expect_ok(link_set(HOST_B, "datagram_port", "5001"));
	expect_eq(link_counter(HOST_B, "unbound_gids"), 1);
	host_run(HOST_B,
		 "weftctl doctor | grep -q '^datagram_port: .*UDP port 5001'");
	close(fd);
	expect_ok(link_set(HOST_B, "datagram_port", "5001"));
	expect_eq(link_counter(HOST_B, "unbound_gids"), 0);
}

static const struct test_case cases[] = {
	{ "multicast/ipv4", test_multicast, AF_INET },
	{ "multicast/ipv6", test_multicast, AF_INET6 },
	{ "multicast/limit", test_multicast_limit, 0 },
	{ "vlan", test_vlan, 0 },
	{ "other-namespace", test_other_namespace, 0 },
	{ "port/changed", test_port, 0 },
	{ "port/in-use", test_port_in_use, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
