// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "octets.h"
#include "sock.h"
#include "start.h"

#define KEY_SIZE 16
#define MOST_PRIVATE 512

size_t start_pd_length(const struct start *start)
{
	return start->private_size + (start->flags & START_ENHANCED ? 4 : 0);
}

size_t start_encode(const struct start *start, uint8_t *bytes)
{
	uint8_t *at = mempcpy(bytes, start->key, KEY_SIZE);

	push(&at, 1, start->flags);
	push(&at, 1, start->revision);
	push(&at, 2, start_pd_length(start) + start->length_error);
	if (start->flags & START_ENHANCED)
		push(&at, 4, start->control | start->ird << 16 | start->ord);
	at = mempcpy(at, start->private_data, start->private_size);
	return at - bytes;
}

static uint32_t receive_field(int fd, int width)
{
	uint8_t bytes[4];
	const uint8_t *at = bytes;

	sock_receive(fd, bytes, width);
	return pull(&at, width);
}

static void receive_enhanced_word(int fd, struct start *start)
{
	uint32_t word;

	expect_eq(start->revision, 2);
	expect(start->private_size >= 4);
	start->private_size -= 4;
	word = receive_field(fd, 4);
	start->control = word & (PEER_TO_PEER | RTR_ANY);
	start->ird = word >> 16 & DEPTH_UNTOLD;
	start->ord = word & DEPTH_UNTOLD;
}

struct start start_receive(int fd, const char *key)
{
	struct start start = { .key = key };
	char got[KEY_SIZE];

	sock_receive(fd, got, sizeof(got));
	if (memcmp(got, key, sizeof(got)))
		fail("'%.16s' came in place of '%s'", got, key);
	start.flags = receive_field(fd, 1);
	start.revision = receive_field(fd, 1);
	start.private_size = receive_field(fd, 2);
	expect_eq(start.flags & START_RESERVED, 0);
	expect_between(start.private_size, 0, MOST_PRIVATE);
	if (start.flags & START_ENHANCED)
		receive_enhanced_word(fd, &start);
	sock_receive(fd, start.private_data, start.private_size);
	return start;
}
