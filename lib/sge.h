/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef WEFT_SGE_H
#define WEFT_SGE_H

#include <assert.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "weft-abi.h"

/* Lists are copied whole. */
static_assert(sizeof(struct weft_sge) == sizeof(struct ibv_sge), "same SGE");
static_assert(offsetof(struct weft_sge, lkey) == offsetof(struct ibv_sge, lkey),
	      "same SGE");

/* Most lists have one element, which a call to memcpy() would dwarf. */
static inline void weft_sge_copy(struct weft_sge *to,
				 const struct ibv_sge *from, size_t count)
{
	if (count == 1)
		memcpy(to, from, sizeof(*to));
	else if (count)
		memcpy(to, from, count * sizeof(*to));
}

#endif /* WEFT_SGE_H */
