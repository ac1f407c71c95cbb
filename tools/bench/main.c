// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* weft-bench: the cost of RDMA and plain TCP messages, measured alike. */
#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "bench.h"

#define UNSET UINT64_MAX

struct options {
	struct plan plan;
	uint64_t port;
	struct method method;
	bool server;
	bool once;
	bool for_client; /* an option was given that only a client takes */
};

static const char usage[] =
	"Usage: weft-bench --server [--once] [--port N] [ADDRESS]\n"
	"       weft-bench [OPTION]... TEST HOST\n"
	"\n"
	"Measures RDMA on any device that rdma_cm can connect, and plain TCP.\n"
	"The data is checked, and the clock stops when all of it has arrived.\n"
	"The result is one line of NAME=VALUE pairs.\n"
	"\n"
	"Both ends:\n"
	"  -p, --port N         use ports N and N+1 (default 7474)\n"
	"  -h, --help           show this text\n"
	"Server, which allocates what any client asks for:\n"
	"  -S, --server         serve clients, one at a time\n"
	"  -1, --once           exit after the first, with its status\n"
	"Client:\n"
	"  -s, --size N         bytes per message (64K; round trips 64)\n"
	"  -n, --count N        timed messages per connection (1000)\n"
	"  -w, --warm-up N      untimed ones before them (a quarter as many)\n"
	"  -d, --depth N        requests outstanding per connection (32)\n"
	"  -c, --connections N  QPs or sockets (1)\n"
	"  -b, --busy-poll      spin at both ends instead of sleeping\n"
	"  -t, --timeout N      give up after N idle seconds (30; 0 never)\n"
	"  -C, --clock FILE     read nanoseconds, such as of CPU time, from FILE\n"
	"  -P, --percentile     also give the round trips' 99th percentile\n"
	"Numbers may end in K, M or G, for powers of 1024.\n"
	"\n"
	"Tests:\n";

static const struct option long_options[] = {
	{ "port", required_argument, NULL, 'p' },
	{ "help", no_argument, NULL, 'h' },
	{ "server", no_argument, NULL, 'S' },
	{ "once", no_argument, NULL, '1' },
	{ "size", required_argument, NULL, 's' },
	{ "count", required_argument, NULL, 'n' },
	{ "warm-up", required_argument, NULL, 'w' },
	{ "depth", required_argument, NULL, 'd' },
	{ "connections", required_argument, NULL, 'c' },
	{ "busy-poll", no_argument, NULL, 'b' },
	{ "timeout", required_argument, NULL, 't' },
	{ "clock", required_argument, NULL, 'C' },
	{ "percentile", no_argument, NULL, 'P' },
	{}
};

static void show_help(void)
{
	fputs(usage, stdout);
	for (size_t i = 0; i < test_count; i++)
		printf("  %-20s %s\n", tests[i].name, tests[i].summary);
	exit(EXIT_SUCCESS);
}

static uint64_t parse_number(const char *name, const char *text)
{
	static const char suffixes[] = "KMG";
	const char *suffix;
	uint64_t value;
	int shift = 0;
	char *end;

	value = strtoull(text, &end, 10);
	suffix = *end ? strchr(suffixes, toupper((unsigned char)*end)) : NULL;
	if (suffix) {
		shift = 10 * (suffix - suffixes + 1);
		end++;
	}
	if (!isdigit((unsigned char)*text) || *end)
		errx(EXIT_USAGE, "%s takes a number, not '%s'", name, text);
	if (value > UINT32_MAX >> shift)
		errx(EXIT_USAGE, "%s %s is too large", name, text);
	return value << shift;
}

static void parse_option(struct options *options, int letter)
{
	struct plan *plan = &options->plan;

	options->for_client |= !strchr("pS1", letter);
	switch (letter) {
	case 'p':
		options->port = parse_number("--port", optarg);
		break;
	case 'h':
		show_help();
		break;
	case 'S':
		options->server = true;
		break;
	case '1':
		options->once = true;
		break;
	case 's':
		plan->size = parse_number("--size", optarg);
		break;
	case 'n':
		plan->count = parse_number("--count", optarg);
		break;
	case 'w':
		plan->warm_up = parse_number("--warm-up", optarg);
		break;
	case 'd':
		plan->depth = parse_number("--depth", optarg);
		break;
	case 'c':
		plan->connections = parse_number("--connections", optarg);
		break;
	case 'b':
		plan->busy_poll = true;
		break;
	case 't':
		options->method.timeout = parse_number("--timeout", optarg);
		break;
	case 'C':
		options->method.clock = optarg;
		break;
	case 'P':
		options->method.percentile = true;
		break;
	default:
		errx(EXIT_USAGE, "see --help");
	}
}

static size_t find_test(const char *name)
{
	for (size_t i = 0; i < test_count; i++)
		if (!strcmp(tests[i].name, name))
			return i;
	errx(EXIT_USAGE, "there is no test '%s'; see --help", name);
}

static int client_main(struct options *options, int argc, char **argv)
{
	struct plan *plan = &options->plan;

	if (options->once)
		errx(EXIT_USAGE, "--once goes with --server");
	if (argc != 2)
		errx(EXIT_USAGE, "name a test and a host; see --help");
	plan->test = find_test(argv[0]);
	if (plan->size == UNSET)
		plan->size = tests[plan->test].default_size;
	if (plan->warm_up == UNSET)
		plan->warm_up = div_round_up(plan->count, 4);
	plan_check(plan);
	if (options->method.percentile &&
	    (~tests[plan->test].traffic & (TO_SERVER | TO_CLIENT) ||
	     plan->connections > 1 || plan->count < 2))
		errx(EXIT_USAGE,
		     "--percentile needs several round trips on one connection");
	run_client(plan, argv[1], options->port, &options->method);
	return EXIT_SUCCESS;
}

static int server_main(const struct options *options, int argc, char **argv)
{
	if (options->for_client)
		errx(EXIT_USAGE, "a server takes only --once and --port");
	if (argc > 1)
		errx(EXIT_USAGE, "a server listens on one address, or on all");
	return run_server(argv[0], options->port, options->once);
}

/* The usual soft limit would stop the TCP tests near 1,000 connections. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	must(getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
	limit.rlim_cur = limit.rlim_max;
	must(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

int main(int argc, char **argv)
{
	struct options options = {
		.plan.size = UNSET,
		.plan.count = 1000,
		.plan.warm_up = UNSET,
		.plan.depth = 32,
		.plan.connections = 1,
		.port = 7474,
		.method.timeout = 30,
	};
	int letter;

	setlinebuf(stderr);
	while ((letter = getopt_long(argc, argv, "p:hS1s:n:w:d:c:bt:C:P",
				     long_options, NULL)) != -1)
		parse_option(&options, letter);
	if (!options.port || options.port >= UINT16_MAX)
		errx(EXIT_USAGE, "--port must be from 1 to %d", UINT16_MAX - 1);

	raise_file_limit();
	if (options.server)
		return server_main(&options, argc - optind, argv + optind);
	return client_main(&options, argc - optind, argv + optind);
}
