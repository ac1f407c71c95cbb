/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the tests of connections without rdma_cm share. */
#ifndef SELFTESTS_RENDEZVOUS_CHECKS_H
#define SELFTESTS_RENDEZVOUS_CHECKS_H

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "rendezvous.h"

#define SIZE 3000
#define QUIET_MS 100
/* How long each try waits, at any timeout up to 15. */
#define TRY_MS 537

/* A client on HOST_A, a server on HOST_B, and their paths to each other. */
struct ends {
	struct end *client, *server;
	struct ibv_qp_attr to_server, to_client;
};

/* Both are still new. */
struct ends open_ends(void);
void connect_ends(const struct ends *ends);
/* Has a QP give up after one try. */
struct ibv_qp_attr impatient(struct ibv_qp_attr path);

/* A Send, a Write and a Read, with every byte checked. */
void exercise_qps(struct end *from, struct end *to);
/* A Send fails with @status, and so does the QP. Returns the time it took. */
int64_t expect_send_fails(struct end *end, enum ibv_wc_status status);
void expect_no_event(struct end *end);

/* The host's TCP sockets that ss finds with @filter. */
int count_sockets(enum host host, const char *filter);
void await_sockets(enum host host, const char *filter, int count);
#define LISTENING "state listening"
#define ESTABLISHED "state established"

#endif /* SELFTESTS_RENDEZVOUS_CHECKS_H */
