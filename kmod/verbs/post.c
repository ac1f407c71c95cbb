// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ib_post_send() and its kin, for kernel consumers. They fill the QP's rings as
 * the provider does for a process.
 */
#include "verbs/verbs.h"

static void copy_sges(struct weft_sge *to, const struct ib_sge *from, int count)
{
	for (int i = 0; i < count; i++)
		to[i] = (struct weft_sge){ from[i].addr, from[i].length,
					   from[i].lkey };
}

static int fill_inline(const struct weft_sq *sq, struct weft_send_entry *entry,
		       const struct ib_send_wr *wr)
{
	entry->flags |= WEFT_SEND_INLINE;
	for (int i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > weft_sq_max_inline(sq) - entry->count)
			return -EINVAL;
		memcpy((u8 *)entry->sge + entry->count,
		       (void *)(uintptr_t)sge->addr, sge->length);
		entry->count += sge->length;
	}
	return 0;
}

static void fill_rdma(struct weft_send_entry *entry,
		      const struct ib_send_wr *wr, u8 opcode)
{
	entry->opcode = opcode;
	entry->remote_addr = rdma_wr(wr)->remote_addr;
	entry->rkey = rdma_wr(wr)->rkey;
}

static void fill_atomic(struct weft_send_entry *entry,
			const struct ib_atomic_wr *wr, u8 opcode)
{
	entry->opcode = opcode;
	entry->remote_addr = wr->remote_addr;
	entry->rkey = wr->rkey;
	entry->atomic.compare_add = wr->compare_add;
	entry->atomic.swap = wr->swap;
}

static void fill_registration(struct weft_send_entry *entry,
			      const struct ib_reg_wr *wr)
{
	entry->opcode = WEFT_WR_REG_MR;
	entry->key = wr->key;
	entry->remote_addr = wr->mr->iova;
	entry->bind.length = wr->mr->length;
	entry->bind.access = wr->access;
}

static int fill_operation(struct weft_send_entry *entry,
			  const struct ib_send_wr *wr)
{
	switch (wr->opcode) {
	case IB_WR_SEND:
		entry->opcode = WEFT_WR_SEND;
		return 0;
	case IB_WR_SEND_WITH_IMM:
		entry->opcode = WEFT_WR_SEND_IMM;
		return 0;
	case IB_WR_SEND_WITH_INV:
		entry->opcode = WEFT_WR_SEND_INV;
		return 0;
	case IB_WR_LOCAL_INV:
		entry->opcode = WEFT_WR_LOCAL_INV;
		return 0;
	case IB_WR_RDMA_WRITE:
		fill_rdma(entry, wr, WEFT_WR_WRITE);
		return 0;
	case IB_WR_RDMA_WRITE_WITH_IMM:
		fill_rdma(entry, wr, WEFT_WR_WRITE_IMM);
		return 0;
	case IB_WR_RDMA_READ:
		fill_rdma(entry, wr, WEFT_WR_READ);
		return 0;
	case IB_WR_RDMA_READ_WITH_INV:
		fill_rdma(entry, wr, WEFT_WR_READ_INV);
		return 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
		fill_atomic(entry, atomic_wr(wr), WEFT_WR_CMP_SWAP);
		return 0;
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		fill_atomic(entry, atomic_wr(wr), WEFT_WR_FETCH_ADD);
		return 0;
	case IB_WR_REG_MR:
		fill_registration(entry, reg_wr(wr));
		return 0;
	default:
		return -EINVAL;
	}
}

static int fill_send(const struct weft_sq *sq, struct weft_send_entry *entry,
		     const struct ib_send_wr *wr)
{
	int err;

	/* wr->ex is a union, so this also copies any immediate data. */
	*entry = (struct weft_send_entry){ .wr_id = wr->wr_id,
					   .key = wr->ex.invalidate_rkey };
	err = fill_operation(entry, wr);
	if (err)
		return err;
	if (entry->opcode == WEFT_WR_SEND_IMM &&
	    READ_ONCE(sq->ring.header->status) & WEFT_RING_NO_SEND_IMM)
		return -EOPNOTSUPP;
	entry->flags =
		(wr->send_flags & IB_SEND_FENCE ? WEFT_SEND_FENCE : 0) |
		(wr->send_flags & IB_SEND_SIGNALED ? WEFT_SEND_SIGNALED : 0) |
		(wr->send_flags & IB_SEND_SOLICITED ? WEFT_SEND_SOLICITED : 0);

	if (entry->opcode == WEFT_WR_REG_MR ||
	    entry->opcode == WEFT_WR_LOCAL_INV)
		return 0;
	if (wr->send_flags & IB_SEND_INLINE && weft_send_has_payload(entry))
		return fill_inline(sq, entry, wr);
	if ((u32)wr->num_sge > weft_sq_max_sge(sq))
		return -EINVAL;
	entry->count = wr->num_sge;
	copy_sges(entry->sge, wr->sg_list, wr->num_sge);
	return 0;
}

static int fill_datagram(const struct weft_sq *sq,
			 struct weft_send_entry *entry,
			 const struct ib_send_wr *wr)
{
	const struct ib_ud_wr *ud = ud_wr(wr);
	const struct weft_ah *ah = container_of(ud->ah, struct weft_ah, ibah);
	int err = -EINVAL;

	if (wr->opcode == IB_WR_SEND || wr->opcode == IB_WR_SEND_WITH_IMM)
		err = fill_send(sq, entry, wr);
	if (err)
		return err;
	memcpy(entry->dgid, &ah->dgid, sizeof(entry->dgid));
	entry->path = ah->path;
	entry->path.qp_num = ud->remote_qpn;
	entry->qkey = ud->remote_qkey;
	return 0;
}

static int check_room(const struct weft_ring *ring, u32 head)
{
	if (!(READ_ONCE(ring->header->status) & WEFT_RING_OPEN))
		return -EINVAL;
	return head - weft_ring_tail(ring) < ring->slots ? 0 : -ENOMEM;
}

/* The caller may not be able to sleep, so a worker does the sending. */
static int post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr)
{
	struct weft_qp *qp = to_weft_qp(ibqp);
	struct weft_sq *sq = &qp->sq;
	unsigned long flags;
	int err = 0;
	u32 head;

	spin_lock_irqsave(&sq->post_lock, flags);
	for (head = sq->ring.header->head; wr; wr = wr->next, head++) {
		struct weft_send_entry *entry = weft_ring_entry(&sq->ring,
								head);

		err = check_room(&sq->ring, head);
		if (!err)
			err = qp->datagram ? fill_datagram(sq, entry, wr) :
					     fill_send(sq, entry, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	if (weft_ring_produced(&sq->ring, head))
		weft_qp_kick(qp);
	spin_unlock_irqrestore(&sq->post_lock, flags);
	return err;
}

static int fill_recv(const struct weft_rq *rq, struct weft_recv_entry *entry,
		     const struct ib_recv_wr *wr)
{
	if ((u32)wr->num_sge > weft_rq_max_sge(rq))
		return -EINVAL;
	entry->wr_id = wr->wr_id;
	entry->count = wr->num_sge;
	copy_sges(entry->sge, wr->sg_list, wr->num_sge);
	return 0;
}

static int post_receives(struct weft_rq *rq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr, bool *wake)
{
	unsigned long flags;
	int err = 0;
	u32 head;

	spin_lock_irqsave(&rq->lock, flags);
	for (head = rq->ring.header->head; wr; wr = wr->next, head++) {
		err = check_room(&rq->ring, head) ?:
			      fill_recv(rq, weft_ring_entry(&rq->ring, head),
					wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	*wake = weft_ring_produced(&rq->ring, head);
	spin_unlock_irqrestore(&rq->lock, flags);
	return err;
}

static int post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad_wr)
{
	struct weft_qp *qp = to_weft_qp(ibqp);
	bool wake;
	int err;

	if (qp->rq->srq) {
		*bad_wr = wr;
		return -EINVAL;
	}
	err = post_receives(qp->rq, wr, bad_wr, &wake);
	if (wake)
		weft_qp_recv_doorbell(qp);
	return err;
}

static int post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr)
{
	struct weft_rq *rq = &to_weft_srq(ibsrq)->rq;
	bool wake;
	int err;

	err = post_receives(rq, wr, bad_wr, &wake);
	if (wake)
		weft_rq_doorbell(rq);
	return err;
}

const struct ib_device_ops weft_post_ops = {
	.post_send = post_send,
	.post_recv = post_recv,
	.post_srq_recv = post_srq_recv,
};
