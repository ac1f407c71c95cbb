// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Records why a connection fails, and raises the CM event that ends it. The
 * transmitter, the receiver and conn/ call these functions, in any context but
 * hard interrupts.
 */
#include "rdmap/private.h"
#include "rdmap/trace.h"

/*
 * Keeps only the first failure, since the others follow from it. Returns true
 * if @failure is the first.
 */
static bool record(struct weft_rdmap *rdmap, const struct weft_failure *failure)
{
	bool first;

	spin_lock_bh(&rdmap->failure_lock);
	first = !rdmap->failure.error;
	if (first)
		rdmap->failure = *failure;
	spin_unlock_bh(&rdmap->failure_lock);
	return first;
}

/* Records a cause, for a connection that the caller is ending by other means. */
void weft_rdmap_note(struct weft_rdmap *rdmap, int error, const char *cause)
{
	record(rdmap, &(struct weft_failure){ .error = error, .cause = cause });
}

/* Ends the connection with a TCP reset, and no Terminate. */
void weft_rdmap_break(struct weft_rdmap *rdmap, int error, const char *cause)
{
	weft_rdmap_note(rdmap, error, cause);
	rdmap->raise(rdmap, WEFT_EV_BROKEN);
}

/*
 * Ends the connection because a WQE has failed with @status. As on InfiniBand,
 * the peer is not told, so no Terminate is sent.
 */
void weft_rdmap_fail_wqe(struct weft_rdmap *rdmap, enum ib_wc_status status)
{
	struct weft_failure failure = { .error = -EIO, .completed = true };

	if (status == IB_WC_RNR_RETRY_EXC_ERR)
		failure.cause = "the peer posted no receive in time";
	else if (status == IB_WC_RETRY_EXC_ERR)
		failure.cause = "the peer expects another PSN";
	else
		failure.cause = ib_wc_status_msg(status);
	record(rdmap, &failure);
	rdmap->raise(rdmap, WEFT_EV_BROKEN);
}

static void terminate(struct weft_rdmap *rdmap, enum weft_fault fault,
		      const u8 *fpdu, const u8 *read_body, bool completed)
{
	struct weft_failure failure = {
		.error = -EPROTO,
		.terminate.fault = fault,
		.completed = completed,
	};

	failure.body_length = weft_terminate_encode(fault, fpdu, read_body,
						    failure.body);
	if (record(rdmap, &failure))
		rdmap->raise(rdmap, WEFT_EV_FAULT);
}

/*
 * Ends the connection with a Terminate, which quotes the frame that @culprit is
 * parsing, if that is not NULL. With @completed, a completion's status reports
 * the fault, and the consumer gets no asynchronous event.
 */
void weft_rdmap_fault(struct weft_rdmap *rdmap, enum weft_fault fault,
		      const struct weft_parser *culprit, bool completed)
{
	bool read = culprit && culprit->segment.opcode == WEFT_OP_READ;

	terminate(rdmap, fault, culprit ? culprit->header : NULL,
		  read ? culprit->body : NULL, completed);
}

/*
 * Ends the connection with a Terminate about a Read Request that was received
 * earlier. Its frame is gone, so it is rebuilt from @msn and @rest.
 */
void weft_rdmap_fail_read(struct weft_rdmap *rdmap, enum weft_fault fault,
			  u32 msn, const struct weft_read *rest)
{
	struct weft_segment request = { .opcode = WEFT_OP_READ,
					.last = true,
					.msn = msn };
	u8 fpdu[WEFT_FPDU_LENGTH_FIELD + WEFT_UNTAGGED_HEADER];
	u8 body[WEFT_READ_BODY];

	weft_put16(fpdu, WEFT_UNTAGGED_HEADER + WEFT_READ_BODY);
	weft_segment_encode(&request, fpdu + WEFT_FPDU_LENGTH_FIELD);
	weft_read_encode(rest, body);
	terminate(rdmap, fault, fpdu, body, false);
}

/* Ends the connection because the peer has sent a Terminate with this body. */
void weft_rdmap_terminated(struct weft_rdmap *rdmap, const u8 *body, u32 length)
{
	struct weft_failure failure = { .error = -EPROTO, .from_peer = true };

	weft_terminate_decode(&failure.terminate, body, length);
	weft_count(rdmap->link, WEFT_RECEIVED_TERMINATES, 1);
	trace_weft_terminate(rdmap, failure.terminate.fault, true);
	record(rdmap, &failure);
	rdmap->raise(rdmap, WEFT_EV_TERMINATED);
}

/*
 * Calls @cq's handlers for the events that weft_cq_add() has made due. Ends the
 * connection if @cq has overrun.
 */
void weft_rdmap_notify(struct weft_rdmap *rdmap, struct weft_cq *cq)
{
	if (!weft_cq_notify(cq))
		weft_rdmap_break(rdmap, -EOVERFLOW,
				 "a completion queue overran");
}
