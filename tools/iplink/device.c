// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The RDMA device, and memory registered with it. */
#include <sys/mman.h>

#include "device.h"

struct device device;

void device_open(struct ibv_context *verbs)
{
	device.verbs = verbs;
	device.pd = need(ibv_alloc_pd(verbs), "allocate a PD");
}

/* Peers only ever Send, so no memory is open to remote access. */
struct ibv_mr *device_allocate(size_t bytes, unsigned int access)
{
	void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (base == MAP_FAILED)
		err(EXIT_FAILURE, "cannot allocate %zu bytes", bytes);
	return need(ibv_reg_mr(device.pd, base, bytes, access),
		    "register the buffers (see ulimit -l)");
}
