// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copies WQEs out of a process's rings, and checks the copies. queue/ calls it.
 */
#include "proto/entry.h"

#define SEND_FLAGS                                                    \
	(WEFT_SEND_FENCE | WEFT_SEND_SIGNALED | WEFT_SEND_SOLICITED | \
	 WEFT_SEND_INLINE)

bool weft_ring_desc_valid(const struct weft_ring_desc *desc, u32 max_slots,
			  u32 min_stride, u32 max_stride)
{
	return desc->addr % WEFT_RING_ALIGN == 0 && desc->slots &&
	       desc->slots <= max_slots && !(desc->slots & (desc->slots - 1)) &&
	       desc->stride >= min_stride && desc->stride <= max_stride &&
	       desc->stride % sizeof(struct weft_sge) == 0;
}

/*
 * The barrier keeps the compiler from serving a later read of @copy from
 * @shared, which the process may have changed by then.
 */
static void copy_once(void *copy, const void *shared, size_t length)
{
	memcpy(copy, shared, length);
	__asm__ __volatile__("" : : : "memory");
}

static u64 total_length(const struct weft_sge *sge, u32 count)
{
	u64 length = 0;

	while (count--)
		length += sge[count].length;
	return length;
}

static bool send_header_valid(const struct weft_send_entry *entry, bool kernel)
{
	if (entry->opcode >= (kernel ? WEFT_WR_KERNEL_END : WEFT_WR_USER_END))
		return false;
	if (entry->flags & ~SEND_FLAGS || entry->reserved)
		return false;
	if (entry->flags & WEFT_SEND_INLINE)
		return weft_send_has_payload(entry);
	return entry->opcode != WEFT_WR_READ_INV || entry->count;
}

/*
 * Copies a send WQE into @copy, which has room for @stride bytes. Even for a
 * bad WQE the header is copied, so that it can be completed with its wr_id.
 */
enum weft_entry_verdict weft_send_copy(struct weft_send_entry *copy,
				       const struct weft_send_entry *shared,
				       u32 stride, bool kernel, u32 *length)
{
	bool is_inline;
	u64 total;
	u32 size;

	*length = 0;
	copy_once(copy, shared, sizeof(*copy));
	is_inline = copy->flags & WEFT_SEND_INLINE;
	size = copy->count * (is_inline ? 1 : sizeof(struct weft_sge));
	if (!send_header_valid(copy, kernel) || size > stride - sizeof(*copy))
		return WEFT_ENTRY_MALFORMED;

	/* Most have one SGE, and a copy of a constant size needs no call. */
	if (size == sizeof(struct weft_sge))
		copy_once(copy->sge, shared->sge, sizeof(struct weft_sge));
	else
		copy_once(copy->sge, shared->sge, size);
	total = is_inline ? size : total_length(copy->sge, copy->count);
	if (total > WEFT_MAX_MESSAGE ||
	    (weft_send_is_atomic(copy) && total != sizeof(u64)))
		return WEFT_ENTRY_BAD_LENGTH;
	*length = total;
	return WEFT_ENTRY_GOOD;
}

enum weft_entry_verdict weft_recv_copy(struct weft_recv_entry *copy,
				       const struct weft_recv_entry *shared,
				       u32 stride, u32 *length)
{
	u64 total;

	*length = 0;
	copy_once(copy, shared, sizeof(*copy));
	if (copy->count > (stride - sizeof(*copy)) / sizeof(struct weft_sge))
		return WEFT_ENTRY_MALFORMED;

	copy_once(copy->sge, shared->sge,
		  copy->count * sizeof(struct weft_sge));
	total = total_length(copy->sge, copy->count);
	*length = total < WEFT_MAX_MESSAGE ? total : WEFT_MAX_MESSAGE;
	return WEFT_ENTRY_GOOD;
}
