// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The module's entry points. It registers with cxgb3 and with weft, and passes
 * each message from an adapter to its handler.
 */
#include <linux/inetdevice.h>

#include "t3/t3.h"

struct workqueue_struct *t3_wq;

#define FOR_FLOW(type, handler) { sizeof(struct type), .flow = handler }
#define FOR_ADAPTER(type, handler) { sizeof(struct type), .adapter = handler }

static const struct message {
	u8 size;
	void (*flow)(struct t3_flow *flow, struct sk_buff *skb);
	void (*adapter)(struct t3_adapter *adapter, struct sk_buff *skb);
} messages[NUM_CPL_CMDS] = {
	[CPL_ACT_OPEN_RPL] = FOR_ADAPTER(cpl_act_open_rpl,
					 t3_on_connect_failed),
	[CPL_ACT_ESTABLISH] = FOR_ADAPTER(cpl_act_establish, t3_on_connected),
	[CPL_PASS_OPEN_RPL] = FOR_ADAPTER(cpl_pass_open_rpl, t3_on_listening),
	[CPL_CLOSE_LISTSRV_RPL] = FOR_ADAPTER(cpl_close_listserv_rpl,
					      t3_on_server_closed),
	[CPL_PASS_ACCEPT_REQ] = FOR_ADAPTER(cpl_pass_accept_req, t3_on_syn),
	[CPL_PASS_ESTABLISH] = FOR_FLOW(cpl_pass_establish, t3_on_accepted),
	[CPL_TX_DMA_ACK] = FOR_FLOW(cpl_wr_ack, t3_on_credits),
	[CPL_RX_DATA] = FOR_FLOW(cpl_rx_data, t3_on_data),
	[CPL_RX_URG_NOTIFY] = FOR_FLOW(cpl_rx_urg_notify, t3_on_urgent),
	[CPL_CLOSE_CON_RPL] = FOR_FLOW(cpl_close_con_rpl, t3_on_close_acked),
	[CPL_PEER_CLOSE] = FOR_FLOW(cpl_peer_close, t3_on_peer_close),
	[CPL_ABORT_RPL_RSS] = FOR_FLOW(cpl_abort_rpl_rss, t3_on_abort_reply),
	[CPL_ABORT_REQ_RSS] = FOR_FLOW(cpl_abort_req_rss, t3_on_peer_abort),
};

static void route_message(struct t3_adapter *adapter, struct sk_buff *skb)
{
	const union opcode_tid *head = cplhdr(skb);
	u32 tid = G_TID(ntohl(head->opcode_tid));
	const struct message *message = &messages[head->opcode];
	struct t3_flow *flow;

	if (!pskb_may_pull(skb, message->size))
		return;
	if (message->adapter) {
		message->adapter(adapter, skb);
		return;
	}
	flow = t3_context(lookup_tid(t3_tids(adapter), tid));
	if (flow && message->flow)
		message->flow(flow, skb);
}

static int on_message(struct t3cdev *tdev, struct sk_buff *skb, void *context)
{
	struct t3_adapter *adapter;

	spin_lock_bh(&t3_lock);
	adapter = t3_adapter_of(tdev);
	if (adapter && skb->data[0] < NUM_CPL_CMDS)
		route_message(adapter, skb);
	spin_unlock_bh(&t3_lock);
	return CPL_RET_BUF_DONE;
}

static void add_adapter(struct t3cdev *tdev)
{
	struct t3_adapter *adapter = kzalloc(sizeof(*adapter), GFP_KERNEL);

	if (!adapter)
		return;
	adapter->tdev = tdev;
	INIT_LIST_HEAD(&adapter->flows);
	INIT_LIST_HEAD(&adapter->servers);
	tdev->ctl(tdev, GET_PORTS, &adapter->ports);

	spin_lock_bh(&t3_lock);
	/*
	 * cxgb3 announces an adapter that comes up during our registration
	 * twice, the first time before its tables exist.
	 */
	if (!T3C_DATA(tdev) || t3_adapter_of(tdev))
		kfree(adapter);
	else
		list_add(&adapter->node, &t3_adapters);
	t3_services_review();
	spin_unlock_bh(&t3_lock);
}

/*
 * The adapter will send no more replies, and cxgb3 frees its tables when this
 * returns. So everything on it ends now.
 */
static void remove_adapter(struct t3cdev *tdev)
{
	struct t3_adapter *adapter;
	struct t3_flow *flow, *next;

	spin_lock_bh(&t3_lock);
	adapter = t3_adapter_of(tdev);
	if (adapter) {
		list_for_each_entry_safe(flow, next, &adapter->flows, node) {
			if (flow->state == T3_CONNECTING)
				flow->declined = WEFT_FALLBACK_ADAPTER;
			flow->error = flow->error ?: -ENETRESET;
			t3_flow_finish(flow);
		}
		t3_servers_forget(adapter);
		list_del(&adapter->node);
		kfree(adapter);
	}
	spin_unlock_bh(&t3_lock);
}

static cxgb3_cpl_handler_func handlers[NUM_CPL_CMDS] = {
	[0 ... NUM_CPL_CMDS - 1] = on_message,
};

struct cxgb3_client t3_client = {
	.name = KBUILD_MODNAME,
	.add = add_adapter,
	.remove = remove_adapter,
	.handlers = handlers,
};

static bool serves(struct net_device *netdev)
{
	struct t3_adapter *adapter;
	bool found = false;

	rcu_read_lock();
	spin_lock_bh(&t3_lock);
	list_for_each_entry(adapter, &t3_adapters, node) {
		for (int i = 0; i < adapter->ports.nports; i++) {
			struct net_device *port = adapter->ports.lldevs[i];

			found |= port == netdev ||
				 netdev_has_upper_dev_all_rcu(port, netdev);
		}
	}
	spin_unlock_bh(&t3_lock);
	rcu_read_unlock();
	return found;
}

static enum weft_fallback check(const struct weft_ends *ends)
{
	enum weft_fallback why_not;

	spin_lock_bh(&t3_lock);
	why_not = t3_check_route(ends, NULL);
	spin_unlock_bh(&t3_lock);
	return why_not;
}

static const struct weft_offload_ops offload = {
	.owner = THIS_MODULE,
	.serves = serves,
	.check = check,
	.connect = t3_connect,
	.listen = t3_listen,
	.unlisten = t3_unlisten,
	.share_port = t3_holds_share,
};

static int on_address_event(struct notifier_block *block, unsigned long event,
			    void *address)
{
	const struct in_ifaddr *ifa = address;

	spin_lock_bh(&t3_lock);
	if (t3_adapter_of_port(ifa->ifa_dev->dev))
		t3_services_review();
	spin_unlock_bh(&t3_lock);
	return NOTIFY_DONE;
}

static struct notifier_block address_notifier = {
	.notifier_call = on_address_event,
};

static void leave_cxgb3(void)
{
	unregister_inetaddr_notifier(&address_notifier);
	t3_servers_wait();
	/*
	 * cxgb3's STID table outlives this module. Wait until the retired
	 * servers have returned their entries.
	 */
	rcu_barrier();
	flush_workqueue(t3_wq);
	cxgb3_unregister_client(&t3_client);
	/* cxgb3 may still be on its way into a handler. */
	synchronize_rcu();
	/*
	 * Unregistering retired any server whose close was never answered, so
	 * wait for those too.
	 */
	rcu_barrier();
	t3_holds_exit();
	destroy_workqueue(t3_wq);
}

static int __init t3_init(void)
{
	int err;

	t3_wq = alloc_workqueue(KBUILD_MODNAME,
				WQ_MEM_RECLAIM | WQ_HIGHPRI | WQ_UNBOUND, 0);
	if (!t3_wq)
		return -ENOMEM;
	cxgb3_register_client(&t3_client);
	register_inetaddr_notifier(&address_notifier);
	err = weft_offload_register(&offload);
	if (err)
		leave_cxgb3();
	return err;
}

static void __exit t3_exit(void)
{
	weft_offload_unregister();
	leave_cxgb3();
}

module_init(t3_init);
module_exit(t3_exit);

MODULE_DESCRIPTION("weft's connections on a Chelsio T3's TCP engine");
MODULE_LICENSE("Dual BSD/GPL");
