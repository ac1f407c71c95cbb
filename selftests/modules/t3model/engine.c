// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter's thread: checks each work request's form, and dispatches it. */
#include <linux/kthread.h>

#include "model.h"

struct message_kind {
	const char *name;
	enum model_queue queue;
	u8 operation;
	u8 length;
	void (*for_flow)(struct flow *flow, struct request *request);
	void (*for_adapter)(struct request *request);
};

#define CONTROL(opcode, type, handler)                                  \
	[CPL_##opcode] = { #opcode, MODEL_CONTROL, FW_WROPCODE_FORWARD, \
			   sizeof(struct type), handler }
#define DATA(opcode, operation, type, handler)                                \
	[CPL_##opcode] = { #opcode, MODEL_DATA, FW_WROPCODE_OFLD_##operation, \
			   sizeof(struct type), handler }

static const struct message_kind kinds[] = {
	CONTROL(L2T_WRITE_REQ, cpl_l2t_write_req,
		.for_adapter = model_l2t_write),
	CONTROL(ACT_OPEN_REQ, cpl_act_open_req,
		.for_adapter = model_open_active),
	CONTROL(PASS_OPEN_REQ, cpl_pass_open_req,
		.for_adapter = model_server_open),
	CONTROL(CLOSE_LISTSRV_REQ, cpl_close_listserv_req,
		.for_adapter = model_server_close),
	CONTROL(PASS_ACCEPT_RPL, cpl_pass_accept_rpl, model_open_accept),
	CONTROL(SET_TCB_FIELD, cpl_set_tcb_field, model_open_redirect),
	CONTROL(RX_DATA_ACK, cpl_rx_data_ack, model_stream_credit),
	CONTROL(TID_RELEASE, cpl_tid_release, model_close_release),
	DATA(TX_DATA, TX_DATA, tx_data_wr, model_stream_data),
	DATA(CLOSE_CON_REQ, CLOSE_CON, cpl_close_con_req, model_stream_close),
	DATA(ABORT_REQ, HOST_ABORT_CON_REQ, cpl_abort_req,
	     model_close_host_abort),
	DATA(ABORT_RPL, HOST_ABORT_CON_RPL, cpl_abort_rpl, model_close_answer),
};

static struct task_struct *thread;
static DECLARE_WAIT_QUEUE_HEAD(doorbell);
static atomic_t kicked;
static DECLARE_BITMAP(attention, MODEL_TIDS);

static DECLARE_BITMAP(revisits, MODEL_TIDS);
static unsigned long wake_at;
static LIST_HEAD(control_requests);
static struct request *spare;

void model_engine_kick(void)
{
	if (!atomic_xchg(&kicked, 1))
		wake_up(&doorbell);
}

/* From any context: something has happened to the flow with this TID. */
void model_engine_attend(u32 tid)
{
	set_bit(tid, attention);
	model_engine_kick();
}

/* Has the next pass look at the flow, without bringing that pass forward. */
void model_engine_revisit(struct flow *flow)
{
	__set_bit(flow->tid, revisits);
}

void model_engine_wake_at(unsigned long when)
{
	if (time_before(when, wake_at))
		wake_at = when;
}

/* TX_DATA alone has no opcode or TID other than those of its work request. */
static u32 opcode_tid(const struct request *request)
{
	const union opcode_tid *word = (const void *)&request->flits[1];

	if (G_WR_OP(ntohl(request->header.wr_hi)) == FW_WROPCODE_OFLD_TX_DATA)
		return MK_OPCODE_TID(CPL_TX_DATA,
				     G_WR_TID(ntohl(request->header.wr_lo)));
	return ntohl(word->opcode_tid);
}

static const struct message_kind *classify(enum model_queue queue,
					   const struct request *request)
{
	u32 high = ntohl(request->header.wr_hi),
	    low = ntohl(request->header.wr_lo);
	u32 word = opcode_tid(request), opcode = G_OPCODE(word);
	const struct message_kind *kind;

	if (!request->length) {
		model_violation("malformed descriptors");
		return NULL;
	}
	if (opcode >= ARRAY_SIZE(kinds) || !kinds[opcode].name) {
		model_violation("unknown opcode %#x", opcode);
		return NULL;
	}
	kind = &kinds[opcode];
	if (kind->queue != queue)
		model_violation("%s on the wrong queue", kind->name);
	else if (G_WR_OP(high) != kind->operation)
		model_violation("%s in a work request of type %#x", kind->name,
				G_WR_OP(high));
	else if (request->length < kind->length)
		model_violation("%s of only %u bytes", kind->name,
				request->length);
	else if (queue == MODEL_DATA && G_WR_TID(low) != G_TID(word))
		model_violation("%s names two TIDs", kind->name);
	else if (model_adapter.params.rev == T3_REV_A)
		model_violation("%s for a T3A, whose rules are not modelled",
				kind->name);
	else
		return kind;
	return NULL;
}

/* A handler keeps the request by putting it on a list. */
static void dispatch(enum model_queue queue, struct request *request)
{
	const struct message_kind *kind = classify(queue, request);
	u32 tid = G_TID(opcode_tid(request));

	INIT_LIST_HEAD(&request->link);
	if (kind && kind->for_adapter) {
		kind->for_adapter(request);
	} else if (kind && tid < MODEL_TIDS && model_flows[tid]) {
		model_engine_revisit(model_flows[tid]);
		kind->for_flow(model_flows[tid], request);
	} else if (kind) {
		model_violation("%s for TID %u, which is free", kind->name,
				tid);
	}
	if (list_empty(&request->link))
		kfree(request);
}

static struct request *fetch(enum model_queue queue)
{
	struct request *request =
		spare ?: kmalloc(sizeof(*request), GFP_KERNEL | __GFP_NOFAIL);

	spare = model_ring_fetch(queue, request) ? NULL : request;
	return spare ? NULL : request;
}

static void take_data_queue(void)
{
	struct request *request;

	while ((request = fetch(MODEL_DATA)))
		dispatch(MODEL_DATA, request);
}

static void take_control_queue(void)
{
	struct request *request, *next;

	while ((request = fetch(MODEL_CONTROL))) {
		request->due = jiffies +
			       msecs_to_jiffies(model_switch(control_delay_ms));
		list_add_tail(&request->link, &control_requests);
	}
	list_for_each_entry_safe(request, next, &control_requests, link) {
		if (time_before(jiffies, request->due)) {
			model_engine_wake_at(request->due);
			return;
		}
		/* A release must not overtake the ABORT_RPL that was sent before it. */
		if (G_OPCODE(opcode_tid(request)) == CPL_TID_RELEASE) {
			take_data_queue();
			if (!model_ring_is_drained(MODEL_DATA))
				return;
		}
		list_del(&request->link);
		dispatch(MODEL_CONTROL, request);
	}
}

static void visit_flows(void)
{
	unsigned int tid;

	for_each_set_bit(tid, attention, MODEL_TIDS)
		if (test_and_clear_bit(tid, attention))
			__set_bit(tid, revisits);
	for_each_set_bit(tid, revisits, MODEL_TIDS) {
		struct flow *flow = model_flows[tid];

		__clear_bit(tid, revisits);
		if (!flow)
			continue;
		model_open_progress(flow);
		model_stream_progress(flow);
		model_close_progress(flow);
	}
}

static int run(void *unused)
{
	while (!kthread_should_stop()) {
		/* Fully ordered, like its partner in model_engine_kick(). */
		atomic_xchg(&kicked, 0);
		wake_at = jiffies + 60 * HZ;
		take_control_queue();
		take_data_queue();
		model_port_take_syns();
		model_open_collect();
		visit_flows();
		/* A driver that was short of memory expects another interrupt. */
		if (!model_ring_flush())
			model_engine_wake_at(jiffies + 1);
		cond_resched();
		wait_event_idle_timeout(doorbell,
					atomic_read(&kicked) ||
						kthread_should_stop(),
					max_t(long, wake_at - jiffies, 0));
	}
	return 0;
}

int model_engine_start(void)
{
	thread = kthread_run(run, NULL, "t3model");
	return PTR_ERR_OR_ZERO(thread);
}

/* Forgets every connection, and tells neither the host nor the peers. */
void model_engine_stop(void)
{
	struct request *request, *next;

	kthread_stop(thread);
	model_tables_clear();
	/* With no server left, those that were on their way go to the host. */
	synchronize_net();
	model_port_take_syns();
	list_for_each_entry_safe(request, next, &control_requests, link)
		kfree(request);
	INIT_LIST_HEAD(&control_requests);
	kfree(spare);
	spare = NULL;
}
