// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rendezvous port: one socket for each address on which QPs wait. */
#include "conn/rendezvous.h"

static void incoming(void *owner, struct weft_stream *stream)
{
	struct weft_door *door = owner;
	struct weft_conn *conn = weft_rendezvous_new_conn(door->link,
							  door->net);

	if (!conn) {
		weft_stream_release(stream, true);
		return;
	}
	conn->stream = stream;
	conn->local = stream->local;
	conn->remote = stream->remote;
	weft_lobby_admit(&door->lobby, conn);
}

static struct weft_door *create(struct weft_link *link, struct net *net,
				const struct sockaddr_storage *address)
{
	struct weft_door *door = kzalloc(sizeof(*door), GFP_KERNEL);
	struct weft_port_options options = {
		.vrf = weft_link_vrf(link, net, 0),
		.v6only = true,
	};
	struct weft_port *port;

	if (!door)
		return ERR_PTR(-ENOMEM);
	door->link = link;
	door->net = net;
	door->address = *address;
	weft_lobby_init(&door->lobby, weft_rendezvous_offer);
	port = weft_socket_listen(net, address, &options, incoming, door);
	if (IS_ERR(port)) {
		kfree(door);
		ibdev_warn_ratelimited(&link->ibdev,
				       "cannot wait for a peer on %pISpc (%pe): see rendezvous_port\n",
				       address, port);
		return ERR_CAST(port);
	}
	door->port = port;
	list_add(&door->node, &link->doors);
	return door;
}

static struct weft_door *find(struct weft_link *link, struct net *net,
			      const struct sockaddr_storage *address)
{
	struct weft_door *door;

	list_for_each_entry(door, &link->doors, node)
		if (net_eq(door->net, net) &&
		    !memcmp(&door->address, address, sizeof(*address)))
			return door;
	return NULL;
}

/* The caller holds @net until it has closed the door. */
struct weft_door *weft_door_open(struct weft_link *link, struct net *net,
				 const struct sockaddr_storage *address)
{
	struct weft_door *door;

	mutex_lock(&link->doors_mutex);
	door = find(link, net, address) ?: create(link, net, address);
	if (!IS_ERR(door))
		WRITE_ONCE(door->users, door->users + 1);
	mutex_unlock(&link->doors_mutex);
	return door;
}

void weft_door_close(struct weft_door *door)
{
	struct weft_link *link = door->link;

	mutex_lock(&link->doors_mutex);
	WRITE_ONCE(door->users, door->users - 1);
	if (!door->users) {
		list_del(&door->node);
		weft_socket_unlisten(door->port);
		weft_lobby_clear(&door->lobby);
		kfree(door);
	}
	mutex_unlock(&link->doors_mutex);
}
