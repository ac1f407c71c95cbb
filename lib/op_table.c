// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Gives each verb its slot, and checks that the library agrees. */
#include "op_table.h"
#include "ah.h"
#include "context.h"
#include "cq.h"
#include "memory.h"
#include "qp.h"
#include "srq.h"

/* call_each_verb() keeps to this order. */
static const struct {
	weft_op_fn function;
	uint8_t slot[WEFT_LAYOUTS];
} verbs[] = {
	{ (weft_op_fn)weft_mw_alloc, { 2, 3, 3, 4, 4 } },
	{ (weft_op_fn)weft_pd_alloc, { 5, 6, 6, 7, 7 } },
	{ (weft_op_fn)weft_qp_attach, { 9, 10, 10, 11, 11 } },
	{ (weft_op_fn)weft_qp_bind_mw, { 10, 11, 11, 12, 12 } },
	{ (weft_op_fn)weft_ah_create, { 13, 14, 14, 15, 15 } },
	{ (weft_op_fn)weft_cq_create, { 15, 16, 16, 17, 18 } },
	{ (weft_op_fn)weft_cq_create_ex, { 16, 17, 17, 18, 19 } },
	{ (weft_op_fn)weft_qp_create, { 19, 20, 20, 21, 22 } },
	{ (weft_op_fn)weft_qp_create_ex, { 20, 21, 21, 22, 23 } },
	{ (weft_op_fn)weft_srq_create, { 22, 23, 23, 24, 25 } },
	{ (weft_op_fn)weft_srq_create_ex, { 23, 24, 24, 25, 26 } },
	{ (weft_op_fn)weft_mw_dealloc, { 25, 27, 27, 28, 29 } },
	{ (weft_op_fn)weft_pd_dealloc, { 26, 28, 28, 29, 30 } },
	{ (weft_op_fn)weft_mr_dereg, { 28, 30, 30, 31, 32 } },
	{ (weft_op_fn)weft_ah_destroy, { 29, 31, 31, 32, 33 } },
	{ (weft_op_fn)weft_cq_destroy, { 31, 33, 33, 34, 36 } },
	{ (weft_op_fn)weft_qp_destroy, { 34, 36, 36, 37, 39 } },
	{ (weft_op_fn)weft_srq_destroy, { 36, 38, 38, 39, 41 } },
	{ (weft_op_fn)weft_qp_detach, { 38, 40, 40, 41, 43 } },
	{ (weft_op_fn)weft_context_free, { 39, 41, 42, 44, 46 } },
	{ (weft_op_fn)weft_qp_modify, { 47, 49, 50, 52, 56 } },
	{ (weft_op_fn)weft_srq_modify, { 49, 51, 52, 54, 58 } },
	{ (weft_op_fn)weft_cq_poll, { 53, 55, 56, 58, 62 } },
	{ (weft_op_fn)weft_qp_post_recv, { 54, 56, 57, 59, 63 } },
	{ (weft_op_fn)weft_qp_post_send, { 55, 57, 58, 60, 64 } },
	{ (weft_op_fn)weft_srq_post_recv, { 57, 59, 60, 62, 66 } },
	{ (weft_op_fn)weft_context_query_device, { 58, 60, 61, 63, 69 } },
	{ (weft_op_fn)weft_context_query_port, { 60, 62, 63, 65, 71 } },
	{ (weft_op_fn)weft_qp_query, { 61, 63, 65, 67, 73 } },
	{ (weft_op_fn)weft_context_query_clock, { 63, 65, 67, 69, 75 } },
	{ (weft_op_fn)weft_srq_query, { 64, 66, 68, 70, 76 } },
	{ (weft_op_fn)weft_mr_reg, { 68, 70, 72, 74, 82 } },
	{ (weft_op_fn)weft_cq_arm, { 69, 72, 74, 76, 84 } },
	{ (weft_op_fn)weft_mr_rereg, { 70, 73, 75, 77, 85 } },
	{ (weft_op_fn)weft_cq_resize, { 71, 74, 76, 78, 86 } },
};

static struct {
	struct ibv_context *context;
	enum weft_layout layout;
	size_t reached; /* how many verbs have arrived in their own slots */
} probe;

static void await_next_verb(void);

/* Both stand in for any verb: they read no argument, and return null or 0. */
static void *wrong_slot(void)
{
	return NULL;
}

static void *right_slot(void)
{
	probe.reached++;
	await_next_verb();
	return NULL;
}

static void await_next_verb(void)
{
	struct weft_op_table table;

	for (size_t i = 0; i < ARRAY_SIZE(table.slot); i++)
		table.slot[i] = (weft_op_fn)wrong_slot;
	if (probe.reached < ARRAY_SIZE(verbs))
		table.slot[verbs[probe.reached].slot[probe.layout]] =
			(weft_op_fn)right_slot;
	weft_core_set_ops(probe.context, &table);
}

/* The arguments are the least that gets each call past the library's checks. */
static void call_each_verb(struct ibv_context *context)
{
	struct ibv_pd pd = { .context = context };
	struct ibv_cq cq = { .context = context };
	struct ibv_srq srq = { .context = context };
	struct weft_core_qp qp = { .ibv.context = context };
	struct weft_core_mr mr = { .ibv.context = context };
	struct ibv_mw mw = { .context = context, .type = IBV_MW_TYPE_1 };
	struct ibv_srq_init_attr_ex srq_init = {
		.comp_mask = IBV_SRQ_INIT_ATTR_CQ,
	};

	ibv_alloc_mw(&pd, IBV_MW_TYPE_1);
	ibv_alloc_pd(context);
	ibv_attach_mcast(&qp.ibv, NULL, 0);
	ibv_bind_mw(&qp.ibv, &mw, &(struct ibv_mw_bind){});
	ibv_create_ah(&pd, NULL);
	ibv_create_cq(context, 1, NULL, NULL, 0);
	ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){ .cqe = 1 });
	ibv_create_qp(&pd, &(struct ibv_qp_init_attr){});
	ibv_create_qp_ex(context, &(struct ibv_qp_init_attr_ex){});
	ibv_create_srq(&pd, &(struct ibv_srq_init_attr){});
	ibv_create_srq_ex(context, &srq_init);
	ibv_dealloc_mw(&mw);
	ibv_dealloc_pd(&pd);
	ibv_dereg_mr(&mr.ibv);
	ibv_destroy_ah(&(struct ibv_ah){ .context = context });
	ibv_destroy_cq(&cq);
	ibv_destroy_qp(&qp.ibv);
	ibv_destroy_srq(&srq);
	ibv_detach_mcast(&qp.ibv, NULL, 0);
	/* Freeing is left to the slot, so the context lives on. */
	ibv_close_device(context);
	ibv_modify_qp(&qp.ibv, &(struct ibv_qp_attr){}, 0);
	ibv_modify_srq(&srq, &(struct ibv_srq_attr){}, 0);
	ibv_poll_cq(&cq, 0, NULL);
	ibv_post_recv(&qp.ibv, NULL, NULL);
	ibv_post_send(&qp.ibv, NULL, NULL);
	ibv_post_srq_recv(&srq, NULL, NULL);
	ibv_query_device(context, &(struct ibv_device_attr){});
	ibv_query_port(context, 1, &(struct ibv_port_attr){});
	ibv_query_qp(&qp.ibv, &(struct ibv_qp_attr){}, 0,
		     &(struct ibv_qp_init_attr){});
	ibv_query_rt_values_ex(context, &(struct ibv_values_ex){});
	ibv_query_srq(&srq, &(struct ibv_srq_attr){});
	ibv_reg_mr(&pd, NULL, 0, 0);
	ibv_req_notify_cq(&cq, 0);
	ibv_rereg_mr(&mr.ibv, IBV_REREG_MR_CHANGE_PD, &pd, NULL, 0, 0);
	ibv_resize_cq(&cq, 1);
}

/*
 * The library's table is alphabetical, and has changed under an unchanged ABI
 * number. One slot added and another removed move only those between them, so
 * every verb is tried.
 */
bool weft_op_table_fits(struct ibv_context *context, enum weft_layout layout)
{
	probe.context = context;
	probe.layout = layout;
	probe.reached = 0;
	await_next_verb();
	call_each_verb(context);
	return probe.reached == ARRAY_SIZE(verbs);
}

void weft_op_table_fill(struct weft_op_table *table, enum weft_layout layout)
{
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		table->slot[verbs[i].slot[layout]] = verbs[i].function;
}
