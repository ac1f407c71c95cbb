// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ibv_post_send() and ibv_bind_mw(). */
#include "send_queue.h"

static int set_inline(const struct weft_send_queue *sq,
		      struct weft_send_entry *entry,
		      const struct ibv_send_wr *wr)
{
	int err = wr->num_sge < 0 ? EINVAL : 0;

	for (int i = 0; i < wr->num_sge && !err; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];
		const void *data = (void *)(uintptr_t)sge->addr;

		err = weft_send_add_inline(sq, entry, data, sge->length);
	}
	return err;
}

static int set_atomic(const struct weft_send_queue *sq,
		      struct weft_send_entry *entry,
		      const struct ibv_send_wr *wr)
{
	int err = weft_send_set_sges(sq, entry, wr->sg_list, wr->num_sge);

	entry->remote_addr = wr->wr.atomic.remote_addr;
	entry->rkey = wr->wr.atomic.rkey;
	entry->atomic.compare_add = wr->wr.atomic.compare_add;
	if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		entry->atomic.swap = wr->wr.atomic.swap;
	return err ? err : weft_send_check_atomic(entry);
}

static void set_remote(struct weft_send_entry *entry,
		       const struct ibv_send_wr *wr)
{
	entry->remote_addr = wr->wr.rdma.remote_addr;
	entry->rkey = wr->wr.rdma.rkey;
}

static inline int fill_entry(const struct weft_send_queue *sq,
			     struct weft_send_entry *entry,
			     const struct ibv_send_wr *wr)
{
	switch (wr->opcode) {
	case IBV_WR_SEND:
		break;
	case IBV_WR_SEND_WITH_IMM:
		if (weft_send_check_imm(sq))
			return EOPNOTSUPP;
		entry->imm = wr->imm_data;
		break;
	case IBV_WR_SEND_WITH_INV:
		entry->key = wr->invalidate_rkey;
		break;
	case IBV_WR_RDMA_WRITE:
		set_remote(entry, wr);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		set_remote(entry, wr);
		entry->imm = wr->imm_data;
		break;
	case IBV_WR_RDMA_READ:
		set_remote(entry, wr);
		return weft_send_set_sges(sq, entry, wr->sg_list, wr->num_sge);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return set_atomic(sq, entry, wr);
	case IBV_WR_LOCAL_INV:
		entry->key = wr->invalidate_rkey;
		return 0;
	case IBV_WR_BIND_MW:
		return weft_send_set_bind(entry, wr->bind_mw.mw, IBV_MW_TYPE_2,
					  wr->bind_mw.rkey,
					  &wr->bind_mw.bind_info);
	default:
		return EOPNOTSUPP;
	}
	if (wr->send_flags & IBV_SEND_INLINE)
		return set_inline(sq, entry, wr);
	return weft_send_set_sges(sq, entry, wr->sg_list, wr->num_sge);
}

/* For UC and UD, which have fewer opcodes. */
static int fill_unreliable(const struct weft_qp *qp,
			   struct weft_send_entry *entry,
			   const struct ibv_send_wr *wr)
{
	int err = EINVAL;

	if (weft_send_allows(&qp->sq, wr->opcode))
		err = fill_entry(&qp->sq, entry, wr);
	if (err || qp->core.ibv.qp_type != IBV_QPT_UD)
		return err;
	return weft_ah_address(entry, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
			       wr->wr.ud.remote_qkey);
}

int weft_qp_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *wr,
		      struct ibv_send_wr **bad_wr)
{
	struct weft_qp *qp = to_weft_qp(ibv_qp);
	struct weft_send_queue *sq = &qp->sq;
	struct ibv_send_wr *first = wr;
	uint32_t head;
	int err;

	weft_lock(&sq->lock);
	head = sq->ring.header->head;
	err = weft_ring_check_open(&sq->ring);
	while (wr && !err) {
		struct weft_send_entry *entry;

		entry = weft_send_begin(sq, head, wr->wr_id, wr->opcode,
					wr->send_flags);
		if (unlikely(!entry))
			err = ENOMEM;
		else if (likely(ibv_qp->qp_type == IBV_QPT_RC))
			err = fill_entry(sq, entry, wr);
		else
			err = fill_unreliable(qp, entry, wr);
		if (likely(!err)) {
			head++;
			wr = wr->next;
		}
	}
	if (unlikely(!weft_send_finish(qp, head, err))) {
		wr = first;
		err = EIO;
	}
	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

static int add_type1_bind(struct weft_send_queue *sq, uint32_t head,
			  struct ibv_mw *mw, const struct ibv_mw_bind *bind)
{
	uint32_t key = ibv_inc_rkey(mw->rkey);
	struct weft_send_entry *entry;
	int err = weft_ring_check_open(&sq->ring);

	if (err)
		return err;
	if (!weft_send_allows(sq, WEFT_WR_BIND_MW))
		return EINVAL;
	entry = weft_send_begin(sq, head, bind->wr_id, WEFT_WR_BIND_MW,
				bind->send_flags);
	if (!entry)
		return ENOMEM;
	err = weft_send_set_bind(entry, mw, IBV_MW_TYPE_1, key,
				 &bind->bind_info);
	if (!err)
		mw->rkey = key;
	return err;
}

int weft_qp_bind_mw(struct ibv_qp *ibv_qp, struct ibv_mw *mw,
		    struct ibv_mw_bind *bind)
{
	struct weft_qp *qp = to_weft_qp(ibv_qp);
	uint32_t head;
	int err;

	weft_lock(&qp->sq.lock);
	head = qp->sq.ring.header->head;
	err = add_type1_bind(&qp->sq, head, mw, bind);
	return weft_send_finish(qp, err ? head : head + 1, err) ? err : EIO;
}
