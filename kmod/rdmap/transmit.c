// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The transmitter's loop: fills a batch with frames, hands it to the stream,
 * and repeats. It is the QP's sender, so qp/doorbell.c runs it under the QP's
 * send mutex.
 */
#include "rdmap/private.h"

/*
 * The least that a batch takes from the budget, so that small and empty ones
 * use it up too.
 */
#define BATCH_COST SZ_16K
/*
 * The most frames and local WQEs in a batch. Local WQEs take no room in it, and
 * preemption is off while it is filled.
 */
#define MAX_STEPS 1024

void weft_transmit_init(struct weft_rdmap *rdmap)
{
	struct weft_transmitter *tx = &rdmap->tx;

	tx->mem.domain = rdmap->qp->domain;
	tx->framer.crc = rdmap->agreed.crc;
	tx->framer.markers = rdmap->agreed.send_markers;
	if (tx->framer.crc && !tx->framer.markers)
		weft_mem_sum_into(&tx->mem, &tx->framer.sum);
	for (int queue = 0; queue < WEFT_QUEUES; queue++)
		tx->next_msn[queue] = 1;
	if (rdmap->initiator)
		tx->rtr_due = rdmap->agreed.rtr;
	rdmap->rtr_outstanding = tx->rtr_due == WEFT_RTR_READ;
}

/* May a frame span several TCP segments? Hardware peers need them not to. */
bool weft_rdmap_large_frames(const struct weft_rdmap *rdmap)
{
	if (rdmap->settings->frames == WEFT_FRAMES_AUTO)
		return READ_ONCE(rdmap->features) & WEFT_FEATURE_LARGE_FRAMES;
	return rdmap->settings->frames == WEFT_FRAMES_LARGE;
}

/*
 * Returns how long the next batch may be, or zero to wait. Small frames must
 * each start a TCP segment. If TCP cut a batch short where the peer's window
 * ends, all later segments would start inside a frame.
 */
static u32 batch_limit(struct weft_rdmap *rdmap, bool large)
{
	u32 limit;

	if (large || rdmap->tx.state == WEFT_TX_TERMINATING)
		return U32_MAX;
	limit = rdmap->stream->ops->whole_segments(rdmap->stream);
	return limit ? max_t(u32, limit, WEFT_FRAMER_MIN_BUFFER) : 0;
}

static enum weft_progress fill_batch(struct weft_rdmap *rdmap)
{
	u32 mss = rdmap->stream->ops->segment_size(rdmap->stream);
	bool large = weft_rdmap_large_frames(rdmap);
	u32 limit = batch_limit(rdmap, large);
	struct weft_transmitter *tx = &rdmap->tx;
	enum weft_progress progress;
	struct weft_txbuf *txbuf;
	u8 *buffer;
	int steps = MAX_STEPS;
	u32 size;

	if (!limit)
		return WEFT_WAITING;
	txbuf = weft_txbuf_begin(&buffer, &size);
	if (!txbuf) {
		weft_qp_kick_later(rdmap->qp);
		return WEFT_WAITING;
	}
	/*
	 * Use a multiple of the MSS, or TCP would send the remainder as a short
	 * packet.
	 */
	if (mss >= WEFT_FRAMER_MIN_BUFFER && size > mss)
		size -= size % mss;
	weft_framer_start(&tx->framer, buffer, min(size, limit),
			  large ? 0 : mss);
	if (rdmap->acked)
		weft_acks_compose(rdmap);
	do
		progress = weft_compose(rdmap);
	while (progress == WEFT_FRAMED && --steps);
	weft_txbuf_end(txbuf, tx->framer.used, &tx->unsent);
	if (rdmap->acked)
		weft_sq_await_ack(&rdmap->qp->sq, tx->messages);

	if (!large)
		tx->unsent_end = WEFT_END_RECORD;
	else if (progress == WEFT_BUFFER_FULL)
		tx->unsent_end = WEFT_END_MORE;
	else
		tx->unsent_end = WEFT_END_PUSH;
	return progress;
}

static void send_failed(struct weft_rdmap *rdmap, int error)
{
	weft_tx_enter(rdmap, WEFT_TX_STOPPED);
	/*
	 * The stream reports a reset itself, after it has delivered any
	 * Terminate that came before the reset.
	 */
	if (error != -EPIPE && error != -ECONNRESET)
		weft_rdmap_break(rdmap, error, NULL);
}

/* Returns true once TCP has all that has been framed. */
static bool send_batch(struct weft_rdmap *rdmap)
{
	struct weft_batch *batch = &rdmap->tx.unsent;
	struct weft_stream *stream = rdmap->stream;

	if (batch->length) {
		int sent = stream->ops->send(stream, batch->page, batch->offset,
					     batch->length,
					     rdmap->tx.unsent_end);

		if (sent < 0) {
			send_failed(rdmap, sent);
			return false;
		}
		batch->offset += sent;
		batch->length -= sent;
		if (batch->length)
			return false;
		put_page(batch->page);
	}
	if (!rdmap->acked)
		weft_sq_sent(&rdmap->qp->sq);
	return true;
}

/*
 * Turns the doorbell on, as the send queue is empty. Returns false if a WQE was
 * posted meanwhile, which the doorbell may have missed.
 */
static bool go_idle(struct weft_rdmap *rdmap)
{
	struct weft_transmitter *tx = &rdmap->tx;
	struct weft_sq *sq = &rdmap->qp->sq;

	weft_ring_want_doorbell(&sq->ring);
	if (weft_sq_backlog(sq)) {
		weft_ring_skip_doorbell(&sq->ring);
		return false;
	}
	if (tx->state == WEFT_TX_CLOSING && weft_sq_rd_atomic_below(sq, 1))
		weft_tx_enter(rdmap, WEFT_TX_SHUTDOWN);
	return true;
}

static bool may_frame(enum weft_tx_state state)
{
	return state == WEFT_TX_RUNNING || state == WEFT_TX_CLOSING ||
	       state == WEFT_TX_TERMINATING;
}

/* Returns true if the budget ran out before the work did. */
static bool send_batches(struct weft_rdmap *rdmap, int budget)
{
	struct weft_transmitter *tx = &rdmap->tx;

	if (tx->unsent.length && !send_batch(rdmap))
		return false;
	while (may_frame(tx->state)) {
		enum weft_progress progress;

		if (budget <= 0)
			return true;
		progress = fill_batch(rdmap);
		budget -= max_t(u32, tx->unsent.length, BATCH_COST);
		if (!send_batch(rdmap) || progress == WEFT_WAITING)
			break;
		if (progress == WEFT_NO_WORK && go_idle(rdmap))
			break;
	}
	return false;
}

/*
 * Sends about @budget bytes. The doorbell stays off until the send queue is
 * empty, so posting costs no system call meanwhile. A run that ends for any
 * other reason is followed by an event that kicks the QP.
 */
enum weft_leftover weft_transmit(struct weft_sender *sender, int budget)
{
	struct weft_rdmap *rdmap = to_weft_rdmap(sender);
	struct weft_transmitter *tx = &rdmap->tx;
	struct weft_qp *qp = rdmap->qp;
	bool was_busy = weft_sq_is_busy(&qp->sq);
	u32 position = tx->framer.position;
	bool over_budget;

	lockdep_assert_held(&qp->send_mutex);

	if (unlikely(rdmap->acks.comm_est_due))
		weft_acks_announce_first_request(rdmap);
	weft_ring_skip_doorbell(&qp->sq.ring);
	over_budget = send_batches(rdmap, budget);
	if (tx->state == WEFT_TX_SHUTDOWN && !tx->unsent.length) {
		weft_tx_enter(rdmap, WEFT_TX_STOPPED);
		rdmap->stream->ops->shutdown(rdmap->stream);
	}
	/*
	 * The peer has nothing to acknowledge while the rest of a long message
	 * waits for a bulk worker, so that time must not count towards the ACK
	 * timeout.
	 */
	if (READ_ONCE(qp->bulk) && tx->framer.position != position)
		was_busy = false;
	if (rdmap->acked)
		weft_timeout_watch(rdmap, was_busy);
	weft_rdmap_notify(rdmap, qp->sq.cq);
	if (over_budget)
		return WEFT_LEFT_OVER_BUDGET;
	return tx->unsent.length ? WEFT_LEFT_NO_ROOM : WEFT_LEFT_NOTHING;
}

/*
 * Sends a final Ack before the connection is torn down. A program may destroy
 * its QP as soon as it has received a message, and without this Ack the
 * sender's WQE would time out. With @leaving, the QP will not reconnect.
 */
void weft_transmit_last_ack(struct weft_rdmap *rdmap, bool leaving)
{
	rdmap->acks.leaving = leaving && weft_rdmap_reconnects(rdmap);
	if (weft_tx_enter(rdmap, WEFT_TX_HALTED) && send_batch(rdmap)) {
		fill_batch(rdmap);
		send_batch(rdmap);
	}
}
