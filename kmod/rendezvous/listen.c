// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rendezvous port. Each local address has one listening socket, which is
 * open only while a QP may get a connection there. unconnected.c calls it, under
 * the QP's control mutex.
 */
#include "rendezvous/rendezvous.h"

static void incoming(void *owner, struct weft_stream *stream)
{
	struct weft_rendezvous_listener *listener = owner;
	struct weft_conn *conn;

	conn = weft_rendezvous_create_conn(listener->link, listener->net);
	if (conn)
		weft_half_open_add(&listener->half_open, conn, stream,
				   &stream->local);
	else
		weft_stream_release(stream, true);
}

static struct weft_rendezvous_listener *
open_listener(struct weft_link *link, struct net *net, int vrf,
	      const struct sockaddr_storage *address)
{
	struct weft_port_options options = { .vrf = vrf, .v6only = true };
	struct weft_rendezvous_listener *listener;
	struct weft_port *port;

	listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	if (!listener)
		return ERR_PTR(-ENOMEM);
	listener->link = link;
	listener->net = net;
	listener->vrf = vrf;
	listener->address = *address;
	weft_half_open_init(&listener->half_open);
	port = weft_socket_listen(net, address, &options, incoming, listener);
	if (IS_ERR(port)) {
		kfree(listener);
		ibdev_warn_ratelimited(&link->ibdev,
				       "cannot wait for a peer on %pISpc (%pe): see rendezvous_port\n",
				       address, port);
		return ERR_CAST(port);
	}
	listener->port = port;
	list_add(&listener->node, &link->rendezvous_listeners);
	return listener;
}

static struct weft_rendezvous_listener *
find_listener(struct weft_link *link, struct net *net, int vrf,
	      const struct sockaddr_storage *address)
{
	struct weft_rendezvous_listener *listener;

	list_for_each_entry(listener, &link->rendezvous_listeners, node)
		if (net_eq(listener->net, net) && listener->vrf == vrf &&
		    !memcmp(&listener->address, address, sizeof(*address)))
			return listener;
	return NULL;
}

/* The listener holds no reference on @net: each of its users does. */
static struct weft_rendezvous_listener *
get_listener(struct weft_link *link, struct net *net, int ifindex,
	     const struct sockaddr_storage *address)
{
	int vrf = weft_link_vrf(link, net, ifindex);
	struct weft_rendezvous_listener *listener;

	mutex_lock(&link->rendezvous_mutex);
	listener = find_listener(link, net, vrf, address) ?:
			   open_listener(link, net, vrf, address);
	if (!IS_ERR(listener))
		listener->users++;
	mutex_unlock(&link->rendezvous_mutex);
	return listener;
}

static void put_listener(struct weft_rendezvous_listener *listener)
{
	struct weft_link *link = listener->link;

	mutex_lock(&link->rendezvous_mutex);
	if (!--listener->users) {
		list_del(&listener->node);
		weft_socket_unlisten(listener->port);
		weft_half_open_clear(&listener->half_open);
		kfree(listener);
	}
	mutex_unlock(&link->rendezvous_mutex);
}

/* Records whether the QP is among those that dial from its address. */
void weft_rendezvous_count_dialling(struct weft_rendezvous *rv, bool dialling)
{
	if (!rv->listener || dialling == rv->dialling)
		return;
	atomic_add(dialling ? 1 : -1, &rv->listener->dialling);
	rv->dialling = dialling;
}

/* Stops taking requests for the QP, and rejects one that has come already. */
void weft_rendezvous_unlisten(struct weft_rendezvous *rv)
{
	struct weft_rendezvous_listener *listener = rv->listener;

	if (!listener)
		return;
	xa_erase(&rv->qp->link->listening_qps, rv->hello.from_qp);
	weft_rendezvous_count_dialling(rv, false);
	rv->listener = NULL;
	weft_rendezvous_answer(rv);
	put_listener(listener);
}

/* Takes requests for the QP, unless it names itself and so expects none. */
int weft_rendezvous_listen(struct weft_rendezvous *rv)
{
	struct sockaddr_storage address = weft_rendezvous_address(rv, &rv->gid,
								  rv->port);
	struct weft_rendezvous_listener *listener;
	struct weft_link *link = rv->qp->link;
	int err;

	if (rv->listener || !weft_rendezvous_compare(rv))
		return 0;
	listener = get_listener(link, rv->net, rv->ifindex, &address);
	if (IS_ERR(listener))
		return PTR_ERR(listener);
	rv->listener = listener;
	err = xa_insert(&link->listening_qps, rv->hello.from_qp, rv,
			GFP_KERNEL);
	if (err)
		weft_rendezvous_unlisten(rv);
	return err;
}
