// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The pool of send buffers. */
#include <pthread.h>
#include <stdatomic.h>

#include "packet.h"

#define SHARED_PACKETS 64

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct packet *free_list;
static atomic_uint free_count;

/*
 * Kept back so that stalled peers cannot starve the rest: one for each
 * connection, and the two that a thread holds as it passes one on.
 */
static unsigned int reserve(void)
{
	return config.connections + 2 * config.threads;
}

unsigned int packets_total(void)
{
	return SHARED_PACKETS + reserve();
}

bool packets_are_scarce(void)
{
	return free_count <= reserve();
}

struct packet *packet_get(void)
{
	struct packet *packet;

	pthread_mutex_lock(&lock);
	packet = free_list;
	if (packet) {
		free_list = packet->next;
		free_count--;
	}
	pthread_mutex_unlock(&lock);
	return packet;
}

void packet_put(struct packet *packet)
{
	pthread_mutex_lock(&lock);
	packet->next = free_list;
	free_list = packet;
	free_count++;
	pthread_mutex_unlock(&lock);
}

void packets_init(void)
{
	size_t count = packets_total();
	struct ibv_mr *mr = device_allocate(count * LINK_MTU, 0);

	for (size_t i = 0; i < count; i++) {
		struct packet *packet = need(calloc(1, sizeof(*packet)),
					     "allocate a packet");

		packet->sge.addr = (uintptr_t)mr->addr + i * LINK_MTU;
		packet->sge.lkey = mr->lkey;
		packet_put(packet);
	}
}
