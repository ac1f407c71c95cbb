// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides who runs a QP's sender, and when: the process that rings the
 * doorbell, or one of three workers. verbs/ rings doorbells, and everyone else
 * calls weft_qp_kick().
 */
#include <linux/sched/clock.h>
#include <linux/sched/mm.h>

#include "compat/net.h"
#include "qp/qp.h"

/*
 * Bytes sent in one run: by the process that rings the doorbell, by a
 * high-priority worker whose QP has the CPU to itself, and by a bulk worker.
 */
#define DOORBELL_BUDGET SZ_512K
#define LONE_BUDGET SZ_4M
#define BULK_BUDGET SZ_2M

#define RETRY_NS (20 * NSEC_PER_MSEC)

#define COALESCE_NS (50 * NSEC_PER_USEC)
/* A doorbell is held longer for each completion that has yet to be polled. */
#define COALESCE_NS_PER_COMPLETION NSEC_PER_USEC
#define MAX_COALESCE_NS NSEC_PER_MSEC
#define BUSY_COMPLETIONS 32
/* A post that comes later than this after a send is not part of its burst. */
#define BURST_GAP_NS (500 * NSEC_PER_USEC)
#define COALESCE_PENALTY 32
#define STREAM_REQUESTS 4

/*
 * Serves the send queue once. Returns true if the budget ran out, in which case
 * the caller has to kick the QP.
 */
static bool run(struct weft_qp *qp, int budget)
{
	enum weft_leftover leftover = WEFT_LEFT_NOTHING;
	unsigned int noio = memalloc_noio_save();
	u32 first = qp->sq.next;

	qp->coalesce.waiting = false;
	WRITE_ONCE(qp->coalesce.peer_sent, false);
	if (qp->sender)
		leftover = qp->sender->run(qp->sender, budget);
	else if (qp->flushing)
		weft_qp_flush(qp);
	else if (qp->standby)
		leftover = qp->standby->run(qp->standby, budget);
	if (qp->sq.next != first)
		qp->coalesce.streaming = qp->sq.next - first >= STREAM_REQUESTS;
	WRITE_ONCE(qp->bulk, leftover != WEFT_LEFT_NOTHING);
	memalloc_noio_restore(noio);
	return leftover == WEFT_LEFT_OVER_BUDGET;
}

static void unlock_and_kick(struct weft_qp *qp, bool kick)
{
	mutex_unlock(&qp->send_mutex);
	if (kick)
		weft_qp_kick(qp);
}

/*
 * Returns true if holding a doorbell back has gathered no further WQE. The
 * exception is a program that was posting many WQEs at a time, and has many
 * completions unpolled: it has probably been preempted, and will post again.
 */
static bool coalesced_in_vain(struct weft_qp *qp)
{
	return qp->coalesce.waiting && weft_sq_backlog(&qp->sq) == 1 &&
	       !(qp->coalesce.streaming &&
		 weft_cq_backlog(qp->sq.cq) >= BUSY_COMPLETIONS);
}

/*
 * Runs the sender in the high-priority worker. A bulk worker is preempted by
 * each program that it wakes, which costs two context switches per completion.
 * So a QP keeps the high priority for longer if it was also the last QP to
 * exhaust its budget on this CPU.
 */
static bool run_urgently(struct weft_qp *qp)
{
	static DEFINE_PER_CPU(u64, last_heavy);
	bool alone = this_cpu_read(last_heavy) == qp->domain.qp;
	bool again = run(qp, alone ? LONE_BUDGET : WEFT_URGENT_BUDGET);

	if (again)
		this_cpu_write(last_heavy, qp->domain.qp);
	return again;
}

static void send_work(struct work_struct *work)
{
	struct weft_qp *qp = container_of(work, struct weft_qp, send_work);

	mutex_lock(&qp->send_mutex);
	if (coalesced_in_vain(qp))
		qp->coalesce.penalty = COALESCE_PENALTY;
	unlock_and_kick(qp, READ_ONCE(qp->bulk) || run_urgently(qp));
}

/*
 * There are few bulk workers, so none may wait for a process that holds the
 * send mutex. The high-priority queue has no such limit, and waits instead.
 */
static void bulk_work(struct work_struct *work)
{
	struct weft_qp *qp = container_of(work, struct weft_qp, bulk_work);

	if (mutex_trylock(&qp->send_mutex))
		unlock_and_kick(qp, run(qp, BULK_BUDGET));
	else
		queue_work(weft_data_wq, &qp->send_work);
}

static void reclaim_work(struct work_struct *work)
{
	struct weft_qp *qp = container_of(work, struct weft_qp, reclaim_work);
	unsigned int flags = memalloc_noreclaim_save();

	mutex_lock(&qp->send_mutex);
	unlock_and_kick(qp, run(qp, BULK_BUDGET));
	memalloc_noreclaim_restore(flags);
}

/* Runs the sender again after a pause, for when it has found no memory. */
void weft_qp_kick_later(struct weft_qp *qp)
{
	lockdep_assert_held(&qp->send_mutex);

	hrtimer_start(&qp->coalesce.timer, RETRY_NS, HRTIMER_MODE_REL);
}

static void retry_timer_expired(struct work_struct *work)
{
	weft_qp_kick(container_of(work, struct weft_qp, retry_timer.work));
}

static enum hrtimer_restart coalesce_expired(struct hrtimer *timer)
{
	weft_qp_kick(container_of(timer, struct weft_qp, coalesce.timer));
	return HRTIMER_NORESTART;
}

/*
 * Returns how long to hold a doorbell back for further posts, in nanoseconds.
 * Somebody is probably waiting for a post that follows a pause, or that answers
 * the peer, so those are sent at once. A pause does not count if many
 * completions are unpolled: the program has then been busy with other QPs.
 */
static u64 time_to_coalesce(struct weft_qp *qp)
{
	struct weft_coalesce *coalesce = &qp->coalesce;
	u64 unreaped;

	if (coalesce->penalty) {
		coalesce->penalty--;
		return 0;
	}
	if (!qp->sender ||
	    (!coalesce->streaming && READ_ONCE(coalesce->peer_sent)))
		return 0;
	unreaped = weft_cq_backlog(qp->sq.cq);
	if (unreaped < BUSY_COMPLETIONS &&
	    local_clock() - coalesce->last_send >= BURST_GAP_NS)
		return 0;
	return min_t(u64, COALESCE_NS + unreaped * COALESCE_NS_PER_COMPLETION,
		     MAX_COALESCE_NS);
}

/*
 * Serves a doorbell in the calling process. With @more, the provider expects
 * further posts. Returns true if the WQEs are held back for those.
 */
bool weft_qp_send_doorbell(struct weft_qp *qp, bool more)
{
	struct weft_coalesce *coalesce = &qp->coalesce;
	bool again = false;
	u64 wait;

	if (!mutex_trylock(&qp->send_mutex)) {
		weft_qp_kick(qp);
		return false;
	}
	wait = more ? time_to_coalesce(qp) : 0;
	if (!wait) {
		if (coalesce->waiting)
			hrtimer_try_to_cancel(&coalesce->timer);
		again = run(qp, DOORBELL_BUDGET);
		coalesce->last_send = local_clock();
	} else if (!coalesce->waiting) {
		coalesce->waiting = true;
		weft_ring_skip_doorbell(&qp->sq.ring);
		hrtimer_start(&coalesce->timer, wait, HRTIMER_MODE_REL);
	}
	unlock_and_kick(qp, again);
	return wait;
}

void weft_qp_recv_doorbell(struct weft_qp *qp)
{
	weft_rq_doorbell(qp->rq);
	if (READ_ONCE(qp->state) == IB_QPS_ERR)
		weft_qp_kick(qp);
}

void weft_qp_init_workers(struct weft_qp *qp)
{
	INIT_WORK(&qp->send_work, send_work);
	INIT_WORK(&qp->bulk_work, bulk_work);
	INIT_WORK(&qp->reclaim_work, reclaim_work);
	INIT_DELAYED_WORK(&qp->retry_timer, retry_timer_expired);
	weft_hrtimer_setup(&qp->coalesce.timer, coalesce_expired);
}

/* The QP has no sender any more, and nobody can ring its doorbell. */
void weft_qp_stop_workers(struct weft_qp *qp)
{
	hrtimer_cancel(&qp->coalesce.timer);
	cancel_delayed_work_sync(&qp->retry_timer);
	/*
	 * send_work and bulk_work can queue each other, but send_work does so
	 * only while @bulk is set. So clear that, and cancel send_work twice.
	 */
	mutex_lock(&qp->send_mutex);
	WRITE_ONCE(qp->bulk, false);
	mutex_unlock(&qp->send_mutex);
	cancel_work_sync(&qp->send_work);
	cancel_work_sync(&qp->bulk_work);
	cancel_work_sync(&qp->send_work);
	cancel_work_sync(&qp->reclaim_work);
}
