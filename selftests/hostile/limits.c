// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a crowd of clients can take from a listener: see docs/security.md. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/peer/rig.h"

#define HALF_OPEN 1024
/* As end_listen() asks for. */
#define BACKLOG 128
#define OFFERS 4096
#define EXCESS 16

#define FAILURES 200
#define LOG_BURST 10
#define LOG_PERIOD_MS 5000

/* No deadline of weft's may do the work of the limit under test. */
static struct rig *open_patiently(void)
{
	struct rlimit files = { 2 * OFFERS, 2 * OFFERS };

	allow_seconds(180);
	expect_ok(setrlimit(RLIMIT_NOFILE, &files));
	weft_set("setup_timeout_ms", "60000");
	return rig_open(PEER_INITIATES);
}

static void next_client(struct rig *rig)
{
	rig->peer_address.v4.sin_port = 0;
	rig_redial(rig);
}

static void test_half_open(void)
{
	struct rig *rig = open_patiently();
	struct pollfd idle[HALF_OPEN + EXCESS];

	for (size_t i = 0; i < ARRAY_SIZE(idle); i++) {
		idle[i] = (struct pollfd){ rig->peer->fd, POLLIN, 0 };
		next_client(rig);
	}
	exchange_sends(rig_complete(rig));
	/* The real client has taken a place too. */
	for (int i = 0; i < EXCESS + 1; i++)
		expect_rst(idle[i].fd);
	expect_eq(poll(idle + EXCESS + 1, HALF_OPEN - 1, QUIET_MS), 0);
}

static void take_rejects(struct pollfd *clients, size_t count, int due)
{
	while (due > 0) {
		expect(poll(clients, count, PATIENCE_MS) > 0);
		for (size_t i = 0; i < count; i++) {
			int fd = clients[i].fd;

			if (!clients[i].revents)
				continue;
			expect(start_receive(fd, REPLY_KEY).flags &
			       START_REJECT);
			expect_fin(fd);
			close(fd);
			clients[i].fd = -1;
			due--;
		}
	}
	expect_eq(due, 0);
}

static void test_backlog(void)
{
	struct rig *rig = open_patiently();
	struct pollfd clients[BACKLOG + EXCESS];

	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		clients[i] = (struct pollfd){ rig->peer->fd, POLLIN, 0 };
		peer_say(rig->peer, peer_request(rig->peer));
		next_client(rig);
	}
	take_rejects(clients, ARRAY_SIZE(clients), EXCESS);
	expect_eq(poll(clients, ARRAY_SIZE(clients), QUIET_MS), 0);

	for (int i = 0; i < BACKLOG; i++) {
		expect_cm_event(rig->weft_listener,
				RDMA_CM_EVENT_CONNECT_REQUEST);
		expect_ok(rdma_destroy_id(rig->weft_listener->event.id));
	}
	take_rejects(clients, ARRAY_SIZE(clients), BACKLOG);
	exchange_sends(rig_complete(rig));
}

/* The consumer reads each request, which frees its place in the backlog. */
static void test_unanswered(void)
{
	struct rig *rig = open_patiently();
	struct pollfd client = { .events = POLLIN };

	for (int i = 0; i <= OFFERS; i++) {
		client.fd = rig->peer->fd;
		peer_say(rig->peer, peer_request(rig->peer));
		if (i < OFFERS)
			expect_cm_event(rig->weft_listener,
					RDMA_CM_EVENT_CONNECT_REQUEST);
		next_client(rig);
	}
	take_rejects(&client, 1, 1);
	expect_ok(rdma_destroy_id(rig->weft_listener->event.id));
	exchange_sends(rig_complete(rig));
}

static int new_lines_about_link(int log)
{
	char record[8192];
	int lines = 0;
	ssize_t size;

	while ((size = read(log, record, sizeof(record))) > 0)
		lines += !!memmem(record, size, host_link(WEFT_HOST),
				  strlen(host_link(WEFT_HOST)));
	expect_eq(errno, EAGAIN);
	return lines;
}

static void test_log_rate(void)
{
	int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK), lines = 0;
	struct rig *rig = open_patiently();
	int64_t start = now_ms();

	expect(lseek(log, 0, SEEK_END) >= 0);
	/* An earlier test may have used up this period's lines. */
	for (int i = 0; i < FAILURES || !lines; i++) {
		expect(lines || now_ms() < start + PATIENCE_MS);
		sock_send(rig->peer->fd, "?", 1);
		expect_rst(rig->peer->fd);
		close(rig->peer->fd);
		next_client(rig);
		lines += new_lines_about_link(log);
	}
	expect_between(lines, 1,
		       LOG_BURST * ((now_ms() - start) / LOG_PERIOD_MS + 2));
}

static const struct test_case cases[] = {
	{ "log-rate", test_log_rate, 0 },
	{ "half-open", test_half_open, 0 },
	{ "backlog", test_backlog, 0 },
	{ "slow/unanswered", test_unanswered, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
