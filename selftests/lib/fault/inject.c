// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inject.h"
#include "lib/kernel.h"
#include "lib/ktap.h"

static const char *path_of(const char *allocator, const char *knob)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/kernel/debug/%s/%s", allocator,
		 knob);
	return path;
}

bool inject_possible(const char *allocator)
{
	return !access(path_of(allocator, "require-start"), W_OK);
}

void inject_set(const char *allocator, const char *knob, long value)
{
	FILE *file = expect_ptr(fopen(path_of(allocator, knob), "w"));

	fprintf(file, "%lu\n", (unsigned long)value);
	expect_ok(fclose(file));
}

long inject_get(const char *allocator, const char *knob)
{
	return kernel_figure(path_of(allocator, knob), "");
}

static void find_module(unsigned long *start, unsigned long *end)
{
	FILE *symbols = expect_ptr(fopen("/proc/kallsyms", "r"));
	char line[512];

	*start = ULONG_MAX;
	*end = 0;
	while (fgets(line, sizeof(line), symbols)) {
		char *rest;
		unsigned long address = strtoul(line, &rest, 16);

		if (!strstr(rest, "[weft]") ||
		    (rest[1] != 't' && rest[1] != 'T'))
			continue;
		*start = address < *start ? address : *start;
		*end = address > *end ? address : *end;
	}
	fclose(symbols);
	expect(*start < *end);
}

static void stop_injecting(const void *allocator)
{
	inject_set(allocator, "probability", 0);
}

void inject_aim(const char *allocator)
{
	unsigned long start, end;
	static bool deferred;

	find_module(&start, &end);
	inject_set(allocator, "require-start", start);
	inject_set(allocator, "require-end", end);
	inject_set(allocator, "stacktrace-depth", 32);
	inject_set(allocator, "ignore-gfp-wait", 0);
	inject_set(allocator, "verbose", 0);
	if (!strcmp(allocator, "fail_page_alloc"))
		inject_set(allocator, "min-order", 0);
	if (!deferred)
		defer(stop_injecting, allocator, strlen(allocator) + 1);
	deferred = true;
}
