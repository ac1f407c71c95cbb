// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <sys/ioctl.h>

#include "raw.h"

static struct pair bystander;
static struct buffer *message, *inbox;

struct pair suspect_connect(const struct pair_options *options)
{
	if (!bystander.client) {
		bystander = pair_connect(NULL);
		message = buffer_new(bystander.client, SIZE);
		inbox = buffer_new(bystander.server, SIZE);
	}
	return pair_connect(options);
}

void expect_bystander_works(void)
{
	static uint64_t seed = 1000;

	buffer_fill(message, ++seed);
	post_recv(bystander.server, inbox);
	post_send(bystander.client, message, IBV_SEND_SIGNALED);
	expect_done(bystander.client, message, IBV_WC_SEND);
	expect_received(bystander.server, inbox, SIZE, seed);

	buffer_blank(message);
	post_read(bystander.client, message, inbox, IBV_SEND_SIGNALED);
	expect_done(bystander.client, message, IBV_WC_RDMA_READ);
	expect_data(message, SIZE, seed);
}

void expect_only_broken(struct pair *pair)
{
	expect_cm_event(pair->client, RDMA_CM_EVENT_DISCONNECTED);
	expect_cm_event(pair->server, RDMA_CM_EVENT_DISCONNECTED);
	expect_eq(end_state(pair->client), IBV_QPS_ERR);
	expect_eq(end_state(pair->server), IBV_QPS_ERR);
	expect_bystander_works();
}

struct weft_ring *send_ring(struct end *end)
{
	return &to_weft_qp(end->qp)->sq.ring;
}

struct weft_ring *completion_ring(struct end *end)
{
	return &to_weft_cq(end->cq)->ring;
}

struct weft_recv_queue *recv_queue(struct end *end)
{
	return end->srq ? &to_weft_srq(end->srq)->rq : &to_weft_qp(end->qp)->rq;
}

struct weft_send_entry *draft(struct end *end, uint32_t ahead, uint8_t opcode,
			      struct buffer *local, const struct buffer *remote)
{
	struct weft_ring *ring = send_ring(end);
	struct weft_send_entry *entry =
		weft_ring_entry(ring, ring->header->head + ahead);

	*entry = (struct weft_send_entry){
		.wr_id = (uintptr_t)local,
		.opcode = opcode,
		.flags = WEFT_SEND_SIGNALED,
		.count = 1,
		.remote_addr = remote ? (uintptr_t)remote->data : 0,
		.rkey = remote ? remote->mr->rkey : 0,
	};
	entry->sge[0] = (struct weft_sge){ (uintptr_t)local->data, local->size,
					   local->mr->lkey };
	return entry;
}

void submit(struct end *end, uint32_t count)
{
	weft_ring_publish(send_ring(end), send_ring(end)->header->head + count);
	expect_ok(doorbell(end->qp->context, WEFT_RING_SEND, end->qp->qp_num));
}

int doorbell(struct ibv_context *context, unsigned long command,
	     uint32_t number)
{
	int fd = to_weft_context(context)->doorbell_fd;

	return ioctl(fd, command, (unsigned long)number) < 0 ? errno : 0;
}
