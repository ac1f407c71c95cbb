/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The real provider and libibverbs, over a stand-in for the kernel that takes
 * the place of ioctl(). No module or device is needed.
 *
 * WEFT_PROVIDER names the provider's file, if not the installed one, and
 * LD_LIBRARY_PATH can choose the libibverbs. With WEFT_LIBIBVERBS set, a case
 * fails unless that file is the one loaded.
 */
#ifndef SELFTESTS_MOCK_H
#define SELFTESTS_MOCK_H

#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>

#include "lib/ktap.h"
#include "weft-abi.h"

#define MOCK_SRQ_NUM 77
#define MOCK_KEY 0x123400

/* Names an ioctl method, apart from the IB_USER_VERBS_CMD_* numbers. */
#define METHOD(object, method) \
	(1 << 16 | UVERBS_OBJECT_##object << 8 | UVERBS_METHOD_##method)

struct mock_kernel {
	int fail_with; /* the next command's error */
	int doorbell_fd;

	/* The last command. */
	uint32_t command;
	bool has_srq;
	size_t data_size;
	union {
		struct weft_ring_desc ring;
		struct weft_create_cq_cmd cq;
		struct weft_create_qp_cmd qp;
	} data;

	/* Such as "send 1, more 1, recv 2". */
	char doorbells[256];
	bool never_holds;
};

extern struct mock_kernel kernel;

/* Objects to start from. The QP is extended, and its queues are open. */
struct rig {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct weft_ring_desc cq_ring, sq, rq;
};

/*
 * Loads the provider in a child. Returns null if it accepted the library in
 * silence, or else the message with which it refused.
 */
const char *mock_refusal(void);
struct ibv_context *mock_open(void);
struct rig rig_create(uint32_t depth);
/* Puts another QP in @rig's place. */
void rig_add_qp(struct rig *rig, uint32_t depth);

struct weft_ring_header *ring_header(struct weft_ring_desc ring);
void *ring_entry(struct weft_ring_desc ring, uint32_t index);
void ring_complete(struct weft_ring_desc ring, struct weft_cq_entry entry);

/* Both forget what they have checked. */
#define expect_command(command, size) check_command(HERE, command, size)
#define expect_doorbells(text) check_doorbells(HERE, text)
#define expect_refused(call, error) \
	check_eq(HERE, #call, (call) ? 0 : errno, error)

void check_command(const char *where, uint32_t command, size_t data_size);
void check_doorbells(const char *where, const char *text);

#endif /* SELFTESTS_MOCK_H */
