// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fills batches with frames, and hands them to the stream. */
#include "conn/stage.h"

/* Charged per batch, so that small and empty ones use up the budget too. */
#define BATCH_COST SZ_16K
/* Local requests fill no buffer, and a batch is made without preemption. */
#define MAX_STEPS 1024

void weft_transmit_init(struct weft_conn *conn)
{
	struct weft_transmitter *tx = &conn->tx;

	tx->path.domain = conn->qp->domain;
	tx->framer.crc = conn->terms.crc;
	tx->framer.markers = conn->terms.send_markers;
	for (int queue = 0; queue < WEFT_QUEUES; queue++)
		tx->next_msn[queue] = 1;
	if (conn->initiator)
		tx->rtr_due = conn->terms.rtr;
	conn->rtr_unanswered = tx->rtr_due == WEFT_RTR_READ;
}

bool weft_frames_are_large(const struct weft_conn *conn)
{
	if (conn->settings.frames == WEFT_FRAMES_AUTO)
		return READ_ONCE(conn->features) & WEFT_FEATURE_LARGE_FRAMES;
	return conn->settings.frames == WEFT_FRAMES_LARGE;
}

/* TCP would cut a batch where the window ends, and so put the rest out of step. */
static u32 batch_limit(struct weft_conn *conn, bool large)
{
	u32 limit;

	if (large || conn->tx.goal == WEFT_GOAL_TERMINATE)
		return U32_MAX;
	limit = conn->stream->ops->whole_segments(conn->stream);
	return limit ? max_t(u32, limit, WEFT_FRAMER_MIN_BUFFER) : 0;
}

static enum weft_progress fill_batch(struct weft_conn *conn)
{
	u32 mss = conn->stream->ops->segment_size(conn->stream);
	bool large = weft_frames_are_large(conn);
	u32 limit = batch_limit(conn, large);
	struct weft_transmitter *tx = &conn->tx;
	enum weft_progress progress;
	struct weft_stage *stage;
	u8 *buffer;
	int steps = MAX_STEPS;
	u32 size;

	if (!limit)
		return WEFT_WAITING;
	stage = weft_stage_enter(&buffer, &size);
	if (!stage) {
		weft_qp_kick_later(conn->qp);
		return WEFT_WAITING;
	}
	/* Whole segments, or TCP would send the remainder as a second packet. */
	if (mss >= WEFT_FRAMER_MIN_BUFFER && size > mss)
		size -= size % mss;
	weft_framer_start(&tx->framer, buffer, min(size, limit),
			  large ? 0 : mss);
	if (conn->rendezvous)
		weft_acks_compose(conn);
	do
		progress = weft_compose(conn);
	while (progress == WEFT_FRAMED && --steps);
	weft_stage_leave(stage, tx->framer.used, &tx->unsent);
	if (conn->rendezvous)
		weft_sq_offer(&conn->qp->sq, tx->messages);

	if (!large)
		tx->unsent_end = WEFT_END_RECORD;
	else if (progress == WEFT_BUFFER_FULL)
		tx->unsent_end = WEFT_END_MORE;
	else
		tx->unsent_end = WEFT_END_PUSH;
	return progress;
}

static void send_failed(struct weft_conn *conn, int error)
{
	conn->tx.goal = WEFT_GOAL_NONE;
	/* The stream reports these itself, after any Terminate before them. */
	if (error != -EPIPE && error != -ECONNRESET)
		weft_conn_break(conn, error, NULL);
}

/* Returns true once TCP has all that has been framed. */
static bool send_batch(struct weft_conn *conn)
{
	struct weft_batch *batch = &conn->tx.unsent;
	struct weft_stream *stream = conn->stream;

	if (batch->length) {
		int sent = stream->ops->send(stream, batch->page, batch->offset,
					     batch->length,
					     conn->tx.unsent_end);

		if (sent < 0) {
			send_failed(conn, sent);
			return false;
		}
		batch->offset += sent;
		batch->length -= sent;
		if (batch->length)
			return false;
		put_page(batch->page);
	}
	if (!conn->rendezvous)
		weft_sq_sent(&conn->qp->sq);
	return true;
}

/* Returns false if more has been posted after all. */
static bool rest(struct weft_conn *conn)
{
	struct weft_transmitter *tx = &conn->tx;
	struct weft_sq *sq = &conn->qp->sq;

	weft_ring_want_doorbell(&sq->ring);
	if (weft_sq_backlog(sq)) {
		weft_ring_skip_doorbell(&sq->ring);
		return false;
	}
	if (tx->goal == WEFT_GOAL_CLOSE && weft_sq_unanswered_below(sq, 1))
		tx->goal = WEFT_GOAL_SHUTDOWN;
	return true;
}

/* Returns true if the budget ran out first. */
static bool send_batches(struct weft_conn *conn, int budget)
{
	struct weft_transmitter *tx = &conn->tx;

	if (tx->unsent.length && !send_batch(conn))
		return false;
	while (tx->goal < WEFT_GOAL_SHUTDOWN) {
		enum weft_progress progress;

		if (budget <= 0)
			return true;
		progress = fill_batch(conn);
		budget -= max_t(u32, tx->unsent.length, BATCH_COST);
		if (!send_batch(conn) || progress == WEFT_WAITING)
			break;
		if (progress == WEFT_NO_WORK && rest(conn))
			break;
	}
	return false;
}

/*
 * The doorbell stays off from here until the send queue has run dry. Whatever
 * else ends a run also sees to it that there is another.
 */
enum weft_leftover weft_transmit(struct weft_conn *conn, int budget)
{
	struct weft_transmitter *tx = &conn->tx;
	struct weft_qp *qp = conn->qp;
	bool was_busy = weft_sq_is_busy(&qp->sq);
	u32 position = tx->framer.position;
	bool over_budget;

	lockdep_assert_held(&qp->send_mutex);

	weft_ring_skip_doorbell(&qp->sq.ring);
	over_budget = send_batches(conn, budget);
	if (tx->goal == WEFT_GOAL_SHUTDOWN && !tx->unsent.length) {
		tx->goal = WEFT_GOAL_NONE;
		conn->stream->ops->shutdown(conn->stream);
	}
	/* While the rest of a message waited for a worker, the peer had nothing to say. */
	if (READ_ONCE(qp->bulk) && tx->framer.position != position)
		was_busy = false;
	if (conn->rendezvous)
		weft_acks_watch(conn, was_busy);
	weft_conn_notify(conn, qp->sq.cq);
	if (over_budget)
		return WEFT_LEFT_OVER_BUDGET;
	return tx->unsent.length ? WEFT_LEFT_NO_ROOM : WEFT_LEFT_NOTHING;
}

/* A program may leave as soon as it has a message, whose sender still waits. */
void weft_transmit_last_ack(struct weft_conn *conn)
{
	struct weft_transmitter *tx = &conn->tx;

	lockdep_assert_held(&conn->qp->send_mutex);

	if (tx->goal != WEFT_GOAL_RUN && tx->goal != WEFT_GOAL_HALTED)
		return;
	tx->goal = WEFT_GOAL_HALTED;
	if (send_batch(conn)) {
		fill_batch(conn);
		send_batch(conn);
	}
}
