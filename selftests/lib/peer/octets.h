/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Big-endian fields of any width, written or read one after another. */
#ifndef SELFTESTS_PEER_OCTETS_H
#define SELFTESTS_PEER_OCTETS_H

#include <stdint.h>

static inline void push(uint8_t **at, int width, uint64_t value)
{
	while (width--)
		*(*at)++ = value >> 8 * width;
}

static inline uint64_t pull(const uint8_t **at, int width)
{
	uint64_t value = 0;

	while (width--)
		value = value << 8 | *(*at)++;
	return value;
}

#endif /* SELFTESTS_PEER_OCTETS_H */
