// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <unistd.h>

#include "ud.h"

void ud_start(struct end *end)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .port_num = 1,
				    .qkey = QKEY };

	expect_ok(ibv_modify_qp(end->qp, &attr,
				IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
					IBV_QP_QKEY));
	expect_ok(set_state(end->qp, IBV_QPS_RTR));
	attr.qp_state = IBV_QPS_RTS;
	expect_ok(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
}

struct end *ud_open(enum host host, const struct end_options *options)
{
	struct end_options ud = options ? *options : (struct end_options){};
	struct end *end;

	ud.type = IBV_QPT_UD;
	end = end_open(host, &ud);
	ud_start(end);
	return end;
}

int await_gid(const struct end *end, union ibv_gid gid)
{
	int64_t deadline = now_ms() + PATIENCE_MS;
	int index;

	while ((index = find_gid(end, gid)) < 0) {
		expect(now_ms() < deadline);
		usleep(10000);
	}
	return index;
}

struct target target_at(struct end *from, union ibv_gid sgid,
			union ibv_gid dgid, uint32_t qp_num)
{
	struct ibv_ah_attr attr = usual_path().ah_attr;

	attr.grh.sgid_index = await_gid(from, sgid);
	attr.grh.dgid = dgid;
	return (struct target){ expect_ptr(ibv_create_ah(from->pd, &attr)),
				qp_num, QKEY };
}

struct target target_of(struct end *from, const struct end *to, int family)
{
	return target_at(from, host_gid(from->host, family),
			 host_gid(to->host, family), to->qp->qp_num);
}

struct ibv_send_wr make_datagram(struct buffer *from, struct target to)
{
	struct ibv_send_wr wr = make_wr(IBV_WR_SEND, from, NULL,
					IBV_SEND_SIGNALED);

	wr.wr.ud.ah = to.ah;
	wr.wr.ud.remote_qpn = to.qp_num;
	wr.wr.ud.remote_qkey = to.qkey;
	return wr;
}

void ud_send(struct end *end, struct target to, size_t size, uint64_t seed)
{
	struct buffer *source = buffer_with(end, size, seed);

	expect_works(end, make_datagram(source, to));
	buffer_free(source);
}

struct buffer *ud_receive(struct end *end, size_t size)
{
	struct buffer *sink = buffer_new(end, GRH + size);

	post_recv(end, sink);
	return sink;
}

struct ibv_wc check_datagram(const char *where, struct end *end,
			     const struct buffer *buffer, size_t size,
			     uint64_t seed)
{
	struct ibv_wc wc = check_done(where, end, buffer, IBV_WC_RECV);

	check_eq(where, "byte_len", wc.byte_len, GRH + size);
	check_true(where, "a GRH", wc.wc_flags & IBV_WC_GRH);
	check_pattern(where, buffer->data + GRH, size, seed);
	return wc;
}

void check_counter(const char *where, enum host host, const char *name,
		   long value)
{
	int64_t deadline = now_ms() + PATIENCE_MS;

	while (link_counter(host, name) != value && now_ms() < deadline)
		usleep(5000);
	check_eq(where, name, link_counter(host, name), value);
}
