// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* docs/interop.md says how well each of these is known. */
#include "profile.h"

#define ALL_ONES { 1, 1, 0, 1, 1 }

/* clang-format off */

#define T3(_name, _quirks) {						\
	.name = _name, .revision = 1, .flags = START_CRC,		\
	.ird = 8, .ord = 8, .most_private = 256,			\
	.quirks = _quirks, .rtr_read = ALL_ONES,			\
}

#define T4(_name, _flags) {						\
	.name = _name, .revision = 2, .flags = _flags, .rtr = RTR_READ,	\
	.ird = 32, .ord = 32, .most_private = 256, .mss = 1456,		\
	.quirks = RETRIES | IMPOSES_RTR | SENDS_EARLY_READ |		\
		  AWAITS_EARLY_READ | BARE_TCP | HAS_IMMEDIATE,		\
	.rtr_read = ALL_ONES,						\
}

#define INTEL(_name, _ird, _ord) {					\
	.name = _name, .revision = 2, .flags = START_CRC,		\
	.rtr = RTR_READ | RTR_WRITE,					\
	.ird = _ird, .ord = _ord, .most_private = 512,			\
	.quirks = RETRIES | NEEDS_RTR | NEEDS_ONE_SEGMENT |		\
		  REPLIES_FULL_IRD | SENDS_EARLY_READ | BARE_TCP |	\
		  HAS_IMMEDIATE,					\
	.rtr_read = { .sink_stag = 0xabcd, .source_stag = 0x1234 },	\
}

const struct profile profiles[MODELS] = {
	[MODEL_RFC] = {
		.name = "rfc", .revision = 2, .flags = START_CRC,
		.rtr = RTR_ANY, .ird = 16, .ord = 16, .most_private = 512,
		.quirks = HAS_IMMEDIATE | HAS_ATOMICS, .rtr_read = ALL_ONES,
	},
	[MODEL_T3] = T3("t3", 0),
	[MODEL_T3_PEER2PEER] = T3("t3-peer2peer",
				  SENDS_EARLY_READ | AWAITS_EARLY_READ),
	[MODEL_T4] = T4("t4", START_CRC),
	[MODEL_T4_MARKERS] = T4("t4-markers", START_CRC | START_MARKERS),
	[MODEL_X722] = INTEL("x722", 63, 127),
	[MODEL_E810] = INTEL("e810", 127, 255),
	/* Its RTR's STags are unknown, so these are the least convenient. */
	[MODEL_MARVELL] = {
		.name = "marvell", .revision = 2, .flags = START_CRC,
		.rtr = RTR_ANY, .ird = 32, .ord = 32, .most_private = 512,
		.mss = 4120, .quirks = REPLIES_ALL_RTR | NO_MARKERS,
		.rtr_read = { .source_stag = UINT32_MAX },
	},
	[MODEL_NETEFFECT] = {
		.name = "neteffect", .revision = 2, .flags = START_CRC,
		.rtr = RTR_ANY, .ird = 64, .ord = 127, .most_private = 512,
		.quirks = RETRIES | NEEDS_RTR | NEEDS_ONE_SEGMENT |
			  REPLIES_SEND_TOO | SENDS_EARLY_READ | NO_MARKERS,
		.rtr_read = { 1, 0, 0, 1, 1 },
	},
	[MODEL_WINDOWS] = {
		.name = "windows", .revision = 1, .flags = START_CRC,
		.ird = 16, .ord = 16, .most_private = 256,
		.quirks = SENDS_EARLY_READ | SMB_DEPTHS, .rtr_read = ALL_ONES,
	},
};

/* clang-format on */
