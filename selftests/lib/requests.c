// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <unistd.h>

#include "requests.h"

#define BLANK_WORD 0xa5a5a5a5a5a5a5a5

struct end *end_alone(const struct end_options *options)
{
	union address address = host_address(HOST_B, AF_INET);
	struct end *end = end_new(HOST_B);

	expect_ok(rdma_bind_addr(end->id, &address.any));
	end_create_qp(end, options);
	return end;
}

struct ibv_qp_init_attr qp_like(const struct end *end)
{
	return (struct ibv_qp_init_attr){
		.qp_type = IBV_QPT_RC,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.srq = end->srq,
		.cap = end->cap,
	};
}

struct buffer *buffer_allowing(struct end *end, size_t size, int access)
{
	return buffer_create(end, (struct layout){ .size = size,
						   .access = access ?: NONE });
}

struct buffer *buffer_foreign(struct end *end, size_t size, int access)
{
	struct end other = { .pd = expect_ptr(ibv_alloc_pd(end_context(end))) };

	return buffer_allowing(&other, size, access);
}

bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
	       opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

int right_for(enum ibv_wr_opcode opcode)
{
	if (is_atomic(opcode))
		return IBV_ACCESS_REMOTE_ATOMIC;
	return opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ :
					    IBV_ACCESS_REMOTE_WRITE;
}

struct ibv_send_wr make_remote(enum ibv_wr_opcode opcode, struct buffer *local,
			       uint64_t address, uint32_t key)
{
	struct ibv_send_wr wr = make_wr(opcode, local, NULL, IBV_SEND_SIGNALED);

	if (is_atomic(opcode)) {
		wr.wr.atomic.remote_addr = address;
		wr.wr.atomic.rkey = key;
		wr.wr.atomic.compare_add = opcode == IBV_WR_ATOMIC_CMP_AND_SWP ?
						   BLANK_WORD :
						   1;
	} else {
		wr.wr.rdma.remote_addr = address;
		wr.wr.rdma.rkey = key;
	}
	return wr;
}

struct ibv_send_wr make_aimed(enum ibv_wr_opcode opcode, struct buffer *local,
			      const struct buffer *remote)
{
	return make_remote(opcode, local, (uintptr_t)remote->data,
			   remote->mr->rkey);
}

struct ibv_wc check_outcome(const char *where, struct end *end,
			    struct ibv_send_wr wr, enum ibv_wc_status status)
{
	check_ok(where, "the post", try_send(end, wr));
	return check_status(where, end, (void *)(uintptr_t)wr.wr_id, status);
}

void check_qp_event(const char *where, struct end *end,
		    enum ibv_event_type type)
{
	check_true(where, "the event to name this QP",
		   check_async_event(where, end, type).element.qp == end->qp);
}

void check_no_event(const char *where, struct end *end)
{
	struct ibv_async_event event;

	if (wait_async_event(end, &event, 1))
		fail_at(where, "an unexpected '%s'",
			ibv_event_type_str(event.event_type));
}

void check_down(const char *where, struct end *end)
{
	int64_t deadline = now_ms() + PATIENCE_MS;
	bool told = end->id && !links_are_roce();

	/* The disconnection is reported last, so no event is still on its way. */
	if (told)
		check_cm_event(where, end, RDMA_CM_EVENT_DISCONNECTED);
	while (!told && end_state(end) != IBV_QPS_ERR && now_ms() < deadline)
		usleep(1000);
	check_eq(where, "the QP's state", end_state(end), IBV_QPS_ERR);
	check_no_event(where, end);
}

void check_failed_alone(const char *where, struct end *end, struct end *peer)
{
	check_down(where, end);
	if (peer->id && !links_are_roce()) {
		check_qp_event(where, peer, IBV_EVENT_QP_FATAL);
		check_down(where, peer);
		return;
	}
	usleep(QUIET_MS * 1000 / 4);
	check_no_event(where, peer);
	check_eq(where, "the peer's state", end_state(peer), IBV_QPS_RTS);
}

void check_broken(const char *where, struct pair *pair)
{
	check_down(where, pair->client);
	check_down(where, pair->server);
}

void check_terminated(const char *where, struct pair *pair,
		      struct ibv_send_wr wr, enum ibv_wc_status status,
		      enum ibv_event_type event)
{
	bool answered = wr.opcode == IBV_WR_RDMA_READ || is_atomic(wr.opcode);
	struct ibv_wc wc;

	check_ok(where, "the post", try_send(pair->client, wr));
	check_true(where, "a completion",
		   wait_completion(pair->client, &wc, PATIENCE_MS));
	check_eq(where, "wr_id", wc.wr_id, wr.wr_id);
	if (wc.status == IBV_WC_SUCCESS && !answered && completes_early())
		check_qp_event(where, pair->client, event);
	else
		check_eq(where, "the status", wc.status, status);
}

void check_denied(const char *where, struct pair *pair, struct ibv_send_wr wr)
{
	check_terminated(where, pair, wr, IBV_WC_REM_ACCESS_ERR,
			 IBV_EVENT_QP_ACCESS_ERR);
	check_qp_event(where, pair->server, IBV_EVENT_QP_ACCESS_ERR);
	check_broken(where, pair);
}

int try_send(struct end *end, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad = NULL;
	int err = ibv_post_send(end->qp, &wr, &bad);

	expect(!err || bad == &wr);
	return err;
}

int try_recv(struct end *end, struct buffer *to)
{
	struct ibv_recv_wr wr = {
		.wr_id = (uintptr_t)to,
		.sg_list = to->sge,
		.num_sge = to->sge_count,
	};
	struct ibv_recv_wr *bad = NULL;
	int err = end->srq ? ibv_post_srq_recv(end->srq, &wr, &bad) :
			     ibv_post_recv(end->qp, &wr, &bad);

	expect(!err || bad == &wr);
	return err;
}

int set_state(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	return ibv_modify_qp(qp, &attr, IBV_QP_STATE);
}
