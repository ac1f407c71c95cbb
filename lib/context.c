// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An open device: its doorbell and its queries. */
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "context.h"

struct weft_context *weft_context_alloc(struct ibv_device *device, int fd)
{
	static unsigned long last_id;
	uint64_t cmd[WEFT_CMD_WORDS(get_context)] = {};
	struct {
		uint64_t core[WEFT_RESP_WORDS(get_context)];
		struct weft_context_resp weft;
	} resp = {};
	struct weft_context *context;
	int err;

	context = weft_core_alloc_context(device, fd, sizeof(*context));
	if (!context)
		return NULL;
	err = weft_core_get_context(&context->ibv, cmd, sizeof(cmd), &resp,
				    sizeof(resp));
	if (err) {
		weft_core_free_context(&context->ibv);
		return weft_fail(err);
	}
	context->doorbell_fd = resp.weft.doorbell_fd;
	context->id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
	return context;
}

void weft_context_free(struct ibv_context *ibv_context)
{
	close(to_weft_context(ibv_context)->doorbell_fd);
	weft_core_free_context(ibv_context);
}

/* A failure means that the queue or the link is gone. */
int weft_context_ring(const struct weft_context *context,
		      unsigned long doorbell, uint32_t number)
{
	int result;

	do
		result = ioctl(context->doorbell_fd, doorbell,
			       (unsigned long)number);
	while (result < 0 && errno == EINTR);
	return result;
}

int weft_context_query_device(struct ibv_context *context,
			      const struct ibv_query_device_ex_input *input,
			      struct ibv_device_attr_ex *attr, size_t size)
{
	/* This response grows, so let the library use a buffer of its own. */
	return weft_cmd.query_device_any(context, input, attr, size, NULL,
					 NULL);
}

int weft_context_query_port(struct ibv_context *context, uint8_t port,
			    struct ibv_port_attr *attr)
{
	uint64_t cmd[WEFT_CMD_WORDS(query_port)] = {};

	return weft_cmd.query_port(context, port, attr, cmd, sizeof(cmd));
}

/* The device's clock is the one that stamps completions. */
int weft_context_query_clock(struct ibv_context *context always_unused,
			     struct ibv_values_ex *values)
{
	if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
		return EINVAL;
	if (values->comp_mask)
		clock_gettime(CLOCK_MONOTONIC, &values->raw_clock);
	return 0;
}
