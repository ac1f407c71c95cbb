/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The silicon of a Chelsio T3, beneath cxgb3's own offload, L2T and queue code.
 *
 * One thread, the engine, does all that the adapter would, and owns everything
 * here that names no lock. RTNL guards attaching and plugging, as in cxgb3.
 */
#ifndef T3MODEL_MODEL_H
#define T3MODEL_MODEL_H

#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>
#include <linux/uio.h>

#include "common.h"
#include "cxgb3_defs.h"
#include "firmware_exports.h"

#define MODEL_TIDS 4096
#define MODEL_SERVERS DEFAULT_NSERVERS
#define MODEL_MAX_MTU 9600
#define MODEL_NO_VLAN 0xfff
/* Of TCP and IPv4, without options. */
#define MODEL_HEADERS 40
/* A work request has at most four descriptors. */
#define MODEL_MAX_FLITS (4 * WR_FLITS)
#define MODEL_MAX_PIECES (MODEL_MAX_FLITS * 2 / 3)

/* The indices that sge.c gives a queue set's rings. */
enum model_queue {
	MODEL_DATA = 1,
	MODEL_CONTROL = 2
};

struct model_counts {
	unsigned long tx_bytes, rx_bytes;
	unsigned long active_opens, passive_opens, declined;
	unsigned long tids, servers;
	unsigned long host_aborts, peer_aborts, crossing_aborts, closes;
	unsigned long inline_requests, gather_requests;
	atomic_t violations;
};

struct model_switches {
	u32 tid_limit, open_error, split, control_delay_ms;
	u32 cross_aborts, abort_replies, close_costs_credit;
	u32 empty_acks, negative_advice, stall, t3a;
};

/* A work request, without the headers of its later descriptors. */
struct request {
	struct list_head link;
	unsigned long due;
	u32 descriptors;
	u32 length;
	/* What remains of a TX_DATA's payload. */
	struct iov_iter payload;
	struct kvec pieces[MODEL_MAX_PIECES];
	union {
		struct work_request_hdr header;
		__be64 flits[MODEL_MAX_FLITS];
	};
};

/* In the order in which the messages have them. */
struct tuple {
	__be16 local_port, peer_port;
	__be32 local_ip, peer_ip;
};

enum flow_state {
	FLOW_CONNECTING,
	FLOW_OPEN_FAILED,
	FLOW_SYN_HELD,
	FLOW_ACCEPTING,
	FLOW_ESTABLISHED,
	FLOW_CLOSED,
	FLOW_ABORTED,
};

struct listener;

struct flow {
	/* The port finds a flow under RCU. */
	struct hlist_node node;
	struct rcu_head rcu;
	struct tuple tuple;
	bool on_wire;
	bool reset_seen;
	u16 l2t;

	u32 tid;
	enum flow_state state;
	struct socket *sock;
	int error;
	/* For the end of a handshake, or for the repeat of an abort message. */
	unsigned long due;

	/* The ATID or the STID. */
	u32 opener;
	u32 opt0h, opt0l;
	struct sk_buff *syn;
	struct listener *listener;
	bool syn_answered, was_established;

	struct list_head requests;
	u32 snd_nxt, credits_taken, credits_done, events;
	bool sent_data, ack_wanted;
	bool close_requested, fin_sent, fin_acked;

	u32 rcv_nxt, uncredited;
	bool peer_closed;

	bool host_aborted, peer_aborted, abort_answered;
	u8 repeat_opcode, repeat_status;
};

struct l2_entry {
	bool written;
	u16 vlan;
	u8 mac[ETH_ALEN];
};

/* main.c */
extern struct model_counts model_counts;
extern struct model_switches model_switches;
#define model_switch(name) READ_ONCE(model_switches.name)
__printf(1, 2) void model_violation(const char *format, ...);

/* card.c */
extern struct adapter model_adapter;
int model_card_init(void);
void model_card_exit(void);
void model_card_insert(struct net_device *port);
void model_card_remove(void);
int model_card_plug(void);
void model_card_unplug(void);
unsigned int model_card_host_entries(void);
void model_card_interrupt(void);

/* rings.c */
bool model_ring_fetch(enum model_queue queue, struct request *request);
bool model_ring_is_drained(enum model_queue queue);
void model_ring_post(const void *message, size_t length);
int model_ring_get_buffers(size_t length, struct kvec buffers[2]);
void model_ring_post_buffers(size_t asked, size_t length);
bool model_ring_flush(void);

/* engine.c */
int model_engine_start(void);
void model_engine_stop(void);
void model_engine_kick(void);
void model_engine_attend(u32 tid);
void model_engine_revisit(struct flow *flow);
void model_engine_wake_at(unsigned long when);

/* table.c */
extern struct flow *model_flows[MODEL_TIDS];
struct flow *model_flow_add(const struct tuple *tuple, enum flow_state state);
struct flow *model_flow_find(const struct tuple *tuple);
void model_flow_disconnect(struct flow *flow, bool reset);
void model_flow_free(struct flow *flow);
int model_server_find(const struct tuple *tuple);
void model_server_open(struct request *request);
void model_server_close(struct request *request);
void model_l2t_write(struct request *request);
bool model_l2t_read(u32 index, struct l2_entry *entry);
void model_tables_clear(void);

/* open.c */
void model_open_active(struct request *request);
void model_open_syn(struct sk_buff *syn, const struct tuple *tuple);
void model_open_accept(struct flow *flow, struct request *request);
void model_open_redirect(struct flow *flow, struct request *request);
void model_open_collect(void);
void model_open_progress(struct flow *flow);
void model_open_leave_listener(struct flow *flow);

/* stream.c */
void model_stream_data(struct flow *flow, struct request *request);
void model_stream_close(struct flow *flow, struct request *request);
void model_stream_credit(struct flow *flow, struct request *request);
void model_stream_progress(struct flow *flow);

/* close.c */
void model_close_advise(struct flow *flow);
void model_close_peer_abort(struct flow *flow, u8 status);
void model_close_host_abort(struct flow *flow, struct request *request);
void model_close_answer(struct flow *flow, struct request *request);
void model_close_release(struct flow *flow, struct request *request);
void model_close_progress(struct flow *flow);

/* tcp.c */
int model_tcp_connect(struct flow *flow);
int model_tcp_listen(const struct flow *flow, struct socket **sock);
void model_tcp_set_options(const struct flow *flow, struct socket *sock);
void model_tcp_adopt(struct flow *flow, struct socket *sock);
void model_tcp_set_send_buffer(struct flow *flow, int bytes);
void model_tcp_release(struct socket *sock);

/* port.c */
int model_port_init(void);
void model_port_exit(void);
int model_port_attach(struct net_device *wire, const char *name, int index);
void model_port_detach(void);
struct net *model_port_net(void);
void model_port_take_syns(void);
void model_port_to_host(struct sk_buff *skb);
void model_port_to_engine(struct sk_buff *skb);

static inline __be32 model_opcode_tid(u8 opcode, u32 tid)
{
	return htonl(MK_OPCODE_TID((u32)opcode, tid));
}

/* Every message with a tuple has it just after its opcode. */
static inline void model_put_tuple(void *message, const struct tuple *tuple)
{
	memcpy(message + sizeof(union opcode_tid), tuple, sizeof(*tuple));
}

static inline u32 model_window(const struct flow *flow)
{
	return G_RCV_BUFSIZ(flow->opt0l) * SZ_1K;
}

#endif
