// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs for shared receive queues, as the RDMA core calls them. */
#include "verbs/verbs.h"

/*
 * Pins the ring of receive WQEs that a process describes in @desc. If that is
 * NULL, it allocates one for a kernel consumer.
 */
int weft_recv_ring_create(struct weft_ring *ring,
			  const struct weft_ring_desc *desc, u32 depth,
			  u32 max_depth, u32 sges)
{
	u32 stride = struct_size((struct weft_recv_entry *)NULL, sge, sges);

	if (depth > max_depth || sges > WEFT_MAX_SGE)
		return -EINVAL;
	if (!desc)
		return weft_ring_alloc(ring, depth, stride);
	if (!weft_ring_desc_valid(desc, max_depth, stride,
				  WEFT_MAX_RECV_STRIDE) ||
	    desc->slots < depth)
		return -EINVAL;
	return weft_ring_pin(ring, desc);
}

static int create_ring(struct weft_srq *srq, const struct ib_srq_attr *attr,
		       struct ib_udata *udata)
{
	struct weft_create_srq_resp response = { srq->handle->number };
	struct weft_create_srq_cmd command;

	if (udata) {
		int err = weft_read_command(udata, &command, sizeof(command));

		if (err)
			return err;
		if (udata->outlen < sizeof(response))
			return -EINVAL;
		if (ib_copy_to_udata(udata, &response, sizeof(response)))
			return -EFAULT;
	}
	return weft_recv_ring_create(&srq->rq.ring,
				     udata ? &command.ring : NULL, attr->max_wr,
				     WEFT_MAX_SRQ_WR, attr->max_sge);
}

static int create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
		      struct ib_udata *udata)
{
	struct weft_link *link = to_weft_link(ibsrq->device);
	struct weft_srq *srq = to_weft_srq(ibsrq);
	int err;

	if (init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	if (!init->attr.max_wr)
		return -EINVAL;
	srq->handle = weft_handle_reserve(link, udata);
	if (!srq->handle)
		return -ENOMEM;
	err = create_ring(srq, &init->attr, udata);
	if (err) {
		weft_handle_retire(link, srq->handle);
		return err;
	}

	mutex_init(&srq->control);
	weft_rq_init(&srq->rq, ibsrq->pd, ibsrq);
	weft_ring_set_status(&srq->rq.ring, WEFT_RING_OPEN);
	init->attr.max_wr = srq->rq.ring.slots;
	init->attr.max_sge = weft_rq_max_sge(&srq->rq);
	srq->handle->srq = &srq->rq;
	weft_handle_publish(srq->handle);
	return 0;
}

static int resize(struct weft_srq *srq, u32 depth, struct ib_udata *udata)
{
	struct weft_resize_cmd command;
	struct weft_ring ring;
	int err = 0;

	if (udata)
		err = weft_read_command(udata, &command, sizeof(command));
	if (err)
		return err;
	if (!depth || (udata && command.ring.stride != srq->rq.ring.stride))
		return -EINVAL;
	err = weft_recv_ring_create(&ring, udata ? &command.ring : NULL, depth,
				    WEFT_MAX_SRQ_WR, weft_rq_max_sge(&srq->rq));
	if (err)
		return err;
	err = weft_rq_resize(&srq->rq, &ring);
	weft_ring_free(&ring);
	return err;
}

static int modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		      enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct weft_srq *srq = to_weft_srq(ibsrq);
	struct weft_rq *rq = &srq->rq;
	int err = 0;
	u32 depth;

	if (mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT))
		return -EINVAL;

	mutex_lock(&srq->control);
	depth = mask & IB_SRQ_MAX_WR ? attr->max_wr : rq->ring.slots;
	if ((mask & IB_SRQ_LIMIT ? attr->srq_limit : READ_ONCE(rq->limit)) >
	    depth)
		err = -EINVAL;
	else if (mask & IB_SRQ_MAX_WR)
		err = resize(srq, depth, udata);
	if (!err && mask & IB_SRQ_LIMIT) {
		spin_lock_irq(&rq->lock);
		rq->limit = attr->srq_limit;
		spin_unlock_irq(&rq->lock);
	}
	mutex_unlock(&srq->control);
	return err;
}

static int query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct weft_rq *rq = &to_weft_srq(ibsrq)->rq;

	spin_lock_irq(&rq->lock);
	attr->max_wr = rq->ring.slots;
	attr->max_sge = weft_rq_max_sge(rq);
	attr->srq_limit = rq->limit;
	spin_unlock_irq(&rq->lock);
	return 0;
}

static int destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct weft_srq *srq = to_weft_srq(ibsrq);

	weft_handle_retire(to_weft_link(ibsrq->device), srq->handle);
	weft_ring_free(&srq->rq.ring);
	return 0;
}

const struct ib_device_ops weft_srq_ops = {
	.create_srq = create_srq,
	.modify_srq = modify_srq,
	.query_srq = query_srq,
	.destroy_srq = destroy_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, weft_srq, ibsrq),
};
