// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Waiting for events and completions. Spinning would starve a small guest. */
#include <string.h>

#include "verbs.h"

bool wait_cm_event(struct end *end, int ms)
{
	const struct rdma_conn_param *param;
	struct rdma_cm_event *raw;

	if (!readable_by(end->id->channel->fd, now_ms() + ms))
		return false;
	expect_ok(rdma_get_cm_event(end->id->channel, &raw));
	param = &raw->param.conn;
	end->event = (struct cm_event){
		.type = raw->event,
		.status = raw->status,
		.id = raw->id,
		.initiator_depth = param->initiator_depth,
		.responder_resources = param->responder_resources,
		.private_size = param->private_data_len,
	};
	if (param->private_data_len)
		memcpy(end->event.private_data, param->private_data,
		       param->private_data_len);
	expect_ok(rdma_ack_cm_event(raw));
	return true;
}

static bool cq_event_by(struct end *end, int64_t deadline)
{
	struct ibv_cq *cq;
	void *context;

	if (!readable_by(end->cq->channel->fd, deadline))
		return false;
	expect_ok(ibv_get_cq_event(end->cq->channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	return true;
}

bool wait_cq_event(struct end *end, int ms)
{
	return cq_event_by(end, now_ms() + ms);
}

static bool poll_one(struct end *end, struct ibv_wc *wc)
{
	int count = ibv_poll_cq(end->cq, 1, wc);

	expect_between(count, 0, 1);
	return count;
}

/* There is no last poll at the deadline, which would hide a lost event. */
bool wait_completion(struct end *end, struct ibv_wc *wc, int ms)
{
	int64_t deadline = now_ms() + ms;

	while (!poll_one(end, wc)) {
		expect_ok(ibv_req_notify_cq(end->cq, 0));
		if (poll_one(end, wc))
			break;
		if (!cq_event_by(end, deadline))
			return false;
	}
	return true;
}

bool wait_async_event(struct end *end, struct ibv_async_event *event, int ms)
{
	if (!readable_by(end_context(end)->async_fd, now_ms() + ms))
		return false;
	expect_ok(ibv_get_async_event(end_context(end), event));
	ibv_ack_async_event(event);
	return true;
}

const struct cm_event *check_cm_event(const char *where, struct end *end,
				      enum rdma_cm_event_type type)
{
	if (!wait_cm_event(end, PATIENCE_MS))
		fail_at(where, "no %s came", rdma_event_str(type));
	if (end->event.type != type)
		fail_at(where, "got %s with status %d, not %s",
			rdma_event_str(end->event.type), end->event.status,
			rdma_event_str(type));
	return &end->event;
}

struct ibv_async_event check_async_event(const char *where, struct end *end,
					 enum ibv_event_type type)
{
	struct ibv_async_event event;

	if (!wait_async_event(end, &event, PATIENCE_MS))
		fail_at(where, "no '%s' came", ibv_event_type_str(type));
	if (event.event_type != type)
		fail_at(where, "got '%s', not '%s'",
			ibv_event_type_str(event.event_type),
			ibv_event_type_str(type));
	return event;
}

struct ibv_wc check_status(const char *where, struct end *end,
			   const struct buffer *buffer,
			   enum ibv_wc_status status)
{
	struct ibv_wc wc;

	if (!wait_completion(end, &wc, PATIENCE_MS))
		fail_at(where, "no completion came%s",
			poll_one(end, &wc) ? " with an event" : "");
	if (wc.status != status)
		fail_at(where, "completed with '%s', not '%s'",
			ibv_wc_status_str(wc.status),
			ibv_wc_status_str(status));
	check_eq(where, "wr_id", wc.wr_id, (uintptr_t)buffer);
	check_eq(where, "qp_num", wc.qp_num, end->qp->qp_num);
	return wc;
}

struct ibv_wc check_done(const char *where, struct end *end,
			 const struct buffer *buffer, enum ibv_wc_opcode opcode)
{
	struct ibv_wc wc = check_status(where, end, buffer, IBV_WC_SUCCESS);

	check_eq(where, "opcode", wc.opcode, opcode);
	return wc;
}

struct ibv_wc check_received(const char *where, struct end *end,
			     const struct buffer *buffer, size_t size,
			     uint64_t seed)
{
	struct ibv_wc wc = check_done(where, end, buffer, IBV_WC_RECV);

	check_eq(where, "byte_len", wc.byte_len, size);
	check_data(where, buffer, size, seed);
	return wc;
}

void check_no_completion(const char *where, struct end *end, int ms)
{
	struct ibv_wc wc;

	if (wait_completion(end, &wc, ms) || poll_one(end, &wc))
		fail_at(where, "an unexpected completion: opcode %d, '%s'",
			wc.opcode, ibv_wc_status_str(wc.status));
}
