// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps the adapter's servers in step with weft's listeners. */
#include <linux/inetdevice.h>
#include <linux/sched/mm.h>

#include "t3/t3.h"

/* Beyond these, connections go to the listening socket. */
#define MAX_ADDRESSES 16
#define MAX_WAITING 1024

/* Long enough for three more tries of a declined SYN. */
#define WITHDRAWAL (8 * HZ)
#define REPLY_TIMEOUT HZ

/* A listener on one port: a server for each of the port's addresses. */
struct t3_service {
	const struct weft_service *wish;
	struct delayed_work review_work;
	struct work_struct hand_over_work;

	/* Guarded by t3_lock. */
	struct list_head node;
	bool stopped;
	bool withdrawn;
	struct list_head servers;
	struct list_head accepting;
	struct list_head arrived;
	u32 waiting; /* flows on those two lists */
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

/* Later kernels keep the table and its dispatch, but export no allocator. */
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

/* A free entry's link takes its client's place, which cxgb3 may be reading. */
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

/* Closes all but those for the @count addresses in @keep. */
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
	struct t3_adapter *adapter = t3_adapter_of_port(service->wish->netdev);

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
	request->opt0l = t3_low_options(service->wish->tos);
	request->opt1 = htonl(V_CONN_POLICY(CPL_CONN_POLICY_ASK));
	cxgb3_ofld_send(server->adapter->tdev, skb);
	WRITE_ONCE(unanswered, unanswered + 1);
	return true;
}

/* If it fails, the socket goes on serving @ip. */
static void open_server(struct t3_service *service, __be32 ip)
{
	struct t3_server *server = kzalloc(sizeof(*server), GFP_KERNEL);
	struct sockaddr_storage address = { .ss_family = AF_INET };
	__be16 port = t3_ipv4(service->wish->address)->sin_port;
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

static bool covers(const struct weft_service *wish, __be32 ip)
{
	__be32 bound = t3_ipv4(wish->address)->sin_addr.s_addr;

	return wish->address->ss_family == AF_INET6 || !bound || bound == ip;
}

static int list_addresses(const struct weft_service *wish, __be32 *addresses)
{
	const struct in_device *in_dev;
	const struct in_ifaddr *ifa;
	int count = 0;

	if (!net_eq(dev_net(wish->netdev), wish->net))
		return 0;
	rcu_read_lock();
	in_dev = __in_dev_get_rcu(wish->netdev);
	ifa = in_dev ? rcu_dereference(in_dev->ifa_list) : NULL;
	for (; ifa && count < MAX_ADDRESSES;
	     ifa = rcu_dereference(ifa->ifa_next))
		if (covers(wish, ifa->ifa_local))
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
	int count = list_addresses(service->wish, addresses);
	/* The queue's rescuer also delivers what storage clients wait for. */
	unsigned int noio = memalloc_noio_save();

	spin_lock_bh(&t3_lock);
	/* If it is pending again, a withdrawal may only just have begun. */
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

/* No message gives a SYN back to the host, so the next has to find no server. */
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

	/* A SYN on another queue can be older than the STID's present owner. */
	if (server && server->address == request->local_ip &&
	    server->port == request->local_port)
		service = server->service;
	if (service && service->waiting < MAX_WAITING &&
	    came_by(adapter, service->wish->netdev, request))
		flow = t3_accept(service->wish, server->hold, request);
	if (flow) {
		flow->service = service;
		list_add_tail(&flow->waiting, &service->accepting);
		service->waiting++;
		return;
	}
	if (service)
		withdraw(service);
	t3_refuse_tid(adapter, GET_TID(request));
}

void t3_service_arrived(struct t3_flow *flow)
{
	list_move_tail(&flow->waiting, &flow->service->arrived);
	queue_work(t3_wq, &flow->service->hand_over_work);
}

void t3_service_forget(struct t3_flow *flow)
{
	list_del(&flow->waiting);
	flow->service->waiting--;
	flow->service = NULL;
}

static struct t3_flow *take_first(struct list_head *flows)
{
	struct t3_flow *flow = list_first_entry_or_null(flows, struct t3_flow,
							waiting);

	if (flow)
		t3_service_forget(flow);
	return flow;
}

static void hand_over_work(struct work_struct *work)
{
	struct t3_service *service = container_of(work, typeof(*service),
						  hand_over_work);
	const struct weft_service *wish = service->wish;
	unsigned int noio = memalloc_noio_save();
	struct t3_flow *flow;

	for (;;) {
		spin_lock_bh(&t3_lock);
		flow = take_first(&service->arrived);
		spin_unlock_bh(&t3_lock);
		if (!flow)
			break;
		wish->incoming(wish->owner, &flow->stream);
		cond_resched();
	}
	memalloc_noio_restore(noio);
}

static bool takes_ipv4(const struct weft_service *wish)
{
	const struct sockaddr_in6 *v6 = (const void *)wish->address;

	return wish->address->ss_family == AF_INET ||
	       (!wish->v6only && ipv6_addr_any(&v6->sin6_addr));
}

/* Even with no adapter under its netdev, as one may come up later. */
void *t3_listen(const struct weft_service *wish)
{
	struct t3_service *service;

	if (!net_eq(wish->net, &init_net) || !takes_ipv4(wish))
		return NULL;
	service = kzalloc(sizeof(*service), GFP_KERNEL);
	if (!service)
		return NULL;
	service->wish = wish;
	INIT_DELAYED_WORK(&service->review_work, review_work);
	INIT_WORK(&service->hand_over_work, hand_over_work);
	INIT_LIST_HEAD(&service->servers);
	INIT_LIST_HEAD(&service->accepting);
	INIT_LIST_HEAD(&service->arrived);

	spin_lock_bh(&t3_lock);
	list_add(&service->node, &services);
	queue_delayed_work(t3_wq, &service->review_work, 0);
	spin_unlock_bh(&t3_lock);
	/* So that a client that comes right after the listen is offloaded. */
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
	while ((flow = take_first(&service->accepting) ?:
			       take_first(&service->arrived)))
		t3_flow_release(flow, true);
	spin_unlock_bh(&t3_lock);

	cancel_delayed_work_sync(&service->review_work);
	cancel_work_sync(&service->hand_over_work);
	kfree(service);
	/* The host may want the port at once. */
	t3_servers_wait();
	t3_holds_reap();
}
