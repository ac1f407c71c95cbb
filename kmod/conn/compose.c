// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Decides what the next frame is, and builds it. */
#include "conn/conn.h"
#include "conn/trace.h"

static void seal(struct weft_conn *conn, struct weft_segment *segment)
{
	struct weft_transmitter *tx = &conn->tx;

	if (weft_segment_is(segment, WEFT_UNTAGGED)) {
		u32 *msn = &tx->next_msn[weft_opcodes[segment->opcode].queue];

		segment->msn = *msn;
		*msn += segment->last;
	}
	if (weft_segment_is(segment, WEFT_REQUESTS))
		tx->messages += segment->last;
	weft_framer_seal(&tx->framer, segment);
	if (weft_segment_is(segment, WEFT_CARRIES_DATA))
		weft_count(conn->link, WEFT_SENT_BYTES, segment->length);
	weft_count(conn->link, WEFT_SENT_MESSAGES, segment->last);
	trace_weft_frame_sent(conn, segment);
}

/* For the messages that always fit in one frame. */
bool weft_compose_whole(struct weft_conn *conn, struct weft_segment *segment,
			const void *body, u32 length)
{
	u8 *payload = weft_framer_open(&conn->tx.framer, segment, length);

	if (!payload)
		return false;
	if (length)
		memcpy(payload, body, length);
	seal(conn, segment);
	return true;
}

static bool frame_read(struct weft_conn *conn, struct weft_segment *segment,
		       const struct weft_read *read)
{
	u8 body[WEFT_READ_BODY];

	segment->opcode = WEFT_OP_READ;
	weft_read_encode(read, body);
	return weft_compose_whole(conn, segment, body, sizeof(body));
}

static bool frame_empty_write(struct weft_conn *conn, u64 offset)
{
	struct weft_segment segment = {
		.opcode = WEFT_OP_WRITE,
		.stag = WEFT_STAG_NOWHERE,
		.offset = offset,
	};

	return weft_compose_whole(conn, &segment, NULL, 0);
}

/* RFC 6581 section 9.2. The buffer is empty, so there is room. */
static enum weft_progress compose_rtr(struct weft_conn *conn)
{
	u64 greeting = conn->settings.extensions ? WEFT_GREETING : 0;
	struct weft_segment segment = { .opcode = WEFT_OP_SEND };
	struct weft_read read = {
		.sink_stag = WEFT_STAG_NOWHERE,
		.source_stag = WEFT_STAG_NOWHERE,
		.source_offset = greeting,
	};

	if (conn->tx.rtr_due == WEFT_RTR_READ)
		frame_read(conn, &segment, &read);
	if (conn->tx.rtr_due == WEFT_RTR_SEND)
		weft_compose_whole(conn, &segment, NULL, 0);
	if (conn->tx.rtr_due == WEFT_RTR_WRITE ||
	    (conn->tx.rtr_due == WEFT_RTR_SEND && greeting))
		frame_empty_write(conn, greeting);
	conn->tx.rtr_due = WEFT_RTR_NONE;
	conn->tx.greeted = true;
	return WEFT_FRAMED;
}

static enum weft_progress compose_greeting(struct weft_conn *conn)
{
	conn->tx.greeted = frame_empty_write(conn, WEFT_GREETING);
	return conn->tx.greeted ? WEFT_FRAMED : WEFT_BUFFER_FULL;
}

static enum weft_progress compose_terminate(struct weft_conn *conn)
{
	struct weft_segment segment = { .opcode = WEFT_OP_TERMINATE };
	const struct weft_failure *failure = &conn->failure;

	if (!weft_compose_whole(conn, &segment, failure->body,
				failure->body_length))
		return WEFT_BUFFER_FULL;
	weft_count(conn->link, WEFT_SENT_TERMINATES, 1);
	trace_weft_terminate(conn, failure->terminate.fault, false);
	conn->tx.goal = WEFT_GOAL_SHUTDOWN;
	return WEFT_WAITING;
}

static enum weft_progress stop_sending(struct weft_conn *conn,
				       enum weft_fault fault, bool completed)
{
	if (conn->tx.goal == WEFT_GOAL_TERMINATE)
		return compose_terminate(conn);
	conn->tx.goal = WEFT_GOAL_HALTED;
	weft_conn_fault(conn, fault, NULL, completed);
	return WEFT_WAITING;
}

static enum weft_progress fail_request(struct weft_conn *conn,
				       struct weft_request *request,
				       enum ib_wc_status status)
{
	struct weft_sq *sq = &conn->qp->sq;

	request->status = status;
	if (!conn->rendezvous)
		return stop_sending(conn, WEFT_FAULT_LOCAL, true);

	/* Those before it are to succeed. It comes back here when they have. */
	conn->tx.source = WEFT_SOURCE_NONE;
	if (weft_sq_has_accepted(sq, conn->tx.messages) &&
	    weft_sq_unanswered_below(sq, 1)) {
		conn->tx.goal = WEFT_GOAL_HALTED;
		weft_conn_give_up(conn, status);
	}
	return WEFT_WAITING;
}

/* Requests and responses take turns, a message at a time. */
static enum weft_progress finish_request(struct weft_conn *conn,
					 struct weft_request *request)
{
	request->message = conn->tx.messages;
	weft_sq_advance(&conn->qp->sq);
	conn->tx.source = WEFT_SOURCE_NONE;
	conn->tx.responses_first = true;
	return WEFT_FRAMED;
}

static enum weft_progress finish_response(struct weft_conn *conn)
{
	weft_response_framed(conn);
	conn->tx.source = WEFT_SOURCE_NONE;
	conn->tx.responses_first = false;
	return WEFT_FRAMED;
}

static enum weft_progress
compose_atomic_response(struct weft_conn *conn,
			const struct weft_response *response)
{
	struct weft_segment segment = { .opcode = WEFT_OP_ATOMIC_RESPONSE };
	u8 body[WEFT_ATOMIC_RESPONSE_BODY];

	weft_put32(body, response->id);
	weft_put64(body + 4, response->original);
	if (!weft_compose_whole(conn, &segment, body, sizeof(body)))
		return WEFT_BUFFER_FULL;
	return finish_response(conn);
}

/* RFC 5040 section 4.8: the Terminate quotes what is left of the request. */
static enum weft_progress fail_response(struct weft_conn *conn,
					const struct weft_response *response,
					u32 done, enum weft_denial denial)
{
	struct weft_read rest = response->read;

	conn->tx.responses_broken = true;
	if (conn->tx.goal == WEFT_GOAL_TERMINATE)
		return compose_terminate(conn);
	conn->tx.goal = WEFT_GOAL_HALTED;
	rest.sink_offset += done;
	rest.source_offset += done;
	rest.length -= done;
	weft_conn_fail_read(conn, weft_source_fault(denial), response->msn,
			    &rest);
	return WEFT_WAITING;
}

static enum weft_progress compose_response(struct weft_conn *conn,
					   const struct weft_response *response)
{
	const struct weft_read *read = &response->read;
	struct weft_transmitter *tx = &conn->tx;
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
		return compose_atomic_response(conn, response);

	payload = weft_framer_open(&tx->framer, &segment, span.length);
	if (!payload)
		return WEFT_BUFFER_FULL;
	if (segment.length)
		denial = weft_mem_copy(&conn->tx.path, &span,
				       IB_ACCESS_REMOTE_READ, payload,
				       segment.length);
	if (denial)
		return fail_response(conn, response, done, denial);
	seal(conn, &segment);
	tx->source = WEFT_SOURCE_RESPONSE;
	tx->done = done + segment.length;
	return segment.last ? finish_response(conn) : WEFT_FRAMED;
}

/* RNICs refuse STag 0 even with no data, and an offset could be a greeting. */
static void aim(const struct weft_request *request, u32 *stag, u64 *offset)
{
	*stag = request->entry.rkey;
	*offset = request->entry.remote_addr;
	if (!request->length) {
		*stag = *stag ?: WEFT_STAG_NOWHERE;
		*offset = 0;
	}
}

static void describe(const struct weft_request *request,
		     struct weft_segment *segment)
{
	const struct weft_send_entry *entry = &request->entry;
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
		aim(request, &segment->stag, &segment->offset);
	}
}

/* RFC 7306 section 6: a message of its own, behind the Write. */
static enum weft_progress compose_immediate(struct weft_conn *conn,
					    struct weft_request *request)
{
	struct weft_segment segment = {
		.opcode = request->entry.flags & WEFT_SEND_SOLICITED ?
				  WEFT_OP_IMMEDIATE_SE :
				  WEFT_OP_IMMEDIATE,
	};
	u8 body[WEFT_IMMEDIATE_BODY];

	weft_immediate_encode(request->entry.imm, body);
	if (!weft_compose_whole(conn, &segment, body, sizeof(body)))
		return WEFT_BUFFER_FULL;
	request->msn = segment.msn;
	conn->tx.immediate_due = false;
	return finish_request(conn, request);
}

static enum weft_progress compose_data(struct weft_conn *conn,
				       struct weft_request *request)
{
	const struct weft_send_entry *entry = &request->entry;
	struct weft_transmitter *tx = &conn->tx;
	struct weft_segment segment = {};
	u8 *payload;

	if (tx->immediate_due)
		return compose_immediate(conn, request);
	if (!tx->source) {
		tx->done = 0;
		tx->cursor = (struct weft_cursor){ .sge = entry->sge };
	}

	describe(request, &segment);
	segment.offset += tx->done;
	payload = weft_framer_open(&tx->framer, &segment,
				   request->length - tx->done);
	if (!payload)
		return WEFT_BUFFER_FULL;
	if (entry->flags & WEFT_SEND_INLINE)
		memcpy(payload, (u8 *)entry->sge + tx->done, segment.length);
	else if (weft_mem_copy_list(&conn->tx.path, &tx->cursor,
				    WEFT_ACCESS_LOCAL_READ, payload,
				    segment.length))
		return fail_request(conn, request, IB_WC_LOC_PROT_ERR);
	seal(conn, &segment);

	request->msn = segment.msn;
	tx->source = WEFT_SOURCE_REQUEST;
	tx->done += segment.length;
	tx->immediate_due = segment.last && entry->opcode == WEFT_WR_WRITE_IMM;
	return segment.last && !tx->immediate_due ?
		       finish_request(conn, request) :
		       WEFT_FRAMED;
}

static bool frame_atomic(struct weft_conn *conn, struct weft_segment *segment,
			 const struct weft_send_entry *entry)
{
	struct weft_atomic atomic = {
		.opcode = WEFT_ATOMIC_FETCH_ADD,
		.id = conn->tx.next_msn[WEFT_QUEUE_REQUEST],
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
	return weft_compose_whole(conn, segment, body, sizeof(body));
}

/* Reads and atomics, which share the ORD. */
static enum weft_progress compose_question(struct weft_conn *conn,
					   struct weft_request *request)
{
	struct weft_read read = {
		.sink_stag = WEFT_STAG_READ_SINK,
		.length = request->length,
	};
	struct weft_sq *sq = &conn->qp->sq;
	bool atomic = weft_send_is_atomic(&request->entry);
	struct weft_segment segment = {};
	bool framed;
	u32 depth;

	if (!conn->terms.ord)
		return fail_request(conn, request, IB_WC_LOC_QP_OP_ERR);
	/* A responder carries an atomic out at once, but reads when it answers. */
	depth = atomic && conn->tx.read_asked ? 1 : conn->terms.ord;
	if (READ_ONCE(conn->rtr_unanswered) ||
	    !weft_sq_unanswered_below(sq, depth))
		return WEFT_WAITING;

	aim(request, &read.source_stag, &read.source_offset);
	framed = atomic ? frame_atomic(conn, &segment, &request->entry) :
			  frame_read(conn, &segment, &read);
	if (!framed)
		return WEFT_BUFFER_FULL;
	request->msn = segment.msn;
	conn->tx.read_asked = !atomic;
	weft_sq_asked(sq, request);
	return finish_request(conn, request);
}

static enum weft_progress run_locally(struct weft_conn *conn,
				      struct weft_request *request)
{
	if (!weft_qp_run_locally(conn->qp, &request->entry))
		return fail_request(conn, request, IB_WC_MW_BIND_ERR);
	return finish_request(conn, request);
}

static enum weft_progress compose_send_imm(struct weft_conn *conn,
					   struct weft_request *request)
{
	/* Pairs with the receiver: a greeting comes before that response. */
	if (smp_load_acquire(&conn->rtr_unanswered))
		return WEFT_WAITING;
	if (!(READ_ONCE(conn->features) & WEFT_FEATURE_SEND_IMM))
		return fail_request(conn, request, IB_WC_LOC_QP_OP_ERR);
	return compose_data(conn, request);
}

static enum weft_progress compose_request(struct weft_conn *conn)
{
	struct weft_sq *sq = &conn->qp->sq;
	struct weft_request *request = weft_sq_current(sq);
	const struct weft_send_entry *entry;

	if (!request)
		return WEFT_NO_WORK;
	if (IS_ERR(request))
		return stop_sending(conn, WEFT_FAULT_LOCAL, false);
	if (conn->tx.source)
		return compose_data(conn, request);
	if (conn->rendezvous && !weft_acks_may_start(conn, request))
		return WEFT_WAITING;
	if (request->status)
		return fail_request(conn, request, request->status);

	entry = &request->entry;
	if (entry->flags & WEFT_SEND_FENCE && !weft_sq_unanswered_below(sq, 1))
		return WEFT_WAITING;
	if (entry->opcode == WEFT_WR_SEND_IMM)
		return compose_send_imm(conn, request);
	if (weft_send_has_payload(entry))
		return compose_data(conn, request);
	if (weft_send_is_read(entry) || weft_send_is_atomic(entry))
		return compose_question(conn, request);
	return run_locally(conn, request);
}

/* Earlier Reads are answered first, so that the right one gets the blame. */
static enum weft_progress compose_last_words(struct weft_conn *conn)
{
	struct weft_response *response = weft_response_due(conn);

	if (response && conn->tx.source != WEFT_SOURCE_REQUEST &&
	    !conn->tx.responses_broken)
		return compose_response(conn, response);
	return compose_terminate(conn);
}

enum weft_progress weft_compose(struct weft_conn *conn)
{
	struct weft_transmitter *tx = &conn->tx;
	struct weft_response *response;
	enum weft_progress progress;

	if (tx->goal == WEFT_GOAL_HALTED)
		return WEFT_WAITING;
	if (tx->goal == WEFT_GOAL_TERMINATE)
		return compose_last_words(conn);
	if (tx->source == WEFT_SOURCE_REQUEST)
		return compose_request(conn);
	if (tx->rtr_due)
		return compose_rtr(conn);
	/* RFC 5044 section 7.1.2, rule 4. Pairs with the receiver's release. */
	if (!conn->initiator && !smp_load_acquire(&conn->heard))
		return weft_sq_backlog(&conn->qp->sq) ? WEFT_WAITING :
							WEFT_NO_WORK;
	if (!tx->greeted && !tx->source && READ_ONCE(conn->peer_greeted))
		return compose_greeting(conn);

	response = weft_response_due(conn);
	if (response && (tx->source || tx->responses_first))
		return compose_response(conn, response);
	progress = compose_request(conn);
	if (response && progress >= WEFT_NO_WORK &&
	    tx->goal != WEFT_GOAL_HALTED)
		return compose_response(conn, response);
	return progress;
}
