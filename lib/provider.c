// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registers the provider with libibverbs. */
#include <stdlib.h>

#include "context.h"
#include "op_table.h"
#include "weft-version.h"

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
 * The only exported symbols, both for tools with no link at hand. The second is
 * null if the provider has not accepted its libibverbs.
 */
const char weft_provider_version[]
	__attribute__((__visibility__("default"))) = WEFT_VERSION;
const struct weft_core_driver *weft_provider
	__attribute__((__visibility__("default")));

static __attribute__((__constructor__)) void register_provider(void)
{
	int layout = weft_core_load(weft_op_table_fits);

	if (layout < 0)
		return;
	weft_op_table_fill(&op_table, layout);
	weft_core_register(&driver);
	weft_provider = &driver;
}
