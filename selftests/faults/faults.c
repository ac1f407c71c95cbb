// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Processes, links and networks that fail under a session. */
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/fault/session.h"
#include "lib/rendezvous.h"

#define REMOVAL_MS 5000
#define SILENCE_MS 2000

enum {
	LINK,
	NETDEV,
	NAMESPACE,
	STOPPED = 4
};

static struct session *start_flow(bool impatient)
{
	struct script script = { .seed = test_arg(),
				 .way = way_to_connect(),
				 .impatient = impatient };
	struct session *session = session_start(script);

	session_advance(session, 3);
	return session;
}

static struct session *flowing(void)
{
	return start_flow(false);
}

/* For a session that is going to lose one end, or the path. */
static struct session *doomed(void)
{
	return start_flow(true);
}

static void test_kill(void)
{
	for (enum stage stage = ADDRESSED; stage < STAGES; stage++) {
		struct script script = { .seed = stage,
					 .way = way_to_connect(),
					 .impatient = true,
					 .rounds = 8 };

		doing("killing it at stage %d", stage);
		script.die_at[test_arg()] = stage;
		expect_eq(session_end(session_start(script)), KILLED);
	}
	expect_healthy();
}

static void test_removal(void)
{
	struct session *session = doomed();
	int64_t start = now_ms();

	if (test_arg() & STOPPED)
		expect_ok(kill(session->pids[HOST_B], SIGSTOP));
	if (test_arg() & NETDEV)
		host_run(HOST_B, "exec ip link delete %s", host_netdev(HOST_B));
	else
		link_delete(HOST_B);
	expect_link_gone(HOST_B, start, REMOVAL_MS);
	expect_ok(kill(session->pids[HOST_B], SIGCONT));
	expect_eq(session_end(session), BROKEN);
	if (test_arg() & NETDEV)
		return;
	link_add(HOST_B);
	expect_healthy();
}

/* A namespace lasts as long as its programs, and so does their traffic. */
static void test_namespace(void)
{
	struct session *session = start_flow(test_arg() & STOPPED);
	int64_t start = now_ms();

	if (test_arg() & STOPPED)
		expect_ok(kill(session->pids[HOST_B], SIGSTOP));
	host_run(HOST_A, "exec ip netns delete %s", getenv("ns_b"));
	expect_between(now_ms() - start, 0, REMOVAL_MS);
	if (test_arg() & STOPPED)
		session_kill(session, HOST_B);
	else
		session_advance(session, 3);
	expect_eq(session_end(session),
		  test_arg() & STOPPED ? KILLED : FINISHED);
	expect_link_gone(HOST_B, now_ms(), REMOVAL_MS);
}

/* The request goes to a TCP listener that never replies. */
static void test_removal_while_connecting(void)
{
	union address address = host_address(HOST_A, AF_INET);
	socklen_t size = sizeof(address);
	struct end *client;
	int64_t start;
	int fd;

	host_enter(HOST_A);
	fd = socket(AF_INET, SOCK_STREAM, 0);
	expect_ok(bind(fd, &address.any, size) || listen(fd, 1) ||
		  getsockname(fd, &address.any, &size));
	expect_ok(
		link_set(HOST_B, "setup_timeout_ms", QUOTE_VALUE(REMOVAL_MS)));
	client = end_resolve(HOST_B, &address.any);
	end_create_qp(client, NULL);
	end_connect(client);
	start = now_ms();
	link_delete(HOST_B);
	expect_link_gone(HOST_B, start, REMOVAL_MS + SILENCE_MS);
	link_add(HOST_B);
}

/* As "rdma link delete" does, but from the process that has the QPs. */
static void delete_own_link(struct ibv_device *device)
{
	struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		uint32_t index;
	} request = {
		{ sizeof(request),
		  RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_DELLINK),
		  NLM_F_REQUEST, 0, 0 },
		{ NLA_HDRLEN + sizeof(request.index),
		  RDMA_NLDEV_ATTR_DEV_INDEX },
		ibv_get_device_index(device),
	};
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);

	expect_eq(write(fd, &request, sizeof(request)), sizeof(request));
}

static void test_removal_by_owner(void)
{
	struct end *end = end_listen(HOST_B, AF_INET);
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC,
					 .cap = { 1, 1, 1, 1, 0 } };
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_recv_wr *bad, wr = {};
	struct ibv_qp *qp;
	struct ibv_wc wc;

	attr.send_cq =
		expect_ptr(ibv_create_cq(end->id->verbs, 2, NULL, NULL, 0));
	attr.recv_cq = attr.send_cq;
	qp = expect_ptr(
		ibv_create_qp(expect_ptr(ibv_alloc_pd(end->id->verbs)), &attr));
	expect_ok(ibv_modify_qp(qp, &init, TO_INIT));
	expect_ok(ibv_post_recv(qp, &wr, &bad));
	delete_own_link(end->id->verbs->device);
	expect_eq(ibv_poll_cq(attr.recv_cq, 1, &wc), 1);
	expect_eq(wc.status, IBV_WC_WR_FLUSH_ERR);
	expect_eq(ibv_post_recv(qp, &wr, &bad), EIO);
	link_add(HOST_B);
}

static void test_module_in_use(void)
{
	struct session *session = flowing();

	host_run(HOST_A, "! rmmod weft 2>/dev/null");
	session_advance(session, 3);
	expect_eq(session_end(session), FINISHED);
}

static void test_flaps(void)
{
	struct session *session = flowing();

	for (int flap = 0; flap < 4; flap++) {
		enum host host = flap % 2;

		host_run(host, "ip link set %s down && ip link set %s up",
			 host_netdev(host), host_netdev(host));
		session_advance(session, 3);
	}
	expect_eq(session_end(session), FINISHED);
}

static void test_netem(void)
{
	static const char *const impairments[] = {
		"loss 4%",
		"delay 20ms 10ms",
		"delay 5ms reorder 30% duplicate 5%",
		"corrupt 4%",
	};
	struct session *session = flowing();

	host_netem(HOST_A, impairments[test_arg()]);
	host_netem(HOST_B, impairments[test_arg()]);
	session_advance(session, 20);
	expect_eq(session_end(session), FINISHED);
}

static void test_silence(void)
{
	struct session *session;
	int64_t start;

	expect_ok(link_set(HOST_A, "peer_timeout_ms", QUOTE_VALUE(SILENCE_MS)));
	expect_ok(link_set(HOST_B, "peer_timeout_ms", QUOTE_VALUE(SILENCE_MS)));
	session = doomed();
	host_netem(HOST_A, "loss 100%");
	host_netem(HOST_B, "loss 100%");
	start = now_ms();
	expect_eq(session_end(session), BROKEN);
	expect_between(now_ms() - start, 0, SILENCE_MS * 3);
}

static const struct test_case cases[] = {
	{ "healthy", expect_healthy, 0 },
	{ "kill/client", test_kill, HOST_A },
	{ "kill/server", test_kill, HOST_B },
	{ "module-in-use", test_module_in_use, 0 },
	{ "flaps", test_flaps, 0 },
	{ "netem/loss", test_netem, 0 },
	{ "netem/delay", test_netem, 1 },
	{ "netem/reordering", test_netem, 2 },
	{ "netem/corruption", test_netem, 3 },
	{ "silence", test_silence, 0 },
	{ "link/busy", test_removal, LINK },
	{ "link/stopped", test_removal, LINK | STOPPED },
	{ "link/by-its-owner", test_removal_by_owner, 0 },
	{ "iw_cm/link/connecting", test_removal_while_connecting, 0 },
	{ "link/restored", expect_healthy, 0 },
	/* Each of these uses up the pair of namespaces. */
	{ "last/netdev/busy", test_removal, NETDEV },
	{ "last/netdev/stopped", test_removal, NETDEV | STOPPED },
	{ "last/namespace/busy", test_namespace, NAMESPACE },
	{ "last/namespace/stopped", test_namespace, NAMESPACE | STOPPED },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
