// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Idle connections, with the default settings, stay up for five minutes. */
#include "lib/cm/crowd.h"

#define IDLE_MS (5 * 60 * 1000)

/* All the ends of one side report to one channel. */
static void test_idle(void)
{
	struct pair first = pair_connect(NULL), last = first;

	allow_seconds(1800);
	for (int i = 1; i < test_arg(); i++) {
		doing("connection %d", i);
		last = add_connection(&first);
		end_greet(last.client, last.server);
	}
	if (test_arg() == 1000) {
		host_netem(HOST_A, "loss 2%");
		host_netem(HOST_B, "loss 2%");
	}
	doing("waiting");
	expect(!wait_cm_event(first.client, IDLE_MS));
	expect(!wait_cm_event(first.listener, 0));
	end_greet(first.client, first.server);
	end_greet(last.server, last.client);
}

static const struct test_case cases[] = {
	{ "clean", test_idle, 10000 },
	{ "lossy", test_idle, 1000 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
