// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues. */
#include <stdlib.h>

#include "srq.h"

static void free_srq(struct weft_srq *srq)
{
	weft_ring_unmap(&srq->rq.ring, NULL);
	free(srq);
}

static int create_in_kernel(struct ibv_pd *pd, struct weft_srq *srq,
			    struct ibv_srq_init_attr *init)
{
	struct {
		uint64_t core[WEFT_CMD_WORDS(create_srq)];
		struct weft_create_srq_cmd weft;
	} cmd = { .weft.ring = weft_ring_describe(&srq->rq.ring) };
	struct {
		uint64_t core[WEFT_RESP_WORDS(create_srq)];
		struct weft_create_srq_resp weft;
	} resp = {};
	int err = weft_cmd.create_srq(pd, &srq->ibv, init, &cmd, sizeof(cmd),
				      &resp, sizeof(resp));

	srq->rq.context = to_weft_context(pd->context);
	srq->rq.doorbell = WEFT_RING_SRQ;
	srq->rq.number = resp.weft.srq_num;
	return err;
}

struct ibv_srq *weft_srq_create(struct ibv_pd *pd,
				struct ibv_srq_init_attr *init)
{
	struct weft_srq *srq;
	int err;

	if (init->attr.max_wr > WEFT_MAX_SRQ_WR ||
	    init->attr.max_sge > WEFT_MAX_SGE)
		return weft_fail(EINVAL);
	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return NULL;
	weft_recv_queue_shape(&srq->rq, init->attr.max_wr, init->attr.max_sge);
	err = weft_ring_map(&srq->rq.ring, NULL);
	if (!err)
		err = create_in_kernel(pd, srq, init);
	if (err) {
		free_srq(srq);
		return weft_fail(err);
	}
	return &srq->ibv;
}

struct ibv_srq *weft_srq_create_ex(struct ibv_context *context always_unused,
				   struct ibv_srq_init_attr_ex *init)
{
	struct ibv_srq_init_attr basic = {
		.srq_context = init->srq_context,
		.attr = init->attr,
	};
	struct ibv_srq *srq;

	if (init->comp_mask >= IBV_SRQ_INIT_ATTR_TM ||
	    ((init->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) &&
	     init->srq_type != IBV_SRQT_BASIC))
		return weft_fail(EOPNOTSUPP);
	if (!(init->comp_mask & IBV_SRQ_INIT_ATTR_PD) || !init->pd)
		return weft_fail(EINVAL);

	/* Through the library, which fills the public fields on this path. */
	srq = ibv_create_srq(init->pd, &basic);
	init->attr = basic.attr;
	return srq;
}

static int resize(struct weft_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct {
		uint64_t core[WEFT_CMD_WORDS(modify_srq)];
		struct weft_resize_cmd weft;
	} cmd = {};
	struct weft_recv_queue resized;
	int err;

	if (attr->max_wr > WEFT_MAX_SRQ_WR)
		return EINVAL;
	weft_recv_queue_shape(&resized, attr->max_wr, srq->rq.max_sge);
	err = weft_ring_map(&resized.ring, NULL);
	if (err)
		return err;
	cmd.weft.ring = weft_ring_describe(&resized.ring);

	weft_lock(&srq->rq.lock);
	err = weft_cmd.modify_srq(&srq->ibv, attr, mask, &cmd, sizeof(cmd));
	weft_ring_replace(&srq->rq.ring, &resized.ring, err);
	weft_unlock(&srq->rq.lock);
	if (!err)
		attr->max_wr = cmd.weft.ring.slots;
	return err;
}

int weft_srq_modify(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	uint64_t cmd[WEFT_CMD_WORDS(modify_srq)] = {};

	if (mask & IBV_SRQ_MAX_WR)
		return resize(to_weft_srq(srq), attr, mask);
	return weft_cmd.modify_srq(srq, attr, mask, cmd, sizeof(cmd));
}

int weft_srq_query(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	uint64_t cmd[WEFT_CMD_WORDS(query_srq)] = {};

	return weft_cmd.query_srq(srq, attr, cmd, sizeof(cmd));
}

int weft_srq_destroy(struct ibv_srq *srq)
{
	int err = weft_cmd.destroy_srq(srq);

	if (!err)
		free_srq(to_weft_srq(srq));
	return err;
}

int weft_srq_post_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
		       struct ibv_recv_wr **bad_wr)
{
	return weft_recv_queue_post(&to_weft_srq(srq)->rq, wr, bad_wr);
}
