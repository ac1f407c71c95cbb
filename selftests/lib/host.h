/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The two network namespaces that stand in for hosts. pair.sh exports their
 * variables: ns_a, dev_a, link_a, ip_a, ip6_a, and the same for b.
 */
#ifndef SELFTESTS_HOST_H
#define SELFTESTS_HOST_H

#include <netinet/in.h>

#include "ktap.h"

/* By convention a is the client and b the server. */
enum host {
	HOST_A,
	HOST_B
};

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

const char *host_netdev(enum host host);
const char *host_link(enum host host);
union address host_address(enum host host, int family);

/* Moves the calling thread into the host's namespace, and leaves it there. */
void host_enter(enum host host);
/* Runs a shell command there, which must succeed. */
__printf(2, 3) void host_run(enum host host, const char *format, ...);
/* The same, but returns what it prints. The text is never freed. */
__printf(2, 3) const char *host_output(enum host host, const char *format, ...);
/* Runs one when the case ends. */
__printf(2, 3) void host_defer(enum host host, const char *format, ...);
/* Applies netem, such as "delay 20ms", to what it sends until the case ends. */
void host_netem(enum host host, const char *impairment);

/* Are the links of type weft_roce? */
bool links_are_roce(void);
void link_add(enum host host);
void link_delete(enum host host);
/* It goes no later than @limit ms after @since, a reading of now_ms(). */
void expect_link_gone(enum host host, int64_t since, int limit);

/* The files in /sys/class/infiniband/LINK/weft/. The text is never freed. */
const char *link_get(enum host host, const char *name);
/* Returns 0 or an error number. The old value returns when the case ends. */
int link_set(enum host host, const char *name, const char *value);
/* As "rdma statistic" shows it. */
long link_counter(enum host host, const char *name);

#endif /* SELFTESTS_HOST_H */
