// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Datagrams that this program builds itself, from docs/extensions.md, and sends
 * from a to b's link: good ones, malformed ones, and floods.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/ud.h"

#define PORT 61791
#define HEADER 20
#define MAD 256
#define GSI_QKEY 0x80010000

struct datagram {
	uint8_t magic[3];
	uint8_t flags;
	uint32_t to_qp, from_qp, qkey, immediate;
	uint8_t payload[5000];
};

static struct datagram datagram_for(uint32_t qp_num, uint32_t qkey)
{
	return (struct datagram){ .magic = { 'w', 'f', 1 },
				  .to_qp = htonl(qp_num),
				  .from_qp = htonl(0xabcdef),
				  .qkey = htonl(qkey) };
}

/* From that host number of a's subnet, which a need not have. */
static int socket_from(uint8_t number)
{
	union address from = host_address(HOST_A, AF_INET);
	union address to = host_address(HOST_B, AF_INET);
	int fd, one = 1;

	host_enter(HOST_A);
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	((uint8_t *)&from.v4.sin_addr)[3] = number;
	to.v4.sin_port = htons(PORT);
	expect_ok(setsockopt(fd, SOL_IP, IP_TRANSPARENT, &one, sizeof(one)));
	expect_ok(bind(fd, &from.any, sizeof(from)));
	expect_ok(connect(fd, &to.any, sizeof(to)));
	return fd;
}

static void send_bytes(int fd, const struct datagram *datagram, size_t size)
{
	expect_eq(send(fd, datagram, size, 0), size);
}

/* Unknown flags are ignored, and a QP number may use all of its 24 bits. */
static void test_format(void)
{
	struct end *end = ud_open(HOST_B, NULL);
	struct datagram datagram = datagram_for(end->qp->qp_num, QKEY);
	struct buffer *sink = ud_receive(end, 4096);
	struct ibv_wc wc;

	datagram.flags = 0xfd;
	datagram.immediate = 0x01020304;
	pattern_fill(datagram.payload, 4096, 1);
	send_bytes(socket_from(1), &datagram, HEADER + 4096);
	wc = expect_datagram(end, sink, 4096, 1);
	expect_eq(wc.src_qp, 0xabcdef);
	expect_eq(wc.imm_data, 0x01020304);
}

static void test_malformed(void)
{
	struct end *end = ud_open(HOST_B, NULL);
	struct datagram good = datagram_for(end->qp->qp_num, QKEY), bad;
	long before = link_counter(HOST_B, "dropped_malformed");
	struct buffer *sink = ud_receive(end, sizeof(good));
	int fd = socket_from(1);

	send_bytes(fd, &good, 0);
	send_bytes(fd, &good, HEADER - 1);
	send_bytes(fd, &good, HEADER + 4097);
	bad = good;
	bad.magic[2] = 2;
	send_bytes(fd, &bad, HEADER);
	bad = good;
	bad.from_qp = htonl(1 << 24);
	send_bytes(fd, &bad, HEADER);
	bad = datagram_for(1, GSI_QKEY);
	send_bytes(fd, &bad, HEADER + MAD - 1);
	send_bytes(fd, &bad, HEADER + MAD + 1);
	expect_counter(HOST_B, "dropped_malformed", before + 7);
	expect_no_completion(end, 1);
	expect_blank(sink);
}

/* A DREQ for no connection. ib_cm answers it, and so needs the sender's neighbour. */
static struct datagram stray_dreq(void)
{
	struct datagram datagram = datagram_for(1, GSI_QKEY);

	datagram.from_qp = htonl(1);
	memcpy(datagram.payload, (uint8_t[]){ 1, 7, 2, 3 }, 4);
	datagram.payload[17] = 0x15;
	return datagram;
}

/* If these reached ib_cm, each would hold up all connects for a second. */
static void test_absent_senders(void)
{
	struct datagram dreq = stray_dreq();
	long dropped = link_counter(HOST_B, "dropped_mads");
	int64_t start;

	pair_connect(NULL);
	for (int number = 100; number < 200; number++)
		send_bytes(socket_from(number), &dreq, HEADER + MAD);
	start = now_ms();
	pair_connect(NULL);
	expect_between(now_ms() - start, 0, 2000 * slowdown());
	expect_counter(HOST_B, "dropped_mads", dropped + 100);
	expect_between(atoi(host_output(HOST_B,
					"ip neighbour show nud all | grep -c ' *192.0.2.1[0-9][0-9] '")),
		       1, 64);
}

/* A MAD from a host that b has no entry for waits until that has answered. */
static void test_unknown_neighbour(void)
{
	struct datagram dreq = stray_dreq();
	long received;

	pair_connect(NULL);
	host_run(HOST_B, "exec ip neighbour flush dev %s", host_netdev(HOST_B));
	host_netem(HOST_B, "delay 50ms");
	received = link_counter(HOST_B, "received_datagrams");
	send_bytes(socket_from(1), &dreq, HEADER + MAD);
	expect_counter(HOST_B, "received_datagrams", received + 1);
}

/*
 * The kernel takes up to 8 s to find that a neighbour has gone. From its first
 * probe on, MADs from there are kept from ib_cm, though the entry is still valid.
 */
static void test_failing_neighbour(void)
{
	struct datagram dreq = stray_dreq();
	long dropped = link_counter(HOST_B, "dropped_mads");

	host_run(HOST_B,
		 "exec ip neighbour replace 192.0.2.99 lladdr 02:00:00:00:00:99 nud probe dev %s",
		 host_netdev(HOST_B));
	send_bytes(socket_from(99), &dreq, HEADER + MAD);
	expect_counter(HOST_B, "dropped_mads", dropped + 1);
}

/* MADs beyond the rate are dropped, and hold a bounded amount of memory. */
static void test_mad_flood(void)
{
	struct datagram junk = datagram_for(1, GSI_QKEY);
	long received, dropped = link_counter(HOST_B, "dropped_mads");
	int64_t start, elapsed;
	int fd = socket_from(1);
	long sent = 0;

	pair_connect(NULL);
	received = link_counter(HOST_B, "received_datagrams");
	start = now_ms();
	for (; now_ms() - start < 1000; sent++)
		send_bytes(fd, &junk, HEADER + MAD);
	received = link_counter(HOST_B, "received_datagrams") - received;
	elapsed = now_ms() - start;
	dropped = link_counter(HOST_B, "dropped_mads") - dropped;
	note("%ld sent, %ld delivered, %ld dropped", sent, received, dropped);
	expect_between(received, 1, 5 * (elapsed + 20));
	expect_between(sent - received - dropped, -100, 2048);
	pair_connect(NULL);
}

/* Beside a flood for one QP, another loses nothing, and RC goes on. */
static void test_flood(void)
{
	struct end *victim = ud_open(HOST_B, NULL);
	struct end *a = ud_open(HOST_A, NULL), *b = ud_open(HOST_B, NULL);
	struct datagram junk = datagram_for(victim->qp->qp_num, QKEY);
	long dropped = link_counter(HOST_B, "dropped_no_receive");
	struct target to_b = target_of(a, b, AF_INET);
	struct pair pair = pair_connect(NULL);
	int fd = socket_from(1);
	pid_t flood = fork_tied();

	while (!flood)
		send_bytes(fd, &junk, HEADER + 1024);
	for (int i = 0; i < 20 || link_counter(HOST_B, "dropped_no_receive") <
					  dropped + 1000;
	     i++) {
		struct buffer *sink = ud_receive(b, 100);

		ud_send(a, to_b, 100, i);
		expect_datagram(b, sink, 100, i);
		buffer_free(sink);
		end_greet(pair.client, pair.server);
	}
	expect_ok(kill(flood, SIGKILL));
}

static const struct test_case cases[] = {
	{ "format", test_format, 0 },
	{ "malformed", test_malformed, 0 },
	{ "mads/absent-senders", test_absent_senders, 0 },
	{ "mads/unknown-neighbour", test_unknown_neighbour, 0 },
	{ "mads/failing-neighbour", test_failing_neighbour, 0 },
	{ "mads/flood", test_mad_flood, 0 },
	{ "flood", test_flood, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
