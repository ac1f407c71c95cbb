// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdma_cm's listeners: their sockets, and the choice of the link that is to
 * report each incoming connection. verbs/cm.c creates and destroys them.
 */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "iwcm/iwcm.h"
#include "quirks/net.h"

/*
 * rdma_cm repeats a wildcard listen on every link, but TCP allows one socket on
 * the port. So those listeners share it.
 */
struct shared_port {
	struct list_head node;
	struct net *net;
	struct sockaddr_storage address;
	struct weft_port *port;
	/* Guards @listeners. A connection's mutex nests inside it. */
	struct mutex mutex;
	struct list_head listeners;
};

struct weft_listener {
	struct list_head node;
	struct shared_port *shared;
	struct weft_link *link;
	struct weft_iwcm_acceptor acceptor;
	struct weft_port *vrf_port; /* if the link is in a VRF */
	struct weft_service service;
};

static DEFINE_MUTEX(ports_mutex);
static LIST_HEAD(ports);

static struct net_device *address_owner(struct net *net,
					const struct sockaddr_storage *address)
{
	const struct sockaddr_in6 *v6 = (const void *)address;
	const struct sockaddr_in *v4 = (const void *)address;

	if (address->ss_family == AF_INET)
		return __ip_dev_find(net, v4->sin_addr.s_addr, false);
	if (!IS_ENABLED(CONFIG_IPV6))
		return NULL;
	if (v6->sin6_scope_id)
		return dev_get_by_index_rcu(net, v6->sin6_scope_id);
	return weft_ipv6_owner(net, &v6->sin6_addr);
}

/*
 * Replaces the IP address in @address by one of @netdev's. Returns false if
 * that has none.
 */
static bool borrow_address(struct net_device *netdev,
			   struct sockaddr_storage *address)
{
	struct in_device *in_dev = __in_dev_get_rcu(netdev);
	struct sockaddr_in6 *v6 = (void *)address;
	struct sockaddr_in *v4 = (void *)address;
	struct in_ifaddr *ifa = in_dev ? rcu_dereference(in_dev->ifa_list) :
					 NULL;
	struct inet6_dev *in6_dev = NULL;
	struct inet6_ifaddr *ifa6 = NULL;

	if (IS_ENABLED(CONFIG_IPV6) && (!ifa || address->ss_family == AF_INET6))
		in6_dev = __in6_dev_get(netdev);
	if (in6_dev)
		ifa6 = list_first_or_null_rcu(&in6_dev->addr_list,
					      struct inet6_ifaddr, if_list);
	if (ifa6) {
		*v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6,
					     .sin6_port = v6->sin6_port,
					     .sin6_addr = ifa6->addr };
	} else if (ifa) {
		v4->sin_family = AF_INET;
		v4->sin_addr.s_addr = ifa->ifa_local;
	}
	return ifa || ifa6;
}

static bool vlan_of(const struct net_device *vlan,
		    const struct net_device *real)
{
	return is_vlan_dev(vlan) && vlan_dev_real_dev(vlan) == real;
}

/* Would rdma_cm give @link a connection to one of @owner's addresses? */
static bool core_matches(struct weft_link *link, const struct net_device *owner)
{
	if (!weft_core_matches_by_netdev(&link->ibdev))
		return owner->addr_len == ETH_ALEN &&
		       !memcmp(owner->dev_addr, link->mac, ETH_ALEN);
	return link->netdev == owner || vlan_of(owner, link->netdev) ||
	       vlan_of(link->netdev, owner);
}

/*
 * rdma_cm gives a request to the oldest link that matches its address,
 * whichever link reported it. Yet it looks for the accepting QP on the link
 * that did. So weft has to report it on the link that rdma_cm will choose. The
 * list is in the order in which the links were added.
 */
static struct weft_listener *first_match(struct shared_port *shared,
					 const struct net_device *owner)
{
	struct weft_listener *listener;

	list_for_each_entry(listener, &shared->listeners, node)
		if (core_matches(listener->link, owner))
			return listener;
	return NULL;
}

/*
 * Returns the listener for a connection to @local, or NULL. rdma_cm finds no
 * device for a loopback address, so that is replaced by one of a link's own.
 */
static struct weft_listener *choose(struct shared_port *shared,
				    struct sockaddr_storage *local)
{
	struct net_device *owner = address_owner(shared->net, local);
	struct weft_listener *listener;

	if (!owner)
		return NULL;
	listener = first_match(shared, owner);
	if (listener || !(owner->flags & IFF_LOOPBACK))
		return listener;
	list_for_each_entry(listener, &shared->listeners, node) {
		struct net_device *netdev = listener->link->netdev;

		if (net_eq(dev_net(netdev), shared->net) &&
		    borrow_address(netdev, local))
			return first_match(shared, netdev);
	}
	return NULL;
}

/* Counts why a connection came in on a socket, if its link has an adapter. */
static void count_fallback(struct weft_conn *conn, struct weft_stream *stream)
{
	struct weft_ends ends = { conn->net, conn->link->netdev, &stream->local,
				  &stream->remote };

	if (weft_is_offloaded(stream))
		return;
	weft_count_fallback(conn->link,
			    weft_offload_why_not(&ends,
						 conn->settings.offload));
}

static void incoming(void *owner, struct weft_stream *stream)
{
	struct sockaddr_storage local = stream->local;
	struct shared_port *shared = owner;
	struct weft_listener *listener;
	struct weft_conn *conn = NULL;

	mutex_lock(&shared->mutex);
	rcu_read_lock();
	listener = choose(shared, &local);
	rcu_read_unlock();
	if (listener)
		conn = weft_iwcm_create_conn(listener->link, shared->net);
	else
		net_info_ratelimited("weft: connection from %pISpc refused: no link serves %pISc\n",
				     &stream->remote, &local);

	if (conn) {
		count_fallback(conn, stream);
		weft_half_open_add(&listener->acceptor.half_open, conn, stream,
				   &local);
	} else {
		weft_stream_release(stream, true);
	}
	mutex_unlock(&shared->mutex);
}

static struct weft_port_options port_options(const struct iw_cm_id *id)
{
	return (struct weft_port_options){
		.v6only = id->afonly,
		.tos = id->tos_set ? id->tos : 0,
	};
}

static struct shared_port *open_port(struct net *net, struct iw_cm_id *id)
{
	struct shared_port *shared = kzalloc(sizeof(*shared), GFP_KERNEL);
	struct weft_port_options options = port_options(id);
	struct weft_port *port;

	if (!shared)
		return ERR_PTR(-ENOMEM);
	shared->net = net;
	shared->address = id->m_local_addr;
	mutex_init(&shared->mutex);
	INIT_LIST_HEAD(&shared->listeners);

	/*
	 * Hold the mutex from the start, so that incoming() waits for the
	 * caller to add the first listener.
	 */
	mutex_lock(&shared->mutex);
	port = weft_socket_listen(net, &shared->address, &options, incoming,
				  shared);
	if (IS_ERR(port)) {
		mutex_unlock(&shared->mutex);
		kfree(shared);
		return ERR_CAST(port);
	}
	shared->port = port;
	list_add(&shared->node, &ports);
	return shared;
}

/*
 * Finds or opens the shared port for @id, and returns it with its mutex held.
 */
static struct shared_port *lock_port(struct net *net, struct iw_cm_id *id)
{
	struct shared_port *shared;

	list_for_each_entry(shared, &ports, node) {
		if (net_eq(shared->net, net) &&
		    !memcmp(&shared->address, &id->m_local_addr,
			    sizeof(shared->address))) {
			mutex_lock(&shared->mutex);
			return shared;
		}
	}
	return open_port(net, id);
}

/*
 * Can rdma_cm give @link a request that arrives in @net? A core that matches
 * links by MAC address does so across namespaces.
 */
static bool serves_namespace(struct weft_link *link, struct net *net)
{
	bool found;

	if (!rdma_dev_access_netns(&link->ibdev, net))
		return false;
	if (net_eq(net, dev_net(link->netdev)))
		return true;
	if (weft_core_matches_by_netdev(&link->ibdev))
		return false;
	rcu_read_lock();
	found = dev_getbyhwaddr_rcu(net, ARPHRD_ETHER, link->mac);
	rcu_read_unlock();
	return found;
}

static void listen_offloaded(struct weft_listener *listener)
{
	struct weft_port_options options = port_options(listener->acceptor.id);
	struct shared_port *shared = listener->shared;

	listener->service = (struct weft_service){
		.net = shared->net,
		.netdev = listener->link->netdev,
		.address = &shared->address,
		.v6only = options.v6only,
		.tos = options.tos,
		.enabled = &listener->link->settings.offload,
		.incoming = incoming,
		.owner = shared,
	};
	weft_offload_listen(&listener->service);
}

/*
 * A socket gets a VRF's connections only if it is bound to that VRF, so such a
 * link needs one more. The shared socket stays beside it, and reserves the port
 * in every VRF, as rdma_cm does.
 */
static int listen_in_vrf(struct weft_listener *listener)
{
	struct weft_port_options options = port_options(listener->acceptor.id);
	struct shared_port *shared = listener->shared;
	struct weft_port *port;

	options.vrf = weft_link_vrf(listener->link, shared->net,
				    weft_cm_ifindex(listener->acceptor.id));
	if (!options.vrf)
		return 0;
	options.port_is_ours = true;
	port = weft_socket_listen(shared->net, &shared->address, &options,
				  incoming, shared);
	if (IS_ERR(port))
		return PTR_ERR(port);
	listener->vrf_port = port;
	return 0;
}

int weft_iwcm_listen(struct weft_link *link, struct iw_cm_id *id)
{
	struct net *net = weft_cm_net(id);
	struct weft_listener *listener;
	struct shared_port *shared;
	int err;

	/*
	 * rdma_cm passes a wildcard listen to the links of all namespaces, and
	 * an error from one would fail it. So a link that does not apply
	 * succeeds, and does nothing.
	 */
	id->provider_data = NULL;
	if (!serves_namespace(link, net))
		return 0;
	/*
	 * rdma_cm lets its other port spaces use the same port numbers, but TCP
	 * has only one. RDMA_PS_TCP gets it.
	 */
	if (weft_rdma_id(id)->ps != RDMA_PS_TCP)
		return 0;

	listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	if (!listener)
		return -ENOMEM;
	listener->link = link;
	listener->acceptor.id = id;
	weft_half_open_init(&listener->acceptor.half_open);

	mutex_lock(&ports_mutex);
	shared = lock_port(net, id);
	if (!IS_ERR(shared)) {
		listener->shared = shared;
		list_add_tail(&listener->node, &shared->listeners);
		mutex_unlock(&shared->mutex);
		id->provider_data = listener;
	}
	mutex_unlock(&ports_mutex);
	if (IS_ERR(shared)) {
		kfree(listener);
		return PTR_ERR(shared);
	}
	listen_offloaded(listener);
	err = listen_in_vrf(listener);
	if (err)
		weft_iwcm_unlisten(id);
	return err;
}

/*
 * Requests that have already been passed to iw_cm can still be accepted
 * afterwards.
 */
void weft_iwcm_unlisten(struct iw_cm_id *id)
{
	struct weft_listener *listener = id->provider_data;
	struct shared_port *shared;

	if (!listener)
		return;
	shared = listener->shared;
	weft_offload_unlisten(&listener->service);
	if (listener->vrf_port)
		weft_socket_unlisten(listener->vrf_port);

	mutex_lock(&ports_mutex);
	mutex_lock(&shared->mutex);
	list_del(&listener->node);
	mutex_unlock(&shared->mutex);
	if (list_empty(&shared->listeners)) {
		list_del(&shared->node);
		weft_socket_unlisten(shared->port);
		kfree(shared);
	}
	mutex_unlock(&ports_mutex);

	weft_half_open_clear(&listener->acceptor.half_open);
	kfree(listener);
}
