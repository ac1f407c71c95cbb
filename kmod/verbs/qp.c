// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs that create, query and destroy a QP, as the RDMA core calls them.
 */
#include "verbs/verbs.h"

#define GSI_QP 1

static int create_send_ring(struct weft_qp *qp, const struct ib_qp_cap *cap,
			    const struct weft_ring_desc *desc)
{
	u32 stride;

	if (cap->max_send_wr > WEFT_MAX_QP_WR ||
	    cap->max_send_sge > WEFT_MAX_SGE ||
	    cap->max_inline_data > WEFT_MAX_INLINE)
		return -EINVAL;
	stride = sizeof(struct weft_send_entry) +
		 max_t(u32, cap->max_send_sge * sizeof(struct weft_sge),
		       ALIGN(cap->max_inline_data, sizeof(struct weft_sge)));

	if (!desc)
		return weft_ring_alloc(&qp->sq.ring, cap->max_send_wr, stride);
	if (!weft_ring_desc_valid(desc, WEFT_MAX_QP_WR, stride,
				  WEFT_MAX_SEND_STRIDE) ||
	    desc->slots < cap->max_send_wr)
		return -EINVAL;
	return weft_ring_pin(&qp->sq.ring, desc);
}

static int create_rq(struct weft_qp *qp, const struct ib_qp_init_attr *init,
		     const struct weft_ring_desc *desc)
{
	if (init->srq) {
		qp->rq = &to_weft_srq(init->srq)->rq;
		return 0;
	}
	qp->rq = &qp->own_rq;
	weft_rq_init(qp->rq, qp->ibqp.pd, NULL);
	return weft_recv_ring_create(&qp->rq->ring, desc, init->cap.max_recv_wr,
				     WEFT_MAX_QP_WR, init->cap.max_recv_sge);
}

/* Frees the QP's queues, even if they were only partly created. */
static void destroy_queues(struct weft_qp *qp)
{
	weft_sq_destroy(&qp->sq);
	weft_ring_free(&qp->own_rq.ring);
}

static int create_queues(struct weft_qp *qp, const struct ib_qp_init_attr *init,
			 struct ib_udata *udata)
{
	struct weft_create_qp_cmd command;
	int err = 0;

	if (udata)
		err = weft_read_command(udata, &command, sizeof(command));
	if (!err)
		err = create_send_ring(qp, &init->cap,
				       udata ? &command.sq : NULL);
	if (!err)
		err = weft_sq_init(&qp->sq, &qp->ibqp,
				   init->sq_sig_type == IB_SIGNAL_ALL_WR);
	return err ?: create_rq(qp, init, udata ? &command.rq : NULL);
}

static void report_caps(const struct weft_qp *qp, struct ib_qp_cap *cap)
{
	cap->max_send_wr = qp->sq.ring.slots;
	cap->max_send_sge = weft_sq_max_sge(&qp->sq);
	cap->max_inline_data = weft_sq_max_inline(&qp->sq);
	cap->max_recv_wr = qp->own_rq.ring.slots;
	cap->max_recv_sge = qp->rq->srq ? 0 : weft_rq_max_sge(qp->rq);
}

static int create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
		     struct ib_udata *udata)
{
	struct weft_link *link = to_weft_link(ibqp->device);
	struct weft_qp *qp = to_weft_qp(ibqp);
	int err;

	if (init->qp_type >= IB_QPT_MAX ||
	    !(link->type->qp_types & BIT(init->qp_type)) ||
	    init->create_flags || init->rwq_ind_tbl)
		return -EOPNOTSUPP;
	if (!init->send_cq || !init->recv_cq)
		return -EINVAL;
	if (init->srq && init->srq->srq_type != IB_SRQT_BASIC)
		return -EINVAL;

	qp->link = link;
	qp->domain.kernel = !udata;
	qp->service = weft_service_of(init->qp_type);
	err = create_queues(qp, init, udata);
	if (err)
		goto destroy_queues;
	qp->handle = weft_handle_reserve(link, udata);
	if (!qp->handle) {
		err = -ENOMEM;
		goto destroy_queues;
	}
	ibqp->qp_num = init->qp_type == IB_QPT_GSI ? GSI_QP :
						     qp->handle->number;
	weft_qp_init(qp);
	err = qp->service->create ? qp->service->create(qp) : 0;
	if (err)
		goto retire_handle;

	weft_qp_set_state(qp, link->type->first_qp_state);
	report_caps(qp, &init->cap);
	qp->handle->qp = qp;
	weft_handle_publish(qp->handle);
	return 0;

retire_handle:
	weft_handle_retire(link, qp->handle);
destroy_queues:
	destroy_queues(qp);
	return err;
}

/*
 * Is the QP being taken from its process, as when the link is removed? Its WQEs
 * are then flushed, so that the process sees them end.
 */
static bool is_revoked(const struct weft_qp *qp)
{
	return !qp->domain.kernel && weft_device_is_leaving(qp->ibqp.device);
}

static int destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct weft_qp *qp = to_weft_qp(ibqp);

	/*
	 * End the connection first. iw_cm drops its reference on the QP only at
	 * the connection's last event.
	 */
	mutex_lock(&qp->control);
	qp->destroyed = true;
	if (is_revoked(qp))
		weft_modify_to_error(qp);
	else
		weft_modify_to_reset(qp);
	mutex_unlock(&qp->control);

	weft_handle_retire(qp->link, qp->handle);
	qp->service->free(qp);
	weft_qp_exit(qp);
	destroy_queues(qp);
	return 0;
}

static int query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init)
{
	struct weft_qp *qp = to_weft_qp(ibqp);

	*attr = qp->attr;
	attr->qp_state = READ_ONCE(qp->state);
	attr->cur_qp_state = attr->qp_state;
	attr->port_num = 1;
	if (!attr->path_mtu)
		attr->path_mtu =
			ib_mtu_int_to_enum(READ_ONCE(qp->link->netdev->mtu));
	report_caps(qp, &attr->cap);

	*init = (struct ib_qp_init_attr){
		.event_handler = ibqp->event_handler,
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = attr->cap,
		.sq_sig_type = qp->sq.signal_all ? IB_SIGNAL_ALL_WR :
						   IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.port_num = 1,
	};
	return 0;
}

const struct ib_device_ops weft_qp_ops = {
	.create_qp = create_qp,
	.modify_qp = weft_modify_qp,
	.query_qp = query_qp,
	.destroy_qp = destroy_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, weft_qp, ibqp),
};
