// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The adapter's MAC. It joins three devices: the wire, which is one end of a
 * veth pair; the port, which is the host's; and the engine's own, through which
 * its sockets send and receive.
 */
#include <net/ip.h>
#include <net/tcp.h>

#include "model.h"

#define FEATURES \
	(NETIF_F_SG | NETIF_F_HW_CSUM | NETIF_F_HIGHDMA | NETIF_F_ALL_TSO)

static struct net_device __rcu *wire;
static struct net_device *port, *engine;
static struct net *engine_net;
static struct sk_buff_head syns;

struct net *model_port_net(void)
{
	return engine_net;
}

/* Finds the TCP header of an IPv4 packet, and makes both headers linear. */
static struct tcphdr *find_tcp(struct sk_buff *skb)
{
	int offset = skb_network_offset(skb);

	if (skb->protocol != htons(ETH_P_IP) ||
	    !pskb_may_pull(skb, offset + sizeof(struct iphdr)))
		return NULL;
	if (ip_hdr(skb)->protocol != IPPROTO_TCP || ip_is_fragment(ip_hdr(skb)))
		return NULL;
	offset += ip_hdrlen(skb);
	if (!pskb_may_pull(skb, offset + sizeof(struct tcphdr)))
		return NULL;
	skb_set_transport_header(skb, offset);
	return pskb_may_pull(skb, offset + tcp_hdrlen(skb)) ? tcp_hdr(skb) :
							      NULL;
}

static struct tuple incoming_tuple(const struct sk_buff *skb)
{
	return (struct tuple){ tcp_hdr(skb)->dest, tcp_hdr(skb)->source,
			       ip_hdr(skb)->daddr, ip_hdr(skb)->saddr };
}

static struct tuple outgoing_tuple(const struct sk_buff *skb)
{
	return (struct tuple){ tcp_hdr(skb)->source, tcp_hdr(skb)->dest,
			       ip_hdr(skb)->saddr, ip_hdr(skb)->daddr };
}

void model_port_to_host(struct sk_buff *skb)
{
	skb->dev = port;
	netif_rx(skb);
}

void model_port_to_engine(struct sk_buff *skb)
{
	__vlan_hwaccel_clear_tag(skb);
	skb->dev = engine;
	netif_rx(skb);
}

void model_port_take_syns(void)
{
	struct sk_buff *syn;

	while ((syn = skb_dequeue(&syns))) {
		struct tuple tuple = incoming_tuple(syn);

		model_open_syn(syn, &tuple);
	}
}

static rx_handler_result_t steer_to_flow(struct sk_buff *skb, struct flow *flow)
{
	if (!READ_ONCE(flow->on_wire)) {
		kfree_skb(skb);
		return RX_HANDLER_CONSUMED;
	}
	if (tcp_hdr(skb)->rst) {
		WRITE_ONCE(flow->reset_seen, true);
		model_engine_attend(flow->tid);
	}
	__vlan_hwaccel_clear_tag(skb);
	skb->dev = engine;
	return RX_HANDLER_ANOTHER;
}

static rx_handler_result_t steer(struct sk_buff **frame)
{
	struct sk_buff *skb = skb_share_check(*frame, GFP_ATOMIC);
	struct tuple tuple;
	struct tcphdr *tcp;
	struct flow *flow;

	if (!skb)
		return RX_HANDLER_CONSUMED;
	*frame = skb;
	if (!netif_running(port)) {
		kfree_skb(skb);
		return RX_HANDLER_CONSUMED;
	}
	skb->dev = port;
	if (is_multicast_ether_addr(eth_hdr(skb)->h_dest))
		return RX_HANDLER_ANOTHER;
	skb->pkt_type = ether_addr_equal(eth_hdr(skb)->h_dest, port->dev_addr) ?
				PACKET_HOST :
				PACKET_OTHERHOST;
	tcp = skb->pkt_type == PACKET_HOST ? find_tcp(skb) : NULL;
	if (!tcp)
		return RX_HANDLER_ANOTHER;
	tuple = incoming_tuple(skb);
	flow = model_flow_find(&tuple);
	if (flow)
		return steer_to_flow(skb, flow);
	if (!tcp->syn || tcp->ack || tcp->rst || model_server_find(&tuple) < 0)
		return RX_HANDLER_ANOTHER;
	skb_queue_tail(&syns, skb);
	model_engine_kick();
	return RX_HANDLER_CONSUMED;
}

static netdev_tx_t send_on_wire(struct sk_buff *skb, struct net_device *from)
{
	skb->dev = rcu_dereference_bh(wire);
	if (skb->dev && netif_running(port))
		dev_queue_xmit(skb);
	else
		kfree_skb(skb);
	return NETDEV_TX_OK;
}

/* The engine has no ARP: a frame goes wherever its flow's L2T entry says. */
static netdev_tx_t send_from_engine(struct sk_buff *skb,
				    struct net_device *from)
{
	struct l2_entry next_hop;
	struct tuple tuple;
	struct flow *flow;

	if (!find_tcp(skb) || skb_cow_head(skb, 0))
		goto drop;
	tuple = outgoing_tuple(skb);
	flow = model_flow_find(&tuple);
	if (!flow || !READ_ONCE(flow->on_wire) ||
	    !model_l2t_read(READ_ONCE(flow->l2t), &next_hop))
		goto drop;
	memcpy(skb_eth_hdr(skb)->h_dest, next_hop.mac, ETH_ALEN);
	memcpy(skb_eth_hdr(skb)->h_source, port->dev_addr, ETH_ALEN);
	if (next_hop.vlan != MODEL_NO_VLAN)
		__vlan_hwaccel_put_tag(skb, htons(ETH_P_8021Q), next_hop.vlan);
	return send_on_wire(skb, from);

drop:
	kfree_skb(skb);
	return NETDEV_TX_OK;
}

static int open_port(struct net_device *device)
{
	cxgb3_event_notify(&model_adapter.tdev, OFFLOAD_PORT_UP, 0);
	return 0;
}

static int stop_port(struct net_device *device)
{
	cxgb3_event_notify(&model_adapter.tdev, OFFLOAD_PORT_DOWN, 0);
	return 0;
}

static const struct net_device_ops port_ops = {
	.ndo_open = open_port,
	.ndo_stop = stop_port,
	.ndo_start_xmit = send_on_wire,
	.ndo_set_mac_address = eth_mac_addr,
};

static const struct net_device_ops engine_ops = {
	.ndo_start_xmit = send_from_engine,
};

static void name_driver(struct net_device *port, struct ethtool_drvinfo *info)
{
	strscpy(info->driver, KBUILD_MODNAME, sizeof(info->driver));
}

static const struct ethtool_ops port_ethtool_ops = {
	.get_drvinfo = name_driver,
	.get_link = ethtool_op_get_link,
};

static void set_up_common(struct net_device *device)
{
	ether_setup(device);
	eth_hw_addr_random(device);
	device->priv_flags |= IFF_NO_QUEUE;
	device->priv_flags &= ~IFF_TX_SKB_SHARING;
	device->features = FEATURES;
	device->hw_features = FEATURES;
	device->vlan_features = FEATURES;
	device->max_mtu = MODEL_MAX_MTU;
	device->needs_free_netdev = true;
}

static void set_up_port(struct net_device *device)
{
	set_up_common(device);
	device->netdev_ops = &port_ops;
	device->ethtool_ops = &port_ethtool_ops;
}

static void set_up_engine(struct net_device *device)
{
	set_up_common(device);
	device->netdev_ops = &engine_ops;
	device->flags |= IFF_NOARP;
	device->mtu = MODEL_MAX_MTU;
}

static struct net_device *add_device(struct net *net, const char *name,
				     int index,
				     void (*set_up)(struct net_device *device))
{
	struct net_device *device;
	int err;

	device = alloc_netdev(sizeof(struct port_info), name, NET_NAME_USER,
			      set_up);
	if (!device)
		return ERR_PTR(-ENOMEM);
	dev_net_set(device, net);
	device->ifindex = index;
	err = register_netdevice(device);
	if (!err)
		return device;
	free_netdev(device);
	return ERR_PTR(err);
}

static void follow_carrier(void)
{
	struct net_device *lower = rtnl_dereference(wire);

	if (lower && netif_running(lower) && netif_carrier_ok(lower))
		netif_carrier_on(port);
	else
		netif_carrier_off(port);
}

static void let_go_of_wire(void)
{
	struct net_device *lower = rcu_replace_pointer(wire, NULL,
						       lockdep_rtnl_is_held());

	/* This waits for the senders as well. */
	if (lower)
		netdev_rx_handler_unregister(lower);
}

int model_port_attach(struct net_device *lower, const char *name, int index)
{
	int err;

	engine = add_device(dev_net(lower), "engine", 0, set_up_engine);
	if (IS_ERR(engine))
		return PTR_ERR(engine);
	port = add_device(&init_net, name, index, set_up_port);
	err = PTR_ERR_OR_ZERO(port);
	if (err)
		goto remove_engine;
	err = netdev_rx_handler_register(lower, steer, NULL);
	if (err)
		goto remove_port;
	engine_net = get_net(dev_net(lower));
	rcu_assign_pointer(wire, lower);
	follow_carrier();
	model_card_insert(port);
	return 0;

remove_port:
	unregister_netdevice(port);
remove_engine:
	unregister_netdevice(engine);
	return err;
}

void model_port_detach(void)
{
	let_go_of_wire();
	unregister_netdevice(engine);
	unregister_netdevice(port);
	model_card_remove();
	put_net(engine_net);
}

static int on_device_event(struct notifier_block *block, unsigned long event,
			   void *info)
{
	if (netdev_notifier_info_to_dev(info) != rcu_access_pointer(wire))
		return NOTIFY_DONE;
	if (event == NETDEV_UNREGISTER)
		let_go_of_wire();
	follow_carrier();
	return NOTIFY_OK;
}

static struct notifier_block device_notifier = {
	.notifier_call = on_device_event,
};

int model_port_init(void)
{
	skb_queue_head_init(&syns);
	return register_netdevice_notifier(&device_notifier);
}

void model_port_exit(void)
{
	unregister_netdevice_notifier(&device_notifier);
}
