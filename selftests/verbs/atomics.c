// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fetch-and-add and compare-and-swap. access.c tries their keys and rights. */
#include <pthread.h>
#include <unistd.h>

#include "lib/requests.h"

#define ADD IBV_WR_ATOMIC_FETCH_AND_ADD
#define SWAP IBV_WR_ATOMIC_CMP_AND_SWP
#define QPS 8
#define THREADS 2
/* Local threads count in the word's upper half, and QPs in its lower. */
#define LOCAL_STEP (1ULL << 32)

static uint64_t *word_of(const struct buffer *buffer)
{
	return (uint64_t *)buffer->data;
}

/* Returns what the word held before. */
static uint64_t apply(struct end *end, struct buffer *result,
		      const struct buffer *target, uint64_t compare_add,
		      uint64_t swap)
{
	struct ibv_send_wr wr = make_aimed(test_arg(), result, target);
	struct ibv_wc wc;

	wr.wr.atomic.compare_add = compare_add;
	wr.wr.atomic.swap = swap;
	wc = expect_works(end, wr);
	expect_eq(wc.opcode,
		  test_arg() == ADD ? IBV_WC_FETCH_ADD : IBV_WC_COMP_SWAP);
	expect_eq(wc.byte_len, WORD);
	return *word_of(result);
}

static void test_values(void)
{
	static const uint64_t values[] = {
		0, 1, UINT32_MAX, 1ULL << 63, 0x0102030405060708, UINT64_MAX
	};
	const uint64_t swap = 0x1122334455667788;
	struct pair pair = fresh_pair();
	struct buffer *target = buffer_allowing(pair.server, WORD, ALL_RIGHTS);
	struct buffer *result = buffer_new(pair.client, WORD);

	for (size_t i = 0; i < ARRAY_SIZE(values) * ARRAY_SIZE(values); i++) {
		uint64_t old = values[i / ARRAY_SIZE(values)];
		uint64_t operand = values[i % ARRAY_SIZE(values)];

		*word_of(target) = old;
		expect_eq(apply(pair.client, result, target, operand, swap),
			  old);
		if (test_arg() == ADD)
			expect_eq(*word_of(target), old + operand);
		else
			expect_eq(*word_of(target),
				  old == operand ? swap : old);
	}
	/* Which leaves only the guards to check. */
	buffer_fill(target, 0);
	buffer_fill(result, 0);
	expect_data(target, WORD, 0);
	expect_data(result, WORD, 0);
}

/* Only the target has to be aligned. */
static void test_result_across_pages(void)
{
	struct pair pair = fresh_pair();
	struct layout layout = { .size = WORD, .offset = getpagesize() - 3 };
	struct buffer *target = buffer_allowing(pair.server, WORD, ALL_RIGHTS);
	struct buffer *result = buffer_create(pair.client, layout);

	buffer_fill(target, 1);
	expect_works(pair.client, make_aimed(test_arg(), result, target));
	expect_data(result, WORD, 1);
}

static void expect_unaligned(struct pair *pair, uint64_t address, uint32_t key)
{
	struct buffer *result = buffer_new(pair->client, WORD);

	expect_outcome(pair->client,
		       make_remote(test_arg(), result, address, key),
		       IBV_WC_REM_INV_REQ_ERR);
	expect_qp_event(pair->server, IBV_EVENT_QP_REQ_ERR);
	expect_broken(pair);
	expect_blank(result);
}

static void test_unaligned(void)
{
	struct pair pair = fresh_pair();
	struct buffer *target = buffer_allowing(pair.server, 2 * WORD,
						ALL_RIGHTS);

	expect_unaligned(&pair, target->sge->addr + 4, target->mr->rkey);
	expect_blank(target);
}

/* The address looks aligned, but the memory behind it is not. */
static void test_unaligned_memory(void)
{
	struct pair pair = fresh_pair();
	struct buffer *target =
		buffer_create(pair.server,
			      (struct layout){
				      .size = WORD,
				      .offset = 4,
				      .access = ALL_RIGHTS |
						IBV_ACCESS_ZERO_BASED });

	expect_unaligned(&pair, 0, target->mr->rkey);
	expect_blank(target);
}

static void test_result_size(void)
{
	struct pair pair = fresh_pair();
	struct buffer *target = buffer_allowing(pair.server, WORD, ALL_RIGHTS);

	for (size_t size = 0; size <= 2 * WORD; size += WORD / 2) {
		struct buffer *result = buffer_new(pair.client, size);

		expect_eq(try_send(pair.client,
				   make_aimed(test_arg(), result, target)),
			  size == WORD ? 0 : EINVAL);
		if (size == WORD)
			expect_status(pair.client, result, IBV_WC_SUCCESS);
	}
}

/* More than may be outstanding, behind a Write that they must all see. */
static void test_order(void)
{
	struct pair pair = fresh_pair(.client.ord = 2, .server.ird = 2);
	struct buffer *target = buffer_allowing(pair.server, WORD, ALL_RIGHTS);
	struct buffer *start = buffer_new(pair.client, WORD), *results[40];

	*word_of(start) = 1000;
	for (size_t i = 0; i < ARRAY_SIZE(results); i++)
		results[i] = buffer_new(pair.client, WORD);
	post_write(pair.client, start, target, 0);
	for (size_t i = 0; i < ARRAY_SIZE(results); i++)
		post_wr(pair.client, make_aimed(ADD, results[i], target));
	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		expect_done(pair.client, results[i], IBV_WC_FETCH_ADD);
		expect_eq(*word_of(results[i]), 1000 + i);
	}
}

static struct {
	struct buffer *target;
	unsigned int rounds;
	bool over;
	uint64_t local_adds;
	bool seen[QPS * 250];
} race;

static uint64_t increment(struct end *end, struct buffer *result)
{
	uint64_t guess, old = 0;

	if (test_arg() == ADD)
		return apply(end, result, race.target, 1, 0);
	do {
		guess = old;
		old = apply(end, result, race.target, guess, guess + 1);
	} while (old != guess);
	return old;
}

static void *count_remotely(void *end)
{
	struct buffer *result = buffer_new(end, WORD);

	for (unsigned int i = 0; i < race.rounds; i++) {
		uint32_t ticket = increment(end, result);

		expect(ticket < QPS * race.rounds);
		expect(!__atomic_test_and_set(&race.seen[ticket],
					      __ATOMIC_RELAXED));
	}
	return NULL;
}

/* A swap needs the word to rest for a round trip, so it meets fewer bursts. */
static void *count_locally(void *word)
{
	uint64_t adds = 0;

	do {
		for (int i = 0; i < 5000; i++, adds++)
			__atomic_fetch_add((uint64_t *)word, LOCAL_STEP,
					   __ATOMIC_RELAXED);
		usleep(test_arg() == ADD ? 100 : 20000);
	} while (!__atomic_load_n(&race.over, __ATOMIC_RELAXED));
	__atomic_fetch_add(&race.local_adds, adds, __ATOMIC_RELAXED);
	return NULL;
}

static void test_race(void)
{
	pthread_t remote[QPS], local[THREADS];
	struct pair pairs[QPS];

	for (int i = 0; i < QPS; i++)
		pairs[i] = fresh_pair(.server.share = i ? pairs->server : NULL);
	race.target = buffer_allowing(pairs->server, WORD, ALL_RIGHTS);
	race.rounds = ARRAY_SIZE(race.seen) / QPS /
		      (test_arg() == ADD ? 1 : 10);
	*word_of(race.target) = 0;

	for (int i = 0; i < THREADS; i++)
		expect_ok(pthread_create(&local[i], NULL, count_locally,
					 race.target->data));
	for (int i = 0; i < QPS; i++)
		expect_ok(pthread_create(&remote[i], NULL, count_remotely,
					 pairs[i].client));
	for (int i = 0; i < QPS; i++)
		expect_ok(pthread_join(remote[i], NULL));
	__atomic_store_n(&race.over, true, __ATOMIC_RELAXED);
	for (int i = 0; i < THREADS; i++)
		expect_ok(pthread_join(local[i], NULL));
	expect_eq(*word_of(race.target),
		  race.local_adds * LOCAL_STEP + QPS * race.rounds);
}

static const struct test_case cases[] = {
	{ "add/values", test_values, ADD },
	{ "add/result-across-pages", test_result_across_pages, ADD },
	{ "add/result-size", test_result_size, ADD },
	{ "add/unaligned", test_unaligned, ADD },
	{ "add/unaligned-memory", test_unaligned_memory, ADD },
	{ "add/order", test_order, ADD },
	{ "add/race", test_race, ADD },
	{ "swap/values", test_values, SWAP },
	{ "swap/result-size", test_result_size, SWAP },
	{ "swap/unaligned", test_unaligned, SWAP },
	{ "swap/race", test_race, SWAP },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
