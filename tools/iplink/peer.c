// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of peers, which the forwarding threads search without a lock. */
#include <time.h>

#include "conn.h"

#define BUCKETS 1024

static struct cds_lfht *table;
static atomic_uint population;

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

/* The calling thread becomes the control thread. */
void peers_init(void)
{
	urcu_memb_register_thread();
	table = need(cds_lfht_new_flavor(BUCKETS, BUCKETS, BUCKETS, 0,
					 &urcu_memb_flavor, NULL),
		     "create the table of peers");
}

static struct peer *to_peer(struct cds_lfht_node *node)
{
	return node ? caa_container_of(node, struct peer, node) : NULL;
}

static int matches(struct cds_lfht_node *node, const void *address)
{
	return to_peer(node)->address == *(const uint32_t *)address;
}

/* Addresses in one subnet differ in their low bits, so they need no hashing. */
static struct peer *find(uint32_t address)
{
	struct cds_lfht_iter iter;

	cds_lfht_lookup(table, address, matches, &address, &iter);
	return to_peer(cds_lfht_iter_get_node(&iter));
}

static struct peer *create(uint32_t address)
{
	struct peer *peer = NULL;

	if (population++ < config.connections)
		peer = calloc(1, sizeof(*peer));
	if (!peer) {
		population--;
		return NULL;
	}
	peer->address = address;
	peer->qp_num = -1;
	pthread_mutex_init(&peer->lock, NULL);
	return peer;
}

static void destroy(struct rcu_head *rcu)
{
	struct peer *peer = caa_container_of(rcu, struct peer, rcu);

	pthread_mutex_destroy(&peer->lock);
	free(peer);
}

static struct peer *find_or_add(uint32_t address)
{
	struct peer *fresh, *peer = find(address);

	if (peer)
		return peer;
	fresh = create(address);
	if (!fresh)
		return NULL;
	peer = to_peer(cds_lfht_add_unique(table, address, matches, &address,
					   &fresh->node));
	if (peer != fresh) {
		population--;
		destroy(&fresh->rcu);
	}
	control_wake();
	return peer;
}

static bool post_or_hold(struct peer *peer, struct packet *packet)
{
	if (peer->sender) {
		if (!conn_send(peer->sender, packet))
			return false;
		peer->last_used = now_ms();
		return true;
	}
	if (peer->removed || peer->waiting == BACKLOG || packets_are_scarce())
		return false;
	peer->backlog[peer->waiting++] = packet;
	return true;
}

/* Takes @packet. Like any link, this drops what it has no room for. */
void peer_send(uint32_t address, struct packet *packet)
{
	bool taken = false;
	struct peer *peer;

	urcu_memb_read_lock();
	peer = find_or_add(address);
	if (peer) {
		pthread_mutex_lock(&peer->lock);
		taken = post_or_hold(peer, packet);
		pthread_mutex_unlock(&peer->lock);
	}
	urcu_memb_read_unlock();
	if (!taken)
		packet_put(packet);
}

/* Returns whether that QP is the one that leads to @address. */
bool peer_heard(uint32_t address, uint32_t qp_num)
{
	struct peer *peer;
	bool genuine;

	urcu_memb_read_lock();
	peer = find(address);
	genuine = peer && peer->qp_num == qp_num;
	if (genuine)
		peer->last_used = now_ms();
	urcu_memb_read_unlock();
	return genuine;
}

/* Returns NULL if the table is full. */
struct peer *peer_get(uint32_t address)
{
	struct peer *peer;

	urcu_memb_read_lock();
	peer = find_or_add(address);
	urcu_memb_read_unlock();
	return peer;
}

/* Once this returns, nothing more is posted to the former sender. */
void peer_set_sender(struct peer *peer, struct conn *conn)
{
	pthread_mutex_lock(&peer->lock);
	peer->sender = conn;
	if (conn) {
		for (unsigned int i = 0; i < peer->waiting; i++)
			if (!conn_send(conn, peer->backlog[i]))
				packet_put(peer->backlog[i]);
		peer->waiting = 0;
		peer->last_used = now_ms();
	}
	pthread_mutex_unlock(&peer->lock);
}

/* It has no connection. Threads that found it earlier may still use it. */
void peer_remove(struct peer *peer)
{
	urcu_memb_read_lock();
	cds_lfht_del(table, &peer->node);
	urcu_memb_read_unlock();
	population--;

	pthread_mutex_lock(&peer->lock);
	peer->removed = true;
	while (peer->waiting)
		packet_put(peer->backlog[--peer->waiting]);
	pthread_mutex_unlock(&peer->lock);
	urcu_memb_call_rcu(&peer->rcu, destroy);
}

/* @visit may remove the peer. */
void peers_visit(void (*visit)(struct peer *peer))
{
	struct cds_lfht_node *node;
	struct cds_lfht_iter iter;

	urcu_memb_read_lock();
	cds_lfht_for_each(table, &iter, node)
		visit(to_peer(node));
	urcu_memb_read_unlock();
}
