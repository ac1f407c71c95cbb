// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * InfiniBand's rules on a rendezvous connection: a request completes when the
 * peer has accepted it, and one that finds no receive is sent again later.
 */
#include "conn/rendezvous.h"

/* So that a peer does not take a long message on a slow link for silence. */
#define BEAT_INTERVAL (HZ / 10)

/* The hellos stand in for the greetings. */
void weft_acks_init(struct weft_conn *conn)
{
	conn->features = conn->handshake.peer_hello.features & WEFT_FEATURES;
	conn->peer_greeted = true;
	conn->tx.greeted = true;
	conn->rx.parser.send_imm = true;
	conn->rx.parser.rendezvous = true;
	weft_qp_allow_send_imm(conn->qp,
			       conn->features & WEFT_FEATURE_SEND_IMM);
	conn->acks.heard_at = jiffies;
}

/* A segment has been dealt with. */
void weft_acks_count(struct weft_conn *conn)
{
	const struct weft_segment *segment = &conn->rx.parser.segment;
	struct weft_acks *acks = &conn->acks;

	if (!segment->last || !weft_segment_is(segment, WEFT_REQUESTS) ||
	    acks->refusing)
		return;
	/* Pairs with compose_ack(): the data is in place before it is told. */
	smp_store_release(&acks->accepted, acks->accepted + 1);
	acks->changed = true;
}

void weft_acks_refuse(struct weft_conn *conn)
{
	struct weft_acks *acks = &conn->acks;

	acks->refusing = true;
	/* Pairs with compose_ack(), which needs the count that goes with it. */
	smp_store_release(&acks->refusals, acks->refusals + 1);
	acks->changed = true;
}

/* A receive has been set aside for the refused request. */
void weft_acks_grant(struct weft_waiter *waiter)
{
	struct weft_conn *conn = container_of(waiter, typeof(*conn), rx.waiter);

	WRITE_ONCE(conn->acks.grants, conn->acks.grants + 1);
	weft_qp_kick(conn->qp);
}

static struct weft_refusal latest_refusal(const struct weft_acks *acks)
{
	/* Pairs with weft_acks_hear_ack(). */
	u16 news = smp_load_acquire(&acks->news);
	struct weft_segment segment = { .offset = news };
	struct weft_ack ack;

	weft_ack_decode(&ack, &segment);
	return ack.refusal;
}

enum weft_fault weft_acks_hear_ack(struct weft_conn *conn)
{
	const struct weft_segment *segment = &conn->rx.parser.segment;
	struct weft_sq *sq = &conn->qp->sq;
	u16 news = segment->offset;
	int awaited;

	/* The transmitter may not have gone back yet. */
	if (segment->stag != sq->accepted_messages &&
	    latest_refusal(&conn->acks).number != READ_ONCE(conn->acks.resumes))
		return WEFT_FAULT_STREAM;
	awaited = weft_sq_accept(sq, segment->stag);
	if (awaited < 0)
		return WEFT_FAULT_STREAM;
	conn->rx.kick_due |= awaited || news != conn->acks.news;
	/* Pairs with latest_refusal(): the transmitter goes back to that count. */
	smp_store_release(&conn->acks.news, news);
	return WEFT_FAULT_NONE;
}

enum weft_fault weft_acks_hear_resume(struct weft_conn *conn)
{
	struct weft_acks *acks = &conn->acks;

	if (!acks->refusing || READ_ONCE(acks->grants) != acks->refusals)
		return WEFT_FAULT_STREAM;
	acks->refusing = false;
	return WEFT_FAULT_NONE;
}

void weft_acks_receive_done(struct weft_conn *conn)
{
	struct weft_acks *acks = &conn->acks;
	unsigned long now = jiffies;

	WRITE_ONCE(acks->heard_at, now);
	if (!acks->changed) {
		if (conn->rx.parser.segment.opcode == WEFT_OP_ACK ||
		    now - acks->changed_at < BEAT_INTERVAL)
			return;
		WRITE_ONCE(acks->beats, acks->beats + 1);
	}
	acks->changed = false;
	acks->changed_at = now;
	conn->rx.kick_due = true;
}

static void compose_ack(struct weft_conn *conn)
{
	struct weft_acks *acks = &conn->acks;
	u8 beats = READ_ONCE(acks->beats);
	struct weft_segment segment;
	struct weft_ack ack = {};

	/* Pairs with weft_acks_refuse(). */
	ack.refusal.number = smp_load_acquire(&acks->refusals);
	/* Pairs with weft_acks_count(). */
	ack.accepted = smp_load_acquire(&acks->accepted);
	ack.refusal.ready = READ_ONCE(acks->grants) == ack.refusal.number;
	ack.refusal.rnr_timer = conn->qp->attr.min_rnr_timer;
	weft_ack_encode(&ack, &segment);

	if (segment.stag == acks->told_accepted &&
	    segment.offset == acks->told_news && beats == acks->told_beats)
		return;
	acks->told_accepted = segment.stag;
	acks->told_news = segment.offset;
	acks->told_beats = beats;
	weft_compose_whole(conn, &segment, NULL, 0);
}

/* The peer drops all from the refused request on, even if that is unfinished. */
static void go_back(struct weft_conn *conn, u8 rnr_timer)
{
	struct weft_transmitter *tx = &conn->tx;
	struct weft_qp *qp = conn->qp;
	struct weft_sq *sq = &qp->sq;
	/* A tick more, for the round trip that each of InfiniBand's tries takes. */
	unsigned long wait =
		qp->attr.rnr_retry *
		(usecs_to_jiffies(weft_rnr_timer_us(rnr_timer)) + 1);

	tx->messages = weft_sq_rewind(sq);
	if (tx->source == WEFT_SOURCE_REQUEST)
		tx->source = WEFT_SOURCE_NONE;
	/* A Write needs no receive, so that half has been accepted. */
	tx->immediate_due = sq->next != sq->loaded &&
			    weft_sq_request(sq, sq->next)->entry.opcode ==
				    WEFT_WR_WRITE_IMM;
	conn->acks.refused = true;
	conn->acks.refused_until = jiffies + wait;
	mod_delayed_work(weft_data_wq, &qp->rendezvous->alarm, wait);
}

static void heed_refusal(struct weft_conn *conn)
{
	struct weft_segment resume = { .opcode = WEFT_OP_RESUME };
	struct weft_acks *acks = &conn->acks;
	struct weft_refusal refusal = latest_refusal(acks);

	if (refusal.number == acks->resumes)
		return;
	if (!acks->refused)
		go_back(conn, refusal.rnr_timer);
	if (!refusal.ready || !conn->qp->attr.rnr_retry)
		return;
	acks->refused = false;
	WRITE_ONCE(acks->resumes, refusal.number);
	weft_compose_whole(conn, &resume, NULL, 0);
}

/* The buffer is empty, so there is room. Each end's first Ack is always due. */
void weft_acks_compose(struct weft_conn *conn)
{
	/* RFC 5044 section 7.1.2, rule 4. */
	if (!conn->initiator && !READ_ONCE(conn->heard))
		return;
	compose_ack(conn);
	if (conn->tx.goal == WEFT_GOAL_RUN)
		heed_refusal(conn);
}

/* Whatever makes it return false runs the transmitter again. */
bool weft_acks_may_start(struct weft_conn *conn, struct weft_request *request)
{
	const struct ib_qp_attr *attr = &conn->qp->attr;
	const struct weft_acks *acks = &conn->acks;

	conn->terms.ord = min_t(u16, conn->handshake.peer.ird,
				attr->max_rd_atomic ?: 1);
	if (request->status)
		return true;
	/* The responder may have given up on us, and then we must be free to dial. */
	if (!READ_ONCE(conn->heard))
		return false;
	if (acks->refused) {
		if (attr->rnr_retry != WEFT_RNR_RETRY_FOR_EVER &&
		    time_after_eq(jiffies, acks->refused_until))
			request->status = IB_WC_RNR_RETRY_EXC_ERR;
		return request->status;
	}
	/* It cannot be undone, should one before it have to be sent again. */
	if (weft_send_is_local(&request->entry))
		return weft_sq_has_accepted(&conn->qp->sq, conn->tx.messages);
	if (READ_ONCE(conn->qp->state) == IB_QPS_RTS &&
	    attr->sq_psn != conn->handshake.peer_hello.receive_psn)
		request->status = IB_WC_RETRY_EXC_ERR;
	return true;
}

/* Ends each run of the transmitter. Silence counts only while work is out. */
void weft_acks_watch(struct weft_conn *conn, bool was_busy)
{
	struct weft_qp *qp = conn->qp;
	unsigned long patience = weft_rendezvous_patience(qp);
	long left;

	if (!was_busy)
		WRITE_ONCE(conn->acks.heard_at, jiffies);
	if (!patience || conn->acks.refused || !weft_sq_is_busy(&qp->sq))
		return;
	left = READ_ONCE(conn->acks.heard_at) + patience - jiffies;
	if (left > 0)
		queue_delayed_work(weft_data_wq, &qp->rendezvous->alarm, left);
	else
		weft_conn_break(conn, -ETIMEDOUT, NULL);
}
