/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What every part of weft-iplink shares. */
#ifndef IPLINK_H
#define IPLINK_H

#include <err.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define LINK_MTU 65520
#define MAX_THREADS 16

/* Addresses are in host order. Nothing here changes once threads run. */
struct config {
	const char *netdev;
	uint32_t inner; /* ours on the link */
	uint32_t outer; /* ours on the network that carries it */
	uint32_t netmask; /* of both */
	unsigned int port;
	unsigned int idle_seconds;
	unsigned int connections;
	unsigned int threads;
	bool verbose;
};

extern struct config config;

/* Whether @address is that of another host in the subnet of @ours. */
static inline bool is_neighbor(uint32_t address, uint32_t ours)
{
	uint32_t host = address & ~config.netmask;

	return address != ours && !((address ^ ours) & config.netmask) &&
	       host && host != ~config.netmask;
}

/* A host has the same number in both subnets, which stands in for ARP. */
static inline uint32_t same_host(uint32_t address, uint32_t subnet)
{
	return (subnet & config.netmask) | (address & ~config.netmask);
}

static inline struct sockaddr_in socket_address(uint32_t address, uint16_t port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr.s_addr = htonl(address) };
}

static inline void *need(void *object, const char *what)
{
	if (!object)
		err(EXIT_FAILURE, "cannot %s", what);
	return object;
}

/* tun.c */
int tun_open_queue(void);
void tun_bring_up(void);

/* forward.c */
void forwarders_start(void);
struct ibv_cq *forwarder_cq(uint32_t address);

/* control.c */
void control_listen(void);
void control_wake(void);
_Noreturn void control_run(void);

#endif /* IPLINK_H */
