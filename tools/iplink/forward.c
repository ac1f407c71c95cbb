// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The forwarding threads. Each serves one queue of the netdev and one CQ. */
#include <errno.h>
#include <netinet/ip.h>
#include <poll.h>
#include <unistd.h>

#include "peer.h"
#include "receive.h"

/* Packets in one direction before the other has its turn. */
#define BATCH 16

struct forwarder {
	int tun;
	struct ibv_cq *cq;
	struct packet *packet; /* to read the next one into */
};

static struct forwarder forwarders[MAX_THREADS];

/* A connection keeps to one CQ, so its packets stay in order. */
struct ibv_cq *forwarder_cq(uint32_t address)
{
	return forwarders[address % config.threads].cq;
}

static void transmit(struct forwarder *self, size_t bytes)
{
	const struct iphdr *header = (void *)(uintptr_t)self->packet->sge.addr;
	struct packet *next;

	if (bytes < sizeof(*header) || bytes > LINK_MTU ||
	    header->version != IPVERSION ||
	    !is_neighbor(ntohl(header->daddr), config.inner))
		return;
	next = packet_get();
	if (!next)
		return;
	self->packet->sge.length = bytes;
	peer_send(ntohl(header->daddr), self->packet);
	self->packet = next;
}

static void serve_tun(struct forwarder *self)
{
	for (int i = 0; i < BATCH; i++) {
		void *buffer = (void *)(uintptr_t)self->packet->sge.addr;
		ssize_t bytes = read(self->tun, buffer, LINK_MTU);

		if (bytes < 0 && errno == EAGAIN)
			return;
		if (bytes < 0)
			err(EXIT_FAILURE, "cannot read %s", config.netdev);
		transmit(self, bytes);
	}
}

/* Returns whether there may be more. */
static bool serve_cq(struct forwarder *self)
{
	struct ibv_wc wcs[BATCH];
	int count = ibv_poll_cq(self->cq, BATCH, wcs);

	if (count < 0)
		errx(EXIT_FAILURE, "cannot poll a CQ");
	for (int i = 0; i < count; i++) {
		struct work *work = (void *)(uintptr_t)wcs[i].wr_id;

		work->done(work, &wcs[i], self->tun);
	}
	return count == BATCH;
}

static void request_event(struct ibv_cq *cq)
{
	if (ibv_req_notify_cq(cq, 0))
		errx(EXIT_FAILURE, "cannot arm a CQ");
}

static void take_cq_event(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(channel, &cq, &context))
		err(EXIT_FAILURE, "cannot read a CQ event");
	ibv_ack_cq_events(cq, 1);
	request_event(cq);
}

/* The CQ is polled after each arming, so no completion is slept through. */
static void *forward(void *argument)
{
	struct forwarder *self = argument;
	struct pollfd fds[] = {
		{ .fd = self->tun, .events = POLLIN },
		{ .fd = self->cq->channel->fd, .events = POLLIN },
	};

	urcu_memb_register_thread();
	request_event(self->cq);
	for (;;) {
		if (poll(fds, 2, serve_cq(self) ? 0 : -1) < 0)
			err(EXIT_FAILURE, "cannot poll");
		if (fds[0].revents)
			serve_tun(self);
		if (fds[1].revents)
			take_cq_event(self->cq->channel);
	}
	return NULL;
}

/* Room for all the work there is, with each connection's drain marker. */
static struct ibv_cq *create_cq(unsigned int index)
{
	int depth = receives_total() + packets_total() + config.connections;
	int vector = index % device.verbs->num_comp_vectors;
	struct ibv_comp_channel *channel;

	channel = need(ibv_create_comp_channel(device.verbs),
		       "create a completion channel");
	return need(ibv_create_cq(device.verbs, depth, NULL, channel, vector),
		    "create a CQ");
}

void forwarders_start(void)
{
	for (unsigned int i = 0; i < config.threads; i++) {
		pthread_t thread;

		forwarders[i] = (struct forwarder){ .tun = tun_open_queue(),
						    .cq = create_cq(i),
						    .packet = packet_get() };
		errno = pthread_create(&thread, NULL, forward, &forwarders[i]);
		if (errno)
			err(EXIT_FAILURE, "cannot start a thread");
	}
}
