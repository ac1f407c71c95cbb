/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Checked copies to and from registered memory. */
#ifndef WEFT_MEM_ACCESS_H
#define WEFT_MEM_ACCESS_H

#include "mem/region.h"
#include "proto/body.h"
#include "proto/series.h"

enum weft_denial {
	WEFT_GRANTED,
	WEFT_DENIED_STAG,
	WEFT_DENIED_FOREIGN,
	WEFT_DENIED_RIGHTS,
	WEFT_DENIED_WRAP,
	WEFT_DENIED_BOUNDS,
	WEFT_DENIED_OPERATION,
};

/* An access is either this, or one of enum ib_access_flags. */
#define WEFT_ACCESS_LOCAL_READ 0

/* A position in a scatter/gather list. */
struct weft_cursor {
	const struct weft_sge *sge;
	u32 offset;
};

/* What is left of the SGE at @cursor, which may be nothing. */
static inline struct weft_sge weft_cursor_span(const struct weft_cursor *cursor)
{
	struct weft_sge span = *cursor->sge;

	span.addr += cursor->offset;
	span.length -= cursor->offset;
	return span;
}

void weft_mem_sum_into(struct weft_mem_context *context, struct weft_crc *crc);
enum weft_denial weft_mem_copy(struct weft_mem_context *context,
			       const struct weft_sge *span, u32 access,
			       void *buffer, u32 length);
enum weft_denial weft_mem_copy_list(struct weft_mem_context *context,
				    struct weft_cursor *cursor, u32 access,
				    void *buffer, u32 length);
bool weft_mem_copy_series(struct weft_mem_context *context,
			  const struct weft_sge *span, u32 access,
			  struct weft_series *series);
enum weft_denial weft_mem_finish_write(struct weft_mem_context *context,
				       const struct weft_sge *span, u8 *bytes);
enum weft_denial weft_mem_atomic(struct weft_mem_context *context,
				 const struct weft_atomic *atomic,
				 u64 *original);

#endif
