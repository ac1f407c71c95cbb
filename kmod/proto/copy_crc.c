// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copies data and computes its CRC32C in one pass, with AVX2 and VPCLMULQDQ.
 * mem/copy.h calls it, on a CPU that has those, and owns the vector registers
 * meanwhile.
 *
 * The carry-less multiplier and the CRC32 instruction each manage 8 bytes a cycle
 * on current CPUs, and can work at once. So each takes half of every 256 bytes.
 * The CRC of a half, taken from zero, is added to the first word behind it, just
 * as an initial value would be.
 *
 * The multiplier's half is folded: four accumulators are each multiplied by x to
 * the power of the distance to their next data, modulo the polynomial, and added
 * to that data. Their CRC stays that of all that came before.
 */
#include "proto/crc.h"

#ifdef __x86_64__

#define VECTOR 32
#define HALF 128

/* For a distance of n bits: x^(n + 31) and x^(n - 33), bit-reflected. */
static const u64 over_two_halves[] = { 0xdcb17aa4, 0xb9e02b86 };
static const u64 over_one_vector[] = { 0x3da6d0cb, 0xba4fc28e };

/*
 * ymm0 to ymm3 are the accumulators, ymm4 the multiplier, and the rest scratch.
 * As in lib/raid6, the compiler leaves them alone since it is told to use none.
 */
#define set_multiplier(constants) \
	({ asm volatile("vbroadcasti128 %0, %%ymm4" : : "m"(constants)); })

#define move_at(n, offset, to, from)                            \
	({                                                      \
		asm volatile("vmovdqu %c2(%1), %%ymm" #n "\n\t" \
			     "vmovdqu %%ymm" #n ", %c2(%0)"     \
			     :                                  \
			     : "r"(to), "r"(from), "i"(offset)  \
			     : "memory");                       \
	})

#define add_crc(n, crc)                                            \
	({                                                         \
		asm volatile("vmovd %k0, %%xmm6\n\t"               \
			     "vpxor %%ymm6, %%ymm" #n ", %%ymm" #n \
			     :                                     \
			     : "r"(crc));                          \
	})

/* Folds ymm@n forward, and adds ymm@data to it. */
#define fold(n, data)                                                         \
	({                                                                    \
		asm volatile("vpclmulqdq $0x00, %ymm4, %ymm" #n ", %ymm6\n\t" \
			     "vpclmulqdq $0x11, %ymm4, %ymm" #n ", %ymm" #n   \
			     "\n\t"                                           \
			     "vpxor %ymm" #data ", %ymm6, %ymm6\n\t"          \
			     "vpxor %ymm6, %ymm" #n ", %ymm" #n);             \
	})

static inline u64 crc_words(u64 crc, const u8 *data, size_t size)
{
#pragma GCC unroll 16
	for (size_t at = 0; at < size; at += sizeof(u64))
		asm volatile("crc32q %1, %0"
			     : "+r"(crc)
			     : "m"(*(const u8(*)[8])(data + at)));
	return crc;
}

static inline void move_half(u8 *to, const u8 *from)
{
	move_at(5, 0, to, from);
	move_at(5, VECTOR, to, from);
	move_at(5, 2 * VECTOR, to, from);
	move_at(5, 3 * VECTOR, to, from);
}

static inline void first_block(u32 crc, u8 *to, const u8 *from,
			       const u8 *stable)
{
	move_half(to, from);
	move_at(0, HALF, to, from);
	move_at(1, HALF + VECTOR, to, from);
	move_at(2, HALF + 2 * VECTOR, to, from);
	move_at(3, HALF + 3 * VECTOR, to, from);
	add_crc(0, crc_words(crc, stable, HALF));
}

/* The CRC32 instructions come last, since @stable may have just been stored. */
static inline void next_block(u8 *to, const u8 *from, const u8 *stable)
{
	move_half(to, from);
	move_at(7, HALF, to, from);
	move_at(5, HALF + VECTOR, to, from);
	fold(1, 5);
	move_at(5, HALF + 2 * VECTOR, to, from);
	fold(2, 5);
	move_at(5, HALF + 3 * VECTOR, to, from);
	fold(3, 5);
	add_crc(7, crc_words(0, stable, HALF));
	fold(0, 7);
}

/*
 * Continues @crc, as crc32c() does, over @length bytes, which are at least
 * WEFT_COPY_CRC_MIN. A process may be changing one of the two buffers. @stable is
 * the other, and the result is the CRC of what that holds afterwards.
 */
u32 weft_copy_crc_avx2(u32 crc, void *to, const void *from, size_t length,
		       const void *stable)
{
	u8 folded[VECTOR];
	size_t at;

	first_block(crc, to, from, stable);
	set_multiplier(over_two_halves);
	for (at = 2 * HALF; length - at >= 2 * HALF; at += 2 * HALF)
		next_block(to + at, from + at, stable + at);

	set_multiplier(over_one_vector);
	fold(0, 1);
	fold(0, 2);
	fold(0, 3);
	for (; length - at >= VECTOR; at += VECTOR) {
		move_at(5, 0, to + at, from + at);
		fold(0, 5);
	}
	asm volatile("vmovdqu %%ymm0, %0" : "=m"(folded));
	asm volatile("vzeroupper");
	crc = crc_words(0, folded, VECTOR);
	for (; length - at >= sizeof(u64); at += sizeof(u64)) {
		__builtin_memcpy(to + at, from + at, sizeof(u64));
		crc = crc_words(crc, stable + at, sizeof(u64));
	}
	for (; at < length; at++) {
		((u8 *)to)[at] = ((const u8 *)from)[at];
		asm volatile("crc32b %1, %0"
			     : "+r"(crc)
			     : "m"(((const u8 *)stable)[at]));
	}
	return crc;
}

#endif
