// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/delay.h>
#include <linux/vmalloc.h>

#include "pair.h"

static struct rdma_conn_param param = { .initiator_depth = 4,
					.responder_resources = 4,
					.retry_count = 7,
					.rnr_retry_count = 7 };

static int on_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct end *end = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		end->id = id;
	end->last_event = event->event;
	complete(&end->cm_event);
	return 0;
}

bool await(struct end *end, enum rdma_cm_event_type type)
{
	return expect(wait_for_completion_timeout(&end->cm_event, PATIENCE)) &&
	       expect(end->last_event == type);
}

static void *or_null(void *pointer)
{
	return IS_ERR(pointer) ? NULL : pointer;
}

static bool create_qp(struct end *end)
{
	struct ib_device *device = end->id->device;
	struct ib_qp_init_attr attr = {
		.cap = { MAX_OPS + 1, MAX_OPS + 1, 1, 1, 64 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};

	end->pd = or_null(ib_alloc_pd(device, 0));
	end->other_pd = or_null(ib_alloc_pd(device, 0));
	end->cq = or_null(ib_alloc_cq(device, NULL, 4 * MAX_OPS,
				      end->pair->vector, end->pair->context));
	attr.send_cq = end->cq;
	attr.recv_cq = end->cq;
	return expect(end->pd && end->other_pd && end->cq) &&
	       expect(!rdma_create_qp(end->id, end->pd, &attr));
}

static struct rdma_cm_id *new_id(struct pair *pair, struct end *end,
				 struct net *net)
{
	end->pair = pair;
	init_completion(&end->cm_event);
	return or_null(
		rdma_create_id(net, on_event, end, RDMA_PS_TCP, IB_QPT_RC));
}

int end_accept(struct end *end)
{
	int err;

	rdma_lock_handler(end->id);
	err = rdma_accept(end->id, &param);
	rdma_unlock_handler(end->id);
	return err;
}

bool pair_request(struct pair *pair)
{
	struct sockaddr *address = (struct sockaddr *)&pair->address;
	struct end *client = &pair->client, *server = &pair->server;

	pair->listener = new_id(pair, server, pair->server_net);
	client->id = new_id(pair, client, pair->client_net);
	return expect(pair->listener && client->id) &&
	       expect(!rdma_bind_addr(pair->listener, address)) &&
	       expect(!rdma_listen(pair->listener, 1)) &&
	       expect(!rdma_resolve_addr(client->id, NULL, address, 10000)) &&
	       await(client, RDMA_CM_EVENT_ADDR_RESOLVED) &&
	       expect(!rdma_resolve_route(client->id, 10000)) &&
	       await(client, RDMA_CM_EVENT_ROUTE_RESOLVED) &&
	       create_qp(client) && expect(!rdma_connect(client->id, &param)) &&
	       await(server, RDMA_CM_EVENT_CONNECT_REQUEST) &&
	       create_qp(server);
}

bool pair_connect(struct pair *pair)
{
	return pair_request(pair) && expect(!end_accept(&pair->server)) &&
	       await(&pair->server, RDMA_CM_EVENT_ESTABLISHED) &&
	       await(&pair->client, RDMA_CM_EVENT_ESTABLISHED);
}

static void free_area(struct area *area)
{
	if (area->mr)
		ib_dereg_mr(area->mr);
	vunmap(area->mapping);
	for (int i = 0; i < AREA_PAGES && area->pages[i]; i++)
		__free_page(area->pages[i]);
}

void end_destroy(struct end *end)
{
	if (end->id && end->id->qp) {
		ib_drain_qp(end->id->qp);
		rdma_destroy_qp(end->id);
	}
	while (end->area_count)
		free_area(&end->areas[--end->area_count]);
	if (end->cq)
		ib_free_cq(end->cq);
	if (end->pd)
		ib_dealloc_pd(end->pd);
	if (end->other_pd)
		ib_dealloc_pd(end->other_pd);
	if (end->id)
		rdma_destroy_id(end->id);
	memset(end, 0, sizeof(*end));
}

void pair_destroy(struct pair *pair)
{
	if (pair->listener)
		rdma_destroy_id(pair->listener);
	pair->listener = NULL;
	end_destroy(&pair->client);
	end_destroy(&pair->server);
}

static bool map_area(struct ib_device *device, struct area *area)
{
	struct scatterlist list[AREA_PAGES];
	size_t left = AREA_SIZE;

	sg_init_table(list, AREA_PAGES);
	for (int i = 0; i < AREA_PAGES; i++) {
		size_t offset = i ? 0 : AREA_OFFSET;
		size_t length = min(left, PAGE_SIZE - offset);

		sg_set_page(&list[i], area->pages[i], length, offset);
		left -= length;
	}
	return expect(ib_dma_map_sg(device, list, AREA_PAGES,
				    DMA_BIDIRECTIONAL)) &&
	       expect(ib_map_mr_sg(area->mr, list, AREA_PAGES, NULL,
				   PAGE_SIZE) == AREA_PAGES);
}

/* It is blank, and not yet registered. */
struct area *area_new(struct end *end, struct ib_pd *pd)
{
	struct area *area = &end->areas[end->area_count++];

	for (int i = 0; i < AREA_PAGES; i++) {
		area->pages[i] = alloc_page(GFP_KERNEL);
		if (!area->pages[i])
			return NULL;
	}
	swap(area->pages[1], area->pages[3]);
	area->mapping = vmap(area->pages, AREA_PAGES, VM_MAP, PAGE_KERNEL);
	area->mr = or_null(ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, AREA_PAGES));
	if (!area->mapping || !area->mr)
		return NULL;
	memset(area->mapping, BLANK, AREA_PAGES * PAGE_SIZE);
	area->data = area->mapping + AREA_OFFSET;
	return map_area(pd->device, area) ? area : NULL;
}

static void on_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct op *op = container_of(wc->wr_cqe, struct op, cqe);

	op->wc = *wc;
	op->cpu = raw_smp_processor_id();
	complete_all(&op->done);
}

static struct op *new_op(struct end *end)
{
	struct op *op = &end->ops[end->op_count++ % MAX_OPS];

	op->cqe.done = on_completion;
	init_completion(&op->done);
	return op;
}

struct op *post_send(struct end *end, struct ib_send_wr *wr, struct ib_sge *sge)
{
	struct op *op = new_op(end);

	wr->wr_cqe = &op->cqe;
	wr->send_flags |= IB_SEND_SIGNALED;
	wr->sg_list = sge;
	wr->num_sge = !!sge;
	return ib_post_send(end->id->qp, wr, NULL) ? NULL : op;
}

struct op *post_recv(struct end *end, struct ib_sge *sge)
{
	struct op *op = new_op(end);
	struct ib_recv_wr wr = { .wr_cqe = &op->cqe,
				 .sg_list = sge,
				 .num_sge = !!sge };

	return ib_post_recv(end->id->qp, &wr, NULL) ? NULL : op;
}

int outcome(struct end *end, struct op *op)
{
	unsigned long deadline = jiffies + PATIENCE;

	if (!op)
		return -EINVAL;
	while (end->pair->context == IB_POLL_DIRECT &&
	       !completion_done(&op->done) && time_before(jiffies, deadline)) {
		ib_process_cq_direct(end->cq, -1);
		usleep_range(500, 1000);
	}
	if (!wait_for_completion_timeout(&op->done, PATIENCE))
		return -ETIMEDOUT;
	return op->wc.status;
}
