// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of a queue pair. */
#include <stdlib.h>
#include <string.h>

#include "cq.h"
#include "qp.h"

/* Many programs send a few bytes inline without having asked for room. */
#define MIN_INLINE 64
#define PSN_MASK 0xffffff

/* Each of these flags is the bit that has its opcode's number. */
#define UD_OPS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define UC_OPS                                                               \
	(UD_OPS | IBV_QP_EX_WITH_RDMA_WRITE |                                \
	 IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_SEND_WITH_INV | \
	 IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW)
#define RC_OPS                               \
	(UC_OPS | IBV_QP_EX_WITH_RDMA_READ | \
	 IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | \
	 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)

/* Returns zero if the link has no such QPs. */
static uint32_t send_ops(const struct ibv_context *context,
			 enum ibv_qp_type type)
{
	if (type == IBV_QPT_RC)
		return RC_OPS;
	if (!weft_context_is_roce(context))
		return 0;
	if (type == IBV_QPT_UC)
		return UC_OPS;
	return type == IBV_QPT_UD ? UD_OPS : 0;
}

static int check_init(const struct ibv_pd *pd,
		      const struct ibv_qp_init_attr *init)
{
	const struct ibv_qp_cap *cap = &init->cap;

	if (!send_ops(pd->context, init->qp_type))
		return EOPNOTSUPP;
	if (!init->send_cq || !init->recv_cq ||
	    cap->max_send_wr > WEFT_MAX_QP_WR ||
	    cap->max_recv_wr > WEFT_MAX_QP_WR ||
	    cap->max_send_sge > WEFT_MAX_SGE ||
	    cap->max_recv_sge > WEFT_MAX_SGE ||
	    cap->max_inline_data > WEFT_MAX_INLINE)
		return EINVAL;
	return 0;
}

static void shape_send_queue(struct weft_send_queue *sq,
			     const struct ibv_qp_cap *cap)
{
	size_t payload = cap->max_send_sge * sizeof(struct weft_sge);

	if (payload < cap->max_inline_data)
		payload = cap->max_inline_data;
	if (payload < MIN_INLINE)
		payload = MIN_INLINE;
	sq->ring = weft_ring_shape(cap->max_send_wr,
				   sizeof(struct weft_send_entry) + payload);
	sq->max_inline = sq->ring.stride - sizeof(struct weft_send_entry);
	sq->max_sge = sq->max_inline / sizeof(struct weft_sge);
}

static struct weft_ring *recv_ring(struct weft_qp *qp)
{
	return qp->rq.ring.stride ? &qp->rq.ring : NULL;
}

static void free_qp(struct weft_qp *qp)
{
	weft_ring_unmap(&qp->sq.ring, recv_ring(qp));
	free(qp);
}

static int create_in_kernel(struct ibv_pd *pd, struct weft_qp *qp,
			    struct ibv_qp_init_attr *init)
{
	struct {
		uint64_t core[WEFT_CMD_WORDS(create_qp)];
		struct weft_create_qp_cmd weft;
	} cmd = { .weft.sq = weft_ring_describe(&qp->sq.ring) };
	struct ib_uverbs_create_qp_resp resp = {};

	if (!init->srq)
		cmd.weft.rq = weft_ring_describe(&qp->rq.ring);
	return weft_cmd.create_qp(pd, &qp->core.ibv, init, &cmd, sizeof(cmd),
				  &resp, sizeof(resp));
}

static struct weft_qp *create(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
	struct weft_qp *qp = calloc(1, sizeof(*qp));
	int err;

	if (!qp)
		return NULL;
	shape_send_queue(&qp->sq, &init->cap);
	qp->sq.opcodes = send_ops(pd->context, init->qp_type);
	if (!init->srq)
		weft_recv_queue_shape(&qp->rq, init->cap.max_recv_wr,
				      init->cap.max_recv_sge);
	err = weft_ring_map(&qp->sq.ring, recv_ring(qp));
	if (!err)
		err = create_in_kernel(pd, qp, init);
	if (err) {
		free_qp(qp);
		return weft_fail(err);
	}
	qp->rq.context = to_weft_context(pd->context);
	qp->rq.doorbell = WEFT_RING_RECV;
	qp->rq.number = qp->core.ibv.qp_num;
	return qp;
}

struct ibv_qp *weft_qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
	struct ibv_qp_init_attr wanted = *init;
	struct weft_qp *qp;
	int err;

	/* With an SRQ these two are ignored, whatever they hold. */
	if (wanted.srq) {
		wanted.cap.max_recv_wr = 0;
		wanted.cap.max_recv_sge = 0;
	}
	err = check_init(pd, &wanted);
	if (err)
		return weft_fail(err);
	qp = create(pd, &wanted);
	if (!qp)
		return NULL;
	init->cap = wanted.cap;
	return &qp->core.ibv;
}

static int check_init_ex(const struct ibv_context *context,
			 const struct ibv_qp_init_attr_ex *init)
{
	uint32_t mask = init->comp_mask;

	if (mask & ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
		     IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return EOPNOTSUPP;
	if ((mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && init->create_flags)
		return EOPNOTSUPP;
	if ((mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
	    (init->send_ops_flags &
	     ~(uint64_t)send_ops(context, init->qp_type)))
		return EOPNOTSUPP;
	return (mask & IBV_QP_INIT_ATTR_PD) && init->pd ? 0 : EINVAL;
}

struct ibv_qp *weft_qp_create_ex(struct ibv_context *context,
				 struct ibv_qp_init_attr_ex *init)
{
	struct ibv_qp_init_attr basic = {
		.qp_context = init->qp_context,
		.send_cq = init->send_cq,
		.recv_cq = init->recv_cq,
		.srq = init->srq,
		.cap = init->cap,
		.qp_type = init->qp_type,
		.sq_sig_all = init->sq_sig_all,
	};
	int err = check_init_ex(context, init);
	struct ibv_qp *qp;

	if (err)
		return weft_fail(err);
	qp = weft_qp_create(init->pd, &basic);
	if (!qp)
		return NULL;
	init->cap = basic.cap;
	if (init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) {
		weft_qp_set_wr_ops(&to_weft_qp(qp)->core.ex);
		weft_core_extend_qp(&to_weft_qp(qp)->core);
	}
	return qp;
}

int weft_qp_modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	uint64_t cmd[WEFT_CMD_WORDS(modify_qp)] = {};
	struct ibv_qp_attr sent = {};
	int err;

	/* An older program's struct ends before its last field. */
	memcpy(&sent, attr, offsetof(struct ibv_qp_attr, rate_limit));
	/* On RoCE, the kernel would log a line for each PSN that it cuts down. */
	sent.rq_psn &= PSN_MASK;
	sent.sq_psn &= PSN_MASK;
	err = weft_cmd.modify_qp(qp, &sent, mask, cmd, sizeof(cmd));
	if (err || !(mask & IBV_QP_STATE) || attr->qp_state != IBV_QPS_RESET)
		return err;
	weft_cq_forget_errors(qp->send_cq, qp);
	if (qp->recv_cq != qp->send_cq)
		weft_cq_forget_errors(qp->recv_cq, qp);
	return 0;
}

int weft_qp_query(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init)
{
	uint64_t cmd[WEFT_CMD_WORDS(query_qp)] = {};

	return weft_cmd.query_qp(qp, attr, mask, init, cmd, sizeof(cmd));
}

int weft_qp_destroy(struct ibv_qp *qp)
{
	int err = weft_cmd.destroy_qp(qp);

	if (!err)
		free_qp(to_weft_qp(qp));
	return err;
}

int weft_qp_attach(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	if (!weft_context_is_roce(qp->context))
		return EOPNOTSUPP;
	return weft_cmd.attach_mcast(qp, gid, lid);
}

int weft_qp_detach(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	if (!weft_context_is_roce(qp->context))
		return EOPNOTSUPP;
	return weft_cmd.detach_mcast(qp, gid, lid);
}

int weft_qp_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
		      struct ibv_recv_wr **bad_wr)
{
	if (unlikely(qp->srq)) {
		*bad_wr = wr;
		return EINVAL;
	}
	return weft_recv_queue_post(&to_weft_qp(qp)->rq, wr, bad_wr);
}
