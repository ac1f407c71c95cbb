// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The yardstick: one send and one recv for each message on plain TCP. */
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "bench.h"

static void tcp_open(struct run *run)
{
	int *fds = allocate(run->plan.connections, sizeof(*fds));
	int listener = -1;

	if (run->side == SERVER)
		listener = must(net_listen(&run->server), "cannot listen");
	control_server_ready(run);
	for (uint32_t conn = 0; conn < run->plan.connections; conn++) {
		if (run->side == SERVER)
			fds[conn] = net_accept(listener);
		else
			fds[conn] = must(net_connect(&run->server),
					 "cannot connect");
		watchdog_feed();
	}
	if (run->side == SERVER)
		close(listener);
	run->device = "tcp";
	run->state = fds;
}

/* Both ends visit the connections in one order, so neither blocks for good. */
static void send_on_all(struct run *run, uint64_t n)
{
	const int *fds = run->state;

	for (uint32_t conn = 0; conn < run->plan.connections; conn++)
		net_send(fds[conn], message_to_send(run, conn, n),
			 run->plan.size, run->plan.busy_poll);
}

static void receive_on_all(struct run *run, uint64_t n)
{
	const int *fds = run->state;

	for (uint32_t conn = 0; conn < run->plan.connections; conn++) {
		net_receive(fds[conn], message_to_receive(run, conn, n),
			    run->plan.size, run->plan.busy_poll);
		message_check(run, conn, n);
	}
}

static void drive_streams(struct run *run)
{
	const int *fds = run->state;
	char receipt = 0;

	if (run->side == CLIENT) {
		for (uint64_t n = 0; n < run->count; n++)
			send_on_all(run, n);
		net_receive(fds[0], &receipt, 1, run->plan.busy_poll);
	} else {
		for (uint64_t n = 0; n < run->count; n++)
			receive_on_all(run, n);
		net_send(fds[0], &receipt, 1, run->plan.busy_poll);
	}
}

static void splice_message(const int *pipe, int fd, struct iovec rest)
{
	while (rest.iov_len) {
		size_t queued = must(vmsplice(pipe[1], &rest, 1, 0),
				     "vmsplice");

		rest.iov_base += queued;
		rest.iov_len -= queued;
		while (queued)
			queued -=
				must(splice(pipe[0], NULL, fd, NULL, queued, 0),
				     "splice");
	}
	watchdog_feed();
}

/*
 * TCP sends from the slot's own pages. So the slot is used again only when the
 * server has said that it has read the last message from there.
 */
static void drive_splices(struct run *run)
{
	const int *fds = run->state;
	int ends[2];
	char receipt = 0;

	must(pipe(ends), "pipe");
	must(fcntl(ends[0], F_SETPIPE_SZ, 1 << 20), "cannot enlarge a pipe");
	for (uint64_t n = 0; n < run->count; n++) {
		bool last = n + 1 == run->count ||
			    (n + 1) % run->plan.depth == 0;

		if (run->side == SERVER)
			receive_on_all(run, n);
		for (uint32_t conn = 0;
		     run->side == CLIENT && conn < run->plan.connections;
		     conn++)
			splice_message(ends, fds[conn],
				       (struct iovec){
					       message_to_send(run, conn, n),
					       run->plan.size });
		if (last && run->side == SERVER)
			net_send(fds[0], &receipt, 1, run->plan.busy_poll);
		else if (last)
			net_receive(fds[0], &receipt, 1, run->plan.busy_poll);
	}
	close(ends[0]);
	close(ends[1]);
}

static void drive_round_trips(struct run *run)
{
	for (uint64_t n = 0; n < run->count; n++) {
		if (run->side == CLIENT)
			send_on_all(run, n);
		receive_on_all(run, n);
		if (run->side == SERVER)
			send_on_all(run, n);
	}
}

const struct transport tcp_streams = {
	.open = tcp_open,
	.drive = drive_streams,
};

const struct transport tcp_splices = {
	.open = tcp_open,
	.drive = drive_splices,
};

const struct transport tcp_round_trips = {
	.open = tcp_open,
	.drive = drive_round_trips,
};
