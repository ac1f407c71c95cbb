// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The life of a UD or GSI QP. It receives from RTR on, until it fails or is reset.
 * verbs/ calls it, under the QP's control mutex except to create and to free.
 */
#include "datagram/datagram.h"

static void free_parts(struct weft_datagram_qp *dq)
{
	kfree(dq->mads);
	kfree(dq->message);
	kfree_rcu(dq, rcu);
}

int weft_datagram_create(struct weft_qp *qp)
{
	bool gsi = qp->ibqp.qp_type == IB_QPT_GSI;
	struct weft_datagram_qp *dq;
	int err = -ENOMEM;

	dq = kzalloc(sizeof(*dq), GFP_KERNEL_ACCOUNT);
	if (!dq)
		return -ENOMEM;
	qp->server = gsi;
	dq->qp = qp;
	dq->sender.run = weft_datagram_send;
	dq->send_mem.domain = qp->domain;
	dq->receive_mem.domain = qp->domain;
	dq->receive_mem.domain.pd = qp->rq->pd;
	spin_lock_init(&dq->lock);
	dq->message = kmalloc(WEFT_DATAGRAM_HEADER + WEFT_MAX_DATAGRAM,
			      GFP_KERNEL_ACCOUNT);
	if (gsi)
		dq->mads = weft_mads_create(dq);
	if (dq->message && (dq->mads || !gsi))
		err = xa_insert(&qp->link->datagram_qps, qp->ibqp.qp_num, dq,
				GFP_KERNEL_ACCOUNT);
	if (err)
		free_parts(dq);
	else
		qp->datagram = dq;
	return err;
}

static void set_receiver(struct weft_datagram_qp *dq, struct weft_qp *qp)
{
	spin_lock_bh(&dq->lock);
	dq->receiver = qp;
	spin_unlock_bh(&dq->lock);
}

/* For the move to RTR. A datagram's address is in its WQE, and not in @attr. */
int weft_datagram_start(struct weft_qp *qp, const struct ib_qp_attr *attr)
{
	int err = weft_qp_prepare_to_dial(qp);

	if (err)
		return err;
	mutex_lock(&qp->send_mutex);
	qp->sender = &qp->datagram->sender;
	mutex_unlock(&qp->send_mutex);
	set_receiver(qp->datagram, qp);
	return 0;
}

/* Afterwards neither the sender nor the receiver touches the QP. */
void weft_datagram_stop(struct weft_qp *qp)
{
	struct weft_datagram_qp *dq = qp->datagram;

	set_receiver(dq, NULL);
	if (dq->mads)
		weft_mads_purge(dq->mads);
	mutex_lock(&qp->send_mutex);
	qp->sender = NULL;
	weft_datagram_close_sockets(dq);
	mutex_unlock(&qp->send_mutex);
}

/* For a QP that has been stopped, and is being destroyed. */
void weft_datagram_free(struct weft_qp *qp)
{
	weft_group_detach_all(qp);
	xa_erase(&qp->link->datagram_qps, qp->ibqp.qp_num);
	free_parts(qp->datagram);
}
