// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter's tables: connections, servers and next hops. */
#include <linux/jhash.h>

#include "model.h"

enum server_state {
	SERVER_FREE,
	SERVER_OPEN,
	SERVER_REFUSED
};

struct server {
	enum server_state state;
	__be32 ip;
	__be16 port;
};

struct flow *model_flows[MODEL_TIDS];
static struct hlist_head by_tuple[MODEL_TIDS / 4];

/* Guards the engine's writes to these against the port's reads. */
static DEFINE_SPINLOCK(lock);
static struct server servers[MODEL_SERVERS];
static struct l2_entry l2_table[M_L2T_IDX + 1];

static struct hlist_head *bucket(const struct tuple *tuple)
{
	return &by_tuple[jhash(tuple, sizeof(*tuple), 0) % ARRAY_SIZE(by_tuple)];
}

/* The lowest free TID is the one most likely to meet a late message. */
struct flow *model_flow_add(const struct tuple *tuple, enum flow_state state)
{
	struct flow *flow;
	u32 tid = 0;

	if (model_counts.tids >=
	    min_t(u32, model_switch(tid_limit), MODEL_TIDS))
		return NULL;
	while (model_flows[tid])
		tid++;
	flow = kzalloc(sizeof(*flow), GFP_KERNEL | __GFP_NOFAIL);
	flow->tuple = *tuple;
	flow->tid = tid;
	flow->state = state;
	INIT_LIST_HEAD(&flow->requests);
	model_flows[tid] = flow;
	hlist_add_head_rcu(&flow->node, bucket(tuple));
	model_counts.tids++;
	return flow;
}

/* Only the engine may use the result outside an RCU read section. */
struct flow *model_flow_find(const struct tuple *tuple)
{
	struct flow *flow;

	rcu_read_lock();
	hlist_for_each_entry_rcu(flow, bucket(tuple), node) {
		if (!memcmp(&flow->tuple, tuple, sizeof(*tuple)))
			break;
	}
	rcu_read_unlock();
	return flow;
}

/* Ends the flow's TCP. Until its TID is released, its frames are dropped. */
void model_flow_disconnect(struct flow *flow, bool reset)
{
	struct request *request, *next;

	if (!reset)
		WRITE_ONCE(flow->on_wire, false);
	if (flow->sock)
		model_tcp_release(flow->sock);
	flow->sock = NULL;
	WRITE_ONCE(flow->on_wire, false);
	model_open_leave_listener(flow);
	kfree_skb(flow->syn);
	flow->syn = NULL;
	list_for_each_entry_safe(request, next, &flow->requests, link)
		kfree(request);
	INIT_LIST_HEAD(&flow->requests);
}

void model_flow_free(struct flow *flow)
{
	model_flow_disconnect(flow, false);
	hlist_del_rcu(&flow->node);
	model_flows[flow->tid] = NULL;
	model_counts.tids--;
	kfree_rcu(flow, rcu);
}

/* Returns the STID, or -ENOENT. */
int model_server_find(const struct tuple *tuple)
{
	int i, stid = -ENOENT;

	spin_lock_bh(&lock);
	for (i = 0; i < MODEL_SERVERS && stid < 0; i++)
		if (servers[i].state == SERVER_OPEN &&
		    servers[i].port == tuple->local_port &&
		    (!servers[i].ip || servers[i].ip == tuple->local_ip))
			stid = MODEL_TIDS + i;
	spin_unlock_bh(&lock);
	return stid;
}

static struct server *server_at(u32 stid)
{
	return stid - MODEL_TIDS < MODEL_SERVERS ? &servers[stid - MODEL_TIDS] :
						   NULL;
}

static void set_server(struct server *server, struct server value)
{
	model_counts.servers += (value.state == SERVER_OPEN) -
				(server->state == SERVER_OPEN);
	spin_lock_bh(&lock);
	*server = value;
	spin_unlock_bh(&lock);
}

void model_server_open(struct request *request)
{
	struct cpl_pass_open_req *open = (void *)request->flits;
	struct tuple tuple = { .local_port = open->local_port,
			       .local_ip = open->local_ip };
	struct server value = { SERVER_OPEN, open->local_ip, open->local_port };
	struct cpl_pass_open_rpl reply = {};
	u32 stid = GET_TID(open);
	struct server *server = server_at(stid);

	if (!server || server->state == SERVER_OPEN) {
		model_violation("PASS_OPEN_REQ for STID %u, which is not free",
				stid);
		return;
	}
	if (G_CONN_POLICY(ntohl(open->opt1)) != CPL_CONN_POLICY_ASK)
		model_violation("STID %u: a policy other than ASK", stid);
	if (!open->local_port || open->peer_port || open->peer_ip ||
	    open->peer_netmask)
		model_violation("STID %u: no port, or a filter on peers", stid);
	if (model_server_find(&tuple) >= 0) {
		value.state = SERVER_REFUSED;
		reply.status = CPL_ERR_CONN_EXIST;
	}
	set_server(server, value);
	reply.ot.opcode_tid = model_opcode_tid(CPL_PASS_OPEN_RPL, stid);
	model_put_tuple(&reply, &tuple);
	model_ring_post(&reply, sizeof(reply));
}

void model_server_close(struct request *request)
{
	struct cpl_close_listserv_req *close = (void *)request->flits;
	struct cpl_close_listserv_rpl reply = {};
	u32 stid = GET_TID(close);
	struct server *server = server_at(stid);

	if (!server || server->state == SERVER_FREE) {
		model_violation("CLOSE_LISTSRV_REQ for STID %u, which is free",
				stid);
		return;
	}
	if (close->cpu_idx)
		model_violation("STID %u: a reply to queue set %u", stid,
				close->cpu_idx);
	/* The host may have sent this before it saw the refusal. */
	if (server->state == SERVER_REFUSED)
		reply.status = CPL_ERR_GENERAL;
	set_server(server, (struct server){});
	reply.ot.opcode_tid = model_opcode_tid(CPL_CLOSE_LISTSRV_RPL, stid);
	model_ring_post(&reply, sizeof(reply));
}

void model_l2t_write(struct request *request)
{
	struct cpl_l2t_write_req *write = (void *)request->flits;
	u32 params = ntohl(write->params), index = G_L2T_W_IDX(params);
	struct l2_entry entry = { .written = true,
				  .vlan = G_L2T_W_VLAN(params) };
	struct cpl_l2t_write_rpl reply = {
		.ot.opcode_tid = model_opcode_tid(CPL_L2T_WRITE_RPL, index),
	};

	if (G_L2T_W_IFF(params))
		model_violation("L2T entry %u is for port %u", index,
				G_L2T_W_IFF(params));
	memcpy(entry.mac, write->dst_mac, ETH_ALEN);
	spin_lock_bh(&lock);
	l2_table[index] = entry;
	spin_unlock_bh(&lock);
	model_ring_post(&reply, sizeof(reply));
}

bool model_l2t_read(u32 index, struct l2_entry *entry)
{
	spin_lock_bh(&lock);
	*entry = l2_table[index];
	spin_unlock_bh(&lock);
	return entry->written;
}

void model_tables_clear(void)
{
	int i;

	for (i = 0; i < MODEL_TIDS; i++)
		if (model_flows[i])
			model_flow_free(model_flows[i]);
	spin_lock_bh(&lock);
	memset(servers, 0, sizeof(servers));
	memset(l2_table, 0, sizeof(l2_table));
	spin_unlock_bh(&lock);
	model_counts.servers = 0;
}
