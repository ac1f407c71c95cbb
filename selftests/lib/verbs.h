/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The one header that a verbs test needs. Adds posting and waiting. */
#ifndef SELFTESTS_VERBS_H
#define SELFTESTS_VERBS_H

#include "buffer.h"

/*
 * As ktap_main(), but loads the providers once instead of in every case. Cases
 * named rdma_cm/... are about that way to connect, and run only with it. Those
 * named iw_cm/... also need an iWARP link.
 */
int verbs_main(const struct test_case *cases, size_t count, int argc,
	       char **argv);

/*
 * A request covers all of the local buffer, whose address is also its wr_id.
 * A remote buffer must be in one piece. make_wr() and post_wr() are for
 * requests that need changing in between.
 */
struct ibv_send_wr make_wr(enum ibv_wr_opcode opcode, struct buffer *local,
			   const struct buffer *remote, unsigned int flags);
void post_wr(struct end *end, struct ibv_send_wr wr);
void post_send(struct end *end, struct buffer *from, unsigned int flags);
void post_write(struct end *end, struct buffer *from, const struct buffer *to,
		unsigned int flags);
void post_read(struct end *end, struct buffer *to, const struct buffer *from,
	       unsigned int flags);
/* To the end's SRQ, if it has one. */
void post_recv(struct end *end, struct buffer *to);

/* These sleep, and return false if nothing came within @ms. */
bool wait_cm_event(struct end *end, int ms); /* sets end->event */
bool wait_completion(struct end *end, struct ibv_wc *wc, int ms);
bool wait_cq_event(struct end *end, int ms); /* the caller has armed the CQ */
bool wait_async_event(struct end *end, struct ibv_async_event *event, int ms);

/* Each takes the very next event or completion, and returns it. */
#define expect_cm_event(end, type) check_cm_event(HERE, end, type)
#define expect_async_event(end, type) check_async_event(HERE, end, type)
#define expect_status(end, buffer, status) \
	check_status(HERE, end, buffer, status)
#define expect_done(end, buffer, opcode) check_done(HERE, end, buffer, opcode)
/* A receive of @size bytes, which then pass expect_data(). */
#define expect_received(end, buffer, size, seed) \
	check_received(HERE, end, buffer, size, seed)
#define expect_no_completion(end, ms) check_no_completion(HERE, end, ms)

const struct cm_event *check_cm_event(const char *where, struct end *end,
				      enum rdma_cm_event_type type);
struct ibv_async_event check_async_event(const char *where, struct end *end,
					 enum ibv_event_type type);
struct ibv_wc check_status(const char *where, struct end *end,
			   const struct buffer *buffer,
			   enum ibv_wc_status status);
struct ibv_wc check_done(const char *where, struct end *end,
			 const struct buffer *buffer,
			 enum ibv_wc_opcode opcode);
struct ibv_wc check_received(const char *where, struct end *end,
			     const struct buffer *buffer, size_t size,
			     uint64_t seed);
void check_no_completion(const char *where, struct end *end, int ms);

#endif /* SELFTESTS_VERBS_H */
