// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Orderly closes and aborts of a flow, from either side. flow.c starts ours,
 * and main.c passes in the adapter's messages.
 */
#include "t3/t3.h"

/*
 * How long to wait for a second CPL_ABORT_RPL_RSS before the TID is released.
 * The adapter may not send one: of the three earlier drivers for the T3, two
 * expect it and one does not.
 */
#define SECOND_REPLY_TIMEOUT HZ

static void *put_end_message(struct t3_flow *flow, enum t3_end_message which,
			     size_t size, u8 request, u8 opcode)
{
	return t3_put_message(flow->end_messages[which], size, request, opcode,
			      flow->tid);
}

static void send_end_message(struct t3_flow *flow, enum t3_end_message which)
{
	cxgb3_ofld_send(flow->path.adapter->tdev, flow->end_messages[which]);
	flow->end_messages[which] = NULL;
}

/*
 * Releases a TID that has no flow. cxgb3_queue_tid_release() is no use: it
 * clears the table's slot after sending the release, when the TID may have a
 * new owner.
 */
void t3_refuse_tid(struct t3_adapter *adapter, u32 tid)
{
	cxgb3_insert_tid(adapter->tdev, &t3_client, NULL, tid);
	cxgb3_remove_tid(adapter->tdev, NULL, tid);
}

void t3_give_up_tid(struct t3_flow *flow)
{
	cxgb3_remove_tid(flow->path.adapter->tdev, flow, flow->tid);
	t3_flow_finish(flow);
}

/*
 * Sends the close request, if it is due. Some firmware counts it among the
 * requests in flight, so it waits until one more is allowed.
 */
void t3_push_close(struct t3_flow *flow)
{
	struct cpl_close_con_req *request;

	if (flow->state != T3_OPEN || flow->error || !flow->close_due ||
	    !flow->end_messages[T3_CLOSE] ||
	    flow->tx.head - flow->tx.tail == T3_CREDITS)
		return;
	request = put_end_message(flow, T3_CLOSE, sizeof(*request),
				  FW_WROPCODE_OFLD_CLOSE_CON,
				  CPL_CLOSE_CON_REQ);
	request->rsvd = htonl(flow->tx.next);
	flow->closed_first = !flow->peer_closed;
	send_end_message(flow, T3_CLOSE);
}

/*
 * Ends a flow that both sides have closed, unless an abort has begun, whose
 * replies then end it.
 */
static void finish_if_closed(struct t3_flow *flow)
{
	if (flow->close_acked && flow->peer_closed && !flow->error)
		t3_give_up_tid(flow);
}

void t3_on_close_acked(struct t3_flow *flow, struct sk_buff *skb)
{
	flow->close_acked = true;
	finish_if_closed(flow);
}

void t3_on_peer_close(struct t3_flow *flow, struct sk_buff *skb)
{
	flow->peer_closed = true;
	t3_kick(flow);
	finish_if_closed(flow);
}

void t3_abort(struct t3_flow *flow, int error)
{
	struct cpl_abort_req *request;

	if (flow->error)
		return;
	flow->error = error;
	flow->aborting = true;
	request = put_end_message(flow, T3_ABORT, sizeof(*request),
				  FW_WROPCODE_OFLD_HOST_ABORT_CON_REQ,
				  CPL_ABORT_REQ);
	request->rsvd0 = htonl(flow->tx.next);
	request->rsvd1 = !flow->tx.started;
	request->cmd = CPL_ABORT_SEND_RST;
	send_end_message(flow, T3_ABORT);
	t3_kick(flow);
}

void t3_on_abort_reply(struct t3_flow *flow, struct sk_buff *skb)
{
	const struct cpl_abort_rpl_rss *reply = cplhdr(skb);

	/*
	 * The adapter reuses its connection numbers (TIDs). So an abort reply
	 * that we did not ask for, or that reports a failure, may be meant for
	 * an earlier connection.
	 */
	if (!flow->aborting || reply->status == CPL_ERR_ABORT_FAILED)
		return;
	if (flow->abort_answered) {
		t3_give_up_tid(flow);
		return;
	}
	flow->abort_answered = true;
	flow->deadline = jiffies + SECOND_REPLY_TIMEOUT;
	t3_kick(flow);
}

static int abort_error(u8 status)
{
	if (status == CPL_ERR_CONN_RESET || status == CPL_ERR_BAD_SYN)
		return -ECONNRESET;
	if (status >= CPL_ERR_CONN_TIMEDOUT &&
	    status <= CPL_ERR_KEEPALIVE_TIMEDOUT)
		return -ETIMEDOUT;
	return -EIO;
}

/*
 * The adapter reports a peer's abort twice. The first message only stops us
 * from sending, and the second has to be answered.
 */
void t3_on_peer_abort(struct t3_flow *flow, struct sk_buff *skb)
{
	const struct cpl_abort_req_rss *request = cplhdr(skb);
	struct cpl_abort_rpl *reply;

	if (t3_is_advice(request->status) ||
	    !flow->end_messages[T3_ABORT_REPLY])
		return;
	if (!flow->peer_aborting) {
		flow->peer_aborting = true;
		flow->error = flow->error ?: abort_error(request->status);
		t3_kick(flow);
		return;
	}
	reply = put_end_message(flow, T3_ABORT_REPLY, sizeof(*reply),
				FW_WROPCODE_OFLD_HOST_ABORT_CON_RPL,
				CPL_ABORT_RPL);
	reply->cmd = CPL_ABORT_NO_RST;
	send_end_message(flow, T3_ABORT_REPLY);
	/*
	 * If we have sent an abort too, the TID is released only after the
	 * reply to that.
	 */
	if (!flow->aborting)
		t3_give_up_tid(flow);
}
