/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the libFuzzer targets share. */
#ifndef SELFTESTS_FUZZ_H
#define SELFTESTS_FUZZ_H

#undef NDEBUG
#include <assert.h>
#include <stdlib.h>

#include "proto/base.h"

struct source {
	const u8 *next;
	size_t left;
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* Zeros follow the input's end. */
static inline void draw_bytes(struct source *source, void *to, size_t size)
{
	size_t length = weft_min(size, source->left);

	memset(to, 0, size);
	memcpy(to, source->next, length);
	source->next += length;
	source->left -= length;
}

static inline u64 draw(struct source *source, size_t size)
{
	u8 bytes[sizeof(u64)] = {};

	draw_bytes(source, bytes + sizeof(bytes) - size, size);
	return weft_get64(bytes);
}

/* In a block of just that size, so that ASan sees any access beyond it. */
static inline void *draw_block(struct source *source, size_t size)
{
	void *block = malloc(size);

	assert(block);
	draw_bytes(source, block, size);
	return block;
}

/* The bytes of @cuts give the lengths in turn. Zero takes all that is left. */
static inline u32 next_piece(u64 *cuts, u32 left)
{
	u8 length = *cuts;

	*cuts = *cuts >> 8 | *cuts << 56;
	return length ? weft_min(length, left) : left;
}

#endif
