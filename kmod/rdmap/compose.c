// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides which frame is sent next, and builds it in the transmitter's batch.
 * transmit.c calls weft_compose() once for each frame, or series of frames.
 */
#include "rdmap/private.h"
#include "rdmap/trace.h"

static bool frame_read(struct weft_rdmap *rdmap, struct weft_segment *segment,
		       const struct weft_read *read)
{
	u8 body[WEFT_READ_BODY];

	segment->opcode = WEFT_OP_READ;
	weft_read_encode(read, body);
	return weft_frame_whole(rdmap, segment, body, sizeof(body));
}

static bool frame_empty_write(struct weft_rdmap *rdmap, u64 offset)
{
	struct weft_segment segment = {
		.opcode = WEFT_OP_WRITE,
		.stag = WEFT_STAG_NOWHERE,
		.offset = offset,
	};

	return weft_frame_whole(rdmap, &segment, NULL, 0);
}

/*
 * Frames the initiator's ready-to-receive message (RFC 6581 section 9.2), with
 * weft's greeting. These are the first frames of the batch, so they always fit.
 */
static enum weft_progress compose_rtr(struct weft_rdmap *rdmap)
{
	u64 greeting = rdmap->settings->extensions ? WEFT_GREETING : 0;
	struct weft_segment segment = { .opcode = WEFT_OP_SEND };
	struct weft_read read = {
		.sink_stag = WEFT_STAG_NOWHERE,
		.source_stag = WEFT_STAG_NOWHERE,
		.source_offset = greeting,
	};

	if (rdmap->tx.rtr_due == WEFT_RTR_READ)
		frame_read(rdmap, &segment, &read);
	if (rdmap->tx.rtr_due == WEFT_RTR_SEND)
		weft_frame_whole(rdmap, &segment, NULL, 0);
	if (rdmap->tx.rtr_due == WEFT_RTR_WRITE ||
	    (rdmap->tx.rtr_due == WEFT_RTR_SEND && greeting))
		frame_empty_write(rdmap, greeting);
	rdmap->tx.rtr_due = WEFT_RTR_NONE;
	rdmap->tx.greeted = true;
	return WEFT_FRAMED;
}

static enum weft_progress compose_greeting(struct weft_rdmap *rdmap)
{
	rdmap->tx.greeted = frame_empty_write(rdmap, WEFT_GREETING);
	return rdmap->tx.greeted ? WEFT_FRAMED : WEFT_BUFFER_FULL;
}

static enum weft_progress compose_terminate(struct weft_rdmap *rdmap)
{
	struct weft_segment segment = { .opcode = WEFT_OP_TERMINATE };
	const struct weft_failure *failure = &rdmap->failure;

	if (!weft_frame_whole(rdmap, &segment, failure->body,
			      failure->body_length))
		return WEFT_BUFFER_FULL;
	weft_count(rdmap->link, WEFT_SENT_TERMINATES, 1);
	trace_weft_terminate(rdmap, failure->terminate.fault, false);
	weft_tx_enter(rdmap, WEFT_TX_SHUTDOWN);
	return WEFT_WAITING;
}

/*
 * Halts the transmitter and records @fault, so that conn/ starts a Terminate.
 * If the transmitter is terminating already, frames the recorded one instead.
 */
static enum weft_progress stop_sending(struct weft_rdmap *rdmap,
				       enum weft_fault fault, bool completed)
{
	if (!weft_tx_enter(rdmap, WEFT_TX_HALTED))
		return compose_terminate(rdmap);
	weft_rdmap_fault(rdmap, fault, NULL, completed);
	return WEFT_WAITING;
}

static enum weft_progress fail_request(struct weft_rdmap *rdmap,
				       struct weft_send_wqe *wqe,
				       enum ib_wc_status status)
{
	struct weft_sq *sq = &rdmap->qp->sq;

	wqe->status = status;
	if (!rdmap->acked)
		return stop_sending(rdmap, WEFT_FAULT_LOCAL, true);

	/*
	 * With Acks, the WQEs before this one must still succeed, so the
	 * connection ends only once they are complete. Until then, each run of
	 * the transmitter comes back here.
	 */
	rdmap->tx.source = WEFT_SOURCE_NONE;
	if (weft_sq_all_acked(sq, rdmap->tx.messages) &&
	    weft_sq_rd_atomic_below(sq, 1)) {
		weft_tx_enter(rdmap, WEFT_TX_HALTED);
		weft_rdmap_fail_wqe(rdmap, status);
	}
	return WEFT_WAITING;
}

/*
 * Our requests and our responses to the peer take turns, a whole message at a
 * time.
 */
static enum weft_progress finish_request(struct weft_rdmap *rdmap,
					 struct weft_send_wqe *wqe)
{
	wqe->message = rdmap->tx.messages;
	rdmap->tx.weight += weft_wqe_weight(wqe);
	weft_sq_advance(&rdmap->qp->sq);
	rdmap->tx.source = WEFT_SOURCE_NONE;
	rdmap->tx.responses_first = true;
	return WEFT_FRAMED;
}

static enum weft_progress finish_response(struct weft_rdmap *rdmap)
{
	weft_response_framed(rdmap);
	rdmap->tx.source = WEFT_SOURCE_NONE;
	rdmap->tx.responses_first = false;
	return WEFT_FRAMED;
}

static enum weft_progress
compose_atomic_response(struct weft_rdmap *rdmap,
			const struct weft_response *response)
{
	struct weft_segment segment = { .opcode = WEFT_OP_ATOMIC_RESPONSE };
	u8 body[WEFT_ATOMIC_RESPONSE_BODY];

	weft_put32(body, response->id);
	weft_put64(body + 4, response->original);
	if (!weft_frame_whole(rdmap, &segment, body, sizeof(body)))
		return WEFT_BUFFER_FULL;
	return finish_response(rdmap);
}

/*
 * A Read's source has become inaccessible after @done bytes. The Terminate
 * quotes what is left of the request (RFC 5040 section 4.8).
 */
static enum weft_progress fail_response(struct weft_rdmap *rdmap,
					const struct weft_response *response,
					u32 done, enum weft_denial denial)
{
	struct weft_read rest = response->read;

	rdmap->tx.responses_broken = true;
	if (!weft_tx_enter(rdmap, WEFT_TX_HALTED))
		return compose_terminate(rdmap);
	rest.sink_offset += done;
	rest.source_offset += done;
	rest.length -= done;
	weft_rdmap_fail_read(rdmap, weft_source_fault(denial), response->msn,
			     &rest);
	return WEFT_WAITING;
}

static enum weft_progress continue_response(struct weft_transmitter *tx,
					    u32 done)
{
	tx->source = WEFT_SOURCE_RESPONSE;
	tx->done = done;
	return WEFT_FRAMED;
}

static enum weft_progress compose_response(struct weft_rdmap *rdmap,
					   const struct weft_response *response)
{
	const struct weft_read *read = &response->read;
	struct weft_transmitter *tx = &rdmap->tx;
	u32 done = tx->source ? tx->done : 0;
	struct weft_segment segment = {
		.opcode = WEFT_OP_READ_RESPONSE,
		.stag = read->sink_stag,
		.offset = read->sink_offset + done,
	};
	struct weft_sge span = { read->source_offset + done,
				 read->length - done, read->source_stag };
	enum weft_denial denial = WEFT_GRANTED;
	u8 *payload;

	if (response->atomic)
		return compose_atomic_response(rdmap, response);

	if (weft_framer_wants_series(&tx->framer, span.length)) {
		u32 framed = weft_series_compose(rdmap, &segment, &span,
						 IB_ACCESS_REMOTE_READ,
						 span.length);

		if (framed)
			return continue_response(tx, done + framed);
	}
	payload = weft_frame_open(rdmap, &segment, span.length);
	if (!payload)
		return WEFT_BUFFER_FULL;
	if (segment.length)
		denial = weft_mem_copy(&rdmap->tx.mem, &span,
				       IB_ACCESS_REMOTE_READ, payload,
				       segment.length);
	if (denial)
		return fail_response(rdmap, response, done, denial);
	weft_frame_seal(rdmap, &segment);
	return segment.last ? finish_response(rdmap) :
			      continue_response(tx, done + segment.length);
}

/*
 * Gives the STag and offset to send for a Read or a Write. An empty one is
 * altered: RNICs refuse STag 0 even with no data, and a weft peer could take
 * the offset for a greeting.
 */
static void remote_target(const struct weft_send_wqe *wqe, u32 *stag,
			  u64 *offset)
{
	*stag = wqe->entry.rkey;
	*offset = wqe->entry.remote_addr;
	if (!wqe->length) {
		*stag = *stag ?: WEFT_STAG_NOWHERE;
		*offset = 0;
	}
}

static void describe(const struct weft_send_wqe *wqe,
		     struct weft_segment *segment)
{
	const struct weft_send_entry *entry = &wqe->entry;
	bool solicited = entry->flags & WEFT_SEND_SOLICITED;

	switch (entry->opcode) {
	case WEFT_WR_SEND:
		segment->opcode = solicited ? WEFT_OP_SEND_SE : WEFT_OP_SEND;
		break;
	case WEFT_WR_SEND_INV:
		segment->opcode = solicited ? WEFT_OP_SEND_SE_INV :
					      WEFT_OP_SEND_INV;
		segment->stag = entry->key;
		break;
	case WEFT_WR_SEND_IMM:
		segment->opcode = solicited ? WEFT_OP_SEND_SE_IMM :
					      WEFT_OP_SEND_IMM;
		segment->stag = be32_to_cpu(entry->imm);
		break;
	default:
		segment->opcode = WEFT_OP_WRITE;
		remote_target(wqe, &segment->stag, &segment->offset);
	}
}

/*
 * The immediate data of a Write is a message of its own, which follows the
 * Write (RFC 7306 section 6).
 */
static enum weft_progress compose_immediate(struct weft_rdmap *rdmap,
					    struct weft_send_wqe *wqe)
{
	struct weft_segment segment = {
		.opcode = wqe->entry.flags & WEFT_SEND_SOLICITED ?
				  WEFT_OP_IMMEDIATE_SE :
				  WEFT_OP_IMMEDIATE,
	};
	u8 body[WEFT_IMMEDIATE_BODY];

	weft_immediate_encode(wqe->entry.imm, body);
	if (!weft_frame_whole(rdmap, &segment, body, sizeof(body)))
		return WEFT_BUFFER_FULL;
	wqe->msn = segment.msn;
	rdmap->tx.immediate_due = false;
	return finish_request(rdmap, wqe);
}

/* Returns false if it has framed nothing. */
static bool compose_series(struct weft_rdmap *rdmap, struct weft_send_wqe *wqe,
			   struct weft_segment *segment)
{
	struct weft_transmitter *tx = &rdmap->tx;
	struct weft_sge span;
	u32 framed;

	if (wqe->entry.flags & WEFT_SEND_INLINE)
		return false;
	span = weft_cursor_span(&tx->cursor);
	framed = weft_series_compose(rdmap, segment, &span,
				     WEFT_ACCESS_LOCAL_READ,
				     wqe->length - tx->done);
	if (!framed)
		return false;
	wqe->msn = segment->msn;
	tx->source = WEFT_SOURCE_REQUEST;
	tx->done += framed;
	tx->cursor.offset += framed;
	return true;
}

static enum weft_progress compose_data(struct weft_rdmap *rdmap,
				       struct weft_send_wqe *wqe)
{
	const struct weft_send_entry *entry = &wqe->entry;
	struct weft_transmitter *tx = &rdmap->tx;
	struct weft_segment segment = {};
	u8 *payload;

	if (tx->immediate_due)
		return compose_immediate(rdmap, wqe);
	if (!tx->source) {
		tx->done = 0;
		tx->cursor = (struct weft_cursor){ .sge = entry->sge };
	}

	describe(wqe, &segment);
	segment.offset += tx->done;
	if (weft_framer_wants_series(&tx->framer, wqe->length - tx->done) &&
	    compose_series(rdmap, wqe, &segment))
		return WEFT_FRAMED;
	payload = weft_frame_open(rdmap, &segment, wqe->length - tx->done);
	if (!payload)
		return WEFT_BUFFER_FULL;
	if (entry->flags & WEFT_SEND_INLINE)
		memcpy(payload, (u8 *)entry->sge + tx->done, segment.length);
	else if (weft_mem_copy_list(&rdmap->tx.mem, &tx->cursor,
				    WEFT_ACCESS_LOCAL_READ, payload,
				    segment.length))
		return fail_request(rdmap, wqe, IB_WC_LOC_PROT_ERR);
	weft_frame_seal(rdmap, &segment);

	wqe->msn = segment.msn;
	tx->source = WEFT_SOURCE_REQUEST;
	tx->done += segment.length;
	tx->immediate_due = segment.last && entry->opcode == WEFT_WR_WRITE_IMM;
	return segment.last && !tx->immediate_due ? finish_request(rdmap, wqe) :
						    WEFT_FRAMED;
}

static bool frame_atomic(struct weft_rdmap *rdmap, struct weft_segment *segment,
			 const struct weft_send_entry *entry)
{
	struct weft_atomic atomic = {
		.opcode = WEFT_ATOMIC_FETCH_ADD,
		.id = rdmap->tx.next_msn[WEFT_QUEUE_REQUEST],
		.stag = entry->rkey,
		.offset = entry->remote_addr,
		.data = entry->atomic.compare_add,
		.compare_mask = U64_MAX,
	};
	u8 body[WEFT_ATOMIC_BODY];

	if (entry->opcode == WEFT_WR_CMP_SWAP) {
		atomic.opcode = WEFT_ATOMIC_CMP_SWAP;
		atomic.data = entry->atomic.swap;
		atomic.mask = U64_MAX;
		atomic.compare = entry->atomic.compare_add;
	}
	segment->opcode = WEFT_OP_ATOMIC;
	weft_atomic_encode(&atomic, body);
	return weft_frame_whole(rdmap, segment, body, sizeof(body));
}

/*
 * Frames a Read or an atomic request, unless the ORD, which they share, is used
 * up.
 */
static enum weft_progress compose_rd_atomic(struct weft_rdmap *rdmap,
					    struct weft_send_wqe *wqe)
{
	struct weft_read read = {
		.sink_stag = WEFT_STAG_READ_SINK,
		.length = wqe->length,
	};
	struct weft_sq *sq = &rdmap->qp->sq;
	bool atomic = weft_send_is_atomic(&wqe->entry);
	struct weft_segment segment = {};
	bool framed;
	u32 depth;

	if (!rdmap->agreed.ord)
		return fail_request(rdmap, wqe, IB_WC_LOC_QP_OP_ERR);
	/*
	 * A responder carries an atomic out when it arrives, but reads a Read's
	 * data only when it sends the response. So that an earlier Read cannot
	 * see this atomic's effect, wait for its response.
	 */
	depth = atomic && rdmap->tx.read_sent ? 1 : rdmap->agreed.ord;
	if (READ_ONCE(rdmap->rtr_outstanding) ||
	    !weft_sq_rd_atomic_below(sq, depth))
		return WEFT_WAITING;

	remote_target(wqe, &read.source_stag, &read.source_offset);
	framed = atomic ? frame_atomic(rdmap, &segment, &wqe->entry) :
			  frame_read(rdmap, &segment, &read);
	if (!framed)
		return WEFT_BUFFER_FULL;
	wqe->msn = segment.msn;
	rdmap->tx.read_sent = !atomic;
	weft_sq_add_rd_atomic(sq, wqe);
	return finish_request(rdmap, wqe);
}

static enum weft_progress run_local_wqe(struct weft_rdmap *rdmap,
					struct weft_send_wqe *wqe)
{
	if (!weft_qp_run_local_wqe(rdmap->qp, wqe))
		return fail_request(rdmap, wqe, IB_WC_MW_BIND_ERR);
	return finish_request(rdmap, wqe);
}

static enum weft_progress compose_send_imm(struct weft_rdmap *rdmap,
					   struct weft_send_wqe *wqe)
{
	/*
	 * The peer's greeting, which tells whether it supports this opcode,
	 * comes before the response to our ready-to-receive Read. Pairs with
	 * the release in end_read_response().
	 */
	if (smp_load_acquire(&rdmap->rtr_outstanding))
		return WEFT_WAITING;
	if (!(READ_ONCE(rdmap->features) & WEFT_FEATURE_SEND_IMM))
		return fail_request(rdmap, wqe, IB_WC_LOC_QP_OP_ERR);
	return compose_data(rdmap, wqe);
}

static enum weft_progress compose_request(struct weft_rdmap *rdmap)
{
	struct weft_sq *sq = &rdmap->qp->sq;
	struct weft_send_wqe *wqe = weft_sq_current(sq);
	const struct weft_send_entry *entry;

	if (!wqe)
		return WEFT_NO_WORK;
	if (IS_ERR(wqe))
		return stop_sending(rdmap, WEFT_FAULT_LOCAL, false);
	if (rdmap->tx.source)
		return compose_data(rdmap, wqe);
	if (rdmap->acked && !weft_acks_may_start(rdmap, wqe))
		return WEFT_WAITING;
	if (wqe->status)
		return fail_request(rdmap, wqe, wqe->status);

	entry = &wqe->entry;
	if (entry->flags & WEFT_SEND_FENCE && !weft_sq_rd_atomic_below(sq, 1))
		return WEFT_WAITING;
	if (entry->opcode == WEFT_WR_SEND_IMM)
		return compose_send_imm(rdmap, wqe);
	if (weft_send_has_payload(entry))
		return compose_data(rdmap, wqe);
	if (weft_send_is_read(entry) || weft_send_is_atomic(entry))
		return compose_rd_atomic(rdmap, wqe);
	return run_local_wqe(rdmap, wqe);
}

/*
 * Before the Terminate, answer the peer's earlier Reads. Otherwise the peer
 * would report one of those as the request that failed.
 */
static enum weft_progress compose_terminating(struct weft_rdmap *rdmap)
{
	struct weft_response *response = weft_response_due(rdmap);

	if (response && rdmap->tx.source != WEFT_SOURCE_REQUEST &&
	    !rdmap->tx.responses_broken)
		return compose_response(rdmap, response);
	return compose_terminate(rdmap);
}

enum weft_progress weft_compose(struct weft_rdmap *rdmap)
{
	struct weft_transmitter *tx = &rdmap->tx;
	struct weft_response *response;
	enum weft_progress progress;

	if (tx->state == WEFT_TX_HALTED)
		return WEFT_WAITING;
	if (tx->state == WEFT_TX_TERMINATING)
		return compose_terminating(rdmap);
	if (tx->source == WEFT_SOURCE_REQUEST)
		return compose_request(rdmap);
	if (tx->rtr_due)
		return compose_rtr(rdmap);
	/*
	 * A responder sends nothing until it has received a frame (RFC 5044
	 * section 7.1.2, rule 4). Pairs with the release in
	 * receive_first_frame().
	 */
	if (!rdmap->initiator && !smp_load_acquire(&rdmap->frame_received))
		return weft_sq_backlog(&rdmap->qp->sq) ? WEFT_WAITING :
							 WEFT_NO_WORK;
	/* No response is due yet. A WQE is only started, so that it can time out. */
	if (rdmap->acks.opening)
		return compose_request(rdmap);
	if (!tx->greeted && !tx->source && READ_ONCE(rdmap->peer_greeted))
		return compose_greeting(rdmap);

	response = weft_response_due(rdmap);
	if (response && (tx->source || tx->responses_first))
		return compose_response(rdmap, response);
	progress = compose_request(rdmap);
	if (response && progress >= WEFT_NO_WORK && tx->state != WEFT_TX_HALTED)
		return compose_response(rdmap, response);
	return progress;
}
