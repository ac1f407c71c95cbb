// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Ends the process if the peer goes or the run stalls. Timeouts on the waits
 * themselves would add system calls to what is being measured.
 */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "bench.h"

enum {
	WATCH_STOP,
	WATCH_PEER,
	WATCH_COUNT
};

static struct pollfd watched[WATCH_COUNT];
static unsigned int idle_limit;
static pthread_t thread;
static atomic_bool fed;

/* One write, and no exit handlers: the main thread may be failing as well. */
static void give_up(const char *why)
{
	dprintf(STDERR_FILENO, "weft-bench: %s\n", why);
	_exit(EXIT_FAILURE);
}

static void *watch(void *unused)
{
	unsigned int idle = 0;

	while (poll(watched, WATCH_COUNT, idle_limit ? 1000 : -1) <= 0) {
		idle = atomic_exchange(&fed, false) ? 0 : idle + 1;
		if (idle_limit && idle >= idle_limit)
			give_up("timed out with no progress");
	}
	if (!watched[WATCH_STOP].revents)
		give_up("the peer has gone; see its output");
	return unused;
}

void watchdog_start(int control, unsigned int timeout)
{
	int error;

	watched[WATCH_STOP].fd = must(eventfd(0, EFD_CLOEXEC), "eventfd");
	watched[WATCH_STOP].events = POLLIN;
	watched[WATCH_PEER].fd = control;
	watched[WATCH_PEER].events = POLLRDHUP;
	idle_limit = timeout;
	error = pthread_create(&thread, NULL, watch, NULL);
	if (error)
		errx(EXIT_FAILURE, "pthread_create: %s", strerror(error));
}

void watchdog_feed(void)
{
	atomic_store_explicit(&fed, true, memory_order_relaxed);
}

void watchdog_stop(void)
{
	must(eventfd_write(watched[WATCH_STOP].fd, 1), "eventfd_write");
	pthread_join(thread, NULL);
	close(watched[WATCH_STOP].fd);
}
