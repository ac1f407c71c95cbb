// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Aborts from either side, and the release of a TID. */
#include "model.h"

/* Long enough to catch a host that acts on the first message of a pair. */
#define REPEAT_DELAY 2

/* ABORT_REQ_RSS and ABORT_RPL_RSS have one layout. */
static void post_abort(const struct flow *flow, u8 opcode, u8 status)
{
	struct cpl_abort_req_rss message = {
		.ot.opcode_tid = model_opcode_tid(opcode, flow->tid),
		.status = status,
	};

	model_ring_post(&message, sizeof(message));
}

static void post_abort_twice(struct flow *flow, u8 opcode, u8 status)
{
	post_abort(flow, opcode, status);
	flow->repeat_opcode = opcode;
	flow->repeat_status = status;
	flow->due = jiffies + REPEAT_DELAY;
}

static void post_repeat(struct flow *flow)
{
	if (flow->repeat_opcode)
		post_abort(flow, flow->repeat_opcode, flow->repeat_status);
	flow->repeat_opcode = 0;
}

void model_close_progress(struct flow *flow)
{
	if (!flow->repeat_opcode)
		return;
	if (time_before(jiffies, flow->due)) {
		model_engine_revisit(flow);
		model_engine_wake_at(flow->due);
	} else {
		post_repeat(flow);
	}
}

/* Follows every third event, with each of the two statuses in turn. */
void model_close_advise(struct flow *flow)
{
	if (model_switch(negative_advice) && flow->events++ % 3 == 0)
		post_abort(flow, CPL_ABORT_REQ_RSS,
			   flow->events % 2 ? CPL_ERR_RTX_NEG_ADVICE :
					      CPL_ERR_PERSIST_NEG_ADVICE);
}

static void announce_peer_abort(struct flow *flow, u8 status)
{
	flow->state = FLOW_ABORTED;
	flow->peer_aborted = true;
	model_counts.peer_aborts++;
	post_abort_twice(flow, CPL_ABORT_REQ_RSS, status);
}

void model_close_peer_abort(struct flow *flow, u8 status)
{
	model_flow_disconnect(flow, false);
	announce_peer_abort(flow, status);
}

void model_close_host_abort(struct flow *flow, struct request *request)
{
	struct cpl_abort_req *abort = (void *)request->flits;
	bool live = flow->state == FLOW_ESTABLISHED ||
		    flow->state == FLOW_ACCEPTING;

	if (flow->state == FLOW_CONNECTING || flow->state == FLOW_OPEN_FAILED ||
	    flow->host_aborted || flow->abort_answered) {
		model_violation("TID %u: ABORT_REQ with nothing to abort",
				flow->tid);
		return;
	}
	if (flow->state == FLOW_CLOSED &&
	    abort->cmd & CPL_ABORT_POST_CLOSE_REQ) {
		post_abort(flow, CPL_ABORT_RPL_RSS, CPL_ERR_ABORT_FAILED);
		return;
	}
	model_flow_disconnect(flow, !(abort->cmd & CPL_ABORT_NO_RST));
	if (live && model_switch(cross_aborts))
		announce_peer_abort(flow, CPL_ERR_CONN_RESET);
	post_repeat(flow);
	flow->state = FLOW_ABORTED;
	flow->host_aborted = true;
	model_counts.host_aborts++;
	model_counts.crossing_aborts += flow->peer_aborted;
	if (model_switch(abort_replies) == 1)
		post_abort(flow, CPL_ABORT_RPL_RSS, CPL_ERR_NONE);
	else
		post_abort_twice(flow, CPL_ABORT_RPL_RSS, CPL_ERR_NONE);
}

void model_close_answer(struct flow *flow, struct request *request)
{
	if (!flow->peer_aborted || flow->abort_answered)
		model_violation("TID %u: ABORT_RPL with nothing to answer",
				flow->tid);
	else if (flow->repeat_opcode == CPL_ABORT_REQ_RSS)
		model_violation("TID %u: ABORT_RPL before the second ABORT_REQ_RSS",
				flow->tid);
	flow->abort_answered = flow->peer_aborted;
}

static const char *bar_to_release(const struct flow *flow)
{
	if (flow->state == FLOW_CONNECTING || flow->state == FLOW_ACCEPTING)
		return "during its handshake";
	if (flow->state == FLOW_ESTABLISHED)
		return "while it is open";
	if (flow->peer_aborted && !flow->abort_answered)
		return "without an ABORT_RPL";
	/* If the engine is late, the host's timer may rightly have run out. */
	if (flow->repeat_opcode && time_before(jiffies, flow->due))
		return "before the second ABORT_RPL_RSS";
	return NULL;
}

void model_close_release(struct flow *flow, struct request *request)
{
	const char *bar = bar_to_release(flow);

	if (bar)
		model_violation("TID %u: released %s", flow->tid, bar);
	model_counts.declined += flow->state == FLOW_SYN_HELD;
	model_flow_free(flow);
}
