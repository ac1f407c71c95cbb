// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Waiting, but never for ever. */
#include <errno.h>
#include <poll.h>
#include <time.h>

#include "ktap.h"

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

bool readable_by(int fd, int64_t deadline)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN };
	int ready;

	do {
		int64_t left = deadline - now_ms();

		ready = poll(&watched, 1, left > 0 ? left : 0);
	} while (ready < 0 && errno == EINTR);
	expect_ok(ready < 0 ? -1 : 0);
	return ready;
}
