// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ibv_start_poll() and its family. A batch holds poll_lock throughout. */
#include <time.h>

#include "burst.h"
#include "cq.h"

#define NSEC_PER_SEC 1000000000LL

/*
 * The entry is copied and its slot freed at once. A program that posts for each
 * completion of a long batch could otherwise overrun a CQ of the right size.
 */
static int next_poll(struct ibv_cq_ex *ex)
{
	struct weft_cq *cq = to_weft_cq(ex);
	uint32_t tail = cq->ring.header->tail;

	if (!weft_cq_pending(cq)) {
		if (weft_burst_end())
			weft_burst_flush(to_weft_context(ex->context));
		if (!weft_cq_pending(cq))
			return weft_cq_failure(cq) ?: ENOENT;
	}
	cq->current = *(struct weft_cq_entry *)weft_ring_entry(&cq->ring, tail);
	/* Pairs with the kernel's acquire before it fills the slot again. */
	store_release(&cq->ring.header->tail, tail + 1);
	ex->wr_id = cq->current.wr_id;
	ex->status = cq->current.status;
	return 0;
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	struct weft_cq *cq = to_weft_cq(ex);
	int err;

	if (unlikely(attr && attr->comp_mask))
		return EINVAL;
	weft_lock(&cq->poll_lock);
	err = next_poll(ex);
	if (err)
		weft_unlock(&cq->poll_lock);
	else
		__atomic_store_n(&cq->poller, &weft_burst, __ATOMIC_RELAXED);
	return err;
}

static void end_poll(struct ibv_cq_ex *ex)
{
	struct weft_cq *cq = to_weft_cq(ex);

	if (!weft_cq_pending(cq))
		weft_burst_end();
	__atomic_store_n(&cq->poller, NULL, __ATOMIC_RELAXED);
	weft_unlock(&cq->poll_lock);
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *ex)
{
	return to_weft_cq(ex)->current.opcode;
}

static uint32_t read_byte_len(struct ibv_cq_ex *ex)
{
	return weft_cq_entry_length(&to_weft_cq(ex)->current);
}

/* Also serves ibv_wc_read_invalidated_rkey(). */
static __be32 read_imm_data(struct ibv_cq_ex *ex)
{
	return to_weft_cq(ex)->current.imm;
}

static uint32_t read_qp_num(struct ibv_cq_ex *ex)
{
	return to_weft_cq(ex)->current.qp_num;
}

static unsigned int read_wc_flags(struct ibv_cq_ex *ex)
{
	return weft_cq_entry_flags(&to_weft_cq(ex)->current);
}

static uint32_t read_src_qp(struct ibv_cq_ex *ex)
{
	return weft_cq_entry_src_qp(&to_weft_cq(ex)->current);
}

static uint8_t read_sl(struct ibv_cq_ex *ex)
{
	return weft_cq_entry_sl(&to_weft_cq(ex)->current);
}

static uint64_t read_timestamp(struct ibv_cq_ex *ex)
{
	return to_weft_cq(ex)->current.timestamp;
}

static int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

/*
 * The clocks differ by a constant until someone sets the time. Moving the
 * offset only when a reading rules it out keeps jitter out of the timestamps.
 */
static uint64_t read_wallclock(struct ibv_cq_ex *ex)
{
	struct weft_cq *cq = to_weft_cq(ex);
	int64_t before = clock_ns(CLOCK_REALTIME);
	int64_t monotonic = clock_ns(CLOCK_MONOTONIC);
	int64_t after = clock_ns(CLOCK_REALTIME);

	if (cq->wallclock_offset < before - monotonic)
		cq->wallclock_offset = before - monotonic;
	else if (cq->wallclock_offset > after - monotonic)
		cq->wallclock_offset = after - monotonic;
	return cq->current.timestamp + cq->wallclock_offset;
}

/* For the fields that mean nothing on Ethernet. */
static uint32_t read_zero32(struct ibv_cq_ex *ex always_unused)
{
	return 0;
}

static uint8_t read_zero8(struct ibv_cq_ex *ex always_unused)
{
	return 0;
}

void weft_cq_set_poll_ops(struct ibv_cq_ex *ex)
{
	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_wc_flags = read_wc_flags;
	ex->read_completion_ts = read_timestamp;
	ex->read_completion_wallclock_ns = read_wallclock;
	ex->read_vendor_err = read_zero32;
	ex->read_src_qp = read_src_qp;
	ex->read_slid = read_zero32;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_zero8;
}
