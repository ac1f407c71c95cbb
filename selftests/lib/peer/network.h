/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Changes to a host's network, which are undone when the case ends. */
#ifndef SELFTESTS_PEER_NETWORK_H
#define SELFTESTS_PEER_NETWORK_H

#include "lib/host.h"

/* @name is a file in /proc/sys/net/ipv4/. */
void network_sysctl(enum host host, const char *name, const char *value);
/* Of both ends of the veth pair. */
void network_mtu(int mtu);

#endif /* SELFTESTS_PEER_NETWORK_H */
