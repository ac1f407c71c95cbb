// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps the adapter's servers, which are its listeners, in step with weft's
 * listeners and the port's addresses. transport/offload.c calls it, and main.c
 * passes in the adapter's messages.
 */
#include <linux/inetdevice.h>
#include <linux/sched/mm.h>

#include "t3/t3.h"

/*
 * Addresses beyond MAX_ADDRESSES are served by the listening socket. A SYN that
 * finds MAX_WAITING flows on the accept queue is declined, and the listener's
 * servers close for WITHDRAWAL.
 */
#define MAX_ADDRESSES 16
#define MAX_WAITING 1024

/*
 * How long the servers stay closed after a declined SYN. The peer repeats it
 * three times meanwhile.
 */
#define WITHDRAWAL (8 * HZ)
#define REPLY_TIMEOUT HZ

/*
 * One of weft's listeners, on one of the adapter's ports. It has a server for
 * each of that port's addresses.
 */
struct t3_service {
	const struct weft_service *params;
	struct delayed_work review_work;
	struct t3_accept_queue queue;

	/* Guarded by t3_lock. */
	struct list_head node;
	bool stopped;
	bool withdrawn;
	struct list_head servers;
};

/* Guarded by t3_lock. */
struct t3_server {
	struct list_head node;
	struct rcu_work retire_work;
	struct t3_adapter *adapter; /* NULL once that has gone */
	struct t3_service *service; /* NULL once it is to close */
	struct list_head sibling;
	struct t3_hold *hold;
	struct sk_buff *close; /* NULL once sent */
	__be32 address;
	__be16 port;
	u32 stid;
	bool listening;
};

static LIST_HEAD(services);
/* Requests to open or close a server that the adapters have yet to answer. */
static u32 unanswered;
static DECLARE_WAIT_QUEUE_HEAD(answers);

/*
 * Allocates an STID, the number of a server. Recent kernels' cxgb3 keeps the
 * table and dispatches by it, but no longer exports an allocator.
 */
static bool take_stid(struct t3_server *server)
{
	struct tid_info *tids = t3_tids(server->adapter);
	union listen_entry *entry;

	spin_lock_bh(&tids->stid_lock);
	entry = tids->sfree;
	if (entry) {
		tids->sfree = entry->next;
		tids->stids_in_use++;
		entry->t3c_tid = (struct t3c_tid_entry){ &t3_client, server };
		server->stid = tids->stid_base + (entry - tids->stid_tab);
	}
	spin_unlock_bh(&tids->stid_lock);
	return entry;
}

static void return_stid(struct t3_server *server)
{
	struct tid_info *tids = t3_tids(server->adapter);
	union listen_entry *entry = stid2entry(tids, server->stid);

	spin_lock_bh(&tids->stid_lock);
	entry->next = tids->sfree;
	tids->sfree = entry;
	tids->stids_in_use--;
	spin_unlock_bh(&tids->stid_lock);
}

static void count_answer(void)
{
	WRITE_ONCE(unanswered, unanswered - 1);
	wake_up(&answers);
}

void t3_servers_wait(void)
{
	wait_event_timeout(answers, !READ_ONCE(unanswered), REPLY_TIMEOUT);
}

static void empty_server(struct t3_server *server)
{
	if (server->hold)
		t3_hold_put(server->hold, false);
	server->hold = NULL;
	kfree_skb(server->close);
}

static void retire_work(struct work_struct *work)
{
	struct t3_server *server = container_of(work, struct t3_server,
						retire_work.work);

	spin_lock_bh(&t3_lock);
	if (server->adapter) {
		list_del(&server->node);
		return_stid(server);
	}
	spin_unlock_bh(&t3_lock);
	kfree(server);
}

/*
 * The STID is returned only after an RCU grace period. A free entry's list
 * pointer overwrites the client pointer, which cxgb3 may still be reading.
 */
static void remove_server(struct t3_server *server)
{
	if (server->service)
		list_del(&server->sibling);
	empty_server(server);
	stid2entry(t3_tids(server->adapter), server->stid)->t3c_tid.ctx = NULL;
	INIT_RCU_WORK(&server->retire_work, retire_work);
	queue_rcu_work(t3_wq, &server->retire_work);
	if (!server->listening)
		count_answer();
}

void t3_servers_forget(struct t3_adapter *adapter)
{
	struct t3_server *server;

	list_for_each_entry(server, &adapter->servers, node) {
		if (server->hold)
			remove_server(server);
		server->adapter = NULL;
	}
}

static void request_close(struct t3_server *server)
{
	t3_put_message(server->close, sizeof(struct cpl_close_listserv_req),
		       FW_WROPCODE_FORWARD, CPL_CLOSE_LISTSRV_REQ,
		       server->stid);
	cxgb3_ofld_send(server->adapter->tdev, server->close);
	server->close = NULL;
	server->listening = false;
	WRITE_ONCE(unanswered, unanswered + 1);
}

/* Closes @service's servers, except those for the @count addresses in @keep. */
static void close_servers(struct t3_service *service, const __be32 *keep,
			  int count)
{
	struct t3_server *server, *next;

	list_for_each_entry_safe(server, next, &service->servers, sibling) {
		bool kept = false;

		for (int i = 0; i < count; i++)
			kept |= keep[i] == server->address;
		if (kept)
			continue;
		list_del(&server->sibling);
		server->service = NULL;
		if (server->listening)
			request_close(server);
	}
}

static struct t3_server *find_server(struct t3_adapter *adapter, u32 stid)
{
	return t3_context(lookup_stid(t3_tids(adapter), stid));
}

void t3_on_listening(struct t3_adapter *adapter, struct sk_buff *skb)
{
	const struct cpl_pass_open_rpl *reply = cplhdr(skb);
	struct t3_server *server = find_server(adapter, GET_TID(reply));

	if (!server || server->listening || !server->close)
		return;
	if (reply->status) {
		remove_server(server);
		return;
	}
	server->listening = true;
	if (!server->service)
		request_close(server);
	count_answer();
}

void t3_on_server_closed(struct t3_adapter *adapter, struct sk_buff *skb)
{
	const struct cpl_close_listserv_rpl *reply = cplhdr(skb);
	struct t3_server *server = find_server(adapter, GET_TID(reply));

	if (server && !server->close)
		remove_server(server);
}

static struct t3_adapter *usable_adapter(const struct t3_service *service)
{
	struct t3_adapter *adapter =
		t3_adapter_of_port(service->params->netdev);

	if (service->stopped || service->withdrawn || !adapter ||
	    adapter->tdev->type == T3A)
		return NULL;
	return adapter;
}

static bool request_open(struct t3_service *service, struct t3_server *server,
			 struct sk_buff *skb)
{
	struct cpl_pass_open_req *request;

	server->adapter = usable_adapter(service);
	if (!server->adapter || !take_stid(server))
		return false;
	server->service = service;
	list_add(&server->sibling, &service->servers);
	list_add(&server->node, &server->adapter->servers);

	request = t3_put_message(skb, sizeof(*request), FW_WROPCODE_FORWARD,
				 CPL_PASS_OPEN_REQ, server->stid);
	request->local_port = server->port;
	request->local_ip = server->address;
	request->opt0h = htonl(F_TCAM_BYPASS);
	request->opt0l = t3_low_options(service->params->tos);
	request->opt1 = htonl(V_CONN_POLICY(CPL_CONN_POLICY_ASK));
	cxgb3_ofld_send(server->adapter->tdev, skb);
	WRITE_ONCE(unanswered, unanswered + 1);
	return true;
}

/*
 * Opens a server for @ip. If that fails, the listening socket goes on serving
 * the address.
 */
static void open_server(struct t3_service *service, __be32 ip)
{
	struct t3_server *server = kzalloc(sizeof(*server), GFP_KERNEL);
	struct sockaddr_storage address = { .ss_family = AF_INET };
	__be16 port = t3_ipv4(service->params->address)->sin_port;
	struct sk_buff *skb;

	if (!server)
		return;
	t3_ipv4(&address)->sin_addr.s_addr = ip;
	t3_ipv4(&address)->sin_port = port;
	server->address = ip;
	server->port = port;
	server->hold = t3_hold_port(&address, true);
	server->close = t3_new_message(GFP_KERNEL);
	skb = t3_new_message(GFP_KERNEL);

	spin_lock_bh(&t3_lock);
	if (!server->hold || !server->close || !skb ||
	    !request_open(service, server, skb)) {
		empty_server(server);
		kfree(server);
		kfree_skb(skb);
	}
	spin_unlock_bh(&t3_lock);
}

static bool covers(const struct weft_service *params, __be32 ip)
{
	__be32 bound = t3_ipv4(params->address)->sin_addr.s_addr;

	return params->address->ss_family == AF_INET6 || !bound || bound == ip;
}

static int list_addresses(const struct weft_service *params, __be32 *addresses)
{
	const struct in_device *in_dev;
	const struct in_ifaddr *ifa;
	int count = 0;

	if (!net_eq(dev_net(params->netdev), params->net))
		return 0;
	rcu_read_lock();
	in_dev = __in_dev_get_rcu(params->netdev);
	ifa = in_dev ? rcu_dereference(in_dev->ifa_list) : NULL;
	for (; ifa && count < MAX_ADDRESSES;
	     ifa = rcu_dereference(ifa->ifa_next))
		if (covers(params, ifa->ifa_local))
			addresses[count++] = ifa->ifa_local;
	rcu_read_unlock();
	return count;
}

static bool lacks_server(const struct t3_service *service, __be32 ip)
{
	const struct t3_server *server;
	bool lacks;

	spin_lock_bh(&t3_lock);
	lacks = usable_adapter(service);
	list_for_each_entry(server, &service->servers, sibling)
		lacks &= server->address != ip;
	spin_unlock_bh(&t3_lock);
	return lacks;
}

static void review_work(struct work_struct *work)
{
	struct t3_service *service = container_of(work, typeof(*service),
						  review_work.work);
	__be32 addresses[MAX_ADDRESSES];
	int count = list_addresses(service->params, addresses);
	/*
	 * This workqueue also delivers data that storage clients wait for, so
	 * allocations must not start I/O.
	 */
	unsigned int noio = memalloc_noio_save();

	spin_lock_bh(&t3_lock);
	/*
	 * If this work is pending again, withdraw() has just run, and its pause
	 * must not be cut short.
	 */
	if (!delayed_work_pending(&service->review_work))
		service->withdrawn = false;
	close_servers(service, addresses, count);
	spin_unlock_bh(&t3_lock);

	for (int i = 0; i < count; i++)
		if (lacks_server(service, addresses[i]))
			open_server(service, addresses[i]);
	memalloc_noio_restore(noio);
}

void t3_services_review(void)
{
	struct t3_service *service;

	lockdep_assert_held(&t3_lock);

	list_for_each_entry(service, &services, node)
		queue_delayed_work(t3_wq, &service->review_work, 0);
}

/*
 * Closes the servers for a while, so that the peer's next SYN goes to the host.
 * No message can hand a SYN that the adapter has taken back to the host.
 */
static void withdraw(struct t3_service *service)
{
	service->withdrawn = true;
	close_servers(service, NULL, 0);
	mod_delayed_work(t3_wq, &service->review_work, WITHDRAWAL);
}

static bool came_by(struct t3_adapter *adapter, const struct net_device *port,
		    const struct cpl_pass_accept_req *request)
{
	struct iff_mac arrival = { .mac_addr = request->dst_mac,
				   .vlan_tag = ntohs(request->vlan_tag) };

	adapter->tdev->ctl(adapter->tdev, GET_IFF_FROM_MAC, &arrival);
	return arrival.dev == port;
}

void t3_on_syn(struct t3_adapter *adapter, struct sk_buff *skb)
{
	const struct cpl_pass_accept_req *request = cplhdr(skb);
	u32 stid = G_PASS_OPEN_TID(ntohl(request->tos_tid));
	struct t3_server *server = find_server(adapter, stid);
	struct t3_service *service = NULL;
	struct t3_flow *flow = NULL;

	/*
	 * Check the address too. A SYN from another response queue may have
	 * been meant for the STID's previous owner.
	 */
	if (server && server->address == request->local_ip &&
	    server->port == request->local_port)
		service = server->service;
	if (service && service->queue.count < MAX_WAITING &&
	    came_by(adapter, service->params->netdev, request))
		flow = t3_accept(service->params, server->hold, request);
	if (flow) {
		t3_accept_queue_add(&service->queue, flow);
		return;
	}
	if (service)
		withdraw(service);
	t3_refuse_tid(adapter, GET_TID(request));
}

static bool takes_ipv4(const struct weft_service *params)
{
	const struct sockaddr_in6 *v6 = (const void *)params->address;

	return params->address->ss_family == AF_INET ||
	       (!params->v6only && ipv6_addr_any(&v6->sin6_addr));
}

/*
 * The service is created even if its netdev has no adapter yet, since one may
 * come up later.
 */
void *t3_listen(const struct weft_service *params)
{
	struct t3_service *service;

	if (!net_eq(params->net, &init_net) || !takes_ipv4(params))
		return NULL;
	service = kzalloc(sizeof(*service), GFP_KERNEL);
	if (!service)
		return NULL;
	service->params = params;
	INIT_DELAYED_WORK(&service->review_work, review_work);
	t3_accept_queue_init(&service->queue, params);
	INIT_LIST_HEAD(&service->servers);

	spin_lock_bh(&t3_lock);
	list_add(&service->node, &services);
	queue_delayed_work(t3_wq, &service->review_work, 0);
	spin_unlock_bh(&t3_lock);
	/*
	 * Wait for the servers to open, so that a client that connects right
	 * after the listen is offloaded.
	 */
	flush_work(&service->review_work.work);
	t3_servers_wait();
	return service;
}

void t3_unlisten(void *offloaded)
{
	struct t3_service *service = offloaded;
	struct t3_flow *flow;

	spin_lock_bh(&t3_lock);
	list_del(&service->node);
	service->stopped = true;
	close_servers(service, NULL, 0);
	while ((flow = t3_accept_queue_take(&service->queue)))
		t3_flow_release(flow, true);
	spin_unlock_bh(&t3_lock);

	cancel_delayed_work_sync(&service->review_work);
	cancel_work_sync(&service->queue.work);
	kfree(service);
	/*
	 * Wait for the servers to close and free their ports, since the host
	 * may bind the port at once.
	 */
	t3_servers_wait();
	t3_holds_reap();
}
