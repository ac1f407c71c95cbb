// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A flow's data and credits, in both directions. weft sends through it,
 * flow.c's work delivers, and main.c passes in the adapter's messages.
 */
#include "t3/t3.h"

/* cxgb3 copies a request of up to this length into its descriptor. */
#define DESCRIPTOR 120U
#define MAX_INLINE (DESCRIPTOR - (u32)sizeof(struct tx_data_wr))
/* cxgb3 keeps the DMA addresses at the skb's head. */
#define HEADROOM 64

/*
 * Shorter payloads are copied together. Otherwise a peer could pin a receive
 * buffer with each byte.
 */
#define COPY_BREAK SZ_1K

/*
 * cxgb3 DMA-maps an skb's linear data first, and then uses that address as the
 * payload's. So skb->len excludes the header, which makes cxgb3 map only the
 * page.
 */
static void attach_page(struct sk_buff *skb, struct page *page, u32 offset,
			u32 length)
{
	get_page(page);
	skb_fill_page_desc(skb, 0, page, offset, length);
	skb->len = length;
	skb->data_len = length;
	skb->truesize += length;
}

static struct sk_buff *new_request(struct page *page, u32 offset, u32 length)
{
	struct sk_buff *skb = alloc_skb(HEADROOM + DESCRIPTOR,
					GFP_NOIO | __GFP_NOWARN);

	if (!skb)
		return NULL;
	skb_reserve(skb, HEADROOM);
	__skb_put(skb, sizeof(struct tx_data_wr));
	skb_set_transport_header(skb, skb->len);
	if (length <= MAX_INLINE)
		__skb_put_data(skb, page_address(page) + offset, length);
	else
		attach_page(skb, page, offset, length);
	return skb;
}

static void post_request(struct t3_flow *flow, struct sk_buff *skb, u32 length)
{
	struct t3_sender *tx = &flow->tx;
	struct tx_data_wr *request = cplhdr(skb);

	*request = (struct tx_data_wr){
		.wr_hi = htonl(V_WR_OP(FW_WROPCODE_OFLD_TX_DATA) | F_WR_COMPL),
		.wr_lo = htonl(V_WR_TID(flow->tid)),
		.len = htonl(length),
		.flags = htonl(F_TX_SHOVE),
		.sndseq = htonl(tx->next),
		.param = htonl(V_TX_PORT(flow->path.l2t->smt_idx)),
	};
	if (!tx->started) {
		request->flags |= htonl(F_TX_INIT | V_TX_ACK_PAGES(2));
		request->param |= htonl(V_TX_SNDBUF(T3_WINDOW / SZ_32K));
	}
	tx->started = true;
	tx->next += length;
	if (tx->head == tx->tail) {
		tx->progress = jiffies;
		queue_delayed_work(t3_wq, &flow->work, flow->send_timeout);
	}
	tx->in_flight[tx->head++ % FW_T3_WR_NUM] = skb_get(skb);
	l2t_send(flow->path.adapter->tdev, skb, flow->path.l2t);
}

/* Returns -EAGAIN if a writable event is to follow. */
static int send_request(struct t3_flow *flow, struct page *page, u32 offset,
			u32 length)
{
	struct sk_buff *skb = new_request(page, offset, length);
	int err = -EAGAIN;

	spin_lock_bh(&t3_lock);
	if (flow->state != T3_OPEN || flow->error || flow->close_due) {
		err = -EPIPE;
	} else if (flow->tx.head - flow->tx.tail == T3_CREDITS) {
		flow->tx.blocked = true;
	} else if (!skb) {
		set_bit(T3_WRITABLE, &flow->pending);
		mod_delayed_work(t3_wq, &flow->work, T3_RETRY_DELAY);
	} else {
		post_request(flow, skb, length);
		err = 0;
	}
	spin_unlock_bh(&t3_lock);
	if (err)
		consume_skb(skb);
	return err;
}

int t3_send(struct weft_stream *stream, struct page *page, u32 offset,
	    u32 length, enum weft_send_end end)
{
	u32 sent = 0;

	while (sent < length) {
		u32 piece = length - sent;
		int err;

		/*
		 * A payload a little over MAX_INLINE does not fit in the
		 * descriptor, yet cxgb3 would treat it as inline. Split it.
		 */
		if (piece <= DESCRIPTOR)
			piece = min(piece, MAX_INLINE);
		err = send_request(to_flow(stream), page, offset + sent, piece);
		if (err)
			return err == -EAGAIN ? sent : err;
		sent += piece;
	}
	return sent;
}

/*
 * Frees the skbs of up to @count requests that the adapter has finished with.
 * There may be fewer, since some firmware counts a close request too.
 */
void t3_drop_sent(struct t3_flow *flow, u32 count)
{
	struct t3_sender *tx = &flow->tx;

	for (; count && tx->tail != tx->head; count--)
		consume_skb(tx->in_flight[tx->tail++ % FW_T3_WR_NUM]);
}

void t3_on_credits(struct t3_flow *flow, struct sk_buff *skb)
{
	const struct cpl_wr_ack *ack = cplhdr(skb);

	if (!ack->credits)
		return;
	t3_drop_sent(flow, ntohs(ack->credits));
	flow->tx.progress = jiffies;
	t3_push_close(flow);
	/* An orphan's work has to run too, to start timing its close. */
	if (flow->tx.blocked || flow->orphan)
		t3_post_event(flow, T3_WRITABLE);
	flow->tx.blocked = false;
}

static bool coalesce(struct t3_receiver *rx, const struct sk_buff *skb)
{
	if (!rx->coalesced || skb_tailroom(rx->coalesced) < skb->len) {
		rx->coalesced = alloc_skb(SKB_MAX_HEAD(0),
					  GFP_ATOMIC | __GFP_NOWARN);
		if (!rx->coalesced)
			return false;
		__skb_queue_tail(&rx->queue, rx->coalesced);
	}
	skb_copy_bits(skb, 0, __skb_put(rx->coalesced, skb->len), skb->len);
	return true;
}

void t3_on_data(struct t3_flow *flow, struct sk_buff *skb)
{
	const struct cpl_rx_data *header = cplhdr(skb);
	struct t3_receiver *rx = &flow->rx;

	if (flow->state != T3_OPEN || flow->error)
		return;
	__skb_pull(skb, sizeof(*header));
	if (ntohs(header->len) != skb->len || ntohl(header->seq) != rx->next ||
	    rx->unreturned > T3_WINDOW || flow->peer_closed) {
		t3_abort(flow, -EIO);
		return;
	}
	rx->next += skb->len;
	rx->unreturned += skb->len;

	if (flow->released) {
		rx->consumed += skb->len;
	} else if (skb->len >= COPY_BREAK || skb_queue_empty(&rx->queue) ||
		   !coalesce(rx, skb)) {
		__skb_queue_tail(&rx->queue, skb_get(skb));
		rx->coalesced = NULL;
	}
	t3_kick(flow);
}

/* MPA has no use for urgent data, and a socket ends the connection too. */
void t3_on_urgent(struct t3_flow *flow, struct sk_buff *skb)
{
	if (flow->state == T3_OPEN)
		t3_abort(flow, -EPROTO);
}

static u32 deliver_skb(struct t3_flow *flow, struct sk_buff *skb)
{
	struct skb_seq_state cursor;
	u32 done = 0;

	skb_prepare_seq_read(skb, flow->offset, skb->len, &cursor);
	while (flow->offset + done < skb->len && !flow->paused) {
		const u8 *data;
		u32 piece = skb_seq_read(done, &data, &cursor);
		u32 taken = flow->events->data(flow->owner, data, piece);

		flow->paused = taken < piece;
		done += taken;
	}
	skb_abort_seq_read(&cursor);
	return done;
}

/*
 * Passes received data to weft. That is at most a window's worth, since the
 * window is reopened only afterwards.
 */
void t3_deliver(struct t3_flow *flow)
{
	struct sk_buff *skb;
	u32 consumed = 0;

	lockdep_assert_held(&flow->mutex);

	spin_lock_bh(&t3_lock);
	skb_queue_splice_tail_init(&flow->rx.queue, &flow->backlog);
	flow->rx.coalesced = NULL;
	spin_unlock_bh(&t3_lock);
	if (skb_queue_empty(&flow->backlog))
		return;

	while (!flow->paused && (skb = skb_peek(&flow->backlog))) {
		u32 taken = deliver_skb(flow, skb);

		consumed += taken;
		flow->offset = flow->paused ? flow->offset + taken : 0;
		if (!flow->paused)
			consume_skb(__skb_dequeue(&flow->backlog));
	}
	flow->events->data_done(flow->owner);

	spin_lock_bh(&t3_lock);
	flow->rx.consumed += consumed;
	spin_unlock_bh(&t3_lock);
}

/*
 * Reopens the receive window, once a quarter of it has been consumed. Returns
 * false if there was no memory to do so.
 */
bool t3_return_window(struct t3_flow *flow)
{
	struct t3_receiver *rx = &flow->rx;
	struct cpl_rx_data_ack *ack;
	struct sk_buff *skb;

	if (rx->consumed < T3_WINDOW / 4 || flow->peer_closed)
		return true;
	skb = t3_new_message(GFP_ATOMIC);
	if (!skb)
		return false;
	ack = t3_put_message(skb, sizeof(*ack), FW_WROPCODE_FORWARD,
			     CPL_RX_DATA_ACK, flow->tid);
	ack->credit_dack = htonl(V_RX_CREDITS(rx->consumed));
	rx->unreturned -= rx->consumed;
	rx->consumed = 0;
	cxgb3_ofld_send(flow->path.adapter->tdev, skb);
	return true;
}
