// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tells how a connection has fared: to the operator in counters, the log and
 * tracepoints, and to the consumer in a completion's status or an asynchronous
 * event. control.c and teardown.c call it.
 */
#include "conn/conn.h"
#include "conn/trace.h"

int weft_report_established(struct weft_conn *conn)
{
	int err = conn->ops->established(conn);

	conn->established = !err;
	weft_count(conn->link, conn->initiator ? WEFT_CONNECTS : WEFT_ACCEPTS,
		   !err);
	return err;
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
	case -EACCES:
	case -EPERM:
		return "forbidden by a route or a policy";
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

/*
 * Counts, traces and logs a failure in @state. A close or an abort by the
 * consumer is not a failure.
 */
void weft_report_failure(struct weft_conn *conn, enum weft_cm_state state)
{
	const struct weft_failure *failure = &conn->rdmap.failure;
	const char *cause = weft_failure_text(failure);
	const char *prefix = "";

	if (!failure->error || failure->error == -ECANCELED)
		return;
	if (failure->terminate.fault)
		prefix = failure->from_peer ? "the peer terminated: " :
					      "we terminated: ";
	if (state == WEFT_CM_TERMINATING)
		state = conn->established ? WEFT_CM_ESTABLISHED :
					    WEFT_CM_AWAIT_REPLY;
	weft_count(conn->link,
		   conn->established ? WEFT_CONNECTION_FAILURES :
				       WEFT_SETUP_FAILURES,
		   1);
	trace_weft_failure(conn, state, cause);
	ibdev_info_ratelimited(&conn->link->ibdev,
			       "connection %s %pISpc failed while %s: %s%s (%pe)\n",
			       conn->initiator ? "to" : "from", &conn->remote,
			       weft_cm_state_name(state), prefix, cause,
			       ERR_PTR(failure->error));
}

/*
 * Logs a hint if the connection has failed as it would on a path that drops long
 * frames. That may be at either end, whichever of them gave up first.
 */
void weft_report_stall(struct weft_conn *conn)
{
	struct weft_stream *stream = conn->stream;
	int error = conn->rdmap.failure.error;
	u32 mtu;

	if (!stream->ops->suspect_mtu ||
	    (error != -ETIMEDOUT && error != -ECONNRESET))
		return;
	mtu = stream->ops->suspect_mtu(stream);
	if (mtu)
		ibdev_info_ratelimited(&conn->link->ibdev,
				       "long packets to %pISpc went unanswered: if it is up, check that the path carries MTU %u\n",
				       &conn->remote, mtu);
}

/* Was the segment that a Terminate quotes a part of @wqe? */
static bool is_culprit(const struct weft_send_wqe *wqe,
		       const struct weft_segment *culprit)
{
	const struct weft_send_entry *entry = &wqe->entry;
	bool rd_atomic = weft_send_is_read(entry) || weft_send_is_atomic(entry);

	if (culprit->opcode == WEFT_OP_WRITE)
		return entry->opcode <= WEFT_WR_WRITE_IMM &&
		       entry->rkey == culprit->stag &&
		       culprit->offset - entry->remote_addr <= wqe->length;
	return wqe->msn && wqe->msn == culprit->msn &&
	       weft_opcodes[culprit->opcode].queue ==
		       (rd_atomic ? WEFT_QUEUE_REQUEST : WEFT_QUEUE_SEND);
}

/*
 * Gives @status to the WQE that the peer's Terminate quotes, or to the oldest
 * if it quotes none. Returns false if there is no such WQE. That is usual for a
 * Send or a Write without Acks, which completed when TCP took it.
 */
static bool blame_wqe(struct weft_conn *conn, enum ib_wc_status status)
{
	const struct weft_terminate *terminate = &conn->rdmap.failure.terminate;
	struct weft_sq *sq = &conn->qp->sq;

	for (u32 i = sq->tail; i != sq->loaded; i++) {
		struct weft_send_wqe *wqe = weft_sq_wqe(sq, i);

		if (!terminate->culprit_known ||
		    is_culprit(wqe, &terminate->culprit)) {
			wqe->status = wqe->status ?: status;
			return true;
		}
	}
	return false;
}

/*
 * A QP that is connected to itself discards input once it terminates, so it
 * never receives its own Terminate. Apply it as if a peer had sent it.
 */
static void apply_own_terminate(struct weft_conn *conn)
{
	struct weft_failure *failure = &conn->rdmap.failure;

	weft_sq_ack(&conn->qp->sq, conn->rdmap.acks.accepted);
	weft_terminate_decode(&failure->terminate, failure->body,
			      failure->body_length);
	failure->from_peer = true;
	failure->completed = false;
}

/*
 * Turns the failure into the status of a WQE, or else into an asynchronous
 * event. This has to come before the flush, which completes the WQEs.
 */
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
	const struct weft_failure *failure = &conn->rdmap.failure;
	enum weft_blame blame;

	if (conn->to_self && failure->body_length)
		apply_own_terminate(conn);
	blame = weft_terminate_blame(&failure->terminate);
	if (!conn->established || !failure->error ||
	    failure->error == -ECANCELED || failure->completed)
		return;
	if (failure->from_peer && blame_wqe(conn, verdicts[blame].status))
		return;
	if (failure->error == -ETIMEDOUT &&
	    blame_wqe(conn, IB_WC_RETRY_EXC_ERR) && conn->rdmap.acked)
		return;
	weft_qp_raise(conn->qp, verdicts[blame].event);
}
