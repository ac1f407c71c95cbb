// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of a completion queue. */
#include <stdlib.h>

#include "burst.h"
#include "cq.h"

#define TIMESTAMP_FIELDS                       \
	(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | \
	 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

static int map_ring(struct weft_ring *ring, uint32_t cqe)
{
	if (!cqe || cqe > WEFT_MAX_CQE)
		return EINVAL;
	*ring = weft_ring_shape(cqe, sizeof(struct weft_cq_entry));
	return weft_ring_map(ring, NULL);
}

static void free_cq(struct weft_cq *cq)
{
	weft_ring_unmap(&cq->ring, NULL);
	free(cq);
}

static int create_in_kernel(struct ibv_context *context, struct weft_cq *cq,
			    const struct ibv_cq_init_attr_ex *init)
{
	struct {
		uint64_t core[WEFT_CMD_WORDS(create_cq)];
		struct weft_create_cq_cmd weft;
	} cmd = { .weft.ring = weft_ring_describe(&cq->ring) };
	struct ib_uverbs_create_cq_resp resp = {};

	if (init->wc_flags & TIMESTAMP_FIELDS)
		cmd.weft.flags = WEFT_CQ_TIMESTAMPS;
	return weft_cmd.create_cq(context, (int)init->cqe, init->channel,
				  (int)init->comp_vector, &cq->ibv, &cmd,
				  sizeof(cmd), &resp, sizeof(resp));
}

static bool is_supported(const struct ibv_cq_init_attr_ex *init)
{
	if (init->wc_flags & ~(IBV_WC_STANDARD_FLAGS | TIMESTAMP_FIELDS))
		return false;
	if (init->comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS)
		return false;
	return !init->comp_mask ||
	       !(init->flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
}

struct ibv_cq_ex *weft_cq_create_ex(struct ibv_context *context,
				    struct ibv_cq_init_attr_ex *init)
{
	struct weft_cq *cq;
	int err;

	if (!is_supported(init))
		return weft_fail(EOPNOTSUPP);
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;
	err = map_ring(&cq->ring, init->cqe);
	if (!err)
		err = create_in_kernel(context, cq, init);
	if (err) {
		free_cq(cq);
		return weft_fail(err);
	}
	weft_cq_set_poll_ops(&cq->ex);
	return &cq->ex;
}

struct ibv_cq *weft_cq_create(struct ibv_context *context, int cqe,
			      struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = cqe,
		.channel = channel,
		.comp_vector = vector,
	};

	return ibv_cq_ex_to_cq(weft_cq_create_ex(context, &init));
}

int weft_cq_resize(struct ibv_cq *ibv_cq, int cqe)
{
	struct weft_cq *cq = to_weft_cq(ibv_cq);
	struct {
		uint64_t core[WEFT_CMD_WORDS(resize_cq)];
		struct weft_resize_cmd weft;
	} cmd = {};
	struct ib_uverbs_resize_cq_resp resp = {};
	struct weft_ring resized;
	int err = map_ring(&resized, cqe);

	if (err)
		return err;
	cmd.weft.ring = weft_ring_describe(&resized);

	weft_lock(&cq->poll_lock);
	weft_lock(&cq->arm_lock);
	err = weft_cmd.resize_cq(ibv_cq, cqe, &cmd, sizeof(cmd), &resp,
				 sizeof(resp));
	weft_ring_replace(&cq->ring, &resized, err);
	weft_unlock(&cq->arm_lock);
	weft_unlock(&cq->poll_lock);
	return err;
}

/* A receive from an SRQ stays, since nothing else would give its buffer back. */
static bool is_own_error(const struct weft_cq_entry *entry,
			 const struct ibv_qp *qp)
{
	return entry->qp_num == qp->qp_num && entry->status &&
	       !(qp->srq && entry->opcode & IBV_WC_RECV);
}

/*
 * For a QP that has been reset: removes its failed completions, which a program
 * that starts afresh does not expect. Hardware providers remove the successful
 * ones too, but those may stand for data that has arrived.
 */
void weft_cq_forget_errors(struct ibv_cq *ibv_cq, const struct ibv_qp *qp)
{
	struct weft_cq *cq = to_weft_cq(ibv_cq);
	bool polling = __atomic_load_n(&cq->poller, __ATOMIC_RELAXED) ==
		       &weft_burst;
	uint32_t tail, kept;

	if (!polling)
		weft_lock(&cq->poll_lock);
	tail = cq->ring.header->tail;
	kept = tail + weft_cq_pending(cq);
	for (uint32_t i = kept; i != tail; i--) {
		struct weft_cq_entry *entry = weft_ring_entry(&cq->ring, i - 1);
		struct weft_cq_entry *slot = weft_ring_entry(&cq->ring,
							     kept - 1);

		if (is_own_error(entry, qp))
			continue;
		*slot = *entry;
		kept--;
	}
	/* Pairs with the kernel's acquire before it fills the slots again. */
	store_release(&cq->ring.header->tail, kept);
	if (!polling)
		weft_unlock(&cq->poll_lock);
}

int weft_cq_destroy(struct ibv_cq *ibv_cq)
{
	int err = weft_cmd.destroy_cq(ibv_cq);

	if (!err)
		free_cq(to_weft_cq(ibv_cq));
	return err;
}
