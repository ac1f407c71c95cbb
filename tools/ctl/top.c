// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each link's rates, from its counters. */
#include <dirent.h>
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "ctl.h"

static const struct {
	const char *key;
	const char *title;
	const char *counters[2];
} columns[] = {
	{ "sent_bytes", "TX B/s", { "sent_bytes" } },
	{ "received_bytes", "RX B/s", { "received_bytes" } },
	{ "sent_messages", "TX msg/s", { "sent_messages" } },
	{ "received_messages", "RX msg/s", { "received_messages" } },
	{ "connections", "conn/s", { "connects", "accepts" } },
	{ "failures", "fail/s", { "setup_failures", "connection_failures" } },
};

#define COLUMNS (sizeof(columns) / sizeof(*columns))

struct reading {
	char link[NAME_MAX + 1];
	uint64_t totals[COLUMNS];
};

struct sample {
	double seconds;
	struct reading *readings;
	size_t count;
};

static void add_reading(struct sample *sample, const char *link)
{
	struct reading *reading;

	sample->readings = grow(sample->readings, sample->count,
				sizeof(*reading));
	reading = &sample->readings[sample->count++];
	snprintf(reading->link, sizeof(reading->link), "%s", link);
	for (size_t i = 0; i < COLUMNS; i++)
		reading->totals[i] = get_counter(link, columns[i].counters[0]) +
				     get_counter(link, columns[i].counters[1]);
}

static struct sample take_sample(void)
{
	struct dirent **links = NULL;
	int count = scandir(DEVICES, &links, NULL, versionsort);
	struct sample sample = {};
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	sample.seconds = now.tv_sec + now.tv_nsec / 1e9;
	for (int i = 0; i < count; i++) {
		if (is_weft_link(links[i]->d_name))
			add_reading(&sample, links[i]->d_name);
		free(links[i]);
	}
	free((void *)links);
	return sample;
}

/* A link that is new, or has been replaced, counts from zero. */
static uint64_t increase(const struct sample *before, const struct reading *now,
			 size_t column)
{
	for (size_t i = 0; i < before->count; i++) {
		const struct reading *then = &before->readings[i];

		if (!strcmp(then->link, now->link) &&
		    then->totals[column] <= now->totals[column])
			return now->totals[column] - then->totals[column];
	}
	return now->totals[column];
}

static void print_rate(double rate)
{
	const char *unit = " kMGT";

	for (; rate >= 1000 && unit[1]; unit++)
		rate /= 1000;
	printf(" %9.1f%c", rate, *unit);
}

static void print_titles(void)
{
	if (isatty(STDOUT_FILENO))
		fputs("\033[H\033[J", stdout);
	printf("%-12s", "LINK");
	for (size_t i = 0; i < COLUMNS; i++)
		printf(" %10s", columns[i].title);
	putchar('\n');
}

static void report(const struct sample *before, const struct sample *after)
{
	double seconds = after->seconds - before->seconds;

	if (!json)
		print_titles();
	list_begin();
	for (size_t i = 0; i < after->count; i++) {
		const struct reading *reading = &after->readings[i];

		record_begin();
		if (json) {
			put_text("link", reading->link);
			put_number("interval_ms", seconds * 1000);
		} else {
			printf("%-12s", reading->link);
		}
		for (size_t column = 0; column < COLUMNS; column++) {
			uint64_t amount = increase(before, reading, column);

			if (json)
				put_number(columns[column].key, amount);
			else
				print_rate(amount / seconds);
		}
		record_end();
	}
	list_end();
	if (fflush(stdout))
		err(EXIT_FAILURE, "cannot write");
}

int cmd_top(char **args)
{
	unsigned int interval = 1, count = 0;
	struct sample before;

	while (*args) {
		if (take_keyword(&args, "interval"))
			interval = take_number(&args, "SECONDS", 3600);
		else if (take_keyword(&args, "count"))
			count = take_number(&args, "N", UINT_MAX);
		else
			take_nothing(args);
	}
	before = take_sample();
	for (unsigned int done = 0; !count || done < count; done++) {
		struct sample after;

		sleep(interval);
		after = take_sample();
		report(&before, &after);
		free(before.readings);
		before = after;
	}
	free(before.readings);
	return EXIT_SUCCESS;
}
