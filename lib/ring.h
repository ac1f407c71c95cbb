/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The rings shared with the kernel. weft-abi.h describes their protocol. */
#ifndef WEFT_RING_H
#define WEFT_RING_H

#include <stdbool.h>
#include <stdint.h>

#include "util.h"
#include "weft-abi.h"

struct weft_ring {
	struct weft_ring_header *header;
	uint32_t mask; /* slots - 1 */
	uint32_t stride;
};

/* A ring with no memory yet, for at least @depth entries of @size bytes. */
struct weft_ring weft_ring_shape(uint32_t depth, size_t size);
/* Maps @first, and @second in the same pages unless it is null. */
int weft_ring_map(struct weft_ring *first, struct weft_ring *second);
void weft_ring_unmap(struct weft_ring *first, struct weft_ring *second);
struct weft_ring_desc weft_ring_describe(const struct weft_ring *ring);
/* Ends a resize: @ring becomes @resized unless @err, and the other is freed. */
void weft_ring_replace(struct weft_ring *ring, struct weft_ring *resized,
		       int err);

int weft_ring_refuse_child(void);

/* After a failed doorbell: was the work before @head too late to be flushed? */
bool weft_ring_abandoned(const struct weft_ring *ring, uint32_t head);

static inline void *weft_ring_entry(const struct weft_ring *ring,
				    uint32_t index)
{
	return (char *)(ring->header + 1) +
	       (size_t)(index & ring->mask) * ring->stride;
}

static inline uint32_t weft_ring_status(const struct weft_ring *ring)
{
	return load_acquire(&ring->header->status);
}

/* Returns 0 unless the ring is of no use for good, and then why. */
static inline int weft_ring_failure(const struct weft_ring *ring)
{
	if (unlikely(!ring->header->provider))
		return weft_ring_refuse_child();
	return weft_ring_status(ring) & WEFT_RING_DEAD ? EIO : 0;
}

/* Returns 0 if the work queue takes requests, or else why it does not. */
static inline int weft_ring_check_open(const struct weft_ring *ring)
{
	uint32_t status = weft_ring_status(ring);

	if (likely((status & (WEFT_RING_OPEN | WEFT_RING_DEAD)) ==
		   WEFT_RING_OPEN))
		return 0;
	return weft_ring_failure(ring) ?: EINVAL;
}

/* The acquire pairs with the kernel's release of the slots it has read. */
static inline bool weft_ring_full(const struct weft_ring *ring, uint32_t head)
{
	return head - load_acquire(&ring->header->tail) > ring->mask;
}

/* Hands over the work before @head. Returns whether to ring the doorbell. */
static inline bool weft_ring_publish(struct weft_ring *ring, uint32_t head)
{
	store_release(&ring->header->head, head);
	/* Pairs with the kernel's, between setting wake and reading head. */
	full_barrier();
	return __atomic_load_n(&ring->header->wake, __ATOMIC_RELAXED);
}

#endif /* WEFT_RING_H */
