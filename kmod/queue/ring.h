/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A ring's memory: a process's pinned pages, or a kernel consumer's own. */
#ifndef WEFT_QUEUE_RING_H
#define WEFT_QUEUE_RING_H

#include "compat/rdma.h"
#include "proto/entry.h"
#include "queue/pin.h"

/* Nothing read through @header or @entries is to be trusted. */
struct weft_ring {
	struct weft_ring_header *header;
	void *entries;
	u32 slots;
	u32 stride;
	struct weft_pin *pin; /* NULL for a kernel consumer, and only then */
};

static inline void *weft_ring_entry(const struct weft_ring *ring, u32 index)
{
	return ring->entries +
	       (size_t)(index & (ring->slots - 1)) * ring->stride;
}

static inline u32 weft_ring_head(const struct weft_ring *ring)
{
	/* Pairs with the producer's release, which follows its entries. */
	return smp_load_acquire(&ring->header->head);
}

static inline u32 weft_ring_tail(const struct weft_ring *ring)
{
	/* Pairs with weft_ring_consumed(), or its twin in the provider. */
	return smp_load_acquire(&ring->header->tail);
}

static inline void weft_ring_consumed(const struct weft_ring *ring, u32 tail)
{
	/* The producer may reuse the slots: see weft_ring_tail(). */
	smp_store_release(&ring->header->tail, tail);
}

/*
 * Publishes the entries up to @head. Returns the wake word, in which the ring's
 * consumer asks to be told.
 */
static inline u32 weft_ring_produced(const struct weft_ring *ring, u32 head)
{
	/* Pairs with weft_ring_head(), or its twin in the provider. */
	smp_store_release(&ring->header->head, head);
	/* Pairs with the consumer's barrier after it sets the wake word. */
	smp_mb();
	return READ_ONCE(ring->header->wake);
}

/*
 * Asks the producer to ring for its next entry. The caller has to read the head
 * again afterwards, as an entry may have come just before.
 */
static inline void weft_ring_want_doorbell(const struct weft_ring *ring)
{
	/* Pairs with the barrier in weft_ring_produced() and the provider. */
	smp_store_mb(ring->header->wake, WEFT_WAKE_ANY);
}

static inline void weft_ring_skip_doorbell(const struct weft_ring *ring)
{
	WRITE_ONCE(ring->header->wake, 0);
}

static inline void weft_ring_set_status(const struct weft_ring *ring,
					u32 status)
{
	/* Pairs with the provider's acquire: the last completions come first. */
	smp_store_release(&ring->header->status, status);
}

int weft_ring_pin(struct weft_ring *ring, const struct weft_ring_desc *desc);
int weft_ring_alloc(struct weft_ring *ring, u32 depth, u32 stride);
int weft_ring_prefill(struct weft_ring *other, const struct weft_ring *ring,
		      u32 tail, u32 head);
int weft_ring_replace(struct weft_ring *ring, struct weft_ring *other, u32 tail,
		      u32 prefilled, u32 head);
void weft_ring_free(struct weft_ring *ring);

#endif
