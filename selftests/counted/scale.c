// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Many idle connections, and one busy one beside a quiet one. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/cm/crowd.h"
#include "lib/kernel.h"

#define CONNECTIONS 10000
#define STRETCH 1000
#define MOST_BYTES_PER_END (32 << 10)
#define FLOOD_DEPTH 64
#define LONGEST_DELAY_MS 250

static int open_files(void)
{
	struct dirent **names;

	return scandir("/proc/self/fd", &names, NULL, NULL);
}

static void test_many(void)
{
	struct pair first = pair_connect(NULL), *pairs;
	long memory = kernel_used_memory(), pinned, bytes;
	int64_t took[CONNECTIONS / STRETCH];
	int files = open_files();

	allow_seconds(1800);
	pairs = expect_ptr(calloc(CONNECTIONS, sizeof(*pairs)));
	for (size_t stretch = 0; stretch < ARRAY_SIZE(took); stretch++) {
		int64_t start = now_ms();

		for (int i = 0; i < STRETCH; i++)
			pairs[stretch * STRETCH + i] = add_connection(&first);
		took[stretch] = now_ms() - start;
	}
	for (int i = 0; i < CONNECTIONS; i += 50)
		end_greet(pairs[i].client, pairs[i].server);

	pinned = kernel_figure("/proc/self/status", "VmPin:") * 1024 /
		 (2 * CONNECTIONS);
	bytes = (kernel_used_memory() - memory) * 1024 / (2 * CONNECTIONS);
	note("each end takes %ld bytes of the kernel's, and pins %ld of its own",
	     bytes, pinned);
	note("the first thousand took %jd ms, and the last %jd ms",
	     (intmax_t)took[0], (intmax_t)took[ARRAY_SIZE(took) - 1]);
	expect_between(bytes + pinned, 1, MOST_BYTES_PER_END);
	for (size_t stretch = 1; stretch < ARRAY_SIZE(took); stretch++)
		expect_between(took[stretch], 1, took[0] * 5 / 4);
	expect_eq(open_files(), files);
}

/* Reads, so that the kernel's workers and softirqs carry the load. */
static void flood(volatile unsigned long *done)
{
	struct end_options deep = { .ord = FLOOD_DEPTH, .ird = FLOOD_DEPTH };
	struct pair pair = pair_connect(
		&(struct pair_options){ .client = deep, .server = deep });
	struct buffer *source = buffer_with(pair.server, test_arg(), 1);
	struct buffer *sink = buffer_new(pair.client, test_arg());

	for (int i = 0; i < FLOOD_DEPTH; i++)
		post_read(pair.client, sink, source, IBV_SEND_SIGNALED);
	for (;;) {
		expect_done(pair.client, sink, IBV_WC_RDMA_READ);
		post_read(pair.client, sink, source, IBV_SEND_SIGNALED);
		++*done;
	}
}

/* On one CPU, so that a softirq or worker that does not let go would show. */
static void test_flood(void)
{
	volatile unsigned long *done = mmap(NULL, sizeof(*done),
					    PROT_READ | PROT_WRITE,
					    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int64_t worst = 0;
	struct pair quiet;

	allow_seconds(600);
	pin_to_cpu(0);
	if (!fork_tied())
		flood(done);
	quiet = pair_connect(NULL);
	while (!*done)
		usleep(1000);
	for (int round = 0; round < 20; round++) {
		int64_t start = now_ms();
		unsigned long before = *done;

		end_greet(quiet.client, quiet.server);
		end_greet(quiet.server, quiet.client);
		worst = now_ms() - start > worst ? now_ms() - start : worst;
		while (*done == before)
			usleep(1000);
	}
	note("the slowest round trip took %jd ms, beside %lu Reads",
	     (intmax_t)worst, *done);
	expect_between(worst, 0, LONGEST_DELAY_MS);
}

static const struct test_case cases[] = {
	{ "flood/large", test_flood, 16 << 20 },
	{ "flood/tiny", test_flood, 1 },
	{ "ten-thousand", test_many, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
