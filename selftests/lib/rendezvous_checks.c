// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "rendezvous_checks.h"

struct ends open_ends(void)
{
	struct end *client = end_open(HOST_A, NULL);
	struct end *server = end_open(HOST_B, NULL);

	return (struct ends){ client, server, path_to(client, server, AF_INET),
			      path_to(server, client, AF_INET) };
}

void connect_ends(const struct ends *ends)
{
	move(ends->client, ends->to_server, IBV_QPS_RTS);
	move(ends->server, ends->to_client, IBV_QPS_RTS);
}

struct ibv_qp_attr impatient(struct ibv_qp_attr path)
{
	path.timeout = 14;
	path.retry_cnt = 0;
	return path;
}

/* If the two are one, the receive completes first. */
void exercise_qps(struct end *from, struct end *to)
{
	struct buffer *source = buffer_with(from, SIZE, 1);
	struct buffer *back = buffer_new(from, SIZE);
	struct buffer *sink = buffer_new(to, SIZE);

	post_recv(to, sink);
	post_send(from, source, IBV_SEND_SIGNALED);
	expect_received(to, sink, SIZE, 1);
	expect_done(from, source, IBV_WC_SEND);

	buffer_fill(source, 2);
	post_write(from, source, sink, IBV_SEND_SIGNALED);
	expect_done(from, source, IBV_WC_RDMA_WRITE);
	expect_data(sink, SIZE, 2);

	post_read(from, back, sink, IBV_SEND_SIGNALED);
	expect_done(from, back, IBV_WC_RDMA_READ);
	expect_data(back, SIZE, 2);
	buffer_free(source);
	buffer_free(back);
	buffer_free(sink);
}

int64_t expect_send_fails(struct end *end, enum ibv_wc_status status)
{
	struct buffer *first = buffer_new(end, SIZE);
	struct buffer *second = buffer_new(end, SIZE);
	int64_t start = now_ms(), took;

	post_send(end, first, 0);
	post_send(end, second, 0);
	expect_status(end, first, status);
	took = now_ms() - start;
	expect_status(end, second, IBV_WC_WR_FLUSH_ERR);
	expect_eq(end_state(end), IBV_QPS_ERR);
	buffer_free(first);
	buffer_free(second);
	return took;
}

void expect_no_event(struct end *end)
{
	struct ibv_async_event event;

	if (wait_async_event(end, &event, QUIET_MS))
		fail("got '%s'", ibv_event_type_str(event.event_type));
}

int count_sockets(enum host host, const char *filter)
{
	const char *text = host_output(host, "exec ss -Htn %s", filter);
	int lines = 0;

	for (; *text; text++)
		lines += *text == '\n' || !text[1];
	return lines;
}

void await_sockets(enum host host, const char *filter, int count)
{
	int64_t deadline = now_ms() + PATIENCE_MS;
	int found;

	while ((found = count_sockets(host, filter)) != count)
		if (now_ms() > deadline)
			fail("%d sockets in '%s', not %d", found, filter,
			     count);
}
