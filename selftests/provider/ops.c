// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The op table: each public verb has to arrive as its own kernel command or
 * ring access, which it cannot through a wrong slot or a wrong signature.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "provider/lib/mock.h"

#define EXTENDED(name) \
	(IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name)

static bool is_mapped(struct weft_ring_desc ring)
{
	return !msync(ring_header(ring), 1, MS_ASYNC);
}

static void test_context(void)
{
	struct ibv_values_ex clock = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };
	struct ibv_context *context = mock_open();
	struct ibv_device_attr_ex device;
	struct ibv_port_attr port;

	expect_eq(context->num_comp_vectors, 1);
	expect_ok(ibv_query_device(context, &device.orig_attr));
	expect_command(IB_USER_VERBS_CMD_QUERY_DEVICE, 0);
	expect_ok(ibv_query_device_ex(context, NULL, &device));
	expect_command(EXTENDED(QUERY_DEVICE), 0);
	expect_ok(ibv_query_port(context, 1, &port));
	expect_command(METHOD(DEVICE, QUERY_PORT), 0);
	expect_ok(ibv_query_rt_values_ex(context, &clock));
	expect_between(now_ms() / 1000 - clock.raw_clock.tv_sec, 0, 10);

	expect_ok(ibv_close_device(context));
	expect_eq(fcntl(kernel.doorbell_fd, F_GETFD), -1);
}

static void test_memory(void)
{
	struct ibv_pd *pd = expect_ptr(ibv_alloc_pd(mock_open()));
	static char buffer[64];
	struct ibv_mr *mr;
	struct ibv_mw *mw;

	expect_command(IB_USER_VERBS_CMD_ALLOC_PD, 0);
	mr = expect_ptr(ibv_reg_mr(pd, buffer, sizeof(buffer), 0));
	expect_command(IB_USER_VERBS_CMD_REG_MR, 0);
	expect_eq(mr->lkey, MOCK_KEY);
	expect_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, pd, NULL, 0, 0));
	expect_command(IB_USER_VERBS_CMD_REREG_MR, 0);
	expect_ok(ibv_dereg_mr(mr));
	expect_command(METHOD(MR, MR_DESTROY), 0);

	mw = expect_ptr(ibv_alloc_mw(pd, IBV_MW_TYPE_2));
	expect_command(IB_USER_VERBS_CMD_ALLOC_MW, 0);
	expect_eq(mw->rkey, MOCK_KEY);
	expect_ok(ibv_dealloc_mw(mw));
	expect_command(METHOD(MW, MW_DESTROY), 0);

	kernel.fail_with = EBUSY;
	expect_eq(ibv_dealloc_pd(pd), EBUSY);
	expect_ok(ibv_dealloc_pd(pd));
	expect_command(METHOD(PD, PD_DESTROY), 0);
}

static void test_cq(void)
{
	struct ibv_cq *cq = ibv_create_cq(mock_open(), 5, NULL, NULL, 0);
	struct weft_ring_desc ring = kernel.data.ring;
	struct ibv_wc wc;

	expect_command(METHOD(CQ, CQ_CREATE), sizeof(kernel.data.cq));
	expect_eq(cq->cqe, 8);
	expect_eq(ring.stride, sizeof(struct weft_cq_entry));
	expect_eq(kernel.data.cq.flags, 0);

	kernel.fail_with = EINVAL;
	expect_eq(ibv_resize_cq(cq, 1), EINVAL);
	expect(is_mapped(ring) && !is_mapped(kernel.data.ring));
	expect_ok(ibv_resize_cq(cq, 9));
	expect_command(IB_USER_VERBS_CMD_RESIZE_CQ,
		       sizeof(struct weft_resize_cmd));
	expect(!is_mapped(ring));
	ring = kernel.data.ring;
	expect_eq(ring.slots, 16);

	expect_ok(ibv_req_notify_cq(cq, 1));
	expect_eq(ring_header(ring)->wake, WEFT_WAKE_SOLICITED);
	ring_complete(ring, (struct weft_cq_entry){});
	expect_eq(ibv_poll_cq(cq, 1, &wc), 1);
	expect_ok(ibv_destroy_cq(cq));
	expect_command(METHOD(CQ, CQ_DESTROY), 0);
	expect(!is_mapped(ring));
}

static void test_cq_ex(void)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = 1,
		.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
	};
	struct ibv_context *context = mock_open();

	expect_ptr(ibv_create_cq_ex(context, &init));
	expect_command(METHOD(CQ, CQ_CREATE), sizeof(kernel.data.cq));
	expect_eq(kernel.data.cq.flags, WEFT_CQ_TIMESTAMPS);
	init.wc_flags = IBV_WC_EX_WITH_CVLAN;
	expect_refused(ibv_create_cq_ex(context, &init), EOPNOTSUPP);
	expect_refused(ibv_create_cq(context, 0, NULL, NULL, 0), EINVAL);
	expect_refused(ibv_create_cq(context, -1, NULL, NULL, 0), EINVAL);
}

static void test_srq(void)
{
	struct ibv_srq_init_attr init = { .attr = { 3, 1, 0 } };
	struct ibv_srq *srq = ibv_create_srq(rig_create(1).pd, &init);
	struct ibv_srq_attr attr = { .max_wr = 5 };
	struct ibv_recv_wr wr = {}, *bad;

	expect_command(METHOD(SRQ, SRQ_CREATE),
		       sizeof(struct weft_create_srq_cmd));
	expect_eq(init.attr.max_wr, 4);
	expect_ok(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT));
	expect_command(IB_USER_VERBS_CMD_MODIFY_SRQ, 0);
	expect_ok(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR));
	expect_command(IB_USER_VERBS_CMD_MODIFY_SRQ,
		       sizeof(struct weft_resize_cmd));
	expect_eq(attr.max_wr, 8);

	ring_header(kernel.data.ring)->status = WEFT_RING_OPEN;
	ring_header(kernel.data.ring)->wake = WEFT_WAKE_ANY;
	expect_ok(ibv_post_srq_recv(srq, &wr, &bad));
	expect_doorbells("srq " QUOTE_VALUE(MOCK_SRQ_NUM));
	expect_ok(ibv_query_srq(srq, &attr));
	expect_command(IB_USER_VERBS_CMD_QUERY_SRQ, 0);
	expect_ok(ibv_destroy_srq(srq));
	expect_command(METHOD(SRQ, SRQ_DESTROY), 0);
}

static void test_srq_ex(void)
{
	struct rig rig = rig_create(1);
	/* The CQ keeps the inline wrapper from calling ibv_create_srq(). */
	struct ibv_srq_init_attr_ex init = {
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_CQ,
		.srq_context = &rig,
		.attr = { 3, 1, 0 },
		.pd = rig.pd,
		.cq = rig.cq,
	};
	struct ibv_srq *srq = expect_ptr(ibv_create_srq_ex(rig.context, &init));

	expect(srq->srq_context == &rig && init.attr.max_wr == 4);
	init.srq_type = IBV_SRQT_XRC;
	expect_refused(ibv_create_srq_ex(rig.context, &init), EOPNOTSUPP);
}

static void test_qp(void)
{
	struct rig rig = rig_create(7);
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr = {};

	expect_command(METHOD(QP, QP_CREATE), sizeof(kernel.data.qp));
	expect(ibv_qp_to_qp_ex(rig.qp));
	expect(rig.qp->pd == rig.pd && rig.qp->send_cq == rig.cq);
	expect(rig.sq.slots == 8 && rig.rq.slots == 8);
	expect_eq(rig.rq.addr % WEFT_RING_ALIGN, 0);
	expect_between((char *)ring_entry(rig.rq, 7) + rig.rq.stride -
			       (char *)ring_header(rig.sq),
		       0, 4096);

	expect_ok(ibv_modify_qp(rig.qp, &attr, IBV_QP_STATE));
	expect_command(IB_USER_VERBS_CMD_MODIFY_QP, 0);
	expect_ok(ibv_query_qp(rig.qp, &attr, IBV_QP_STATE, &init));
	expect_command(IB_USER_VERBS_CMD_QUERY_QP, 0);
	expect_ok(ibv_destroy_qp(rig.qp));
	expect_command(METHOD(QP, QP_DESTROY), 0);
	expect(!is_mapped(rig.sq));
}

static void test_qp_on_srq(void)
{
	struct rig rig = rig_create(1);
	struct ibv_srq_init_attr srq_init = { .attr = { 1, 1, 0 } };
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.send_cq = rig.cq,
		.recv_cq = rig.cq,
		.srq = ibv_create_srq(rig.pd, &srq_init),
		.cap = { 3, ~0U, 1, ~0U, 100 },
	};
	struct ibv_qp *qp = expect_ptr(ibv_create_qp(rig.pd, &init));
	struct ibv_recv_wr wr = {}, *bad;

	expect(kernel.has_srq && !ibv_qp_to_qp_ex(qp));
	expect(!kernel.data.qp.rq.addr && !kernel.data.qp.rq.slots);
	expect_eq(kernel.data.qp.sq.stride,
		  sizeof(struct weft_send_entry) + 112);
	expect_eq(init.cap.max_send_wr, 4);
	expect_eq(ibv_post_recv(qp, &wr, &bad), EINVAL);

	init.cap.max_inline_data = WEFT_MAX_INLINE + 1;
	expect_refused(ibv_create_qp(rig.pd, &init), EINVAL);
	init.qp_type = IBV_QPT_UD;
	expect_refused(ibv_create_qp(rig.pd, &init), EOPNOTSUPP);
}

static void test_posts(void)
{
	struct rig rig = rig_create(2);
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND }, *bad_send;
	struct ibv_mw *mw = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1);
	struct weft_send_entry *entry = ring_entry(rig.sq, 1);
	struct ibv_recv_wr recv = {}, *bad_recv;
	struct ibv_mw_bind bind = {};

	expect_ok(ibv_post_recv(rig.qp, &recv, &bad_recv));
	expect_eq(ring_header(rig.rq)->head, 1);
	expect_ok(ibv_post_send(rig.qp, &send, &bad_send));
	expect_ok(ibv_bind_mw(rig.qp, mw, &bind));
	expect_eq(ring_header(rig.sq)->head, 2);
	expect(entry->opcode == WEFT_WR_BIND_MW && entry->rkey == MOCK_KEY);
	expect(entry->key == MOCK_KEY + 1 && mw->rkey == entry->key);

	expect_eq(ibv_bind_mw(rig.qp, mw, &bind), ENOMEM);
	expect_eq(mw->rkey, MOCK_KEY + 1);
}

/* The neighbours of weft's slots have to keep the library's own answer. */
static void test_empty_slots(void)
{
	struct rig rig = rig_create(1);
	struct ibv_modify_cq_attr moderation = {};
	struct ibv_ah_attr address = {};
	union ibv_gid group = {};
	struct ibv_ece ece = {};

	expect_refused(ibv_create_ah(rig.pd, &address), EOPNOTSUPP);
	expect_refused(ibv_alloc_null_mr(rig.pd), EOPNOTSUPP);
	expect_eq(ibv_attach_mcast(rig.qp, &group, 0), EOPNOTSUPP);
	expect_eq(ibv_detach_mcast(rig.qp, &group, 0), EOPNOTSUPP);
	expect_eq(ibv_modify_cq(rig.cq, &moderation), EOPNOTSUPP);
	expect_eq(ibv_query_ece(rig.qp, &ece), EOPNOTSUPP);
}

static const struct test_case cases[] = {
	{ .name = "context", .run = test_context },
	{ .name = "memory", .run = test_memory },
	{ .name = "cq", .run = test_cq },
	{ .name = "cq_ex", .run = test_cq_ex },
	{ .name = "srq", .run = test_srq },
	{ .name = "srq_ex", .run = test_srq_ex },
	{ .name = "qp", .run = test_qp },
	{ .name = "qp_on_srq", .run = test_qp_on_srq },
	{ .name = "posts", .run = test_posts },
	{ .name = "empty_slots", .run = test_empty_slots },
};

int main(int argc, char **argv)
{
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
