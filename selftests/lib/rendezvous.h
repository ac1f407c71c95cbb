/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connecting ends from end_open(), as programs for InfiniBand and RoCE do. */
#ifndef SELFTESTS_RENDEZVOUS_H
#define SELFTESTS_RENDEZVOUS_H

#include "verbs.h"

#define RENDEZVOUS_PORT 4791

#define TO_INIT \
	(IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define TO_RTR                                                          \
	(IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | \
	 IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define TO_RTS                                                                 \
	(IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | \
	 IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC)

/* The host's address, in the form of a GID. */
union ibv_gid host_gid(enum host host, int family);
/* The first slot of the end's link that has @gid, or -1. */
int find_gid(const struct end *end, union ibv_gid gid);
int gid_index(struct ibv_context *verbs, union ibv_gid gid);

/* What is the same for every pair of QPs. */
struct ibv_qp_attr usual_path(void);
/* All that the three steps need: every right, and minutes of patience. */
struct ibv_qp_attr path_to(const struct end *end, const struct end *peer,
			   int family);
/* One step, with its usual mask. Returns 0 or an error number. */
int try_move(struct end *end, struct ibv_qp_attr path, enum ibv_qp_state state);
/* Every step from where the QP is, up to @state. */
void move(struct end *end, struct ibv_qp_attr path, enum ibv_qp_state state);
/* Both to RTS. That does not wait for their connection. */
void meet(struct end *one, struct end *other, int family);
struct pair pair_meet(const struct pair_options *options);

#endif /* SELFTESTS_RENDEZVOUS_H */
