// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A flow as weft sees it: the stream operations, and the work that raises its
 * events, applies its timeouts and frees it.
 */
#include <linux/sched/mm.h>

#include "t3/t3.h"

/*
 * How long to wait for the peer's FIN, on a flow that ends before weft has set
 * its close timeout.
 */
#define CLOSE_TIMEOUT_MS 60000
/*
 * Applies when peer_timeout_ms is 0. Some limit is always needed, since cxgb3
 * silently drops a request that it cannot map for DMA.
 */
#define DEFAULT_SEND_TIMEOUT (900 * HZ)

static void report_end(struct t3_flow *flow)
{
	bool drained, over;
	int error;

	spin_lock_bh(&t3_lock);
	drained = !flow->paused && skb_queue_empty(&flow->rx.queue);
	error = flow->error;
	/*
	 * Even after a reset, all data is delivered first, since a Terminate
	 * may have come before it.
	 */
	over = error ? drained : drained && flow->peer_closed;
	over |= flow->paused && !weft_end_follows_data(error);
	spin_unlock_bh(&t3_lock);

	flow->ended = over;
	if (!over)
		return;
	if (flow->declined) {
		/*
		 * Free the flow's port first, since the socket that replaces it
		 * binds the same one.
		 */
		t3_holds_reap();
		flow->events->declined(flow->owner, flow->declined);
	} else {
		flow->events->closed(flow->owner, error);
	}
}

static void report(struct t3_flow *flow)
{
	unsigned long pending = xchg(&flow->pending, 0);

	if (pending & BIT(T3_CONNECTED))
		flow->events->connected(flow->owner);
	if (pending & BIT(T3_WRITABLE))
		flow->events->writable(flow->owner);
	if (pending & BIT(T3_RESUMED))
		flow->paused = false;
	if (!flow->paused)
		t3_deliver(flow);
	report_end(flow);
}

/* Returns true if @deadline has passed. If not, the work runs again by then. */
static bool overdue(struct t3_flow *flow, unsigned long deadline)
{
	long left = deadline - jiffies;

	if (left > 0)
		queue_delayed_work(t3_wq, &flow->work, left);
	return left <= 0;
}

static void check_timeouts(struct t3_flow *flow)
{
	if (flow->state != T3_OPEN) {
		if (overdue(flow, flow->deadline) && t3_recall_opening(flow))
			t3_lose_neighbour(flow);
		return;
	}
	/*
	 * Stop waiting only for the second reply to an abort. Before the first,
	 * our requests may still be queued. They would then reach the next
	 * connection that the adapter gives this number (TID).
	 */
	if (flow->abort_answered) {
		if (overdue(flow, flow->deadline))
			t3_give_up_tid(flow);
		return;
	}
	if (flow->error)
		return;
	if (!t3_return_window(flow))
		queue_delayed_work(t3_wq, &flow->work, T3_RETRY_DELAY);
	if (flow->tx.head != flow->tx.tail) {
		if (overdue(flow, flow->tx.progress + flow->send_timeout))
			t3_abort(flow, -ETIMEDOUT);
	} else if (flow->released && overdue(flow, flow->deadline)) {
		t3_abort(flow, -ETIMEDOUT);
	}
}

/* Frees a flow that the adapter does not know, or no longer knows. */
void t3_flow_discard(struct t3_flow *flow)
{
	for (int i = 0; i < T3_END_MESSAGES; i++)
		kfree_skb(flow->end_messages[i]);
	kfree(flow);
	/*
	 * This may be the module's last reference, which is safe: its exit
	 * waits for our work, and weft pins it for its own calls.
	 */
	module_put(THIS_MODULE);
}

static void flow_work(struct work_struct *work)
{
	struct t3_flow *flow = container_of(work, struct t3_flow, work.work);
	unsigned int noio = memalloc_noio_save();
	bool dead;

	mutex_lock(&flow->mutex);
	if (flow->events && !flow->ended)
		report(flow);
	mutex_unlock(&flow->mutex);

	spin_lock_bh(&t3_lock);
	if (flow->state != T3_GONE)
		check_timeouts(flow);
	dead = flow->state == T3_GONE && flow->released &&
	       !delayed_work_pending(&flow->work);
	spin_unlock_bh(&t3_lock);
	if (dead)
		t3_flow_discard(flow);
	memalloc_noio_restore(noio);
}

/*
 * Releases the neighbour entry, port and sent skbs of a flow that the adapter
 * no longer has. Received data is still delivered, unless the flow is on an
 * accept queue.
 */
void t3_flow_finish(struct t3_flow *flow)
{
	lockdep_assert_held(&t3_lock);

	if (flow->state != T3_OPEN)
		t3_recall_opening(flow);
	flow->state = T3_GONE;
	list_del(&flow->node);
	l2t_release(flow->path.adapter->tdev, flow->path.l2t);
	flow->path = (struct t3_path){};
	t3_hold_put(flow->hold, flow->closed_first && !flow->error);
	t3_drop_sent(flow, T3_CREDITS);
	if (flow->accept_queue) {
		t3_accept_queue_remove(flow);
		t3_flow_release(flow, true);
	}
	t3_kick(flow);
}

void t3_flow_release(struct t3_flow *flow, bool reset)
{
	lockdep_assert_held(&t3_lock);

	flow->released = true;
	/* The flow is detached, so its work no longer reads these queues. */
	__skb_queue_purge(&flow->backlog);
	__skb_queue_purge(&flow->rx.queue);
	t3_kick(flow);
	if (flow->state == T3_GONE)
		return;
	if (flow->state != T3_OPEN) {
		/*
		 * A connect or accept can be cancelled only while its message
		 * waits for ARP. Once the adapter has the message, the flow
		 * ends when the adapter replies.
		 */
		if (t3_recall_opening(flow))
			t3_end_opening(flow);
	} else if (reset) {
		t3_abort(flow, -ECONNABORTED);
	} else if (!flow->error) {
		/*
		 * Orphans need no limit here, since each occupies a TID, and
		 * the adapter has a fixed number of those.
		 */
		flow->orphan = true;
		flow->deadline =
			jiffies +
			msecs_to_jiffies(flow->stream.close_timeout_ms ?:
						 CLOSE_TIMEOUT_MS);
		flow->rx.consumed = flow->rx.unreturned;
		flow->close_due = true;
		t3_push_close(flow);
	}
}

static void flow_attach(struct weft_stream *stream,
			const struct weft_stream_options *options,
			const struct weft_stream_events *events, void *owner)
{
	struct t3_flow *flow = to_flow(stream);

	if (options->peer_timeout_ms) {
		spin_lock_bh(&t3_lock);
		flow->send_timeout = msecs_to_jiffies(options->peer_timeout_ms);
		spin_unlock_bh(&t3_lock);
	}
	mutex_lock(&flow->mutex);
	flow->events = events;
	flow->owner = owner;
	mutex_unlock(&flow->mutex);
	t3_kick(flow);
}

static void flow_detach(struct weft_stream *stream)
{
	struct t3_flow *flow = to_flow(stream);

	mutex_lock(&flow->mutex);
	flow->events = NULL;
	mutex_unlock(&flow->mutex);
}

static u32 flow_segment_size(struct weft_stream *stream)
{
	return to_flow(stream)->mss;
}

/*
 * The adapter does not tell the host the peer's window, so there is no limit to
 * report.
 */
static u32 flow_whole_segments(struct weft_stream *stream)
{
	return U32_MAX;
}

static void flow_resume(struct weft_stream *stream)
{
	t3_post_event(to_flow(stream), T3_RESUMED);
}

static void flow_shutdown(struct weft_stream *stream)
{
	struct t3_flow *flow = to_flow(stream);

	spin_lock_bh(&t3_lock);
	flow->close_due = true;
	t3_push_close(flow);
	spin_unlock_bh(&t3_lock);
}

/*
 * The adapter reports when it has taken data, but never when the peer has. So
 * any data that was ever sent may still be undelivered.
 */
static bool flow_undelivered(struct weft_stream *stream)
{
	struct t3_flow *flow = to_flow(stream);
	bool undelivered;

	spin_lock_bh(&t3_lock);
	undelivered = flow->tx.started;
	spin_unlock_bh(&t3_lock);
	return undelivered;
}

static void flow_release(struct weft_stream *stream, bool reset)
{
	spin_lock_bh(&t3_lock);
	t3_flow_release(to_flow(stream), reset);
	spin_unlock_bh(&t3_lock);
}

static const struct weft_stream_ops flow_ops = {
	.owner = THIS_MODULE,
	.name = "t3",
	.attach = flow_attach,
	.send = t3_send,
	.segment_size = flow_segment_size,
	.whole_segments = flow_whole_segments,
	.resume = flow_resume,
	.shutdown = flow_shutdown,
	.detach = flow_detach,
	.undelivered = flow_undelivered,
	.release = flow_release,
};

struct t3_flow *t3_flow_create(gfp_t gfp)
{
	struct t3_flow *flow = kzalloc(sizeof(*flow), gfp | __GFP_NOWARN);

	if (!flow || !try_module_get(THIS_MODULE)) {
		kfree(flow);
		return NULL;
	}
	flow->stream.ops = &flow_ops;
	flow->send_timeout = DEFAULT_SEND_TIMEOUT;
	INIT_DELAYED_WORK(&flow->work, flow_work);
	mutex_init(&flow->mutex);
	__skb_queue_head_init(&flow->backlog);
	__skb_queue_head_init(&flow->rx.queue);
	for (int i = 0; i < T3_END_MESSAGES; i++) {
		flow->end_messages[i] = t3_new_message(gfp);
		if (!flow->end_messages[i]) {
			t3_flow_discard(flow);
			return NULL;
		}
	}
	return flow;
}
