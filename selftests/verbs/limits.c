// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the device advertises can be had, and one more cannot. */
#include "lib/requests.h"

#define MAX_INLINE 512

static struct ibv_device_attr device(void)
{
	return end_device(end_alone(NULL));
}

static void test_features(void)
{
	struct end *end = end_alone(NULL);
	struct ibv_qp_init_attr qp = qp_like(end);
	struct ibv_device_attr_ex attr;
	bool roce = links_are_roce();

	expect_ok(ibv_query_device_ex(end_context(end), NULL, &attr));
	expect_eq(attr.orig_attr.device_cap_flags,
		  (roce ? IBV_DEVICE_RC_RNR_NAK_GEN : 0) |
			  IBV_DEVICE_MEM_MGT_EXTENSIONS |
			  IBV_DEVICE_MEM_WINDOW |
			  IBV_DEVICE_MEM_WINDOW_TYPE_2B |
			  IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SRQ_RESIZE |
			  IBV_DEVICE_SYS_IMAGE_GUID);
	expect_eq(attr.orig_attr.atomic_cap, IBV_ATOMIC_GLOB);
	expect_eq(attr.orig_attr.max_ah, roce ? INT32_MAX : 0);
	expect_eq(attr.orig_attr.max_mcast_grp, roce ? 1024 : 0);
	expect_eq(attr.odp_caps.general_caps, 0);
	expect_eq(attr.max_dm_size, 0);
	qp.qp_type = IBV_QPT_RAW_PACKET;
	expect_null(ibv_create_qp(end->pd, &qp), EOPNOTSUPP);
	if (roce)
		return;
	qp.qp_type = IBV_QPT_UD;
	expect_null(ibv_create_qp(end->pd, &qp), EOPNOTSUPP);
	qp.qp_type = IBV_QPT_UC;
	expect_null(ibv_create_qp(end->pd, &qp), EOPNOTSUPP);
}

static void test_qp(void)
{
	struct end *end = end_alone(NULL);
	struct ibv_device_attr most = end_device(end);
	const struct ibv_qp_cap beyond[] = {
		{ .max_send_wr = most.max_qp_wr + 1 },
		{ .max_recv_wr = most.max_qp_wr + 1 },
		{ .max_send_sge = most.max_sge + 1 },
		{ .max_recv_sge = most.max_sge + 1 },
		{ .max_inline_data = MAX_INLINE + 1 },
	};
	struct ibv_qp_init_attr attr = qp_like(end), queried;
	struct ibv_qp_attr state;
	struct ibv_qp *qp;

	for (size_t i = 0; i < ARRAY_SIZE(beyond); i++) {
		attr.cap = beyond[i];
		expect_null(ibv_create_qp(end->pd, &attr), EINVAL);
	}
	attr.cap = (struct ibv_qp_cap){ 5, 3, 7, 2, 100 };
	qp = expect_ptr(ibv_create_qp(end->pd, &attr));
	expect_ok(ibv_query_qp(qp, &state, IBV_QP_CAP, &queried));
	expect_between(queried.cap.max_send_wr, 5, attr.cap.max_send_wr);
	expect_between(queried.cap.max_recv_wr, 3, attr.cap.max_recv_wr);
	expect_between(queried.cap.max_send_sge, 7, attr.cap.max_send_sge);
	expect_between(queried.cap.max_recv_sge, 2, attr.cap.max_recv_sge);
	expect_between(queried.cap.max_inline_data, 100,
		       attr.cap.max_inline_data);
}

static void fill_receives(struct end *end, int depth)
{
	struct buffer *sink = buffer_new(end, 1);

	for (int i = 0; i < depth; i++)
		post_recv(end, sink);
	expect_eq(try_recv(end, sink), ENOMEM);
}

/* A Read behind a Send that has no receive keeps the send queue full. */
static void test_depths(void)
{
	int depth = device().max_qp_wr;
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_READ };
	struct buffer *source;
	struct pair pair;

	expect_ok(link_set(HOST_B, "receive_wait_ms", "60000"));
	pair = fresh_pair(.client = { .send_wr = depth, .recv_wr = depth });
	fill_receives(pair.client, depth);
	source = buffer_new(pair.client, 1);
	post_send(pair.client, source, IBV_SEND_SIGNALED);
	if (completes_early())
		expect_done(pair.client, source, IBV_WC_SEND);
	for (int i = !completes_early(); i < depth; i++)
		post_wr(pair.client, wr);
	expect_eq(try_send(pair.client, wr), ENOMEM);

	expect_ok(set_state(pair.client->qp, IBV_QPS_ERR));
	for (int i = 0; i < 2 * depth; i++) {
		struct ibv_wc wc;

		expect(wait_completion(pair.client, &wc, PATIENCE_MS));
		expect_eq(wc.status, IBV_WC_WR_FLUSH_ERR);
	}
	expect_no_completion(pair.client, 1);
}

static void test_srq(void)
{
	struct end *end = end_alone(NULL);
	struct ibv_device_attr most = end_device(end);
	struct ibv_srq_init_attr init = { .attr = { most.max_srq_wr + 1, 1,
						    0 } };

	expect_null(ibv_create_srq(end->pd, &init), EINVAL);
	init.attr = (struct ibv_srq_attr){ 1, most.max_srq_sge + 1, 0 };
	expect_null(ibv_create_srq(end->pd, &init), EINVAL);
	init.attr = (struct ibv_srq_attr){ 1, most.max_srq_sge, 0 };
	expect_ptr(ibv_create_srq(end->pd, &init));
	init.attr = (struct ibv_srq_attr){ most.max_srq_wr, 1, 0 };
	end->srq = expect_ptr(ibv_create_srq(end->pd, &init));
	fill_receives(end, most.max_srq_wr);
}

static void test_cq(void)
{
	struct end *end = end_alone(NULL);
	struct ibv_context *verbs = end_context(end);
	int most = end_device(end).max_cqe, vectors = verbs->num_comp_vectors;
	struct ibv_cq *cq;

	expect_null(ibv_create_cq(verbs, most + 1, NULL, NULL, 0), EINVAL);
	expect_null(ibv_create_cq(verbs, 0, NULL, NULL, 0), EINVAL);
	expect_null(ibv_create_cq(verbs, 1, NULL, NULL, vectors), EINVAL);
	cq = expect_ptr(ibv_create_cq(verbs, most, NULL, NULL, vectors - 1));
	expect_eq(cq->cqe, most);
}

static void test_sges(void)
{
	struct ibv_device_attr most = device();
	struct end_options wide = { .sge = most.max_sge };
	struct pair pair = fresh_pair(.client = wide, .server = wide);
	struct layout layout = { .size = 65536, .pieces = most.max_sge };
	struct buffer *local = buffer_create(pair.client, layout);
	struct buffer *sink = buffer_create(pair.server, layout);
	struct buffer *flat = buffer_new(pair.server, layout.size);

	expect(most.max_sge >= 32);
	expect_eq(most.max_sge_rd, most.max_sge);
	buffer_fill(local, 1);
	post_recv(pair.server, sink);
	post_write(pair.client, local, flat, 0);
	expect_works(pair.client, make_aimed(IBV_WR_SEND, local, flat));
	expect_received(pair.server, sink, layout.size, 1);
	buffer_blank(local);
	expect_works(pair.client, make_aimed(IBV_WR_RDMA_READ, local, flat));
	expect_data(local, layout.size, 1);

	layout.pieces++;
	local = buffer_create(pair.client, layout);
	expect_eq(try_send(pair.client, make_aimed(IBV_WR_SEND, local, flat)),
		  EINVAL);
	expect_eq(try_send(pair.client,
			   make_aimed(IBV_WR_RDMA_READ, local, flat)),
		  EINVAL);
	expect_eq(try_recv(pair.client, local), EINVAL);
}

static void test_inline(void)
{
	struct pair pair = fresh_pair(.client.inline_bytes = MAX_INLINE);
	struct buffer *source = buffer_with(pair.client, MAX_INLINE + 1, 1);
	struct buffer *sink = buffer_new(pair.server, MAX_INLINE + 1);
	struct ibv_send_wr wr = make_wr(IBV_WR_SEND, source, NULL,
					IBV_SEND_INLINE);

	post_recv(pair.server, sink);
	expect_eq(try_send(pair.client, wr), EINVAL);
	source->sge->length--;
	post_wr(pair.client, wr);
	expect_received(pair.server, sink, MAX_INLINE, 1);
}

/* Nothing moves, so no key is looked at. */
static void test_empty(void)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ,
						      IBV_WR_SEND };
	struct pair pair = fresh_pair();
	struct buffer *local = buffer_new(pair.client, 0);
	struct buffer *sink = buffer_new(pair.server, 0);

	local->sge_count = test_arg();
	sink->sge_count = test_arg();
	local->sge->lkey = 0;
	sink->sge->lkey = 0;
	post_recv(pair.server, sink);
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++)
		expect_works(pair.client, make_remote(opcodes[i], local, 0, 0));
	expect_received(pair.server, sink, 0, 0);
}

/* Every SGE names the same memory, since the guest has too little. */
static struct buffer *repeated(struct end *end, uint64_t total, int pieces)
{
	struct buffer *buffer =
		buffer_create(end, (struct layout){ .size = total / pieces,
						    .pieces = pieces });

	for (int i = 0; i < pieces; i++) {
		buffer->sge[i].addr = (uintptr_t)buffer->data;
		buffer->sge[i].length = buffer->size;
	}
	return buffer;
}

static uint32_t longest_message(struct end *end)
{
	struct ibv_port_attr port;

	expect_ok(ibv_query_port(end_context(end), 1, &port));
	return port.max_msg_sz;
}

static void test_longest(void)
{
	struct pair pair = fresh_pair(.client.sge = 32, .server.sge = 32);
	uint32_t most = longest_message(pair.client);
	struct buffer *source = repeated(pair.client, most, 32);
	struct buffer *sink = repeated(pair.server, most, 32);
	struct ibv_wc wc;

	allow_seconds(900);
	pattern_fill(source->data, source->size, 1);
	post_recv(pair.server, sink);
	post_send(pair.client, source, 0);
	expect(wait_completion(pair.server, &wc, 800000));
	expect_eq(wc.status, IBV_WC_SUCCESS);
	expect_eq(wc.byte_len, most);
	expect_pattern(sink->data, sink->size, 1);
}

static void test_too_long(void)
{
	struct pair pair = fresh_pair();
	struct buffer *source = buffer_new(pair.client, 1);

	source->sge->length = longest_message(pair.client) + 1;
	expect_outcome(pair.client, make_remote(IBV_WR_SEND, source, 0, 0),
		       IBV_WC_LOC_LEN_ERR);
}

/* The requests before a refused one are posted, and those behind it are not. */
static void test_bad_list(void)
{
	struct pair pair = fresh_pair();
	struct ibv_send_wr wrs[3], *bad;

	for (int i = 0; i < 3; i++)
		wrs[i] = (struct ibv_send_wr){
			.next = i < 2 ? &wrs[i + 1] : NULL,
			.opcode = i == 1 ? IBV_WR_TSO : IBV_WR_RDMA_WRITE,
			.send_flags = IBV_SEND_SIGNALED,
		};
	expect_eq(ibv_post_send(pair.client->qp, wrs, &bad), EOPNOTSUPP);
	expect(bad == &wrs[1]);
	expect_done(pair.client, NULL, IBV_WC_RDMA_WRITE);
	end_greet(pair.client, pair.server);
}

static const struct test_case cases[] = {
	{ "features", test_features, 0 },
	{ "qp", test_qp, 0 },
	{ "depths", test_depths, 0 },
	{ "srq", test_srq, 0 },
	{ "cq", test_cq, 0 },
	{ "sges", test_sges, 0 },
	{ "inline", test_inline, 0 },
	{ "empty/no-sge", test_empty, 0 },
	{ "empty/no-bytes", test_empty, 1 },
	{ "too-long", test_too_long, 0 },
	{ "bad-list", test_bad_list, 0 },
	{ "slow/longest-message", test_longest, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
