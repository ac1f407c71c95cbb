// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/kernel.h"
#include "model.h"

/* What exercise() sends each way, at the least. */
#define EXERCISE_BYTES 20000

struct knob {
	char path[128];
	long value;
};

enum host t3_host(void)
{
	return *(char *)expect_ptr(getenv("t3_end")) == 'a' ? HOST_A : HOST_B;
}

enum host far_host(void)
{
	return t3_host() == HOST_A ? HOST_B : HOST_A;
}

struct end *t3_end(const struct pair *pair)
{
	return t3_host() == HOST_A ? pair->client : pair->server;
}

struct end *far_end(const struct pair *pair)
{
	return t3_host() == HOST_A ? pair->server : pair->client;
}

static struct knob knob_named(const char *name, long value)
{
	struct knob knob = { .value = value };

	snprintf(knob.path, sizeof(knob.path), "%s/%s",
		 (char *)expect_ptr(getenv("t3_dir")), name);
	return knob;
}

long model_count(const char *name)
{
	struct knob knob = knob_named(name, 0);

	return kernel_number(knob.path);
}

void await_count(const char *name, long wanted)
{
	int64_t deadline = now_ms() + PATIENCE_MS;

	while (model_count(name) != wanted && now_ms() < deadline)
		sleep_ms(20);
	check_eq(HERE, name, model_count(name), wanted);
}

static void turn(const void *data)
{
	const struct knob *knob = data;
	FILE *file = expect_ptr(fopen(knob->path, "we"));

	fprintf(file, "%ld\n", knob->value);
	expect_ok(fclose(file));
}

void model_set(const char *name, long value)
{
	struct knob knob = knob_named(name, model_count(name));

	defer(turn, &knob, sizeof(knob));
	knob.value = value;
	turn(&knob);
}

void model_plug(bool plugged)
{
	if (!plugged)
		host_defer(t3_host(), "echo reset >$t3_dir/command");
	host_run(t3_host(), "echo %s >$t3_dir/command",
		 plugged ? "plug" : "unplug");
}

void expect_transport(const struct end *end, const char *name)
{
	const char *all = host_output(end->host,
				      "exec rdma -dd resource show qp link %s",
				      host_link(end->host));
	const char *line;
	char key[32];

	snprintf(key, sizeof(key), " lqpn %u ", end->qp->qp_num);
	line = strstr(all, key);
	line = line ? strstr(line, "transport ") : NULL;
	if (!line || sscanf(line, "transport %31s", key) != 1 ||
	    strcmp(key, name))
		fail("QP %u is not on %s in: %s", end->qp->qp_num, name, all);
}

static void expect_carried(struct pair *pair, long least, long most)
{
	long sent = model_count("tx_bytes"), received = model_count("rx_bytes");

	exercise(pair);
	expect_between(model_count("tx_bytes") - sent, least, most);
	expect_between(model_count("rx_bytes") - received, least, most);
}

void expect_offloaded(struct pair *pair)
{
	expect_transport(t3_end(pair), "t3");
	expect_carried(pair, EXERCISE_BYTES, 2 * EXERCISE_BYTES);
}

void expect_on_socket(struct pair *pair)
{
	expect_transport(t3_end(pair), "socket");
	/* Another connection may have a few bytes on their way. */
	expect_carried(pair, 0, 100);
}

struct pair connect_to(struct end *listener)
{
	struct pair pair = request(listener, NULL);

	accept_request(&pair, NULL);
	return pair;
}
