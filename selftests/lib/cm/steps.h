/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connections stopped half way, and what the host can tell about them. */
#ifndef SELFTESTS_CM_STEPS_H
#define SELFTESTS_CM_STEPS_H

#include <errno.h>

#include "lib/verbs.h"

/* Below TCP's ephemeral range, so that no client has it. */
#define PORT 7471
/* How long to watch for something that must not happen. */
#define QUIET_MS 100
/* Short of the default set-up timeout, yet ample in a loaded guest. */
#define PROMPT_MS 8000

/* Numeric, at PORT. A %netdev suffix is looked up in @host. */
union address parse_address(enum host host, const char *text);
/* Binds an end from end_new() to parse_address(@text), and listens. */
struct end *listen_at(struct end *end, const char *text);

/* A client with a QP, which has yet to connect. @options may be NULL. */
struct end *prepare_client(const struct sockaddr *to,
			   const struct end_options *options);
/* A QP and its resources on the host's link, for no connection. */
struct end *idle_end(enum host host);
/* Stops once the server has the request. The server has no QP yet. */
struct pair request(struct end *listener, const struct end_options *options);
void accept_request(struct pair *pair, const struct end_options *options);
void expect_established(struct pair *pair);
/* A Write of many segments and a Send, each way. */
void exercise(struct pair *pair);

/* What ss says about the end's TCP connection. */
const char *describe_socket(const struct end *end);
void sleep_ms(int ms);

/* For a call that returns -1 and sets errno. */
#define expect_errno(call, error)        \
	do {                             \
		expect_eq(call, -1);     \
		expect_eq(errno, error); \
	} while (0)

/* The outcome of a connect that failed, which must be its only event. */
#define expect_failure(end, type, error) check_failure(HERE, end, type, error)
#define expect_rejected(end) \
	expect_failure(end, RDMA_CM_EVENT_REJECTED, ECONNREFUSED)
#define expect_socket(end, text) check_socket(HERE, end, text)

void check_failure(const char *where, struct end *end,
		   enum rdma_cm_event_type type, int error);
void check_socket(const char *where, const struct end *end, const char *text);

#endif /* SELFTESTS_CM_STEPS_H */
