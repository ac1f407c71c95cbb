/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The interface to an offload module, which runs streams on an adapter's TCP
 * engine instead of on sockets.
 */
#ifndef WEFT_TRANSPORT_OFFLOAD_H
#define WEFT_TRANSPORT_OFFLOAD_H

#include "transport/transport.h"

struct net_device;

struct weft_ends {
	struct net *net;
	struct net_device *netdev; /* the link's */
	const struct sockaddr_storage *local;
	const struct sockaddr_storage *remote;
};

/*
 * A request to listen on a link's adapter too. The listening socket stays open,
 * and gets whatever the adapter does not take.
 */
struct weft_service {
	struct net *net;
	struct net_device *netdev;
	const struct sockaddr_storage *address;
	bool v6only;
	u8 tos;
	const u32 *enabled; /* call weft_offload_refresh() after a change */
	weft_incoming_fn *incoming;
	void *owner;

	struct list_head node;
	void *offloaded; /* what the offload's listen returned */
};

struct weft_offload_ops {
	struct module *owner;
	/* Is @netdev one of its ports, or stacked on one? */
	bool (*serves)(struct net_device *netdev);
	enum weft_fallback (*check)(const struct weft_ends *ends);
	enum weft_fallback (*connect)(const struct weft_ends *ends,
				      const struct weft_stream_options *options,
				      struct weft_stream **stream);
	/* Returns NULL if it leaves @service to the socket for good. */
	void *(*listen)(const struct weft_service *service);
	/* Returns only when its calls of @incoming have. */
	void (*unlisten)(void *offloaded);
	/* While @shared, the flows that hold @port let a socket listen on it. */
	void (*share_port)(struct net *net, __be16 port, bool shared);
};

int weft_offload_register(const struct weft_offload_ops *offload);
void weft_offload_unregister(void);

struct weft_stream *
weft_offload_connect(const struct weft_ends *ends, bool enabled,
		     const struct weft_stream_options *options,
		     enum weft_fallback *why_not);
enum weft_fallback weft_offload_why_not(const struct weft_ends *ends,
					bool enabled);
void weft_offload_listen(struct weft_service *service);
void weft_offload_unlisten(struct weft_service *service);
void weft_offload_refresh(void);
void weft_offload_share_port(struct net *net, __be16 port, bool shared);

#endif
