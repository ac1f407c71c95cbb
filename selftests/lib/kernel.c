// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel.h"
#include "ktap.h"

/* A key may come several times, and its figures are then added. */
long kernel_figure(const char *path, const char *key)
{
	FILE *file = expect_ptr(fopen(path, "r"));
	bool found = false;
	char line[256];
	long sum = 0;

	while (fgets(line, sizeof(line), file)) {
		const char *text = line + strspn(line, " ");

		if (strncmp(text, key, strlen(key)))
			continue;
		sum += strtol(text + strlen(key), NULL, 10);
		found = true;
	}
	fclose(file);
	if (!found)
		fail("%s has no %s", path, key);
	return sum;
}

long kernel_free_memory(void)
{
	return kernel_figure("/proc/meminfo", "MemFree:") +
	       kernel_figure("/proc/zoneinfo", "count:") *
		       (getpagesize() / 1024);
}

long kernel_used_memory(void)
{
	return -kernel_free_memory() -
	       kernel_figure("/proc/meminfo", "Cached:") -
	       kernel_figure("/proc/meminfo", "AnonPages:");
}

void pin_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	expect_ok(sched_setaffinity(0, sizeof(set), &set));
}

long kernel_number(const char *path)
{
	FILE *file = fopen(path, "re");
	long number;

	if (!file || fscanf(file, "%ld", &number) != 1)
		fail("cannot read a number from %s", path);
	fclose(file);
	return number;
}
