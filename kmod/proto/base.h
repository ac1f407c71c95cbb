/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the protocol code needs from its surroundings. It is also built in user
 * space, for the unit tests, the fuzzers and weftctl.
 */
#ifndef WEFT_PROTO_BASE_H
#define WEFT_PROTO_BASE_H

#include <linux/types.h>
#include <asm/byteorder.h>

#ifdef __KERNEL__
#include <linux/crc32c.h>
#include <linux/kernel.h>
#include <linux/string.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif
#define BIT(n) (1UL << (n))

static inline u32 crc32c(u32 crc, const void *data, size_t length)
{
	static const u32 nibbles[16] = {
		0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1,
		0x417b1dbc, 0x5125dad3, 0x61c69362, 0x7198540d,
		0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
		0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75,
	};

	for (const u8 *byte = data; length--; byte++) {
		crc ^= *byte;
		crc = crc >> 4 ^ nibbles[crc & 15];
		crc = crc >> 4 ^ nibbles[crc & 15];
	}
	return crc;
}
#endif

static inline u32 weft_min(u32 a, u32 b)
{
	return a < b ? a : b;
}

static inline u32 weft_max(u32 a, u32 b)
{
	return a > b ? a : b;
}

/* Network byte order, at any alignment. */

static inline u16 weft_get16(const u8 *at)
{
	__be16 value;

	__builtin_memcpy(&value, at, sizeof(value));
	return __be16_to_cpu(value);
}

static inline u32 weft_get32(const u8 *at)
{
	__be32 value;

	__builtin_memcpy(&value, at, sizeof(value));
	return __be32_to_cpu(value);
}

static inline u64 weft_get64(const u8 *at)
{
	__be64 value;

	__builtin_memcpy(&value, at, sizeof(value));
	return __be64_to_cpu(value);
}

static inline void weft_put16(u8 *at, u16 value)
{
	__builtin_memcpy(at, &(__be16){ __cpu_to_be16(value) }, sizeof(value));
}

static inline void weft_put32(u8 *at, u32 value)
{
	__builtin_memcpy(at, &(__be32){ __cpu_to_be32(value) }, sizeof(value));
}

static inline void weft_put64(u8 *at, u64 value)
{
	__builtin_memcpy(at, &(__be64){ __cpu_to_be64(value) }, sizeof(value));
}

#endif
