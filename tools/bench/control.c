// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The TCP connection that steers a run. It is silent while the clock runs. */
#include <endian.h>
#include <string.h>

#include "bench.h"

/* "weftben", and a version that any change to the protocol raises. */
#define GREETING 0x7765667462656e01
#define READY 0x7265616479

#define PLAN_WORDS (sizeof(struct plan) / sizeof(uint64_t))

void control_put(struct run *run, uint64_t word)
{
	word = htobe64(word);
	net_send(run->control, &word, sizeof(word), false);
}

uint64_t control_get(struct run *run)
{
	uint64_t word;

	net_receive(run->control, &word, sizeof(word), false);
	return be64toh(word);
}

static void control_expect(struct run *run, uint64_t word)
{
	if (control_get(run) != word)
		errx(EXIT_FAILURE,
		     "the peer is not this version of weft-bench");
}

void control_put_plan(struct run *run)
{
	uint64_t words[PLAN_WORDS];

	memcpy(words, &run->plan, sizeof(words));
	control_put(run, GREETING);
	for (size_t i = 0; i < PLAN_WORDS; i++)
		control_put(run, words[i]);
}

void control_get_plan(struct run *run)
{
	uint64_t words[PLAN_WORDS];

	control_expect(run, GREETING);
	for (size_t i = 0; i < PLAN_WORDS; i++)
		words[i] = control_get(run);
	memcpy(&run->plan, words, sizeof(words));
}

/* The client waits here until the server has come this far. */
void control_server_ready(struct run *run)
{
	if (run->side == SERVER)
		control_put(run, READY);
	else
		control_expect(run, READY);
}

/* Each end waits for the other. The client is the last to leave. */
void control_barrier(struct run *run)
{
	if (run->side == CLIENT)
		control_put(run, READY);
	else
		control_expect(run, READY);
	control_server_ready(run);
}
