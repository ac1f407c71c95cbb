// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs that create, resize and destroy a CQ, as the RDMA core calls them.
 */
#include "verbs/verbs.h"

static int pin_ring(struct weft_ring *ring, const struct weft_ring_desc *desc,
		    u32 depth)
{
	const u32 stride = sizeof(struct weft_cq_entry);

	if (!weft_ring_desc_valid(desc, WEFT_MAX_CQE, stride, stride) ||
	    desc->slots < depth)
		return -EINVAL;
	return weft_ring_pin(ring, desc);
}

static int create_user_ring(struct weft_cq *cq, u32 depth,
			    struct ib_udata *udata)
{
	struct weft_create_cq_cmd command;
	int err;

	err = weft_read_command(udata, &command, sizeof(command));
	if (err)
		return err;
	if (command.flags & ~WEFT_CQ_TIMESTAMPS || command.reserved)
		return -EOPNOTSUPP;
	cq->timestamps = command.flags & WEFT_CQ_TIMESTAMPS;
	return pin_ring(&cq->ring, &command.ring, depth);
}

static int create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		     struct weft_cq_request *request)
{
	struct ib_udata *udata = weft_cq_udata(request);
	struct weft_cq *cq = to_weft_cq(ibcq);
	int err;

	if (attr->flags & ~IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION)
		return -EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > WEFT_MAX_CQE)
		return -EINVAL;

	err = udata ? create_user_ring(cq, attr->cqe, udata) :
		      weft_cq_alloc_ring(cq, attr->cqe);
	if (err)
		return err;
	/*
	 * Only a kernel consumer's CQ is tied to a CPU. A process's event
	 * merely wakes it, and the scheduler picks the CPU.
	 */
	weft_cq_init(cq, udata ? -1 :
				 cpumask_local_spread(attr->comp_vector,
						      NUMA_NO_NODE));
	return 0;
}

static int resize_cq(struct ib_cq *ibcq, weft_cq_size depth,
		     struct ib_udata *udata)
{
	struct weft_resize_cmd command;
	struct weft_ring ring;
	int err;

	if (!udata)
		return -EOPNOTSUPP;
	err = weft_read_command(udata, &command, sizeof(command)) ?:
		      pin_ring(&ring, &command.ring, depth);
	if (err)
		return err;
	err = weft_cq_resize(to_weft_cq(ibcq), &ring);
	weft_ring_free(&ring);
	return err;
}

static int destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	weft_cq_destroy(to_weft_cq(ibcq));
	return 0;
}

const struct ib_device_ops weft_cq_ops = {
	.create_cq = create_cq,
	.WEFT_OP_RESIZE_CQ = resize_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = weft_cq_poll,
	.req_notify_cq = weft_cq_arm,
	INIT_RDMA_OBJ_SIZE(ib_cq, weft_cq, ibcq),
};
