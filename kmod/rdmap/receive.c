// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The receiver: parses what the peer sends, and places it straight from the
 * stream's buffers into registered memory. conn/stream.c calls it from the
 * stream's events, often in softirq context.
 *
 * A frame may take a receive WQE, or get an RNR NAK, and its payload may be
 * placed, before its CRC has been checked. Completions, invalidation, atomics
 * and the last word of a Write wait for the CRC.
 */
#include "rdmap/private.h"
#include "rdmap/trace.h"

/* What an opcode does with a segment's header, its payload and its good CRC. */
struct handler {
	enum weft_fault (*begin)(struct weft_rdmap *rdmap);
	enum weft_fault (*place)(struct weft_rdmap *rdmap, void *data,
				 u32 length);
	enum weft_fault (*end)(struct weft_rdmap *rdmap);
};

static const struct weft_segment *segment_of(const struct weft_rdmap *rdmap)
{
	return &rdmap->rx.parser.segment;
}

static bool is_waiting(const struct weft_receiver *rx)
{
	return rx->recv_state == WEFT_RECV_WAITING_FOR_WQE;
}

static bool is_filling(const struct weft_receiver *rx)
{
	return rx->recv_state == WEFT_RECV_FILLING;
}

/*
 * A weft peer announces its extensions in the tagged offset of a zero-length
 * Read or Write. Records them if @offset is such a greeting.
 */
static void receive_greeting(struct weft_rdmap *rdmap, u64 offset)
{
	if (!rdmap->settings->extensions || rdmap->peer_greeted ||
	    !weft_is_greeting(offset))
		return;
	weft_rdmap_set_features(rdmap, offset);
	rdmap->rx.kick_due = true;
}

static enum weft_fault sink_fault(enum weft_denial denial)
{
	static const enum weft_fault faults[] = {
		[WEFT_DENIED_STAG] = WEFT_FAULT_SINK_STAG,
		[WEFT_DENIED_FOREIGN] = WEFT_FAULT_SINK_FOREIGN,
		[WEFT_DENIED_RIGHTS] = WEFT_FAULT_RIGHTS,
		[WEFT_DENIED_WRAP] = WEFT_FAULT_SINK_WRAP,
		[WEFT_DENIED_BOUNDS] = WEFT_FAULT_SINK_BOUNDS,
	};

	return faults[denial];
}

/*
 * Returns the last @left bytes of the memory that a tagged segment addresses.
 */
static struct weft_sge rest_of(const struct weft_segment *segment, u32 left)
{
	return (struct weft_sge){ segment->offset + segment->length - left,
				  left, segment->stag };
}

/*
 * Programs poll the last word of a Write to learn that all of it has arrived.
 * So these bytes are placed last, and only after the CRC has been checked.
 */
static u32 tail_length(const struct weft_segment *segment)
{
	return segment->last ? min_t(u32, segment->length, WEFT_WORD) : 0;
}

static enum weft_fault place_write(struct weft_rdmap *rdmap, void *data,
				   u32 length)
{
	const struct weft_segment *segment = segment_of(rdmap);
	u32 after = rdmap->rx.parser.payload_left;
	struct weft_sge span = rest_of(segment, after + length);
	u32 tail = tail_length(segment);

	if (!weft_rdmap_allows(rdmap, IB_ACCESS_REMOTE_WRITE))
		return WEFT_FAULT_RIGHTS;
	if (tail == WEFT_WORD && !after && length >= WEFT_WORD) {
		length -= WEFT_WORD;
		memcpy(rdmap->rx.tail, data + length, WEFT_WORD);
	} else if (after < tail) {
		u32 held = min(length, tail - after);

		length -= held;
		memcpy(rdmap->rx.tail + tail - after - held, data + length,
		       held);
	}
	if (!length)
		return WEFT_FAULT_NONE;
	return sink_fault(weft_mem_copy(&rdmap->rx.mem, &span,
					IB_ACCESS_REMOTE_WRITE, data, length));
}

static enum weft_fault end_write(struct weft_rdmap *rdmap)
{
	const struct weft_segment *segment = segment_of(rdmap);
	struct weft_sge span = rest_of(segment, tail_length(segment));
	struct weft_receiver *rx = &rdmap->rx;

	rx->write_length = segment->length +
			   (rx->in_write ? rx->write_length : 0);
	rx->in_write = !segment->last;
	if (!segment->length) {
		receive_greeting(rdmap, segment->offset);
		return WEFT_FAULT_NONE;
	}
	if (!segment->last)
		return WEFT_FAULT_NONE;
	WRITE_ONCE(rdmap->qp->coalesce.peer_sent, true);
	return sink_fault(weft_mem_finish_write(&rx->mem, &span, rx->tail));
}

static enum weft_fault end_read(struct weft_rdmap *rdmap)
{
	struct weft_read read;

	weft_read_decode(&read, rdmap->rx.parser.body);
	if (!read.length) {
		rdmap->rx.rtr_read_seen |= !rdmap->frame_received;
		receive_greeting(rdmap, read.source_offset);
	}
	return weft_respond_to_read(rdmap, &read);
}

static enum weft_fault end_atomic(struct weft_rdmap *rdmap)
{
	return weft_respond_to_atomic(rdmap, rdmap->rx.parser.body);
}

static enum weft_fault blame_request(struct weft_rdmap *rdmap,
				     enum ib_wc_status status,
				     enum weft_fault fault)
{
	rdmap->rx.read->status = status;
	rdmap->rx.completed = true;
	return fault;
}

/*
 * Finds the WQE that a response belongs to. Responses come in the order of
 * their requests (RFC 5040 section 5.5).
 */
static enum weft_fault find_request(struct weft_rdmap *rdmap, bool atomic)
{
	struct weft_receiver *rx = &rdmap->rx;

	if (!rx->read) {
		rx->read = weft_sq_oldest_rd_atomic(&rdmap->qp->sq);
		if (!rx->read)
			return WEFT_FAULT_OPCODE;
		rx->read_done = 0;
		rx->read_cursor = (struct weft_cursor){ rx->read->entry.sge };
	}
	if (weft_send_is_atomic(&rx->read->entry) != atomic)
		return blame_request(rdmap, IB_WC_BAD_RESP_ERR,
				     WEFT_FAULT_OPCODE);
	return WEFT_FAULT_NONE;
}

static enum weft_fault finish_request(struct weft_rdmap *rdmap)
{
	rdmap->rx.kick_due |= weft_sq_finish_rd_atomic(&rdmap->qp->sq,
						       rdmap->rx.read);
	rdmap->rx.read = NULL;
	rdmap->acks.answered++;
	return WEFT_FAULT_NONE;
}

static enum weft_fault begin_read_response(struct weft_rdmap *rdmap)
{
	const struct weft_segment *segment = segment_of(rdmap);
	struct weft_receiver *rx = &rdmap->rx;
	enum weft_fault fault;
	u32 left;

	if (rdmap->rtr_outstanding)
		return segment->length ? WEFT_FAULT_SINK_BOUNDS :
					 WEFT_FAULT_NONE;
	fault = find_request(rdmap, false);
	if (fault)
		return fault;

	/*
	 * An empty segment's STag and offset are not checked (RFC 5041 section
	 * 5.2).
	 */
	left = rx->read->length - rx->read_done;
	if (segment->length && segment->stag != WEFT_STAG_READ_SINK)
		fault = WEFT_FAULT_SINK_STAG;
	else if (segment->length &&
		 (segment->offset != rx->read_done || segment->length > left))
		fault = WEFT_FAULT_SINK_BOUNDS;
	else if (segment->last && segment->length != left)
		fault = WEFT_FAULT_MALFORMED;
	return fault ? blame_request(rdmap, IB_WC_BAD_RESP_ERR, fault) : fault;
}

static enum weft_fault place_response(struct weft_rdmap *rdmap, void *data,
				      u32 length)
{
	rdmap->rx.read_done += length;
	if (weft_mem_copy_list(&rdmap->rx.mem, &rdmap->rx.read_cursor,
			       IB_ACCESS_LOCAL_WRITE, data, length))
		return blame_request(rdmap, IB_WC_LOC_PROT_ERR,
				     WEFT_FAULT_LOCAL);
	return WEFT_FAULT_NONE;
}

static enum weft_fault end_read_response(struct weft_rdmap *rdmap)
{
	const struct weft_send_entry *entry;

	if (!segment_of(rdmap)->last)
		return WEFT_FAULT_NONE;
	if (rdmap->rtr_outstanding) {
		/* Pairs with compose_send_imm(). */
		smp_store_release(&rdmap->rtr_outstanding, false);
		rdmap->rx.kick_due = true;
		return WEFT_FAULT_NONE;
	}
	entry = &rdmap->rx.read->entry;
	if (entry->opcode == WEFT_WR_READ_INV &&
	    !weft_region_invalidate(&rdmap->qp->domain, entry->sge->lkey,
				    false))
		return blame_request(rdmap, IB_WC_LOC_PROT_ERR,
				     WEFT_FAULT_LOCAL);
	return finish_request(rdmap);
}

static enum weft_fault end_atomic_response(struct weft_rdmap *rdmap)
{
	const u8 *body = rdmap->rx.parser.body;
	u64 original = weft_get64(body + 4);
	enum weft_fault fault;

	fault = find_request(rdmap, true);
	if (fault)
		return fault;
	if (weft_get32(body) != rdmap->rx.read->msn)
		return blame_request(rdmap, IB_WC_BAD_RESP_ERR,
				     WEFT_FAULT_STREAM);
	return place_response(rdmap, &original, sizeof(original)) ?:
		       finish_request(rdmap);
}

static enum weft_fault blame_receive(struct weft_rdmap *rdmap,
				     enum ib_wc_status status,
				     enum weft_fault fault)
{
	rdmap->rx.receive_status = status;
	rdmap->rx.completed = true;
	return fault;
}

static void wake_waiter(struct weft_waiter *waiter)
{
	struct weft_rdmap *rdmap = container_of(waiter, typeof(*rdmap),
						rx.waiter);

	rdmap->stream->ops->resume(rdmap->stream);
}

static void wait_work(struct work_struct *work)
{
	struct weft_receiver *rx = container_of(work, typeof(*rx),
						wait_work.work);

	wake_waiter(&rx->waiter);
}

static void count_wait(struct weft_rdmap *rdmap)
{
	weft_count(rdmap->link, WEFT_RECEIVE_WAITS, 1);
	trace_weft_receive_wait(rdmap, segment_of(rdmap));
}

/*
 * A Send has found no receive WQE. Without Acks, stop reading the stream for a
 * while, and let TCP hold the peer back (RFC 5041 section 7.1). With Acks the
 * stream must keep moving, so drop the Send and answer with an RNR NAK.
 */
static enum weft_fault wait_for_receive(struct weft_rdmap *rdmap)
{
	struct weft_receiver *rx = &rdmap->rx;
	unsigned long now = jiffies;

	if (rdmap->acked) {
		count_wait(rdmap);
		weft_acks_rnr_nak(rdmap);
		return WEFT_FAULT_NONE;
	}
	if (!is_waiting(rx)) {
		rx->wait_until =
			now +
			msecs_to_jiffies(rdmap->settings->receive_wait_ms);
		count_wait(rdmap);
	}
	if (time_after_eq(now, rx->wait_until) ||
	    READ_ONCE(rdmap->rx_mode) != WEFT_RX_RUNNING) {
		rx->recv_state = WEFT_RECV_IDLE;
		weft_rq_leave(rdmap->qp->rq, &rx->waiter);
		return WEFT_FAULT_NO_BUFFER;
	}
	rx->recv_state = WEFT_RECV_WAITING_FOR_WQE;
	queue_delayed_work(weft_data_wq, &rx->wait_work, rx->wait_until - now);
	return WEFT_FAULT_NONE;
}

static enum weft_fault take_receive(struct weft_rdmap *rdmap)
{
	struct weft_receiver *rx = &rdmap->rx;
	enum weft_take take = weft_rq_take(rdmap->qp->rq, rx->rq_waiter,
					   rx->receive, &rx->receive_length);

	if (take == WEFT_TAKE_EMPTY)
		return wait_for_receive(rdmap);
	if (take == WEFT_TAKE_CORRUPT) {
		rx->recv_state = WEFT_RECV_IDLE;
		return WEFT_FAULT_LOCAL;
	}
	rx->recv_state = WEFT_RECV_FILLING;
	rx->receive_cursor = (struct weft_cursor){ rx->receive->sge };
	if (take == WEFT_TAKE_MALFORMED)
		return blame_receive(rdmap, IB_WC_LOC_QP_OP_ERR,
				     WEFT_FAULT_LOCAL);
	return WEFT_FAULT_NONE;
}

static bool is_rtr_send(const struct weft_rdmap *rdmap)
{
	const struct weft_segment *segment = segment_of(rdmap);

	return !rdmap->frame_received && !rdmap->initiator &&
	       rdmap->agreed.rtr == WEFT_RTR_SEND &&
	       segment->opcode == WEFT_OP_SEND && segment->last &&
	       !segment->length;
}

static enum weft_fault begin_send(struct weft_rdmap *rdmap)
{
	const struct weft_segment *segment = segment_of(rdmap);
	struct weft_receiver *rx = &rdmap->rx;

	if (!is_filling(rx)) {
		enum weft_fault fault = is_rtr_send(rdmap) ?
						WEFT_FAULT_NONE :
						take_receive(rdmap);

		if (fault || !is_filling(rx))
			return fault;
	}
	if (segment->offset + segment->length > rx->receive_length)
		return blame_receive(rdmap, IB_WC_LOC_LEN_ERR,
				     WEFT_FAULT_TOO_LONG);
	return WEFT_FAULT_NONE;
}

static enum weft_fault place_send(struct weft_rdmap *rdmap, void *data,
				  u32 length)
{
	struct weft_receiver *rx = &rdmap->rx;

	if (weft_mem_copy_list(&rx->receive_mem, &rx->receive_cursor,
			       IB_ACCESS_LOCAL_WRITE, data, length))
		return blame_receive(rdmap, IB_WC_LOC_PROT_ERR,
				     WEFT_FAULT_LOCAL);
	return WEFT_FAULT_NONE;
}

static enum weft_fault finish_receive(struct weft_rdmap *rdmap,
				      struct weft_cq_entry *completion)
{
	struct weft_qp *qp = rdmap->qp;

	completion->wr_id = rdmap->rx.receive->wr_id;
	rdmap->rx.recv_state = WEFT_RECV_IDLE;
	rdmap->rx.write_length = 0;
	WRITE_ONCE(qp->coalesce.peer_sent, true);
	weft_cq_add(qp->recv_cq, &qp->ibqp, completion,
		    weft_segment_is(segment_of(rdmap), WEFT_SOLICITS));
	return WEFT_FAULT_NONE;
}

static enum weft_fault end_send(struct weft_rdmap *rdmap)
{
	const struct weft_segment *segment = segment_of(rdmap);
	struct weft_cq_entry completion = {
		.opcode = IB_WC_RECV,
		.byte_len = segment->offset + segment->length,
	};

	if (!segment->last || !is_filling(&rdmap->rx))
		return WEFT_FAULT_NONE;
	if (weft_segment_is(segment, WEFT_INVALIDATES)) {
		if (!weft_region_invalidate(&rdmap->qp->domain, segment->stag,
					    true))
			return blame_receive(rdmap, IB_WC_LOC_ACCESS_ERR,
					     WEFT_FAULT_INVALIDATE);
		completion.flags = WEFT_WC_WITH_INV;
		completion.invalidated_key = segment->stag;
	} else if (weft_segment_is(segment, WEFT_IMMEDIATE_IN_HEADER)) {
		completion.flags = WEFT_WC_WITH_IMM;
		completion.imm = cpu_to_be32(segment->stag);
	}
	return finish_receive(rdmap, &completion);
}

/* An earlier connection may have taken the receive WQE for this message. */
static enum weft_fault begin_immediate(struct weft_rdmap *rdmap)
{
	return is_filling(&rdmap->rx) ? WEFT_FAULT_NONE : take_receive(rdmap);
}

static enum weft_fault end_immediate(struct weft_rdmap *rdmap)
{
	struct weft_cq_entry completion = {
		.opcode = IB_WC_RECV_RDMA_WITH_IMM,
		.flags = WEFT_WC_WITH_IMM,
		.byte_len = rdmap->rx.write_length,
		.imm = weft_immediate_decode(rdmap->rx.parser.body,
					     rdmap->settings->immediate),
	};

	return finish_receive(rdmap, &completion);
}

static enum weft_fault end_terminate(struct weft_rdmap *rdmap)
{
	rdmap->rx.broken = true;
	weft_rdmap_terminated(rdmap, rdmap->rx.parser.body,
			      min_t(u32, segment_of(rdmap)->length,
				    WEFT_MAX_BODY));
	return WEFT_FAULT_NONE;
}

#define SEND { begin_send, place_send, end_send }

static const struct handler handlers[WEFT_OPCODES] = {
	[WEFT_OP_WRITE] = { .place = place_write, .end = end_write },
	[WEFT_OP_READ] = { .end = end_read },
	[WEFT_OP_READ_RESPONSE] = { begin_read_response, place_response,
				    end_read_response },
	[WEFT_OP_SEND] = SEND,
	[WEFT_OP_SEND_INV] = SEND,
	[WEFT_OP_SEND_SE] = SEND,
	[WEFT_OP_SEND_SE_INV] = SEND,
	[WEFT_OP_TERMINATE] = { .end = end_terminate },
	[WEFT_OP_IMMEDIATE] = { .begin = begin_immediate,
				.end = end_immediate },
	[WEFT_OP_IMMEDIATE_SE] = { .begin = begin_immediate,
				   .end = end_immediate },
	[WEFT_OP_ATOMIC] = { .end = end_atomic },
	[WEFT_OP_ATOMIC_RESPONSE] = { .end = end_atomic_response },
	[WEFT_OP_SEND_IMM] = SEND,
	[WEFT_OP_SEND_SE_IMM] = SEND,
	[WEFT_OP_ACK] = { .end = weft_acks_receive_ack },
	[WEFT_OP_RESUME] = { .end = weft_acks_receive_resume },
};

/*
 * After an RNR NAK, all requests are dropped until the peer's Resume. The peer
 * then sends them again.
 */
static bool is_dropped(const struct weft_rdmap *rdmap)
{
	return unlikely(rdmap->acks.rnr_dropping) &&
	       weft_segment_is(segment_of(rdmap), WEFT_REQUESTS);
}

static void give_up(struct weft_rdmap *rdmap, enum weft_fault fault)
{
	rdmap->rx.broken = true;
	weft_count(rdmap->link, WEFT_CRC_ERRORS, fault == WEFT_FAULT_CRC);
	weft_rdmap_fault(rdmap, fault, &rdmap->rx.parser, rdmap->rx.completed);
}

static void receive_first_frame(struct weft_rdmap *rdmap)
{
	if (!rdmap->peer_greeted)
		weft_qp_allow_send_imm(rdmap->qp, false);
	/*
	 * Pairs with the acquire in weft_compose(), which must also see a
	 * greeting that came in this frame.
	 */
	smp_store_release(&rdmap->frame_received, true);
	rdmap->rx.kick_due |= !rdmap->initiator || rdmap->acked;
	if (!rdmap->initiator)
		rdmap->raise(rdmap, WEFT_EV_READY);
}

static inline void begin_segment(struct weft_rdmap *rdmap)
{
	const struct handler *handler = &handlers[segment_of(rdmap)->opcode];

	if (!is_dropped(rdmap))
		weft_parser_refuse(&rdmap->rx.parser, handler->begin(rdmap));
}

static void place_payload(struct weft_rdmap *rdmap,
			  const struct weft_input *input)
{
	const struct handler *handler = &handlers[segment_of(rdmap)->opcode];

	if (is_dropped(rdmap))
		return;
	weft_parser_refuse(&rdmap->rx.parser,
			   handler->place(rdmap, (void *)input->payload,
					  input->payload_length));
}

static void end_segment(struct weft_rdmap *rdmap)
{
	const struct weft_segment *segment = segment_of(rdmap);
	enum weft_fault fault = WEFT_FAULT_NONE;

	trace_weft_frame_received(rdmap, segment);
	if (weft_segment_is(segment, WEFT_CARRIES_DATA))
		weft_count(rdmap->link, WEFT_RECEIVED_BYTES, segment->length);
	weft_count(rdmap->link, WEFT_RECEIVED_MESSAGES, segment->last);

	if (!is_dropped(rdmap))
		fault = handlers[segment->opcode].end(rdmap);
	if (fault) {
		give_up(rdmap, fault);
		return;
	}
	if (rdmap->acked)
		weft_acks_count(rdmap);
	if (!rdmap->frame_received)
		receive_first_frame(rdmap);
}

/*
 * A frame that was dropped, or that has failed, has set up nothing that a series
 * could go on from.
 */
static inline void receive_series(struct weft_rdmap *rdmap,
				  struct weft_input *input)
{
	if (weft_parser_at_middle(&rdmap->rx.parser, input) &&
	    !rdmap->rx.broken && !is_dropped(rdmap))
		weft_series_receive(rdmap, input);
}

/*
 * Returns the bytes taken. They are fewer than @length only while a Send waits
 * for a receive WQE.
 */
u32 weft_receive(struct weft_rdmap *rdmap, const void *data, u32 length)
{
	struct weft_receiver *rx = &rdmap->rx;
	struct weft_input input = weft_parser_enter(&rx->parser, data, length);

	if (READ_ONCE(rdmap->rx_mode) == WEFT_RX_DISCARDING)
		return length;
	if (is_waiting(rx))
		begin_segment(rdmap);
	receive_series(rdmap, &input);
	while (input.left && !is_waiting(rx) && !rx->broken) {
		switch (weft_parser_step(&rx->parser, &input)) {
		case WEFT_STEP_MORE:
			break;
		case WEFT_STEP_BEGIN:
			begin_segment(rdmap);
			break;
		case WEFT_STEP_PAYLOAD:
			place_payload(rdmap, &input);
			break;
		case WEFT_STEP_END:
			end_segment(rdmap);
			receive_series(rdmap, &input);
			break;
		case WEFT_STEP_FAULT:
			give_up(rdmap, rx->parser.fault);
			break;
		}
	}
	weft_parser_leave(&rx->parser, &input);
	return rx->broken ? length : length - input.left;
}

/*
 * Follows a run of weft_receive() calls. Consumers and the transmitter are
 * woken here, once for the whole run.
 */
void weft_receive_done(struct weft_rdmap *rdmap)
{
	struct weft_qp *qp = rdmap->qp;

	if (rdmap->acked)
		weft_acks_receive_done(rdmap);
	if (rdmap->rx.kick_due) {
		rdmap->rx.kick_due = false;
		weft_qp_kick(qp);
	}
	weft_rdmap_notify(rdmap, qp->recv_cq);
	weft_rdmap_notify(rdmap, qp->sq.cq);
}

/* Would the stream's end, at this point, cut a message short unexpectedly? */
bool weft_receive_is_truncated(const struct weft_rdmap *rdmap)
{
	return !rdmap->rx.broken &&
	       READ_ONCE(rdmap->rx_mode) == WEFT_RX_RUNNING &&
	       !weft_parser_idle(&rdmap->rx.parser);
}

int weft_receive_init(struct weft_rdmap *rdmap)
{
	struct weft_receiver *rx = &rdmap->rx;
	struct weft_qp *qp = rdmap->qp;

	rx->receive = kmalloc(qp->rq->ring.stride, GFP_KERNEL);
	if (!rx->receive)
		return -ENOMEM;
	weft_parser_init(&rx->parser, rdmap->agreed.crc,
			 rdmap->agreed.receive_markers);
	for (int opcode = 0; opcode < WEFT_OPCODES; opcode++)
		rx->parser.no_begin |= !handlers[opcode].begin << opcode;
	rx->receive_status = IB_WC_WR_FLUSH_ERR;
	rx->mem.domain = qp->domain;
	rx->receive_mem.domain = qp->domain;
	rx->receive_mem.domain.pd = qp->rq->pd;
	if (rx->parser.crc) {
		weft_mem_sum_into(&rx->mem, &rx->parser.sum);
		weft_mem_sum_into(&rx->receive_mem, &rx->parser.sum);
	}
	INIT_LIST_HEAD(&rx->waiter.node);
	rx->waiter.wake = wake_waiter;
	rx->rq_waiter = weft_qp_is_uc(qp) ? NULL : &rx->waiter;
	INIT_DELAYED_WORK(&rx->wait_work, wait_work);
	return 0;
}

/*
 * Stops waiting for a receive WQE, and leaves a partly filled one for the QP to
 * complete. The stream is detached, but not yet released.
 */
void weft_receive_stop(struct weft_rdmap *rdmap)
{
	struct weft_receiver *rx = &rdmap->rx;
	struct weft_qp *qp = rdmap->qp;

	if (!rx->receive)
		return;
	weft_rq_leave(qp->rq, &rx->waiter);
	cancel_delayed_work_sync(&rx->wait_work);
	if (is_filling(rx)) {
		qp->partial_recv_status = rx->receive_status;
		qp->partial_recv_wr_id = rx->receive->wr_id;
	}
}
