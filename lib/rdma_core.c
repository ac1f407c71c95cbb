// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Binds to the libibverbs that loaded us, and checks that we know its layout. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rdma_core.h"
#include "util.h"
#include "weft-abi.h"

#define OLDEST_RELEASE 39
#define FIRST_ABI_WITH_FD_ARRAY 57
#define QP_IS_EXTENDED (1U << 1)
#define PROBE_CONTEXT_SIZE 4096

/* One number can cover two layouts. The Makefile lists the numbers too. */
static const struct {
	int abi;
	enum weft_layout layout;
} known_abis[] = {
	{ 34, WEFT_LAYOUT_36 }, { 57, WEFT_LAYOUT_36 }, { 59, WEFT_LAYOUT_59 },
	{ 59, WEFT_LAYOUT_62 }, { 64, WEFT_LAYOUT_64 }, { 65, WEFT_LAYOUT_65 },
};

struct weft_core_commands weft_cmd;

static struct {
	int abi;
	size_t context_offset; /* of the public context in the library's */
	size_t qp_flags_word;

	struct ibv_context *(*open_device)(struct ibv_device *device);
	void (*register_driver)(const struct weft_core_driver *driver);
	void *(*alloc_context)(struct ibv_device *device, int fd, size_t size,
			       void *offset, uint32_t driver_id);
	void (*uninit_context)(void *context);
	void (*set_ops)(void *context, const struct weft_op_table *ops);
	union {
		int (*get_context)(void *context, void *cmd, size_t size,
				   void *resp, size_t resp_size);
		int (*get_context_fds)(void *context, void *cmd, size_t size,
				       void *fds, void *resp, size_t resp_size);
	};
} core;

#define COMMAND(name) { "ibv_cmd_" #name, (void *)&weft_cmd.name }

static const struct {
	const char *name;
	void *pointer;
} symbols[] = {
	/* By its global name, a tracer's wrapper would get the probe's device. */
	{ "ibv_open_device", (void *)&core.open_device },
	{ "_verbs_init_and_alloc_context", (void *)&core.alloc_context },
	{ "verbs_uninit_context", (void *)&core.uninit_context },
	{ "verbs_set_ops", (void *)&core.set_ops },
	{ "ibv_cmd_get_context", (void *)&core.get_context },
	COMMAND(query_device_any),
	COMMAND(query_port),
	COMMAND(alloc_pd),
	COMMAND(dealloc_pd),
	COMMAND(reg_mr),
	COMMAND(rereg_mr),
	COMMAND(dereg_mr),
	COMMAND(alloc_mw),
	COMMAND(dealloc_mw),
	COMMAND(create_cq),
	COMMAND(resize_cq),
	COMMAND(destroy_cq),
	COMMAND(create_srq),
	COMMAND(modify_srq),
	COMMAND(query_srq),
	COMMAND(destroy_srq),
	COMMAND(create_qp),
	COMMAND(modify_qp),
	COMMAND(query_qp),
	COMMAND(destroy_qp),
	COMMAND(attach_mcast),
	COMMAND(detach_mcast),
};

static int refuse(const char *reason)
{
	fprintf(stderr,
		"weft: links are hidden: this libibverbs is not supported (%s).\n"
		"weft: the provider knows rdma-core 39 to 65; a later release needs a later weft.\n",
		reason);
	return -1;
}

static bool bind_symbol(void *library, const char *name, void *pointer)
{
	void *address = dlsym(library, name);

	memcpy(pointer, (void *)&address, sizeof(address));
	return address;
}

/* The ABI's number is part of the name of the function that registers. */
static bool bind_abi(void *library)
{
	char name[40];

	for (size_t i = 0; i < ARRAY_SIZE(known_abis); i++) {
		core.abi = known_abis[i].abi;
		snprintf(name, sizeof(name), "verbs_register_driver_%d",
			 core.abi);
		if (bind_symbol(library, name, (void *)&core.register_driver))
			return true;
	}
	return false;
}

static int bind_symbols(void *library)
{
	if (!bind_abi(library))
		return refuse("unknown private ABI");
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		if (!bind_symbol(library, symbols[i].name, symbols[i].pointer))
			return refuse(symbols[i].name);
	return 0;
}

/* The flags follow struct ibv_qp_ex, which grows without a new ABI number. */
static bool measure_qp(void)
{
	struct weft_core_qp qp = {};

	for (size_t i = offsetof(struct ibv_qp_ex, wr_abort) / 4;
	     i < ARRAY_SIZE(qp.words); i++) {
		qp.words[i] = QP_IS_EXTENDED;
		if (ibv_qp_to_qp_ex(&qp.ibv)) {
			core.qp_flags_word = i;
			return true;
		}
	}
	return false;
}

/*
 * The library's context grows at its front. It ends with its own size and the
 * public context, whose first field is the device.
 */
static bool measure_context(const uintptr_t *words, struct ibv_device *device)
{
	for (size_t i = 1; i < PROBE_CONTEXT_SIZE / sizeof(*words); i++) {
		size_t offset = i * sizeof(*words);

		if (words[i] == (uintptr_t)device &&
		    words[i - 1] == offset + sizeof(struct ibv_context)) {
			core.context_offset = offset;
			return true;
		}
	}
	return false;
}

static int find_layout(struct ibv_context *context, weft_layout_test fits)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_abis); i++)
		if (known_abis[i].abi == core.abi &&
		    fits(context, known_abis[i].layout))
			return known_abis[i].layout;
	return refuse("unknown op table");
}

static void *alloc_scratch_context(struct ibv_device *device, int fd,
				   void *data always_unused)
{
	void *memory = core.alloc_context(device, fd, PROBE_CONTEXT_SIZE, NULL,
					  WEFT_DRIVER_ID);

	if (memory && !measure_context(memory, device)) {
		core.uninit_context(memory);
		free(memory);
		return NULL;
	}
	return memory;
}

/*
 * A device with no sysfs entry opens without the kernel. Opening is needed,
 * since it is what connects ibv_create_cq_ex() to its slot.
 */
static int probe_layout(weft_layout_test fits)
{
	static const struct weft_core_driver driver = {
		.name = "weft",
		.alloc_context = alloc_scratch_context,
	};
	struct weft_core_device device = { .driver = &driver, .references = 1 };
	struct ibv_context *context = core.open_device(&device.ibv);
	int layout;

	if (!context)
		return refuse("unknown context");
	layout = find_layout(context, fits);
	weft_core_free_context(context);
	return layout;
}

/*
 * Some older releases have a known ABI number, but may not survive the probe.
 * The file is libibverbs.so.1.MINOR.RELEASE.PATCH.
 */
static bool is_too_old(void *library)
{
	char path[PATH_MAX];
	unsigned int release;
	Dl_info info;

	return dladdr(dlsym(library, "ibv_open_device"), &info) &&
	       realpath(info.dli_fname, path) &&
	       sscanf(basename(path), "libibverbs.so.1.%*u.%u", &release) ==
		       1 &&
	       release < OLDEST_RELEASE;
}

int weft_core_load(weft_layout_test fits)
{
	void *library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
	int err;

	if (!library)
		return refuse("not a shared library");
	err = is_too_old(library) ? refuse("too old") : bind_symbols(library);
	dlclose(library);
	if (err)
		return err;
	return measure_qp() ? probe_layout(fits) : refuse("unknown QP");
}

void weft_core_register(const struct weft_core_driver *driver)
{
	core.register_driver(driver);
}

void *weft_core_alloc_context(struct ibv_device *device, int fd, size_t size)
{
	size_t whole = core.context_offset + size;
	char *memory;

	memory = core.alloc_context(device, fd, whole, NULL, WEFT_DRIVER_ID);
	return memory ? memory + core.context_offset : NULL;
}

void weft_core_free_context(struct ibv_context *context)
{
	void *memory = weft_core_context(context);

	core.uninit_context(memory);
	free(memory);
}

void *weft_core_context(struct ibv_context *context)
{
	return (char *)context - core.context_offset;
}

int weft_core_get_context(struct ibv_context *context, void *cmd, size_t size,
			  void *resp, size_t resp_size)
{
	void *memory = weft_core_context(context);

	if (core.abi < FIRST_ABI_WITH_FD_ARRAY)
		return core.get_context(memory, cmd, size, resp, resp_size);
	return core.get_context_fds(memory, cmd, size, NULL, resp, resp_size);
}

void weft_core_set_ops(struct ibv_context *context,
		       const struct weft_op_table *ops)
{
	core.set_ops(weft_core_context(context), ops);
}

void weft_core_extend_qp(struct weft_core_qp *qp)
{
	qp->words[core.qp_flags_word] |= QP_IS_EXTENDED;
}
