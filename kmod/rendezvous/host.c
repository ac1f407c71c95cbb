// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The hosts that a link's QPs have their peers on. Each records when any of its
 * connections last received data, which tells congestion from a dead host.
 * unconnected.c takes a reference for each QP.
 */
#include <net/ipv6.h>

#include "rendezvous/rendezvous.h"

static struct weft_peer_host *find_or_add(struct weft_link *link,
					  const union ib_gid *gid)
{
	u32 key = ipv6_addr_hash((const struct in6_addr *)gid);
	struct weft_peer_host *host;

	hash_for_each_possible(link->peer_hosts, host, node, key)
		if (!memcmp(&host->gid, gid, sizeof(*gid)))
			return host;
	host = kzalloc(sizeof(*host), GFP_KERNEL_ACCOUNT);
	if (!host)
		return NULL;
	host->gid = *gid;
	host->heard_at = jiffies - MAX_JIFFY_OFFSET;
	hash_add(link->peer_hosts, &host->node, key);
	return host;
}

/* Returns NULL if there is no memory. */
struct weft_peer_host *weft_peer_host_get(struct weft_link *link,
					  const union ib_gid *gid)
{
	struct weft_peer_host *host;

	mutex_lock(&link->rendezvous_mutex);
	host = find_or_add(link, gid);
	if (host)
		host->users++;
	mutex_unlock(&link->rendezvous_mutex);
	return host;
}

void weft_peer_host_put(struct weft_link *link, struct weft_peer_host *host)
{
	if (!host)
		return;
	mutex_lock(&link->rendezvous_mutex);
	if (!--host->users) {
		hash_del(&host->node);
		kfree(host);
	}
	mutex_unlock(&link->rendezvous_mutex);
}
