/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The shared rings without the provider's checks, and a bystander to spare. */
#ifndef SELFTESTS_MISUSE_RAW_H
#define SELFTESTS_MISUSE_RAW_H

#include "../../../lib/cq.h"
#include "../../../lib/qp.h"
#include "../../../lib/srq.h"
/* The provider and the tests each have one. */
#undef ARRAY_SIZE
#include "lib/verbs.h"

#define SIZE 0x2000

/* As pair_connect(). The first call also connects the bystander. */
struct pair suspect_connect(const struct pair_options *options);
/* It has the same links and contexts as the suspect. */
void expect_bystander_works(void);
/* Both ends are disconnected and in error, and the bystander works. */
void expect_only_broken(struct pair *pair);

struct weft_ring *send_ring(struct end *end);
struct weft_ring *completion_ring(struct end *end);
/* The end's SRQ, if it has one. */
struct weft_recv_queue *recv_queue(struct end *end);

/* Writes a good, signalled request @ahead slots after the head. */
struct weft_send_entry *draft(struct end *end, uint32_t ahead, uint8_t opcode,
			      struct buffer *local,
			      const struct buffer *remote);
/* Moves the send ring's head, and rings whether or not the kernel asks. */
void submit(struct end *end, uint32_t count);
/* Returns 0 or an error number. */
int doorbell(struct ibv_context *context, unsigned long command,
	     uint32_t number);

#endif /* SELFTESTS_MISUSE_RAW_H */
