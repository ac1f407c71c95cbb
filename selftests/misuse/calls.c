// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* System calls that the provider would never make. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/raw.h"

#define SLOTS 4

enum queue {
	CQ,
	SRQ,
	SQ,
	RQ
};

static struct end *end;
static uint64_t response[16];

/* Every command that makes a queue starts with its response's address. */
static int command(uint32_t number, const void *core, size_t core_size,
		   const void *own, size_t own_size)
{
	size_t size = sizeof(struct ib_uverbs_cmd_hdr) + core_size + own_size;
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t body[32];
	} call = { .header = { number, size / 4, sizeof(response) / 4 } };

	memcpy(mempcpy(call.body, core, core_size), own, own_size);
	call.body[0] = (uintptr_t)response;
	return write(end->pd->context->cmd_fd, &call, size) < 0 ? errno : 0;
}

static int create(enum queue queue, struct weft_ring_desc ring)
{
	static uint8_t other[4096] __attribute__((aligned(WEFT_RING_ALIGN)));
	struct weft_ring_desc good = { (uintptr_t)other, SLOTS, 64 };
	struct weft_create_cq_cmd cq_ring = { .ring = ring };
	struct weft_create_qp_cmd qp_rings = {
		.sq = queue == SQ ? ring : good,
		.rq = queue == RQ ? ring : good,
	};
	struct ib_uverbs_create_cq cq = { .cqe = SLOTS, .comp_channel = -1 };
	struct ib_uverbs_create_srq srq = {
		.pd_handle = end->pd->handle,
		.max_wr = SLOTS,
		.max_sge = 1,
	};
	struct ib_uverbs_create_qp qp = {
		.pd_handle = end->pd->handle,
		.send_cq_handle = end->cq->handle,
		.recv_cq_handle = end->cq->handle,
		.max_send_wr = SLOTS,
		.max_recv_wr = SLOTS,
		.max_send_sge = 1,
		.max_recv_sge = 1,
		.qp_type = IBV_QPT_RC,
	};

	if (queue == CQ)
		return command(IB_USER_VERBS_CMD_CREATE_CQ, &cq, sizeof(cq),
			       &cq_ring, sizeof(cq_ring));
	if (queue == SRQ)
		return command(IB_USER_VERBS_CMD_CREATE_SRQ, &srq, sizeof(srq),
			       &ring, sizeof(ring));
	return command(IB_USER_VERBS_CMD_CREATE_QP, &qp, sizeof(qp), &qp_rings,
		       sizeof(qp_rings));
}

static void try_descriptors(enum queue queue, uint64_t at, uint32_t stride)
{
	uint64_t page = getpagesize();
	const struct {
		const char *name;
		struct weft_ring_desc ring;
		int error;
	} tries[] = {
		{ "misaligned", { at + 8, SLOTS, stride }, EINVAL },
		{ "no slots", { at, 0, stride }, EINVAL },
		{ "too few slots", { at, SLOTS / 2, stride }, EINVAL },
		{ "uneven slots", { at, SLOTS + 1, stride }, EINVAL },
		{ "too many slots", { at, 1U << 31, stride }, EINVAL },
		{ "no stride", { at, SLOTS, 0 }, EINVAL },
		{ "short stride", { at, SLOTS, stride - 16 }, EINVAL },
		{ "uneven stride", { at, SLOTS, stride + 8 }, EINVAL },
		{ "huge stride", { at, SLOTS, 1U << 31 }, EINVAL },
		{ "wrapping", { -WEFT_RING_ALIGN, SLOTS, stride }, EINVAL },
		{ "unmapped", { 0, SLOTS, stride }, EFAULT },
		{ "read-only", { at + page, SLOTS, stride }, EFAULT },
		{ "partly so", { at + page - 128, SLOTS, stride }, EFAULT },
		{ "good", { at, SLOTS, stride }, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(tries); i++) {
		doing("queue %d: %s", queue, tries[i].name);
		expect_eq(create(queue, tries[i].ring), tries[i].error);
	}
}

static void descriptors(void)
{
	size_t page = getpagesize();

	end = suspect_connect(NULL).client;
	for (enum queue queue = CQ; queue <= RQ; queue++) {
		void *memory = mmap(NULL, 2 * page, PROT_READ,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		expect_ok(mprotect(memory, page, PROT_READ | PROT_WRITE));
		try_descriptors(queue, (uintptr_t)memory,
				queue == SQ ? 64 : 32);
	}
	expect_bystander_works();
}

static void doorbells(void)
{
	static const unsigned long commands[] = {
		WEFT_RING_SEND,
		WEFT_RING_SEND_MORE,
		WEFT_RING_RECV,
		WEFT_RING_SRQ,
	};
	struct pair pair =
		suspect_connect(&(struct pair_options){ .server.srq_wr = 4 });
	struct ibv_context *own = pair.server->qp->context;
	struct ibv_context *other = expect_ptr(ibv_open_device(own->device));
	uint32_t srq = recv_queue(pair.server)->number;
	uint32_t qp = pair.server->qp->qp_num;

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		uint32_t right = commands[i] == WEFT_RING_SRQ ? srq : qp;

		doing("command %#lx", commands[i]);
		expect_eq(doorbell(other, commands[i], right), ENOENT);
		expect_eq(doorbell(own, commands[i], right == qp ? srq : qp),
			  ENOENT);
		expect_eq(doorbell(own, commands[i], UINT32_MAX), ENOENT);
		expect_ok(doorbell(own, commands[i], right));
	}
	expect_eq(doorbell(own, WEFT_RING_SEND - 1, qp), ENOTTY);
	expect_eq(doorbell(own, WEFT_RING_SRQ + 1, srq), ENOTTY);
	end_greet(pair.client, pair.server);
	end_greet(pair.server, pair.client);
	expect_bystander_works();
}

static const struct test_case cases[] = {
	{ "ring-descriptors", descriptors, 0 },
	{ "doorbells", doorbells, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
