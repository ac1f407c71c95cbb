/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Watches the TCP segments that reach the peer. Segmentation offload must be
 * off on weft's netdev, or veth delivers them still joined together.
 */
#ifndef SELFTESTS_PEER_TAP_H
#define SELFTESTS_PEER_TAP_H

#include "rig.h"

struct tap {
	int fd;
	uint32_t first_sequence; /* of the byte after weft's SYN */
};

struct tally {
	size_t segments; /* with data */
	size_t longest;
	size_t misaligned; /* those that start within an FPDU */
};

/* Before the connection is made, which must be the only one. */
struct tap tap_open(void);
/* Of the segments since the last call. The peer must have taken their FPDUs. */
struct tally tap_tally(struct tap *tap, const struct peer *peer);

#endif /* SELFTESTS_PEER_TAP_H */
