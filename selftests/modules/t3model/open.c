// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Active and passive opens. */
#include <net/tcp.h>

#include "model.h"

#define HANDSHAKE_TIMEOUT (60 * HZ)

/* Lives for as long as handshakes on its address do, whatever their server does. */
struct listener {
	struct list_head link;
	struct socket *sock;
	unsigned int users;
	__be32 ip;
	__be16 port;
};

static LIST_HEAD(listeners);

static void check_l2t(const struct flow *flow, u32 index)
{
	struct l2_entry entry;

	if (!model_l2t_read(index, &entry))
		model_violation("TID %u: L2T entry %u was never written",
				flow->tid, index);
}

static void take_options(struct flow *flow, __be32 opt0h, __be32 opt0l,
			 __be32 opt2)
{
	flow->opt0h = ntohl(opt0h);
	flow->opt0l = ntohl(opt0l);
	check_l2t(flow, G_L2T_IDX(flow->opt0h));
	if (!(flow->opt0h & F_TCAM_BYPASS))
		model_violation("TID %u: no TCAM_BYPASS, and there are no routes",
				flow->tid);
	if (flow->opt0h & V_TX_CHANNEL(1))
		model_violation("TID %u: the channel of a second port",
				flow->tid);
	if (G_ULP_MODE(flow->opt0l) != ULP_MODE_NONE ||
	    G_CPL_STATUS(flow->opt0l))
		model_violation("TID %u: a ULP mode or a status in %#x",
				flow->tid, flow->opt0l);
	if (!model_window(flow))
		model_violation("TID %u: no receive window", flow->tid);
	if (ntohl(opt2) & V_CPU_INDEX_VALID(1) && G_CPU_INDEX(ntohl(opt2)))
		model_violation("TID %u: replies to another queue set",
				flow->tid);
	WRITE_ONCE(flow->l2t, G_L2T_IDX(flow->opt0h));
	WRITE_ONCE(flow->on_wire, true);
}

static void refuse(const struct tuple *tuple, u32 atid, u32 tid, u8 status)
{
	struct cpl_act_open_rpl reply = {
		.ot.opcode_tid = model_opcode_tid(CPL_ACT_OPEN_RPL, tid),
		.atid = htonl(atid),
		.status = status,
	};

	model_put_tuple(&reply, tuple);
	model_ring_post(&reply, sizeof(reply));
}

static void fail_open(struct flow *flow, u8 status)
{
	model_flow_disconnect(flow, false);
	flow->state = FLOW_OPEN_FAILED;
	refuse(&flow->tuple, flow->opener, flow->tid, status);
}

void model_open_active(struct request *request)
{
	struct cpl_act_open_req *open = (void *)request->flits;
	struct tuple tuple = { open->local_port, open->peer_port,
			       open->local_ip, open->peer_ip };
	u8 status = model_switch(open_error);
	u32 atid = GET_TID(open);
	struct flow *flow = NULL;

	if (!tuple.local_port || !tuple.local_ip || !tuple.peer_ip)
		model_violation("ATID %#x: an incomplete address", atid);
	if (model_flow_find(&tuple))
		status = CPL_ERR_CONN_EXIST;
	if (status != CPL_ERR_TCAM_FULL && status != CPL_ERR_CONN_EXIST &&
	    status != CPL_ERR_ARP_MISS) {
		flow = model_flow_add(&tuple, FLOW_CONNECTING);
		if (!flow)
			status = CPL_ERR_TCAM_FULL;
	}
	if (!flow) {
		/* A TID that is never in use, so that its release is noticed. */
		refuse(&tuple, atid, MODEL_TIDS - 1, status);
		return;
	}
	flow->opener = atid;
	take_options(flow, open->opt0h, open->opt0l, open->opt2);
	if (!status && model_tcp_connect(flow))
		status = CPL_ERR_GENERAL;
	if (status)
		fail_open(flow, status);
}

static void describe_options(const struct sk_buff *syn,
			     struct tcp_options *options)
{
	struct tcp_options_received seen = {};

	tcp_parse_options(model_port_net(), syn, &seen, 0, NULL);
	options->mss = htons(seen.mss_clamp);
	options->wsf = seen.snd_wscale;
	options->tstamp = seen.saw_tstamp;
	options->sack = !!seen.sack_ok;
}

void model_open_syn(struct sk_buff *syn, const struct tuple *tuple)
{
	struct cpl_pass_accept_req ask = { .exact_match = 1 };
	int stid = model_server_find(tuple);
	struct flow *flow;

	if (model_flow_find(tuple)) {
		consume_skb(syn);
		return;
	}
	flow = stid < 0 ? NULL : model_flow_add(tuple, FLOW_SYN_HELD);
	if (!flow) {
		model_port_to_host(syn);
		return;
	}
	flow->opener = stid;
	flow->syn = syn;
	ask.ot.opcode_tid = model_opcode_tid(CPL_PASS_ACCEPT_REQ, flow->tid);
	model_put_tuple(&ask, tuple);
	ask.tos_tid = htonl((u32)ip_hdr(syn)->tos << S_PASS_OPEN_TOS | stid);
	describe_options(syn, &ask.tcp_options);
	memcpy(ask.dst_mac, eth_hdr(syn)->h_dest, ETH_ALEN);
	memcpy(ask.src_mac, eth_hdr(syn)->h_source, ETH_ALEN);
	ask.vlan_tag = htons(skb_vlan_tag_present(syn) ? skb_vlan_tag_get(syn) :
							 MODEL_NO_VLAN);
	ask.rcv_isn = tcp_hdr(syn)->seq;
	model_ring_post(&ask, sizeof(ask));
}

static struct listener *get_listener(const struct flow *flow)
{
	struct listener *listener;

	list_for_each_entry(listener, &listeners, link)
		if (listener->ip == flow->tuple.local_ip &&
		    listener->port == flow->tuple.local_port)
			goto found;
	listener = kzalloc(sizeof(*listener), GFP_KERNEL | __GFP_NOFAIL);
	if (model_tcp_listen(flow, &listener->sock)) {
		kfree(listener);
		return NULL;
	}
	listener->ip = flow->tuple.local_ip;
	listener->port = flow->tuple.local_port;
	list_add(&listener->link, &listeners);
found:
	listener->users++;
	return listener;
}

static void put_listener(struct listener *listener)
{
	if (--listener->users)
		return;
	list_del(&listener->link);
	model_tcp_release(listener->sock);
	kfree(listener);
}

void model_open_leave_listener(struct flow *flow)
{
	if (flow->listener)
		put_listener(flow->listener);
	flow->listener = NULL;
}

void model_open_accept(struct flow *flow, struct request *request)
{
	struct cpl_pass_accept_rpl *accept = (void *)request->flits;
	bool overtaken = flow->host_aborted && !flow->was_established;

	if (flow->syn_answered ||
	    (flow->state != FLOW_SYN_HELD && !overtaken)) {
		model_violation("TID %u: PASS_ACCEPT_RPL with no SYN held",
				flow->tid);
		return;
	}
	flow->syn_answered = true;
	/* An ABORT_REQ, on the other queue, may have arrived first. */
	if (overtaken)
		return;
	if (accept->peer_ip != flow->tuple.peer_ip)
		model_violation("TID %u: PASS_ACCEPT_RPL for another peer",
				flow->tid);
	if (accept->rsvd != accept->opt2)
		model_violation("TID %u: PASS_ACCEPT_RPL does not repeat opt2",
				flow->tid);
	take_options(flow, accept->opt0h, accept->opt0l_status, accept->opt2);
	flow->state = FLOW_ACCEPTING;
	flow->due = jiffies + HANDSHAKE_TIMEOUT;
	flow->listener = get_listener(flow);
	if (!flow->listener) {
		model_close_peer_abort(flow, CPL_ERR_GENERAL);
		return;
	}
	model_tcp_set_options(flow, flow->listener->sock);
	model_port_to_engine(flow->syn);
	flow->syn = NULL;
}

/* cxgb3 sends this itself, when ICMP gives a flow another next hop. */
void model_open_redirect(struct flow *flow, struct request *request)
{
	struct cpl_set_tcb_field *set = (void *)request->flits;
	u32 index = be64_to_cpu(set->val) >> S_TCB_L2T_IX & M_TCB_L2T_IX;

	if (ntohs(set->word) != W_TCB_L2T_IX ||
	    be64_to_cpu(set->mask) != V_TCB_L2T_IX(M_TCB_L2T_IX))
		model_violation("TID %u: that TCB field is not modelled",
				flow->tid);
	else
		WRITE_ONCE(flow->l2t, index);
}

/* Laid out as the G_TCPOPT macros expect. */
static u16 negotiated_options(const struct flow *flow)
{
	const struct tcp_options_received *agreed =
		&tcp_sk(flow->sock->sk)->rx_opt;
	u32 index = G_MSS_IDX(flow->opt0h);

	while (index && model_adapter.params.mtus[index] >
				agreed->mss_clamp + MODEL_HEADERS)
		index--;
	return index << 12 | agreed->snd_wscale << 8 | agreed->tstamp_ok << 7 |
	       !!agreed->sack_ok << 6 | agreed->wscale_ok << 5;
}

/* The two kinds of ESTABLISH differ only in their opcode. */
static void establish(struct flow *flow, u8 opcode)
{
	const struct tcp_sock *tp = tcp_sk(flow->sock->sk);
	struct cpl_act_establish message = {
		.ot.opcode_tid = model_opcode_tid(opcode, flow->tid),
		.tos_tid = htonl(flow->opener),
		.l2t_idx = htons(V_L2T_IDX16(flow->l2t)),
	};

	lock_sock(flow->sock->sk);
	flow->snd_nxt = tp->write_seq;
	flow->rcv_nxt = tp->copied_seq;
	message.tcp_opt = htons(negotiated_options(flow));
	release_sock(flow->sock->sk);
	message.snd_isn = htonl(flow->snd_nxt);
	message.rcv_isn = htonl(flow->rcv_nxt);
	model_put_tuple(&message, &flow->tuple);
	flow->state = FLOW_ESTABLISHED;
	flow->was_established = true;
	model_ring_post(&message, sizeof(message));
	model_close_advise(flow);
}

static void adopt(struct socket *sock)
{
	const struct inet_sock *inet = inet_sk(sock->sk);
	struct tuple tuple = { inet->inet_sport, inet->inet_dport,
			       inet->inet_saddr, inet->inet_daddr };
	struct flow *flow = model_flow_find(&tuple);

	if (!flow || flow->state != FLOW_ACCEPTING) {
		model_tcp_release(sock);
		return;
	}
	model_tcp_adopt(flow, sock);
	model_open_leave_listener(flow);
	model_counts.passive_opens++;
	establish(flow, CPL_PASS_ESTABLISH);
	model_engine_revisit(flow);
}

void model_open_collect(void)
{
	struct listener *listener, *next;
	struct socket *sock;

	list_for_each_entry_safe(listener, next, &listeners, link) {
		listener->users++;
		while (!reqsk_queue_empty(&inet_csk(listener->sock->sk)
						   ->icsk_accept_queue) &&
		       !kernel_accept(listener->sock, &sock, O_NONBLOCK))
			adopt(sock);
		put_listener(listener);
	}
}

static void follow_connect(struct flow *flow)
{
	struct sock *sk = flow->sock->sk;
	int state, error;

	lock_sock(sk);
	state = sk->sk_state;
	error = flow->error ?: sk->sk_err;
	release_sock(sk);
	if (state == TCP_SYN_SENT || state == TCP_SYN_RECV)
		return;
	/* These two mean that the handshake was over before the reset came. */
	if (state != TCP_CLOSE || error == ECONNRESET || error == EPIPE) {
		model_counts.active_opens++;
		establish(flow, CPL_ACT_ESTABLISH);
	} else {
		fail_open(flow, error == ECONNREFUSED ? CPL_ERR_CONN_RESET :
							CPL_ERR_CONN_TIMEDOUT);
	}
}

/* A listening socket says nothing of a handshake that fails. */
static void follow_accept(struct flow *flow)
{
	bool reset = READ_ONCE(flow->reset_seen);

	/* The peer may have finished the handshake, and sent data, before its reset. */
	if (reset)
		model_open_collect();
	if (flow->state != FLOW_ACCEPTING)
		return;
	if (reset) {
		model_close_peer_abort(flow, CPL_ERR_CONN_RESET);
	} else if (time_after_eq(jiffies, flow->due)) {
		model_close_peer_abort(flow, CPL_ERR_CONN_TIMEDOUT);
	} else {
		model_engine_revisit(flow);
		model_engine_wake_at(flow->due);
	}
}

void model_open_progress(struct flow *flow)
{
	if (flow->state == FLOW_CONNECTING)
		follow_connect(flow);
	else if (flow->state == FLOW_ACCEPTING)
		follow_accept(flow);
}
