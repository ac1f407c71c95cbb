// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Two processes exchange Sends, and one of them leaves at a random point. The
 * other must receive every message whose completion the first has seen.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/rendezvous.h"
#include "lib/requests.h"

#define SIDE_BY_SIDE 5
#define MOST_DELAY_MS 100
#define WINDOW 16
#define MOST_RECEIVES 16
#define MOST_MESSAGES 60
#define MOST_BYTES 12000

enum exit {
	DESTROY,
	RESET,
	ERROR,
	EXIT,
	KILL,
	DISCONNECT,
	EXITS
};

/* In memory that all three processes share. */
struct round {
	unsigned int seed;
	enum exit exit;
	enum host leaver;
	bool answers;
	int receives;
	int messages;
	int line[2]; /* a socket pair between the two */
	pid_t pids[2];

	int completed;
	int received;
};

struct side {
	struct end *end;
	struct buffer *source;
	int posted, completed;
};

static void tell(int fd, const void *data, size_t size)
{
	expect_eq(write(fd, data, size), size);
}

static void hear(int fd, void *data, size_t size)
{
	expect(readable_by(fd, now_ms() + PATIENCE_MS));
	expect_eq(read(fd, data, size), size);
}

static struct end *join_by_rdma_cm(enum host host, int line)
{
	union address address = host_address(HOST_B, AF_INET);
	struct end *end;

	if (host == HOST_A) {
		hear(line, &address, sizeof(address));
		end = end_resolve(host, &address.any);
		end_create_qp(end, NULL);
		end_connect(end);
	} else {
		struct end *listener = end_listen(host, AF_INET);

		address.v4.sin_port = rdma_get_src_port(listener->id);
		tell(line, &address, sizeof(address));
		end = end_take_request(listener);
		end_create_qp(end, NULL);
		end_accept(end);
	}
	expect_cm_event(end, RDMA_CM_EVENT_ESTABLISHED);
	return end;
}

static struct end *join_by_modify_qp(enum host host, int line)
{
	struct end *end = end_open(host, NULL);
	struct ibv_qp qp = {};
	struct end peer = { .host = !host, .qp = &qp, .options = end->options };

	tell(line, &end->qp->qp_num, sizeof(qp.qp_num));
	hear(line, &qp.qp_num, sizeof(qp.qp_num));
	move(end, path_to(end, &peer, AF_INET), IBV_QPS_RTS);
	return end;
}

static struct side join(const struct round *round, enum host host, int receives)
{
	int line = round->line[host];
	struct side side = {};

	close(round->line[!host]);
	side.end = way_to_connect() == BY_RDMA_CM ?
			   join_by_rdma_cm(host, line) :
			   join_by_modify_qp(host, line);
	side.source = buffer_with(side.end, MOST_BYTES, round->seed);
	for (int i = 0; i < receives; i++)
		post_recv(side.end, buffer_new(side.end, MOST_BYTES));
	return side;
}

/* A message's size also tells its place in the sequence. */
static size_t size_of(const struct round *round, int number)
{
	return 1 + (round->seed + 7919U * number) % MOST_BYTES;
}

static void send_next(const struct round *round, struct side *side)
{
	side->source->sge->length = size_of(round, side->posted++);
	post_send(side->end, side->source, IBV_SEND_SIGNALED);
}

/* So that it strikes between two calls, or inside one. */
static void kill_soon(const struct round *round)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL,
				  .sigev_signo = SIGKILL };
	struct itimerspec when = { .it_value.tv_nsec = 1 +
						       round->seed % 999999 };
	timer_t timer;

	expect_ok(timer_create(CLOCK_MONOTONIC, &event, &timer));
	expect_ok(timer_settime(timer, 0, &when, NULL));
}

static void leave(const struct round *round, struct end *end)
{
	if (round->exit == RESET)
		expect_ok(set_state(end->qp, IBV_QPS_RESET));
	if (round->exit == ERROR)
		expect_ok(set_state(end->qp, IBV_QPS_ERR));
	if (round->exit == DISCONNECT)
		expect_ok(rdma_disconnect(end->id));
	if (round->exit == DESTROY)
		expect_ok(ibv_destroy_qp(end->qp));
	_exit(0);
}

static void run_leaver(struct round *round)
{
	struct side side = join(round, round->leaver, MOST_RECEIVES);
	struct ibv_wc wc;

	for (;;) {
		while (side.posted - round->completed < WINDOW)
			send_next(round, &side);
		expect(wait_completion(side.end, &wc, PATIENCE_MS));
		expect_eq(wc.status, IBV_WC_SUCCESS);
		if (wc.opcode == IBV_WC_RECV)
			post_recv(side.end, (void *)(uintptr_t)wc.wr_id);
		else if (++round->completed != round->messages)
			continue;
		else if (round->exit == KILL)
			kill_soon(round);
		else
			leave(round, side.end);
	}
}

/* Returns false once nothing more can come. */
static bool next_completion(const struct round *round, struct side *side,
			    struct ibv_wc *wc)
{
	int line = round->line[!round->leaver];
	bool gone;

	if (side->end->id)
		return wait_completion(side->end, wc, PATIENCE_MS);
	/* Without rdma_cm, nothing tells a QP that its peer has left. */
	do {
		gone = readable_by(line, now_ms());
		if (wait_completion(side->end, wc, 50))
			return true;
	} while (!gone);
	return false;
}

static void run_stayer(struct round *round)
{
	struct side side = join(round, !round->leaver, round->receives);
	struct ibv_wc wc;

	while (next_completion(round, &side, &wc)) {
		struct buffer *buffer = (void *)(uintptr_t)wc.wr_id;

		if (buffer == side.source) {
			side.completed++;
			continue;
		}
		if (wc.status != IBV_WC_SUCCESS)
			break;
		expect_eq(wc.byte_len, size_of(round, round->received++));
		expect_pattern(buffer->data, wc.byte_len, round->seed);
		buffer_blank(buffer);
		post_recv(side.end, buffer);
		if (round->answers && side.posted - side.completed < WINDOW)
			send_next(round, &side);
	}
	_exit(0);
}

static void start(struct round *round, int number)
{
	int exits = way_to_connect() == BY_RDMA_CM ? EXITS : DISCONNECT;

	*round = (struct round){ .seed = random(), .exit = number % exits };
	round->leaver = random() % 2;
	round->answers = random() % 4;
	round->receives = 1 + random() % MOST_RECEIVES;
	round->messages = 1 + random() % MOST_MESSAGES;
	expect_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, round->line));
	for (int i = 0; i < 2; i++) {
		pid_t pid = fork_tied();

		if (!pid)
			(i ? run_stayer : run_leaver)(round);
		round->pids[i] = pid;
	}
	close(round->line[0]);
	close(round->line[1]);
}

static void finish(const struct round *round, int number)
{
	int statuses[2];

	doing("round %d, exit %d", number, round->exit);
	for (int i = 0; i < 2; i++)
		expect(waitpid(round->pids[i], &statuses[i], 0) > 0);
	expect_eq(statuses[0], round->exit == KILL ? SIGKILL : 0);
	expect_eq(statuses[1], 0);
	expect_between(round->completed, round->messages, round->received);
}

static void set_delay(int ms)
{
	char text[64];

	snprintf(text, sizeof(text), "delay %dms limit 100000", ms);
	host_netem(HOST_A, text);
	host_netem(HOST_B, text);
}

static void test_rounds(void)
{
	struct round *rounds = mmap(NULL, SIDE_BY_SIDE * sizeof(*rounds),
				    PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int seed = atoi(getenv("WEFT_SEED") ?: "1");

	allow_seconds(600);
	note("WEFT_SEED=%d", seed);
	srandom(seed);
	for (int done = 0; done < test_arg(); done += SIDE_BY_SIDE) {
		set_delay(MOST_DELAY_MS * done / (test_arg() - SIDE_BY_SIDE));
		for (int i = 0; i < SIDE_BY_SIDE; i++)
			start(&rounds[i], done + i);
		for (int i = 0; i < SIDE_BY_SIDE; i++)
			finish(&rounds[i], done + i);
	}
}

static const struct test_case cases[] = {
	{ "few", test_rounds, 15 },
	{ "many", test_rounds, 500 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
