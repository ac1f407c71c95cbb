// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An iWARP link's GID table, which the RDMA core and iwarp.c read, and which follows the
 * netdev's addresses. Each IP address keeps its slot for as long as it lasts. Slot
 * 0 repeats the most widely reachable one. Slot 1 has the first IPv4 address, as
 * programs for RoCE assume, or else repeats slot 0.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <rdma/ib_addr.h>

#include "verbs/verbs.h"

/*
 * Older cores find a link by a GID that holds its MAC address. They rebuild the
 * table an entry at a time, so with two of those they always find one.
 */
#define FIRST_MAC (WEFT_GIDS - 2)
#define FIRST_IPV4 1

/*
 * Marks @address's slots in @seen. If @add is set, an IPv4 address takes slot 1
 * if that is vacant, and an address with no slot takes the first vacant one.
 */
static void note_address(union ib_gid *table, unsigned long *seen,
			 const struct in6_addr *address, bool add)
{
	bool found = false;
	int vacant = 0;

	if (add && ipv6_addr_v4mapped(address) &&
	    rdma_is_zero_gid(&table[FIRST_IPV4]))
		memcpy(&table[FIRST_IPV4], address, sizeof(*address));
	for (int i = FIRST_MAC - 1; i > 0; i--) {
		if (!memcmp(&table[i], address, sizeof(*address))) {
			__set_bit(i, seen);
			found = true;
		} else if (i != FIRST_IPV4 && rdma_is_zero_gid(&table[i])) {
			vacant = i;
		}
	}
	if (add && !found && vacant)
		memcpy(&table[vacant], address, sizeof(*address));
}

static void note_addresses(struct net_device *netdev, union ib_gid *table,
			   unsigned long *seen, bool add)
{
	struct in_device *in_dev = __in_dev_get_rcu(netdev);
	const struct inet6_ifaddr *ifa6;
	const struct in_ifaddr *ifa;
	struct inet6_dev *in6_dev;
	struct in6_addr mapped;

	if (in_dev) {
		in_dev_for_each_ifa_rcu(ifa, in_dev) {
			ipv6_addr_set_v4mapped(ifa->ifa_local, &mapped);
			note_address(table, seen, &mapped, add);
		}
	}
	in6_dev = IS_ENABLED(CONFIG_IPV6) ? __in6_dev_get(netdev) : NULL;
	if (!in6_dev)
		return;
	/*
	 * IPv6 notifies of an address's removal while that is still in its
	 * list, so skip dead ones.
	 */
	list_for_each_entry_rcu(ifa6, &in6_dev->addr_list, if_list)
		if (READ_ONCE(ifa6->state) != INET6_IFADDR_STATE_DEAD)
			note_address(table, seen, &ifa6->addr, add);
}

/* How widely an address can be reached, or 0 for an empty slot. */
static int reach(union ib_gid *gid)
{
	struct in6_addr *address = (void *)gid;

	if (ipv6_addr_v4mapped(address))
		return 3;
	return rdma_is_zero_gid(gid)	     ? 0 :
	       rdma_link_local_addr(address) ? 1 :
					       2;
}

/*
 * Fills slot 0, without which rdma_cm finds no device. Among equally reachable
 * addresses, it keeps the one that it has.
 */
static void choose_first(struct weft_link *link, union ib_gid *table)
{
	union ib_gid *best = &table[1];

	for (union ib_gid *gid = best; gid < &table[FIRST_MAC]; gid++)
		if (reach(gid) > reach(best) ||
		    (reach(gid) == reach(best) &&
		     !memcmp(gid, table, sizeof(*gid))))
			best = gid;
	table[0] = *best;
	if (reach(best))
		return;
	table[0].global.subnet_prefix = cpu_to_be64(0xfe80ULL << 48);
	table[0].global.interface_id = link->ibdev.node_guid;
}

/* Returns true if the table has changed. */
static bool update(struct weft_link *link)
{
	struct weft_gids *gids = &link->gids;
	DECLARE_BITMAP(seen, WEFT_GIDS) = {};
	union ib_gid *table = gids->draft;
	bool changed;
	int i;

	memcpy(table, gids->table, sizeof(gids->table));
	if (!ipv6_addr_v4mapped((struct in6_addr *)&table[FIRST_IPV4]))
		table[FIRST_IPV4] = (union ib_gid){};
	rcu_read_lock();
	note_addresses(link->netdev, table, seen, false);
	__set_bit(0, seen);
	for_each_clear_bit(i, seen, WEFT_GIDS)
		table[i] = (union ib_gid){};
	note_addresses(link->netdev, table, seen, true);
	rcu_read_unlock();
	choose_first(link, table);
	if (rdma_is_zero_gid(&table[FIRST_IPV4]))
		table[FIRST_IPV4] = table[0];
	for (i = FIRST_MAC; i < WEFT_GIDS; i++)
		memcpy(table[i].raw, link->mac, ETH_ALEN);

	spin_lock(&gids->lock);
	changed = memcmp(gids->table, table, sizeof(gids->table));
	memcpy(gids->table, table, sizeof(gids->table));
	spin_unlock(&gids->lock);
	return changed;
}

static void refresh_work(struct work_struct *work)
{
	struct weft_link *link = container_of(work, typeof(*link), gids.work);
	struct ib_event event = {
		.device = &link->ibdev,
		.element.port_num = 1,
		.event = IB_EVENT_GID_CHANGE,
	};

	if (update(link))
		ib_dispatch_event(&event);
	ib_device_put(&link->ibdev);
}

void weft_gids_init(struct weft_link *link)
{
	INIT_WORK(&link->gids.work, refresh_work);
	spin_lock_init(&link->gids.lock);
	update(link);
}

/*
 * Has a worker update the table of @netdev's link, if it has one. Callable in
 * any context. The link is not removed until the work has run.
 */
void weft_gids_refresh(struct net_device *netdev)
{
	struct ib_device *device = ib_device_get_by_netdev(netdev, WEFT_DRIVER);

	if (device &&
	    (!rdma_protocol_iwarp(device, 1) ||
	     !queue_work(weft_control_wq, &to_weft_link(device)->gids.work)))
		ib_device_put(device);
}

static void read_gid(struct weft_link *link, u32 index, union ib_gid *gid)
{
	spin_lock(&link->gids.lock);
	*gid = link->gids.table[index];
	spin_unlock(&link->gids.lock);
}

/* Returns false if that slot holds no IP address. */
bool weft_gids_get_address(struct weft_link *link, u32 index, union ib_gid *gid)
{
	if (index >= FIRST_MAC)
		return false;
	read_gid(link, index, gid);
	return !rdma_is_zero_gid(gid);
}

static int query_gid(struct ib_device *device, u32 port, int index,
		     union ib_gid *gid)
{
	struct weft_link *link = to_weft_link(device);

	read_gid(link, index, gid);
	if (weft_core_may_keep_gid(device, index, gid))
		WRITE_ONCE(link->gids.keeping, current);
	return 0;
}

/* See weft_core_may_keep_gid(). */
static struct net_device *get_netdev(struct ib_device *device, u32 port)
{
	struct weft_link *link = to_weft_link(device);

	if (READ_ONCE(link->gids.keeping) == current) {
		WRITE_ONCE(link->gids.keeping, NULL);
		return NULL;
	}
	dev_hold(link->netdev);
	return link->netdev;
}

const struct ib_device_ops weft_gid_ops = {
	.query_gid = query_gid,
	.get_netdev = get_netdev,
};

static int on_ipv4_event(struct notifier_block *block, unsigned long event,
			 void *address)
{
	weft_gids_refresh(((struct in_ifaddr *)address)->ifa_dev->dev);
	return NOTIFY_DONE;
}

static int on_ipv6_event(struct notifier_block *block, unsigned long event,
			 void *address)
{
	weft_gids_refresh(((struct inet6_ifaddr *)address)->idev->dev);
	return NOTIFY_DONE;
}

static struct notifier_block ipv4_notifier = { .notifier_call = on_ipv4_event };
static struct notifier_block ipv6_notifier = { .notifier_call = on_ipv6_event };

/* Registering with a notifier chain fails only if it is done twice. */
void weft_gids_follow(void)
{
	register_inetaddr_notifier(&ipv4_notifier);
	if (IS_ENABLED(CONFIG_IPV6))
		register_inet6addr_notifier(&ipv6_notifier);
}

void weft_gids_unfollow(void)
{
	if (IS_ENABLED(CONFIG_IPV6))
		unregister_inet6addr_notifier(&ipv6_notifier);
	unregister_inetaddr_notifier(&ipv4_notifier);
}
