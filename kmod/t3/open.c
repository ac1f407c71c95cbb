// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Active and passive opens of a flow. weft connects through it, server.c
 * accepts, and main.c passes in the adapter's messages.
 */
#include "t3/t3.h"

/* All of a flow's messages come on one response queue, and so in order. */
#define FIRST_QUEUE htonl(F_CPU_INDEX_VALID | V_CPU_INDEX(0))

/*
 * We time ARP out ourselves, since cxgb3 never reports a failure if the port
 * goes down meanwhile.
 */
#define ARP_TIMEOUT (5 * HZ)

/* A flow's first message, while it waits for the neighbour's address. */
struct opening_cb {
	struct l2t_skb_cb l2t;
	const struct t3_flow *flow; /* may have been freed */
	u32 tid;
	bool active;
};

static struct opening_cb *opening_cb(struct sk_buff *skb)
{
	return (struct opening_cb *)skb->cb;
}

static struct t3_flow *connecting_flow(struct t3_adapter *adapter, u32 atid)
{
	return t3_context(lookup_atid(t3_tids(adapter), atid));
}

/*
 * Ends a flow whose open request or accept never reached the adapter, or was
 * refused by it.
 */
void t3_end_opening(struct t3_flow *flow)
{
	if (flow->state == T3_CONNECTING) {
		cxgb3_free_atid(flow->path.adapter->tdev, flow->tid);
		t3_flow_finish(flow);
	} else {
		t3_give_up_tid(flow);
	}
}

void t3_lose_neighbour(struct t3_flow *flow)
{
	flow->error = -EHOSTUNREACH;
	flow->declined = WEFT_FALLBACK_ARP;
	t3_end_opening(flow);
}

static void on_arp_failure(struct t3cdev *tdev, struct sk_buff *skb)
{
	const struct opening_cb *cb = opening_cb(skb);
	struct t3_flow *flow = NULL;
	struct t3_adapter *adapter;

	spin_lock_bh(&t3_lock);
	adapter = t3_adapter_of(tdev);
	if (adapter && cb->active)
		flow = connecting_flow(adapter, cb->tid);
	else if (adapter)
		flow = t3_context(lookup_tid(t3_tids(adapter), cb->tid));
	if (flow && flow == cb->flow && flow->state != T3_OPEN)
		t3_lose_neighbour(flow);
	spin_unlock_bh(&t3_lock);
	kfree_skb(skb);
}

static void send_opening(struct t3_flow *flow, struct sk_buff *skb)
{
	struct t3_adapter *adapter = flow->path.adapter;

	*opening_cb(skb) = (struct opening_cb){
		.l2t.arp_failure_handler = on_arp_failure,
		.flow = flow,
		.tid = flow->tid,
		.active = flow->state == T3_CONNECTING,
	};
	list_add(&flow->node, &adapter->flows);
	flow->deadline = jiffies + ARP_TIMEOUT;
	queue_delayed_work(t3_wq, &flow->work, ARP_TIMEOUT);
	l2t_send(adapter->tdev, skb, flow->path.l2t);
}

/*
 * Takes the flow's first message back from the ARP queue. Returns false if it
 * has been sent already.
 */
bool t3_recall_opening(struct t3_flow *flow)
{
	struct l2t_entry *l2t = flow->path.l2t;
	struct sk_buff *skb, *found = NULL;

	spin_lock_bh(&l2t->lock);
	skb_queue_walk(&l2t->arpq, skb)
		if (opening_cb(skb)->l2t.arp_failure_handler ==
			    on_arp_failure &&
		    opening_cb(skb)->flow == flow)
			found = skb;
	if (found)
		__skb_unlink(found, &l2t->arpq);
	spin_unlock_bh(&l2t->lock);
	kfree_skb(found);
	return found;
}

static enum weft_fallback request_open(struct t3_flow *flow,
				       struct weft_ends ends, u8 tos,
				       struct sk_buff *skb)
{
	struct cpl_act_open_req *request;
	enum weft_fallback why_not;
	int atid;

	ends.local = &flow->stream.local;
	why_not = t3_check_route(&ends, &flow->path);
	if (why_not)
		return why_not;
	atid = cxgb3_alloc_atid(flow->path.adapter->tdev, &t3_client, flow);
	if (atid < 0) {
		l2t_release(flow->path.adapter->tdev, flow->path.l2t);
		return WEFT_FALLBACK_RESOURCES;
	}
	flow->tid = atid;
	flow->state = T3_CONNECTING;

	request = t3_put_message(skb, sizeof(*request), FW_WROPCODE_FORWARD,
				 CPL_ACT_OPEN_REQ, atid);
	request->local_port = t3_ipv4(ends.local)->sin_port;
	request->peer_port = t3_ipv4(ends.remote)->sin_port;
	request->local_ip = t3_ipv4(ends.local)->sin_addr.s_addr;
	request->peer_ip = t3_ipv4(ends.remote)->sin_addr.s_addr;
	request->opt0h = t3_high_options(&flow->path);
	request->opt0l = t3_low_options(tos);
	request->opt2 = FIRST_QUEUE;
	send_opening(flow, skb);
	return WEFT_FALLBACK_NONE;
}

enum weft_fallback t3_connect(const struct weft_ends *ends,
			      const struct weft_stream_options *options,
			      struct weft_stream **stream)
{
	enum weft_fallback why_not;
	struct t3_flow *flow;
	struct sk_buff *skb;

	/*
	 * Check first, so that an ineligible flow takes no port and no memory.
	 */
	spin_lock_bh(&t3_lock);
	why_not = t3_check_route(ends, NULL);
	spin_unlock_bh(&t3_lock);
	if (why_not)
		return why_not;

	why_not = WEFT_FALLBACK_RESOURCES;
	flow = t3_flow_create(GFP_KERNEL);
	if (!flow)
		return why_not;
	flow->stream.local = *ends->local;
	flow->stream.remote = *ends->remote;
	skb = t3_new_message(GFP_KERNEL);
	flow->hold = skb ? t3_hold_port(&flow->stream.local, false) : NULL;
	if (flow->hold) {
		spin_lock_bh(&t3_lock);
		why_not = request_open(flow, *ends, options->tos, skb);
		if (why_not)
			t3_hold_put(flow->hold, false);
		spin_unlock_bh(&t3_lock);
	}
	if (!why_not) {
		*stream = &flow->stream;
		return why_not;
	}
	kfree_skb(skb);
	t3_flow_discard(flow);
	/*
	 * Free the flow's port first, since the socket that replaces it binds
	 * the same one.
	 */
	t3_holds_reap();
	return why_not;
}

void t3_on_connect_failed(struct t3_adapter *adapter, struct sk_buff *skb)
{
	const struct cpl_act_open_rpl *reply = cplhdr(skb);
	struct t3_flow *flow = connecting_flow(adapter,
					       G_TID(ntohl(reply->atid)));

	if (!flow || t3_is_advice(reply->status))
		return;
	flow->error = -EIO;
	switch (reply->status) {
	case CPL_ERR_TCAM_FULL:
	case CPL_ERR_CONN_EXIST:
		flow->declined = WEFT_FALLBACK_RESOURCES;
		break;
	case CPL_ERR_ARP_MISS:
		flow->declined = WEFT_FALLBACK_ARP;
		break;
	case CPL_ERR_CONN_RESET:
		flow->error = -ECONNREFUSED;
		break;
	case CPL_ERR_CONN_TIMEDOUT:
		flow->error = -ETIMEDOUT;
	}
	/*
	 * A failed open has a TID to release, unless it failed before the SYN
	 * was sent.
	 */
	if (!flow->declined && GET_TID(reply) < t3_tids(adapter)->ntids)
		t3_refuse_tid(adapter, GET_TID(reply));
	t3_end_opening(flow);
}

static void establish(struct t3_flow *flow, __be16 agreed, __be32 first_sent,
		      __be32 first_received)
{
	flow->state = T3_OPEN;
	flow->mss = t3_segment_size(&flow->path, ntohs(agreed));
	flow->tx.next = ntohl(first_sent);
	flow->rx.next = ntohl(first_received);
	if (flow->released)
		t3_abort(flow, -ECONNABORTED);
}

void t3_on_connected(struct t3_adapter *adapter, struct sk_buff *skb)
{
	const struct cpl_act_establish *message = cplhdr(skb);
	u32 atid = G_PASS_OPEN_TID(ntohl(message->tos_tid));
	struct t3_flow *flow = connecting_flow(adapter, atid);

	if (!flow)
		return;
	flow->tid = GET_TID(message);
	cxgb3_insert_tid(adapter->tdev, &t3_client, flow, flow->tid);
	cxgb3_free_atid(adapter->tdev, atid);
	establish(flow, message->tcp_opt, message->snd_isn, message->rcv_isn);
	t3_post_event(flow, T3_CONNECTED);
}

static void set_address(struct sockaddr_storage *address, __be32 ip,
			__be16 port)
{
	*t3_ipv4(address) = (struct sockaddr_in){ .sin_family = AF_INET,
						  .sin_port = port,
						  .sin_addr.s_addr = ip };
}

static void answer_syn(struct t3_flow *flow, u8 tos, struct sk_buff *skb)
{
	struct cpl_pass_accept_rpl *reply;

	reply = t3_put_message(skb, sizeof(*reply), FW_WROPCODE_FORWARD,
			       CPL_PASS_ACCEPT_RPL, flow->tid);
	reply->peer_ip = t3_ipv4(&flow->stream.remote)->sin_addr.s_addr;
	reply->opt0h = t3_high_options(&flow->path);
	reply->opt0l_status = t3_low_options(tos) |
			      htonl(V_CPL_STATUS(CPL_PASS_OPEN_ACCEPT));
	reply->opt2 = FIRST_QUEUE;
	/* Some revisions of the chip read opt2 from this field. */
	reply->rsvd = reply->opt2;
	send_opening(flow, skb);
}

/* Returns NULL if the flow is ineligible, or there is no room for it. */
struct t3_flow *t3_accept(const struct weft_service *params,
			  struct t3_hold *hold,
			  const struct cpl_pass_accept_req *request)
{
	struct t3_flow *flow = t3_flow_create(GFP_ATOMIC);
	struct weft_ends ends = { params->net, params->netdev };
	u32 peer_mss = ntohs(request->tcp_options.mss);
	struct sk_buff *skb;

	if (!flow)
		return NULL;
	ends.local = &flow->stream.local;
	ends.remote = &flow->stream.remote;
	set_address(&flow->stream.local, request->local_ip,
		    request->local_port);
	set_address(&flow->stream.remote, request->peer_ip, request->peer_port);
	skb = t3_new_message(GFP_ATOMIC);
	if (!skb || t3_check_route(&ends, &flow->path)) {
		kfree_skb(skb);
		t3_flow_discard(flow);
		return NULL;
	}

	flow->path.mtu = min(flow->path.mtu,
			     (peer_mss ?: TCP_MSS_DEFAULT) + T3_HEADERS);
	flow->hold = t3_hold_get(hold);
	flow->tid = GET_TID(request);
	flow->state = T3_ACCEPTING;
	cxgb3_insert_tid(flow->path.adapter->tdev, &t3_client, flow, flow->tid);
	answer_syn(flow, params->tos, skb);
	return flow;
}

void t3_on_accepted(struct t3_flow *flow, struct sk_buff *skb)
{
	const struct cpl_pass_establish *message = cplhdr(skb);

	if (flow->state != T3_ACCEPTING)
		return;
	establish(flow, message->tcp_opt, message->snd_isn, message->rcv_isn);
	if (flow->accept_queue)
		t3_accept_queue_ready(flow);
}
