// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The copy with CRC, against a bitwise CRC, at every length and alignment. */
#include <stdlib.h>

#include "lib/ktap.h"
#include "proto/crc.h"

#define LONGEST 4096
/* A cache line, which is two vectors. */
#define ALIGNMENTS 64
#define GUARD 0xee

static u8 source[LONGEST + 2 * ALIGNMENTS]
	__attribute__((__aligned__(ALIGNMENTS)));
static u8 sink[sizeof(source) + ALIGNMENTS]
	__attribute__((__aligned__(ALIGNMENTS)));

static void require_cpu(void)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2") &&
	    __builtin_cpu_supports("vpclmulqdq"))
		return;
#endif
	skip("this CPU has no VPCLMULQDQ");
}

static u32 copy_crc(u32 crc, void *to, const void *from, size_t length,
		    bool to_frame)
{
#ifdef __x86_64__
	return weft_copy_crc_avx2(crc, to, from, length, to_frame ? to : from);
#else
	abort();
#endif
}

static u32 add_byte(u32 crc, u8 byte)
{
	crc ^= byte;
	for (int bit = 0; bit < 8; bit++)
		crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
	return crc;
}

static void check_copy(u8 *to, const u8 *from, size_t length, u32 first,
		       u32 expected)
{
	memset(to - 1, GUARD, length + 2);
	if (copy_crc(first, to, from, length, test_arg()) != expected ||
	    memcmp(to, from, length) || to[-1] != GUARD || to[length] != GUARD)
		fail("%zu bytes from offset %td to %td", length, from - source,
		     to - sink);
}

/* Shorter copies never come here. */
static void test_all(void)
{
	require_cpu();
	allow_seconds(300);
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = random();
	for (u8 *from = source; from < source + ALIGNMENTS; from++) {
		u32 first = random(), crc = first;

		for (size_t length = 1; length <= LONGEST; length++) {
			crc = add_byte(crc, from[length - 1]);
			for (int at = 1;
			     length >= WEFT_COPY_CRC_MIN && at <= ALIGNMENTS;
			     at++)
				check_copy(sink + at, from, length, first, crc);
		}
	}
}

static const struct test_case cases[] = {
	{ "from-frame", test_all, false },
	{ "to-frame", test_all, true },
};

int main(int argc, char **argv)
{
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
