// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registering memory, and registering it again. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/requests.h"

#define SIZE 5000

static void expect_writable(struct pair *pair, struct buffer *sink,
			    uint64_t address, uint32_t key)
{
	struct buffer *source = buffer_with(pair->client, SIZE, key);

	expect_works(pair->client,
		     make_remote(IBV_WR_RDMA_WRITE, source, address, key));
	end_greet(pair->client, pair->server);
	expect_data(sink, SIZE, key);
	buffer_blank(sink);
}

static void expect_unwritable(struct pair *pair, struct buffer *sink,
			      uint32_t key)
{
	struct buffer *source = buffer_with(pair->client, SIZE, key);

	expect_denied(pair, make_remote(IBV_WR_RDMA_WRITE, source,
					sink->sge->addr, key));
	expect_blank(sink);
}

static void test_iova(void)
{
	struct pair pair = fresh_pair();
	struct buffer *sink =
		buffer_create(pair.server,
			      (struct layout){ .size = SIZE, .offset = 77 });
	uint64_t iova = (1ULL << 63) + 77;
	struct ibv_mr *mr = expect_ptr(ibv_reg_mr_iova(pair.server->pd,
						       sink->data, SIZE, iova,
						       ALL_RIGHTS));

	expect_writable(&pair, sink, iova, mr->rkey);
	expect_unwritable(&pair, sink, mr->rkey);
}

static void test_zero_based(void)
{
	struct pair pair = fresh_pair();
	struct buffer *sink =
		buffer_create(pair.server,
			      (struct layout){
				      .size = SIZE,
				      .offset = 77,
				      .access = ALL_RIGHTS |
						IBV_ACCESS_ZERO_BASED });

	expect_writable(&pair, sink, 0, sink->mr->rkey);
	expect_unwritable(&pair, sink, sink->mr->rkey);
}

static void test_refusals(void)
{
	struct end *end = end_alone(NULL);
	size_t page = getpagesize();
	uint8_t *data = mmap(NULL, 2 * page, PROT_READ,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	expect(data != MAP_FAILED);
	expect_ok(mprotect(data + page, page, PROT_NONE));
	expect_null(ibv_reg_mr(end->pd, data, page, ALL_RIGHTS), EFAULT);
	expect_null(ibv_reg_mr(end->pd, data, page, IBV_ACCESS_REMOTE_WRITE),
		    EINVAL);
	expect_null(ibv_reg_mr(end->pd, data, page, IBV_ACCESS_REMOTE_ATOMIC),
		    EINVAL);
	expect_null(ibv_reg_mr_iova(end->pd, data, 2 * page, -(uint64_t)page,
				    0),
		    EINVAL);
	expect(!ibv_reg_mr(end->pd, data, page, IBV_ACCESS_ON_DEMAND));
	expect_ok(munmap(data + page, page));
	expect_null(ibv_reg_mr(end->pd, data, page + 1, 0), EFAULT);
	expect_ptr(ibv_reg_mr(end->pd, data, page,
			      IBV_ACCESS_REMOTE_READ |
				      IBV_ACCESS_RELAXED_ORDERING));
	rdma_destroy_qp(end->id);
	expect_eq(ibv_dealloc_pd(end->pd), EBUSY);
}

static int change_access(struct ibv_mr *mr, int access)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			    access);
}

static void test_rereg_access(void)
{
	struct pair pair = fresh_pair();
	struct buffer *sink = buffer_allowing(pair.server, SIZE, 0);

	expect_ok(change_access(sink->mr, ALL_RIGHTS));
	expect_writable(&pair, sink, sink->sge->addr, sink->mr->rkey);
	expect_ok(change_access(sink->mr, IBV_ACCESS_LOCAL_WRITE));
	expect_unwritable(&pair, sink, sink->mr->rkey);
	buffer_free(sink);
}

static void test_rereg_old_key(void)
{
	struct pair pair = fresh_pair();
	struct buffer *sink = buffer_new(pair.server, SIZE);
	uint32_t key = sink->mr->rkey;

	expect_ok(change_access(sink->mr, IBV_ACCESS_REMOTE_READ));
	expect_unwritable(&pair, sink, key);
}

/* A peer goes on with the key that it has. The pages were pinned for reading. */
static void test_rereg_same_key(void)
{
	struct pair pair = fresh_pair();
	struct buffer *source = buffer_with(pair.client, SIZE, 1);
	void *zeros = mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr =
		expect_ptr(ibv_reg_mr(pair.server->pd, zeros, SIZE, 0));
	struct ibv_mr before = *mr;

	expect_ok(change_access(mr, ALL_RIGHTS));
	expect_eq(mr->lkey, before.lkey);
	expect_works(pair.client, make_remote(IBV_WR_RDMA_WRITE, source,
					      (uintptr_t)zeros, before.rkey));
	end_greet(pair.client, pair.server);
	expect_pattern(zeros, SIZE, 1);
}

static void test_rereg_translation(void)
{
	struct pair pair = fresh_pair();
	struct buffer *old = buffer_new(pair.server, SIZE);
	struct buffer *new = buffer_allowing(pair.server, SIZE, 0);
	struct ibv_mr *mr = old->mr;

	expect_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
			       new->data, SIZE, 0));
	expect_writable(&pair, new, new->sge->addr, mr->rkey);
	/* A later change of something else keeps the new memory. */
	expect_ok(change_access(mr, ALL_RIGHTS));
	expect_writable(&pair, new, new->sge->addr, mr->rkey);
	expect_unwritable(&pair, old, mr->rkey);
}

static void test_rereg_pd(void)
{
	struct pair pair = fresh_pair();
	struct buffer *sink = buffer_foreign(pair.server, SIZE, ALL_RIGHTS);
	struct ibv_pd *other = sink->mr->pd;

	expect_ok(ibv_rereg_mr(sink->mr, IBV_REREG_MR_CHANGE_PD,
			       pair.server->pd, NULL, 0, 0));
	expect_ok(ibv_dealloc_pd(other));
	expect_writable(&pair, sink, sink->sge->addr, sink->mr->rkey);
	other = expect_ptr(ibv_alloc_pd(end_context(pair.server)));
	expect_ok(ibv_rereg_mr(sink->mr, IBV_REREG_MR_CHANGE_PD, other, NULL, 0,
			       0));
	expect_eq(ibv_dealloc_pd(other), EBUSY);
	expect_unwritable(&pair, sink, sink->mr->rkey);
}

static void test_rereg_failure(void)
{
	struct pair pair = fresh_pair();
	struct buffer *sink = buffer_new(pair.server, SIZE);
	void *nothing = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
			     -1, 0);

	expect(nothing != MAP_FAILED);
	expect_eq(change_access(sink->mr, IBV_ACCESS_REMOTE_WRITE),
		  IBV_REREG_MR_ERR_CMD);
	expect_eq(ibv_rereg_mr(sink->mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
			       nothing, SIZE, 0),
		  IBV_REREG_MR_ERR_CMD);
	expect_writable(&pair, sink, sink->sge->addr, sink->mr->rkey);
	buffer_free(sink);
}

static void test_empty(void)
{
	struct pair pair = fresh_pair();
	struct buffer *sink = buffer_new(pair.server, SIZE);
	struct ibv_mr *mr = expect_ptr(
		ibv_reg_mr(pair.server->pd, sink->data, 0, ALL_RIGHTS));

	expect_ok(ibv_dereg_mr(
		expect_ptr(ibv_reg_mr(pair.server->pd, NULL, 0, 0))));
	expect_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			       ALL_RIGHTS));
	expect_denied(&pair, make_remote(IBV_WR_RDMA_WRITE,
					 buffer_with(pair.client, 1, 1),
					 sink->sge->addr, mr->rkey));
	expect_blank(sink);
}

/* Random 24-bit indices hardly ever lie close together, or repeat a step. */
static void test_keys(void)
{
	struct end *end = end_alone(NULL);
	static uint8_t used[1 << 24];
	int32_t previous = 0, step = 0;
	int guessed = 0;

	for (int i = 0; i < 500; i++) {
		struct ibv_mr *mr =
			expect_ptr(ibv_reg_mr(end->pd, &step, 1, 0));
		int32_t index = mr->rkey >> 8;

		expect(index && !used[index]++);
		guessed += abs(index - previous) < 256 ||
			   index - previous == step;
		step = index - previous;
		previous = index;
		expect_ok(ibv_dereg_mr(mr));
	}
	expect_between(guessed, 0, 5);
}

static const struct test_case cases[] = {
	{ "empty", test_empty, 0 },
	{ "keys", test_keys, 0 },
	{ "iova", test_iova, 0 },
	{ "zero-based", test_zero_based, 0 },
	{ "refusals", test_refusals, 0 },
	{ "rereg/access", test_rereg_access, 0 },
	{ "rereg/old-key", test_rereg_old_key, 0 },
	{ "rereg/same-key", test_rereg_same_key, 0 },
	{ "rereg/translation", test_rereg_translation, 0 },
	{ "rereg/pd", test_rereg_pd, 0 },
	{ "rereg/failure", test_rereg_failure, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
