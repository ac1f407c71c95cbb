// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tells the consumer, the QP and the operator how a connection has fared. */
#include "conn/rendezvous.h"
#include "conn/trace.h"

/* Only the first failure counts: the others follow from it. */
static bool record(struct weft_conn *conn, const struct weft_failure *failure)
{
	bool first;

	spin_lock_bh(&conn->failure_lock);
	first = !conn->failure.error;
	if (first)
		conn->failure = *failure;
	spin_unlock_bh(&conn->failure_lock);
	return first;
}

void weft_conn_note(struct weft_conn *conn, int error, const char *cause)
{
	record(conn, &(struct weft_failure){ .error = error, .cause = cause });
}

void weft_conn_break(struct weft_conn *conn, int error, const char *cause)
{
	weft_conn_note(conn, error, cause);
	weft_conn_raise(conn, WEFT_EV_BROKEN);
}

/* As on InfiniBand, the peer is not told that a request of ours has failed. */
void weft_conn_give_up(struct weft_conn *conn, enum ib_wc_status status)
{
	struct weft_failure failure = { .error = -EIO, .completed = true };

	if (status == IB_WC_RNR_RETRY_EXC_ERR)
		failure.cause = "the peer posted no receive in time";
	else if (status == IB_WC_RETRY_EXC_ERR)
		failure.cause = "the peer expects another PSN";
	else
		failure.cause = ib_wc_status_msg(status);
	record(conn, &failure);
	weft_conn_raise(conn, WEFT_EV_BROKEN);
}

static void terminate(struct weft_conn *conn, enum weft_fault fault,
		      const u8 *fpdu, const u8 *read_body, bool completed)
{
	struct weft_failure failure = {
		.error = -EPROTO,
		.terminate.fault = fault,
		.completed = completed,
	};

	failure.body_length = weft_terminate_encode(fault, fpdu, read_body,
						    failure.body);
	if (record(conn, &failure))
		weft_conn_raise(conn, WEFT_EV_FAULT);
}

/* Ends the connection with a Terminate, which quotes @culprit's frame if any. */
void weft_conn_fault(struct weft_conn *conn, enum weft_fault fault,
		     const struct weft_parser *culprit, bool completed)
{
	bool read = culprit && culprit->segment.opcode == WEFT_OP_READ;

	terminate(conn, fault, culprit ? culprit->header : NULL,
		  read ? culprit->body : NULL, completed);
}

/* The same, for a Read whose frame has long gone. */
void weft_conn_fail_read(struct weft_conn *conn, enum weft_fault fault, u32 msn,
			 const struct weft_read *rest)
{
	struct weft_segment request = { .opcode = WEFT_OP_READ,
					.last = true,
					.msn = msn };
	u8 fpdu[WEFT_FPDU_LENGTH_FIELD + WEFT_UNTAGGED_HEADER];
	u8 body[WEFT_READ_BODY];

	weft_put16(fpdu, WEFT_UNTAGGED_HEADER + WEFT_READ_BODY);
	weft_segment_encode(&request, fpdu + WEFT_FPDU_LENGTH_FIELD);
	weft_read_encode(rest, body);
	terminate(conn, fault, fpdu, body, false);
}

void weft_conn_terminated(struct weft_conn *conn, const u8 *body, u32 length)
{
	struct weft_failure failure = { .error = -EPROTO, .from_peer = true };

	weft_terminate_decode(&failure.terminate, body, length);
	weft_count(conn->link, WEFT_RECEIVED_TERMINATES, 1);
	trace_weft_terminate(conn, failure.terminate.fault, true);
	record(conn, &failure);
	weft_conn_raise(conn, WEFT_EV_TERMINATED);
}

void weft_conn_notify(struct weft_conn *conn, struct weft_cq *cq)
{
	if (!weft_cq_notify(cq))
		weft_conn_break(conn, -EOVERFLOW, "a completion queue overran");
}

/* Oriented as on InfiniBand: @ird is what the consumer may have outstanding. */
static int upcall(struct weft_conn *conn, enum iw_cm_event_type type,
		  int status, bool with_data)
{
	const struct weft_start *peer = &conn->handshake.peer;
	struct iw_cm_event event = {
		.event = type,
		.status = status,
		.local_addr = conn->local,
		.remote_addr = conn->remote,
		.ird = conn->terms.ord,
		.ord = conn->terms.ird,
	};

	if (with_data && peer->data_length) {
		event.private_data = (void *)peer->data;
		event.private_data_len = min_t(u32, peer->data_length, U8_MAX);
	}
	return conn->cm_id->event_handler(conn->cm_id, &event);
}

/* Fails only if iw_cm cannot copy the private data. */
int weft_report_up(struct weft_conn *conn)
{
	int err = 0;

	if (conn->rendezvous)
		weft_rendezvous_met(conn->qp);
	else if (conn->initiator)
		err = upcall(conn, IW_CM_EVENT_CONNECT_REPLY, 0, true);
	else
		err = upcall(conn, IW_CM_EVENT_ESTABLISHED, 0, false);
	conn->announced = !err;
	weft_count(conn->link, conn->initiator ? WEFT_CONNECTS : WEFT_ACCEPTS,
		   !err);
	return err;
}

/* The last upcall. iw_cm has a BUG() for each one out of turn. */
void weft_report_down(struct weft_conn *conn)
{
	int error = conn->failure.error;

	if (conn->announced) {
		if (!error)
			upcall(conn, IW_CM_EVENT_DISCONNECT, 0, false);
		upcall(conn, IW_CM_EVENT_CLOSE, 0, false);
	} else if (upcall(conn, IW_CM_EVENT_CONNECT_REPLY, error,
			  conn->handshake.finished &&
				  conn->handshake.peer.reject)) {
		/* The id cannot be destroyed until it has had its reply. */
		upcall(conn, IW_CM_EVENT_CONNECT_REPLY, error, false);
	}
}

static const char *error_text(int error)
{
	switch (error) {
	case -ECONNREFUSED:
		return "nothing listens on that port";
	case -ECONNRESET:
	case -EPIPE:
		return "reset by the peer";
	case -ETIMEDOUT:
		return "the peer is silent";
	case -EHOSTUNREACH:
	case -ENETUNREACH:
		return "no route to the peer";
	case -ENETRESET:
		return "the adapter was reset or removed";
	case -ENOMEM:
	case -ENOBUFS:
		return "out of memory";
	default:
		return "network error";
	}
}

const char *weft_failure_text(const struct weft_failure *failure)
{
	if (failure->terminate.fault)
		return weft_fault_text(failure->terminate.fault);
	return failure->cause ?: error_text(failure->error);
}

void weft_report_failure(struct weft_conn *conn, enum weft_cm_state stage)
{
	const struct weft_failure *failure = &conn->failure;
	const char *cause = weft_failure_text(failure);
	const char *prefix = "";

	if (!failure->error || failure->error == -ECANCELED)
		return;
	if (failure->terminate.fault)
		prefix = failure->from_peer ? "the peer terminated: " :
					      "we terminated: ";
	if (stage == WEFT_CM_TERMINATING)
		stage = conn->announced ? WEFT_CM_ESTABLISHED :
					  WEFT_CM_AWAIT_REPLY;
	weft_count(conn->link,
		   conn->announced ? WEFT_CONNECTION_FAILURES :
				     WEFT_SETUP_FAILURES,
		   1);
	trace_weft_failure(conn, stage, cause);
	ibdev_info_ratelimited(&conn->link->ibdev,
			       "connection %s %pISpc failed while %s: %s%s (%pe)\n",
			       conn->initiator ? "to" : "from", &conn->remote,
			       weft_cm_state_name(stage), prefix, cause,
			       ERR_PTR(failure->error));
}

static bool is_culprit(const struct weft_request *request,
		       const struct weft_segment *culprit)
{
	const struct weft_send_entry *entry = &request->entry;
	bool question = weft_send_is_read(entry) || weft_send_is_atomic(entry);

	if (culprit->opcode == WEFT_OP_WRITE)
		return entry->opcode <= WEFT_WR_WRITE_IMM &&
		       entry->rkey == culprit->stag &&
		       culprit->offset - entry->remote_addr <= request->length;
	return request->msn && request->msn == culprit->msn &&
	       weft_opcodes[culprit->opcode].queue ==
		       (question ? WEFT_QUEUE_REQUEST : WEFT_QUEUE_SEND);
}

/* A Send or Write that TCP has taken is usually complete already. */
static bool blame_request(struct weft_conn *conn, enum ib_wc_status status)
{
	const struct weft_terminate *terminate = &conn->failure.terminate;
	struct weft_sq *sq = &conn->qp->sq;

	for (u32 i = sq->tail; i != sq->loaded; i++) {
		struct weft_request *request = weft_sq_request(sq, i);

		if (!terminate->culprit_known ||
		    is_culprit(request, &terminate->culprit)) {
			request->status = request->status ?: status;
			return true;
		}
	}
	return false;
}

/* A QP that is connected to itself does not listen to its own last words. */
static void hear_own_terminate(struct weft_conn *conn)
{
	struct weft_failure *failure = &conn->failure;

	weft_sq_accept(&conn->qp->sq, conn->acks.accepted);
	weft_terminate_decode(&failure->terminate, failure->body,
			      failure->body_length);
	failure->from_peer = true;
	failure->completed = false;
}

/* Before the flush: the failure becomes a request's status, or else an event. */
void weft_report_to_qp(struct weft_conn *conn)
{
	static const struct {
		enum ib_wc_status status;
		enum ib_event_type event;
	} verdicts[] = {
		[WEFT_BLAME_ACCESS] = { IB_WC_REM_ACCESS_ERR,
					IB_EVENT_QP_ACCESS_ERR },
		[WEFT_BLAME_REQUEST] = { IB_WC_REM_INV_REQ_ERR,
					 IB_EVENT_QP_REQ_ERR },
		[WEFT_BLAME_NO_RECEIVE] = { IB_WC_RNR_RETRY_EXC_ERR,
					    IB_EVENT_QP_REQ_ERR },
		[WEFT_BLAME_OTHER] = { IB_WC_REM_OP_ERR, IB_EVENT_QP_FATAL },
	};
	const struct weft_failure *failure = &conn->failure;
	enum weft_blame blame;

	if (conn->to_self && failure->body_length)
		hear_own_terminate(conn);
	blame = weft_terminate_blame(&failure->terminate);
	if (!conn->announced || !failure->error ||
	    failure->error == -ECANCELED || failure->completed)
		return;
	if (failure->from_peer && blame_request(conn, verdicts[blame].status))
		return;
	if (failure->error == -ETIMEDOUT &&
	    blame_request(conn, IB_WC_RETRY_EXC_ERR) && conn->rendezvous)
		return;
	weft_qp_raise(conn->qp, verdicts[blame].event);
}
