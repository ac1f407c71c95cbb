// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "queue/sq.h"
#include "queue/trace.h"

static const u8 completion_opcodes[WEFT_WR_KERNEL_END] = {
	[WEFT_WR_WRITE] = IB_WC_RDMA_WRITE,
	[WEFT_WR_WRITE_IMM] = IB_WC_RDMA_WRITE,
	[WEFT_WR_SEND] = IB_WC_SEND,
	[WEFT_WR_SEND_IMM] = IB_WC_SEND,
	[WEFT_WR_READ] = IB_WC_RDMA_READ,
	[WEFT_WR_CMP_SWAP] = IB_WC_COMP_SWAP,
	[WEFT_WR_FETCH_ADD] = IB_WC_FETCH_ADD,
	[WEFT_WR_LOCAL_INV] = IB_WC_LOCAL_INV,
	[WEFT_WR_BIND_MW] = IB_WC_BIND_MW,
	[WEFT_WR_SEND_INV] = IB_WC_SEND,
	[WEFT_WR_READ_INV] = IB_WC_RDMA_READ,
	[WEFT_WR_REG_MR] = IB_WC_REG_MR,
};

/* The ring is in place already. */
int weft_sq_init(struct weft_sq *sq, struct ib_qp *qp, bool signal_all)
{
	sq->requests = kvmalloc_array(sq->ring.slots,
				      offsetof(struct weft_request, entry) +
					      sq->ring.stride,
				      GFP_KERNEL_ACCOUNT);
	if (!sq->requests)
		return -ENOMEM;
	sq->qp = qp;
	sq->cq = to_weft_cq(qp->send_cq);
	sq->signal_all = signal_all;
	spin_lock_init(&sq->post_lock);
	spin_lock_init(&sq->lock);
	INIT_LIST_HEAD(&sq->unanswered);
	weft_ring_want_doorbell(&sq->ring);
	return 0;
}

void weft_sq_destroy(struct weft_sq *sq)
{
	kvfree(sq->requests);
	weft_ring_free(&sq->ring);
}

/*
 * The request to frame: NULL if there is none, or an error if the ring is
 * corrupt. A request that cannot be carried out has its status set.
 */
struct weft_request *weft_sq_current(struct weft_sq *sq)
{
	static const enum ib_wc_status statuses[] = {
		[WEFT_ENTRY_GOOD] = IB_WC_SUCCESS,
		[WEFT_ENTRY_MALFORMED] = IB_WC_LOC_QP_OP_ERR,
		[WEFT_ENTRY_BAD_LENGTH] = IB_WC_LOC_LEN_ERR,
	};
	struct weft_request *request = weft_sq_request(sq, sq->next);
	struct weft_ring *ring = &sq->ring;
	u32 head;

	if (sq->loaded != sq->next)
		return request;
	head = weft_ring_head(ring);
	if (head == sq->next)
		return NULL;
	/* Pairs with complete_oldest(): the slot's last request is done with. */
	if (!weft_head_plausible(head, sq->next, smp_load_acquire(&sq->tail),
				 ring->slots))
		return ERR_PTR(-EINVAL);

	INIT_LIST_HEAD(&request->unanswered);
	request->msn = 0;
	request->status =
		statuses[weft_send_copy(&request->entry,
					weft_ring_entry(ring, sq->next),
					ring->stride, !ring->umem,
					&request->length)];
	sq->loaded++;
	trace_weft_request(sq, request);
	return request;
}

static void complete_oldest(struct weft_sq *sq)
{
	const struct weft_request *request = weft_sq_request(sq, sq->tail);
	const struct weft_send_entry *entry = &request->entry;
	bool wanted = request->status || sq->signal_all ||
		      entry->flags & WEFT_SEND_SIGNALED;
	struct weft_cq_entry completion = {
		.wr_id = entry->wr_id,
		.status = request->status,
		.byte_len = request->length,
	};

	lockdep_assert_held(&sq->lock);

	if (entry->opcode < ARRAY_SIZE(completion_opcodes))
		completion.opcode = completion_opcodes[entry->opcode];
	/* Pairs with weft_sq_current(). */
	smp_store_release(&sq->tail, sq->tail + 1);
	/* Whoever sees the completion must also find room to post. */
	weft_ring_consumed(&sq->ring, sq->tail);
	if (wanted)
		weft_cq_add(sq->cq, sq->qp, &completion, false);
}

static void complete_finished(struct weft_sq *sq)
{
	while (sq->tail != sq->delivered &&
	       list_empty(&weft_sq_request(sq, sq->tail)->unanswered))
		complete_oldest(sq);
}

/* If not, the next weft_sq_answered() asks for the transmitter to be run. */
bool weft_sq_unanswered_below(struct weft_sq *sq, u32 limit)
{
	bool below;

	spin_lock_bh(&sq->lock);
	below = sq->unanswered_count < limit;
	sq->stalled = !below;
	spin_unlock_bh(&sq->lock);
	return below;
}

/* Before the request is sent: its response can arrive inside the send. */
void weft_sq_asked(struct weft_sq *sq, struct weft_request *request)
{
	spin_lock_bh(&sq->lock);
	list_add_tail(&request->unanswered, &sq->unanswered);
	sq->unanswered_count++;
	spin_unlock_bh(&sq->lock);
}

struct weft_request *weft_sq_oldest_unanswered(struct weft_sq *sq)
{
	struct weft_request *request;

	spin_lock_bh(&sq->lock);
	request = list_first_entry_or_null(&sq->unanswered, struct weft_request,
					   unanswered);
	spin_unlock_bh(&sq->lock);
	return request;
}

static void forget_question(struct weft_sq *sq, struct weft_request *request)
{
	sq->unanswered_count -= !list_empty(&request->unanswered);
	list_del_init(&request->unanswered);
}

/* Returns true if the transmitter has been waiting for this. */
bool weft_sq_answered(struct weft_sq *sq, struct weft_request *request)
{
	bool stalled;

	spin_lock_bh(&sq->lock);
	forget_question(sq, request);
	complete_finished(sq);
	stalled = sq->stalled;
	spin_unlock_bh(&sq->lock);
	return stalled;
}

/* TCP has taken every request framed so far. */
void weft_sq_sent(struct weft_sq *sq)
{
	if (sq->delivered == sq->next)
		return;
	spin_lock_bh(&sq->lock);
	sq->delivered = sq->next;
	complete_finished(sq);
	spin_unlock_bh(&sq->lock);
}

static void deliver_accepted(struct weft_sq *sq)
{
	while (sq->delivered != sq->offered &&
	       (s32)(sq->accepted_messages -
		     weft_sq_request(sq, sq->delivered)->message) >= 0)
		sq->delivered++;
	complete_finished(sq);
}

/* Before what has been framed is sent: its Ack can arrive inside the send. */
void weft_sq_offer(struct weft_sq *sq, u32 messages)
{
	spin_lock_bh(&sq->lock);
	sq->offered = sq->next;
	sq->offered_messages = messages;
	deliver_accepted(sq);
	spin_unlock_bh(&sq->lock);
}

/*
 * The peer has accepted @messages in all. Returns 1 if the transmitter has been
 * waiting for this, and -EPROTO if it cannot be true.
 */
int weft_sq_accept(struct weft_sq *sq, u32 messages)
{
	int result = -EPROTO;

	spin_lock_bh(&sq->lock);
	if (messages - sq->accepted_messages <=
	    sq->offered_messages - sq->accepted_messages) {
		sq->accepted_messages = messages;
		deliver_accepted(sq);
		result = sq->stalled;
	}
	spin_unlock_bh(&sq->lock);
	return result;
}

/* If not, the next weft_sq_accept() asks for the transmitter to be run. */
bool weft_sq_has_accepted(struct weft_sq *sq, u32 messages)
{
	bool accepted;

	spin_lock_bh(&sq->lock);
	accepted = sq->accepted_messages == messages;
	sq->stalled = !accepted;
	spin_unlock_bh(&sq->lock);
	return accepted;
}

/* Has all but the accepted messages framed again. Returns how many those are. */
u32 weft_sq_rewind(struct weft_sq *sq)
{
	spin_lock_bh(&sq->lock);
	while (sq->next != sq->delivered)
		forget_question(sq, weft_sq_request(sq, --sq->next));
	sq->offered = sq->next;
	sq->offered_messages = sq->accepted_messages;
	spin_unlock_bh(&sq->lock);
	return sq->offered_messages;
}

static void forget_answers(struct weft_sq *sq)
{
	INIT_LIST_HEAD(&sq->unanswered);
	sq->unanswered_count = 0;
	sq->delivered = sq->next;
	sq->offered = sq->next;
	sq->offered_messages = 0;
	sq->accepted_messages = 0;
}

static void flush_started(struct weft_sq *sq)
{
	spin_lock_bh(&sq->lock);
	forget_answers(sq);
	while (sq->tail != sq->next) {
		struct weft_request *request = weft_sq_request(sq, sq->tail);

		request->status = request->status ?: IB_WC_WR_FLUSH_ERR;
		complete_oldest(sq);
	}
	spin_unlock_bh(&sq->lock);
}

/* The queue has no connection any more. */
void weft_sq_flush(struct weft_sq *sq)
{
	sq->next = sq->loaded;
	flush_started(sq);

	weft_ring_want_doorbell(&sq->ring);
	/* Up to one reading of the head, so that no post is flushed in part. */
	for (u32 left = min(weft_sq_backlog(sq), sq->ring.slots); left;
	     left--) {
		struct weft_request *request = weft_sq_current(sq);

		if (IS_ERR_OR_NULL(request))
			break;
		request->status = IB_WC_WR_FLUSH_ERR;
		weft_sq_advance(sq);
		flush_started(sq);
	}
}

void weft_sq_discard(struct weft_sq *sq)
{
	spin_lock_bh(&sq->lock);
	sq->next = weft_ring_head(&sq->ring);
	sq->loaded = sq->next;
	sq->tail = sq->next;
	forget_answers(sq);
	weft_ring_consumed(&sq->ring, sq->tail);
	spin_unlock_bh(&sq->lock);
	weft_ring_want_doorbell(&sq->ring);
}
