/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The header of a UD message, and the GRH that its receiver is given. */
#ifndef WEFT_PROTO_DATAGRAM_H
#define WEFT_PROTO_DATAGRAM_H

#include "proto/base.h"

#define WEFT_DATAGRAM_HEADER 20
#define WEFT_MAX_DATAGRAM 4096
#define WEFT_GRH 40
#define WEFT_MULTICAST_QP 0xffffffU

struct weft_datagram_header {
	bool immediate;
	bool solicited;
	u32 to_qp;
	u32 from_qp;
	u32 qkey;
	__be32 imm;
};

/* The fields of an IP header that a GRH repeats. */
struct weft_ip_fields {
	/* GIDs: an IPv4 address is mapped into ::ffff:0:0/96. */
	u8 source[16];
	u8 destination[16];
	bool ipv4;
	u8 traffic_class;
	u8 hop_limit;
};

void weft_datagram_encode(const struct weft_datagram_header *header, u8 *data);
bool weft_datagram_decode(struct weft_datagram_header *header, const u8 *data,
			  u32 length);
void weft_grh_encode(const struct weft_ip_fields *ip, u32 payload, u8 *grh);

#endif
