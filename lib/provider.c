// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registers the provider with libibverbs, and gives each verb its slot. */
#include <stdlib.h>

#include "context.h"
#include "cq.h"
#include "memory.h"
#include "qp.h"
#include "srq.h"

static const struct {
	weft_op_fn function;
	uint8_t slot[WEFT_LAYOUTS];
} verbs[] = {
	{ (weft_op_fn)weft_mw_alloc, { 2, 3, 3, 4, 4 } },
	{ (weft_op_fn)weft_pd_alloc, { 5, 6, 6, 7, 7 } },
	{ (weft_op_fn)weft_qp_bind_mw, { 10, 11, 11, 12, 12 } },
	{ (weft_op_fn)weft_cq_create, { 15, 16, 16, 17, 18 } },
	{ (weft_op_fn)weft_cq_create_ex, { 16, 17, 17, 18, 19 } },
	{ (weft_op_fn)weft_qp_create, { 19, 20, 20, 21, 22 } },
	{ (weft_op_fn)weft_qp_create_ex, { 20, 21, 21, 22, 23 } },
	{ (weft_op_fn)weft_srq_create, { 22, 23, 23, 24, 25 } },
	{ (weft_op_fn)weft_srq_create_ex, { 23, 24, 24, 25, 26 } },
	{ (weft_op_fn)weft_mw_dealloc, { 25, 27, 27, 28, 29 } },
	{ (weft_op_fn)weft_pd_dealloc, { 26, 28, 28, 29, 30 } },
	{ (weft_op_fn)weft_mr_dereg, { 28, 30, 30, 31, 32 } },
	{ (weft_op_fn)weft_cq_destroy, { 31, 33, 33, 34, 36 } },
	{ (weft_op_fn)weft_qp_destroy, { 34, 36, 36, 37, 39 } },
	{ (weft_op_fn)weft_srq_destroy, { 36, 38, 38, 39, 41 } },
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
	{ (weft_op_fn)weft_cq_resize, WEFT_RESIZE_CQ_SLOTS },
};

/* The library answers EOPNOTSUPP for the slots that stay empty. */
static struct weft_op_table op_table;

static void *alloc_context(struct ibv_device *device, int fd,
			   void *data always_unused)
{
	struct weft_context *context = weft_context_alloc(device, fd);

	if (!context)
		return NULL;
	weft_core_set_ops(&context->ibv, &op_table);
	return weft_core_context(&context->ibv);
}

static struct weft_core_device *alloc_device(void *sysfs always_unused)
{
	return calloc(1, sizeof(struct weft_core_device));
}

static void free_device(struct weft_core_device *device)
{
	free(device);
}

static const struct weft_core_match matches[] = {
	{ .kind = WEFT_MATCH_DRIVER_ID, .driver_id = WEFT_DRIVER_ID },
	{},
};

static const struct weft_core_driver driver = {
	.name = "weft",
	.min_abi = WEFT_ABI_VERSION,
	.max_abi = WEFT_ABI_VERSION,
	.matches = matches,
	.alloc_context = alloc_context,
	.alloc_device = alloc_device,
	.free_device = free_device,
};

/*
 * The only exported symbol. It lets a tool with no link at hand see whether the
 * provider accepted its libibverbs, and is null if it did not.
 */
const struct weft_core_driver *weft_provider
	__attribute__((__visibility__("default")));

static __attribute__((__constructor__)) void register_provider(void)
{
	int layout = weft_core_load();

	if (layout < 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		op_table.slot[verbs[i].slot[layout]] = verbs[i].function;
	weft_core_register(&driver);
	weft_provider = &driver;
}
