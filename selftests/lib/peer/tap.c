// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <sys/param.h>

#include "tap.h"

#define START_HEADER 20

union headers {
	struct iphdr v4;
	struct ip6_hdr v6;
	uint8_t bytes[128];
};

struct tap tap_open(void)
{
	struct sockaddr_ll netdev = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ETH_P_ALL),
	};
	int room = 32 << 20, on = 1, fd;

	host_enter(PEER_HOST);
	netdev.sll_ifindex = if_nametoindex(host_netdev(PEER_HOST));
	fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	expect_ok(setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room,
			     sizeof(room)));
	expect_ok(setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on,
			     sizeof(on)));
	expect_ok(bind(fd, (struct sockaddr *)&netdev, sizeof(netdev)));
	return (struct tap){ .fd = fd };
}

static const struct tcphdr *find_tcp(const union headers *packet)
{
	if (packet->v4.version == 4 && packet->v4.protocol == IPPROTO_TCP)
		return (const void *)(packet->bytes + 4 * packet->v4.ihl);
	if (packet->v4.version == 6 && packet->v6.ip6_nxt == IPPROTO_TCP)
		return (const void *)(packet->bytes + sizeof(packet->v6));
	return NULL;
}

/* Returns the size of the next segment with data, or 0 if there is none. */
static size_t next_segment(struct tap *tap, uint32_t *offset)
{
	union headers packet;
	ssize_t size;

	while ((size = recv(tap->fd, &packet, sizeof(packet), MSG_TRUNC)) > 0) {
		const struct tcphdr *tcp = find_tcp(&packet);

		if (!tcp)
			continue;
		if (tcp->syn)
			tap->first_sequence = ntohl(tcp->seq) + 1;
		*offset = ntohl(tcp->seq) - tap->first_sequence;
		size -= (const uint8_t *)tcp - packet.bytes + 4 * tcp->doff;
		if (size)
			return size;
	}
	expect_eq(errno, EAGAIN);
	return 0;
}

static int compare(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static bool starts_fpdu(const struct peer *peer, uint64_t position)
{
	expect(position < peer->in.position);
	return bsearch(&position, peer->fpdu_positions, peer->fpdu_count,
		       sizeof(position), compare);
}

struct tally tap_tally(struct tap *tap, const struct peer *peer)
{
	size_t start_size = START_HEADER + start_pd_length(&peer->heard);
	struct tally tally = {};
	uint32_t offset;
	size_t size;

	while ((size = next_segment(tap, &offset))) {
		if (offset < start_size) {
			expect_eq(size, start_size);
			continue;
		}
		tally.segments++;
		tally.misaligned += !starts_fpdu(peer, offset - start_size);
		tally.longest = MAX(tally.longest, size);
	}
	return tally;
}
