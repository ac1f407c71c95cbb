/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Requests that name any memory, and what follows when one is refused. */
#ifndef SELFTESTS_REQUESTS_H
#define SELFTESTS_REQUESTS_H

#include <errno.h>

#include "verbs.h"

/* How long to wait for something that must not happen. */
#define QUIET_MS 100
#define WORD sizeof(uint64_t)
#define REMOTE_RIGHTS                                       \
	(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | \
	 IBV_ACCESS_REMOTE_ATOMIC)
#define ALL_RIGHTS (IBV_ACCESS_LOCAL_WRITE | REMOTE_RIGHTS)

/* A pair that has sent nothing yet. The arguments are pair_options. */
#define fresh_pair(...) \
	pair_connect(&(struct pair_options){ .no_greeting = true, __VA_ARGS__ })
/* An end with a PD, a CQ and a QP, but no connection. */
struct end *end_alone(const struct end_options *options);
/* For more QPs like that end's. */
struct ibv_qp_init_attr qp_like(const struct end *end);

/* Does a Send or Write complete before the peer has accepted it? */
static inline bool completes_early(void)
{
	return connects_by_iw_cm();
}

struct buffer *buffer_allowing(struct end *end, size_t size, int access);
/* Registered in a PD of its own. */
struct buffer *buffer_foreign(struct end *end, size_t size, int access);

/* These are signalled. An atomic adds 1, or swaps a blank word for zero. */
struct ibv_send_wr make_remote(enum ibv_wr_opcode opcode, struct buffer *local,
			       uint64_t address, uint32_t key);
struct ibv_send_wr make_aimed(enum ibv_wr_opcode opcode, struct buffer *local,
			      const struct buffer *remote);
bool is_atomic(enum ibv_wr_opcode opcode);
/* The right that it needs at its target. */
int right_for(enum ibv_wr_opcode opcode);

/* Posts a signalled request, and takes its completion. */
#define expect_outcome(end, wr, status) check_outcome(HERE, end, wr, status)
#define expect_works(end, wr) expect_outcome(end, wr, IBV_WC_SUCCESS)
#define expect_qp_event(end, type) check_qp_event(HERE, end, type)
#define expect_no_event(end) check_no_event(HERE, end)
/* Both ends are in error, and no event is left to take. */
#define expect_broken(pair) check_broken(HERE, pair)
/* The end's connection is over, its QP is in error, and no event is left. */
#define expect_down(end) check_down(HERE, end)
/* An end has failed by its own mistake. Only iw_cm tells its peer. */
#define expect_failed_alone(end, peer) check_failed_alone(HERE, end, peer)
/*
 * Posts a signalled request at the client, which must learn of the refusal
 * exactly once: by @status, or by @event if the request had completed.
 */
#define expect_terminated(pair, wr, status, event) \
	check_terminated(HERE, pair, wr, status, event)
/* The server denies access to its memory, and both ends say so. */
#define expect_denied(pair, wr) check_denied(HERE, pair, wr)
/* For a call that must return NULL and set errno. */
#define expect_null(call, error) \
	check_eq(HERE, #call, (call) ? 0 : errno, error)

struct ibv_wc check_outcome(const char *where, struct end *end,
			    struct ibv_send_wr wr, enum ibv_wc_status status);
void check_qp_event(const char *where, struct end *end,
		    enum ibv_event_type type);
void check_no_event(const char *where, struct end *end);
void check_down(const char *where, struct end *end);
void check_failed_alone(const char *where, struct end *end, struct end *peer);
void check_broken(const char *where, struct pair *pair);
void check_terminated(const char *where, struct pair *pair,
		      struct ibv_send_wr wr, enum ibv_wc_status status,
		      enum ibv_event_type event);
void check_denied(const char *where, struct pair *pair, struct ibv_send_wr wr);

/* These return 0 or an error number. */
int try_send(struct end *end, struct ibv_send_wr wr);
int try_recv(struct end *end, struct buffer *to);
int set_state(struct ibv_qp *qp, enum ibv_qp_state state);

#endif /* SELFTESTS_REQUESTS_H */
