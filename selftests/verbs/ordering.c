// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What docs/verbs.md promises under "Completion, order and atomicity". */
#include <pthread.h>
#include <string.h>

#include "lib/kernel.h"
#include "lib/requests.h"

#define ROUNDS 20
#define LONG 100000

static uint64_t *word_of(const struct buffer *buffer)
{
	return (uint64_t *)buffer->data;
}

static void post_both(struct end *end, struct ibv_send_wr first,
		      struct ibv_send_wr second)
{
	first.next = &second;
	post_wr(end, first);
}

static void test_read_then_atomic(void)
{
	struct pair pair = fresh_pair();
	struct buffer *word = buffer_allowing(pair.server, WORD, ALL_RIGHTS);
	struct buffer *read = buffer_new(pair.client, WORD);
	struct buffer *added = buffer_new(pair.client, WORD);

	*word_of(word) = 0;
	for (int i = 0; i < ROUNDS; i++) {
		post_both(pair.client, make_aimed(IBV_WR_RDMA_READ, read, word),
			  make_aimed(IBV_WR_ATOMIC_FETCH_AND_ADD, added, word));
		expect_done(pair.client, read, IBV_WC_RDMA_READ);
		expect_done(pair.client, added, IBV_WC_FETCH_ADD);
		expect_eq(*word_of(read), i);
		expect_eq(*word_of(added), i);
	}
}

static void test_atomic_then_read(void)
{
	struct pair pair = fresh_pair();
	struct buffer *word = buffer_allowing(pair.server, WORD, ALL_RIGHTS);
	struct buffer *read = buffer_new(pair.client, WORD);
	struct buffer *added = buffer_new(pair.client, WORD);

	*word_of(word) = 0;
	post_both(pair.client,
		  make_aimed(IBV_WR_ATOMIC_FETCH_AND_ADD, added, word),
		  make_aimed(IBV_WR_RDMA_READ, read, word));
	expect_done(pair.client, added, IBV_WC_FETCH_ADD);
	expect_done(pair.client, read, IBV_WC_RDMA_READ);
	expect_eq(*word_of(read), 1);
}

static void test_writes_then_read(void)
{
	struct pair pair = fresh_pair();
	struct buffer *target = buffer_new(pair.server, LONG);
	struct buffer *sink = buffer_new(pair.client, LONG);

	post_write(pair.client, buffer_with(pair.client, LONG, 1), target, 0);
	post_write(pair.client, buffer_with(pair.client, LONG, 2), target, 0);
	post_read(pair.client, sink, target, IBV_SEND_SIGNALED);
	expect_done(pair.client, sink, IBV_WC_RDMA_READ);
	expect_data(sink, LONG, 2);
	expect_data(target, LONG, 2);
}

/* The Write is with TCP, or accepted, long before the Read is answered. */
static void test_completion_order(void)
{
	struct pair pair = fresh_pair();
	struct buffer *sink = buffer_new(pair.client, LONG);
	struct buffer *source = buffer_with(pair.client, 1, 2);

	post_both(pair.client,
		  make_aimed(IBV_WR_RDMA_READ, sink,
			     buffer_with(pair.server, LONG, 1)),
		  make_aimed(IBV_WR_RDMA_WRITE, source,
			     buffer_new(pair.server, 1)));
	expect_done(pair.client, sink, IBV_WC_RDMA_READ);
	expect_data(sink, LONG, 1);
	expect_done(pair.client, source, IBV_WC_RDMA_WRITE);
}

static void test_completion_on_cut_path(void)
{
	struct pair pair = pair_connect(NULL);
	struct buffer *source = buffer_with(pair.client, 100, 1);
	struct buffer *target = buffer_new(pair.server, 100);

	host_netem(HOST_A, "loss 100%");
	post_write(pair.client, source, target, IBV_SEND_SIGNALED);
	if (completes_early())
		expect_done(pair.client, source, IBV_WC_RDMA_WRITE);
	expect_no_completion(pair.client, QUIET_MS);
	expect_blank(target);
	host_netem(HOST_A, "loss 0%");
	if (completes_early())
		end_greet(pair.client, pair.server);
	else
		expect_done(pair.client, source, IBV_WC_RDMA_WRITE);
	expect_data(target, 100, 1);
}

static struct {
	const struct buffer *target;
	bool over;
	long changes;
} watch;

static uint64_t load_last_word(const struct buffer *buffer)
{
	const uint8_t *end = buffer->data + buffer->size;

	if (buffer->size == 4)
		return __atomic_load_n((uint32_t *)end - 1, __ATOMIC_ACQUIRE) *
		       0x100000001ULL;
	return __atomic_load_n((uint64_t *)end - 1, __ATOMIC_ACQUIRE);
}

/* Each Write fills the target with the next value of a byte. */
static void *poll_word(void *unused)
{
	uint64_t previous = 0;

	pin_to_cpu(1);
	while (!__atomic_load_n(&watch.over, __ATOMIC_RELAXED)) {
		uint64_t word = load_last_word(watch.target);
		uint8_t first = *(volatile uint8_t *)watch.target->data;

		expect_eq(word, (uint8_t)word * 0x0101010101010101ULL);
		expect((uint8_t)(first - word) != UINT8_MAX ||
		       load_last_word(watch.target) != word);
		watch.changes += word != previous;
		previous = word;
	}
	return unused;
}

static void test_polled_word(void)
{
	struct pair pair = fresh_pair();
	struct buffer *source = buffer_new(pair.client, test_arg());
	struct buffer *target = buffer_new(pair.server, test_arg());
	pthread_t thread;

	memset(target->data, 0, target->size);
	watch.target = target;
	expect_ok(pthread_create(&thread, NULL, poll_word, NULL));
	pin_to_cpu(0);
	for (int i = 1; i <= 2000 / slowdown(); i++) {
		memset(source->data, i, source->size);
		post_write(pair.client, source, target, IBV_SEND_SIGNALED);
		expect_done(pair.client, source, IBV_WC_RDMA_WRITE);
	}
	__atomic_store_n(&watch.over, true, __ATOMIC_RELAXED);
	expect_ok(pthread_join(thread, NULL));
	expect(watch.changes > 0);
}

static const struct test_case cases[] = {
	{ "completion/cut-path", test_completion_on_cut_path, 0 },
	{ "completion/order", test_completion_order, 0 },
	{ "read-then-atomic", test_read_then_atomic, 0 },
	{ "atomic-then-read", test_atomic_then_read, 0 },
	{ "writes-then-read", test_writes_then_read, 0 },
	{ "polled/4", test_polled_word, 4 },
	{ "polled/8", test_polled_word, 8 },
	{ "polled/128", test_polled_word, 128 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
