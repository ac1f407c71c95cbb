// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Places what the peer sends, straight from the stream's buffers. Data may be
 * placed before its CRC is known. Nothing else happens until then.
 */
#include "conn/conn.h"
#include "conn/trace.h"

struct handler {
	enum weft_fault (*begin)(struct weft_conn *conn);
	enum weft_fault (*place)(struct weft_conn *conn, void *data,
				 u32 length);
	enum weft_fault (*end)(struct weft_conn *conn);
};

static const struct weft_segment *segment_of(const struct weft_conn *conn)
{
	return &conn->rx.parser.segment;
}

static void hear_greeting(struct weft_conn *conn, u64 offset)
{
	if (!conn->settings.extensions || conn->peer_greeted ||
	    !weft_is_greeting(offset))
		return;
	WRITE_ONCE(conn->features, offset & WEFT_FEATURES);
	WRITE_ONCE(conn->peer_greeted, true);
	conn->rx.parser.send_imm = true;
	conn->rx.kick_due = true;
	weft_qp_allow_send_imm(conn->qp, offset & WEFT_FEATURE_SEND_IMM);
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

/* The last @left bytes of the segment's span. */
static struct weft_sge rest_of(const struct weft_segment *segment, u32 left)
{
	return (struct weft_sge){ segment->offset + segment->length - left,
				  left, segment->stag };
}

/* Programs poll the end of a Write, so that waits for the rest and the CRC. */
static u32 tail_length(const struct weft_segment *segment)
{
	return segment->last ? min_t(u32, segment->length, WEFT_WORD) : 0;
}

static enum weft_fault place_write(struct weft_conn *conn, void *data,
				   u32 length)
{
	const struct weft_segment *segment = segment_of(conn);
	u32 after = conn->rx.parser.payload_left;
	struct weft_sge span = rest_of(segment, after + length);
	u32 tail = tail_length(segment);

	if (!weft_conn_allows(conn, IB_ACCESS_REMOTE_WRITE))
		return WEFT_FAULT_RIGHTS;
	if (after < tail) {
		u32 held = min(length, tail - after);

		length -= held;
		memcpy(conn->rx.tail + tail - after - held, data + length,
		       held);
	}
	if (!length)
		return WEFT_FAULT_NONE;
	return sink_fault(weft_mem_copy(&conn->rx.path, &span,
					IB_ACCESS_REMOTE_WRITE, data, length));
}

static enum weft_fault end_write(struct weft_conn *conn)
{
	const struct weft_segment *segment = segment_of(conn);
	struct weft_sge span = rest_of(segment, tail_length(segment));
	struct weft_receiver *rx = &conn->rx;

	rx->write_length = segment->length +
			   (rx->in_write ? rx->write_length : 0);
	rx->in_write = !segment->last;
	if (!segment->length) {
		hear_greeting(conn, segment->offset);
		return WEFT_FAULT_NONE;
	}
	if (!segment->last)
		return WEFT_FAULT_NONE;
	WRITE_ONCE(conn->qp->linger.peer_spoke, true);
	return sink_fault(weft_mem_finish_write(&rx->path, &span, rx->tail));
}

static enum weft_fault end_read(struct weft_conn *conn)
{
	struct weft_read read;

	weft_read_decode(&read, conn->rx.parser.body);
	if (!read.length) {
		conn->rx.rtr_read_seen |= !conn->heard;
		hear_greeting(conn, read.source_offset);
	}
	return weft_respond_to_read(conn, &read);
}

static enum weft_fault end_atomic(struct weft_conn *conn)
{
	return weft_respond_to_atomic(conn, conn->rx.parser.body);
}

static enum weft_fault blame_request(struct weft_conn *conn,
				     enum ib_wc_status status,
				     enum weft_fault fault)
{
	conn->rx.read->status = status;
	conn->rx.completed = true;
	return fault;
}

/* Responses come in the order of their requests: RFC 5040 section 5.5. */
static enum weft_fault find_request(struct weft_conn *conn, bool atomic)
{
	struct weft_receiver *rx = &conn->rx;

	if (!rx->read) {
		rx->read = weft_sq_oldest_unanswered(&conn->qp->sq);
		if (!rx->read)
			return WEFT_FAULT_OPCODE;
		rx->read_done = 0;
		rx->read_cursor = (struct weft_cursor){ rx->read->entry.sge };
	}
	if (weft_send_is_atomic(&rx->read->entry) != atomic)
		return blame_request(conn, IB_WC_BAD_RESP_ERR,
				     WEFT_FAULT_OPCODE);
	return WEFT_FAULT_NONE;
}

static enum weft_fault finish_request(struct weft_conn *conn)
{
	conn->rx.kick_due |= weft_sq_answered(&conn->qp->sq, conn->rx.read);
	conn->rx.read = NULL;
	return WEFT_FAULT_NONE;
}

static enum weft_fault begin_read_response(struct weft_conn *conn)
{
	const struct weft_segment *segment = segment_of(conn);
	struct weft_receiver *rx = &conn->rx;
	enum weft_fault fault;
	u32 left;

	if (conn->rtr_unanswered)
		return segment->length ? WEFT_FAULT_SINK_BOUNDS :
					 WEFT_FAULT_NONE;
	fault = find_request(conn, false);
	if (fault)
		return fault;

	/* RFC 5041 section 5.2: an empty segment's address means nothing. */
	left = rx->read->length - rx->read_done;
	if (segment->length && segment->stag != WEFT_STAG_READ_SINK)
		fault = WEFT_FAULT_SINK_STAG;
	else if (segment->length &&
		 (segment->offset != rx->read_done || segment->length > left))
		fault = WEFT_FAULT_SINK_BOUNDS;
	else if (segment->last && segment->length != left)
		fault = WEFT_FAULT_MALFORMED;
	return fault ? blame_request(conn, IB_WC_BAD_RESP_ERR, fault) : fault;
}

static enum weft_fault place_response(struct weft_conn *conn, void *data,
				      u32 length)
{
	conn->rx.read_done += length;
	if (weft_mem_copy_list(&conn->rx.path, &conn->rx.read_cursor,
			       IB_ACCESS_LOCAL_WRITE, data, length))
		return blame_request(conn, IB_WC_LOC_PROT_ERR,
				     WEFT_FAULT_LOCAL);
	return WEFT_FAULT_NONE;
}

static enum weft_fault end_read_response(struct weft_conn *conn)
{
	const struct weft_send_entry *entry;

	if (!segment_of(conn)->last)
		return WEFT_FAULT_NONE;
	if (conn->rtr_unanswered) {
		/* Pairs with compose_send_imm(). */
		smp_store_release(&conn->rtr_unanswered, false);
		conn->rx.kick_due = true;
		return WEFT_FAULT_NONE;
	}
	entry = &conn->rx.read->entry;
	if (entry->opcode == WEFT_WR_READ_INV &&
	    !weft_region_invalidate(&conn->qp->domain, entry->sge->lkey, false))
		return blame_request(conn, IB_WC_LOC_PROT_ERR,
				     WEFT_FAULT_LOCAL);
	return finish_request(conn);
}

static enum weft_fault end_atomic_response(struct weft_conn *conn)
{
	const u8 *body = conn->rx.parser.body;
	u64 original = weft_get64(body + 4);
	enum weft_fault fault;

	fault = find_request(conn, true);
	if (fault)
		return fault;
	if (weft_get32(body) != conn->rx.read->msn)
		return blame_request(conn, IB_WC_BAD_RESP_ERR,
				     WEFT_FAULT_STREAM);
	return place_response(conn, &original, sizeof(original)) ?:
		       finish_request(conn);
}

static enum weft_fault blame_receive(struct weft_conn *conn,
				     enum ib_wc_status status,
				     enum weft_fault fault)
{
	conn->rx.receive_status = status;
	conn->rx.completed = true;
	return fault;
}

static void wake_waiter(struct weft_waiter *waiter)
{
	struct weft_conn *conn = container_of(waiter, typeof(*conn), rx.waiter);

	conn->stream->ops->resume(conn->stream);
}

static void wait_work(struct work_struct *work)
{
	struct weft_receiver *rx = container_of(work, typeof(*rx),
						wait_work.work);

	wake_waiter(&rx->waiter);
}

static void count_wait(struct weft_conn *conn)
{
	weft_count(conn->link, WEFT_RECEIVE_WAITS, 1);
	trace_weft_receive_wait(conn, segment_of(conn));
}

/*
 * RFC 5041 section 7.1: stop reading, and let TCP hold the peer back. After a
 * rendezvous Acks must get through, so the peer is told to send it again.
 */
static enum weft_fault wait_for_receive(struct weft_conn *conn)
{
	struct weft_receiver *rx = &conn->rx;
	unsigned long now = jiffies;

	if (conn->rendezvous) {
		count_wait(conn);
		weft_acks_refuse(conn);
		return WEFT_FAULT_NONE;
	}
	if (!rx->waiting) {
		rx->wait_until =
			now + msecs_to_jiffies(conn->settings.receive_wait_ms);
		count_wait(conn);
	}
	rx->waiting = time_before(now, rx->wait_until) &&
		      !READ_ONCE(conn->closing);
	if (!rx->waiting) {
		weft_rq_leave(conn->qp->rq, &rx->waiter);
		return WEFT_FAULT_NO_BUFFER;
	}
	queue_delayed_work(weft_data_wq, &rx->wait_work, rx->wait_until - now);
	return WEFT_FAULT_NONE;
}

static enum weft_fault take_receive(struct weft_conn *conn)
{
	struct weft_receiver *rx = &conn->rx;
	enum weft_take take = weft_rq_take(conn->qp->rq, &rx->waiter,
					   rx->receive, &rx->receive_length);

	if (take == WEFT_TAKE_EMPTY)
		return wait_for_receive(conn);
	rx->waiting = false;
	if (take == WEFT_TAKE_CORRUPT)
		return WEFT_FAULT_LOCAL;
	rx->receiving = true;
	rx->receive_cursor = (struct weft_cursor){ rx->receive->sge };
	if (take == WEFT_TAKE_MALFORMED)
		return blame_receive(conn, IB_WC_LOC_QP_OP_ERR,
				     WEFT_FAULT_LOCAL);
	return WEFT_FAULT_NONE;
}

static bool is_rtr_send(const struct weft_conn *conn)
{
	const struct weft_segment *segment = segment_of(conn);

	return !conn->heard && !conn->initiator &&
	       conn->terms.rtr == WEFT_RTR_SEND &&
	       segment->opcode == WEFT_OP_SEND && segment->last &&
	       !segment->length;
}

static enum weft_fault begin_send(struct weft_conn *conn)
{
	const struct weft_segment *segment = segment_of(conn);
	struct weft_receiver *rx = &conn->rx;

	if (!rx->receiving) {
		enum weft_fault fault = is_rtr_send(conn) ? WEFT_FAULT_NONE :
							    take_receive(conn);

		if (fault || !rx->receiving)
			return fault;
	}
	if (segment->offset + segment->length > rx->receive_length)
		return blame_receive(conn, IB_WC_LOC_LEN_ERR,
				     WEFT_FAULT_TOO_LONG);
	return WEFT_FAULT_NONE;
}

static enum weft_fault place_send(struct weft_conn *conn, void *data,
				  u32 length)
{
	struct weft_receiver *rx = &conn->rx;

	if (weft_mem_copy_list(&rx->receive_path, &rx->receive_cursor,
			       IB_ACCESS_LOCAL_WRITE, data, length))
		return blame_receive(conn, IB_WC_LOC_PROT_ERR,
				     WEFT_FAULT_LOCAL);
	return WEFT_FAULT_NONE;
}

static enum weft_fault finish_receive(struct weft_conn *conn,
				      struct weft_cq_entry *completion)
{
	struct weft_qp *qp = conn->qp;

	completion->wr_id = conn->rx.receive->wr_id;
	conn->rx.receiving = false;
	conn->rx.write_length = 0;
	WRITE_ONCE(qp->linger.peer_spoke, true);
	weft_cq_add(qp->recv_cq, &qp->ibqp, completion,
		    weft_segment_is(segment_of(conn), WEFT_SOLICITS));
	return WEFT_FAULT_NONE;
}

static enum weft_fault end_send(struct weft_conn *conn)
{
	const struct weft_segment *segment = segment_of(conn);
	struct weft_cq_entry completion = {
		.opcode = IB_WC_RECV,
		.byte_len = segment->offset + segment->length,
	};

	if (!segment->last || !conn->rx.receiving)
		return WEFT_FAULT_NONE;
	if (weft_segment_is(segment, WEFT_INVALIDATES)) {
		if (!weft_region_invalidate(&conn->qp->domain, segment->stag,
					    true))
			return blame_receive(conn, IB_WC_LOC_ACCESS_ERR,
					     WEFT_FAULT_INVALIDATE);
		completion.flags = WEFT_WC_WITH_INV;
		completion.invalidated_key = segment->stag;
	} else if (weft_segment_is(segment, WEFT_IMMEDIATE_IN_HEADER)) {
		completion.flags = WEFT_WC_WITH_IMM;
		completion.imm = cpu_to_be32(segment->stag);
	}
	return finish_receive(conn, &completion);
}

static enum weft_fault end_immediate(struct weft_conn *conn)
{
	struct weft_cq_entry completion = {
		.opcode = IB_WC_RECV_RDMA_WITH_IMM,
		.flags = WEFT_WC_WITH_IMM,
		.byte_len = conn->rx.write_length,
		.imm = weft_immediate_decode(conn->rx.parser.body,
					     conn->settings.immediate),
	};

	return finish_receive(conn, &completion);
}

static enum weft_fault end_terminate(struct weft_conn *conn)
{
	conn->rx.broken = true;
	weft_conn_terminated(conn, conn->rx.parser.body,
			     min_t(u32, segment_of(conn)->length,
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
	[WEFT_OP_IMMEDIATE] = { .begin = take_receive, .end = end_immediate },
	[WEFT_OP_IMMEDIATE_SE] = { .begin = take_receive,
				   .end = end_immediate },
	[WEFT_OP_ATOMIC] = { .end = end_atomic },
	[WEFT_OP_ATOMIC_RESPONSE] = { .end = end_atomic_response },
	[WEFT_OP_SEND_IMM] = SEND,
	[WEFT_OP_SEND_SE_IMM] = SEND,
	[WEFT_OP_ACK] = { .end = weft_acks_hear_ack },
	[WEFT_OP_RESUME] = { .end = weft_acks_hear_resume },
};

/* From a refused request on, until the peer starts again with that one. */
static bool is_dropped(const struct weft_conn *conn)
{
	return unlikely(conn->acks.refusing) &&
	       weft_segment_is(segment_of(conn), WEFT_REQUESTS);
}

static void give_up(struct weft_conn *conn, enum weft_fault fault)
{
	conn->rx.broken = true;
	weft_count(conn->link, WEFT_CRC_ERRORS, fault == WEFT_FAULT_CRC);
	weft_conn_fault(conn, fault, &conn->rx.parser, conn->rx.completed);
}

static void hear_first_frame(struct weft_conn *conn)
{
	if (!conn->peer_greeted)
		weft_qp_allow_send_imm(conn->qp, false);
	/* Pairs with weft_compose(), which must see the greeting with it. */
	smp_store_release(&conn->heard, true);
	conn->rx.kick_due |= !conn->initiator || conn->rendezvous;
	if (!conn->initiator)
		weft_conn_raise(conn, WEFT_EV_READY);
}

static void begin_segment(struct weft_conn *conn)
{
	const struct handler *handler = &handlers[segment_of(conn)->opcode];

	if (handler->begin && !is_dropped(conn))
		weft_parser_refuse(&conn->rx.parser, handler->begin(conn));
}

static void place_payload(struct weft_conn *conn,
			  const struct weft_input *input)
{
	const struct handler *handler = &handlers[segment_of(conn)->opcode];

	if (is_dropped(conn))
		return;
	weft_parser_refuse(&conn->rx.parser,
			   handler->place(conn, (void *)input->payload,
					  input->payload_length));
}

static void end_segment(struct weft_conn *conn)
{
	const struct weft_segment *segment = segment_of(conn);
	enum weft_fault fault = WEFT_FAULT_NONE;

	trace_weft_frame_received(conn, segment);
	if (weft_segment_is(segment, WEFT_CARRIES_DATA))
		weft_count(conn->link, WEFT_RECEIVED_BYTES, segment->length);
	weft_count(conn->link, WEFT_RECEIVED_MESSAGES, segment->last);

	if (!is_dropped(conn))
		fault = handlers[segment->opcode].end(conn);
	if (fault) {
		give_up(conn, fault);
		return;
	}
	if (conn->rendezvous)
		weft_acks_count(conn);
	if (!conn->heard)
		hear_first_frame(conn);
}

/* Returns the bytes taken, which are fewer only while a Send has to wait. */
u32 weft_receive(struct weft_conn *conn, const void *data, u32 length)
{
	struct weft_input input = weft_input(data, length);
	struct weft_receiver *rx = &conn->rx;

	if (READ_ONCE(conn->deaf))
		return length;
	if (rx->waiting)
		begin_segment(conn);
	while (input.left && !rx->waiting && !rx->broken) {
		switch (weft_parser_step(&rx->parser, &input)) {
		case WEFT_STEP_MORE:
			break;
		case WEFT_STEP_BEGIN:
			begin_segment(conn);
			break;
		case WEFT_STEP_PAYLOAD:
			place_payload(conn, &input);
			break;
		case WEFT_STEP_END:
			end_segment(conn);
			break;
		case WEFT_STEP_FAULT:
			give_up(conn, rx->parser.fault);
			break;
		}
	}
	weft_parser_leave(&rx->parser, &input);
	return rx->broken ? length : length - input.left;
}

/* One wake-up for all that a run of data has brought about. */
void weft_receive_done(struct weft_conn *conn)
{
	struct weft_qp *qp = conn->qp;

	if (conn->rendezvous)
		weft_acks_receive_done(conn);
	if (conn->rx.kick_due) {
		conn->rx.kick_due = false;
		weft_qp_kick(qp);
	}
	weft_conn_notify(conn, qp->recv_cq);
	weft_conn_notify(conn, qp->sq.cq);
}

int weft_receive_init(struct weft_conn *conn)
{
	struct weft_receiver *rx = &conn->rx;
	struct weft_qp *qp = conn->qp;

	rx->receive = kmalloc(qp->rq->ring.stride, GFP_KERNEL);
	if (!rx->receive)
		return -ENOMEM;
	weft_parser_init(&rx->parser, conn->terms.crc,
			 conn->terms.receive_markers);
	rx->receive_status = IB_WC_WR_FLUSH_ERR;
	rx->path.domain = qp->domain;
	rx->receive_path.domain = qp->domain;
	rx->receive_path.domain.pd = qp->rq->pd;
	INIT_LIST_HEAD(&rx->waiter.node);
	rx->waiter.wake = conn->rendezvous ? weft_acks_grant : wake_waiter;
	INIT_DELAYED_WORK(&rx->wait_work, wait_work);
	return 0;
}

/* The stream is detached, but not yet released. */
void weft_receive_stop(struct weft_conn *conn)
{
	struct weft_receiver *rx = &conn->rx;
	struct weft_qp *qp = conn->qp;

	if (!rx->receive)
		return;
	weft_rq_leave(qp->rq, &rx->waiter);
	cancel_delayed_work_sync(&rx->wait_work);
	if (rx->receiving) {
		qp->cut_status = rx->receive_status;
		qp->cut_wr_id = rx->receive->wr_id;
	}
}
