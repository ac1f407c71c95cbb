// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each operation with each wrong way to name memory, at either end. */
#include "lib/requests.h"

enum mistake {
	WRONG_KEY,
	ZERO_KEY,
	STALE_KEY,
	WRONG_PD,
	NO_RIGHT,
	BEFORE_START,
	PAST_END,
	WRAPPING,
	MISTAKES
};

static const char *const mistake_names[MISTAKES] = {
	"a wrong key", "key 0",		 "a stale key", "another PD",
	"no right",    "an early start", "a late end",	"an address that wraps",
};

/* Returns a word of memory, whose SGE names it wrongly. */
static struct buffer *misnamed(struct end *end, enum mistake mistake, int right)
{
	int access = ALL_RIGHTS & ~(mistake == NO_RIGHT ? right : 0);
	/* An atomic has to stay aligned. Others miss by one byte. */
	size_t step = is_atomic(test_arg()) ? WORD : 1;
	struct buffer *buffer;

	doing("trying %s", mistake_names[mistake]);
	if (!(access & IBV_ACCESS_LOCAL_WRITE))
		access = IBV_ACCESS_REMOTE_READ;
	buffer = mistake == WRONG_PD ? buffer_foreign(end, WORD, access) :
				       buffer_allowing(end, WORD, access);
	if (mistake == WRONG_KEY)
		buffer->sge->lkey ^= 1;
	if (mistake == ZERO_KEY)
		buffer->sge->lkey = 0;
	if (mistake == STALE_KEY)
		expect_ok(ibv_dereg_mr(buffer->mr));
	if (mistake == BEFORE_START)
		buffer->sge->addr -= step;
	if (mistake == PAST_END)
		buffer->sge->addr += step;
	if (mistake == WRAPPING)
		buffer->sge->addr = -step;
	return buffer;
}

static void test_remote(void)
{
	for (enum mistake mistake = 0; mistake < MISTAKES; mistake++) {
		struct pair pair = fresh_pair();
		struct buffer *local = buffer_with(pair.client, WORD, 1);
		struct buffer *receive = buffer_new(pair.server, 1);
		struct buffer *target = misnamed(pair.server, mistake,
						 right_for(test_arg()));

		post_recv(pair.server, receive);
		expect_denied(&pair,
			      make_remote(test_arg(), local, target->sge->addr,
					  target->sge->lkey));
		expect_status(pair.server, receive, IBV_WC_WR_FLUSH_ERR);
		expect_blank(target);
		expect_data(local, WORD, 1);
	}
}

static void test_local(void)
{
	bool reads_only = right_for(test_arg()) == IBV_ACCESS_REMOTE_WRITE;

	for (enum mistake mistake = 0; mistake < MISTAKES; mistake++) {
		struct buffer *local, *target;
		struct pair pair;

		/* Every region may be read locally. */
		if (mistake == NO_RIGHT && reads_only)
			continue;
		pair = fresh_pair();
		local = misnamed(pair.client, mistake, IBV_ACCESS_LOCAL_WRITE);
		target = buffer_allowing(pair.server, WORD, ALL_RIGHTS);
		buffer_fill(target, 1);
		post_recv(pair.server, target);
		expect_outcome(pair.client,
			       make_aimed(test_arg(), local, target),
			       IBV_WC_LOC_PROT_ERR);
		expect_failed_alone(pair.client, pair.server);
		expect_blank(local);
		if (!is_atomic(test_arg()))
			expect_data(target, WORD, 1);
	}
}

static void test_receive(void)
{
	for (enum mistake mistake = 0; mistake < MISTAKES; mistake++) {
		struct pair pair = fresh_pair();
		struct buffer *source = buffer_with(pair.client, WORD, 1);
		struct buffer *sink = misnamed(pair.server, mistake,
					       IBV_ACCESS_LOCAL_WRITE);

		post_recv(pair.server, sink);
		expect_terminated(&pair, make_remote(IBV_WR_SEND, source, 0, 0),
				  IBV_WC_REM_OP_ERR, IBV_EVENT_QP_FATAL);
		expect_status(pair.server, sink, IBV_WC_LOC_PROT_ERR);
		expect_broken(&pair);
		expect_blank(sink);
	}
}

static const struct test_case cases[] = {
	{ "remote/write", test_remote, IBV_WR_RDMA_WRITE },
	{ "remote/write-with-immediate", test_remote,
	  IBV_WR_RDMA_WRITE_WITH_IMM },
	{ "remote/read", test_remote, IBV_WR_RDMA_READ },
	{ "remote/fetch-and-add", test_remote, IBV_WR_ATOMIC_FETCH_AND_ADD },
	{ "remote/compare-and-swap", test_remote, IBV_WR_ATOMIC_CMP_AND_SWP },
	{ "local/send", test_local, IBV_WR_SEND },
	{ "local/write", test_local, IBV_WR_RDMA_WRITE },
	{ "local/read", test_local, IBV_WR_RDMA_READ },
	{ "local/fetch-and-add", test_local, IBV_WR_ATOMIC_FETCH_AND_ADD },
	{ "local/receive", test_receive, IBV_WR_SEND },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
