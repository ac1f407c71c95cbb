// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The steps of a run, which are the same at both ends, and its result. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define PLAN_TIMEOUT 30

static uint64_t run_phase(struct run *run, uint64_t count)
{
	const struct transport *transport = run->test->transport;
	uint64_t start, elapsed;

	run->phase++;
	run->count = count;
	slots_reset(run);
	if (transport->prepare)
		transport->prepare(run);
	control_barrier(run);

	start = clock_read(&run->method);
	transport->drive(run);
	elapsed = clock_read(&run->method) - start;

	/* On a shared CPU, an early check would run on the client's clock. */
	control_barrier(run);
	slots_verify(run);
	return elapsed;
}

/* Returns the timed phase's nanoseconds, once both ends have checked it. */
static uint64_t run_plan(struct run *run)
{
	const struct transport *transport;
	uint64_t elapsed;

	run->test = &tests[run->plan.test];
	run->server = net_server_address(run->control, run->side);
	transport = run->test->transport;

	watchdog_start(run->control, run->method.timeout);
	slots_create(run);
	transport->open(run);
	if (run->plan.warm_up)
		run_phase(run, run->plan.warm_up);
	if (run->method.percentile)
		run->arrivals = allocate(run->plan.count,
					 sizeof(*run->arrivals));
	elapsed = run_phase(run, run->plan.count);
	watchdog_stop();

	control_barrier(run);
	if (transport->close)
		transport->close(run);
	return elapsed;
}

static void report(const struct run *run, uint64_t elapsed)
{
	const struct plan *plan = &run->plan;
	uint64_t messages = plan->count * plan->connections;
	double rate = messages * 1e9 / elapsed;

	printf("test=%s device=%s size=%" PRIu64 " depth=%" PRIu64,
	       run->test->name, run->device, plan->size, plan->depth);
	printf(" connections=%" PRIu64 " messages=%" PRIu64, plan->connections,
	       messages);
	printf(" ns_per_message=%.0f messages_per_s=%.1f mbit_per_s=%.2f",
	       1e9 / rate, rate, rate * plan->size * 8 / 1e6);
	if (run->arrivals)
		printf(" p99_ns=%" PRIu64,
		       clock_percentile(run->arrivals, plan->count));
	putchar('\n');
}

void run_client(const struct plan *plan, const char *host, uint16_t port,
		const struct method *method)
{
	struct run run = { .plan = *plan, .side = CLIENT, .method = *method };

	run.control = net_open(host, port, CLIENT);
	control_put_plan(&run);
	report(&run, run_plan(&run));
}

static void serve(int control)
{
	struct run run = { .side = SERVER, .control = control };

	watchdog_start(control, PLAN_TIMEOUT);
	control_get_plan(&run);
	watchdog_stop();
	plan_check(&run.plan);
	/* It cannot see Writes or Reads go by, so the client judges stalls. */
	run_plan(&run);
}

/* A process for each run lets any error simply end it. */
static int serve_next(int listener)
{
	int control = net_accept(listener);
	pid_t child = must(fork(), "fork");
	int status;

	if (!child) {
		close(listener);
		serve(control);
		exit(EXIT_SUCCESS);
	}
	close(control);
	must(waitpid(child, &status, 0), "waitpid");
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

int run_server(const char *host, uint16_t port, bool once)
{
	int listener = net_open(host, port, SERVER);

	if (once)
		return serve_next(listener);
	for (;;)
		serve_next(listener);
}
