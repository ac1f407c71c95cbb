// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a consumer passes to the CM: depths, private data, a QP and options. */
#include <sys/wait.h>
#include <unistd.h>

#include "lib/cm/steps.h"

#define MOST_IN_REVISION_2 251
#define CLIENT_TOS 0x28
#define SERVER_TOS 0x48

struct depths {
	int ord, ird;
};

static const struct {
	struct depths client, server, client_gets, server_gets;
} bargains[] = {
	{ { 8, 3 }, { 2, 4 }, { 4, 3 }, { 2, 4 } },
	{ { 5, 3 }, { 16, 32 }, { 5, 3 }, { 3, 32 } },
	{ { 128, 127 }, { 128, 128 }, { 128, 127 }, { 127, 128 } },
	/* The server must take one Read: the client's sign that it is ready. */
	{ { 0, 0 }, { 0, 0 }, { 0, 0 }, { 0, 1 } },
};

static struct end_options with_depths(struct depths depths)
{
	return (struct end_options){ .ord = depths.ord ?: NONE,
				     .ird = depths.ird ?: NONE };
}

static void expect_depths(const struct end *end, struct depths depths)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	expect_ok(ibv_query_qp(end->qp, &attr,
			       IBV_QP_MAX_QP_RD_ATOMIC |
				       IBV_QP_MAX_DEST_RD_ATOMIC,
			       &init));
	expect_eq(attr.max_rd_atomic, depths.ord);
	expect_eq(attr.max_dest_rd_atomic, depths.ird);
	expect_eq(end->event.initiator_depth, depths.ord);
	expect_eq(end->event.responder_resources, depths.ird);
}

static struct pair request_depths(struct depths depths)
{
	struct end_options options = with_depths(depths);

	return request(end_listen(HOST_B, AF_INET), &options);
}

/* The event holds what the server would pass to accept in order to agree. */
static void test_offer(void)
{
	struct pair pair = request_depths((struct depths){ 8, 3 });

	expect_eq(pair.server->event.responder_resources, 8);
	expect_eq(pair.server->event.initiator_depth, 3);
}

static void test_offer_taken(void)
{
	struct pair pair = request_depths((struct depths){ 8, 3 });

	end_create_qp(pair.server, NULL);
	expect_ok(rdma_accept(pair.server->id, NULL));
	expect_established(&pair);
	expect_depths(pair.client, (struct depths){ 8, 3 });
	expect_depths(pair.server, (struct depths){ 3, 8 });
}

static void test_bargain(void)
{
	struct end_options options = with_depths(bargains[test_arg()].server);
	struct pair pair = request_depths(bargains[test_arg()].client);

	accept_request(&pair, &options);
	expect_depths(pair.client, bargains[test_arg()].client_gets);
	expect_depths(pair.server, bargains[test_arg()].server_gets);
	exercise(&pair);
}

static void test_assumed_depths(void)
{
	struct pair pair;

	expect_ok(link_set(HOST_A, "mpa_revision", "1"));
	expect_ok(link_set(HOST_A, "assumed_reads", "5"));
	expect_ok(link_set(HOST_B, "assumed_reads", "6"));
	pair = request_depths((struct depths){ 16, 2 });
	expect_eq(pair.server->event.responder_resources, 6);
	expect_eq(pair.server->event.initiator_depth, 6);
	accept_request(&pair, NULL);
	expect_depths(pair.client, (struct depths){ 5, 5 });
	expect_depths(pair.server, (struct depths){ 6, 8 });
}

static struct rdma_conn_param with_data(uint8_t size)
{
	static uint8_t data[UINT8_MAX];

	pattern_fill(data, size, size);
	return (struct rdma_conn_param){ .private_data = data,
					 .private_data_len = size };
}

static void expect_event_data(const struct end *end, uint8_t size)
{
	expect_eq(end->event.private_size, size);
	expect_pattern(end->event.private_data, size, size);
}

static void exchange_data(struct end *listener, struct end *client,
			  uint8_t size)
{
	struct rdma_conn_param param = with_data(size);
	struct pair pair = { .client = client };

	expect_ok(rdma_connect(client->id, &param));
	pair.server = end_take_request(listener);
	expect_event_data(pair.server, size);
	end_create_qp(pair.server, NULL);
	expect_ok(rdma_accept(pair.server->id, &param));
	expect_established(&pair);
	expect_event_data(client, size);
}

static void test_connect_limit(void)
{
	struct rdma_conn_param param = with_data(MOST_IN_REVISION_2 + 1);
	struct end *listener = end_listen(HOST_B, AF_INET);
	struct end *client = prepare_client(rdma_get_local_addr(listener->id),
					    NULL);

	expect_errno(rdma_connect(client->id, &param), EINVAL);
	exchange_data(listener, client, MOST_IN_REVISION_2);
}

static void test_revision_1_limit(void)
{
	struct end *listener = end_listen(HOST_B, AF_INET);

	expect_ok(link_set(HOST_A, "mpa_revision", "1"));
	exchange_data(listener,
		      prepare_client(rdma_get_local_addr(listener->id), NULL),
		      UINT8_MAX);
}

/* The client must not be left waiting. */
static void test_answer_limit(void)
{
	struct rdma_conn_param param = with_data(MOST_IN_REVISION_2 + 1);
	struct pair pair = request(end_listen(HOST_B, AF_INET), NULL);
	int64_t start = now_ms();

	end_create_qp(pair.server, NULL);
	if (test_arg())
		expect_errno(rdma_accept(pair.server->id, &param), EINVAL);
	else
		expect_errno(rdma_reject(pair.server->id, param.private_data,
					 param.private_data_len),
			     EINVAL);
	expect_rejected(pair.client);
	expect_eq(pair.client->event.private_size, 0);
	expect_between(now_ms() - start, 0, PROMPT_MS);
}

static void advance(struct end *end, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	expect_ok(rdma_init_qp_attr(end->id, &attr, &mask));
	expect_ok(ibv_modify_qp(end->qp, &attr, mask));
}

/* Swaps the id's QP for one that rdma_cm knows nothing of. */
static struct rdma_conn_param use_own_qp(struct end *end)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC,
					 .send_cq = end->cq,
					 .recv_cq = end->cq,
					 .cap = end->cap };

	rdma_destroy_qp(end->id);
	end->qp = expect_ptr(ibv_create_qp(end->pd, &attr));
	advance(end, IBV_QPS_INIT);
	return (struct rdma_conn_param){ .qp_num = end->qp->qp_num };
}

static void test_own_qp(void)
{
	struct pair pair = { .listener = end_listen(HOST_B, AF_INET) };
	struct rdma_conn_param param;

	pair.client = prepare_client(rdma_get_local_addr(pair.listener->id),
				     NULL);
	param = use_own_qp(pair.client);
	expect_ok(rdma_connect(pair.client->id, &param));
	pair.server = end_take_request(pair.listener);
	end_create_qp(pair.server, NULL);
	param = use_own_qp(pair.server);
	advance(pair.server, IBV_QPS_RTR);
	advance(pair.server, IBV_QPS_RTS);
	expect_ok(rdma_accept(pair.server->id, &param));
	expect_established(&pair);
	exercise(&pair);

	expect_ok(rdma_disconnect(pair.client->id));
	expect_cm_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
	expect_cm_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	expect_eq(end_state(pair.client), IBV_QPS_ERR);
}

/* Sends its QP's number, and checks the QP once the socket is closed. */
static __noreturn void hold_qp(enum host host, int fd)
{
	struct end *end = idle_end(host);
	char byte;

	expect_eq(write(fd, &end->qp->qp_num, sizeof(uint32_t)),
		  sizeof(uint32_t));
	expect_eq(read(fd, &byte, 1), 0);
	expect_eq(end_state(end), IBV_QPS_INIT);
	_exit(0);
}

static void expect_qp_refused(enum host host, uint32_t number, int error)
{
	struct rdma_conn_param param = { .qp_num = number };
	struct end *listener = end_listen(HOST_B, AF_INET), *client;
	struct pair pair;

	if (host == HOST_A) {
		client = end_resolve(HOST_A, rdma_get_local_addr(listener->id));
		expect_errno(rdma_connect(client->id, &param), error);
		expect(!wait_cm_event(listener, QUIET_MS));
	} else {
		pair = request(listener, NULL);
		expect_errno(rdma_accept(pair.server->id, &param), error);
		expect_rejected(pair.client);
	}
}

static void test_foreign_qp(void)
{
	int fds[2], status;
	uint32_t number;
	pid_t owner;

	expect_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	owner = fork();
	expect(owner >= 0);
	close(fds[!!owner]);
	if (!owner)
		hold_qp(test_arg(), fds[1]);
	expect_eq(read(fds[0], &number, sizeof(number)), sizeof(number));
	expect_qp_refused(test_arg(), number, EPERM);
	close(fds[0]);
	expect_eq(waitpid(owner, &status, 0), owner);
	expect_eq(status, 0);
}

static void test_missing_qp(void)
{
	expect_qp_refused(test_arg(), 0xffffff, EINVAL);
}

static void test_busy_qp(void)
{
	struct pair pair = pair_connect(NULL);
	struct end *ends[] = { pair.client, pair.server };

	expect_qp_refused(test_arg(), ends[test_arg()]->qp->qp_num, EISCONN);
	exercise(&pair);
}

static void set_tos(struct end *end, uint8_t tos)
{
	expect_ok(rdma_set_option(end->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS,
				  &tos, sizeof(tos)));
}

static struct end *connect_by(int family, uint8_t tos)
{
	union address to = host_address(HOST_B, family);
	struct end *client;

	to.v4.sin_port = htons(PORT);
	client = prepare_client(&to.any, NULL);
	set_tos(client, tos);
	end_connect(client);
	return client;
}

static void test_tos(void)
{
	struct pair pair = { .listener = end_new(HOST_B) };
	bool v4 = test_arg() == AF_INET;

	set_tos(pair.listener, SERVER_TOS);
	listen_at(pair.listener, "::");
	pair.client = connect_by(test_arg(), CLIENT_TOS);
	pair.server = end_take_request(pair.listener);
	accept_request(&pair, NULL);
	expect_socket(pair.client, v4 ? "tos:" QUOTE_VALUE(CLIENT_TOS) :
					"tclass:" QUOTE_VALUE(CLIENT_TOS));
	expect_socket(pair.server, v4 ? "tos:" QUOTE_VALUE(SERVER_TOS) :
					"tclass:" QUOTE_VALUE(SERVER_TOS));
}

static void expect_served(struct end *listener, int family)
{
	struct pair pair = { .client = connect_by(family, 0) };

	pair.server = end_take_request(listener);
	expect_eq(rdma_get_peer_addr(pair.server->id)->sa_family, family);
	accept_request(&pair, NULL);
}

static void test_afonly(void)
{
	struct end *listener = end_new(HOST_B);
	int only = test_arg();

	expect_ok(rdma_set_option(listener->id, RDMA_OPTION_ID,
				  RDMA_OPTION_ID_AFONLY, &only, sizeof(only)));
	listen_at(listener, "::");
	expect_served(listener, AF_INET6);
	if (only) {
		expect_rejected(connect_by(AF_INET, 0));
		listener = listen_at(end_new(HOST_B), "0.0.0.0");
	}
	expect_served(listener, AF_INET);
}

static void test_port_taken(void)
{
	union address address = parse_address(HOST_B, "0.0.0.0");
	int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;
	struct end *listener = end_new(HOST_B);

	expect_ok(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	expect_ok(bind(fd, &address.any, sizeof(address.v4)));
	expect_ok(listen(fd, 1));
	expect_ok(rdma_bind_addr(listener->id, &address.any));
	expect_errno(rdma_listen(listener->id, 1), EADDRINUSE);
}

static const struct test_case cases[] = {
	{ "depths/offer", test_offer, 0 },
	{ "depths/offer-taken", test_offer_taken, 0 },
	{ "depths/server-gives-less", test_bargain, 0 },
	{ "depths/server-asks-more", test_bargain, 1 },
	{ "depths/most", test_bargain, 2 },
	{ "depths/none", test_bargain, 3 },
	{ "depths/revision-1", test_assumed_depths, 0 },
	{ "private-data/connect", test_connect_limit, 0 },
	{ "private-data/accept", test_answer_limit, true },
	{ "private-data/reject", test_answer_limit, false },
	{ "private-data/revision-1", test_revision_1_limit, 0 },
	{ "qp/own", test_own_qp, 0 },
	{ "qp/foreign/connect", test_foreign_qp, HOST_A },
	{ "qp/foreign/accept", test_foreign_qp, HOST_B },
	{ "qp/missing/connect", test_missing_qp, HOST_A },
	{ "qp/missing/accept", test_missing_qp, HOST_B },
	{ "qp/busy/connect", test_busy_qp, HOST_A },
	{ "qp/busy/accept", test_busy_qp, HOST_B },
	{ "tos/ipv4", test_tos, AF_INET },
	{ "tos/ipv6", test_tos, AF_INET6 },
	{ "afonly/on", test_afonly, true },
	{ "afonly/off", test_afonly, false },
	{ "port-taken-by-tcp", test_port_taken, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
