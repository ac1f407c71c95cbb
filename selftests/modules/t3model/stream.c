// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An established flow: data and credits in both directions, and the FINs. */
#include <net/tcp.h>

#include "model.h"

/* One of the firmware's slots is kept for an abort. */
#define CREDITS (FW_WR_NUM - 1)
#define SEND_BUFFER_UNIT SZ_32K

static bool may_send(const struct flow *flow, const char *name)
{
	if (!flow->was_established)
		model_violation("TID %u: %s before it was established",
				flow->tid, name);
	else if (flow->close_requested)
		model_violation("TID %u: %s after CLOSE_CON_REQ", flow->tid,
				name);
	else if (flow->host_aborted || flow->abort_answered)
		model_violation("TID %u: %s after an abort", flow->tid, name);
	else
		return true;
	return false;
}

static void charge(struct flow *flow, u32 credits)
{
	flow->credits_taken += credits;
	if (flow->credits_taken > CREDITS)
		model_violation("TID %u: %u credits in use", flow->tid,
				flow->credits_taken);
}

static bool is_memory(u64 address, u32 length)
{
	return length && pfn_valid(PHYS_PFN(address)) &&
	       pfn_valid(PHYS_PFN(address + length - 1));
}

/* Entries come in pairs of three flits, and an odd one out has two. */
static int read_gather_list(struct request *request)
{
	const size_t header = sizeof(struct tx_data_wr);
	const struct sg_ent *pairs = (void *)request->flits + header;
	int i, count = (request->length - header) / sizeof(u64) * 2 / 3;

	if (G_WR_SGLSFLT(ntohl(request->header.wr_hi)) * sizeof(u64) != header)
		return -EINVAL;
	for (i = 0; i < count; i++) {
		u64 address = be64_to_cpu(pairs[i / 2].addr[i % 2]);
		u32 length = ntohl(pairs[i / 2].len[i % 2]);

		if (!is_memory(address, length))
			return -EFAULT;
		request->pieces[i] = (struct kvec){ phys_to_virt(address),
						    length };
	}
	return count;
}

static bool find_payload(const struct flow *flow, struct request *request)
{
	struct tx_data_wr *data = (void *)request->flits;
	size_t length = 0;
	int i, count = 1;

	if (ntohl(data->wr_hi) & V_WR_DATATYPE(1)) {
		model_counts.gather_requests++;
		count = read_gather_list(request);
	} else {
		model_counts.inline_requests++;
		request->pieces[0] = (struct kvec){
			data + 1, request->length - sizeof(*data)
		};
	}
	if (count < 0) {
		model_violation("TID %u: a bad gather list: %d", flow->tid,
				count);
		return false;
	}
	for (i = 0; i < count; i++)
		length += request->pieces[i].iov_len;
	if (!length || length != ntohl(data->len)) {
		model_violation("TID %u: TX_DATA of %u bytes has %zu",
				flow->tid, ntohl(data->len), length);
		return false;
	}
	iov_iter_kvec(&request->payload, WRITE, request->pieces, count, length);
	return true;
}

static void check_data_header(struct flow *flow, const struct tx_data_wr *data)
{
	u32 flags = ntohl(data->flags), param = ntohl(data->param);

	if (ntohl(data->sndseq) != flow->snd_nxt)
		model_violation("TID %u: sequence number %u, not %u", flow->tid,
				ntohl(data->sndseq), flow->snd_nxt);
	if (!!(flags & F_TX_INIT) == flow->sent_data)
		model_violation("TID %u: INIT must be on the first TX_DATA alone",
				flow->tid);
	if (flags & F_TX_INIT && !G_TX_SNDBUF(param))
		model_violation("TID %u: no send buffer", flow->tid);
	if (flags & (F_TX_URG | F_TX_CLOSE) || G_TX_ULP_MODE(flags) ||
	    G_TX_ULP_SUBMODE(flags) || G_TX_CPU_IDX(flags) || G_TX_PORT(param))
		model_violation("TID %u: TX_DATA with flags %#x and parameters %#x",
				flow->tid, flags, param);
}

/* The payload is read as late as may be, so the host must really keep it. */
void model_stream_data(struct flow *flow, struct request *request)
{
	struct tx_data_wr *data = (void *)request->flits;
	bool first = !flow->sent_data;

	if (!may_send(flow, "TX_DATA"))
		return;
	check_data_header(flow, data);
	charge(flow, request->descriptors);
	flow->sent_data = true;
	flow->snd_nxt += ntohl(data->len);
	/* It may have been sent before the host heard of the peer's abort. */
	if (!find_payload(flow, request) || flow->state != FLOW_ESTABLISHED)
		return;
	if (first)
		model_tcp_set_send_buffer(flow,
					  G_TX_SNDBUF(ntohl(data->param)) *
						  SEND_BUFFER_UNIT);
	list_add_tail(&request->link, &flow->requests);
}

void model_stream_close(struct flow *flow, struct request *request)
{
	if (!may_send(flow, "CLOSE_CON_REQ"))
		return;
	flow->close_requested = true;
	request->descriptors = !!model_switch(close_costs_credit);
	charge(flow, request->descriptors);
	if (flow->state == FLOW_ESTABLISHED)
		list_add_tail(&request->link, &flow->requests);
}

void model_stream_credit(struct flow *flow, struct request *request)
{
	struct cpl_rx_data_ack *ack = (void *)request->flits;
	u32 credits = G_RX_CREDITS(ntohl(ack->credit_dack));

	if (!flow->was_established || credits > flow->uncredited)
		model_violation("TID %u: RX_DATA_ACK for %u bytes of %u",
				flow->tid, credits, flow->uncredited);
	else
		flow->uncredited -= credits;
}

static bool send_payload(struct flow *flow, struct request *request)
{
	struct msghdr message = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL,
				  .msg_iter = request->payload };
	int sent;

	if (!list_is_last(&request->link, &flow->requests))
		message.msg_flags |= MSG_MORE;
	sent = sock_sendmsg(flow->sock, &message);
	if (sent < 0) {
		if (sent != -EAGAIN)
			flow->error = -sent;
		return false;
	}
	model_counts.tx_bytes += sent;
	iov_iter_advance(&request->payload, sent);
	return !iov_iter_count(&request->payload);
}

static void transmit(struct flow *flow)
{
	struct request *request, *next;

	list_for_each_entry_safe(request, next, &flow->requests, link) {
		u32 high = ntohl(request->header.wr_hi);

		if (G_WR_OP(high) == FW_WROPCODE_OFLD_CLOSE_CON) {
			flow->fin_sent = !kernel_sock_shutdown(flow->sock,
							       SHUT_WR);
			flow->ack_wanted |= flow->credits_done ||
					    request->descriptors;
		} else if (send_payload(flow, request)) {
			flow->ack_wanted |= !!(high & F_WR_COMPL);
		} else {
			return;
		}
		flow->credits_done += request->descriptors;
		list_del(&request->link);
		kfree(request);
	}
}

static void post_ack(struct flow *flow, u32 credits)
{
	const struct tcp_sock *tp = tcp_sk(flow->sock->sk);
	struct cpl_wr_ack ack = {
		.ot.opcode_tid = model_opcode_tid(CPL_TX_DMA_ACK, flow->tid),
		.credits = htons(credits),
		.snd_nxt = htonl(READ_ONCE(tp->snd_nxt)),
		.snd_una = htonl(READ_ONCE(tp->snd_una)),
	};

	model_ring_post(&ack, sizeof(ack));
}

static void return_credits(struct flow *flow)
{
	if (!flow->ack_wanted)
		return;
	if (model_switch(stall)) {
		model_engine_revisit(flow);
		return;
	}
	if (model_switch(empty_acks))
		post_ack(flow, 0);
	post_ack(flow, flow->credits_done);
	flow->credits_taken -= flow->credits_done;
	flow->credits_done = 0;
	flow->ack_wanted = false;
	model_close_advise(flow);
}

/* Reads from the socket straight into the free list's buffers. */
static int deliver(struct flow *flow, u32 length)
{
	struct cpl_rx_data *header;
	size_t asked = sizeof(*header) + length;
	struct msghdr message = {};
	struct kvec buffers[2] = {};
	int got, count = model_ring_get_buffers(asked, buffers);

	header = buffers[0].iov_base;
	buffers[0].iov_base += sizeof(*header);
	buffers[0].iov_len -= sizeof(*header);
	got = kernel_recvmsg(flow->sock, &message, buffers, count,
			     buffers[0].iov_len + buffers[1].iov_len,
			     MSG_DONTWAIT);
	if (got < 0 && got != -EAGAIN)
		flow->error = -got;
	if (got <= 0)
		return 0;
	*header = (struct cpl_rx_data){
		.ot.opcode_tid = model_opcode_tid(CPL_RX_DATA, flow->tid),
		.len = htons(got),
		.seq = htonl(flow->rcv_nxt),
	};
	flow->rcv_nxt += got;
	flow->uncredited += got;
	model_counts.rx_bytes += got;
	model_ring_post_buffers(asked, sizeof(*header) + got);
	model_close_advise(flow);
	return got;
}

static void receive(struct flow *flow, u32 waiting)
{
	u32 room = min(waiting, model_window(flow) - flow->uncredited);

	while (room) {
		int got = deliver(flow, min(room, model_switch(split) ?: room));

		if (!got)
			return;
		room -= got;
	}
}

static void post_peer_close(struct flow *flow)
{
	struct cpl_peer_close message = {
		.ot.opcode_tid = model_opcode_tid(CPL_PEER_CLOSE, flow->tid),
		.rcv_nxt = htonl(flow->rcv_nxt + 1),
	};

	flow->peer_closed = true;
	model_ring_post(&message, sizeof(message));
}

static void post_close_reply(struct flow *flow)
{
	struct cpl_close_con_rpl message = {
		.ot.opcode_tid = model_opcode_tid(CPL_CLOSE_CON_RPL, flow->tid),
		.snd_nxt = htonl(flow->snd_nxt + 1),
		.rcv_nxt = htonl(flow->rcv_nxt + flow->peer_closed),
	};

	flow->fin_acked = true;
	model_ring_post(&message, sizeof(message));
}

void model_stream_progress(struct flow *flow)
{
	bool peer_fin, all_acked;
	struct sock *sk;
	u32 end;
	int error;

	if (flow->state != FLOW_ESTABLISHED)
		return;
	transmit(flow);
	return_credits(flow);

	/* One view of the socket, so that data goes up before what followed it. */
	sk = flow->sock->sk;
	lock_sock(sk);
	peer_fin = sock_flag(sk, SOCK_DONE);
	end = tcp_sk(sk)->rcv_nxt - peer_fin;
	all_acked = tcp_sk(sk)->snd_una == flow->snd_nxt + 1;
	error = flow->error ?: sk->sk_err;
	release_sock(sk);

	receive(flow, end - flow->rcv_nxt);
	if (peer_fin && flow->rcv_nxt == end && !flow->peer_closed)
		post_peer_close(flow);
	if (flow->fin_sent && all_acked && !flow->ack_wanted &&
	    !flow->fin_acked)
		post_close_reply(flow);
	if (flow->peer_closed && flow->fin_acked) {
		model_flow_disconnect(flow, false);
		flow->state = FLOW_CLOSED;
		model_counts.closes++;
	} else if (error) {
		model_close_peer_abort(flow, error == ETIMEDOUT ?
						     CPL_ERR_XMIT_TIMEDOUT :
						     CPL_ERR_CONN_RESET);
	}
}
