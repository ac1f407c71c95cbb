// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reading the time, and the tail of the round trips' times. */
#include <stdio.h>
#include <time.h>

#include "bench.h"

uint64_t clock_read(const struct method *method)
{
	struct timespec now;
	char text[32], *end;
	uint64_t reading;
	FILE *file;

	if (!method->clock) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		return now.tv_sec * 1000000000ULL + now.tv_nsec;
	}
	file = must_have(fopen(method->clock, "re"), method->clock);
	if (!fgets(text, sizeof(text), file))
		*text = '\0';
	fclose(file);
	reading = strtoull(text, &end, 10);
	if (end == text)
		errx(EXIT_FAILURE, "%s does not start with a number",
		     method->clock);
	return reading;
}

static int compare(const void *one, const void *other)
{
	uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;

	return (a > b) - (a < b);
}

/* Returns the 99th percentile of the gaps between @arrivals, which it overwrites. */
uint64_t clock_percentile(uint64_t *arrivals, uint64_t count)
{
	for (uint64_t i = 0; i + 1 < count; i++)
		arrivals[i] = arrivals[i + 1] - arrivals[i];
	qsort(arrivals, count - 1, sizeof(*arrivals), compare);
	return arrivals[(count - 1) * 99 / 100];
}
