/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * weft_t3.ko runs weft's streams on the TCP engine of a Chelsio T3, through
 * cxgb3. A flow is one such TCP connection, and its TID is its number on the
 * adapter. See docs/t3.md.
 */
#ifndef WEFT_T3_H
#define WEFT_T3_H

#include <linux/types.h>

#include <cxgb3_ctl_defs.h>
#include <cxgb3_defs.h>
#include <firmware_exports.h>

#include "transport/offload.h"

/* The TCP window in each direction, which is in the adapter's memory. */
#define T3_WINDOW SZ_256K
/*
 * The most firmware work requests (not verbs WQEs) that a flow may have
 * outstanding. Each takes one credit.
 */
#define T3_CREDITS (FW_T3_WR_NUM - 1)

#define T3_HEADERS 40U /* IPv4 and TCP, without options */
#define T3_RETRY_DELAY (HZ / 50)

/*
 * Guards the adapters, their TID tables, servers and flows. cxgb3 finds a
 * message's context with no lock, so we look it up again under this one.
 */
extern spinlock_t t3_lock;
extern struct list_head t3_adapters;
extern struct cxgb3_client t3_client;
extern struct workqueue_struct *t3_wq;

struct t3_hold;

struct t3_adapter {
	struct list_head node;
	struct t3cdev *tdev;
	struct adap_ports ports;
	struct list_head flows;
	struct list_head servers;
};

/* The adapter, the neighbour entry and the MTU by which a peer is reached. */
struct t3_path {
	struct t3_adapter *adapter;
	struct l2t_entry *l2t;
	u32 mtu;
};

enum t3_state {
	T3_CONNECTING, /* it has an ATID, the number of an active open */
	T3_ACCEPTING,
	T3_OPEN,
	T3_GONE, /* from the adapter */
};

/* Events for the flow's work to pass on to weft. */
enum t3_event {
	T3_CONNECTED,
	T3_WRITABLE,
	T3_RESUMED,
};

struct t3_sender {
	u32 next; /* sequence number */
	bool started;
	bool blocked; /* a writable event is owed */
	unsigned long progress; /* when credits last came, or none was in use */
	/* The adapter reads an skb's page until it has returned the credit. */
	struct sk_buff *in_flight[FW_T3_WR_NUM];
	u32 head;
	u32 tail;
};

struct t3_receiver {
	u32 next; /* sequence number */
	struct sk_buff_head queue;
	/* The last skb, if short ones are copied to it. */
	struct sk_buff *coalesced;
	u32 unreturned; /* bytes received and not yet credited */
	u32 consumed; /* of those, the bytes that weft has taken */
};

/*
 * The messages that end a flow. They are allocated with it, since ending it
 * must not fail.
 */
enum t3_end_message {
	T3_CLOSE,
	T3_ABORT,
	T3_ABORT_REPLY,
	T3_END_MESSAGES,
};

struct t3_accept_queue {
	const struct weft_service *params;
	struct work_struct work;

	/* Guarded by t3_lock. */
	struct list_head accepting;
	struct list_head ready;
	u32 count; /* of the flows on both lists */
};

/*
 * A flow's work frees it, once it is gone from the adapter and weft has
 * released it.
 */
struct t3_flow {
	struct weft_stream stream;
	struct delayed_work work;
	unsigned long pending;

	/* Guards the fields below, and is held during events. */
	struct mutex mutex;
	const struct weft_stream_events *events; /* NULL unless attached */
	void *owner;
	struct sk_buff_head backlog; /* taken from @rx's queue */
	u32 offset; /* into the first of those */
	bool paused;
	bool ended;

	/* Guarded by t3_lock. */
	enum t3_state state;
	struct list_head node;
	struct t3_path path;
	struct t3_hold *hold;
	struct t3_accept_queue *accept_queue; /* until weft is given the flow */
	struct list_head accept_node;
	u32 tid;
	u32 mss;
	unsigned long send_timeout; /* for the adapter to take data */
	unsigned long deadline; /* for ARP, a close or a second abort reply */
	int error;
	enum weft_fallback declined;
	bool released;
	bool orphan; /* released, and closing in good order */
	bool close_due;
	bool close_acked;
	bool peer_closed;
	bool closed_first;
	bool aborting;
	bool abort_answered;
	bool peer_aborting;
	struct sk_buff *end_messages[T3_END_MESSAGES];
	struct t3_sender tx;
	struct t3_receiver rx;
};

static inline struct t3_flow *to_flow(struct weft_stream *stream)
{
	return container_of(stream, struct t3_flow, stream);
}

static inline struct sockaddr_in *t3_ipv4(const struct sockaddr_storage *any)
{
	return (struct sockaddr_in *)any;
}

static inline struct tid_info *t3_tids(const struct t3_adapter *adapter)
{
	return &T3C_DATA(adapter->tdev)->tid_maps;
}

static inline void *t3_context(const struct t3c_tid_entry *entry)
{
	return entry && entry->client == &t3_client ? entry->ctx : NULL;
}

/*
 * These two statuses come in error messages, but only advise that the peer is
 * slow.
 */
static inline bool t3_is_advice(u8 status)
{
	return status == CPL_ERR_RTX_NEG_ADVICE ||
	       status == CPL_ERR_PERSIST_NEG_ADVICE;
}

static inline void t3_kick(struct t3_flow *flow)
{
	mod_delayed_work(t3_wq, &flow->work, 0);
}

static inline void t3_post_event(struct t3_flow *flow, enum t3_event pending)
{
	set_bit(pending, &flow->pending);
	t3_kick(flow);
}

/* adapter.c */
struct t3_adapter *t3_adapter_of_port(const struct net_device *netdev);
struct t3_adapter *t3_adapter_of(const struct t3cdev *tdev);
struct sk_buff *t3_new_message(gfp_t gfp);
void *t3_put_message(struct sk_buff *skb, size_t size, u8 request, u8 opcode,
		     u32 tid);

/* route.c */
enum weft_fallback t3_check_route(const struct weft_ends *ends,
				  struct t3_path *path);
__be32 t3_high_options(const struct t3_path *path);
__be32 t3_low_options(u8 tos);
u32 t3_segment_size(const struct t3_path *path, u16 agreed);

/* hold.c */
struct t3_hold *t3_hold_port(struct sockaddr_storage *address, bool listening);
struct t3_hold *t3_hold_get(struct t3_hold *hold);
void t3_hold_put(struct t3_hold *hold, bool time_wait);
void t3_holds_reap(void);
void t3_holds_share(struct net *net, __be16 port, bool shared);
void t3_holds_exit(void);

/* flow.c */
struct t3_flow *t3_flow_create(gfp_t gfp);
void t3_flow_discard(struct t3_flow *flow);
void t3_flow_finish(struct t3_flow *flow);
void t3_flow_release(struct t3_flow *flow, bool reset);

/* open.c */
enum weft_fallback t3_connect(const struct weft_ends *ends,
			      const struct weft_stream_options *options,
			      struct weft_stream **stream);
struct t3_flow *t3_accept(const struct weft_service *params,
			  struct t3_hold *hold,
			  const struct cpl_pass_accept_req *request);
bool t3_recall_opening(struct t3_flow *flow);
void t3_end_opening(struct t3_flow *flow);
void t3_lose_neighbour(struct t3_flow *flow);
void t3_on_connect_failed(struct t3_adapter *adapter, struct sk_buff *skb);
void t3_on_connected(struct t3_adapter *adapter, struct sk_buff *skb);
void t3_on_accepted(struct t3_flow *flow, struct sk_buff *skb);

/* data.c */
int t3_send(struct weft_stream *stream, struct page *page, u32 offset,
	    u32 length, enum weft_send_end end);
void t3_drop_sent(struct t3_flow *flow, u32 count);
void t3_deliver(struct t3_flow *flow);
bool t3_return_window(struct t3_flow *flow);
void t3_on_credits(struct t3_flow *flow, struct sk_buff *skb);
void t3_on_data(struct t3_flow *flow, struct sk_buff *skb);
void t3_on_urgent(struct t3_flow *flow, struct sk_buff *skb);

/* close.c */
void t3_push_close(struct t3_flow *flow);
void t3_abort(struct t3_flow *flow, int error);
void t3_refuse_tid(struct t3_adapter *adapter, u32 tid);
void t3_give_up_tid(struct t3_flow *flow);
void t3_on_close_acked(struct t3_flow *flow, struct sk_buff *skb);
void t3_on_peer_close(struct t3_flow *flow, struct sk_buff *skb);
void t3_on_abort_reply(struct t3_flow *flow, struct sk_buff *skb);
void t3_on_peer_abort(struct t3_flow *flow, struct sk_buff *skb);

/* accept.c */
void t3_accept_queue_init(struct t3_accept_queue *queue,
			  const struct weft_service *params);
void t3_accept_queue_add(struct t3_accept_queue *queue, struct t3_flow *flow);
void t3_accept_queue_ready(struct t3_flow *flow);
void t3_accept_queue_remove(struct t3_flow *flow);
struct t3_flow *t3_accept_queue_take(struct t3_accept_queue *queue);

/* server.c */
void *t3_listen(const struct weft_service *params);
void t3_unlisten(void *offloaded);
void t3_services_review(void);
void t3_servers_forget(struct t3_adapter *adapter);
void t3_servers_wait(void);
void t3_on_listening(struct t3_adapter *adapter, struct sk_buff *skb);
void t3_on_server_closed(struct t3_adapter *adapter, struct sk_buff *skb);
void t3_on_syn(struct t3_adapter *adapter, struct sk_buff *skb);

#endif
