// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ibv_wr_*() and extended CQs. */
#include <time.h>

#include "lib/requests.h"

#define SIZE 200
#define DEPTH 16
#define OPERATIONS                                                        \
	(IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | \
	 IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |             \
	 IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_RDMA_READ |        \
	 IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |                              \
	 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_LOCAL_INV | \
	 IBV_QP_EX_WITH_BIND_MW)

static struct ibv_qp_init_attr_ex qp_attributes(struct end *end)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_type = IBV_QPT_RC,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.cap = { DEPTH, DEPTH, 4, 4, SIZE },
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = OPERATIONS,
	};
}

static void create_extended(struct end *end)
{
	struct ibv_context *verbs = end_context(end);
	struct ibv_cq_init_attr_ex cq = {
		.cqe = 2 * DEPTH,
		.channel = expect_ptr(ibv_create_comp_channel(verbs)),
		.wc_flags = IBV_WC_STANDARD_FLAGS |
			    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
			    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
	};
	struct ibv_qp_init_attr_ex qp;

	end->pd = expect_ptr(ibv_alloc_pd(verbs));
	end->cq = ibv_cq_ex_to_cq(expect_ptr(ibv_create_cq_ex(verbs, &cq)));
	qp = qp_attributes(end);
	if (end->id)
		expect_ok(rdma_create_qp_ex(end->id, &qp));
	end->qp = end->id ? end->id->qp :
			    expect_ptr(ibv_create_qp_ex(verbs, &qp));
	end->cap = qp.cap;
}

static struct pair extended_pair(void)
{
	return fresh_pair(.client.create = create_extended,
			  .server.create = create_extended);
}

static struct ibv_qp_ex *start_batch(struct end *end)
{
	struct ibv_qp_ex *qp = expect_ptr(ibv_qp_to_qp_ex(end->qp));

	ibv_wr_start(qp);
	qp->wr_id = 0;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void set_data(struct ibv_qp_ex *qp, const struct buffer *buffer)
{
	ibv_wr_set_sge(qp, buffer->sge->lkey, buffer->sge->addr, buffer->size);
}

/* Leaves a batch open at the next completion. */
static struct ibv_cq_ex *start_poll(struct end *end)
{
	struct ibv_cq_ex *cq = (struct ibv_cq_ex *)end->cq;
	struct ibv_poll_cq_attr attr = {};

	for (;;) {
		int err;

		expect_ok(ibv_req_notify_cq(end->cq, false));
		err = ibv_start_poll(cq, &attr);
		if (!err)
			return cq;
		expect_eq(err, ENOENT);
		expect(wait_cq_event(end, PATIENCE_MS));
	}
}

/* Returns the immediate data or the invalidated key. */
static uint32_t take_receive(struct end *end, struct buffer *sink,
			     enum ibv_wc_opcode opcode, unsigned int flags)
{
	struct ibv_cq_ex *cq = start_poll(end);
	uint32_t value = flags & IBV_WC_WITH_INV ?
				 ibv_wc_read_invalidated_rkey(cq) :
				 ibv_wc_read_imm_data(cq);

	expect_eq(cq->status, IBV_WC_SUCCESS);
	expect_eq(cq->wr_id, (uintptr_t)sink);
	expect_eq(ibv_wc_read_opcode(cq), opcode);
	expect_eq(ibv_wc_read_wc_flags(cq), flags);
	expect_eq(ibv_wc_read_byte_len(cq), SIZE);
	expect_eq(ibv_wc_read_qp_num(cq), end->qp->qp_num);
	ibv_end_poll(cq);
	expect_data(sink, SIZE, 1);
	return value;
}

static void test_sends(void)
{
	struct pair pair = extended_pair();
	struct buffer *whole = buffer_with(pair.client, SIZE, 1), *sinks[4];
	struct buffer *parts =
		buffer_create(pair.client,
			      (struct layout){ .size = SIZE, .pieces = 4 });
	struct ibv_data_buf halves[] = { { whole->data, 7 },
					 { whole->data + 7, SIZE - 7 } };
	struct ibv_qp_ex *qp;

	buffer_fill(parts, 1);
	for (int i = 0; i < 4; i++) {
		sinks[i] = buffer_new(pair.server, SIZE);
		post_recv(pair.server, sinks[i]);
	}
	qp = start_batch(pair.client);
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, parts->sge_count, parts->sge);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, whole->data, SIZE);
	ibv_wr_send_imm(qp, 11);
	ibv_wr_set_inline_data_list(qp, 2, halves);
	ibv_wr_rdma_write_imm(qp, sinks[3]->mr->rkey, sinks[3]->sge->addr, 12);
	ibv_wr_set_sge_list(qp, parts->sge_count, parts->sge);
	buffer_blank(whole);
	expect_ok(ibv_wr_complete(qp));

	take_receive(pair.server, sinks[0], IBV_WC_RECV, 0);
	take_receive(pair.server, sinks[1], IBV_WC_RECV, 0);
	expect_eq(take_receive(pair.server, sinks[2], IBV_WC_RECV,
			       IBV_WC_WITH_IMM),
		  11);
	expect_eq(take_receive(pair.server, sinks[3], IBV_WC_RECV_RDMA_WITH_IMM,
			       IBV_WC_WITH_IMM),
		  12);
	for (int i = 0; i < 4; i++)
		expect_done(pair.client, NULL,
			    i < 3 ? IBV_WC_SEND : IBV_WC_RDMA_WRITE);
}

static void test_one_sided(void)
{
	static const enum ibv_wc_opcode opcodes[] = { IBV_WC_RDMA_WRITE,
						      IBV_WC_FETCH_ADD,
						      IBV_WC_COMP_SWAP,
						      IBV_WC_RDMA_READ };
	static const uint64_t values[] = { 100, 100, 105, 7 };
	struct pair pair = extended_pair();
	struct buffer *target = buffer_allowing(pair.server, WORD, ALL_RIGHTS);
	uint64_t address = target->sge->addr;
	uint32_t key = target->mr->rkey;
	struct buffer *words[4];
	struct ibv_qp_ex *qp;

	for (int i = 0; i < 4; i++)
		words[i] = buffer_new(pair.client, WORD);
	*(uint64_t *)words[0]->data = 100;
	qp = start_batch(pair.client);
	ibv_wr_rdma_write(qp, key, address);
	set_data(qp, words[0]);
	qp->wr_id++;
	ibv_wr_atomic_fetch_add(qp, key, address, 5);
	set_data(qp, words[1]);
	qp->wr_id++;
	ibv_wr_atomic_cmp_swp(qp, key, address, 105, 7);
	set_data(qp, words[2]);
	qp->wr_id++;
	ibv_wr_rdma_read(qp, key, address);
	set_data(qp, words[3]);
	expect_ok(ibv_wr_complete(qp));
	for (uintptr_t i = 0; i < 4; i++) {
		expect_done(pair.client, (void *)i, opcodes[i]);
		expect_eq(*(uint64_t *)words[i]->data, values[i]);
	}
}

/* A window can be bound again only if it has been invalidated. */
static void test_windows(void)
{
	struct pair pair = extended_pair();
	struct buffer *sink = buffer_allowing(pair.server, SIZE,
					      IBV_ACCESS_LOCAL_WRITE |
						      IBV_ACCESS_MW_BIND);
	struct buffer *source = buffer_with(pair.client, SIZE, 1);
	struct ibv_mw *mw =
		expect_ptr(ibv_alloc_mw(pair.server->pd, IBV_MW_TYPE_2));
	struct ibv_mw_bind_info info = { sink->mr, sink->sge->addr, SIZE,
					 IBV_ACCESS_REMOTE_WRITE };
	uint32_t first = ibv_inc_rkey(mw->rkey), second = ibv_inc_rkey(first);
	struct ibv_qp_ex *qp = start_batch(pair.server);

	ibv_wr_bind_mw(qp, mw, first, &info);
	ibv_wr_local_inv(qp, first);
	ibv_wr_bind_mw(qp, mw, second, &info);
	expect_ok(ibv_wr_complete(qp));
	expect_done(pair.server, NULL, IBV_WC_BIND_MW);
	expect_done(pair.server, NULL, IBV_WC_LOCAL_INV);
	expect_done(pair.server, NULL, IBV_WC_BIND_MW);

	post_recv(pair.server, sink);
	qp = start_batch(pair.client);
	ibv_wr_send_inv(qp, second);
	set_data(qp, source);
	expect_ok(ibv_wr_complete(qp));
	expect_eq(take_receive(pair.server, sink, IBV_WC_RECV, IBV_WC_WITH_INV),
		  second);
	expect_ok(ibv_dereg_mr(sink->mr));
}

static struct ibv_qp_ex *start_writes(struct end *end, struct buffer *source,
				      struct buffer *sink, int count)
{
	struct ibv_qp_ex *qp = start_batch(end);

	for (int i = 0; i < count; i++, qp->wr_id++) {
		ibv_wr_rdma_write(qp, sink->mr->rkey, sink->sge->addr);
		set_data(qp, source);
	}
	return qp;
}

static void test_all_or_nothing(void)
{
	struct pair pair = extended_pair();
	struct end *client = pair.client;
	struct buffer *source = buffer_with(client,
					    client->cap.max_inline_data + 1, 1);
	struct buffer *sink = buffer_new(pair.server, source->size);
	struct ibv_qp_ex *qp;

	ibv_wr_abort(start_writes(client, source, sink, 2));
	qp = start_writes(client, source, sink, client->cap.max_send_wr + 1);
	expect_eq(ibv_wr_complete(qp), ENOMEM);
	qp = start_writes(client, source, sink, 1);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, source->data, source->size);
	expect_eq(ibv_wr_complete(qp), EINVAL);
	qp = start_writes(client, source, sink, 1);
	ibv_wr_atomic_fetch_add(qp, sink->mr->rkey, sink->sge->addr, 1);
	set_data(qp, source);
	expect_eq(ibv_wr_complete(qp), EINVAL);
	end_greet(client, pair.server);
	expect_blank(sink);
}

/* A flush is complete when the call returns, so one batch sees all of it. */
static void test_batch_poll(void)
{
	struct pair pair = extended_pair();
	struct buffer *sinks[5];
	struct ibv_cq_ex *cq;

	for (int i = 0; i < 5; i++) {
		sinks[i] = buffer_new(pair.client, 1);
		post_recv(pair.client, sinks[i]);
	}
	expect_ok(set_state(pair.client->qp, IBV_QPS_ERR));
	cq = start_poll(pair.client);
	for (int i = 0; i < 5; i++) {
		expect_eq(cq->wr_id, (uintptr_t)sinks[i]);
		expect_eq(cq->status, IBV_WC_WR_FLUSH_ERR);
		expect_eq(ibv_next_poll(cq), i < 4 ? 0 : ENOENT);
	}
	ibv_end_poll(cq);
}

static int64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int64_t device_clock(struct end *end)
{
	struct ibv_values_ex values = { .comp_mask =
						IBV_VALUES_MASK_RAW_CLOCK };

	expect_ok(ibv_query_rt_values_ex(end_context(end), &values));
	return nanoseconds(values.raw_clock);
}

static int64_t wall_clock(void)
{
	struct timespec now;

	expect_ok(clock_gettime(CLOCK_REALTIME, &now));
	return nanoseconds(now);
}

/* The stamp is of the completion, which comes before the event and the poll. */
static void test_timestamps(void)
{
	struct pair pair = extended_pair();
	struct buffer *source = buffer_with(pair.client, SIZE, 1);
	struct end *server = pair.server;
	int64_t before, after, wall_before;
	struct ibv_device_attr_ex device;
	struct ibv_cq_ex *cq;

	expect_ok(ibv_query_device_ex(end_context(server), NULL, &device));
	expect_eq(device.hca_core_clock, 1000000);
	expect_eq(device.completion_timestamp_mask, UINT64_MAX);
	post_recv(server, buffer_new(server, SIZE));
	expect_ok(ibv_req_notify_cq(server->cq, false));
	wall_before = wall_clock();
	before = device_clock(server);
	post_send(pair.client, source, 0);
	expect(wait_cq_event(server, PATIENCE_MS));
	after = device_clock(server);
	expect_ok(ibv_resize_cq(server->cq, 4 * DEPTH));
	cq = start_poll(server);
	expect_between(ibv_wc_read_completion_ts(cq), before, after);
	/* Reading the two clocks in turn can put their offset out a little. */
	expect_between(ibv_wc_read_completion_wallclock_ns(cq),
		       wall_before - 50000000, wall_clock());
	ibv_end_poll(cq);
}

static void test_unsupported(void)
{
	struct end *end = end_alone(NULL);
	struct ibv_qp_init_attr_ex qp = qp_attributes(end);
	struct ibv_cq_init_attr_ex cq = { .cqe = 1,
					  .wc_flags = IBV_WC_EX_WITH_CVLAN };

	qp.send_ops_flags |= IBV_QP_EX_WITH_TSO;
	expect_null(ibv_create_qp_ex(end_context(end), &qp), EOPNOTSUPP);
	expect_null(ibv_create_cq_ex(end_context(end), &cq), EOPNOTSUPP);
	expect(!ibv_qp_to_qp_ex(end->qp));
}

static const struct test_case cases[] = {
	{ "wr/sends", test_sends, 0 },
	{ "wr/one-sided", test_one_sided, 0 },
	{ "wr/windows", test_windows, 0 },
	{ "wr/all-or-nothing", test_all_or_nothing, 0 },
	{ "cq/batch", test_batch_poll, 0 },
	{ "cq/timestamps", test_timestamps, 0 },
	{ "unsupported", test_unsupported, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
