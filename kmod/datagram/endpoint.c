// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The addresses on which a link receives datagrams: its GIDs, and the multicast
 * groups that its QPs are attached to. Each has a socket. verbs/ calls it.
 *
 * The core adds GIDs under RTNL, and joining a group takes RTNL. So the two kinds
 * have a mutex each.
 */
#include "datagram/datagram.h"

void weft_endpoints_init(struct weft_link *link)
{
	mutex_init(&link->unicast.mutex);
	INIT_LIST_HEAD(&link->unicast.list);
	mutex_init(&link->groups.mutex);
	INIT_LIST_HEAD(&link->groups.list);
}

static int open_socket(struct weft_endpoint *endpoint)
{
	u16 port = READ_ONCE(endpoint->link->settings.datagram_port);
	struct weft_local_address local;
	struct weft_udp *udp;
	bool alive;

	rcu_read_lock();
	alive = weft_local_address_get(&local, &endpoint->gid,
				       endpoint->netdev);
	rcu_read_unlock();
	if (!alive)
		return -ENODEV;
	udp = weft_udp_listen(&local, port,
			      rdma_is_multicast_addr(&local.gid) ?
				      weft_receive_multicast :
				      weft_receive_unicast,
			      endpoint);
	put_net(local.net);
	if (IS_ERR(udp))
		return PTR_ERR(udp);
	endpoint->udp = udp;
	return 0;
}

/*
 * A GID without a socket stays in the table: RC can use it without rdma_cm, and
 * another datagram_port may mend it. A host without IPv6 still has a default GID.
 */
static void open_or_report(struct weft_endpoint *endpoint)
{
	int err = open_socket(endpoint);

	if (!err || err == -ENODEV || err == -EAFNOSUPPORT)
		return;
	endpoint->unbound = true;
	weft_count(endpoint->link, WEFT_UNBOUND_GIDS, 1);
	ibdev_warn_ratelimited(&endpoint->link->ibdev,
			       "cannot receive datagrams for %pI6c on %s (%pe): see datagram_port\n",
			       &endpoint->gid, endpoint->netdev->name,
			       ERR_PTR(err));
}

static void close_socket(struct weft_endpoint *endpoint)
{
	struct weft_link *link = endpoint->link;

	if (endpoint->udp)
		weft_udp_close(endpoint->udp);
	if (endpoint->unbound)
		this_cpu_dec(link->counters->value[WEFT_UNBOUND_GIDS]);
	endpoint->udp = NULL;
	endpoint->unbound = false;
}

static struct weft_endpoint *find(struct weft_endpoints *endpoints,
				  const union ib_gid *gid,
				  const struct net_device *netdev)
{
	struct weft_endpoint *endpoint;

	list_for_each_entry(endpoint, &endpoints->list, node)
		if (endpoint->netdev == netdev &&
		    !memcmp(&endpoint->gid, gid, sizeof(*gid)))
			return endpoint;
	return NULL;
}

/* Returns an endpoint with no user and no socket, or NULL. */
static struct weft_endpoint *create(struct weft_link *link,
				    struct weft_endpoints *endpoints,
				    const union ib_gid *gid,
				    struct net_device *netdev, u16 vlan)
{
	struct weft_endpoint *endpoint = kzalloc(sizeof(*endpoint), GFP_KERNEL);

	if (!endpoint)
		return NULL;
	dev_hold(netdev);
	endpoint->link = link;
	endpoint->netdev = netdev;
	endpoint->gid = *gid;
	endpoint->vlan = vlan;
	INIT_LIST_HEAD(&endpoint->members);
	list_add(&endpoint->node, &endpoints->list);
	endpoints->count++;
	return endpoint;
}

static void free_if_unused(struct weft_endpoints *endpoints,
			   struct weft_endpoint *endpoint)
{
	if (endpoint->users)
		return;
	close_socket(endpoint);
	list_del(&endpoint->node);
	endpoints->count--;
	dev_put(endpoint->netdev);
	kfree(endpoint);
}

/*
 * The default GID can equal one of the netdev's addresses, and then the two share
 * an endpoint. Returns NULL if there is no memory.
 */
struct weft_endpoint *weft_endpoint_add_gid(struct weft_link *link,
					    const union ib_gid *gid,
					    struct net_device *netdev, u16 vlan)
{
	struct weft_endpoints *unicast = &link->unicast;
	struct weft_endpoint *endpoint;

	mutex_lock(&unicast->mutex);
	endpoint = find(unicast, gid, netdev) ?:
			   create(link, unicast, gid, netdev, vlan);
	/* "ip address add GROUP autojoin" makes a GID that no QP can use. */
	if (endpoint && !endpoint->users++ &&
	    !rdma_is_multicast_addr((struct in6_addr *)gid))
		open_or_report(endpoint);
	mutex_unlock(&unicast->mutex);
	return endpoint;
}

void weft_endpoint_remove_gid(struct weft_endpoint *endpoint)
{
	struct weft_endpoints *unicast = &endpoint->link->unicast;

	mutex_lock(&unicast->mutex);
	endpoint->users--;
	free_if_unused(unicast, endpoint);
	mutex_unlock(&unicast->mutex);
}

static struct weft_member *find_member(struct weft_endpoint *group,
				       const struct weft_qp *qp)
{
	struct weft_member *member;

	list_for_each_entry(member, &group->members, node)
		if (member->dq == qp->datagram)
			return member;
	return NULL;
}

static int add_member(struct weft_endpoint *group, struct weft_qp *qp)
{
	struct weft_member *member;
	int err;

	if (find_member(group, qp))
		return 0;
	if (group->users == WEFT_MAX_GROUP_QPS)
		return -ENOMEM;
	err = group->users ? 0 : open_socket(group);
	if (err)
		return err;
	member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member)
		return -ENOMEM;
	member->dq = qp->datagram;
	list_add_tail_rcu(&member->node, &group->members);
	group->users++;
	return 0;
}

/* The verb names no netdev, so the group is joined on the link's own. */
int weft_group_attach(struct weft_qp *qp, const union ib_gid *gid)
{
	struct weft_link *link = qp->link;
	struct weft_endpoints *groups = &link->groups;
	struct weft_endpoint *group;
	int err = -ENOMEM;

	mutex_lock(&groups->mutex);
	group = find(groups, gid, link->netdev);
	if (!group && groups->count < WEFT_MAX_GROUPS)
		group = create(link, groups, gid, link->netdev, WEFT_NO_VLAN);
	if (group) {
		err = add_member(group, qp);
		free_if_unused(groups, group);
	}
	mutex_unlock(&groups->mutex);
	return err;
}

/* Returns false if the QP is not attached. The group may be freed. */
static bool remove_member(struct weft_endpoint *group, struct weft_qp *qp)
{
	struct weft_member *member = find_member(group, qp);

	if (!member)
		return false;
	list_del_rcu(&member->node);
	kfree_rcu(member, rcu);
	group->users--;
	free_if_unused(&qp->link->groups, group);
	return true;
}

int weft_group_detach(struct weft_qp *qp, const union ib_gid *gid)
{
	struct weft_endpoints *groups = &qp->link->groups;
	struct weft_endpoint *group;
	bool removed;

	mutex_lock(&groups->mutex);
	group = find(groups, gid, qp->link->netdev);
	removed = group && remove_member(group, qp);
	mutex_unlock(&groups->mutex);
	return removed ? 0 : -EINVAL;
}

/* The core detaches a process's QPs, but not a kernel consumer's. */
void weft_group_detach_all(struct weft_qp *qp)
{
	struct weft_endpoints *groups = &qp->link->groups;
	struct weft_endpoint *group, *next;

	mutex_lock(&groups->mutex);
	list_for_each_entry_safe(group, next, &groups->list, node)
		remove_member(group, qp);
	mutex_unlock(&groups->mutex);
}

static void rebind(struct weft_endpoints *endpoints)
{
	struct weft_endpoint *endpoint;

	mutex_lock(&endpoints->mutex);
	list_for_each_entry(endpoint, &endpoints->list, node) {
		if (!endpoint->udp && !endpoint->unbound)
			continue;
		close_socket(endpoint);
		open_or_report(endpoint);
	}
	mutex_unlock(&endpoints->mutex);
}

/* Moves every socket to the link's datagram_port. */
void weft_endpoints_rebind(struct weft_link *link)
{
	rebind(&link->unicast);
	rebind(&link->groups);
}
