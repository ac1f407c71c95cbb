/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Address handles. The kernel knows nothing of them: each send entry carries the
 * whole address, so there is no handle to forge or to look up.
 */
#ifndef WEFT_AH_H
#define WEFT_AH_H

#include <string.h>

#include "context.h"

struct weft_ah {
	struct ibv_ah ibv;
	union ibv_gid dgid;
	struct weft_ud_path path;
};

struct ibv_ah *weft_ah_create(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int weft_ah_destroy(struct ibv_ah *ah);

static inline int weft_ah_address(struct weft_send_entry *entry,
				  const struct ibv_ah *ibv_ah, uint32_t qp_num,
				  uint32_t qkey)
{
	const struct weft_ah *ah = (const struct weft_ah *)ibv_ah;

	if (unlikely(!ah))
		return EINVAL;
	memcpy(entry->dgid, &ah->dgid, sizeof(entry->dgid));
	entry->path = ah->path;
	entry->path.qp_num = qp_num;
	entry->qkey = qkey;
	return 0;
}

#endif /* WEFT_AH_H */
