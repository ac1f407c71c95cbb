// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Connects along each route on standard input, a line of:
 *
 *	NAME  HOST ADDRESS LINK  HOST ADDRESS LINK
 *
 * The first three are the server's: a or b, where it listens, and a glob for
 * the link that must serve it, or "refused". The client's follow, with the
 * address that it connects to.
 */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/cm/steps.h"

#define MAX_ROUTES 64

struct place {
	char host;
	char address[64];
	char link[64];
};

static struct route {
	char name[64];
	struct place server, client;
} routes[MAX_ROUTES];

static enum host host_of(const struct place *place)
{
	return place->host == 'a' ? HOST_A : HOST_B;
}

static void create_qp_at(struct end *end, const struct place *place)
{
	const char *link = ibv_get_device_name(end->id->verbs->device);

	if (fnmatch(place->link, link, 0))
		fail("rdma_cm chose %s, not %s", link, place->link);
	setenv(end->host == HOST_A ? "link_a" : "link_b", link, 1);
	end_create_qp(end, NULL);
}

static void test_route(void)
{
	const struct place *server = &routes[test_arg()].server;
	const struct place *client = &routes[test_arg()].client;
	union address to = parse_address(host_of(client), client->address);
	struct pair pair;

	pair.listener = listen_at(end_new(host_of(server)), server->address);
	pair.client = end_resolve(host_of(client), &to.any);
	create_qp_at(pair.client, client);
	end_connect(pair.client);
	if (!strcmp(server->link, "refused")) {
		expect_cm_event(pair.client, RDMA_CM_EVENT_REJECTED);
		expect(!wait_cm_event(pair.listener, 0));
		return;
	}
	pair.server = end_take_request(pair.listener);
	expect_eq(rdma_get_peer_addr(pair.server->id)->sa_family,
		  to.any.sa_family);
	create_qp_at(pair.server, server);
	end_accept(pair.server);
	expect_established(&pair);
	exercise(&pair);
}

static bool read_place(struct place *place)
{
	return scanf(" %c %63s %63s", &place->host, place->address,
		     place->link) == 3;
}

int main(int argc, char **argv)
{
	struct test_case cases[MAX_ROUTES];
	long count = 0;

	for (; scanf("%63s", routes[count].name) == 1; count++) {
		struct route *route = &routes[count];

		expect(count < MAX_ROUTES - 1);
		expect(read_place(&route->server));
		expect(read_place(&route->client));
		cases[count] = (struct test_case){ route->name, test_route,
						   count };
	}
	return verbs_main(cases, count, argc, argv);
}
