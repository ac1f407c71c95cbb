/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef WEFT_QP_H
#define WEFT_QP_H

#include "burst.h"
#include "recv_queue.h"

struct weft_send_queue {
	/* Fixed at creation. */
	struct weft_ring ring;
	uint32_t max_sge;
	uint32_t max_inline;
	uint32_t opcodes; /* a bit for each that the QP's type allows */

	/* Guards the ring's head and what follows. */
	struct weft_lock lock;
	struct weft_burst_mark mark;
	/* From ibv_wr_start() until ibv_wr_complete() or ibv_wr_abort(). */
	struct {
		struct weft_send_entry *entry; /* still awaiting its data */
		uint32_t head;
		int err;
	} batch;
};

struct weft_qp {
	struct weft_core_qp core;
	struct weft_send_queue sq;
	struct weft_recv_queue rq; /* all zero with an SRQ */
};

/* From either of the public structs. */
static inline struct weft_qp *to_weft_qp(void *qp)
{
	return qp;
}

struct ibv_qp *weft_qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *init);
struct ibv_qp *weft_qp_create_ex(struct ibv_context *context,
				 struct ibv_qp_init_attr_ex *init);
int weft_qp_modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
int weft_qp_query(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init);
int weft_qp_destroy(struct ibv_qp *qp);
int weft_qp_attach(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
int weft_qp_detach(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
int weft_qp_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
		      struct ibv_recv_wr **bad_wr);

int weft_qp_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *wr,
		      struct ibv_send_wr **bad_wr);
int weft_qp_bind_mw(struct ibv_qp *ibv_qp, struct ibv_mw *mw,
		    struct ibv_mw_bind *bind);

void weft_qp_set_wr_ops(struct ibv_qp_ex *ex);

#endif /* WEFT_QP_H */
