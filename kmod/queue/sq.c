// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Send queues: copies WQEs from the ring, tracks how far each has got, and
 * completes them in order. The QP's sender and the receiver call it.
 */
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

/* Initialises a send queue whose ring the caller has set up. */
int weft_sq_init(struct weft_sq *sq, struct ib_qp *qp, bool signal_all)
{
	sq->wqes = kvmalloc_array(sq->ring.slots,
				  offsetof(struct weft_send_wqe, entry) +
					  sq->ring.stride,
				  GFP_KERNEL_ACCOUNT);
	if (!sq->wqes)
		return -ENOMEM;
	sq->qp = qp;
	sq->cq = to_weft_cq(qp->send_cq);
	sq->signal_all = signal_all;
	spin_lock_init(&sq->post_lock);
	spin_lock_init(&sq->lock);
	INIT_LIST_HEAD(&sq->rd_atomics);
	weft_ring_want_doorbell(&sq->ring);
	return 0;
}

void weft_sq_destroy(struct weft_sq *sq)
{
	kvfree(sq->wqes);
	weft_ring_free(&sq->ring);
}

/*
 * Returns the next WQE to frame, NULL if there is none, or an error if the ring
 * is corrupt. A WQE that cannot be carried out has its status set.
 */
struct weft_send_wqe *weft_sq_current(struct weft_sq *sq)
{
	static const enum ib_wc_status statuses[] = {
		[WEFT_ENTRY_GOOD] = IB_WC_SUCCESS,
		[WEFT_ENTRY_MALFORMED] = IB_WC_LOC_QP_OP_ERR,
		[WEFT_ENTRY_BAD_LENGTH] = IB_WC_LOC_LEN_ERR,
	};
	struct weft_send_wqe *wqe = weft_sq_wqe(sq, sq->next);
	struct weft_ring *ring = &sq->ring;
	u32 head;

	if (sq->loaded != sq->next)
		return wqe;
	head = weft_ring_head(ring);
	if (head == sq->next)
		return NULL;
	/*
	 * Pairs with complete_oldest(), so the slot's previous WQE is no longer
	 * in use.
	 */
	if (!weft_head_plausible(head, sq->next, smp_load_acquire(&sq->tail),
				 ring->slots))
		return ERR_PTR(-EINVAL);

	INIT_LIST_HEAD(&wqe->rd_atomic);
	wqe->msn = 0;
	wqe->registered = false;
	wqe->status =
		statuses[weft_send_copy(&wqe->entry,
					weft_ring_entry(ring, sq->next),
					ring->stride, !ring->pin, &wqe->length)];
	sq->loaded++;
	trace_weft_request(sq, wqe);
	return wqe;
}

static void complete_oldest(struct weft_sq *sq)
{
	const struct weft_send_wqe *wqe = weft_sq_wqe(sq, sq->tail);
	const struct weft_send_entry *entry = &wqe->entry;
	bool wanted = wqe->status || sq->signal_all ||
		      entry->flags & WEFT_SEND_SIGNALED;
	struct weft_cq_entry completion = {
		.wr_id = entry->wr_id,
		.status = wqe->status,
		.byte_len = wqe->length,
	};

	lockdep_assert_held(&sq->lock);

	if (entry->opcode < ARRAY_SIZE(completion_opcodes))
		completion.opcode = completion_opcodes[entry->opcode];
	/* Pairs with weft_sq_current(). */
	smp_store_release(&sq->tail, sq->tail + 1);
	/*
	 * Free the slot first, since a consumer that sees the completion may
	 * post again at once.
	 */
	weft_ring_consumed(&sq->ring, sq->tail);
	if (wanted)
		weft_cq_add(sq->cq, sq->qp, &completion, false);
}

static void complete_finished(struct weft_sq *sq)
{
	while (sq->tail != sq->delivered &&
	       list_empty(&weft_sq_wqe(sq, sq->tail)->rd_atomic))
		complete_oldest(sq);
}

/*
 * Are fewer than @limit Reads and atomics outstanding? If not, the next
 * weft_sq_finish_rd_atomic() asks for the transmitter to be run.
 */
bool weft_sq_rd_atomic_below(struct weft_sq *sq, u32 limit)
{
	bool below;

	spin_lock_bh(&sq->lock);
	below = sq->rd_atomic_count < limit;
	sq->stalled = !below;
	spin_unlock_bh(&sq->lock);
	return below;
}

/*
 * Records an outstanding Read or atomic. This must come before it is sent,
 * since on a local path the response can arrive inside the send.
 */
void weft_sq_add_rd_atomic(struct weft_sq *sq, struct weft_send_wqe *wqe)
{
	spin_lock_bh(&sq->lock);
	list_add_tail(&wqe->rd_atomic, &sq->rd_atomics);
	sq->rd_atomic_count++;
	spin_unlock_bh(&sq->lock);
}

struct weft_send_wqe *weft_sq_oldest_rd_atomic(struct weft_sq *sq)
{
	struct weft_send_wqe *wqe;

	spin_lock_bh(&sq->lock);
	wqe = list_first_entry_or_null(&sq->rd_atomics, struct weft_send_wqe,
				       rd_atomic);
	spin_unlock_bh(&sq->lock);
	return wqe;
}

static void remove_rd_atomic(struct weft_sq *sq, struct weft_send_wqe *wqe)
{
	sq->rd_atomic_count -= !list_empty(&wqe->rd_atomic);
	list_del_init(&wqe->rd_atomic);
}

/*
 * The response to @wqe has arrived whole. Returns true if the transmitter has
 * been waiting for one.
 */
bool weft_sq_finish_rd_atomic(struct weft_sq *sq, struct weft_send_wqe *wqe)
{
	bool stalled;

	spin_lock_bh(&sq->lock);
	remove_rd_atomic(sq, wqe);
	complete_finished(sq);
	stalled = sq->stalled;
	spin_unlock_bh(&sq->lock);
	return stalled;
}

/*
 * Without Acks: TCP has taken every WQE framed so far, so Sends and Writes
 * complete.
 */
void weft_sq_sent(struct weft_sq *sq)
{
	if (sq->delivered == sq->next)
		return;
	spin_lock_bh(&sq->lock);
	sq->delivered = sq->next;
	complete_finished(sq);
	spin_unlock_bh(&sq->lock);
}

static void deliver_acked(struct weft_sq *sq)
{
	for (; sq->delivered != sq->unacked_end; sq->delivered++) {
		const struct weft_send_wqe *wqe = weft_sq_wqe(sq,
							      sq->delivered);

		if ((s32)(sq->acked_messages - wqe->message) < 0)
			break;
		sq->delivered_messages = wqe->message;
		sq->delivered_weight += weft_wqe_weight(wqe);
	}
	complete_finished(sq);
}

/*
 * The WQEs framed so far, which make @messages in all, now await an Ack. This
 * must come before they are sent, since on a local path the Ack can arrive
 * inside the send.
 */
void weft_sq_await_ack(struct weft_sq *sq, u32 messages)
{
	spin_lock_bh(&sq->lock);
	sq->unacked_end = sq->next;
	WRITE_ONCE(sq->sent_messages, messages);
	deliver_acked(sq);
	spin_unlock_bh(&sq->lock);
}

/*
 * The peer has acknowledged @messages in all. Returns 1 if the transmitter has
 * been waiting for an Ack, and -EPROTO if the count goes back or exceeds what
 * was sent.
 */
int weft_sq_ack(struct weft_sq *sq, u32 messages)
{
	int result = -EPROTO;

	spin_lock_bh(&sq->lock);
	if (messages - sq->acked_messages <=
	    sq->sent_messages - sq->acked_messages) {
		sq->acked_messages = messages;
		deliver_acked(sq);
		result = sq->stalled;
	}
	spin_unlock_bh(&sq->lock);
	return result;
}

/*
 * Has the peer acknowledged all @messages? If not, the next weft_sq_ack() asks
 * for the transmitter to be run.
 */
bool weft_sq_all_acked(struct weft_sq *sq, u32 messages)
{
	bool accepted;

	spin_lock_bh(&sq->lock);
	accepted = sq->acked_messages == messages;
	sq->stalled = !accepted;
	spin_unlock_bh(&sq->lock);
	return accepted;
}

u64 weft_sq_delivered_weight(struct weft_sq *sq)
{
	u64 weight;

	spin_lock_bh(&sq->lock);
	weight = sq->delivered_weight;
	spin_unlock_bh(&sq->lock);
	return weight;
}

/*
 * Goes back to the first WQE that has not been acknowledged. Returns the count of
 * acknowledged messages, and sets @within_wqe if that WQE's first is among them.
 */
u32 weft_sq_rewind(struct weft_sq *sq, bool *within_wqe)
{
	spin_lock_bh(&sq->lock);
	while (sq->next != sq->delivered)
		remove_rd_atomic(sq, weft_sq_wqe(sq, --sq->next));
	sq->unacked_end = sq->next;
	sq->sent_messages = sq->acked_messages;
	*within_wqe = sq->acked_messages != sq->delivered_messages;
	spin_unlock_bh(&sq->lock);
	return sq->sent_messages;
}

/*
 * For a queue without a connection: completes all WQEs that have been framed or
 * skipped. The counts of messages stay, since on UC a later connection may still
 * acknowledge some of them.
 */
void weft_sq_abandon(struct weft_sq *sq)
{
	spin_lock_bh(&sq->lock);
	sq->delivered = sq->next;
	sq->unacked_end = sq->next;
	complete_finished(sq);
	spin_unlock_bh(&sq->lock);
}

static void forget_outstanding(struct weft_sq *sq)
{
	INIT_LIST_HEAD(&sq->rd_atomics);
	sq->rd_atomic_count = 0;
	sq->delivered = sq->next;
	sq->unacked_end = sq->next;
	sq->sent_messages = 0;
	sq->acked_messages = 0;
	sq->delivered_messages = 0;
}

static void flush_started(struct weft_sq *sq)
{
	spin_lock_bh(&sq->lock);
	forget_outstanding(sq);
	while (sq->tail != sq->next) {
		struct weft_send_wqe *wqe = weft_sq_wqe(sq, sq->tail);

		wqe->status = wqe->status ?: IB_WC_WR_FLUSH_ERR;
		complete_oldest(sq);
	}
	spin_unlock_bh(&sq->lock);
}

/*
 * Completes every WQE, with a flush error unless it has another. The queue has
 * no connection any more.
 */
void weft_sq_flush(struct weft_sq *sq)
{
	sq->next = sq->loaded;
	flush_started(sq);

	weft_ring_want_doorbell(&sq->ring);
	/*
	 * Read the head only once. The provider publishes a list of WQEs at a
	 * time, so each list is flushed whole.
	 */
	for (u32 left = min(weft_sq_backlog(sq), sq->ring.slots); left;
	     left--) {
		struct weft_send_wqe *wqe = weft_sq_current(sq);

		if (IS_ERR_OR_NULL(wqe))
			break;
		wqe->status = IB_WC_WR_FLUSH_ERR;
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
	forget_outstanding(sq);
	weft_ring_consumed(&sq->ring, sq->tail);
	spin_unlock_bh(&sq->lock);
	weft_ring_want_doorbell(&sq->ring);
}
