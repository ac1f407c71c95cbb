// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "rendezvous.h"

union ibv_gid host_gid(enum host host, int family)
{
	union address address = host_address(host, family);
	union ibv_gid gid = { .raw = { [10] = 0xff, 0xff } };

	if (family == AF_INET)
		memcpy(gid.raw + 12, &address.v4.sin_addr, 4);
	else
		memcpy(gid.raw, &address.v6.sin6_addr, sizeof(gid.raw));
	return gid;
}

int gid_index(struct ibv_context *verbs, union ibv_gid gid)
{
	struct ibv_port_attr port = {};
	union ibv_gid entry;

	ibv_query_port(verbs, 1, &port);
	for (int i = 0; i < port.gid_tbl_len; i++)
		if (!ibv_query_gid(verbs, 1, i, &entry) &&
		    !memcmp(&entry, &gid, sizeof(gid)))
			return i;
	return -1;
}

int find_gid(const struct end *end, union ibv_gid gid)
{
	struct ibv_port_attr port;

	expect_ok(ibv_query_port(end_context(end), 1, &port));
	return gid_index(end_context(end), gid);
}

/* It differs between the two ends, so that a mix-up shows. */
static uint32_t first_psn(const struct end *end)
{
	return (end->qp->qp_num * 7919 + end->host) & 0xffffff;
}

struct ibv_qp_attr usual_path(void)
{
	return (struct ibv_qp_attr){
		.port_num = 1,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE |
				   IBV_ACCESS_REMOTE_READ |
				   IBV_ACCESS_REMOTE_ATOMIC,
		.ah_attr.is_global = 1,
		.ah_attr.port_num = 1,
		.ah_attr.grh.hop_limit = 1,
		.path_mtu = IBV_MTU_1024,
		.min_rnr_timer = 12,
		.timeout = 22,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
}

struct ibv_qp_attr path_to(const struct end *end, const struct end *peer,
			   int family)
{
	int index = find_gid(end, host_gid(end->host, family));
	struct ibv_qp_attr path = usual_path();

	expect(index >= 0);
	path.ah_attr.grh.sgid_index = index;
	path.ah_attr.grh.dgid = host_gid(peer->host, family);
	path.dest_qp_num = peer->qp->qp_num;
	path.rq_psn = first_psn(peer);
	path.sq_psn = first_psn(end);
	path.max_dest_rd_atomic = end->options.ird;
	path.max_rd_atomic = end->options.ord;
	return path;
}

int try_move(struct end *end, struct ibv_qp_attr path, enum ibv_qp_state state)
{
	static const int masks[IBV_QPS_ERR + 1] = {
		[IBV_QPS_INIT] = TO_INIT,
		[IBV_QPS_RTR] = TO_RTR,
		[IBV_QPS_RTS] = TO_RTS,
	};
	int mask = masks[state] | IBV_QP_STATE;

	if (end->qp->qp_type == IBV_QPT_UC)
		mask &= ~(IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER |
			  IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			  IBV_QP_MAX_QP_RD_ATOMIC);
	path.qp_state = state;
	return ibv_modify_qp(end->qp, &path, mask);
}

void move(struct end *end, struct ibv_qp_attr path, enum ibv_qp_state state)
{
	for (unsigned int next = end->qp->state + 1; next <= state; next++)
		expect_ok(try_move(end, path, next));
}

void meet(struct end *one, struct end *other, int family)
{
	move(one, path_to(one, other, family), IBV_QPS_RTS);
	move(other, path_to(other, one, family), IBV_QPS_RTS);
}

struct pair pair_meet(const struct pair_options *options)
{
	struct pair pair = { .client = end_open(HOST_A, &options->client),
			     .server = end_open(HOST_B, &options->server) };

	meet(pair.client, pair.server, options->family ?: AF_INET);
	if (!options->no_greeting)
		end_greet(pair.client, pair.server);
	return pair;
}
