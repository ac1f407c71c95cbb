/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* MPA's request and reply: RFC 5044 section 7.1 and RFC 6581 section 9. */
#ifndef SELFTESTS_PEER_START_H
#define SELFTESTS_PEER_START_H

#include <stddef.h>
#include <stdint.h>

#define REQUEST_KEY "MPA ID Req Frame"
#define REPLY_KEY "MPA ID Rep Frame"

#define START_MARKERS 0x80
#define START_CRC 0x40
#define START_REJECT 0x20
#define START_ENHANCED 0x10
#define START_RESERVED 0x0f

/* The control flags A to D, where they lie in the enhanced word. */
#define PEER_TO_PEER 0x80000000U
#define RTR_SEND 0x40000000U
#define RTR_WRITE 0x8000U
#define RTR_READ 0x4000U
#define RTR_ANY (RTR_SEND | RTR_WRITE | RTR_READ)
/* As an IRD or ORD: the application sees to the depths. */
#define DEPTH_UNTOLD 0x3fff

/* More than is legal. */
#define START_ROOM 1024

struct start {
	const char *key;
	uint8_t flags;
	uint8_t revision;
	/* The enhanced word, which is there if START_ENHANCED is set. */
	uint32_t control;
	uint16_t ird, ord;
	size_t private_size; /* without that word */
	uint8_t private_data[START_ROOM - 24];

	int length_error; /* added to PD_Length */
};

/* Returns the size. @bytes needs START_ROOM. */
size_t start_encode(const struct start *start, uint8_t *bytes);
/* Fails the case unless the frame is well formed and has this @key. */
struct start start_receive(int fd, const char *key);
/* What its PD_Length should be. */
size_t start_pd_length(const struct start *start);

#endif /* SELFTESTS_PEER_START_H */
