/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What ibv_post_send() and ibv_wr_*() share: filling send entries and handing
 * them over. All of it runs under the send queue's lock.
 */
#ifndef WEFT_SEND_QUEUE_H
#define WEFT_SEND_QUEUE_H

#include "ah.h"
#include "qp.h"
#include "sge.h"

#define WEFT_SAME(ours, theirs) \
	static_assert((int)(ours) == (int)(theirs), "passed on unconverted")

WEFT_SAME(WEFT_WR_WRITE, IBV_WR_RDMA_WRITE);
WEFT_SAME(WEFT_WR_WRITE_IMM, IBV_WR_RDMA_WRITE_WITH_IMM);
WEFT_SAME(WEFT_WR_SEND, IBV_WR_SEND);
WEFT_SAME(WEFT_WR_SEND_IMM, IBV_WR_SEND_WITH_IMM);
WEFT_SAME(WEFT_WR_READ, IBV_WR_RDMA_READ);
WEFT_SAME(WEFT_WR_CMP_SWAP, IBV_WR_ATOMIC_CMP_AND_SWP);
WEFT_SAME(WEFT_WR_FETCH_ADD, IBV_WR_ATOMIC_FETCH_AND_ADD);
WEFT_SAME(WEFT_WR_LOCAL_INV, IBV_WR_LOCAL_INV);
WEFT_SAME(WEFT_WR_BIND_MW, IBV_WR_BIND_MW);
WEFT_SAME(WEFT_WR_SEND_INV, IBV_WR_SEND_WITH_INV);
WEFT_SAME(WEFT_SEND_FENCE, IBV_SEND_FENCE);
WEFT_SAME(WEFT_SEND_SIGNALED, IBV_SEND_SIGNALED);
WEFT_SAME(WEFT_SEND_SOLICITED, IBV_SEND_SOLICITED);

static inline bool weft_send_is_atomic(const struct weft_send_entry *entry)
{
	return entry->opcode == WEFT_WR_CMP_SWAP ||
	       entry->opcode == WEFT_WR_FETCH_ADD;
}

static inline bool weft_send_allows(const struct weft_send_queue *sq,
				    unsigned int opcode)
{
	return opcode < WEFT_WR_USER_END && sq->opcodes & 1U << opcode;
}

/* Starts the entry at @head, with no data. Returns null if there is no room. */
static inline struct weft_send_entry *
weft_send_begin(struct weft_send_queue *sq, uint32_t head, uint64_t wr_id,
		unsigned int opcode, unsigned int flags)
{
	struct weft_send_entry *entry = weft_ring_entry(&sq->ring, head);

	if (unlikely(weft_ring_full(&sq->ring, head)))
		return NULL;
	memset(entry, 0, sizeof(*entry));
	entry->wr_id = wr_id;
	entry->opcode = opcode;
	entry->flags = flags & (WEFT_SEND_FENCE | WEFT_SEND_SIGNALED |
				WEFT_SEND_SOLICITED);
	return entry;
}

static inline int weft_send_check_imm(const struct weft_send_queue *sq)
{
	if (weft_ring_status(&sq->ring) & WEFT_RING_NO_SEND_IMM)
		return EOPNOTSUPP;
	return 0;
}

static inline int weft_send_set_sges(const struct weft_send_queue *sq,
				     struct weft_send_entry *entry,
				     const struct ibv_sge *sges, size_t count)
{
	if (unlikely(count > sq->max_sge))
		return EINVAL;
	entry->count = count;
	weft_sge_copy(entry->sge, sges, count);
	return 0;
}

static inline int weft_send_check_atomic(const struct weft_send_entry *entry)
{
	if (entry->count != 1 || entry->sge[0].length != sizeof(uint64_t))
		return EINVAL;
	return 0;
}

static inline int weft_send_add_inline(const struct weft_send_queue *sq,
				       struct weft_send_entry *entry,
				       const void *data, size_t length)
{
	size_t used = entry->count;

	if (unlikely(length > sq->max_inline - used))
		return EINVAL;
	entry->flags |= WEFT_SEND_INLINE;
	entry->count = used + length;
	if (length)
		memcpy((char *)entry->sge + used, data, length);
	return 0;
}

/* Binds @mw, which has to be of @type, and gives it @key. */
static inline int weft_send_set_bind(struct weft_send_entry *entry,
				     const struct ibv_mw *mw,
				     enum ibv_mw_type type, uint32_t key,
				     const struct ibv_mw_bind_info *info)
{
	if (!mw || mw->type != type)
		return EINVAL;
	/* Only the empty bind that revokes a type 1 window needs no region. */
	if (!info->mr && (info->length || type != IBV_MW_TYPE_1))
		return EINVAL;
	entry->key = key;
	entry->rkey = mw->rkey;
	entry->remote_addr = info->addr;
	entry->bind.length = info->length;
	entry->bind.lkey = info->mr ? info->mr->lkey : 0;
	entry->bind.access = info->mw_access_flags;
	return 0;
}

/*
 * Publishes the entries before @head, drops the lock and rings if need be.
 * @err is how the post ended. A full queue rings even if the kernel has not
 * asked, as it may be waiting for more posts that cannot come.
 * Returns false if the QP was taken away before the kernel saw the entries.
 */
static inline bool weft_send_finish(struct weft_qp *qp, uint32_t head, int err)
{
	struct weft_send_queue *sq = &qp->sq;
	bool full = err == ENOMEM, wake = false, more = false;

	if (likely(head != sq->ring.header->head)) {
		more = weft_burst_join(&sq->mark);
		wake = weft_ring_publish(&sq->ring, head);
	}
	weft_unlock(&sq->lock);
	if (!wake && likely(!full))
		return true;
	return weft_burst_ring(to_weft_context(qp->core.ibv.context),
			       qp->core.ibv.qp_num, more && !full) ||
	       !weft_ring_abandoned(&sq->ring, head);
}

#endif /* WEFT_SEND_QUEUE_H */
