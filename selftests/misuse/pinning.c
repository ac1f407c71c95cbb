// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Who pays for pinned memory: the user's allowance for rings, or the process. */
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/kernel.h"
#include "lib/raw.h"

#define MIB (1 << 20)
#define SMALL_LIMIT (64 << 10)
#define USER 4001
#define OTHER_USER 4002

enum object {
	REGION,
	CQ,
	SRQ,
	QP,
	OBJECTS
};

/* Each needs a MiB, and a few pages for headers. */
static void *create(enum object object, struct end *end)
{
	static uint8_t memory[MIB];
	/* A receive with one SGE is as large as a completion. */
	const int depth = MIB / sizeof(struct weft_cq_entry);
	struct ibv_srq_init_attr srq = { .attr = { depth, 1, 0 } };
	struct ibv_qp_init_attr qp = {
		.qp_type = IBV_QPT_RC,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.cap = { 1, depth, 1, 1, 0 },
	};

	switch (object) {
	case REGION:
		return ibv_reg_mr(end->pd, memory, MIB, IBV_ACCESS_LOCAL_WRITE);
	case CQ:
		return ibv_create_cq(end->pd->context, depth, NULL, NULL, 0);
	case SRQ:
		return ibv_create_srq(end->pd, &srq);
	default:
		return ibv_create_qp(end->pd, &qp);
	}
}

static int destroy(enum object object, void *made)
{
	if (object == REGION)
		return ibv_dereg_mr(made);
	if (object == CQ)
		return ibv_destroy_cq(made);
	return object == SRQ ? ibv_destroy_srq(made) : ibv_destroy_qp(made);
}

static long pinned(void)
{
	return kernel_figure("/proc/self/status", "VmPin:") * 1024;
}

static void limit_pinning(rlim_t bytes)
{
	struct rlimit limit;

	expect_ok(getrlimit(RLIMIT_MEMLOCK, &limit));
	limit.rlim_cur = bytes;
	expect_ok(setrlimit(RLIMIT_MEMLOCK, &limit));
}

static void drop_ipc_lock(void)
{
	struct __user_cap_header_struct who = { _LINUX_CAPABILITY_VERSION_3,
						0 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3];

	expect_ok(syscall(SYS_capget, &who, caps));
	caps[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &=
		~CAP_TO_MASK(CAP_IPC_LOCK);
	expect_ok(syscall(SYS_capset, &who, caps));
}

/* Creates CQs until one is refused. Returns how many MiB they hold. */
static long use_allowance(struct ibv_context *context)
{
	long count = 0;

	while (ibv_create_cq(context, MIB / sizeof(struct weft_cq_entry), NULL,
			     NULL, 0))
		count++;
	expect_eq(errno, ENOMEM);
	return count;
}

static void charged(void)
{
	long most = MIB + 3 * getpagesize(), before;
	struct pair pair;

	/* First, since rdma_cm's files refuse a caller whose rights changed. */
	drop_ipc_lock();
	limit_pinning(RLIM_INFINITY);
	pair = suspect_connect(NULL);
	limit_pinning(0);
	use_allowance(pair.client->pd->context);
	before = pinned();
	for (enum object object = REGION; object < OBJECTS; object++) {
		void *made;

		doing("object %d", object);
		limit_pinning(before + MIB / 2);
		expect_eq(create(object, pair.client) ? 0 : errno, ENOMEM);
		expect_eq(pinned(), before);

		limit_pinning(before + most);
		made = expect_ptr(create(object, pair.client));
		expect_between(pinned() - before, MIB, most);
		expect_ok(destroy(object, made));
		expect_eq(pinned(), before);
	}
	expect_bystander_works();
}

static struct ibv_context *open_as(uid_t user)
{
	limit_pinning(SMALL_LIMIT);
	expect_ok(setresuid(user, user, user));
	return expect_ptr(open_link(HOST_A));
}

static void many_qps(void)
{
	struct ibv_context *context = open_as(USER);
	struct ibv_pd *pd = expect_ptr(ibv_alloc_pd(context));
	int depth = test_arg();

	for (int i = 0; i < 256; i++) {
		struct ibv_cq *cq = expect_ptr(
			ibv_create_cq(context, 2 * depth, NULL, NULL, 0));
		struct ibv_qp_init_attr init = {
			.qp_type = IBV_QPT_RC,
			.send_cq = cq,
			.recv_cq = cq,
			.cap = { depth, depth, 1, 1, 0 },
		};

		expect_ptr(ibv_create_qp(pd, &init));
	}
	/* All of the limit is left for registered memory. */
	expect_eq(pinned(), 0);
}

/* What a new process of @user can take, in MiB. It gives it back when it exits. */
static long left_for(uid_t user)
{
	int result[2], status;
	pid_t child;
	long count;

	expect_ok(pipe(result));
	child = fork_tied();
	if (!child) {
		count = use_allowance(open_as(user));
		_exit(write(result[1], &count, sizeof(count)) < 0);
	}
	expect_eq(waitpid(child, &status, 0), child);
	expect_eq(status, 0);
	expect_eq(read(result[0], &count, sizeof(count)), sizeof(count));
	return count;
}

static void bounded(void)
{
	long allowance = kernel_figure("/proc/meminfo", "MemTotal:") / 1024 /
			 32;
	long whole = left_for(USER);
	int full[2];
	pid_t holder;
	char byte;

	expect_between(whole, allowance - 2, allowance);
	expect_ok(pipe(full));
	holder = fork_tied();
	if (!holder) {
		expect_eq(use_allowance(open_as(USER)), whole);
		expect_eq(write(full[1], "", 1), 1);
		pause();
	}
	close(full[1]);
	expect_eq(read(full[0], &byte, 1), 1);
	expect_eq(left_for(USER), 0);
	/* long/containers.sh runs this in a namespace where one user has both IDs. */
	expect_eq(left_for(OTHER_USER),
		  getenv("WEFT_OWN_NAMESPACE") ? 0 : whole);
	expect_ok(kill(holder, SIGKILL));
	expect_eq(waitpid(holder, NULL, 0), holder);
	expect_eq(left_for(USER), whole);
}

static const struct test_case cases[] = {
	{ "charged-and-limited", charged, 0 },
	{ "allowance/256-qps", many_qps, 16 },
	{ "allowance/256-deep-qps", many_qps, 1024 },
	{ "allowance/bounded-for-each-user", bounded, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
