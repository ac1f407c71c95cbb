/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Checks on what a process puts in its rings. Entries are checked after they
 * have been copied, since the process can go on writing to the original.
 */
#ifndef WEFT_PROTO_ENTRY_H
#define WEFT_PROTO_ENTRY_H

#include "proto/base.h"
#include "weft-abi.h"

/* Opcodes that only kernel consumers may post. */
enum {
	WEFT_WR_READ_INV = WEFT_WR_USER_END,
	WEFT_WR_REG_MR,
	WEFT_WR_KERNEL_END,
};

#define WEFT_SGE_ROOM (WEFT_MAX_SGE * sizeof(struct weft_sge))
#define WEFT_MAX_SEND_STRIDE (sizeof(struct weft_send_entry) + WEFT_SGE_ROOM)
#define WEFT_MAX_RECV_STRIDE (sizeof(struct weft_recv_entry) + WEFT_SGE_ROOM)

enum weft_entry_verdict {
	WEFT_ENTRY_GOOD,
	WEFT_ENTRY_MALFORMED,
	WEFT_ENTRY_BAD_LENGTH,
};

/*
 * Is @head possible for an honest producer, given that we have completed up to
 * @tail and read up to @next?
 */
static inline bool weft_head_plausible(u32 head, u32 next, u32 tail, u32 slots)
{
	return head - tail <= slots && head - tail >= next - tail;
}

static inline bool weft_send_is_atomic(const struct weft_send_entry *entry)
{
	return entry->opcode == WEFT_WR_CMP_SWAP ||
	       entry->opcode == WEFT_WR_FETCH_ADD;
}

static inline bool weft_send_is_read(const struct weft_send_entry *entry)
{
	return entry->opcode == WEFT_WR_READ ||
	       entry->opcode == WEFT_WR_READ_INV;
}

/* Sends and Writes: the requests that take data from here to the peer. */
static inline bool weft_send_has_payload(const struct weft_send_entry *entry)
{
	return entry->opcode <= WEFT_WR_SEND_IMM ||
	       entry->opcode == WEFT_WR_SEND_INV;
}

/* The requests that the peer never hears of. */
static inline bool weft_send_is_local(const struct weft_send_entry *entry)
{
	return entry->opcode == WEFT_WR_LOCAL_INV ||
	       entry->opcode == WEFT_WR_BIND_MW ||
	       entry->opcode == WEFT_WR_REG_MR;
}

bool weft_ring_desc_valid(const struct weft_ring_desc *desc, u32 max_slots,
			  u32 min_stride, u32 max_stride);
enum weft_entry_verdict weft_send_copy(struct weft_send_entry *copy,
				       const struct weft_send_entry *shared,
				       u32 stride, bool kernel, u32 *length);
enum weft_entry_verdict weft_recv_copy(struct weft_recv_entry *copy,
				       const struct weft_recv_entry *shared,
				       u32 stride, u32 *length);

#endif
