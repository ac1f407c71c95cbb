// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Encodes and decodes the header of a UD message (docs/extensions.md), and builds
 * the GRH that precedes its payload in a receive buffer. datagram/ calls it.
 */
#include "proto/datagram.h"

#include "proto/hello.h"

#define FLAG_IMMEDIATE 0x01
#define FLAG_SOLICITED 0x02

#define UDP_PROTOCOL 17
#define UDP_HEADER 8
#define IPV4_HEADER 20

/* "wf", and the version. */
static const u8 magic[] = { 0x77, 0x66, 0x01 };

void weft_datagram_encode(const struct weft_datagram_header *header, u8 *data)
{
	__be32 imm = header->immediate ? header->imm : 0;

	memcpy(data, magic, sizeof(magic));
	data[3] = (header->immediate ? FLAG_IMMEDIATE : 0) |
		  (header->solicited ? FLAG_SOLICITED : 0);
	weft_put32(data + 4, header->to_qp);
	weft_put32(data + 8, header->from_qp);
	weft_put32(data + 12, header->qkey);
	memcpy(data + 16, &imm, sizeof(imm));
}

/* Returns false unless the @length bytes at @data are a header and its payload. */
bool weft_datagram_decode(struct weft_datagram_header *header, const u8 *data,
			  u32 length)
{
	if (length < WEFT_DATAGRAM_HEADER ||
	    length > WEFT_DATAGRAM_HEADER + WEFT_MAX_DATAGRAM ||
	    memcmp(data, magic, sizeof(magic)))
		return false;
	*header = (struct weft_datagram_header){
		.immediate = data[3] & FLAG_IMMEDIATE,
		.solicited = data[3] & FLAG_SOLICITED,
		.to_qp = weft_get32(data + 4),
		.from_qp = weft_get32(data + 8),
		.qkey = weft_get32(data + 12),
	};
	if (header->immediate)
		memcpy(&header->imm, data + 16, sizeof(header->imm));
	return (header->to_qp | header->from_qp) <= WEFT_NUMBER_MASK;
}

/* libibverbs tells an IPv4 header from the end of an IPv6 one by its checksum. */
static void encode_ipv4(const struct weft_ip_fields *ip, u32 udp_length,
			u8 *header)
{
	u32 sum = 0;

	header[0] = 0x45;
	header[1] = ip->traffic_class;
	weft_put16(header + 2, IPV4_HEADER + udp_length);
	header[8] = ip->hop_limit;
	header[9] = UDP_PROTOCOL;
	memcpy(header + 12, ip->source + 12, 4);
	memcpy(header + 16, ip->destination + 12, 4);
	for (int i = 0; i < IPV4_HEADER; i += 2)
		sum += weft_get16(header + i);
	sum = (sum & 0xffff) + (sum >> 16);
	weft_put16(header + 10, ~(sum + (sum >> 16)));
}

/* As in RoCE v2, a GRH is an IPv6 header, or 20 zero bytes and an IPv4 header. */
void weft_grh_encode(const struct weft_ip_fields *ip, u32 payload, u8 *grh)
{
	u32 udp_length = UDP_HEADER + WEFT_DATAGRAM_HEADER + payload;

	memset(grh, 0, WEFT_GRH);
	if (ip->ipv4) {
		encode_ipv4(ip, udp_length, grh + WEFT_GRH - IPV4_HEADER);
		return;
	}
	weft_put32(grh, 6 << 28 | ip->traffic_class << 20);
	weft_put16(grh + 4, udp_length);
	grh[6] = UDP_PROTOCOL;
	grh[7] = ip->hop_limit;
	memcpy(grh + 8, ip->source, sizeof(ip->source));
	memcpy(grh + 24, ip->destination, sizeof(ip->destination));
}
