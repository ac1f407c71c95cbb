// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UD between two links: what arrives, what is dropped, and what fails a QP. */
#include <netinet/ip.h>
#include <string.h>
#include <unistd.h>

#include "lib/ud.h"

#define MTU 1024
#define IMMEDIATE 0x01020304

static struct end *a, *b;
static struct target to_b;

static void open_both(const struct end_options *options)
{
	a = ud_open(HOST_A, options);
	b = ud_open(HOST_B, options);
	to_b = target_of(a, b, AF_INET);
}

/* The reply's address comes from the completion and the GRH alone. */
static void test_reply(void)
{
	static const size_t sizes[] = { 0, 1, 255, MTU };

	open_both(NULL);
	to_b = target_of(a, b, test_arg());
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct buffer *sink = ud_receive(b, sizes[i]);
		struct buffer *answer = ud_receive(a, 7);
		struct target back = { .qkey = QKEY };
		struct ibv_wc wc;

		ud_send(a, to_b, sizes[i], i);
		wc = expect_datagram(b, sink, sizes[i], i);
		expect_eq(wc.wc_flags, IBV_WC_GRH);
		expect_eq(wc.src_qp, a->qp->qp_num);
		expect_eq(wc.sl, test_arg() == AF_INET ? 2 : 0);
		back.qp_num = wc.src_qp;
		back.ah = expect_ptr(ibv_create_ah_from_wc(b->pd, &wc,
							   (void *)sink->data,
							   1));
		ud_send(b, back, 7, 9);
		expect_datagram(a, answer, 7, 9);
		expect_ok(ibv_destroy_ah(back.ah));
	}
}

/* The hop limit is the route's, though the AH says 1. */
static void test_grh(void)
{
	struct ibv_ah_attr attr = usual_path().ah_attr;
	struct buffer *sink;
	struct ibv_grh grh;
	struct iphdr ipv4;

	open_both(NULL);
	attr.grh.sgid_index = await_gid(a, host_gid(HOST_A, test_arg()));
	attr.grh.dgid = host_gid(HOST_B, test_arg());
	attr.grh.traffic_class = 0x68;
	to_b.ah = expect_ptr(ibv_create_ah(a->pd, &attr));
	sink = ud_receive(b, 1);
	ud_send(a, to_b, 1, 1);
	expect_datagram(b, sink, 1, 1);
	memcpy(&grh, sink->data, sizeof(grh));
	memcpy(&ipv4, sink->data + GRH - sizeof(ipv4), sizeof(ipv4));
	if (test_arg() == AF_INET) {
		expect_eq(ipv4.tos, 0x68);
		expect_eq(ipv4.ttl, 64);
		expect_eq(ipv4.saddr,
			  host_address(HOST_A, AF_INET).v4.sin_addr.s_addr);
	} else {
		expect_eq(ntohl(grh.version_tclass_flow) >> 20, 0x668);
		expect_eq(grh.hop_limit, 64);
		expect(!memcmp(&grh.dgid, &attr.grh.dgid, sizeof(grh.dgid)));
	}
}

static void test_flags(void)
{
	struct buffer *source, *sinks[2];
	struct ibv_send_wr wr;
	struct ibv_wc wc;

	open_both(&(struct end_options){ .sge = 3, .inline_bytes = 64 });
	source = buffer_create(a, (struct layout){ .size = 60, .pieces = 3 });
	buffer_fill(source, 1);
	sinks[0] = ud_receive(b, 60);
	sinks[1] = ud_receive(b, 60);
	expect_ok(ibv_req_notify_cq(b->cq, 1));
	wr = make_datagram(source, to_b);
	expect_works(a, wr);
	expect(!wait_cq_event(b, QUIET_MS));
	wr.opcode = IBV_WR_SEND_WITH_IMM;
	wr.imm_data = IMMEDIATE;
	wr.send_flags |= IBV_SEND_SOLICITED | IBV_SEND_INLINE;
	expect_works(a, wr);
	expect(wait_cq_event(b, PATIENCE_MS));
	expect_datagram(b, sinks[0], 60, 1);
	wc = expect_datagram(b, sinks[1], 60, 1);
	expect_eq(wc.wc_flags, IBV_WC_GRH | IBV_WC_WITH_IMM);
	expect_eq(wc.imm_data, IMMEDIATE);
}

static void test_srq(void)
{
	struct end *second;
	struct buffer *sinks[2];

	open_both(&(struct end_options){ .srq_wr = 4 });
	second = ud_open(HOST_B, &(struct end_options){ .share = b });
	sinks[0] = ud_receive(b, 9);
	sinks[1] = ud_receive(b, 9);
	ud_send(a, target_of(a, second, AF_INET), 9, 1);
	expect_datagram(second, sinks[0], 9, 1);
	expect_ok(set_state(second->qp, IBV_QPS_ERR));
	expect_qp_event(second, IBV_EVENT_QP_LAST_WQE_REACHED);
	ud_send(a, to_b, 9, 2);
	expect_datagram(b, sinks[1], 9, 2);
}

static void test_own_link(void)
{
	struct end *other;
	struct buffer *sink;

	open_both(NULL);
	other = ud_open(HOST_A, NULL);
	sink = ud_receive(other, 100);
	ud_send(a, target_of(a, other, test_arg()), 100, 1);
	expect_datagram(other, sink, 100, 1);
}

static void expect_dropped(enum host host, const char *counter,
			   struct target to, size_t size)
{
	long before = link_counter(host, counter);

	doing("counting %s", counter);
	ud_send(a, to, size, 0);
	expect_counter(host, counter, before + 1);
}

/* Each Send succeeds, and the receive is still there for a good one. */
static void test_drops(void)
{
	struct buffer *sink;
	struct target to;

	open_both(NULL);
	expect_dropped(HOST_B, "dropped_no_receive", to_b, 1);
	sink = ud_receive(b, 10);
	expect_dropped(HOST_B, "dropped_too_long", to_b, 11);
	to = to_b;
	to.qkey++;
	expect_dropped(HOST_B, "dropped_qkey", to, 1);
	to = to_b;
	to.qp_num = 0xfffffe;
	expect_dropped(HOST_B, "dropped_no_qp", to, 1);
	to = target_at(a, host_gid(HOST_A, AF_INET6),
		       (union ibv_gid){
			       .raw = { 0x20, 1, 0xd, 0xb8, 9, [15] = 1 } },
		       2);
	expect_dropped(HOST_A, "dropped_unsendable", to, 1);
	/* This Q_Key stands for the sender's own. */
	to_b.qkey = 1U << 31;
	ud_send(a, to_b, 10, 1);
	expect_datagram(b, sink, 10, 1);
}

static void test_states(void)
{
	struct buffer *sink;

	open_both(NULL);
	sink = ud_receive(b, 1);
	expect_ok(set_state(b->qp, IBV_QPS_ERR));
	expect_status(b, sink, IBV_WC_WR_FLUSH_ERR);
	expect_dropped(HOST_B, "dropped_no_qp", to_b, 1);
	expect_ok(set_state(b->qp, IBV_QPS_RESET));
	expect_eq(try_recv(b, sink), EINVAL);
	expect_eq(set_state(b->qp, IBV_QPS_RTR), EINVAL);
	ud_start(b);
	post_recv(b, sink);
	ud_send(a, to_b, 1, 1);
	expect_datagram(b, sink, 1, 1);
}

static void test_bad_send(void)
{
	struct buffer *source, *spare;

	open_both(NULL);
	spare = ud_receive(a, 1);
	source = test_arg() == IBV_WC_LOC_LEN_ERR ? buffer_new(a, MTU + 1) :
						    buffer_foreign(a, 1, 0);
	expect_outcome(a, make_datagram(source, to_b), test_arg());
	expect_status(a, spare, IBV_WC_WR_FLUSH_ERR);
	expect_outcome(a, make_datagram(spare, to_b), IBV_WC_WR_FLUSH_ERR);
	expect_down(a);
}

static void test_bad_receive(void)
{
	struct buffer *sink, *next;

	open_both(NULL);
	sink = buffer_allowing(b, GRH + 1, 0);
	post_recv(b, sink);
	next = ud_receive(b, 1);
	ud_send(a, to_b, 1, 1);
	expect_status(b, sink, IBV_WC_LOC_PROT_ERR);
	expect_status(b, next, IBV_WC_WR_FLUSH_ERR);
	expect_blank(sink);
	expect_down(b);
}

/* Only the bytes that a datagram fills have to lie in the receive's region. */
static void test_receive_beyond_region(void)
{
	struct buffer *sinks[2];

	open_both(NULL);
	for (size_t i = 0; i < ARRAY_SIZE(sinks); i++) {
		sinks[i] = buffer_new(b, GRH + 8);
		sinks[i]->sge[0].length += 100;
		post_recv(b, sinks[i]);
		sinks[i]->sge[0].length -= 100;
	}
	ud_send(a, to_b, 8, 1);
	expect_datagram(b, sinks[0], 8, 1);
	ud_send(a, to_b, 9, 2);
	expect_status(b, sinks[1], IBV_WC_LOC_PROT_ERR);
	expect_blank(sinks[1]);
}

static void test_overrun(void)
{
	a = ud_open(HOST_A, NULL);
	b = ud_open(HOST_B, &(struct end_options){ .cq_size = 1 });
	for (int i = 0; i < 2; i++) {
		ud_receive(b, 1);
		ud_send(a, target_of(a, b, AF_INET), 1, 1);
	}
	expect_async_event(b, IBV_EVENT_CQ_ERR);
	expect_qp_event(b, IBV_EVENT_QP_FATAL);
	expect_down(b);
}

static void test_refusals(void)
{
	struct ibv_ah_attr attr = usual_path().ah_attr;
	struct ibv_send_wr wr;

	open_both(NULL);
	wr = make_datagram(buffer_new(a, 1), to_b);
	wr.opcode = IBV_WR_RDMA_WRITE;
	expect_eq(try_send(a, wr), EINVAL);
	expect_eq(try_send(a,
			   make_datagram(buffer_new(a, 1), (struct target){})),
		  EINVAL);

	attr.grh.sgid_index = await_gid(a, host_gid(HOST_A, AF_INET));
	expect_null(ibv_create_ah(a->pd, &attr), EINVAL);
	attr.grh.dgid = host_gid(HOST_B, AF_INET6);
	expect_null(ibv_create_ah(a->pd, &attr), EINVAL);
	attr.grh.sgid_index = 200;
	expect_null(ibv_create_ah(a->pd, &attr), EINVAL);
}

/*
 * More than a socket's buffer holds: the sender waits, and loses nothing. With a
 * delay or a rate in place of slots, netem would take them off that buffer.
 */
static void test_full_socket(void)
{
	enum {
		COUNT = 512
	};
	struct buffer *source, *sink;
	long sent;

	open_both(&(struct end_options){ .send_wr = COUNT, .recv_wr = COUNT });
	source = buffer_with(a, MTU, 1);
	sink = ud_receive(b, MTU);
	expect_works(a, make_datagram(source, to_b));
	expect_datagram(b, sink, MTU, 1);
	host_netem(HOST_A, "slot 200ms 200ms limit 200");
	sent = link_counter(HOST_A, "sent_datagrams");
	for (int i = 0; i < COUNT; i++) {
		post_recv(b, sink);
		post_wr(a, make_datagram(source, to_b));
	}
	usleep(QUIET_MS * 1000);
	expect_between(link_counter(HOST_A, "sent_datagrams") - sent, 1,
		       COUNT - 1);
	for (int i = 0; i < COUNT; i++) {
		expect_done(a, source, IBV_WC_SEND);
		expect_datagram(b, sink, MTU, 1);
	}
}

/* Datagrams that wait for ARP do not hold up those for another host. */
static void test_absent_host(void)
{
	union ibv_gid nobody = host_gid(HOST_B, AF_INET);
	struct buffer *source, *sink;
	struct target absent[4];
	int64_t start;

	open_both(NULL);
	source = buffer_new(a, MTU);
	for (size_t i = 0; i < ARRAY_SIZE(absent); i++) {
		nobody.raw[15] = 70 + i;
		absent[i] = target_at(a, host_gid(HOST_A, AF_INET), nobody, 2);
	}
	sink = ud_receive(b, 1);
	ud_send(a, to_b, 1, 1);
	expect_datagram(b, sink, 1, 1);
	post_recv(b, sink);
	start = now_ms();
	for (int i = 0; i < 400; i++)
		expect_works(a, make_datagram(source,
					      absent[i % ARRAY_SIZE(absent)]));
	ud_send(a, to_b, 1, 2);
	expect_datagram(b, sink, 1, 2);
	expect_between(now_ms() - start, 0, 2500);
}

/* The datagram is lost, and the QP goes on once there is a port again. */
static void test_no_port(void)
{
	static const char range[] = "/proc/sys/net/ipv4/ip_local_port_range";
	struct sockaddr_in any = { .sin_family = AF_INET };
	struct buffer *sink;
	int fd;

	open_both(NULL);
	host_defer(HOST_A, "echo '%s' >%s",
		   host_output(HOST_A, "cat %s", range), range);
	host_run(HOST_A, "echo 40000 40000 >%s", range);
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	any.sin_port = htons(40000);
	expect_ok(bind(fd, (void *)&any, sizeof(any)));
	expect_dropped(HOST_A, "dropped_unsendable", to_b, 1);
	close(fd);
	sink = ud_receive(b, 1);
	ud_send(a, to_b, 1, 1);
	expect_datagram(b, sink, 1, 1);
}

static const struct test_case cases[] = {
	{ "reply/ipv4", test_reply, AF_INET },
	{ "reply/ipv6", test_reply, AF_INET6 },
	{ "grh/ipv4", test_grh, AF_INET },
	{ "grh/ipv6", test_grh, AF_INET6 },
	{ "own-link/ipv4", test_own_link, AF_INET },
	{ "own-link/ipv6", test_own_link, AF_INET6 },
	{ "flags", test_flags, 0 },
	{ "srq", test_srq, 0 },
	{ "beyond-region", test_receive_beyond_region, 0 },
	{ "drops", test_drops, 0 },
	{ "states", test_states, 0 },
	{ "failure/too-long", test_bad_send, IBV_WC_LOC_LEN_ERR },
	{ "failure/source", test_bad_send, IBV_WC_LOC_PROT_ERR },
	{ "failure/sink", test_bad_receive, 0 },
	{ "failure/overrun", test_overrun, 0 },
	{ "refusals", test_refusals, 0 },
	{ "full-socket", test_full_socket, 0 },
	{ "absent-host", test_absent_host, 0 },
	{ "no-free-port", test_no_port, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
