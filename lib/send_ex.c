// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_wr_*(). A batch is built in place beyond the ring's head, so dropping it
 * takes nothing. Its first error sticks, and ibv_wr_complete() reports it.
 */
#include "send_queue.h"

static struct weft_send_queue *to_sq(struct ibv_qp_ex *ex)
{
	return &to_weft_qp(ex)->sq;
}

static void wr_start(struct ibv_qp_ex *ex)
{
	struct weft_send_queue *sq = to_sq(ex);

	weft_lock(&sq->lock);
	sq->batch.entry = NULL;
	sq->batch.head = sq->ring.header->head;
	sq->batch.err = weft_ring_check_open(&sq->ring);
}

/* A request may be left without data, unless it is an atomic. */
static void close_entry(struct weft_send_queue *sq)
{
	if (unlikely(sq->batch.entry) && weft_send_is_atomic(sq->batch.entry))
		sq->batch.err = EINVAL;
	sq->batch.entry = NULL;
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct weft_send_queue *sq = to_sq(ex);
	int err;

	close_entry(sq);
	err = sq->batch.err;
	if (!weft_send_finish(to_weft_qp(ex),
			      err ? sq->ring.header->head : sq->batch.head,
			      err))
		return EIO;
	return err;
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	weft_unlock(&to_sq(ex)->lock);
}

/* Returns null once the batch has failed. */
static inline struct weft_send_entry *add(struct ibv_qp_ex *ex,
					  enum weft_send_opcode opcode)
{
	struct weft_send_queue *sq = to_sq(ex);

	close_entry(sq);
	if (unlikely(!weft_send_allows(sq, opcode)) && !sq->batch.err)
		sq->batch.err = EINVAL;
	if (unlikely(sq->batch.err))
		return NULL;
	sq->batch.entry = weft_send_begin(sq, sq->batch.head++, ex->wr_id,
					  opcode, ex->wr_flags);
	if (unlikely(!sq->batch.entry))
		sq->batch.err = ENOMEM;
	return sq->batch.entry;
}

static struct weft_send_entry *add_remote(struct ibv_qp_ex *ex,
					  enum weft_send_opcode opcode,
					  uint32_t rkey, uint64_t addr)
{
	struct weft_send_entry *entry = add(ex, opcode);

	if (entry) {
		entry->rkey = rkey;
		entry->remote_addr = addr;
	}
	return entry;
}

static void wr_send(struct ibv_qp_ex *ex)
{
	add(ex, WEFT_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm)
{
	struct weft_send_entry *entry = add(ex, WEFT_WR_SEND_IMM);

	if (entry) {
		entry->imm = imm;
		to_sq(ex)->batch.err = weft_send_check_imm(to_sq(ex));
	}
}

static void wr_send_inv(struct ibv_qp_ex *ex, uint32_t key)
{
	struct weft_send_entry *entry = add(ex, WEFT_WR_SEND_INV);

	if (entry)
		entry->key = key;
}

static void wr_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	add_remote(ex, WEFT_WR_WRITE, rkey, addr);
}

static void wr_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr,
			 __be32 imm)
{
	struct weft_send_entry *entry = add_remote(ex, WEFT_WR_WRITE_IMM, rkey,
						   addr);

	if (entry)
		entry->imm = imm;
}

static void wr_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	add_remote(ex, WEFT_WR_READ, rkey, addr);
}

static void wr_cmp_swap(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr,
			uint64_t compare, uint64_t swap)
{
	struct weft_send_entry *entry = add_remote(ex, WEFT_WR_CMP_SWAP, rkey,
						   addr);

	if (entry) {
		entry->atomic.compare_add = compare;
		entry->atomic.swap = swap;
	}
}

static void wr_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr,
			 uint64_t addend)
{
	struct weft_send_entry *entry = add_remote(ex, WEFT_WR_FETCH_ADD, rkey,
						   addr);

	if (entry)
		entry->atomic.compare_add = addend;
}

static void wr_local_inv(struct ibv_qp_ex *ex, uint32_t key)
{
	struct weft_send_entry *entry = add(ex, WEFT_WR_LOCAL_INV);

	if (entry)
		entry->key = key;
}

static void wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t key,
		       const struct ibv_mw_bind_info *info)
{
	struct weft_send_entry *entry = add(ex, WEFT_WR_BIND_MW);

	if (entry)
		to_sq(ex)->batch.err =
			weft_send_set_bind(entry, mw, IBV_MW_TYPE_2, key, info);
}

/*
 * Returns the entry that a data setter is for, or null if there is nothing to
 * do. Binds and invalidates ignore their data, as they do in ibv_post_send().
 */
static inline struct weft_send_entry *take_entry(struct weft_send_queue *sq)
{
	struct weft_send_entry *entry = sq->batch.entry;

	sq->batch.entry = NULL;
	if (unlikely(sq->batch.err))
		return NULL;
	if (unlikely(!entry)) {
		sq->batch.err = EINVAL;
		return NULL;
	}
	if (entry->opcode == WEFT_WR_LOCAL_INV ||
	    entry->opcode == WEFT_WR_BIND_MW)
		return NULL;
	return entry;
}

static inline void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count,
				   const struct ibv_sge *sges)
{
	struct weft_send_queue *sq = to_sq(ex);
	struct weft_send_entry *entry = take_entry(sq);

	if (!entry)
		return;
	sq->batch.err = weft_send_set_sges(sq, entry, sges, count);
	if (weft_send_is_atomic(entry))
		sq->batch.err = weft_send_check_atomic(entry);
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr,
		       uint32_t length)
{
	struct ibv_sge sge = { .addr = addr, .length = length, .lkey = lkey };

	wr_set_sge_list(ex, 1, &sge);
}

static void wr_set_inline_list(struct ibv_qp_ex *ex, size_t count,
			       const struct ibv_data_buf *buffers)
{
	struct weft_send_queue *sq = to_sq(ex);
	struct weft_send_entry *entry = take_entry(sq);

	if (!entry)
		return;
	/* These need somewhere to put their result. */
	if (entry->opcode == WEFT_WR_READ || weft_send_is_atomic(entry))
		sq->batch.err = EINVAL;
	for (size_t i = 0; i < count && !sq->batch.err; i++)
		sq->batch.err = weft_send_add_inline(sq, entry, buffers[i].addr,
						     buffers[i].length);
}

static void wr_set_inline(struct ibv_qp_ex *ex, void *addr, size_t length)
{
	struct ibv_data_buf buffer = { .addr = addr, .length = length };

	wr_set_inline_list(ex, 1, &buffer);
}

/* This may come before or after the data, so it is for the batch's last entry. */
static void wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah,
			   uint32_t qp_num, uint32_t qkey)
{
	struct weft_send_queue *sq = to_sq(ex);
	void *last = weft_ring_entry(&sq->ring, sq->batch.head - 1);

	if (unlikely(sq->batch.err))
		return;
	if (ex->qp_base.qp_type != IBV_QPT_UD ||
	    sq->batch.head == sq->ring.header->head)
		sq->batch.err = EINVAL;
	else
		sq->batch.err = weft_ah_address(last, ah, qp_num, qkey);
}

void weft_qp_set_wr_ops(struct ibv_qp_ex *ex)
{
	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;
	ex->wr_send = wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_send_inv = wr_send_inv;
	ex->wr_rdma_write = wr_write;
	ex->wr_rdma_write_imm = wr_write_imm;
	ex->wr_rdma_read = wr_read;
	ex->wr_atomic_cmp_swp = wr_cmp_swap;
	ex->wr_atomic_fetch_add = wr_fetch_add;
	ex->wr_local_inv = wr_local_inv;
	ex->wr_bind_mw = wr_bind_mw;
	ex->wr_set_ud_addr = wr_set_ud_addr;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_set_inline_data = wr_set_inline;
	ex->wr_set_inline_data_list = wr_set_inline_list;
}
