// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Adds a link of either type for "rdma link add", follows its netdev's state, and removes it
 * when the netdev goes.
 */
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include <rdma/rdma_netlink.h>

#include "iwcm/iwcm.h"
#include "verbs/verbs.h"

/* Keeps a netdev from getting two links at once. */
static DEFINE_MUTEX(add_mutex);

/*
 * All consumers have gone by now, but a connect request may still await its
 * answer.
 */
static void release_link(struct ib_device *device)
{
	struct weft_link *link = to_weft_link(device);

	weft_iwcm_abort_conn_reqs(link);
	xa_destroy(&link->handles);
	xa_destroy(&link->listening_qps);
	xa_destroy(&link->datagram_qps);
	xa_destroy(&link->regions.table);
	free_percpu(link->counters);
	dev_put(link->netdev);
}

static const struct ib_device_ops link_ops = {
	.owner = THIS_MODULE,
	.driver_id = WEFT_DRIVER,
	.uverbs_abi_ver = WEFT_ABI_VERSION,
	.dealloc_driver = release_link,
};

static const struct ib_device_ops *const common_ops[] = {
	&link_ops,	   &weft_device_ops, &weft_context_ops, &weft_mr_ops,
	&weft_cq_ops,	   &weft_qp_ops,     &weft_srq_ops,	&weft_post_ops,
	&weft_counter_ops, &weft_pma_ops,
};

static void read_mac(struct weft_link *link)
{
	if (link->netdev->addr_len == ETH_ALEN)
		memcpy(link->mac, link->netdev->dev_addr, ETH_ALEN);
}

static void describe_device(struct weft_link *link)
{
	struct ib_device *device = &link->ibdev;

	device->node_type = link->type->node_type;
	device->phys_port_cnt = 1;
	device->num_comp_vectors = num_online_cpus();
	device->local_dma_lkey = WEFT_STAG_LOCAL_DMA;
	strscpy(device->node_desc, link->type->description,
		sizeof(device->node_desc));
	if (is_zero_ether_addr(link->mac))
		get_random_bytes(&device->node_guid, sizeof(device->node_guid));
	else
		addrconf_addr_eui48((u8 *)&device->node_guid, link->mac);
	for (int i = 0; i < ARRAY_SIZE(common_ops); i++)
		ib_set_device_ops(device, common_ops[i]);
	for (int i = 0; link->type->ops[i]; i++)
		ib_set_device_ops(device, link->type->ops[i]);
}

static int create_link(const struct weft_link_type *type, const char *name,
		       struct net_device *netdev)
{
	struct weft_link *link = weft_alloc_device(sizeof(*link),
						   dev_net(netdev));
	int err;

	BUILD_BUG_ON(offsetof(struct weft_link, ibdev));
	if (!link)
		return -ENOMEM;
	dev_hold(netdev);
	link->type = type;
	link->netdev = netdev;
	link->up = weft_netdev_is_up(netdev);
	link->settings = weft_default_settings;
	spin_lock_init(&link->settings_lock);
	xa_init_flags(&link->handles, XA_FLAGS_ALLOC);
	xa_init_flags(&link->conn_reqs, XA_FLAGS_ALLOC);
	weft_regions_init(&link->regions);
	xa_init(&link->listening_qps);
	xa_init(&link->datagram_qps);
	mutex_init(&link->rendezvous_mutex);
	INIT_LIST_HEAD(&link->rendezvous_listeners);
	hash_init(link->peer_hosts);
	read_mac(link);
	describe_device(link);
	type->init(link);

	link->counters = alloc_percpu(struct weft_counters);
	err = link->counters ? ib_device_set_netdev(&link->ibdev, netdev, 1) :
			       -ENOMEM;
	if (!err)
		err = ib_register_device(&link->ibdev, name, NULL);
	if (err)
		ib_dealloc_device(&link->ibdev);
	if (err != -ENFILE)
		return err;
	/* The core's error for a taken name reads "Too many open files". */
	pr_err("weft: an RDMA device is named %s already\n", name);
	return -EEXIST;
}

static void follow_state(struct weft_link *link)
{
	bool up = weft_netdev_is_up(link->netdev);

	if (up == link->up)
		return;
	link->up = up;
	WRITE_ONCE(link->times_down, link->times_down + !up);
	weft_announce_port(&link->ibdev, link->netdev, up);
}

static void follow_netdev(struct net_device *netdev, bool gone)
{
	struct ib_device *device = ib_device_get_by_netdev(netdev, WEFT_DRIVER);

	ASSERT_RTNL();

	if (!device)
		return;
	if (gone) {
		ib_unregister_device_queued(device);
	} else {
		struct weft_link *link = to_weft_link(device);

		follow_state(link);
		read_mac(link);
		if (link->type->netdev_changed)
			link->type->netdev_changed(link);
	}
	ib_device_put(device);
}

/*
 * NETDEV_UNREGISTER also comes when a netdev moves to another namespace, so
 * that removes the link too.
 */
static int on_netdev_event(struct notifier_block *block, unsigned long event,
			   void *info)
{
	switch (event) {
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
	case NETDEV_CHANGEADDR:
	case NETDEV_CHANGENAME:
	case NETDEV_UNREGISTER:
		follow_netdev(netdev_notifier_info_to_dev(info),
			      event == NETDEV_UNREGISTER);
	}
	return NOTIFY_DONE;
}

static int check_netdev(const struct weft_link_type *type,
			struct net_device *netdev)
{
	const char *unfit = type->check_netdev(netdev);
	struct ib_device *other = ib_device_get_by_netdev(netdev, WEFT_DRIVER);

	if (other) {
		pr_err("weft: %s already has the link %s\n", netdev->name,
		       dev_name(&other->dev));
		ib_device_put(other);
		return -EEXIST;
	}
	if (unfit) {
		pr_err("weft: %s cannot have a link of type %s: %s\n",
		       netdev->name, type->name, unfit);
		return -EOPNOTSUPP;
	}
	return 0;
}

static int add_link(const struct weft_link_type *type, const char *name,
		    struct net_device *netdev)
{
	struct net *net = dev_net(netdev);
	bool gone;
	int err;

	mutex_lock(&add_mutex);
	err = check_netdev(type, netdev) ?: create_link(type, name, netdev);
	mutex_unlock(&add_mutex);
	if (err)
		return err;

	/*
	 * Until the link was registered, the notifier could not find it. Catch
	 * up on any change to the netdev.
	 */
	rtnl_lock();
	gone = netdev->reg_state != NETREG_REGISTERED ||
	       !net_eq(net, dev_net(netdev));
	follow_netdev(netdev, gone);
	rtnl_unlock();
	return 0;
}

static struct notifier_block netdev_notifier = {
	.notifier_call = on_netdev_event,
};

static int add_iwarp_link(const char *name, struct net_device *netdev)
{
	return add_link(&weft_iwarp_link, name, netdev);
}

static int add_roce_link(const char *name, struct net_device *netdev)
{
	return add_link(&weft_roce_link, name, netdev);
}

static struct rdma_link_ops link_types[] = {
	{ .type = "weft", .newlink = add_iwarp_link },
	{ .type = "weft_roce", .newlink = add_roce_link },
};

int weft_links_init(void)
{
	int err = register_netdevice_notifier(&netdev_notifier);

	if (err)
		return err;
	weft_gids_follow();
	for (int i = 0; i < ARRAY_SIZE(link_types); i++)
		rdma_link_register(&link_types[i]);
	return 0;
}

void weft_links_exit(void)
{
	for (int i = 0; i < ARRAY_SIZE(link_types); i++)
		rdma_link_unregister(&link_types[i]);
	ib_unregister_driver(WEFT_DRIVER);
	weft_gids_unfollow();
	unregister_netdevice_notifier(&netdev_notifier);
}
