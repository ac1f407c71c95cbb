/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef WEFT_CONTEXT_H
#define WEFT_CONTEXT_H

#include "rdma_core.h"
#include "util.h"
#include "weft-abi.h"

struct weft_context {
	struct ibv_context ibv;
	int doorbell_fd;
	/* Unlike the address and the descriptor, never used again. */
	unsigned long id;
};

static inline struct weft_context *to_weft_context(struct ibv_context *context)
{
	return (struct weft_context *)context;
}

/* Is the link of type weft_roce? Only that has UD and UC. */
static inline bool weft_context_is_roce(const struct ibv_context *context)
{
	return context->device->node_type == IBV_NODE_CA;
}

struct weft_context *weft_context_alloc(struct ibv_device *device, int fd);
void weft_context_free(struct ibv_context *ibv_context);
int weft_context_ring(const struct weft_context *context,
		      unsigned long doorbell, uint32_t number);
int weft_context_query_device(struct ibv_context *context,
			      const struct ibv_query_device_ex_input *input,
			      struct ibv_device_attr_ex *attr, size_t size);
int weft_context_query_port(struct ibv_context *context, uint8_t port,
			    struct ibv_port_attr *attr);
int weft_context_query_clock(struct ibv_context *context,
			     struct ibv_values_ex *values);

#endif /* WEFT_CONTEXT_H */
