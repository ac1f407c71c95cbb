/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef WEFT_MEMORY_H
#define WEFT_MEMORY_H

#include "rdma_core.h"

struct ibv_pd *weft_pd_alloc(struct ibv_context *context);
int weft_pd_dealloc(struct ibv_pd *pd);

struct ibv_mr *weft_mr_reg(struct ibv_pd *pd, void *addr, size_t length,
			   uint64_t iova, int access);
int weft_mr_rereg(struct weft_core_mr *mr, int flags, struct ibv_pd *pd,
		  void *addr, size_t length, int access);
int weft_mr_dereg(struct weft_core_mr *mr);

struct ibv_mw *weft_mw_alloc(struct ibv_pd *pd, enum ibv_mw_type type);
int weft_mw_dealloc(struct ibv_mw *mw);

#endif /* WEFT_MEMORY_H */
