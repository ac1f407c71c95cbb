// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's side of the commands and doorbells, as far as tests need it. */
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "mock.h"

struct mock_kernel kernel;

static struct ib_uverbs_attr *find(struct ib_uverbs_ioctl_hdr *call, int id)
{
	for (int i = 0; i < call->num_attrs; i++)
		if (call->attrs[i].attr_id == id)
			return &call->attrs[i];
	return NULL;
}

static void reply(struct ib_uverbs_ioctl_hdr *call, int id, const void *data,
		  size_t size)
{
	struct ib_uverbs_attr *attr = expect_ptr(find(call, id));
	void *out = (void *)(uintptr_t)attr->data;

	expect(size <= attr->len);
	memset(out, 0, attr->len);
	memcpy(out, data, size);
}

static void reply_u32(struct ib_uverbs_ioctl_hdr *call, int id, uint32_t value)
{
	reply(call, id, &value, sizeof(value));
}

static void record(struct ib_uverbs_ioctl_hdr *call)
{
	struct ib_uverbs_attr *data = find(call, UVERBS_ATTR_UHW_IN);

	expect_eq(call->driver_id, WEFT_DRIVER_ID);
	kernel.command = 1 << 16 | call->object_id << 8 | call->method_id;
	if (kernel.command == METHOD(DEVICE, INVOKE_WRITE)) {
		struct ib_uverbs_attr *write =
			expect_ptr(find(call, UVERBS_ATTR_WRITE_CMD));

		kernel.command = write->data;
	}
	kernel.data_size = data ? data->len : 0;
	expect(kernel.data_size <= sizeof(kernel.data));
	if (data && data->len)
		memcpy(&kernel.data, (void *)(uintptr_t)data->data, data->len);
}

static void create_qp(struct ib_uverbs_ioctl_hdr *call)
{
	static uint32_t last_qp_num;
	struct ib_uverbs_qp_cap cap = {
		.max_send_wr = kernel.data.qp.sq.slots,
		.max_recv_wr = kernel.data.qp.rq.slots,
	};

	kernel.has_srq = find(call, UVERBS_ATTR_CREATE_QP_SRQ_HANDLE);
	reply(call, UVERBS_ATTR_CREATE_QP_RESP_CAP, &cap, sizeof(cap));
	reply_u32(call, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, ++last_qp_num);
}

static void create_srq(struct ib_uverbs_ioctl_hdr *call)
{
	ring_header(kernel.data.ring)->status = WEFT_RING_OPEN;
	reply_u32(call, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR,
		  kernel.data.ring.slots);
	reply_u32(call, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE, 1);
	reply_u32(call, UVERBS_ATTR_UHW_OUT, MOCK_SRQ_NUM);
}

static void answer_write(struct ib_uverbs_ioctl_hdr *call)
{
	/* After the handle come an MR's two keys, or a window's one. */
	static const uint32_t keys[] = { 1, MOCK_KEY, MOCK_KEY };
	size_t size = 0;

	if (kernel.command == IB_USER_VERBS_CMD_REG_MR)
		size = sizeof(struct ib_uverbs_reg_mr_resp);
	else if (kernel.command == IB_USER_VERBS_CMD_ALLOC_MW)
		size = sizeof(struct ib_uverbs_alloc_mw_resp);
	expect(!find(call, UVERBS_ATTR_UHW_OUT));
	if (find(call, UVERBS_ATTR_CORE_OUT))
		reply(call, UVERBS_ATTR_CORE_OUT, keys, size);
}

static void answer(struct ib_uverbs_ioctl_hdr *call)
{
	switch (kernel.command) {
	case METHOD(DEVICE, GET_CONTEXT):
		kernel.doorbell_fd = eventfd(0, EFD_CLOEXEC);
		reply_u32(call, UVERBS_ATTR_UHW_OUT, kernel.doorbell_fd);
		reply_u32(call, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, 1);
		reply_u32(call, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, 0);
		break;
	case METHOD(DEVICE, QUERY_PORT):
		reply_u32(call, UVERBS_ATTR_QUERY_PORT_RESP, 0);
		break;
	case METHOD(CQ, CQ_CREATE):
		reply_u32(call, UVERBS_ATTR_CREATE_CQ_RESP_CQE,
			  kernel.data.ring.slots);
		break;
	case METHOD(CQ, CQ_DESTROY):
		reply_u32(call, UVERBS_ATTR_DESTROY_CQ_RESP, 0);
		break;
	case METHOD(QP, QP_CREATE):
		create_qp(call);
		break;
	case METHOD(QP, QP_DESTROY):
		reply_u32(call, UVERBS_ATTR_DESTROY_QP_RESP, 0);
		break;
	case METHOD(SRQ, SRQ_CREATE):
		create_srq(call);
		break;
	case METHOD(SRQ, SRQ_DESTROY):
		reply_u32(call, UVERBS_ATTR_DESTROY_SRQ_RESP, 0);
		break;
	default:
		if (call->object_id == UVERBS_OBJECT_DEVICE)
			answer_write(call);
	}
}

static int run_command(struct ib_uverbs_ioctl_hdr *call)
{
	record(call);
	if (kernel.fail_with) {
		errno = kernel.fail_with;
		kernel.fail_with = 0;
		return -1;
	}
	answer(call);
	return 0;
}

static void log_doorbell(unsigned long request, unsigned long number)
{
	static const char *const names[] = { "send", "more", "recv", "srq" };
	size_t used = strlen(kernel.doorbells);

	expect(request - WEFT_RING_SEND < ARRAY_SIZE(names));
	snprintf(kernel.doorbells + used, sizeof(kernel.doorbells) - used,
		 "%s%s %lu", used ? ", " : "", names[request - WEFT_RING_SEND],
		 number);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	if (request == RDMA_VERBS_IOCTL)
		return run_command(arg);
	/* The descriptor has to be open still. */
	expect_ok(eventfd_write(fd, 1));
	log_doorbell(request, (uintptr_t)arg);
	return request == WEFT_RING_SEND_MORE && !kernel.never_holds ?
		       WEFT_RING_HELD :
		       0;
}

void check_command(const char *where, uint32_t command, size_t data_size)
{
	check_eq(where, "the command", kernel.command, command);
	check_eq(where, "the driver data's size", (int64_t)kernel.data_size,
		 (int64_t)data_size);
	kernel.command = ~0U;
}

void check_doorbells(const char *where, const char *text)
{
	if (strcmp(kernel.doorbells, text) != 0)
		fail_at(where, "rang \"%s\", not \"%s\"", kernel.doorbells,
			text);
	*kernel.doorbells = 0;
}

struct weft_ring_header *ring_header(struct weft_ring_desc ring)
{
	return (void *)(uintptr_t)ring.addr;
}

void *ring_entry(struct weft_ring_desc ring, uint32_t index)
{
	return (char *)(ring_header(ring) + 1) +
	       (size_t)(index % ring.slots) * ring.stride;
}

void ring_complete(struct weft_ring_desc ring, struct weft_cq_entry entry)
{
	memcpy(ring_entry(ring, ring_header(ring)->head++), &entry,
	       sizeof(entry));
}
