// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* weft-iplink: IP over RC connections, in the manner of IPoIB-CM. */
#include <arpa/inet.h>
#include <ctype.h>
#include <getopt.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#include "peer.h"
#include "receive.h"

#define EXIT_USAGE 2

struct config config = {
	.port = 7480,
	.idle_seconds = 60,
	.connections = 64,
	.threads = 2,
};

static const char usage[] =
	"Usage: weft-iplink [OPTION]... NETDEV INNER/LENGTH OUTER\n"
	"\n"
	"Creates NETDEV with the IPv4 address INNER, and carries its packets over\n"
	"RDMA from this host's address OUTER. A host has the same number in both\n"
	"subnets: given 10.0.0.1/24 192.0.2.1, 10.0.0.7 is sought at 192.0.2.7.\n"
	"\n"
	"  -p, --port N         the port of every host (default 7480)\n"
	"  -i, --idle N         close a connection after N idle seconds (60)\n"
	"  -c, --connections N  the most connections at a time (64)\n"
	"  -t, --threads N      forwarding threads (2)\n"
	"  -v, --verbose        report what happens to each connection\n"
	"  -h, --help           show this text\n";

static const struct option options[] = {
	{ "port", required_argument, NULL, 'p' },
	{ "idle", required_argument, NULL, 'i' },
	{ "connections", required_argument, NULL, 'c' },
	{ "threads", required_argument, NULL, 't' },
	{ "verbose", no_argument, NULL, 'v' },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static unsigned int parse_number(const char *name, const char *text,
				 unsigned int least, unsigned int most)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || value < least ||
	    value > most)
		errx(EXIT_USAGE, "%s takes a number from %u to %u, not '%s'",
		     name, least, most, text);
	return value;
}

static uint32_t parse_address(const char *text)
{
	struct in_addr parsed;

	if (inet_pton(AF_INET, text, &parsed) != 1)
		errx(EXIT_USAGE, "'%s' is not an IPv4 address", text);
	return ntohl(parsed.s_addr);
}

static void parse_option(int letter)
{
	switch (letter) {
	case 'p':
		config.port = parse_number("--port", optarg, 1, UINT16_MAX);
		break;
	case 'i':
		config.idle_seconds = parse_number("--idle", optarg, 1, 86400);
		break;
	case 'c':
		config.connections = parse_number("--connections", optarg, 1,
						  4096);
		break;
	case 't':
		config.threads = parse_number("--threads", optarg, 1,
					      MAX_THREADS);
		break;
	case 'v':
		config.verbose = true;
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		errx(EXIT_USAGE, "see --help");
	}
}

static void parse_addresses(char *inner, const char *outer)
{
	char *slash = strchr(inner, '/');
	uint32_t host;

	if (!slash)
		errx(EXIT_USAGE, "'%s' lacks a length, such as /24", inner);
	*slash = '\0';
	config.netmask = ~0U << (32 - parse_number("LENGTH", slash + 1, 8, 30));
	config.inner = parse_address(inner);
	config.outer = parse_address(outer);

	host = config.inner & ~config.netmask;
	if (!host || host == ~config.netmask)
		errx(EXIT_USAGE, "%s is not a host's address", inner);
	if (host != (config.outer & ~config.netmask))
		errx(EXIT_USAGE, "%s and %s differ in their host number", inner,
		     outer);
	if (config.inner == config.outer)
		errx(EXIT_USAGE, "INNER and OUTER need different subnets");
}

static void parse(int argc, char **argv)
{
	int letter;

	while ((letter = getopt_long(argc, argv, "p:i:c:t:vh", options,
				     NULL)) != -1)
		parse_option(letter);
	argv += optind;
	if (argc - optind != 3)
		errx(EXIT_USAGE, "needs NETDEV INNER/LENGTH OUTER; see --help");
	config.netdev = argv[0];
	if (!*config.netdev || strlen(config.netdev) >= IFNAMSIZ ||
	    strchr(config.netdev, '%'))
		errx(EXIT_USAGE, "'%s' is not a netdev's name", config.netdev);
	parse_addresses(argv[1], argv[2]);
	if (if_nametoindex(config.netdev))
		errx(EXIT_FAILURE, "%s exists already", config.netdev);
}

/* A signal ends it. The netdev and the connections go with the process. */
int main(int argc, char **argv)
{
	parse(argc, argv);
	control_listen();
	peers_init();
	packets_init();
	receives_init();
	forwarders_start();
	tun_bring_up();
	control_run();
}
