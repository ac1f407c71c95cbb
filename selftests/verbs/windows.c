// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory windows, and the two ways to invalidate one. */
#include "lib/requests.h"

/* The window lies inside its region, and across a page boundary. */
#define REGION 12288
#define START 4000
#define SIZE 1000
#define BINDABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)

/* The server has the window. Its region gives no remote rights of its own. */
struct scene {
	struct pair pair;
	struct buffer *region, *local;
	struct ibv_mw *mw;
	struct ibv_mw_bind_info info;
};

static struct scene unbound(void)
{
	struct scene scene = { .pair = fresh_pair() };

	scene.region = buffer_allowing(scene.pair.server, REGION, BINDABLE);
	scene.local = buffer_with(scene.pair.client, SIZE, 1);
	scene.mw = expect_ptr(ibv_alloc_mw(scene.pair.server->pd, test_arg()));
	scene.info = (struct ibv_mw_bind_info){
		.mr = scene.region->mr,
		.addr = scene.region->sge->addr + START,
		.length = SIZE,
		.mw_access_flags = REMOTE_RIGHTS,
	};
	return scene;
}

static int post_bind(struct scene *scene, enum ibv_mw_type type)
{
	struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED,
				    .bind_info = scene->info };
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = { scene->mw, ibv_inc_rkey(scene->mw->rkey),
			     scene->info },
	};
	int err;

	if (type == IBV_MW_TYPE_1)
		return ibv_bind_mw(scene->pair.server->qp, scene->mw, &bind);
	err = try_send(scene->pair.server, wr);
	if (!err)
		scene->mw->rkey = wr.bind_mw.rkey;
	return err;
}

static void bind_window(struct scene *scene)
{
	expect_ok(post_bind(scene, test_arg()));
	expect_done(scene->pair.server, NULL, IBV_WC_BIND_MW);
}

static struct scene bound(void)
{
	struct scene scene = unbound();

	bind_window(&scene);
	return scene;
}

static struct ibv_send_wr make_write(const struct scene *scene, int shift)
{
	return make_remote(IBV_WR_RDMA_WRITE, scene->local,
			   scene->info.addr + shift, scene->mw->rkey);
}

/* Writes at @address and reads back. Leaves the region blank again. */
static void expect_open(struct scene *scene, uint64_t address)
{
	struct end *client = scene->pair.client;
	struct buffer *copy = buffer_new(client, SIZE);
	uint32_t key = scene->mw->rkey;

	expect_works(client, make_remote(IBV_WR_RDMA_WRITE, scene->local,
					 address, key));
	expect_works(client, make_remote(IBV_WR_RDMA_READ, copy, address, key));
	expect_data(copy, SIZE, 1);
	expect_pattern((void *)(uintptr_t)scene->info.addr, SIZE, 1);
	buffer_blank(copy);
	expect_works(client,
		     make_remote(IBV_WR_RDMA_WRITE, copy, address, key));
	end_greet(client, scene->pair.server);
	expect_blank(scene->region);
}

static void expect_shut(struct scene *scene, struct ibv_send_wr wr)
{
	expect_denied(&scene->pair, wr);
	expect_blank(scene->region);
}

static void test_use(void)
{
	struct scene scene = bound();
	struct buffer *result = buffer_new(scene.pair.client, WORD);
	uint64_t *word = (void *)(uintptr_t)scene.info.addr;

	expect_open(&scene, scene.info.addr);
	*word = 41;
	expect_works(scene.pair.client,
		     make_remote(IBV_WR_ATOMIC_FETCH_AND_ADD, result,
				 scene.info.addr, scene.mw->rkey));
	expect_eq(*word, 42);
}

static void test_past_end(void)
{
	struct scene scene = bound();

	expect_shut(&scene, make_write(&scene, 1));
}

static void test_just_outside(void)
{
	struct scene scene = bound();

	scene.local->sge->length = 1;
	expect_shut(&scene, make_write(&scene, SIZE));
}

static void test_before_start(void)
{
	struct scene scene = bound();

	expect_shut(&scene, make_write(&scene, -1));
}

static void test_rights(void)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD
	};

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct scene scene = unbound();

		scene.info.mw_access_flags &= ~right_for(opcodes[i]);
		bind_window(&scene);
		scene.local->sge->length = WORD;
		expect_shut(&scene,
			    make_remote(opcodes[i], scene.local,
					scene.info.addr, scene.mw->rkey));
	}
}

static void test_never_bound(void)
{
	struct scene scene = unbound();

	expect_shut(&scene, make_write(&scene, 0));
}

static void test_freed(void)
{
	struct scene scene = bound();
	struct ibv_send_wr wr = make_write(&scene, 0);

	expect_ok(ibv_dealloc_mw(scene.mw));
	expect_ok(ibv_dereg_mr(scene.region->mr));
	expect_shut(&scene, wr);
}

static void test_holds_region(void)
{
	struct scene scene = bound();

	expect_eq(ibv_dereg_mr(scene.region->mr), EBUSY);
	expect_eq(ibv_rereg_mr(scene.region->mr, IBV_REREG_MR_CHANGE_ACCESS,
			       NULL, NULL, 0, ALL_RIGHTS),
		  IBV_REREG_MR_ERR_CMD);
	expect_eq(errno, EBUSY);
	expect_open(&scene, scene.info.addr);
}

static void test_no_local_key(void)
{
	struct scene scene = bound();

	*scene.region->sge = (struct ibv_sge){ scene.info.addr, 1,
					       scene.mw->rkey };
	expect_outcome(scene.pair.server,
		       make_remote(IBV_WR_SEND, scene.region, 0, 0),
		       IBV_WC_LOC_PROT_ERR);
}

static struct ibv_send_wr make_invalidate(uint32_t key)
{
	return (struct ibv_send_wr){ .opcode = IBV_WR_LOCAL_INV,
				     .send_flags = IBV_SEND_SIGNALED,
				     .invalidate_rkey = key };
}

static void revoke_window(struct scene *scene)
{
	struct ibv_mw_bind_info info = scene->info;

	if (test_arg() == IBV_MW_TYPE_2) {
		expect_eq(expect_works(scene->pair.server,
				       make_invalidate(scene->mw->rkey))
				  .opcode,
			  IBV_WC_LOCAL_INV);
		return;
	}
	scene->info = (struct ibv_mw_bind_info){};
	bind_window(scene);
	scene->info = info;
}

static void test_revoke(void)
{
	struct scene scene = bound();

	revoke_window(&scene);
	expect_ok(ibv_dereg_mr(scene.region->mr));
	expect_shut(&scene, make_write(&scene, 0));
}

static void test_rebind(void)
{
	struct scene scene = bound();
	struct ibv_send_wr old = make_write(&scene, 8);

	if (test_arg() == IBV_MW_TYPE_2)
		revoke_window(&scene);
	scene.info.addr += 8;
	bind_window(&scene);
	expect_open(&scene, scene.info.addr);
	expect_shut(&scene, old);
}

/* Type 1 belongs to the PD, and type 2 to the QP that bound it. */
static void test_other_qp(void)
{
	struct scene scene = bound();

	scene.pair = fresh_pair(.client.share = scene.pair.client,
				.server.share = scene.pair.server);
	if (test_arg() == IBV_MW_TYPE_1)
		expect_open(&scene, scene.info.addr);
	else
		expect_shut(&scene, make_write(&scene, 0));
}

static void test_other_pd(void)
{
	struct scene scene = bound();

	scene.pair = fresh_pair(.client.share = scene.pair.client);
	expect_shut(&scene, make_write(&scene, 0));
}

static void test_zero_based(void)
{
	struct scene scene = unbound();

	scene.info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	bind_window(&scene);
	expect_open(&scene, 0);
	expect_shut(&scene, make_write(&scene, 0));
}

enum bad_bind {
	NOT_BINDABLE,
	READ_ONLY_REGION,
	FOREIGN_REGION,
	FOREIGN_WINDOW,
	BEFORE_REGION,
	PAST_REGION,
	AGAINST_TYPE,
	BAD_BINDS
};

static void spoil(struct scene *scene, enum bad_bind how)
{
	struct end *server = scene->pair.server;
	struct buffer *region = scene->region;

	if (how == NOT_BINDABLE)
		region = buffer_allowing(server, REGION, ALL_RIGHTS);
	if (how == READ_ONLY_REGION)
		region = buffer_allowing(server, REGION, IBV_ACCESS_MW_BIND);
	if (how == FOREIGN_REGION || how == FOREIGN_WINDOW)
		region = buffer_foreign(server, REGION, BINDABLE);
	if (how == FOREIGN_WINDOW)
		scene->mw =
			expect_ptr(ibv_alloc_mw(region->mr->pd, test_arg()));
	scene->info.mr = region->mr;
	scene->info.addr = region->sge->addr;
	if (how == BEFORE_REGION)
		scene->info.addr--;
	if (how == PAST_REGION)
		scene->info.addr += REGION - SIZE + 1;
	if (how == AGAINST_TYPE && test_arg() == IBV_MW_TYPE_1)
		scene->info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	if (how == AGAINST_TYPE && test_arg() == IBV_MW_TYPE_2)
		bind_window(scene);
}

static void test_bad_binds(void)
{
	for (enum bad_bind how = 0; how < BAD_BINDS; how++) {
		struct scene scene = unbound();
		int err;

		doing("trying bad bind %d", how);
		spoil(&scene, how);
		err = post_bind(&scene, test_arg());
		/* libibverbs compares these two PDs itself. */
		if (how == FOREIGN_REGION && test_arg() == IBV_MW_TYPE_1 &&
		    err == EPERM)
			continue;
		expect_ok(err);
		expect_status(scene.pair.server, NULL, IBV_WC_MW_BIND_ERR);
		expect_failed_alone(scene.pair.server, scene.pair.client);
	}
}

static void test_wrong_call(void)
{
	struct scene scene = unbound();

	expect_eq(post_bind(&scene, test_arg() == IBV_MW_TYPE_1 ?
					    IBV_MW_TYPE_2 :
					    IBV_MW_TYPE_1),
		  EINVAL);
	bind_window(&scene);
}

static struct ibv_send_wr make_send_invalidate(struct scene *scene,
					       uint32_t key)
{
	struct ibv_send_wr wr = make_remote(IBV_WR_SEND_WITH_INV, scene->local,
					    0, 0);

	wr.invalidate_rkey = key;
	return wr;
}

static void test_send_invalidate(void)
{
	struct scene scene = bound();
	struct buffer *sink = buffer_new(scene.pair.server, SIZE);
	struct ibv_wc wc;

	for (int round = 0; round < 2; round++) {
		if (round)
			bind_window(&scene);
		expect_open(&scene, scene.info.addr);
		post_recv(scene.pair.server, sink);
		wc = expect_works(scene.pair.client,
				  make_send_invalidate(&scene, scene.mw->rkey));
		expect_eq(wc.opcode, IBV_WC_SEND);
		wc = expect_received(scene.pair.server, sink, SIZE, 1);
		expect_eq(wc.wc_flags, IBV_WC_WITH_INV);
		expect_eq(wc.invalidated_rkey, scene.mw->rkey);
	}
	expect_shut(&scene, make_write(&scene, 0));
}

enum bad_key {
	WRONG_KEY,
	REGION_KEY,
	TYPE_1_KEY,
	OTHER_PD,
	/* The window's own side may do these two. */
	OTHER_QP,
	INVALID_ALREADY,
	BAD_KEYS
};

static uint32_t bad_key(struct scene *scene, enum bad_key how)
{
	struct end *server = scene->pair.server;

	doing("trying bad key %d", how);
	if (how == REGION_KEY)
		return buffer_new(server, 1)->mr->rkey;
	if (how == TYPE_1_KEY) {
		scene->mw = expect_ptr(ibv_alloc_mw(server->pd, IBV_MW_TYPE_1));
		expect_ok(post_bind(scene, IBV_MW_TYPE_1));
		expect_done(server, NULL, IBV_WC_BIND_MW);
	}
	if (how == OTHER_PD || how == OTHER_QP)
		scene->pair = fresh_pair(.client.share = scene->pair.client,
					 .server.share = how == OTHER_QP ?
								 server :
								 NULL);
	if (how == INVALID_ALREADY)
		revoke_window(scene);
	return scene->mw->rkey ^ (how == WRONG_KEY);
}

static void test_bad_send_invalidate(void)
{
	for (enum bad_key how = 0; how < BAD_KEYS; how++) {
		struct scene scene = bound();
		uint32_t key = bad_key(&scene, how);
		struct buffer *sink = buffer_new(scene.pair.server, SIZE);

		post_recv(scene.pair.server, sink);
		expect_terminated(&scene.pair,
				  make_send_invalidate(&scene, key),
				  IBV_WC_REM_ACCESS_ERR,
				  IBV_EVENT_QP_ACCESS_ERR);
		expect_status(scene.pair.server, sink, IBV_WC_LOC_ACCESS_ERR);
		expect_broken(&scene.pair);
	}
}

static void test_bad_local_invalidate(void)
{
	for (enum bad_key how = 0; how < BAD_KEYS; how++) {
		struct scene scene = bound();
		uint32_t key = bad_key(&scene, how);

		expect_outcome(scene.pair.server, make_invalidate(key),
			       how < OTHER_QP ? IBV_WC_MW_BIND_ERR :
						IBV_WC_SUCCESS);
		/* The region is free only if its window was invalidated. */
		expect_eq(ibv_dereg_mr(scene.region->mr),
			  how < OTHER_QP ? EBUSY : 0);
	}
}

#define BOTH_TYPES(name, run)                        \
	ROWS({ "type-1/" name, run, IBV_MW_TYPE_1 }, \
	     { "type-2/" name, run, IBV_MW_TYPE_2 })

static const struct test_case cases[] = {
	BOTH_TYPES("use", test_use),
	BOTH_TYPES("past-end", test_past_end),
	BOTH_TYPES("just-outside", test_just_outside),
	BOTH_TYPES("before-start", test_before_start),
	BOTH_TYPES("rights", test_rights),
	BOTH_TYPES("never-bound", test_never_bound),
	BOTH_TYPES("freed", test_freed),
	BOTH_TYPES("holds-region", test_holds_region),
	BOTH_TYPES("no-local-key", test_no_local_key),
	BOTH_TYPES("revoke", test_revoke),
	BOTH_TYPES("rebind", test_rebind),
	BOTH_TYPES("other-qp", test_other_qp),
	BOTH_TYPES("other-pd", test_other_pd),
	BOTH_TYPES("bad-binds", test_bad_binds),
	BOTH_TYPES("wrong-call", test_wrong_call),
	{ "type-2/zero-based", test_zero_based, IBV_MW_TYPE_2 },
	{ "invalidate/send", test_send_invalidate, IBV_MW_TYPE_2 },
	{ "invalidate/send/bad-keys", test_bad_send_invalidate, IBV_MW_TYPE_2 },
	{ "invalidate/local/bad-keys", test_bad_local_invalidate,
	  IBV_MW_TYPE_2 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
