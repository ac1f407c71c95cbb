// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains, regions and windows, whose state is all the kernel's. */
#include <stdlib.h>

#include "memory.h"
#include "util.h"

static void *keep_if_created(void *object, int err)
{
	if (!err)
		return object;
	free(object);
	return weft_fail(err);
}

static int free_if_destroyed(void *object, int err)
{
	if (!err)
		free(object);
	return err;
}

struct ibv_pd *weft_pd_alloc(struct ibv_context *context)
{
	uint64_t cmd[WEFT_CMD_WORDS(alloc_pd)] = {};
	struct ib_uverbs_alloc_pd_resp resp = {};
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	int err;

	if (!pd)
		return NULL;
	err = weft_cmd.alloc_pd(context, pd, cmd, sizeof(cmd), &resp,
				sizeof(resp));
	return keep_if_created(pd, err);
}

int weft_pd_dealloc(struct ibv_pd *pd)
{
	return free_if_destroyed(pd, weft_cmd.dealloc_pd(pd));
}

struct ibv_mr *weft_mr_reg(struct ibv_pd *pd, void *addr, size_t length,
			   uint64_t iova, int access)
{
	uint64_t cmd[WEFT_CMD_WORDS(reg_mr)] = {};
	struct ib_uverbs_reg_mr_resp resp = {};
	struct weft_core_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return NULL;
	err = weft_cmd.reg_mr(pd, addr, length, iova, access, mr, cmd,
			      sizeof(cmd), &resp, sizeof(resp));
	return keep_if_created(mr, err);
}

int weft_mr_rereg(struct weft_core_mr *mr, int flags, struct ibv_pd *pd,
		  void *addr, size_t length, int access)
{
	uint64_t cmd[WEFT_CMD_WORDS(rereg_mr)] = {};
	struct ib_uverbs_rereg_mr_resp resp = {};

	if ((flags & IBV_REREG_MR_CHANGE_PD) && !pd) {
		errno = EINVAL;
		return EINVAL;
	}
	return weft_cmd.rereg_mr(mr, flags, addr, length, (uintptr_t)addr,
				 access, pd, cmd, sizeof(cmd), &resp,
				 sizeof(resp));
}

int weft_mr_dereg(struct weft_core_mr *mr)
{
	return free_if_destroyed(mr, weft_cmd.dereg_mr(mr));
}

struct ibv_mw *weft_mw_alloc(struct ibv_pd *pd, enum ibv_mw_type type)
{
	uint64_t cmd[WEFT_CMD_WORDS(alloc_mw)] = {};
	struct ib_uverbs_alloc_mw_resp resp = {};
	struct ibv_mw *mw;
	int err;

	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return weft_fail(EINVAL);
	mw = calloc(1, sizeof(*mw));
	if (!mw)
		return NULL;
	err = weft_cmd.alloc_mw(pd, type, mw, cmd, sizeof(cmd), &resp,
				sizeof(resp));
	return keep_if_created(mw, err);
}

int weft_mw_dealloc(struct ibv_mw *mw)
{
	return free_if_destroyed(mw, weft_cmd.dealloc_mw(mw));
}
