// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which connections go to a T3, and that the host's TCP keeps clear of them. */
#include <unistd.h>

#include "lib/cm/model.h"

/* From cxgb3's t3_cpl.h. */
#define CONNECTION_EXISTS 22
#define ARP_MISS 23

static long counter(const char *name)
{
	return link_counter(t3_host(), name);
}

static struct end *listen_ipv4(void)
{
	return end_listen(HOST_B, AF_INET);
}

static void expect_fallback(struct end *listener, const char *why)
{
	long before = counter(why), offloaded = counter("offloaded");
	struct pair pair = connect_to(listener);

	expect_on_socket(&pair);
	expect_eq(counter(why), before + 1);
	expect_eq(counter("offloaded"), offloaded);
}

static struct pair expect_offload(struct end *listener)
{
	long before = counter("offloaded");
	struct pair pair = connect_to(listener);

	expect_offloaded(&pair);
	expect_eq(counter("offloaded"), before + 1);
	return pair;
}

static void await_server(void)
{
	if (t3_host() == HOST_B)
		await_count("servers", 1);
}

/* One dual-stack listener, one link, and a connection of each kind. */
static void test_side_by_side(void)
{
	union address v4 = host_address(HOST_B, AF_INET);
	union address v6 = host_address(HOST_B, AF_INET6);
	struct end *listener = end_new(HOST_B);
	long before = counter("fallback_ipv6");
	struct pair pairs[2];
	int v6only = 0;

	expect_ok(rdma_set_option(listener->id, RDMA_OPTION_ID,
				  RDMA_OPTION_ID_AFONLY, &v6only,
				  sizeof(v6only)));
	listen_at(listener, "::");
	v4.v4.sin_port = htons(PORT);
	v6.v6.sin6_port = htons(PORT);
	for (int i = 0; i < 2; i++) {
		pairs[i].client = prepare_client(i ? &v6.any : &v4.any, NULL);
		end_connect(pairs[i].client);
		pairs[i].server = end_take_request(listener);
		accept_request(&pairs[i], NULL);
	}
	for (int round = 0; round < 2; round++) {
		expect_offloaded(&pairs[0]);
		expect_on_socket(&pairs[1]);
	}
	expect_eq(counter("fallback_ipv6"), before + 1);
}

static void test_setting(void)
{
	struct end *listener = listen_ipv4();
	struct pair earlier = expect_offload(listener);

	expect_ok(link_set(t3_host(), "offload", "off"));
	expect_fallback(listener, "fallback_off");
	expect_offloaded(&earlier);
	expect_ok(link_set(t3_host(), "offload", "auto"));
	expect_offload(listener);
}

/* A declined SYN withdraws the server, which comes back by itself. */
static void test_ipsec(void)
{
	struct end *listener = listen_ipv4();
	long declined = model_count("declined");

	host_defer(t3_host(), "exec ip xfrm policy flush");
	host_run(t3_host(), "exec ip xfrm policy add dst 198.51.100.1 dir out");
	expect_fallback(listener, "fallback_ipsec");
	expect_eq(model_count("declined"), declined + (t3_host() == HOST_B));
	host_run(t3_host(), "exec ip xfrm policy flush");
	await_server();
	expect_offload(listener);
}

static void test_local(void)
{
	struct end *listener = end_listen(t3_host(), AF_INET);
	long before = counter("fallback_local");
	struct pair pair;

	pair.client = end_resolve(t3_host(), rdma_get_local_addr(listener->id));
	end_create_qp(pair.client, NULL);
	end_connect(pair.client);
	pair.server = end_take_request(listener);
	accept_request(&pair, NULL);
	expect_on_socket(&pair);
	expect_eq(counter("fallback_local"), before + 2);
}

static void test_t3a(void)
{
	model_plug(false);
	model_set("t3a", 1);
	model_plug(true);
	expect_fallback(listen_ipv4(), "fallback_adapter");
}

static void test_no_tids(void)
{
	struct end *listener = listen_ipv4();
	struct pair earlier = expect_offload(listener);

	model_set("tid_limit", 0);
	expect_fallback(listener, t3_host() == HOST_A ? "fallback_resources" :
							"fallback_missed");
	expect_offloaded(&earlier);
}

/* The socket has the port that the program chose. */
static void test_open_error(void)
{
	const char *why = test_arg() == ARP_MISS ? "fallback_arp" :
						   "fallback_resources";
	long before = counter(why);
	struct pair pair;

	model_set("open_error", test_arg());
	pair = connect_to(listen_ipv4());
	expect_on_socket(&pair);
	expect_eq(counter(why), before + 1);
	expect_eq(rdma_get_dst_port(pair.server->id),
		  rdma_get_src_port(pair.client->id));
}

static void answer_arp(bool answer)
{
	host_run(far_host(), "echo %d >/proc/sys/net/ipv4/conf/%s/arp_ignore",
		 answer ? 0 : 8, host_netdev(far_host()));
}

/* The far end knows our address for good, so no request of its teaches us. */
static void lose_neighbour(void)
{
	const char *far = host_netdev(far_host());

	host_defer(far_host(),
		   "echo 0 >/proc/sys/net/ipv4/conf/%s/arp_ignore; ip neigh flush dev %s nud all",
		   far, far);
	host_run(far_host(), "ip neigh change $ip_%c dev %s nud permanent",
		 'a' + t3_host(), far);
	answer_arp(false);
	host_run(t3_host(), "exec ip neigh flush dev %s",
		 host_netdev(t3_host()));
}

static struct pair prepare_without_arp(void)
{
	struct pair pair = pair_connect(NULL);

	end_destroy(pair.client);
	end_destroy(pair.server);
	await_count("tids", 0);
	pair.client = prepare_client(rdma_get_local_addr(pair.listener->id),
				     NULL);
	expect_ok(link_set(HOST_A, "setup_timeout_ms", "60000"));
	lose_neighbour();
	return pair;
}

static void test_arp_failure(void)
{
	long before = counter("fallback_arp"),
	     declined = model_count("declined");
	struct pair pair = prepare_without_arp();
	int64_t deadline = now_ms() + PATIENCE_MS;

	end_connect(pair.client);
	while (counter("fallback_arp") == before &&
	       model_count("declined") == declined) {
		expect(now_ms() < deadline);
		sleep_ms(20);
	}
	answer_arp(true);
	pair.server = end_take_request(pair.listener);
	accept_request(&pair, NULL);
	/* A server's peer simply sends its SYN again. */
	if (t3_host() == HOST_A)
		expect_on_socket(&pair);
	else
		expect_offloaded(&pair);
}

/* pair_down finds any TID that is left. */
static void test_cancel_during_arp(void)
{
	struct pair pair = prepare_without_arp();
	long opens = model_count("active_opens") + model_count("passive_opens");

	end_connect(pair.client);
	if (t3_host() == HOST_B)
		await_count("tids", 1);
	sleep_ms(QUIET_MS);
	end_destroy(pair.client);
	end_destroy(pair.listener);
	await_count("tids", 0);
	expect_eq(model_count("active_opens") + model_count("passive_opens"),
		  opens);
}

/* Taking the port down ends an ARP request without a word to cxgb3. */
static void test_down_during_arp(void)
{
	struct pair pair = prepare_without_arp();
	const char *port = host_netdev(HOST_B);

	end_connect(pair.client);
	await_count("tids", 1);
	host_defer(HOST_B,
		   "ip link set %s up; ip address replace $ip6_b/64 dev %s nodad",
		   port, port);
	host_run(HOST_B, "exec ip link set %s down", port);
	end_destroy(pair.client);
	await_count("tids", 0);
}

static int host_bind(const union address *address)
{
	int fd, one = 1, error;

	host_enter(t3_host());
	fd = socket(AF_INET, SOCK_STREAM, 0);
	expect_ok(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &one, sizeof(one)));
	expect_ok(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &one, sizeof(one)));
	error = bind(fd, &address->any, sizeof(address->v4)) ? errno : 0;
	close(fd);
	return error;
}

static void expect_held(union address address)
{
	expect_eq(host_bind(&address), EADDRINUSE);
	address.v4.sin_addr.s_addr = INADDR_ANY;
	expect_eq(host_bind(&address), EADDRINUSE);
}

/* Whichever end closes first waits out TIME_WAIT. */
static void test_host_bind(void)
{
	struct pair pair = expect_offload(listen_ipv4());
	union address held = { .any = *rdma_get_peer_addr(far_end(&pair)->id) };
	struct end *first = test_arg() ? t3_end(&pair) : far_end(&pair);
	int64_t deadline;

	expect_held(held);
	end_destroy(pair.listener);
	expect_held(held);
	expect_ok(rdma_disconnect(first->id));
	expect_cm_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	expect_cm_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
	await_count("tids", 0);
	if (test_arg()) {
		sleep_ms(QUIET_MS);
		expect_held(held);
		return;
	}
	deadline = now_ms() + PROMPT_MS;
	while (host_bind(&held) && now_ms() < deadline)
		sleep_ms(20);
	expect_eq(host_bind(&held), 0);
}

static void test_server_restart(void)
{
	struct pair pair = expect_offload(listen_ipv4());
	union address address = { .any = *rdma_get_local_addr(
					  pair.listener->id) };
	struct end *listener;

	end_destroy(pair.listener);
	listener = end_new(HOST_B);
	expect_ok(rdma_bind_addr(listener->id, &address.any));
	expect_ok(rdma_listen(listener->id, 1));
	expect_offload(listener);
	expect_offloaded(&pair);
	end_destroy(listener);
	expect_held(address);
}

static void test_new_address(void)
{
	struct end *listener = listen_at(end_new(HOST_B), "0.0.0.0");
	const char *netdev = host_netdev(HOST_B);

	await_count("servers", 1);
	host_run(HOST_B, "exec ip address add 198.18.9.2/24 dev %s", netdev);
	await_count("servers", 2);
	host_run(HOST_B, "exec ip address delete 198.18.9.2/24 dev %s", netdev);
	await_count("servers", 1);
	end_destroy(listener);
	await_count("servers", 0);
}

static void test_unload(void)
{
	struct pair pair = expect_offload(listen_ipv4());
	struct end *listener = pair.listener;

	host_defer(t3_host(), "exec modprobe weft_t3");
	host_run(t3_host(), "! rmmod weft_t3 2>/dev/null");
	expect_offloaded(&pair);
	end_destroy(pair.client);
	end_destroy(pair.server);
	host_run(t3_host(),
		 "until rmmod weft_t3 2>/dev/null; do sleep 0.2; done");
	await_count("servers", 0);
	await_count("host_entries", 0);

	pair = connect_to(listener);
	expect_on_socket(&pair);
	host_run(t3_host(), "exec modprobe weft_t3");
	expect_offload(listener);
	expect_on_socket(&pair);
}

/* t3/flows.sh has made the flow ineligible. */
static void test_prepared(void)
{
	expect_fallback(listen_ipv4(),
			test_arg() ? "fallback_namespace" : "fallback_route");
}

static const struct test_case cases[] = {
	{ "both/side-by-side", test_side_by_side, 0 },
	{ "both/setting", test_setting, 0 },
	{ "both/ipsec", test_ipsec, 0 },
	{ "both/t3a", test_t3a, 0 },
	{ "both/no-tids", test_no_tids, 0 },
	{ "both/arp-failure", test_arp_failure, 0 },
	{ "both/cancel-during-arp", test_cancel_during_arp, 0 },
	{ "both/host-bind", test_host_bind, false },
	{ "both/host-bind-in-time-wait", test_host_bind, true },
	{ "both/unload", test_unload, 0 },
	{ "a/local", test_local, 0 },
	{ "a/connection-exists", test_open_error, CONNECTION_EXISTS },
	{ "a/arp-miss", test_open_error, ARP_MISS },
	{ "b/server-restart", test_server_restart, 0 },
	{ "b/new-address", test_new_address, 0 },
	{ "b/down-during-arp", test_down_during_arp, 0 },
	{ "prepared/route", test_prepared, false },
	{ "prepared/namespace", test_prepared, true },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
