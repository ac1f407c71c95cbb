// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory that is forked, unmapped or deregistered in use. */
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/raw.h"

/* Together far more than a doorbell sends before it returns. */
#define LARGE (256 << 10)
#define BURST 16
#define MIB (1 << 20)

static struct pair pair;
static struct buffer *local, *remote;

static void start(void)
{
	pair = suspect_connect(&(struct pair_options){ .no_greeting = true });
	local = buffer_with(pair.client, LARGE, 1);
	remote = buffer_new(pair.server, LARGE);
}

static void start_burst(uint8_t opcode)
{
	for (int i = 0; i < BURST; i++)
		draft(pair.client, i, opcode, local, remote);
	submit(pair.client, BURST);
}

static void finish_writes(void)
{
	for (int i = 0; i < BURST; i++)
		expect_done(pair.client, local, IBV_WC_RDMA_WRITE);
	end_greet(pair.client, pair.server);
}

/* If a page were still shared with the parent, this would show there. */
static __noreturn void be_child(bool lives_on)
{
	buffer_blank(local);
	buffer_blank(remote);
	send_ring(pair.client)->header->head += MIB;
	completion_ring(pair.client)->header->tail += MIB;
	if (lives_on)
		raise(SIGSTOP);
	_exit(0);
}

static void forking(void)
{
	int status;
	pid_t child;

	start();
	start_burst(WEFT_WR_WRITE);
	child = fork_tied();
	if (!child)
		be_child(test_arg());
	expect_eq(waitpid(child, &status, WUNTRACED), child);
	expect(test_arg() ? WIFSTOPPED(status) : !status);
	finish_writes();
	expect_data(remote, LARGE, 1);

	/* Copy on write must not part the parent from its pinned pages. */
	buffer_fill(local, 2);
	buffer_blank(remote);
	start_burst(WEFT_WR_WRITE);
	finish_writes();
	expect_data(remote, LARGE, 2);
	expect_bystander_works();
	if (test_arg()) {
		expect_ok(kill(child, SIGKILL));
		expect_eq(waitpid(child, NULL, 0), child);
	}
}

/* As after daemon(), but the parent stays to see what the child's calls return. */
static void child_refused(void)
{
	struct ibv_recv_wr recv = {}, *bad_recv;
	struct ibv_send_wr send, *bad_send;
	char message[256] = "";
	int errors[2], status;
	struct ibv_wc wc;

	start();
	send = make_wr(IBV_WR_RDMA_WRITE, local, remote, IBV_SEND_SIGNALED);
	expect_ok(pipe(errors));
	if (!fork_tied()) {
		dup2(errors[1], STDERR_FILENO);
		expect_eq(ibv_post_send(pair.client->qp, &send, &bad_send),
			  ESTALE);
		expect(bad_send == &send);
		expect_eq(ibv_post_recv(pair.client->qp, &recv, &bad_recv),
			  ESTALE);
		expect_eq(ibv_poll_cq(pair.client->cq, 1, &wc), -ESTALE);
		expect_eq(ibv_req_notify_cq(pair.client->cq, 0), ESTALE);
		/* What the child creates is its own. */
		expect_eq(ibv_poll_cq(end_open(HOST_A, NULL)->cq, 1, &wc), 0);
		_exit(0);
	}
	expect(wait(&status) > 0 && !status);
	expect(read(errors[0], message, sizeof(message) - 1) > 0);
	expect(strstr(message, "after fork() or daemon()"));
	expect(strchr(message, '\n') == strrchr(message, '\n'));
	expect_blank(remote);
	start_burst(WEFT_WR_WRITE);
	finish_writes();
	expect_data(remote, LARGE, 1);
}

/* The regions keep their pages, and what is mapped there next is not theirs. */
static void unmapped_buffers(void)
{
	struct buffer *copy;

	start();
	copy = buffer_new(pair.client, LARGE);
	start_burst(WEFT_WR_WRITE);
	expect_ok(munmap(local->mapping, local->mapping_size));
	expect_ok(munmap(remote->mapping, remote->mapping_size));
	expect(mmap(remote->mapping, remote->mapping_size,
		    PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		    0) == remote->mapping);
	buffer_blank(remote);
	finish_writes();
	start_burst(WEFT_WR_WRITE);
	finish_writes();

	post_read(pair.client, copy, remote, IBV_SEND_SIGNALED);
	expect_done(pair.client, copy, IBV_WC_RDMA_READ);
	expect_data(copy, LARGE, 1);
	expect_blank(remote);
	expect_bystander_works();
}

static void unmap_rings(struct weft_ring *first, struct weft_ring *last)
{
	char *limit = (char *)weft_ring_entry(last, last->mask) + last->stride;

	expect_ok(munmap(first->header, limit - (char *)first->header));
}

static void unmapped_rings(void)
{
	struct buffer *inbox;

	start();
	inbox = buffer_new(pair.server, LARGE);
	post_recv(pair.server, inbox);
	post_recv(pair.client, buffer_new(pair.client, 1));
	start_burst(WEFT_WR_WRITE);
	draft(pair.client, 0, WEFT_WR_SEND, local, NULL);
	submit(pair.client, 1);
	unmap_rings(send_ring(pair.client), &recv_queue(pair.client)->ring);
	unmap_rings(completion_ring(pair.client), completion_ring(pair.client));
	expect_received(pair.server, inbox, LARGE, 1);
	expect_data(remote, LARGE, 1);

	/* The client's receive is flushed from one lost ring into another. */
	expect_ok(rdma_disconnect(pair.server->id));
	expect_cm_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	expect_bystander_works();
}

static void deregistered(void)
{
	bool reading = test_arg() == WEFT_WR_READ;
	struct buffer *sink;
	struct ibv_mr stale;
	struct ibv_wc wc;
	uint64_t blank;

	start();
	sink = reading ? local : remote;
	buffer_fill(remote, 1);
	buffer_blank(sink);
	blank = *(uint64_t *)sink->data;
	start_burst(test_arg());
	while (load_acquire((uint64_t *)sink->data) == blank)
		sched_yield();
	stale = *sink->mr;
	expect_ok(ibv_dereg_mr(sink->mr));
	buffer_blank(sink);

	/* In case the first burst was over already. */
	sink->mr = &stale;
	start_burst(test_arg());
	if (reading) {
		do
			expect(wait_completion(pair.client, &wc, PATIENCE_MS));
		while (wc.status == IBV_WC_SUCCESS);
		expect_eq(wc.status, IBV_WC_LOC_PROT_ERR);
	} else {
		expect_async_event(pair.server, IBV_EVENT_QP_ACCESS_ERR);
	}
	expect_only_broken(&pair);
	expect_blank(sink);
}

static const struct test_case cases[] = {
	{ "fork/child-exits", forking, false },
	{ "fork/child-lives-on", forking, true },
	{ "fork/child-refused", child_refused, 0 },
	{ "munmap/buffers", unmapped_buffers, 0 },
	{ "munmap/rings", unmapped_rings, 0 },
	{ "deregister/write-target", deregistered, WEFT_WR_WRITE },
	{ "deregister/read-sink", deregistered, WEFT_WR_READ },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
