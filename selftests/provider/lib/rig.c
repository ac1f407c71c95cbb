// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opening a device that exists only in this process. */
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../../lib/rdma_core.h"
#include "mock.h"

/* Returns null if the provider refused the library. */
static const struct weft_core_driver *load_provider(void)
{
	const char *intended = getenv("WEFT_LIBIBVERBS");
	const char *chosen = getenv("WEFT_PROVIDER");
	char library[PATH_MAX], installed[PATH_MAX + 64];
	void *provider, *symbol;
	Dl_info info;

	expect(dladdr(dlsym(RTLD_NEXT, "ibv_open_device"), &info));
	expect_ptr(realpath(info.dli_fname, library));
	doing("running under %s", library);
	if (intended && strcmp(library, intended) != 0)
		fail("the library is not %s", intended);
	snprintf(installed, sizeof(installed),
		 "%s/libibverbs/libweft-rdmav34.so", dirname(library));
	provider = dlopen(chosen ?: installed, RTLD_NOW);
	if (!provider)
		fail("%s", dlerror());
	symbol = expect_ptr(dlsym(provider, "weft_provider"));
	return *(const struct weft_core_driver **)symbol;
}

const char *mock_refusal(void)
{
	static char message[512];
	FILE *errors = expect_ptr(tmpfile());
	pid_t child = fork_tied();
	int status;

	if (!child) {
		bool accepted;

		dup2(fileno(errors), STDERR_FILENO);
		accepted = load_provider();
		expect_eq(lseek(STDERR_FILENO, 0, SEEK_CUR) == 0, accepted);
		_exit(0);
	}
	expect_eq(waitpid(child, &status, 0), child);
	expect_eq(status, 0);
	rewind(errors);
	message[fread(message, 1, sizeof(message) - 1, errors)] = 0;
	fclose(errors);
	return *message ? message : NULL;
}

struct ibv_context *mock_open(void)
{
	static uint64_t blank_sysfs[512];
	static struct weft_core_device device = { .references = 1 };
	struct ibv_context *context;

	device.driver = load_provider();
	expect(device.driver);
	/* With no sysfs entry, libibverbs opens no character device. */
	device.sysfs = NULL;
	context = expect_ptr(ibv_open_device(&device.ibv));
	/* Device queries take the number of ports from it unchecked. */
	device.sysfs = blank_sysfs;
	return context;
}

void rig_add_qp(struct rig *rig, uint32_t depth)
{
	struct ibv_qp_init_attr_ex init = {
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = rig->pd,
		.qp_type = IBV_QPT_RC,
		.send_cq = rig->cq,
		.recv_cq = rig->cq,
		.cap = { depth, depth, 2, 2, 0 },
		.send_ops_flags = IBV_QP_EX_WITH_TSO - 1,
	};

	rig->qp = expect_ptr(ibv_create_qp_ex(rig->context, &init));
	rig->sq = kernel.data.qp.sq;
	rig->rq = kernel.data.qp.rq;
	ring_header(rig->sq)->status = WEFT_RING_OPEN;
	ring_header(rig->rq)->status = WEFT_RING_OPEN;
}

struct rig rig_create(uint32_t depth)
{
	struct rig rig = { .context = mock_open() };

	rig.pd = expect_ptr(ibv_alloc_pd(rig.context));
	rig.cq = expect_ptr(ibv_create_cq(rig.context, 4, NULL, NULL, 0));
	rig.cq_ring = kernel.data.ring;
	rig_add_qp(&rig, depth);
	return rig;
}
