// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Starting a verbs test, and posting its requests. */
#include "verbs.h"

int verbs_main(const struct test_case *cases, size_t count, int argc,
	       char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	if (devices)
		ibv_free_device_list(devices);
	if (way_to_connect() != BY_RDMA_CM)
		ktap_leave_out("rdma_cm/*");
	if (!connects_by_iw_cm())
		ktap_leave_out("iw_cm/*");
	return ktap_main(cases, count, argc, argv);
}

struct ibv_send_wr make_wr(enum ibv_wr_opcode opcode, struct buffer *local,
			   const struct buffer *remote, unsigned int flags)
{
	struct ibv_send_wr wr = {
		.wr_id = (uintptr_t)local,
		.opcode = opcode,
		.send_flags = flags,
		.sg_list = local->sge,
		.num_sge = local->sge_count,
	};

	if (remote) {
		expect_eq(remote->sge_count, 1);
		wr.wr.rdma.remote_addr = (uintptr_t)remote->data;
		wr.wr.rdma.rkey = remote->mr->rkey;
	}
	return wr;
}

void post_wr(struct end *end, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	expect_ok(ibv_post_send(end->qp, &wr, &bad));
}

void post_send(struct end *end, struct buffer *from, unsigned int flags)
{
	post_wr(end, make_wr(IBV_WR_SEND, from, NULL, flags));
}

void post_write(struct end *end, struct buffer *from, const struct buffer *to,
		unsigned int flags)
{
	post_wr(end, make_wr(IBV_WR_RDMA_WRITE, from, to, flags));
}

void post_read(struct end *end, struct buffer *to, const struct buffer *from,
	       unsigned int flags)
{
	post_wr(end, make_wr(IBV_WR_RDMA_READ, to, from, flags));
}

void post_recv(struct end *end, struct buffer *to)
{
	struct ibv_recv_wr wr = {
		.wr_id = (uintptr_t)to,
		.sg_list = to->sge,
		.num_sge = to->sge_count,
	};
	struct ibv_recv_wr *bad;

	if (end->srq)
		expect_ok(ibv_post_srq_recv(end->srq, &wr, &bad));
	else
		expect_ok(ibv_post_recv(end->qp, &wr, &bad));
}
