/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef WEFT_SRQ_H
#define WEFT_SRQ_H

#include "recv_queue.h"

struct weft_srq {
	struct ibv_srq ibv;
	struct weft_recv_queue rq;
};

static inline struct weft_srq *to_weft_srq(struct ibv_srq *srq)
{
	return (struct weft_srq *)srq;
}

struct ibv_srq *weft_srq_create(struct ibv_pd *pd,
				struct ibv_srq_init_attr *init);
struct ibv_srq *weft_srq_create_ex(struct ibv_context *context,
				   struct ibv_srq_init_attr_ex *init);
int weft_srq_modify(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
int weft_srq_query(struct ibv_srq *srq, struct ibv_srq_attr *attr);
int weft_srq_destroy(struct ibv_srq *srq);
int weft_srq_post_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
		       struct ibv_recv_wr **bad_wr);

#endif /* WEFT_SRQ_H */
