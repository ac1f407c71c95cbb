// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Orderly closes and aborts, from either side. */
#include "t3/t3.h"

/* Two of the drivers that ran on a T3 expect a second reply, and one does not. */
#define SECOND_REPLY_TIMEOUT HZ

static void *put_farewell(struct t3_flow *flow, enum t3_farewell which,
			  size_t size, u8 request, u8 opcode)
{
	return t3_put_message(flow->farewells[which], size, request, opcode,
			      flow->tid);
}

static void send_farewell(struct t3_flow *flow, enum t3_farewell which)
{
	cxgb3_ofld_send(flow->path.adapter->tdev, flow->farewells[which]);
	flow->farewells[which] = NULL;
}

/*
 * For one that has no flow. cxgb3's own work for this clears the slot after it
 * has sent the release, when the TID may have a new owner.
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

/* It waits for a credit, in case the firmware charges one. */
void t3_push_close(struct t3_flow *flow)
{
	struct cpl_close_con_req *request;

	if (flow->state != T3_OPEN || flow->error || !flow->close_due ||
	    !flow->farewells[T3_CLOSE] ||
	    flow->tx.head - flow->tx.tail == T3_CREDITS)
		return;
	request = put_farewell(flow, T3_CLOSE, sizeof(*request),
			       FW_WROPCODE_OFLD_CLOSE_CON, CPL_CLOSE_CON_REQ);
	request->rsvd = htonl(flow->tx.next);
	flow->closed_first = !flow->peer_closed;
	send_farewell(flow, T3_CLOSE);
}

/* Once either side has begun an abort, that alone ends the flow. */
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
	request = put_farewell(flow, T3_ABORT, sizeof(*request),
			       FW_WROPCODE_OFLD_HOST_ABORT_CON_REQ,
			       CPL_ABORT_REQ);
	request->rsvd0 = htonl(flow->tx.next);
	request->rsvd1 = !flow->tx.started;
	request->cmd = CPL_ABORT_SEND_RST;
	send_farewell(flow, T3_ABORT);
	t3_kick(flow);
}

void t3_on_abort_reply(struct t3_flow *flow, struct sk_buff *skb)
{
	const struct cpl_abort_rpl_rss *reply = cplhdr(skb);

	/* Such a reply may be meant for the TID's last owner. */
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

/* It comes twice: first to stop us sending, and then to be answered. */
void t3_on_peer_abort(struct t3_flow *flow, struct sk_buff *skb)
{
	const struct cpl_abort_req_rss *request = cplhdr(skb);
	struct cpl_abort_rpl *reply;

	if (t3_is_advice(request->status) || !flow->farewells[T3_ABORT_REPLY])
		return;
	if (!flow->peer_aborting) {
		flow->peer_aborting = true;
		flow->error = flow->error ?: abort_error(request->status);
		t3_kick(flow);
		return;
	}
	reply = put_farewell(flow, T3_ABORT_REPLY, sizeof(*reply),
			     FW_WROPCODE_OFLD_HOST_ABORT_CON_RPL,
			     CPL_ABORT_RPL);
	reply->cmd = CPL_ABORT_NO_RST;
	send_farewell(flow, T3_ABORT_REPLY);
	/* If it has crossed one of ours, the TID waits for the reply to that. */
	if (!flow->aborting)
		t3_give_up_tid(flow);
}
