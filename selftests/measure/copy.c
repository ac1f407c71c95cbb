// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prints the speed of the copy with CRC beside memcpy()'s, which is its limit. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "lib/ktap.h"
#include "proto/crc.h"

#define PIECE (64 << 10)
#define COLD (256 << 20)
#define TRIES 5

static void plain(void *to, const void *from)
{
	memcpy(to, from, PIECE);
	/* Nothing reads the copy, so the compiler could leave it out. */
	asm volatile("" : : "r"(to) : "memory");
}

#ifdef __x86_64__
static void with_crc(void *to, const void *from)
{
	weft_copy_crc_avx2(~0U, to, from, PIECE, from);
}
#endif

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The best gigabytes per second, going round buffers of @size. */
static double speed(void (*copy)(void *to, const void *from), u8 *to,
		    const u8 *from, size_t size)
{
	double best = 0;

	for (int try = 0; try < TRIES; try++) {
		double start = seconds(), rate;

		for (size_t done = 0; done < COLD; done += PIECE)
			copy(to + done % size, from + done % size);
		rate = COLD / (seconds() - start) / 1e9;
		best = rate > best ? rate : best;
	}
	return best;
}

static void report(const char *name, void (*copy)(void *to, const void *from))
{
	u8 *from = memset(expect_ptr(malloc(COLD)), 1, COLD);
	u8 *to = memset(expect_ptr(malloc(COLD)), 2, COLD);

	printf("# %-14s %5.1f GB/s hot,", name, speed(copy, to, from, PIECE));
	printf(" %5.1f cold\n", speed(copy, to, from, COLD));
	free(to);
	free(from);
}

int main(void)
{
	report("memcpy", plain);
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2") &&
	    __builtin_cpu_supports("vpclmulqdq"))
		report("copy with CRC", with_crc);
#endif
	return 0;
}
