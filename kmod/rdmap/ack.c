// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * InfiniBand's reliability rules, for connections that have negotiated Acks
 * (docs/extensions.md). A WQE completes when the peer has acknowledged it. A
 * Send that finds no receive WQE gets an RNR NAK, and is sent again later.
 *
 * receive.c calls the first half of this file, and transmit.c and compose.c the
 * second.
 */
#include "rdmap/private.h"

/*
 * While a long message arrives, an Ack is sent this often. Otherwise the peer
 * could take a slow link for a dead one.
 */
#define PROGRESS_ACK_INTERVAL (HZ / 10)

/* Called under the receive queue's lock, once a WQE is reserved for the peer. */
static void grant_receive(struct weft_waiter *waiter)
{
	struct weft_rdmap *rdmap = container_of(waiter, typeof(*rdmap),
						rx.waiter);

	WRITE_ONCE(rdmap->acks.grants, rdmap->acks.grants + 1);
	weft_qp_kick(rdmap->qp);
}

/* A QP has no max_rd_atomic until RTS, which may come after it is connected. */
void weft_acks_update_ord(struct weft_rdmap *rdmap)
{
	lockdep_assert_held(&rdmap->qp->send_mutex);

	rdmap->agreed.ord = min_t(u16, rdmap->acks.peer_ird,
				  rdmap->qp->attr.max_rd_atomic ?: 1);
	if (weft_qp_is_uc(rdmap->qp))
		rdmap->agreed.ord = 0;
}

/*
 * Turns Acks on, before any frame has been sent or received. The peer's
 * @features came in its MPA private data, so no greeting is sent or expected.
 */
void weft_acks_init(struct weft_rdmap *rdmap, u16 features, u16 peer_ird,
		    u32 peer_receive_psn)
{
	rdmap->acked = true;
	rdmap->rx.parser.acked = true;
	rdmap->rx.waiter.wake = grant_receive;
	rdmap->tx.greeted = true;
	weft_rdmap_set_features(rdmap, features);
	rdmap->acks.peer_ird = peer_ird;
	rdmap->acks.peer_receive_psn = peer_receive_psn;
	rdmap->acks.received_at = jiffies;
	rdmap->acks.opening = true;
	rdmap->acks.comm_est_due = rdmap->qp->announces_first_request;
	rdmap->acks.weight_limit = U64_MAX;
	weft_ack_delay_init(&rdmap->acks.delay);
	weft_acks_update_ord(rdmap);
}

/*
 * Has a request been sent or accepted, or has a receive WQE been taken? For a
 * connection that is being torn down.
 */
bool weft_acks_saw_request(const struct weft_rdmap *rdmap)
{
	const struct weft_acks *acks = &rdmap->acks;

	/* A peer that has taken a receive WQE for half a Send can only resume. */
	if (weft_rdmap_reconnects(rdmap) &&
	    rdmap->tx.source == WEFT_SOURCE_REQUEST)
		return true;
	return acks->resumed || rdmap->tx.messages || acks->rnr_waiting ||
	       acks->accepted || rdmap->rx.recv_state == WEFT_RECV_FILLING;
}

/* Counts the segment that has just been carried out, if it ends a request. */
void weft_acks_count(struct weft_rdmap *rdmap)
{
	const struct weft_segment *segment = &rdmap->rx.parser.segment;
	struct weft_acks *acks = &rdmap->acks;

	if (!segment->last || !weft_segment_is(segment, WEFT_REQUESTS))
		return;
	if (unlikely(acks->rnr_dropping)) {
		if (!weft_qp_is_uc(rdmap->qp))
			return;
		acks->rnr_dropping = false;
	}
	/* Pairs with compose_ack(): the data is placed before it is acknowledged. */
	smp_store_release(&acks->accepted, acks->accepted + 1);
	acks->changed = true;
}

/*
 * The current request has found no receive WQE. UC drops it and acknowledges it,
 * where RC asks for it again.
 */
void weft_acks_rnr_nak(struct weft_rdmap *rdmap)
{
	struct weft_acks *acks = &rdmap->acks;

	acks->rnr_dropping = true;
	if (weft_qp_is_uc(rdmap->qp))
		return;
	/* Pairs with compose_ack(), which must send the final @accepted with it. */
	smp_store_release(&acks->rnr_naks, acks->rnr_naks + 1);
	acks->changed = true;
}

/* Returns what the peer's latest Ack said about RNR NAKs. */
static struct weft_rnr_nak peer_rnr_nak(const struct weft_acks *acks)
{
	/* Pairs with the release in weft_acks_receive_ack(). */
	return weft_rnr_nak_decode(smp_load_acquire(&acks->peer_rnr));
}

enum weft_fault weft_acks_receive_ack(struct weft_rdmap *rdmap)
{
	struct weft_acks *acks = &rdmap->acks;
	struct weft_sq *sq = &rdmap->qp->sq;
	struct weft_ack ack;
	int awaited;
	u16 rnr;

	weft_ack_decode(&ack, &rdmap->rx.parser.segment);
	/*
	 * Between an RNR NAK and our Resume the peer can accept nothing. If it
	 * claimed to, WQEs would complete that the transmitter is to send again.
	 */
	if (ack.accepted != sq->acked_messages &&
	    peer_rnr_nak(acks).number != READ_ONCE(acks->resumes))
		return WEFT_FAULT_STREAM;
	awaited = weft_sq_ack(sq, ack.accepted);
	if (awaited < 0)
		return WEFT_FAULT_STREAM;
	rnr = weft_rnr_nak_encode(&ack.rnr_nak);
	rdmap->rx.kick_due |= awaited || rnr != acks->peer_rnr;
	/* Pairs with peer_rnr_nak(): a rewind must see the count from this Ack. */
	smp_store_release(&acks->peer_rnr, rnr);

	if (ack.leaving && weft_rdmap_reconnects(rdmap) && !acks->peer_left) {
		acks->peer_left = true;
		rdmap->raise(rdmap, WEFT_EV_FIN);
	}
	if (acks->resumed && !rdmap->frame_received)
		return weft_repeat_responses(rdmap, &ack);
	return WEFT_FAULT_NONE;
}

/* A Resume is valid only after we have said that a receive WQE is ready. */
enum weft_fault weft_acks_receive_resume(struct weft_rdmap *rdmap)
{
	struct weft_acks *acks = &rdmap->acks;

	if (!acks->rnr_dropping || READ_ONCE(acks->grants) != acks->rnr_naks ||
	    weft_qp_is_uc(rdmap->qp))
		return WEFT_FAULT_STREAM;
	acks->rnr_dropping = false;
	return WEFT_FAULT_NONE;
}

/* After a run of received data, asks the transmitter for an Ack if one is due. */
void weft_acks_receive_done(struct weft_rdmap *rdmap)
{
	struct weft_acks *acks = &rdmap->acks;
	unsigned long now = jiffies;

	WRITE_ONCE(acks->received_at, now);
	/* Many CPUs share this word, so write it only once in a jiffy. */
	if (acks->host_heard_at && READ_ONCE(*acks->host_heard_at) != now)
		WRITE_ONCE(*acks->host_heard_at, now);
	if (!acks->changed) {
		if (rdmap->rx.parser.segment.opcode == WEFT_OP_ACK ||
		    now - acks->changed_at < PROGRESS_ACK_INTERVAL)
			return;
		WRITE_ONCE(acks->progress_acks, acks->progress_acks + 1);
	}
	if (!acks->changed || !weft_ack_delay_start(rdmap))
		rdmap->rx.kick_due = true;
	acks->changed = false;
	acks->changed_at = now;
}

/*
 * Tells the consumer that its peer is sending, in case ib_cm's RTU has been lost
 * (IBA 12.9.7). A kernel consumer that accepts is in RTS by then, and has sent
 * nothing. Its handler takes ib_cm's locks, which are not safe in a softirq, so
 * this is the transmitter's job.
 */
void weft_acks_announce_first_request(struct weft_rdmap *rdmap)
{
	struct weft_qp *qp = rdmap->qp;

	if (!READ_ONCE(rdmap->acks.accepted))
		return;
	rdmap->acks.comm_est_due = false;
	if (READ_ONCE(qp->state) == IB_QPS_RTR ||
	    (qp->domain.kernel && !rdmap->tx.messages))
		weft_qp_raise(qp, IB_EVENT_COMM_EST);
}

/* Frames an Ack, unless it would only repeat the last one. */
static void compose_ack(struct weft_rdmap *rdmap)
{
	struct weft_acks *acks = &rdmap->acks;
	u8 progress_acks = READ_ONCE(acks->progress_acks);
	struct weft_segment segment;
	struct weft_ack ack = { .answered = acks->first_answered,
				.leaving = acks->leaving };

	/* This comes first, so that the Ack covers all that the timer was for. */
	hrtimer_try_to_cancel(&acks->delay.timer);
	/* Pairs with the release in weft_acks_rnr_nak(). */
	ack.rnr_nak.number = smp_load_acquire(&acks->rnr_naks);
	/* Pairs with the release in weft_acks_count(). */
	ack.accepted = smp_load_acquire(&acks->accepted);
	ack.rnr_nak.ready = READ_ONCE(acks->grants) == ack.rnr_nak.number;
	ack.rnr_nak.rnr_timer = rdmap->qp->attr.min_rnr_timer;
	weft_ack_encode(&ack, &segment);

	if (segment.stag == acks->sent_accepted &&
	    segment.offset == acks->sent_rnr &&
	    progress_acks == acks->sent_progress_acks)
		return;
	acks->first_answered = 0;
	WRITE_ONCE(acks->sent_accepted, segment.stag);
	acks->sent_rnr = segment.offset;
	acks->sent_progress_acks = progress_acks;
	weft_frame_whole(rdmap, &segment, NULL, 0);
}

/*
 * Goes back to the first WQE that the peer has not accepted. The peer has dropped
 * or lost everything from there on, so a partly framed message is abandoned. Of
 * a Write with immediate data, it may have accepted the Write alone, which is
 * then not repeated.
 */
static void rewind(struct weft_rdmap *rdmap)
{
	struct weft_transmitter *tx = &rdmap->tx;
	struct weft_sq *sq = &rdmap->qp->sq;

	tx->messages = weft_sq_rewind(sq, &tx->immediate_due);
	/* On UC that Write may have been an abandoned WQE's. */
	tx->immediate_due &= !weft_qp_is_uc(rdmap->qp);
	tx->weight = weft_sq_delivered_weight(sq);
	if (tx->source == WEFT_SOURCE_REQUEST)
		tx->source = WEFT_SOURCE_NONE;
}

static void begin_rnr_wait(struct weft_rdmap *rdmap, u8 rnr_timer)
{
	struct weft_acks *acks = &rdmap->acks;
	struct weft_qp *qp = rdmap->qp;
	/* Each of InfiniBand's retries also takes a round trip: add a jiffy. */
	unsigned long wait =
		qp->attr.rnr_retry *
		(usecs_to_jiffies(weft_rnr_timer_us(rnr_timer)) + 1);

	rewind(rdmap);
	if (weft_rdmap_reconnects(rdmap)) {
		acks->nak_weight = rdmap->tx.weight;
		acks->weight_limit = rdmap->tx.weight;
	}
	acks->rnr_waiting = true;
	acks->rnr_deadline = jiffies + wait;
	mod_delayed_work(weft_data_wq, &qp->retry_timer, wait);
}

/* Rewinds at a new RNR NAK, and frames a Resume once the peer has a receive. */
static void handle_rnr_nak(struct weft_rdmap *rdmap)
{
	struct weft_segment resume = { .opcode = WEFT_OP_RESUME };
	struct weft_acks *acks = &rdmap->acks;
	struct weft_rnr_nak rnr_nak = peer_rnr_nak(acks);

	if (rnr_nak.number == acks->resumes)
		return;
	if (!acks->rnr_waiting)
		begin_rnr_wait(rdmap, rnr_nak.rnr_timer);
	if (!rnr_nak.ready || !rdmap->qp->attr.rnr_retry)
		return;
	acks->rnr_waiting = false;
	WRITE_ONCE(acks->resumes, rnr_nak.number);
	weft_frame_whole(rdmap, &resume, NULL, 0);
}

/*
 * Starts a batch with an Ack and a Resume, if they are due. The batch is empty, so
 * both fit. A connection's first Ack is always sent, since it differs from the
 * zeroed sent_* fields. The peer may be waiting for that frame.
 */
void weft_acks_compose(struct weft_rdmap *rdmap)
{
	/* Pairs with the release in receive_first_frame(). */
	bool heard = smp_load_acquire(&rdmap->frame_received);

	/* A responder must not send first (RFC 5044 section 7.1.2, rule 4). */
	if (!rdmap->initiator && !heard)
		return;
	compose_ack(rdmap);
	if (!heard || rdmap->tx.state != WEFT_TX_RUNNING)
		return;
	/* The peer's first Ack has told what earlier connections delivered. */
	if (rdmap->acks.opening)
		rewind(rdmap);
	rdmap->acks.opening = false;
	handle_rnr_nak(rdmap);
}

/*
 * Whatever is in flight at an RNR NAK has to be sent again. So after one, no more
 * may be in flight than the peer has accepted since, or else a single WQE. The
 * waste is then no greater than the data, and the limit doubles in each round trip
 * that brings no further NAK.
 */
static bool within_limit(struct weft_rdmap *rdmap,
			 const struct weft_send_wqe *wqe)
{
	u64 weight = rdmap->tx.weight + weft_wqe_weight(wqe);
	struct weft_acks *acks = &rdmap->acks;
	struct weft_sq *sq = &rdmap->qp->sq;

	if (weight <= acks->weight_limit ||
	    weft_sq_all_acked(sq, rdmap->tx.messages))
		return true;
	acks->weight_limit = 2 * weft_sq_delivered_weight(sq) -
			     acks->nak_weight;
	return weight <= acks->weight_limit;
}

/*
 * Returns false if @wqe has to wait, in which case the QP is kicked when the
 * wait ends. Otherwise it may be sent, or failed if its status has been set.
 */
bool weft_acks_may_start(struct weft_rdmap *rdmap, struct weft_send_wqe *wqe)
{
	const struct ib_qp_attr *attr = &rdmap->qp->attr;
	const struct weft_acks *acks = &rdmap->acks;

	if (wqe->status)
		return true;
	/*
	 * Until its first frame, the peer may still drop this connection, and
	 * has not told where to go on from.
	 */
	if (acks->opening)
		return false;
	if (acks->rnr_waiting) {
		if (attr->rnr_retry != WEFT_RNR_RETRY_FOR_EVER &&
		    time_after_eq(jiffies, acks->rnr_deadline))
			wqe->status = IB_WC_RNR_RETRY_EXC_ERR;
		return wqe->status;
	}
	/*
	 * An RNR NAK rewinds the send queue, but a local WQE cannot be undone.
	 * So it runs only once all earlier messages are acknowledged. A REG_MR
	 * takes nothing away from those, and need not wait.
	 */
	if (weft_send_is_local(&wqe->entry))
		return wqe->entry.opcode == WEFT_WR_REG_MR ||
		       weft_sq_all_acked(&rdmap->qp->sq, rdmap->tx.messages);
	if (READ_ONCE(rdmap->qp->state) == IB_QPS_RTS &&
	    attr->sq_psn != acks->peer_receive_psn)
		wqe->status = IB_WC_RETRY_EXC_ERR;
	return wqe->status || within_limit(rdmap, wqe);
}
