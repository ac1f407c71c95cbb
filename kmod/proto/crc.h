/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A frame's CRC32C, which is taken as late as possible, or during a copy. */
#ifndef WEFT_PROTO_CRC_H
#define WEFT_PROTO_CRC_H

#include "proto/base.h"

#define WEFT_COPY_CRC_MIN 256

/* The CRC of a frame's bytes before @next. */
struct weft_crc {
	u32 value;
	const u8 *next;
};

/* Adds the bytes up to @end. */
static inline void weft_crc_advance(struct weft_crc *crc, const u8 *end)
{
	if (end != crc->next)
		crc->value = crc32c(crc->value, crc->next, end - crc->next);
	crc->next = end;
}

/* Only on x86-64. */
u32 weft_copy_crc_avx2(u32 crc, void *to, const void *from, size_t length,
		       const void *stable);

#endif
