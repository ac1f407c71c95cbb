// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "steps.h"

#define BACKLOG 16
#define MANY_SEGMENTS 20000

union address parse_address(enum host host, const char *text)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST,
				  .ai_socktype = SOCK_STREAM };
	union address address = {};
	struct addrinfo *found;

	host_enter(host);
	if (getaddrinfo(text, QUOTE_VALUE(PORT), &hints, &found))
		fail("%s is no address", text);
	memcpy(&address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return address;
}

struct end *listen_at(struct end *end, const char *text)
{
	union address address = parse_address(end->host, text);

	expect_ok(rdma_bind_addr(end->id, &address.any));
	expect_ok(rdma_listen(end->id, BACKLOG));
	return end;
}

struct end *prepare_client(const struct sockaddr *to,
			   const struct end_options *options)
{
	struct end *client = end_resolve(HOST_A, to);

	end_create_qp(client, options);
	return client;
}

struct end *idle_end(enum host host)
{
	union address address = host_address(host, AF_INET);
	struct end *end = end_new(host);

	expect_ok(rdma_bind_addr(end->id, &address.any));
	end_create_qp(end, NULL);
	return end;
}

struct pair request(struct end *listener, const struct end_options *options)
{
	struct pair pair = { .listener = listener };

	pair.client = prepare_client(rdma_get_local_addr(listener->id),
				     options);
	end_connect(pair.client);
	pair.server = end_take_request(listener);
	return pair;
}

void expect_established(struct pair *pair)
{
	expect_cm_event(pair->server, RDMA_CM_EVENT_ESTABLISHED);
	expect_cm_event(pair->client, RDMA_CM_EVENT_ESTABLISHED);
}

void accept_request(struct pair *pair, const struct end_options *options)
{
	end_create_qp(pair->server, options);
	end_accept(pair->server);
	expect_established(pair);
}

static void write_across(struct end *from, struct end *to)
{
	struct buffer *source = buffer_with(from, MANY_SEGMENTS, 2);
	struct buffer *sink = buffer_new(to, MANY_SEGMENTS);

	post_write(from, source, sink, 0);
	end_greet(from, to);
	expect_data(sink, MANY_SEGMENTS, 2);
	buffer_free(source);
	buffer_free(sink);
}

void exercise(struct pair *pair)
{
	write_across(pair->client, pair->server);
	write_across(pair->server, pair->client);
}

const char *describe_socket(const struct end *end)
{
	const char *text =
		host_output(end->host,
			    "exec ss -Htnio --tos state established sport :%u dport :%u",
			    ntohs(rdma_get_src_port(end->id)),
			    ntohs(rdma_get_dst_port(end->id)));

	expect(*text);
	return text;
}

void sleep_ms(int ms)
{
	usleep(ms * 1000);
}

void check_failure(const char *where, struct end *end,
		   enum rdma_cm_event_type type, int error)
{
	check_eq(where, "the status", check_cm_event(where, end, type)->status,
		 -error);
	if (wait_cm_event(end, QUIET_MS))
		fail_at(where, "%s followed", rdma_event_str(end->event.type));
}

void check_socket(const char *where, const struct end *end, const char *text)
{
	const char *description = describe_socket(end);

	if (!strstr(description, text))
		fail_at(where, "no '%s' in: %s", text, description);
}
